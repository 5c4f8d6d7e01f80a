/* Finding a stored tensor by its name, and making its descriptor. */
#ifndef MO_WEIGHTS_LOOKUP_H
#define MO_WEIGHTS_LOOKUP_H

#include "contents.h"

mo_status_t mo_find_stored(const mo_stored_t **out, const mo_weights_t *weights, const char *name);

/* Fails with MO_UNSUPPORTED if we lack the tensor's type. */
mo_status_t mo_describe_stored(mo_desc_t **out, const mo_stored_t *tensor);

/* A prepacked tensor lies so too, if only its type was foreign to the format. */
bool mo_lies_row_major(const mo_stored_t *tensor);

const uint8_t *mo_stored_bytes(const mo_stored_t *tensor);

/* Views the tensor's bytes as `desc`, at whatever alignment they have. */
mo_status_t mo_view_stored(mo_memory_t **out, const mo_stored_t *tensor, const mo_desc_t *desc,
                           unsigned flags);

#endif
