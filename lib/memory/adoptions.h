/* A range of addresses, or the one "address" of a handle that is no pointer. */
#ifndef MO_MEMORY_ADOPTIONS_H
#define MO_MEMORY_ADOPTIONS_H

#include "base/compiler.h"
#include "device/device.h"
#include "memory/watch.h"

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

/* The parts of a borrowed buffer that were adopted while views shared it. Any of those views may
 * reach a part's bytes, so its release waits for them all. */

typedef struct {
    mo_range_t bytes;
    mo_buffer_t buffer;
    bool read_only;
    bool confirmed; /* until then it only keeps others off its bytes */
    mo_claim_t *claim;
} mo_adoption_t;

/* A tree of parts that never overlap, changed under MO_LOCK_ADOPTIONS. Zero is an empty one. */
typedef _Atomic(void *) mo_adoptions_t;

static inline bool mo_adoptions_any(mo_adoptions_t *adoptions) {
    return atomic_load_explicit(adoptions, memory_order_acquire) != NULL;
}

/* Sets aside all of the buffer or, if its capacity runs into another part, the tensor's bytes. Then
 * it is confirmed or withdrawn. */
mo_status_t mo_adoptions_reserve(mo_adoption_t **out, mo_adoptions_t *adoptions,
                                 const mo_adoption_t *wanted, mo_range_t tensor);
void mo_adoptions_confirm(mo_adoption_t *adoption);

/* It runs no callback. */
void mo_adoptions_withdraw(mo_adoptions_t *adoptions, mo_adoption_t *adoption);

/* Copies a confirmed part that overlaps `bytes`. False if there is none. */
bool mo_adoptions_find(mo_adoptions_t *adoptions, mo_range_t bytes, mo_adoption_t *found);

/* For the last holder: takes out a part that overlaps `bytes`, and gives its buffer. */
bool mo_adoptions_take(mo_adoptions_t *adoptions, mo_range_t bytes, mo_buffer_t *buffer);

/* For the last holder: releases every part. */
void mo_adoptions_release(mo_adoptions_t *adoptions);

#endif
