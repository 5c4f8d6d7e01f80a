#include "device/opencl_driver.h"

#include "device/opencl.h"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

/* Lists the devices of all platforms, in the platforms' order. */
static mo_status_t list_devices(mo_cl_device_t devices[MAX_DEVICES], int *count) {
    mo_cl_platform_t platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0, total = 0;
    MO_TRY(mo_cl_load());
    if (mo_cl_check("list its platforms",
                    mo_cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count)))
        return mo_cl_no_device();
    for (uint32_t p = 0; p < MO_MIN(platform_count, MAX_PLATFORMS) && total < MAX_DEVICES; p++) {
        uint32_t found = 0;
        if (mo_cl.GetDeviceIDs(platforms[p], MO_CL_DEVICE_TYPE_ALL, MAX_DEVICES - total,
                               devices + total, &found) == 0)
            total = MO_MIN(total + found, MAX_DEVICES);
    }
    *count = (int)total;
    if (total == 0)
        mo_record_error("its %u platforms have none", (unsigned)platform_count);
    return total ? MO_OK : mo_cl_no_device();
}

static mo_status_t count_devices(const mo_driver_t *driver, int *count) {
    (void)driver;
    return list_devices((mo_cl_device_t[MAX_DEVICES]){0}, count);
}

static mo_status_t create_with_queue(mo_device_t **out, const char *name, mo_cl_context_t context,
                                     mo_cl_device_t device) {
    int32_t code = 0;
    mo_cl_queue_t queue = mo_cl.CreateCommandQueue(context, device, 0, &code);
    MO_TRY(mo_cl_check("create a queue", code));
    const mo_status_t status = mo_cl_create_device(out, name, context, queue);
    mo_cl.ReleaseCommandQueue(queue);
    return status;
}

mo_status_t mo_cl_device_of_buffer(mo_device_t **device, void *buffer) {
    void *context = NULL, *devices[MAX_DEVICES];
    if (mo_cl.GetMemObjectInfo(buffer, MO_CL_MEM_CONTEXT, sizeof context, &context, NULL) != 0)
        return MO_INVALID("%p is not a cl_mem", buffer);
    if (context == mo_device_opencl_context(*device))
        return MO_OK;
    MO_TRY(mo_cl_check(
        "list a context's devices",
        mo_cl.GetContextInfo(context, MO_CL_CONTEXT_DEVICES, sizeof devices, devices, NULL)));
    mo_device_t *own = NULL;
    MO_TRY(create_with_queue(&own, (*device)->name, context, devices[0]));
    *device = own; /* The device that this replaces was opened by name, and so is never closed. */
    return MO_OK;
}

static mo_status_t open_device(const mo_driver_t *driver, mo_device_t **out, const char *name,
                               int index) {
    (void)driver;
    mo_cl_device_t devices[MAX_DEVICES] = {0};
    int32_t code = 0;
    MO_TRY(list_devices(devices, &(int){0}));
    mo_cl_context_t context = mo_cl.CreateContext(NULL, 1, &devices[index], NULL, NULL, &code);
    MO_TRY(mo_cl_check("create a context", code));
    const mo_status_t status = create_with_queue(out, name, context, devices[index]);
    mo_cl.ReleaseContext(context);
    return status;
}

const mo_driver_t mo_opencl_driver = {"opencl", count_devices, open_device};

mo_status_t mo_device_wrap_opencl(mo_device_t **out, void *context, void *queue) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(context);
    MO_REQUIRE(queue);
    MO_TRY(mo_cl_load());
    return mo_cl_create_device(out, "opencl", context, queue);
}
