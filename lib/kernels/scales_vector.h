/* The codecs that divide and multiply by scales. */
#ifndef MO_KERNELS_SCALES_VECTOR_H
#define MO_KERNELS_SCALES_VECTOR_H

#include "kernels/elements_vector.h"

MO_VECTOR_INLINE ints_t load_words(const void *words, ptrdiff_t index, bool per_row) {
    const uint8_t *first = (const uint8_t *)words + index * 4;
    int32_t one = 0;
    return per_row ? splat(*(int32_t *)memcpy(&one, first, sizeof one)) : load(first);
}

typedef struct {
    floats_t scale, zero_point;
    /* This masks the bits of a value that count. With a scale of zero or NaN, at most the sign
     * does. */
    ints_t kept;
} scaling_t;

MO_VECTOR_INLINE scaling_t load_scaling(const mo_codec_call_t *call, ptrdiff_t row, ptrdiff_t at,
                                        bool quantizes, bool per_row, bool shifts) {
    const ptrdiff_t index = row * call->scale_pitch + at;
    scaling_t scaling = {.scale = (floats_t)load_words(call->scales, index, per_row)};
    scaling.kept = ((floats_t)magnitude_of(scaling.scale) > 0) | (quantizes ? 0 : INT32_MIN);
    if (shifts)
        scaling.zero_point =
            __builtin_convertvector(load_words(call->zero_points, index, per_row), floats_t);
    return scaling;
}

MO_VECTOR_INLINE floats_t scaled(floats_t value, scaling_t by, bool quantizes, bool shifts) {
    if (!quantizes)
        return (floats_t)((ints_t)(shifts ? value - by.zero_point : value) & by.kept) * by.scale;
    value = (floats_t)((ints_t)(value / by.scale) & by.kept);
    return shifts ? round_to_even(without_nan(value)) + by.zero_point : value;
}

MO_VECTOR_INLINE void scale_rows(const mo_codec_call_t *given, bool quantizes, bool per_row,
                                 bool shifts) {
    _Static_assert((int)WORDS <= MO_SCALED_RUN, "a run holds a vector");
    const mo_codec_call_t call = *given;
    const ptrdiff_t last = call.count - WORDS;
    for (ptrdiff_t row = 0; row < call.rows; row++) {
        uint8_t *out = call.out + (call.out_at + row * call.out_pitch) * 4;
        const uint8_t *in = call.in + (call.in_at + row * call.in_pitch) * 4;
        scaling_t by = load_scaling(&call, row, 0, quantizes, per_row, shifts);
        for (ptrdiff_t at = 0;;) {
            MO_PREFETCH_NEAR(quantizes ? in + at * 4 : out + at * 4,
                             quantizes ? call.ahead.src : call.ahead.dst);
            store(out + at * 4, (ints_t)scaled((floats_t)load(in + at * 4), by, quantizes, shifts));
            if (at == last)
                break;
            at = MO_MIN(at + WORDS, last);
            if (!per_row)
                by = load_scaling(&call, row, at, quantizes, false, shifts);
        }
    }
}

/* Bytes are the commonest codes, so they have codecs that also decode or encode. */

typedef struct {
    bool quantizes, is_signed; /* The sign matters only for decoding. */
    bool per_row, shifts;
    int32_t low, high;
} byte_scaling_t;

MO_VECTOR_INLINE void scale_byte_pair(uint8_t *out, const uint8_t *in, scaling_t first,
                                      scaling_t second, byte_scaling_t how) {
    float_pair_t pair = how.quantizes ? load_floats(in) : load_integers(in, 1, how.is_signed);
    pair = (float_pair_t){scaled(pair.a, first, how.quantizes, how.shifts),
                          scaled(pair.b, second, how.quantizes, how.shifts)};
    if (how.quantizes)
        store_integers(out, pair, 1, how.low, how.high);
    else
        store_floats(out, pair);
}

