#include "memory/storage.h"

#include "base/lock.h"
#include "device/allocate.h"

void mo_storage_discard(mo_storage_t *storage) {
    MO_ASSERT(!storage->claim && !mo_adoptions_any(&storage->adoptions));
    if (MO_UNLIKELY(storage->watch))
        mo_storage_unwatch(storage);
    mo_device_drop(storage->device);
    mo_storage_leave_allocation(storage);
}

void mo_storage_destroy(mo_storage_t *storage) {
    const mo_buffer_t *buffer = &storage->buffer;
    mo_claim_drop(&storage->claim);
    if (buffer->release)
        buffer->release(buffer->handle, buffer->context);
    else if (storage->has_buffer_within)
        mo_device_count_freed(storage->device, buffer->capacity);
    else if (mo_storage_ownership(storage) == MO_OWNERSHIP_OWNED)
        mo_device_free_guarded(storage->device, buffer->handle, buffer->capacity,
                               storage->guarded ? MO_GUARD_BYTES : 0);
    else if (mo_adoptions_any(&storage->adoptions))
        mo_adoptions_release(&storage->adoptions);
    mo_storage_discard(storage);
}

void mo_storage_release_callback(void *handle, void *storage) {
    (void)handle;
    mo_storage_release(storage);
}

bool mo_storage_extend(mo_storage_t *storage, const mo_buffer_t *bytes) {
    MO_ASSERT(mo_storage_ownership(storage) == MO_OWNERSHIP_BORROWED);
    mo_buffer_t *all = &storage->buffer;
    mo_lock(MO_LOCK_ADOPTIONS);
    const mo_range_t old = mo_range_of(storage->device, all->handle, all->capacity);
    const mo_range_t added = mo_range_of(storage->device, bytes->handle, bytes->capacity);
    const bool overlaps = mo_range_compare(old, added) == 0;
    if (overlaps) {
        all->handle = added.first < old.first ? bytes->handle : all->handle;
        all->capacity = MO_MAX(old.last, added.last) - (uintptr_t)all->handle + 1;
    }
    mo_unlock(MO_LOCK_ADOPTIONS);
    return overlaps;
}

void mo_file_bytes_unmap(void *handle, void *bytes) {
    if (handle)
        mo_os_unmap(handle, ((mo_file_bytes_t *)bytes)->size);
    free(bytes);
}
