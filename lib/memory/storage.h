/* A storage: the one owner of a buffer, shared by an object, its views and queued work. */
#ifndef MO_MEMORY_STORAGE_H
#define MO_MEMORY_STORAGE_H

#include "base/error.h"
#include "device/device.h"

#include <memobj/memory.h>

#include <stdlib.h>

typedef struct mo_storage mo_storage_t;

struct mo_storage {
    mo_refcount_t references;
    /* Of the allocation that it lies in: itself while in use, and the object whose slot it is. */
    mo_refcount_t tenants;
    /* Borrowed may turn into adopted while other threads look, so it is atomic, and `buffer` and
     * `read_only` are not read until it has. */
    _Atomic(mo_ownership_t) ownership;
    bool read_only;
    struct mo_claim *claim; /* set while tracking knows its bytes */
    mo_device_t *device;
    mo_buffer_t buffer; /* owned and with no `release`: the device frees it */
};

/* A borrowed storage with one reference. */
static inline mo_storage_t *mo_storage_init(mo_storage_t *storage, bool in_object,
                                            mo_device_t *device) {
    mo_refcount_init(&storage->references);
    atomic_init(&storage->tenants, in_object ? 2 : 1);
    atomic_init(&storage->ownership, MO_OWNERSHIP_BORROWED);
    storage->read_only = false;
    storage->claim = NULL;
    storage->device = mo_device_hold(device);
    storage->buffer = (mo_buffer_t){0};
    return storage;
}

/* It goes in `slot`, an object's own, if that is vacant. */
static inline mo_status_t mo_storage_create(mo_storage_t **out, mo_storage_t *slot,
                                            mo_device_t *device) {
    mo_storage_t *storage = mo_refcount_is_sole(&slot->tenants) ? slot : malloc(sizeof *storage);
    if (!storage)
        return MO_NO_MEMORY_FOR("a storage");
    *out = mo_storage_init(storage, storage == slot, device);
    return MO_OK;
}

/* Frees the storage itself and leaves its buffer to the caller. */
void mo_storage_discard(mo_storage_t *storage);

void mo_storage_destroy(mo_storage_t *storage);

/* A mo_buffer_t's `release` whose context is a reference to a storage. */
void mo_storage_release_callback(void *handle, void *storage);

static inline mo_storage_t *mo_storage_retain(mo_storage_t *storage) {
    mo_refcount_add(&storage->references);
    return storage;
}

static inline void mo_storage_release(mo_storage_t *storage) {
    if (storage && mo_refcount_drop(&storage->references))
        mo_storage_destroy(storage);
}

static inline mo_ownership_t mo_storage_ownership(mo_storage_t *storage) {
    return storage ? atomic_load_explicit(&storage->ownership, memory_order_acquire)
                   : MO_OWNERSHIP_NONE;
}

#endif
