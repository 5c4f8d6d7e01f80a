#include "alloc/free_list.h"

#include "base/error.h"
#include "base/os.h"
#include "device/allocate.h"

/* A record has cache lines of its own, because its neighbours may belong to other threads. */
#define RECORD_SIZE mo_align_up(sizeof(mo_cached_buffer_t), MO_CACHE_LINE)

_Static_assert(MO_CLASS_COUNT <= UINT8_MAX, "a byte names a class");

typedef struct {
    int count;
    uint8_t classes[MO_CLASS_COUNT];
} classes_t;

static classes_t classes_in_use(const mo_free_list_t *list) {
    classes_t used = {0};
    for (int size_class = 0; list->bytes && size_class < MO_CLASS_COUNT; size_class++)
        if (list->newest[size_class])
            used.classes[used.count++] = (uint8_t)size_class;
    return used;
}

static mo_cached_buffer_t *oldest_among(const mo_free_list_t *list, const classes_t *used) {
    mo_cached_buffer_t *oldest = NULL;
    for (int i = 0; i < used->count; i++) {
        const mo_cached_buffer_t *newest = list->newest[used->classes[i]];
        if (newest && (!oldest || newest->newer->idle_since < oldest->idle_since))
            oldest = newest->newer;
    }
    return oldest;
}

uint64_t mo_free_list_oldest(const mo_free_list_t *list) {
    const classes_t used = classes_in_use(list);
    const mo_cached_buffer_t *oldest = oldest_among(list, &used);
    return oldest ? oldest->idle_since : UINT64_MAX;
}

mo_cached_buffer_t *mo_free_list_evict(mo_free_list_t *list, size_t keep_bytes, uint64_t latest) {
    if (list->bytes <= keep_bytes)
        return NULL;
    const classes_t used = classes_in_use(list);
    mo_cached_buffer_t *evicted = NULL, *cached = NULL;
    while (list->bytes > keep_bytes && (cached = oldest_among(list, &used)) &&
           cached->idle_since <= latest) {
        mo_free_list_remove(list, cached);
        cached->older = evicted;
        evicted = cached;
    }
    return evicted;
}

static size_t class_size(unsigned size_class) {
    const unsigned shift = size_class < 8 ? 0 : size_class / 4 - 1;
    return ((size_t)(size_class - 4 * shift + 1) << shift) * MO_BUFFER_ALIGNMENT;
}

mo_status_t mo_cached_buffer_create(mo_cached_buffer_t **out, mo_device_t *device,
                                    unsigned size_class) {
    MO_ASSERT(size_class < MO_CLASS_COUNT);
    mo_cached_buffer_t *cached = mo_os_allocate(RECORD_SIZE);
    if (!cached)
        return MO_NO_MEMORY_FOR("a buffer's record");
    *cached = (mo_cached_buffer_t){.size = class_size(size_class), .size_class = size_class};
    mo_status_t status = mo_device_allocate_unguarded(device, cached->size, &cached->handle);
    if (status != MO_OK) {
        mo_os_free(cached, RECORD_SIZE);
        return status;
    }
    cached->device = mo_device_hold(device);
    *out = cached;
    return MO_OK;
}

size_t mo_cached_buffers_destroy(mo_cached_buffer_t *chain) {
    size_t count = 0;
    for (mo_cached_buffer_t *next; chain; chain = next, count++) {
        next = chain->older;
        /* A user's allocator may hand the bytes out again, so they are unpoisoned. */
        mo_cached_buffer_expose(chain, chain->size);
        mo_device_free_unguarded(chain->device, chain->handle, chain->size);
        mo_device_drop(chain->device);
        mo_desc_release(chain->desc);
        mo_os_free(chain, RECORD_SIZE);
    }
    return count;
}
