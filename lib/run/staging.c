#include "run/staging.h"

#include "base/error.h"
#include "base/units.h"
#include "device/stream.h"
#include "nest/nest.h"
#include "run/run.h"

#include <stdlib.h>

enum {
    BYTES_WORTH_A_CALL = 256 << 10,
    FREE_CALLS = 16,
    WIDE_ROW = 256, /* narrower ones cross the bus slowly */
};

void mo_copies_plan(mo_copies_t *copies) {
    mo_nest_t *nest = &copies->around;
    mo_nest_simplify(nest);
    copies->width = mo_nest_common_run(nest) > 1 ? mo_nest_take(nest, 0).count : 1;
    int longest = nest->count;
    for (int i = 0; i < nest->count; i++)
        if (MO_MIN(nest->loops[i].stride[MO_DST], nest->loops[i].stride[MO_SRC]) >= copies->width &&
            (longest == nest->count || nest->loops[i].count > nest->loops[longest].count))
            longest = i;
    copies->rows = mo_nest_take(nest, longest);
}

static mo_status_t queue_copies(const mo_copies_t *copies, int level, const mo_place_t places[2],
                                int64_t to, int64_t from, void *queue) {
    if (level < 0)
        return mo_place_queue_rows(
            mo_place_advance(places[MO_DST], (size_t)to), (size_t)copies->rows.stride[MO_DST],
            mo_place_advance(places[MO_SRC], (size_t)from), (size_t)copies->rows.stride[MO_SRC],
            (size_t)copies->width, (size_t)copies->rows.count, queue);
    const mo_nest_loop_t *loop = &copies->around.loops[level];
    for (int64_t i = 0; i < loop->count; i++)
        MO_TRY(queue_copies(copies, level - 1, places, to + i * loop->stride[MO_DST],
                            from + i * loop->stride[MO_SRC], queue));
    return MO_OK;
}

mo_status_t mo_copies_queue(const mo_copies_t *copies, const mo_place_t places[2],
                            mo_stream_t *stream) {
    const mo_device_t *device = places[mo_device_is_host(places[MO_DST].device)].device;
    const mo_nest_t *nest = &copies->around;
    return queue_copies(copies, nest->count - 1, places, nest->at[MO_DST], nest->at[MO_SRC],
                        mo_stream_queue(stream, device));
}

bool mo_copies_plan_box(mo_copies_t *copies, const mo_nest_t *box, mo_dtype_t dtype, bool crosses) {
    mo_nest_t *nest = &copies->around;
    mo_nest_copy(nest, box);
    if (mo_dtype_is_packed(dtype) && !mo_nest_pair_nibbles(nest))
        return false;
    const int64_t size = (int64_t)mo_dtype_size(dtype);
    mo_nest_to_bytes(nest, size);
    nest->zeros = 0;
    nest->loops[nest->count++] = (mo_nest_loop_t){size, {1, 1, 0}};
    mo_copies_plan(copies);
    int64_t calls = 1;
    for (int i = 0; i < nest->count; i++)
        calls *= nest->loops[i].count;
    return (calls <= FREE_CALLS || copies->width * copies->rows.count >= BYTES_WORTH_A_CALL) &&
           (!crosses || copies->width >= WIDE_ROW || copies->rows.count == 1);
}

enum {
    BUFFERS = 3,
    BUFFER_BYTES = MO_PINNED_STAGING_BYTES / BUFFERS,
    LEAST_PINNED_BYTES = 256 << 10,
    HOST_WEIGHT = 4096, /* short runs cost the host little, so tiles favour the device's operand */
};

static mo_dtype_t dtype_of(const mo_staging_t *staging, int operand) {
    return operand == MO_DST ? staging->job->conversion.dst : staging->job->conversion.src;
}

/* Points one operand of `part` at its buffer, packed in that operand's order, and makes `copied`
 * the nest of bytes that joins the two, with the device as its source. A run is widened to whole
 * units; it is true if that took in other elements. */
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

typedef struct mo_staged_tile {
    const mo_job_t *job;
    mo_nest_t part, copied;
    mo_copies_t copies;
    void *bytes[2];
} staged_tile_t;

static mo_status_t wait_for(const mo_staging_t *staging, int operand, mo_status_t status) {
    mo_device_t *device = staging->places[operand].device;
    return mo_device_finish(device, mo_stream_queue(staging->stream, device), status);
}

static void swap_tensors(int64_t values[MO_OPERANDS]) {
    const int64_t dst = values[MO_DST];
    values[MO_DST] = values[MO_SRC];
    values[MO_SRC] = dst;
}

