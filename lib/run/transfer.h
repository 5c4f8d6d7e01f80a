/* Reorders in which a tensor lies where the host cannot touch it. */
#ifndef MO_RUN_TRANSFER_H
#define MO_RUN_TRANSFER_H

#include "memory/memory.h"
#include "plan/job.h"

/* The device that does the work between two places, which are by operand. */
static inline mo_device_t *mo_transfer_device(const mo_place_t places[2]) {
    return places[mo_device_is_host(places[MO_DST].device) ? MO_SRC : MO_DST].device;
}

/* False if there is nothing to do, or one of the driver's copies does all. */
bool mo_job_wants_kernel(const mo_job_t *job);

/* For use between mo_stream_join and mo_memory_submit, on that device. It pads too. */
mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2], mo_stream_t *stream);

#endif
