#include "device/device.h"

#include "base/error.h"

#include <string.h>

mo_status_t mo_device_open(mo_device_t **out, const char *name) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(name);
    if (strcmp(name, "cpu") != 0)
        return MO_FAIL(MO_NO_DEVICE, "no device is called \"%s\"; there is \"cpu\"", name);
    *out = &mo_cpu_device;
    return MO_OK;
}

mo_device_t *mo_device_retain(mo_device_t *device) {
    if (device && device != &mo_cpu_device)
        mo_refcount_add(&device->references);
    return device;
}

void mo_device_release(mo_device_t *device) {
    if (device && device != &mo_cpu_device)
        mo_refcount_drop(&device->references);
}

mo_status_t mo_device_allocate_block(mo_device_t *device, size_t size, void **handle) {
    *handle = NULL;
    if (size == 0)
        return MO_OK;
    MO_TRY(device->backend.allocate(device->state, size, handle));
    size_t live = atomic_fetch_add_explicit(&device->live_bytes, size, memory_order_relaxed) + size;
    size_t peak = atomic_load_explicit(&device->peak_bytes, memory_order_relaxed);
    while (peak < live && !atomic_compare_exchange_weak(&device->peak_bytes, &peak, live)) {
    }
    return MO_OK;
}

void mo_device_free_block(mo_device_t *device, void *handle, size_t size) {
    if (size == 0)
        return;
    atomic_fetch_sub_explicit(&device->live_bytes, size, memory_order_relaxed);
    device->backend.free(device->state, handle, size);
}

size_t mo_device_live_bytes(const mo_device_t *device) {
    return atomic_load(&(device ? device : &mo_cpu_device)->live_bytes);
}

size_t mo_device_peak_bytes(const mo_device_t *device) {
    return atomic_load(&(device ? device : &mo_cpu_device)->peak_bytes);
}

void mo_device_reset_peak(mo_device_t *device) {
    atomic_store(&mo_device_or_cpu(device)->peak_bytes, mo_device_live_bytes(device));
}

void mo_buffer_release(mo_buffer_t *buffer) {
    if (!buffer)
        return;
    mo_buffer_t released = *buffer; /* it may lie inside the memory that it describes */
    *buffer = (mo_buffer_t){0};
    if (released.release)
        released.release(released.handle, released.context);
}
