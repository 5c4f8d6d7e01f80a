/* Loading each type into two vectors of floats or of doubles, and storing it from them. */
#ifndef MO_KERNELS_ELEMENTS_VECTOR_H
#define MO_KERNELS_ELEMENTS_VECTOR_H

#include "kernels/codec.h"

#include <float.h>

enum { F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7F800000, F32_QUIET = 0x400000 };

MO_VECTOR_INLINE void store_both(uint8_t *out, ints_t a, ints_t b, int from, int to) {
    if (from > to) {
        store_narrowing(out, a, b, from, to);
        return;
    }
    store(out, a);
    store(out + VECTOR, b);
}

/* Floats. */

MO_VECTOR_INLINE float_pair_t load_floats(const uint8_t *in) {
    return (float_pair_t){(floats_t)load(in), (floats_t)load(in + VECTOR)};
}

MO_VECTOR_INLINE void store_floats(uint8_t *out, float_pair_t pair) {
    store_both(out, (ints_t)pair.a, (ints_t)pair.b, 4, 4);
}

MO_VECTOR_INLINE ints_t magnitude_of(floats_t value) {
    return (ints_t)value & INT32_MAX;
}

MO_VECTOR_INLINE floats_t with_plain_nan(floats_t value) {
    const ints_t is_nan = magnitude_of(value) > F32_INFINITY;
    return (floats_t)(((ints_t)value & ~(is_nan & (F32_QUIET - 1))) | (is_nan & F32_QUIET));
}

/* NaNs are rare, so a codec mends them only in a second run over elements that had one. */
typedef struct {
    bool is_taken, saturates;
    floats_t nans; /* without care, a word of this becomes NaN once a NaN has been met */
} care_t;

MO_VECTOR_INLINE bool must_mend_nans(float_pair_t pair, care_t *care) {
    if (!care->is_taken)
        care->nans = note_nans(care->nans, pair.a, pair.b);
    return care->is_taken && MO_UNLIKELY(has_nan(pair.a, pair.b));
}

MO_VECTOR_INLINE float_pair_t with_plain_nans(float_pair_t pair, care_t *care) {
    if (must_mend_nans(pair, care))
        return (float_pair_t){with_plain_nan(pair.a), with_plain_nan(pair.b)};
    return pair;
}

/* Prepares floats for a type whose own rounding does the rest: saturates them if asked to, and
 * clears the payloads of NaNs. */
MO_VECTOR_INLINE float_pair_t within(float_pair_t pair, float largest, care_t *care) {
    if (care->saturates)
        pair = (float_pair_t){clamp(pair.a, -largest, largest), clamp(pair.b, -largest, largest)};
    return with_plain_nans(pair, care);
}

/* With nothing ahead, x86 prefetches the batches themselves, which costs less than a branch. */
MO_VECTOR_INLINE void prefetch_batches(const uint8_t *out, int out_bytes, const uint8_t *in,
                                       int in_bytes, mo_ahead_t ahead) {
    if (VECTOR == 16 && MO_LIKELY(!(ahead.dst | ahead.src)))
        return;
#pragma GCC unroll 4
    for (int at = 0; at < in_bytes; at += MO_CACHE_LINE)
        MO_PREFETCH_NEAR(in + at, ahead.src);
#pragma GCC unroll 4
    for (int at = 0; at < out_bytes; at += MO_CACHE_LINE)
        MO_PREFETCH_NEAR(out + at, ahead.dst);
}

MO_VECTOR_INLINE float_pair_t load_booleans(const uint8_t *in) {
    const float_pair_t pair = load_integers(in, 1, false);
    return (float_pair_t){clamp(pair.a, 0, 1), clamp(pair.b, 0, 1)};
}

MO_VECTOR_INLINE void store_booleans(uint8_t *out, float_pair_t pair) {
    store_narrowing(out, lesser(magnitude_of(pair.a), splat(1), 4, true),
                    lesser(magnitude_of(pair.b), splat(1), 4, true), 4, 1);
}

/* The largest float below 2^31 lacks only the lowest bits of the largest integer. */
MO_VECTOR_INLINE ints_t to_s32(floats_t value) {
    return to_ints(clamp(without_nan(value), -0x1p31F, 0x1.FFFFFEp30F)) |
           ((value >= 0x1p31F) & 0x7F);
}

