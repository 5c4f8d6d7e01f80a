/* The operations in AArch64's NEON; ops_avx2.h says what each does. There is one lane. */
#ifndef MO_KERNELS_OPS_NEON_H
#define MO_KERNELS_OPS_NEON_H

#include <arm_neon.h>

#define MO_VECTOR
#define VECTOR 16

#include "kernels/vector_types.h"

/* Lanes. */

MO_VECTOR_INLINE ints_t load_lane(const void *at, size_t bytes) {
    return (ints_t)(bytes == 8 ? vcombine_u8(vld1_u8(at), vdup_n_u8(0)) : vld1q_u8(at));
}

MO_VECTOR_INLINE ints_t load_lanes(const uint8_t *const at[LANES], ptrdiff_t offset, size_t bytes) {
    return load_lane(at[0] + offset, bytes);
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

MO_VECTOR_INLINE void store_lanes(uint8_t *const at[LANES], ptrdiff_t offset, ints_t vector,
                                  size_t bytes) {
    store_lane(at[0] + offset, vector, bytes);
}

MO_VECTOR_INLINE void store_lane_pairs(void *first, void *second, ints_t a, ints_t b) {
    (void)second;
    store(first, a);
    store((char *)first + 16, b);
}

MO_VECTOR_INLINE ints_t unzip_lanes(ints_t a, ints_t b, bool odd) {
    return odd ? b : a;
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

/* Integers. */

MO_VECTOR_INLINE bool is_all_zero(ints_t vector) {
    return vmaxvq_u32((uint32x4_t)vector) == 0;
}

MO_VECTOR_INLINE uint32_t sign_bits(ints_t vector) {
    return vaddvq_u32((uint32x4_t)((vector >> 31) & (ints_t){1, 2, 4, 8}));
}

#define SIGNED(name, bits, count)                                                                  \
    (ints_t) name##_s##bits((int##bits##x##count##_t)a, (int##bits##x##count##_t)b)
#define UNSIGNED(name, bits, count)                                                                \
    (ints_t) name##_u##bits((uint##bits##x##count##_t)a, (uint##bits##x##count##_t)b)

MO_VECTOR_INLINE ints_t lesser(ints_t a, ints_t b, int bytes, bool is_signed) {
    switch (bytes) {
    case 1: return is_signed ? SIGNED(vminq, 8, 16) : UNSIGNED(vminq, 8, 16);
    case 2: return is_signed ? SIGNED(vminq, 16, 8) : UNSIGNED(vminq, 16, 8);
    case 4: return is_signed ? SIGNED(vminq, 32, 4) : UNSIGNED(vminq, 32, 4);
    default: return choose(is_signed ? SIGNED(vcgtq, 64, 2) : UNSIGNED(vcgtq, 64, 2), b, a);
    }
}

MO_VECTOR_INLINE ints_t greater(ints_t a, ints_t b, int bytes) {
    switch (bytes) {
    case 1: return SIGNED(vmaxq, 8, 16);
    case 2: return SIGNED(vmaxq, 16, 8);
    case 4: return SIGNED(vmaxq, 32, 4);
    default: return choose(SIGNED(vcgtq, 64, 2), a, b);
    }
}

MO_VECTOR_INLINE ints_t greater_unsigned(ints_t a, ints_t b) {
    return UNSIGNED(vmaxq, 32, 4);
}

#define WIDEN(bits, count)                                                                         \
    (is_signed ? (ints_t)vmovl_s##bits(vget_low_s##bits((int##bits##x##count##_t)vector))          \
               : (ints_t)vmovl_u##bits(vget_low_u##bits((uint##bits##x##count##_t)vector)))

MO_VECTOR_INLINE ints_t load_widening(const void *at, int from, int to, bool is_signed) {
    if (from == to)
        return load(at);
    uint64_t narrow = 0;
    memcpy(&narrow, at, (size_t)(VECTOR * from / to));
    ints_t vector = to == 2 * from ? load_lane(at, 8) : (ints_t)(quads_t){narrow, 0};
    if (from <= 1)
        vector = WIDEN(8, 16);
    if (from <= 2 && to > 2)
        vector = WIDEN(16, 8);
    return to > 4 ? WIDEN(32, 4) : vector;
}

MO_VECTOR_INLINE void store_narrowing(void *at, ints_t a, ints_t b, int from, int to) {
    if (from > 4)
        a = b = UNSIGNED(vuzp1q, 32, 4);
    if (from > 2 && to <= 2)
        a = b = UNSIGNED(vuzp1q, 16, 8);
    if (to <= 1)
        a = UNSIGNED(vuzp1q, 8, 16);
    memcpy(at, &a, (size_t)(2 * VECTOR * to / from));
}

typedef struct {
    uint8x16x4_t quarters[4];
} lookup_t;

MO_VECTOR_INLINE lookup_t load_lookup(const uint8_t *table) {
    return (lookup_t){{vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                       vld1q_u8_x4(table + 192)}};
}

MO_VECTOR_INLINE ints_t look_up(const lookup_t *lookup, ints_t codes) {
    uint8x16_t found = vqtbl4q_u8(lookup->quarters[0], (uint8x16_t)codes);
#pragma GCC unroll 3
    for (int quarter = 1; quarter < 4; quarter++)
        found = vqtbx4q_u8(found, lookup->quarters[quarter],
                           (uint8x16_t)codes - (uint8_t)(64 * quarter));
    return (ints_t)found;
}

enum { PACKED_AT_ONCE = 32 };

MO_VECTOR_INLINE void pack_nibbles(uint8_t *out, const uint8_t *in) {
    const uint8x16x2_t pairs = vld2q_u8(in);
    vst1q_u8(out, vsliq_n_u8(pairs.val[0], pairs.val[1], 4));
}

/* Floats. */

MO_VECTOR_INLINE bool has_nan(floats_t a, floats_t b) {
    return __builtin_isnan(vmaxvq_f32(vmaxq_f32((float32x4_t)a, (float32x4_t)b)));
}

MO_VECTOR_INLINE floats_t note_nans(floats_t seen, floats_t a, floats_t b) {
    return vmaxq_f32(seen, vmaxq_f32(a, b));
}

MO_VECTOR_INLINE floats_t clamp(floats_t value, float low, float high) {
    return (floats_t)vminq_f32(vmaxq_f32((float32x4_t)value, vdupq_n_f32(low)), vdupq_n_f32(high));
}

MO_VECTOR_INLINE doubles_t clamp_doubles(doubles_t value, double low, double high) {
    return (doubles_t)vminq_f64(vmaxq_f64((float64x2_t)value, vdupq_n_f64(low)), vdupq_n_f64(high));
}

MO_VECTOR_INLINE floats_t round_to_even(floats_t value) {
    return (floats_t)vrndnq_f32((float32x4_t)value);
}

MO_VECTOR_INLINE ints_t to_ints(floats_t value) {
    return (ints_t)vcvtnq_s32_f32((float32x4_t)value);
}

MO_VECTOR_INLINE longs_t to_longs(doubles_t value, bool is_signed) {
    return is_signed ? (longs_t)vcvtnq_s64_f64((float64x2_t)value)
                     : (longs_t)vcvtnq_u64_f64((float64x2_t)value);
}

MO_VECTOR_INLINE doubles_t from_longs(longs_t value, bool is_signed) {
    return (doubles_t)(is_signed ? vcvtq_f64_s64((int64x2_t)value)
                                 : vcvtq_f64_u64((uint64x2_t)value));
}

/* Each byte goes to the top of a word, which is then read with 24 bits of fraction. */
MO_VECTOR_INLINE floats_t floats_of_bytes(lane_t bytes, int part) {
    const words_t picks = ((words_t){0, 1, 2, 3} + 4 * (uint32_t)part) << 24 | 0xFFFFFF;
    return vcvtq_n_f32_s32((int32x4_t)vqtbl1q_u8(bytes, (uint8x16_t)picks), 24);
}

MO_VECTOR_INLINE floats_t from_f16(shorts_t codes, int half) {
    const float16x8_t both = (float16x8_t)codes;
    return (floats_t)(half ? vcvt_high_f32_f16(both) : vcvt_f32_f16(vget_low_f16(both)));
}

MO_VECTOR_INLINE void store_f16(void *at, floats_t value) {
    vst1_u8(at, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)value)));
}

