/* Encoding f32 as block types, over the operations of an instruction set, whose header is included
 * first. A batch has as many blocks as a vector has words, so that the blocks' scales are computed
 * in one vector too. */
#ifndef MO_KERNELS_ENCODE_BLOCKS_VECTOR_H
#define MO_KERNELS_ENCODE_BLOCKS_VECTOR_H

#include "kernels/blocks.h"
#include "kernels/elements_vector.h"
#include "kernels/extremes_vector.h"
#include "kernels/k_search_vector.h"

enum { BLOCK_VECTORS = MO_SMALL_BLOCK / WORDS, BLOCK_OF_F32 = 4 * MO_SMALL_BLOCK };

/* Word i of each field belongs to block i. */
typedef struct {
    floats_t base, inverse; /* a code counts the steps from the base */
    ints_t scale;           /* an f32, or mxfp4's own code */
    /* This is set where the scale is not finite, or is too small to invert. */
    ints_t needs_reference;
} batch_t;

/* Finds the greatest magnitude of each block or, with `low`, its highest and its lowest value.
 *
 * As integers, the bits of positive floats are in order and those of negative ones in reverse. So
 * the greatest signed word is the highest value, unless all are negative, and the greatest unsigned
 * word is the lowest, unless all are positive. In either exception it is the least signed word,
 * which is looked for only if `may_have_one_sign` says that it matters. Otherwise zero takes its
 * place. */
MO_VECTOR_INLINE void find_ranges(ints_t *high, ints_t *low, bool may_have_one_sign,
                                  const uint8_t *in, ptrdiff_t count) {
    ints_t highs[WORDS], lows[WORDS], nearest[WORDS];
#pragma GCC unroll 4
    for (ptrdiff_t b = 0; b < WORDS; b++) {
        const uint8_t *block = in + MO_MIN(b, count - 1) * BLOCK_OF_F32;
        ints_t top = splat(0), bottom = top, least = top;
#pragma GCC unroll 8
        for (ptrdiff_t at = 0; at < BLOCK_OF_F32; at += VECTOR) {
            const ints_t bits = low ? load(block + at) : load(block + at) & INT32_MAX;
            top = at ? most(top, bits) : bits;
            bottom = at ? greater_unsigned(bottom, bits) : bits;
            least = at ? lesser(least, bits, 4, true) : bits;
        }
        highs[b] = top;
        lows[b] = bottom ^ INT32_MIN;
        nearest[b] = ~least;
    }
    *high = fold(highs);
    if (!low)
        return;
    const ints_t otherwise = may_have_one_sign ? ~fold(nearest) : splat(0),
                 bottom = fold(lows) ^ INT32_MIN;
    *high = choose(*high < 0, otherwise, *high);
    *low = choose(bottom < 0, bottom, otherwise);
}

/* Where two values of a block differ only in their sign, the first one counts, as in ggml. */
MO_VECTOR_INLINE ints_t with_first_signs(ints_t values, ints_t ties, const uint8_t *in,
                                         ptrdiff_t count) {
    for (uint32_t left = sign_bits(ties) & ((1U << count) - 1); left; left &= left - 1) {
        const int b = __builtin_ctz(left);
        uint32_t equal = 0, negative = 0;
#pragma GCC unroll 8
        for (ptrdiff_t v = 0; v < BLOCK_VECTORS; v++) {
            const ints_t bits = load(in + (ptrdiff_t)b * BLOCK_OF_F32 + v * VECTOR);
            equal |= sign_bits(((bits ^ values[b]) & INT32_MAX) - 1) << v * WORDS;
            negative |= sign_bits(bits) << v * WORDS;
        }
        values[b] = (values[b] & INT32_MAX) | (negative & equal & -equal ? INT32_MIN : 0);
    }
    return values;
}

MO_VECTOR_INLINE batch_t plan_mxfp4(ints_t peak) {
    const ints_t field = peak >> F32_MANTISSA;
    const floats_t power = __builtin_convertvector(field - (F32_BIAS - 1), floats_t),
                   fraction = (floats_t)((peak & 0x7FFFFF) | (F32_BIAS - 1) << F32_MANTISSA);
    const ints_t code = (field - 2 - (power - (1 - fraction) * MO_LOG2_OF_E == power)) & (peak > 0);
    return (batch_t){.inverse = (floats_t)((words_t)(2 * F32_BIAS - code) << F32_MANTISSA),
                     .scale = code,
                     .needs_reference = (peak >= F32_INFINITY) | (code < 0)};
}

MO_VECTOR_INLINE batch_t plan_batch(mo_dtype_t dtype, const uint8_t *in, ptrdiff_t count) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const bool by_sign = format->zero || format->minimum_at;
    ints_t high, low = splat(0);
    find_ranges(&high, by_sign ? &low : NULL, format->minimum_at, in, count);
    if (format->is_mx)
        return plan_mxfp4(high);
    const ints_t above = high & INT32_MAX, below = low & INT32_MAX, peak = most(above, below);
    batch_t batch = {0};
    floats_t scale = (floats_t)peak / INT8_MAX;
    if (format->minimum_at) {
        batch.base = (floats_t)with_first_signs(low, below == 0, in, count);
        const floats_t width = (floats_t)magnitude_of((floats_t)high - batch.base);
        scale = width / (float)((1 << format->code_bits) - 1);
    } else if (format->zero) {
        const ints_t signed_peak = choose(below > above, low, high) & (peak > 0);
        scale = (floats_t)with_first_signs(signed_peak, (below == above) & (peak > 0), in, count) /
                -(float)format->zero;
    }
    batch.scale = (ints_t)scale;
    batch.inverse = (floats_t)((ints_t)(1 / scale) & (scale != 0));
    batch.needs_reference =
        most(most(peak, magnitude_of(scale)), magnitude_of(batch.inverse)) >= F32_INFINITY;
    return batch;
}

