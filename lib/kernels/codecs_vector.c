/* Dense arrays of each type, to and from f32, in vectors. NaNs come out as the scalar reference
 * gives them: quiet, with their sign and no payload. */
#include "kernels/vector.h"

#if MO_HAS_VECTORS
#include <float.h>

enum { BLOCK = 2 * WORDS, F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7F800000 };

/* The traits again, as constants that the compiler can fold. */
typedef struct {
    int bits;
    mo_class_t class_of;
    int mantissa, bias, largest, infinity, nan;
} format_t;

#define INTEGER(bits, class_of) ((format_t){bits, class_of, 0, 0, 0, 0, 0})
#define FLOAT(bits, ...) ((format_t){bits, MO_CLASS_FLOAT, __VA_ARGS__})

MO_VECTOR_INLINE ints_t magnitude_of(floats_t value) {
    return (ints_t)value & INT32_MAX;
}

MO_VECTOR_INLINE floats_t power_of_two(int power) {
    return (floats_t)splat((F32_BIAS + power) << F32_MANTISSA);
}

MO_VECTOR_INLINE floats_t with_plain_nans(floats_t value) {
    ints_t is_nan = magnitude_of(value) > F32_INFINITY;
    return (floats_t)(((ints_t)value & ~(is_nan & 0x3FFFFF)) | (is_nan & 0x400000));
}

MO_VECTOR_INLINE floats_t decode_small_float(ints_t code, format_t format) {
    ints_t size = code & splat((1 << (format.bits - 1)) - 1);
    ints_t normal =
        (size << (F32_MANTISSA - format.mantissa)) + ((F32_BIAS - format.bias) << F32_MANTISSA);
    floats_t subnormal =
        __builtin_convertvector(size, floats_t) * power_of_two(1 - format.bias - format.mantissa);
    ints_t bits = choose(size < splat(1 << format.mantissa), (ints_t)subnormal, normal);
    if (format.nan)
        bits = choose(size > format.largest, splat(F32_INFINITY | 0x400000), bits);
    if (format.infinity)
        bits = choose(size == format.infinity, splat(F32_INFINITY), bits);
    return (floats_t)((words_t)bits | (words_t)(code ^ size) << (32 - format.bits));
}

MO_VECTOR_INLINE floats_t decode(const uint8_t *in, format_t format) {
    const bool is_signed = format.class_of == MO_CLASS_SIGNED;
    if (format.bits == 64)
        return load_f64(in);
    if (format.bits == 16 && format.mantissa == 10)
        return load_f16(in);
    ints_t code = format.bits == 32 ? load(in) : load_widening(in, format.bits, is_signed);
    if (format.bias == F32_BIAS)
        return (floats_t)((words_t)code << (32 - format.bits));
    if (format.class_of == MO_CLASS_FLOAT)
        return decode_small_float(code, format);
    if (format.class_of == MO_CLASS_BOOL)
        code = lesser(code, splat(1));
    if (is_signed && format.bits == 4)
        code = (code ^ 8) - 8;
    return __builtin_convertvector(code, floats_t);
}

/* Adding a power of two that is large enough leaves the mantissa, rounded, in the sum's lowest
 * bits. The code past the largest is infinity or NaN, whichever the type overflows to. NaNs are put
 * right later. */
MO_VECTOR_INLINE ints_t encode_small_float(floats_t value, format_t format, bool saturate) {
    const int dropped = F32_MANTISSA - format.mantissa, sign_bit = 1 << (format.bits - 1);
    const int rebias = (F32_BIAS - format.bias) << format.mantissa, one = 1 << format.mantissa;
    const int highest = format.largest + (format.nan && !saturate);
    const ints_t size = lesser(magnitude_of(value), splat((highest + rebias) << dropped));
    const ints_t power = greater(size & F32_INFINITY, splat((rebias + one) << dropped));
    /* Its own low bits take the bias, and the hidden bit, out of the sum below. */
    const ints_t aligner = power + ((dropped << F32_MANTISSA) + (-(rebias + one) & (sign_bit - 1)));
    const ints_t code = (ints_t)((floats_t)size + (floats_t)aligner) + (power >> dropped);
    return (code & splat(sign_bit - 1)) | (((ints_t)value >> (32 - format.bits)) & splat(sign_bit));
}

