/* The kernels for block types and computed scales in NEON. */
#include "base/strict_float.h"

#include "kernels/kernels.h"

#if defined(__aarch64__)
#include "kernels/ops_neon.h"

#include "kernels/decode_blocks_vector.h"
#include "kernels/encode_blocks_vector.h"

void mo_override_quant_neon(mo_kernels_t *kernels) {
    kernels->decode_blocks = decode_blocks;
    kernels->encode_blocks = encode_blocks;
    kernels->find_extremes = find_extremes;
}
#endif