MO_VECTOR_INLINE void store_s32(uint8_t *out, float_pair_t pair) {
    store_both(out, to_s32(pair.a), to_s32(pair.b), 4, 4);
}

MO_VECTOR_INLINE float_pair_t from_f16s(shorts_t codes) {
    return (float_pair_t){from_f16(codes, 0), from_f16(codes, 1)};
}

/* Loads 32-bit integers. Those that f32 cannot hold are rounded to odd, as with_sticky_bit does. */
MO_VECTOR_INLINE floats_t from_words_to_odd(const uint8_t *in, bool is_signed) {
    const words_t value = (words_t)load(in), sticky = (value | ((value & 0xFF) + 0xFF)) & ~0xFFU;
    const ints_t held =
        choose((value + (is_signed ? 1U << 23 : 0)) >> 24 == 0, (ints_t)value, (ints_t)sticky);
    return is_signed ? __builtin_convertvector(held, floats_t)
                     : __builtin_convertvector((words_t)held, floats_t);
}

MO_VECTOR_INLINE float_pair_t load_words_to_odd(const uint8_t *in, bool is_signed) {
    return (float_pair_t){from_words_to_odd(in, is_signed),
                          from_words_to_odd(in + VECTOR, is_signed)};
}

/* The bits of an f8_e4m3, moved into an f16, are 2^-8 of its value, for subnormals too. */
MO_VECTOR_INLINE float_pair_t load_e4m3(const uint8_t *in) {
    const uint16_t nan = 0x7F << 7, f16_nan = 0x7E00;
    const shorts_t codes = (shorts_t)load_widening(in, 1, 2, true) << 7 & (0x8000 | nan);
    const float_pair_t pair =
        from_f16s(codes ^ ((shorts_t)((codes & nan) == nan) & (nan ^ f16_nan)));
    return (float_pair_t){pair.a * 256, pair.b * 256};
}

/* Loads an fnuz type, given each code's magnitude as an f16. The code 0x80 gives a positive NaN. */
MO_VECTOR_INLINE float_pair_t from_fnuz(shorts_t codes, shorts_t magnitudes) {
    const uint16_t f16_nan = 0x7E00;
    const shorts_t is_nan = (shorts_t)(codes == 0x80);
    return from_f16s(((codes & 0x80) << 8 | magnitudes) ^ (is_nan & (0x8000 | f16_nan)));
}

/* The bits of an f8_e4m3fnuz, moved into an f16, are 2^-7 of its value. */
MO_VECTOR_INLINE float_pair_t load_e4m3fnuz(const uint8_t *in) {
    const shorts_t codes = (shorts_t)load_widening(in, 1, 2, false);
    const float_pair_t pair = from_fnuz(codes, (codes & 0x7F) << 7);
    return (float_pair_t){pair.a * 128, pair.b * 128};
}

/* The bias of f8_e5m2fnuz is one more than f16's, and its top exponent is finite. So the exponent
 * is lowered by one, except that the eight least codes become subnormals, by a shorter shift. */
MO_VECTOR_INLINE float_pair_t load_e5m2fnuz(const uint8_t *in) {
    const shorts_t codes = (shorts_t)load_widening(in, 1, 2, false), size = codes & 0x7F;
    return from_fnuz(codes, (shorts_t)greater((ints_t)((size - 4) << 8), (ints_t)(size << 7), 2));
}

/* The least code is a subnormal and the greatest a NaN, both with just the mantissa's top bit. */
MO_VECTOR_INLINE floats_t from_e8m0(ints_t code) {
    return (floats_t)(code << F32_MANTISSA | ((((code + 1) & 0xFE) == 0) & F32_QUIET));
}

MO_VECTOR_INLINE float_pair_t load_e8m0(const uint8_t *in) {
    return (float_pair_t){from_e8m0(load_widening(in, 1, 4, false)),
                          from_e8m0(load_widening(in + WORDS, 1, 4, false))};
}

/* Ties go up, but 2^-127 itself is no tie. A NaN is all ones. */
MO_VECTOR_INLINE ints_t to_e8m0(floats_t value, bool saturate) {
    const ints_t size = magnitude_of(value);
    const ints_t code = (ints_t)(((words_t)size + F32_QUIET) >> F32_MANTISSA) + (size == F32_QUIET);
    return saturate ? lesser(code, splat(0xFE), 4, true) | ~(value >= 0) : code | ~(value > 0);
}

