#include "memory/adoptions.h"
#include "memory/claims.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

struct mo_claim {
    const mo_device_t *device;
    mo_range_t bytes;
    mo_desc_t *desc;
    const void *origin;
};

static void *claims; /* a tree, under MO_LOCK_TRACKING */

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

mo_status_t mo_claim_create(mo_claim_t **out, const mo_device_t *device, const void *handle,
                            const mo_desc_t *desc, const void *origin) {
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
