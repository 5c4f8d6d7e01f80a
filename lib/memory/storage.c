#include "memory/storage.h"

#include "memory/tracking.h"

void mo_storage_discard(mo_storage_t *storage) {
    mo_device_drop(storage->device);
    if (mo_refcount_drop(&storage->tenants))
        free(storage);
}

void mo_storage_destroy(mo_storage_t *storage) {
    const mo_buffer_t *buffer = &storage->buffer;
    mo_tracking_unclaim(storage);
    if (buffer->release)
        buffer->release(buffer->handle, buffer->context);
    else if (mo_storage_ownership(storage) == MO_OWNERSHIP_OWNED)
        mo_device_free_block(storage->device, buffer->handle, buffer->capacity);
    mo_storage_discard(storage);
}

void mo_storage_release_callback(void *handle, void *storage) {
    (void)handle;
    mo_storage_release(storage);
}
