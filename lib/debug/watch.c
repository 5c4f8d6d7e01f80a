#include "memory/watch.h"

#include "base/os.h"
#include "debug/debug.h"

#include <memobj/checker.h>

enum { REMEMBERED = 1 << 14 };

/* The last objects to be released, pinned. Under MO_LOCK_TRACKING. */
static mo_record_t *released[REMEMBERED];
static size_t next_released;

static MO_THREAD_LOCAL const void *last_caller;

mo_status_t mo_watch_new(mo_memory_t *memory, unsigned modes, const void *caller) {
    mo_record_t *record = memory->record = malloc(sizeof *record);
    if (!record)
        return MO_NO_MEMORY_FOR("a tracking record");
    *record =
        (mo_record_t){{.record = record, caller, MO_HELD_BY_OBJECT}, memory, 1, .modes = modes};
    mo_lock(MO_LOCK_TRACKING);
    mo_holder_add(&record->holder);
    mo_unlock(MO_LOCK_TRACKING);
    return MO_OK;
}

static void trace(const mo_memory_t *memory, mo_event_t event) {
    mo_storage_t *storage = memory->record->holder.storage;
    if (memory->record->modes & mo_modes_on() & MO_TRACES)
        mo_trace_object(memory, storage ? &storage->watch->traced : NULL, event);
}

void mo_watch_end_rebinding(mo_memory_t *memory) {
    mo_holder_t *holder = &memory->record->holder;
    mo_holder_move(holder, memory->binding.storage);
    holder->kind = MO_HELD_BY_OBJECT;
    mo_unlock(MO_LOCK_TRACKING);
    if (mo_is_checked(memory))
        mo_check_from_now(memory);
    trace(memory, MO_EVENT_BIND);
}

void mo_watch_view(mo_memory_t *memory, const mo_memory_t *parent) {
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

/* What is remembered must stay small. The cut is past where a report's last character can end. */
static char *shorten(char *label) {
    enum { KEPT = MO_SHOWN_LABEL_BYTES + 4 };
    char *shorter = label && strlen(label) > KEPT ? realloc(label, KEPT + 1) : NULL;
    if (shorter)
        shorter[KEPT] = '\0';
    return shorter ? shorter : label;
}

mo_binding_t mo_watch_release(mo_memory_t *memory, const void *caller) {
    mo_record_t *record = memory->record, *forgotten = record;
    const mo_binding_t none = {.place.device = &mo_cpu_device}, binding = memory->binding;
    mo_refcount_init(&memory->references);
    (void)mo_check_use(memory, MO_RELEASES, NULL, caller, false);
    if (record->released_at)
        return none;
    trace(memory, MO_EVENT_RELEASE);
    if (record->lease)
        mo_lease_drop(record->lease);
    if (memory->desc_is_lent)
        mo_desc_retain(memory->desc);
    const bool remembers = record->modes & mo_modes_on() & MO_CHECKS;
    mo_lock(MO_LOCK_TRACKING);
    mo_holder_remove(&record->holder);
    record->released_at = caller;
    memory->binding = none;
    memory->label = shorten(memory->label);
    if (remembers) {
        forgotten = released[next_released];
        released[next_released] = record;
        next_released = (next_released + 1) % REMEMBERED;
    }
    mo_unlock(MO_LOCK_TRACKING);
    mo_record_unpin(forgotten);
    return binding;
}

mo_status_t mo_watch_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller) {
    last_caller = caller;
    return mo_check_use(memory, use, stream, caller, true);
}

static void end_job(void *storage, void *holder) {
    if (holder)
        mo_holder_destroy(holder);
    mo_storage_release(storage);
}

mo_buffer_t mo_watch_job(const mo_memory_t *memory) {
    return (mo_buffer_t){
        memory->binding.storage, 0, end_job,
        mo_holder_create(memory, MO_HELD_BY_JOB,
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
    MO_USE(memory, MO_READS, stream);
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
