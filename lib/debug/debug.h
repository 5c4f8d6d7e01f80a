/* What tracking, the checker and traces keep about watched objects and their storages, and what the
 * files of this folder call in each other. Other folders see only memory/watch.h. */
#ifndef MO_DEBUG_DEBUG_H
#define MO_DEBUG_DEBUG_H

#include "base/text.h"
#include "layout/desc.h"
#include "memory/object.h"

/* A link of a circular list. */
typedef struct mo_link {
    struct mo_link *older, *newer;
} mo_link_t;

typedef enum {
    MO_HELD_BY_OBJECT,
    MO_HELD_BY_VIEW,
    MO_HELD_BY_EXPORT,
    MO_HELD_BY_QUEUED_WORK
} mo_holding_t;

/* Says who took one reference to a storage. The fields change under MO_LOCK_TRACKING. */
struct mo_holder {
    /* These link the holder into mo_all_holders, and into the list of its storage's holders. */
    mo_link_t among_all, in_storage;
    mo_storage_t *storage; /* This is NULL unless the holder is in a storage's list. */
    const void *origin;    /* The address of the user's call that took the reference. */
    mo_holding_t kind;
    /* The record of the object that holds the storage, or that was exported or worked on. */
    mo_record_t *record;
};

/* What is kept about one watched object. */
struct mo_record {
    mo_holder_t holder;
    mo_memory_t *memory;
    /* The living object has one pin, and so has anything that may name the object later. Until the
     * last pin goes, a released object stays, with its label and descriptor but no buffer. */
    mo_refcount_t pins;
    unsigned modes;          /* The modes that were on when the object was made. */
    const void *released_at; /* The call that released the object, or NULL while it lives. */
    uint64_t number;         /* The object's number in traces, or 0 before its first event. */

    /* The rest is the checker's. Threads that only read the object may change the atomic fields. */
    /* An arena's item, and each view of one, holds a reference to its lease. */
    struct mo_lease *lease;
    /* This is set for read-only bytes, which must still have `checksum` at each later look. */
    bool has_checksum;
    _Atomic(uint64_t) checksum;
    /* The storage's generation when the checksum was taken, or 0 if it has not been taken. */
    atomic_uint generation;
    /* Says whether the padding was right when it was last written or looked at. */
    atomic_bool was_padded;
    /* One more than the address of the dirty padding last reported through this object, or 0. */
    _Atomic(uintptr_t) dirt;
    atomic_uint padding_repairs; /* The storage's count of repairs at the time of that report. */
    /* A bit is set for each kind of use after release that has been reported. */
    atomic_uint reported;
    /* Counts the calls that read a part of the object, of which only some are checked. */
    atomic_uint partial_reads;
};

static inline mo_record_t *mo_record_pin(mo_record_t *record) {
    if (record)
        mo_refcount_add(&record->pins);
    return record;
}

/* Frees the record and its object if this was the last pin. `record` may be NULL. */
void mo_record_unpin(mo_record_t *record);

/* These three must be called with no lock held. mo_text_add_name writes `"label" f32:2x3`, and
 * mo_text_add_object adds where the object was created. */
void mo_text_add_caller(mo_text_t *text, const void *caller);
void mo_text_add_name(mo_text_t *text, const mo_record_t *record);
void mo_text_add_object(mo_text_t *text, const mo_record_t *record);

void mo_set_mode(unsigned mode, bool on);

/* Traces. Each of these calls takes MO_LOCK_TRACE, and writes events only while a trace is open. */

/* What the trace has said about a storage's buffer, which is all zeros until it has said anything.
 * The fields change under MO_LOCK_TRACE. */
typedef struct {
    uint64_t number;
    struct mo_totals *totals; /* The counters of the buffer's device. */
    const void *handle;
    size_t bytes;
    mo_ownership_t ownership;
} mo_traced_buffer_t;

mo_status_t mo_trace_open(const char *path);
mo_status_t mo_trace_close(void);

typedef enum { MO_EVENT_BIND, MO_EVENT_LABEL, MO_EVENT_RELEASE } mo_event_t;

/* `buffer` belongs to the object's storage, and is NULL if that storage is not watched. */
void mo_trace_object(const mo_memory_t *memory, mo_traced_buffer_t *buffer, mo_event_t event);

void mo_trace_end_of(mo_traced_buffer_t *buffer);

/* Tracking the holders of each storage. */

