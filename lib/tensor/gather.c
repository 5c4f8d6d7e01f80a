/* The calls that gather and scatter, their plans, and the checks of their dims and indices. */
#include "base/number_text.h"
#include "device/stream.h"
#include "tensor/clone.h"
#include "tensor/indexing.h"

#include <inttypes.h>

struct mo_index_plan {
    int indexed, axis;
    unsigned flags;
    mo_row_plan_t row;
};

static MO_COLD mo_status_t refuse_dims(const mo_indexing_t *indexing) {
    return MO_INVALID("source %s and destination %s must have the same dims, but for dim %d",
                      MO_TEXT_OF(indexing->src->desc), MO_TEXT_OF(indexing->dst->desc),
                      indexing->axis);
}

static MO_COLD mo_status_t refuse_axis(const mo_indexing_t *indexing) {
    return MO_INVALID("%s has no axis %d", MO_TEXT_OF(indexing->dst->desc), indexing->axis);
}

/* Checks the dims, and makes the axis count from the first. */
static inline mo_status_t check_rows(mo_indexing_t *indexing) {
    const mo_shape_t *to = &indexing->dst->desc->shape, *from = &indexing->src->desc->shape;
    if (indexing->axis < -to->rank || indexing->axis >= to->rank)
        return refuse_axis(indexing);
    indexing->axis += indexing->axis < 0 ? to->rank : 0;
    bool agree = to->rank == from->rank;
    for (int d = 0; agree && d < to->rank; d++)
        agree = d == indexing->axis || to->dims[d] == from->dims[d];
    return agree ? MO_OK : refuse_dims(indexing);
}

static MO_COLD mo_status_t refuse_vector(const mo_indexing_t *indexing, const mo_desc_t *indices) {
    const mo_desc_t *sequential = mo_operand_of(indexing, !indexing->indexed)->desc;
    return MO_INVALID("the indices are %s, but must be a vector of %" PRId64
                      " integers, one for each index on dim %d of the %s, %s",
                      MO_TEXT_OF(indices), sequential->shape.dims[indexing->axis], indexing->axis,
                      indexing->indexed == MO_SRC ? "destination" : "source",
                      MO_TEXT_OF(sequential));
}

static inline mo_status_t check_vector(const mo_indexing_t *indexing, const mo_memory_t *indices) {
    const mo_shape_t *shape = &indices->desc->shape;
    const mo_dtype_class_t class_of = mo_traits[shape->dtype].class_of;
    if (shape->rank != 1 || (class_of != MO_CLASS_SIGNED && class_of != MO_CLASS_UNSIGNED) ||
        shape->dims[0] !=
            mo_operand_of(indexing, !indexing->indexed)->desc->shape.dims[indexing->axis])
        return refuse_vector(indexing, indices->desc);
    return indices->binding.storage ? MO_OK : mo_memory_require_buffer(indices);
}

static inline mo_indices_t indices_in(const mo_memory_t *vector) {
    const mo_desc_t *desc = vector->desc;
    const mo_shape_t *shape = &desc->shape;
    return (mo_indices_t){vector->binding.place.handle, shape->dtype,
                          desc->origin + shape->before[0] * shape->strides[0], shape->strides[0],
                          shape->dims[0]};
}

static MO_COLD mo_status_t refuse_index(const mo_indexing_t *indexing, int64_t position) {
    const mo_indices_t *indices = &indexing->indices;
    const uint64_t code =
        mo_code_load(indices->dtype, indices->bytes, indices->first + position * indices->stride);
    return MO_INVALID(
        "index %" PRId64 " is %s, which is outside dim %d of the %s, %s%s", position,
        MO_TEXT_OF_ELEMENT(indices->dtype, code), indexing->axis,
        indexing->indexed == MO_SRC ? "source" : "destination",
        MO_TEXT_OF(mo_operand_of(indexing, indexing->indexed)->desc),
        mo_index_at(indices, position) < 0 ? "; MO_SKIP_NEGATIVE passes over negative ones" : "");
}

/* Skips quickly over the first indices, while they are of the usual type and in range. */
static int64_t count_usual_in_range(const mo_indices_t *indices, int64_t limit) {
    const mo_indices_t usual = {indices->bytes, MO_S64, indices->first, indices->stride,
                                indices->count};
    int64_t position = 0;
    while (indices->dtype == MO_S64 && position < usual.count &&
           mo_is_in_range(mo_index_at(&usual, position), limit))
        position++;
    return position;
}

