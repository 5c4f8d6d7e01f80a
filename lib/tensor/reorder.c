/* The calls that reorder: whole tensors, regions, and only if the layout is not already right. */
#include "base/checked.h"
#include "memory/memory.h"
#include "tensor/copy.h"

mo_status_t mo_reorder(mo_memory_t *dst, const mo_memory_t *src,
                       const mo_reorder_options_t *options, mo_stream_t *stream) {
    MO_USE(dst, MO_PADS, stream);
    MO_USE(src, MO_READS, stream);
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, options));
    return mo_job_run(&job, dst, src, stream);
}

mo_status_t mo_reorder_region(mo_memory_t *dst, const int64_t *dst_start, const mo_memory_t *src,
                              const int64_t *src_start, const int64_t *dims, mo_stream_t *stream) {
    MO_USE(dst, MO_TOUCHES, stream);
    MO_USE(src, MO_READS_PART, stream);
    return mo_copy_region(dst, dst_start, src, src_start, dims, stream);
}

mo_status_t mo_reorder_region_with_flags(mo_memory_t *dst, const int64_t *dst_start,
                                         const mo_memory_t *src, const int64_t *src_start,
                                         const int64_t *dims, unsigned flags, mo_stream_t *stream) {
    MO_USE(dst, MO_TOUCHES, stream);
    MO_USE(src, MO_READS_PART, stream);
    return mo_run_region(&(mo_region_copy_t){dst, src, {dst_start, src_start}, dims, flags, stream},
                         NULL);
}

/* Where there is padding, only equal descriptors are sure to mean the same by it. */
static bool already_fits(const mo_memory_t *memory, const mo_desc_t *desc, size_t alignment) {
    mo_job_t job;
    mo_job_start(&job, desc, memory->desc);
    return mo_place_address(&memory->binding.place) % alignment == 0 &&
           (desc->padding_size ? mo_desc_equal(desc, memory->desc) : mo_job_is_identity(&job));
}

mo_status_t mo_memory_as_layout(mo_memory_t **out, const mo_memory_t *memory, const mo_desc_t *desc,
                                size_t alignment, bool *copied, mo_stream_t *stream) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_READS, stream);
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
    const bool fits = already_fits(memory, desc, alignment);
    if (fits) {
        MO_TRY(mo_memory_new_view(out, memory, desc, 0, MO_CALLER));
    } else {
        mo_job_t job;
        MO_TRY(mo_job_init(&job, desc, memory->desc, NULL));
        MO_TRY(mo_memory_create_aligned(out, desc, memory->binding.place.device, alignment,
                                        MO_CALLER));
        MO_TRY(mo_memory_keep_if_ok(out, mo_job_run(&job, *out, memory, stream)));
        mo_memory_set_trusted(*out, false);
    }
    if (copied)
        *copied = !fits;
    return MO_OK;
}
