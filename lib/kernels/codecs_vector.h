/* The codecs, written once over the operations of an instruction set, whose header is included
 * first. NaNs come out as the scalar reference gives them: quiet, with their sign and no
 * payload. */
#ifndef MO_KERNELS_CODECS_VECTOR_H
#define MO_KERNELS_CODECS_VECTOR_H

#include "kernels/codec.h"
#include "kernels/elements_vector.h"
#include "kernels/nibbles_vector.h"
#include "kernels/scales_vector.h"

enum { WORD_PAIR = 2 * WORDS, QUAD_PAIR = 2 * QUADS };

/* Does a statement for `count` batches from element `at` on, each of which is at `in` and `out`. */
#define BATCHES(count, from_size, to_size, batch, ...)                                             \
    prefetch_batches(to + at * (to_size), (count) * (batch) * (to_size), from + at * (from_size),  \
                     (count) * (batch) * (from_size), ahead);                                      \
    _Pragma("GCC unroll 8") for (ptrdiff_t i = 0; i < (count); i++) {                              \
        uint8_t *const out = to + (at + i * (batch)) * (to_size);                                  \
        const uint8_t *const in = from + (at + i * (batch)) * (from_size);                         \
        __VA_ARGS__;                                                                               \
    }

/* Does it for every batch of the call, `unrolled` at a time while there are that many. A run's last
 * batch comes in a second turn and overlaps the one before, so no byte outside the run is touched
 * and no mask is needed. */
#define EACH_BATCH(from_size, to_size, batch, unrolled, ...)                                       \
    for (ptrdiff_t row = 0, last = call.count - (batch); row < call.rows; row++) {                 \
        uint8_t *to = call.out + (call.out_at + row * call.out_pitch) * (to_size);                 \
        const uint8_t *from = call.in + (call.in_at + row * call.in_pitch) * (from_size);          \
        mo_ahead_t ahead = call.ahead;                                                             \
        if (MO_UNLIKELY(call.list)) {                                                              \
            to += call.list->offsets[row][MO_DST];                                                 \
            from += call.list->offsets[row][MO_SRC];                                               \
            ahead = mo_ahead_of_row(call.list, (int)row);                                          \
        }                                                                                          \
        const ptrdiff_t stretch = (ptrdiff_t)(unrolled) * (batch);                                 \
        ptrdiff_t at = 0;                                                                          \
        for (; (unrolled) > 1 && at <= call.count - stretch; at += stretch) {                      \
            BATCHES(unrolled, from_size, to_size, batch, __VA_ARGS__)                              \
        }                                                                                          \
        if ((unrolled) > 1 && at == call.count)                                                    \
            continue;                                                                              \
        for (ptrdiff_t end = last; end <= last + 1; at = last, end++)                              \
            for (; at < end; at += (batch)) {                                                      \
                BATCHES(1, from_size, to_size, batch, __VA_ARGS__)                                 \
            }                                                                                      \
    }

/* The copies let the compiler keep these in registers, which any store might otherwise change. */
#define START_CODEC(batch)                                                                         \
    _Static_assert((int)(batch) <= MO_CODEC_RUN, "a run holds a batch");                           \
    MO_ASSERT(given->count >= MO_CODEC_RUN);                                                       \
    const mo_codec_call_t call = *given;                                                           \
    __attribute__((unused)) const mo_limits_t limits = *given->limits

/* With narrow vectors, the loop itself would cost as much as one batch. */
#define UNROLLED(batch) (VECTOR > 16 ? 1 : MO_MIN(MO_CODEC_RUN / (batch), 8))

/* Defines a codec from what it does to a batch. */
#define CODEC(name, from_size, to_size, batch, ...)                                                \
    static MO_VECTOR void name(const mo_codec_call_t *given) {                                     \
        START_CODEC(batch);                                                                        \
        EACH_BATCH(from_size, to_size, batch, UNROLLED(batch), __VA_ARGS__)                        \
    }

