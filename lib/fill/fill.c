#include "fill/fill.h"

#include "base/checked.h"
#include "base/error.h"
#include "device/stream.h"
#include "kernels/fill.h"
#include "launch/batch.h"
#include "layout/regions.h"

#include <string.h>

typedef struct {
    const mo_place_t *place;
    const mo_desc_t *desc;
    const uint8_t *element; /* NULL for the padding */
    bool pads, verify;
    int tasks;
    void *queue;
    _Atomic(uint64_t) lowest_dirty; /* in elements */
} work_t;

typedef struct {
    work_t *work;
    int index;
} task_t;

static mo_status_t visit_regions(const work_t *work, mo_region_visitor_t visit, void *context) {
    return work->element ? mo_visit_data(work->desc, work->element, visit, context)
                         : mo_visit_padding(work->desc, visit, context);
}

/* `differs` holds the wrong bits of the byte at `offset`. */
static void note_dirty(work_t *work, size_t offset, unsigned differs) {
    const uint64_t element =
        (uint64_t)mo_element_of_bits(work->desc->shape.dtype, (int64_t)offset, differs);
    uint64_t lowest = atomic_load(&work->lowest_dirty);
    while (element < lowest &&
           !atomic_compare_exchange_weak(&work->lowest_dirty, &lowest, element)) {
    }
}

static mo_status_t do_region(const mo_region_t *region, void *context) {
    work_t *work = context;
    uint8_t *base = work->place->handle;
    if (!work->verify) {
        mo_region_fill(base, region);
        return MO_OK;
    }
    size_t dirty = mo_region_find_dirty(base, region);
    if (dirty != SIZE_MAX)
        note_dirty(work, dirty, (base[dirty] ^ region->pattern[0]) & region->mask);
    return MO_OK;
}

static mo_status_t do_remote_region(const mo_region_t *region, void *context) {
    work_t *work = context;
    if (!work->verify)
        return mo_remote_fill(work->place, work->queue, region);
    size_t dirty = SIZE_MAX;
    uint8_t byte = 0;
    MO_TRY(mo_remote_find_dirty(work->place, work->queue, region, &dirty, &byte));
    if (dirty != SIZE_MAX)
        note_dirty(work, dirty, (byte ^ region->pattern[0]) & region->mask);
    return MO_OK;
}

/* Narrows a region to one task's part of its outermost long loop, or of its runs if they are
 * longer than any loop. False if that is nothing. */
static bool take_share(mo_region_t *region, int index, int tasks) {
    mo_loop_t lines = {(region->width + MO_CACHE_LINE - 1) / MO_CACHE_LINE, MO_CACHE_LINE},
              *split = &lines;
    for (int i = 0; i < region->loop_count; i++)
        if (region->loops[i].count >= MO_MIN(split->count, 8 * (size_t)tasks))
            split = &region->loops[i];
    size_t begin = (size_t)mo_share_start((int64_t)split->count, index, tasks);
    size_t end = (size_t)mo_share_start((int64_t)split->count, index + 1, tasks);
    region->offset += begin * split->pitch;
    split->count = end - begin;
    if (split == &lines)
        region->width = MO_MIN(region->width, end * MO_CACHE_LINE) - begin * MO_CACHE_LINE;
    return end > begin;
}

static mo_status_t do_share(const mo_region_t *region, void *context) {
    const task_t *task = context;
    /* Two regions may each hold half of one byte, so all halves are left to one task. */
    if (region->mask != 0xFF)
        return task->index == 0 ? do_region(region, task->work) : MO_OK;
    mo_region_t share = *region;
    return take_share(&share, task->index, task->work->tasks) ? do_region(&share, task->work)
                                                              : MO_OK;
}

static void run_task(int index, void *work) {
    (void)visit_regions(work, do_share, &(task_t){work, index}); /* host memory cannot fail */
}

static mo_status_t add_pattern(mo_batch_t *batch, const void *context) {
    const work_t *work = context;
    if (work->element)
        MO_TRY(mo_batch_add_data(batch, work->desc, work->element));
    return work->pads ? mo_batch_add_padding(batch, work->desc) : MO_OK;
}

static mo_status_t add_region(mo_batch_t *batch, const void *region) {
    return mo_batch_add_region(batch, region);
}

/* MO_UNSUPPORTED where the driver's own fills and copies must do it. */
static MO_NOINLINE mo_status_t launch(const mo_place_t *place, void *queue,
                                      mo_status_t (*add)(mo_batch_t *, const void *),
                                      const void *context) {
    mo_batch_t batch;
    MO_TRY(mo_batch_start(&batch, place->device, queue, (mo_variant_t){0}));
    mo_batch_set_buffer(&batch, MO_DST, place->handle, place->offset);
    return mo_batch_run(&batch, add, context);
}

