/* A reorder that has been checked: what to do, without the buffers. */
#ifndef MO_REORDER_JOB_H
#define MO_REORDER_JOB_H

#include "kernels/convert.h"
#include "reorder/window.h"

#include <memobj/reorder.h>

#include <string.h>

typedef struct {
    const mo_desc_t *dst, *src;
    mo_conversion_t conversion; /* its scales are still the caller's */
    int axis;                   /* -1 unless there are several scales */
    size_t scale_count;
    const mo_window_t *window; /* NULL for the whole tensors; with one, nothing is padded */
} mo_job_t;

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options);

/* `window` is the caller's to keep. */
mo_status_t mo_job_init_region(mo_job_t *job, mo_window_t *window, const mo_desc_t *const descs[2],
                               const int64_t *const starts[2], const int64_t *dims);

/* All that decides a job's passes. */
typedef struct {
    size_t length;
    int64_t words[2 * MO_DESC_KEY_WORDS + 2];
} mo_job_key_t;

void mo_job_key(const mo_job_t *job, mo_job_key_t *key);

static inline bool mo_job_keys_equal(const mo_job_key_t *a, const mo_job_key_t *b) {
    return a->length == b->length &&
           memcmp(a->words, b->words, a->length * sizeof a->words[0]) == 0;
}

/* The bytes that it reads or writes, or for whole tensors their span. */
static inline size_t mo_job_bytes(const mo_job_t *job, int operand) {
    const mo_desc_t *desc = operand == MO_DST ? job->dst : job->src;
    return job->window && !desc->overlaps ? mo_desc_bytes(desc, job->window->element_count)
                                          : desc->size;
}

static inline size_t mo_job_skipped(const mo_job_t *job, int operand) {
    return job->window ? job->window->skipped[operand] : 0;
}

/* Refuses an unknown type, and complex to real. */
mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src);

mo_status_t mo_check_same_dims(const mo_desc_t *dst, const mo_desc_t *src);
mo_status_t mo_check_no_overlap(const mo_desc_t *written);

static inline bool mo_job_copies_bits(const mo_job_t *job) {
    return job->conversion.dst == job->conversion.src && !job->conversion.scaling;
}

#endif
