/* Picking the kernel for a step: a conversion, a transposition, a shuffle or a copy. */
#include "base/checked.h"
#include "plan/pass.h"

#include <string.h>

enum {
    CACHE_WAY = 4096, /* bytes, in the first-level cache */
    CACHE_WAYS = 8,
    FEW_PICKS = 16,   /* a shuffle with so few beats a transposition whose lanes are half empty */
    FULL_CALL = 1024, /* so many elements pay for starting a conversion */
    LONG_LOOP = 32,   /* past so many turns, a longer loop gains little */
    SHORT_LOOP = 16,  /* fewer turns than this do not pay for starting a loop */
};

/* A transposition's rows, or its columns. They follow each other in one tensor, and a table gives
 * their offsets in the other. */
typedef struct {
    int dense_operand;
    int64_t length;
    int64_t at[2]; /* how far the nest's start moves, where loops are taken from their ends */
} axis_t;

/* Adds the loop that goes on from the end of the axis, and marks it in `*taken`. */
static bool extend(mo_move_step_t *step, axis_t *axis, const mo_nest_t *nest, uint64_t *taken,
                   int64_t width) {
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t *loop = &nest->loops[i];
        if (mo_abs(loop->stride[axis->dense_operand]) != axis->length * width || *taken >> i & 1)
            continue;
        if (loop->count > MO_MAX_OFFSETS || loop->count * axis->length > MO_MAX_OFFSETS)
            return false;
        const bool backwards = loop->stride[axis->dense_operand] < 0;
        const int64_t stride = loop->stride[!axis->dense_operand] * (backwards ? -1 : 1);
        for (int k = 0; backwards && k < 2; k++)
            axis->at[k] += (loop->count - 1) * loop->stride[k];
        mo_add_table_loop(step, !axis->dense_operand, loop->count, stride,
                          (loop->count - 1) * stride);
        axis->length *= loop->count;
        *taken |= UINT64_C(1) << i;
        return true;
    }
    return false;
}

bool mo_is_crowded(const mo_move_step_t *step, int operand) {
    const mo_table_loops_t *table = &step->tables[operand];
    int64_t lines = 1, sets = 1, finest = CACHE_WAY;
    for (int i = 0; i < table->count; i++) {
        const int64_t stride = table->loops[i].stride | CACHE_WAY;
        const int64_t grain = MO_MAX(stride & -stride, MO_CACHE_LINE);
        finest = MO_MIN(finest, grain);
        lines *= table->loops[i].count;
        sets *= MO_MIN(table->loops[i].count, CACHE_WAY / grain);
    }
    return finest > MO_CACHE_LINE && lines > CACHE_WAYS * MO_MIN(sets, CACHE_WAY / finest);
}

/* Makes the step a transposition, if its rows and its columns each come to `least` bytes. The nest
 * keeps the loops that are left. */
static bool fit_transposition(mo_move_step_t *step, mo_nest_t *nest, int64_t least) {
    mo_move_t *move = &step->move;
    const int64_t width = move->width;
    uint64_t taken = 0;
    step->tables[MO_SRC].count = step->tables[MO_DST].count = 0;
    axis_t rows = {MO_DST, 1, {0}}, columns = {MO_SRC, 1, {0}};
    if (!extend(step, &rows, nest, &taken, width) || !extend(step, &columns, nest, &taken, width))
        return false;
    rows.length += nest->zeros;
    /* A loop that would extend both goes to the shorter. */
    for (bool more = true; more;) {
        axis_t *shorter = rows.length <= columns.length ? &rows : &columns;
        more = extend(step, shorter, nest, &taken, width) ||
               extend(step, shorter == &rows ? &columns : &rows, nest, &taken, width);
    }
    if (MO_MIN(rows.length, columns.length) < 2 ||
        MO_MIN(rows.length, columns.length) * width < least)
        return false;
    for (int i = nest->count - 1; i >= 0; i--)
        if (taken >> i & 1)
            mo_nest_take(nest, i);
    for (int k = 0; k < 2; k++)
        nest->at[k] += columns.at[k]; /* no loop goes backwards in the destination */
    step->kind = MO_MOVE_TRANSPOSE;
    step->zeros = (ptrdiff_t)nest->zeros;
    move->rows = (ptrdiff_t)rows.length;
    move->columns = (ptrdiff_t)columns.length;
    move->row_stride =
        step->tables[MO_SRC].count == 1 && !nest->zeros ? step->tables[MO_SRC].loops[0].stride : 0;
    move->column_stride =
        step->tables[MO_DST].count == 1 ? step->tables[MO_DST].loops[0].stride : 0;
    /* If the source's rows collide in the cache, the kernel reads each row to its end first. */
    move->reads_in_order = mo_is_crowded(step, MO_SRC);
    /* The offsets of the rows of zeros depend on the source's address, so with zeros the kernel
     * gets no inner loop. */
    move->inner = mo_nest_take(nest, nest->zeros ? nest->count : 0);
    return true;
}

