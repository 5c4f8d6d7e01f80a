/* Decoding block types to f32, over the operations of an instruction set, whose header is included
 * first. */
#ifndef MO_KERNELS_DECODE_BLOCKS_VECTOR_H
#define MO_KERNELS_DECODE_BLOCKS_VECTOR_H

#include "kernels/blocks.h"
#include "kernels/prefetch.h"

/* Codes are worked out sixteen at a time, as signed bytes, and only then widened. */
MO_VECTOR_INLINE lane_t load_codes(const uint8_t *at) {
    lane_t codes;
    memcpy(&codes, at, sizeof codes);
    return codes;
}

/* Returns `count` bits of each byte, from bit `first` on. */
MO_VECTOR_INLINE lane_t load_bits(const uint8_t *at, int first, int count) {
    return load_codes(at) >> first & (uint8_t)((1 << count) - 1);
}

/* Stores sixteen codes times the scale, plus the addend if there is one. */
MO_VECTOR_INLINE void put(uint8_t *out, lane_t codes, floats_t scale, const floats_t *addend) {
    if (VECTOR > 16) /* Arm's cores write whole lines without reading them first. */
        MO_PREFETCH_NEAR(out, MO_BLOCKS_AHEAD);
#pragma GCC unroll 4
    for (int part = 0; part < 16 / WORDS; part++) {
        const floats_t product = floats_of_bytes(codes, part) * scale;
        store(out + (ptrdiff_t)part * VECTOR, (ints_t)(addend ? product + *addend : product));
    }
}

MO_VECTOR_INLINE uint16_t half_at(const uint8_t *at) {
    uint16_t code;
    memcpy(&code, at, sizeof code);
    return code;
}

MO_VECTOR_INLINE bool is_finite_half(const uint8_t *at) {
    return (half_at(at) & 0x7C00) != 0x7C00;
}

MO_VECTOR_INLINE floats_t splat_half(const uint8_t *at) {
    return from_f16((shorts_t){0} + half_at(at), 0);
}

/* Returns 16 where bit i of two bytes is set, and otherwise 0. */
MO_VECTOR_INLINE lane_t load_fifth_bits(const uint8_t *at) {
    typedef uint16_t halves_t __attribute__((vector_size(16)));
    const lane_t bytes = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1},
                 bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    return (lane_t)((pick_in_lane((lane_t)((halves_t){0} + half_at(at)), bytes) & bits) == bits) &
           16;
}

MO_VECTOR_INLINE lane_t values_of(const int8_t table[16], lane_t codes) {
    return pick_in_lane(load_codes((const uint8_t *)table), codes);
}

MO_VECTOR_INLINE void decode_small(mo_dtype_t dtype, uint8_t *restrict out,
                                   const uint8_t *restrict block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const floats_t scale =
        format->is_mx ? (floats_t)splat((int32_t)mo_halved_e8m0(*block)) : splat_half(block);
    const floats_t minimum = splat_half(block + format->minimum_at);
#pragma GCC unroll 2
    for (ptrdiff_t half = 0; half < 2; half++) {
        lane_t codes = format->code_bits == 8
                           ? load_codes(block + format->codes_at + 16 * half)
                           : load_bits(block + format->codes_at, 4 * (int)half, 4);
        if (format->fifth_bits_at)
            codes |= load_fifth_bits(block + format->fifth_bits_at + 2 * half);
        if (format->values)
            codes = values_of(format->values, codes);
        put(out + 64 * half, codes - format->zero, scale, format->minimum_at ? &minimum : NULL);
    }
}

/* Each large block type has two functions of a block `b`. NAME_codes loads the sixteen codes from
 * element 32 `part` + `j` on. NAME_scales gives the scales, or the minima, of the block's sixteen
 * runs of sixteen elements, as signed bytes. */

#define RUNS ((lane_t){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

