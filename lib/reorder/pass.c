/* Choosing a box's route and tiles. */
#include "reorder/pass.h"

#include "base/checked.h"
#include "reorder/tile.h"

enum {
    TILE_BYTES = 16 << 10,
    MAX_TAKE = MO_MAX_SIDE * 4 / 5,
    LONG_RUN = 32,           /* elements that are worth a call of their own */
    UNTILED_RUN = 256,       /* bytes from which a run needs no help with the cache */
    STREAMED_RUN = 512,      /* bytes from which main memory runs at full speed */
    CACHED_SIZE = 256 << 10, /* a tensor in which whole lines may be taken in any order */
    STREAM_FROM = 8 << 20,   /* a destination that would not stay in the cache anyway */
};

/* Which steps a tile goes through. */
typedef struct {
    mo_conversion_t conversion;
    mo_dtype_t moved; /* the type that the layout changes in */
    bool converts_first, moves, converts_last, copies_out, streams;
} route_t;

typedef struct {
    route_t route;
    mo_tile_t tile;
    mo_pass_visitor_t visit;
    void *context;
} tiling_t;

static int64_t size_of(mo_dtype_t dtype) {
    return (int64_t)mo_dtype_size(dtype);
}

static bool is_packed(mo_dtype_t dtype) {
    return mo_traits[dtype].bits == 4;
}

/* Nibbles cannot be moved, and zeros must not be converted. Otherwise the narrower type is the
 * cheaper to move, provided that the conversion gets dense runs. */
