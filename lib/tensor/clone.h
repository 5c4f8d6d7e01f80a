/* Making new objects that are like another: its copies, and temporaries. */
#ifndef MO_TENSOR_CLONE_H
#define MO_TENSOR_CLONE_H

#include "memory/memory.h"

/* Makes a dense object with the layout, the types and any grouping of `like`. It is not padded.
 * NULL `dims` are those of `like`. */
mo_status_t mo_create_like(mo_memory_t **out, const mo_memory_t *like, const int64_t *dims,
                           mo_device_t *device, const void *caller);

/* Makes a temporary with no blocks, halo or scales, whose dims are in the order of those of `like`.
 */
mo_status_t mo_create_plain(mo_memory_t **out, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims, mo_device_t *device);

/* Does the work of mo_memory_clone. */
mo_status_t mo_clone(mo_memory_t **out, const mo_memory_t *memory, mo_device_t *device,
                     mo_stream_t *stream, const void *caller);

#endif
