/* The steps of a route, for one shape of tile. */
#ifndef MO_PLAN_TILE_STEPS_H
#define MO_PLAN_TILE_STEPS_H

#include "plan/route.h"
#include "plan/step.h"

enum { MO_MAX_STEPS = 3 };

/* Returns how many there are. */
int mo_list_steps(mo_step_t steps[MO_MAX_STEPS], const mo_route_t *route, const mo_tile_t *tile,
                  int64_t max_side);

#endif
