/* The vector operations, in AArch64's NEON; avx2.h says what each does. There is one lane, so
 * whatever is meant for a second is ignored. */
#ifndef MO_KERNELS_NEON_H
#define MO_KERNELS_NEON_H

#include <arm_neon.h>

#define MO_VECTOR
#define MO_VECTOR_INLINE MO_INLINE

typedef int32_t ints_t __attribute__((vector_size(16)));
typedef uint32_t words_t __attribute__((vector_size(16)));
typedef float floats_t __attribute__((vector_size(16)));

/* Lanes. */

MO_VECTOR_INLINE ints_t load_lane(const void *at, size_t bytes) {
    return (ints_t)(bytes == 8 ? vcombine_u8(vld1_u8(at), vdup_n_u8(0)) : vld1q_u8(at));
}

MO_VECTOR_INLINE ints_t load_lanes(const void *first, const void *second, size_t bytes) {
    (void)second;
    return load_lane(first, bytes);
}

MO_VECTOR_INLINE ints_t load_in_each_lane(const void *at) {
    return load_lane(at, 16);
}

MO_VECTOR_INLINE void store_lane(void *at, ints_t vector, size_t bytes) {
    if (bytes == 8)
        vst1_u8(at, vget_low_u8((uint8x16_t)vector));
    else
        vst1q_u8(at, (uint8x16_t)vector);
}

MO_VECTOR_INLINE void store_lanes(void *first, void *second, ints_t vector) {
    (void)second;
    store_lane(first, vector, 16);
}

MO_VECTOR_INLINE void store_lane_pairs(void *first, void *second, ints_t a, ints_t b) {
    store_lanes(first, second, a);
    store_lane((char *)first + 16, b, 16);
}

/* These cores stop caching by themselves when whole lines are written in a row. */
MO_VECTOR_INLINE void store_nontemporal(void *at, ints_t vector) {
    store_lane(at, vector, 16);
}

MO_VECTOR_INLINE void fence_nontemporal(void) {
}

#define ZIP(bits, count)                                                                           \
    (ints_t)(high ? vzip2q_u##bits((uint##bits##x##count##_t)a, (uint##bits##x##count##_t)b)       \
                  : vzip1q_u##bits((uint##bits##x##count##_t)a, (uint##bits##x##count##_t)b))

MO_VECTOR_INLINE ints_t zip(ints_t a, ints_t b, ptrdiff_t width, bool high) {
    switch (width) {
    case 1: return ZIP(8, 16);
    case 2: return ZIP(16, 8);
    case 4: return ZIP(32, 4);
    default: return ZIP(64, 2);
    }
}

MO_VECTOR_INLINE ints_t prepare_picks(ints_t picks, int first) {
    return (ints_t)vsubq_u8((uint8x16_t)picks, vdupq_n_u8((uint8_t)first));
}

MO_VECTOR_INLINE ints_t pick(ints_t vector, ints_t prepared) {
    return (ints_t)vqtbl1q_u8((uint8x16_t)vector, (uint8x16_t)prepared);
}

/* Words. */

MO_VECTOR_INLINE bool is_all_zero(ints_t vector) {
    return vmaxvq_u32((uint32x4_t)vector) == 0;
}

MO_VECTOR_INLINE bool has_nan(floats_t a, floats_t b) {
    return __builtin_isnan(vmaxvq_f32(vmaxq_f32((float32x4_t)a, (float32x4_t)b)));
}

MO_VECTOR_INLINE ints_t choose(ints_t mask, ints_t yes, ints_t no) {
    return (mask & yes) | (~mask & no);
}

MO_VECTOR_INLINE ints_t lesser(ints_t a, ints_t b) {
    return (ints_t)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

MO_VECTOR_INLINE ints_t greater(ints_t a, ints_t b) {
    return (ints_t)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

MO_VECTOR_INLINE floats_t clamp(floats_t value, float low, float high) {
    return (floats_t)vminq_f32(vmaxq_f32((float32x4_t)value, vdupq_n_f32(low)), vdupq_n_f32(high));
}

MO_VECTOR_INLINE floats_t round_to_even(floats_t value) {
    return (floats_t)vrndnq_f32((float32x4_t)value);
}

MO_VECTOR_INLINE ints_t to_ints(floats_t value) {
    return (ints_t)vcvtnq_s32_f32((float32x4_t)value);
}

MO_VECTOR_INLINE ints_t to_small_ints(floats_t value) {
    return to_ints(value);
}

MO_VECTOR_INLINE ints_t load_widening(const void *at, int bits, bool is_signed) {
    uint64_t packed = 0;
    memcpy(&packed, at, (size_t)bits / 2);
    if (bits == 4)
        return (ints_t)(((words_t){0} + (uint32_t)packed) >> (words_t){0, 4, 8, 12}) & 0xF;
    if (is_signed)
        return (ints_t)vmovl_s16(bits == 8 ? vget_low_s16(vmovl_s8(vcreate_s8(packed)))
                                           : vcreate_s16(packed));
    return (ints_t)vmovl_u16(bits == 8 ? vget_low_u16(vmovl_u8(vcreate_u8(packed)))
                                       : vcreate_u16(packed));
}

MO_VECTOR_INLINE void store_narrowing(void *at, ints_t a, ints_t b, int bits) {
    const uint16x8_t halves = vuzp1q_u16((uint16x8_t)a, (uint16x8_t)b);
    const uint8x8_t bytes = vmovn_u16(halves);
    const uint8x8_t pairs = vsli_n_u8(vuzp1_u8(bytes, bytes), vuzp2_u8(bytes, bytes), 4);
    if (bits == 16)
        memcpy(at, &halves, sizeof halves);
    else
        memcpy(at, bits == 8 ? &bytes : &pairs, (size_t)bits);
}

MO_VECTOR_INLINE floats_t load_f16(const void *at) {
    return (floats_t)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(at)));
}

MO_VECTOR_INLINE void store_f16(void *at, floats_t value) {
    vst1_u8(at, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)value)));
}

MO_VECTOR_INLINE floats_t load_f64(const void *at) {
    const double *values = at;
    return (floats_t)vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(values)), vld1q_f64(values + 2));
}

MO_VECTOR_INLINE void store_f64(void *at, floats_t value) {
    double *values = at;
    vst1q_f64(values, vcvt_f64_f32(vget_low_f32((float32x4_t)value)));
    vst1q_f64(values + 2, vcvt_high_f64_f32((float32x4_t)value));
}

#endif
