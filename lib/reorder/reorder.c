#include "reorder/reorder.h"

#include "device/stream.h"
#include "memory/pattern.h"
#include "reorder/boxes.h"
#include "reorder/nibbles.h"
#include "reorder/overlap.h"
#include "reorder/recent.h"
#include "reorder/transfer.h"

#include <string.h>

typedef struct {
    mo_operands_t operands;
    mo_passes_t ready;
    int task, tasks;
} task_t;

static bool run_box(mo_nest_t *box, void *context) {
    const task_t *task = context;
    if (task->tasks > 1) {
        /* Two boxes may each hold half of one byte, so all such are left to one task. */
        const bool halves = mo_dtype_is_packed(task->operands.job->conversion.dst) &&
                            !mo_nest_has_whole_bytes(box, MO_DST);
        if (halves ? task->task != 0 : !mo_nest_share(box, task->task, task->tasks))
            return true;
    }
    mo_box_run(box, &task->operands);
    return true;
}

static void run_with_scratch(const mo_scratch_t *scratch, void *context) {
    task_t *task = context;
    task->operands.scratch = scratch;
    if (task->tasks > 1 || scratch->room.tile_bytes < MO_TILE_BYTES)
        mo_visit_boxes(task->operands.job, run_box, task);
    else if (task->ready.count == 0)
        mo_run_remembering(&task->operands);
    else
        for (int i = 0; i < task->ready.count; i++)
            mo_pass_run(&task->ready.passes[i], &task->operands);
}

static void run_task(int index, void *whole) {
    task_t task = *(const task_t *)whole;
    task.task = index;
    mo_with_scratch(run_with_scratch, &task);
}

static mo_status_t run_on_host(const mo_job_t *job, mo_passes_t ready, const mo_memory_t *dst,
                               const mo_memory_t *src, mo_stream_t *stream) {
    MO_TRY(mo_stream_join(stream, &mo_cpu_device));
    const size_t bytes = MO_MAX(mo_job_bytes(job, MO_DST), mo_job_bytes(job, MO_SRC));
    task_t whole = {{job, dst->binding.place.handle, src->binding.place.handle, NULL},
                    ready,
                    .tasks = stream ? mo_stream_task_count(stream, bytes) : 1};
    void *copy = NULL;
    if (mo_meet_in_file(job, dst, src)) {
        if (!(copy = malloc(job->src->size)))
            return MO_NO_MEMORY_FOR("a copy of the source, which the destination maps too");
        whole.operands.src = memcpy(copy, whole.operands.src, job->src->size);
    }
    if (job->window) {
        whole.operands.dst += job->window->skipped[MO_DST];
        whole.operands.src += job->window->skipped[MO_SRC];
    }
    mo_stream_run(stream, whole.tasks, run_task, &whole);
    if (copy)
        free(copy);
    return MO_OK;
}

mo_status_t mo_job_run_apart(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                             const mo_memory_t *src, mo_stream_t *stream) {
    if (!mo_device_is_host(dst->binding.place.device) ||
        !mo_device_is_host(src->binding.place.device))
        return mo_transfer(job, dst, src, stream);
    MO_TRY(run_on_host(job, ready, dst, src, stream));
    return !job->dst->padding_size || mo_boxes_pad(job)
               ? MO_OK
               : mo_memory_write_pattern(dst, NULL, stream);
}

/* Apart, so that its texts are not on the stack of every reorder. */
static MO_COLD mo_status_t refuse_sharing(const mo_job_t *job) {
    return MO_INVALID("source %s and destination %s may share bytes", MO_TEXT_OF(job->src),
                      MO_TEXT_OF(job->dst));
}

mo_status_t mo_job_run(const mo_job_t *job, mo_passes_t ready, mo_memory_t *dst,
                       const mo_memory_t *src, mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    const mo_place_t *to = &dst->binding.place, *from = &src->binding.place;
    if (!mo_may_share_bytes(dst, src))
        return mo_job_run_apart(job, ready, dst, src, stream);
    if (to->handle != from->handle || to->offset != from->offset || !mo_job_is_identity(job))
        return refuse_sharing(job);
    return mo_memory_write_pattern(dst, NULL, stream);
}

mo_status_t mo_reorder(mo_memory_t *dst, const mo_memory_t *src,
                       const mo_reorder_options_t *options, mo_stream_t *stream) {
    MO_REQUIRE(dst);
    MO_REQUIRE(src);
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, options));
    return mo_job_run(&job, (mo_passes_t){0}, dst, src, stream);
}
