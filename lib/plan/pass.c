/* Cutting a box into tiles, and so into passes. */
#include "plan/pass.h"

#include "base/isa.h"
#include "base/units.h"
#include "kernels/dispatch.h"

/* These are in bytes, but for the last. */
enum {
    UNTILED_RUN = 256,       /* a run this long needs no help with the cache */
    FULL_SPEED_RUN = 512,    /* a run this long is written past the cache at full speed */
    PREFETCHED_RUN = 8192,   /* a run this long is worth prefetching along */
    BAND = 4096,             /* a run this long makes full use of a page */
    CACHED_SIZE = 256 << 10, /* in a tensor this small, whole lines may be taken in any order */
    SHARED_FROM = 512 << 10, /* a job this large may be shared among threads */
    LEAST_SHARE = 64 << 10,  /* a smaller tile would not pay for starting its kernel */
    MOST_SHARES = 256
};

/* A tile that needs no scratch is this many times as large as one that does. */
enum { DIRECT_TILES = 4 };

typedef struct {
    mo_plan_draft_t *draft;
    mo_route_t route;
    mo_tile_t tile;
    mo_prefetching_t prefetching;
} tiling_t;

static int64_t size_of(mo_dtype_t dtype) {
    return (int64_t)mo_dtype_size(dtype);
}

/* Tiles that divide a loop leave no rest to come back for. Along a dense loop they keep to whole
 * vectors. */
static void even_out_tile(mo_tile_t *tile) {
    for (int i = 0; i < tile->box->count; i++) {
        const mo_nest_loop_t *loop = &tile->box->loops[i];
        const int64_t take = tile->take[i];
        const bool is_dense = loop->stride[MO_DST] == 1 || loop->stride[MO_SRC] == 1;
        const int64_t grain = MO_MAX(is_dense ? 16 : 1, tile->grain[i]);
        if (take == loop->count || loop->count % take == 0 || take < 4 * grain)
            continue;
        const int64_t step = MO_MAX(grain, take / 16);
        int64_t even = MO_STRETCHED(take);
        while (even >= take / 2 && loop->count % even)
            even -= step;
        tile->take[i] = even >= take / 2 ? even : take;
    }
}

/* The bytes that an element takes in scratch, where a block type's is an f32. */
static int64_t size_in_scratch(mo_dtype_t dtype) {
    return mo_dtype_is_block(dtype) ? (int64_t)sizeof(float) : size_of(dtype);
}

static int64_t widest_of(const mo_conversion_t *conversion) {
    return MO_MAX(size_in_scratch(conversion->dst), size_in_scratch(conversion->src));
}

__attribute__((unused)) static bool tile_fits_scratch(const tiling_t *tiling) {
    int64_t bytes = widest_of(&tiling->route.conversion);
    for (int i = 0; i < tiling->tile.box->count; i++)
        bytes *= mo_tile_stored(&tiling->tile, i, MO_DST);
    return bytes <= MO_STRETCHED(MO_STRETCHED(MO_TILE_BYTES));
}

static mo_status_t add_pass(mo_plan_draft_t *draft, mo_pass_t *pass) {
    pass->tile_count = 1;
    for (int i = 0; i < pass->tiles.count; i++)
        pass->tile_count *= pass->tiles.loops[i].count;
    memcpy(pass->arrays, draft->arrays, sizeof pass->arrays);
    const mo_step_t *step = &pass->steps[0];
    pass->is_one_call =
        !pass->arrays[MO_DST] && !pass->arrays[MO_SRC] && pass->tile_count == 1 &&
        pass->step_count == 1 && !step->loop_count && pass->prefetching == MO_PREFETCH_NOTHING &&
        (step->converts ? step->converting.work.chain.count <= 1 && !step->converting.spread_count
                        : step->moving.kind == MO_MOVE_COPY && !step->moving.zeros);
    return mo_plan_add(draft, pass);
}

/* Tiles go in the destination's order, so each would read from pages that the last did not. A band
 * is the tiles that cover about one page of the source, and each band runs to its end before the
 * next. Bands of two widths make two passes. */
