/* Jobs on a device without its kernel. A box that a few of the driver's 2D copies cover is queued
 * as those. Any other box is staged: a tile at a time, it is copied down, reordered on the host,
 * and copied up. */
#include "device/stream.h"
#include "fill/fill.h"
#include "run/run.h"

#include <stdlib.h>

enum {
    BYTES_WORTH_A_CALL = 256 << 10,
    FREE_CALLS = 16,
    WIDE_ROW = 256, /* narrower rows cross the bus slowly */
    BUFFERS = 3,
    BUFFER_BYTES = MO_PINNED_STAGING_BYTES / BUFFERS,
    LEAST_PINNED_BYTES = 256 << 10,
    HOST_WEIGHT = 4096, /* short runs cost the host little, so tiles favour the device's tensor */
};

/* A nest of bytes as 2D copies. Each call copies `rows` of `width` bytes. */
typedef struct {
    int64_t width;
    mo_nest_loop_t rows;
    mo_nest_t calls;
} copies_t;

/* What staging one tile needs. It is too large for the stack. */
typedef struct {
    mo_nest_t whole; /* the nest that the tile is cut from */
    mo_nest_t part, copied;
    copies_t copies;
} staged_tile_t;

typedef struct {
    const mo_job_t *job;
    const mo_place_t *places;
    mo_stream_t *stream;
    bool is_padded; /* the boxes leave no padding to write */
    /* The rest is set only if some box must be staged. */
    int64_t room;        /* the elements in a tile */
    uint8_t *buffers[2]; /* NULL for a tensor that is on the host */
    uint8_t *uploading;  /* the destination's other buffer, which its device may still be reading */
    void *area;          /* this holds all three buffers */
    mo_device_t *pinner; /* the device that pinned the area, or NULL if it is from malloc */
    staged_tile_t *tile;
} staging_t;

/* Takes the width and the rows out of `copies->calls`, which starts as the whole nest. */
static void fit_copies(copies_t *copies) {
    mo_nest_t *nest = &copies->calls;
    mo_nest_simplify(nest);
    copies->width = mo_nest_common_run(nest) > 1 ? mo_nest_take(nest, 0).count : 1;
    int longest = nest->count;
    for (int i = 0; i < nest->count; i++)
        if (MO_MIN(nest->loops[i].stride[MO_DST], nest->loops[i].stride[MO_SRC]) >= copies->width &&
            (longest == nest->count || nest->loops[i].count > nest->loops[longest].count))
            longest = i;
    copies->rows = mo_nest_take(nest, longest);
}

/* Queues the calls of the loops from `level` inwards. */
static mo_status_t queue_calls(const copies_t *copies, int level, mo_place_t dst, mo_place_t src,
                               int64_t to, int64_t from, void *queue) {
    if (level < 0)
        return mo_place_queue_rows(
            mo_place_advance(dst, (size_t)to), (size_t)copies->rows.stride[MO_DST],
            mo_place_advance(src, (size_t)from), (size_t)copies->rows.stride[MO_SRC],
            (size_t)copies->width, (size_t)copies->rows.count, queue);
    const mo_nest_loop_t *loop = &copies->calls.loops[level];
    for (int64_t i = 0; i < loop->count; i++)
        MO_TRY(queue_calls(copies, level - 1, dst, src, to + i * loop->stride[MO_DST],
                           from + i * loop->stride[MO_SRC], queue));
    return MO_OK;
}

static mo_status_t queue_copies(const copies_t *copies, mo_place_t dst, mo_place_t src,
                                mo_stream_t *stream) {
    const mo_nest_t *calls = &copies->calls;
    return queue_calls(copies, calls->count - 1, dst, src, calls->at[MO_DST], calls->at[MO_SRC],
                       mo_stream_queue(stream, mo_transfer_device((mo_place_t[]){dst, src})));
}

