/* The kernels that fill and check runs, in NEON. */
#include "kernels/fill.h"

#if defined(__aarch64__)
#include "kernels/ops_neon.h"

#include "kernels/fill_vector.h"

const mo_fill_kernels_t mo_fill_kernels_neon = {fill, is_filled};
#endif
