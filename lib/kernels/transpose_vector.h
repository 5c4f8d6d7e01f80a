/* Transposing in vectors, a patch at a time. A patch turns rows of `across` bytes into columns of
 * `down` bytes. Where the rows or the columns are no multiple of a patch, the last patch overlaps
 * the one before. */
#ifndef MO_KERNELS_TRANSPOSE_VECTOR_H
#define MO_KERNELS_TRANSPOSE_VECTOR_H

#include "kernels/transpose_lanes.h"

_Static_assert(LANES <= 2, "wider vectors need patches of their own");

typedef struct {
    ptrdiff_t width, across, down;
    bool listed; /* rows and columns are found by table, not by stride */
} patch_t;

/* Rows, or columns, from the first of a patch on. */
typedef struct {
    const uint8_t *base;
    const ptrdiff_t *table;
    ptrdiff_t stride, ahead;
} lines_t;

MO_VECTOR_INLINE lines_t lines_from(lines_t lines, ptrdiff_t first, ptrdiff_t offset,
                                    patch_t patch) {
    lines.base += offset + (patch.listed ? 0 : first * lines.stride);
    if (patch.listed) {
        lines.table += first;
        MO_HIDE(lines.table);
    }
    MO_HIDE(lines.base);
    return lines;
}

MO_VECTOR_INLINE uint8_t *line(lines_t lines, ptrdiff_t index, patch_t patch) {
    if (patch.listed)
        return (uint8_t *)mo_address_past(lines.base, lines.table[index]);
    const uint8_t *fourth = lines.base + index / 4 * 4 * lines.stride;
    ptrdiff_t three_strides = 3 * lines.stride;
    if (index >= 4)
        MO_HIDE(fourth);
    MO_HIDE(three_strides);
    return (uint8_t *)fourth + (index % 4 == 3 ? three_strides : index % 4 * lines.stride);
}

/* Transposes a patch that is as wide as the vector. Each lane is transposed on its own. */
MO_VECTOR_INLINE void transpose_wide(lines_t columns, lines_t rows, patch_t patch) {
    const ptrdiff_t n = MO_LANE / patch.width;
    ints_t data[2 * MO_LANE];
#pragma GCC unroll 16
    for (ptrdiff_t y = 0; y < MO_MAX(patch.down / patch.width, n); y++)
        data[y] = y * patch.width < patch.down ? load(line(rows, y, patch)) : splat(0);
    transpose_lanes(data, patch.width);
    if (patch.down > MO_LANE)
        transpose_lanes(data + n, patch.width);
#pragma GCC unroll 16
    for (ptrdiff_t x = 0; x < n; x++) {
        uint8_t *left = line(columns, x, patch), *right = line(columns, x + n, patch);
        if (patch.down > MO_LANE)
            store_lane_pairs(left, right, data[x], data[x + n]);
        else
            store_lanes((uint8_t *[]){left, right}, 0, data[x], (size_t)patch.down);
    }
}

MO_VECTOR_INLINE void transpose_narrow(lines_t columns, lines_t rows, patch_t patch) {
    const ptrdiff_t n = MO_LANE / patch.width;
    const size_t across = (size_t)patch.across;
    ints_t data[MO_LANE];
#pragma GCC unroll 16
    for (ptrdiff_t y = 0; y < n; y++)
        if (patch.down > MO_LANE)
            data[y] = load_lanes(
                (const uint8_t *[]){line(rows, y, patch), line(rows, y + n, patch)}, 0, across);
        else if (y * patch.width < patch.down)
            data[y] = load_lane(line(rows, y, patch), across);
        else
            data[y] = splat(0);
    transpose_lanes(data, patch.width);
#pragma GCC unroll 16
    for (ptrdiff_t x = 0; x < patch.across / patch.width; x++)
        if (patch.down > MO_LANE)
            store(line(columns, x, patch), data[x]);
        else
            store_lane(line(columns, x, patch), data[x], (size_t)patch.down);
}

MO_VECTOR_INLINE void prefetch_lines(lines_t lines, ptrdiff_t count, patch_t patch) {
    for (ptrdiff_t i = 0; i < count; i++)
        MO_PREFETCH_FAR(lines.base,
                        (patch.listed ? lines.table[i] : i * lines.stride) + lines.ahead);
}