MO_VECTOR_INLINE lane_t load_two_bits(const uint8_t *codes, int part, ptrdiff_t j) {
    return load_bits(codes + (ptrdiff_t)(part / 4) * 32 + j, part % 4 * 2, 2);
}

MO_VECTOR_INLINE lane_t load_four_bits(const uint8_t *codes, int part, ptrdiff_t j) {
    return load_bits(codes + (ptrdiff_t)(part / 2) * 32 + j, part % 2 * 4, 4);
}

/* Returns `value` where a bit of each byte is set, and otherwise 0. */
MO_VECTOR_INLINE lane_t load_flags(const uint8_t *at, int bit, uint8_t value) {
    return (lane_t)((load_codes(at) & (uint8_t)(1 << bit)) != 0) & value;
}

/* Makes each byte of a nibble and two bits above it. `nibbles` and `bits` say where those lie in
 * the sixteen bytes from `at`, and are constants. */
MO_VECTOR_INLINE lane_t load_six_bits(const uint8_t *at, lane_t nibbles, lane_t bits) {
    const lane_t low = pick_in_lane(load_codes(at), nibbles / 2),
                 high = pick_in_lane(load_codes(at), bits / 8),
                 is_upper = (lane_t)(nibbles % 2 == 1), fifth = ((lane_t){0} + 1) << bits % 8;
    return (low >> 4 & is_upper) | (low & 15 & ~is_upper) | ((lane_t)((high & fifth) != 0) & 16) |
           ((lane_t)((high & fifth << 1) != 0) & 32);
}

MO_VECTOR_INLINE lane_t iq4_xs_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return values_of(mo_iq4_values, load_bits(b + (8 + 16 * part), (int)(j / 4), 4));
}

MO_VECTOR_INLINE lane_t iq4_xs_scales(const uint8_t *b, bool minima) {
    return minima ? (lane_t){0} : load_six_bits(b, 8 + RUNS / 2, 16 + RUNS / 2 * 2) - 32;
}

MO_VECTOR_INLINE lane_t q2_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_two_bits(b + 16, part, j);
}

MO_VECTOR_INLINE lane_t q2_k_scales(const uint8_t *b, bool minima) {
    return load_bits(b, 4 * minima, 4);
}

MO_VECTOR_INLINE lane_t q3_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return (load_two_bits(b + 32, part, j) | load_flags(b + j, part, 4)) - 4;
}

MO_VECTOR_INLINE lane_t q3_k_scales(const uint8_t *b, bool minima) {
    /* The scales are the last bytes but two, so the load starts two bytes before them. */
    return minima ? (lane_t){0}
                  : load_six_bits(b + 94, 2 * (2 + RUNS % 8) + RUNS / 8,
                                  8 * (10 + RUNS % 4) + RUNS / 4 * 2) -
                        32;
}

MO_VECTOR_INLINE lane_t q4_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_four_bits(b + 16, part, j);
}

MO_VECTOR_INLINE lane_t q4_k_scales(const uint8_t *b, bool minima) {
    const lane_t part = RUNS / 2, is_late = (lane_t)(part >= 4), own = part + (uint8_t)(4 * minima);
    return load_six_bits(b + 4,
                         (is_late & (2 * (part + 4) + (uint8_t)minima)) | (~is_late & 2 * own),
                         (is_late & (8 * (own - 4) + 6)) | (~is_late & (8 * own + 4)));
}

MO_VECTOR_INLINE lane_t q5_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_four_bits(b + 48, part, j) | load_flags(b + 16 + j, part, 16);
}

MO_VECTOR_INLINE lane_t q5_k_scales(const uint8_t *b, bool minima) {
    return q4_k_scales(b, minima);
}

MO_VECTOR_INLINE lane_t q6_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return (load_bits(b + (part / 4 * 64 + part % 2 * 32) + j, part / 2 % 2 * 4, 4) |
            load_two_bits(b + 128, part, j) << 4) -
           32;
}

MO_VECTOR_INLINE lane_t q6_k_scales(const uint8_t *b, bool minima) {
    return minima ? (lane_t){0} : load_codes(b + 192);
}

