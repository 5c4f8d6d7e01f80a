#include "device/stream.h"
#include "fill/fill.h"
#include "memory/owned.h"
#include "plan/job.h"
#include "run/run.h"
#include "run/staging.h"

static size_t array_offset(int array, int64_t count) {
    return (size_t)(MO_FIRST_ARRAY_WORD + array * count) * sizeof(uint32_t);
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
    return mo_launch_job(
        job, places,
        &(mo_scale_table_t){there->binding.place.handle, (uint32_t)count, conversion->zero_points},
        queue);
}

mo_status_t mo_launch_with_scales(const mo_job_t *job, const mo_place_t places[2],
                                  mo_stream_t *stream) {
    mo_device_t *device = places[MO_DST].device;
    void *queue = mo_stream_queue(stream, device);
    if (job->scale_count == 1)
        return mo_launch_job(job, places, NULL, queue);
    if (job->scale_count == 0 || job->scale_count > MO_MAX_TABLE_GROUPS)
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

/* Within a device, a job is a launch of its kernel. Otherwise, or without one, a box that a few of
 * the driver's 2D copies cover is queued as those, and any other is staged. */

typedef struct {
    mo_staging_t staging;
    bool padded; /* the boxes leave no padding to write */
    mo_status_t status;
} transfer_t;

static bool plan_copies(const transfer_t *transfer, const mo_nest_t *box, mo_copies_t *copies) {
    const mo_job_t *job = transfer->staging.job;
    const mo_device_t *to = transfer->staging.places[MO_DST].device,
                      *from = transfer->staging.places[MO_SRC].device;
    const bool crosses = mo_device_is_host(to) || mo_device_is_host(from);
    return mo_job_copies_bits(job) && (crosses || to == from) &&
           mo_copies_plan_box(copies, box, job->conversion.dst, crosses);
}

static mo_status_t needs_no_staging(mo_nest_t *box, void *transfer) {
    mo_copies_t copies;
    return plan_copies(transfer, box, &copies) ? MO_OK : MO_UNSUPPORTED;
}

/* False if the box must be staged. */
static MO_NOINLINE bool queue_copies(transfer_t *transfer, const mo_nest_t *box) {
    mo_copies_t copies;
    if (!plan_copies(transfer, box, &copies))
        return false;
    transfer->status = mo_copies_queue(&copies, transfer->staging.places, transfer->staging.stream);
    return true;
}

static mo_status_t transfer_box(mo_nest_t *box, void *context) {
    transfer_t *transfer = context;
    const bool queued = queue_copies(transfer, box);
    if (box->zeros && (queued || mo_dtype_is_packed(transfer->staging.job->conversion.src) ||
                       mo_dtype_is_packed(transfer->staging.job->conversion.dst))) {
        box->zeros = 0;
        transfer->padded = false;
    }
    if (!queued)
        transfer->status = mo_stage_box(&transfer->staging, box);
    return transfer->status;
}

static MO_NOINLINE mo_status_t visit_as_one_run(transfer_t *transfer, mo_box_visitor_t visit) {
    const mo_desc_t *desc = transfer->staging.job->dst;
    mo_nest_t whole = {.count = 1,
                       .loops = {{desc->span + mo_desc_pads_spare_nibble(desc), {1, 1, 0}}}};
    transfer->padded = false;
    return visit(&whole, transfer);
}

/* Equal dense tensors are one run, padding and all. */
static bool is_one_run(const mo_job_t *job) {
    const mo_desc_t *desc = job->dst;
    return !job->window && desc->size && mo_job_copies_bits(job) && desc->dense &&
           !desc->shape.keeps_spare && mo_desc_equal(desc, job->src);
}

static mo_status_t visit_boxes(transfer_t *transfer, mo_box_visitor_t visit) {
    const mo_job_t *job = transfer->staging.job;
    return is_one_run(job) ? visit_as_one_run(transfer, visit)
                           : mo_job_visit_boxes(job, visit, transfer);
}

bool mo_job_wants_kernel(const mo_job_t *job) {
    return job->dst->size && (!is_one_run(job) || job->dst->padding_size);
}

static MO_NOINLINE mo_status_t copy_or_stage(const mo_job_t *job, const mo_place_t places[2],
                                             mo_stream_t *stream) {
    transfer_t transfer = {{job, stream, .places = {places[MO_DST], places[MO_SRC]}},
                           .padded = mo_boxes_pad(job)};
    const bool to_host = mo_device_is_host(places[MO_DST].device);
    mo_device_t *device = mo_transfer_device(places);
    /* Staging starts first, so that a lack of memory leaves the destination as it was. */
    if (visit_boxes(&transfer, needs_no_staging) == MO_OK ||
        (transfer.status = mo_staging_start(&transfer.staging)) == MO_OK)
        visit_boxes(&transfer, transfer_box);
    transfer.status = mo_staging_end(&transfer.staging, transfer.status);
    /* The host can pad its operand only once the copies have landed there. */
    const bool pads = transfer.status == MO_OK && !transfer.padded && job->dst->padding_size;
    if (pads && to_host)
        transfer.status = mo_device_wait(device, mo_stream_queue(stream, device));
    if (pads && transfer.status == MO_OK)
        transfer.status = mo_queue_pattern(&places[MO_DST], job->dst, NULL, stream);
    return transfer.status;
}

mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2],
                              mo_stream_t *stream) {
    const mo_place_t starts[2] = {mo_place_advance(places[MO_DST], mo_job_skipped(job, MO_DST)),
                                  mo_place_advance(places[MO_SRC], mo_job_skipped(job, MO_SRC))};
    mo_device_t *device = places[MO_DST].device;
    mo_status_t status = MO_UNSUPPORTED;
    if (device == places[MO_SRC].device && device->backend.build && mo_job_wants_kernel(job))
        status = job->conversion.scaling
                     ? mo_launch_with_scales(job, starts, stream)
                     : mo_launch_job(job, starts, NULL, mo_stream_queue(stream, device));
    return status == MO_UNSUPPORTED ? copy_or_stage(job, starts, stream) : status;
}
