/* A box that a few of the driver's 2D copies cover is queued as those. Any other is staged through
 * host memory a tile at a time: down, reordered, and up. */
#include "reorder/transfer.h"

#include "base/checked.h"
#include "device/stream.h"
#include "memory/paint.h"
#include "reorder/boxes.h"
#include "reorder/pass.h"
#include "reorder/tile.h"

enum {
    STAGING_BYTES = 4 << 20,
    BYTES_WORTH_A_CALL = 256 << 10,
    FREE_CALLS = 16,
    WIDE_ROW = 256,     /* narrower ones cross the bus slowly */
    HOST_WEIGHT = 4096, /* short runs cost the host little, so tiles favour the device's side */
};

typedef struct {
    const mo_job_t *job;
    mo_stream_t *stream;
    mo_place_t places[2]; /* by operand */
    bool remote[2];
    int64_t room; /* elements in a staged tile */
    uint8_t *staging[2];
    bool padded;
    mo_status_t status;
} transfer_t;

static int bits_of(const transfer_t *transfer, int side) {
    return mo_traits[side == MO_DST ? transfer->job->conversion.dst : transfer->job->conversion.src]
        .bits;
}

/* A nest in bytes, as 2D copies. */
typedef struct {
    int64_t width;
    mo_span_t rows;
    mo_nest_t around;
} copies_t;

/* `copies->around` is the whole nest, with the bytes of an element as one of its spans. */
static void plan_copies(copies_t *copies) {
    mo_nest_t *nest = &copies->around;
    mo_nest_simplify(nest);
    copies->width = mo_nest_common_run(nest) > 1 ? mo_nest_take(nest, 0).count : 1;
    int longest = nest->count;
    for (int i = 0; i < nest->count; i++)
        if (MO_MIN(nest->spans[i].stride[MO_DST], nest->spans[i].stride[MO_SRC]) >= copies->width &&
            (longest == nest->count || nest->spans[i].count > nest->spans[longest].count))
            longest = i;
    copies->rows = mo_nest_take(nest, longest);
}

static mo_status_t queue_copies(const copies_t *copies, int level, const mo_place_t places[2],
                                int64_t to, int64_t from, void *queue) {
    if (level < 0)
        return mo_place_queue_rows(
            mo_place_advance(places[MO_DST], (size_t)to), (size_t)copies->rows.stride[MO_DST],
            mo_place_advance(places[MO_SRC], (size_t)from), (size_t)copies->rows.stride[MO_SRC],
            (size_t)copies->width, (size_t)copies->rows.count, queue);
    const mo_span_t *span = &copies->around.spans[level];
    for (int64_t i = 0; i < span->count; i++)
        MO_TRY(queue_copies(copies, level - 1, places, to + i * span->stride[MO_DST],
                            from + i * span->stride[MO_SRC], queue));
    return MO_OK;
}

static mo_status_t queue_all(const transfer_t *transfer, const copies_t *copies,
                             const mo_place_t places[2]) {
    const mo_device_t *device = places[mo_device_is_host(places[MO_DST].device)].device;
    const mo_nest_t *nest = &copies->around;
    return queue_copies(copies, nest->count - 1, places, nest->at[MO_DST], nest->at[MO_SRC],
                        mo_stream_queue(transfer->stream, device));
}

static bool is_direct(const transfer_t *transfer, const mo_nest_t *box, copies_t *copies) {
    const bool both_remote = transfer->remote[MO_DST] && transfer->remote[MO_SRC];
    mo_nest_t *nest = &copies->around;
    mo_nest_copy(nest, box);
    if (!mo_job_copies_bits(transfer->job) ||
        (both_remote && transfer->places[MO_DST].device != transfer->places[MO_SRC].device) ||
        (bits_of(transfer, MO_DST) == 4 && !mo_nest_pair_nibbles(nest)))
        return false;
    const int64_t size = (bits_of(transfer, MO_DST) + 7) / 8;
    mo_nest_scale(nest, size);
    nest->zeros = 0;
    nest->spans[nest->count++] = (mo_span_t){size, {1, 1, 0}};
    plan_copies(copies);
    int64_t calls = 1;
    for (int i = 0; i < nest->count; i++)
        calls *= nest->spans[i].count;
    return (calls <= FREE_CALLS || copies->width * copies->rows.count >= BYTES_WORTH_A_CALL) &&
           (both_remote || copies->width >= WIDE_ROW || copies->rows.count == 1);
}

/* Moves one side of the tile to staging, packed in that side's order, and lists the copies that
 * join the two. A run of nibbles is widened to whole bytes; it is true if that took others' halves.
 */
