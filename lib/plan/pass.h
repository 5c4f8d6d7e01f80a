/* A pass: a loop nest over equal tiles, and the steps that take a tile from source to destination.
 * Between steps a tile lies in scratch that fits the first-level cache. */
#ifndef MO_PLAN_PASS_H
#define MO_PLAN_PASS_H

#include "plan/job.h"
#include "plan/tile_steps.h"

typedef enum {
    MO_PREFETCH_NOTHING,
    MO_PREFETCH_ALONG_RUNS,
    MO_PREFETCH_NEXT_TILE
} mo_prefetching_t;

typedef struct {
    int step_count;
    mo_dtype_t dst, src; /* what `tiles` counts in */
    mo_prefetching_t prefetching;
    mo_nest_t tiles;
    mo_step_t steps[MO_MAX_STEPS];
} mo_pass_t;

/* False ends the walk. */
typedef bool (*mo_pass_visitor_t)(const mo_pass_t *pass, void *context);

/* Plans one box. What is left over from whole tiles gets passes of its own. */
bool mo_visit_passes(const mo_job_t *job, mo_nest_t *box, mo_room_t room, mo_pass_visitor_t visit,
                     void *context);

/* Only the steps in use. */
void mo_pass_copy(mo_pass_t *to, const mo_pass_t *from);

#endif
