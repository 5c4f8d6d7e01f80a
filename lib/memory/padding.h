/* An object's padding, and what the flags do to that of a buffer that is being bound. */
#ifndef MO_MEMORY_PADDING_H
#define MO_MEMORY_PADDING_H

#include "base/error.h"
#include "fill/fill.h"
#include "memory/memory.h"

/* Writes any `element` and the padding, on a stream, which holds the storage meanwhile. */
mo_status_t mo_memory_write_pattern(mo_memory_t *memory, const uint8_t *element,
                                    mo_stream_t *stream);

static inline mo_status_t mo_check_user_buffer_flags(unsigned flags) {
    if (MO_LIKELY(flags <= MO_TRUST_PADDING))
        return MO_OK;
    MO_TRY(mo_check_flags(flags,
                          MO_NEW_BUFFER_FLAGS | MO_VERIFY_PADDING | MO_READ_ONLY | MO_UNALIGNED));
    if ((flags & MO_TRUST_PADDING) && (flags & MO_VERIFY_PADDING))
        return MO_INVALID("MO_TRUST_PADDING and MO_VERIFY_PADDING exclude each other");
    return MO_OK;
}

mo_status_t mo_apply_padding_flags(const mo_place_t *place, const mo_desc_t *desc, unsigned flags);

/* Gaps between strides are left alone. */
static inline mo_status_t mo_prepare_user_buffer(mo_place_t place, const mo_desc_t *desc,
                                                 unsigned flags) {
    if (!desc->padding_size && !(flags & MO_ZERO_DATA))
        return MO_OK;
    return mo_apply_padding_flags((mo_place_t[]){place}, desc, flags);
}

/* All of the bytes are ours, so zeroing takes them in one run. */
static inline mo_status_t mo_prepare_new_buffer(mo_place_t place, const mo_desc_t *desc,
                                                unsigned flags) {
    if (flags & MO_ZERO_DATA)
        MO_TRY(mo_clear((mo_place_t[]){place}, desc->size));
    if (!desc->padding_size || (flags & MO_TRUST_PADDING))
        return MO_OK;
    return mo_write_padding((mo_place_t[]){place}, desc);
}

#endif
