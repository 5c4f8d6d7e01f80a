#include "run/workers.h"

#include "base/error.h"
#include "base/isa.h"
#include "device/stream.h"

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
                              .far = bytes >= mo_cpu_memory_habits().prefetch_from};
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
