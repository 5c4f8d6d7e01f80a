/* Changing dims within the room of a buffer, in time proportional to the part that changes. */
#ifndef MO_TENSOR_IN_PLACE_H
#define MO_TENSOR_IN_PLACE_H

#include "memory/memory.h"

/* This flag of the library's own is like MO_ZERO_DATA, but makes new elements 1. */
enum { MO_ONE_DATA = 1 << 29 };

/* The objects through which a change is written. All of them are made before anything is written,
 * so that a lack of memory loses nothing. */
typedef struct {
    mo_desc_t *desc;      /* The object's new descriptor. */
    mo_memory_t *changed; /* A view with the new dims, or NULL if nothing is to be written. */
    /* Views of the ends of the dims that changed, where the padding may be wrong. */
    mo_memory_t *ends[MO_MAX_RANK];
    /* New elements are set by a copy from `pattern` to `filled`, which is `changed` or, for a block
     * type, a view of its bytes. */
    mo_memory_t *pattern, *filled;
} mo_dims_change_t;

/* `change` starts as all zeros. Drop it afterwards, even on failure. */
mo_status_t mo_dims_change_prepare(mo_dims_change_t *change, const mo_memory_t *memory,
                                   const int64_t *dims, unsigned flags, mo_stream_t *stream,
                                   const void *caller);

/* Writes the new elements and padding, but does not give the object its new descriptor. Only a
 * device can fail. */
mo_status_t mo_dims_change_write(const mo_dims_change_t *change, mo_memory_t *memory,
                                 mo_stream_t *stream);

void mo_dims_change_drop(const mo_dims_change_t *change);

#endif
