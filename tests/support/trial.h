/* A reorder, and checking it against the naive models. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "support/oracle.h"

#include <memobj/reorder.h>

typedef struct {
    oracle_t dst, src;
    mo_reorder_options_t options;
    float scales[1024];
    int32_t zero_points[1024];
    mo_device_t *dst_device, *src_device; /* NULL: in host memory between pages that fault */
} trial_t;

void draw_trial(random_t *random, trial_t *trial, int elements, bool same_type);
void check_trial(random_t *random, const trial_t *trial, mo_stream_t *stream);

/* A dense layout of rank 4 from its letters, such as "aBcd16b". */
oracle_t named(mo_dtype_t dtype, const int64_t *dims, const char *layout);

#endif
