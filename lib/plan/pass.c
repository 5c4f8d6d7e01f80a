/* Cutting a box into tiles. */
#include "plan/pass.h"

#include "base/checked.h"
#include "base/compiler.h"
#include "base/isa.h"
#include "base/units.h"
#include "kernels/dispatch.h"
#include "nest/nest.h"

#include <string.h>

/* In bytes. */
enum {
    UNTILED_RUN = 256,       /* a run that needs no help with the cache */
    FULL_SPEED_RUN = 512,    /* one that is written past the cache at full speed */
    PREFETCHED_RUN = 8192,   /* one that is long enough to prefetch along */
    BAND = 4096,             /* one that makes full use of a page */
    CACHED_SIZE = 256 << 10, /* a tensor in which whole lines may be taken in any order */
};

typedef struct {
    mo_route_t route;
    mo_tile_t tile;
    mo_room_t room;
    mo_prefetching_t prefetching;
    mo_pass_visitor_t visit;
    void *context;
} tiling_t;

static int64_t size_of(mo_dtype_t dtype) {
    return (int64_t)mo_dtype_size(dtype);
}

/* Tiles that divide a loop leave no rest to come back for. Along a dense one they keep to whole
 * vectors. */
static void even_out_tile(tiling_t *tiling) {
    for (int i = 0; i < tiling->tile.box->count; i++) {
        const mo_nest_loop_t *loop = &tiling->tile.box->loops[i];
        const int64_t take = tiling->tile.take[i];
        const int64_t grain = loop->stride[MO_DST] == 1 || loop->stride[MO_SRC] == 1 ? 16 : 1;
        if (take == loop->count || loop->count % take == 0 || take < 4 * grain)
            continue;
        const int64_t step = MO_MAX(grain, take / 16);
        int64_t even = MO_STRETCHED(take);
        while (even >= take / 2 && loop->count % even)
            even -= step;
        tiling->tile.take[i] = even >= take / 2 ? even : take;
    }
}

__attribute__((unused)) static bool tile_fits_scratch(const tiling_t *tiling) {
    int64_t bytes = MO_MAX(size_of(tiling->route.moved), size_of(tiling->route.conversion.dst));
    for (int i = 0; i < tiling->tile.box->count; i++)
        bytes *= mo_tile_stored(&tiling->tile, i, MO_DST);
    return bytes <= MO_STRETCHED(MO_STRETCHED(tiling->room.tile_bytes));
}

/* Tiles go in the destination's order, so each would read from pages that the last did not. In
 * bands they first go a little way along the source. */
static bool visit_in_bands(const tiling_t *tiling, mo_pass_t *pass) {
    mo_nest_t *tiles = &pass->tiles;
    int along = 0;
    for (int i = 1; i < tiles->count; i++)
        if (mo_abs(tiles->loops[i].stride[MO_SRC]) < mo_abs(tiles->loops[along].stride[MO_SRC]))
            along = i;
    const int64_t run = along ? mo_abs(tiles->loops[along].stride[MO_SRC]) * size_of(pass->src) : 0;
    if (run == 0 || run > BAND / 2 || tiles->count == MO_MAX_LOOPS)
        return tiling->visit(pass, tiling->context);
    const mo_nest_loop_t loop = tiles->loops[along];
    const int64_t bands = mo_ceil_div(loop.count, BAND / run), width = loop.count / bands,
                  wider = loop.count % bands;
    memmove(&tiles->loops[1], &tiles->loops[0], (size_t)tiles->count++ * sizeof loop);
    mo_nest_loop_t *band = &tiles->loops[0], *across = &tiles->loops[along + 1];
    *band = loop;
    for (int extra = wider > 0; extra >= 0; extra--) {
        band->count = width + extra;
        across->count = extra ? wider : bands - wider;
        for (int k = 0; k < MO_OPERANDS; k++)
            across->stride[k] = across->count > 1 ? loop.stride[k] * band->count : 0;
        if (!tiling->visit(pass, tiling->context))
            return false;
        for (int k = 0; extra && k < MO_OPERANDS; k++)
            tiles->at[k] += loop.stride[k] * band->count * across->count;
    }
    return true;
}

/* Not inlined, so that a pass is on the stack once, however deep the cutting goes. */
static MO_NOINLINE bool emit_pass(const tiling_t *tiling) {
    mo_pass_t pass;
    pass.dst = tiling->route.conversion.dst;
    pass.src = tiling->route.conversion.src;
    pass.step_count =
        mo_list_steps(pass.steps, &tiling->route, &tiling->tile, tiling->room.max_side);
    MO_ASSERT(pass.step_count == 1 || tile_fits_scratch(tiling));
    pass.prefetching = tiling->prefetching;
    mo_nest_copy(&pass.tiles, tiling->tile.box);
    pass.tiles.zeros = 0;
    for (int i = 0; i < pass.tiles.count; i++) {
        mo_nest_loop_t *loop = &pass.tiles.loops[i];
        /* NOLINTNEXTLINE(*DivideZero): a take is never 0 */
        loop->count /= tiling->tile.take[i];
        for (int k = 0; k < MO_OPERANDS && loop->count > 1; k++)
            loop->stride[k] *= tiling->tile.take[i];
    }
    mo_nest_simplify(&pass.tiles);
    return tiling->prefetching == MO_PREFETCH_NEXT_TILE ? visit_in_bands(tiling, &pass)
                                                        : tiling->visit(&pass, tiling->context);
}

/* The turns at a loop's end that get a pass of their own. A sliver would be too thin for the vector
 * kernels, so it joins the last tile. A take that is too long for a move's tables is cut to a round
 * number, which the move can split again. */
