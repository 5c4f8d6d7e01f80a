#include "device/held.h"

#include "base/lock.h"

#include <stdlib.h>

enum { MAX_HELD = 256, FIRST_ROOM = MO_MOST_HELD_AT_ONCE, DROPPED_AT_ONCE = 16 };

static bool make_room(mo_held_list_t *list, int more) {
    MO_ASSERT(more <= FIRST_ROOM);
    if (list->count + more <= list->room)
        return true;
    const int room = MO_MAX(2 * list->room, FIRST_ROOM);
    mo_held_t *entries = realloc(list->entries, (size_t)room * sizeof *entries);
    if (!entries)
        return false;
    list->entries = entries;
    list->room = room;
    return true;
}

static uint64_t bytes_held_alone(const mo_held_list_t *list) {
    uint64_t bytes = 0;
    for (int i = 0; i < list->count; i++)
        if (mo_refcount_is_sole(list->entries[i].references))
            bytes += list->entries[i].reference.capacity;
    return bytes;
}

bool mo_held_add(mo_held_list_t *list, mo_held_t *held, int count, uint64_t most_bytes) {
    mo_lock(MO_LOCK_STREAMS);
    const bool fits = (most_bytes == MO_HOLD_ANY_AMOUNT ||
                       (list->count + count <= MAX_HELD && bytes_held_alone(list) <= most_bytes)) &&
                      make_room(list, count);
    list->last_work++;
    for (int i = 0; fits && i < count; i++) {
        int at = 0;
        while (at < list->count && list->entries[at].references != held[i].references)
            at++;
        if (at == list->count) {
            list->entries[list->count++] = held[i];
            held[i] = (mo_held_t){0};
        }
        list->entries[at].work = list->last_work;
    }
    mo_unlock(MO_LOCK_STREAMS);
    return fits;
}

uint64_t mo_held_last_work(mo_held_list_t *list) {
    mo_lock(MO_LOCK_STREAMS);
    const uint64_t work = list->count ? list->last_work : 0;
    mo_unlock(MO_LOCK_STREAMS);
    return work;
}

void mo_held_let_go(mo_held_list_t *list, uint64_t work) {
    for (int count = DROPPED_AT_ONCE; work && count == DROPPED_AT_ONCE;) {
        mo_buffer_t done[DROPPED_AT_ONCE];
        count = 0;
        mo_lock(MO_LOCK_STREAMS);
        for (int at = list->count - 1; at >= 0 && count < DROPPED_AT_ONCE; at--)
            if (list->entries[at].work <= work) {
                done[count++] = list->entries[at].reference;
                list->entries[at] = list->entries[--list->count];
            }
        mo_unlock(MO_LOCK_STREAMS);
        for (int i = 0; i < count; i++)
            mo_buffer_release(&done[i]);
    }
}
