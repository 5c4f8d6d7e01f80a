#include "terminal.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* This does not use mbrtowc, since Windows' C library has no UTF-8 locale. */
size_t read_character(const char *text, size_t length, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char first = (unsigned char)*text;
    const size_t size = first < 0x80   ? 1
                        : first < 0xC0 ? 0
                        : first < 0xE0 ? 2
                        : first < 0xF0 ? 3
                                       : 4;
    *code = size == 1 ? first : first & (0xFFU >> size);
    for (size_t i = 1; i < size; i++) {
        if (i == length || (text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3F);
    }
    return *code >= least[size] && *code <= 0x10FFFF && *code >> 11 != 0xD800 >> 11 ? size : 0;
}

static bool is_harmless(uint32_t c) {
    return c >= ' ' && !(c >= 0x7F && c < 0xA0) && !(c >= 0x2028 && c <= 0x202E) &&
           !(c >= 0x2066 && c <= 0x2069);
}

/* Writes the first character, terminated, and returns the bytes that it took. */
static size_t escape_first(char out[5], const char *text, size_t length) {
    uint32_t code = 0;
    const size_t size = read_character(text, length, &code);
    if (size && is_harmless(code))
        return (size_t)snprintf(out, 5, "%.*s", (int)size, text);
    snprintf(out, 5, "\\x%02x", (unsigned char)*text);
    return 1;
}

int write_escaped(FILE *file, const char *text, size_t length) {
    int written = 0;
    for (size_t at = 0; at < length;) {
        char one[5];
        const size_t size = escape_first(one, text + at, length - at);
        written += one[size] ? 4 : 1;
        at += size;
        fputs(one, file);
    }
    return written;
}

char *escape(const char *text, size_t length) {
    char *all = calloc(length + 2, 4), *end = all;
    for (size_t at = 0; all && at < length; end += strlen(end))
        at += escape_first(end, text + at, length - at);
    return all;
}

int write_name(FILE *file, const char *name) {
    return write_escaped(file, name, strlen(name));
}
