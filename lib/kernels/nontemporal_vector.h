/* Copying runs past the cache. */
#ifndef MO_KERNELS_NONTEMPORAL_VECTOR_H
#define MO_KERNELS_NONTEMPORAL_VECTOR_H

#include "kernels/move.h"

/* Only whole lines go past the cache: a part of one would be written to memory twice. */
MO_VECTOR_INLINE void copy_run_nontemporal(uint8_t *dst, const uint8_t *src, size_t width) {
    size_t at = MO_MIN(-(uintptr_t)dst % MO_CACHE_LINE, width);
    if (at)
        memcpy(dst, src, at);
    for (; at + MO_CACHE_LINE <= width; at += MO_CACHE_LINE)
        for (size_t part = 0; part < MO_CACHE_LINE; part += VECTOR)
            store_nontemporal(dst + at + part, load(src + at + part));
    if (at < width)
        memcpy(dst + at, src + at, width - at);
}

static MO_VECTOR void copy_nontemporal(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_nest_loop_t inner = move->inner, outer = move->outer;
    const size_t width = (size_t)move->width;
    for (ptrdiff_t j = 0; j < outer.count; j++)
        for (ptrdiff_t i = 0; i < inner.count; i++)
            copy_run_nontemporal(dst + j * outer.stride[MO_DST] + i * inner.stride[MO_DST],
                                 src + j * outer.stride[MO_SRC] + i * inner.stride[MO_SRC], width);
}

static MO_VECTOR void fence(void) {
    fence_nontemporal();
}

#endif
