/* The codecs in NEON. */
#include "base/strict_float.h"

#include "kernels/kernels.h"

#if defined(__aarch64__)
#include "kernels/ops_neon.h"

#include "kernels/codecs_vector.h"
#include "kernels/compare_vector.h"

void mo_override_codecs_neon(mo_kernels_t *kernels) {
    override_codecs(kernels->codecs);
    kernels->all_close = all_close;
    kernels->count_differing = count_differing;
}
#endif