/* False if the driver cannot copy the box, or if staging it would be quicker. */
static bool plan_copies(copies_t *copies, const staging_t *staging, const mo_nest_t *box) {
    const mo_device_t *to = staging->places[MO_DST].device, *from = staging->places[MO_SRC].device;
    const bool crosses = mo_device_is_host(to) || mo_device_is_host(from);
    const mo_dtype_t dtype = staging->job->conversion.dst;
    mo_nest_t *nest = &copies->calls;
    mo_nest_copy(nest, box);
    if (!mo_job_copies_bits(staging->job) || (!crosses && to != from) ||
        (mo_dtype_is_packed(dtype) && !mo_nest_pair_nibbles(nest)))
        return false;
    const int64_t size = (int64_t)mo_dtype_size(dtype);
    mo_nest_to_bytes(nest, size);
    nest->zeros = 0;
    mo_nest_push_inner(nest, (mo_nest_loop_t){size, {1, 1, 0}});
    fit_copies(copies);
    int64_t calls = 1;
    for (int i = 0; i < nest->count; i++)
        calls *= nest->loops[i].count;
    return (calls <= FREE_CALLS || copies->width * copies->rows.count >= BYTES_WORTH_A_CALL) &&
           (!crosses || copies->width >= WIDE_ROW || copies->rows.count == 1);
}

static mo_dtype_t dtype_of(const staging_t *staging, int operand) {
    return operand == MO_DST ? staging->job->conversion.dst : staging->job->conversion.src;
}

/* Points one operand of `part` at its buffer, where it lies packed in that tensor's order. `copied`
 * becomes the nest of bytes that copies it there from the device. A run is widened to whole bytes,
 * and the result says whether that took in other elements. */
static bool lay_out_in_buffer(mo_nest_t *copied, mo_nest_t *part, const mo_tile_t *tile,
                              int operand, mo_dtype_t dtype) {
    const mo_nest_loop_t *first = part->count ? &part->loops[tile->order[operand][0]] : NULL;
    const bool has_run = first && mo_abs(first->stride[operand]) == 1;
    const int64_t run =
        has_run ? first->count + (first == part->loops && operand == MO_DST ? part->zeros : 0) : 1;
    const int64_t low = part->at[operand] - (has_run && first->stride[operand] < 0 ? run - 1 : 0);
    const int64_t skew = mo_index_in_unit(dtype, low);
    const int64_t run_bytes = mo_byte_of(dtype, skew + run - 1) + (int64_t)mo_dtype_size(dtype);
    copied->at[MO_SRC] = mo_byte_of(dtype, low);
    copied->at[MO_DST] = copied->at[MO_SCALE] = copied->zeros = 0;
    copied->loops[0] = (mo_nest_loop_t){run_bytes, {1, 1, 0}};
    copied->count = 1;
    part->at[operand] += skew - low;
    int64_t pitch = run_bytes;
    for (int i = has_run; i < part->count; i++) {
        mo_nest_loop_t *loop = &part->loops[tile->order[operand][i]];
        const int64_t stride = loop->stride[operand];
        if (stride == 0 || loop->count == 1)
            continue;
        const int64_t back = stride < 0 ? (loop->count - 1) * pitch : 0,
                      step = stride < 0 ? -pitch : pitch;
        copied->loops[copied->count++] =
            (mo_nest_loop_t){loop->count, {step, mo_byte_of(dtype, stride), 0}};
        copied->at[MO_DST] += back;
        loop->stride[operand] = mo_element_of(dtype, step);
        part->at[operand] += mo_element_of(dtype, back);
        pitch *= loop->count;
    }
    return mo_element_of(dtype, run_bytes) != run;
}

static mo_status_t wait_for(const staging_t *staging, int operand, mo_status_t status) {
    mo_device_t *device = staging->places[operand].device;
    return mo_device_finish(device, mo_stream_queue(staging->stream, device), status);
}

static void swap_tensors(int64_t values[MO_OPERANDS]) {
    const int64_t dst = values[MO_DST];
    values[MO_DST] = values[MO_SRC];
    values[MO_SRC] = dst;
}