MO_VECTOR_INLINE doubles_t load_f32_as_doubles(const void *at) {
    return (doubles_t)vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(at)));
}

MO_VECTOR_INLINE floats_t narrow_doubles(doubles_t a, doubles_t b) {
    return (floats_t)vcvt_high_f32_f64(vcvt_f32_f64((float64x2_t)a), (float64x2_t)b);
}

/* Pairs of vectors; pairs_x86.h says what each does. */

MO_VECTOR_INLINE float_pair_t load_integers(const uint8_t *in, int size, bool is_signed) {
    if (size == 4)
        return (float_pair_t){__builtin_convertvector(load(in), floats_t),
                              __builtin_convertvector(load(in + VECTOR), floats_t)};
    const ints_t halves = load_widening(in, size, 2, is_signed);
    if (is_signed)
        return (float_pair_t){vcvtq_f32_s32(vmovl_s16(vget_low_s16((int16x8_t)halves))),
                              vcvtq_f32_s32(vmovl_high_s16((int16x8_t)halves))};
    return (float_pair_t){vcvtq_f32_u32(vmovl_u16(vget_low_u16((uint16x8_t)halves))),
                          vcvtq_f32_u32(vmovl_high_u16((uint16x8_t)halves))};
}

/* The conversion saturates by itself, and gives 0 for NaN. */
MO_VECTOR_INLINE void store_integers(uint8_t *out, float_pair_t pair, int size, int32_t least,
                                     int32_t most) {
    const ints_t a = to_ints(pair.a), b = to_ints(pair.b);
    if (size == 2) {
        store_narrowing(out, greater(lesser(a, splat(most), 4, true), splat(least), 4),
                        greater(lesser(b, splat(most), 4, true), splat(least), 4), 4, 2);
        return;
    }
    const int16x8_t halves = vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
    vst1_u8(out, (uint8x8_t)vmovn_s16(vmaxq_s16(vminq_s16(halves, vdupq_n_s16((int16_t)most)),
                                                vdupq_n_s16((int16_t)least))));
}

