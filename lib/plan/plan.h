/* A plan is a job worked out for one executor. It is a value: a string of records with no pointers
 * between them, which can be kept, copied and run any number of times by any number of threads.
 *
 * For the host, the records are passes (pass.h). For a device's kernel, they are drawn nests,
 * which are nests written as the kernel's arguments (launch/batch.h). Every record starts with its
 * size. */
#ifndef MO_PLAN_PLAN_H
#define MO_PLAN_PLAN_H

#include "launch/batch.h"
#include "plan/job.h"

typedef struct {
    uint8_t *records;
    size_t size;
} mo_plan_t;

/* Gives the record after `record`, or the first for NULL. Gives NULL after the last. */
static inline const void *mo_plan_next(mo_plan_t plan, const void *record) {
    const size_t at =
        record ? (size_t)((const uint8_t *)record - plan.records) + *(const size_t *)record : 0;
    return at < plan.size ? plan.records + at : NULL;
}

/* What a plan depends on, beside its job. All zeros means the host. */
typedef struct {
    bool is_kernel;
    uint8_t op;              /* MO_OP_MOVE, MO_OP_QUANTIZE or MO_OP_MEASURE */
    bool is_general;         /* a fitted variant of the kernel is not to be had */
    uint8_t misalignment[2]; /* each tensor's address, modulo MO_VECTOR_BYTES */
} mo_target_t;

/* An executor takes a plan through this function. A plan that is too large to keep comes a few
 * records at a time. */
typedef mo_status_t (*mo_plan_consumer_t)(mo_plan_t plan, void *context);

/* Runs the plan that the job has kept for this target or, failing that, a recent one. Failing that
 * too, it works the plan out and remembers it. It allocates nothing, and waits for no other thread.
 */
mo_status_t mo_run_planned(const mo_job_t *job, mo_target_t target, mo_plan_consumer_t execute,
                           void *context);

enum { MO_MOST_SCALE_TABLES = 16 };

/* The plans that a mo_reorder_plan_t keeps for its job: one for the host, and one for a kernel on
 * aligned buffers. Either is empty if it would be too large. */
typedef struct mo_kept_plans {
    mo_target_t targets[2];
    mo_plan_t plans[2];
    /* The job's scales on each device that it has run on. The plan's owner releases them. */
    _Atomic(mo_memory_t *) scale_tables[MO_MOST_SCALE_TABLES];
} mo_kept_plans_t;

/* Drop them afterwards, even on failure. */
mo_status_t mo_keep_plans(mo_kept_plans_t *kept, const mo_job_t *job);
void mo_drop_plans(mo_kept_plans_t *kept);

/* Adds records to a plan on the heap, which starts empty. MO_OVERFLOW, with no message, if the plan
 * would be too large to keep. */
mo_status_t mo_plan_append(mo_plan_t *plan, mo_plan_t more);

/* Appends the passes of a job. */
mo_status_t mo_plan_for_host(mo_plan_t *plan, const mo_job_t *job);

/* Where an operand of a pass lies. mo_plan_by_images says what an image is. */
typedef enum { MO_IN_TENSOR, MO_IN_DST_IMAGE, MO_IN_SRC_IMAGE } mo_array_t;

/* A draft is a plan that is being written. Whenever it is full, `execute` takes its records. */
typedef struct {
    mo_plan_t plan;
    size_t capacity; /* may be 0, so that each record is executed as it comes */
    mo_plan_consumer_t execute;
    void *context;
    bool has_overflowed;
    mo_array_t arrays[2]; /* by operand, for the passes that are being added */
} mo_plan_draft_t;

/* Executes the records that the draft holds, and empties it. */
static inline mo_status_t mo_plan_hand_over(mo_plan_draft_t *draft) {
    const mo_plan_t plan = draft->plan;
    draft->plan.size = 0;
    return plan.size ? draft->execute(plan, draft->context) : MO_OK;
}

static inline mo_status_t mo_plan_add(mo_plan_draft_t *draft, const void *record) {
    const size_t size = *(const size_t *)record;
    if (size > draft->capacity - draft->plan.size) {
        draft->has_overflowed = true;
        MO_TRY(mo_plan_hand_over(draft));
    }
    if (size > draft->capacity)
        return draft->execute((mo_plan_t){(uint8_t *)record, size}, draft->context);
    memcpy(draft->plan.records + draft->plan.size, record, size);
    draft->plan.size += size;
    return MO_OK;
}

/* Adds the passes of one box, which it may change. */
mo_status_t mo_plan_passes(mo_plan_draft_t *draft, const mo_job_t *job, mo_nest_t *box);

/* Odd dims and blocks cut a tensor of nibbles into short runs, which are slow to unpack and to
 * pack. So a small one is unpacked whole into an image, which has its layout but a byte for each
 * element. The boxes then work on images, and the destination's is packed whole at the end. Images
 * lie in scratch, so all of the plan must run on one thread and in one area. */
enum { MO_IMAGE_BYTES = 96 << 10 };

bool mo_job_wants_images(const mo_job_t *job);
mo_status_t mo_plan_by_images(mo_plan_draft_t *draft, const mo_job_t *job);

/* Adds the passes of all of a job's boxes. */
mo_status_t mo_plan_boxes(mo_plan_draft_t *draft, const mo_job_t *job);

/* The type that a device's kernel sees for an operand. */
mo_dtype_t mo_type_for_kernel(const mo_job_t *job, int operand);

/* Draws a job and its padding for the kernel. With `rows`, the job is one row. */
mo_status_t mo_draw_job(const mo_job_t *job, mo_target_t target, const mo_row_loop_t *rows,
                        mo_drawn_visitor_t visit, void *context);

#endif
