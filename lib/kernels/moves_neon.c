/* The kernels that move bytes, in NEON. */
#include "kernels/kernels.h"

#if defined(__aarch64__)
#include "kernels/ops_neon.h"

#include "kernels/copy_vector.h"
#include "kernels/nontemporal_vector.h"
#include "kernels/shuffle_vector.h"
#include "kernels/transpose_vector.h"
#include "kernels/transpose_widths.h"

void mo_override_moves_neon(mo_kernels_t *kernels) {
    kernels->move[MO_MOVE_COPY] = copy;
    kernels->move[MO_MOVE_NONTEMPORAL] = copy_nontemporal;
    kernels->move[MO_MOVE_TRANSPOSE] = transpose_any;
    kernels->move[MO_MOVE_SHUFFLE] = shuffle;
    kernels->fence = fence;
    kernels->tile_bytes = 16 << 10; /* half of the smallest first-level cache */
}
#endif
