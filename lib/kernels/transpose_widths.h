/* The transposing kernel, over the includer's `transpose_repeatedly`. */
#ifndef MO_KERNELS_TRANSPOSE_WIDTHS_H
#define MO_KERNELS_TRANSPOSE_WIDTHS_H

#include "kernels/move.h"

/* Each width has its own function, because in one large function the compiler spills registers in
 * the inner loops. */
#define FOR_WIDTH(width)                                                                           \
    static MO_NOINLINE MO_VECTOR void transpose_##width(uint8_t *dst, const uint8_t *src,          \
                                                        const mo_move_t *move) {                   \
        transpose_repeatedly(dst, src, move, width);                                               \
    }
FOR_WIDTH(1)
FOR_WIDTH(2)
FOR_WIDTH(4)
FOR_WIDTH(8)

static void transpose_any(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    static const mo_move_kernel_t by_width[] = {
        [1] = transpose_1, [2] = transpose_2, [4] = transpose_4, [8] = transpose_8};
    by_width[move->width](dst, src, move);
}

#endif
