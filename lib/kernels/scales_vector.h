/* The codecs that divide and multiply f32 by scales. */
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

#define SCALER(name, quantizes)                                                                    \
    static MO_VECTOR void name(const mo_codec_call_t *call) {                                      \
        switch (2 * call->scale_per_row + !!call->zero_points) {                                   \
        case 0: scale_rows(call, quantizes, false, false); break;                                  \
        case 1: scale_rows(call, quantizes, false, true); break;                                   \
        case 2: scale_rows(call, quantizes, true, false); break;                                   \
        default: scale_rows(call, quantizes, true, true); break;                                   \
        }                                                                                          \
    }
SCALER(quantize, true)
SCALER(dequantize, false)

#endif
