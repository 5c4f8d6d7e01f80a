/* What is kept of a watched object: one that was made for a user while tracking, the checker or a
 * trace was on. */
#ifndef MO_DEBUG_DEBUG_H
#define MO_DEBUG_DEBUG_H

#include "base/text.h"
#include "layout/desc.h"
#include "memory/object.h"

/* Of a circular list. */
typedef struct mo_link {
    struct mo_link *older, *newer;
} mo_link_t;

typedef enum { MO_HELD_BY_OBJECT, MO_HELD_BY_VIEW, MO_HELD_BY_EXPORT, MO_HELD_BY_JOB } mo_holding_t;

/* One reference to a storage, and who took it. Under MO_LOCK_TRACKING. */
struct mo_holder {
    mo_link_t among_all, in_storage;
    mo_storage_t *storage; /* NULL unless it is in that storage's list */
    const void *origin;    /* the user's call */
    mo_holding_t kind;
    mo_record_t *record; /* of the object, or of the one that was exported or worked on */
};

struct mo_record {
    mo_holder_t holder;
    mo_memory_t *memory;
    /* One while the object lives, and one for whatever may name it later. Until the last goes, a
     * released object stays, with its label and descriptor but no buffer. */
    mo_refcount_t pins;
    unsigned modes;          /* those that were on when it was made */
    const void *released_at; /* NULL while it lives */
    uint64_t number;         /* in traces; 0 until its first event */

    /* The checker's. Threads that only read the object may change the atomic ones. */
    struct mo_lease *lease; /* a reference, if it is an arena's item or a view of one */
    bool has_checksum;
    _Atomic(uint64_t) checksum;
    atomic_uint generation; /* its storage's, when that was taken; 0 until it is */
    atomic_bool was_padded;
    _Atomic(uintptr_t) dirt; /* the place that was last reported through it, or 0 */
    atomic_uint mendings;    /* its storage's, at that time */
    atomic_uint reported;    /* a bit for each misuse after its release */
    atomic_uint partial_reads;
};

static inline mo_record_t *mo_record_pin(mo_record_t *record) {
    if (record)
        mo_refcount_add(&record->pins);
    return record;
}

/* NULL is fine. */
void mo_record_unpin(mo_record_t *record);

/* Each is called with no lock held. The second writes `"label" f32:2x3`, and the third adds where
 * it was created. */
void mo_text_add_caller(mo_text_t *text, const void *caller);
void mo_text_add_name(mo_text_t *text, const mo_record_t *record);
void mo_text_add_object(mo_text_t *text, const mo_record_t *record);

void mo_set_mode(unsigned mode, bool on);

/* Writing the events of a trace. Each call takes MO_LOCK_TRACE, and does nothing without a trace.
 */

/* A storage's buffer as the trace has it. Zero if it has not. Under MO_LOCK_TRACE. */
typedef struct {
    uint64_t number;
    struct mo_totals *totals; /* of its device */
    const void *handle;
    size_t bytes;
    mo_ownership_t ownership;
} mo_traced_t;

mo_status_t mo_trace_open(const char *path);
mo_status_t mo_trace_close(void);

typedef enum { MO_EVENT_BIND, MO_EVENT_LABEL, MO_EVENT_RELEASE } mo_event_t;

/* `buffer` is that of the object's storage, or NULL. */
void mo_trace_object(const mo_memory_t *memory, mo_traced_t *buffer, mo_event_t event);

void mo_trace_end_of(mo_traced_t *buffer);

/* Who holds each storage, as far as objects are watched. */

/* What is kept of a storage, from when a watched object first holds it. */
typedef struct mo_watch {
    mo_link_t holders;
    mo_record_t *first; /* pinned: the object that views are said to be of */
    /* Goes up when it is bound whole, as its bytes may have been rewritten. */
    atomic_uint generation;
    atomic_uint mendings; /* of reported dirt, through an object that covers all of it */
    atomic_uint views;
    atomic_uint jobs; /* among the holders */
    mo_traced_t traced;
    /* What the checker has reported: a bit for each mistake, and the place of the last dirt. */
    atomic_uint reported;
    _Atomic(uintptr_t) dirt;
} mo_watch_t;

/* Every holder that tracking lists, oldest first. These four need MO_LOCK_TRACKING. */
extern mo_link_t mo_all_holders;

void mo_holder_add(mo_holder_t *holder);
void mo_holder_remove(mo_holder_t *holder);

/* `storage` may be NULL. Without memory to watch it, the holder goes unnamed. */
void mo_holder_move(mo_holder_t *holder, mo_storage_t *storage);

/* Notes an export's or a job's reference to the object's storage. NULL without memory. */
mo_holder_t *mo_holder_create(const mo_memory_t *memory, mo_holding_t kind, const void *origin);
void mo_holder_destroy(mo_holder_t *holder);

/* An arena item's hold on its bytes, which ends when another item is acquired on them. */

typedef struct {
    size_t index;
    int64_t lower, upper;
} mo_planned_t;

/* Shared by the objects on one item, and their views. Under MO_LOCK_TRACKING. */
typedef struct mo_lease {
    size_t references;
    const void *space; /* the arena's storage, since another arena may lie within an item */
    mo_range_t bytes;
    mo_planned_t item;
    /* Set once, the record last. That is pinned. */
    mo_planned_t successor;
    _Atomic(mo_record_t *) taken_by;
    atomic_bool reported;
} mo_lease_t;

/* For an object that was just acquired. Without memory it gets no lease. */
void mo_lease_take(const mo_memory_t *memory, mo_planned_t item);

mo_lease_t *mo_lease_share(mo_lease_t *lease);
void mo_lease_drop(mo_lease_t *lease);

/* The checker's looks at a watched object, and its reports. */

/* A call with no status passes `fails` as false, which leaves mo_last_error alone. */
mo_status_t mo_check_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller, bool fails);

/* After an object has got a buffer, and after it has become a view of `parent`. */
void mo_check_from_now(const mo_memory_t *memory);
void mo_check_as_view(const mo_memory_t *memory, const mo_record_t *parent);

/* Listing what is alive, and what holds a storage. */

/* On standard error. */
void mo_report_leaks(void);

#endif
