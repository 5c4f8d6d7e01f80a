#include "svg.h"

#include "common/terminal.h"

#include <string.h>

void svg_write_text(FILE *file, const char *text) {
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code = 0;
        size_t size = read_character(text, (size_t)(end - text), &code);
        /* XML allows no other characters. */
        size = code >= ' ' && code >> 1 != 0xFFFE >> 1 ? size : 0;
        if (size == 0)
            fputs("&#xFFFD;", file);
        else if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text);
        else
            fwrite(text, 1, size, file);
        text += size ? size : 1;
    }
}

void svg_start(FILE *file, int width, int height) {
    fprintf(
        file,
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
        "font-size='12' text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
        width, height);
}
