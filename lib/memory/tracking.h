/* The hooks by which tracking follows objects and buffers. Off, each is one predictable branch. */
#ifndef MO_MEMORY_TRACKING_H
#define MO_MEMORY_TRACKING_H

#include "base/lock.h"
#include "base/setting.h"
#include "memory/object.h"

#include <memobj/tracking.h>

extern mo_setting_t mo_tracking;

static inline bool mo_tracking_is_on(void) {
    int state = atomic_load_explicit(&mo_tracking, memory_order_relaxed);
    return MO_UNLIKELY(state != MO_SETTING_OFF) && mo_tracking_get_enabled();
}

mo_status_t mo_tracking_add(mo_memory_t *memory, const void *caller);
void mo_tracking_remove(mo_memory_t *memory);

/* The code that made the object, or NULL if it is not tracked. */
const void *mo_tracking_origin(const mo_memory_t *memory);

/* Notes that `memory` is about to own the tensor at `handle`. Refused if something else does. */
static inline mo_status_t mo_tracking_claim(mo_claim_t **out, const mo_memory_t *memory,
                                            const void *handle, const mo_desc_t *desc) {
    if (!mo_tracking_is_on())
        return MO_OK;
    return mo_claim_create(out, memory->binding.place.device, handle, desc,
                           mo_tracking_origin(memory));
}

/* Around a change to what another thread's listing reads: descriptor, storage or label. */
static inline void mo_tracking_begin_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_lock(MO_LOCK_TRACKING);
}

static inline void mo_tracking_end_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_unlock(MO_LOCK_TRACKING);
}

#endif
