#include "layout/view_shapes.h"

#include "base/checked.h"
#include "base/error.h"

#include <inttypes.h>
#include <string.h>

/* Narrows one dim of `shape`, and adds where it then starts to `*first`. */
static mo_status_t slice_dim(mo_shape_t *shape, const mo_desc_t *parent, int d, int64_t start,
                             int64_t *first) {
    int64_t end = start + shape->dims[d], before = shape->before[d], block = parent->block[d];
    int64_t low = start ? before + start : 0;
    int64_t high = end < parent->shape.dims[d] ? before + end : parent->padded[d];
    if (block > 1 && (low % block || high % block))
        return MO_INVALID("indices %" PRId64 " to %" PRId64
                          " of dim %d cut a block of %s: the rest "
                          "of that block is not the slice's padding",
                          start, end - 1, d, MO_TEXT_OF(parent));
    if (start)
        shape->before[d] = 0;
    if (end < parent->shape.dims[d])
        shape->after[d] = 0;
    /* With a negative stride, the lowest address is the last block's. */
    const int64_t lowest = shape->strides[d] < 0 ? high - 1 : low;
    *first += (block > 1 ? lowest / block : lowest) * shape->strides[d];
    return MO_OK;
}

static mo_status_t step_dim(mo_shape_t *shape, const mo_desc_t *parent, int d, int64_t start,
                            int64_t step, int64_t *first) {
    if (parent->block[d] > 1)
        return MO_INVALID("dim %d of %s is blocked, so its step must be 1, not %" PRId64, d,
                          MO_TEXT_OF(parent), step);
    const int64_t near = (shape->before[d] + start) * shape->strides[d];
    shape->strides[d] *= shape->dims[d] > 1 ? step : 1;
    *first += near + MO_MIN((shape->dims[d] - 1) * shape->strides[d], 0);
    shape->before[d] = shape->after[d] = 0;
    return MO_OK;
}

static bool fits_dim(int64_t size, int64_t start, int64_t count, int64_t step) {
    int64_t last = 0;
    if (count == 0)
        return start >= -(step < 0) && start <= size;
    return count > 0 && start >= 0 && start < size && MO_MUL_FITS(count - 1, step, &last) &&
           last >= -start && last < size - start;
}

mo_status_t mo_desc_slice(mo_desc_t **out, size_t *offset, const mo_desc_t *parent,
                          const int64_t *start, const int64_t *dims, const int64_t *steps) {
    mo_shape_t shape;
    mo_shape_copy(&shape, &parent->shape);
    shape.has_strides = true;
    bool empty = false;
    for (int d = 0; d < shape.rank; d++) {
        MO_REQUIRE(start);
        MO_REQUIRE(dims);
        const int64_t step = steps ? steps[d] : 1;
        if (step == 0)
            return MO_INVALID("the step of dim %d is 0; broadcast to repeat an element", d);
        if (!fits_dim(shape.dims[d], start[d], dims[d], step))
            return MO_INVALID("%" PRId64 " elements from %" PRId64 "%s do not fit dim %d of %s",
                              dims[d], start[d], step == 1 ? "" : ", at that step,", d,
                              MO_TEXT_OF(parent));
        shape.dims[d] = dims[d];
        empty |= dims[d] == 0;
    }
    int64_t first = empty ? 0 : parent->origin;
    for (int d = 0; d < shape.rank && !empty; d++)
        MO_TRY(steps && steps[d] != 1 ? step_dim(&shape, parent, d, start[d], steps[d], &first)
                                      : slice_dim(&shape, parent, d, start[d], &first));
    if (steps)
        mo_shape_use_strides(&shape);
    if (mo_index_in_unit(shape.dtype, first))
        return MO_INVALID("that slice of %s starts %s, element %" PRId64, MO_TEXT_OF(parent),
                          mo_dtype_is_block(shape.dtype) ? "inside a block" : "on an odd nibble",
                          first);
    *offset = mo_desc_bytes(parent, first);

    MO_TRY(mo_desc_from_shape_quickly(out, &shape));
    if (!mo_desc_pads_spare_nibble(*out) || first + (*out)->span == parent->span)
        return MO_OK;
    mo_desc_release(*out);
    *out = NULL;
    shape.keeps_spare = true; /* The spare nibble is inside the parent. */
    return mo_desc_from_shape_quickly(out, &shape);
}

