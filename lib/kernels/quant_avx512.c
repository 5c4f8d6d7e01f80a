/* The kernels for block types and computed scales in AVX-512. */
#include "base/strict_float.h"

#include "kernels/kernels.h"

#if defined(__x86_64__)
#include "kernels/ops_avx512.h"

#include "kernels/decode_blocks_vector.h"
#include "kernels/encode_blocks_vector.h"

void mo_override_quant_avx512(mo_kernels_t *kernels) {
    kernels->decode_blocks = decode_blocks;
    kernels->encode_blocks = encode_blocks;
    kernels->find_extremes = find_extremes;
}
#endif
