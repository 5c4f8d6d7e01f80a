/* Choosing the steps that a tile goes through, and where it lies between them. */
#include "base/units.h"
#include "kernels/dispatch.h"
#include "plan/pass.h"

static bool has_long_runs(const mo_tile_t *tile, int operand) {
    return mo_tile_dense_run(tile, operand) >= MO_CODEC_RUN;
}

/* How many of a tensor's elements a codec can scale as one run. Their scale must stay the same, or
 * their scales must follow each other. */
static int64_t scaled_run(const mo_tile_t *tile, int operand) {
    const mo_nest_loop_t *loops = tile->box->loops, *first = &loops[tile->order[operand][0]];
    int64_t run = 1;
    for (int i = 0; i < tile->box->count && run < MO_CODEC_RUN; i++) {
        const mo_nest_loop_t *loop = &loops[tile->order[operand][i]];
        if (mo_abs(loop->stride[operand]) != run ||
            loop->stride[MO_SCALE] != run * first->stride[MO_SCALE])
            break;
        run *= loop->count;
    }
    return MO_MIN(run, MO_CODEC_RUN);
}

/* The conversion goes to the tensor that gives it long runs. If both or neither do, it goes where
 * it leaves the narrower type to be moved. */
static bool is_better_converted_first(const mo_conversion_t *conversion, const mo_tile_t *tile,
                                      bool src_has_runs, bool dst_has_runs) {
    const int64_t src_scaled = scaled_run(tile, MO_SRC), dst_scaled = scaled_run(tile, MO_DST);
    if (conversion->scaling && src_scaled != dst_scaled &&
        MO_MIN(src_scaled, dst_scaled) <= MO_SCALED_RUN)
        return src_scaled > dst_scaled;
    if (src_has_runs != dst_has_runs)
        return src_has_runs;
    return mo_dtype_size(conversion->dst) <= mo_dtype_size(conversion->src);
}

/* Where a tile lies. In scratch it is dense, in the order and the direction of one tensor. */
typedef enum { IN_DST, IN_SRC, SCRATCH_LIKE_DST, SCRATCH_LIKE_SRC } location_t;

/* A stage is a step before it has a kernel. A move or a copy has its type in `conversion.dst`. */
typedef struct {
    enum { CONVERTS, COPIES, MOVES } kind;
    mo_conversion_t conversion;
    location_t to;
} stage_t;

typedef struct {
    stage_t all[MO_MAX_STEPS];
    int count;
} stages_t;

static void add_stage(stages_t *stages, stage_t stage) {
    MO_ASSERT(stages->count < MO_MAX_STEPS);
    stages->all[stages->count++] = stage;
}

/* The elements that follow each other in both tensors, within the tile. */
static int64_t common_run(const mo_tile_t *tile) {
    int64_t run = 1;
    for (int i = 0; i < tile->box->count; i++) {
        const int64_t *stride = tile->box->loops[i].stride;
        if (stride[MO_DST] != run || stride[MO_SRC] != run)
            break;
        run *= tile->take[i];
    }
    return run;
}

/* Whether the tile is the same in scratch whichever tensor it is laid out like. */
static bool orders_agree(const mo_tile_t *tile) {
    for (int i = 0, previous = -1; i < tile->box->count; i++) {
        const int index = tile->order[MO_SRC][i];
        if (tile->take[index] == 1)
            continue;
        if (index < previous || tile->box->loops[index].stride[MO_SRC] < 0)
            return false;
        previous = index;
    }
    return !tile->box->zeros;
}

/* The shortest run on which a conversion does well without a move. */
static int64_t least_run(const mo_conversion_t *conversion, const mo_tile_t *tile) {
    const mo_dtype_t dst = conversion->dst, src = conversion->src;
    if (mo_dtype_is_block(src) && dst == MO_F32)
        return mo_unit_elements(src);
    if (mo_dtype_is_block(dst) && src == MO_F32)
        return mo_unit_elements(dst);
    if (mo_dtype_is_packed(src) || mo_dtype_is_packed(dst))
        return mo_unpacking_converts(conversion) && !mo_dtype_is_packed(dst) ? MO_LANE
                                                                             : MO_CODEC_RUN;
    int64_t elements = 1;
    for (int i = 0; i < tile->box->count; i++)
        elements *= tile->take[i];
    return MO_MIN(elements, MO_CODEC_RUN);
}