static mo_status_t run(work_t *work, mo_stream_t *stream) {
    const mo_desc_t *desc = work->desc;
    if (!mo_device_is_host(work->place->device)) {
        work->queue = mo_stream_queue(stream, work->place->device);
        return visit_regions(work, do_remote_region, work);
    }
    /* Thin padding touches more cache lines than its size suggests. */
    size_t bytes =
        work->element || desc->padding_size > desc->size / 4 ? desc->size : desc->padding_size * 4;
    work->tasks = stream ? mo_stream_task_count(stream, bytes) : 1;
    if (work->tasks == 1)
        return visit_regions(work, do_region, work);
    mo_stream_run(stream, work->tasks, run_task, work);
    return MO_OK;
}

static mo_status_t queue_work(work_t *work, mo_stream_t *stream) {
    const mo_place_t *place = work->place;
    if (place->device->backend.build &&
        (work->element ? work->desc->size : work->desc->padding_size)) {
        const mo_status_t status =
            launch(place, mo_stream_queue(stream, place->device), add_pattern, work);
        if (status != MO_UNSUPPORTED)
            return status;
    }
    if (work->element)
        MO_TRY(run(work, stream));
    work->element = NULL;
    return work->pads ? run(work, stream) : MO_OK;
}

mo_status_t mo_queue_pattern(const mo_place_t *place, const mo_desc_t *desc, const uint8_t *element,
                             mo_stream_t *stream) {
    return queue_work(&(work_t){.place = place, .desc = desc, .element = element, .pads = true},
                      stream);
}

mo_status_t mo_write_padding(const mo_place_t *place, const mo_desc_t *desc) {
    /* Every create comes this way, and for a small one setting up would cost more than the fill. */
    if (desc->region_count && mo_device_is_host(place->device)) {
        for (int i = 0; i < desc->region_count; i++)
            mo_region_fill(place->handle, &desc->regions[i]);
        return MO_OK;
    }
    const mo_status_t status = mo_queue_pattern(place, desc, NULL, NULL);
    return mo_device_is_host(place->device) ? status
                                            : mo_device_finish(place->device, NULL, status);
}

mo_status_t mo_write_zeros(const mo_place_t *place, const mo_desc_t *desc) {
    static const uint8_t zero[MO_MAX_ELEMENT_SIZE];
    const mo_status_t status =
        queue_work(&(work_t){.place = place, .desc = desc, .element = zero}, NULL);
    return mo_device_is_host(place->device) ? status
                                            : mo_device_finish(place->device, NULL, status);
}

/* A driver's own fill needs no compiling. */
mo_status_t mo_queue_clear(const mo_place_t *place, size_t size, void *queue) {
    const mo_region_t all = {.width = size, .mask = 0xFF, .loops = {{1, 0}, {1, 0}}};
    const mo_status_t status =
        place->device->backend.fill ? MO_UNSUPPORTED : launch(place, queue, add_region, &all);
    return status == MO_UNSUPPORTED ? mo_remote_fill(place, queue, &all) : status;
}

mo_status_t mo_clear(const mo_place_t *place, size_t size) {
    if (size && !mo_device_is_host(place->device))
        return mo_device_finish(place->device, NULL, mo_queue_clear(place, size, NULL));
    if (size)
        memset(place->handle, 0, size);
    return MO_OK;
}

mo_status_t mo_find_dirty(const mo_place_t *place, const mo_desc_t *desc, mo_stream_t *stream,
                          int64_t *offset) {
    work_t work = {.place = place, .desc = desc, .verify = true, .lowest_dirty = UINT64_MAX};
    MO_TRY(mo_stream_join(stream, place->device));
    mo_status_t status = run(&work, stream);
    *offset = (int64_t)atomic_load(&work.lowest_dirty);
    return status;
}

void mo_text_add_position(mo_text_t *text, const mo_desc_t *desc, int64_t offset) {
    int64_t index[MO_MAX_RANK];
    if (mo_desc_find_index(desc, offset, index)) {
        mo_text_add(text, "index (");
        mo_text_add_list(text, index, desc->shape.rank, ",");
        mo_text_add(text, ")");
    } else {
        mo_text_add(text, "the spare last nibble");
    }
    mo_text_add(text, ", byte %zu", mo_desc_bytes(desc, offset));
}
