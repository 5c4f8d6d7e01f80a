/* The scalar kernels that move bytes. */
#include "base/compiler.h"
#include "kernels/move.h"

#include <string.h>

MO_INLINE void copy_runs(uint8_t *dst, const uint8_t *src, const mo_move_t *move, size_t width) {
    const mo_nest_loop_t inner = move->inner, outer = move->outer;
    for (ptrdiff_t j = 0; j < outer.count; j++)
        for (ptrdiff_t i = 0; i < inner.count; i++)
            memcpy(dst + j * outer.stride[MO_DST] + i * inner.stride[MO_DST],
                   src + j * outer.stride[MO_SRC] + i * inner.stride[MO_SRC], width);
}

void mo_copy_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    switch (move->width) {
    case 1: copy_runs(dst, src, move, 1); break;
    case 2: copy_runs(dst, src, move, 2); break;
    case 4: copy_runs(dst, src, move, 4); break;
    default: copy_runs(dst, src, move, (size_t)move->width); break;
    }
}

MO_INLINE void transpose(uint8_t *dst, const uint8_t *src, const mo_move_t *move, ptrdiff_t width) {
    const mo_nest_loop_t inner = move->inner;
    const ptrdiff_t rows = move->rows, *src_at = move->src_at;
    for (ptrdiff_t i = 0; i < inner.count; i++)
        for (ptrdiff_t x = 0; x < move->columns; x++) {
            uint8_t *column = dst + i * inner.stride[MO_DST] + move->dst_at[x];
            for (ptrdiff_t y = 0; y < rows; y++)
                memcpy(column + y * width,
                       mo_address_past(src, i * inner.stride[MO_SRC] + src_at[y] + x * width),
                       (size_t)width);
        }
}

void mo_transpose_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    switch (move->width) {
    case 1: transpose(dst, src, move, 1); break;
    case 2: transpose(dst, src, move, 2); break;
    case 4: transpose(dst, src, move, 4); break;
    default: transpose(dst, src, move, 8); break;
    }
}

static void shuffle_patch(uint8_t *dst, const uint8_t *src, const mo_shuffle_t *shuffle) {
    for (int at = 0; at < shuffle->outputs * MO_LANE; at++) {
        const int pick = shuffle->picks[at];
        dst[shuffle->output_at[at / MO_LANE] + at % MO_LANE] =
            pick == MO_PICK_ZERO ? 0 : src[shuffle->input_at[pick / MO_LANE] + pick % MO_LANE];
    }
}

void mo_shuffle_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_nest_loop_t inner = move->inner;
    for (ptrdiff_t i = 0; i < inner.count; i++)
        for (ptrdiff_t y = 0; y < move->rows; y++)
            for (ptrdiff_t k = 0; k < MO_QUAD; k++)
                shuffle_patch(
                    dst + i * inner.stride[MO_DST] + move->dst_at[y] + k * move->shuffle->dst_apart,
                    src + i * inner.stride[MO_SRC] + move->src_at[y] + k * move->shuffle->src_apart,
                    move->shuffle);
}