MO_VECTOR_INLINE void transpose_patch(lines_t columns, lines_t rows, patch_t patch, ptrdiff_t x,
                                      ptrdiff_t y) {
    columns = lines_from(columns, x, y * patch.width, patch);
    rows = lines_from(rows, y, x * patch.width, patch);
    if (MO_UNLIKELY(rows.ahead) && x * patch.width % MO_CACHE_LINE < patch.across)
        prefetch_lines(rows, patch.down / patch.width, patch);
    if (MO_UNLIKELY(columns.ahead) && y * patch.width % MO_CACHE_LINE < patch.down)
        prefetch_lines(columns, patch.across / patch.width, patch);
    if (patch.across > MO_LANE) {
        transpose_wide(columns, rows, patch);
        return;
    }
    /* A patch that is taller than a vector is a stack of them, for the loops' sake. */
    const patch_t part = {patch.width, patch.across, MO_MIN(patch.down, VECTOR), patch.listed};
    transpose_narrow(columns, rows, part);
#pragma GCC unroll 3
    for (ptrdiff_t done = VECTOR; done < patch.down; done += VECTOR) {
        columns.base += VECTOR;
        rows = lines_from(rows, VECTOR / patch.width, 0, part);
        transpose_narrow(columns, rows, part);
    }
}

/* Transposes columns `first` to `end` a strip at a time, so that each column is written in
 * order. */
MO_VECTOR_INLINE void go_down(lines_t columns, lines_t rows, ptrdiff_t row_count, patch_t patch,
                              ptrdiff_t first, ptrdiff_t end) {
    const ptrdiff_t wide = patch.across / patch.width, high = patch.down / patch.width;
    /* A column is one cache line, which is the usual case. */
    if (row_count == 2 * high && patch.across > MO_LANE) {
        for (ptrdiff_t x = first; x < end; x += wide) {
            transpose_patch(columns, rows, patch, x, 0);
            transpose_patch(columns, rows, patch, x, high);
        }
        return;
    }
    for (ptrdiff_t x = first; x < end; x += wide) {
        for (ptrdiff_t y = 0; y + high < row_count; y += high)
            transpose_patch(columns, rows, patch, x, y);
        transpose_patch(columns, rows, patch, x, row_count - high);
    }
}

/* Transposes the columns up to `end` a strip of rows at a time, so that each row is read in
 * order. */
MO_VECTOR_INLINE void go_across(lines_t columns, lines_t rows, ptrdiff_t row_count, patch_t patch,
                                ptrdiff_t end) {
    const ptrdiff_t wide = patch.across / patch.width, high = patch.down / patch.width;
    for (ptrdiff_t y = 0; y < row_count; y += high)
        for (ptrdiff_t x = 0; x < end; x += wide)
            transpose_patch(columns, rows, patch, x, MO_MIN(y, row_count - high));
}

/* Uses the widest patches that fit, and then the narrowest that cover the rest. */
MO_VECTOR_INLINE void transpose(lines_t columns, lines_t rows, const mo_move_t *move,
                                ptrdiff_t width, ptrdiff_t down) {
    /* Whether the wide patch fits in the registers. */
    const bool wide = down <= MO_LANE || down / width <= 8;
    const patch_t widest = {width, wide ? VECTOR : MO_LANE, down, true};
    const patch_t strided = {width, widest.across, down, false};
    const patch_t lane = {width, MO_LANE, down, true},
                  half = {width, MO_MIN_TRANSPOSED, down, true};
    const ptrdiff_t count = move->columns, height = move->rows;
    ptrdiff_t done = count - count % (widest.across / width);
    const bool strides = down >= MO_LANE && width > 1 && rows.stride && columns.stride;
    if (strides && move->reads_in_order)
        go_across(columns, rows, height, strided, done);
    else if (strides)
        go_down(columns, rows, height, strided, 0, done);
    else if (down >= VECTOR && move->reads_in_order)
        go_across(columns, rows, height, widest, done);
    else
        go_down(columns, rows, height, widest, 0, done);
    while (done < count) {
        const bool halves = (count - done) * width <= half.across || count * width < MO_LANE;
        const ptrdiff_t covered = (halves ? half : lane).across / width;
        const ptrdiff_t x = MO_MIN(done, count - covered);
        if (halves)
            go_down(columns, rows, height, half, x, x + 1);
        else
            go_down(columns, rows, height, lane, x, x + 1);
        done += covered;
    }
}

MO_VECTOR_INLINE void transpose_repeatedly(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                           ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < move->inner.count; i++) {
        const lines_t columns = {dst + i * move->inner.stride[MO_DST], move->dst_at,
                                 move->column_stride, move->ahead.dst};
        const lines_t rows = {src + i * move->inner.stride[MO_SRC], move->src_at, move->row_stride,
                              move->ahead.src};
        if (LANES == 1 && width >= 4 && move->rows * width >= MO_CACHE_LINE)
            transpose(columns, rows, move, width, MO_CACHE_LINE);
        else if (LANES > 1 && move->rows * width >= VECTOR)
            transpose(columns, rows, move, width, VECTOR);
        else if (move->rows * width >= MO_LANE || width == 8)
            transpose(columns, rows, move, width, MO_LANE);
        else
            transpose(columns, rows, move, width, MO_MIN_TRANSPOSED);
    }
}

#endif
