#include "readable.h"

#include "json.h"
#include "notes.h"

#ifdef MO_HAVE_YAJL
#include <fenv.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Larger values, such as a tokenizer's, would only slow down every reader of the header. */
enum { MOST_ELEMENTS = 1024, MOST_TEXT_BYTES = 16 << 10, NUMBER_SIZE = 64 };

/* The value is `digits` times ten to the `exponent`. */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal_t;

/* The locale's decimal point is skipped, whatever it is. */
static decimal_t round_to_digits(double number, int count) {
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%.*e", count - 1, number);
    const char *letter = strrchr(text, 'e');
    decimal_t decimal = {0, (int)strtol(letter + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < letter; at++)
        if (*at >= '0' && *at <= '9')
            decimal.digits = 10 * decimal.digits + (uint64_t)(*at - '0');
    return decimal;
}

static bool reads_back(decimal_t decimal, double number, bool is_f32) {
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return (is_f32 ? strtof(text, NULL) : strtod(text, NULL)) == number;
}

/* A power of two is twice as far from the next number as from the previous one, so the decimal
 * above it may read back when the nearest one does not. */
static decimal_t shortest_decimal(double number, bool is_f32) {
    for (int count = 1; count < DBL_DECIMAL_DIG; count++) {
        const decimal_t nearest = round_to_digits(number, count),
                        above = {nearest.digits + 1, nearest.exponent};
        if (reads_back(nearest, number, is_f32))
            return nearest;
        if (reads_back(above, number, is_f32))
            return above;
    }
    return round_to_digits(number, DBL_DECIMAL_DIG);
}

/* The forms are Python's: 100.0, 0.1, 0.0001, 1e-05 and 1.5e+16. */
static void format_decimal(char text[NUMBER_SIZE], const char *sign, decimal_t decimal) {
    static const char zeros[] = "000000000000000";
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits),
              whole = count + decimal.exponent; /* the digits before the point */
    if (whole < -3 || whole > 16)
        snprintf(text, NUMBER_SIZE, "%s%c%s%se%+03d", sign, *digits, count > 1 ? "." : "",
                 digits + 1, whole - 1);
    else if (whole <= 0)
        snprintf(text, NUMBER_SIZE, "%s0.%.*s%s", sign, -whole, zeros, digits);
    else if (whole < count)
        snprintf(text, NUMBER_SIZE, "%s%.*s.%s", sign, whole, digits, digits + whole);
    else
        snprintf(text, NUMBER_SIZE, "%s%s%.*s.0", sign, digits, whole - count, zeros);
}

static void format_real(char text[NUMBER_SIZE], double number, bool is_f32) {
    const bool is_negative = __builtin_signbit(number);
    const char *sign = is_negative ? "-" : "";
    if (__builtin_isnan(number))
        snprintf(text, NUMBER_SIZE, "NaN");
    else if (__builtin_isinf(number))
        snprintf(text, NUMBER_SIZE, "%sInfinity", sign);
    else
        format_decimal(text, sign, shortest_decimal(is_negative ? -number : number, is_f32));
}

static void format_number(char text[NUMBER_SIZE], const mo_metadata_t *value, size_t index) {
    const size_t size = (size_t)mo_dtype_block_bytes(value->dtype);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)value->values + index * size, size);
    const uint64_t sign_bit = UINT64_C(1) << (8 * size - 1);
    if (value->dtype == MO_F32)
        format_real(text, ((const float *)value->values)[index], true);
    else if (value->dtype == MO_F64)
        format_real(text, ((const double *)value->values)[index], false);
    else if (value->dtype == MO_BOOL)
        snprintf(text, NUMBER_SIZE, "%s", bits ? "true" : "false");
    else if (mo_dtype_class(value->dtype) == MO_CLASS_SIGNED && (bits & sign_bit))
        snprintf(text, NUMBER_SIZE, "-%" PRIu64, 2 * sign_bit - bits);
    else
        snprintf(text, NUMBER_SIZE, "%" PRIu64, bits);
}

static mo_status_t write_elements(yajl_gen json, const void *context) {
    const mo_metadata_t *value = context;
    if (value->is_array)
        yajl_gen_array_open(json);
    for (size_t i = 0; i < value->count; i++) {
        char number[NUMBER_SIZE];
        if (value->dtype) {
            format_number(number, value, i);
            yajl_gen_number(json, number, strlen(number));
        } else {
            yajl_gen_string(json, (const unsigned char *)mo_metadata_text(value, i),
                            value->lengths[i]);
        }
    }
    if (value->is_array)
        yajl_gen_array_close(json);
    return MO_OK;
}

static bool can_be_spelt_out(const mo_metadata_t *value) {
    if (value->count > MOST_ELEMENTS || (!value->dtype && !value->is_array))
        return false;
    for (size_t i = 0, bytes = 0; !value->dtype && i < value->count; i++) {
        bytes += value->lengths[i];
        if (bytes > MOST_TEXT_BYTES || !mo_is_utf8(mo_metadata_text(value, i), value->lengths[i]))
            return false;
    }
    return true;
}

static mo_status_t describe(mo_bytes_t *out, const mo_metadata_t *value) {
    char start[NUMBER_SIZE];
    snprintf(start, sizeof start, "%s[%" PRIu64 "] in " MO_VALUE_NOTE,
             value->dtype ? mo_dtype_name(value->dtype) : "text", (uint64_t)value->count);
    mo_bytes_add_text(out, start);
    mo_bytes_add_text(out, value->key);
    return out->failed ? NO_MEMORY() : MO_OK;
}

mo_status_t mo_make_readable(mo_bytes_t *out, const mo_metadata_t *value) {
    if (!can_be_spelt_out(value))
        return describe(out, value);
    /* printf and strtod follow the rounding mode, and the caller may flush subnormals or trap. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    const mo_status_t status = mo_json_write(out, write_elements, value);
    fesetenv(&callers);
    return status;
}
#endif
