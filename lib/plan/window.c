#include "plan/window.h"

#include "base/compiler.h"
#include "base/error.h"

#include <inttypes.h>

static MO_COLD mo_status_t refuse_ranks(const mo_desc_t *const descs[2]) {
    return MO_INVALID("the ranks differ: source %s, destination %s", MO_TEXT_OF(descs[MO_SRC]),
                      MO_TEXT_OF(descs[MO_DST]));
}

static MO_COLD mo_status_t refuse_overrun(const mo_desc_t *desc, int side, int dim, int64_t start,
                                          int64_t count) {
    return MO_INVALID("%" PRId64 " elements from %" PRId64 " do not fit dim %d of the %s, %s",
                      count, start, dim, side == MO_DST ? "destination" : "source",
                      MO_TEXT_OF(desc));
}

static MO_NOINLINE mo_status_t require_whole_units(const mo_desc_t *desc, const int64_t *start,
                                                   const int64_t *dims) {
    const int last = desc->shape.rank - 1;
    const int64_t first = start ? start[last] : 0;
    if (mo_index_in_unit(desc->shape.dtype, first | dims[last]))
        return MO_INVALID("%" PRId64 " elements from %" PRId64
                          " cut a block of %s, which has %" PRId64,
                          dims[last], first, MO_TEXT_OF(desc), mo_unit_elements(desc->shape.dtype));
    return MO_OK;
}

/* Only steps forwards are skipped, so that no offset is negative. */
static void place(mo_window_t *window, int side, const mo_desc_t *desc, const int64_t *start) {
    const mo_shape_t *shape = &desc->shape;
    int64_t forwards = 0, backwards = desc->origin;
    for (int d = 0; d < shape->rank; d++) {
        const int64_t position = shape->before[d] + (start ? start[d] : 0);
        const bool plain = desc->block[d] == 1;
        const int64_t within = window->first[side][d] =
            plain || window->dims[d] == 1 ? 0 : position % desc->block[d];
        *(shape->strides[d] < 0 ? &backwards : &forwards) +=
            plain ? position * shape->strides[d] : mo_desc_dim_offset(desc, d, position - within);
    }
    window->skipped[side] = mo_desc_bytes(desc, forwards);
    window->origin[side] = backwards + mo_index_in_unit(shape->dtype, forwards);
}

mo_status_t mo_window_init(mo_window_t *window, const mo_desc_t *const descs[2],
                           const int64_t *const starts[2], const int64_t *dims) {
    const int rank = descs[MO_DST]->shape.rank;
    if (rank != descs[MO_SRC]->shape.rank)
        return refuse_ranks(descs);
    window->element_count = 1;
    for (int d = 0; d < rank; d++) {
        MO_REQUIRE(dims);
        for (int side = 0; side < 2; side++) {
            const int64_t start = starts[side] ? starts[side][d] : 0;
            if (start < 0 || dims[d] < 0 || dims[d] > descs[side]->shape.dims[d] - start)
                return refuse_overrun(descs[side], side, d, start, dims[d]);
        }
        window->element_count *= window->dims[d] = dims[d];
    }
    for (int side = 0; side < 2 && window->element_count; side++) {
        if (MO_UNLIKELY(mo_dtype_is_block(descs[side]->shape.dtype)))
            MO_TRY(require_whole_units(descs[side], starts[side], dims));
        place(window, side, descs[side], window->starts[side] = starts[side]);
    }
    return MO_OK;
}

size_t mo_window_key(const mo_window_t *window, const mo_desc_t *const descs[2], int64_t *key) {
    const int64_t *const start = key;
    for (int side = 0; side < 2; side++) {
        const mo_shape_t *shape = &descs[side]->shape;
        *key++ = (int64_t)shape->dtype << 16 | shape->rank << 8 | shape->block_count;
        *key++ = window->origin[side];
        for (int b = 0; b < shape->block_count; b++) {
            *key++ = shape->blocks[b].dim;
            *key++ = shape->blocks[b].size;
        }
        for (int d = 0; d < shape->rank; d++) {
            *key++ = window->dims[d];
            *key++ = window->first[side][d];
            *key++ = window->dims[d] > 1 ? shape->strides[d] : 0;
        }
    }
    return (size_t)(key - start);
}
