/* Writing numbers so that they line up, as NumPy's array2string does. */
#ifndef MO_TENSOR_COLUMN_H
#define MO_TENSOR_COLUMN_H

#include "base/number.h"
#include "base/text.h"

/* How a set of real numbers is written. */
typedef struct {
    mo_dtype_t dtype;
    bool shows_plus, scientific;
    /* The number of characters before and after the point. All of an integer's count as `left`. */
    int left, right;
    int decimals, exponent_digits;
} mo_column_t;

/* Fits the column to elements `first`, `first + step`, ... before `end` of `values`, which are of
 * the column's type. This call and the next need the default floating-point mode. */
void mo_column_fit(mo_column_t *column, const void *values, int64_t first, int64_t end, int step);

/* Writes one number. Returns how many spaces belong after the number, which the caller writes. */
int mo_column_add(const mo_column_t *column, mo_text_t *text, uint64_t code);

#endif
