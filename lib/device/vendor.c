/* The one back end for all vendors' runtimes. */
#include "device/vendor.h"

#include "base/error.h"
#include "base/os.h"
#include "device/self_test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The largest pitch that CUDA's 2D calls are sure to take. */
#define MAX_PITCH ((size_t)INT32_MAX)

/* A CNRT that has no queued 2D copy takes its plain 2D copy only within the device, and only up to
 * these limits. */
enum { OLD_CNRT_EXTENT = 1000000, OLD_CNRT_PITCH = 4000000, OLD_CNRT_BYTES = 16000000 };

const char *mo_vendor_home(const mo_vendor_t *vendor) {
    for (size_t i = 0; i < MO_COUNT(vendor->variables) && vendor->variables[i]; i++)
        if (mo_os_path_variable(vendor->variables[i]))
            return mo_os_path_variable(vendor->variables[i]);
    return vendor->home;
}

typedef struct {
    const mo_vendor_t *vendor;
    const mo_runtime_t *calls;
    int index, out_of_memory;
    char model[256];
    mo_compiler_t compiler;
    /* CUDA's primary context of the device. It is retained at first use, and never released. */
    _Atomic(void *) primary_context;
} state_t;

static mo_status_t explain(const state_t *state, const char *doing, int code) {
    const mo_runtime_t *calls = state->calls;
    if (code == 0)
        return MO_OK;
    if (calls->GetLastError)
        /* This clears the runtime's error, or the caller's next check would report ours. */
        calls->GetLastError();
    const char *text = calls->GetErrorString ? calls->GetErrorString(code) : NULL;
    return MO_FAIL(code == state->out_of_memory ? MO_OUT_OF_MEMORY : MO_DEVICE_ERROR,
                   "%s:%d failed to %s: %s (error %d)", state->vendor->driver.kind, state->index,
                   doing, text ? text : "no cause given", code);
}

/* How the thread's current device was changed for our call. */
typedef struct {
    int device; /* the one that was current */
    bool has_pushed_context;
} choice_t;

/* cudaSetDevice would leave its choice in the thread, where nothing can undo it without starting
 * another device. So on CUDA the device's primary context is pushed instead, and later popped. */
static int push_context(const state_t *state) {
    const mo_runtime_t *calls = state->calls;
    void *context = atomic_load(&state->primary_context);
    int device = 0, code = 0;
    if (!context && (code = calls->DeviceGet(&device, state->index)) == 0 &&
        (code = calls->DevicePrimaryCtxRetain(&context, device)) == 0)
        atomic_store(&((state_t *)state)->primary_context, context);
    return code ? code : calls->CtxPushCurrent(context);
}

/* A context that the caller has made current on this device is used as it is. */
static int choose_device(const state_t *state, choice_t *before) {
    const mo_runtime_t *calls = state->calls;
    void *context = NULL;
    *before = (choice_t){.device = state->index};
    int device = -1, code = calls->driver ? calls->CtxGetCurrent(&context) : 0;
    if (code == 0 && (context || !calls->driver))
        code = calls->GetDevice(&device);
    if (code != 0 || device == state->index)
        return code;
    if (!calls->driver) {
        before->device = device;
        return calls->SetDevice(state->index);
    }
    before->has_pushed_context = (code = push_context(state)) == 0;
    return code;
}

static int restore_choice(const state_t *state, const choice_t *before) {
    if (before->has_pushed_context)
        return state->calls->CtxPopCurrent(&(void *){NULL});
    return before->device == state->index ? 0 : state->calls->SetDevice(before->device);
}

static mo_status_t enter(const state_t *state, choice_t *before) {
    return explain(state, "become the current device", choose_device(state, before));
}

/* Restores the thread's device. A failure of the work is reported before a failure to restore. */
static mo_status_t leave(const state_t *state, const choice_t *before, const char *doing,
                         int code) {
    const int restored = restore_choice(state, before);
    return code ? explain(state, doing, code)
                : explain(state, "restore the thread's current device", restored);
}

/* Makes the call with the device current, and returns from the function. */
#define RETURN_ON_DEVICE(state, doing, call)                                                       \
    do {                                                                                           \
        choice_t before;                                                                           \
        MO_TRY(enter(state, &before));                                                             \
        return leave(state, &before, doing, call);                                                 \
    } while (0)

/* Failures are ignored, because at exit the runtime may be gone already. Freeing would break any
 * graph that is being captured, unless the thread's mode of capture is relaxed for it. */
static void dispose(const state_t *state, int (*destroy)(void *), void *object) {
    int (*const exchange_mode)(int *) = state->calls->ThreadExchangeStreamCaptureMode;
    int mode = MO_CUDA_RELAXED_CAPTURE;
    choice_t before;
    (void)choose_device(state, &before);
    const bool is_relaxed = state->vendor->confirmed && exchange_mode && exchange_mode(&mode) == 0;
    destroy(object);
    if (is_relaxed)
        exchange_mode(&mode);
    (void)restore_choice(state, &before);
}

/* Ends a call that made `*object`, and destroys the object if the device cannot be restored. */
static mo_status_t leave_with(const state_t *state, const choice_t *before, const char *doing,
                              int code, int (*destroy)(void *), void **object) {
    const mo_status_t status = leave(state, before, doing, code);
    if (status != MO_OK && code == 0)
        dispose(state, destroy, *object);
    if (status != MO_OK)
        *object = NULL;
    return status;
}

