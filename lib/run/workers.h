/* Workers: a buffer for each of the stream's threads that takes slabs. */
#ifndef MO_RUN_WORKERS_H
#define MO_RUN_WORKERS_H

#include "plan/grid.h"

#include <memobj/stream.h>

enum { MO_MAX_WORKERS = 64, MO_SPARE_BYTES = 2 };

typedef struct {
    float *values;  /* `capacity` of them */
    uint8_t *spare; /* MO_SPARE_BYTES for each of those */
    uint8_t *codes; /* and one more */
} mo_worker_t;

typedef struct {
    mo_stream_t *stream;
    int64_t capacity;
    bool far; /* the job is too large for the cache */
    int count;
    uint8_t areas[MO_MAX_WORKERS];
    void *allocated; /* the one worker's buffer, where it has no area */
} mo_workers_t;

/* Slabs that cross to a device are larger, as each costs a round trip. */
int64_t mo_worker_capacity(bool on_host);

/* Waits for the stream, and takes as many as a job of `bytes` is worth, but at least one. They are
 * all taken first, so that nothing is half done for lack of memory. On the host it allocates only
 * while the process's areas are all in use. */
mo_status_t mo_workers_take(mo_workers_t *workers, size_t bytes, bool on_host, mo_stream_t *stream);
void mo_workers_return(const mo_workers_t *workers);

mo_worker_t mo_worker(const mo_workers_t *workers, int index);

/* With several workers it cannot fail, as they are on the host. */
typedef mo_status_t (*mo_slab_work_t)(const mo_slab_t *slab, mo_worker_t worker,
                                      const void *context);

/* Does the slabs on this thread, and stops at a failure. */
mo_status_t mo_work_alone(const mo_grid_t *grid, mo_worker_t worker, mo_slab_work_t work,
                          const void *context);

/* Shares them among the workers if `shared`, and else gives them to the first. */
mo_status_t mo_work_on_slabs(const mo_grid_t *grid, const mo_workers_t *workers, bool shared,
                             mo_slab_work_t work, const void *context);

#endif
