/* Locks that need no set-up, and that a forked child never finds taken. */
#ifndef MO_BASE_LOCK_H
#define MO_BASE_LOCK_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { MO_POOL_SHARDS = 16 };

/* Every lock of the library, in the order in which they may nest. */
typedef enum {
    /* These locks are held across a driver's calls, which may take seconds or fork. A forked child
     * finds them free, so whatever they guard must be published by one last store. */
    MO_LOCK_REGISTRY,
    MO_LOCK_COMPILER,
    MO_LOCK_OPENCL_LOADING,
    MO_LOCK_OPENCL_KERNELS,
    /* These locks are held briefly, and never across a callback. A fork waits for them. */
    MO_LOCK_TRACKING,
    MO_LOCK_TRACE,
    MO_LOCK_ADOPTIONS,
    MO_LOCK_STREAMS,
    MO_LOCK_KERNELS,
    MO_LOCK_FIRST_SHARD, /* Lock i from here on guards shard i of every pool. */
    MO_LOCK_COUNT = MO_LOCK_FIRST_SHARD + MO_POOL_SHARDS
} mo_lock_t;

typedef struct {
    _Alignas(MO_CACHE_LINE) atomic_bool taken;
} mo_lock_state_t;

extern mo_lock_state_t mo_locks[MO_LOCK_COUNT];

MO_COLD void mo_lock_wait(mo_lock_t lock);

static inline void mo_lock(mo_lock_t lock) {
    if (MO_UNLIKELY(atomic_exchange_explicit(&mo_locks[lock].taken, true, memory_order_acquire)))
        mo_lock_wait(lock);
}

static inline void mo_unlock(mo_lock_t lock) {
    MO_ASSERT(atomic_load(&mo_locks[lock].taken));
    atomic_store_explicit(&mo_locks[lock].taken, false, memory_order_release);
}

/* The count rises in each forked child, so the child can recognise state that the parent's other
 * threads left behind. */
unsigned mo_fork_count(void);

/* A latch is never waited for, and may be held for long. It is 0 while it is open, and otherwise
 * one more than mo_fork_count was when it was taken. So a forked child finds it free. */
typedef atomic_uint mo_latch_t;

typedef enum {
    MO_LATCH_BUSY,
    MO_LATCH_TAKEN,
    MO_LATCH_ABANDONED /* it is taken, from a thread that a fork left behind in the middle of its
                          work */
} mo_latching_t;

static inline mo_latching_t mo_latch_take(mo_latch_t *latch) {
    const unsigned mine = mo_fork_count() + 1;
    if (atomic_load_explicit(latch, memory_order_relaxed) == mine)
        return MO_LATCH_BUSY;
    const unsigned earlier = atomic_exchange_explicit(latch, mine, memory_order_acquire);
    return earlier == mine ? MO_LATCH_BUSY : earlier ? MO_LATCH_ABANDONED : MO_LATCH_TAKEN;
}

static inline void mo_latch_open(mo_latch_t *latch) {
    atomic_store_explicit(latch, 0, memory_order_release);
}

#endif
