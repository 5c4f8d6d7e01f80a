/* Allocating through a device's back end, and counting it. */
#ifndef MO_DEVICE_ALLOCATE_H
#define MO_DEVICE_ALLOCATE_H

#include "device/device.h"

/* `size` is a multiple of MO_BUFFER_ALIGNMENT. Size 0 gives NULL and never reaches the back end. On
 * a full device it waits for queued work, whose release callbacks then run, and tries again. */
mo_status_t mo_device_allocate_block(mo_device_t *device, size_t size, void **handle);
void mo_device_free_block(mo_device_t *device, void *handle, size_t size);

#endif