/* Sets `skips_any`. Returns through `*uses_any` whether any index is in range. */
static mo_status_t check_indices(mo_indexing_t *indexing, bool skips_negative,
                                 bool skips_out_of_range, bool *uses_any) {
    const mo_indices_t indices = indexing->indices;
    const int64_t limit = mo_index_limit(indexing);
    int64_t skipped = 0;
    for (int64_t position = count_usual_in_range(&indices, limit); position < indices.count;
         position++) {
        const int64_t index = mo_index_at(&indices, position);
        if (MO_LIKELY(mo_is_in_range(index, limit)))
            continue;
        if (!skips_out_of_range && !(skips_negative && index < 0))
            return refuse_index(indexing, position);
        skipped++;
    }
    indexing->skips_any = skipped > 0;
    *uses_any = skipped < indices.count;
    return MO_OK;
}

static inline bool can_be_read_in_place(const mo_memory_t *indices) {
    return mo_device_is_host(indices->binding.place.device) && !indices->desc->shape.block_count;
}

static inline mo_status_t pad_if_gathered(const mo_indexing_t *indexing) {
    const mo_memory_t *dst = indexing->dst;
    return indexing->indexed == MO_SRC && (dst->desc->padding_size || dst->is_scaled)
               ? mo_memory_pad_components(indexing->dst, indexing->stream)
               : MO_OK;
}

/* Whether the kernel can read the indices where they are. */
static bool lie_by_the_rows(const mo_indexing_t *indexing, const mo_memory_t *indices) {
    return mo_may_launch_rows(indexing) &&
           indices->binding.place.device == indexing->dst->binding.place.device &&
           !indices->desc->shape.block_count &&
           !mo_components_clash(indexing->dst, indices, ~0U, false);
}

/* The indices are copied if they are on a device, are blocked, or may be overwritten. */
static MO_NOINLINE mo_status_t run_checked(mo_indexing_t *indexing, const mo_memory_t *indices,
                                           unsigned flags, const mo_row_plan_t *plan) {
    const bool on_host = mo_device_is_host(indices->binding.place.device);
    MO_TRY(mo_check_value_objects(indexing->dst, indexing->src, indexing->flags));
    if (lie_by_the_rows(indexing, indices) &&
        mo_stream_device(indexing->stream) == indices->binding.place.device &&
        !mo_components_clash(indexing->dst, indexing->src, 0, false)) {
        indexing->indices = indices_in(indices);
        const mo_status_t launched = mo_launch_rows(indexing, indices, false);
        if (launched != MO_UNSUPPORTED)
            return launched == MO_OK ? pad_if_gathered(indexing) : launched;
    }
    mo_memory_t *copy = NULL;
    mo_status_t status = MO_OK;
    if (!can_be_read_in_place(indices) || mo_components_clash(indexing->dst, indices, ~0U, false)) {
        MO_TRY(mo_create_plain(&copy, indices->desc->shape.dtype, indices->desc,
                               indices->desc->shape.dims, NULL));
        status = mo_copy_tensor(copy, indices, indexing->stream);
    }
    /* Queued work may be what writes the indices. */
    if (status == MO_OK)
        status = mo_stream_join(indexing->stream, &mo_cpu_device);
    indexing->indices = indices_in(copy ? copy : indices);
    bool uses_any = false;
    if (status == MO_OK)
        status = check_indices(indexing, flags & MO_SKIP_NEGATIVE, indexing->stream && !on_host,
                               &uses_any);
    if (status == MO_OK && uses_any && indexing->dst->desc->element_count)
        status = mo_run_indexing(indexing, plan);
    mo_memory_release(copy);
    return status == MO_OK ? pad_if_gathered(indexing) : status;
}

/* `indexing` has its objects, its direction, its axis and its stream. */
static inline mo_status_t run(mo_indexing_t *indexing, const mo_memory_t *indices, unsigned flags,
                              const mo_row_plan_t *plan, const void *caller) {
    mo_memory_t *dst = indexing->dst;
    const mo_memory_t *src = indexing->src;
    mo_stream_t *stream = indexing->stream;
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    MO_REQUIRE(indices);
    MO_TRY(mo_use_for(dst, indexing->indexed == MO_SRC ? MO_PADS : MO_TOUCHES, stream, caller));
    MO_TRY(mo_use_for(src, indexing->indexed == MO_SRC ? MO_READS_PART : MO_READS, stream, caller));
    MO_TRY(mo_use_for(indices, MO_READS, stream, caller));
    MO_TRY(mo_memory_require_unscaled(indices));
    MO_TRY(mo_check_flags(flags, MO_SATURATE | MO_SKIP_NEGATIVE));
    MO_TRY(check_rows(indexing));
    MO_TRY(check_vector(indexing, indices));
    indexing->flags = flags & MO_SATURATE;
    /* One planned row is a region copy, which makes the rest of the checks itself. */
    if (plan && indices->desc->element_count == 1 && can_be_read_in_place(indices) &&
        mo_stream_stays_out(stream, 0) && mo_row_plan_serves(plan, indexing)) {
        indexing->indices = indices_in(indices);
        const int64_t index = mo_index_at(&indexing->indices, 0);
        if (MO_LIKELY(mo_is_in_range(index, mo_index_limit(indexing)))) {
            MO_TRY(mo_row_plan_run(plan, indexing, 0, index));
            return pad_if_gathered(indexing);
        }
    }
    return run_checked(indexing, indices, flags, plan);
}

