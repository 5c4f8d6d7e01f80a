/* The steps of a route, for one shape of tile. */
#ifndef MO_REORDER_TILE_STEPS_H
#define MO_REORDER_TILE_STEPS_H

#include "reorder/pass.h"
#include "reorder/route.h"

/* Sets all of the pass but its tiles and prefetching. */
void mo_pass_add_steps(mo_pass_t *pass, const mo_route_t *route, const mo_tile_t *tile,
                       int64_t max_side);

#endif
