/* Making descriptors from shapes, and from other descriptors. */
#include "layout/desc.h"

#include "base/checked.h"
#include "base/error.h"
#include "layout/fill_value.h"
#include "layout/fills.h"
#include "layout/measure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

mo_status_t mo_shape_init(mo_shape_t *shape, mo_dtype_t dtype, int rank, const int64_t *dims) {
    if (!mo_dtype_is_known(dtype))
        return MO_INVALID("%d is not a data type", (int)dtype);
    if (rank < 0 || rank > MO_MAX_RANK)
        return MO_INVALID("rank %d is not between 0 and %d", rank, MO_MAX_RANK);
    if (rank > 0)
        MO_REQUIRE(dims);
    *shape = (mo_shape_t){.dtype = dtype, .rank = rank};
    for (int d = 0; d < rank; d++) {
        if (dims[d] < 0)
            return MO_INVALID("dim %d is negative: %" PRId64, d, dims[d]);
        shape->dims[d] = dims[d];
        shape->order[d] = d;
    }
    return MO_OK;
}

static inline void sort_by_strides(mo_shape_t *shape) {
    shape->has_strides = true;
    for (int i = 1; i < shape->rank; i++) {
        int dim = shape->order[i], at = i;
        uint64_t stride = mo_magnitude(shape->strides[dim]);
        for (; at > 0 && mo_magnitude(shape->strides[shape->order[at - 1]]) < stride; at--)
            shape->order[at] = shape->order[at - 1];
        shape->order[at] = dim;
    }
}

void mo_shape_use_strides(mo_shape_t *shape) {
    sort_by_strides(shape);
}

/* Finds in one pass what mo_desc_measure would, for the tensors that other libraries mostly hand
 * over. Those are not empty, have elements of whole bytes, and have each stride past the reach of
 * the smaller strides. Returns false for any other tensor. */
static inline bool measure_nested(mo_desc_t *desc, const int64_t *dims) {
    mo_shape_t *shape = &desc->shape;
    int64_t count = 1, span = 1, origin = 0;
    bool dense = true;
    for (int i = shape->rank; i > 0; i--) {
        const int d = shape->order[i - 1]; /* NOLINT(*uninitialized.Assign): the caller set all */
        const int64_t dim = dims[d],
                      stride = shape->has_strides ? shape->strides[d] : (shape->strides[d] = span);
        shape->dims[d] = desc->padded[d] = dim;
        shape->before[d] = shape->after[d] = 0;
        desc->block[d] = 1;
        if (dim == 1)
            continue;
        int64_t reach = 0;
        if (dim < 1 || mo_magnitude(stride) < (uint64_t)span ||
            !MO_MUL_FITS(dim - 1, mo_magnitude(stride), &reach) || !MO_ADD_FITS(span, reach, &span))
            return false;
        dense &= stride == count;
        origin += stride < 0 ? reach : 0;
        count *= dim;
    }
    desc->element_count = count;
    desc->span = span;
    desc->origin = origin;
    desc->dense = dense;
    desc->overlaps = false;
    desc->padding_size = 0;
    desc->alignment_mask = mo_alignment_mask(shape->dtype);
    return !mo_dtype_is_packed(shape->dtype) && mo_count_bytes(shape->dtype, span, &desc->size);
}

/* There is room for about two dozen fills. */
typedef struct {
    size_t size;
    uint8_t bytes[5 << 10];
} fill_list_t;

static mo_status_t keep_fill(const mo_fill_nest_t *fill, void *context) {
    fill_list_t *list = context;
    if (mo_fill_size(fill) > sizeof list->bytes - list->size)
        return MO_OVERFLOW;
    memcpy(list->bytes + list->size, fill, mo_fill_size(fill));
    list->size += mo_fill_size(fill);
    return MO_OK;
}

mo_status_t mo_desc_from_shape_quickly(mo_desc_t **out, const mo_shape_t *shape) {
    mo_desc_t *desc = malloc(sizeof *desc);
    if (!desc)
        return MO_NO_MEMORY_FOR("a descriptor");
    mo_shape_copy(&desc->shape, shape);
    desc->fills_size = 0;
    mo_refcount_init(&desc->references);
    const mo_status_t status = mo_desc_measure(desc);
    if (status == MO_OK)
        *out = desc;
    else
        free(desc);
    return status;
}

