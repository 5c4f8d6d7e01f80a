/* Running a checked job on two objects. */
#ifndef MO_TENSOR_COPY_H
#define MO_TENSOR_COPY_H

#include "memory/memory.h"
#include "plan/plan.h"

mo_status_t mo_job_run(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                       mo_stream_t *stream);

/* mo_reorder, into an object of the library's own or one that has not been handed out. */
mo_status_t mo_copy_tensor(mo_memory_t *dst, const mo_memory_t *src, mo_stream_t *stream);

/* Whether both objects have the same descriptor at the same place. */
bool mo_are_one_tensor(const mo_memory_t *a, const mo_memory_t *b);

/* A copy of a region between two objects, as the caller has asked for it. Arrays of two are by
 * operand. */
typedef struct {
    mo_memory_t *dst;
    const mo_memory_t *src;
    const int64_t *starts[2]; /* NULL for the origin */
    const int64_t *dims;
    unsigned flags;
    mo_stream_t *stream;
    /* If the region is all of the destination, the copy computes any tensor scale. Appending must
     * not, or a first token would set the range of all later ones. */
    bool may_compute_tensor_scale;
} mo_region_copy_t;

static inline int64_t mo_start_of(const mo_region_copy_t *copy, int operand, int dim) {
    return copy->starts[operand] ? copy->starts[operand][dim] : 0;
}

/* Copies a region's elements as they are stored. `kept` is NULL, or has plans that serve it. */
mo_status_t mo_run_region(const mo_region_copy_t *copy, const mo_kept_plans_t *kept);

/* The same for a job that has kept its plans, and objects of the job's types and rank. */
mo_status_t mo_run_planned_region(const mo_job_t *planned, const mo_region_copy_t *copy);

const mo_job_t *mo_reorder_plan_job(const mo_reorder_plan_t *plan);

static inline mo_status_t mo_copy_region(mo_memory_t *dst, const int64_t *dst_start,
                                         const mo_memory_t *src, const int64_t *src_start,
                                         const int64_t *dims, mo_stream_t *stream) {
    return mo_run_region(
        &(mo_region_copy_t){dst, src, {dst_start, src_start}, dims, 0, .stream = stream}, NULL);
}

#endif