static void keep_loops(mo_step_t *step, const mo_nest_t *nest) {
    MO_ASSERT(nest->count <= MO_MAX_TILE_LOOPS);
    step->loop_count = nest->count;
    memcpy(step->at, nest->at, sizeof step->at);
    for (int i = 0; i < nest->count; i++)
        step->loops[i] = nest->loops[i];
}

/* Gives the first loop with `enough` turns, as that stays closest in the destination. If there is
 * none, it gives the longest. */
static int long_loop(const mo_nest_t *nest, int64_t enough) {
    int longest = 0;
    for (int i = 1; i < nest->count && nest->loops[longest].count < enough; i++)
        longest = nest->loops[i].count > nest->loops[longest].count ? i : longest;
    return longest;
}

bool mo_scales_suit_codecs(const mo_nest_t *nest) {
    if (nest->count == 0 || (nest->count == 1 && nest->loops[0].stride[MO_SCALE] == 0))
        return true;
    const mo_nest_loop_t *run = &nest->loops[0];
    if (run->count < MO_SCALED_RUN || (run->stride[MO_SCALE] != 0 && run->stride[MO_SCALE] != 1))
        return false;
    if (run->count >= MO_CODEC_RUN)
        return true;
    /* Short runs are converted as one, so the rows must follow on from each other. */
    return nest->count > 1 && run[1].stride[MO_DST] == run->count &&
           run[1].stride[MO_SRC] == run->count &&
           run->count * run[1].count >= (nest->count == 2 ? MO_CODEC_RUN : FULL_CALL / 4);
}

/* Spreading gives each element a scale of its own or, in a long run, each stretch of elements that
 * share a scale. The list ends once the scales only repeat, if it is long enough for a codec. */
static void plan_spreading(mo_convert_step_t *step, mo_nest_t *nest) {
    mo_nest_loop_t *loops = nest->loops;
    const int64_t run = mo_nest_common_run(nest);
    const int first = loops[0].stride[MO_SCALE] == 0 && loops[0].count >= MO_SCALED_RUN &&
                      run >= FULL_CALL / 4 && nest->count > 1;
    int end = nest->count;
    while (end > first + 1 && loops[end - 1].stride[MO_SCALE] == 0 &&
           loops[end - 1].stride[MO_DST] >= MO_MIN(run, FULL_CALL / 4) &&
           loops[end - 1].stride[MO_DST] >= MO_CODEC_RUN)
        end--;
    int64_t listed = 1;
    for (int i = first; i < end; listed *= loops[i++].count) {
        step->spread[step->spread_count++] = loops[i];
        loops[i].stride[MO_SCALE] = listed;
    }
    step->spread_at = nest->at[MO_SCALE];
    nest->at[MO_SCALE] = 0;
    mo_nest_simplify(nest);
}

void mo_step_convert(mo_step_t *step, mo_nest_t *nest, const mo_conversion_t *conversion) {
    mo_row_work_t *work = &step->converting.work;
    step->converts = true;
    step->converting.spread_count = 0;
    int64_t elements = 1;
    for (int i = 0; i < nest->count; i++) {
        elements *= nest->loops[i].count;
        nest->loops[i].stride[MO_SCALE] *= conversion->scaling != MO_SCALING_NONE;
    }
    mo_row_work_init(work, conversion, elements);
    mo_nest_simplify(nest);
    if (conversion->scaling && !mo_scales_suit_codecs(nest))
        plan_spreading(&step->converting, nest);
    /* Nibbles in runs too short for a codec go one by one, along a loop that pays for starting. */
    const bool only_moves_nibbles = mo_chain_only_moves_nibbles(&work->chain);
    const bool goes_one_by_one = only_moves_nibbles && mo_nest_common_run(nest) < MO_NIBBLE_RUN;
    work->run = mo_nest_take(nest, goes_one_by_one ? long_loop(nest, LONG_LOOP) : 0);
    const bool must_follow_on = conversion->scaling && work->run.count < MO_CODEC_RUN;
    work->rows =
        mo_nest_take(nest, must_follow_on ? 0 : long_loop(nest, FULL_CALL / work->run.count));
    keep_loops(step, nest);
}

