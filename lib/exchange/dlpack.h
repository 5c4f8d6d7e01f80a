/* What DLPack's import and export share. */
#ifndef MO_EXCHANGE_DLPACK_H
#define MO_EXCHANGE_DLPACK_H

#include "exchange/dlpack_abi.h"
#include "memory/memory.h"

#include <memobj/dlpack.h>

extern const uint8_t mo_dl_codes[MO_DTYPE_END];

/* Each of these is the `release` of a buffer whose context is an imported tensor. */
void mo_dl_release_versioned(void *handle, void *tensor);
void mo_dl_release_legacy(void *handle, void *tensor);

/* Returns the tensor that a storage was imported from, or NULL. */
const mo_dl_tensor_t *mo_dl_tensor_of(const mo_storage_t *storage);

/* These are the deleters of our exports, whose context is a reference to a storage. */
void mo_dl_delete_versioned(mo_dl_versioned_t *self);
void mo_dl_delete_legacy(mo_dl_legacy_t *self);

#endif
