#include "base/checked.h"
#include "base/compiler.h"
#include "base/units.h"
#include "kernels/chain.h"
#include "kernels/dispatch.h"
#include "plan/pass.h"

static bool has_long_runs(const mo_tile_t *tile, int side) {
    return mo_tile_dense_run(tile, side) >= MO_CODEC_RUN;
}

/* The elements of a side that a codec can scale as one run: their scales stay, or follow on. */
static int64_t scaled_run(const mo_tile_t *tile, int side) {
    const mo_nest_loop_t *loops = tile->box->loops, *first = &loops[tile->order[side][0]];
    int64_t run = 1;
    for (int i = 0; i < tile->box->count && run < MO_CODEC_RUN; i++) {
        const mo_nest_loop_t *loop = &loops[tile->order[side][i]];
        if (mo_abs(loop->stride[side]) != run ||
            loop->stride[MO_SCALE] != run * first->stride[MO_SCALE])
            break;
        run *= loop->count;
    }
    return MO_MIN(run, MO_CODEC_RUN);
}

/* Nibbles cannot be moved, and zeros must not be converted. Otherwise the narrower type is the
 * cheaper to move, provided that the conversion gets long runs. */
void mo_route_choose(mo_route_t *route, const mo_tile_t *tile) {
    const mo_nest_t *box = tile->box;
    const mo_dtype_t dst = route->conversion.dst, src = route->conversion.src;
    route->moved = dst;
    route->moves = true;
    if (dst == src && !route->conversion.scaling && !mo_dtype_is_packed(dst))
        return;
    const bool src_long = has_long_runs(tile, MO_SRC), dst_long = has_long_runs(tile, MO_DST);
    const int64_t run = mo_nest_common_run(box);
    /* A conversion itself gathers and scatters short runs, as well as a move would. Nibbles it
     * takes one by one, unless each side goes in its own order. */
    const bool parts_nibbles =
        run == 1 && box->count > 1 && (mo_dtype_is_packed(dst) || mo_dtype_is_packed(src));
    const bool runs_will_do = run >= MO_CODEC_RUN || (!src_long && !dst_long && !parts_nibbles) ||
                              (box->count == 1 && mo_abs(box->loops[0].stride[MO_SRC]) != 1);
    if (!box->zeros && runs_will_do) {
        route->converts_first = true;
        route->moves = false;
        return;
    }
    const int64_t src_scaled = scaled_run(tile, MO_SRC), dst_scaled = scaled_run(tile, MO_DST);
    const bool by_scales = route->conversion.scaling && src_scaled != dst_scaled &&
                           MO_MIN(src_scaled, dst_scaled) <= MO_SCALED_RUN;
    const bool suits_first = by_scales              ? src_scaled > dst_scaled
                             : src_long == dst_long ? mo_dtype_size(dst) <= mo_dtype_size(src)
                                                    : src_long;
    route->only_unpacks = mo_dtype_is_packed(src) && !suits_first && !box->zeros &&
                          (route->conversion.scaling || mo_dtype_size(dst) > 1);
    route->converts_first = suits_first || mo_dtype_is_packed(src) || box->zeros;
    route->converts_last = !route->converts_first || mo_dtype_is_packed(dst) || route->only_unpacks;
    route->moved = route->only_unpacks      ? mo_holder_of_nibbles(src)
                   : !route->converts_first ? src
                   : route->converts_last   ? MO_U8
                                            : dst;
}

/* Where a tile lies. In scratch it is dense, in the order and the direction of one side. */
typedef enum { IN_DST, IN_SRC, STAGED_LIKE_DST, STAGED_LIKE_SRC } place_t;

typedef struct {
    mo_step_t *steps;
    int count;
    const mo_tile_t *tile;
    int64_t max_side;
    place_t place;
    mo_nest_t nest; /* of the step being added */
} builder_t;

