#include "device/opencl.h"

#include "device/device.h"
#include "device/opencl_buffers.h"
#include "device/opencl_kernels.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    mo_cl_context_t context;
    mo_cl_device_t device;
    mo_cl_queue_t queue; /* Calls that have no stream use this queue. */
    /* Allocations have their own queue, so that they wait for nobody's work. */
    mo_cl_queue_t allocating;
    mo_device_info_t info;
    char model[256];
    mo_cl_kernels_t kernels;
} state_t;

#define QUERY(call, object, what, out) mo_cl.call(object, what, sizeof(out), &(out), NULL)

static mo_cl_queue_t queue_of(const state_t *state, void *queue) {
    return queue ? queue : state->queue;
}

/* Drivers find room for a buffer only at its first use, so a new buffer is moved to the device at
 * once. */
static mo_status_t allocate(void *context, size_t size, void **handle) {
    const state_t *state = context;
    if (size > state->info.max_allocation)
        return MO_FAIL(MO_OUT_OF_MEMORY,
                       "%s cannot allocate %zu bytes; its largest buffer has %" PRIu64,
                       state->model, size, state->info.max_allocation);
    int32_t code = 0;
    mo_cl_event_t moved = NULL;
    mo_cl_mem_t buffer =
        mo_cl.CreateBuffer(state->context, MO_CL_MEM_READ_WRITE, size, NULL, &code);
    if (code == 0)
        code = mo_cl.EnqueueMigrateMemObjects(state->allocating, 1, &buffer,
                                              MO_CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL,
                                              &moved);
    if (code == 0) {
        code = mo_cl.WaitForEvents(1, &moved);
        mo_cl.ReleaseEvent(moved);
    }
    if (code != 0 && buffer)
        mo_cl.ReleaseMemObject(buffer);
    *handle = code ? NULL : buffer;
    const mo_status_t status = mo_cl_check("allocate a buffer", code);
    return code == MO_CL_OUT_OF_RESOURCES || code == MO_CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
               ? MO_OUT_OF_MEMORY
               : status;
}

static void free_buffer(void *state, void *handle, size_t size) {
    (void)state;
    (void)size;
    mo_cl.ReleaseMemObject(handle);
}

static mo_status_t copy(void *state, void *queue, const mo_copy_t *rows) {
    return mo_cl_copy(((state_t *)state)->context, queue_of(state, queue), rows);
}

static mo_status_t build(void *state, const char *source, void **kernel) {
    return mo_cl_build(&((state_t *)state)->kernels, source, kernel);
}

static mo_status_t launch(void *state, void *queue, const mo_launch_t *run) {
    return mo_cl_launch(&((state_t *)state)->kernels, queue_of(state, queue), run);
}

static void destroy_kernel(void *state, void *kernel) {
    (void)state;
    mo_cl.ReleaseKernel(kernel);
}

static mo_status_t allocate_pinned(void *context, size_t size, void **pointer) {
    const state_t *state = context;
    return mo_cl_allocate_pinned(state->context, state->allocating, size, pointer);
}

static void free_pinned(void *state, void *pointer, size_t size) {
    (void)size;
    mo_cl_free_pinned(((state_t *)state)->allocating, pointer);
}

static mo_status_t wait_for(void *state, void *queue) {
    return mo_cl_check("finish its work", mo_cl.Finish(queue_of(state, queue)));
}

static mo_status_t create_queue(void *context, void **queue) {
    const state_t *state = context;
    int32_t code = 0;
    *queue = mo_cl.CreateCommandQueue(state->context, state->device, 0, &code);
    return mo_cl_check("create a queue", code);
}

static void destroy_queue(void *state, void *queue) {
    (void)state;
    mo_cl.ReleaseCommandQueue(queue);
}

static mo_status_t order(void *state, void *queue, void *earlier) {
    mo_cl_event_t mark = NULL;
    int32_t code = mo_cl.EnqueueMarkerWithWaitList(queue_of(state, earlier), 0, NULL, &mark);
    if (code == 0 && (code = mo_cl.Flush(queue_of(state, earlier))) == 0)
        code = mo_cl.EnqueueBarrierWithWaitList(queue_of(state, queue), 1, &mark, NULL);
    if (mark)
        mo_cl.ReleaseEvent(mark);
    return mo_cl_check("order two queues", code);
}

static mo_status_t check_buffer(void *context, void *handle, size_t capacity) {
    const state_t *state = context;
    size_t size = 0;
    void *owner = NULL;
    uint32_t type = 0;
    if (QUERY(GetMemObjectInfo, handle, MO_CL_MEM_SIZE, size) ||
        QUERY(GetMemObjectInfo, handle, MO_CL_MEM_CONTEXT, owner) || owner != state->context)
        return MO_INVALID("%p is not a cl_mem of this device's context", handle);
    if (QUERY(GetMemObjectInfo, handle, MO_CL_MEM_TYPE, type) || type != MO_CL_MEM_OBJECT_BUFFER)
        return MO_INVALID("the cl_mem is an image or a pipe; copy it to a buffer first");
    if (size < capacity)
        return MO_INVALID("the cl_mem holds %zu bytes, not the %zu given as its capacity", size,
                          capacity);
    return MO_OK;
}

