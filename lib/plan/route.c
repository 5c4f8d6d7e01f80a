#include "plan/route.h"

#include "base/checked.h"
#include "base/compiler.h"
#include "base/units.h"
#include "kernels/chain.h"

static bool has_long_runs(const mo_tile_t *tile, int side) {
    return mo_tile_dense_run(tile, side) >= MO_CODEC_RUN;
}

/* The elements of a side that a codec can scale as one run: their scales stay, or follow on. */
static int64_t scaled_run(const mo_tile_t *tile, int side) {
    const mo_span_t *spans = tile->box->spans, *first = &spans[tile->order[side][0]];
    int64_t run = 1;
    for (int i = 0; i < tile->box->count && run < MO_CODEC_RUN; i++) {
        const mo_span_t *span = &spans[tile->order[side][i]];
        if (mo_abs(span->stride[side]) != run ||
            span->stride[MO_SCALE] != run * first->stride[MO_SCALE])
            break;
        run *= span->count;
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
                              (box->count == 1 && mo_abs(box->spans[0].stride[MO_SRC]) != 1);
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