/* Defines a codec whose batches take `care`. It first runs as if there were no NaN, and only notes
 * any that it meets. If there was one, or values are to saturate, it runs with care. */
#define CAREFUL_CODEC(name, from_size, to_size, batch, ...)                                        \
    static MO_VECTOR void name(const mo_codec_call_t *given) {                                     \
        START_CODEC(batch);                                                                        \
        if (!limits.saturate) {                                                                    \
            care_t care = {.is_taken = false};                                                     \
            EACH_BATCH(from_size, to_size, batch, UNROLLED(batch), __VA_ARGS__)                    \
            if (MO_LIKELY(!has_nan(care.nans, care.nans)))                                         \
                return;                                                                            \
        }                                                                                          \
        care_t care = {.is_taken = true, limits.saturate};                                         \
        EACH_BATCH(from_size, to_size, batch, 1, __VA_ARGS__)                                      \
    }

/* Integer to integer: widen, clamp and narrow. */

#define INTEGER_BATCH(from, to) MO_MIN(VECTOR_PAIR / MO_MAX(from, to), MO_CODEC_RUN)

MO_VECTOR_INLINE ints_t load_clamped(const uint8_t *in, int from, int wide, bool is_signed,
                                     const mo_limits_t *limits) {
    ints_t value = load_widening(in, from, wide, is_signed);
    if (from == wide ||
        (from == 1 && !is_signed)) /* bool apart, a wider type holds all that is not negative */
        value = lesser(value, splat_of(limits->high, wide), wide, is_signed);
    return is_signed ? greater(value, splat_of((uint64_t)limits->low, wide), wide) : value;
}

MO_VECTOR_INLINE void convert_integers(uint8_t *out, const uint8_t *in, int from, int to,
                                       bool is_signed, const mo_limits_t *limits) {
    const int wide = MO_MAX(from, to);
    const ints_t first = load_clamped(in, from, wide, is_signed, limits);
    if (INTEGER_BATCH(from, to) * wide == VECTOR)
        store(out, first);
    else
        store_both(out, first,
                   load_clamped(in + VECTOR * from / wide, from, wide, is_signed, limits), wide,
                   to);
}

#define EACH_SIZE(DO, ...)                                                                         \
    DO(__VA_ARGS__, 1) DO(__VA_ARGS__, 2) DO(__VA_ARGS__, 4) DO(__VA_ARGS__, 8)
#define EACH_PAIR_OF_SIZES(DO, is_signed)                                                          \
    EACH_SIZE(DO, is_signed, 1)                                                                    \
    EACH_SIZE(DO, is_signed, 2) EACH_SIZE(DO, is_signed, 4) EACH_SIZE(DO, is_signed, 8)
#define DEFINE_INTEGERS(is_signed, from, to)                                                       \
    CODEC(integers_##is_signed##_##from##_##to, from, to, INTEGER_BATCH(from, to),                 \
          convert_integers(out, in, from, to, is_signed, &limits))
/* NOLINTBEGIN(bugprone-branch-clone): the greater of two equal sizes */
EACH_PAIR_OF_SIZES(DEFINE_INTEGERS, 0)
EACH_PAIR_OF_SIZES(DEFINE_INTEGERS, 1)
/* NOLINTEND(bugprone-branch-clone) */

/* Each of the others decodes a pair of vectors, of floats or of doubles, and encodes them. */

