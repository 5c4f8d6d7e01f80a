/* The codecs in NEON. */
#include "base/strict_float.h"

#include "base/os.h"
#include "kernels/kernels.h"

#if defined(__aarch64__)
#include "kernels/ops_neon.h"

#include "kernels/codecs_vector.h"
#include "kernels/compare_vector.h"

/* Older compilers cannot turn the bf16 extension on for one function. */
#if (defined(__clang__) && __clang_major__ >= 16) || (!defined(__clang__) && __GNUC__ >= 10)
#undef MO_VECTOR
#ifdef __clang__
#define MO_VECTOR __attribute__((target("bf16")))
#else
#define MO_VECTOR __attribute__((target("arch=armv8.2-a+bf16")))
#endif

MO_VECTOR_INLINE void store_bf16_natively(uint8_t *out, float_pair_t pair) {
    store(out,
          (ints_t)vreinterpretq_s32_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(pair.a), pair.b)));
}

CAREFUL_ENCODER(encode_bf16_natively, 2,
                store_bf16_natively(out, within(pair, BF16_LARGEST, &care)))
CAREFUL_CODEC(f16_to_bf16_natively, 2, 2, WORD_PAIR,
              store_bf16_natively(out, within(from_f16s((shorts_t)load(in)), BF16_LARGEST, &care)))

static void use_bf16_extension(mo_kernels_t *kernels) {
    kernels->codecs[MO_BF16][MO_CODEC_ENCODE] = encode_bf16_natively;
    kernels->codecs[MO_F16][MO_CODEC_TO_BF16] = f16_to_bf16_natively;
}
#else
static void use_bf16_extension(mo_kernels_t *kernels) {
    (void)kernels;
}
#endif

void mo_override_codecs_neon(mo_kernels_t *kernels) {
    override_codecs(kernels->codecs);
    if (mo_os_has_arm_bf16())
        use_bf16_extension(kernels);
    kernels->all_close = all_close;
    kernels->count_differing = count_differing;
}
#endif
