/* Running a checked job on two objects. */
#ifndef MO_TENSOR_REORDER_H
#define MO_TENSOR_REORDER_H

#include "memory/memory.h"
#include "run/host.h"

mo_status_t mo_job_run(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                       const mo_memory_t *src, mo_stream_t *stream);

/* For objects that have buffers, of which the job reads no byte that it writes. */
mo_status_t mo_job_run_apart(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                             const mo_memory_t *src, mo_stream_t *stream);

/* The same where the job reads no element that it writes, but 4-bit ones may share bytes. */
mo_status_t mo_job_run_interleaved(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                                   const mo_memory_t *src, mo_stream_t *stream);

/* mo_reorder, into an object of the library's own or one that has not been handed out. */
mo_status_t mo_copy_tensor(mo_memory_t *dst, const mo_memory_t *src, mo_stream_t *stream);

#endif
