#include "kernels/kernels.h"

#include <memobj/cpu.h>

static const mo_kernels_t tables[] = {
    [MO_ISA_SCALAR] = {mo_fill_scalar, mo_is_filled_scalar},
#if defined(__x86_64__)
    [MO_ISA_AVX2] = {mo_fill_avx2, mo_is_filled_avx2},
#endif
};

const mo_kernels_t *mo_kernels(void) {
    return &tables[mo_cpu_get_isa()];
}
