/* The codecs in AVX2. */
#include "base/strict_float.h"

#include "kernels/kernels.h"

#if defined(__x86_64__)
#include "kernels/ops_avx2.h"

#include "kernels/codecs_vector.h"
#include "kernels/compare_vector.h"

void mo_override_codecs_avx2(mo_kernels_t *kernels) {
    override_codecs(kernels->codecs);
    kernels->all_close = all_close;
    kernels->count_differing = count_differing;
}
#endif
