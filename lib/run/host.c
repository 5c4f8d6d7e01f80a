/* Running a plan's passes on host memory. */
#include "base/fpmode.h"
#include "device/stream.h"
#include "kernels/dispatch.h"
#include "plan/plan.h"
#include "run/run.h"

/* Main memory delivers about this many bytes within its latency. */
enum { NEAR_AHEAD = 2048 };

/* Block tails are copied from here. It holds a row of a transposition and a lane past that. */
static const uint8_t zeros[MO_MAX_OFFSETS * sizeof(uint64_t) + MO_LANE];

_Static_assert(sizeof zeros >= (size_t)MO_MAX_ZEROS * MO_MAX_ELEMENT_SIZE,
               "and a block's whole tail");

/* What all threads of one run have in common. */
typedef struct {
    const mo_conversion_t *conversion; /* it has the scales */
    uint8_t *dst;
    const uint8_t *src;
    mo_scratch_t *scratch; /* the caller's area, or NULL if each task takes one */
    const mo_stream_t *stream;
    int tasks;
    mo_plan_t plan;
    ptrdiff_t next_slab;       /* as in mo_job_t */
    const mo_row_list_t *rows; /* NULL, or rows that the plan runs once for each of */
} run_t;

/* One thread at work on one pass. */
typedef struct {
    const run_t *run;
    const mo_pass_t *pass;
    uint8_t *dst; /* the tensors, or their images */
    const uint8_t *src;
    mo_ahead_t next; /* the bytes to a later slab or row that is to be prefetched, or 0 */
    mo_scratch_t *scratch;
    mo_converter_t converter;
    int64_t spread_at;             /* the offset of the scales that lie spread in scratch, or -1 */
    mo_move_t moves[MO_MAX_STEPS]; /* each move's arguments, completed with this thread's tables */
} runner_t;

/* Lists every sum of the loops' offsets. The first loop's turns are followed by `gap` entries,
 * which are set later. */
static void list_offsets(ptrdiff_t *restrict offsets, const mo_move_step_t *step, int operand,
                         ptrdiff_t gap) {
    const mo_table_loops_t *table = &step->tables[operand];
    ptrdiff_t length = 1;
    offsets[0] = 0;
    for (int s = 0; s < table->count; s++) {
        const ptrdiff_t stride = table->loops[s].stride,
                        last = length * (table->loops[s].count - 1);
        if (length == 1) {
#pragma GCC unroll 8
            for (ptrdiff_t i = 1; i < last; i++)
                offsets[i] = i * stride;
        }
        const ptrdiff_t first = length > 1 ? length : last;
#pragma GCC unroll 4
        for (ptrdiff_t i = first; i < last; i++)
            offsets[i] = offsets[i - length] + stride;
        for (ptrdiff_t i = 0; i < length; i++)
            offsets[last + i] = offsets[i] + table->loops[s].last;
        length += last;
        for (; gap > 0; gap--)
            offsets[length++] = 0;
    }
}

/* A transposition writes a block's tail by reading those rows from the zeros. */
static void point_rows_at_zeros(const runner_t *runner, const mo_move_step_t *step,
                                const uint8_t *src) {
    ptrdiff_t *offsets = runner->scratch->offsets[MO_SRC];
    const ptrdiff_t data = step->tables[MO_SRC].loops[0].count, block = data + step->zeros;
    for (ptrdiff_t first = 0; first < step->move.rows; first += block)
        for (ptrdiff_t y = data; y < block; y++)
            offsets[first + y] = (ptrdiff_t)((uintptr_t)zeros - (uintptr_t)src);
}

/* A copy writes a block's tail by a second copy, from the zeros to just past each run. */
static void copy_zeros(const runner_t *runner, const mo_move_step_t *step, const mo_move_t *data,
                       uint8_t *dst) {
    const mo_nest_loop_t inner = {data->inner.count, {data->inner.stride[MO_DST]}},
                         outer = {data->outer.count, {data->outer.stride[MO_DST]}};
    mo_move_t move;
    move.width = step->zeros;
    move.inner = step->gathers ? outer : inner;
    move.outer = step->gathers ? (mo_nest_loop_t){1, {0}} : outer;
    move.ahead = (mo_ahead_t){data->ahead.dst, 0};
    runner->converter.kernels->move[MO_MOVE_COPY](
        dst + (step->gathers ? inner.count : 1) * data->width, zeros, &move);
}

