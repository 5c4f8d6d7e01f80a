/* Finding a stored tensor by its name, and making its descriptor. */
#ifndef MO_WEIGHTS_LOOKUP_H
#define MO_WEIGHTS_LOOKUP_H

#include "contents.h"

mo_status_t mo_find_stored(const mo_stored_t **out, const mo_weights_t *weights, const char *name);

/* Fails with MO_UNSUPPORTED if we lack the tensor's type. */
mo_status_t mo_describe_stored(mo_desc_t **out, const mo_stored_t *tensor);

#endif
