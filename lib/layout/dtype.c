#include "layout/dtype.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_NAMES = 4 };

#define LIST(...) __VA_ARGS__
#define ELEMENT_NAMES(dtype, names, ...) [dtype] = {LIST names},
#define BLOCK_NAME(dtype, name, ...) [dtype] = {#name},

static const char *const names[MO_DTYPE_END][MAX_NAMES] = {MO_ELEMENT_TYPES(ELEMENT_NAMES)
                                                               MO_BLOCK_TYPES(BLOCK_NAME)};

const char *mo_dtype_name(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? names[dtype][0] : NULL;
}

int mo_dtype_bits(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? mo_traits[dtype].bits : 0;
}

int mo_dtype_block_elements(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? (int)mo_unit_elements(dtype) : 0;
}

int mo_dtype_block_bytes(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? (int)mo_dtype_size(dtype) : 0;
}

mo_dtype_class_t mo_dtype_class(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? mo_traits[dtype].class_of : (mo_dtype_class_t)0;
}

mo_dtype_t mo_dtype_from_name(const char *name) {
    for (int dtype = 1; name && dtype < MO_DTYPE_END; dtype++)
        for (int i = 0; i < MAX_NAMES && names[dtype][i]; i++)
            if (mo_text_is(name, names[dtype][i]))
                return (mo_dtype_t)dtype;
    return (mo_dtype_t)0;
}

mo_status_t mo_dtype_parse(const char *name, mo_dtype_t *out) {
    const mo_dtype_t found = mo_dtype_from_name(name);
    if (found) {
        *out = found;
        return MO_OK;
    }
    char known[256];
    mo_text_t text = {known, sizeof known, 0};
    for (int dtype = 1; dtype < MO_DTYPE_END; dtype++)
        mo_text_add(&text, " %s", names[dtype][0]);
    return MO_INVALID("unknown data type \"%s\"; the types are%s", name, known);
}
