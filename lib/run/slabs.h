/* Workers: a buffer for each of the stream's threads that takes slabs. */
#ifndef MO_RUN_SLABS_H
#define MO_RUN_SLABS_H

#include "memory/object.h"
#include "plan/grid.h"
#include "plan/job.h"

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

/* Jobs on a part of a tensor, or on a buffer that stands for one. */

typedef struct {
    const mo_desc_t *desc;
    mo_place_t place;
    const int64_t *start; /* NULL for the origin */
} mo_part_t;

static inline mo_part_t mo_part_of(const mo_memory_t *memory, const int64_t *start) {
    return (mo_part_t){memory->desc, memory->binding.place, start};
}

/* Dense in the order of `like`, or row-major if that is a block type. It fills `desc`. */
mo_part_t mo_part_in_buffer(mo_desc_t *desc, void *buffer, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims);

typedef struct {
    mo_job_t job;
    mo_window_t window;
    mo_place_t places[2];
} mo_part_job_t;

/* The parts hold `dims`, and keep apart. */
void mo_part_job_init(mo_part_job_t *part, mo_part_t dst, mo_part_t src, const int64_t *dims);

/* It is done on return, on this thread, and fails only on a device. */
mo_status_t mo_part_job_run(const mo_part_job_t *part, mo_stream_t *stream);

/* In the job's terms. */
enum { MO_COPY_SATURATING = 1, MO_COPY_FAR = 2 };

/* Both of the above. */
mo_status_t mo_copy_part(mo_part_t dst, mo_part_t src, const int64_t *dims, unsigned how,
                         mo_stream_t *stream);

/* The same between parts of one block type. */
mo_status_t mo_copy_blocks(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_stream_t *stream);

/* Calls `visit` for each run of blocks of a job on the host in which both operands have whole rows.
 */
typedef void (*mo_run_visitor_t)(uint8_t *dst, const uint8_t *src, ptrdiff_t elements,
                                 const void *context);
void mo_visit_runs(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_run_visitor_t visit,
                   const void *context);

/* Reorders from and to ggml's block types. */

/* It is done on return, and does not pad. */
mo_status_t mo_run_block_types(const mo_job_t *job, mo_place_t dst, mo_place_t src,
                               mo_stream_t *stream);

/* Slabs of whole blocks that fit a worker. `blocks` is of a block type. `dims` may be NULL. */
void mo_grid_of_blocks(mo_grid_t *grid, const mo_desc_t *blocks, const mo_desc_t *other,
                       const int64_t *dims, int64_t capacity);

#endif
