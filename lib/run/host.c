#include "base/compiler.h"
#include "base/fpmode.h"
#include "base/units.h"
#include "device/stream.h"
#include "kernels/convert_rows.h"
#include "kernels/dispatch.h"
#include "nest/nest.h"
#include "plan/job.h"
#include "run/run.h"

#include <string.h>

enum { NEAR_AHEAD = 2048 }; /* bytes that main memory delivers in its latency, and some more */

/* Enough for a row of a transposition and a lane past it, and for a block's tail. */
static const uint8_t zeros[MO_MAX_OFFSETS * sizeof(uint64_t) + MO_LANE];

_Static_assert(sizeof zeros >= (size_t)MO_MAX_ZEROS * MO_MAX_ELEMENT_SIZE,
               "a tail is copied from them");

/* A step, with what it needs while it runs. */
typedef struct {
    const mo_step_t *step;
    union {
        mo_move_t move;
        mo_convert_work_t work;
    };
} stage_t;

typedef struct {
    const mo_pass_t *pass;
    const mo_operands_t *operands;
    const mo_kernels_t *kernels;
    stage_t stages[MO_MAX_STEPS];
} runner_t;

/* The first loop is followed by `gap` entries that are set later. */
static void list_offsets(ptrdiff_t *restrict table, const mo_side_t *operand, ptrdiff_t gap) {
    ptrdiff_t length = 1;
    table[0] = 0;
    for (int s = 0; s < operand->count; s++) {
        const ptrdiff_t stride = operand->loops[s].stride,
                        last = length * (operand->loops[s].count - 1);
        if (length == 1) {
#pragma GCC unroll 8
            for (ptrdiff_t i = 1; i < last; i++)
                table[i] = i * stride;
        }
#pragma GCC unroll 4
        for (ptrdiff_t i = length; length > 1 && i < last; i++)
            table[i] = table[i - length] + stride;
        for (ptrdiff_t i = 0; i < length; i++)
            table[last + i] = table[i] + operand->loops[s].last;
        length += last;
        for (; gap > 0; gap--)
            table[length++] = 0;
    }
}

static void point_rows_at_zeros(const runner_t *runner, const mo_move_step_t *step,
                                const uint8_t *src) {
    ptrdiff_t *src_at = runner->operands->scratch->src_at;
    const ptrdiff_t data = step->src_side.loops[0].count, block = data + step->zeros;
    for (ptrdiff_t first = 0; first < step->move.rows; first += block)
        for (ptrdiff_t y = data; y < block; y++)
            src_at[first + y] = (ptrdiff_t)((uintptr_t)zeros - (uintptr_t)src);
}

static void copy_zeros(const runner_t *runner, const stage_t *stage, uint8_t *dst) {
    const mo_move_t *data = &stage->move;
    const mo_move_step_t *step = &stage->step->moving;
    const mo_nest_loop_t inner = {data->inner.count, {data->inner.stride[MO_DST], 0}},
                         outer = {data->outer.count, {data->outer.stride[MO_DST], 0}};
    mo_move_t move;
    move.width = step->zeros;
    move.inner = step->gathers ? outer : inner;
    move.outer = step->gathers ? (mo_nest_loop_t){1, {0}} : outer;
    move.ahead = (mo_ahead_t){data->ahead.dst, 0};
    runner->kernels->move[MO_MOVE_COPY](dst + (step->gathers ? inner.count : 1) * data->width,
                                        zeros, &move);
}

static void repeat_move(const runner_t *runner, const stage_t *stage, int level, uint8_t *dst,
                        const uint8_t *src) {
    const mo_move_step_t *step = &stage->step->moving;
    if (level >= 0) {
        const mo_nest_loop_t *loop = &stage->step->loops[level];
        for (int64_t i = 0; i < loop->count; i++)
            repeat_move(runner, stage, level - 1, dst + i * loop->stride[MO_DST],
                        src + i * loop->stride[MO_SRC]);
        return;
    }
    if (step->zeros && step->kind == MO_MOVE_TRANSPOSE)
        point_rows_at_zeros(runner, step, src);
    else if (step->zeros)
        copy_zeros(runner, stage, dst);
    runner->kernels->move[step->kind](dst, src, &stage->move);
}

static void repeat_conversion(const stage_t *stage, uint8_t *dst, const uint8_t *src,
                              int64_t at[MO_OPERANDS]) {
    const mo_step_t *step = stage->step;
    int64_t turns[MO_MAX_TILE_LOOPS];
    for (int i = 0; i < step->loop_count; i++)
        turns[i] = 0;
    for (int k = 0; k < MO_OPERANDS; k++)
        at[k] += step->at[k];
    do
        mo_convert_rows(&stage->work, dst, src, at);
    while (mo_advance(at, turns, step->loops, step->loop_count));
}