/* The largest part of `count` that divides it and fits a table, in whole vectors if possible. */
static int64_t part_that_fits(int64_t count) {
    for (int64_t grain = MO_CACHE_LINE; grain > 0; grain /= 8)
        for (int64_t part = MO_MAX_OFFSETS - MO_MAX_OFFSETS % grain;
             count % grain == 0 && part >= MO_MAX_OFFSETS / 8; part -= grain)
            if (count % part == 0)
                return part;
    return count;
}

/* Makes two of each loop that is too long for a table. */
static void split_long_loops(mo_nest_t *nest) {
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t loop = nest->loops[i];
        const int64_t part = loop.count > MO_MAX_OFFSETS ? part_that_fits(loop.count) : loop.count;
        if (part == loop.count)
            continue;
        memmove(&nest->loops[i + 1], &nest->loops[i], (size_t)(nest->count++ - i) * sizeof loop);
        nest->loops[i++].count = part;
        nest->loops[i] = (mo_nest_loop_t){loop.count / part,
                                          {loop.stride[MO_DST] * part, loop.stride[MO_SRC] * part}};
    }
}

/* Tries the kernels that rearrange elements narrower than a lane, the fastest first. */
static bool fit_vectors(mo_move_step_t *step, mo_nest_t *nest) {
    const bool transposes = !step->zeros && mo_is_power_of_two((size_t)step->move.width);
    split_long_loops(nest);
    if ((transposes && fit_transposition(step, nest, MO_LANE)) ||
        mo_fit_shuffle(step, nest, FEW_PICKS) ||
        (transposes && fit_transposition(step, nest, MO_MIN_TRANSPOSED)) ||
        mo_fit_shuffle(step, nest, MO_MAX_LANES * MO_MAX_LANES))
        return true;
    mo_nest_simplify(nest);
    return false;
}

static void fit_copy(mo_move_step_t *step, mo_nest_t *nest, bool nontemporal) {
    mo_move_t *move = &step->move;
    step->gathers = nest->zeros != 0;
    if (step->gathers)
        step->zeros = (ptrdiff_t)nest->zeros * move->width;
    step->kind = nontemporal ? MO_MOVE_NONTEMPORAL : MO_MOVE_COPY;
    /* Runs this short are in a tile, so their order matters less than the loops' own cost. */
    const bool any_order = move->width < MO_CACHE_LINE / 2;
    const bool is_short = nest->count && nest->loops[0].count < SHORT_LOOP;
    move->inner = mo_nest_take(
        nest, any_order && is_short && !step->gathers ? long_loop(nest, LONG_LOOP) : 0);
    move->outer = mo_nest_take(nest, any_order && step->gathers ? long_loop(nest, LONG_LOOP) : 0);
}

void mo_step_move(mo_step_t *step, mo_nest_t *nest, size_t element_size, bool nontemporal,
                  bool must_copy) {
    mo_move_step_t *moving = &step->moving;
    const int64_t size = (int64_t)element_size;
    step->converts = false;
    moving->zeros = 0;
    moving->move.width = (ptrdiff_t)size;
    moving->move.may_read_on = false;
    moving->move.ahead = (mo_ahead_t){0, 0};
    mo_nest_to_bytes(nest, size);
    mo_nest_simplify(nest);
    /* What is dense in both tensors moves as one wider element. */
    if (nest->count && nest->loops[0].stride[MO_DST] == size &&
        nest->loops[0].stride[MO_SRC] == size) {
        moving->move.width *= (ptrdiff_t)mo_nest_take(nest, 0).count;
        moving->zeros = (ptrdiff_t)(nest->zeros * size);
        nest->zeros = 0;
    }
    if (moving->move.width >= MO_LANE || must_copy || !fit_vectors(moving, nest))
        fit_copy(moving, nest, nontemporal);
    keep_loops(step, nest);
}
