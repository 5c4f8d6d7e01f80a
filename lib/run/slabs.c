#include "run/slabs.h"

#include "base/error.h"
#include "base/isa.h"
#include "device/stream.h"
#include "layout/measure.h"
#include "plan/job.h"
#include "run/run.h"

#include <stdlib.h>

/* A host's slab stays in the second-level cache. An area that is never used costs no memory. */
enum {
    HOST_CAPACITY = 32 << 10,
    DEVICE_CAPACITY = 1 << 20,
    ELEMENT_BYTES = sizeof(float) + MO_SPARE_BYTES + 1
};

static _Alignas(MO_CACHE_LINE) uint8_t areas[MO_MAX_WORKERS][HOST_CAPACITY * ELEMENT_BYTES];
static atomic_bool taken[MO_MAX_WORKERS];

int64_t mo_worker_capacity(bool on_host) {
    return on_host ? HOST_CAPACITY : DEVICE_CAPACITY;
}

mo_status_t mo_workers_take(mo_workers_t *workers, size_t bytes, bool on_host,
                            mo_stream_t *stream) {
    MO_TRY(mo_stream_wait(stream));
    *workers = (mo_workers_t){stream, mo_worker_capacity(on_host),
                              .far = bytes >= mo_cache_thresholds().prefetch_from};
    const int wanted = on_host ? mo_stream_task_count(stream, bytes) : 0;
    for (int i = 0; i < MO_MAX_WORKERS && workers->count < wanted; i++)
        if (!atomic_load_explicit(&taken[i], memory_order_relaxed) &&
            !atomic_exchange_explicit(&taken[i], true, memory_order_acquire))
            workers->areas[workers->count++] = (uint8_t)i;
    if (workers->count)
        return MO_OK;
    workers->count = 1;
    workers->allocated = malloc((size_t)workers->capacity * ELEMENT_BYTES);
    return workers->allocated ? MO_OK : MO_NO_MEMORY_FOR("a buffer to convert in");
}

void mo_workers_return(const mo_workers_t *workers) {
    for (int i = 0; i < workers->count && !workers->allocated; i++)
        atomic_store_explicit(&taken[workers->areas[i]], false, memory_order_release);
    if (workers->allocated)
        free(workers->allocated);
}

mo_worker_t mo_worker(const mo_workers_t *workers, int index) {
    float *values = workers->allocated ? workers->allocated : (void *)areas[workers->areas[index]];
    uint8_t *spare = (uint8_t *)(values + workers->capacity);
    return (mo_worker_t){values, spare, spare + MO_SPARE_BYTES * workers->capacity};
}

typedef struct {
    const mo_grid_t *grid;
    mo_slab_work_t work;
    const void *context;
    const mo_workers_t *workers;
    int tasks;
} shares_t;

static mo_status_t work_on_share(const shares_t *shares, int task, mo_worker_t worker) {
    const int64_t count = shares->grid->count, end = mo_share_start(count, task + 1, shares->tasks);
    for (int64_t i = mo_share_start(count, task, shares->tasks); i < end; i++) {
        mo_slab_t slab;
        mo_grid_slab(shares->grid, i, &slab);
        MO_TRY(shares->work(&slab, worker, shares->context));
    }
    return MO_OK;
}

mo_status_t mo_work_alone(const mo_grid_t *grid, mo_worker_t worker, mo_slab_work_t work,
                          const void *context) {
    return work_on_share(&(shares_t){grid, work, context, NULL, 1}, 0, worker);
}

static void run_task(int task, void *argument) {
    const shares_t *shares = argument;
    (void)work_on_share(shares, task, mo_worker(shares->workers, task));
}

mo_status_t mo_work_on_slabs(const mo_grid_t *grid, const mo_workers_t *workers, bool shared,
                             mo_slab_work_t work, const void *context) {
    shares_t shares = {grid, work, context, workers, (int)MO_MIN(grid->count, workers->count)};
    if (!shared || shares.tasks == 1)
        return mo_work_alone(grid, mo_worker(workers, 0), work, context);
    mo_stream_run(workers->stream, shares.tasks, run_task, &shares);
    return MO_OK;
}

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
    mo_run_on_host(&part->job, places[MO_DST].handle, places[MO_SRC].handle, NULL, NULL);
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

static mo_status_t visit_runs_of(mo_nest_t *box, void *context) {
    const runs_t *runs = context;
    const mo_job_t *job = &runs->part.job;
    uint8_t *dst = (uint8_t *)runs->part.places[MO_DST].handle + mo_job_skipped(job, MO_DST);
    const uint8_t *src = (uint8_t *)runs->part.places[MO_SRC].handle + mo_job_skipped(job, MO_SRC);
    const mo_nest_loop_t run = mo_nest_take(box, 0);
    MO_ASSERT(run.stride[MO_DST] == 1 && run.stride[MO_SRC] == 1);
    int64_t turns[MO_MAX_LOOPS] = {0};
    do
        runs->visit(dst + mo_byte_of(job->conversion.dst, box->at[MO_DST]),
                    src + mo_byte_of(job->conversion.src, box->at[MO_SRC]), (ptrdiff_t)run.count,
                    runs->context);
    while (mo_advance(box->at, turns, box->loops, box->count));
    return MO_OK;
}

void mo_visit_runs(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_run_visitor_t visit,
                   const void *context) {
    runs_t runs;
    mo_part_job_init(&runs.part, dst, src, dims);
    runs.visit = visit;
    runs.context = context;
    mo_job_visit_boxes(&runs.part.job, visit_runs_of, &runs);
}
