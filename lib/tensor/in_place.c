#include "tensor/in_place.h"

#include "base/compiler.h"
#include "layout/measure.h"
#include "layout/view_shapes.h"
#include "memory/memory.h"
#include "tensor/copy.h"

#include <memobj/checker.h>
#include <memobj/growth.h>

/* Growing into a block's tail leaves the rest of the padding as it was. */
static bool needs_padding(const mo_desc_t *old, const mo_desc_t *desc, int d) {
    return desc->padding_size && desc->shape.dims[d] != old->shape.dims[d] &&
           (desc->shape.dims[d] < old->shape.dims[d] || desc->padded[d] != old->padded[d] ||
            mo_shape_has_halo(&desc->shape));
}

/* Makes a view of the end of dim `d` of `memory`. The view starts at the block of the last index
 * that `other` has too, or at the block before if that one starts on an odd nibble. */
static mo_status_t slice_end_of_dim(mo_memory_t **out, const mo_memory_t *memory,
                                    const mo_desc_t *other, int d) {
    const mo_desc_t *desc = memory->desc;
    const mo_shape_t *shape = &desc->shape;
    int64_t block =
        (shape->before[d] + MO_MIN(shape->dims[d], other->shape.dims[d]) - 1) / desc->block[d];
    block -= mo_index_in_unit(shape->dtype, block * shape->strides[d]);
    int64_t start[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK];
    start[d] = MO_MAX(block * desc->block[d] - shape->before[d], 0);
    for (int i = 0; i < shape->rank; i++)
        dims[i] = shape->dims[i] - start[i];
    mo_desc_t *end = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_slice(&end, &offset, desc, start, dims, NULL));
    const mo_status_t status = mo_memory_new_view(out, memory, end, offset, NULL);
    mo_desc_release(end);
    return status;
}

/* Wraps one element of zeros, of 1, or else of the checker's NaN, as a whole tensor. A device may
 * read the element later, so it is static. */
static mo_status_t wrap_pattern(mo_memory_t **out, const mo_shape_t *shape, mo_dtype_t original,
                                unsigned flags) {
    static const _Alignas(MO_MAX_ELEMENT_SIZE)
        uint64_t patterns[][2] = {{0, 0}, {UINT64_MAX, UINT64_MAX}, {0x80, 0}, {1, 0}};
    static const float one[MO_MAX_ELEMENT_SIZE / sizeof(float)] = {1};
    const uint8_t nan = mo_byte_of_nans(original);
    const void *element = flags & MO_ONE_DATA ? (const void *)one
                                              : patterns[flags & MO_ZERO_DATA ? 0
                                                         : nan == 0xFF        ? 1
                                                         : nan == 0x80        ? 2
                                                                              : 3];
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_create_strided(&desc, flags & MO_ONE_DATA ? MO_F32 : shape->dtype, shape->rank,
                                  shape->dims, (int64_t[MO_MAX_RANK]){0}));
    const mo_status_t status = mo_memory_wrap_for(
        out, desc, NULL, &(mo_buffer_t){(void *)element, MO_MAX_ELEMENT_SIZE, NULL, NULL},
        MO_READ_ONLY | MO_TRUST_PADDING, NULL);
    mo_desc_release(desc);
    return status;
}

/* With MO_IN_PLACE, or in a file, a right program may have written the new elements beforehand. */
static bool sets_new_elements(const mo_memory_t *memory, unsigned flags) {
    return flags & (MO_ZERO_DATA | MO_ONE_DATA) ||
           (mo_is_checked(memory) && mo_object_room(memory)->kind != MO_ROOM_IN_FILE &&
            (!(flags & MO_IN_PLACE) ||
             (mo_checker_get_strict() && mo_object_ownership(memory) == MO_OWNERSHIP_OWNED)));
}

static MO_NOINLINE mo_status_t view_bytes(mo_memory_t **out, const mo_memory_t *blocks) {
    mo_desc_t bytes, *desc = NULL;
    mo_desc_init_as_bytes(&bytes, blocks->desc);
    MO_TRY(mo_desc_from_shape_quickly(&desc, &bytes.shape));
    const mo_status_t status = mo_memory_new_view(out, blocks, desc, 0, NULL);
    mo_desc_release(desc);
    return status;
}

