#include "reorder/run.h"

#include "base/compiler.h"
#include "base/fpmode.h"

#include <string.h>

/* Enough for a row of a transposition, and for a block's tail. */
static const uint8_t zeros[MO_MAX_SIDE * sizeof(uint64_t)];

_Static_assert(sizeof zeros >= (size_t)MO_MAX_ZEROS * MO_MAX_ELEMENT_SIZE,
               "a tail is copied from them");

/* A step, with what it needs while it runs. */
typedef struct {
    const mo_step_t *step;
    const mo_kernels_t *kernels;
    mo_move_t move;
    ptrdiff_t *row_at;
} stage_t;

typedef struct {
    const mo_pass_t *pass;
    uint8_t *dst;
    const uint8_t *src;
    stage_t stages[MO_MAX_STEPS];
    const mo_scratch_t *scratch;
} runner_t;

/* The first span is followed by `gap` entries that are set later. */
static void list_offsets(ptrdiff_t *restrict table, const mo_side_t *side, ptrdiff_t gap) {
    ptrdiff_t length = side->spans[0].count + gap;
    const ptrdiff_t first_stride = side->spans[0].stride;
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < length - gap; i++)
        table[i] = i * first_stride;
    memset(table + length - gap, 0, (size_t)gap * sizeof *table);
    for (int s = 1; s < side->count; s++) {
        const ptrdiff_t stride = side->spans[s].stride, end = length * side->spans[s].count;
#pragma GCC unroll 4
        for (ptrdiff_t i = length; i < end; i++)
            table[i] = table[i - length] + stride; /* NOLINT(*UndefinedBinary*): length > 0 */
        length = end;
    }
}

static void point_rows_at_zeros(const stage_t *stage, const uint8_t *src) {
    const ptrdiff_t data = stage->step->rows.spans[0].count, block = data + stage->step->zeros;
    for (ptrdiff_t first = 0; first < stage->move.rows; first += block)
        for (ptrdiff_t y = data; y < block; y++)
            stage->row_at[first + y] = (ptrdiff_t)((uintptr_t)zeros - (uintptr_t)src);
}

static void copy_zeros(const stage_t *stage, uint8_t *dst) {
    const mo_move_t *data = &stage->move;
    const ptrdiff_t gathered = stage->step->gathers ? data->inner.count : 1;
    mo_move_t move;
    move.width = stage->step->zeros;
    move.inner = (mo_repeat_t){stage->step->gathers ? 1 : data->inner.count, data->inner.dst, 0};
    move.outer = (mo_repeat_t){data->outer.count, data->outer.dst, 0};
    stage->kernels->move[MO_MOVE_COPY](dst + gathered * data->width, zeros, &move);
}

static void call_move(stage_t *stage, uint8_t *dst, const uint8_t *src) {
    const mo_step_t *step = stage->step;
    const mo_move_kernel_t kernel = stage->kernels->move[step->kind];
    if (step->zeros && step->kind == MO_MOVE_TRANSPOSE)
        point_rows_at_zeros(stage, src);
    else if (step->zeros)
        copy_zeros(stage, dst);
    kernel(dst, src, &stage->move);
    if (step->last_unit.count) {
        stage->move.inner.count = 1;
        kernel(dst + step->last_unit.dst, src + step->last_unit.src, &stage->move);
        stage->move.inner.count = step->move.inner.count;
    }
}

static void repeat_move(stage_t *stage, int level, uint8_t *dst, const uint8_t *src) {
    if (level < 0) {
        call_move(stage, dst, src);
        return;
    }
    const mo_span_t *span = &stage->step->around.spans[level];
    for (int64_t i = 0; i < span->count; i++)
        repeat_move(stage, level - 1, dst + i * span->stride[MO_DST],
                    src + i * span->stride[MO_SRC]);
}

#define ADVANCED(at, span, turns)                                                                  \
    ((const int64_t[]){(at)[0] + (span)->stride[0] * (turns),                                      \
                       (at)[1] + (span)->stride[1] * (turns),                                      \
                       (at)[2] + (span)->stride[2] * (turns)})

