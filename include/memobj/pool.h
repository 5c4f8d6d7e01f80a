/** @file
 * Pools make memory objects from recycled buffers. A pool is safe from any thread. */
#ifndef MO_POOL_H
#define MO_POOL_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A cache of buffers on one device. */
typedef struct mo_pool mo_pool_t;

/** Set `struct_size` to its sizeof before the call. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    size_t idle_bytes;  /**< in buffers that wait to be reused */
    size_t used_bytes;  /**< in buffers that objects are using */
    uint64_t hits;      /**< requests that reused a buffer */
    uint64_t misses;    /**< requests that allocated a new buffer */
} mo_pool_stats_t;

/** A pool that keeps at most `max_idle_bytes` for reuse, and frees those that have been idle
 * longest to make room. There is no limit on what is out. */
MO_API mo_status_t mo_pool_create(mo_pool_t **out, mo_device_t *device, size_t max_idle_bytes);

/** As mo_memory_create. The buffer goes back when the last holder of its storage goes.
 *
 * A buffer is at most a quarter larger than the request, rounded to 64 bytes. If the device is out
 * of memory, the pool frees its idle buffers and tries again. */
MO_API mo_status_t mo_pool_acquire(mo_memory_t **out, mo_pool_t *pool, const mo_desc_t *desc,
                                   unsigned flags);

/** Frees idle buffers until at most `keep_bytes` are left. */
MO_API void mo_pool_trim(mo_pool_t *pool, size_t keep_bytes);

/** Gives the counts as they are now. */
MO_API mo_status_t mo_pool_get_stats(mo_pool_t *pool, mo_pool_stats_t *stats);

/** Frees the idle buffers. Objects in use stay valid, and free their own buffers. NULL is fine. */
MO_API void mo_pool_release(mo_pool_t *pool);

#ifdef __cplusplus
}
#endif
#endif
