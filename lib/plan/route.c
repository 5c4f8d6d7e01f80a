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

/* A conversion gathers and scatters short runs by itself, as well as a move would. But it takes
 * nibbles one by one unless both tensors have them in runs, and it cannot write zeros. */
static bool converting_will_do(const mo_conversion_t *conversion, const mo_tile_t *tile) {
    const mo_nest_t *box = tile->box;
    const int64_t run = mo_nest_common_run(box);
    if (box->zeros)
        return false;
    if (run >= MO_CODEC_RUN || (box->count == 1 && mo_abs(box->loops[0].stride[MO_SRC]) != 1))
        return true;
    const bool has_nibbles =
        mo_dtype_is_packed(conversion->dst) || mo_dtype_is_packed(conversion->src);
    return !has_long_runs(tile, MO_SRC) && !has_long_runs(tile, MO_DST) &&
           !(has_nibbles && run == 1 && box->count > 1);
}

/* The conversion goes to the tensor that gives it long runs. If both or neither do, it goes where
 * it leaves the narrower type to be moved. */
static bool is_better_converted_first(const mo_conversion_t *conversion, const mo_tile_t *tile) {
    const int64_t src_scaled = scaled_run(tile, MO_SRC), dst_scaled = scaled_run(tile, MO_DST);
    if (conversion->scaling && src_scaled != dst_scaled &&
        MO_MIN(src_scaled, dst_scaled) <= MO_SCALED_RUN)
        return src_scaled > dst_scaled;
    if (has_long_runs(tile, MO_SRC) != has_long_runs(tile, MO_DST))
        return has_long_runs(tile, MO_SRC);
    return mo_dtype_size(conversion->dst) <= mo_dtype_size(conversion->src);
}

/* A move takes only whole bytes, so nibbles are unpacked before it and packed after it. A move also
 * writes the zeros, which must not be converted, so with zeros the conversion comes first. */
mo_route_t mo_choose_route(const mo_conversion_t *conversion, const mo_tile_t *tile) {
    const mo_dtype_t dst = conversion->dst, src = conversion->src;
    mo_route_t route = {dst, src, .moved = dst};
    if (dst == src && !conversion->scaling && !mo_dtype_is_packed(dst))
        return route;
    if (converting_will_do(conversion, tile))
        return (mo_route_t){dst, src, .before = *conversion};
    const bool converts_last = !tile->box->zeros && !is_better_converted_first(conversion, tile);
    if (converts_last && !mo_dtype_is_packed(src))
        return (mo_route_t){dst, src, .after = *conversion, .moved = src};
    if (converts_last && (conversion->scaling || mo_dtype_size(dst) > 1)) {
        route.after = *conversion;
        route.after.src = route.moved = mo_holder_of_nibbles(src);
        route.before = (mo_conversion_t){.dst = route.moved, .src = src};
        return route;
    }
    route.before = *conversion;
    if (mo_dtype_is_packed(dst)) {
        route.before.unpacked = true;
        route.moved = MO_U8;
        route.after = (mo_conversion_t){dst, MO_U8, .only_packs = true};
    }
    return route;
}

/* Where a tile lies. In scratch it is dense, in the order and the direction of one tensor. */
typedef enum { IN_DST, IN_SRC, SCRATCH_LIKE_DST, SCRATCH_LIKE_SRC } location_t;

typedef struct {
    mo_step_t *steps;
    int count;
    const mo_tile_t *tile;
    location_t location; /* where the steps so far have left the tile */
    mo_nest_t nest;      /* the nest of the step that is being added */
} builder_t;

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

static mo_step_t *start_step(builder_t *builder, location_t to) {
    mo_nest_t *nest = &builder->nest;
    const mo_nest_t *box = builder->tile->box;
    nest->count = box->count;
    nest->at[MO_SCALE] = nest->zeros = 0;
    for (int i = 0; i < nest->count; i++) {
        nest->loops[i].count = builder->tile->take[i];
        nest->loops[i].stride[MO_SCALE] = box->loops[i].stride[MO_SCALE];
    }
    lay_out(builder->tile, builder->location, nest, MO_SRC);
    lay_out(builder->tile, to, nest, MO_DST);
    if (box->zeros && builder->location == SCRATCH_LIKE_DST)
        nest->loops[0].count += box->zeros;
    else if (to != SCRATCH_LIKE_SRC)
        nest->zeros = box->zeros;
    builder->location = to;
    MO_ASSERT(builder->count < MO_MAX_STEPS);
    return &builder->steps[builder->count++];
}

static void add_conversion(builder_t *builder, location_t to, const mo_conversion_t *conversion) {
    mo_step_convert(start_step(builder, to), &builder->nest, conversion);
}

static void add_copy(builder_t *builder, location_t to, mo_dtype_t dtype, bool nontemporal) {
    mo_step_move(start_step(builder, to), &builder->nest, mo_dtype_size(dtype), nontemporal, true);
}

static const mo_move_step_t *add_move(builder_t *builder, location_t to, mo_dtype_t dtype,
                                      bool nontemporal) {
    const bool in_scratch = builder->location != IN_SRC;
    mo_step_t *step = start_step(builder, to);
    mo_step_move(step, &builder->nest, mo_dtype_size(dtype), nontemporal, false);
    step->moving.move.may_read_on = in_scratch;
    return &step->moving;
}

/* A transposition whose lines crowd the cache is better done by way of scratch. Returns whether
 * that changed the route. */
static bool avoid_crowding(mo_route_t *route, const mo_move_step_t *step) {
    const mo_move_t *move = &step->move;
    if (step->kind != MO_MOVE_TRANSPOSE || !move->reads_in_order || move->may_read_on ||
        route->copies_out || route->direct)
        return false;
    const int whole_line_width = mo_kernels()->whole_line_width;
    if (whole_line_width && move->rows * move->width > MO_CACHE_LINE / 2)
        return route->copies_in = move->width < whole_line_width;
    return route->copies_out = !route->after.dst && mo_is_crowded(step, MO_DST);
}

/* Returns false if it has changed the route, and must start again. */
static bool add_steps(builder_t *builder, mo_route_t *route) {
    const location_t end = route->copies_out ? SCRATCH_LIKE_DST : IN_DST;
    builder->location = IN_SRC;
    builder->count = 0;
    if (route->copies_in)
        add_copy(builder, SCRATCH_LIKE_SRC, route->src, false);
    if (route->before.dst)
        add_conversion(builder, route->moved ? SCRATCH_LIKE_SRC : end, &route->before);
    if (route->moved &&
        avoid_crowding(route, add_move(builder, route->after.dst ? SCRATCH_LIKE_DST : end,
                                       route->moved, route->nontemporal && !route->copies_out)))
        return false;
    if (route->after.dst)
        add_conversion(builder, end, &route->after);
    if (route->copies_out)
        add_copy(builder, IN_DST, route->dst, route->nontemporal);
    return true;
}

void mo_list_steps(mo_pass_t *pass, const mo_route_t *route, const mo_tile_t *tile) {
    builder_t builder;
    builder.steps = pass->steps;
    builder.tile = tile;
    for (mo_route_t own = *route; !add_steps(&builder, &own);) {
    }
    pass->step_count = builder.count;
}
