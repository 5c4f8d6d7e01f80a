/* Running a quantisation. A bundle is a slab of whole groups, so it gets its scales and is then
 * converted, while it is still in the cache. One that is too large for a worker takes several
 * slabs. */
#ifndef MO_QUANT_BUNDLES_H
#define MO_QUANT_BUNDLES_H

#include "memory/object.h"
#include "quant/quant_job.h"
#include "run/slabs.h"

/* The tensor is not empty. */
void mo_plan_bundles(mo_grid_t *bundles, const mo_quant_job_t *job, int64_t capacity);

/* It does not pad. */
mo_status_t mo_run_bundles(const mo_quant_job_t *job, const mo_grid_t *bundles,
                           mo_memory_t *const objects[MO_QUANT_OPERANDS],
                           const mo_workers_t *workers);

#endif
