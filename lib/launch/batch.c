#include "launch/batch.h"

#include "base/checked.h"
#include "base/error.h"
#include "launch/kernel.h"
#include "layout/fills.h"

/* HIP counts a launch's work items in 32 bits. */
enum { MAX_GROUPS = 1 << 23 };

mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue,
                           mo_variant_t variant) {
    memset(batch, 0, offsetof(mo_batch_t, arguments.words));
    batch->device = device;
    batch->queue = queue;
    MO_TRY(mo_find_kernel(&batch->kernel, device, &variant));
    batch->cells = mo_variant_cells(variant);
    return MO_OK;
}

void mo_batch_set_buffer(mo_batch_t *batch, int operand, void *handle, size_t offset) {
    batch->buffers[operand] = handle;
    if (operand != MO_SCALE)
        batch->offsets[operand] = offset;
    if (operand != MO_SRC || !batch->device->find_whole)
        return;
    /* OpenCL leaves it undefined to write a buffer while a part of it is in use. */
    void *wholes[2] = {batch->buffers[MO_DST], handle};
    size_t offsets[2] = {batch->offsets[MO_DST], offset};
    for (int k = 0; k < 2 && wholes[MO_DST]; k++)
        batch->device->find_whole(&wholes[k], &offsets[k]);
    for (int k = 0; k < 2 && wholes[MO_DST] == wholes[MO_SRC]; k++) {
        batch->buffers[k] = wholes[k];
        batch->offsets[k] = offsets[k];
    }
}

static size_t room_of(const mo_batch_t *batch) {
    return MO_ARGUMENT_WORDS(batch->device->backend.max_argument_size);
}

static mo_status_t flush(mo_batch_t *batch) {
    if (batch->groups == 0)
        return MO_OK;
    const mo_device_t *device = batch->device;
    void *any = batch->buffers[batch->buffers[MO_DST] ? MO_DST : MO_SCALE],
         *buffers[MO_KERNEL_BUFFERS];
    for (int k = 0; k < MO_KERNEL_BUFFERS; k++)
        buffers[k] = batch->buffers[k] ? batch->buffers[k] : any;
    memset(batch->arguments.words + batch->used, 0,
           (room_of(batch) - batch->used) * sizeof(uint32_t));
    const mo_launch_t launch = {sizeof launch,
                                batch->kernel,
                                batch->groups,
                                MO_KERNEL_BUFFERS,
                                buffers,
                                batch->read,
                                batch->written,
                                &batch->arguments,
                                sizeof(mo_launch_header_t) + room_of(batch) * sizeof(uint32_t)};
    batch->used = batch->groups = batch->read = batch->written = 0;
    batch->has_halves = false;
    batch->launches++;
    return batch->kernel ? device->backend.launch(device->state, batch->queue, &launch) : MO_OK;
}

static void note_buffers(mo_batch_t *batch, const mo_loops_t *given) {
    const bool stores = given->kind == MO_OP_MOVE || given->kind == MO_OP_FILL;
    const bool loads = given->kind == MO_OP_MOVE || given->kind == MO_OP_MEASURE;
    batch->written |= 1U << (stores ? MO_DST : MO_SCALE);
    batch->read |= (unsigned)loads << MO_SRC | (unsigned)given->splits_bytes << MO_DST |
                   (unsigned)(batch->buffers[MO_SCALE] != NULL) << MO_SCALE;
}

static void set_start(uint32_t words[2], uint64_t nibbles) {
    words[0] = (uint32_t)nibbles;
    words[1] = (uint32_t)(nibbles >> 32);
}

static MO_NOINLINE mo_status_t add_piece(mo_batch_t *batch, const mo_loops_t *given) {
    const bool fills = given->kind == MO_OP_FILL;
    mo_drawn_piece_t drawn;
    mo_launch_nest_t *piece = &drawn.piece;
    const size_t words = mo_draw_piece(
        &drawn, given, (mo_tiling_t){batch->cells, batch->arguments.header.group_count != 0});
    set_start(piece->dst_at,
              2 * (uint64_t)batch->offsets[MO_DST] +
                  (uint64_t)(given->at[MO_DST] * (fills ? 1 : given->bits[MO_DST] / 4)));
    set_start(piece->src_at, fills ? given->value
                                   : 2 * (uint64_t)batch->offsets[MO_SRC] +
                                         (uint64_t)(given->at[MO_SRC] * (given->bits[MO_SRC] / 4)));
    piece->scale_at = (uint32_t)given->at[MO_SCALE];
    piece->halves = (uint8_t)(given->splits_bytes ? batch->halves : MO_WHOLE_BYTES);
    if (batch->used + words > room_of(batch) || batch->groups + piece->groups > MAX_GROUPS)
        MO_TRY(flush(batch));
    memcpy(batch->arguments.words + batch->used, &drawn, words * sizeof(uint32_t));
    batch->used += words;
    batch->groups += piece->groups;
    batch->has_halves |= given->splits_bytes;
    note_buffers(batch, given);
    return MO_OK;
}

/* The loop to halve so that the offsets and the counts fit, or -1. */
static int find_far_loop(const mo_loops_t *given) {
    int farthest = -1;
    uint64_t total = 0, most = 0, volume = 1;
    for (int i = 0; i < given->count; i++) {
        const mo_nest_loop_t *loop = &given->loops[i];
        const uint64_t stride =
            MO_MAX(mo_magnitude(loop->stride[MO_DST]), mo_magnitude(loop->stride[MO_SRC]));
        const uint64_t reach = (uint64_t)(loop->count - 1) * MO_MAX(stride, 1);
        total += MO_MIN(reach, (uint64_t)MO_MAX_REACH);
        volume = MO_MIN(volume * MO_MIN((uint64_t)loop->count, MO_MAX_REACH), MO_MAX_REACH);
        if (reach > most && (i || !given->zeros)) {
            most = reach;
            farthest = i;
        }
    }
    return total >= MO_MAX_REACH || volume == MO_MAX_REACH ? farthest : -1;
}

