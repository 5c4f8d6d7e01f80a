/* Who has which bytes. A claim says that a storage will free them, so that no second storage may. A
 * lease says that an arena's item is using them. */

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "debug/debug.h"

#include <stdlib.h>

struct mo_claim {
    const mo_device_t *device;
    mo_range_t bytes;
    mo_desc_t *desc;
    const void *origin;
};

static void *claims; /* This tree changes under MO_LOCK_TRACKING. */

static int compare_claims(const void *left, const void *right) {
    const mo_claim_t *a = left, *b = right;
    if (a->device != b->device)
        return (uintptr_t)a->device < (uintptr_t)b->device ? -1 : 1;
    return mo_range_compare(a->bytes, b->bytes);
}

static mo_status_t refuse_second_owner(const void *handle, mo_claim_t first) {
    char origin[MO_CALLER_TEXT_SIZE] = "a time before tracking";
    if (first.origin)
        mo_os_describe_caller(first.origin, origin, sizeof origin);
    mo_record_error("buffer %p is adopted twice: it already belongs to %s, created at %s", handle,
                    MO_TEXT_OF(first.desc), origin);
    mo_desc_release(first.desc);
    return MO_INVALID_ARGUMENT;
}

mo_status_t mo_claim_create(mo_claim_t **out, const mo_memory_t *memory, const void *handle,
                            const mo_desc_t *desc) {
    const mo_device_t *device = memory->binding.place.device;
    const void *origin = memory->record ? memory->record->holder.origin : NULL;
    if (!handle)
        return MO_OK;
    mo_claim_t *claim = malloc(sizeof *claim), rival = {0};
    if (!claim)
        return MO_NO_MEMORY_FOR("a tracking record");
    /* Only the tensor's bytes count, since a sub-allocator may quote a generous capacity. */
    *claim =
        (mo_claim_t){device, mo_range_of(device, handle, desc->size), mo_desc_retain(desc), origin};
    mo_lock(MO_LOCK_TRACKING);
    const mo_claim_t *found = mo_os_tree_add(&claims, claim, compare_claims);
    if (found && found != claim) {
        rival = *found;
        mo_desc_retain(rival.desc);
    }
    mo_unlock(MO_LOCK_TRACKING);
    if (found == claim) {
        *out = claim;
        return MO_OK;
    }
    mo_desc_release(claim->desc);
    free(claim);
    return found ? refuse_second_owner(handle, rival) : MO_NO_MEMORY_FOR("a tracking record");
}

void mo_claim_destroy(mo_claim_t *claim) {
    mo_lock(MO_LOCK_TRACKING);
    mo_os_tree_remove(&claims, claim, compare_claims);
    mo_unlock(MO_LOCK_TRACKING);
    mo_desc_release(claim->desc);
    free(claim);
}

static void *leases; /* This tree holds the leases that have not been taken over. */

static int compare_leases(const void *left, const void *right) {
    const mo_lease_t *a = left, *b = right;
    if (a->space != b->space)
        return (uintptr_t)a->space < (uintptr_t)b->space ? -1 : 1;
    return mo_range_compare(a->bytes, b->bytes);
}

/* Finds a lease on another item that an object still holds. The tree gives any one lease that
 * overlaps a range, so the search goes on to each side of it. */
static const mo_lease_t *find_held_rival(const mo_lease_t *fresh, mo_range_t bytes) {
    for (;;) {
        const mo_lease_t *old = mo_os_tree_find(
            &leases, &(mo_lease_t){.space = fresh->space, .bytes = bytes}, compare_leases);
        if (!old || (old->references && old->item.index != fresh->item.index))
            return old;
        const mo_lease_t *rival =
            old->bytes.first > bytes.first
                ? find_held_rival(fresh, (mo_range_t){bytes.first, old->bytes.first - 1})
                : NULL;
        if (rival || old->bytes.last >= bytes.last)
            return rival;
        bytes.first = old->bytes.last + 1;
    }
}

/* Remembers that bytes which no item has now still hold an earlier item's data. */
static void add_leftover(const void *space, uintptr_t first, uintptr_t last) {
    mo_lease_t *leftover = malloc(sizeof *leftover);
    if (!leftover)
        return;
    *leftover = (mo_lease_t){0, space, {first, last}, .item.index = SIZE_MAX};
    if (mo_os_tree_add(&leases, leftover, compare_leases) != leftover)
        free(leftover);
}

static mo_leasing_t take_over(mo_lease_t *fresh, mo_record_t *record) {
    mo_leasing_t leasing = MO_LEASE_IS_NEW;
    for (mo_lease_t *old; (old = mo_os_tree_find(&leases, fresh, compare_leases));) {
        if (old->item.index == fresh->item.index) {
            record->lease = old;
            return old->references++ ? MO_LEASE_IS_SHARED : MO_LEASE_IS_RENEWED;
        }
        leasing = MO_LEASE_TAKES_OVER;
        mo_os_tree_remove(&leases, old, compare_leases);
        if (old->bytes.first < fresh->bytes.first)
            add_leftover(old->space, old->bytes.first, fresh->bytes.first - 1);
        if (old->bytes.last > fresh->bytes.last)
            add_leftover(old->space, fresh->bytes.last + 1, old->bytes.last);
        old->successor = fresh->item;
        if (old->references)
            atomic_store(&old->taken_by, mo_record_pin(record));
        else
            free(old);
    }
    record->lease = mo_os_tree_add(&leases, fresh, compare_leases);
    return leasing;
}

mo_leasing_t mo_lease_take(const mo_memory_t *memory, mo_planned_item_t item, bool is_strict,
                           mo_planned_item_t *rival) {
    const uintptr_t first = mo_place_address(&memory->binding.place);
    mo_storage_t *storage = memory->record->holder.storage;
    mo_lease_t *fresh = memory->binding.capacity && storage ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return MO_LEASE_IS_SHARED; /* Nothing is known of the bytes, so they are left alone. */
    *fresh = (mo_lease_t){1, storage, {first, first + memory->binding.capacity - 1}, .item = item};
    storage->watch->has_leases = true;
    mo_lock(MO_LOCK_TRACKING);
    const mo_lease_t *held = is_strict ? find_held_rival(fresh, fresh->bytes) : NULL;
    if (held)
        *rival = held->item;
    const mo_leasing_t leasing = held ? MO_LEASE_IS_REFUSED : take_over(fresh, memory->record);
    mo_unlock(MO_LOCK_TRACKING);
    if (memory->record->lease != fresh)
        free(fresh);
    return leasing;
}

void mo_leases_end(const mo_storage_t *storage) {
    const mo_lease_t all = {.space = storage, .bytes = {0, UINTPTR_MAX}};
    mo_lock(MO_LOCK_TRACKING);
    for (mo_lease_t *old; (old = mo_os_tree_find(&leases, &all, compare_leases));) {
        MO_ASSERT(!old->references);
        mo_os_tree_remove(&leases, old, compare_leases);
        free(old);
    }
    mo_unlock(MO_LOCK_TRACKING);
}

mo_lease_t *mo_lease_share(mo_lease_t *lease) {
    mo_lock(MO_LOCK_TRACKING);
    lease->references++;
    mo_unlock(MO_LOCK_TRACKING);
    return lease;
}

void mo_lease_drop(mo_lease_t *lease) {
    mo_lock(MO_LOCK_TRACKING);
    const bool is_done = --lease->references == 0 && lease->taken_by;
    mo_unlock(MO_LOCK_TRACKING);
    if (is_done) {
        mo_record_unpin(lease->taken_by);
        free(lease);
    }
}