static void repeat_convert(const stage_t *stage, int level, uint8_t *dst, const uint8_t *src,
                           const int64_t at[MO_OPERANDS]) {
    const mo_step_t *step = stage->step;
    if (level < 0) {
        stage->kernels->convert(&step->conversion, dst, src, at, &step->run);
        return;
    }
    const mo_span_t *span = &step->around.spans[level];
    for (int64_t i = 0; i < span->count; i++)
        repeat_convert(stage, level - 1, dst, src, ADVANCED(at, span, i));
}

static void run_tile(runner_t *runner, const int64_t at[MO_OPERANDS]) {
    const mo_pass_t *pass = runner->pass;
    const uint8_t *src = runner->src;
    for (int i = 0; i < pass->step_count; i++) {
        stage_t *stage = &runner->stages[i];
        const bool last = i == pass->step_count - 1;
        const int top = stage->step->around.count - 1;
        const int64_t own[] = {last ? at[MO_DST] : 0, i == 0 ? at[MO_SRC] : 0, at[MO_SCALE]};
        uint8_t *dst = last ? runner->dst : runner->scratch->tiles[i];
        if (stage->step->converts)
            repeat_convert(stage, top, dst, src, own);
        else
            repeat_move(stage, top, dst + own[MO_DST] * pass->dst_size,
                        src + own[MO_SRC] * pass->src_size);
        src = dst;
    }
}

static void run_tiles(runner_t *runner, int level, const int64_t at[MO_OPERANDS]) {
    if (level < 0) {
        run_tile(runner, at);
        return;
    }
    const mo_span_t *span = &runner->pass->tiles.spans[level];
    for (int64_t i = 0; i < span->count; i++)
        run_tiles(runner, level - 1, ADVANCED(at, span, i));
}

void mo_pass_run(const mo_pass_t *pass, uint8_t *dst, const uint8_t *src,
                 const mo_scratch_t *scratch) {
    const mo_kernels_t *kernels = mo_kernels();
    runner_t runner;
    runner.pass = pass;
    runner.dst = dst;
    runner.src = src;
    runner.scratch = scratch;
    bool converts = false, nontemporal = false;
    for (int i = 0; i < pass->step_count; i++) {
        stage_t *stage = &runner.stages[i];
        const mo_step_t *step = stage->step = &pass->steps[i];
        stage->kernels = kernels;
        converts |= step->converts;
        if (step->converts)
            continue;
        stage->move = step->move;
        nontemporal |= step->kind == MO_MOVE_NONTEMPORAL;
        if (step->kind == MO_MOVE_TRANSPOSE) {
            /* A pass transposes only once, so one pair of tables will do. */
            MO_ASSERT(MO_MAX(step->move.rows, step->move.columns) <= scratch->room.max_side);
            list_offsets(scratch->row_at, &step->rows, step->zeros);
            list_offsets(scratch->column_at, &step->columns, 0);
            stage->move.row_at = stage->row_at = scratch->row_at;
            stage->move.column_at = scratch->column_at;
        }
    }
    mo_fpmode_t mode;
    if (converts)
        mo_fpmode_enter(&mode);
    run_tiles(&runner, pass->tiles.count - 1, pass->tiles.at);
    if (converts)
        mo_fpmode_leave(&mode);
    if (nontemporal && kernels->fence)
        kernels->fence();
}

typedef struct {
    uint8_t *dst;
    const uint8_t *src;
    const mo_scratch_t *scratch;
} buffers_t;

static bool run_pass(const mo_pass_t *pass, void *context) {
    const buffers_t *buffers = context;
    mo_pass_run(pass, buffers->dst, buffers->src, buffers->scratch);
    return true;
}

void mo_box_run(const mo_job_t *job, mo_nest_t *box, void *dst, const void *src,
                const mo_scratch_t *scratch) {
    mo_visit_passes(job, box, scratch->room, run_pass, &(buffers_t){dst, src, scratch});
}