static bool mirror(const transfer_t *transfer, const mo_tile_t *tile, mo_nest_t *part, int side,
                   copies_t *copies) {
    const int bits = bits_of(transfer, side);
    const mo_span_t *first = part->count ? &part->spans[tile->order[side][0]] : NULL;
    const bool has_run = first && mo_abs(first->stride[side]) == 1;
    const int64_t run = has_run ? mo_tile_stored(tile, tile->order[side][0], side) : 1;
    const int64_t low = part->at[side] - (has_run && first->stride[side] < 0 ? run - 1 : 0);
    const int64_t skew = bits == 4 ? low % 2 : 0, run_bytes = ((skew + run) * bits + 7) / 8;
    mo_nest_t *nest = &copies->around;
    nest->at[side] = bits == 4 ? low / 2 : low * (bits / 8);
    nest->at[!side] = nest->at[MO_SCALE] = nest->zeros = 0;
    nest->spans[0] = (mo_span_t){run_bytes, {1, 1, 0}};
    nest->count = 1;
    part->at[side] += skew - low;
    int64_t pitch = run_bytes;
    for (int i = has_run; i < part->count; i++) {
        mo_span_t *span = &part->spans[tile->order[side][i]], *copy = &nest->spans[nest->count];
        const int64_t stride = span->stride[side];
        if (stride == 0 || span->count == 1)
            continue;
        const int64_t back = stride < 0 ? (span->count - 1) * pitch : 0;
        *copy = (mo_span_t){.count = span->count};
        copy->stride[side] = bits == 4 ? stride / 2 : stride * (bits / 8);
        copy->stride[!side] = stride < 0 ? -pitch : pitch;
        nest->at[!side] += back;
        nest->count++;
        span->stride[side] = copy->stride[!side] * 8 / bits;
        part->at[side] += back * 8 / bits;
        pitch *= span->count;
    }
    return run_bytes * 8 != run * bits;
}

/* `copies` has the device as the operand `side`. */
static mo_status_t exchange(const transfer_t *transfer, int side, const copies_t *listed,
                            int device_side) {
    copies_t copies = *listed;
    if (device_side != side)
        mo_nest_swap_sides(&copies.around);
    plan_copies(&copies);
    mo_place_t places[2];
    places[device_side] = transfer->places[side];
    places[!device_side] = mo_place_on_host(transfer->staging[side]);
    mo_device_t *device = transfer->places[side].device;
    return mo_device_finish(device, mo_stream_queue(transfer->stream, device),
                            queue_all(transfer, &copies, places));
}

static mo_status_t stage_tile(const transfer_t *transfer, const mo_tile_t *tile, mo_nest_t *part) {
    copies_t copies[2];
    void *bytes[2];
    for (int side = 0; side < 2; side++) {
        bytes[side] =
            transfer->remote[side] ? transfer->staging[side] : transfer->places[side].handle;
        if (transfer->remote[side] &&
            (mirror(transfer, tile, part, side, &copies[side]) || side == MO_SRC))
            MO_TRY(exchange(transfer, side, &copies[side], MO_SRC));
    }
    mo_nest_simplify(part);
    mo_box_run(transfer->job, part, bytes[MO_DST], bytes[MO_SRC]);
    return transfer->remote[MO_DST] ? exchange(transfer, MO_DST, &copies[MO_DST], MO_DST) : MO_OK;
}

static mo_status_t stage_tiles(const transfer_t *transfer, mo_tile_t *tile, int level,
                               mo_nest_t part) {
    if (level < 0)
        return stage_tile(transfer, tile, &part);
    const int64_t count = tile->box->spans[level].count, take = tile->take[level];
    for (int64_t first = 0; first < count; first += take) {
        tile->take[level] = MO_MIN(take, count - first);
        mo_nest_narrow(&part, level, first ? take : 0, tile->take[level]);
        MO_TRY(stage_tiles(transfer, tile, level - 1, part));
    }
    tile->take[level] = take;
    return MO_OK;
}

/* A span that must go in even and odd turns, or -1. Runs of nibbles on a device must all start on
 * the same half of a byte, and two that are written together must not share one. */
static int find_awkward_span(const transfer_t *transfer, const mo_tile_t *tile, int side) {
    const mo_nest_t *box = tile->box;
    int64_t reach = box->at[side] % 2 + 1;
    for (int i = 0; transfer->remote[side] && bits_of(transfer, side) == 4 && i < box->count; i++) {
        const mo_span_t *span = &box->spans[tile->order[side][i]];
        const int64_t stride = mo_abs(span->stride[side]);
        if ((i > 0 || stride != 1) && (stride % 2 || (side == MO_DST && stride < reach)))
            return tile->order[side][i];
        reach += (span->count - 1) * stride;
    }
    return -1;
}

