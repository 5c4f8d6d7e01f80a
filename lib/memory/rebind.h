/* Binding an object to a user's buffer. */
#ifndef MO_MEMORY_REBIND_H
#define MO_MEMORY_REBIND_H

#include "memory/memory.h"

/* Whether the buffer at `place` can hold the tensor. */
mo_status_t mo_check_user_buffer(const mo_desc_t *desc, const mo_place_t *place, size_t capacity,
                                 unsigned flags);

/* Checks the flags and the buffer, which may be NULL, pads it, and binds it. */
mo_status_t mo_memory_bind_user_buffer(mo_memory_t *memory, const mo_buffer_t *buffer,
                                       unsigned flags);

/* Refuses an object that lies past the start of a handle that is no pointer. */
mo_status_t mo_memory_require_no_offset(const mo_memory_t *memory);

#endif
