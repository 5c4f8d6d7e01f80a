/* Decoding block types to f32, over the operations of an instruction set, whose header is included
 * first. */
#ifndef MO_KERNELS_DECODE_BLOCKS_VECTOR_H
#define MO_KERNELS_DECODE_BLOCKS_VECTOR_H

#include "kernels/blocks.h"
#include "kernels/prefetch.h"

/* Runs the statement for each vector of `count` elements, whose first is `j`. */
#define EACH_VECTOR(count) _Pragma("GCC unroll 8") for (ptrdiff_t j = 0; j < (count); j += WORDS)

MO_VECTOR_INLINE ints_t load_bytes(const uint8_t *at) {
    return load_widening(at, 1, 4, false);
}

MO_VECTOR_INLINE floats_t as_floats(ints_t numbers) {
    return __builtin_convertvector(numbers, floats_t);
}

MO_VECTOR_INLINE void put(uint8_t *out, ptrdiff_t index, floats_t values) {
    if (index % 16 == 0)
        MO_PREFETCH_NEAR(out + 4 * index, MO_BLOCKS_AHEAD);
    store(out + 4 * index, (ints_t)values);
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

/* Looks up 4-bit codes in a table of signed bytes. */
MO_VECTOR_INLINE ints_t values_of(const int8_t table[16], ints_t codes) {
    return pick(load_in_each_lane(table), codes << 24) >> 24;
}

MO_VECTOR_INLINE ints_t bits_from(ptrdiff_t first) {
    static const int32_t bits[16] = {1,   2,   4,    8,    16,   32,   64,    128,
                                     256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    return load(bits + first);
}

MO_VECTOR_INLINE void decode_small(mo_dtype_t dtype, uint8_t *restrict out,
                                   const uint8_t *restrict block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const floats_t scale =
        format->is_mx ? (floats_t)splat((int32_t)mo_halved_e8m0(*block)) : splat_half(block);
    const floats_t minimum = splat_half(block + format->minimum_at);
    EACH_VECTOR(MO_SMALL_BLOCK) {
        ints_t code = format->code_bits == 8
                          ? load_widening(block + format->codes_at + j, 1, 4, true)
                          : load_bytes(block + format->codes_at + j % 16) >> (int)(j / 16 * 4) & 15;
        if (format->fifth_bits_at) {
            const ints_t own = splat(half_at(block + format->fifth_bits_at + j / 16 * 2));
            code |= lesser((own & bits_from(j % 16)) << 4, splat(16), 4, true);
        }
        if (format->values)
            code = values_of(format->values, code);
        const floats_t product = as_floats(code - format->zero) * scale;
        put(out, j, format->minimum_at ? product + minimum : product);
    }
}

/* Each large block type has two functions of a block `b`. NAME_codes loads a vector of codes, from
 * element 32 `part` + `j` on. NAME_scale gives the scale, or the minimum, of the 16 elements from
 * 16 `k` on. */

/* Loads the bytes that hold a vector of 2-bit codes. */
MO_VECTOR_INLINE ints_t load_pairs(const uint8_t *codes, int part, ptrdiff_t j) {
    return load_bytes(codes + (ptrdiff_t)(part / 4) * 32 + j);
}

MO_VECTOR_INLINE ints_t load_four_bits(const uint8_t *codes, int part, ptrdiff_t j) {
    return load_bytes(codes + (ptrdiff_t)(part / 2) * 32 + j) >> part % 2 * 4 & 15;
}

MO_VECTOR_INLINE ints_t iq4_xs_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return values_of(mo_iq4_values,
                     load_bytes(b + (8 + 16 * part) + j % 16) >> (int)(j / 16 * 4) & 15);
}

MO_VECTOR_INLINE int iq4_xs_scale(const uint8_t *b, int k, bool minimum) {
    const int part = k / 2;
    return minimum ? 0
                   : (b[4 + part / 2] >> part % 2 * 4 & 15) +
                         (half_at(b + 2) << 4 >> 2 * part & 48) - 32;
}

MO_VECTOR_INLINE ints_t q2_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_pairs(b + 16, part, j) >> part % 4 * 2 & 3;
}

MO_VECTOR_INLINE int q2_k_scale(const uint8_t *b, int k, bool minimum) {
    return b[k] >> 4 * minimum & 15;
}

MO_VECTOR_INLINE ints_t q3_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return (load_pairs(b + 32, part, j) >> part % 4 * 2 & 3) -
           (~load_bytes(b + j) << 2 >> part & 4);
}

MO_VECTOR_INLINE int q3_k_scale(const uint8_t *b, int k, bool minimum) {
    return minimum
               ? 0
               : (b[96 + k % 8] >> k / 8 * 4 & 15) + (b[104 + k % 4] << 4 >> k / 4 * 2 & 48) - 32;
}

MO_VECTOR_INLINE ints_t q4_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_four_bits(b + 16, part, j);
}

MO_VECTOR_INLINE int q4_k_scale(const uint8_t *b, int k, bool minimum) {
    return mo_six_bits(b + 4, k / 2, minimum);
}

MO_VECTOR_INLINE ints_t q5_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return load_four_bits(b + 48, part, j) | (load_bytes(b + 16 + j) << 4 >> part & 16);
}

MO_VECTOR_INLINE int q5_k_scale(const uint8_t *b, int k, bool minimum) {
    return q4_k_scale(b, k, minimum);
}

MO_VECTOR_INLINE ints_t q6_k_codes(const uint8_t *b, int part, ptrdiff_t j) {
    return ((load_bytes(b + (part / 4 * 64 + part % 2 * 32) + j) >> part / 2 % 2 * 4 & 15) |
            (load_pairs(b + 128, part, j) << 4 >> part % 4 * 2 & 48)) -
           32;
}

MO_VECTOR_INLINE int q6_k_scale(const uint8_t *b, int k, bool minimum) {
    return minimum ? 0 : (int8_t)b[192 + k];
}

/* clang-format off */
#define CODES_CASE(dtype, name, ...) case dtype: return name##_codes(block, part, j);
#define SCALE_CASE(dtype, name, ...) case dtype: return name##_scale(block, k, minimum);
/* clang-format on */

MO_VECTOR_INLINE ints_t load_codes(mo_dtype_t dtype, const uint8_t *block, int part, ptrdiff_t j) {
    switch (dtype) {
        MO_LARGE_BLOCK_TYPES(CODES_CASE)
    default: return splat(0);
    }
}

MO_VECTOR_INLINE int scale_of_sixteen(mo_dtype_t dtype, const uint8_t *block, int k, bool minimum) {
    switch (dtype) {
        MO_LARGE_BLOCK_TYPES(SCALE_CASE)
    default: return 0;
    }
}

MO_VECTOR_INLINE void decode_large(mo_dtype_t dtype, uint8_t *restrict out,
                                   const uint8_t *restrict block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const floats_t d = splat_half(block + format->scale_at),
                   dmin = splat_half(block + format->minimum_at);
#pragma GCC unroll 8
    for (int part = 0; part < 8; part++)
        EACH_VECTOR(MO_SMALL_BLOCK) {
            const int k = 2 * part + (int)j / 16;
            floats_t value = d * as_floats(splat(scale_of_sixteen(dtype, block, k, false))) *
                             as_floats(load_codes(dtype, block, part, j));
            if (format->minimum_at)
                value -= dmin * as_floats(splat(scale_of_sixteen(dtype, block, k, true)));
            put(out, (ptrdiff_t)MO_SMALL_BLOCK * part + j, value);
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