/* Gives dim `to` of `shape` the halo, stride and blocks of the parent's dim `from`. */
static void inherit_dim(mo_shape_t *shape, int to, const mo_shape_t *parent, int from) {
    shape->before[to] = parent->before[from];
    shape->after[to] = parent->after[from];
    shape->strides[to] = parent->strides[from];
    for (int b = 0; b < parent->block_count; b++)
        if (parent->blocks[b].dim == from)
            shape->blocks[b] = (mo_block_t){to, parent->blocks[b].size};
}

mo_status_t mo_desc_permute(mo_desc_t **out, const mo_desc_t *parent, const int *axes) {
    mo_shape_t shape;
    mo_shape_copy(&shape, &parent->shape);
    shape.has_strides = true;
    unsigned taken = 0;
    for (int d = 0; d < shape.rank; d++) {
        MO_REQUIRE(axes);
        if (axes[d] < 0 || axes[d] >= shape.rank || (taken & 1U << axes[d]))
            return MO_INVALID("axes must name each of the %d dims once; entry %d is %d", shape.rank,
                              d, axes[d]);
        taken |= 1U << axes[d];
        shape.dims[d] = parent->shape.dims[axes[d]];
        inherit_dim(&shape, d, &parent->shape, axes[d]);
        for (int i = 0; i < shape.rank; i++)
            if (parent->shape.order[i] == axes[d])
                shape.order[i] = d;
    }
    return mo_desc_from_shape_quickly(out, &shape);
}

/* Leaves out the halo, and gives the bytes up to the data. */
static mo_status_t drop_halo(mo_shape_t *shape, size_t *offset, const mo_desc_t *parent) {
    const mo_shape_t *old = &parent->shape;
    int64_t first = parent->origin;
    for (int d = 0; d < old->rank; d++) {
        const int64_t block = parent->block[d];
        if (block > 1 && (old->before[d] % block || old->dims[d] % block))
            return MO_FAIL(MO_UNSUPPORTED,
                           "dim %d of %s does not fill its blocks, so it cannot be repeated; "
                           "reorder it to a plain layout first",
                           d, MO_TEXT_OF(parent));
        const int64_t lowest = old->before[d] + (old->strides[d] < 0 ? old->dims[d] - 1 : 0);
        first += (block > 1 ? lowest / block : lowest) * old->strides[d];
    }
    if (mo_index_in_unit(old->dtype, first))
        return MO_INVALID("the data of %s starts on an odd nibble", MO_TEXT_OF(parent));
    *offset = mo_desc_bytes(parent, first);
    memset(shape->before, 0, sizeof shape->before);
    memset(shape->after, 0, sizeof shape->after);
    shape->keeps_spare = true;
    return MO_OK;
}

mo_status_t mo_desc_broadcast(mo_desc_t **out, size_t *offset, const mo_desc_t *parent, int rank,
                              const int64_t *dims) {
    const mo_shape_t *old = &parent->shape;
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, old->dtype, rank, dims));
    if (rank < old->rank)
        return MO_INVALID("%s does not broadcast to the lower rank %d", MO_TEXT_OF(parent), rank);
    shape.block_count = old->block_count;
    shape.keeps_spare = old->keeps_spare;
    memcpy(shape.fill, old->fill, sizeof shape.fill);
    bool repeats = false;
    for (int to = 0, from = old->rank - rank; to < rank; to++, from++) {
        const int64_t had = from < 0 ? 1 : old->dims[from];
        if (had != 1 && had != dims[to])
            return MO_INVALID("dim %d of %s does not broadcast to %" PRId64
                              ": only a dim of 1 does",
                              from, MO_TEXT_OF(parent), dims[to]);
        if (from >= 0)
            inherit_dim(&shape, to, old, from);
        if (had != dims[to])
            shape.strides[to] = 0;
        repeats |= dims[to] > had;
    }
    *offset = 0;
    if (repeats && parent->size)
        MO_TRY(drop_halo(&shape, offset, parent));
    mo_shape_use_strides(&shape);
    return mo_desc_from_shape_quickly(out, &shape);
}

