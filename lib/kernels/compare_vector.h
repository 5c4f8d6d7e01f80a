/* Telling quickly that two runs of floats are close. */
#ifndef MO_KERNELS_COMPARE_VECTOR_H
#define MO_KERNELS_COMPARE_VECTOR_H

#include "kernels/elements_vector.h"

MO_VECTOR_INLINE ints_t are_close(const uint8_t *a, const uint8_t *b, float absolute,
                                  float relative) {
    const floats_t x = (floats_t)load(a), y = (floats_t)load(b);
    MO_PREFETCH_NEAR(a, 2048);
    MO_PREFETCH_NEAR(b, 2048);
    return (x == y) |
           ((floats_t)magnitude_of(x - y) < absolute + relative * (floats_t)magnitude_of(y));
}

static MO_VECTOR bool all_close(const uint8_t *a, const uint8_t *b, ptrdiff_t count, float absolute,
                                float relative) {
    const ptrdiff_t last = 4 * count - VECTOR;
    ints_t close = are_close(a + last, b + last, absolute, relative);
    for (ptrdiff_t at = 0; at < last; at += VECTOR)
        close &= are_close(a + at, b + at, absolute, relative);
    int32_t all = -1;
    for (int i = 0; i < WORDS; i++)
        all &= close[i];
    return all != 0;
}

#endif
