#include "nest/nibbles.h"

#include "base/checked.h"

bool mo_nest_has_whole_bytes(const mo_nest_t *nest, int operand) {
    if (nest->count == 0 || nest->spans[0].stride[operand] != 1)
        return false;
    int64_t all =
        nest->at[operand] | (nest->spans[0].count + (operand == MO_DST ? nest->zeros : 0));
    for (int i = 1; i < nest->count; i++)
        all |= nest->spans[i].stride[operand];
    return all % 2 == 0;
}

bool mo_nest_pair_nibbles(mo_nest_t *nest) {
    if (!mo_nest_has_whole_bytes(nest, MO_DST) || !mo_nest_has_whole_bytes(nest, MO_SRC))
        return false;
    for (int k = 0; k < 2; k++) {
        nest->at[k] /= 2;
        for (int i = 1; i < nest->count; i++)
            nest->spans[i].stride[k] /= 2;
    }
    nest->spans[0].count /= 2;
    nest->zeros /= 2;
    mo_nest_simplify(nest);
    return true;
}

int mo_tile_find_odd_span(const mo_tile_t *tile, int side) {
    const mo_nest_t *box = tile->box;
    int64_t reach = box->at[side] % 2 + 1;
    for (int i = 0; i < box->count; i++) {
        const mo_span_t *span = &box->spans[tile->order[side][i]];
        const int64_t stride = mo_abs(span->stride[side]);
        if ((i > 0 || stride != 1) && (stride % 2 || (side == MO_DST && stride < reach)))
            return tile->order[side][i];
        reach += (span->count - 1) * stride;
    }
    return -1;
}
