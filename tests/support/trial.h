/* A reorder, and checking it against the naive models. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "support/fixtures.h"
#include "support/oracle.h"

static inline mo_dtype_t dtype_of(const oracle_type_t *type) {
    return type->dtype;
}

/* A tensor of a trial: random bytes between pages that fault, and an object on them or on a copy.
 */
typedef struct {
    const oracle_t *layout;
    guarded_t host;
    mo_memory_t *raw, *object;
} subject_t;

void start_subject(random_t *random, subject_t *subject, const oracle_t *layout);
mo_memory_t *bind_subject(subject_t *subject, mo_device_t *device, unsigned flags);

/* Compares its bytes, unless `expected` is NULL, and releases it. */
void check_subject(subject_t *subject, const uint8_t *expected, const char *story);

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
