/* Work that takes several stages with a buffer between them, such as measuring groups and then
 * scaling them, goes a slab at a time (plan/grid.h). Each stage is an ordinary job between a
 * part of a tensor and a worker's buffer. */
#ifndef MO_RUN_SLABS_H
#define MO_RUN_SLABS_H

#include "plan/grid.h"
#include "run/run.h"

/* A worker is one thread's buffers, each of which is sized for a slab of the workers' capacity. */
typedef struct {
    mo_scratch_t *scratch; /* the area that holds them, or NULL if they are from malloc */
    mo_stream_t *stream;
    float *values;  /* 4 bytes for each element */
    uint8_t *codes; /* 1 byte for each */
    uint8_t *spare; /* MO_SPARE_BYTES for each, and a cache line more */
    /* Room to describe the first two. The deepest calls have no stack to spare for that. */
    mo_desc_t *values_desc, *codes_desc;
} mo_worker_t;

enum { MO_SPARE_BYTES = 2 };

typedef struct {
    mo_stream_t *stream;
    int64_t capacity; /* the most elements in a slab */
    unsigned far;     /* MO_COPY_FAR if the job is too large for the cache, and otherwise 0 */
    int count;
    mo_scratch_t *areas; /* a list with one for each worker, if all tensors are on the host */
    void *allocated;     /* otherwise, the buffers of the only worker */
} mo_workers_t;

/* Waits for the stream, and takes as many workers as a job of `bytes` is worth, but at least one.
 * On the host their buffers are scratch, which cannot run out. Slabs that cross to a device are
 * larger, because each costs a round trip. */
mo_status_t mo_workers_take(mo_workers_t *workers, size_t bytes, bool on_host, mo_stream_t *stream);
void mo_workers_return(const mo_workers_t *workers);

mo_worker_t mo_worker(const mo_workers_t *workers, int index);

/* Work that is shared among several workers must not fail, because their statuses are dropped. */
typedef mo_status_t (*mo_slab_work_t)(const mo_slab_t *slab, const mo_worker_t *worker,
                                      void *context);

/* Does the grid's slabs on this thread, and stops at a failure. */
mo_status_t mo_work_alone(const mo_grid_t *grid, mo_worker_t worker, mo_slab_work_t work,
                          void *context);

/* Shares them among the workers if `shared`, and otherwise gives them to the first. */
mo_status_t mo_work_on_slabs(const mo_grid_t *grid, const mo_workers_t *workers, bool shared,
                             mo_slab_work_t work, void *context);

/* A part is where a slab lies: in a tensor from some index on, or in a buffer. */
typedef struct {
    const mo_desc_t *desc;
    mo_place_t place;
    const int64_t *start; /* NULL for the origin */
} mo_part_t;

static inline mo_part_t mo_part_of(const mo_memory_t *memory, const int64_t *start) {
    return (mo_part_t){memory->desc, memory->binding.place, start};
}

/* Describes a dense buffer in `desc`. Its dims are in the order of `like`, or row-major if that is
 * of a block type. */
mo_part_t mo_part_in_buffer(mo_desc_t *desc, void *buffer, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims);

/* A job between two parts, which hold `dims` and do not overlap. */
typedef struct {
    mo_job_t job;
    mo_region_t region;
    mo_place_t places[2];
} mo_part_job_t;

void mo_part_job_init(mo_part_job_t *part, mo_part_t dst, mo_part_t src, const int64_t *dims);

/* Runs one on this thread. It is done on return. */
mo_status_t mo_part_job_run(const mo_part_job_t *part, const mo_worker_t *worker);

enum {
    MO_COPY_SATURATING = 1,
    MO_COPY_FAR = 2 /* one of the parts is in main memory, so prefetching pays */
};

/* Converts between any two parts, and is done on return. With a block type it may use the worker's
 * `spare`, and unless the other part is rows of f32 on the host, its other buffers too. */
mo_status_t mo_copy_part(const mo_worker_t *worker, mo_part_t dst, mo_part_t src,
                         const int64_t *dims, unsigned how);

/* Runs a job from or to a block type that is on a device, or whose blocks its boxes would cut. It
 * is done on return, and does not pad. */
mo_status_t mo_run_block_types(const mo_job_t *job, mo_place_t dst, mo_place_t src,
                               mo_stream_t *stream);

#endif
