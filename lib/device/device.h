/* A device: a back-end table, its state, and a count of the bytes allocated through it. */
#ifndef MO_DEVICE_DEVICE_H
#define MO_DEVICE_DEVICE_H

#include "base/refcount.h"

#include <memobj/device.h>

typedef struct {
    mo_status_t (*allocate)(void *state, size_t size, void **handle);
    void (*free)(void *state, void *handle, size_t size);
} mo_backend_t;

struct mo_device {
    mo_backend_t backend;
    void *state;
    mo_refcount_t references;
    atomic_size_t live_bytes, peak_bytes;
};

/* It is never closed, so its references are not counted. */
extern mo_device_t mo_cpu_device;

static inline mo_device_t *mo_device_or_cpu(mo_device_t *device) {
    return device ? device : &mo_cpu_device;
}

static inline bool mo_device_is_host(const mo_device_t *device) {
    return device == &mo_cpu_device;
}

static inline bool mo_device_has_pointers(const mo_device_t *device) {
    return device == &mo_cpu_device;
}

/* mo_device_retain and mo_device_release, with no call for the CPU. */
static inline mo_device_t *mo_device_hold(mo_device_t *device) {
    return device == &mo_cpu_device ? device : mo_device_retain(device);
}

static inline void mo_device_drop(mo_device_t *device) {
    if (device != &mo_cpu_device)
        mo_device_release(device);
}

/* `size` is a multiple of MO_LINE. Size 0 gives NULL and never reaches the back end. */
mo_status_t mo_device_allocate_block(mo_device_t *device, size_t size, void **handle);
void mo_device_free_block(mo_device_t *device, void *handle, size_t size);

#endif
