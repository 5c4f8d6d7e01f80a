#include "fill/fill.h"

#include "device/stream.h"
#include "kernels/fill.h"
#include "launch/batch.h"
#include "layout/fills.h"

#include <string.h>

/* Threads share a fill by its tiles. Several for each thread keep the shares about even. */
enum { TILES_FOR_A_TASK = 8, LEAST_TILE_BYTES = 1024 };

typedef struct {
    const mo_place_t *place;
    const mo_desc_t *desc;
    const uint8_t *element; /* what the data is set to; NULL for work on the padding */
    bool pads;              /* the padding is written too, after any element */
    bool verify;            /* nothing is written, and the padding is compared instead */
    int tasks;
    void *queue;
    _Atomic(uint64_t) lowest_dirty; /* the offset of the lowest wrong element so far */
} work_t;

typedef struct {
    work_t *work;
    int index;
} task_t;

static mo_status_t visit_fills(const work_t *work, mo_fill_visitor_t visit, void *context) {
    return work->element ? mo_visit_data(work->desc, work->element, visit, context)
                         : mo_visit_padding(work->desc, visit, context);
}

/* `byte` is the wrong byte that was found at `offset`. */
static void note_dirty(work_t *work, const mo_fill_nest_t *fill, int64_t offset, uint8_t byte) {
    const uint64_t element = (uint64_t)mo_element_of_bits(work->desc->shape.dtype, offset,
                                                          (byte ^ fill->pattern[0]) & fill->mask);
    uint64_t lowest = atomic_load(&work->lowest_dirty);
    while (element < lowest &&
           !atomic_compare_exchange_weak(&work->lowest_dirty, &lowest, element)) {
    }
}

static mo_status_t fill_on_host(const mo_fill_nest_t *fill, void *base) {
    mo_fill_on_host(base, fill);
    return MO_OK;
}

static mo_status_t work_on_host(const mo_fill_nest_t *fill, void *context) {
    work_t *work = context;
    uint8_t *base = work->place->handle;
    if (!work->verify)
        return fill_on_host(fill, base);
    const int64_t dirty = mo_find_dirty_on_host(base, fill);
    if (dirty != INT64_MAX)
        note_dirty(work, fill, dirty, base[dirty]);
    return MO_OK;
}

static mo_status_t work_remotely(const mo_fill_nest_t *fill, void *context) {
    work_t *work = context;
    if (!work->verify)
        return mo_remote_fill(work->place, work->queue, fill);
    int64_t dirty = INT64_MAX;
    uint8_t byte = 0;
    MO_TRY(mo_remote_find_dirty(work->place, work->queue, fill, &dirty, &byte));
    if (dirty != INT64_MAX)
        note_dirty(work, fill, dirty, byte);
    return MO_OK;
}

/* A tile cuts a run only at a large power of two, so the pattern starts again where a tile does. */
static mo_status_t work_on_share(const mo_fill_nest_t *fill, void *context) {
    const task_t *task = context;
    const int tasks = task->work->tasks;
    /* Two fills may each hold half of one byte, so all halves are left to one task. */
    if (fill->mask != 0xFF)
        return task->index == 0 ? work_on_host(fill, task->work) : MO_OK;
    mo_fill_nest_t whole, part;
    memcpy(&whole, fill, mo_fill_size(fill));
    memcpy(&part, fill, mo_fill_size(fill));
    int64_t bytes = 1;
    for (int i = 0; i < whole.bytes.count; i++)
        bytes *= whole.bytes.loops[i].count;
    mo_tile_t tile;
    mo_tile_init(&tile, &whole.bytes);
    mo_tile_fit(&tile,
                (mo_tile_limits_t){
                    {1, 1}, MO_MAX(bytes / TILES_FOR_A_TASK / tasks, LEAST_TILE_BYTES), INT64_MAX});
    const mo_share_t share = mo_share_of(mo_tile_count(&tile), task->index, tasks);
    /* Tiles that follow on along a loop are done as one, since only a long loop is prefetched. */
    int cut = 0;
    while (cut < whole.bytes.count - 1 && tile.take[cut] == whole.bytes.loops[cut].count)
        cut++;
    const int64_t turns = whole.bytes.loops[cut].count, take = tile.take[cut],
                  across = mo_ceil_div(turns, take);
    for (int64_t i = share.first, joined = 0; i < share.end; i += joined) {
        joined = MO_MIN(share.end - i, across - i % across);
        mo_tile_select(&part.bytes, &tile, i);
        part.bytes.loops[cut].count = MO_MIN(joined * take, turns - i % across * take);
        MO_TRY(work_on_host(&part, task->work));
    }
    return MO_OK;
}

