/* What growth needs of a pool. */
#ifndef MO_ALLOC_POOL_H
#define MO_ALLOC_POOL_H

#include <memobj/pool.h>

/* The pool that the object's buffer came from, or NULL. It lives at least as long as that buffer.
 */
mo_pool_t *mo_pool_of(const mo_memory_t *memory);

/* mo_pool_acquire, for a call that has checked its arguments. */
mo_status_t mo_pool_acquire_for(mo_memory_t **out, mo_pool_t *pool, const mo_desc_t *desc,
                                unsigned flags, const void *caller);

#endif