MO_VECTOR_INLINE void store_e8m0(uint8_t *out, float_pair_t pair, bool saturate) {
    store_narrowing(out, to_e8m0(pair.a, saturate), to_e8m0(pair.b, saturate), 4, 1);
}

/* The traits of a float type, as constants that the compiler can fold. */
typedef struct {
    int bits, mantissa, bias, largest, nan;
} format_t;

MO_VECTOR_INLINE format_t format_of(mo_dtype_t dtype) {
    static const mo_traits_t traits[MO_DTYPE_END] = {MO_ELEMENT_TYPES(MO_ELEMENT_TRAITS)};
    const mo_traits_t *type = &traits[dtype];
    return (format_t){type->bits, type->mantissa_bits, type->bias, (int)type->largest,
                      (int)type->nan};
}

/* Adding a power of two that is large enough leaves the mantissa, rounded, in the sum's lowest
 * bits. The code past the largest is infinity or NaN, whichever the type overflows to. */
MO_VECTOR_INLINE ints_t to_small_float(floats_t value, format_t format, bool saturate) {
    const int dropped = F32_MANTISSA - format.mantissa, sign_bit = 1 << (format.bits - 1);
    const int rebias = (F32_BIAS - format.bias) << format.mantissa, one = 1 << format.mantissa;
    const int highest = format.largest + !saturate;
    /* In an fnuz type the code past the largest is the sign bit, so that bit is kept too. */
    const bool is_fnuz = format.nan == sign_bit;
    const int mask = is_fnuz ? 2 * sign_bit - 1 : sign_bit - 1;
    const ints_t size = lesser(magnitude_of(value), splat((highest + rebias) << dropped), 4, true);
    const ints_t power = greater(size & F32_INFINITY, splat((rebias + one) << dropped), 4);
    /* The aligner's own low bits take the bias and the hidden bit out of the sum below. */
    const ints_t aligner = power + ((dropped << F32_MANTISSA) + (-(rebias + one) & mask));
    const ints_t code = (ints_t)((floats_t)size + (floats_t)aligner) + (power >> dropped);
    const ints_t sign = ((ints_t)value >> (32 - format.bits)) & splat(sign_bit);
    /* A zero there has no sign: the sum below reaches the sign bit for every other code. */
    return (code & splat(mask)) | (is_fnuz ? sign & (code + (sign_bit - 1)) : sign);
}

MO_VECTOR_INLINE ints_t with_nan_code(ints_t code, floats_t value, format_t format) {
    const ints_t nan = format.nan ? (code & 0x80) | splat(format.nan) : splat(0);
    return choose(magnitude_of(value) > F32_INFINITY, nan, code);
}

MO_VECTOR_INLINE void store_small_floats(uint8_t *out, float_pair_t pair, mo_dtype_t dtype,
                                         care_t *care) {
    const format_t format = format_of(dtype);
    const bool saturate = care->saturates || !format.nan;
    ints_t a = to_small_float(pair.a, format, saturate),
           b = to_small_float(pair.b, format, saturate);
    if (must_mend_nans(pair, care)) {
        a = with_nan_code(a, pair.a, format);
        b = with_nan_code(b, pair.b, format);
    }
    store_narrowing(out, a, b, 4, 1);
}

/* Doubles. */

MO_VECTOR_INLINE double_pair_t load_doubles(const uint8_t *in) {
    return (double_pair_t){(doubles_t)load(in), (doubles_t)load(in + VECTOR)};
}

MO_VECTOR_INLINE void store_doubles(uint8_t *out, double_pair_t pair) {
    store_both(out, (ints_t)pair.a, (ints_t)pair.b, 8, 8);
}

MO_VECTOR_INLINE double_pair_t load_f32_widened(const uint8_t *in) {
    return (double_pair_t){load_f32_as_doubles(in), load_f32_as_doubles(in + VECTOR / 2)};
}

MO_VECTOR_INLINE longs_t is_number(doubles_t value) {
    return (longs_t)(value == value); /* NOLINT(misc-redundant-expression) */
}

/* Clears the lowest `count` bits, and sets the next bit if any of them was set. After such rounding
 * to odd, rounding to at least two bits fewer gives the same result as rounding once. */
MO_VECTOR_INLINE quads_t with_sticky_bit(quads_t bits, int count) {
    const uint64_t low = (UINT64_C(1) << count) - 1;
    return (bits | ((bits & low) + low)) & ~low;
}

