/* Filling and checking whole regions in host memory, with any mask. */
#ifndef MO_KERNELS_REGIONS_ON_HOST_H
#define MO_KERNELS_REGIONS_ON_HOST_H

#include "kernels/fill.h"

/* Those of the instruction set in use. */
const mo_fill_kernels_t *mo_fill_kernels(void);

/* `base` is what the region's offset counts from. */
void mo_region_fill(uint8_t *base, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX. */
size_t mo_region_find_dirty(const uint8_t *base, const mo_region_t *region);

#endif
