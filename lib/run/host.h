/* Running a job on host memory, on a stream's threads. */
#ifndef MO_RUN_HOST_H
#define MO_RUN_HOST_H

#include "plan/pass.h"

/* Passes worked out beforehand. With none, they are worked out as the job runs. */
typedef struct {
    int count;
    mo_pass_t *passes;
} mo_passes_t;

/* `stream` may be NULL. The padding is left, but for the boxes' own zeros. */
void mo_job_run_on_host(const mo_job_t *job, mo_passes_t ready, uint8_t *dst, const uint8_t *src,
                        const mo_stream_t *stream);

#endif
