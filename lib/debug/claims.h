/* While tracking is on, the bytes that some storage will free, so that no second one may. */
#ifndef MO_DEBUG_CLAIMS_H
#define MO_DEBUG_CLAIMS_H

#include "device/device.h"
#include "layout/desc.h"

typedef struct mo_claim mo_claim_t;

/* For the tensor at `handle`, whose object `origin` made; that may be NULL. Refused, naming the
 * first owner, if the bytes are claimed already. */
mo_status_t mo_claim_create(mo_claim_t **out, const mo_device_t *device, const void *handle,
                            const mo_desc_t *desc, const void *origin);

void mo_claim_destroy(mo_claim_t *claim);

static inline void mo_claim_drop(mo_claim_t **claim) {
    if (MO_UNLIKELY(*claim)) {
        mo_claim_destroy(*claim);
        *claim = NULL;
    }
}

#endif
