/* Checking a shape, and working out what follows from it. */
#ifndef MO_LAYOUT_MEASURE_H
#define MO_LAYOUT_MEASURE_H

#include "layout/desc.h"

/* Sets every field from `desc->shape`, except the references and the fills. */
mo_status_t mo_desc_measure(mo_desc_t *desc);

/* Describes the bytes of a block type's tensor as u8. The result has no reference count. */
void mo_desc_init_as_bytes(mo_desc_t *bytes, const mo_desc_t *blocks);

#endif
