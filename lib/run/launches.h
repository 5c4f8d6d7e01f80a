/* Jobs within one device, as launches of its kernel. */
#ifndef MO_RUN_LAUNCHES_H
#define MO_RUN_LAUNCHES_H

#include "launch/batch.h"
#include "device/place.h"
#include "plan/job.h"

/* Scales and zero points on the device, as in launch/arguments_code.h. */
typedef struct {
    void *buffer;
    uint32_t count;
    bool has_zero_points;
} mo_device_factors_t;

/* Each of these gives MO_UNSUPPORTED, and the reason, if the job must be staged. */

/* Queues it, and its padding. `places` are by operand, and past what the window skips. Without
 * `factors` it has at most one scale. */
mo_status_t mo_launch_job(const mo_job_t *job, const mo_place_t places[2],
                          const mo_device_factors_t *factors, void *queue);

/* Raises the extremes of the groups of its source. */
mo_status_t mo_launch_measuring(const mo_job_t *job, mo_place_t src,
                                const mo_device_factors_t *factors, mo_rule_t rule, void *queue);

/* Compiles its kernel, and launches nothing. */
mo_status_t mo_count_launches(const mo_job_t *job, mo_device_t *device, long *launches);

#endif
