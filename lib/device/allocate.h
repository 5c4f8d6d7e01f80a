/* Allocating through a device's back end, and counting it. */
#ifndef MO_DEVICE_ALLOCATE_H
#define MO_DEVICE_ALLOCATE_H

#include "base/compiler.h"
#include "device/device.h"

static inline void mo_device_count_allocated(mo_device_t *device, size_t size) {
    size_t live = atomic_fetch_add_explicit(&device->live_bytes, size, memory_order_relaxed) + size;
    size_t peak = atomic_load_explicit(&device->peak_bytes, memory_order_relaxed);
    while (peak < live && !atomic_compare_exchange_weak(&device->peak_bytes, &peak, live)) {
    }
}

static inline void mo_device_count_freed(mo_device_t *device, size_t size) {
    MO_ASSERT(size <= mo_device_live_bytes(device));
    atomic_fetch_sub_explicit(&device->live_bytes, size, memory_order_relaxed);
}

/* `size` is a multiple of MO_BUFFER_ALIGNMENT. Size 0 gives NULL and never reaches the back end. If
 * the device is full, the call waits for queued work, whose release callbacks then run, and tries
 * again. `guard` more bytes lie on each side of the buffer, and are not counted as live. */
mo_status_t mo_device_allocate_guarded(mo_device_t *device, size_t size, size_t guard,
                                       void **handle);
void mo_device_free_guarded(mo_device_t *device, void *handle, size_t size, size_t guard);

static inline mo_status_t mo_device_allocate_unguarded(mo_device_t *device, size_t size,
                                                       void **handle) {
    return mo_device_allocate_guarded(device, size, 0, handle);
}

static inline void mo_device_free_unguarded(mo_device_t *device, void *handle, size_t size) {
    mo_device_free_guarded(device, handle, size, 0);
}

#endif
