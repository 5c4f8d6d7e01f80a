/* The table of CPU kernels: a scalar reference, overridden by each instruction set. */
#ifndef MO_KERNELS_KERNELS_H
#define MO_KERNELS_KERNELS_H

#include "base/region.h"

#include <stdbool.h>

typedef struct {
    /* Both cover the region's two innermost loops, from `start`. Its mask is 0xFF. */
    void (*fill)(uint8_t *start, const mo_region_t *region);
    bool (*is_filled)(const uint8_t *start, const mo_region_t *region);
} mo_kernels_t;

/* Those of the instruction set in use. */
const mo_kernels_t *mo_kernels(void);

void mo_fill_scalar(uint8_t *start, const mo_region_t *region);
bool mo_is_filled_scalar(const uint8_t *start, const mo_region_t *region);

#if defined(__x86_64__)
#define MO_AVX2 __attribute__((target("avx2,f16c")))
void mo_fill_avx2(uint8_t *start, const mo_region_t *region);
bool mo_is_filled_avx2(const uint8_t *start, const mo_region_t *region);
#endif

/* Whole regions in host memory, with any mask. `base` is what the region's offset counts from. */
void mo_region_fill(uint8_t *base, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX. */
size_t mo_region_find_dirty(const uint8_t *base, const mo_region_t *region);

#endif
