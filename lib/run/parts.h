/* Jobs on a part of a tensor, or on a buffer that stands for one. */
#ifndef MO_RUN_PARTS_H
#define MO_RUN_PARTS_H

#include "memory/object.h"
#include "plan/job.h"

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

/* Calls `visit` for each run of blocks of a job on the host in which both sides have whole rows. */
typedef void (*mo_run_visitor_t)(uint8_t *dst, const uint8_t *src, ptrdiff_t elements,
                                 const void *context);
void mo_visit_runs(mo_part_t dst, mo_part_t src, const int64_t *dims, mo_run_visitor_t visit,
                   const void *context);

#endif