/* Queues the copies between a operand's device and its buffer. */
static mo_status_t exchange(const mo_staging_t *staging, int operand, bool up) {
    const mo_place_t there = staging->places[operand],
                     here = mo_place_on_host(staging->buffers[operand]);
    mo_copies_t *copies = &staging->tile->copies;
    mo_nest_copy(&copies->around, &staging->tile->copied);
    for (int i = -1; up && i < copies->around.count; i++)
        swap_tensors(i < 0 ? copies->around.at : copies->around.loops[i].stride);
    mo_copies_plan(copies);
    return mo_copies_queue(copies, (mo_place_t[]){up ? there : here, up ? here : there},
                           staging->stream);
}

/* It goes on while the next tile is converted, in the other buffer. */
static mo_status_t upload(mo_staging_t *staging) {
    uint8_t *full = staging->buffers[MO_DST];
    MO_TRY(wait_for(staging, MO_DST, MO_OK));
    MO_TRY(exchange(staging, MO_DST, true));
    staging->buffers[MO_DST] = staging->uploading;
    staging->uploading = full;
    return MO_OK;
}

static mo_status_t stage_tile(mo_staging_t *staging, const mo_tile_t *tile, int64_t index) {
    staged_tile_t *staged = staging->tile;
    mo_tile_select(&staged->part, tile, index);
    for (int operand = MO_SRC; operand >= MO_DST; operand--) {
        staged->bytes[operand] =
            staging->buffers[operand] ? staging->buffers[operand] : staging->places[operand].handle;
        if (staging->buffers[operand] && (lay_out_in_buffer(&staged->copied, &staged->part, tile,
                                                            operand, dtype_of(staging, operand)) ||
                                          operand == MO_SRC))
            MO_TRY(wait_for(staging, operand, exchange(staging, operand, false)));
    }
    mo_nest_simplify(&staged->part);
    mo_run_box_on_host(staged->job, &staged->part, staged->bytes[MO_DST], staged->bytes[MO_SRC]);
    return staging->buffers[MO_DST] ? upload(staging) : MO_OK;
}

static MO_NOINLINE mo_status_t stage_even_box(mo_staging_t *staging, mo_nest_t *box) {
    mo_tile_t tile;
    mo_tile_init(&tile, box);
    mo_tile_fit(&tile, (mo_tile_limits_t){{staging->buffers[MO_DST] ? 1 : HOST_WEIGHT,
                                           staging->buffers[MO_SRC] ? 1 : HOST_WEIGHT},
                                          staging->room,
                                          INT64_MAX});
    for (int64_t i = 0, count = mo_tile_count(&tile); i < count; i++)
        MO_TRY(stage_tile(staging, &tile, i));
    return MO_OK;
}

mo_status_t mo_stage_box(mo_staging_t *staging, const mo_nest_t *box) {
    unsigned packed = 0;
    for (int k = MO_DST; k <= MO_SRC; k++)
        packed |= (unsigned)(staging->buffers[k] && mo_dtype_is_packed(dtype_of(staging, k))) << k;
    mo_nest_t part;
    for (uint64_t progress = 0; mo_nest_next_even_part(&part, box, packed, &progress);)
        MO_TRY(stage_even_box(staging, &part));
    return MO_OK;
}

/* NULL if it has none to give. */
static void *take_pinned(mo_device_t *device) {
    void *area = atomic_exchange(&device->idle_staging, NULL);
    if (!area && device->backend.allocate_pinned &&
        device->backend.allocate_pinned(device->state, MO_PINNED_STAGING_BYTES, &area) != MO_OK)
        return NULL;
    return area;
}

mo_status_t mo_staging_start(mo_staging_t *staging) {
    const mo_desc_t *dst = staging->job->dst;
    const int64_t size = (int64_t)MO_MAX(mo_dtype_size(dtype_of(staging, MO_DST)),
                                         mo_dtype_size(dtype_of(staging, MO_SRC)));
    staging->room = 1;
    for (int d = 0; d < dst->shape.rank; d++)
        staging->room *= staging->job->window ? staging->job->window->dims[d] : dst->padded[d];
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
    staging->tile->job = staging->job;
    staging->buffers[MO_SRC] = mo_device_is_host(staging->places[MO_SRC].device) ? NULL : area;
    staging->buffers[MO_DST] = uploads ? area + bytes : NULL;
    staging->uploading = uploads ? area + 2 * bytes : NULL;
    return mo_stream_wait(staging->stream);
}

mo_status_t mo_staging_end(mo_staging_t *staging, mo_status_t status) {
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