static mo_status_t add_in_parts(mo_batch_t *batch, mo_loops_t *given) {
    const int far = find_far_loop(given);
    if (far < 0)
        return add_piece(batch, given);
    mo_nest_loop_t *loop = &given->loops[far];
    /* Pairs of nibbles stay together. */
    const int64_t count = loop->count, first = count < 4 ? 1 : count / 4 * 2;
    loop->count = first;
    MO_TRY(add_in_parts(batch, given));
    loop->count = count - first;
    for (int k = 0; k < MO_OPERANDS; k++)
        given->at[k] +=
            first * loop->stride[k] * (given->kind == MO_OP_FILL ? given->bits[MO_DST] / 4 : 1);
    MO_TRY(add_in_parts(batch, given));
    for (int k = 0; k < MO_OPERANDS; k++)
        given->at[k] -=
            first * loop->stride[k] * (given->kind == MO_OP_FILL ? given->bits[MO_DST] / 4 : 1);
    loop->count = count;
    return MO_OK;
}

/* A bit for each of MO_LOW_HALVES and MO_HIGH_HALVES that it stores. */
static unsigned halves_of(const mo_loops_t *given) {
    int64_t strides = given->zeros != 0;
    for (int i = 0; i < given->count; i++)
        strides |= given->loops[i].count > 1 ? given->loops[i].stride[MO_DST] : 0;
    return strides & 1 ? ~0U : 1U << (given->at[MO_DST] & 1 ? MO_HIGH_HALVES : MO_LOW_HALVES);
}

mo_status_t mo_batch_add(mo_batch_t *batch, mo_loops_t *given) {
    const unsigned halves = given->splits_bytes ? halves_of(given) : 1U << MO_LOW_HALVES;
    batch->wants_halves |= halves >> MO_HIGH_HALVES & 1;
    return halves >> batch->halves & 1 ? add_in_parts(batch, given) : MO_OK;
}

mo_status_t mo_batch_run(mo_batch_t *batch,
                         mo_status_t (*add_all)(mo_batch_t *batch, const void *context),
                         const void *context) {
    batch->halves = MO_LOW_HALVES;
    batch->wants_halves = false;
    MO_TRY(add_all(batch, context));
    if (batch->wants_halves) {
        if (batch->has_halves)
            MO_TRY(flush(batch));
        batch->halves = MO_HIGH_HALVES;
        MO_TRY(add_all(batch, context));
    }
    return flush(batch);
}

/* The pattern is taken in the widest words that the fill is aligned to. Where it has several that
 * differ, each is a piece of its own. */
mo_status_t mo_batch_add_fill(mo_batch_t *batch, const mo_fill_nest_t *fill) {
    const bool is_half = fill->mask != 0xFF;
    size_t steps = (mo_batch_address(batch, MO_DST) + (size_t)fill->bytes.at[MO_DST]) |
                   (size_t)fill->bytes.loops[0].count | sizeof(uint64_t);
    for (int i = 0; i < fill->bytes.count - 1; i++)
        steps |= (size_t)fill->bytes.loops[1 + i].stride[MO_DST];
    const size_t size = steps & -steps;
    size_t period = size;
    while (period < MO_MIN((size_t)fill->bytes.loops[0].count, MO_PATTERN_SIZE) &&
           memcmp(fill->pattern, fill->pattern + period, MO_PATTERN_SIZE - period) != 0)
        period *= 2;
    mo_nest_loop_t loops[1 + MO_MAX_LOOPS];
    for (int i = 0; i < fill->bytes.count - 1; i++)
        loops[1 + i] =
            (mo_nest_loop_t){(int64_t)fill->bytes.loops[1 + i].count,
                             {(int64_t)((size_t)fill->bytes.loops[1 + i].stride[MO_DST] / size) *
                              (is_half ? 2 : 1)}};
    for (size_t first = 0; first < MO_MIN(period, (size_t)fill->bytes.loops[0].count);
         first += size) {
        mo_loops_t given = {
            MO_OP_FILL,
            {is_half ? 4 : 8 * (int)size},
            {2 * (int64_t)((size_t)fill->bytes.at[MO_DST] + first) + (fill->mask == 0xF0)},
            .loops = loops,
            1 + fill->bytes.count - 1,
            is_half};
        loops[0] = (mo_nest_loop_t){
            mo_ceil_div((int64_t)((size_t)fill->bytes.loops[0].count - first), (int64_t)period),
            {(int64_t)(period / size)}};
        memcpy(&given.value, fill->pattern + first, size);
        given.value &= is_half ? 0x0F : UINT64_MAX;
        MO_TRY(mo_batch_add(batch, &given));
    }
    return MO_OK;
}

static mo_status_t add_fill(const mo_fill_nest_t *fill, void *batch) {
    return mo_batch_add_fill(batch, fill);
}

mo_status_t mo_batch_add_data(mo_batch_t *batch, const mo_desc_t *desc, const uint8_t *element) {
    return mo_visit_data(desc, element, add_fill, batch);
}

mo_status_t mo_batch_add_padding(mo_batch_t *batch, const mo_desc_t *desc) {
    return mo_visit_padding(desc, add_fill, batch);
}