static void choose_steps(tiling_t *tiling) {
    route_t *route = &tiling->route;
    const mo_nest_t *box = tiling->tile.box;
    const mo_dtype_t dst = route->conversion.dst, src = route->conversion.src;
    const bool same = dst == src && !route->conversion.scaling;
    route->moved = dst;
    route->moves = true;
    if (same && !is_packed(dst))
        return;
    if (!box->zeros && (box->count <= 1 || mo_nest_common_run(box) >= LONG_RUN)) {
        route->converts_first = true;
        route->moves = false;
    } else if (is_packed(dst) && is_packed(src)) {
        route->converts_first = route->converts_last = true;
        route->moved = same ? MO_U8 : MO_F32;
        if (same)
            route->conversion.dst = route->conversion.src = MO_U4;
    } else {
        const bool src_dense = mo_tile_dense_run(&tiling->tile, MO_SRC) >= LONG_RUN;
        const bool dst_dense = mo_tile_dense_run(&tiling->tile, MO_DST) >= LONG_RUN;
        const bool suits_first = src_dense == dst_dense ? size_of(dst) <= size_of(src) : src_dense;
        route->converts_first = is_packed(src) || box->zeros || (suits_first && !is_packed(dst));
        route->converts_last = !route->converts_first;
        route->moved = route->converts_first ? dst : src;
    }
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
        int64_t even = take + take / 4;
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

static bool emit_pass(tiling_t *tiling) {
    route_t *route = &tiling->route;
    const mo_conversion_t *whole = &route->conversion;
    const place_t end = route->copies_out ? STAGED_LIKE_DST : IN_DST;
    place_t place = IN_SRC;
    mo_pass_t pass;
    pass.step_count = 0;
    if (route->converts_first) {
        const mo_conversion_t unpack = {.dst = route->moved, .src = whole->src};
        mo_step_convert(add_step(&pass, tiling, &place, route->moves ? STAGED_LIKE_SRC : end),
                        route->converts_last ? &unpack : whole);
    }
    if (route->moves)
        mo_step_move(add_step(&pass, tiling, &place, route->converts_last ? STAGED_LIKE_DST : end),
                     mo_dtype_size(route->moved), route->streams && !route->copies_out);
    if (route->moves && place == IN_DST && pass.steps[pass.step_count - 1].thrashes) {
        route->copies_out = true;
        return emit_pass(tiling);
    }
    if (route->converts_last) {
        mo_conversion_t rest = *whole;
        rest.src = route->moved;
        mo_step_convert(add_step(&pass, tiling, &place, end), &rest);
    }
    if (route->copies_out)
        mo_step_move(add_step(&pass, tiling, &place, IN_DST), mo_dtype_size(whole->dst),
                     route->streams);
    pass.src_size = (int)size_of(whole->src);
    pass.dst_size = (int)size_of(whole->dst);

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
 * vector kernels, so it joins the last tile; MO_SCRATCH_SIZE allows for that on both sides. */
static bool cut_rests(tiling_t *tiling, int index) {
    mo_nest_t *box = tiling->tile.box;
    while (index < box->count && box->spans[index].count % tiling->tile.take[index] == 0)
        index++;
    if (index == box->count)
        return emit_pass(tiling);
    const int64_t count = box->spans[index].count, take = tiling->tile.take[index];
    const int64_t rest = count % take + (count % take <= take / 4 ? take : 0);
    box->spans[index].count = count - rest;
    bool go_on = count == rest || cut_rests(tiling, index + 1);
    mo_nest_narrow(box, index, count - rest, tiling->tile.take[index] = rest);
    go_on = go_on && cut_rests(tiling, index + 1);
    mo_nest_narrow(box, index, rest - count, count);
    tiling->tile.take[index] = take;
    return go_on;
}

bool mo_visit_passes(const mo_job_t *job, mo_nest_t *box, mo_pass_visitor_t visit, void *context) {
    tiling_t tiling;
    tiling.route = (route_t){.conversion = job->conversion};
    tiling.visit = visit;
    tiling.context = context;
    route_t *route = &tiling.route;
    if (mo_job_copies_bits(job) && is_packed(job->conversion.dst) && mo_nest_pair_nibbles(box))
        route->conversion.dst = route->conversion.src = MO_U8;
    mo_tile_init(&tiling.tile, box);
    choose_steps(&tiling);
    const int64_t dst_size = size_of(route->conversion.dst),
                  src_size = size_of(route->conversion.src);
    const bool large = job->dst->size >= STREAM_FROM && !is_packed(route->conversion.dst);
    const int64_t run = mo_nest_common_run(box) * dst_size;
    const bool one_step = route->converts_first + route->moves + route->converts_last == 1;
    if (one_step && !box->zeros && (route->moves || !large) &&
        (box->count <= 1 || run >= (job->dst->size <= CACHED_SIZE ? MO_LINE : UNTILED_RUN))) {
        route->streams = large && run >= UNTILED_RUN;
        return emit_pass(&tiling);
    }
    /* Reading and writing main memory overlap better with a smaller tile. */
    const int64_t room = TILE_BYTES / MO_MAX(MO_MAX(dst_size, src_size), size_of(route->moved));
    mo_tile_fit(&tiling.tile, (mo_tile_limits_t){{dst_size, src_size},
                                                 room,
                                                 route->moves ? MAX_TAKE : room,
                                                 large ? STREAMED_RUN : INT64_MAX});
    even_out_tile(&tiling);
    route->streams = large && mo_tile_dense_run(&tiling.tile, MO_DST) * dst_size / MO_LINE >= 2;
    route->copies_out = route->streams;
    return cut_rests(&tiling, 0);
}

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text) {
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = &pass->steps[i];
        const mo_move_t *move = &step->move;
        mo_text_add(text, "%s", i ? ", " : "");
        if (step->converts)
            mo_text_add(text, "convert %s to %s", mo_dtype_name(step->conversion.src),
                        mo_dtype_name(step->conversion.dst));
        else if (step->kind == MO_MOVE_TRANSPOSE)
            mo_text_add(text, "transpose %tdx%td", move->rows, move->columns);
        else if (step->kind == MO_MOVE_SHUFFLE)
            mo_text_add(text, "shuffle %d planes", move->inputs);
        else
            mo_text_add(text, "%s runs of %td bytes",
                        step->kind == MO_MOVE_COPY ? "copy" : "stream", move->width);
    }
}
