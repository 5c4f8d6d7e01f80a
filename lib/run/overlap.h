/* Whether two tensors in one buffer keep out of each other's bytes. */
#ifndef MO_RUN_OVERLAP_H
#define MO_RUN_OVERLAP_H

#include "memory/memory.h"
#include "plan/job.h"

/* It says yes where it cannot tell quickly. */
bool mo_may_share(const mo_memory_t *a, const mo_memory_t *b, mo_sharing_t sharing);

/* Whether writing `dst` would change bytes of `src` that are yet to be read, because both map one
 * file. Their addresses do not show that. `job` may be NULL. */
bool mo_meet_in_file(const mo_job_t *job, const mo_memory_t *dst, const mo_memory_t *src);

/* Refuses both of those, and names the two by their roles. */
mo_status_t mo_require_apart(const mo_memory_t *written, const char *role, const mo_memory_t *other,
                             const char *other_role);

#endif