static mo_status_t check_queue(void *context, void *queue) {
    const state_t *state = context;
    void *owner = NULL, *device = NULL;
    uint64_t properties = 0;
    if (QUERY(GetCommandQueueInfo, queue, MO_CL_QUEUE_CONTEXT, owner) ||
        QUERY(GetCommandQueueInfo, queue, MO_CL_QUEUE_DEVICE, device) ||
        QUERY(GetCommandQueueInfo, queue, MO_CL_QUEUE_PROPERTIES, properties) ||
        owner != state->context || device != state->device)
        return MO_INVALID("%p is not a cl_command_queue of this context and device", queue);
    if (properties & MO_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return MO_FAIL(MO_UNSUPPORTED, "the cl_command_queue runs out of order");
    return MO_OK;
}

static mo_status_t describe(void *context, mo_device_info_t *info) {
    const state_t *state = context;
    info->model = state->model;
    info->alignment = state->info.alignment;
    info->total_memory = state->info.total_memory;
    info->max_allocation = state->info.max_allocation;
    return MO_OK;
}

static void close_device(void *context) {
    state_t *state = context;
    if (state->allocating)
        mo_cl.ReleaseCommandQueue(state->allocating);
    mo_cl.ReleaseCommandQueue(state->queue);
    mo_cl.ReleaseContext(state->context);
    free(state);
}

static const mo_backend_t backend = {sizeof backend,
                                     MO_HANDLE_OPAQUE,
                                     .allocate = allocate,
                                     .free = free_buffer,
                                     .copy = copy,
                                     .close = close_device,
                                     .describe = describe,
                                     .check = check_buffer,
                                     .wait = wait_for,
                                     .create_queue = create_queue,
                                     .destroy_queue = destroy_queue,
                                     .check_queue = check_queue,
                                     .order = order,
                                     .build = build,
                                     .launch = launch,
                                     .destroy_kernel = destroy_kernel,
                                     .max_argument_size = MO_LEAST_ARGUMENT_BYTES,
                                     .allocate_pinned = allocate_pinned,
                                     .free_pinned = free_pinned};

static mo_status_t inspect(state_t *state) {
    void *device = NULL;
    /* A failure shows in the next check. */
    (void)QUERY(GetCommandQueueInfo, state->queue, MO_CL_QUEUE_DEVICE, device);
    state->kernels.context = state->context;
    state->kernels.device = state->device = device;
    MO_TRY(check_queue(state, state->queue));
    MO_TRY(mo_cl_inspect_kernels(&state->kernels));
    uint32_t alignment_bits = 0;
    int32_t code = 0;
    (void)mo_cl.GetDeviceInfo(device, MO_CL_DEVICE_NAME, sizeof state->model - 1, state->model,
                              NULL);
    if ((code = QUERY(GetDeviceInfo, device, MO_CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits)) ==
            0 &&
        (code = QUERY(GetDeviceInfo, device, MO_CL_DEVICE_GLOBAL_MEM_SIZE,
                      state->info.total_memory)) == 0)
        code = QUERY(GetDeviceInfo, device, MO_CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                     state->info.max_allocation);
    state->info.alignment = alignment_bits / 8;
    return mo_cl_check("describe a device", code);
}

mo_status_t mo_cl_create_device(mo_device_t **out, const char *name, mo_cl_context_t context,
                                mo_cl_queue_t queue) {
    state_t draft = {.context = context, .queue = queue};
    MO_TRY(inspect(&draft));
    state_t *state = malloc(sizeof *state);
    if (!state)
        return MO_NO_MEMORY_FOR("a device");
    *state = draft;
    mo_cl.RetainContext(context);
    mo_cl.RetainCommandQueue(queue);
    void *allocating = NULL;
    mo_status_t status = create_queue(state, &allocating);
    state->allocating = allocating;
    mo_backend_t own = backend;
    own.group_size = state->kernels.group_size;
    own.exact_floats = state->kernels.exact_floats;
    own.build = own.group_size ? own.build : NULL;
    if (status == MO_OK)
        status = mo_device_create(out, name, &own, state);
    if (status != MO_OK) {
        close_device(state);
        return status;
    }
    (*out)->default_queue = queue;
    (*out)->find_whole = mo_cl_find_parent;
    return MO_OK;
}

void *mo_device_opencl_context(const mo_device_t *device) {
    return device && device->backend.allocate == allocate ? ((state_t *)device->state)->context
                                                          : NULL;
}
