#include "device/allocate.h"

#include "base/checked.h"
#include "base/error.h"
#include "device/stream.h"

#include <stdlib.h>

static MO_COLD mo_status_t allocate_after_waiting(mo_device_t *device, size_t size, void **handle) {
    bool held_any = false;
    MO_TRY(mo_device_let_go(device, &held_any));
    return held_any ? device->backend.allocate(device->state, size, handle) : MO_OUT_OF_MEMORY;
}

mo_status_t mo_device_allocate_guarded(mo_device_t *device, size_t size, size_t guard,
                                       void **handle) {
    MO_ASSERT(size % MO_BUFFER_ALIGNMENT == 0);
    *handle = NULL;
    if (size == 0)
        return MO_OK;
    MO_TRY(mo_check_capture(device->owner ? device->owner : device, NULL, "allocate"));
    const mo_status_t status = device->backend.allocate(device->state, size + 2 * guard, handle);
    MO_TRY(status == MO_OUT_OF_MEMORY ? allocate_after_waiting(device, size + 2 * guard, handle)
                                      : status);
    if (MO_UNLIKELY(!*handle ||
                    ((uintptr_t)*handle % MO_BUFFER_ALIGNMENT && mo_device_has_pointers(device)))) {
        mo_record_error("%s allocated %p, which is NULL or not aligned to 64", device->name,
                        *handle);
        if (*handle)
            device->backend.free(device->state, *handle, size + 2 * guard);
        return MO_DEVICE_ERROR;
    }
    if (guard)
        *handle = (uint8_t *)*handle + guard;
    mo_device_count_allocated(device, size);
    return MO_OK;
}

void mo_device_free_guarded(mo_device_t *device, void *handle, size_t size, size_t guard) {
    if (size == 0)
        return;
    mo_device_count_freed(device, size);
    device->backend.free(device->state, guard ? (uint8_t *)handle - guard : handle,
                         size + 2 * guard);
}

typedef struct {
    mo_device_t *device; /* The allocation holds a reference. */
    size_t size;
} allocation_t;

static void free_allocation(void *handle, void *context) {
    allocation_t *allocation = context;
    mo_device_free_unguarded(allocation->device, handle, allocation->size);
    mo_device_drop(allocation->device);
    free(allocation);
}

mo_status_t mo_device_allocate(mo_buffer_t *out, mo_device_t *device, size_t size) {
    MO_REQUIRE(out);
    *out = (mo_buffer_t){0};
    MO_TRY(mo_check_addressable(size));
    MO_TRY(mo_check_addressable(size = mo_align_up(size, MO_BUFFER_ALIGNMENT)));
    if (size == 0)
        return MO_OK;
    allocation_t *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return MO_NO_MEMORY_FOR("a buffer's record");
    *allocation = (allocation_t){mo_device_hold(mo_device_or_cpu(device)), 0};
    void *handle = NULL;
    const mo_status_t status = mo_device_allocate_unguarded(allocation->device, size, &handle);
    if (status != MO_OK) {
        free_allocation(NULL, allocation);
        return status;
    }
    allocation->size = size;
    *out = (mo_buffer_t){handle, size, free_allocation, allocation};
    return MO_OK;
}
