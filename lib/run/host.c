#include "run/host.h"

#include "base/compiler.h"
#include "device/stream.h"
#include "nest/nest.h"
#include "plan/boxes.h"
#include "run/recent.h"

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

void mo_job_run_on_host(const mo_job_t *job, mo_passes_t ready, uint8_t *dst, const uint8_t *src,
                        const mo_stream_t *stream) {
    const size_t bytes = MO_MAX(mo_job_bytes(job, MO_DST), mo_job_bytes(job, MO_SRC));
    task_t whole = {
        {job, dst, src, NULL}, ready, .tasks = stream ? mo_stream_task_count(stream, bytes) : 1};
    if (job->window) {
        whole.operands.dst += job->window->skipped[MO_DST];
        whole.operands.src += job->window->skipped[MO_SRC];
    }
    mo_stream_run(stream, whole.tasks, run_task, &whole);
}