/* Queues the copies of a tile between an operand's device and its buffer. */
static mo_status_t exchange(const staging_t *staging, int operand, bool up) {
    const mo_place_t there = staging->places[operand],
                     here = mo_place_on_host(staging->buffers[operand]);
    copies_t *copies = &staging->tile->copies;
    mo_nest_copy(&copies->calls, &staging->tile->copied);
    if (up)
        swap_tensors(copies->calls.at);
    for (int i = 0; up && i < copies->calls.count; i++)
        swap_tensors(copies->calls.loops[i].stride);
    fit_copies(copies);
    return queue_copies(copies, up ? there : here, up ? here : there, staging->stream);
}

/* The upload goes on while the next tile is converted, in the other buffer. */
static mo_status_t upload(staging_t *staging) {
    uint8_t *full = staging->buffers[MO_DST];
    MO_TRY(wait_for(staging, MO_DST, MO_OK));
    MO_TRY(exchange(staging, MO_DST, true));
    staging->buffers[MO_DST] = staging->uploading;
    staging->uploading = full;
    return MO_OK;
}

/* A destination is copied down too, if the tile shares bytes with elements that are not its own. */
static mo_status_t stage_tile(staging_t *staging, const mo_tile_t *tile, int64_t index) {
    staged_tile_t *staged = staging->tile;
    uint8_t *bytes[2];
    mo_tile_select(&staged->part, tile, index);
    for (int k = MO_SRC; k >= MO_DST; k--) {
        bytes[k] = staging->buffers[k] ? staging->buffers[k] : staging->places[k].handle;
        if (staging->buffers[k] &&
            (lay_out_in_buffer(&staged->copied, &staged->part, tile, k, dtype_of(staging, k)) ||
             k == MO_SRC))
            MO_TRY(wait_for(staging, k, exchange(staging, k, false)));
    }
    mo_nest_simplify(&staged->part);
    mo_run_box_on_host(staging->job, &staged->part, bytes[MO_DST], bytes[MO_SRC]);
    return staging->buffers[MO_DST] ? upload(staging) : MO_OK;
}

static MO_NOINLINE mo_status_t stage_box(staging_t *staging, const mo_nest_t *box) {
    mo_tile_limits_t limits = {.room = staging->room, INT64_MAX};
    unsigned packed = 0;
    for (int k = MO_DST; k <= MO_SRC; k++) {
        limits.weight[k] = staging->buffers[k] ? 1 : HOST_WEIGHT;
        packed |= (unsigned)(staging->buffers[k] && mo_dtype_is_packed(dtype_of(staging, k))) << k;
    }
    mo_nest_t *whole = &staging->tile->whole;
    mo_tile_t tile;
    for (uint64_t progress = 0; mo_nest_next_even_part(whole, box, packed, &progress);) {
        mo_tile_init(&tile, whole);
        mo_tile_fit(&tile, limits);
        for (int64_t i = 0, count = mo_tile_count(&tile); i < count; i++)
            MO_TRY(stage_tile(staging, &tile, i));
    }
    return MO_OK;
}

/* NULL if the device has no pinned memory to give. */
static void *take_pinned(mo_device_t *device) {
    void *area = atomic_exchange(&device->idle_staging, NULL);
    if (!area && device->backend.allocate_pinned &&
        device->backend.allocate_pinned(device->state, MO_PINNED_STAGING_BYTES, &area) != MO_OK)
        return NULL;
    return area;
}

/* Allocates the buffers, and waits for the stream's earlier work. */
static mo_status_t start_staging(staging_t *staging) {
    MO_TRY(mo_stream_wait(staging->stream));
    const mo_desc_t *dst = staging->job->dst;
    const int64_t size = (int64_t)MO_MAX(mo_dtype_size(dtype_of(staging, MO_DST)),
                                         mo_dtype_size(dtype_of(staging, MO_SRC)));
    staging->room = 1;
    for (int d = 0; d < dst->shape.rank; d++)
        staging->room *= staging->job->region ? staging->job->region->dims[d] : dst->padded[d];
    staging->room = MO_MIN(staging->room, BUFFER_BYTES / size);
    const size_t bytes = mo_align_up((size_t)(staging->room * size), MO_CACHE_LINE);
    const bool uploads = !mo_device_is_host(staging->places[MO_DST].device);
    mo_device_t *device = staging->places[uploads ? MO_DST : MO_SRC].device;
    if (bytes >= LEAST_PINNED_BYTES && (staging->area = take_pinned(device)))
        staging->pinner = device;
    if (!(staging->tile = malloc(sizeof *staging->tile)) ||
        (!staging->area && !(staging->area = malloc(BUFFERS * bytes))))
        return MO_NO_MEMORY_FOR("staging");
    uint8_t *area = staging->area;
    staging->buffers[MO_SRC] = mo_device_is_host(staging->places[MO_SRC].device) ? NULL : area;
    staging->buffers[MO_DST] = uploads ? area + bytes : NULL;
    staging->uploading = uploads ? area + 2 * bytes : NULL;
    return MO_OK;
}

