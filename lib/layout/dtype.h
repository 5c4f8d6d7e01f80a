/* The names of element types. */
#ifndef MO_LAYOUT_DTYPE_H
#define MO_LAYOUT_DTYPE_H

#include <memobj/dtype.h>

/* Takes the usual aliases, in any case. */
mo_status_t mo_dtype_parse(const char *name, mo_dtype_t *out);

#endif
