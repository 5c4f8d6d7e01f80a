/* Reading ASCII text in any locale, and building a string in a fixed buffer. */
#ifndef MO_BASE_TEXT_H
#define MO_BASE_TEXT_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `length` goes on counting when the buffer is full, as snprintf's result does. */
typedef struct {
    char *buffer;
    size_t size, length;
} mo_text_t;

MO_PRINTF(2, 3) void mo_text_add(mo_text_t *text, const char *format, ...);
void mo_text_add_list(mo_text_t *text, const int64_t *values, int count, const char *separator);

static inline bool mo_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline char mo_to_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Whether `text` is the lower-case `word`, in any case. */
bool mo_text_is(const char *text, const char *word);

/* Reads the digits at `*cursor` and moves past them. Returns false if the number overflows. */
bool mo_text_read_digits(const char **cursor, uint64_t *out);

#endif
