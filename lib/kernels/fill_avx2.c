/* The kernels that fill and check runs, in AVX2. */
#include "kernels/fill.h"

#if defined(__x86_64__)
#include "kernels/ops_avx2.h"

#include "kernels/fill_vector.h"

const mo_fill_kernels_t mo_fill_kernels_avx2 = {fill, is_filled};
#endif
