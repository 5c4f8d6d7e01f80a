#include "alloc/shelf.h"

#include "base/error.h"
#include "base/os.h"

/* The classes take turns, so that sizes which are no longer asked for go in the end. */
mo_slab_t *mo_shelf_evict(mo_shelf_t *shelf, size_t keep_bytes) {
    mo_slab_t *evicted = NULL;
    while (shelf->bytes > keep_bytes) {
        mo_slab_t *block = shelf->classes[shelf->next_evicted];
        if (block) {
            mo_shelf_take(shelf, block->size_class, block->device)->next = evicted;
            evicted = block;
        }
        shelf->next_evicted = (shelf->next_evicted + 1) % MO_CLASS_COUNT;
    }
    return evicted;
}

size_t mo_class_size(unsigned size_class) {
    const unsigned shift = size_class < 8 ? 0 : size_class / 4 - 1;
    return ((size_t)(size_class - 4 * shift + 1) << shift) * MO_LINE;
}

mo_status_t mo_slab_create(mo_slab_t **out, mo_device_t *device, size_t size) {
    /* On a cache line of its own, as its neighbours may be other threads'. */
    mo_slab_t *block = mo_os_allocate(mo_align_up(sizeof *block, MO_LINE));
    if (!block)
        return MO_NO_MEMORY_FOR("a block's record");
    *block = (mo_slab_t){.size = size, .size_class = mo_size_class(size)};
    mo_status_t status = mo_device_allocate_block(device, block->size, &block->handle);
    if (status != MO_OK) {
        mo_os_free(block);
        return status;
    }
    block->device = mo_device_hold(device);
    *out = block;
    return MO_OK;
}

size_t mo_slabs_destroy(mo_slab_t *list) {
    size_t count = 0;
    for (mo_slab_t *next; list; list = next, count++) {
        next = list->next;
        mo_slab_expose(list, list->size); /* a user's allocator may hand it out again */
        mo_device_free_block(list->device, list->handle, list->size);
        mo_device_drop(list->device);
        mo_desc_release(list->desc);
        mo_os_free(list);
    }
    return count;
}