static int64_t rest_of(const tiling_t *tiling, int64_t count, int64_t *take) {
    const int64_t max_side = tiling->room.max_side, round = max_side / 5;
    if (tiling->route.moves && *take > max_side && *take % round &&
        mo_nest_common_run(tiling->tile.box) < MO_LANE)
        *take -= *take % round + (*take == count && *take % round < round / 2 ? round : 0);
    const int64_t rest = count % *take;
    const bool joins = rest && rest <= *take / MO_STRETCH && *take + rest <= max_side;
    return rest + (joins ? *take : 0);
}

/* Splits each loop from `index` on into whole tiles and a rest. */
static bool cut_rests(tiling_t *tiling, int index) {
    mo_nest_t *box = tiling->tile.box;
    int64_t *take = tiling->tile.take, rest = 0, wanted = 0;
    for (; index < box->count; index++) {
        wanted = take[index];
        if (wanted > 1 && (rest = rest_of(tiling, box->loops[index].count, &take[index])))
            break;
    }
    if (index == box->count)
        return emit_pass(tiling);
    const int64_t count = box->loops[index].count;
    box->loops[index].count = count - rest;
    bool go_on = count == rest || cut_rests(tiling, index + 1);
    mo_nest_narrow(box, index, count - rest, take[index] = rest);
    go_on = go_on && cut_rests(tiling, index);
    mo_nest_narrow(box, index, rest - count, count);
    take[index] = wanted;
    return go_on;
}

/* One step can take runs as they come. It still loops over only so many loops. */
static bool emit_untiled(tiling_t *tiling) {
    for (int i = MO_MAX_TILE_LOOPS; i < tiling->tile.box->count; i++)
        tiling->tile.take[i] = 1;
    return emit_pass(tiling);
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

    const size_t dst_bytes = mo_job_bytes(job, MO_DST);
    const mo_cache_thresholds_t thresholds = mo_cache_thresholds();
    const int64_t dst_size = size_of(route->conversion.dst),
                  src_size = size_of(route->conversion.src);
    const bool large =
        dst_bytes >= thresholds.nontemporal_from && !mo_dtype_is_packed(route->conversion.dst);
    const bool far =
        job->far || dst_bytes / 2 + mo_job_bytes(job, MO_SRC) / 2 >= thresholds.prefetch_from / 2;
    const int64_t run = mo_nest_common_run(box) * dst_size;
    const int64_t long_run = far && !large              ? PREFETCHED_RUN
                             : dst_bytes <= CACHED_SIZE ? MO_CACHE_LINE
                                                        : UNTILED_RUN;
    const bool one_step = route->converts_first + route->moves + route->converts_last == 1;
    if (one_step && !box->zeros && (route->moves || !large) &&
        (run >= long_run || (box->count <= 1 && !route->moves))) {
        route->nontemporal = large && run >= UNTILED_RUN;
        tiling.prefetching =
            far && run >= PREFETCHED_RUN ? MO_PREFETCH_ALONG_RUNS : MO_PREFETCH_NOTHING;
        return emit_untiled(&tiling);
    }
    /* Reading main memory and writing past the cache overlap better with a smaller tile. */
    const mo_kernels_t *kernels = mo_kernels();
    int64_t bytes = MO_MIN(room.tile_bytes, kernels->tile_bytes);
    /* A kernel that touches each line once needs neither scratch nor the first-level cache. */
    route->direct = one_step && route->moves && far && !large && kernels->whole_line_width &&
                    dst_size >= kernels->whole_line_width;
    bytes *= route->direct ? MO_DIRECT_TILES : 1;
    mo_tile_fit(&tiling.tile, (mo_tile_limits_t){{dst_size, src_size},
                                                 bytes / MO_MAX(dst_size, src_size),
                                                 large ? FULL_SPEED_RUN : INT64_MAX});
    even_out_tile(&tiling);
    route->nontemporal = large && !route->only_unpacks && /* which leaves no step to copy out */
                         mo_tile_dense_run(&tiling.tile, MO_DST) * dst_size / MO_CACHE_LINE >= 2;
    route->copies_out = route->nontemporal;
    tiling.prefetching = far ? MO_PREFETCH_NEXT_TILE : MO_PREFETCH_NOTHING;
    return cut_rests(&tiling, 0);
}

void mo_pass_copy(mo_pass_t *to, const mo_pass_t *from) {
    memcpy(to, from, offsetof(mo_pass_t, tiles));
    mo_nest_copy(&to->tiles, &from->tiles);
    for (int i = 0; i < from->step_count; i++)
        memcpy(&to->steps[i], &from->steps[i],
               offsetof(mo_step_t, loops) +
                   (size_t)from->steps[i].loop_count * sizeof(mo_nest_loop_t));
}

static void describe_move(const mo_move_step_t *step, mo_text_t *text) {
    const mo_move_t *move = &step->move;
    if (step->kind == MO_MOVE_TRANSPOSE)
        mo_text_add(text, "transpose %tdx%td", move->rows, move->columns);
    else if (step->kind == MO_MOVE_SHUFFLE)
        mo_text_add(text, "shuffle %d lanes into %d", step->shuffle.inputs, step->shuffle.outputs);
    else
        mo_text_add(text, "copy runs of %td bytes%s", move->width,
                    step->kind == MO_MOVE_COPY ? "" : " past the cache");
}

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text) {
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = &pass->steps[i];
        const mo_conversion_t *conversion = &step->converting.conversion;
        mo_text_add(text, "%s", i ? ", " : "");
        if (!step->converts)
            describe_move(&step->moving, text);
        else if (conversion->only_packs)
            mo_text_add(text, "pack");
        else
            mo_text_add(text, "convert %s to %s", mo_dtype_name(conversion->src),
                        mo_dtype_name(conversion->dst));
    }
}
