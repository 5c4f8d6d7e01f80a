/* The range of a tensor's values. */
#ifndef TOOLS_RANGE_H
#define TOOLS_RANGE_H

#include "listing.h"

typedef struct {
    /* The least and the greatest finite values, as text. Both are empty if there is none. */
    char least[NUMBER_TEXT_SIZE], greatest[NUMBER_TEXT_SIZE];
    int64_t nans, infinities;
} range_t;

/* Measuring takes only a few megabytes, however large the tensor is. Complex values have no
 * range. */
mo_status_t measure_range(range_t *range, const mo_memory_t *tensor);

#endif