static void run_task(int index, void *work) {
    (void)visit_fills(work, work_on_share, &(task_t){work, index}); /* host memory cannot fail */
}

static mo_drawing_t drawing_for(mo_batch_t *batch) {
    const mo_place_t start = {batch->device, batch->buffers[MO_DST],
                              (size_t)batch->arguments.header.offsets[MO_DST]};
    return (mo_drawing_t){mo_batch_add, batch,
                          .misalignment = {mo_place_address(&start) % MO_VECTOR_BYTES}};
}

static mo_status_t add_pattern(mo_batch_t *batch, const void *context) {
    const work_t *work = context;
    mo_drawing_t drawing = drawing_for(batch);
    if (work->element)
        MO_TRY(mo_visit_data(work->desc, work->element, mo_draw_fill, &drawing));
    return work->pads ? mo_visit_padding(work->desc, mo_draw_fill, &drawing) : MO_OK;
}

static mo_status_t add_fill(mo_batch_t *batch, const void *fill) {
    mo_drawing_t drawing = drawing_for(batch);
    return mo_draw_fill(fill, &drawing);
}

/* MO_UNSUPPORTED where the driver's own fills and copies must do it. */
static MO_NOINLINE mo_status_t launch(const mo_place_t *place, void *queue,
                                      mo_status_t (*add)(mo_batch_t *, const void *),
                                      const void *context) {
    mo_batch_t batch;
    MO_TRY(mo_batch_start(&batch, place->device, queue));
    mo_batch_set_buffer(&batch, MO_DST, *place);
    return mo_batch_run(&batch, add, context);
}

static mo_status_t run(work_t *work, mo_stream_t *stream) {
    const mo_desc_t *desc = work->desc;
    if (!mo_device_is_host(work->place->device)) {
        work->queue = mo_stream_queue(stream, work->place->device);
        return visit_fills(work, work_remotely, work);
    }
    /* Thin padding touches more cache lines than its size suggests. */
    size_t bytes =
        work->element || desc->padding_size > desc->size / 4 ? desc->size : desc->padding_size * 4;
    work->tasks = stream ? mo_stream_task_count(stream, bytes) : 1;
    if (work->tasks == 1)
        return visit_fills(work, work_on_host, work);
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
    if (mo_device_is_host(place->device))
        return mo_visit_padding(desc, fill_on_host, place->handle);
    return mo_device_finish(place->device, NULL, mo_queue_pattern(place, desc, NULL, NULL));
}

static mo_status_t write_data(const mo_place_t *place, const mo_desc_t *desc,
                              const uint8_t *element) {
    const mo_status_t status =
        queue_work(&(work_t){.place = place, .desc = desc, .element = element}, NULL);
    return mo_device_is_host(place->device) ? status
                                            : mo_device_finish(place->device, NULL, status);
}

mo_status_t mo_write_zeros(const mo_place_t *place, const mo_desc_t *desc) {
    static const uint8_t zero[MO_MAX_ELEMENT_SIZE];
    return write_data(place, desc, zero);
}

/* All ones are a NaN in nearly every float type, and in the scales of block types. The fnuz
 * types have theirs in place of -0. */
uint8_t mo_byte_of_nans(mo_dtype_t dtype) {
    const bool is_fnuz = mo_traits[dtype].bits == 8 && mo_number_decode(dtype, 0x80).kind == MO_NAN;
    return is_fnuz ? 0x80 : dtype == MO_BOOL ? 1 : 0xFF;
}

mo_status_t mo_write_nans(const mo_place_t *place, const mo_desc_t *desc) {
    uint8_t unit[UINT8_MAX];
    memset(unit, mo_byte_of_nans(desc->shape.dtype), sizeof unit);
    /* Work that is still queued may be using a recycled buffer. */
    if (!mo_device_is_host(place->device))
        MO_TRY(mo_device_sync(place->device));
    return write_data(place, desc, unit);
}

/* The driver's own fill is preferred, because the kernel would have to be compiled first. */
mo_status_t mo_queue_clear(const mo_place_t *place, size_t size, void *queue) {
    const mo_fill_nest_t all = {.mask = 0xFF,
                                .bytes = {.count = MO_FILL_KERNEL_LOOPS,
                                          .loops = {{(int64_t)size, {1}}, {1, {0}}, {1, {0}}}}};
    const mo_status_t status =
        place->device->backend.fill ? MO_UNSUPPORTED : launch(place, queue, add_fill, &all);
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