/* Waits for the last upload, and frees the buffers if there are any. */
static mo_status_t end_staging(staging_t *staging, mo_status_t status) {
    mo_device_t *pinner = staging->pinner;
    if (staging->uploading)
        status = wait_for(staging, MO_DST, status);
    free(staging->tile);
    void *spare = pinner ? atomic_exchange(&pinner->idle_staging, staging->area) : NULL;
    if (spare)
        pinner->backend.free_pinned(pinner->state, spare, MO_PINNED_STAGING_BYTES);
    if (!pinner)
        free(staging->area);
    return status;
}

static mo_status_t require_copies(mo_nest_t *box, void *staging) {
    copies_t copies;
    return plan_copies(&copies, staging, box) ? MO_OK : MO_UNSUPPORTED;
}

/* False if the box must be staged. */
static MO_NOINLINE bool copy_box(mo_status_t *status, const staging_t *staging,
                                 const mo_nest_t *box) {
    copies_t copies;
    if (!plan_copies(&copies, staging, box))
        return false;
    *status =
        queue_copies(&copies, staging->places[MO_DST], staging->places[MO_SRC], staging->stream);
    return true;
}

/* The driver's copies and the staging of 4-bit elements skip block tails, so there a fill writes
 * the tails afterwards. */
static mo_status_t transfer_box(mo_nest_t *box, void *context) {
    staging_t *staging = context;
    mo_status_t status = MO_OK;
    const bool is_copied = copy_box(&status, staging, box);
    if (box->zeros && (is_copied || mo_dtype_is_packed(dtype_of(staging, MO_SRC)) ||
                       mo_dtype_is_packed(dtype_of(staging, MO_DST)))) {
        box->zeros = 0;
        staging->is_padded = false;
    }
    return is_copied ? status : stage_box(staging, box);
}

static MO_NOINLINE mo_status_t visit_as_one_run(staging_t *staging, mo_box_visitor_t visit) {
    const mo_desc_t *desc = staging->job->dst;
    mo_nest_t whole = {.count = 1,
                       .loops = {{desc->span + mo_desc_pads_spare_nibble(desc), {1, 1, 0}}}};
    staging->is_padded = false;
    return visit(&whole, staging);
}

static mo_status_t visit_boxes(staging_t *staging, mo_box_visitor_t visit) {
    return mo_job_is_one_run(staging->job) ? visit_as_one_run(staging, visit)
                                           : mo_job_visit_boxes(staging->job, visit, staging);
}

mo_status_t mo_copy_or_stage(const mo_job_t *job, const mo_place_t places[2], mo_stream_t *stream) {
    staging_t staging = {job, places, stream, .is_padded = mo_boxes_pad(job)};
    /* Staging starts first, so that a lack of memory leaves the destination as it was. */
    mo_status_t status =
        visit_boxes(&staging, require_copies) == MO_OK ? MO_OK : start_staging(&staging);
    if (status == MO_OK)
        status = visit_boxes(&staging, transfer_box);
    MO_TRY(end_staging(&staging, status));
    if (staging.is_padded || !job->dst->padding_size)
        return MO_OK;
    /* The host can pad a tensor of its own only once the copies have landed there. */
    mo_device_t *device = mo_transfer_device(places);
    if (mo_device_is_host(places[MO_DST].device))
        MO_TRY(mo_device_wait(device, mo_stream_queue(stream, device)));
    return mo_queue_pattern(&places[MO_DST], job->dst, NULL, stream);
}