#define DECODER(name, size, ...) CODEC(name, size, 4, WORD_PAIR, store_floats(out, __VA_ARGS__))
DECODER(decode_bool, 1, load_booleans(in))
DECODER(decode_s8, 1, load_integers(in, 1, true))
DECODER(decode_u8, 1, load_integers(in, 1, false))
DECODER(decode_s16, 2, load_integers(in, 2, true))
DECODER(decode_u16, 2, load_integers(in, 2, false))
DECODER(decode_s32, 4, load_integers(in, 4, true))
DECODER(odd_s32, 4, load_words_to_odd(in, true))
DECODER(odd_u32, 4, load_words_to_odd(in, false))
DECODER(decode_e4m3, 1, load_e4m3(in))
DECODER(decode_e4m3fnuz, 1, load_e4m3fnuz(in))
DECODER(decode_e5m2fnuz, 1, load_e5m2fnuz(in))
DECODER(decode_e8m0, 1, load_e8m0(in))

#define CAREFUL_DECODER(name, size, loaded)                                                        \
    CAREFUL_CODEC(name, size, 4, WORD_PAIR, store_floats(out, with_plain_nans(loaded, &care)))
CAREFUL_DECODER(decode_e5m2, 1, from_f16s((shorts_t)load_widening(in, 1, 2, false) << 8))
CAREFUL_DECODER(decode_f16, 2, from_f16s((shorts_t)load(in)))
CAREFUL_DECODER(decode_bf16, 2, load_bf16(in))

#define LOW_AND_HIGH (int32_t) limits.low, (int32_t)limits.high
#define F16_LARGEST 65504
#define BF16_LARGEST 0x1.FEp127F

#define ENCODER(name, size, ...)                                                                   \
    CODEC(name, 4, size, WORD_PAIR, const float_pair_t pair = load_floats(in); __VA_ARGS__)
ENCODER(encode_bool, 1, store_booleans(out, pair))
ENCODER(encode_8_bits, 1, store_integers(out, pair, 1, LOW_AND_HIGH))
ENCODER(encode_16_bits, 2, store_integers(out, pair, 2, LOW_AND_HIGH))
ENCODER(encode_s32, 4, store_s32(out, pair))
ENCODER(encode_e8m0, 1, store_e8m0(out, pair, limits.saturate))

#define CAREFUL_ENCODER(name, size, ...)                                                           \
    CAREFUL_CODEC(name, 4, size, WORD_PAIR, const float_pair_t pair = load_floats(in); __VA_ARGS__)
CAREFUL_ENCODER(encode_e2m1, 1, const float zero = limits.adds_zero ? 0 : -0.0F;
                store_small_floats(out, (float_pair_t){pair.a + zero, pair.b + zero}, MO_F4_E2M1,
                                   &care))
CAREFUL_ENCODER(encode_e4m3, 1, store_small_floats(out, pair, MO_F8_E4M3, &care))
CAREFUL_ENCODER(encode_e5m2, 1, store_small_floats(out, pair, MO_F8_E5M2, &care))
CAREFUL_ENCODER(encode_e4m3fnuz, 1, store_small_floats(out, pair, MO_F8_E4M3FNUZ, &care))
CAREFUL_ENCODER(encode_e5m2fnuz, 1, store_small_floats(out, pair, MO_F8_E5M2FNUZ, &care))
CAREFUL_ENCODER(encode_f16, 2, store_f16s(out, within(pair, F16_LARGEST, &care)))
CAREFUL_ENCODER(encode_bf16, 2, store_bf16(out, within(pair, BF16_LARGEST, &care)))
CAREFUL_ENCODER(encode_f32, 4, store_floats(out, within(pair, FLT_MAX, &care)))

/* bf16 has codecs that decode and encode in one step. It is in wide use, and so cheap to convert
 * that a second codec would double the cost. */

#define FROM_BF16(name, size, ...)                                                                 \
    CODEC(name, 2, size, WORD_PAIR, const float_pair_t pair = load_bf16(in); __VA_ARGS__)
FROM_BF16(bf16_to_bool, 1, store_booleans(out, pair))
FROM_BF16(bf16_to_8_bits, 1, store_integers(out, pair, 1, LOW_AND_HIGH))
FROM_BF16(bf16_to_16_bits, 2, store_integers(out, pair, 2, LOW_AND_HIGH))
FROM_BF16(bf16_to_s32, 4, store_s32(out, pair))
CAREFUL_CODEC(bf16_to_e4m3, 2, 1, WORD_PAIR,
              store_small_floats(out, load_bf16(in), MO_F8_E4M3, &care))
