/* A naive model of conversions, which shares no code with the library. Every real element is a
 * long double, and a float is encoded by searching its codes for the nearest. */
#ifndef TESTS_SUPPORT_NUMBERS_H
#define TESTS_SUPPORT_NUMBERS_H

#include <memobj/reorder.h>

#include <stdbool.h>

/* `to` and `from` are single elements, a nibble in the low half of a byte. `factor` picks the scale
 * and zero point. `options` may be NULL. */
void model_convert(mo_dtype_t dst, uint8_t *to, mo_dtype_t src, const uint8_t *from,
                   const mo_reorder_options_t *options, size_t factor);

/* bool counts as an integer. */
bool model_is_integer(mo_dtype_t dtype);
bool model_is_complex(mo_dtype_t dtype);

/* The value of an element of a real type, given by its bits. */
long double model_value(mo_dtype_t dtype, uint64_t code);

/* The exact real (0) or imaginary (1) part of an element. */
long double model_part(mo_dtype_t dtype, const uint8_t *element, int part);

#endif
