/* Changing dims within the room of a buffer, in time proportional to the part that changes. */
#ifndef MO_TENSOR_IN_PLACE_H
#define MO_TENSOR_IN_PLACE_H

#include "memory/memory.h"

mo_status_t mo_set_dims_in_place(mo_memory_t *memory, const int64_t *dims, unsigned flags,
                                 mo_stream_t *stream, const void *caller);

#endif
