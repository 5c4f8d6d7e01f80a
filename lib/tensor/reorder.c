/* The calls that reorder: whole tensors, regions, and only if the layout is not already right. */
#include "base/checked.h"
#include "base/sized.h"
#include "memory/scaled.h"
#include "tensor/clone.h"
#include "tensor/values.h"

static MO_NOINLINE mo_status_t reorder_scaled(mo_memory_t *dst, const mo_memory_t *src,
                                              const mo_reorder_options_t *options,
                                              mo_stream_t *stream) {
    mo_reorder_options_t chosen = {0};
    if (options)
        MO_TRY(mo_read_sized_struct(&chosen, sizeof chosen, options,
                                    MO_FIRST_SIZE_OF_REORDER_OPTIONS, "options"));
    if (chosen.flags & (MO_QUANTIZE | MO_DEQUANTIZE) || chosen.scale_count || chosen.scales ||
        chosen.zero_points)
        return mo_refuse_more_scales(dst, src);
    return mo_copy_all_values(dst, src, chosen.flags, stream);
}

mo_status_t mo_reorder(mo_memory_t *dst, const mo_memory_t *src,
                       const mo_reorder_options_t *options, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(dst, MO_PADS, stream);
    MO_USE_MAYBE_SCALED(src, MO_READS, stream);
    if (mo_either_is_scaled(dst, src))
        return reorder_scaled(dst, src, options, stream);
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, options));
    return mo_job_run(&job, dst, src, stream);
}

mo_status_t mo_reorder_region(mo_memory_t *dst, const int64_t *dst_start, const mo_memory_t *src,
                              const int64_t *src_start, const int64_t *dims, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(dst, MO_TOUCHES, stream);
    MO_USE_MAYBE_SCALED(src, MO_READS_PART, stream);
    return mo_copy_values(
        &(mo_region_copy_t){dst, src, {dst_start, src_start}, dims, 0, .stream = stream});
}

mo_status_t mo_reorder_region_with_flags(mo_memory_t *dst, const int64_t *dst_start,
                                         const mo_memory_t *src, const int64_t *src_start,
                                         const int64_t *dims, unsigned flags, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(dst, MO_TOUCHES, stream);
    MO_USE_MAYBE_SCALED(src, MO_READS_PART, stream);
    return mo_copy_values(
        &(mo_region_copy_t){dst, src, {dst_start, src_start}, dims, flags, .stream = stream});
}

/* Where there is padding, only equal descriptors are sure to mean the same by it. */
static bool already_fits(const mo_memory_t *memory, const mo_desc_t *desc, size_t alignment) {
    mo_job_t job;
    mo_job_start(&job, desc, memory->desc);
    return mo_place_address(&memory->binding.place) % alignment == 0 &&
           (desc->padding_size ? mo_desc_equal(desc, memory->desc) : mo_job_is_identity(&job));
}

/* The new object has no scales, and gets the elements of `memory` or, with `dequantizes`, its
 * values. */
static mo_status_t copy_as(mo_memory_t **out, const mo_memory_t *memory, const mo_desc_t *desc,
                           size_t alignment, bool dequantizes, mo_stream_t *stream,
                           const void *caller) {
    mo_job_t job;
    MO_TRY(mo_job_init(&job, desc, memory->desc, NULL));
    MO_TRY(mo_memory_create_aligned(out, desc, memory->binding.place.device, alignment, caller));
    MO_TRY(mo_memory_keep_if_ok(out, dequantizes ? mo_copy_all_values(*out, memory, 0, stream)
                                                 : mo_job_run(&job, *out, memory, stream)));
    mo_memory_set_trusted(*out, false);
    return MO_OK;
}

/* Gives `*codes` the scales of `like`: views of them if the codes are a view too, and otherwise
 * copies. */
static MO_NOINLINE mo_status_t add_scales(mo_memory_t **codes, const mo_memory_t *like,
                                          bool is_view, mo_stream_t *stream, const void *caller) {
    mo_scaled_t scaled = mo_scaled_like(like);
    scaled.components[MO_COMPONENT_CODES] = *codes;
    *codes = NULL;
    mo_status_t status = MO_OK;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS && status == MO_OK; k++) {
        const mo_memory_t *component = mo_component(like, k);
        if (component)
            status = is_view ? mo_memory_new_view(&scaled.components[k], component, component->desc,
                                                  0, caller)
                             : mo_clone(&scaled.components[k], component,
                                        component->binding.place.device, stream, caller);
    }
    return mo_memory_join_components(codes, &scaled, status);
}

mo_status_t mo_memory_as_layout(mo_memory_t **out, const mo_memory_t *memory, const mo_desc_t *desc,
                                size_t alignment, bool *copied, mo_stream_t *stream) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    MO_REQUIRE(desc);
    MO_TRY(mo_memory_require_buffer(memory));
    alignment = MO_MAX(alignment, 1);
    if (!mo_is_power_of_two(alignment))
        return MO_INVALID("alignment %zu is not a power of two", alignment);
    const mo_device_t *device = memory->binding.place.device;
    if (!mo_device_has_pointers(device) && alignment > device->alignment)
        return MO_FAIL(MO_UNSUPPORTED, "%s aligns its buffers to %zu bytes, not %zu", device->name,
                       device->alignment, alignment);
    MO_TRY(mo_check_same_dims(desc, memory->desc));
    const bool fits = already_fits(memory, desc, alignment),
               dequantizes = memory->is_scaled && desc->shape.dtype != memory->desc->shape.dtype;
    MO_TRY(fits ? mo_memory_new_view(out, memory, desc, 0, MO_CALLER)
                : copy_as(out, memory, desc, alignment, dequantizes, stream, MO_CALLER));
    if (memory->is_scaled && !dequantizes)
        MO_TRY(add_scales(out, memory, fits, stream, MO_CALLER));
    if (copied)
        *copied = !fits;
    return MO_OK;
}
