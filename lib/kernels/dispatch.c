#include "kernels/dispatch.h"

#include "base/lock.h"

#include <memobj/cpu.h>

enum { ISA_COUNT = MO_ISA_AVX512 + 1, SCALAR_TILE_BYTES = 16 << 10 };

static MO_COLD void build(mo_kernels_t *kernels, mo_isa_t isa) {
    *kernels =
        (mo_kernels_t){{mo_copy_scalar, mo_copy_scalar, mo_transpose_scalar, mo_shuffle_scalar},
                       .decode_blocks = mo_decode_blocks_scalar,
                       .encode_blocks = mo_encode_blocks_scalar,
                       .find_extremes = mo_find_extremes_scalar,
                       .tile_bytes = SCALAR_TILE_BYTES};
#if defined(__x86_64__)
    if (isa != MO_ISA_SCALAR) {
        mo_override_moves_avx2(kernels);
        mo_override_codecs_avx2(kernels);
        mo_override_quant_avx2(kernels);
    }
    if (isa == MO_ISA_AVX512) {
        mo_override_moves_avx512(kernels);
        mo_override_codecs_avx512(kernels);
        mo_override_quant_avx512(kernels);
    }
#elif defined(__aarch64__)
    if (isa != MO_ISA_SCALAR) {
        mo_override_moves_neon(kernels);
        mo_override_codecs_neon(kernels);
        mo_override_quant_neon(kernels);
    }
#endif
    (void)isa;
}

const mo_kernels_t *mo_kernels(void) {
    static mo_kernels_t tables[ISA_COUNT];
    static atomic_bool built[ISA_COUNT];
    const mo_isa_t isa = mo_cpu_get_isa();
    if (MO_UNLIKELY(!atomic_load_explicit(&built[isa], memory_order_acquire))) {
        mo_lock(MO_LOCK_KERNELS);
        if (!built[isa])
            build(&tables[isa], isa);
        built[isa] = true;
        mo_unlock(MO_LOCK_KERNELS);
    }
    return &tables[isa];
}
