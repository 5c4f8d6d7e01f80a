/* A shelf: idle blocks by size class, for a pool or a thread's workspace. It takes no lock. */
#ifndef MO_ALLOC_SHELF_H
#define MO_ALLOC_SHELF_H

#include "base/checked.h"
#include "base/checker.h"
#include "device/device.h"

#include <memobj/desc.h>

/* Four for each power of two. */
enum { MO_CLASS_COUNT = 4 * (8 * sizeof(size_t) - 7) };

typedef struct mo_slab {
    struct mo_slab *next;
    mo_device_t *device; /* a reference */
    void *handle;
    size_t size;
    unsigned size_class;
    /* For a pool. */
    struct mo_shard *home;
    mo_desc_t *desc; /* the last one used, which saves its next user the shared count */
} mo_slab_t;

typedef struct {
    size_t bytes;
    unsigned next_evicted;
    mo_slab_t *classes[MO_CLASS_COUNT];
} mo_shelf_t;

/* `size` is from 1 to MO_MAX_BYTES. */
static inline unsigned mo_size_class(size_t size) {
    const unsigned long long lines = (size - 1) / MO_LINE;
    const int shift = 61 - __builtin_clzll(lines | 4);
    return (unsigned)(4 * shift) + (unsigned)(lines >> shift);
}

static inline void mo_shelf_put(mo_shelf_t *shelf, mo_slab_t *block) {
    block->next = shelf->classes[block->size_class];
    shelf->classes[block->size_class] = block;
    shelf->bytes += block->size;
}

/* The block most recently put there, or NULL. */
static inline mo_slab_t *mo_shelf_take(mo_shelf_t *shelf, unsigned size_class,
                                       const mo_device_t *device) {
    mo_slab_t **link = &shelf->classes[size_class];
    while (*link && MO_UNLIKELY((*link)->device != device))
        link = &(*link)->next;
    mo_slab_t *block = *link;
    if (block) {
        *link = block->next;
        shelf->bytes -= block->size;
    }
    return block;
}

/* Takes blocks off until at most `keep_bytes` are left, and returns them as a list. */
mo_slab_t *mo_shelf_evict(mo_shelf_t *shelf, size_t keep_bytes);

/* The largest size in a class. */
size_t mo_class_size(unsigned size_class);

/* `size` is a multiple of MO_LINE, and a class's own if the block is to go on a shelf. */
mo_status_t mo_slab_create(mo_slab_t **out, mo_device_t *device, size_t size);

/* Frees a list of blocks, and returns how many. */
size_t mo_slabs_destroy(mo_slab_t *list);

/* Tells a checker that only the first `usable` bytes may be touched, and are not yet written. */
static inline void mo_slab_expose(const mo_slab_t *block, size_t usable) {
    if (mo_checker_present() && mo_device_is_host(block->device))
        mo_checker_expose(block->handle, usable, block->size);
}

#endif