CAREFUL_CODEC(bf16_to_f16, 2, 2, WORD_PAIR,
              store_f16s(out, within(load_bf16(in), F16_LARGEST, &care)))

#define EXACTLY_TO_BF16(name, loaded) CODEC(name, 1, 2, WORD_PAIR, store_exact_bf16(out, loaded))
EXACTLY_TO_BF16(bool_to_bf16, load_booleans(in))
EXACTLY_TO_BF16(s8_to_bf16, load_integers(in, 1, true))
EXACTLY_TO_BF16(u8_to_bf16, load_integers(in, 1, false))
EXACTLY_TO_BF16(e4m3_to_bf16, load_e4m3(in))

#define TO_BF16(name, size, loaded) CODEC(name, size, 2, WORD_PAIR, store_bf16(out, loaded))
TO_BF16(s16_to_bf16, 2, load_integers(in, 2, true))
TO_BF16(u16_to_bf16, 2, load_integers(in, 2, false))
TO_BF16(s32_to_bf16, 4, load_words_to_odd(in, true))
TO_BF16(u32_to_bf16, 4, load_words_to_odd(in, false))
CAREFUL_CODEC(f16_to_bf16, 2, 2, WORD_PAIR,
              store_bf16(out, within(from_f16s((shorts_t)load(in)), BF16_LARGEST, &care)))

#define WIDE(name, from_size, to_size, loaded, ...)                                                \
    CODEC(name, from_size, to_size, QUAD_PAIR, const double_pair_t pair = loaded; __VA_ARGS__)
#define WIDE_TO_F32(name, size, loaded)                                                            \
    WIDE(name, size, 4, loaded, store(out, (ints_t)narrow_doubles(pair.a, pair.b)))
WIDE_TO_F32(decode_u32, 4, load_wide_integers(in, 4, false, false))
WIDE_TO_F32(decode_s64, 8, load_wide_integers(in, 8, true, true))
WIDE_TO_F32(decode_u64, 8, load_wide_integers(in, 8, false, true))
WIDE_TO_F32(odd_s64, 8, rounded_to_odd(load_wide_integers(in, 8, true, true), false))
WIDE_TO_F32(odd_u64, 8, rounded_to_odd(load_wide_integers(in, 8, false, true), false))
WIDE_TO_F32(odd_f64, 8, rounded_to_odd(load_doubles(in), true))
CAREFUL_CODEC(f64_to_f32, 8, 4, QUAD_PAIR, store_as_f32(out, load_doubles(in), &care))
CAREFUL_CODEC(decode_f64, 8, 4, QUAD_PAIR, care.saturates = false;
              store_as_f32(out, load_doubles(in), &care))
WIDE(s32_to_f64, 4, 8, load_wide_integers(in, 4, true, false), store_doubles(out, pair))
WIDE(u32_to_f64, 4, 8, load_wide_integers(in, 4, false, false), store_doubles(out, pair))
WIDE(s64_to_f64, 8, 8, load_wide_integers(in, 8, true, false), store_doubles(out, pair))
WIDE(u64_to_f64, 8, 8, load_wide_integers(in, 8, false, false), store_doubles(out, pair))
WIDE(f64_to_f64, 8, 8, load_doubles(in), store_as_f64(out, pair, limits.saturate))
WIDE(encode_f64, 4, 8, load_f32_widened(in), store_as_f64(out, pair, limits.saturate))
WIDE(encode_u32, 4, 4, load_f32_widened(in), store_wide_integers(out, pair, 4, &limits))
WIDE(encode_s64, 4, 8, load_f32_widened(in), store_longs(out, pair, true))
WIDE(encode_u64, 4, 8, load_f32_widened(in), store_longs(out, pair, false))
WIDE(f64_to_8_bits, 8, 1, load_doubles(in), store_wide_integers(out, pair, 1, &limits))
WIDE(f64_to_16_bits, 8, 2, load_doubles(in), store_wide_integers(out, pair, 2, &limits))
WIDE(f64_to_32_bits, 8, 4, load_doubles(in), store_wide_integers(out, pair, 4, &limits))
WIDE(f64_to_s64, 8, 8, load_doubles(in), store_longs(out, pair, true))
WIDE(f64_to_u64, 8, 8, load_doubles(in), store_longs(out, pair, false))

