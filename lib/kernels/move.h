/* What the kernels that move bytes are asked to do. Source and destination never overlap. */
#ifndef MO_KERNELS_MOVE_H
#define MO_KERNELS_MOVE_H

#include "kernels/prefetch.h"
#include "nest/nest.h"

#include <stdbool.h>

enum {
    MO_LANE = 16,         /* bytes that a shuffle reads or writes in one access */
    MO_MAX_LANES = 8,     /* of a shuffle's input, and of its output */
    MO_QUAD = 4,          /* patches of a shuffle that lie equally far apart */
    MO_PICK_ZERO = 0xFF,  /* past every input */
    MO_MIN_TRANSPOSED = 8 /* bytes in a row and in a column, and at least two elements */
};

/* Byte i of the output lanes is byte picks[i] of the input lanes. Lanes may overlap. */
typedef struct {
    int inputs, outputs;
    ptrdiff_t input_at[MO_MAX_LANES], output_at[MO_MAX_LANES];
    ptrdiff_t src_apart, dst_apart; /* from one patch of a quad to the next */
    uint8_t picks[MO_MAX_LANES * MO_LANE];
    /* If a quad only interleaves two or four rows into one run, this is the width of the elements.
     * Otherwise it is 0. */
    int interleaved_width;
} mo_shuffle_t;

/* Each kernel reads only its own fields. A copy is repeated over both loops, and the other kinds
 * over `inner`. */
typedef struct {
    mo_nest_loop_t inner, outer; /* with strides in bytes */
    mo_ahead_t ahead;
    /* For a copy this is the bytes of a run. For a transposition it is the bytes of an element: 1,
     * 2, 4 or 8. */
    ptrdiff_t width;

    /* Transpose: element x of the row at src + src_at[y] becomes element y of the column at
     * dst + dst_at[x]. Shuffle: there are `rows` quads, from src + src_at[y] to dst + dst_at[y].
     */
    ptrdiff_t rows, columns;
    const ptrdiff_t *src_at, *dst_at;
    /* These are the steps of `src_at` and `dst_at` if the steps are equal, and otherwise 0. */
    ptrdiff_t row_stride, column_stride;
    bool reads_in_order; /* otherwise it writes in order */
    bool may_read_on;    /* a lane past each row's end can be read */
    const mo_shuffle_t *shuffle;
} mo_move_t;

typedef void (*mo_move_kernel_t)(uint8_t *dst, const uint8_t *src, const mo_move_t *move);

typedef enum {
    MO_MOVE_COPY,
    MO_MOVE_NONTEMPORAL, /* a copy that goes past the cache; `fence` must follow the last one */
    MO_MOVE_TRANSPOSE,
    MO_MOVE_SHUFFLE,
    MO_MOVE_KINDS
} mo_move_kind_t;

void mo_copy_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_transpose_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_shuffle_scalar(uint8_t *dst, const uint8_t *src, const mo_move_t *move);

#endif
