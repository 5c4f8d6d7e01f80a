/* Giving an object a buffer that the library allocates. Flags are already checked. */
#ifndef MO_MEMORY_OWNED_H
#define MO_MEMORY_OWNED_H

#include "memory/memory.h"

/* Pads a new storage for `desc` and binds it. The reference is taken even on failure. */
mo_status_t mo_memory_bind_owned(mo_memory_t *memory, const mo_desc_t *desc, mo_storage_t *storage,
                                 unsigned flags);

mo_status_t mo_memory_create_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                 unsigned flags, const void *caller);

#endif