/* Sets an operand's strides to those of the tile in one of its places. */
static void lay_out(const mo_tile_t *tile, place_t place, mo_nest_t *nest, int operand) {
    const int side = place == IN_SRC || place == STAGED_LIKE_SRC;
    int64_t dense = 1;
    nest->at[operand] = 0;
    for (int i = 0; i < nest->count; i++) {
        const int index = tile->order[side][i];
        int64_t stride = tile->box->loops[index].stride[side];
        if (place >= STAGED_LIKE_DST) {
            nest->at[operand] += stride < 0 ? (tile->take[index] - 1) * dense : 0;
            stride = stride < 0 ? -dense : dense;
        }
        nest->loops[index].stride[operand] = stride;
        dense *= mo_tile_stored(tile, index, side);
    }
}

static mo_step_t *start_step(builder_t *builder, place_t to) {
    mo_nest_t *nest = &builder->nest;
    const mo_nest_t *box = builder->tile->box;
    nest->count = box->count;
    nest->at[MO_SCALE] = nest->zeros = 0;
    for (int i = 0; i < nest->count; i++) {
        nest->loops[i].count = builder->tile->take[i];
        nest->loops[i].stride[MO_SCALE] = box->loops[i].stride[MO_SCALE];
    }
    lay_out(builder->tile, builder->place, nest, MO_SRC);
    lay_out(builder->tile, to, nest, MO_DST);
    if (box->zeros && builder->place == STAGED_LIKE_DST)
        nest->loops[0].count += box->zeros;
    else if (to != STAGED_LIKE_SRC)
        nest->zeros = box->zeros;
    builder->place = to;
    MO_ASSERT(builder->count < MO_MAX_STEPS);
    return &builder->steps[builder->count++];
}

static void add_conversion(builder_t *builder, place_t to, const mo_conversion_t *conversion) {
    mo_step_convert(start_step(builder, to), &builder->nest, conversion);
}

static void add_copy(builder_t *builder, place_t to, mo_dtype_t dtype, bool nontemporal) {
    mo_step_move(start_step(builder, to), &builder->nest, mo_dtype_size(dtype), nontemporal, 0);
}

static const mo_move_step_t *add_move(builder_t *builder, place_t to, mo_dtype_t dtype,
                                      bool nontemporal) {
    const bool staged = builder->place != IN_SRC;
    mo_step_t *step = start_step(builder, to);
    mo_step_move(step, &builder->nest, mo_dtype_size(dtype), nontemporal, builder->max_side);
    step->moving.move.may_read_on = staged;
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
    return route->copies_out = !route->converts_last && mo_is_crowded(&step->dst_side);
}

/* False if it changed the route, and must start again. */
static bool add_steps(builder_t *builder, mo_route_t *route) {
    const mo_conversion_t *whole = &route->conversion;
    const place_t end = route->copies_out ? STAGED_LIKE_DST : IN_DST;
    builder->place = IN_SRC;
    builder->count = 0;
    if (route->copies_in)
        add_copy(builder, STAGED_LIKE_SRC, whole->src, false);
    mo_conversion_t first = *whole, last = *whole;
    if (route->only_unpacks) {
        first = (mo_conversion_t){.dst = route->moved, .src = whole->src};
        last.src = route->moved;
    } else if (route->converts_first && route->converts_last) {
        first.unpacked = true;
        last = (mo_conversion_t){whole->dst, MO_U8, .only_packs = true};
    }
    if (route->converts_first)
        add_conversion(builder, route->moves ? STAGED_LIKE_SRC : end, &first);
    if (route->moves &&
        avoid_crowding(route, add_move(builder, route->converts_last ? STAGED_LIKE_DST : end,
                                       route->moved, route->nontemporal && !route->copies_out)))
        return false;
    if (route->converts_last)
        add_conversion(builder, end, &last);
    if (route->copies_out)
        add_copy(builder, IN_DST, whole->dst, route->nontemporal);
    return true;
}

int mo_list_steps(mo_step_t steps[MO_MAX_STEPS], const mo_route_t *route, const mo_tile_t *tile,
                  int64_t max_side) {
    builder_t builder;
    builder.steps = steps;
    builder.tile = tile;
    builder.max_side = max_side;
    for (mo_route_t own = *route; !add_steps(&builder, &own);) {
    }
    return builder.count;
}
