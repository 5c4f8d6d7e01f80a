/* Reorders in which a tensor lies where the host cannot touch it. */
#ifndef MO_REORDER_TRANSFER_H
#define MO_REORDER_TRANSFER_H

#include "memory/memory.h"
#include "reorder/job.h"

/* It pads too. */
mo_status_t mo_transfer(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                        mo_stream_t *stream);

#endif
