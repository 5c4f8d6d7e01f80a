#include "nest/nest.h"

#include "base/checked.h"
#include "base/compiler.h"

/* A stride of 0 reads nothing new, so it wraps round to count as the outermost. */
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
        tile->grain[i] = 1;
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

/* How far a growing tile has come along one tensor. */
typedef struct {
    int64_t whole; /* the weight of the run over the loops that the tile has whole */
    int next;      /* where in the tensor's order the loop to grow is */
    bool full;     /* that loop cannot grow */
} edge_t;

/* The weight of a tensor's run, or INT64_MAX if the run cannot grow. */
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
    edge_t edges[2] = {{limits.weight[MO_DST], .full = !limits.weight[MO_DST]},
                       {limits.weight[MO_SRC], .full = !limits.weight[MO_SRC]}};
    int64_t *take = tile->take, volume = box->zeros ? take[0] + box->zeros : 1;
    for (int i = box->zeros != 0; i < box->count; i++)
        volume *= take[i] = tile->grain[i];
    for (;;) {
        const int64_t dst_reach = reach_of(tile, MO_DST, &edges[MO_DST]);
        const int64_t src_reach = reach_of(tile, MO_SRC, &edges[MO_SRC]);
        const int operand = src_reach < dst_reach;
        const int64_t reach = MO_MIN(dst_reach, src_reach);
        if (reach == INT64_MAX || (reach >= limits.enough && volume >= limits.room / 2))
            return;
        /* Takes are powers of two until they are whole. A tiny tile grows in larger steps. */
        const int index = tile->order[operand][edges[operand].next];
        const int64_t count = box->loops[index].count;
        const int64_t others = volume >> __builtin_ctzll((uint64_t)take[index]);
        int64_t grown = take[index] * (volume <= MO_MIN(16, limits.room / 64) ? 8 : 2);
        if (count < 2 * grown && count * others <= limits.room)
            grown = count;
        edges[operand].full = grown > count || grown * others > limits.room;
        if (!edges[operand].full) {
            take[index] = grown;
            volume = grown * others;
        }
    }
}

int64_t mo_tile_count(const mo_tile_t *tile) {
    int64_t count = 1;
    for (int i = 0; i < tile->box->count; i++)
        count *= mo_ceil_div(tile->box->loops[i].count, tile->take[i]);
    return count;
}

void mo_tile_select(mo_nest_t *part, const mo_tile_t *tile, int64_t index) {
    mo_nest_copy(part, tile->box);
    for (int i = 0; i < part->count; i++) {
        const int64_t count = part->loops[i].count, take = tile->take[i],
                      across = mo_ceil_div(count, take), first = index % across * take;
        mo_nest_narrow(part, i, first, MO_MIN(take, count - first));
        index /= across;
    }
}

mo_share_t mo_share_of(int64_t tiles, int task, int tasks) {
    return (mo_share_t){mo_share_start(tiles, task, tasks), mo_share_start(tiles, task + 1, tasks)};
}
