/* A storage: the one owner of a buffer. Objects, exports and queued work each hold a reference, and
 * the last one to go frees or releases the buffer. */
#ifndef MO_MEMORY_STORAGE_H
#define MO_MEMORY_STORAGE_H

#include "base/error.h"
#include "base/os.h"
#include "memory/adoptions.h"

#include <memobj/memory.h>

#include <stdlib.h>

typedef struct mo_storage {
    mo_refcount_t references;
    /* To save an allocation, an object's first storage is embedded in the object. Either may
     * outlive the other, so this is set while both live, and the last to go calls free. */
    atomic_bool shares_allocation;
    bool guarded;           /* The checker's MO_GUARD_BYTES lie on each side of the buffer. */
    bool has_buffer_within; /* The buffer is part of the allocation that the storage is embedded in.
                             */
    /* The next three fields change only while one object is the sole holder, and adopts what it had
     * borrowed. Tracking may read `ownership` meanwhile. */
    bool read_only;
    _Atomic(mo_ownership_t) ownership;
    mo_claim_t *claim; /* This is NULL unless tracking has recorded who owns the bytes. */
    /* This is NULL until a watched object holds the storage, and is set under MO_LOCK_TRACKING. */
    struct mo_watch *watch;
    mo_device_t *device; /* The storage holds a reference. */
    /* The device frees an owned buffer that has no `release`. In a borrowed storage, this covers
     * all the bytes that the holders were given, and grows under MO_LOCK_ADOPTIONS. */
    mo_buffer_t buffer;
    mo_adoptions_t adoptions; /* Only a borrowed storage has any. */
} mo_storage_t;

/* Sets up a borrowed storage with one reference. */
static inline mo_storage_t *mo_storage_init(mo_storage_t *storage, bool embedded,
                                            mo_device_t *device) {
    mo_refcount_init(&storage->references);
    atomic_init(&storage->shares_allocation, embedded);
    storage->guarded = storage->has_buffer_within = false;
    storage->watch = NULL;
    atomic_init(&storage->ownership, MO_OWNERSHIP_BORROWED);
    storage->read_only = false;
    storage->claim = NULL;
    storage->device = mo_device_hold(device);
    storage->buffer = (mo_buffer_t){0};
    atomic_init(&storage->adoptions, NULL);
    return storage;
}

/* Makes a storage in an object's `embedded` slot if that is free, and otherwise on the heap. */
static inline mo_status_t mo_storage_create(mo_storage_t **out, mo_storage_t *embedded,
                                            mo_device_t *device) {
    mo_storage_t *storage = atomic_load_explicit(&embedded->shares_allocation, memory_order_acquire)
                                ? malloc(sizeof *storage)
                                : embedded;
    if (!storage)
        return MO_NO_MEMORY_FOR("a storage");
    *out = mo_storage_init(storage, storage == embedded, device);
    return MO_OK;
}

/* A storage calls this when it goes, and so does the object that it is embedded in. The last of the
 * two frees the allocation. */
static inline void mo_storage_leave_allocation(mo_storage_t *storage) {
    if (!atomic_load_explicit(&storage->shares_allocation, memory_order_acquire) ||
        !atomic_exchange_explicit(&storage->shares_allocation, false, memory_order_acq_rel))
        free(storage);
}

/* Frees the storage itself and leaves its buffer to the caller. */
void mo_storage_discard(mo_storage_t *storage);

void mo_storage_destroy(mo_storage_t *storage);

/* This is the `release` of a mo_buffer_t whose context is a reference to a storage. */
void mo_storage_release_callback(void *handle, void *storage);

/* Widens a borrowed storage's buffer to cover `bytes` if the two overlap. Returns whether they
 * do. */
bool mo_storage_extend(mo_storage_t *storage, const mo_buffer_t *bytes);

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

/* Returns whether the storage owns nothing and has one holder, who may then reuse the storage for
 * any other buffer. */
static inline bool mo_storage_is_reusable(mo_storage_t *storage) {
    return mo_storage_ownership(storage) == MO_OWNERSHIP_BORROWED &&
           mo_refcount_is_sole(&storage->references) && !mo_adoptions_any(&storage->adoptions);
}

/* An object's bytes in a file, which other mappings may reach at other addresses. */

typedef struct {
    mo_file_id_t file;
    uint64_t offset; /* The position in the file of the mapping's first byte. */
    size_t size;
    bool is_private; /* Writes do not reach the file. */
} mo_file_bytes_t;

/* This is the `release` of a mapped file. Its context is a mo_file_bytes_t from malloc. */
void mo_file_bytes_unmap(void *handle, void *bytes);

#endif