static void run_move(runner_t *runner, const mo_step_t *step, const mo_move_t *move, uint8_t *dst,
                     const uint8_t *src) {
    const mo_move_step_t *moving = &step->moving;
    const mo_move_kernel_t kernel = runner->converter.kernels->move[moving->kind];
    int64_t at[MO_OPERANDS] = {step->at[MO_DST], step->at[MO_SRC]}, turns[MO_MAX_TILE_LOOPS];
    mo_clear_turns(turns, step->loop_count);
    do {
        if (moving->zeros && moving->kind == MO_MOVE_TRANSPOSE)
            point_rows_at_zeros(runner, moving, src + at[MO_SRC]);
        else if (moving->zeros)
            copy_zeros(runner, moving, move, dst + at[MO_DST]);
        kernel(dst + at[MO_DST], src + at[MO_SRC], move);
    } while (mo_advance(at, turns, step->loops, step->loop_count));
}

/* Neighbouring tiles often have the same scales, which are then spread only once. */
static void spread_scales(runner_t *runner, const mo_convert_step_t *step, int64_t at) {
    const mo_conversion_t *given = runner->run->conversion;
    uint32_t *scales = runner->scratch->spread[0], *zero_points = runner->scratch->spread[1];
    if (runner->spread_at == at)
        return;
    runner->spread_at = at;
    mo_spread_scales(scales, given->scales + at, step->spread, step->spread_count);
    runner->converter.scales = (const float *)(void *)scales;
    if (!given->zero_points)
        return;
    mo_spread_scales(zero_points, given->zero_points + at, step->spread, step->spread_count);
    runner->converter.zero_points = (const int32_t *)zero_points;
}

static void run_conversion(runner_t *runner, const mo_step_t *step, uint8_t *dst,
                           const uint8_t *src, int64_t at[MO_OPERANDS]) {
    const mo_convert_step_t *converting = &step->converting;
    if (converting->spread_count) {
        spread_scales(runner, converting, at[MO_SCALE] + converting->spread_at);
        at[MO_SCALE] = 0;
    }
    int64_t turns[MO_MAX_TILE_LOOPS];
    mo_clear_turns(turns, step->loop_count);
    for (int k = 0; k < MO_OPERANDS; k++)
        at[k] += step->at[k];
    do
        mo_convert_rows(&converting->work, &runner->converter, dst, src, at);
    while (mo_advance(at, turns, step->loops, step->loop_count));
}

/* The first step reads the source, the last writes the destination, and scratch lies between. */
static void run_tile(runner_t *runner, const int64_t at[MO_OPERANDS], mo_ahead_t ahead) {
    const mo_pass_t *pass = runner->pass;
    const uint8_t *src = runner->src;
    for (int i = 0; i < pass->step_count; i++) {
        const mo_step_t *step = &pass->steps[i];
        const bool is_last = i == pass->step_count - 1;
        int64_t own[] = {is_last ? at[MO_DST] : 0, i == 0 ? at[MO_SRC] : 0, at[MO_SCALE]};
        uint8_t *dst = is_last ? runner->dst : runner->scratch->tiles[i % 2];
        *(step->converts ? &runner->converter.ahead : &runner->moves[i].ahead) =
            (mo_ahead_t){is_last ? ahead.dst : 0, i == 0 ? ahead.src : 0};
        if (step->converts)
            run_conversion(runner, step, dst, src, own);
        else
            run_move(runner, step, &runner->moves[i], dst + mo_byte_of(pass->dst, own[MO_DST]),
                     src + mo_byte_of(pass->src, own[MO_SRC]));
        src = dst;
    }
}

