#include "base/error.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[MO_MESSAGE_SIZE];

void mo_record_error(const char *format, ...) {
    char message[MO_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

mo_status_t mo_check_addressable(uint64_t bytes) {
    if (bytes > MO_MAX_BYTES)
        return MO_FAIL(MO_OVERFLOW, "%" PRIu64 " bytes is more than this machine can address",
                       bytes);
    return MO_OK;
}

mo_status_t mo_check_struct_size(const void *given, size_t oldest, size_t known, const char *name) {
    const size_t size = *(const size_t *)given, absurd = 4096;
    if (size < oldest || size > absurd)
        return MO_INVALID("%s.struct_size is %zu; set it to the struct's sizeof", name, size);
    for (size_t at = known; at < size; at++)
        if (((const unsigned char *)given)[at])
            return MO_FAIL(MO_UNSUPPORTED, "%s uses fields that this version does not have", name);
    return MO_OK;
}

mo_status_t mo_fill_sized_struct(void *given, const void *values, size_t known, const char *name) {
    const size_t size = *(const size_t *)given;
    MO_TRY(mo_check_struct_size(given, sizeof size, MO_MAX(size, known), name));
    memcpy(given, values, MO_MIN(size, known));
    *(size_t *)given = size;
    return MO_OK;
}

const char *mo_last_error(void) {
    return last_error;
}

const char *mo_status_name(mo_status_t status) {
    static const char *const names[] = {
        "MO_OK",          "MO_INVALID_ARGUMENT", "MO_OUT_OF_MEMORY", "MO_OVERFLOW",
        "MO_UNSUPPORTED", "MO_DIRTY_PADDING",    "MO_NOT_WRITABLE",  "MO_IN_USE",
        "MO_NO_DEVICE",   "MO_DEVICE_ERROR",     "MO_IO_ERROR"};
    return (size_t)status < MO_COUNT(names) ? names[status] : "unknown status";
}