/* Adds the stage that takes the source into scratch, if there must be one. `*rest` becomes the
 * conversion that is still to do. `wants_runs` says that a codec comes next, and not a move. */
static void add_loading(stages_t *stages, mo_conversion_t *rest, const mo_route_t *route,
                        bool wants_runs, bool has_runs) {
    stage_t stage = {CONVERTS, {.dst = rest->src, .src = rest->src}, SCRATCH_LIKE_SRC};
    if (mo_unpacking_converts(rest)) {
        stage.conversion = *rest;
        stage.conversion.unpacked = mo_dtype_is_packed(rest->dst);
        rest->src = rest->dst;
    } else if (mo_dtype_is_packed(rest->src) && !(wants_runs && has_runs)) {
        rest->src = stage.conversion.dst = mo_holder_of_nibbles(rest->src);
    } else if (route->copies_in || (wants_runs && !has_runs)) {
        stage.kind = COPIES;
    } else {
        return;
    }
    add_stage(stages, stage);
}

/* The stages for a tile whose layout changes, or whose runs are short. A move writes the zeros,
 * which must not be converted, so with zeros the conversion comes first. */
static void list_with_move(stages_t *stages, mo_conversion_t rest, bool converts,
                           const mo_route_t *route, const mo_tile_t *tile) {
    const bool is_loaded = stages->count > 0, encodes = mo_dtype_is_block(route->conversion.dst);
    const bool src_has_runs = is_loaded || has_long_runs(tile, MO_SRC),
               dst_has_runs = encodes || has_long_runs(tile, MO_DST);
    converts &= !mo_unpacking_converts(&rest);
    const bool first =
        converts &&
        (tile->box->zeros || is_better_converted_first(&rest, tile, src_has_runs, dst_has_runs));
    const bool last = converts && !first, stores = !last || !dst_has_runs;
    const bool packs = mo_dtype_is_packed(rest.dst) && stores;
    if (!is_loaded)
        add_loading(stages, &rest, route, first, src_has_runs);
    rest.unpacked = packs;
    if (first)
        add_stage(stages, (stage_t){CONVERTS, rest, SCRATCH_LIKE_SRC});
    const bool is_in_scratch = stages->count && (last || packs || encodes);
    if (!is_in_scratch || !orders_agree(tile))
        add_stage(stages, (stage_t){MOVES, {.dst = last ? rest.src : rest.dst}, SCRATCH_LIKE_DST});
    if (last)
        add_stage(stages, (stage_t){CONVERTS, rest, SCRATCH_LIKE_DST});
    if (packs)
        add_stage(stages, (stage_t){CONVERTS, {rest.dst, MO_U8, .only_packs = true}, IN_DST});
    else if (last && stores)
        add_stage(stages, (stage_t){COPIES, {.dst = rest.dst}, IN_DST});
}

static void list_stages(stages_t *stages, const mo_route_t *route, const mo_tile_t *tile) {
    mo_conversion_t rest = route->conversion;
    const mo_dtype_t dst = rest.dst;
    const bool decodes = mo_dtype_is_block(rest.src), encodes = mo_dtype_is_block(dst);
    const bool has_runs = !tile->box->zeros && common_run(tile) >= least_run(&rest, tile);
    stages->count = 0;
    if (rest.unpacked || rest.only_packs) {
        add_stage(stages, (stage_t){CONVERTS, rest, IN_DST});
        return;
    }
    if (decodes) {
        add_stage(stages, (stage_t){CONVERTS, {.dst = MO_F32, .src = rest.src}, SCRATCH_LIKE_SRC});
        rest.src = MO_F32;
    }
    if (encodes) {
        rest.dst = MO_F32;
        rest.saturate = false;
    }
    const bool converts = rest.dst != rest.src || rest.scaling;
    if (!has_runs || !(converts || decodes || encodes || mo_dtype_is_packed(dst)))
        list_with_move(stages, rest, converts, route, tile);
    else if (converts || mo_dtype_is_packed(dst))
        add_stage(stages, (stage_t){CONVERTS, rest, SCRATCH_LIKE_DST});
    if (encodes)
        add_stage(stages, (stage_t){CONVERTS, {.dst = dst, .src = MO_F32}, IN_DST});
    stage_t *last = &stages->all[stages->count - 1];
    if (route->copies_out && last->to != IN_DST) {
        last->to = SCRATCH_LIKE_DST;
        add_stage(stages, (stage_t){COPIES, {.dst = dst}, IN_DST});
    }
    stages->all[stages->count - 1].to = IN_DST;
}

