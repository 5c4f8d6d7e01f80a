/* A tile: a part of a box that fits some room, with runs as long as can be on both sides. */
#ifndef MO_NEST_TILE_H
#define MO_NEST_TILE_H

#include "nest/nest.h"

typedef struct {
    mo_nest_t *box;
    int order[2][MO_MAX_SPANS]; /* each side's spans, innermost first */
    int64_t take[MO_MAX_SPANS]; /* the turns of each span in a tile */
} mo_tile_t;

typedef struct {
    int64_t weight[2]; /* of an element on each side; the side with the lighter run grows */
    int64_t room;      /* in elements, with the box's zeros */
    int64_t enough;    /* once both runs weigh this much, half of the room will do */
} mo_tile_limits_t;

/* `box` is simplified. The tile starts as all of it. */
void mo_tile_init(mo_tile_t *tile, mo_nest_t *box);

/* At most two spans are taken in part, beside those of which it takes one turn. */
void mo_tile_fit(mo_tile_t *tile, mo_tile_limits_t limits);

/* The elements that follow each other, either way, on one side of the tile. */
int64_t mo_tile_dense_run(const mo_tile_t *tile, int side);

/* The turns of a span that one side stores. */
static inline int64_t mo_tile_stored(const mo_tile_t *tile, int index, int side) {
    return tile->take[index] + (index == 0 && side == MO_DST ? tile->box->zeros : 0);
}

#endif
