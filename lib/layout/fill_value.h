/* Fill values: one stored element, from and to a number. `element` holds MO_MAX_ELEMENT_SIZE. */
#ifndef MO_LAYOUT_FILL_VALUE_H
#define MO_LAYOUT_FILL_VALUE_H

#include "base/number.h"
#include "base/text.h"

/* Floats round to nearest. A value that would overflow, vanish or lose a fraction is refused. */
mo_status_t mo_fill_from_double(mo_dtype_t dtype, double value, uint8_t *element);
mo_status_t mo_fill_parse(mo_dtype_t dtype, const char *text, uint8_t *element);

/* Short text that parses to the same bits. */
void mo_fill_format(mo_dtype_t dtype, const uint8_t *element, mo_text_t *text);

bool mo_fill_is_zero(const uint8_t *element);

#endif
