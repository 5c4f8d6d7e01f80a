/* The kernels that fill and check runs. They have a table of their own, so that a program which
 * only pads links none of the others. */
#ifndef MO_KERNELS_FILL_H
#define MO_KERNELS_FILL_H

#include "base/region.h"

#include <stdbool.h>

/* Both cover the region's two innermost loops, from `start`. Its mask is 0xFF. */
typedef struct {
    void (*fill)(uint8_t *start, const mo_region_t *region);
    bool (*is_filled)(const uint8_t *start, const mo_region_t *region);
} mo_fill_kernels_t;

void mo_fill_scalar(uint8_t *start, const mo_region_t *region);
bool mo_is_filled_scalar(const uint8_t *start, const mo_region_t *region);

/* Each exists on its own architecture. AVX-512 uses those of AVX2. */
extern const mo_fill_kernels_t mo_fill_kernels_avx2, mo_fill_kernels_neon;

/* Filling and checking whole regions in host memory, with any mask. */

/* Those of the instruction set in use. */
const mo_fill_kernels_t *mo_fill_kernels(void);

/* `base` is what the region's offset counts from. */
void mo_region_fill(uint8_t *base, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX. */
size_t mo_region_find_dirty(const uint8_t *base, const mo_region_t *region);

#endif
