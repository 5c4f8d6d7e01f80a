#include "launch/batch.h"

/* HIP counts a launch's work items in 32 bits. */
enum { MAX_GROUPS = 1 << 23 };

mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue,
                           mo_variant_t variant) {
    MO_TRY(queue ? MO_OK : mo_check_capture(device, NULL, "work without the stream"));
    memset(batch, 0, offsetof(mo_batch_t, arguments.words));
    batch->device = device;
    batch->queue = queue;
    return mo_find_kernel(&batch->kernel, device, variant);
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

static void note_buffers(mo_batch_t *batch, const mo_drawn_t *drawn, bool loads) {
    const bool stores = drawn->nest.kind == MO_OP_MOVE || drawn->nest.kind == MO_OP_FILL;
    batch->written |= 1U << (stores ? MO_DST : MO_SCALE);
    batch->read |= (unsigned)loads << MO_SRC | (unsigned)(drawn->halves != 0) << MO_DST |
                   (unsigned)(batch->buffers[MO_SCALE] != NULL) << MO_SCALE;
}

static void add_bytes(uint32_t nibbles[2], size_t bytes) {
    mo_split_words(nibbles, (nibbles[0] | (uint64_t)nibbles[1] << 32) + 2 * (uint64_t)bytes);
}

mo_status_t mo_batch_add(const mo_drawn_t *drawn, void *context) {
    mo_batch_t *batch = context;
    const unsigned rounds = drawn->halves ? drawn->halves : 1U << MO_LOW_HALVES;
    batch->wants_high_halves |= rounds >> MO_HIGH_HALVES & 1;
    if (!(rounds >> batch->halves & 1))
        return MO_OK;
    if (batch->used + drawn->word_count > room_of(batch) ||
        batch->groups + drawn->nest.groups > MAX_GROUPS)
        MO_TRY(flush(batch));
    mo_launch_nest_t nest = drawn->nest;
    const bool loads = nest.kind == MO_OP_MOVE || nest.kind == MO_OP_MEASURE;
    add_bytes(nest.dst_at, batch->offsets[MO_DST]);
    add_bytes(nest.src_at, loads ? batch->offsets[MO_SRC] : 0);
    nest.halves = (uint8_t)(drawn->halves ? batch->halves : MO_WHOLE_BYTES);
    uint8_t *words = memcpy(batch->arguments.words + batch->used, &nest, sizeof nest);
    memcpy(words + sizeof nest, drawn->loops, drawn->word_count * sizeof(uint32_t) - sizeof nest);
    batch->used += drawn->word_count;
    batch->groups += nest.groups;
    batch->has_halves |= drawn->halves != 0;
    note_buffers(batch, drawn, loads);
    return MO_OK;
}

mo_status_t mo_batch_run(mo_batch_t *batch,
                         mo_status_t (*add_all)(mo_batch_t *batch, const void *context),
                         const void *context) {
    batch->halves = MO_LOW_HALVES;
    batch->wants_high_halves = false;
    MO_TRY(add_all(batch, context));
    if (batch->wants_high_halves) {
        if (batch->has_halves)
            MO_TRY(flush(batch));
        batch->halves = MO_HIGH_HALVES;
        MO_TRY(add_all(batch, context));
    }
    return flush(batch);
}
