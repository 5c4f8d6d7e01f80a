/* A reorder that has been checked: what to do, without the buffers. */
#ifndef MO_REORDER_JOB_H
#define MO_REORDER_JOB_H

#include "kernels/convert.h"
#include "layout/desc.h"

#include <memobj/reorder.h>

typedef struct {
    const mo_desc_t *dst, *src;
    mo_conversion_t conversion; /* its scales are still the caller's */
    int axis;                   /* -1 unless there are several scales */
    size_t scale_count;
} mo_job_t;

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options);

/* Refuses an unknown type, and complex to real. */
mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src);

mo_status_t mo_check_same_dims(const mo_desc_t *dst, const mo_desc_t *src);
mo_status_t mo_check_no_overlap(const mo_desc_t *written);

static inline bool mo_job_copies_bits(const mo_job_t *job) {
    return job->conversion.dst == job->conversion.src && !job->conversion.scaling;
}

#endif
