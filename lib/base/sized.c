#include "base/sized.h"

#include "base/error.h"

#include <string.h>

static mo_status_t read_size(size_t *size, const void *given, size_t least, const char *name) {
    const size_t absurd = 4096;
    *size = *(const size_t *)given;
    if (*size < least || *size > absurd)
        return MO_INVALID("%s.struct_size is %zu; set it to the struct's sizeof", name, *size);
    return MO_OK;
}

mo_status_t mo_read_sized_struct(void *ours, size_t known, const void *given, size_t first_size,
                                 const char *name) {
    size_t size = 0;
    MO_TRY(read_size(&size, given, first_size, name));
    for (size_t at = known; at < size; at++)
        if (((const unsigned char *)given)[at])
            return MO_FAIL(MO_UNSUPPORTED, "%s uses fields that this version does not have", name);
    memcpy(memset(ours, 0, known), given, MO_MIN(size, known));
    return MO_OK;
}

mo_status_t mo_fill_sized_struct(void *given, const void *ours, size_t known, const char *name) {
    size_t size = 0;
    MO_TRY(read_size(&size, given, sizeof size, name));
    memcpy(given, ours, MO_MIN(size, known));
    *(size_t *)given = size;
    return MO_OK;
}
