#include "tensor/reorder.h"

#include "device/stream.h"
#include "memory/padding.h"
#include "plan/boxes.h"
#include "run/block_types.h"
#include "run/overlap.h"
#include "run/transfer.h"

#include <string.h>

static mo_status_t run_on_host(const mo_job_t *job, mo_passes_t ready, const mo_memory_t *dst,
                               const mo_memory_t *src, mo_stream_t *stream) {
    MO_TRY(mo_stream_join(stream, &mo_cpu_device));
    void *from = src->binding.place.handle, *copy = NULL;
    if (mo_meet_in_file(job, dst, src)) {
        if (!(copy = malloc(job->src->size)))
            return MO_NO_MEMORY_FOR("a copy of the source, which the destination maps too");
        from = memcpy(copy, from, job->src->size);
    }
    mo_status_t status = MO_OK;
    if (MO_UNLIKELY(mo_job_has_blocks(job)))
        status = mo_run_block_types(job, dst->binding.place, mo_place_on_host(from), stream);
    else
        mo_job_run_on_host(job, ready, dst->binding.place.handle, from, stream);
    if (copy)
        free(copy);
    return status;
}

static mo_status_t run_on_devices(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                                  mo_stream_t *stream) {
    const mo_place_t places[2] = {dst->binding.place, src->binding.place};
    mo_device_t *device = mo_transfer_device(places);
    MO_TRY(mo_stream_join(stream, device));
    return mo_memory_submit(stream, device, mo_queue_transfer(job, places, stream), dst, src);
}

mo_status_t mo_job_run_apart(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                             const mo_memory_t *src, mo_stream_t *stream) {
    if (mo_device_is_host(dst->binding.place.device) &&
        mo_device_is_host(src->binding.place.device))
        MO_TRY(run_on_host(job, ready, dst, src, stream));
    else if (mo_job_has_blocks(job))
        MO_TRY(mo_run_block_types(job, dst->binding.place, src->binding.place, stream));
    else
        return run_on_devices(job, dst, src, stream);
    return !job->dst->padding_size || mo_boxes_pad(job)
               ? MO_OK
               : mo_memory_write_pattern(dst, NULL, stream);
}

mo_status_t mo_job_run_interleaved(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                                   const mo_memory_t *src, mo_stream_t *stream) {
    /* One thread must not read a byte while another stores its other half. */
    if (mo_dtype_is_packed(job->conversion.dst) && mo_device_is_host(dst->binding.place.device)) {
        MO_TRY(mo_stream_join(stream, &mo_cpu_device));
        stream = NULL;
    }
    return mo_job_run_apart(job, ready, dst, src, stream);
}

/* Apart, so that its texts are not on the stack of every reorder. */
static MO_COLD mo_status_t refuse_sharing(const mo_job_t *job) {
    return MO_INVALID("source %s and destination %s may share bytes", MO_TEXT_OF(job->src),
                      MO_TEXT_OF(job->dst));
}

mo_status_t mo_job_run(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                       const mo_memory_t *src, mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    const mo_place_t *to = &dst->binding.place, *from = &src->binding.place;
    if (!mo_may_share(dst, src, MO_SHARING_BYTES))
        return mo_job_run_apart(job, ready, dst, src, stream);
    if (mo_dtype_is_packed(job->conversion.dst) && !mo_may_share(dst, src, MO_SHARING_BITS))
        return mo_job_run_interleaved(job, ready, dst, src, stream);
    if (to->handle != from->handle || to->offset != from->offset || !mo_job_is_identity(job))
        return refuse_sharing(job);
    return mo_memory_write_pattern(dst, NULL, stream);
}

mo_status_t mo_copy_tensor(mo_memory_t *dst, const mo_memory_t *src, mo_stream_t *stream) {
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, NULL));
    MO_TRY(mo_job_run(&job, (mo_passes_t){0}, dst, src, stream));
    mo_memory_set_trusted(dst, false);
    return MO_OK;
}

mo_status_t mo_reorder(mo_memory_t *dst, const mo_memory_t *src,
                       const mo_reorder_options_t *options, mo_stream_t *stream) {
    MO_USE(dst, MO_PADS, stream);
    MO_USE(src, MO_READS, stream);
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, options));
    return mo_job_run(&job, (mo_passes_t){0}, dst, src, stream);
}
