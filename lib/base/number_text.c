#include "base/number_text.h"

#include "base/os.h"

#include <errno.h>
#include <fenv.h>
#include <inttypes.h>

/* Unlike base/fpmode.h this sets the whole environment, because C libraries take their rounding
 * mode from the x87. */
static void enter_standard_mode(fenv_t *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

bool mo_text_read_number(const char **cursor, mo_number_t *number, bool *in_range) {
    const char *start = *cursor, *digits = start + (*start == '-' || *start == '+');
    const char *end = NULL;
    fenv_t saved;
    enter_standard_mode(&saved);
    errno = 0;
    *number = mo_number_from_double(mo_os_read_double(start, &end));
    if (errno == ERANGE && (number->kind != MO_FINITE || number->magnitude == 0))
        *in_range = false;
    fesetenv(&saved);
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
    fenv_t saved;
    enter_standard_mode(&saved);
    /* The search starts at six digits, so that 448 is not shortened to 4.5e+02. */
    for (int precision = 6; precision <= 17; precision++) {
        mo_os_write_double(digits, sizeof digits, precision, mo_number_to_double(size));
        if (mo_number_encode(dtype, mo_number_from_double(mo_os_read_double(digits, NULL)),
                             false) == code)
            break;
    }
    fesetenv(&saved);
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