CODEC(c64_to_c128, 8, 16, QUADS, store_as_f64(out, load_f32_widened(in), limits.saturate))
CAREFUL_CODEC(c128_to_c64, 16, 8, QUADS, store_as_f32(out, load_doubles(in), &care))
CODEC(f32_to_c64, 4, 8, QUADS, store(out, load_widening(in, 4, 8, false)))
CODEC(f64_to_c128, 8, 16, 1, memcpy(memset(out, 0, 16), in, 8))

static MO_VECTOR void lookup(const mo_codec_call_t *given) {
    START_CODEC(VECTOR);
    const lookup_t table = load_lookup(call.table);
    EACH_BATCH(1, 1, VECTOR, UNROLLED(VECTOR), store(out, look_up(&table, load(in))))
}

/* clang-format off */
#define HAS(kind) [MO_CODEC_##kind]
#define TO_INTEGERS(is_signed, size)                                                               \
    HAS(TO_8_BITS) = integers_##is_signed##_##size##_1,                                            \
    HAS(TO_16_BITS) = integers_##is_signed##_##size##_2,                                           \
    HAS(TO_32_BITS) = integers_##is_signed##_##size##_4,                                           \
    HAS(TO_64_BITS) = integers_##is_signed##_##size##_8
#define FROM_FLOATS(bits)                                                                          \
    HAS(ENCODE) = encode_##bits, HAS(FROM_BF16) = bf16_to_##bits, HAS(FROM_F64) = f64_to_##bits

/* A row for each element type. A type needs DECODE and ENCODE, unless it has 4 bits or is complex;
 * chain.c says when it takes the others. */
