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

static void *current; /* This tree holds the leases that have not been taken over. */

static int compare_leases(const void *left, const void *right) {
    const mo_lease_t *a = left, *b = right;
    if (a->space != b->space)
        return (uintptr_t)a->space < (uintptr_t)b->space ? -1 : 1;
    return mo_range_compare(a->bytes, b->bytes);
}

static mo_lease_t *take_over(mo_lease_t *fresh, mo_record_t *record) {
    for (mo_lease_t *old; (old = mo_os_tree_find(&current, fresh, compare_leases));) {
        if (old->item.index == fresh->item.index) {
            old->references++;
            return old;
        }
        mo_os_tree_remove(&current, old, compare_leases);
        old->successor = fresh->item;
        atomic_store(&old->taken_by, mo_record_pin(record));
    }
    return mo_os_tree_add(&current, fresh, compare_leases);
}

void mo_lease_take(const mo_memory_t *memory, mo_planned_item_t item) {
    const uintptr_t first = mo_place_address(&memory->binding.place);
    mo_lease_t *fresh = memory->binding.capacity ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return;
    *fresh = (mo_lease_t){
        1, memory->binding.storage, {first, first + memory->binding.capacity - 1}, .item = item};
    mo_lock(MO_LOCK_TRACKING);
    memory->record->lease = take_over(fresh, memory->record);
    mo_unlock(MO_LOCK_TRACKING);
    if (memory->record->lease != fresh)
        free(fresh);
}

mo_lease_t *mo_lease_share(mo_lease_t *lease) {
    mo_lock(MO_LOCK_TRACKING);
    lease->references++;
    mo_unlock(MO_LOCK_TRACKING);
    return lease;
}

void mo_lease_drop(mo_lease_t *lease) {
    mo_lock(MO_LOCK_TRACKING);
    const bool last = --lease->references == 0;
    if (last && !lease->taken_by)
        mo_os_tree_remove(&current, lease, compare_leases);
    mo_unlock(MO_LOCK_TRACKING);
    if (last) {
        mo_record_unpin(lease->taken_by);
        free(lease);
    }
}
