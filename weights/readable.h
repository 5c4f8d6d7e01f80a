/* A typed metadata value as text, for formats whose other readers know only text. */
#ifndef MO_WEIGHTS_READABLE_H
#define MO_WEIGHTS_READABLE_H

#include "contents.h"

/* Appends a number or bool in the shortest text that reads back as the same value, and an array as
 * JSON. A long array, or text that is not UTF-8, is only described. The result is the same in every
 * locale and floating-point mode. It needs YAJL. */
mo_status_t mo_make_readable(mo_bytes_t *out, const mo_metadata_t *value);

#endif
