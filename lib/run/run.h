/* Running passes on host memory. */
#ifndef MO_RUN_RUN_H
#define MO_RUN_RUN_H

#include "device/place.h"
#include "launch/batch.h"
#include "memory/memory.h"
#include "plan/job.h"
#include "run/scratch.h"

/* Runs a job between element types in host memory. It leaves the padding, but for the boxes' own
 * zeros. With `scratch`, it runs on this thread in that area. Otherwise it takes areas of its own,
 * and uses the threads of any `stream`. */
void mo_run_on_host(const mo_job_t *job, uint8_t *dst, const uint8_t *src, mo_scratch_t *scratch,
                    const mo_stream_t *stream);

/* The same for one box of a job, on this thread. The box counts from `dst` and `src`. */
void mo_run_box_on_host(const mo_job_t *job, mo_nest_t *box, uint8_t *dst, const uint8_t *src);

/* Jobs within one device, as launches of its kernel. */

/* Scales and zero points on the device, as in launch/arguments_code.h. */
typedef struct {
    void *buffer;
    uint32_t count;
    bool has_zero_points;
} mo_scale_table_t;

/* Each of these gives MO_UNSUPPORTED, and the reason, if the job must be staged. */

/* Queues it, and its padding. `places` are by operand, and past what the window skips. Without
 * `factors` it has at most one scale. */
mo_status_t mo_launch_job(const mo_job_t *job, const mo_place_t places[2],
                          const mo_scale_table_t *factors, void *queue);

/* Raises the extremes of the groups of its source. */
mo_status_t mo_launch_measuring(const mo_job_t *job, mo_place_t src,
                                const mo_scale_table_t *factors, mo_rule_t rule, void *queue);

/* Compiles its kernel, and launches nothing. */
mo_status_t mo_count_launches(const mo_job_t *job, mo_device_t *device, long *launches);

/* A temporary buffer of scales and zero points, for a device's kernel. */

/* The kernel counts their words in 32 bits. */
enum { MO_MAX_TABLE_GROUPS = 1 << 28 };

/* Room for `arrays` of `count` words. */
mo_status_t mo_create_factors(mo_memory_t **out, mo_device_t *device, int arrays, int64_t count);

mo_place_t mo_factor_array(const mo_memory_t *factors, int array, int64_t count);

/* mo_launch_job for one with the caller's own scales, which need not outlast the call. */
mo_status_t mo_launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                  mo_stream_t *stream);

/* Reorders in which a tensor lies where the host cannot touch it. */

/* The device that does the work between two places, which are by operand. */
static inline mo_device_t *mo_transfer_device(const mo_place_t places[2]) {
    return places[mo_device_is_host(places[MO_DST].device) ? MO_SRC : MO_DST].device;
}

/* False if there is nothing to do, or one of the driver's copies does all. */
bool mo_job_wants_kernel(const mo_job_t *job);

/* For use between mo_stream_join and mo_memory_submit, on that device. It pads too. */
mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2], mo_stream_t *stream);

/* Whether two tensors in one buffer keep out of each other's bytes. */

/* It says yes where it cannot tell quickly. */
bool mo_may_share(const mo_memory_t *a, const mo_memory_t *b, mo_sharing_t sharing);

/* Whether writing `dst` would change bytes of `src` that are yet to be read, because both map one
 * file. Their addresses do not show that. `job` may be NULL. */
bool mo_meet_in_file(const mo_job_t *job, const mo_memory_t *dst, const mo_memory_t *src);

/* Refuses both of those, and names the two by their roles. */
mo_status_t mo_require_apart(const mo_memory_t *written, const char *role, const mo_memory_t *other,
                             const char *other_role);

#endif
