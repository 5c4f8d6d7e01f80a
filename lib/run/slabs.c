/* Workers, and sharing a grid's slabs among them. */
#include "run/slabs.h"

#include "base/isa.h"
#include "device/stream.h"

#include <stdlib.h>

enum { DEVICE_CAPACITY = 1 << 20 };

_Static_assert(sizeof(float) + 1 + MO_SPARE_BYTES == MO_SLAB_BYTES_EACH,
               "a worker has three buffers");

mo_status_t mo_workers_take(mo_workers_t *workers, size_t bytes, bool on_host,
                            mo_stream_t *stream) {
    MO_TRY(mo_stream_wait(stream));
    *workers =
        (mo_workers_t){stream, MO_SLAB_ELEMENTS,
                       bytes >= mo_cache_thresholds().prefetch_from ? MO_COPY_FAR : 0, .count = 1};
    if (!on_host) {
        workers->capacity = bytes > MO_SLAB_ELEMENTS ? DEVICE_CAPACITY : MO_SLAB_ELEMENTS;
        workers->allocated = malloc(MO_WORKER_BYTES(workers->capacity));
        return workers->allocated ? MO_OK : MO_NO_MEMORY_FOR("a buffer to convert in");
    }
    const int wanted = mo_stream_task_count(stream, bytes);
    if (wanted == 1 || !(workers->areas = mo_scratch_lend(wanted)))
        workers->areas = mo_scratch_take();
    for (const mo_scratch_t *area = workers->areas->next; area; area = area->next)
        workers->count++;
    return MO_OK;
}

void mo_workers_return(const mo_workers_t *workers) {
    mo_scratch_return(workers->areas);
    if (workers->allocated)
        free(workers->allocated);
}

mo_worker_t mo_worker(const mo_workers_t *workers, int index) {
    mo_scratch_t *area = workers->areas;
    for (; area && index > 0; index--)
        area = area->next;
    float *values = area ? (void *)area->slab : workers->allocated;
    uint8_t *codes = (uint8_t *)(values + workers->capacity);
    uint8_t *spare = codes + workers->capacity;
    mo_desc_t *descs = (void *)(spare + workers->capacity * MO_SPARE_BYTES + MO_CACHE_LINE);
    return (mo_worker_t){area, workers->stream, values, codes, spare, descs, descs + 1};
}

typedef struct {
    const mo_grid_t *grid;
    mo_slab_work_t work;
    void *context;
    const mo_workers_t *workers;
    int tasks;
} sharing_t;

static mo_status_t work_on_share(const sharing_t *sharing, mo_share_t share, mo_worker_t worker) {
    for (int64_t i = share.first; i < share.end; i++) {
        mo_slab_t slab;
        mo_grid_slab(sharing->grid, i, &slab);
        MO_TRY(sharing->work(&slab, &worker, sharing->context));
    }
    return MO_OK;
}

mo_status_t mo_work_alone(const mo_grid_t *grid, mo_worker_t worker, mo_slab_work_t work,
                          void *context) {
    return work_on_share(&(sharing_t){grid, work, context, NULL, 1}, (mo_share_t){0, grid->count},
                         worker);
}

static void run_task(int task, void *argument) {
    const sharing_t *sharing = argument;
    (void)work_on_share(sharing, mo_share_of(sharing->grid->count, task, sharing->tasks),
                        mo_worker(sharing->workers, task));
}

mo_status_t mo_work_on_slabs(const mo_grid_t *grid, const mo_workers_t *workers, bool shared,
                             mo_slab_work_t work, void *context) {
    sharing_t sharing = {grid, work, context, workers, (int)MO_MIN(grid->count, workers->count)};
    if (!shared || sharing.tasks == 1)
        return mo_work_alone(grid, mo_worker(workers, 0), work, context);
    mo_stream_run(workers->stream, sharing.tasks, run_task, &sharing);
    return MO_OK;
}
