#include "reorder/route.h"

#include "base/units.h"
#include "kernels/codec.h"

static bool has_long_runs(const mo_tile_t *tile, int side) {
    return mo_tile_dense_run(tile, side) >= MO_CODEC_RUN;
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
    /* A conversion itself gathers and scatters short runs, as well as a move would. */
    const bool runs_will_do = run >= MO_CODEC_RUN || (!src_long && !dst_long) ||
                              (box->count == 1 && mo_abs(box->spans[0].stride[MO_SRC]) != 1);
    if (!box->zeros && runs_will_do) {
        route->converts_first = true;
        route->moves = false;
        return;
    }
    const bool suits_first =
        src_long == dst_long ? mo_dtype_size(dst) <= mo_dtype_size(src) : src_long;
    route->converts_first = suits_first || mo_dtype_is_packed(src) || box->zeros;
    route->converts_last = !route->converts_first || mo_dtype_is_packed(dst);
    route->moved = !route->converts_first ? src : route->converts_last ? MO_U8 : dst;
}