static mo_status_t add_in_bands(mo_plan_draft_t *draft, mo_pass_t *pass) {
    mo_nest_t *tiles = &pass->tiles;
    int along = 0;
    for (int i = 1; i < tiles->count; i++)
        if (mo_abs(tiles->loops[i].stride[MO_SRC]) < mo_abs(tiles->loops[along].stride[MO_SRC]))
            along = i;
    const int64_t run = along ? mo_abs(tiles->loops[along].stride[MO_SRC]) * size_of(pass->src) : 0;
    if (run == 0 || run > BAND / 2 || tiles->count == MO_MAX_LOOPS)
        return add_pass(draft, pass);
    const mo_nest_loop_t loop = tiles->loops[along];
    const int64_t bands = mo_ceil_div(loop.count, BAND / run), width = loop.count / bands,
                  wider = loop.count % bands;
    mo_nest_push_inner(tiles, loop);
    mo_nest_loop_t *band = &tiles->loops[0], *across = &tiles->loops[along + 1];
    for (int extra = wider > 0; extra >= 0; extra--) {
        band->count = width + extra;
        across->count = extra ? wider : bands - wider;
        for (int k = 0; k < MO_OPERANDS; k++)
            across->stride[k] = across->count > 1 ? loop.stride[k] * band->count : 0;
        MO_TRY(add_pass(draft, pass));
        for (int k = 0; extra && k < MO_OPERANDS; k++)
            tiles->at[k] += loop.stride[k] * band->count * across->count;
    }
    return MO_OK;
}

/* The tile divides the box. This is not inlined, so that a pass is on the stack only once, however
 * deep the cutting goes. */
static MO_NOINLINE mo_status_t make_pass(const tiling_t *tiling) {
    const mo_tile_t *tile = &tiling->tile;
    mo_pass_t pass;
    mo_list_steps(&pass, &tiling->route, tile);
    MO_ASSERT(pass.step_count == 1 || tile_fits_scratch(tiling));
    pass.size = offsetof(mo_pass_t, steps) + (size_t)pass.step_count * sizeof pass.steps[0];
    pass.dst = tiling->route.conversion.dst;
    pass.src = tiling->route.conversion.src;
    pass.prefetching = tiling->prefetching;
    pass.splits_bytes =
        mo_dtype_is_packed(pass.dst) &&
        (!mo_nest_has_whole_bytes(tile->box, MO_DST) || mo_tile_stored(tile, 0, MO_DST) % 2);
    mo_nest_copy(&pass.tiles, tile->box);
    pass.tiles.zeros = 0;
    for (int i = 0; i < pass.tiles.count; i++) {
        mo_nest_loop_t *loop = &pass.tiles.loops[i];
        /* NOLINTNEXTLINE(*DivideZero): a take is never 0 */
        loop->count /= tile->take[i];
        for (int k = 0; k < MO_OPERANDS && loop->count > 1; k++)
            loop->stride[k] *= tile->take[i];
    }
    mo_nest_simplify(&pass.tiles);
    return (pass.prefetching >= MO_PREFETCH_NEXT_TILE ? add_in_bands : add_pass)(tiling->draft,
                                                                                 &pass);
}

/* Returns how many turns at a loop's end get a pass of their own. A remainder that is too thin for
 * the vector kernels takes the last whole tile with it. A take that is too long for a move's tables
 * is lowered to a multiple of `round`, so that the move can split it into two loops. */
static int64_t rest_of(tiling_t *tiling, int index) {
    const int64_t count = tiling->tile.box->loops[index].count,
                  round = MO_MAX(MO_MAX_OFFSETS / 5, tiling->tile.grain[index]);
    int64_t *take = &tiling->tile.take[index];
    if (tiling->route.moves && *take > MO_MAX_OFFSETS && *take % round &&
        mo_nest_common_run(tiling->tile.box) < MO_LANE)
        *take -= *take % round + (*take == count && *take % round < round / 2 ? round : 0);
    const int64_t rest = count % *take;
    const bool joins = rest && rest <= *take / MO_STRETCH && *take + rest <= MO_MAX_OFFSETS;
    return rest + (joins ? *take : 0);
}

/* Splits each loop from `index` on into whole tiles and a rest, and makes a pass of each part. */
static mo_status_t cut_rests(tiling_t *tiling, int index) {
    mo_nest_t *box = tiling->tile.box;
    int64_t *take = tiling->tile.take, rest = 0, wanted = 0;
    for (; index < box->count; index++) {
        wanted = take[index];
        if (wanted > 1 && (rest = rest_of(tiling, index)))
            break;
    }
    if (index == box->count)
        return make_pass(tiling);
    const int64_t count = box->loops[index].count;
    box->loops[index].count = count - rest;
    if (count > rest)
        MO_TRY(cut_rests(tiling, index + 1));
    mo_nest_narrow(box, index, count - rest, take[index] = rest);
    MO_TRY(cut_rests(tiling, index));
    mo_nest_narrow(box, index, rest - count, count);
    take[index] = wanted;
    return MO_OK;
}

