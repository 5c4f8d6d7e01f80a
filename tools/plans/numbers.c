#include "numbers.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_DIGITS = 15, SHOWN_BY_SPREADSHEETS = 11, ROUND_DIGITS = 3 };

/* 1.024E+03 gives every digit, but 1.05E+06 has lost some. Only a round number is written as 1e+05
 * or 1.2e+07, which is shorter than in full; but a spreadsheet's 1E+11 may be any near it. */
static bool has_every_digit(size_t decimals, size_t power, char letter, size_t length) {
    return decimals >= power || (decimals < ROUND_DIGITS && length <= power &&
                                 (letter == 'e' || (!decimals && power < SHOWN_BY_SPREADSHEETS)));
}

/* `*out` holds the one digit before `rest`. */
static bool read_exponent(const char *rest, int64_t *out) {
    const char *fraction = rest + (*rest == '.');
    const size_t decimals = *rest == '.' ? strspn(fraction, "0123456789") : 0;
    const char letter = fraction[decimals];
    char *end = NULL;
    if (letter != 'e' && letter != 'E')
        return false;
    const long power = strtol(fraction + decimals + 1, &end, 10);
    if (*end || end == fraction + decimals + 1 || power < 0 || power >= EXACT_DIGITS ||
        !has_every_digit(decimals, (size_t)power, letter, (size_t)(end - rest) + 1))
        return false;
    for (size_t i = 0; i < (size_t)power; i++)
        *out = *out * 10 + (i < decimals ? (*out < 0 ? -1 : 1) * (fraction[i] - '0') : 0);
    return decimals <= (size_t)power || strspn(fraction + power, "0") == decimals - (size_t)power;
}

const char *read_whole_number(const char *text, int64_t *out) {
    char *end = NULL;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno == ERANGE)
        return "is too large";
    if (end == text)
        return *text ? "is not a number" : "is empty";
    if (*out > -10 && *out < 10 && (*out || !strpbrk(end, "123456789")) && read_exponent(end, out))
        return NULL;
    /* 12.0 and 12,00 are 12, but 12.000 may be twelve thousand. */
    const size_t zeros = *end == '.' || *end == ',' ? strspn(end + 1, "0") : 0;
    if (zeros && zeros != 3)
        end += 1 + zeros;
    return *end ? "is not a plain whole number: drop any fraction, exponent, unit or separator"
                : NULL;
}
