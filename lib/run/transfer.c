/* Jobs in which a tensor lies on a device. Within one device, a job is launches of its kernel. */
#include "device/stream.h"
#include "memory/memory.h"
#include "run/run.h"

mo_status_t mo_create_table_buffer(mo_memory_t **out, mo_device_t *device, int arrays,
                                   int64_t count) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_of_bytes(&desc,
                            (uint64_t)(MO_FIRST_ARRAY_WORD + arrays * count) * sizeof(uint32_t)));
    const mo_status_t status = mo_memory_create_for(out, desc, device, 0, NULL);
    mo_desc_release(desc);
    return status;
}

static mo_status_t upload_and_launch(const mo_job_t *job, const mo_place_t places[2],
                                     const mo_memory_t *there, const mo_memory_t *here,
                                     void *queue) {
    const mo_conversion_t *conversion = &job->conversion;
    const mo_scale_table_t table = {there->binding.place, (int64_t)job->scale_count,
                                    conversion->zero_points};
    const size_t size = job->scale_count * sizeof(float),
                 all = conversion->zero_points ? 2 * size : size;
    const mo_place_t copy = here->binding.place;
    memcpy(copy.handle, conversion->scales, size);
    if (conversion->zero_points)
        memcpy((char *)copy.handle + size, conversion->zero_points, size);
    MO_TRY(mo_place_queue_rows(mo_table_array(&table, MO_SCALES_ARRAY), all, copy, all, all, 1,
                               queue));
    mo_kernel_job_t work = {job, places[MO_DST].device, queue,
                            .places = {places[MO_DST], places[MO_SRC]}};
    mo_use_table(&work, &table, MO_SCALES_ARRAY);
    return mo_launch_job(&work);
}

/* The caller's scales need not outlast the call, so the upload is from a copy that the stream
 * holds.
 */
static mo_status_t launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                      mo_stream_t *stream) {
    mo_device_t *device = places[MO_DST].device;
    /* The scales of a quantisation on the host have no count, so its jobs are staged. */
    if (job->scale_count == 0 || job->scale_count > MO_MAX_TABLE_GROUPS)
        return MO_UNSUPPORTED;
    mo_memory_t *there = NULL, *here = NULL;
    mo_status_t status = mo_create_table_buffer(&there, device, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_create_table_buffer(&here, NULL, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_memory_submit(
            stream, device,
            upload_and_launch(job, places, there, here, mo_stream_queue(stream, device)), there,
            here);
    mo_memory_release(there);
    mo_memory_release(here);
    return status;
}

mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2],
                              mo_stream_t *stream) {
    const mo_place_t starts[2] = {mo_place_advance(places[MO_DST], mo_job_skipped(job, MO_DST)),
                                  mo_place_advance(places[MO_SRC], mo_job_skipped(job, MO_SRC))};
    mo_device_t *device = places[MO_DST].device;
    mo_status_t status = MO_UNSUPPORTED;
    if (device == places[MO_SRC].device && device->backend.build && mo_job_wants_kernel(job))
        status =
            job->conversion.scaling && job->scale_count != 1
                ? launch_with_scales(job, starts, stream)
                : mo_launch_job(&(mo_kernel_job_t){job, device, mo_stream_queue(stream, device),
                                                   .places = {starts[MO_DST], starts[MO_SRC]}});
    return status == MO_UNSUPPORTED ? mo_copy_or_stage(job, starts, stream) : status;
}