/* Takes over `desc`, which has no fills yet, even on failure. */
static MO_NOINLINE mo_status_t add_fills(mo_desc_t **out, mo_desc_t *desc) {
    fill_list_t list;
    list.size = 0;
    if (mo_work_out_padding(desc, keep_fill, &list) != MO_OK)
        list.size = 0;
    mo_desc_t *longer = realloc(desc, sizeof *desc + list.size);
    if (!longer) {
        free(desc);
        return MO_NO_MEMORY_FOR("a descriptor");
    }
    memcpy(longer->fills, list.bytes, longer->fills_size = list.size);
    *out = longer;
    return MO_OK;
}

mo_status_t mo_desc_from_shape(mo_desc_t **out, const mo_shape_t *shape) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_from_shape_quickly(&desc, shape));
    if (desc->padding_size)
        return add_fills(out, desc);
    *out = desc;
    return MO_OK;
}

/* If `strides` is NULL, the descriptor is dense. */
static mo_status_t create_with_strides(mo_desc_t **out, mo_shape_t *shape, const int64_t *strides) {
    if (strides) {
        memcpy(shape->strides, strides, (size_t)shape->rank * sizeof *strides);
        mo_shape_use_strides(shape);
    }
    return mo_desc_from_shape(out, shape);
}

mo_status_t mo_desc_create_blocked(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                                   const int64_t *strides, int block_count,
                                   const mo_block_t *blocks) {
    MO_CLEAR_OUT(out);
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype, rank, dims));
    if (block_count < 0 || block_count > MO_MAX_BLOCKS)
        return MO_INVALID("%d blocks are not between 0 and %d", block_count, MO_MAX_BLOCKS);
    for (int b = 0; b < block_count; b++) {
        MO_REQUIRE(blocks);
        if (blocks[b].dim < 0 || blocks[b].dim >= rank || blocks[b].size < 1)
            return MO_INVALID("block %d, of %" PRId64 " on dim %d, does not suit rank %d", b,
                              blocks[b].size, blocks[b].dim, rank);
        if (blocks[b].size > 1)
            shape.blocks[shape.block_count++] = blocks[b];
    }
    return create_with_strides(out, &shape, strides);
}

mo_status_t mo_desc_create(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                           const char *layout) {
    MO_CLEAR_OUT(out);
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype, rank, dims));
    if (layout)
        MO_TRY(mo_shape_set_layout(&shape, layout));
    return mo_desc_from_shape(out, &shape);
}

mo_status_t mo_desc_of_bytes(mo_desc_t **out, uint64_t size) {
    MO_TRY(mo_check_addressable(size));
    return mo_desc_create(out, MO_U8, 1, (int64_t[]){(int64_t)size}, NULL);
}

static MO_NOINLINE mo_status_t create_strided(mo_desc_t **out, mo_dtype_t dtype, int rank,
                                              const int64_t *dims, const int64_t *strides,
                                              bool keeps_spare) {
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype, rank, dims));
    shape.keeps_spare = keeps_spare;
    return create_with_strides(out, &shape, strides);
}

mo_status_t mo_desc_create_strided(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                                   const int64_t *strides) {
    MO_CLEAR_OUT(out);
    if (rank > 0)
        MO_REQUIRE(strides);
    return create_strided(out, dtype, rank, dims, strides, false);
}

mo_status_t mo_desc_of_foreign(mo_desc_t **out, mo_dtype_t dtype, int rank, const int64_t *dims,
                               const int64_t *strides) {
    mo_desc_t *desc = malloc(sizeof *desc);
    if (!desc)
        return MO_NO_MEMORY_FOR("a descriptor");
    mo_shape_t *shape = &desc->shape;
    shape->dtype = dtype;
    shape->rank = rank;
    shape->block_count = 0;
    desc->fills_size = 0;
    shape->has_strides = shape->keeps_spare = false;
    memset(shape->fill, 0, sizeof shape->fill);
    for (int d = 0; d < rank; d++) {
        shape->order[d] = d;
        shape->strides[d] = strides ? strides[d] : 0;
    }
    if (strides)
        sort_by_strides(shape);
    if (MO_LIKELY(measure_nested(desc, dims))) {
        mo_refcount_init(&desc->references);
        *out = desc;
        return MO_OK;
    }
    free(desc);
    return create_strided(out, dtype, rank, dims, strides, true);
}

