#include "run/parts.h"

#include "device/stream.h"
#include "layout/measure.h"
#include "plan/boxes.h"
#include "run/host.h"
#include "run/transfer.h"

mo_part_t mo_part_in_buffer(mo_desc_t *desc, void *buffer, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims) {
    (void)mo_shape_init(&desc->shape, dtype, like->shape.rank, dims);
    for (int i = 0; i < like->shape.rank && !mo_dtype_is_block(like->shape.dtype); i++)
        desc->shape.order[i] = like->shape.order[i];
    (void)mo_desc_measure(desc);
    return (mo_part_t){desc, mo_place_on_host(buffer), NULL};
}

void mo_part_job_init(mo_part_job_t *part, mo_part_t dst, mo_part_t src, const int64_t *dims) {
    mo_job_start(&part->job, dst.desc, src.desc);
    part->job.window = &part->window;
    (void)mo_window_init(&part->window, (const mo_desc_t *[]){dst.desc, src.desc},
                         (const int64_t *[]){dst.start, src.start}, dims);
    part->places[MO_DST] = dst.place;
    part->places[MO_SRC] = src.place;
}

mo_status_t mo_part_job_run(const mo_part_job_t *part, mo_stream_t *stream) {
    const mo_place_t *places = part->places;
    mo_device_t *device = mo_transfer_device(places);
    if (!mo_device_is_host(device))
        return mo_device_finish(device, mo_stream_queue(stream, device),
                                mo_queue_transfer(&part->job, places, stream));
    mo_job_run_on_host(&part->job, (mo_passes_t){0}, places[MO_DST].handle, places[MO_SRC].handle,
                       NULL);
    return MO_OK;
}

mo_status_t mo_copy_part(mo_part_t dst, mo_part_t src, const int64_t *dims, unsigned how,
                         mo_stream_t *stream) {
    mo_part_job_t part;
    mo_part_job_init(&part, dst, src, dims);
    part.job.conversion.saturate = how & MO_COPY_SATURATING;
    part.job.far = how & MO_COPY_FAR;
    return mo_part_job_run(&part, stream);
}

static const int64_t *in_bytes(int64_t *bytes, const mo_desc_t *blocks, const int64_t *elements) {
    const int last = blocks->shape.rank - 1;
    for (int d = 0; d <= last; d++)
        bytes[d] = !elements  ? 0
                   : d < last ? elements[d]
                              : mo_byte_of(blocks->shape.dtype, elements[d]);
    return bytes;
}

mo_status_t mo_copy_blocks(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_stream_t *stream) {
    mo_desc_t to, from;
    int64_t numbers[3][MO_MAX_RANK];
    mo_desc_init_as_bytes(&to, dst.desc);
    mo_desc_init_as_bytes(&from, src.desc);
    return mo_copy_part((mo_part_t){&to, dst.place, in_bytes(numbers[0], dst.desc, dst.start)},
                        (mo_part_t){&from, src.place, in_bytes(numbers[1], src.desc, src.start)},
                        in_bytes(numbers[2], src.desc, dims), 0, stream);
}

typedef struct {
    mo_part_job_t part;
    mo_run_visitor_t visit;
    const void *context;
} runs_t;

static bool visit_runs_of(mo_nest_t *box, void *context) {
    const runs_t *runs = context;
    const mo_job_t *job = &runs->part.job;
    uint8_t *dst = (uint8_t *)runs->part.places[MO_DST].handle + mo_job_skipped(job, MO_DST);
    const uint8_t *src = (uint8_t *)runs->part.places[MO_SRC].handle + mo_job_skipped(job, MO_SRC);
    const mo_span_t run = mo_nest_take(box, 0);
    MO_ASSERT(run.stride[MO_DST] == 1 && run.stride[MO_SRC] == 1);
    int64_t turns[MO_MAX_SPANS] = {0};
    do
        runs->visit(dst + mo_byte_of(job->conversion.dst, box->at[MO_DST]),
                    src + mo_byte_of(job->conversion.src, box->at[MO_SRC]), (ptrdiff_t)run.count,
                    runs->context);
    while (mo_advance(box->at, turns, box->spans, box->count));
    return true;
}

void mo_visit_runs(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_run_visitor_t visit,
                   const void *context) {
    runs_t runs;
    mo_part_job_init(&runs.part, dst, src, dims);
    runs.visit = visit;
    runs.context = context;
    mo_visit_boxes(&runs.part.job, visit_runs_of, &runs);
}
