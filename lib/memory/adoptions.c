#include "memory/adoptions.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

static int compare_parts(const void *left, const void *right) {
    return mo_range_compare(((const mo_adoption_t *)left)->bytes,
                            ((const mo_adoption_t *)right)->bytes);
}

static mo_adoption_t *part_at(mo_adoptions_t *adoptions, mo_range_t bytes) {
    void *tree = atomic_load(adoptions);
    return mo_os_tree_find(&tree, &(mo_adoption_t){.bytes = bytes}, compare_parts);
}

mo_status_t mo_adoptions_reserve(mo_adoption_t **out, mo_adoptions_t *adoptions,
                                 const mo_adoption_t *wanted, mo_range_t tensor) {
    mo_adoption_t *adoption = malloc(sizeof *adoption);
    if (!adoption)
        return MO_NO_MEMORY_FOR("an adoption");
    *adoption = *wanted;
    mo_lock(MO_LOCK_ADOPTIONS);
    if (part_at(adoptions, adoption->bytes))
        adoption->bytes = tensor;
    void *tree = atomic_load(adoptions);
    const void *found = mo_os_tree_add(&tree, adoption, compare_parts);
    atomic_store(adoptions, tree);
    mo_unlock(MO_LOCK_ADOPTIONS);
    if (found == adoption) {
        *out = adoption;
        return MO_OK;
    }
    free(adoption);
    return found ? MO_INVALID("handle %p has bytes that this object or one of its views has "
                              "adopted; adopting them again would free them twice",
                              wanted->buffer.handle)
                 : MO_NO_MEMORY_FOR("an adoption");
}

void mo_adoptions_confirm(mo_adoption_t *adoption) {
    mo_lock(MO_LOCK_ADOPTIONS);
    adoption->confirmed = true;
    mo_unlock(MO_LOCK_ADOPTIONS);
}

void mo_adoptions_withdraw(mo_adoptions_t *adoptions, mo_adoption_t *adoption) {
    mo_lock(MO_LOCK_ADOPTIONS);
    void *tree = atomic_load(adoptions);
    mo_os_tree_remove(&tree, adoption, compare_parts);
    atomic_store(adoptions, tree);
    mo_unlock(MO_LOCK_ADOPTIONS);
    mo_claim_drop(&adoption->claim);
    free(adoption);
}

bool mo_adoptions_find(mo_adoptions_t *adoptions, mo_range_t bytes, mo_adoption_t *found) {
    if (!mo_adoptions_any(adoptions))
        return false;
    mo_lock(MO_LOCK_ADOPTIONS);
    const mo_adoption_t *adoption = part_at(adoptions, bytes);
    const bool confirmed = adoption && adoption->confirmed;
    if (confirmed)
        *found = *adoption;
    mo_unlock(MO_LOCK_ADOPTIONS);
    return confirmed;
}

bool mo_adoptions_take(mo_adoptions_t *adoptions, mo_range_t bytes, mo_buffer_t *buffer) {
    mo_adoption_t *adoption = part_at(adoptions, bytes);
    if (!adoption)
        return false;
    *buffer = adoption->buffer;
    mo_adoptions_withdraw(adoptions, adoption);
    return true;
}

void mo_adoptions_release(mo_adoptions_t *adoptions) {
    for (mo_buffer_t buffer; mo_adoptions_take(adoptions, (mo_range_t){0, UINTPTR_MAX}, &buffer);)
        mo_buffer_release(&buffer);
}
