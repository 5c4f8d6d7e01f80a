#include "base/strict_float.h"

#include "tensor/column.h"

#include "base/compiler.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DECIMALS = 8, PART_SIZE = 32 };

/* A finite float's text, cut at its point. */
typedef struct {
    char whole[PART_SIZE], decimals[PART_SIZE];
    int exponent;
} parts_t;

/* Whatever stands between the digits is the locale's point. */
static parts_t write_parts(const mo_column_t *column, double value, int decimals) {
    char text[2 * PART_SIZE];
    snprintf(text, sizeof text, column->scientific ? "%+.*e" : "%+.*f", decimals, value);
    const char *start = text + (text[0] == '+' && !column->shows_plus), *at = text + 1;
    parts_t parts = {{0}, {0}, 0};
    while (mo_is_digit(*at))
        at++;
    memcpy(parts.whole, start, (size_t)(at - start));
    at += strcspn(at, "0123456789e");
    memcpy(parts.decimals, at, (size_t)decimals);
    if (column->scientific)
        parts.exponent = (int)strtol(at + decimals + 1, NULL, 10);
    return parts;
}

/* Writes a value with the fewest digits that tell it from its neighbours. Types that NumPy lacks
 * count as f32. */
static parts_t shortest_parts(const mo_column_t *column, double value) {
    const mo_dtype_t dtype =
        column->dtype == MO_F16 || column->dtype == MO_F64 ? column->dtype : MO_F32;
    const uint64_t code = mo_number_encode(dtype, mo_number_from_double(value), false);
    int decimals = 0;
    for (; decimals < MOST_DECIMALS; decimals++) {
        char text[2 * PART_SIZE];
        snprintf(text, sizeof text, column->scientific ? "%.*e" : "%.*f", decimals, value);
        if (mo_number_encode(dtype, mo_number_from_double(strtod(text, NULL)), false) == code)
            break;
    }
    parts_t parts = write_parts(column, value, decimals);
    while (decimals > 0 && parts.decimals[decimals - 1] == '0')
        parts.decimals[--decimals] = '\0';
    return parts;
}

static double value_of(const mo_column_t *column, uint64_t code) {
    return mo_number_to_double(mo_number_decode(column->dtype, code));
}

static bool needs_exponents(const mo_column_t *column, const void *values, int64_t first,
                            int64_t end, int step) {
    double least = HUGE_VAL, most = 0;
    for (int64_t i = first; i < end; i += step) {
        const double size = fabs(value_of(column, mo_code_load(column->dtype, values, i)));
        if (isfinite(size) && size > 0) {
            least = fmin(least, size);
            most = fmax(most, size);
        }
    }
    const double limit = column->dtype == MO_F64 ? 1e8 : column->dtype == MO_F16 ? 1e3 : 1e6;
    return most >= limit || least < 1e-4 || most / least > 1000;
}

static const char *name_of(const mo_column_t *column, double not_finite) {
    const char *name = isnan(not_finite) ? "+nan" : not_finite < 0 ? "-inf" : "+inf";
    return name + (*name == '+' && !column->shows_plus);
}

static void fit_floats(mo_column_t *column, const void *values, int64_t first, int64_t end,
                       int step) {
    column->scientific = needs_exponents(column, values, first, end, step);
    int longest_name = 0;
    for (int64_t i = first; i < end; i += step) {
        const double value = value_of(column, mo_code_load(column->dtype, values, i));
        if (!isfinite(value)) {
            longest_name = MO_MAX(longest_name, (int)strlen(name_of(column, value)));
            continue;
        }
        const parts_t parts = shortest_parts(column, value);
        column->left = MO_MAX(column->left, (int)strlen(parts.whole));
        column->decimals = MO_MAX(column->decimals, (int)strlen(parts.decimals));
        column->exponent_digits =
            MO_MAX(column->exponent_digits, abs(parts.exponent) < 100 ? 2 : 3);
    }
    column->right = column->decimals + (column->scientific ? 2 + column->exponent_digits : 0);
    column->left = MO_MAX(column->left, longest_name - column->right - 1);
}

static void add_integer(const mo_column_t *column, mo_text_t *text, uint64_t code) {
    const mo_number_t number = mo_number_decode(column->dtype, code);
    char digits[PART_SIZE];
    snprintf(digits, sizeof digits, "%s%" PRIu64, number.negative ? "-" : "", number.magnitude);
    mo_text_add(text, "%*s", column->left,
                column->dtype != MO_BOOL ? digits
                : code                   ? "True"
                                         : "False");
}

void mo_column_fit(mo_column_t *column, const void *values, int64_t first, int64_t end, int step) {
    if (mo_traits[column->dtype].class_of == MO_CLASS_FLOAT) {
        fit_floats(column, values, first, end, step);
        return;
    }
    for (int64_t i = first; i < end; i += step) {
        mo_text_t measured = {NULL, 0, 0};
        add_integer(column, &measured, mo_code_load(column->dtype, values, i));
        column->left = (int)measured.length;
    }
}

int mo_column_add(const mo_column_t *column, mo_text_t *text, uint64_t code) {
    if (mo_traits[column->dtype].class_of != MO_CLASS_FLOAT) {
        add_integer(column, text, code);
        return 0;
    }
    const double value = value_of(column, code);
    if (!isfinite(value)) {
        mo_text_add(text, "%*s", column->left + 1 + column->right, name_of(column, value));
        return 0;
    }
    const parts_t parts = column->scientific ? write_parts(column, value, column->decimals)
                                             : shortest_parts(column, value);
    mo_text_add(text, "%*s.%s", column->left, parts.whole, parts.decimals);
    if (column->scientific)
        mo_text_add(text, "e%+0*d", column->exponent_digits + 1, parts.exponent);
    return column->decimals - (int)strlen(parts.decimals);
}
