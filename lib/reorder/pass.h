/* A pass: a loop nest over equal tiles, and the steps that take a tile from source to destination.
 * Between steps a tile lies in scratch that fits the first-level cache. */
#ifndef MO_REORDER_PASS_H
#define MO_REORDER_PASS_H

#include "reorder/job.h"
#include "reorder/step.h"

enum { MO_MAX_STEPS = 3 };

typedef struct {
    int step_count;
    mo_step_t steps[MO_MAX_STEPS];
    int dst_size, src_size; /* of an element, for the moves at either end */
    mo_nest_t tiles;
} mo_pass_t;

/* False ends the walk. */
typedef bool (*mo_pass_visitor_t)(const mo_pass_t *pass, void *context);

/* Plans one box. What is left over from whole tiles gets passes of its own. */
bool mo_visit_passes(const mo_job_t *job, mo_nest_t *box, mo_room_t room, mo_pass_visitor_t visit,
                     void *context);

#endif