/* A single step on long runs needs no tiles for the cache. A large job still gets coarse ones, in
 * the destination's order, for threads to share. */
static mo_status_t plan_long_runs(tiling_t *tiling, const mo_job_t *job) {
    const size_t bytes = mo_job_larger_bytes(job);
    const int64_t share = (int64_t)MO_MAX(bytes / MOST_SHARES, LEAST_SHARE),
                  widest = widest_of(&tiling->route.conversion);
    if (bytes >= SHARED_FROM)
        mo_tile_fit(&tiling->tile, (mo_tile_limits_t){{1, 0}, share / widest, INT64_MAX});
    for (int i = MO_MAX_TILE_LOOPS; i < tiling->tile.box->count; i++)
        tiling->tile.take[i] = 1;
    return bytes >= SHARED_FROM ? cut_rests(tiling, 0) : make_pass(tiling);
}

/* Where the tensors are likely to lie. */
typedef struct {
    bool is_far;      /* beyond the caches that keep up with the core */
    bool is_uncached; /* in main memory */
    bool is_large;    /* the destination is best written past the cache */
} distance_t;

static distance_t distance_of(const mo_job_t *job) {
    const mo_cache_thresholds_t thresholds = mo_cache_thresholds();
    const size_t dst_bytes = mo_job_bytes(job, MO_DST),
                 half = dst_bytes / 2 + mo_job_bytes(job, MO_SRC) / 2;
    const bool is_uncached = job->far || half >= thresholds.uncached_from / 2;
    return (distance_t){job->far || half >= thresholds.prefetch_from / 2, is_uncached,
                        is_uncached && dst_bytes >= thresholds.nontemporal_from};
}

/* The bits of an element, rounded up. */
static int64_t bits_of(mo_dtype_t dtype) {
    return mo_ceil_div(8 * size_of(dtype), mo_unit_elements(dtype));
}

static mo_status_t plan_tiles(tiling_t *tiling, distance_t distance) {
    const mo_kernels_t *kernels = mo_kernels();
    mo_route_t *route = &tiling->route;
    const mo_conversion_t *conversion = &route->conversion;
    const int64_t dst_size = size_in_scratch(conversion->dst);
    /* A kernel that touches each line only once needs neither scratch nor the first-level cache. */
    route->direct = route->is_one_step && route->moves && !distance.is_large &&
                    kernels->whole_line_width && dst_size >= kernels->whole_line_width;
    const int64_t bytes =
        (int64_t)MO_MIN(MO_TILE_BYTES, kernels->tile_bytes) * (route->direct ? DIRECT_TILES : 1);
    /* Reading main memory and writing past the cache overlap better with a smaller tile. */
    mo_tile_fit(&tiling->tile,
                (mo_tile_limits_t){{bits_of(conversion->dst), bits_of(conversion->src)},
                                   bytes / widest_of(conversion),
                                   distance.is_large ? INT64_C(8) * FULL_SPEED_RUN : INT64_MAX});
    even_out_tile(&tiling->tile);
    route->copies_out = route->nontemporal =
        distance.is_large &&
        mo_tile_dense_run(&tiling->tile, MO_DST) * dst_size / MO_CACHE_LINE >= 2;
    tiling->prefetching = distance.is_far ? MO_PREFETCH_NEXT_TILE : MO_PREFETCH_NOTHING;
    /* From the last level, the hardware prefetches a direct tile's long rows better than we can. */
    if (route->direct && distance.is_far && !distance.is_uncached)
        tiling->prefetching =
            mo_nest_common_run(tiling->tile.box) > 1 ? MO_PREFETCH_NEXT_DST : MO_PREFETCH_NOTHING;
    return cut_rests(tiling, 0);
}

/* A tile must not cut a block of a block type. */
static void keep_blocks_whole(mo_tile_t *tile, mo_dtype_t dtype, int operand) {
    for (int i = 0; i < tile->box->count && mo_dtype_is_block(dtype); i++) {
        const mo_nest_loop_t *loop = &tile->box->loops[i];
        const int64_t stride = mo_abs(loop->stride[operand]),
                      grain = stride ? MO_MIN(mo_unit_elements(dtype) / stride, loop->count) : 1;
        tile->grain[i] = (int16_t)MO_MAX(tile->grain[i], grain);
    }
}

