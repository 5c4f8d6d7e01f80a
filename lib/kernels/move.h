/* What the kernels that move bytes are asked to do. Source and destination never overlap. */
#ifndef MO_KERNELS_MOVE_H
#define MO_KERNELS_MOVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MO_LANE = 16,         /* bytes that a shuffle reads or writes as one piece */
    MO_MAX_LANES = 7,     /* on each side of a shuffle */
    MO_PICK_ZERO = 0xFF,  /* past every input */
    MO_MIN_TRANSPOSED = 8 /* bytes in a row and in a column, and at least two elements */
};

/* A loop, with its steps in bytes. */
typedef struct {
    ptrdiff_t count, dst, src;
} mo_repeat_t;

/* One unit of work, repeated over two loops. Each kernel reads only its own part. */
typedef struct {
    mo_repeat_t inner, outer;
    /* Copy: the bytes of a run. Transpose: of an element, 1, 2, 4 or 8. */
    ptrdiff_t width;

    /* Transpose: element x of the row at src + row_at[y] becomes element y of the column at
     * dst + column_at[x]. It is repeated over `inner` only. */
    ptrdiff_t rows, columns;
    bool reads_in_order; /* otherwise it writes in order */
    const ptrdiff_t *row_at, *column_at;
    ptrdiff_t row_stride, column_stride; /* if the table goes up in equal steps; otherwise 0 */

    /* Shuffle: byte i of the output lanes is byte picks[i] of the input lanes. */
    int inputs, outputs;
    ptrdiff_t input_step, output_step;
    uint8_t picks[MO_MAX_LANES * MO_LANE];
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

void mo_copy_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_copy_nontemporal_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_transpose_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_shuffle_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move);
void mo_fence_vector(void);

/* Rows of zeros are read from outside the source, so the sum is not pointer arithmetic. */
static inline const uint8_t *mo_row_address(const uint8_t *src, ptrdiff_t offset) {
    return (const uint8_t *)((uintptr_t)src + (uintptr_t)offset); /* NOLINT(*-int-to-ptr) */
}

#endif
