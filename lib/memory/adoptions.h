/* The parts of a borrowed buffer that were adopted while views shared the buffer. Any of those
 * views may reach a part's bytes, so a part is released only when the whole storage goes. */
#ifndef MO_MEMORY_ADOPTIONS_H
#define MO_MEMORY_ADOPTIONS_H

#include "base/compiler.h"
#include "device/device.h"
#include "memory/watch.h"

/* A range of addresses, with both ends included. A handle that is no pointer counts as one
 * address. */
typedef struct {
    uintptr_t first, last;
} mo_range_t;

/* The range of an empty tensor still holds its own start. */
static inline mo_range_t mo_range_of(const mo_device_t *device, const void *handle, size_t size) {
    const uintptr_t first = (uintptr_t)handle;
    const size_t more = mo_device_has_pointers(device) && size ? size - 1 : 0;
    return (mo_range_t){first, first + MO_MIN(more, UINTPTR_MAX - first)};
}

/* Returns 0 if the ranges overlap, so that disjoint ranges can form a search tree. */
static inline int mo_range_compare(mo_range_t a, mo_range_t b) {
    return (a.first > b.last) - (a.last < b.first);
}

static inline bool mo_range_holds(mo_range_t outer, mo_range_t inner) {
    return outer.first <= inner.first && inner.last <= outer.last;
}

typedef struct {
    mo_range_t bytes;
    mo_buffer_t buffer;
    bool read_only;
    bool confirmed; /* Until this is set, the part only keeps other adoptions off its bytes. */
    mo_claim_t *claim;
} mo_adoption_t;

/* A tree of disjoint parts, which changes under MO_LOCK_ADOPTIONS. NULL is an empty tree. */
typedef _Atomic(void *) mo_adoptions_t;

static inline bool mo_adoptions_any(mo_adoptions_t *adoptions) {
    return atomic_load_explicit(adoptions, memory_order_acquire) != NULL;
}

/* Sets aside all of the wanted buffer or, if its capacity runs into another part, only the tensor's
 * bytes. The caller must then confirm or withdraw the part. */
mo_status_t mo_adoptions_reserve(mo_adoption_t **out, mo_adoptions_t *adoptions,
                                 const mo_adoption_t *wanted, mo_range_t tensor);
void mo_adoptions_confirm(mo_adoption_t *adoption);

/* Removes a part without running the release callback of its buffer. */
void mo_adoptions_withdraw(mo_adoptions_t *adoptions, mo_adoption_t *adoption);

/* Copies a confirmed part that overlaps `bytes`, or returns false if there is none. */
bool mo_adoptions_find(mo_adoptions_t *adoptions, mo_range_t bytes, mo_adoption_t *found);

/* Removes a part that overlaps `bytes`, and hands over its buffer. Only the storage's last holder
 * may call this. */
bool mo_adoptions_take(mo_adoptions_t *adoptions, mo_range_t bytes, mo_buffer_t *buffer);

/* Releases every part. Only the storage's last holder may call this. */
void mo_adoptions_release(mo_adoptions_t *adoptions);

#endif
