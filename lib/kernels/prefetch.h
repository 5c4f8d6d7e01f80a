/* Asking for memory before it is needed. */
#ifndef MO_KERNELS_PREFETCH_H
#define MO_KERNELS_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

/* A kernel prefetches so many bytes past each line that it touches. 0 turns prefetching off. */
typedef struct {
    ptrdiff_t dst, src;
} mo_ahead_t;

/* The address may lie outside the object, so it is not computed by pointer arithmetic. */
static inline const uint8_t *mo_address_past(const uint8_t *base, ptrdiff_t offset) {
    return (const uint8_t *)((uintptr_t)base + (uintptr_t)offset); /* NOLINT(*-int-to-ptr) */
}

/* Prefetches along a run, to the first-level cache. These are macros because a compiler drops a
 * call that only prefetches. */
#define MO_PREFETCH_NEAR(at, ahead) __builtin_prefetch(mo_address_past(at, ahead), 0, 3)

/* Prefetches the next tile, to the second-level cache, so that it does not crowd the present tile
 * out of the first. */
#define MO_PREFETCH_FAR(at, ahead) __builtin_prefetch(mo_address_past(at, ahead), 0, 2)

#endif