static mo_status_t needs_copy(const mo_desc_t *parent, int dim, const char *reason) {
    return MO_INVALID("that reshape of %s needs a copy: dim %d %s", MO_TEXT_OF(parent), dim,
                      reason);
}

/* Matches the parent's dims from `*from` down with the new dims from `*to` down, until both runs
 * hold as many elements. Only the innermost dim of each run can have blocks. */
static mo_status_t regroup(mo_shape_t *shape, int *to, const mo_desc_t *parent, int *from) {
    const mo_shape_t *old = &parent->shape;
    int inner = *from, previous = inner;
    int64_t block = parent->block[inner], have = old->dims[inner], want = shape->dims[*to];
    if (have != want && parent->padded[inner] != have)
        return needs_copy(parent, inner, "is padded, so it cannot be split or merged");
    if (have != want && want % block)
        return needs_copy(parent, inner, "would be cut inside a block");
    inherit_dim(shape, *to, old, inner);
    while (have != want) {
        int64_t next_stride = 0;
        bool fits = MO_MUL_FITS(old->strides[inner], MO_MIN(have, want) / block, &next_stride);
        if (want < have) {
            shape->strides[--*to] = next_stride;
            want *= shape->dims[*to];
        } else if (parent->padded[--*from] > 1) {
            if (parent->padded[*from] != old->dims[*from] || parent->block[*from] > 1)
                return needs_copy(parent, *from, "is blocked or padded, so it cannot be merged");
            if (!fits || old->strides[*from] != next_stride)
                return needs_copy(parent, previous, "does not follow on from the dim before it");
            have *= old->dims[previous = *from];
        }
    }
    return MO_OK;
}

mo_status_t mo_desc_reshape(mo_desc_t **out, const mo_desc_t *parent, int rank,
                            const int64_t *dims) {
    const mo_shape_t *old = &parent->shape;
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, old->dtype, rank, dims));
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        if (!MO_MUL_FITS(count, dims[d], &count))
            return MO_FAIL(MO_OVERFLOW, "the new dims hold more than 2^63 elements");
    if (count != parent->element_count)
        return MO_INVALID("the new dims hold %" PRId64 " elements, %s holds %" PRId64, count,
                          MO_TEXT_OF(parent), parent->element_count);
    if (count == 0)
        return mo_desc_from_shape_quickly(out, &shape);

    shape.block_count = old->block_count;
    shape.keeps_spare = old->keeps_spare;
    memcpy(shape.fill, old->fill, sizeof shape.fill);
    for (int d = 0; d < rank; d++)
        /* This value stays only on dims of 1, where any stride will do. */
        shape.strides[d] = parent->span;
    for (int from = old->rank - 1, to = rank - 1; from >= 0; from--) {
        if (parent->padded[from] == 1)
            continue;
        while (old->dims[from] > 1 && dims[to] == 1)
            to--;
        if (to < 0 || (old->dims[from] == 1 && dims[to] != 1))
            return needs_copy(parent, from, "is padded, so it cannot be dropped");
        MO_TRY(regroup(&shape, &to, parent, &from));
        to--;
    }
    mo_shape_use_strides(&shape);
    return mo_desc_from_shape_quickly(out, &shape);
}

mo_status_t mo_desc_with_dims(mo_desc_t **out, const mo_desc_t *like, const int64_t *dims,
                              bool keeps_spare) {
    mo_shape_t shape;
    mo_shape_copy(&shape, &like->shape);
    shape.has_strides = true;
    shape.keeps_spare = keeps_spare;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = dims[d];
    return mo_desc_from_shape_quickly(out, &shape);
}

mo_status_t mo_desc_dense_like(mo_desc_t **out, const mo_desc_t *like, const int64_t *dims) {
    mo_shape_t shape = like->shape;
    shape.has_strides = shape.keeps_spare = false;
    const int last = shape.rank - 1;
    const bool is_row_major =
        like->overlaps || (mo_dtype_is_block(shape.dtype) && shape.order[last] != last);
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = dims[d];
        shape.order[d] = is_row_major ? d : shape.order[d];
    }
    return mo_desc_from_shape(out, &shape);
}
