/* Finding the largest magnitudes in groups of f32. */
#ifndef MO_KERNELS_EXTREMES_H
#define MO_KERNELS_EXTREMES_H

#include "kernels/convert.h"

/* Magnitudes are kept as their bits, which are in the same order as the numbers. A call only raises
 * the entries of `high` and `low`, which have one for each group. */
typedef struct {
    int32_t *high; /* of the positive values or, without `low`, of all */
    int32_t *low;  /* of the negative values; may be NULL */
    const uint8_t *values;
    mo_nest_loop_t run,
        rows;      /* MO_SRC steps through the values, and MO_SCALE through their groups */
    int32_t limit; /* a magnitude above this is left out */
} mo_extremes_t;

void mo_find_extremes_scalar(const mo_extremes_t *call);

#endif
