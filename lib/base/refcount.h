/* An atomic reference count. */
#ifndef MO_BASE_REFCOUNT_H
#define MO_BASE_REFCOUNT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef atomic_size_t mo_refcount_t;

static inline void mo_refcount_init(mo_refcount_t *count) {
    atomic_init(count, 1);
}

static inline void mo_refcount_add(mo_refcount_t *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* Returns true only to a sole holder, who then sees all that earlier holders wrote. */
static inline bool mo_refcount_is_sole(mo_refcount_t *count) {
    return atomic_load_explicit(count, memory_order_acquire) == 1;
}

/* Returns true if the last reference was dropped. Nobody can race a sole holder, so that case skips
 * the locked instruction. */
static inline bool mo_refcount_drop(mo_refcount_t *count) {
    return mo_refcount_is_sole(count) ||
           atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
