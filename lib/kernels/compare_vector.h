/* Comparing two runs of floats. */
#ifndef MO_KERNELS_COMPARE_VECTOR_H
#define MO_KERNELS_COMPARE_VECTOR_H

#include "kernels/elements_vector.h"

#include <math.h>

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

/* The tolerances are lowered a little, for the rounding and the range of f32. */
static MO_VECTOR bool all_close(const mo_float_runs_t *runs) {
    const double margin = 1 - 0x1p-20, most = 0x1p100;
    const double absolute = MO_MIN(runs->absolute * margin, most),
                 relative = runs->relative < 1 / most ? 0 : MO_MIN(runs->relative * margin, most);
    const uint8_t *a = runs->a, *b = runs->b;
    const bool of_f64 = runs->of_f64;
    const ptrdiff_t bytes = runs->count * (of_f64 ? 8 : 4);
    const float narrow_absolute = (float)absolute, narrow_relative = (float)relative;
    ints_t close = splat(-1);
    for (ptrdiff_t at = 0; at < bytes; at += VECTOR) {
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

MO_VECTOR_INLINE int64_t count_differing_in(const mo_float_runs_t *runs, bool of_f64,
                                            double *worst) {
    const double absolute = runs->absolute, relative = runs->relative;
    longs_t counts = {0}, doubtful = {0};
    doubles_t errors = {0};
    for (ptrdiff_t i = 0; i < runs->count; i += QUADS) {
        const doubles_t a = of_f64 ? (doubles_t)load(runs->a + 8 * i)
                                   : load_f32_as_doubles(runs->a + 4 * i),
                        b = of_f64 ? (doubles_t)load(runs->b + 8 * i)
                                   : load_f32_as_doubles(runs->b + 4 * i);
        const doubles_t error = (doubles_t)((longs_t)(a - b) & INT64_MAX & (a != b)),
                        size = (doubles_t)((longs_t)b & INT64_MAX);
        const longs_t differs = error > absolute + relative * size;
        doubtful |= ~(error < HUGE_VAL);
        counts -= differs;
        errors =
            (doubles_t)choose((ints_t)(differs & (error > errors)), (ints_t)error, (ints_t)errors);
    }
    int64_t count = 0;
    *worst = 0;
    for (int i = 0; i < QUADS; i++) {
        if (doubtful[i])
            return -1;
        count += counts[i];
        *worst = MO_MAX(*worst, errors[i]);
    }
    return count;
}

static MO_VECTOR int64_t count_differing(const mo_float_runs_t *runs, double *worst) {
    return runs->of_f64 ? count_differing_in(runs, true, worst)
                        : count_differing_in(runs, false, worst);
}

#endif
