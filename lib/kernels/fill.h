/* Writing and checking fills in host memory. These kernels have a table of their own, so that a
 * program which only pads links none of the others. */
#ifndef MO_KERNELS_FILL_H
#define MO_KERNELS_FILL_H

#include "nest/nest.h"

/* Both kernels cover the fill's first MO_FILL_KERNEL_LOOPS loops from `start`, and ignore its
 * mask. */
typedef struct {
    void (*fill)(uint8_t *start, const mo_fill_nest_t *fill);
    bool (*is_filled)(const uint8_t *start, const mo_fill_nest_t *fill);
} mo_fill_kernels_t;

void mo_fill_scalar(uint8_t *start, const mo_fill_nest_t *fill);
bool mo_is_filled_scalar(const uint8_t *start, const mo_fill_nest_t *fill);

/* Each table exists only on its own architecture. AVX-512 uses the table of AVX2. */
extern const mo_fill_kernels_t mo_fill_kernels_avx2, mo_fill_kernels_neon;

/* The kernels of the instruction set in use. */
const mo_fill_kernels_t *mo_fill_kernels(void);

/* These two take a whole fill, with any mask. Its offsets count from `base`. */
void mo_fill_on_host(uint8_t *base, const mo_fill_nest_t *fill);

/* Returns the offset of the lowest byte that differs from the pattern, or INT64_MAX. */
int64_t mo_find_dirty_on_host(const uint8_t *base, const mo_fill_nest_t *fill);

#endif
