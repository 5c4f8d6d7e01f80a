/* The one back end for all vendors' runtimes. */
#include "device/vendor.h"

#include "base/error.h"
#include "device/self_test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The largest pitch that CUDA's 2D calls are sure to take. */
#define MAX_PITCH ((size_t)INT32_MAX)

typedef struct {
    const mo_vendor_t *vendor;
    const mo_runtime_t *calls;
    int index, out_of_memory;
    char model[256];
} state_t;

static mo_status_t explain(const state_t *state, const char *doing, int code) {
    const mo_runtime_t *calls = state->calls;
    if (code == 0)
        return MO_OK;
    if (calls->GetLastError)
        calls->GetLastError(); /* or the caller's next check of it would report ours */
    const char *text = calls->GetErrorString ? calls->GetErrorString(code) : NULL;
    return MO_FAIL(code == state->out_of_memory ? MO_OUT_OF_MEMORY : MO_DEVICE_ERROR,
                   "%s:%d failed to %s: %s (error %d)", state->vendor->driver.kind, state->index,
                   doing, text ? text : "no cause given", code);
}

static mo_status_t enter(const state_t *state, int *before) {
    int code = state->calls->GetDevice(before);
    if (code == 0 && *before != state->index)
        code = state->calls->SetDevice(state->index);
    return explain(state, "become the current device", code);
}

/* The work is done or has failed by now, so that is what is reported. Going back is tried twice. */
static mo_status_t leave(const state_t *state, int before, const char *doing, int code) {
    if (before != state->index && state->calls->SetDevice(before) != 0)
        state->calls->SetDevice(before);
    return explain(state, doing, code);
}

/* Makes the call with the device current, and returns from the function. */
#define RETURN_ON_DEVICE(state, doing, call)                                                       \
    do {                                                                                           \
        int before = 0;                                                                            \
        MO_TRY(enter(state, &before));                                                             \
        return leave(state, before, doing, call);                                                  \
    } while (0)

static mo_status_t allocate(void *context, size_t size, void **handle) {
    const state_t *state = context;
    char doing[48];
    snprintf(doing, sizeof doing, "allocate %zu bytes", size);
    RETURN_ON_DEVICE(state, doing, state->calls->Malloc(handle, size));
}

/* It has nobody to report to: at exit the runtime may be gone already. */
static void dispose(const state_t *state, int (*destroy)(void *), void *object) {
    int before = state->index;
    if (state->calls->GetDevice(&before) == 0 && before != state->index)
        state->calls->SetDevice(state->index);
    destroy(object);
    (void)leave(state, before, "", 0);
}

static void free_buffer(void *context, void *handle, size_t size) {
    (void)size;
    const state_t *state = context;
    dispose(state, state->calls->Free, handle);
}

/* Cambricon's calls have other types than the slots that they were loaded into. */
#define AS(type, call) ((type)(void (*)(void))(call))

static int copy_rows(const state_t *state, void *queue, const mo_copy_t *copy) {
    typedef int (*queue_first_t)(void *, const void *, size_t, void *, int);
    const mo_runtime_t *calls = state->calls;
    const int direction = state->vendor->directions[copy->direction];
    char *dst = (char *)copy->dst.handle + copy->dst.offset;
    const char *src = (const char *)copy->src.handle + copy->src.offset;
    const size_t to = copy->dst.pitch, from = copy->src.pitch, width = copy->width;
    int code = 0;
    if (copy->height == 1 || to > MAX_PITCH || from > MAX_PITCH) {
        for (size_t y = 0; y < copy->height && code == 0; y++)
            code = state->vendor->cambricon
                       ? AS(queue_first_t, calls->MemcpyAsync)(dst + y * to, src + y * from, width,
                                                               queue, direction)
                       : calls->MemcpyAsync(dst + y * to, src + y * from, width, direction, queue);
        return code;
    }
    if (calls->Memcpy2DAsync)
        return calls->Memcpy2DAsync(dst, to, src, from, width, copy->height, direction, queue);
    /* The plain call is on no stream, and may still return early. */
    if ((code = calls->StreamSynchronize(queue)) == 0)
        code = calls->Memcpy2D(dst, to, src, from, width, copy->height, direction);
    return code ? code : calls->StreamSynchronize(NULL);
}

static mo_status_t copy(void *state, void *queue, const mo_copy_t *rows) {
    RETURN_ON_DEVICE(state, "copy", copy_rows(state, queue, rows));
}

static mo_status_t fill(void *context, void *queue, const mo_fill_t *runs) {
    const state_t *state = context;
    const mo_runtime_t *calls = state->calls;
    const size_t compared = MO_MIN(runs->width, sizeof runs->pattern) - 1;
    if (runs->mask != 0xFF || memcmp(runs->pattern, runs->pattern + 1, compared) != 0 ||
        (runs->loop_count && (!calls->Memset2DAsync || runs->loops->pitch > MAX_PITCH)))
        return MO_UNSUPPORTED;
    char *start = (char *)runs->handle + runs->offset;
    RETURN_ON_DEVICE(state, "fill",
                     runs->loop_count
                         ? calls->Memset2DAsync(start, runs->loops->pitch, runs->pattern[0],
                                                runs->width, runs->loops->count, queue)
                         : calls->MemsetAsync(start, runs->pattern[0], runs->width, queue));
}

