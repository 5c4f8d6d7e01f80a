/* Element types as numbers: their traits, and exact conversion through integer arithmetic, which
 * no rounding mode or flush-to-zero setting can change. */
#ifndef MO_BASE_NUMBER_H
#define MO_BASE_NUMBER_H

#include "base/portable.h"
#include "base/type_rows.h"

#include <memobj/dtype.h>

#include <stddef.h>

enum { MO_MAX_ELEMENT_SIZE = 16 };

#include "base/traits_code.h"

extern const mo_traits_t mo_traits[MO_DTYPE_END];

static inline bool mo_dtype_is_known(mo_dtype_t dtype) {
    return (int)dtype > 0 && (int)dtype < MO_DTYPE_END;
}

static inline bool mo_dtype_is_complex(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_COMPLEX;
}

/* Whether the type holds only whole numbers, as the integers and bool do. */
static inline bool mo_dtype_is_integral(mo_dtype_t dtype) {
    const mo_dtype_class_t class_of = mo_traits[dtype].class_of;
    return class_of == MO_CLASS_BOOL || class_of == MO_CLASS_SIGNED ||
           class_of == MO_CLASS_UNSIGNED;
}

/* Returns the value of the bits in `code`. `dtype` is neither complex nor a block type. */
mo_number_t mo_number_decode(mo_dtype_t dtype, uint64_t code);

/* Rounds once, to nearest even. Integers always saturate and take NaN as 0. */
uint64_t mo_number_encode(mo_dtype_t dtype, mo_number_t number, bool saturate);

/* Whether encoding a finite number only rounds it, as opposed to clamping it or overflowing. */
bool mo_number_fits(mo_dtype_t dtype, mo_number_t number);

mo_number_t mo_number_from_double(double value);
double mo_number_to_double(mo_number_t number);

/* These load and store the bits of element `index` of an array of a real type. */
uint64_t mo_code_load(mo_dtype_t dtype, const void *base, int64_t index);
void mo_code_store(mo_dtype_t dtype, void *base, int64_t index, uint64_t code);

#endif