MO_VECTOR_INLINE ints_t truncated(floats_t value) {
    return __builtin_convertvector(value, ints_t);
}

/* Rounds to the nearest e2m1, with ties toward zero. From 1 on, the code can be read from the f32's
 * own bits. */
MO_VECTOR_INLINE ints_t to_ggml_e2m1(floats_t value) {
    const ints_t size = magnitude_of(value);
    const ints_t from_one = ((size + 0x1FFFFF) >> 22) - 2 * (F32_BIAS - 1),
                 below_one = -((floats_t)size > 0.25F) - ((floats_t)size > 0.75F);
    const ints_t code = most(lesser(from_one, splat(7), 4, true), below_one);
    return code | ((ints_t)value >> 28 & (code + 7) & 8);
}

MO_VECTOR_INLINE ints_t to_code(mo_dtype_t dtype, floats_t steps) {
    const mo_block_format_t *format = mo_block_format(dtype);
    if (format->is_mx)
        return to_ggml_e2m1(steps);
    if (format->code_bits == 8)
        return to_ints_away(steps);
    return lesser(truncated(steps + ((float)format->zero + 0.5F)),
                  splat((1 << format->code_bits) - 1), 4, true);
}

/* Stores the lowest byte of each of `count` words. */
MO_VECTOR_INLINE void store_bytes(uint8_t *out, const ints_t *words, ptrdiff_t count) {
    uint8_t twice[2 * WORDS];
    if (count == WORDS) {
        store_narrowing(twice, *words, *words, 4, 1);
        memcpy(out, twice, WORDS);
    }
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v + 1 < count / WORDS; v += 2)
        store_narrowing(out + v * WORDS, words[v], words[v + 1], 4, 1);
}

MO_VECTOR_INLINE void store_codes(mo_dtype_t dtype, uint8_t *block, const uint8_t *in, float base,
                                  float inverse) {
    const mo_block_format_t *format = mo_block_format(dtype);
    ints_t codes[BLOCK_VECTORS];
    uint32_t fifth_bits = 0;
#pragma GCC unroll 8
    for (ptrdiff_t v = 0; v < BLOCK_VECTORS; v++) {
        const floats_t value = (floats_t)load(in + v * VECTOR);
        codes[v] = to_code(dtype, (format->minimum_at ? value - base : value) * inverse);
        fifth_bits |= sign_bits((ints_t)((words_t)codes[v] << 27)) << v * WORDS;
    }
    if (format->fifth_bits_at)
        memcpy(block + format->fifth_bits_at, &fifth_bits, sizeof fifth_bits);
    const ptrdiff_t pairs = format->code_bits == 8 ? 0 : BLOCK_VECTORS / 2;
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < pairs; v++)
        codes[v] = (format->fifth_bits_at ? codes[v] & 15 : codes[v]) | codes[v + BLOCK_VECTORS / 2]
                                                                            << 4;
    store_bytes(block + format->codes_at, codes,
                format->code_bits == 8 ? MO_SMALL_BLOCK : MO_SMALL_BLOCK / 2);
}

MO_VECTOR_INLINE void encode_each(mo_dtype_t dtype, uint8_t *out, const uint8_t *in,
                                  ptrdiff_t count) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const size_t size = mo_dtype_size(dtype);
    for (; count > 0; count -= WORDS) {
        const ptrdiff_t blocks = MO_MIN(count, WORDS);
        const batch_t batch = plan_batch(dtype, in, blocks);
        const uint32_t by_reference = sign_bits(batch.needs_reference);
        uint16_t scales[WORDS], minimums[WORDS];
        store_f16(scales, (floats_t)batch.scale);
        store_f16(minimums, batch.base);
        for (ptrdiff_t b = 0; b < blocks; b++, in += BLOCK_OF_F32, out += size) {
            MO_PREFETCH_NEAR(in, MO_BLOCKS_AHEAD);
            MO_PREFETCH_NEAR(in, MO_BLOCKS_AHEAD + MO_CACHE_LINE);
            MO_PREFETCH_NEAR(out, MO_BLOCKS_AHEAD / 4);
            if (MO_UNLIKELY(by_reference >> b & 1)) {
                mo_encode_blocks_scalar(dtype, out, in, 1);
                continue;
            }
            if (format->is_mx)
                *out = (uint8_t)batch.scale[b];
            else
                memcpy(out, &scales[b], sizeof scales[b]);
            if (format->minimum_at)
                memcpy(out + format->minimum_at, &minimums[b], sizeof minimums[b]);
            store_codes(dtype, out, in, batch.base[b], batch.inverse[b]);
        }
    }
}

static MO_VECTOR MO_NOINLINE void encode_large_blocks(mo_dtype_t dtype, uint8_t *out,
                                                      const uint8_t *in, ptrdiff_t count) {
    encode_k_blocks(dtype, out, in, count);
}

#define ENCODE_CASE(dtype, name, bytes, can_be_encoded, ...)                                       \
    case dtype:                                                                                    \
        if (can_be_encoded)                                                                        \
            encode_each(dtype, out, in, count);                                                    \
        break;

static MO_VECTOR void encode_blocks(mo_dtype_t dtype, uint8_t *out, const uint8_t *in,
                                    ptrdiff_t count) {
    switch (dtype) {
        MO_SMALL_BLOCK_TYPES(ENCODE_CASE)
    default: encode_large_blocks(dtype, out, in, count);
    }
}

#endif