mo_route_t mo_choose_route(const mo_conversion_t *conversion, const mo_tile_t *tile) {
    mo_route_t route = {.conversion = *conversion};
    stages_t stages;
    list_stages(&stages, &route, tile);
    route.is_one_step = stages.count == 1;
    for (int i = 0; i < stages.count; i++)
        route.moves |= stages.all[i].kind == MOVES;
    return route;
}

/* Sets an operand's strides to those of the tile in one of its locations. */
static void lay_out(const mo_tile_t *tile, location_t location, mo_nest_t *nest, int operand) {
    const int tensor = location == IN_SRC || location == SCRATCH_LIKE_SRC ? MO_SRC : MO_DST;
    int64_t dense = 1;
    nest->at[operand] = 0;
    for (int i = 0; i < nest->count; i++) {
        const int index = tile->order[tensor][i];
        int64_t stride = tile->box->loops[index].stride[tensor];
        if (location >= SCRATCH_LIKE_DST) {
            nest->at[operand] += stride < 0 ? (tile->take[index] - 1) * dense : 0;
            stride = stride < 0 ? -dense : dense;
        }
        nest->loops[index].stride[operand] = stride;
        dense *= mo_tile_stored(tile, index, tensor);
    }
}

/* Sets `nest` to the tile's, on its way between two locations. */
static void lay_out_step(mo_nest_t *nest, const mo_tile_t *tile, location_t from, location_t to) {
    const mo_nest_t *box = tile->box;
    nest->count = box->count;
    nest->at[MO_SCALE] = nest->zeros = 0;
    for (int i = 0; i < nest->count; i++) {
        nest->loops[i].count = tile->take[i];
        nest->loops[i].stride[MO_SCALE] = box->loops[i].stride[MO_SCALE];
    }
    lay_out(tile, from, nest, MO_SRC);
    lay_out(tile, to, nest, MO_DST);
    if (box->zeros && from == SCRATCH_LIKE_DST)
        nest->loops[0].count += box->zeros; /* NOLINT(*.Assign): a box with zeros has a loop */
    else if (to != SCRATCH_LIKE_SRC)
        nest->zeros = box->zeros;
}

/* A transposition whose lines crowd the cache is better done by way of scratch. Returns whether
 * that changed the route. */
static bool avoid_crowding(mo_route_t *route, const mo_move_step_t *step, bool is_last) {
    const mo_move_t *move = &step->move;
    if (step->kind != MO_MOVE_TRANSPOSE || !move->reads_in_order || move->may_read_on ||
        route->copies_in || route->copies_out || route->direct)
        return false;
    const int whole_line_width = mo_kernels()->whole_line_width;
    if (whole_line_width && move->rows * move->width > MO_CACHE_LINE / 2)
        return route->copies_in = move->width < whole_line_width;
    return route->copies_out = is_last && mo_is_crowded(step, MO_DST);
}

/* Returns false if it has changed the route, and must start again. */
static bool add_steps(mo_pass_t *pass, mo_route_t *route, const mo_tile_t *tile) {
    stages_t stages;
    list_stages(&stages, route, tile);
    pass->step_count = stages.count;
    for (int i = 0; i < stages.count; i++) {
        const stage_t *stage = &stages.all[i];
        mo_step_t *step = &pass->steps[i];
        mo_nest_t nest;
        lay_out_step(&nest, tile, i ? stage[-1].to : IN_SRC, stage->to);
        if (stage->kind == CONVERTS) {
            mo_step_convert(step, &nest, &stage->conversion);
            continue;
        }
        mo_step_move(step, &nest, mo_dtype_size(stage->conversion.dst),
                     route->nontemporal && stage->to == IN_DST, stage->kind == COPIES);
        step->moving.move.may_read_on = i > 0;
        if (avoid_crowding(route, &step->moving, stage->to == IN_DST))
            return false;
    }
    return true;
}

void mo_list_steps(mo_pass_t *pass, const mo_route_t *route, const mo_tile_t *tile) {
    for (mo_route_t own = *route; !add_steps(pass, &own, tile);) {
    }
}
