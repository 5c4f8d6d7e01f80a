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

/* The caller's scales need not outlast the call, so the upload is from a copy that the stream
 * holds. The caller releases `*there`, even on failure. */
static mo_status_t upload_scales(mo_memory_t **there, const mo_job_t *job, mo_device_t *device,
                                 mo_stream_t *stream) {
    const mo_conversion_t *conversion = &job->conversion;
    const size_t size = job->scale_count * sizeof(float),
                 all = conversion->zero_points ? 2 * size : size;
    mo_memory_t *here = NULL;
    MO_TRY(mo_create_table_buffer(there, device, 2, (int64_t)job->scale_count));
    MO_TRY(mo_create_table_buffer(&here, NULL, 2, (int64_t)job->scale_count));
    const mo_place_t copy = here->binding.place,
                     scales = mo_table_array(&(mo_scale_table_t){.place = (*there)->binding.place},
                                             MO_SCALES_ARRAY);
    memcpy(copy.handle, conversion->scales, size);
    if (conversion->zero_points)
        memcpy((char *)copy.handle + size, conversion->zero_points, size);
    const mo_status_t status = mo_memory_submit(
        stream, device,
        mo_place_queue_rows(scales, all, copy, all, all, 1, mo_stream_queue(stream, device)),
        *there, here);
    mo_memory_release(here);
    return status;
}

/* Gives a reference to the job's scales on the device. A planned job uploads them once, and waits
 * for that, since its later runs may be on other streams. */
static mo_status_t get_scales(mo_memory_t **out, const mo_job_t *job, mo_device_t *device,
                              mo_stream_t *stream) {
    _Atomic(mo_memory_t *) *tables =
        job->kept ? ((mo_kept_plans_t *)job->kept)->scale_tables : NULL;
    int next = 0;
    for (mo_memory_t *table;
         tables && next < MO_MOST_SCALE_TABLES && (table = atomic_load(&tables[next])); next++)
        if (table->binding.place.device == device) {
            *out = mo_memory_retain(table);
            return MO_OK;
        }
    MO_TRY(upload_scales(out, job, device, stream));
    if (!tables || next == MO_MOST_SCALE_TABLES)
        return MO_OK;
    MO_TRY(mo_stream_wait(stream));
    if (atomic_compare_exchange_strong(&tables[next], &(mo_memory_t *){NULL}, *out))
        mo_memory_retain(*out);
    return MO_OK;
}

mo_status_t mo_launch_with_own_scales(mo_kernel_job_t *work, mo_stream_t *stream) {
    const mo_job_t *job = work->job;
    if (!job->conversion.scaling || job->scale_count == 1 || !work->device->backend.build)
        return mo_launch_job(work);
    /* The scales of a quantisation on the host have no count, so its jobs are staged. */
    if (job->scale_count == 0 || job->scale_count > MO_MAX_TABLE_GROUPS)
        return MO_FAIL(MO_UNSUPPORTED, "the scales are too many for a kernel");
    mo_memory_t *table = NULL;
    mo_status_t status = get_scales(&table, job, work->device, stream);
    if (status == MO_OK) {
        mo_use_table(work,
                     &(mo_scale_table_t){table->binding.place, (int64_t)job->scale_count,
                                         job->conversion.zero_points},
                     MO_SCALES_ARRAY);
        status = mo_memory_submit(stream, work->device, mo_launch_job(work), table, table);
    }
    mo_memory_release(table);
    return status;
}

mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2],
                              mo_stream_t *stream) {
    const mo_place_t starts[2] = {mo_place_advance(places[MO_DST], mo_job_skipped(job, MO_DST)),
                                  mo_place_advance(places[MO_SRC], mo_job_skipped(job, MO_SRC))};
    mo_device_t *device = places[MO_DST].device;
    mo_status_t status = MO_UNSUPPORTED;
    if (device == places[MO_SRC].device && device->backend.build && mo_job_wants_kernel(job))
        status = mo_launch_with_own_scales(
            &(mo_kernel_job_t){job, device, mo_stream_queue(stream, device),
                               .places = {starts[MO_DST], starts[MO_SRC]}},
            stream);
    return status == MO_UNSUPPORTED ? mo_copy_or_stage(job, starts, stream) : status;
}
