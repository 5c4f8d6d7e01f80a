/* Converting a tensor for a callback, a slab at a time, in the order of the target's bytes.
 *
 * The grid cuts the target's positions, so a slab has its share of the halo and the block tails.
 * Each slab is a small tensor in the target's layout, and its data is one region of the source. */
#include "device/stream.h"
#include "memory/memory.h"
#include "plan/grid.h"
#include "tensor/values.h"

enum { SLAB_BYTES = 4 << 20 };

/* The fewest positions on a dim after which the target can be cut. The result is whole blocks of
 * the layout, and splits no byte of the target and no block of the source's type. */
static int64_t grain_of(const mo_desc_t *target, mo_dtype_t source, int dim) {
    const mo_shape_t *shape = &target->shape;
    const int64_t all = target->padded[dim];
    int64_t grain = target->block[dim];
    if (grain < all && mo_index_in_unit(shape->dtype, shape->strides[dim]))
        grain *= mo_unit_elements(shape->dtype);
    if (dim == shape->rank - 1 && mo_dtype_is_block(source))
        grain = mo_index_in_unit(source, shape->before[dim])
                    ? all
                    : mo_lcm(grain, mo_unit_elements(source));
    return grain && grain < all ? grain : all; /* a grain of 0 has overflowed */
}

static void cut_in_byte_order(mo_grid_t *grid, const mo_desc_t *target, mo_dtype_t source) {
    mo_slab_t whole = {0};
    int64_t grains[MO_MAX_RANK] = {0};
    /* Several steps of a dim are one run of bytes only if the dims inside it are whole. */
    bool must_be_whole = false;
    for (int i = 0; i < target->shape.rank; i++) {
        const int d = target->shape.order[i];
        whole.dims[d] = target->padded[d];
        grains[d] = must_be_whole ? whole.dims[d] : grain_of(target, source, d);
        must_be_whole |= grains[d] > target->block[d];
    }
    mo_grid_init(
        grid, &whole,
        &(mo_grid_limits_t){.descs = {target, target},
                            .most_elements = mo_element_of(target->shape.dtype, SLAB_BYTES),
                            .group = grains});
}

/* How many of a slab's positions on a dim come before `position`. */
static int64_t count_before(const mo_slab_t *slab, int dim, int64_t position) {
    return MO_MIN(MO_MAX(position - slab->start[dim], 0), slab->dims[dim]);
}

/* Describes a slab as a tensor. A slab may lie wholly in the halo, but a tensor with no data has no
 * bytes. So there the halo is described as data, and `*is_all_halo` says to fill that too. */
static mo_status_t describe_slab(mo_desc_t **out, bool *is_all_halo, const mo_desc_t *target,
                                 const mo_slab_t *slab) {
    mo_shape_t shape;
    mo_shape_copy(&shape, &target->shape);
    shape.has_strides = shape.keeps_spare = false;
    *is_all_halo = false;
    for (int d = 0; d < shape.rank; d++) {
        const int64_t data_end = shape.before[d] + shape.dims[d],
                      used = count_before(slab, d, data_end + shape.after[d]);
        shape.before[d] = count_before(slab, d, shape.before[d]);
        shape.after[d] = used - count_before(slab, d, data_end);
        if (shape.before[d] + shape.after[d] == used) {
            shape.before[d] = shape.after[d] = 0;
            *is_all_halo = true;
        }
        shape.dims[d] = used - shape.before[d] - shape.after[d];
    }
    return mo_desc_from_shape(out, &shape);
}

/* Leaves a slab's bytes in `*buffer`, which is made for the first slab and reused for the rest. */
static mo_status_t convert_slab(mo_memory_t **buffer, const mo_desc_t *target,
                                const mo_memory_t *src, const mo_slab_t *slab,
                                mo_stream_t *stream) {
    mo_desc_t *desc = NULL;
    bool is_all_halo = false;
    MO_TRY(describe_slab(&desc, &is_all_halo, target, slab));
    const mo_status_t status = *buffer ? mo_memory_resize(*buffer, desc, 0)
                                       : mo_memory_create_for(buffer, desc, NULL, 0, NULL);
    mo_desc_release(desc);
    MO_TRY(status);
    if (is_all_halo)
        return mo_memory_write_pattern(*buffer, target->shape.fill, NULL);
    int64_t start[MO_MAX_RANK] = {0};
    for (int d = 0; d < target->shape.rank; d++)
        start[d] = MO_MAX(slab->start[d] - target->shape.before[d], 0);
    return mo_copy_values(&(mo_region_copy_t){
        *buffer, src, {NULL, start}, (*buffer)->desc->shape.dims, 0, .stream = stream});
}

static MO_COLD mo_status_t refuse_strides(const mo_desc_t *desc) {
    return MO_INVALID("%s is not dense; mo_desc_create_like, given its dims, makes one that is",
                      MO_TEXT_OF(desc));
}

mo_status_t mo_reorder_in_slabs(const mo_desc_t *desc, const mo_memory_t *src,
                                mo_status_t (*take)(const void *bytes, size_t size, void *context),
                                void *context, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(src, MO_READS, stream);
    MO_REQUIRE(desc);
    MO_REQUIRE(take);
    if (!desc->dense)
        return refuse_strides(desc);
    MO_TRY(mo_check_same_dims(desc, src->desc));
    MO_TRY(mo_check_conversion(desc->shape.dtype, src->desc->shape.dtype));
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_stream_wait(stream));
    if (desc->size == 0)
        return MO_OK;
    /* Each slab must be done before `take` sees it, so no work is left on a device's stream. */
    if (stream && !mo_device_is_host(stream->device))
        stream = NULL;
    mo_grid_t grid;
    cut_in_byte_order(&grid, desc, src->desc->shape.dtype);
    mo_memory_t *buffer = NULL;
    mo_status_t status = MO_OK;
    for (int64_t i = 0; i < grid.count && status == MO_OK; i++) {
        mo_slab_t slab;
        mo_grid_slab(&grid, i, &slab);
        status = convert_slab(&buffer, desc, src, &slab, stream);
        if (status == MO_OK)
            status = take(buffer->binding.place.handle, buffer->desc->size, context);
    }
    mo_memory_release(buffer);
    return status;
}