mo_status_t mo_gather(mo_memory_t *dst, const mo_memory_t *src, int axis,
                      const mo_memory_t *indices, unsigned flags, mo_stream_t *stream) {
    return run(&(mo_indexing_t){dst, src, MO_SRC, axis, .stream = stream}, indices, flags, NULL,
               MO_CALLER);
}

mo_status_t mo_scatter(mo_memory_t *dst, const mo_memory_t *src, int axis,
                       const mo_memory_t *indices, unsigned flags, mo_stream_t *stream) {
    return run(&(mo_indexing_t){dst, src, MO_DST, axis, .stream = stream}, indices, flags, NULL,
               MO_CALLER);
}

static mo_status_t create_plan(mo_index_plan_t **out, mo_indexing_t indexing, unsigned flags) {
    MO_TRY(mo_check_flags(flags, MO_SATURATE | MO_SKIP_NEGATIVE));
    MO_TRY(check_rows(&indexing));
    MO_TRY(mo_check_conversion(indexing.dst->desc->shape.dtype, indexing.src->desc->shape.dtype));
    MO_TRY(mo_scratch_reserve());
    mo_index_plan_t *plan = malloc(sizeof *plan);
    if (!plan)
        return MO_NO_MEMORY_FOR("an index plan");
    *plan = (mo_index_plan_t){indexing.indexed, indexing.axis, .flags = flags};
    indexing.flags = flags & MO_SATURATE;
    const mo_status_t status = mo_row_plan_init(&plan->row, &indexing);
    if (status == MO_OK)
        *out = plan;
    else
        mo_index_plan_release(plan);
    return status;
}

mo_status_t mo_gather_plan_create(mo_index_plan_t **out, const mo_memory_t *dst,
                                  const mo_memory_t *src, int axis, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(dst, MO_QUERIES, NULL);
    MO_USE_MAYBE_SCALED(src, MO_QUERIES, NULL);
    return create_plan(out, (mo_indexing_t){(mo_memory_t *)dst, src, MO_SRC, .axis = axis}, flags);
}

mo_status_t mo_scatter_plan_create(mo_index_plan_t **out, const mo_memory_t *dst,
                                   const mo_memory_t *src, int axis, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(dst, MO_QUERIES, NULL);
    MO_USE_MAYBE_SCALED(src, MO_QUERIES, NULL);
    return create_plan(out, (mo_indexing_t){(mo_memory_t *)dst, src, MO_DST, .axis = axis}, flags);
}

mo_status_t mo_index_plan_run(const mo_index_plan_t *plan, mo_memory_t *dst, const mo_memory_t *src,
                              const mo_memory_t *indices, mo_stream_t *stream) {
    MO_REQUIRE(plan);
    return run(&(mo_indexing_t){dst, src, plan->indexed, plan->axis, .stream = stream}, indices,
               plan->flags, &plan->row, MO_CALLER);
}

mo_status_t mo_index_plan_build(const mo_index_plan_t *plan, const mo_memory_t *dst,
                                const mo_memory_t *src, const mo_memory_t *indices) {
    MO_REQUIRE(plan);
    MO_USE_MAYBE_SCALED(dst, MO_QUERIES, NULL);
    MO_USE_MAYBE_SCALED(src, MO_QUERIES, NULL);
    MO_USE(indices, MO_QUERIES, NULL);
    mo_indexing_t indexing = {(mo_memory_t *)dst, src, plan->indexed, plan->axis,
                              .flags = plan->flags & MO_SATURATE};
    MO_TRY(check_rows(&indexing));
    MO_TRY(check_vector(&indexing, indices));
    MO_TRY(mo_check_value_objects(dst, src, indexing.flags));
    if (mo_device_is_host(dst->binding.place.device))
        return MO_OK;
    indexing.indices = indices_in(indices);
    return mo_launch_rows(&indexing, lie_by_the_rows(&indexing, indices) ? indices : NULL, true);
}

void mo_index_plan_release(mo_index_plan_t *plan) {
    if (plan)
        mo_row_plan_drop(&plan->row);
    free(plan);
}
