#include "run/factors.h"

#include "device/stream.h"
#include "memory/owned.h"

static size_t array_offset(int array, int64_t count) {
    return (size_t)(MO_FIRST_FACTOR + array * count) * sizeof(uint32_t);
}

mo_status_t mo_create_factors(mo_memory_t **out, mo_device_t *device, int arrays, int64_t count) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_of_bytes(&desc, array_offset(arrays, count)));
    const mo_status_t status = mo_memory_create_for(out, desc, device, 0, NULL);
    mo_desc_release(desc);
    return status;
}

mo_place_t mo_factor_array(const mo_memory_t *factors, int array, int64_t count) {
    return mo_place_advance(factors->binding.place, array_offset(array, count));
}

static mo_status_t upload_and_launch(const mo_job_t *job, const mo_place_t places[2],
                                     const mo_memory_t *there, const mo_memory_t *here,
                                     void *queue) {
    const mo_conversion_t *conversion = &job->conversion;
    const int64_t count = (int64_t)job->scale_count;
    const size_t size = job->scale_count * sizeof(float),
                 all = conversion->zero_points ? 2 * size : size;
    const mo_place_t copy = mo_factor_array(here, MO_SCALES_ARRAY, count);
    memcpy(copy.handle, conversion->scales, size);
    if (conversion->zero_points)
        memcpy((char *)copy.handle + size, conversion->zero_points, size);
    MO_TRY(mo_place_queue_rows(mo_factor_array(there, MO_SCALES_ARRAY, count), all, copy, all, all,
                               1, queue));
    return mo_launch_job(job, places,
                         &(mo_device_factors_t){there->binding.place.handle, (uint32_t)count,
                                                conversion->zero_points},
                         queue);
}

mo_status_t mo_launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                  mo_stream_t *stream) {
    mo_device_t *device = places[MO_DST].device;
    void *queue = mo_stream_queue(stream, device);
    if (job->scale_count == 1)
        return mo_launch_job(job, places, NULL, queue);
    if (job->scale_count == 0 || job->scale_count > MO_MAX_DEVICE_FACTORS)
        return MO_UNSUPPORTED;
    mo_memory_t *there = NULL, *here = NULL;
    mo_status_t status = mo_create_factors(&there, device, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_create_factors(&here, NULL, 2, (int64_t)job->scale_count);
    if (status == MO_OK)
        status = mo_memory_submit(stream, device,
                                  upload_and_launch(job, places, there, here, queue), there, here);
    mo_memory_release(there);
    mo_memory_release(here);
    return status;
}