static mo_status_t allocate(void *context, size_t size, void **handle) {
    const state_t *state = context;
    char doing[48];
    choice_t before;
    snprintf(doing, sizeof doing, "allocate %zu bytes", size);
    MO_TRY(enter(state, &before));
    return leave_with(state, &before, doing, state->calls->Malloc(handle, size), state->calls->Free,
                      handle);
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
    const bool is_limited = state->vendor->cambricon && !calls->Memcpy2DAsync;
    const size_t max_pitch = is_limited ? OLD_CNRT_PITCH : MAX_PITCH;
    if (copy->height == 1 || to > max_pitch || from > max_pitch ||
        (is_limited && (copy->direction != MO_DEVICE_TO_DEVICE || width > OLD_CNRT_EXTENT))) {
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
    code = calls->StreamSynchronize(queue);
    const size_t step = is_limited ? MO_MIN(OLD_CNRT_EXTENT, OLD_CNRT_BYTES / width) : copy->height;
    for (size_t y = 0; y < copy->height && code == 0; y += step)
        code = calls->Memcpy2D(dst + y * to, to, src + y * from, from, width,
                               MO_MIN(step, copy->height - y), direction);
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

static mo_status_t build(void *context, const char *source, void **kernel) {
    state_t *state = context;
    choice_t before;
    MO_TRY(enter(state, &before));
    const mo_status_t status = mo_compiler_build(&state->compiler, source, kernel);
    const mo_status_t left = leave(state, &before, "compile", 0);
    return status != MO_OK ? status : left;
}

static mo_status_t launch(void *context, void *queue, const mo_launch_t *run) {
    const state_t *state = context;
    RETURN_ON_DEVICE(state, "start a kernel", mo_compiler_launch(&state->compiler, queue, run));
}

static void keep_kernel(void *state, void *kernel) {
    (void)state;
    (void)kernel;
}

static mo_status_t allocate_pinned(void *context, size_t size, void **pointer) {
    const state_t *state = context;
    const unsigned flags = state->vendor->confirmed ? MO_CUDA_PINNED_PORTABLE : 0;
    choice_t before;
    MO_TRY(enter(state, &before));
    return leave_with(state, &before, "allocate pinned memory",
                      state->calls->AllocatePinned(pointer, size, flags), state->calls->FreePinned,
                      pointer);
}

static void free_pinned(void *context, void *pointer, size_t size) {
    (void)size;
    const state_t *state = context;
    dispose(state, state->calls->FreePinned, pointer);
}

static bool is_capturing(void *context, void *queue) {
    const state_t *state = context;
    int capture = 0;
    choice_t before;
    if (enter(state, &before) == MO_OK)
        (void)leave(state, &before, "ask about capture",
                    state->calls->StreamIsCapturing(queue, &capture));
    return capture != 0;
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
    choice_t before;
    MO_TRY(enter(state, &before));
    return leave_with(state, &before, "create a stream", state->calls->StreamCreate(queue),
                      state->calls->StreamDestroy, queue);
}

static void destroy_queue(void *context, void *queue) {
    const state_t *state = context;
    dispose(state, state->calls->StreamDestroy, queue);
}

/* A wait on another thread would be for that thread's stream, and let go of buffers in use. */
static mo_status_t check_queue(void *context, void *queue) {
    const state_t *state = context;
    return (uintptr_t)queue != MO_CUDA_STREAM_PER_THREAD
               ? MO_OK
               : MO_FAIL(MO_UNSUPPORTED,
                         "%sStreamPerThread is another stream on each thread, so it cannot be "
                         "wrapped; create a stream instead",
                         state->vendor->prefixes[0]);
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
                                     .check_queue = check_queue,
                                     .order = order,
                                     .build = build,
                                     .launch = launch,
                                     .destroy_kernel = keep_kernel,
                                     .group_size = MO_MAX_GROUP_SIZE,
                                     .max_argument_size = MO_MOST_ARGUMENT_BYTES,
                                     .exact_floats = true,
                                     .allocate_pinned = allocate_pinned,
                                     .free_pinned = free_pinned};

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
    choice_t before;
    void *handle = NULL;
    MO_TRY(enter(state, &before));
    state->out_of_memory =
        state->calls->Malloc(&handle, (size_t)MO_MIN(UINT64_C(1) << 44, SIZE_MAX / 2));
    if (state->out_of_memory == 0)
        state->calls->Free(handle);
    (void)leave(state, &before, "allocate too much", state->out_of_memory);
    return MO_OK;
}

mo_status_t mo_vendor_open(mo_device_t **out, const mo_vendor_t *vendor,
                           const mo_runtime_t *runtime, const char *name, int index) {
    state_t *state = malloc(sizeof *state);
    if (!state)
        return MO_NO_MEMORY_FOR("a device");
    *state = (state_t){vendor,
                       runtime,
                       index,
                       vendor->out_of_memory,
                       "",
                       {vendor->compiler, runtime->library, runtime->driver, mo_vendor_home(vendor),
                        .index = index},
                       NULL};
    mo_backend_t own = backend;
    own.build = vendor->compiler ? own.build : NULL;
    own.allocate_pinned = runtime->AllocatePinned ? own.allocate_pinned : NULL;
    mo_status_t status = MO_OK;
    if (vendor->confirmed)
        status = read_model(state);
    else if ((status = learn_out_of_memory(state)) == MO_OK)
        status = mo_backend_self_test(&backend, state);
    if (status == MO_DEVICE_ERROR)
        status = MO_FAIL(MO_NO_DEVICE, "%s does not behave as its runtime is known to: %s", name,
                         mo_last_error());
    if (status == MO_OK)
        status = mo_device_create(out, name, &own, state);
    if (status != MO_OK)
        free(state);
    else if (vendor->confirmed && runtime->StreamIsCapturing)
        (*out)->is_capturing = is_capturing;
    return status;
}