/* NaNs are plain, so none carries into the sign. */
MO_VECTOR_INLINE ints_t encode_bf16(floats_t value) {
    const words_t bits = (words_t)value;
    return (ints_t)((bits + (bits >> 16 & 1) + 0x7FFF) >> 16);
}

MO_VECTOR_INLINE ints_t with_nan_code(ints_t code, floats_t value, format_t format) {
    const ints_t nan = format.nan ? (code & 0x80) | splat(format.nan) : splat(0);
    return choose(magnitude_of(value) > F32_INFINITY, nan, code);
}

MO_VECTOR_INLINE ints_t encode_code(floats_t value, format_t format, bool saturate) {
    if (format.class_of == MO_CLASS_FLOAT)
        return format.bits == 16 ? encode_bf16(value) : encode_small_float(value, format, saturate);
    if (format.class_of == MO_CLASS_BOOL)
        return lesser(magnitude_of(value), splat(1));
    value = (floats_t)((ints_t)value & ~(magnitude_of(value) > F32_INFINITY));
    if (format.bits == 32)
        return to_ints(value);
    const int all = (1 << format.bits) - 1,
              low = format.class_of == MO_CLASS_SIGNED ? ~(all / 2) : 0;
    ints_t code = to_small_ints(clamp(value, (float)low, (float)(low + all)));
    return low ? code & all : code;
}

/* For the types that would otherwise pass a NaN's payload on. */
MO_VECTOR_INLINE void make_nans_plain(floats_t values[2], format_t format) {
    if (format.class_of == MO_CLASS_FLOAT && format.bits >= 16 &&
        MO_UNLIKELY(has_nan(values[0], values[1]))) {
        values[0] = with_plain_nans(values[0]);
        values[1] = with_plain_nans(values[1]);
    }
}

MO_VECTOR_INLINE void encode_block(uint8_t *out, const float *in, format_t format, bool saturate) {
    floats_t values[2] = {(floats_t)load(in), (floats_t)load(in + WORDS)};
    if (saturate && format.bits >= 16) {
        const float largest = format.bits > 16       ? FLT_MAX
                              : format.mantissa == 7 ? 0x1.FEp127F
                                                     : 65504;
        values[0] = clamp(values[0], -largest, largest);
        values[1] = clamp(values[1], -largest, largest);
    }
    make_nans_plain(values, format);
    if (format.bits < 32 && format.mantissa != 10) {
        ints_t first = encode_code(values[0], format, saturate),
               second = encode_code(values[1], format, saturate);
        if (format.class_of == MO_CLASS_FLOAT && format.bits < 16 &&
            MO_UNLIKELY(has_nan(values[0], values[1]))) {
            first = with_nan_code(first, values[0], format);
            second = with_nan_code(second, values[1], format);
        }
        store_narrowing(out, first, second, format.bits);
        return;
    }
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++, out += WORDS * format.bits / 8)
        if (format.bits == 16)
            store_f16(out, values[i]);
        else if (format.bits == 64)
            store_f64(out, values[i]);
        else if (format.class_of == MO_CLASS_FLOAT)
            store(out, (ints_t)values[i]);
        else
            store(out, encode_code(values[i], format, false));
}

MO_VECTOR_INLINE void decode_block(float *out, const uint8_t *in, format_t format) {
    floats_t values[2] = {decode(in, format), decode(in + WORDS * format.bits / 8, format)};
    make_nans_plain(values, format);
    store(out, (ints_t)values[0]);
    store(out + WORDS, (ints_t)values[1]);
}