/* clang-format off */
#define CODES_CASE(dtype, name, ...) case dtype: return name##_codes(block, part, j);
#define SCALES_CASE(dtype, name, ...) case dtype: return name##_scales(block, minima);
/* clang-format on */

MO_VECTOR_INLINE lane_t sixteen_codes(mo_dtype_t dtype, const uint8_t *block, int part,
                                      ptrdiff_t j) {
    switch (dtype) {
        MO_LARGE_BLOCK_TYPES(CODES_CASE)
    default: return (lane_t){0};
    }
}

MO_VECTOR_INLINE lane_t sixteen_scales(mo_dtype_t dtype, const uint8_t *block, bool minima) {
    switch (dtype) {
        MO_LARGE_BLOCK_TYPES(SCALES_CASE)
    default: return (lane_t){0};
    }
}

MO_VECTOR_INLINE void multiply_sixteen(int32_t products[16], lane_t numbers, floats_t factor) {
#pragma GCC unroll 4
    for (int part = 0; part < 16 / WORDS; part++)
        store(products + (ptrdiff_t)part * WORDS,
              (ints_t)(floats_of_bytes(numbers, part) * factor));
}

MO_VECTOR_INLINE void decode_large(mo_dtype_t dtype, uint8_t *restrict out,
                                   const uint8_t *restrict block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    int32_t scales[16], addends[16]; /* the bits of floats */
    multiply_sixteen(scales, sixteen_scales(dtype, block, false),
                     splat_half(block + format->scale_at));
    multiply_sixteen(addends, sixteen_scales(dtype, block, true),
                     -splat_half(block + format->minimum_at));
    /* This keeps them in memory. x86 splats as it loads, but needs shuffles to splat a register. */
    if (VECTOR > 16)
        __asm__("" : "+m"(scales), "+m"(addends));
#pragma GCC unroll 16
    for (int k = 0; k < 16; k++) {
        const floats_t addend = (floats_t)splat(addends[k]);
        put(out + (ptrdiff_t)64 * k, sixteen_codes(dtype, block, k / 2, (ptrdiff_t)(k % 2) * 16),
            (floats_t)splat(scales[k]), format->minimum_at ? &addend : NULL);
    }
}

/* A block whose scale or minimum is not finite is left to the scalar reference, which gives the
 * same NaNs on every CPU. */
MO_VECTOR_INLINE void decode_each(mo_dtype_t dtype, bool large, uint8_t *out, const uint8_t *in,
                                  ptrdiff_t count) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const int first = format->scale_at, second = format->minimum_at ? format->minimum_at : first;
    const size_t size = mo_dtype_size(dtype);
    for (; count > 0; count--, in += size, out += (ptrdiff_t)4 * MO_SMALL_BLOCK * (large ? 8 : 1)) {
        MO_PREFETCH_NEAR(in, MO_BLOCKS_AHEAD / 2);
        if (MO_UNLIKELY(!format->is_mx &&
                        !(is_finite_half(in + first) && is_finite_half(in + second))))
            mo_decode_blocks_scalar(dtype, out, in, 1);
        else if (large)
            decode_large(dtype, out, in);
        else
            decode_small(dtype, out, in);
    }
}

#define DECODE_CASE(dtype, large)                                                                  \
    case dtype:                                                                                    \
        decode_each(dtype, large, out, in, count);                                                 \
        break;
#define SMALL_CASE(dtype, ...) DECODE_CASE(dtype, false)
#define LARGE_CASE(dtype, ...) DECODE_CASE(dtype, true)

static MO_VECTOR void decode_blocks(mo_dtype_t dtype, uint8_t *out, const uint8_t *in,
                                    ptrdiff_t count) {
    switch (dtype) {
        MO_SMALL_BLOCK_TYPES(SMALL_CASE)
        MO_LARGE_BLOCK_TYPES(LARGE_CASE)
    default: break;
    }
}

#endif
