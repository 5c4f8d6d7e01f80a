#include "fail.h"

#include <memobj/backend.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void mo_make_printable(char *text) {
    for (unsigned char *at = (unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7F)
            *at = '?';
        else if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0)
            at[0] = at[1] = '?';
}

void mo_weights_record_error(const char *format, ...) {
    char message[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mo_make_printable(message);
    (void)mo_backend_fail(MO_INVALID_ARGUMENT, message);
}

mo_status_t mo_weights_read_sized(void *ours, size_t known, const void *given, size_t first_size) {
    enum { LARGEST = 4096 };
    const size_t size = *(const size_t *)given;
    if (size < first_size || size > LARGEST)
        return INVALID("struct_size is %zu; set it to the struct's sizeof", size);
    for (size_t i = known; i < size; i++)
        if (((const char *)given)[i])
            return FAIL(MO_UNSUPPORTED, "a struct sets fields that are newer than this library");
    memcpy(memset(ours, 0, known), given, size < known ? size : known);
    return MO_OK;
}
