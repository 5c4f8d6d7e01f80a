/* Showing text from an untrusted file on a terminal. */
#ifndef TOOLS_TERMINAL_H
#define TOOLS_TERMINAL_H

#include <stdint.h>
#include <stdio.h>

/* Writes UTF-8 as it is. Characters that could move the cursor or reorder the line, and bytes that
 * are not UTF-8, are written as \xNN. Returns the number of characters written. */
int write_escaped(FILE *file, const char *text, size_t length);

/* Escapes likewise into a terminated text, which the caller frees. Returns NULL if memory runs
 * out. */
char *escape(const char *text, size_t length);

/* Returns the length of the first character, or 0 if its bytes are not UTF-8. */
size_t read_character(const char *text, size_t length, uint32_t *code);

int write_name(FILE *file, const char *name);

#endif
