/* A window: the part of both tensors that a job on regions covers. */
#ifndef MO_PLAN_JOB_H
#define MO_PLAN_JOB_H

#include "kernels/convert.h"
#include "layout/desc.h"

#include <memobj/reorder.h>

#include <string.h>

/* Where it lies is mostly in `skipped`, so windows at many starts are planned as one. Arrays of two
 * are by operand. */
typedef struct {
    int64_t dims[MO_MAX_RANK];
    int64_t first[2][MO_MAX_RANK]; /* its first position within a whole block; 0 on a dim of 1 */
    size_t skipped[2];             /* bytes from the handle to where offsets count from */
    int64_t origin[2];             /* the elements that are left over from those */
    int64_t element_count;
    const int64_t *starts[2]; /* the caller's, which may be NULL */
} mo_window_t;

/* Checks that both regions lie inside their tensors. A NULL start is the origin. */
mo_status_t mo_window_init(mo_window_t *window, const mo_desc_t *const descs[2],
                           const int64_t *const starts[2], const int64_t *dims);

/* All that decides its passes, in no more words than two descriptors' keys. Returns its length. */
size_t mo_window_key(const mo_window_t *window, const mo_desc_t *const descs[2], int64_t *key);

/* A reorder that has been checked: what to do, without the buffers. */

/* Which scale an element has: on each dim, `size` indices share one, and the next is `stride`
 * further on. With a stride of 0 all share one. Index 0 is `first` indices into its group. */
typedef struct {
    int64_t size[MO_MAX_RANK], stride[MO_MAX_RANK], first[MO_MAX_RANK];
} mo_groups_t;

typedef struct {
    const mo_desc_t *dst, *src;
    mo_conversion_t conversion; /* its scales are still the caller's */
    size_t scale_count;
    const mo_window_t *window; /* NULL for the whole tensors; with one, nothing is padded */
    bool far;                  /* it is a part of a job too large for the cache */
    ptrdiff_t
        next_part; /* not 0 if its source is cached: the bytes from that to what to prefetch */
    const struct mo_kept_plans *kept; /* NULL unless the job is a mo_reorder_plan_t's */
    mo_groups_t groups;               /* set only with scaling */
} mo_job_t;

/* A plain conversion of whole tensors, not yet checked. */
static inline void mo_job_start(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src) {
    job->dst = dst;
    job->src = src;
    job->conversion = (mo_conversion_t){.dst = dst->shape.dtype, .src = src->shape.dtype};
    job->scale_count = 0;
    job->window = NULL;
    job->far = false;
    job->next_part = 0;
    job->kept = NULL;
}

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options);

/* `window` is the caller's to keep. */
mo_status_t mo_job_init_region(mo_job_t *job, mo_window_t *window, const mo_desc_t *const descs[2],
                               const int64_t *const starts[2], const int64_t *dims);

/* All that decides a job's passes. */
typedef struct {
    size_t length;
    int64_t words[2 * MO_DESC_KEY_WORDS + 3 * MO_MAX_RANK + 1];
} mo_job_key_t;

void mo_job_key(const mo_job_t *job, mo_job_key_t *key);

static inline bool mo_job_keys_equal(const mo_job_key_t *a, const mo_job_key_t *b) {
    return a->length == b->length &&
           memcmp(a->words, b->words, a->length * sizeof a->words[0]) == 0;
}

static inline int64_t mo_job_elements(const mo_job_t *job) {
    return job->window ? job->window->element_count : job->dst->element_count;
}

/* The bytes that it reads or writes, or for whole tensors their loop. */
static inline size_t mo_job_bytes(const mo_job_t *job, int operand) {
    const mo_desc_t *desc = operand == MO_DST ? job->dst : job->src;
    return job->window && !desc->overlaps ? mo_desc_bytes(desc, job->window->element_count)
                                          : desc->size;
}

static inline size_t mo_job_skipped(const mo_job_t *job, int operand) {
    return job->window ? job->window->skipped[operand] : 0;
}

/* Refuses an unknown type, complex to real, and a type that is only a source. */
mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src);

/* Sets the direction from the flags, and refuses types that take no scales. */
mo_status_t mo_take_scaling(mo_conversion_t *conversion, unsigned flags);

bool mo_holds_zero_point(mo_dtype_t quantized, int64_t zero_point);

static inline mo_dtype_t mo_quantized_type(const mo_conversion_t *conversion) {
    return conversion->scaling == MO_SCALING_QUANTIZE ? conversion->dst : conversion->src;
}

static inline bool mo_job_has_blocks(const mo_job_t *job) {
    return mo_dtype_is_block(job->conversion.dst) || mo_dtype_is_block(job->conversion.src);
}

mo_status_t mo_check_same_dims(const mo_desc_t *dst, const mo_desc_t *src);
mo_status_t mo_check_no_overlap(const mo_desc_t *written);

mo_status_t mo_job_visit_boxes(const mo_job_t *job, mo_box_visitor_t visit, void *context);

/* Whether the boxes' zeros are all the padding that the job has to write. */
bool mo_boxes_pad(const mo_job_t *job);

/* Whether the source's bytes, as they are, would serve as the destination. */
bool mo_job_is_identity(const mo_job_t *job);

static inline bool mo_job_copies_bits(const mo_job_t *job) {
    return job->conversion.dst == job->conversion.src && !job->conversion.scaling;
}

#endif