MO_VECTOR_INLINE void store_f16s(uint8_t *out, float_pair_t pair) {
    store(out, (ints_t)vcvt_high_f16_f32(vcvt_f16_f32(pair.a), pair.b));
}

MO_VECTOR_INLINE float_pair_t load_bf16(const uint8_t *in) {
    const uint16x8_t codes = (uint16x8_t)load(in);
    return (float_pair_t){(floats_t)vshll_n_u16(vget_low_u16(codes), 16),
                          (floats_t)vshll_high_n_u16(codes, 16)};
}

/* A value rounds up if its low half, with the last bit of its high half added, is past 0x8000. */
MO_VECTOR_INLINE void store_bf16(uint8_t *out, float_pair_t pair) {
    const uint16x8_t low = vuzp1q_u16((uint16x8_t)pair.a, (uint16x8_t)pair.b),
                     high = vuzp2q_u16((uint16x8_t)pair.a, (uint16x8_t)pair.b);
    store(out, (ints_t)(high - vcgtq_u16(low | (high & 1), vdupq_n_u16(0x8000))));
}

MO_VECTOR_INLINE void store_exact_bf16(uint8_t *out, float_pair_t pair) {
    store(out, (ints_t)vuzp2q_u16((uint16x8_t)pair.a, (uint16x8_t)pair.b));
}

MO_VECTOR_INLINE lane_t pick_in_lane(lane_t table, lane_t picks) {
    return vqtbl1q_u8(table, picks);
}

MO_VECTOR_INLINE ints_t to_ints_away(floats_t value) {
    return (ints_t)vcvtaq_s32_f32(value);
}

#endif
