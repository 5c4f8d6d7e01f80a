/* Numbers to and from text, the same in every locale, floating-point mode and C library. */
#ifndef MO_BASE_NUMBER_TEXT_H
#define MO_BASE_NUMBER_TEXT_H

#include "base/number.h"
#include "base/text.h"

/* Reads what strtod does and moves past it, but a whole number of 64 bits exactly. False if there
 * is none. `*in_range` is cleared if a double would overflow or vanish. */
bool mo_text_read_number(const char **cursor, mo_number_t *number, bool *in_range);

/* Short text that reads back as the same element of a real type. A NaN loses its payload. */
void mo_text_add_element(mo_text_t *text, mo_dtype_t dtype, uint64_t code);

enum { MO_NUMBER_TEXT_SIZE = 32 };

const char *mo_element_text(mo_dtype_t dtype, uint64_t code, char buffer[MO_NUMBER_TEXT_SIZE]);

/* The same for a message, in a buffer that lasts to the end of the enclosing block. */
#define MO_TEXT_OF_ELEMENT(dtype, code) mo_element_text(dtype, code, (char[MO_NUMBER_TEXT_SIZE]){0})

#endif