static mo_status_t prepare(mo_dims_change_t *change, const mo_memory_t *memory,
                           const mo_desc_t *desc, unsigned flags) {
    MO_TRY(mo_memory_new_view(&change->changed, memory, desc, 0, NULL));
    for (int d = 0; d < desc->shape.rank; d++)
        if (needs_padding(memory->desc, desc, d))
            MO_TRY(slice_end_of_dim(&change->ends[d], change->changed, memory->desc, d));
    if (!sets_new_elements(memory, flags))
        return MO_OK;
    if (mo_dtype_is_block(desc->shape.dtype))
        MO_TRY(view_bytes(&change->filled, change->changed));
    else
        change->filled = mo_memory_retain(change->changed);
    return wrap_pattern(&change->pattern, &change->filled->desc->shape, desc->shape.dtype, flags);
}

static mo_status_t set_new_elements(const mo_dims_change_t *change, const mo_shape_t *old,
                                    mo_stream_t *stream) {
    const mo_shape_t *shape = &change->filled->desc->shape;
    int64_t start[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK];
    for (int d = 0; d < shape->rank; d++)
        dims[d] = shape->dims[d];
    for (int d = 0; d < shape->rank; d++) {
        const bool in_bytes = shape->dtype != old->dtype && d == shape->rank - 1;
        start[d] =
            MO_MIN(in_bytes ? mo_byte_of(old->dtype, old->dims[d]) : old->dims[d], shape->dims[d]);
        dims[d] -= start[d];
        MO_TRY(mo_copy_region(change->filled, start, change->pattern, NULL, dims, stream));
        dims[d] = start[d];
        start[d] = 0;
    }
    return MO_OK;
}

mo_status_t mo_dims_change_write(const mo_dims_change_t *change, mo_memory_t *memory,
                                 mo_stream_t *stream) {
    mo_status_t status =
        change->pattern ? set_new_elements(change, &memory->desc->shape, stream) : MO_OK;
    for (int d = 0; change->changed && d < change->desc->shape.rank && status == MO_OK; d++)
        if (change->ends[d])
            status = mo_memory_write_pattern(change->ends[d], NULL, stream);
    /* The old halo may have been overwritten by now, so a failure writes it again. */
    if (status != MO_OK)
        (void)mo_memory_write_pattern(memory, NULL, stream);
    return status;
}

void mo_dims_change_drop(const mo_dims_change_t *change) {
    mo_desc_release(change->desc);
    if (!change->changed)
        return;
    for (int d = 0; d < MO_MAX_RANK; d++)
        mo_memory_release(change->ends[d]);
    mo_memory_release(change->changed);
    mo_memory_release(change->pattern);
    mo_memory_release(change->filled);
}

/* The padding at the end of a dim that changes is about to become data or to be written again, so
 * the checker could not find dirt there later. Looking at only those ends keeps appending linear.
 */
static MO_NOINLINE mo_status_t check_lost_padding(const mo_memory_t *memory, const mo_desc_t *desc,
                                                  mo_stream_t *stream, const void *caller) {
    const mo_shape_t *old = &memory->desc->shape;
    for (int d = 0; d < old->rank; d++) {
        if (desc->shape.dims[d] == old->dims[d])
            continue;
        mo_memory_t *end = NULL;
        int64_t dirt = -1;
        MO_TRY(slice_end_of_dim(&end, memory, desc, d));
        const mo_status_t status = mo_find_dirty(&end->binding.place, end->desc, stream, &dirt);
        mo_memory_release(end);
        MO_TRY(status);
        if (dirt >= 0)
            return mo_use_for(memory, MO_READS, stream, caller);
    }
    return MO_OK;
}

mo_status_t mo_dims_change_prepare(mo_dims_change_t *change, const mo_memory_t *memory,
                                   const int64_t *dims, unsigned flags, mo_stream_t *stream,
                                   const void *caller) {
    const bool keeps_spare =
        mo_object_room(memory)->has_foreign_gaps || memory->desc->shape.keeps_spare;
    MO_TRY(mo_desc_with_dims(&change->desc, memory->desc, dims, keeps_spare));
    const mo_desc_t *desc = change->desc;
    bool writes = sets_new_elements(memory, flags);
    for (int d = 0; d < desc->shape.rank; d++)
        writes |= needs_padding(memory->desc, desc, d);
    if (mo_is_checked(memory) && memory->desc->padding_size)
        MO_TRY(check_lost_padding(memory, desc, stream, caller));
    return writes && desc->size ? prepare(change, memory, desc, flags) : MO_OK;
}
