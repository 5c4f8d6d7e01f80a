/* Cutting a box into tiles, and laying a tile out for each of its steps. */
#include "reorder/pass.h"

#include "base/checked.h"
#include "base/compiler.h"
#include "reorder/nibbles.h"
#include "reorder/route.h"

enum {
    UNTILED_RUN = 256,          /* bytes from which a run needs no help with the cache */
    FULL_SPEED_RUN = 512,       /* bytes from which main memory runs at full speed */
    CACHED_SIZE = 256 << 10,    /* a tensor in which whole lines may be taken in any order */
    NONTEMPORAL_FROM = 8 << 20, /* a destination that would not stay in the cache anyway */
};

typedef struct {
    mo_route_t route;
    mo_tile_t tile;
    mo_room_t room;
    mo_pass_visitor_t visit;
    void *context;
} tiling_t;

static int64_t size_of(mo_dtype_t dtype) {
    return (int64_t)mo_dtype_size(dtype);
}

/* Tiles that divide a span leave no rest to come back for. Along a dense one they keep to whole
 * vectors. */
static void even_out_tile(tiling_t *tiling) {
    for (int i = 0; i < tiling->tile.box->count; i++) {
        const mo_span_t *span = &tiling->tile.box->spans[i];
        const int64_t take = tiling->tile.take[i];
        const int64_t grain = span->stride[MO_DST] == 1 || span->stride[MO_SRC] == 1 ? 16 : 1;
        if (take == span->count || span->count % take == 0 || take < 4 * grain)
            continue;
        const int64_t step = MO_MAX(grain, take / 16);
        int64_t even = MO_STRETCHED(take);
        while (even >= take / 2 && span->count % even)
            even -= step;
        tiling->tile.take[i] = even >= take / 2 ? even : take;
    }
}

typedef enum { IN_DST, IN_SRC, STAGED_LIKE_DST, STAGED_LIKE_SRC } place_t;

/* Sets an operand's strides to those of the tile in one of its places. */
static void lay_out(const tiling_t *tiling, place_t place, mo_nest_t *nest, int operand) {
    const int side = place == IN_SRC || place == STAGED_LIKE_SRC;
    int64_t dense = 1;
    for (int i = 0; i < nest->count; i++) {
        const int index = tiling->tile.order[side][i];
        nest->spans[index].stride[operand] =
            place < STAGED_LIKE_DST ? tiling->tile.box->spans[index].stride[side] : dense;
        dense *= mo_tile_stored(&tiling->tile, index, side);
    }
}

static mo_step_t *add_step(mo_pass_t *pass, const tiling_t *tiling, place_t *from, place_t to) {
    MO_ASSERT(pass->step_count < MO_MAX_STEPS);
    mo_step_t *step = &pass->steps[pass->step_count++];
    mo_nest_t *nest = &step->around;
    const mo_nest_t *box = tiling->tile.box;
    nest->count = box->count;
    nest->at[MO_DST] = nest->at[MO_SRC] = nest->at[MO_SCALE] = nest->zeros = 0;
    for (int i = 0; i < nest->count; i++) {
        nest->spans[i].count = tiling->tile.take[i];
        nest->spans[i].stride[MO_SCALE] = box->spans[i].stride[MO_SCALE];
    }
    lay_out(tiling, *from, nest, MO_SRC);
    lay_out(tiling, to, nest, MO_DST);
    if (box->zeros && *from == STAGED_LIKE_DST)
        nest->spans[0].count += box->zeros;
    else if (to != STAGED_LIKE_SRC)
        nest->zeros = box->zeros;
    *from = to;
    return step;
}

static inline bool tile_fits_scratch(const tiling_t *tiling) {
    int64_t bytes = MO_MAX(size_of(tiling->route.moved), size_of(tiling->route.conversion.dst));
    for (int i = 0; i < tiling->tile.box->count; i++)
        bytes *= mo_tile_stored(&tiling->tile, i, MO_DST);
    return bytes <= MO_STRETCHED(MO_STRETCHED(tiling->room.tile_bytes));
}

