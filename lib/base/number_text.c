#include "base/number_text.h"

#include "base/os.h"

#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    fenv_t mode;
    void *locale;
} callers_state_t;

/* The whole environment, unlike base/fpmode.h: C libraries take their rounding from the x87. */
static void enter_standard_state(callers_state_t *saved) {
    fegetenv(&saved->mode);
    fesetenv(FE_DFL_ENV);
    saved->locale = mo_os_enter_c_locale();
}

static void leave_standard_state(const callers_state_t *saved) {
    mo_os_leave_c_locale(saved->locale);
    fesetenv(&saved->mode);
}

bool mo_text_read_number(const char **cursor, mo_number_t *number, bool *in_range) {
    const char *start = *cursor, *digits = start + (*start == '-' || *start == '+');
    char *end = NULL;
    callers_state_t saved;
    enter_standard_state(&saved);
    errno = 0;
    *number = mo_number_from_double(strtod(start, &end));
    if (errno == ERANGE && (number->kind != MO_FINITE || number->magnitude == 0))
        *in_range = false;
    leave_standard_state(&saved);
    uint64_t whole = 0;
    if (mo_text_read_digits(&digits, &whole) && digits == end)
        *number = (mo_number_t){.magnitude = whole};
    number->negative = *start == '-'; /* musl drops the sign of a NaN */
    *cursor = end;
    return end != start;
}

static void add_float(mo_text_t *text, mo_dtype_t dtype, mo_number_t size) {
    char digits[MO_NUMBER_TEXT_SIZE];
    const uint64_t code = mo_number_encode(dtype, size, false);
    callers_state_t saved;
    enter_standard_state(&saved);
    /* Six digits first, so that 448 is not shortened to 4.5e+02. */
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, mo_number_to_double(size));
        if (mo_number_encode(dtype, mo_number_from_double(strtod(digits, NULL)), false) == code)
            break;
    }
    leave_standard_state(&saved);
    mo_text_add(text, "%s", digits);
}

void mo_text_add_element(mo_text_t *text, mo_dtype_t dtype, uint64_t code) {
    mo_number_t number = mo_number_decode(dtype, code);
    mo_text_add(text, "%s", number.negative ? "-" : "");
    number.negative = false;
    if (mo_traits[dtype].class_of == MO_CLASS_FLOAT)
        add_float(text, dtype, number);
    else
        mo_text_add(text, "%" PRIu64, number.magnitude);
}

const char *mo_element_text(mo_dtype_t dtype, uint64_t code, char buffer[MO_NUMBER_TEXT_SIZE]) {
    mo_text_add_element(&(mo_text_t){buffer, MO_NUMBER_TEXT_SIZE, 0}, dtype, code);
    return buffer;
}
