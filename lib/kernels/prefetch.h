/* Asking for memory before it is needed. */
#ifndef MO_KERNELS_PREFETCH_H
#define MO_KERNELS_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

/* How far past each line that a kernel touches it also prefetches, in bytes. 0 for not at all. */
typedef struct {
    ptrdiff_t dst, src;
} mo_ahead_t;

/* An address that may lie outside the object, so the sum is not pointer arithmetic. */
static inline const uint8_t *mo_address_past(const uint8_t *base, ptrdiff_t offset) {
    return (const uint8_t *)((uintptr_t)base + (uintptr_t)offset); /* NOLINT(*-int-to-ptr) */
}

/* Along a run, to the first-level cache. Macros, as a compiler drops a call that only prefetches.
 */
#define MO_PREFETCH_NEAR(at, ahead) __builtin_prefetch(mo_address_past(at, ahead), 0, 3)

/* For the next tile, which would crowd this one out of that cache. */
#define MO_PREFETCH_FAR(at, ahead) __builtin_prefetch(mo_address_past(at, ahead), 0, 2)

#endif