static void run_tiles(runner_t *runner, mo_share_t share) {
    const mo_pass_t *pass = runner->pass;
    const mo_ahead_t following = runner->next;
    mo_ahead_t ahead = {0, 0};
    if (pass->prefetching == MO_PREFETCH_ALONG_RUNS)
        ahead = (mo_ahead_t){NEAR_AHEAD, NEAR_AHEAD};
    if (pass->tile_count == 1) {
        run_tile(runner, pass->tiles.at,
                 (mo_ahead_t){following.dst ? following.dst : ahead.dst,
                              following.src ? following.src : ahead.src});
        return;
    }
    int64_t at[MO_OPERANDS], next[MO_OPERANDS], turns[MO_MAX_LOOPS];
    mo_nest_seek(&pass->tiles, share.first, next, turns);
    for (int64_t tile = share.first; tile < share.end; tile++) {
        memcpy(at, next, sizeof at);
        const bool has_next =
            tile + 1 < share.end && mo_advance(next, turns, pass->tiles.loops, pass->tiles.count);
        if (pass->prefetching >= MO_PREFETCH_NEXT_TILE)
            ahead = (mo_ahead_t){
                has_next ? (ptrdiff_t)mo_byte_of(pass->dst, next[MO_DST] - at[MO_DST]) : 0,
                has_next ? (ptrdiff_t)mo_byte_of(pass->src, next[MO_SRC] - at[MO_SRC]) : 0};
        if (pass->prefetching == MO_PREFETCH_NEXT_DST)
            ahead.src = 0;
        if (following.src)
            ahead.src = following.src;
        run_tile(runner, at, ahead);
    }
}

/* At most one move of a pass is more than a copy, so one pair of tables will do. */
static void prepare_move(const runner_t *runner, const mo_move_step_t *step, mo_move_t *move) {
    *move = step->move;
    if (step->kind != MO_MOVE_TRANSPOSE && step->kind != MO_MOVE_SHUFFLE)
        return;
    MO_ASSERT(step->move.rows <= MO_MAX_OFFSETS);
    list_offsets(runner->scratch->offsets[MO_SRC], step, MO_SRC, step->zeros);
    list_offsets(runner->scratch->offsets[MO_DST], step, MO_DST, 0);
    move->src_at = runner->scratch->offsets[MO_SRC];
    move->dst_at = runner->scratch->offsets[MO_DST];
    move->shuffle = &step->shuffle;
}

static uint8_t *image_in(mo_scratch_t *scratch, mo_array_t array) {
    return scratch->images[array == MO_IN_DST_IMAGE ? MO_DST : MO_SRC];
}

/* Most rows take one kernel's call, which needs none of a runner's bookkeeping. */
static void run_one_call_on_rows(runner_t *runner, uint8_t *dst, const uint8_t *src) {
    const mo_pass_t *pass = runner->pass;
    const mo_step_t *step = &pass->steps[0];
    const mo_row_list_t *rows = runner->run->rows;
    int64_t at[MO_OPERANDS];
    for (int k = 0; k < MO_OPERANDS; k++)
        at[k] = pass->tiles.at[k] + step->at[k];
    if (step->converts) {
        mo_convert_at_offsets(&step->converting.work, &runner->converter, dst, src, at, rows);
        return;
    }
    const mo_move_kernel_t copy = runner->converter.kernels->move[MO_MOVE_COPY];
    dst += mo_byte_of(pass->dst, pass->tiles.at[MO_DST]) + step->at[MO_DST];
    src += mo_byte_of(pass->src, pass->tiles.at[MO_SRC]) + step->at[MO_SRC];
    for (int i = 0; i < rows->count; i++) {
        runner->moves[0].ahead = mo_ahead_of_row(rows, i);
        copy(dst + rows->offsets[i][MO_DST], src + rows->offsets[i][MO_SRC], &runner->moves[0]);
    }
}

static void run_tiles_of_rows(runner_t *runner, mo_share_t share) {
    const run_t *run = runner->run;
    const mo_row_list_t *rows = run->rows;
    int64_t at[MO_OPERANDS] = {0}, turns[MO_MAX_RANK];
    mo_clear_turns(turns, rows->outer_count);
    do {
        uint8_t *dst = run->dst + at[MO_DST];
        const uint8_t *src = run->src + at[MO_SRC];
        if (runner->pass->is_one_call) {
            run_one_call_on_rows(runner, dst, src);
            continue;
        }
        for (int i = 0; i < rows->count; i++) {
            runner->dst = dst + rows->offsets[i][MO_DST];
            runner->src = src + rows->offsets[i][MO_SRC];
            runner->next = mo_ahead_of_row(rows, i);
            run_tiles(runner, share);
        }
    } while (mo_advance(at, turns, rows->outer, rows->outer_count));
}

