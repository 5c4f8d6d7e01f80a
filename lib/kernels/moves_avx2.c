/* The kernels that move bytes, in AVX2. */
#include "kernels/kernels.h"

#if defined(__x86_64__)
#include "kernels/ops_avx2.h"

#include "kernels/copy_vector.h"
#include "kernels/nontemporal_vector.h"
#include "kernels/shuffle_vector.h"
#include "kernels/transpose_vector.h"
#include "kernels/transpose_widths.h"

void mo_transpose_avx2(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    transpose_any(dst, src, move);
}

void mo_override_moves_avx2(mo_kernels_t *kernels) {
    kernels->move[MO_MOVE_COPY] = copy;
    kernels->move[MO_MOVE_NONTEMPORAL] = copy_nontemporal;
    kernels->move[MO_MOVE_TRANSPOSE] = transpose_any;
    kernels->move[MO_MOVE_SHUFFLE] = shuffle;
    kernels->fence = fence;
    kernels->tile_bytes = 16 << 10; /* half of the smallest first-level cache */
}
#endif
