/* The parts of a borrowed buffer that were adopted while views shared it. Any of those views may
 * reach a part's bytes, so its release waits for them all. */
#ifndef MO_MEMORY_ADOPTIONS_H
#define MO_MEMORY_ADOPTIONS_H

#include "memory/claims.h"

typedef struct {
    mo_range_t bytes;
    mo_buffer_t buffer;
    bool read_only;
    bool confirmed; /* until then it only keeps others off its bytes */
    mo_claim_t *claim;
} mo_adoption_t;

/* A tree of parts that never overlap, changed under MO_LOCK_ADOPTIONS. Zero is an empty one. */
typedef _Atomic(void *) mo_adoptions_t;

static inline bool mo_adoptions_any(mo_adoptions_t *adoptions) {
    return atomic_load_explicit(adoptions, memory_order_acquire) != NULL;
}

/* Sets aside all of the buffer or, if its capacity runs into another part, the tensor's bytes. Then
 * it is confirmed or withdrawn. */
mo_status_t mo_adoptions_reserve(mo_adoption_t **out, mo_adoptions_t *adoptions,
                                 const mo_adoption_t *wanted, mo_range_t tensor);
void mo_adoptions_confirm(mo_adoption_t *adoption);

/* It runs no callback. */
void mo_adoptions_withdraw(mo_adoptions_t *adoptions, mo_adoption_t *adoption);

/* Copies a confirmed part that overlaps `bytes`. False if there is none. */
bool mo_adoptions_find(mo_adoptions_t *adoptions, mo_range_t bytes, mo_adoption_t *found);

/* For the last holder: takes out a part that overlaps `bytes`, and gives its buffer. */
bool mo_adoptions_take(mo_adoptions_t *adoptions, mo_range_t bytes, mo_buffer_t *buffer);

/* For the last holder: releases every part. */
void mo_adoptions_release(mo_adoptions_t *adoptions);

#endif
