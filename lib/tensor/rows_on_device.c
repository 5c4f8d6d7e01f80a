/* A gather or a scatter within one device. The kernel does the job of the first row for each row.
 */
#include "device/stream.h"
#include "memory/scaled.h"
#include "quant/sequence.h"
#include "tensor/indexing.h"
#include "tensor/scaling.h"

/* On the axis, the indexed tensor's layout may have one block, and the other tensor's rows must be
 * a constant stride apart. No row may start within a unit. */
static bool describe_rows(mo_picking_t *picking, const mo_indexing_t *indexing) {
    const int axis = indexing->axis, indexed = indexing->indexed;
    const mo_desc_t *picked = mo_operand_of(indexing, indexed)->desc,
                    *stepped = mo_operand_of(indexing, !indexed)->desc;
    const int64_t block = picked->block[axis], count = stepped->shape.dims[axis],
                  step = count > 1 ? stepped->shape.strides[axis] : 0;
    int blocks = 0;
    for (int b = 0; b < picked->shape.block_count; b++)
        blocks += picked->shape.blocks[b].dim == axis;
    *picking = (mo_picking_t){.loop = {indexed, .loop.count = count},
                              .rows = {picked->shape.strides[axis],
                                       blocks ? mo_desc_dim_offset(picked, axis, 1) : 0,
                                       .limit = (uint32_t)picked->shape.dims[axis],
                                       (uint32_t)__builtin_ctzll((uint64_t)block)}};
    picking->loop.loop.stride[!indexed] = step;
    return blocks <= 1 && mo_is_power_of_two((size_t)block) &&
           !(blocks && picked->shape.before[axis]) && picked->shape.dims[axis] <= INT32_MAX &&
           (stepped->block[axis] == 1 || count == 1) && step >= 0 && step < MO_MAX_REACH / 4 &&
           !mo_index_in_unit(stepped->shape.dtype, step) &&
           !mo_index_in_unit(picked->shape.dtype,
                             picking->rows.outer_stride | picking->rows.inner_stride);
}

static int64_t host_index_at(const void *indices, int64_t position) {
    return mo_index_at(indices, position);
}

/* Either each row has its own scales, or all have the same. */
static MO_NOINLINE mo_status_t add_scales(mo_kernel_job_t *work, mo_job_t *row,
                                          mo_picking_t *picking, const mo_indexing_t *indexing) {
    const int side = indexing->dst->is_scaled ? MO_DST : MO_SRC, axis = indexing->axis;
    const mo_memory_t *memory = mo_operand_of(indexing, side);
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    mo_memory_t *objects[MO_QUANT_OPERANDS];
    mo_place_t places[MO_QUANT_OPERANDS];
    mo_list_operands(objects, indexing->dst, indexing->src);
    mo_list_places(places, objects);
    mo_quant_job_t job;
    MO_TRY(mo_check_quant(&job, memory->desc, memory->desc,
                          &(mo_quant_t){sizeof(mo_quant_t),
                                        indexing->flags | MO_GIVEN_TENSOR_SCALE |
                                            (side == MO_DST ? scaled->flags : 0),
                                        scaled->rule, scaled->group, objects[MO_SCALE],
                                        objects[MO_ZERO_POINT], objects[MO_TENSOR_SCALE]},
                          side == MO_DST ? MO_QUANTIZE : MO_DEQUANTIZE));
    job.conversion.dst = row->conversion.dst;
    job.conversion.src = row->conversion.src;
    MO_TRY(mo_give_scales_to_kernel(work, row, &job, places));
    const int64_t stride = row->groups.stride[axis];
    if (stride && job.group[axis] > 1)
        return MO_FAIL(MO_UNSUPPORTED,
                       "the kernel takes no rows that share their scales in groups");
    row->groups.stride[axis] = 0;
    picking->loop.have_own_scales = scaled->group[axis] == 1;
    if (side == indexing->indexed)
        picking->rows.scale_stride = (int32_t)stride;
    else
        picking->loop.loop.stride[MO_SCALE] = stride;
    return MO_OK;
}

static mo_status_t submit(const mo_indexing_t *indexing, const mo_memory_t *indices,
                          mo_status_t status) {
    mo_memory_t *objects[MO_QUANT_OPERANDS];
    const mo_memory_t *held[MO_QUANT_OPERANDS + 1] = {indices};
    int count = indices != NULL;
    mo_list_operands(objects, indexing->dst, indexing->src);
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        if (objects[k])
            held[count++] = objects[k];
    return mo_memory_submit_all(indexing->stream, indexing->dst->binding.place.device, status, held,
                                count);
}

mo_status_t mo_launch_rows(const mo_indexing_t *indexing, const mo_memory_t *indices,
                           bool only_builds) {
    const mo_memory_t *dst = indexing->dst, *src = indexing->src;
    mo_device_t *device = dst->binding.place.device;
    mo_picking_t picking;
    if (!device->backend.build || src->binding.place.device != device)
        return MO_FAIL(MO_UNSUPPORTED, "%s has no kernel, or only one of the tensors",
                       device->name);
    if (!dst->desc->element_count || !src->desc->element_count ||
        mo_dtype_is_complex(dst->desc->shape.dtype) || !mo_rows_stand_alone(indexing) ||
        !describe_rows(&picking, indexing))
        return MO_FAIL(MO_UNSUPPORTED,
                       "the kernel of %s takes no rows that are empty or complex, share a byte, "
                       "block or scale, or are unevenly spaced",
                       device->name);
    int64_t dims[MO_MAX_RANK];
    memcpy(dims, dst->desc->shape.dims, sizeof dims);
    dims[indexing->axis] = 1;
    mo_part_job_t row;
    mo_part_job_init(&row, mo_part_of(dst, NULL), mo_part_of(src, NULL), dims);
    row.job.conversion.saturate = indexing->flags & MO_SATURATE;
    mo_kernel_job_t work = {&row.job, device, mo_stream_queue(indexing->stream, device),
                            .only_builds = only_builds, .picking = &picking};
    for (int k = MO_DST; k <= MO_SRC; k++)
        work.places[k] = mo_place_advance(row.places[k], mo_job_skipped(&row.job, k));
    if (mo_either_is_scaled(dst, src))
        MO_TRY(add_scales(&work, &row.job, &picking, indexing));
    if (indices) {
        work.places[MO_INDEX_BUFFER] = indices->binding.place;
        work.types[MO_INDEX_BUFFER] = indexing->indices.dtype;
        picking.rows.first_index = indexing->indices.first;
        picking.rows.index_stride = indexing->indices.stride;
    } else {
        picking.index_at = host_index_at;
        picking.context = &indexing->indices;
    }
    MO_TRY(mo_stream_join(indexing->stream, device));
    const mo_status_t status = mo_launch_job(&work);
    return only_builds ? status : submit(indexing, indices, status);
}