mo_status_t mo_desc_create_with_halo(mo_desc_t **out, const mo_desc_t *base, const int64_t *before,
                                     const int64_t *after, double fill) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(base);
    mo_shape_t shape = base->shape;
    shape.has_strides = !base->dense;
    for (int d = 0; d < shape.rank; d++) {
        shape.before[d] = before ? before[d] : 0;
        shape.after[d] = after ? after[d] : 0;
    }
    MO_TRY(mo_fill_from_double(shape.dtype, fill, shape.fill));
    return mo_desc_from_shape(out, &shape);
}

/* The fill goes by way of its text, so that an f32 fill of 0.1 becomes the f64 nearest to 0.1. But
 * a float's short text drops digits of a large whole number, so an integer takes its exact value.
 */
static mo_status_t convert_fill(mo_shape_t *shape, const mo_shape_t *old) {
    memcpy(shape->fill, old->fill, sizeof shape->fill);
    if (shape->dtype == old->dtype || mo_fill_is_zero(old->fill))
        return MO_OK;
    char fill[MO_DESC_TEXT_SIZE];
    mo_fill_format(old->dtype, old->fill, &(mo_text_t){fill, sizeof fill, 0});
    mo_status_t status = MO_OK;
    if (mo_dtype_is_integral(shape->dtype) && mo_traits[old->dtype].class_of == MO_CLASS_FLOAT) {
        const mo_number_t exact =
            mo_number_decode(old->dtype, mo_code_load(old->dtype, old->fill, 0));
        status = mo_fill_from_double(shape->dtype, mo_number_to_double(exact), shape->fill);
    } else {
        status = mo_fill_parse(shape->dtype, fill, shape->fill);
    }
    if (status != MO_OK)
        return MO_INVALID("%s cannot hold the value %s, which fills the halo; give the halo "
                          "another fill first",
                          mo_dtype_name(shape->dtype), fill);
    return MO_OK;
}

static bool is_broadcast(const mo_shape_t *shape) {
    for (int d = 0; d < shape->rank; d++)
        if (shape->strides[d] == 0 && shape->dims[d] > 1)
            return true;
    return false;
}

/* Gives a row-major shape the order that `base` has in memory. A view inherits its order from its
 * parent, so strides are sorted afresh: equal strides then give the same order every time. */
static void take_order(mo_shape_t *shape, const mo_desc_t *base) {
    const size_t rank = (size_t)shape->rank;
    if (base->dense) {
        memcpy(shape->order, base->shape.order, rank * sizeof shape->order[0]);
    } else if (!mo_dtype_is_block(shape->dtype) && !is_broadcast(&base->shape)) {
        memcpy(shape->strides, base->shape.strides, rank * sizeof shape->strides[0]);
        sort_by_strides(shape);
        shape->has_strides = false;
    }
}

mo_status_t mo_desc_create_like(mo_desc_t **out, const mo_desc_t *base, mo_dtype_t dtype,
                                const int64_t *dims, const char *layout) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(base);
    const mo_shape_t *old = &base->shape;
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype ? dtype : old->dtype, old->rank, dims ? dims : old->dims));
    if (layout) {
        MO_TRY(mo_shape_set_layout(&shape, layout));
    } else {
        shape.block_count = old->block_count;
        memcpy(shape.blocks, old->blocks, (size_t)old->block_count * sizeof old->blocks[0]);
        take_order(&shape, base);
    }
    memcpy(shape.before, old->before, (size_t)old->rank * sizeof old->before[0]);
    memcpy(shape.after, old->after, (size_t)old->rank * sizeof old->after[0]);
    MO_TRY(convert_fill(&shape, old));
    const bool keeps_offsets = !dims && !layout;
    shape.keeps_spare = keeps_offsets && old->keeps_spare;
    return create_with_strides(out, &shape, keeps_offsets && !base->dense ? old->strides : NULL);
}

mo_desc_t *mo_desc_retain(const mo_desc_t *desc) {
    mo_desc_t *counted = (mo_desc_t *)desc; /* the count is the one field that changes */
    if (counted)
        mo_refcount_add(&counted->references);
    return counted;
}

void mo_desc_release(mo_desc_t *desc) {
    if (desc && mo_refcount_drop(&desc->references))
        free(desc);
}