static const mo_codec_t vector_codecs[MO_DTYPE_END][MO_CODEC_KINDS] = {
    [MO_BOOL] = {HAS(DECODE) = decode_bool, HAS(ENCODE) = encode_bool,
                 HAS(TO_BF16) = bool_to_bf16, HAS(FROM_BF16) = bf16_to_bool},
    [MO_S4]   = {FROM_FLOATS(8_bits)},
    [MO_U4]   = {FROM_FLOATS(8_bits)},
    [MO_S8]   = {HAS(DECODE) = decode_s8, HAS(TO_BF16) = s8_to_bf16, FROM_FLOATS(8_bits),
                 TO_INTEGERS(1, 1), HAS(QUANTIZE) = quantize_to_bytes,
                 HAS(DEQUANTIZE) = dequantize_s8},
    [MO_U8]   = {HAS(DECODE) = decode_u8, HAS(TO_BF16) = u8_to_bf16, FROM_FLOATS(8_bits),
                 TO_INTEGERS(0, 1), HAS(LOOKUP) = lookup, HAS(UNPACK) = unpack,
                 HAS(PACK) = pack, HAS(DEQUANTIZE) = dequantize_u8},
    [MO_S16]  = {HAS(DECODE) = decode_s16, HAS(TO_BF16) = s16_to_bf16, FROM_FLOATS(16_bits),
                 TO_INTEGERS(1, 2)},
    [MO_U16]  = {HAS(DECODE) = decode_u16, HAS(TO_BF16) = u16_to_bf16, FROM_FLOATS(16_bits),
                 TO_INTEGERS(0, 2)},
    [MO_S32]  = {HAS(DECODE) = decode_s32, HAS(DECODE_TO_ODD) = odd_s32, HAS(ENCODE) = encode_s32,
                 HAS(TO_F64) = s32_to_f64, HAS(FROM_F64) = f64_to_32_bits,
                 HAS(TO_BF16) = s32_to_bf16, HAS(FROM_BF16) = bf16_to_s32, TO_INTEGERS(1, 4)},
    [MO_U32]  = {HAS(DECODE) = decode_u32, HAS(DECODE_TO_ODD) = odd_u32, HAS(ENCODE) = encode_u32,
                 HAS(TO_F64) = u32_to_f64, HAS(FROM_F64) = f64_to_32_bits,
                 HAS(TO_BF16) = u32_to_bf16, TO_INTEGERS(0, 4)},
    [MO_S64]  = {HAS(DECODE) = decode_s64, HAS(DECODE_TO_ODD) = odd_s64, HAS(ENCODE) = encode_s64,
                 HAS(TO_F64) = s64_to_f64, HAS(FROM_F64) = f64_to_s64, TO_INTEGERS(1, 8)},
    [MO_U64]  = {HAS(DECODE) = decode_u64, HAS(DECODE_TO_ODD) = odd_u64, HAS(ENCODE) = encode_u64,
                 HAS(TO_F64) = u64_to_f64, HAS(FROM_F64) = f64_to_u64, TO_INTEGERS(0, 8)},
    [MO_F4_E2M1] = {HAS(ENCODE) = encode_e2m1},
    [MO_F8_E4M3] = {HAS(DECODE) = decode_e4m3, HAS(ENCODE) = encode_e4m3,
                    HAS(TO_BF16) = e4m3_to_bf16, HAS(FROM_BF16) = bf16_to_e4m3},
    [MO_F8_E5M2] = {HAS(DECODE) = decode_e5m2, HAS(ENCODE) = encode_e5m2},
    [MO_F8_E4M3FNUZ] = {HAS(DECODE) = decode_e4m3fnuz, HAS(ENCODE) = encode_e4m3fnuz},
    [MO_F8_E5M2FNUZ] = {HAS(DECODE) = decode_e5m2fnuz, HAS(ENCODE) = encode_e5m2fnuz},
    [MO_E8M0] = {HAS(DECODE) = decode_e8m0, HAS(ENCODE) = encode_e8m0},
    [MO_F16]  = {HAS(DECODE) = decode_f16, HAS(ENCODE) = encode_f16,
                 HAS(TO_BF16) = f16_to_bf16, HAS(FROM_BF16) = bf16_to_f16},
    [MO_BF16] = {HAS(DECODE) = decode_bf16, HAS(ENCODE) = encode_bf16},
    [MO_F32]  = {HAS(ENCODE) = encode_f32, HAS(FROM_F64) = f64_to_f32, HAS(TO_COMPLEX) = f32_to_c64,
                 HAS(QUANTIZE) = quantize, HAS(DEQUANTIZE) = dequantize},
    [MO_F64]  = {HAS(DECODE) = decode_f64, HAS(DECODE_TO_ODD) = odd_f64, HAS(ENCODE) = encode_f64,
                 HAS(TO_F64) = f64_to_f64, HAS(TO_COMPLEX) = f64_to_c128},
    [MO_C64]  = {HAS(TO_COMPLEX) = c64_to_c128},
    [MO_C128] = {HAS(TO_COMPLEX) = c128_to_c64},
};
/* clang-format on */

static void override_codecs(mo_codec_t codecs[MO_DTYPE_END][MO_CODEC_KINDS]) {
    for (int dtype = 0; dtype < MO_DTYPE_END; dtype++)
        for (int kind = 0; kind < MO_CODEC_KINDS; kind++)
            if (vector_codecs[dtype][kind])
                codecs[dtype][kind] = vector_codecs[dtype][kind];
}

#endif
