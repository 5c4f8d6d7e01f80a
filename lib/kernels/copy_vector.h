/* Copying runs in vectors. A run is covered by accesses of one size. Where the run is no multiple
 * of that size, the last access overlaps the one before, so no byte outside the run is touched and
 * no mask is needed. */
#ifndef MO_KERNELS_COPY_VECTOR_H
#define MO_KERNELS_COPY_VECTOR_H

#include "kernels/move.h"

enum { MEMCPY_FROM = 2048 };

typedef int32_t half_line_t __attribute__((vector_size(MO_MIN(VECTOR, 32))));

MO_VECTOR_INLINE void copy_bytes(uint8_t *dst, const uint8_t *src, ptrdiff_t access_size) {
    half_line_t half;
    for (ptrdiff_t at = 0; at + VECTOR <= access_size; at += VECTOR)
        store(dst + at, load(src + at));
    if (access_size < VECTOR &&
        access_size == sizeof half) /* a plain memcpy would take two lanes */
        memcpy(dst, memcpy(&half, src, sizeof half), sizeof half);
    else if (access_size < VECTOR)
        memcpy(dst, src, (size_t)access_size);
}

MO_VECTOR_INLINE void copy_runs(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                ptrdiff_t access_size, cover_t cover, bool prefetches) {
    const mo_nest_loop_t inner = move->inner, outer = move->outer;
    const mo_ahead_t ahead = move->ahead;
    const ptrdiff_t last = move->width - access_size;
    for (ptrdiff_t j = 0; j < outer.count; j++) {
#pragma GCC unroll 2
        for (ptrdiff_t i = 0; i < inner.count; i++) {
            uint8_t *to = dst + j * outer.stride[MO_DST] + i * inner.stride[MO_DST];
            const uint8_t *from = src + j * outer.stride[MO_SRC] + i * inner.stride[MO_SRC];
            if (prefetches) {
                MO_PREFETCH_FAR(from, ahead.src);
                MO_PREFETCH_FAR(to, ahead.dst);
            }
            copy_bytes(to, from, access_size);
            for (ptrdiff_t at = access_size; cover == MANY_ACCESSES && at < last;
                 at += access_size) {
                if (prefetches) {
                    MO_PREFETCH_NEAR(from + at, ahead.src);
                    MO_PREFETCH_NEAR(to + at, ahead.dst);
                }
                copy_bytes(to + at, from + at, access_size);
            }
            if (prefetches && cover != ONE_ACCESS && access_size == MO_CACHE_LINE) {
                MO_PREFETCH_FAR(from + last + access_size - 1, ahead.src);
                MO_PREFETCH_FAR(to + last + access_size - 1, ahead.dst);
            }
            if (cover != ONE_ACCESS)
                copy_bytes(to + last, from + last, access_size);
        }
    }
}

/* Runs that follow each other closely in both operands are left to the hardware's prefetching. */
MO_VECTOR_INLINE void copy_with_accesses(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                         ptrdiff_t access_size, cover_t cover) {
    const size_t near = MO_CACHE_LINE / 2;
    const bool far_apart = access_size >= MO_LANE ||
                           (size_t)move->inner.stride[MO_SRC] + near > 2 * near ||
                           (size_t)move->inner.stride[MO_DST] > near;
    if ((move->ahead.dst || move->ahead.src) && far_apart)
        copy_runs(dst, src, move, access_size, cover, true);
    else
        copy_runs(dst, src, move, access_size, cover, false);
}

MO_VECTOR_INLINE void copy_short_runs(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                      ptrdiff_t access_size) {
    if (move->width == access_size || access_size == 1)
        copy_with_accesses(dst, src, move, access_size, ONE_ACCESS);
    else
        copy_with_accesses(dst, src, move, access_size, TWO_ACCESSES);
}

/* Takes two turns of the outer loop at once, so that each line of the source is fetched only
 * once. */
MO_VECTOR_INLINE void copy_half_lines(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_nest_loop_t inner = move->inner, outer = move->outer;
    for (ptrdiff_t j = 0; j < outer.count; j += 2) {
#pragma GCC unroll 2
        for (ptrdiff_t i = 0; i < inner.count; i++) {
            uint8_t *to = dst + j * outer.stride[MO_DST] + i * inner.stride[MO_DST];
            const uint8_t *from = src + j * outer.stride[MO_SRC] + i * inner.stride[MO_SRC];
            copy_bytes(to, from, MO_CACHE_LINE / 2);
            copy_bytes(to + outer.stride[MO_DST], from + MO_CACHE_LINE / 2, MO_CACHE_LINE / 2);
        }
    }
}

static MO_VECTOR void copy(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const ptrdiff_t width = move->width;
    const bool prefetches = move->ahead.dst || move->ahead.src;
    if (width >= MEMCPY_FROM && !prefetches)
        mo_copy_scalar(dst, src, move);
    else if (width > 128)
        copy_with_accesses(dst, src, move, 64, MANY_ACCESSES);
    else if (width >= 64)
        copy_short_runs(dst, src, move, 64);
    else if (width == MO_CACHE_LINE / 2 && move->outer.stride[MO_SRC] == width &&
             move->outer.count % 2 == 0 && !prefetches)
        copy_half_lines(dst, src, move);
    else if (width >= 32)
        copy_short_runs(dst, src, move, 32);
    else if (width >= 16)
        copy_short_runs(dst, src, move, 16);
    else if (width >= 8)
        copy_short_runs(dst, src, move, 8);
    else if (width >= 4)
        copy_short_runs(dst, src, move, 4);
    else if (width >= 2)
        copy_short_runs(dst, src, move, 2);
    else
        copy_short_runs(dst, src, move, 1);
}

#endif
