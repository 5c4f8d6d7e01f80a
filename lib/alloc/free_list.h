/* A free list: idle buffers by size class, for a pool or a thread's workspace. It takes no lock. */
#ifndef MO_ALLOC_FREE_LIST_H
#define MO_ALLOC_FREE_LIST_H

#include "base/checked.h"
#include "base/sanitizer.h"
#include "device/device.h"

#include <memobj/desc.h>

/* There are four size classes for each power of two. */
enum { MO_CLASS_COUNT = 4 * (8 * sizeof(size_t) - 7) };

/* The record of a device's allocation. The record belongs to the list that it is on, or else to the
 * buffer's user. */
typedef struct mo_cached_buffer {
    struct mo_cached_buffer *older, *newer; /* These link the buffers of one class into a ring. */
    uint64_t idle_since;                    /* The time on the clock of the list's owner. */
    mo_device_t *device;                    /* The record holds a reference. */
    void *handle;
    size_t size;
    unsigned size_class;
    /* Only a pool uses the last two fields. `home` is the shard that the buffer returns to. */
    struct mo_shard *home;
    /* A reference to the last descriptor used, which spares the next user of that descriptor an
     * atomic update of its shared count. */
    mo_desc_t *desc;
} mo_cached_buffer_t;

typedef struct {
    size_t bytes;
    /* Each class is a ring, so the `newer` of its newest buffer is its oldest. */
    mo_cached_buffer_t *newest[MO_CLASS_COUNT];
} mo_free_list_t;

/* `size` is from 1 to MO_MAX_BYTES. */
static inline unsigned mo_size_class(size_t size) {
    const unsigned long long lines = (size - 1) / MO_BUFFER_ALIGNMENT;
    const int shift = 61 - __builtin_clzll(lines | 4);
    return (unsigned)(4 * shift) + (unsigned)(lines >> shift);
}

static inline void mo_free_list_put(mo_free_list_t *list, mo_cached_buffer_t *cached,
                                    uint64_t now) {
    mo_cached_buffer_t *newest = list->newest[cached->size_class];
    cached->idle_since = now;
    cached->older = cached->newer = cached;
    if (newest) {
        cached->older = newest;
        cached->newer = newest->newer;
        cached->newer->older = cached;
        newest->newer = cached;
    }
    list->newest[cached->size_class] = cached;
    list->bytes += cached->size;
}

static inline void mo_free_list_remove(mo_free_list_t *list, mo_cached_buffer_t *cached) {
    MO_ASSERT(list->bytes >= cached->size);
    list->bytes -= cached->size;
    if (cached->older == cached) {
        list->newest[cached->size_class] = NULL;
        return;
    }
    cached->older->newer = cached->newer;
    cached->newer->older = cached->older;
    if (list->newest[cached->size_class] == cached)
        list->newest[cached->size_class] = cached->older;
}

/* Takes the newest buffer of this class and device off the list, or returns NULL. */
static inline mo_cached_buffer_t *mo_free_list_take(mo_free_list_t *list, unsigned size_class,
                                                    const mo_device_t *device) {
    mo_cached_buffer_t *cached = list->newest[size_class];
    while (cached && MO_UNLIKELY(cached->device != device))
        cached = cached->older == list->newest[size_class] ? NULL : cached->older;
    if (cached)
        mo_free_list_remove(list, cached);
    return cached;
}

/* Returns when the oldest buffer went idle, or UINT64_MAX if the list is empty. */
uint64_t mo_free_list_oldest(const mo_free_list_t *list);

/* Takes off the buffers that have been idle longest until at most `keep_bytes` are left, but spares
 * those that went idle after `latest`. Returns them as a chain, linked by `older`. */
mo_cached_buffer_t *mo_free_list_evict(mo_free_list_t *list, size_t keep_bytes, uint64_t latest);

/* Allocates a buffer of the largest size in its class. The result is a chain of one. */
mo_status_t mo_cached_buffer_create(mo_cached_buffer_t **out, mo_device_t *device,
                                    unsigned size_class);

/* Frees a chain of buffers, and returns how many. */
size_t mo_cached_buffers_destroy(mo_cached_buffer_t *chain);

/* Tells a sanitizer that only the first `usable` bytes may be touched, and are not yet written. */
static inline void mo_cached_buffer_expose(const mo_cached_buffer_t *cached, size_t usable) {
    if (mo_sanitizer_present() && mo_device_is_host(cached->device))
        mo_sanitizer_expose(cached->handle, usable, cached->size);
}

#endif
