/* What a stream's queued work holds, until the work is known to be done. */
#ifndef MO_DEVICE_HELD_H
#define MO_DEVICE_HELD_H

#include "base/refcount.h"

#include <memobj/device.h>

enum { MO_MOST_HELD_AT_ONCE = 8 };

/* As `most_bytes`, this lifts both limits, for a stream that cannot wait. */
#define MO_HOLD_ANY_AMOUNT UINT64_MAX

typedef struct {
    /* Releasing this buffer drops the reference. Its capacity is the number of bytes held. */
    mo_buffer_t reference;
    mo_refcount_t *references; /* The count of all references to the storage, this one included. */
    uint64_t work;             /* The number of the last work that uses the storage. */
} mo_held_t;

/* The list changes under MO_LOCK_STREAMS, which each call takes. A zeroed list is empty. */
typedef struct {
    mo_held_t *entries;
    int count, room;
    uint64_t last_work;
} mo_held_list_t;

/* Takes over the references that the list does not have yet, and clears them in `held`. Returns
 * false and takes none if the stream should wait instead, because the list is too long or is all
 * that keeps more than `most_bytes` alive. */
bool mo_held_add(mo_held_list_t *list, mo_held_t *held, int count, uint64_t most_bytes);

/* Returns the number of the latest work, or 0 if nothing is held. */
uint64_t mo_held_last_work(mo_held_list_t *list);

/* Drops the references that no work after `work` uses. Callbacks run with no lock held. */
void mo_held_let_go(mo_held_list_t *list, uint64_t work);

#endif