static mo_status_t stage_box(const transfer_t *transfer, mo_nest_t *box) {
    mo_tile_t tile;
    mo_nest_simplify(box);
    mo_tile_init(&tile, box);
    const int odd = MO_MAX(find_awkward_span(transfer, &tile, MO_DST),
                           find_awkward_span(transfer, &tile, MO_SRC));
    for (int turn = 0; odd >= 0 && turn < 2; turn++) {
        mo_nest_t half;
        mo_nest_copy(&half, box);
        mo_nest_narrow(&half, odd, turn, (box->spans[odd].count + 1 - turn) / 2);
        for (int k = 0; k < MO_OPERANDS && half.spans[odd].count > 1; k++)
            half.spans[odd].stride[k] *= 2;
        MO_TRY(stage_box(transfer, &half));
    }
    if (odd >= 0)
        return MO_OK;
    mo_tile_fit(&tile, (mo_tile_limits_t){{transfer->remote[MO_DST] ? 1 : HOST_WEIGHT,
                                           transfer->remote[MO_SRC] ? 1 : HOST_WEIGHT},
                                          transfer->room,
                                          transfer->room,
                                          INT64_MAX});
    return stage_tiles(transfer, &tile, box->count - 1, *box);
}

/* The host is about to read and write, so the stream's earlier work must be done. */
static mo_status_t start_staging(transfer_t *transfer) {
    const mo_desc_t *dst = transfer->job->dst;
    const int64_t size = (MO_MAX(bits_of(transfer, MO_DST), bits_of(transfer, MO_SRC)) + 7) / 8;
    transfer->room = 1;
    for (int d = 0; d < dst->shape.rank; d++)
        transfer->room *= dst->padded[d];
    transfer->room = MO_MIN(transfer->room, STAGING_BYTES / size);
    for (int side = 0; side < 2; side++)
        if (transfer->remote[side] &&
            !(transfer->staging[side] = malloc((size_t)(transfer->room * size))))
            return MO_NO_MEMORY_FOR("staging");
    return mo_stream_wait(transfer->stream);
}

static mo_status_t transfer_box(transfer_t *transfer, mo_nest_t *box) {
    copies_t copies;
    const bool direct = is_direct(transfer, box, &copies);
    if (box->zeros && (direct || bits_of(transfer, MO_SRC) == 4)) {
        box->zeros = 0;
        transfer->padded = false;
    }
    if (direct)
        return queue_all(transfer, &copies, transfer->places);
    return stage_box(transfer, box);
}

static bool visit_box(mo_nest_t *box, void *context) {
    transfer_t *transfer = context;
    return (transfer->status = transfer_box(transfer, box)) == MO_OK;
}

static bool needs_no_staging(mo_nest_t *box, void *transfer) {
    copies_t copies;
    return is_direct(transfer, box, &copies);
}

/* Equal dense tensors are one run, padding and all. */
static bool visit_boxes(transfer_t *transfer, mo_box_visitor_t visit) {
    const mo_desc_t *desc = transfer->job->dst;
    if (!desc->size || !mo_job_copies_bits(transfer->job) || !desc->dense ||
        desc->shape.keeps_spare || !mo_desc_equal(desc, transfer->job->src))
        return mo_visit_boxes(transfer->job, visit, transfer);
    mo_nest_t whole = {.count = 1,
                       .spans = {{desc->span + mo_desc_pads_spare_nibble(desc), {1, 1, 0}}}};
    transfer->padded = false;
    return visit(&whole, transfer);
}

mo_status_t mo_transfer(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                        mo_stream_t *stream) {
    transfer_t transfer = {
        job, stream, {dst->binding.place, src->binding.place}, .padded = mo_boxes_pad(job)};
    for (int side = 0; side < 2; side++)
        transfer.remote[side] = !mo_device_is_host(transfer.places[side].device);
    mo_device_t *device = transfer.places[transfer.remote[MO_DST] ? MO_DST : MO_SRC].device;
    MO_TRY(mo_stream_join(stream, device));
    /* Staging comes first, so that a lack of memory leaves the destination as it was. */
    if (visit_boxes(&transfer, needs_no_staging) ||
        (transfer.status = start_staging(&transfer)) == MO_OK)
        visit_boxes(&transfer, visit_box);
    free(transfer.staging[MO_DST]);
    free(transfer.staging[MO_SRC]);
    /* The host can pad its side only once the copies have landed there. */
    const bool pads = transfer.status == MO_OK && !transfer.padded && job->dst->padding_size;
    if (pads && !transfer.remote[MO_DST])
        transfer.status = mo_device_wait(device, mo_stream_queue(stream, device));
    if (pads && transfer.status == MO_OK)
        transfer.status = mo_queue_paint(&dst->binding.place, job->dst, NULL, stream);
    return mo_memory_submit(stream, device, transfer.status, dst, src);
}