/* What is kept about a storage, from the time that a watched object first holds it. */
typedef struct mo_watch {
    mo_link_t holders;
    /* The first watched holder, which is pinned. Reports say that views are views of this
     * object. */
    mo_record_t *first;
    /* Goes up when a user's whole buffer is bound again, since its bytes may have been
     * rewritten. */
    atomic_uint generation;
    /* Counts the times that reported dirty padding was put right through an object which covers the
     * whole storage. Dirt at the same place is reported again after such a repair. */
    atomic_uint padding_repairs;
    /* Counts the large views, of which only some are checked when they are made. */
    atomic_uint views;
    atomic_bool has_leases;     /* The storage is an arena's, and an item has been acquired. */
    atomic_uint queued_holders; /* Counts the holders that are queued work. */
    mo_traced_buffer_t traced;
    /* The checker sets a bit for each kind of mistake that it has reported, and keeps one more than
     * the address of the last dirty padding. */
    atomic_uint reported;
    _Atomic(uintptr_t) dirt;
} mo_watch_t;

/* This lists every tracked holder, oldest first. The list and the next three calls need
 * MO_LOCK_TRACKING. */
extern mo_link_t mo_all_holders;

void mo_holder_add(mo_holder_t *holder);
void mo_holder_remove(mo_holder_t *holder);

/* Moves the holder to the list of `storage`, which may be NULL. If there is no memory to watch the
 * storage, reports cannot name the holder. */
void mo_holder_move(mo_holder_t *holder, mo_storage_t *storage);

/* Notes that an export or queued work holds the object's storage. Returns NULL if memory runs
 * out. */
mo_holder_t *mo_holder_create(const mo_memory_t *memory, mo_holding_t kind, const void *origin);
void mo_holder_destroy(mo_holder_t *holder);

/* Leases. An arena's item has a lease on its bytes until another item is acquired on them. */

typedef struct {
    size_t index;
    int64_t lower, upper;
} mo_planned_item_t;

/* The objects on one item, and their views, share a lease. It changes under MO_LOCK_TRACKING. It
 * outlasts them until it is taken over or the arena's storage goes, since the item's data does. */
typedef struct mo_lease {
    size_t references;
    /* The arena's storage tells arenas apart, since one may lie within an item of another. */
    const void *space;
    mo_range_t bytes;
    mo_planned_item_t item;
    /* These say which item and which object took the bytes over. They are set once, `taken_by`
     * last, and that record is pinned. */
    mo_planned_item_t successor;
    _Atomic(mo_record_t *) taken_by;
    atomic_bool reported;
} mo_lease_t;

typedef enum {
    MO_LEASE_IS_NEW,     /* No item has had these bytes. */
    MO_LEASE_IS_RENEWED, /* This item had them last, and has no object left. */
    MO_LEASE_IS_SHARED,  /* Another object is on this item now. */
    MO_LEASE_TAKES_OVER, /* Another item had some of them last. */
    MO_LEASE_IS_REFUSED  /* In strict mode, an object is still on that other item. */
} mo_leasing_t;

/* Gives a lease to an object that was just acquired. If memory runs out, the object gets none. A
 * refusal changes nothing, and sets `*rival`. */
mo_leasing_t mo_lease_take(const mo_memory_t *memory, mo_planned_item_t item, bool is_strict,
                           mo_planned_item_t *rival);

/* Forgets the leases in a storage that is about to go. */
void mo_leases_end(const mo_storage_t *storage);

mo_lease_t *mo_lease_share(mo_lease_t *lease);
void mo_lease_drop(mo_lease_t *lease);

/* The checker. */

/* Looks for mistakes before a use. A call that returns no status passes `fails` as false, which
 * leaves mo_last_error alone. */
mo_status_t mo_check_use(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                         const void *caller, bool fails);

/* Reports that the object was acquired as `item` while `rival` is held, and fails. */
mo_status_t mo_report_overlap(const mo_memory_t *memory, mo_planned_item_t item,
                              mo_planned_item_t rival, const void *caller);

/* The first call starts checking an object that has got a buffer. The second follows if the object
 * is a view of `parent`. */
void mo_check_from_now(const mo_memory_t *memory);
void mo_check_as_view(const mo_memory_t *memory, const mo_record_t *parent);

/* Lists every holder that is still alive on standard error. */
void mo_report_leaks(void);

#endif
