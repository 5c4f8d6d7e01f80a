/* Copying a region of one tensor into another. */
#ifndef MO_TENSOR_REGION_H
#define MO_TENSOR_REGION_H

#include "tensor/reorder.h"

/* `ready` is used if the job turns out to have `key`, which may be NULL. */
mo_status_t mo_run_region(mo_memory_t *dst, const mo_memory_t *src, const int64_t *const starts[2],
                          const int64_t *dims, const mo_job_key_t *key, mo_passes_t ready,
                          mo_stream_t *stream);

/* mo_reorder_region, for a call that has checked the objects' use. */
static inline mo_status_t mo_copy_region(mo_memory_t *dst, const int64_t *dst_start,
                                         const mo_memory_t *src, const int64_t *src_start,
                                         const int64_t *dims, mo_stream_t *stream) {
    return mo_run_region(dst, src, (const int64_t *[]){dst_start, src_start}, dims, NULL,
                         (mo_passes_t){0}, stream);
}

#endif
