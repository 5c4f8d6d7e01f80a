/* The CPU's back end. */
#include "base/error.h"
#include "base/os.h"
#include "device/device.h"

static mo_status_t allocate_on_host(void *state, size_t size, void **handle) {
    (void)state;
    *handle = mo_os_allocate(size);
    return *handle ? MO_OK : MO_FAIL(MO_OUT_OF_MEMORY, "cpu cannot allocate %zu bytes", size);
}

static void free_on_host(void *state, void *handle, size_t size) {
    (void)state;
    mo_os_free(handle, size);
}

static mo_status_t describe_host(void *state, mo_device_info_t *info) {
    (void)state;
    mo_os_measure_memory(&info->total_memory, &info->free_memory);
    info->max_allocation = MO_MIN(info->total_memory, PTRDIFF_MAX);
    return MO_OK;
}

mo_device_t mo_cpu_device = {.backend = {.handles = MO_HANDLE_HOST,
                                         .allocate = allocate_on_host,
                                         .free = free_on_host,
                                         .describe = describe_host},
                             .permanent = true,
                             .alignment = MO_BUFFER_ALIGNMENT,
                             .name = "cpu",
                             .kind = "cpu"};