static void run_tile(runner_t *runner, const int64_t at[MO_OPERANDS], mo_ahead_t ahead) {
    const mo_pass_t *pass = runner->pass;
    const uint8_t *src = runner->operands->src;
    for (int i = 0; i < pass->step_count; i++) {
        stage_t *stage = &runner->stages[i];
        /* NOLINTNEXTLINE(*uninitialized.Assign): each step has its stage */
        const mo_step_t *step = stage->step;
        const bool last = i == pass->step_count - 1;
        int64_t own[] = {last ? at[MO_DST] : 0, i == 0 ? at[MO_SRC] : 0, at[MO_SCALE]};
        uint8_t *dst = last ? runner->operands->dst : runner->operands->scratch->tiles[i];
        *(step->converts ? &stage->work.ahead : &stage->move.ahead) =
            (mo_ahead_t){last ? ahead.dst : 0, i == 0 ? ahead.src : 0};
        if (step->converts)
            repeat_conversion(stage, dst, src, own);
        else
            repeat_move(runner, stage, step->loop_count - 1,
                        dst + mo_byte_of(pass->dst, own[MO_DST]) + step->at[MO_DST],
                        src + mo_byte_of(pass->src, own[MO_SRC]) + step->at[MO_SRC]);
        src = dst;
    }
}

static void run_tiles(runner_t *runner) {
    const mo_pass_t *pass = runner->pass;
    int64_t at[MO_OPERANDS], next[MO_OPERANDS], turns[MO_MAX_LOOPS];
    const ptrdiff_t next_part = runner->operands->job->next_part;
    mo_ahead_t ahead = {0, 0};
    if (pass->prefetching == MO_PREFETCH_ALONG_RUNS)
        ahead = (mo_ahead_t){NEAR_AHEAD, NEAR_AHEAD};
    for (int i = 0; i < pass->tiles.count; i++)
        turns[i] = 0;
    memcpy(next, pass->tiles.at, sizeof next);
    for (bool more = true; more;) {
        memcpy(at, next, sizeof at);
        more = mo_advance(next, turns, pass->tiles.loops, pass->tiles.count);
        if (pass->prefetching == MO_PREFETCH_NEXT_TILE)
            ahead = (mo_ahead_t){
                more ? (ptrdiff_t)mo_byte_of(pass->dst, next[MO_DST] - at[MO_DST]) : 0,
                more ? (ptrdiff_t)mo_byte_of(pass->src, next[MO_SRC] - at[MO_SRC]) : 0};
        if (next_part)
            ahead.src = next_part;
        run_tile(runner, at, ahead);
    }
}

static void prepare_conversion(const runner_t *runner, stage_t *stage) {
    const mo_convert_step_t *step = &stage->step->converting;
    const mo_scratch_t *scratch = runner->operands->scratch;
    stage->work = (mo_convert_work_t){
        runner->kernels, step->conversion,           &step->chain,        step->run,
        step->rows,      .buffers = scratch->chunks, scratch->chunk_bytes};
    stage->work.conversion.scales = runner->operands->job->conversion.scales;
    stage->work.conversion.zero_points = runner->operands->job->conversion.zero_points;
}

/* Only one step of a pass is more than a copy, so one pair of tables will do. */
static void prepare_move(const runner_t *runner, stage_t *stage) {
    const mo_move_step_t *step = &stage->step->moving;
    const mo_scratch_t *scratch = runner->operands->scratch;
    stage->move = step->move;
    if (step->kind != MO_MOVE_TRANSPOSE && step->kind != MO_MOVE_SHUFFLE)
        return;
    MO_ASSERT(step->move.rows <= scratch->room.max_side);
    list_offsets(scratch->src_at, &step->src_side, step->zeros);
    list_offsets(scratch->dst_at, &step->dst_side, 0);
    stage->move.src_at = scratch->src_at;
    stage->move.dst_at = scratch->dst_at;
    stage->move.shuffle = &step->shuffle;
}

