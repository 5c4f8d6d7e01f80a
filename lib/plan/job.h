/* A job is a reorder that has been checked: what to do, without the buffers. Arrays of two are by
 * operand. */
#ifndef MO_PLAN_JOB_H
#define MO_PLAN_JOB_H

#include "kernels/convert.h"
#include "layout/desc.h"

#include <memobj/reorder.h>

#include <string.h>

/* The part of both tensors that a job covers, if that is not all. Most of where the region lies is
 * in `skipped`, which the plan does not depend on, so one plan serves regions at many starts. */
typedef struct {
    int64_t dims[MO_MAX_RANK];
    int64_t element_count;
    const int64_t *starts[2]; /* the caller's, which may be NULL for the origin */
    size_t skipped[2];        /* the bytes from the handle to where the plan's offsets count from */
    int64_t origin[2];        /* the elements from there to the region's first block */
    int64_t first[2][MO_MAX_RANK]; /* the region's first position within that block */
} mo_region_t;

/* Checks that the region lies inside both tensors. */
mo_status_t mo_region_init(mo_region_t *region, const mo_desc_t *const descs[2],
                           const int64_t *const starts[2], const int64_t *dims);

/* Lets a plan for a region at the origin of `planned` serve one at `start` in `desc`, which has the
 * same type and rank but may have grown. Returns the bytes to skip, or -1 if the region does not
 * lie inside or needs another plan. `start` may be NULL, and the region is not empty. */
ptrdiff_t mo_region_relocate(const mo_desc_t *planned, const mo_desc_t *desc, const int64_t *start,
                             const int64_t *dims);

/* Which scale an element has. On each dim, `size` indices share a scale, and the next scale is
 * `stride` further on. With a stride of 0, all share one. Index 0 is `first` indices into its
 * group. */
typedef struct {
    int64_t size[MO_MAX_RANK], stride[MO_MAX_RANK], first[MO_MAX_RANK];
} mo_groups_t;

typedef struct {
    const mo_desc_t *dst, *src;
    mo_conversion_t conversion; /* its scales still belong to the caller */
    size_t scale_count;
    const mo_region_t *region; /* NULL for whole tensors; a job on a region writes no padding */
    bool far;                  /* the job is a slab of work that is too large for the cache */
    /* If this is not 0, the source is in the cache already, and kernels prefetch the next slab,
     * which lies this many bytes past the source. */
    ptrdiff_t next_slab;
    const struct mo_kept_plans *kept; /* plans that are known to serve the job, or NULL */
    mo_groups_t groups;               /* set only if the conversion scales */
} mo_job_t;

/* Starts a plain conversion of whole tensors, and checks nothing. */
static inline void mo_job_start(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src) {
    job->dst = dst;
    job->src = src;
    job->conversion = (mo_conversion_t){.dst = dst->shape.dtype, .src = src->shape.dtype};
    job->scale_count = 0;
    job->region = NULL;
    job->far = false;
    job->next_slab = 0;
    job->kept = NULL;
}

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options);

/* The job points to `region`, which this fills in. The only flag is MO_SATURATE. */
mo_status_t mo_job_init_region(mo_job_t *job, mo_region_t *region, const mo_desc_t *const descs[2],
                               const int64_t *const starts[2], const int64_t *dims, unsigned flags);

/* The checks that those make, for other calls to use. */
mo_status_t mo_check_same_dims(const mo_desc_t *dst, const mo_desc_t *src);
mo_status_t mo_check_no_self_overlap(const mo_desc_t *written);

/* Refuses an unknown type, complex to real, and a type that is only a source. */
mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src);

/* Sets the direction of scaling from the flags, and refuses types that take no scales. */
mo_status_t mo_take_scaling(mo_conversion_t *conversion, unsigned flags);

bool mo_holds_zero_point(mo_dtype_t quantized, int64_t zero_point);

static inline mo_dtype_t mo_quantized_type(const mo_conversion_t *conversion) {
    return conversion->scaling == MO_SCALING_QUANTIZE ? conversion->dst : conversion->src;
}

static inline bool mo_job_has_block_type(const mo_job_t *job) {
    return mo_dtype_is_block(job->conversion.dst) || mo_dtype_is_block(job->conversion.src);
}

static inline bool mo_job_copies_bits(const mo_job_t *job) {
    return job->conversion.dst == job->conversion.src && !job->conversion.scaling;
}

static inline int64_t mo_job_elements(const mo_job_t *job) {
    return job->region ? job->region->element_count : job->dst->element_count;
}

/* The bytes of a region's elements, or the size of a whole tensor. */
static inline size_t mo_job_bytes(const mo_job_t *job, int operand) {
    const mo_desc_t *desc = operand == MO_DST ? job->dst : job->src;
    return job->region && !desc->overlaps ? mo_desc_bytes(desc, job->region->element_count)
                                          : desc->size;
}

static inline size_t mo_job_larger_bytes(const mo_job_t *job) {
    return MO_MAX(mo_job_bytes(job, MO_DST), mo_job_bytes(job, MO_SRC));
}

static inline size_t mo_job_skipped(const mo_job_t *job, int operand) {
    return job->region ? job->region->skipped[operand] : 0;
}

mo_status_t mo_job_visit_boxes(const mo_job_t *job, mo_box_visitor_t visit, void *context);

/* Whether one tensor's layout would cut the other's block type between boxes. Such a job has no
 * plan, and goes by way of rows of f32 (run/slabs.h). */
bool mo_boxes_cut_blocks(const mo_job_t *job);

/* Whether the boxes' zeros are all the padding that the job has to write. */
bool mo_boxes_pad(const mo_job_t *job);

/* Whether the source's bytes, as they are, would serve as the destination. */
bool mo_job_is_identity(const mo_job_t *job);

/* Jobs with equal keys have the same plans. */
typedef struct {
    size_t length;
    int64_t words[2 * MO_DESC_KEY_WORDS + 3 * MO_MAX_RANK + 1];
} mo_job_key_t;

void mo_job_key(const mo_job_t *job, mo_job_key_t *key);

static inline bool mo_job_keys_equal(const mo_job_key_t *a, const mo_job_key_t *b) {
    return a->length == b->length &&
           memcmp(a->words, b->words, a->length * sizeof a->words[0]) == 0;
}

#endif
