/* The executors, which run a job on buffers: on the host, by a device's kernel, or by a driver's
 * copies and staging. Arrays of two are by operand. */
#ifndef MO_RUN_RUN_H
#define MO_RUN_RUN_H

#include "launch/batch.h"
#include "memory/memory.h"
#include "plan/plan.h"
#include "run/scratch.h"

/* Runs a job in host memory. It leaves the padding, but for the boxes' own
 * zeros. With `scratch`, it runs on this thread in that area. Otherwise it takes areas of its own,
 * and uses the threads of any `stream`. */
void mo_run_on_host(const mo_job_t *job, uint8_t *dst, const uint8_t *src, mo_scratch_t *scratch,
                    const mo_stream_t *stream);

/* Runs a plan that is not empty, on this thread. The pointers are past what its region skips, and
 * `scratch` may be NULL. */
void mo_run_plan_on_host(mo_plan_t plan, const mo_conversion_t *conversion, uint8_t *dst,
                         const uint8_t *src, mo_scratch_t *scratch);

/* The same, for a caller that has entered the default floating-point mode. */
void mo_run_plan_in_default_mode(mo_plan_t plan, const mo_conversion_t *conversion, uint8_t *dst,
                                 const uint8_t *src, mo_scratch_t *scratch);

/* Runs a job for each row, on this thread. Where two rows have one destination, the later wins. */
void mo_run_on_rows(const mo_job_t *job, uint8_t *dst, const uint8_t *src,
                    const mo_row_list_t *rows, mo_scratch_t *scratch);

/* Runs one box of a job, on this thread. The box counts from `dst` and `src`. */
void mo_run_box_on_host(const mo_job_t *job, mo_nest_t *box, uint8_t *dst, const uint8_t *src);

/* The device that does the work between two places. */
static inline mo_device_t *mo_transfer_device(const mo_place_t places[2]) {
    return places[mo_device_is_host(places[MO_DST].device) ? MO_SRC : MO_DST].device;
}

/* Queues a job between element types on that device, and its padding. The caller joins the stream
 * first, and submits afterwards. */
mo_status_t mo_queue_transfer(const mo_job_t *job, const mo_place_t places[2], mo_stream_t *stream);

/* The same without the kernel. `places` are past what the job's region skips. */
mo_status_t mo_copy_or_stage(const mo_job_t *job, const mo_place_t places[2], mo_stream_t *stream);

/* Whether both tensors are the same dense run of bytes, padding and all. */
static inline bool mo_job_is_one_run(const mo_job_t *job) {
    const mo_desc_t *desc = job->dst;
    return !job->region && desc->size && mo_job_copies_bits(job) && desc->dense &&
           !desc->shape.keeps_spare && mo_desc_equal(desc, job->src);
}

/* False if there is nothing to do, or if one of the driver's copies does it all. */
static inline bool mo_job_wants_kernel(const mo_job_t *job) {
    return job->dst->size && (!mo_job_is_one_run(job) || job->dst->padding_size);
}

/* A table of scales and zero points, laid out as launch/arguments_code.h says. */
typedef struct {
    mo_place_t place;
    int64_t count; /* of groups */
    bool has_zero_points;
} mo_scale_table_t;

/* The kernel counts a table's words in 32 bits. */
enum { MO_MAX_TABLE_GROUPS = 1 << 28 };

static inline mo_place_t mo_table_array(const mo_scale_table_t *table, int array) {
    return mo_place_advance(table->place, (size_t)(MO_FIRST_ARRAY_WORD + array * table->count) *
                                              sizeof(uint32_t));
}

/* Makes a buffer with room for the first `arrays` of a table. */
mo_status_t mo_create_table_buffer(mo_memory_t **out, mo_device_t *device, int arrays,
                                   int64_t count);

/* The indices of a gather or a scatter, and how they pick rows. */
typedef struct {
    mo_row_loop_t loop;
    mo_launch_rows_t rows;
    /* If this is not NULL, it gives the indices, which then travel among the kernel's arguments. */
    int64_t (*index_at)(const void *context, int64_t position);
    const void *context;
} mo_picking_t;

/* A job within one device, and all that its kernel needs. Arrays are by the kernel's buffers. */
typedef struct {
    const mo_job_t *job;
    mo_device_t *device;
    void *queue;
    int op;
    bool only_builds; /* Kernels are compiled and launches counted, but nothing is run. */
    /* The tensors' places are past what the job's region skips. */
    mo_place_t places[MO_KERNEL_BUFFERS];
    /* These are for the buffers after the tensors, and are 0 for one that is not used. Without
     * scales, the job has at most one. */
    mo_dtype_t types[MO_KERNEL_BUFFERS];
    int32_t first_scale, first_zero_point;
    mo_rule_t rule;
    const mo_picking_t *picking; /* With this, the job is one row. */
    long launches;               /* a count that the call raises */
} mo_kernel_job_t;

/* Uses two arrays of a table as the scales and the zero points. */
void mo_use_table(mo_kernel_job_t *work, const mo_scale_table_t *table, int first_array);

/* Queues the job as launches of the device's kernel. MO_UNSUPPORTED, with the reason, if the kernel
 * cannot do it. */
mo_status_t mo_launch_job(mo_kernel_job_t *work);

/* The same for a job whose conversion may have scales on the host, which this uploads. */
mo_status_t mo_launch_with_own_scales(mo_kernel_job_t *work, mo_stream_t *stream);

/* Whether two objects overlap, which decides whether a job may run between them. */

/* Whether both lie in host memory, where not even their spans meet, nor the files that they map. */
static inline bool mo_lie_apart_on_host(const mo_memory_t *dst, const mo_memory_t *src) {
    const mo_place_t *to = &dst->binding.place, *from = &src->binding.place;
    const uintptr_t distance = (uintptr_t)to->handle - (uintptr_t)from->handle;
    mo_file_bytes_t bytes;
    return mo_device_is_host(to->device) && mo_device_is_host(from->device) &&
           distance >= src->desc->size && -distance >= dst->desc->size &&
           !mo_file_bytes_of(dst, &bytes);
}

/* It says yes where it cannot tell quickly. */
bool mo_may_share(const mo_memory_t *a, const mo_memory_t *b, mo_sharing_t sharing);

/* Whether writing `dst` would change bytes of `src` that are yet to be read, because both map one
 * file. Their addresses do not show that. `job` may be NULL. */
bool mo_meet_in_file(const mo_job_t *job, const mo_memory_t *dst, const mo_memory_t *src);

/* Fails if the objects may share memory or map the same bytes of a file, and names them by their
 * roles. */
mo_status_t mo_require_apart(const mo_memory_t *written, const char *role, const mo_memory_t *other,
                             const char *other_role);

#endif