static mo_status_t wait_for(void *context, void *queue) {
    const state_t *state = context;
    RETURN_ON_DEVICE(state, "finish its work", state->calls->StreamSynchronize(queue));
}

static mo_status_t wait_for_all(void *context) {
    const state_t *state = context;
    RETURN_ON_DEVICE(state, "finish its work", state->calls->DeviceSynchronize());
}

static mo_status_t create_queue(void *context, void **queue) {
    const state_t *state = context;
    RETURN_ON_DEVICE(state, "create a stream", state->calls->StreamCreate(queue));
}

static void destroy_queue(void *context, void *queue) {
    const state_t *state = context;
    dispose(state, state->calls->StreamDestroy, queue);
}

static int link_queues(const state_t *state, void *queue, void *earlier) {
    const mo_runtime_t *calls = state->calls;
    const bool cambricon = state->vendor->cambricon;
    void *event = NULL;
    int code = cambricon ? AS(int (*)(void **), calls->EventCreateWithFlags)(&event)
                         : calls->EventCreateWithFlags(
                               &event, state->vendor->confirmed ? MO_CUDA_EVENT_WITHOUT_TIMING : 0);
    if (code != 0)
        return code;
    if ((code = calls->EventRecord(event, earlier)) == 0)
        code = cambricon ? calls->StreamWaitEvent(event, queue, 0)
                         : calls->StreamWaitEvent(queue, event, 0);
    calls->EventDestroy(event);
    return code;
}

static mo_status_t order(void *state, void *queue, void *earlier) {
    RETURN_ON_DEVICE(state, "order two streams", link_queues(state, queue, earlier));
}

static int measure(const state_t *state, mo_device_info_t *info) {
    size_t free_bytes = 0, total = 0;
    const int code = state->calls->MemGetInfo(&free_bytes, &total);
    info->model = state->model;
    info->alignment = MO_MAX(state->vendor->alignment, MO_BUFFER_ALIGNMENT);
    info->free_memory = free_bytes;
    info->total_memory = info->max_allocation = total;
    return code;
}

static mo_status_t describe(void *state, mo_device_info_t *info) {
    RETURN_ON_DEVICE(state, "measure its memory", measure(state, info));
}

static const mo_backend_t backend = {sizeof backend,
                                     MO_HANDLE_POINTER,
                                     .max_fill_loops = 1,
                                     .allocate = allocate,
                                     .free = free_buffer,
                                     .copy = copy,
                                     .close = free,
                                     .describe = describe,
                                     .fill = fill,
                                     .wait = wait_for,
                                     .sync = wait_for_all,
                                     .create_queue = create_queue,
                                     .destroy_queue = destroy_queue,
                                     .order = order};

static mo_status_t read_model(state_t *state) {
    const mo_runtime_t *calls = state->calls;
    char *properties = malloc(MO_CUDA_PROPERTIES_ROOM);
    if (!properties)
        return MO_NO_MEMORY_FOR("a device");
    if (calls->GetDeviceProperties && calls->GetDeviceProperties(properties, state->index) == 0)
        memcpy(state->model, properties, sizeof state->model - 1);
    free(properties);
    return MO_OK;
}

/* Learns the status for a lack of memory by asking for far more than there is. */
static mo_status_t learn_out_of_memory(state_t *state) {
    int before = 0;
    void *handle = NULL;
    MO_TRY(enter(state, &before));
    state->out_of_memory =
        state->calls->Malloc(&handle, (size_t)MO_MIN(UINT64_C(1) << 44, SIZE_MAX / 2));
    if (state->out_of_memory == 0)
        state->calls->Free(handle);
    (void)leave(state, before, "allocate too much", state->out_of_memory);
    return MO_OK;
}

mo_status_t mo_vendor_open(mo_device_t **out, const mo_vendor_t *vendor,
                           const mo_runtime_t *runtime, const char *name, int index) {
    state_t *state = malloc(sizeof *state);
    if (!state)
        return MO_NO_MEMORY_FOR("a device");
    *state = (state_t){vendor, runtime, index, vendor->out_of_memory, ""};
    mo_status_t status = MO_OK;
    if (vendor->confirmed)
        status = read_model(state);
    else if ((status = learn_out_of_memory(state)) == MO_OK)
        status = mo_backend_self_test(&backend, state);
    if (status == MO_DEVICE_ERROR)
        status = MO_FAIL(MO_NO_DEVICE, "%s does not behave as its runtime is known to: %s", name,
                         mo_last_error());
    if (status == MO_OK)
        status = mo_device_create(out, name, &backend, state);
    if (status != MO_OK)
        free(state);
    return status;
}