MO_VECTOR_INLINE doubles_t from_wide_integers(const uint8_t *in, int size, bool is_signed,
                                              bool to_odd) {
    const quads_t value = (quads_t)load_widening(in, size, 8, is_signed);
    if (size < 8)
        return from_small_longs((longs_t)value);
    const ints_t is_exact = (ints_t)((value + (is_signed ? UINT64_C(1) << 52 : 0)) >> 53 == 0);
    return from_longs(
        (longs_t)(to_odd ? choose(is_exact, (ints_t)value, (ints_t)with_sticky_bit(value, 11))
                         : (ints_t)value),
        is_signed);
}

MO_VECTOR_INLINE double_pair_t load_wide_integers(const uint8_t *in, int size, bool is_signed,
                                                  bool to_odd) {
    return (double_pair_t){
        from_wide_integers(in, size, is_signed, to_odd),
        from_wide_integers(in + (ptrdiff_t)QUADS * size, size, is_signed, to_odd)};
}

/* Rounds to odd at 14 bits. That is enough for f16, and so few that f32 holds them down to 2^-136,
 * which is below the range of bf16. A value below 2^-140 is raised to 2^-140, so that it does not
 * become zero. */
MO_VECTOR_INLINE doubles_t to_odd_float(doubles_t value, bool may_be_tiny) {
    const int64_t least = (int64_t)(1023 - 140) << 52;
    longs_t bits = (longs_t)with_sticky_bit((quads_t)value, 53 - 14);
    const longs_t size = bits & INT64_MAX;
    if (may_be_tiny)
        bits ^= (size ^ least) & (longs_t)(size < least) & ~(longs_t)(size == 0);
    return (doubles_t)bits;
}

MO_VECTOR_INLINE double_pair_t rounded_to_odd(double_pair_t pair, bool may_be_tiny) {
    return (double_pair_t){to_odd_float(pair.a, may_be_tiny), to_odd_float(pair.b, may_be_tiny)};
}

MO_VECTOR_INLINE void store_as_f32(uint8_t *out, double_pair_t pair, care_t *care) {
    const floats_t value = narrow_doubles(pair.a, pair.b);
    store(out, (ints_t)within((float_pair_t){value, value}, FLT_MAX, care).a);
}

MO_VECTOR_INLINE doubles_t to_f64(doubles_t value, bool saturate) {
    const int64_t quiet = INT64_C(1) << 51;
    const longs_t is_nan = ~is_number(value);
    const longs_t bits = (longs_t)(saturate ? clamp_doubles(value, -DBL_MAX, DBL_MAX) : value);
    return (doubles_t)((bits & ~(is_nan & (quiet - 1))) | (is_nan & quiet));
}

MO_VECTOR_INLINE void store_as_f64(uint8_t *out, double_pair_t pair, bool saturate) {
    store_doubles(out, (double_pair_t){to_f64(pair.a, saturate), to_f64(pair.b, saturate)});
}

/* The integer is in the lowest 32 bits. */
MO_VECTOR_INLINE ints_t to_wide_integer(doubles_t value, const mo_limits_t *limits) {
    const doubles_t held = clamp_doubles(value, (double)limits->low, (double)(int64_t)limits->high);
    return (ints_t)((longs_t)(held + ROUNDER) & is_number(value));
}

MO_VECTOR_INLINE void store_wide_integers(uint8_t *out, double_pair_t pair, int size,
                                          const mo_limits_t *limits) {
    store_narrowing(out, to_wide_integer(pair.a, limits), to_wide_integer(pair.b, limits), 8, size);
}

/* The largest double within range lacks only the lowest bits of the largest integer. */
MO_VECTOR_INLINE ints_t to_64_bits(doubles_t value, bool is_signed) {
    const double end = is_signed ? 0x1p63 : 0x1p64;
    const doubles_t number = (doubles_t)((longs_t)value & is_number(value));
    const doubles_t held = clamp_doubles(number, is_signed ? -end : 0, end * 0x1.FFFFFFFFFFFFFp-1);
    return (ints_t)(to_longs(held, is_signed) | ((longs_t)(value >= end) & 0x7FF));
}

MO_VECTOR_INLINE void store_longs(uint8_t *out, double_pair_t pair, bool is_signed) {
    store_both(out, to_64_bits(pair.a, is_signed), to_64_bits(pair.b, is_signed), 8, 8);
}

#endif
