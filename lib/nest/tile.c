#include "nest/nest.h"

#include "base/checked.h"
#include "base/compiler.h"

/* A broadcast reads nothing new, so it counts as the outermost. */
static uint64_t source_distance(const mo_nest_loop_t *loop) {
    return (uint64_t)mo_abs(loop->stride[MO_SRC]) - 1;
}

void mo_tile_init(mo_tile_t *tile, mo_nest_t *box) {
    int *order = tile->order[MO_SRC];
    tile->box = box;
    for (int i = 0; i < box->count; i++) {
        int at = tile->order[MO_DST][i] = i;
        for (; at > 0 &&
               source_distance(&box->loops[order[at - 1]]) > source_distance(&box->loops[i]);
             at--)
            order[at] = order[at - 1];
        order[at] = i;
        tile->take[i] = box->loops[i].count;
    }
}

int64_t mo_tile_dense_run(const mo_tile_t *tile, int operand) {
    int64_t run = 1;
    for (int i = 0; i < tile->box->count &&
                    mo_abs(tile->box->loops[tile->order[operand][i]].stride[operand]) == run;
         i++)
        run *= mo_tile_stored(tile, tile->order[operand][i], operand);
    return run;
}

/* One operand of a growing tile: the weight of the loops that it has whole, and the next to grow.
 */
typedef struct {
    int64_t whole;
    int next;
    bool full;
} edge_t;

/* The weight of the run on a operand that can still grow. */
static inline int64_t reach_of(const mo_tile_t *tile, int operand, edge_t *edge) {
    for (; !edge->full && edge->next < tile->box->count; edge->next++) {
        const int index = tile->order[operand][edge->next];
        if (tile->take[index] < tile->box->loops[index].count)
            return edge->whole * tile->take[index];
        edge->whole *= mo_tile_stored(tile, index, operand);
    }
    return INT64_MAX;
}

void mo_tile_fit(mo_tile_t *tile, mo_tile_limits_t limits) {
    const mo_nest_t *box = tile->box;
    edge_t edges[2] = {{.whole = limits.weight[MO_DST]}, {.whole = limits.weight[MO_SRC]}};
    int64_t *take = tile->take, volume = box->zeros ? take[0] + box->zeros : 1;
    for (int i = box->zeros != 0; i < box->count; i++)
        take[i] = 1;
    for (;;) {
        const int64_t dst_reach = reach_of(tile, MO_DST, &edges[MO_DST]);
        const int64_t src_reach = reach_of(tile, MO_SRC, &edges[MO_SRC]);
        const int operand = src_reach < dst_reach;
        const int64_t reach = MO_MIN(dst_reach, src_reach);
        if (reach == INT64_MAX || (reach >= limits.enough && volume >= limits.room / 2))
            return;
        /* Takes are powers of two until they are whole. */
        const int index = tile->order[operand][edges[operand].next];
        const int64_t count = box->loops[index].count;
        const int64_t others = volume >> __builtin_ctzll((uint64_t)take[index]);
        int64_t grown = take[index] * (volume <= 16 ? 8 : 2);
        if (count < 2 * grown && count * others <= limits.room)
            grown = count;
        edges[operand].full = grown > count || grown * others > limits.room;
        if (!edges[operand].full) {
            take[index] = grown;
            volume = grown * others;
        }
    }
}
