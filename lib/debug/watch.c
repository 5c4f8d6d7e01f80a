/* The hooks of memory/watch.h that follow an object, and the checker's memory of released
 * objects. */

#include "base/os.h"
#include "debug/debug.h"
#include "memory/memory.h"

#include <memobj/checker.h>

enum { REMEMBERED = 1 << 14 };

/* This ring pins the objects that were released last. It changes under MO_LOCK_TRACKING. */
static mo_record_t *released[REMEMBERED];
static size_t next_released;

static MO_THREAD_LOCAL const void *last_caller;

mo_record_t *mo_watch_new(mo_memory_t *memory, unsigned modes, const void *caller) {
    mo_record_t *record = malloc(sizeof *record);
    if (!record)
        return NULL;
    *record =
        (mo_record_t){{.origin = caller, MO_HELD_BY_OBJECT, record}, memory, 1, .modes = modes};
    mo_lock(MO_LOCK_TRACKING);
    mo_holder_add(&record->holder);
    mo_unlock(MO_LOCK_TRACKING);
    return record;
}

bool mo_watch_is_checked(const mo_memory_t *memory) {
    return memory->record->modes & MO_CHECKS;
}

static void trace(const mo_memory_t *memory, mo_event_t event) {
    mo_storage_t *storage = memory->record->holder.storage;
    if (memory->record->modes & mo_modes_on() & MO_TRACES)
        mo_trace_object(memory, storage ? &storage->watch->traced : NULL, event);
}

void mo_watch_end_rebinding(const mo_memory_t *memory) {
    mo_holder_t *holder = &memory->record->holder;
    mo_holder_move(holder, memory->binding.storage);
    holder->kind = MO_HELD_BY_OBJECT;
    mo_unlock(MO_LOCK_TRACKING);
    if (mo_is_checked(memory))
        mo_check_from_now(memory);
    trace(memory, MO_EVENT_BIND);
}

void mo_watch_view(const mo_memory_t *memory, const mo_memory_t *parent) {
    mo_lock(MO_LOCK_TRACKING);
    memory->record->holder.kind = MO_HELD_BY_VIEW;
    mo_unlock(MO_LOCK_TRACKING);
    if (mo_is_checked(memory) && mo_is_checked(parent))
        mo_check_as_view(memory, parent->record);
}

void mo_watch_end_labelling(const mo_memory_t *memory) {
    mo_unlock(MO_LOCK_TRACKING);
    trace(memory, MO_EVENT_LABEL);
}

void mo_watch_trust(const mo_memory_t *memory) {
    memory->record->was_padded = !memory->binding.trusted;
}

/* A right program may acquire an item again to get at its data, so only strict mode fills that. */
mo_status_t mo_watch_arena_item(const mo_memory_t *memory, size_t index, int64_t lower,
                                int64_t upper, const void *caller) {
    const mo_planned_item_t item = {index, lower, upper};
    const bool is_strict = mo_checker_get_strict();
    mo_planned_item_t rival;
    const mo_leasing_t leasing = mo_lease_take(memory, item, is_strict, &rival);
    if (leasing == MO_LEASE_IS_REFUSED)
        return mo_report_overlap(memory, item, rival, caller);
    (void)mo_watch_use(memory, MO_PADS, NULL, caller);
    return leasing == MO_LEASE_TAKES_OVER || (is_strict && leasing != MO_LEASE_IS_SHARED)
               ? mo_write_nans(&memory->binding.place, memory->desc)
               : MO_OK;
}

bool mo_watch_is_released(const mo_memory_t *memory) {
    return memory->record->released_at;
}

bool mo_watch_release(const mo_memory_t *memory, const void *caller) {
    mo_watch_use_without_status(memory, MO_RELEASES, caller);
    if (mo_watch_is_released(memory))
        return false;
    trace(memory, MO_EVENT_RELEASE);
    if (memory->record->lease)
        mo_lease_drop(memory->record->lease);
    return true;
}

void mo_watch_end_release(const mo_memory_t *memory, const void *caller) {
    mo_record_t *record = memory->record, *forgotten = record;
    mo_holder_remove(&record->holder);
    record->released_at = caller;
    if (record->modes & atomic_load(&mo_modes) & MO_CHECKS) {
        forgotten = released[next_released];
        released[next_released] = record;
        next_released = (next_released + 1) % REMEMBERED;
    }
    mo_unlock(MO_LOCK_TRACKING);
    mo_record_unpin(forgotten);
}

mo_status_t mo_watch_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller) {
    last_caller = caller;
    for (int k = 0; k < MO_COMPONENTS; k++) {
        const mo_memory_t *component = mo_component(memory, k);
        if (component && component->record)
            MO_TRY(mo_check_use(component, use, stream, caller, true));
    }
    return MO_OK;
}

void mo_watch_use_without_status(const mo_memory_t *memory, mo_use_t use, const void *caller) {
    (void)mo_check_use(memory, use, NULL, caller, false);
}

mo_holder_t *mo_watch_export(const mo_memory_t *memory, const void *caller) {
    return mo_holder_create(memory, MO_HELD_BY_EXPORT, caller);
}

void mo_watch_end_export(mo_holder_t *holder) {
    mo_holder_destroy(holder);
}

static void end_queued_work(void *storage, void *holder) {
    if (holder)
        mo_holder_destroy(holder);
    mo_storage_release(storage);
}

mo_buffer_t mo_watch_queued_work(const mo_memory_t *memory) {
    return (mo_buffer_t){
        memory->binding.storage, 0, end_queued_work,
        mo_holder_create(memory, MO_HELD_BY_QUEUED_WORK,
                         last_caller ? last_caller : memory->record->holder.origin)};
}

static void forget_released(void) {
    for (size_t i = 0; i < REMEMBERED; i++) {
        mo_lock(MO_LOCK_TRACKING);
        mo_record_t *record = released[i];
        released[i] = NULL;
        mo_unlock(MO_LOCK_TRACKING);
        mo_record_unpin(record);
    }
}

void mo_checker_set_enabled(bool enabled) {
    const bool was_on = mo_checker_get_enabled();
    mo_set_mode(MO_CHECKS, enabled);
    if (was_on && !enabled)
        forget_released();
}

bool mo_checker_get_enabled(void) {
    return mo_modes_on() & MO_CHECKS;
}

mo_status_t mo_memory_check(const mo_memory_t *memory, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    return MO_OK;
}

/* The priority puts this after the program's own exit handlers and destructors. */
__attribute__((destructor(101))) static void end_watching(void) {
    const unsigned modes = atomic_load(&mo_modes);
    if (modes & MO_LISTS)
        mo_report_leaks();
    if (modes & MO_CHECKS)
        forget_released();
}
