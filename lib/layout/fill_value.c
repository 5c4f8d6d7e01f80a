#include "base/posix.h"

#include "base/error.h"
#include "layout/fill_value.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_zero(mo_number_t number) {
    return number.kind == MO_FINITE && number.magnitude == 0;
}

/* The same number with an odd magnitude, or with all fields clear if it is zero. */
static mo_number_t reduced(mo_number_t number) {
    if (number.magnitude == 0)
        return (mo_number_t){.kind = number.kind};
    int zeros = __builtin_ctzll(number.magnitude);
    number.magnitude >>= zeros;
    number.exponent += zeros;
    return number;
}

static bool encode_if_held(mo_dtype_t dtype, mo_number_t number, uint64_t *code) {
    /* e8m0 has no zero, yet zero is the default fill: there it stands for zero bits. */
    *code = dtype == MO_E8M0 && is_zero(number) ? 0 : mo_number_encode(dtype, number, false);
    mo_number_t wanted = reduced(number), held = reduced(mo_number_decode(dtype, *code));
    if (mo_traits[dtype].class_of != MO_CLASS_FLOAT)
        return wanted.kind == MO_FINITE && held.negative == wanted.negative &&
               held.magnitude == wanted.magnitude && held.exponent == wanted.exponent;
    if (held.kind != wanted.kind || wanted.kind != MO_FINITE || is_zero(wanted))
        return held.kind == wanted.kind;
    /* These two clamp where other floats give infinity or zero. */
    double size = fabs(mo_number_to_double(number));
    return !is_zero(held) && !(dtype == MO_F4_E2M1 && size >= 7) &&
           !(dtype == MO_E8M0 && size < 0x1.8p-128);
}

static bool store_part(mo_dtype_t dtype, mo_number_t number, uint8_t *element, int part) {
    uint64_t code = 0;
    bool held = encode_if_held(mo_traits[dtype].scalar, number, &code);
    mo_code_store(mo_traits[dtype].scalar, element, part, code);
    return held;
}

mo_status_t mo_fill_from_double(mo_dtype_t dtype, double value, uint8_t *element) {
    memset(element, 0, MO_MAX_ELEMENT_SIZE);
    if (!store_part(dtype, mo_number_from_double(value), element, 0))
        return MO_INVALID("%s cannot hold the value %.15g", mo_dtype_name(dtype), value);
    return MO_OK;
}

/* The text must mean the same in every process, whatever its decimal mark. Neither glibc nor musl
 * allocates for the C locale; if it did fail, uselocale would change nothing. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t outer) {
    locale_t inner = uselocale(outer);
    if (inner != outer)
        freelocale(inner);
}

/* Whole numbers are read exactly, since a double cannot hold every 64-bit one. */
static bool read_number(const char **cursor, mo_number_t *number, bool *in_range) {
    char *end = NULL;
    errno = 0;
    double value = strtod(*cursor, &end);
    *in_range &= errno != ERANGE || (value != 0 && !isinf(value));
    const char *digits = *cursor + (**cursor == '-' || **cursor == '+');
    *number = (mo_number_t){.negative = **cursor == '-'};
    if (!mo_text_read_digits(&digits, &number->magnitude) || digits != end)
        *number = mo_number_from_double(value);
    bool found = end != *cursor;
    *cursor = end;
    return found;
}

mo_status_t mo_fill_parse(mo_dtype_t dtype, const char *text, uint8_t *element) {
    const char *cursor = mo_text_is(text, "true") ? "1" : mo_text_is(text, "false") ? "0" : text;
    mo_number_t real, imaginary = {.kind = MO_FINITE};
    bool in_range = true, complex = mo_dtype_is_complex(dtype);
    locale_t outer = enter_c_locale();
    bool valid = read_number(&cursor, &real, &in_range);
    if (valid && complex && (*cursor == '+' || *cursor == '-'))
        valid = read_number(&cursor, &imaginary, &in_range) &&
                (mo_text_is(cursor, "i") || mo_text_is(cursor, "j"));
    else
        valid &= *cursor == '\0';
    leave_c_locale(outer);
    if (!valid)
        return MO_INVALID("fill \"%s\" is not a number", text);
    memset(element, 0, MO_MAX_ELEMENT_SIZE);
    if (!in_range || !store_part(dtype, real, element, 0) ||
        (complex && !store_part(dtype, imaginary, element, 1)))
        return MO_INVALID("%s cannot hold the value %s", mo_dtype_name(dtype), text);
    return MO_OK;
}

static void format_part(mo_dtype_t dtype, uint64_t code, const char *plus, mo_text_t *text) {
    mo_number_t number = mo_number_decode(dtype, code);
    mo_text_add(text, "%s", number.negative ? "-" : plus);
    if (mo_traits[dtype].class_of != MO_CLASS_FLOAT) {
        mo_text_add(text, "%" PRIu64, number.magnitude);
        return;
    }
    char digits[32];
    double size = fabs(mo_number_to_double(number));
    /* Six digits first, so that 448 is not shortened to 4.5e+02. */
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, size);
        mo_number_t read_back = mo_number_from_double(strtod(digits, NULL));
        read_back.negative = number.negative;
        if (mo_number_encode(dtype, read_back, false) == code)
            break;
    }
    mo_text_add(text, "%s", digits);
}

void mo_fill_format(mo_dtype_t dtype, const uint8_t *element, mo_text_t *text) {
    mo_dtype_t scalar = mo_traits[dtype].scalar;
    locale_t outer = enter_c_locale();
    format_part(scalar, mo_code_load(scalar, element, 0), "", text);
    if (scalar != dtype && mo_code_load(scalar, element, 1)) {
        format_part(scalar, mo_code_load(scalar, element, 1), "+", text);
        mo_text_add(text, "i");
    }
    leave_c_locale(outer);
}

bool mo_fill_is_zero(const uint8_t *element) {
    static const uint8_t zero[MO_MAX_ELEMENT_SIZE];
    return memcmp(element, zero, sizeof zero) == 0;
}