void mo_pass_run(const mo_pass_t *pass, const mo_operands_t *operands) {
    runner_t runner;
    runner.pass = pass;
    runner.operands = operands;
    runner.kernels = mo_kernels();
    bool converts = false, nontemporal = false;
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = runner.stages[i].step = &pass->steps[i];
        (step->converts ? prepare_conversion : prepare_move)(&runner, &runner.stages[i]);
        converts |= step->converts;
        nontemporal |= !step->converts && step->moving.kind == MO_MOVE_NONTEMPORAL;
    }
    mo_fpmode_t mode;
    if (converts)
        mo_fpmode_enter(&mode);
    run_tiles(&runner);
    if (converts)
        mo_fpmode_leave(&mode);
    if (nontemporal && runner.kernels->fence)
        runner.kernels->fence();
}

static bool run_pass(const mo_pass_t *pass, void *operands) {
    mo_pass_run(pass, operands);
    return true;
}

void mo_box_run(mo_nest_t *box, const mo_operands_t *operands) {
    mo_visit_passes(operands->job, box, operands->scratch->room, run_pass, (void *)operands);
}

enum { ENTRIES = 64, MAX_PASSES = 8 };

/* It belongs to the thread that has set `taken`, for as long as its job runs. */
typedef struct {
    _Alignas(MO_CACHE_LINE) atomic_bool taken;
    int pass_count; /* past MAX_PASSES if they are too many to keep */
    mo_job_key_t key;
    mo_pass_t passes[MAX_PASSES];
} entry_t;

static entry_t entries[ENTRIES];

/* Takes the job's entry, which has no passes if it held another job. NULL if it is in use. */
static MO_NOINLINE entry_t *take_entry(const mo_operands_t *operands) {
    mo_job_key_t key;
    mo_job_key(operands->job, &key);
    uint64_t sum = (uintptr_t)operands->scratch->chunks; /* so threads keep to their own */
    for (size_t i = 0; i < key.length; i++)
        sum = sum * 3 + (uint64_t)key.words[i];
    entry_t *entry = &entries[(sum * UINT64_C(0x9E3779B97F4A7C15) >> 56) % ENTRIES];
    if (atomic_exchange_explicit(&entry->taken, true, memory_order_acquire))
        return NULL;
    if (!mo_job_keys_equal(&entry->key, &key)) {
        memcpy(&entry->key, &key, offsetof(mo_job_key_t, words) + key.length * sizeof key.words[0]);
        entry->pass_count = 0;
    }
    return entry;
}

typedef struct {
    const mo_operands_t *operands;
    entry_t *entry; /* may be NULL */
} recording_t;

static bool run_and_keep(const mo_pass_t *pass, void *context) {
    const recording_t *recording = context;
    entry_t *entry = recording->entry;
    if (entry && entry->pass_count <= MAX_PASSES && entry->pass_count++ < MAX_PASSES)
        mo_pass_copy(&entry->passes[entry->pass_count - 1], pass);
    mo_pass_run(pass, recording->operands);
    return true;
}

static mo_status_t plan_box(mo_nest_t *box, void *context) {
    const recording_t *recording = context;
    return mo_visit_passes(recording->operands->job, box, MO_FULL_ROOM, run_and_keep, context)
               ? MO_OK
               : MO_UNSUPPORTED;
}

void mo_run_remembering(const mo_operands_t *operands) {
    entry_t *entry = take_entry(operands);
    const int kept = entry && entry->pass_count <= MAX_PASSES ? entry->pass_count : 0;
    for (int i = 0; i < kept; i++)
        mo_pass_run(&entry->passes[i], operands);
    if (!kept)
        mo_job_visit_boxes(operands->job, plan_box, &(recording_t){operands, entry});
    if (entry)
        atomic_store_explicit(&entry->taken, false, memory_order_release);
}

typedef struct {
    mo_operands_t operands;
    mo_passes_t ready;
    int task, tasks;
} task_t;

static mo_status_t run_box(mo_nest_t *box, void *context) {
    const task_t *task = context;
    if (task->tasks > 1) {
        /* Two boxes may each hold half of one byte, so all such are left to one task. */
        const bool halves = mo_dtype_is_packed(task->operands.job->conversion.dst) &&
                            !mo_nest_has_whole_bytes(box, MO_DST);
        if (halves ? task->task != 0 : !mo_nest_share(box, task->task, task->tasks))
            return MO_OK;
    }
    mo_box_run(box, &task->operands);
    return MO_OK;
}

static void run_with_scratch(const mo_scratch_t *scratch, void *context) {
    task_t *task = context;
    task->operands.scratch = scratch;
    if (task->tasks > 1 || scratch->room.tile_bytes < MO_TILE_BYTES)
        mo_job_visit_boxes(task->operands.job, run_box, task);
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
