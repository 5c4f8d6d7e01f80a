/* Running a checked job on two objects. */
#ifndef MO_TENSOR_COPY_H
#define MO_TENSOR_COPY_H

#include "memory/memory.h"
#include "plan/plan.h"

mo_status_t mo_job_run(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                       mo_stream_t *stream);

/* mo_reorder, into an object of the library's own or one that has not been handed out. */
mo_status_t mo_copy_tensor(mo_memory_t *dst, const mo_memory_t *src, mo_stream_t *stream);

/* Copies a region. `kept` is NULL, or has plans that serve it. */
mo_status_t mo_run_region(mo_memory_t *dst, const mo_memory_t *src, const int64_t *const starts[2],
                          const int64_t *dims, const mo_kept_plans_t *kept, mo_stream_t *stream);

/* The same for a job that has kept its plans, and objects of the job's types and rank. */
mo_status_t mo_run_planned_region(const mo_job_t *planned, mo_memory_t *dst, const mo_memory_t *src,
                                  const int64_t *const starts[2], mo_stream_t *stream);

/* mo_reorder_region, for a call that has checked the objects' use. */
static inline mo_status_t mo_copy_region(mo_memory_t *dst, const int64_t *dst_start,
                                         const mo_memory_t *src, const int64_t *src_start,
                                         const int64_t *dims, mo_stream_t *stream) {
    return mo_run_region(dst, src, (const int64_t *[]){dst_start, src_start}, dims, NULL, stream);
}

#endif
