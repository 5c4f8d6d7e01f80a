/* The hooks by which tracking follows objects and buffers. Off, each is one predictable branch. */
#ifndef MO_MEMORY_TRACKING_H
#define MO_MEMORY_TRACKING_H

#include "base/compiler.h"
#include "memory/memory.h"

#include <memobj/tracking.h>

enum { MO_TRACKING_UNKNOWN, MO_TRACKING_OFF, MO_TRACKING_ON };

extern atomic_int mo_tracking_state;

static inline bool mo_tracking_is_on(void) {
    int state = atomic_load_explicit(&mo_tracking_state, memory_order_relaxed);
    return MO_UNLIKELY(state != MO_TRACKING_OFF) && mo_tracking_get_enabled();
}

mo_status_t mo_tracking_add(mo_memory_t *memory, const void *caller);
void mo_tracking_remove(mo_memory_t *memory);

/* Notes that `storage` is to own `buffer`, for `memory`. Refused if another storage does. */
mo_status_t mo_tracking_claim(mo_storage_t *storage, const mo_buffer_t *buffer,
                              const mo_desc_t *desc, const mo_memory_t *memory);
void mo_tracking_drop_claim(mo_storage_t *storage);

static inline void mo_tracking_unclaim(mo_storage_t *storage) {
    if (MO_UNLIKELY(storage->claim))
        mo_tracking_drop_claim(storage);
}

void mo_tracking_lock(void);
void mo_tracking_unlock(void);

/* Around a change to what another thread's listing reads: descriptor, storage or label. */
static inline void mo_tracking_begin_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_tracking_lock();
}

static inline void mo_tracking_end_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_tracking_unlock();
}

#endif
