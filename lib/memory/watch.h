/* The hooks by which tracking, the checker and traces follow objects. For an object that is not
 * watched, each is one predictable branch. */
#ifndef MO_MEMORY_WATCH_H
#define MO_MEMORY_WATCH_H

#include "base/lock.h"
#include "debug/debug.h"

/* The code that called this public function. The library's own temporaries are made with NULL
 * instead, and are never watched. */
#define MO_CALLER __builtin_return_address(0)

mo_status_t mo_watch_new(mo_memory_t *memory, unsigned modes, const void *caller);
void mo_watch_view(mo_memory_t *memory, const mo_memory_t *parent);

/* Does all of the object's last release, but for the storage and device, which it returns. */
mo_binding_t mo_watch_release(mo_memory_t *memory, const void *caller);

mo_status_t mo_watch_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller);

/* A reference to the storage for queued work, which is named after the thread's last use. */
mo_buffer_t mo_watch_job(const mo_memory_t *memory);

/* `memory` may be NULL. */
static inline mo_status_t mo_use_for(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                                     const void *caller) {
    return memory && MO_UNLIKELY(memory->record) ? mo_watch_use(memory, use, stream, caller)
                                                 : MO_OK;
}

/* The first step of every public call that takes an object and has a status. */
#define MO_USE(memory, use, stream)                                                                \
    do {                                                                                           \
        MO_REQUIRE(memory);                                                                        \
        MO_TRY(mo_use_for(memory, use, stream, MO_CALLER));                                        \
    } while (0)

/* The same for one that has none. It gives whether there is an object. */
#define MO_IS_THERE(memory, use)                                                                   \
    ((memory) &&                                                                                   \
     (MO_LIKELY(!(memory)->record) || (mo_check_use(memory, use, NULL, MO_CALLER, false), true)))

static inline bool mo_is_checked(const mo_memory_t *memory) {
    return MO_UNLIKELY(memory->record) && (memory->record->modes & MO_CHECKS);
}

static inline bool mo_guards_buffers(const mo_device_t *device) {
    return MO_UNLIKELY(mo_modes_on() & MO_CHECKS) && mo_wants_guard(device);
}

/* Notes that `memory` is about to own the tensor at `handle`. Refused if something else does. */
static inline mo_status_t mo_tracking_claim(mo_claim_t **out, const mo_memory_t *memory,
                                            const void *handle, const mo_desc_t *desc) {
    if (MO_LIKELY(!(mo_modes_on() & MO_LISTS)))
        return MO_OK;
    return mo_claim_create(out, memory->binding.place.device, handle, desc,
                           memory->record ? memory->record->holder.origin : NULL);
}

/* Before a change to what another thread's listing reads. One of the next two ends it. */
static inline void mo_watch_begin_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_lock(MO_LOCK_TRACKING);
}

void mo_watch_end_rebinding(mo_memory_t *memory);
void mo_watch_end_labelling(const mo_memory_t *memory);

#endif