static void add_steps(mo_pass_t *pass, tiling_t *tiling) {
    mo_route_t *route = &tiling->route;
    const mo_conversion_t *whole = &route->conversion;
    const place_t end = route->copies_out ? STAGED_LIKE_DST : IN_DST;
    place_t place = IN_SRC;
    pass->step_count = 0;
    if (route->converts_first) {
        const mo_conversion_t unpack = {.dst = route->moved, .src = whole->src};
        mo_step_convert(add_step(pass, tiling, &place, route->moves ? STAGED_LIKE_SRC : end),
                        route->converts_last ? &unpack : whole);
    }
    if (route->moves)
        mo_step_move(add_step(pass, tiling, &place, route->converts_last ? STAGED_LIKE_DST : end),
                     mo_dtype_size(route->moved), route->nontemporal && !route->copies_out,
                     tiling->room.max_side);
    if (route->moves && place == IN_DST && pass->steps[pass->step_count - 1].thrashes) {
        route->copies_out = true;
        add_steps(pass, tiling);
        return;
    }
    if (route->converts_last) {
        mo_conversion_t rest = *whole;
        rest.src = route->moved;
        mo_step_convert(add_step(pass, tiling, &place, end), &rest);
    }
    if (route->copies_out)
        mo_step_move(add_step(pass, tiling, &place, IN_DST), mo_dtype_size(whole->dst),
                     route->nontemporal, tiling->room.max_side);
    pass->src_size = (int)size_of(whole->src);
    pass->dst_size = (int)size_of(whole->dst);
}

/* Not inlined, so that a pass is on the stack once, however deep the cutting goes. */
static MO_NOINLINE bool emit_pass(tiling_t *tiling) {
    mo_pass_t pass;
    add_steps(&pass, tiling);
    MO_ASSERT(pass.step_count == 1 || tile_fits_scratch(tiling));
    mo_nest_copy(&pass.tiles, tiling->tile.box);
    pass.tiles.zeros = 0;
    for (int i = 0; i < pass.tiles.count; i++) {
        mo_span_t *span = &pass.tiles.spans[i];
        span->count /= tiling->tile.take[i];
        for (int k = 0; k < MO_OPERANDS && span->count > 1; k++)
            span->stride[k] *= tiling->tile.take[i];
    }
    mo_nest_simplify(&pass.tiles);
    return tiling->visit(&pass, tiling->context);
}

/* Splits each span from `index` on into whole tiles and a rest. A sliver would be too thin for the
 * vector kernels, so it joins the last tile. */
static bool cut_rests(tiling_t *tiling, int index) {
    mo_nest_t *box = tiling->tile.box;
    while (index < box->count && box->spans[index].count % tiling->tile.take[index] == 0)
        index++;
    if (index == box->count)
        return emit_pass(tiling);
    const int64_t count = box->spans[index].count, take = tiling->tile.take[index];
    const int64_t rest = count % take + (count % take <= take / MO_STRETCH ? take : 0);
    box->spans[index].count = count - rest;
    bool go_on = count == rest || cut_rests(tiling, index + 1);
    mo_nest_narrow(box, index, count - rest, tiling->tile.take[index] = rest);
    go_on = go_on && cut_rests(tiling, index + 1);
    mo_nest_narrow(box, index, rest - count, count);
    tiling->tile.take[index] = take;
    return go_on;
}

bool mo_visit_passes(const mo_job_t *job, mo_nest_t *box, mo_room_t room, mo_pass_visitor_t visit,
                     void *context) {
    tiling_t tiling;
    tiling.route = (mo_route_t){.conversion = job->conversion};
    tiling.room = room;
    tiling.visit = visit;
    tiling.context = context;
    mo_route_t *route = &tiling.route;
    if (mo_job_copies_bits(job) && mo_dtype_is_packed(job->conversion.dst) &&
        mo_nest_pair_nibbles(box))
        route->conversion.dst = route->conversion.src = MO_U8;
    mo_tile_init(&tiling.tile, box);
    mo_route_choose(route, &tiling.tile);
    const int64_t dst_size = size_of(route->conversion.dst),
                  src_size = size_of(route->conversion.src);
    const bool large =
        job->dst->size >= NONTEMPORAL_FROM && !mo_dtype_is_packed(route->conversion.dst);
    const int64_t run = mo_nest_common_run(box) * dst_size;
    const bool one_step = route->converts_first + route->moves + route->converts_last == 1;
    if (one_step && !box->zeros && (route->moves || !large) &&
        (box->count <= 1 || run >= (job->dst->size <= CACHED_SIZE ? MO_CACHE_LINE : UNTILED_RUN))) {
        route->nontemporal = large && run >= UNTILED_RUN;
        return emit_pass(&tiling);
    }
    /* Reading and writing main memory overlap better with a smaller tile. */
    const int64_t longest = room.max_side * MO_STRETCH / (MO_STRETCH + 1);
    const int64_t elements =
        room.tile_bytes / MO_MAX(MO_MAX(dst_size, src_size), size_of(route->moved));
    mo_tile_fit(&tiling.tile, (mo_tile_limits_t){{dst_size, src_size},
                                                 elements,
                                                 route->moves ? longest : elements,
                                                 large ? FULL_SPEED_RUN : INT64_MAX});
    even_out_tile(&tiling);
    route->nontemporal =
        large && mo_tile_dense_run(&tiling.tile, MO_DST) * dst_size / MO_CACHE_LINE >= 2;
    route->copies_out = route->nontemporal;
    return cut_rests(&tiling, 0);
}
