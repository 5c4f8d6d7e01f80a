#include "kernels/kernels.h"

#include "base/compiler.h"

#include <memobj/cpu.h>

static const mo_kernels_t tables[] = {
    {{mo_copy_scalar, mo_copy_scalar, mo_transpose_scalar, mo_shuffle_scalar},
     mo_convert_scalar,
     NULL},
#if MO_HAS_VECTORS
    {{mo_copy_vector, mo_copy_nontemporal_vector, mo_transpose_vector, mo_shuffle_vector},
     mo_convert_vector,
     mo_fence_vector},
#endif
};

const mo_kernels_t *mo_kernels(void) {
    return &tables[MO_HAS_VECTORS && mo_cpu_get_isa() != MO_ISA_SCALAR];
}