/* A run that is shorter than a pair of vectors is taken as its first vector and its last. */
MO_VECTOR_INLINE void scale_short_bytes(uint8_t *out, const uint8_t *in,
                                        const mo_codec_call_t *call, ptrdiff_t row,
                                        byte_scaling_t how) {
    const size_t in_size = how.quantizes ? VECTOR : WORDS,
                 out_size = how.quantizes ? WORDS : VECTOR;
    const ptrdiff_t last = call->count - WORDS;
    uint8_t ends[2 * VECTOR], results[2 * VECTOR];
    memcpy(ends, in, in_size);
    memcpy(ends + in_size, in + last * (ptrdiff_t)(in_size / WORDS), in_size);
    scale_byte_pair(
        results, ends, load_scaling(call, row, 0, how.quantizes, how.per_row, how.shifts),
        load_scaling(call, row, how.per_row ? 0 : last, how.quantizes, how.per_row, how.shifts),
        how);
    memcpy(out, results, out_size);
    memcpy(out + last * (ptrdiff_t)(out_size / WORDS), results + out_size, out_size);
}

MO_VECTOR_INLINE void scale_byte_rows(const mo_codec_call_t *given, byte_scaling_t how) {
    enum { PAIR = 2 * WORDS };
    const mo_codec_call_t call = *given;
    const ptrdiff_t last = call.count - PAIR, in_size = how.quantizes ? 4 : 1,
                    out_size = how.quantizes ? 1 : 4;
    for (ptrdiff_t row = 0; row < call.rows; row++) {
        uint8_t *out = call.out + (call.out_at + row * call.out_pitch) * out_size;
        const uint8_t *in = call.in + (call.in_at + row * call.in_pitch) * in_size;
        if ((int)PAIR > MO_SCALED_RUN && last < 0) {
            scale_short_bytes(out, in, &call, row, how);
            continue;
        }
        scaling_t first = load_scaling(&call, row, 0, how.quantizes, how.per_row, how.shifts),
                  second = first;
        for (ptrdiff_t at = 0;; at = MO_MIN(at + PAIR, last)) {
            if (!how.per_row) {
                first = load_scaling(&call, row, at, how.quantizes, false, how.shifts);
                second = load_scaling(&call, row, at + WORDS, how.quantizes, false, how.shifts);
            }
            prefetch_batches(out + at * out_size, PAIR * (int)out_size, in + at * in_size,
                             PAIR * (int)in_size, call.ahead);
            scale_byte_pair(out + at * out_size, in + at * in_size, first, second, how);
            if (at == last)
                break;
        }
    }
}

/* Defines a codec whose statement sees `per_row` and `shifts` as constants. */
#define SCALER(name, ...)                                                                          \
    MO_VECTOR_INLINE void name##_so(const mo_codec_call_t *call, bool per_row, bool shifts) {      \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static MO_VECTOR void name(const mo_codec_call_t *call) {                                      \
        switch (2 * call->scale_per_row + !!call->zero_points) {                                   \
        case 0: name##_so(call, false, false); break;                                              \
        case 1: name##_so(call, false, true); break;                                               \
        case 2: name##_so(call, true, false); break;                                               \
        default: name##_so(call, true, true); break;                                               \
        }                                                                                          \
    }
SCALER(quantize, scale_rows(call, true, per_row, shifts))
SCALER(dequantize, scale_rows(call, false, per_row, shifts))
SCALER(quantize_to_bytes, scale_byte_rows(call, (byte_scaling_t){true, true, per_row, shifts,
                                                                 (int32_t)call->limits->low,
                                                                 (int32_t)call->limits->high}))
SCALER(dequantize_s8, scale_byte_rows(call, (byte_scaling_t){false, true, per_row, shifts, 0, 0}))
SCALER(dequantize_u8, scale_byte_rows(call, (byte_scaling_t){false, false, per_row, shifts, 0, 0}))

#endif
