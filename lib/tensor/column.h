/* Writing numbers so that they line up, as NumPy's array2string does. */
#ifndef MO_TENSOR_COLUMN_H
#define MO_TENSOR_COLUMN_H

#include "base/number.h"
#include "base/text.h"

/* How a set of real numbers is written. */
typedef struct {
    mo_dtype_t dtype;
    bool shows_plus, scientific;
    int left, right; /* the characters before and after the point; for an integer, all are left */
    int decimals, exponent_digits;
} mo_column_t;

/* For elements `first`, `first + step`, ... before `end` of `values`, which are of the column's
 * type. Both calls need the default floating-point mode. */
void mo_column_fit(mo_column_t *column, const void *values, int64_t first, int64_t end, int step);

/* Returns the spaces that belong after it, which it leaves to the caller. */
int mo_column_add(const mo_column_t *column, mo_text_t *text, uint64_t code);

#endif
