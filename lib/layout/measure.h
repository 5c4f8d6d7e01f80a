/* Checking a shape, and working out what follows from it. */
#ifndef MO_LAYOUT_MEASURE_H
#define MO_LAYOUT_MEASURE_H

#include "layout/desc.h"

/* Sets all from `desc->shape`, but for the references and the fills. */
mo_status_t mo_desc_measure(mo_desc_t *desc);

/* A descriptor that is not counted, of a block type's bytes as u8. */
void mo_desc_init_as_bytes(mo_desc_t *bytes, const mo_desc_t *blocks);

#endif
