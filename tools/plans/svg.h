/* What the pictures share. */
#ifndef TOOLS_SVG_H
#define TOOLS_SVG_H

#include <stdio.h>

/* Starts a picture, in which text is centred unless its element says otherwise. */
void svg_start(FILE *file, int width, int height);

/* Escapes the text, so that no bytes can pass for markup. */
void svg_write_text(FILE *file, const char *text);

#endif
