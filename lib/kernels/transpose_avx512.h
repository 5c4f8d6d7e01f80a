/* Transposing in AVX-512. Each patch writes a whole vector to each of its columns, under a mask if
 * the columns are shorter than that. Otherwise the last patch in each direction overlaps the one
 * before. */
#ifndef MO_KERNELS_TRANSPOSE_AVX512_H
#define MO_KERNELS_TRANSPOSE_AVX512_H

#include "kernels/transpose_lanes.h"

/* A patch's rows and columns, from its first on. */
typedef struct {
    uint8_t *dst;
    const uint8_t *src;
    const ptrdiff_t *dst_at, *src_at;
    uint64_t mask;
} corner_t;

MO_VECTOR_INLINE const uint8_t *row_of(corner_t corner, ptrdiff_t y) {
    return mo_address_past(corner.src, corner.src_at[y]);
}

/* Loads a lane, or half a lane, from each row, and stores the first `stored` columns. */
MO_VECTOR_INLINE void transpose_tall(corner_t corner, ptrdiff_t width, size_t across,
                                     ptrdiff_t stored) {
    const ptrdiff_t n = MO_LANE / width;
    ints_t data[MO_LANE];
#pragma GCC unroll 16
    for (ptrdiff_t y = 0; y < n; y++)
        data[y] =
            load_lanes((const uint8_t *[]){row_of(corner, y), row_of(corner, y + n),
                                           row_of(corner, y + 2 * n), row_of(corner, y + 3 * n)},
                       0, across);
    transpose_lanes(data, width);
#pragma GCC unroll 16
    for (ptrdiff_t x = 0; x < (ptrdiff_t)across / width; x++)
        if (x < stored)
            store_masked(corner.dst + corner.dst_at[x], data[x], corner.mask);
}

/* Loads half a vector from each row, which takes half as many loads as two tall patches do. */
MO_VECTOR_INLINE void transpose_halves(corner_t corner, ptrdiff_t width) {
    const ptrdiff_t n = MO_LANE / width;
    ints_t upper[MO_LANE], lower[MO_LANE];
#pragma GCC unroll 8
    for (ptrdiff_t y = 0; y < n; y++)
        upper[y] = load_halves(row_of(corner, y), row_of(corner, y + n));
    transpose_lanes(upper, width);
#pragma GCC unroll 8
    for (ptrdiff_t y = 0; y < n; y++)
        lower[y] = load_halves(row_of(corner, y + 2 * n), row_of(corner, y + 3 * n));
    transpose_lanes(lower, width);
#pragma GCC unroll 16
    for (ptrdiff_t x = 0; x < 2 * n; x++)
        store_masked(corner.dst + corner.dst_at[x], unzip_lanes(upper[x % n], lower[x % n], x >= n),
                     corner.mask);
}

/* Loads a whole vector from each row, so that each cache line is touched once, however the lines
 * crowd the cache. Only elements of 4 bytes or more make few enough rows for the registers. */
MO_VECTOR_INLINE void transpose_square(corner_t corner, ptrdiff_t width) {
    const ptrdiff_t n = MO_LANE / width;
    ints_t data[VECTOR / 4];
#pragma GCC unroll 16
    for (ptrdiff_t y = 0; y < LANES * n; y++)
        data[y] = load(row_of(corner, y));
#pragma GCC unroll 4
    for (ptrdiff_t lane = 0; lane < LANES; lane++)
        transpose_lanes(data + lane * n, width);
#pragma GCC unroll 4
    for (ptrdiff_t x = 0; x < n; x++)
#pragma GCC unroll 4
        for (ptrdiff_t lane = 0; lane < LANES; lane++) {
            const ints_t upper = unzip_lanes(data[x], data[x + n], lane % 2);
            const ints_t lower = unzip_lanes(data[x + 2 * n], data[x + 3 * n], lane % 2);
            store_masked(corner.dst + corner.dst_at[x + lane * n],
                         unzip_lanes(upper, lower, lane / 2), corner.mask);
        }
}

/* Transposes the strip of columns that starts at `x`, from top to bottom. */
MO_VECTOR_INLINE void transpose_strip(corner_t whole, const mo_move_t *move, ptrdiff_t width,
                                      ptrdiff_t across, ptrdiff_t x, ptrdiff_t stored) {
    const ptrdiff_t high = VECTOR / width, last = MO_MAX(move->rows - high, 0);
    const bool new_lines = x * width % MO_CACHE_LINE < across || x + stored == move->columns;
    const ptrdiff_t src_ahead = new_lines ? move->ahead.src : 0, dst_ahead = move->ahead.dst;
    for (ptrdiff_t y = 0;; y = MO_MIN(y + high, last)) {
        const corner_t corner = {whole.dst + y * width, whole.src + x * width, whole.dst_at + x,
                                 whole.src_at + y, whole.mask};
        for (ptrdiff_t i = 0; src_ahead && i < high; i++)
            MO_PREFETCH_FAR(row_of(corner, i), src_ahead + (x ? across - 1 : 0));
        for (ptrdiff_t i = 0; dst_ahead && i < stored; i++)
            MO_PREFETCH_FAR(corner.dst + corner.dst_at[i], dst_ahead + VECTOR - 1);
        if (across == VECTOR)
            transpose_square(corner, width);
        else if (across == VECTOR / 2)
            transpose_halves(corner, width);
        else
            transpose_tall(corner, width, (size_t)across, stored);
        if (y == last)
            break;
    }
}

MO_VECTOR_INLINE void transpose_strips(corner_t whole, const mo_move_t *move, ptrdiff_t width) {
    const ptrdiff_t count = move->columns, n = MO_LANE / width, wide = VECTOR / width;
    ptrdiff_t x = 0;
    for (; width >= 4 && count >= wide && count - x > wide / 2; x += wide)
        transpose_strip(whole, move, width, VECTOR, MO_MIN(x, count - wide), wide);
    for (; width >= 2 && count >= 2 * n && count - x > n; x += 2 * n)
        transpose_strip(whole, move, width, VECTOR / 2, MO_MIN(x, count - 2 * n), 2 * n);
    const bool halves = count < n && !move->may_read_on;
    for (; !halves && x < count && (count - x > n / 2 || width >= 4); x += n)
        transpose_strip(whole, move, width, MO_LANE, MO_MAX(MO_MIN(x, count - n), 0),
                        MO_MIN(n, count));
    for (; width < 8 && x < count; x += n / 2)
        transpose_strip(whole, move, width, MO_LANE / 2, MO_MIN(x, count - n / 2), n / 2);
}

MO_VECTOR_INLINE void transpose_repeatedly(uint8_t *dst, const uint8_t *src, const mo_move_t *given,
                                           ptrdiff_t width) {
    const mo_move_t move = *given;
    ptrdiff_t repeated[VECTOR];
    const bool is_short = move.rows * width < VECTOR;
    for (ptrdiff_t y = 0; is_short && y < VECTOR / width; y++)
        repeated[y] = move.src_at[MO_MIN(y, move.rows - 1)];
    const uint64_t mask = is_short ? (UINT64_C(1) << move.rows * width) - 1 : UINT64_MAX;
    for (ptrdiff_t i = 0; i < move.inner.count; i++)
        transpose_strips((corner_t){dst + i * move.inner.stride[MO_DST],
                                    src + i * move.inner.stride[MO_SRC], move.dst_at,
                                    is_short ? repeated : move.src_at, mask},
                         &move, width);
}

#endif
