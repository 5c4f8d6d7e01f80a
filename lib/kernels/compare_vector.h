/* Telling quickly that two runs of floats are close. */
#ifndef MO_KERNELS_COMPARE_VECTOR_H
#define MO_KERNELS_COMPARE_VECTOR_H

#include "kernels/elements_vector.h"

MO_VECTOR_INLINE ints_t floats_are_close(floats_t a, floats_t b, float absolute, float relative) {
    return (a == b) |
           ((floats_t)magnitude_of(a - b) < absolute + relative * (floats_t)magnitude_of(b));
}

MO_VECTOR_INLINE ints_t doubles_are_close(doubles_t a, doubles_t b, double absolute,
                                          double relative) {
    const doubles_t error = (doubles_t)((longs_t)(a - b) & INT64_MAX),
                    size = (doubles_t)((longs_t)b & INT64_MAX);
    return (ints_t)((a == b) | (error < absolute + relative * size));
}

static MO_VECTOR bool all_close(const uint8_t *a, const uint8_t *b, ptrdiff_t bytes, bool of_f64,
                                double absolute, double relative) {
    const float narrow_absolute = (float)absolute, narrow_relative = (float)relative;
    ints_t close = splat(-1);
    for (ptrdiff_t next = 0; next < bytes; next += VECTOR) {
        const ptrdiff_t at = MO_MIN(next, bytes - VECTOR);
        const ints_t x = load(a + at), y = load(b + at);
        MO_PREFETCH_NEAR(a + at, 2048);
        MO_PREFETCH_NEAR(b + at, 2048);
        close &= of_f64
                     ? doubles_are_close((doubles_t)x, (doubles_t)y, absolute, relative)
                     : floats_are_close((floats_t)x, (floats_t)y, narrow_absolute, narrow_relative);
    }
    int32_t all = -1;
    for (int i = 0; i < WORDS; i++)
        all &= close[i];
    return all != 0;
}

#endif
