/* Allocating through a device's back end, and counting it. */
#ifndef MO_DEVICE_ALLOCATE_H
#define MO_DEVICE_ALLOCATE_H

#include "device/device.h"

/* `size` is a multiple of MO_BUFFER_ALIGNMENT. Size 0 gives NULL and never reaches the back end. If
 * the device is full, the call waits for queued work, whose release callbacks then run, and tries
 * again. `guard` more bytes follow the buffer, and are not counted as live. */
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