static void run_pass(runner_t *runner, mo_share_t share) {
    const mo_pass_t *pass = runner->pass;
    runner->converter.scales = runner->run->conversion->scales;
    runner->converter.zero_points = runner->run->conversion->zero_points;
    runner->spread_at = -1;
    runner->dst =
        pass->arrays[MO_DST] ? image_in(runner->scratch, pass->arrays[MO_DST]) : runner->run->dst;
    runner->src =
        pass->arrays[MO_SRC] ? image_in(runner->scratch, pass->arrays[MO_SRC]) : runner->run->src;
    for (int i = 0; i < pass->step_count; i++)
        if (!pass->steps[i].converts)
            prepare_move(runner, &pass->steps[i].moving, &runner->moves[i]);
    runner->next = (mo_ahead_t){0, runner->run->next_slab};
    (runner->run->rows ? run_tiles_of_rows : run_tiles)(runner, share);
    const mo_step_t *last = &pass->steps[pass->step_count - 1];
    if (!last->converts && last->moving.kind == MO_MOVE_NONTEMPORAL &&
        runner->converter.kernels->fence)
        runner->converter.kernels->fence();
}

/* The shares move on by one task with each pass, so that passes of few tiles are spread out. */
static void run_passes(int task, const run_t *run) {
    runner_t runner;
    runner.run = run;
    runner.scratch = run->scratch ? run->scratch : mo_scratch_take();
    runner.converter.kernels = mo_kernels();
    runner.converter.chunks = runner.scratch->chunks;
    int turn = task;
    for (runner.pass = NULL; (runner.pass = mo_plan_next(run->plan, runner.pass));) {
        mo_share_t share = {0, task == 0 ? runner.pass->tile_count : 0};
        if (run->tasks > 1 && !runner.pass->splits_bytes)
            share = mo_share_of(runner.pass->tile_count, turn++ % run->tasks, run->tasks);
        if (share.end > share.first)
            run_pass(&runner, share);
    }
    if (!run->scratch)
        mo_scratch_return(runner.scratch);
}

static bool computes(const mo_conversion_t *conversion) {
    return conversion->dst != conversion->src || conversion->scaling;
}

static void run_task(int task, void *context) {
    const run_t *run = context;
    mo_fpmode_t mode;
    const bool enters = computes(run->conversion);
    if (enters)
        mo_fpmode_enter(&mode);
    run_passes(task, run);
    if (enters)
        mo_fpmode_leave(&mode);
}

/* Most small calls are a pass of one kernel's call, and setting up a runner would take longer than
 * they do. */
static void run_one_call(const mo_pass_t *pass, const mo_conversion_t *conversion, uint8_t *dst,
                         const uint8_t *src) {
    const mo_step_t *step = &pass->steps[0];
    const int64_t *first = pass->tiles.at;
    if (!step->converts) {
        mo_kernels()->move[MO_MOVE_COPY](
            dst + mo_byte_of(pass->dst, first[MO_DST]) + step->at[MO_DST],
            src + mo_byte_of(pass->src, first[MO_SRC]) + step->at[MO_SRC], &step->moving.move);
        return;
    }
    int64_t at[MO_OPERANDS];
    for (int k = 0; k < MO_OPERANDS; k++)
        at[k] = first[k] + step->at[k];
    mo_convert_rows(
        &step->converting.work,
        &(mo_converter_t){mo_kernels(), NULL, conversion->scales, conversion->zero_points, {0, 0}},
        dst, src, at);
}

void mo_run_plan_in_default_mode(mo_plan_t plan, const mo_conversion_t *conversion, uint8_t *dst,
                                 const uint8_t *src, mo_scratch_t *scratch) {
    const mo_pass_t *pass = (const void *)plan.records;
    if (pass->size == plan.size && pass->is_one_call)
        run_one_call(pass, conversion, dst, src);
    else
        run_passes(0, &(run_t){conversion, dst, src, scratch, .tasks = 1, plan});
}

