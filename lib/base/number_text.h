/* Numbers to and from text, the same in every locale, floating-point mode and C library. */
#ifndef MO_BASE_NUMBER_TEXT_H
#define MO_BASE_NUMBER_TEXT_H

#include "base/number.h"
#include "base/text.h"

/* Reads what strtod would, and moves the cursor past it. A whole number of up to 64 bits is read
 * exactly. Returns false if there is no number, and clears `*in_range` if a double would overflow
 * or become zero. */
bool mo_text_read_number(const char **cursor, mo_number_t *number, bool *in_range);

/* Appends short text that reads back as the same element of a real type. A NaN loses its
 * payload. */
void mo_text_add_element(mo_text_t *text, mo_dtype_t dtype, uint64_t code);

enum { MO_NUMBER_TEXT_SIZE = 32 };

const char *mo_element_text(mo_dtype_t dtype, uint64_t code, char buffer[MO_NUMBER_TEXT_SIZE]);

/* Gives the same text for a message, in a buffer that lasts to the end of the enclosing scope. */
#define MO_TEXT_OF_ELEMENT(dtype, code) mo_element_text(dtype, code, (char[MO_NUMBER_TEXT_SIZE]){0})

#endif
