/* The kernels that move bytes, in AVX-512, where they beat those of AVX2. */
#include "kernels/kernels.h"

#if defined(__x86_64__)
#include "kernels/ops_avx512.h"

#include "kernels/copy_vector.h"
#include "kernels/shuffle_vector.h"
#include "kernels/transpose_avx512.h"
#include "kernels/transpose_widths.h"

static void transpose(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    if (move->rows * move->width > VECTOR / 2)
        transpose_any(dst, src, move);
    else
        mo_transpose_avx2(dst, src, move);
}

void mo_override_moves_avx512(mo_kernels_t *kernels) {
    kernels->move[MO_MOVE_COPY] = copy;
    kernels->move[MO_MOVE_TRANSPOSE] = transpose;
    kernels->move[MO_MOVE_SHUFFLE] = shuffle;
    kernels->whole_line_width = 4;
}
#endif
