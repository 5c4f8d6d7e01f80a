/* A route: which steps the tiles of a box go through. */
#ifndef MO_PLAN_ROUTE_H
#define MO_PLAN_ROUTE_H

#include "nest/tile.h"

typedef struct {
    mo_conversion_t conversion;
    mo_dtype_t moved; /* the type that the layout changes in */
    bool converts_first, moves, converts_last;
    bool only_unpacks; /* the first conversion gives each nibble a byte, and the last does the rest
                        */
    bool copies_in;    /* the tile is first copied to scratch as it lies */
    bool copies_out;   /* the steps end in scratch, and one more copies the tile from there */
    bool direct;       /* the tile is too large for scratch */
    bool nontemporal;  /* the last step writes past the cache */
} mo_route_t;

/* Sets `moved` and the three steps, for `conversion`. The tile is still the whole box. */
void mo_route_choose(mo_route_t *route, const mo_tile_t *tile);

#endif
