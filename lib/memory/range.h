/* A range of addresses, or the one "address" of a handle that is no pointer. */
#ifndef MO_MEMORY_RANGE_H
#define MO_MEMORY_RANGE_H

#include "base/compiler.h"
#include "device/device.h"

typedef struct {
    uintptr_t first, last;
} mo_range_t;

/* Even with no bytes it holds its own start. */
static inline mo_range_t mo_range_of(const mo_device_t *device, const void *handle, size_t size) {
    const uintptr_t first = (uintptr_t)handle;
    const size_t more = mo_device_has_pointers(device) && size ? size - 1 : 0;
    return (mo_range_t){first, first + MO_MIN(more, UINTPTR_MAX - first)};
}

/* 0 if they overlap, so that ranges which do not can form a search tree. */
static inline int mo_range_compare(mo_range_t a, mo_range_t b) {
    return (a.first > b.last) - (a.last < b.first);
}

static inline bool mo_range_holds(mo_range_t outer, mo_range_t inner) {
    return outer.first <= inner.first && inner.last <= outer.last;
}

#endif
