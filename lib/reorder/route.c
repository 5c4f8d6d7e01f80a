#include "reorder/route.h"

#include "base/units.h"

enum { LONG_RUN = 32 }; /* elements that are worth a call of their own */

/* Nibbles cannot be moved, and zeros must not be converted. Otherwise the narrower type is the
 * cheaper to move, provided that the conversion gets dense runs. */
void mo_route_choose(mo_route_t *route, const mo_tile_t *tile) {
    const mo_nest_t *box = tile->box;
    const mo_dtype_t dst = route->conversion.dst, src = route->conversion.src;
    const bool same = dst == src && !route->conversion.scaling;
    route->moved = dst;
    route->moves = true;
    if (same && !mo_dtype_is_packed(dst))
        return;
    if (!box->zeros && (box->count <= 1 || mo_nest_common_run(box) >= LONG_RUN)) {
        route->converts_first = true;
        route->moves = false;
    } else if (mo_dtype_is_packed(dst) && mo_dtype_is_packed(src)) {
        route->converts_first = route->converts_last = true;
        route->moved = same ? MO_U8 : MO_F32;
        if (same)
            route->conversion.dst = route->conversion.src = MO_U4;
    } else {
        const bool src_dense = mo_tile_dense_run(tile, MO_SRC) >= LONG_RUN;
        const bool dst_dense = mo_tile_dense_run(tile, MO_DST) >= LONG_RUN;
        const bool suits_first =
            src_dense == dst_dense ? mo_dtype_size(dst) <= mo_dtype_size(src) : src_dense;
        route->converts_first =
            mo_dtype_is_packed(src) || box->zeros || (suits_first && !mo_dtype_is_packed(dst));
        route->converts_last = !route->converts_first;
        route->moved = route->converts_first ? dst : src;
    }
}