void mo_run_plan_on_host(mo_plan_t plan, const mo_conversion_t *conversion, uint8_t *dst,
                         const uint8_t *src, mo_scratch_t *scratch) {
    mo_fpmode_t mode;
    const bool enters = computes(conversion);
    if (enters)
        mo_fpmode_enter(&mode);
    mo_run_plan_in_default_mode(plan, conversion, dst, src, scratch);
    if (enters)
        mo_fpmode_leave(&mode);
}

static mo_status_t run_plan(mo_plan_t plan, void *context) {
    run_t *run = context;
    run->plan = plan;
    if (run->tasks == 1 && !run->next_slab && !run->rows)
        mo_run_plan_on_host(plan, run->conversion, run->dst, run->src, run->scratch);
    else
        mo_stream_run(run->stream, run->tasks, run_task, run);
    return MO_OK;
}

void mo_run_on_host(const mo_job_t *job, uint8_t *dst, const uint8_t *src, mo_scratch_t *scratch,
                    const mo_stream_t *stream) {
    run_t run = {&job->conversion,           dst, src, scratch, stream, .tasks = 1,
                 .next_slab = job->next_slab};
    if (!scratch && mo_job_wants_images(job))
        run.scratch = mo_scratch_take();
    if (stream && !run.scratch)
        run.tasks = mo_stream_task_count(stream, mo_job_larger_bytes(job));
    if (job->region) {
        run.dst += job->region->skipped[MO_DST];
        run.src += job->region->skipped[MO_SRC];
    }
    (void)mo_run_planned(job, (mo_target_t){0}, run_plan, &run); /* the host cannot fail */
    if (run.scratch != scratch)
        mo_scratch_return(run.scratch);
}

void mo_run_box_on_host(const mo_job_t *job, mo_nest_t *box, uint8_t *dst, const uint8_t *src) {
    run_t run = {&job->conversion, dst, src, .tasks = 1};
    (void)mo_plan_passes(&(mo_plan_draft_t){.execute = run_plan, &run}, job, box);
}

/* Copies a run of `width` bytes in every row, at each turn of the box's loops. */
MO_INLINE void copy_short_runs(const run_t *run, const mo_nest_t *box, size_t width) {
    ptrdiff_t(*offsets)[2] = run->rows->offsets;
    const int count = run->rows->count;
    int64_t at[MO_OPERANDS], turns[MO_MAX_LOOPS];
    memcpy(at, box->at, sizeof at);
    mo_clear_turns(turns, box->count);
    do {
        uint8_t *dst = run->dst + at[MO_DST];
        const uint8_t *src = run->src + at[MO_SRC];
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            memcpy(dst + offsets[i][MO_DST], src + offsets[i][MO_SRC], width);
    } while (mo_advance(at, turns, box->loops, box->count));
}

static mo_status_t copy_box_of_rows(mo_nest_t *box, void *context) {
    const run_t *run = context;
    const int64_t size = (int64_t)mo_dtype_size(run->conversion->dst);
    const bool has_run =
        box->count && box->loops[0].stride[MO_DST] == 1 && box->loops[0].stride[MO_SRC] == 1;
    const size_t width = (size_t)(has_run ? mo_nest_take(box, 0).count * size : size);
    mo_nest_to_bytes(box, size);
    switch (width) {
    case 1: copy_short_runs(run, box, 1); break;
    case 2: copy_short_runs(run, box, 2); break;
    case 4: copy_short_runs(run, box, 4); break;
    case 8: copy_short_runs(run, box, 8); break;
    case 16: copy_short_runs(run, box, 16); break;
    case 32: copy_short_runs(run, box, 32); break;
    case 64: copy_short_runs(run, box, 64); break;
    default: copy_short_runs(run, box, width); break;
    }
    return MO_OK;
}

void mo_run_on_rows(const mo_job_t *job, uint8_t *dst, const uint8_t *src,
                    const mo_row_list_t *rows, mo_scratch_t *scratch) {
    run_t run = {&job->conversion,
                 dst + job->region->skipped[MO_DST],
                 src + job->region->skipped[MO_SRC],
                 scratch,
                 .tasks = 1,
                 .rows = rows};
    if (rows->are_innermost)
        (void)mo_job_visit_boxes(job, copy_box_of_rows, &run);
    else
        (void)mo_run_planned(job, (mo_target_t){0}, run_plan, &run);
}
