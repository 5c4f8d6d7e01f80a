#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void mo_text_add(mo_text_t *text, const char *format, ...) {
    size_t room = text->length < text->size ? text->size - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(room ? text->buffer + text->length : NULL, room, format, arguments);
    va_end(arguments);
    text->length += (size_t)MO_MAX(added, 0);
}

void mo_text_add_list(mo_text_t *text, const int64_t *values, int count, const char *separator) {
    for (int i = 0; i < count; i++)
        mo_text_add(text, "%s%" PRId64, i ? separator : "", values[i]);
}

bool mo_text_is(const char *text, const char *word) {
    for (; *word; text++, word++)
        if (mo_to_lower(*text) != *word)
            return false;
    return *text == '\0';
}

bool mo_text_read_digits(const char **cursor, uint64_t *out) {
    *out = 0;
    if (!mo_is_digit(**cursor)) /* strtoull would also take spaces and a sign */
        return true;
    char *end = NULL;
    errno = 0;
    *out = strtoull(*cursor, &end, 10);
    *cursor = end;
    return errno != ERANGE;
}