/* The last block overlaps the one before. An array shorter than one goes through a copy. */
MO_VECTOR_INLINE void decode_array(float *out, const uint8_t *in, size_t count, format_t format) {
    const size_t bits = (size_t)format.bits;
    if (count < BLOCK) {
        _Alignas(8) uint8_t codes[BLOCK * 8] = {0};
        float values[BLOCK];
        decode_block(values, memcpy(codes, in, count * bits / 8), format);
        memcpy(out, values, count * sizeof *out);
        return;
    }
    const size_t last = count - BLOCK;
    for (size_t at = 0; at < last; at += BLOCK, in += BLOCK * bits / 8)
        decode_block(out + at, in, format);
    decode_block(out + last, in - -last % BLOCK * bits / 8, format);
}

MO_VECTOR_INLINE void encode_array(uint8_t *out, const float *in, size_t count, format_t format,
                                   bool saturate) {
    const size_t bits = (size_t)format.bits;
    if (count < BLOCK) {
        _Alignas(8) uint8_t codes[BLOCK * 8];
        float values[BLOCK] = {0};
        encode_block(codes, memcpy(values, in, count * sizeof *in), format, saturate);
        memcpy(out, codes, count * bits / 8);
        return;
    }
    const size_t last = count - BLOCK;
    for (size_t at = 0; at < last; at += BLOCK, out += BLOCK * bits / 8)
        encode_block(out, in + at, format, saturate);
    encode_block(out - -last % BLOCK * bits / 8, in + last, format, saturate);
}

#define EACH_FORMAT(DO)                                                                            \
    DO(MO_BOOL, INTEGER(8, MO_CLASS_BOOL))                                                         \
    DO(MO_S4, INTEGER(4, MO_CLASS_SIGNED))                                                         \
    DO(MO_U4, INTEGER(4, MO_CLASS_UNSIGNED))                                                       \
    DO(MO_S8, INTEGER(8, MO_CLASS_SIGNED))                                                         \
    DO(MO_U8, INTEGER(8, MO_CLASS_UNSIGNED))                                                       \
    DO(MO_S16, INTEGER(16, MO_CLASS_SIGNED))                                                       \
    DO(MO_U16, INTEGER(16, MO_CLASS_UNSIGNED))                                                     \
    DO(MO_S32, INTEGER(32, MO_CLASS_SIGNED))                                                       \
    DO(MO_F4_E2M1, FLOAT(4, 1, 1, 0x7, 0, 0))                                                      \
    DO(MO_F8_E4M3, FLOAT(8, 3, 7, 0x7E, 0, 0x7F))                                                  \
    DO(MO_F8_E5M2, FLOAT(8, 2, 15, 0x7B, 0x7C, 0x7E))                                              \
    DO(MO_F16, FLOAT(16, 10, 15, 0x7BFF, 0x7C00, 0x7E00))                                          \
    DO(MO_BF16, FLOAT(16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0))                                         \
    DO(MO_F32, FLOAT(32, 23, 127, 0, 0, 0))                                                        \
    DO(MO_F64, FLOAT(64, 52, 1023, 0, 0, 0))

#define DEFINE(dtype, format)                                                                      \
    static MO_VECTOR void decode_##dtype(float *out, const uint8_t *in, size_t count) {            \
        decode_array(out, in, count, format);                                                      \
    }                                                                                              \
    static MO_VECTOR void encode_##dtype(uint8_t *out, const float *in, size_t count,              \
                                         bool saturate) {                                          \
        if (saturate && (format).class_of == MO_CLASS_FLOAT)                                       \
            encode_array(out, in, count, format, true);                                            \
        else                                                                                       \
            encode_array(out, in, count, format, false);                                           \
    }
EACH_FORMAT(DEFINE)

#define DECODER(dtype, format) [dtype] = decode_##dtype,
#define ENCODER(dtype, format) [dtype] = encode_##dtype,
const mo_decode_t mo_decoders[MO_DTYPE_END] = {EACH_FORMAT(DECODER)};
const mo_encode_t mo_encoders[MO_DTYPE_END] = {EACH_FORMAT(ENCODER)};
#endif