/* Turns a box of blocks into one of their bytes. */
static void blocks_to_bytes(mo_nest_t *box, mo_dtype_t dtype) {
    mo_nest_join_elements(box, mo_unit_elements(dtype));
    mo_nest_to_bytes(box, size_of(dtype));
    mo_nest_push_inner(box, (mo_nest_loop_t){size_of(dtype), {1, 1, 0}});
    mo_nest_simplify(box);
}

static bool copies_nibbles(const mo_job_t *job) {
    return mo_job_copies_bits(job) && mo_dtype_is_packed(job->conversion.dst) &&
           !job->conversion.unpacked;
}

/* Where only the last nibble of each row keeps a box from being copied as bytes, that nibble gets a
 * pass of its own. */
static bool has_odd_end(mo_nest_t *box) {
    if (!box->count || box->zeros || box->loops[0].count < MO_CODEC_RUN ||
        box->loops[0].count % 2 == 0)
        return false;
    box->loops[0].count--;
    const bool does = mo_nest_has_whole_bytes(box, MO_DST) && mo_nest_has_whole_bytes(box, MO_SRC);
    box->loops[0].count++;
    return does;
}

static MO_NOINLINE mo_status_t plan_box(mo_plan_draft_t *draft, const mo_job_t *job,
                                        mo_nest_t *box) {
    mo_conversion_t conversion = job->conversion;
    if (mo_job_copies_bits(job) && mo_dtype_is_block(conversion.dst)) {
        blocks_to_bytes(box, conversion.dst);
        conversion.dst = conversion.src = MO_U8;
    }
    if (copies_nibbles(job) && mo_nest_pair_nibbles(box))
        conversion.dst = conversion.src = MO_U8;
    tiling_t tiling;
    tiling.draft = draft;
    mo_tile_init(&tiling.tile, box);
    keep_blocks_whole(&tiling.tile, conversion.dst, MO_DST);
    keep_blocks_whole(&tiling.tile, conversion.src, MO_SRC);
    tiling.route = mo_choose_route(&conversion, &tiling.tile);
    mo_route_t *route = &tiling.route;

    distance_t distance = distance_of(job);
    distance.is_large &= mo_unit_elements(conversion.dst) == 1;
    const bool is_far = distance.is_far, is_large = distance.is_large;
    const int64_t run = mo_nest_common_run(box) * size_in_scratch(conversion.dst);
    int64_t long_run = mo_job_bytes(job, MO_DST) <= CACHED_SIZE ? MO_CACHE_LINE : UNTILED_RUN;
    if (is_far && !is_large)
        long_run = PREFETCHED_RUN;
    const bool has_long_runs =
        route->moves ? run >= long_run : !is_large && (run >= long_run || box->count <= 1);
    if (!route->is_one_step || box->zeros || !has_long_runs ||
        (conversion.scaling && !mo_scales_suit_codecs(box)))
        return plan_tiles(&tiling, distance);
    route->nontemporal = is_large && run >= UNTILED_RUN;
    tiling.prefetching =
        is_far && run >= PREFETCHED_RUN ? MO_PREFETCH_ALONG_RUNS : MO_PREFETCH_NOTHING;
    return plan_long_runs(&tiling, job);
}

/* Takes the last nibble of each row off the box, and plans those. This is not inlined, so that
 * other boxes do not pay for its stack. */
static MO_NOINLINE mo_status_t plan_odd_ends(mo_plan_draft_t *draft, const mo_job_t *job,
                                             mo_nest_t *box) {
    mo_nest_t ends;
    mo_nest_copy(&ends, box);
    mo_nest_narrow(&ends, 0, --box->loops[0].count, 1);
    mo_nest_simplify(&ends);
    return plan_box(draft, job, &ends);
}

mo_status_t mo_plan_passes(mo_plan_draft_t *draft, const mo_job_t *job, mo_nest_t *box) {
    if (copies_nibbles(job) && has_odd_end(box))
        MO_TRY(plan_odd_ends(draft, job, box));
    return plan_box(draft, job, box);
}

typedef struct {
    mo_plan_draft_t *draft;
    const mo_job_t *job;
} planning_t;

static mo_status_t visit_box(mo_nest_t *box, void *context) {
    const planning_t *planning = context;
    return mo_plan_passes(planning->draft, planning->job, box);
}

mo_status_t mo_plan_boxes(mo_plan_draft_t *draft, const mo_job_t *job) {
    return mo_job_visit_boxes(job, visit_box, &(planning_t){draft, job});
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
        const mo_conversion_t *conversion = &step->converting.work.conversion;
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
