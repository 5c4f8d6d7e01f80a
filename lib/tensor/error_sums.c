#include "base/strict_float.h"

#include "tensor/error_sums.h"

#include "base/compiler.h"

#include <math.h>
#include <string.h>

static double value_at(const uint8_t *values, int64_t index) {
    double value;
    memcpy(&value, values + index * (int64_t)sizeof value, sizeof value);
    return value;
}

static void raise_unit(mo_error_sums_t *sums, double size) {
    const double unit = ldexp(1, MO_MAX(ilogb(size), -1000)), ratio = sums->unit / unit;
    sums->error_squares *= ratio * ratio;
    sums->actual_squares *= ratio * ratio;
    sums->expected_squares *= ratio * ratio;
    sums->products *= ratio * ratio;
    sums->unit = unit;
}

void mo_add_to_error_sums(mo_error_sums_t *sums, const uint8_t *actual, const uint8_t *expected,
                          int64_t count) {
    mo_error_sums_t own = *sums;
    double inverse = own.unit != 0 ? 1 / own.unit : 0;
    for (int64_t i = 0; i < count; i++) {
        double a = value_at(actual, i), b = value_at(expected, i);
        if (MO_UNLIKELY(!(fabs(a) / 2 <= own.unit && fabs(b) / 2 <= own.unit))) {
            if (!isfinite(a) || !isfinite(b)) {
                own.has_mismatch |= a != b && !(isnan(a) && isnan(b));
                continue;
            }
            raise_unit(&own, MO_MAX(fabs(a), fabs(b)));
            inverse = 1 / own.unit;
        }
        a *= inverse;
        b *= inverse;
        own.error_squares += (a - b) * (a - b);
        own.actual_squares += a * a;
        own.expected_squares += b * b;
        own.products += a * b;
    }
    *sums = own;
}

void mo_finish_error_sums(mo_error_measures_t *measures, const mo_error_sums_t *sums) {
    const double norms = sqrt(sums->actual_squares * sums->expected_squares);
    if (sums->has_mismatch) {
        measures->relative_rms = HUGE_VAL;
        measures->cosine = (double)NAN;
    } else if (sums->error_squares == 0) {
        measures->relative_rms = 0;
        measures->cosine = 1;
    } else {
        measures->relative_rms = sqrt(sums->error_squares / sums->expected_squares);
        measures->cosine = norms == 0 ? 0 : MO_MAX(-1, MO_MIN(sums->products / norms, 1));
    }
}
