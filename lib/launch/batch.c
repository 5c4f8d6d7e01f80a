#include "launch/batch.h"

#include <memobj/quant.h>

/* HIP counts a launch's work items in 32 bits. */
enum { MOST_TILES = 1 << 23 };

mo_status_t mo_batch_start(mo_batch_t *batch, mo_device_t *device, void *queue) {
    if (!device->backend.build)
        return MO_FAIL(MO_UNSUPPORTED, "%s has no compiler for kernels", device->name);
    const size_t room = MO_ARGUMENT_WORDS(device->backend.max_argument_size);
    memset(batch, 0, offsetof(mo_batch_t, arguments.words) + room * sizeof(uint32_t));
    batch->device = device;
    batch->queue = queue;
    batch->room = room;
    return MO_OK;
}

void mo_batch_set_buffer(mo_batch_t *batch, int buffer, mo_place_t place) {
    uint64_t *own = batch->arguments.header.offsets;
    batch->buffers[buffer] = place.handle;
    own[buffer] = place.offset;
    if (buffer != MO_SRC || !batch->device->find_whole || !batch->buffers[MO_DST])
        return;
    /* OpenCL leaves it undefined to write a buffer while a part of it is in use. */
    void *wholes[2] = {batch->buffers[MO_DST], place.handle};
    size_t offsets[2] = {(size_t)own[MO_DST], place.offset};
    for (int k = 0; k < 2; k++)
        batch->device->find_whole(&wholes[k], &offsets[k]);
    for (int k = 0; k < 2 && wholes[MO_DST] == wholes[MO_SRC]; k++) {
        batch->buffers[k] = wholes[k];
        own[k] = offsets[k];
    }
}

static size_t words_of(const mo_launch_nest_t *nest) {
    return MO_NEST_WORDS + (size_t)nest->loop_count * MO_LOOP_WORDS;
}

static MO_NOINLINE mo_status_t find_kernel(void **kernel, mo_batch_t *batch) {
    const uint32_t *words = batch->arguments.words;
    mo_variant_t variant;
    memset(&variant, 0, sizeof variant);
    variant.has_other_nests = batch->used > batch->fitted_words;
    if ((variant.fitted_nests = batch->fitted_nests))
        memcpy(&variant.types, &batch->arguments.header.types, sizeof variant.types);
    for (mo_form_t *form = variant.forms; form < variant.forms + variant.fitted_nests; form++) {
        memcpy(&form->nest, words, MO_NEST_FORM_WORDS * sizeof *words);
        words += MO_NEST_WORDS;
        for (int i = 0; i < form->nest.loop_count; i++, words += MO_LOOP_WORDS)
            memcpy(form->loops[i], words, sizeof form->loops[i]);
    }
    const mo_status_t status = mo_find_kernel(kernel, batch->device, &variant);
    batch->lacks_variant = status == MO_UNSUPPORTED && variant.fitted_nests;
    return status;
}

static mo_status_t flush(mo_batch_t *batch) {
    if (batch->tiles == 0)
        return MO_OK;
    mo_device_t *device = batch->device;
    void *any = batch->buffers[batch->buffers[MO_DST] ? MO_DST : MO_SCALE], *kernel = NULL,
         *buffers[MO_KERNEL_BUFFERS];
    for (int k = 0; k < MO_KERNEL_BUFFERS; k++)
        buffers[k] = batch->buffers[k] ? batch->buffers[k] : any;
    MO_TRY(find_kernel(&kernel, batch));
    const mo_launch_t launch = {sizeof launch,
                                kernel,
                                batch->tiles,
                                MO_KERNEL_BUFFERS,
                                buffers,
                                batch->read,
                                batch->written,
                                &batch->arguments,
                                sizeof(mo_launch_header_t) +
                                    MO_ARGUMENT_WORDS(device->backend.max_argument_size) *
                                        sizeof(uint32_t)};
    batch->used = batch->tiles = batch->fitted_words = batch->read = batch->written = 0;
    batch->fitted_nests = 0;
    batch->has_halves = false;
    batch->launches++;
    if (batch->only_builds)
        return MO_OK;
    MO_TRY(batch->queue ? MO_OK : mo_check_capture(device, NULL, "work without the stream"));
    return device->backend.launch(device->state, batch->queue, &launch);
}

static void note_buffers(mo_batch_t *batch, const mo_drawn_t *drawn) {
    const int op = drawn->nest.op;
    const bool stores = op == MO_OP_MOVE || op == MO_OP_QUANTIZE || op == MO_OP_FILL,
               stores_scales = op != MO_OP_MOVE && op != MO_OP_FILL,
               stores_zero_points = op == MO_OP_MEASURE ||
                                    (op == MO_OP_QUANTIZE &&
                                     batch->arguments.header.types.rule.kind == MO_SCALES_MINMAX);
    batch->written |= (unsigned)stores << MO_DST_BUFFER |
                      (unsigned)stores_scales << MO_SCALE_BUFFER |
                      (unsigned)stores_zero_points << MO_ZERO_POINT_BUFFER;
    batch->read |= (unsigned)(drawn->halves != 0) << MO_DST_BUFFER;
    for (int k = MO_SRC_BUFFER; k < MO_KERNEL_BUFFERS; k++)
        batch->read |= (unsigned)(batch->buffers[k] != NULL) << k;
}

static bool has_room_for(const mo_batch_t *batch, const mo_drawn_t *drawn) {
    const size_t words = words_of(&drawn->nest);
    return batch->used + words <= batch->room && batch->tiles + drawn->nest.tiles <= MOST_TILES &&
           (!drawn->is_fitted || batch->fitted_nests < MO_MOST_FITTED_NESTS);
}

mo_status_t mo_batch_add(const mo_drawn_t *drawn, void *context) {
    mo_batch_t *batch = context;
    const unsigned rounds = drawn->halves ? drawn->halves : 1U << MO_LOW_HALVES;
    batch->wants_high_halves |= rounds >> MO_HIGH_HALVES & 1;
    if (!(rounds >> batch->halves & 1))
        return MO_OK;
    if (!has_room_for(batch, drawn))
        MO_TRY(flush(batch));
    if (!has_room_for(batch, drawn))
        return MO_FAIL(MO_UNSUPPORTED, "the layouts have too many loops for a kernel");
    mo_launch_nest_t nest = drawn->nest;
    nest.halves = (uint32_t)(drawn->halves ? batch->halves : MO_WHOLE_BYTES);
    const size_t count = words_of(&nest), at = drawn->is_fitted ? batch->fitted_words : batch->used;
    uint32_t *words = batch->arguments.words + at;
    memmove(words + count, words, (batch->used - at) * sizeof *words);
    memcpy(words, &nest, sizeof nest);
    memcpy(words + MO_NEST_WORDS, drawn->loops, nest.loop_count * sizeof drawn->loops[0]);
    batch->used += count;
    batch->tiles += nest.tiles;
    batch->fitted_nests += drawn->is_fitted;
    batch->fitted_words += drawn->is_fitted ? count : 0;
    batch->has_halves |= drawn->halves != 0;
    note_buffers(batch, drawn);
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
