/* A temporary buffer of scales and zero points, for a device's kernel. */
#ifndef MO_RUN_FACTORS_H
#define MO_RUN_FACTORS_H

#include "memory/memory.h"
#include "run/launches.h"

/* The kernel counts their words in 32 bits. */
enum { MO_MAX_DEVICE_FACTORS = 1 << 28 };

/* Room for `arrays` of `count` words. */
mo_status_t mo_create_factors(mo_memory_t **out, mo_device_t *device, int arrays, int64_t count);

mo_place_t mo_factor_array(const mo_memory_t *factors, int array, int64_t count);

/* mo_launch_job for one with the caller's own scales, which need not outlast the call. */
mo_status_t mo_launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                  mo_stream_t *stream);

#endif
