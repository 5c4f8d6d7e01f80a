/* Picking the kernel for a nest. */
#include "reorder/step.h"

#include "base/checked.h"
#include "base/compiler.h"

enum { CACHE_WAY = 4096, CACHE_WAYS = 8 };

void mo_step_convert(mo_step_t *step, const mo_conversion_t *conversion) {
    step->converts = true;
    step->conversion = *conversion;
    mo_nest_simplify(&step->around);
    step->run = mo_nest_take(&step->around, 0);
}

static mo_repeat_t take_repeat(mo_nest_t *nest, int index) {
    mo_span_t span = mo_nest_take(nest, index);
    return (mo_repeat_t){(ptrdiff_t)span.count, (ptrdiff_t)span.stride[MO_DST],
                         (ptrdiff_t)span.stride[MO_SRC]};
}

/* The elements of `width` bytes that a side has so far. */
typedef struct {
    mo_side_t *side;
    int dense_operand;
    int64_t length, longest;
} chain_t;

/* Moves the span that goes on from the chain's end out of the nest. */
static bool extend(chain_t *chain, mo_nest_t *nest, ptrdiff_t width) {
    int index = mo_nest_find(nest, chain->dense_operand, chain->length * width);
    if (index < 0 || nest->spans[index].count > chain->longest / chain->length)
        return false;
    mo_span_t span = mo_nest_take(nest, index);
    mo_side_t *side = chain->side;
    side->spans[side->count].count = (ptrdiff_t)span.count;
    side->spans[side->count++].stride = (ptrdiff_t)span.stride[!chain->dense_operand];
    chain->length *= span.count;
    return true;
}

/* Whether more of a side's lines fall in one set of the first-level cache than it has ways. */
static bool is_crowded(const mo_side_t *side) {
    ptrdiff_t lines = 1, sets = 1, finest = CACHE_WAY;
    for (int i = 0; i < side->count; i++) {
        const ptrdiff_t stride = side->spans[i].stride | CACHE_WAY;
        const ptrdiff_t grain = MO_MAX(stride & -stride, MO_CACHE_LINE);
        finest = MO_MIN(finest, grain);
        lines *= side->spans[i].count;
        sets *= MO_MIN(side->spans[i].count, CACHE_WAY / grain);
    }
    return finest > MO_CACHE_LINE && lines / MO_MIN(sets, CACHE_WAY / finest) > CACHE_WAYS;
}

static bool choose_transpose(mo_step_t *step, int64_t max_side) {
    mo_move_t *move = &step->move;
    mo_nest_t rest;
    mo_nest_copy(&rest, &step->around);
    step->rows.count = step->columns.count = 0;
    chain_t rows = {&step->rows, MO_DST, 1, max_side},
            columns = {&step->columns, MO_SRC, 1, max_side};
    if (!extend(&rows, &rest, move->width) || !extend(&columns, &rest, move->width))
        return false;
    rows.length += rest.zeros;
    /* A span that would extend both goes to the shorter. */
    for (bool more = true; more;) {
        chain_t *shorter = rows.length <= columns.length ? &rows : &columns;
        more = extend(shorter, &rest, move->width) ||
               extend(shorter == &rows ? &columns : &rows, &rest, move->width);
    }
    if (MO_MIN(rows.length, columns.length) < MO_MAX(MO_MIN_TRANSPOSED / move->width, 2))
        return false;
    step->kind = MO_MOVE_TRANSPOSE;
    step->zeros = (ptrdiff_t)rest.zeros;
    move->rows = (ptrdiff_t)rows.length;
    move->columns = (ptrdiff_t)columns.length;
    move->row_stride = step->rows.count == 1 && !rest.zeros ? step->rows.spans[0].stride : 0;
    move->column_stride = step->columns.count == 1 ? step->columns.spans[0].stride : 0;
    /* The side that is taken in order does not mind crowding. */
    move->reads_in_order = is_crowded(&step->rows);
    step->thrashes = move->reads_in_order && is_crowded(&step->columns);
    /* Rows of zeros do not move with the source, so a kernel cannot repeat them. */
    move->inner = take_repeat(&rest, rest.zeros ? rest.count : 0);
    mo_nest_copy(&step->around, &rest);
    return true;
}

/* The unit of a shuffle is one lane of each of a few planes, and as many lanes of them in turns. */
static void list_picks(mo_move_t *move, bool interleaves) {
    const int width = (int)move->width, planes = interleaves ? move->outputs : move->inputs;
    for (int plane = 0; plane < planes; plane++)
        for (int first = 0; first < MO_LANE; first += width)
            for (int byte = 0; byte < width; byte++) {
                int apart = plane * MO_LANE + first + byte;
                int mixed = first * planes + plane * width + byte;
                if (interleaves)
                    move->picks[mixed] = plane < move->inputs ? (uint8_t)apart : MO_PICK_ZERO;
                else
                    move->picks[apart] = (uint8_t)mixed;
            }
}

/* For a few planes, such as an image's channels, that lie in turns on the `mixed` side. */
static bool choose_shuffle(mo_step_t *step, int mixed) {
    mo_move_t *move = &step->move;
    mo_nest_t *nest = &step->around;
    const int64_t width = move->width, per_lane = MO_LANE / width;
    const int across = mo_nest_find(nest, mixed, width), along = mo_nest_find(nest, !mixed, width);
    if (across < 0 || along < 0 || across == along || (nest->zeros && mixed != MO_DST))
        return false;
    const int64_t planes = nest->spans[across].count + nest->zeros;
    mo_span_t *units = &nest->spans[along];
    if (planes > MO_MAX_LANES || planes * width > MO_LANE + 8 ||
        units->stride[mixed] != planes * width || units->count < per_lane)
        return false;
    step->kind = MO_MOVE_SHUFFLE;
    const int64_t last = units->count - per_lane;
    step->last_unit =
        (mo_repeat_t){units->count % per_lane != 0, (ptrdiff_t)(last * units->stride[MO_DST]),
                      (ptrdiff_t)(last * units->stride[MO_SRC])};
    *units = (mo_span_t){units->count / per_lane,
                         {units->stride[MO_DST] * per_lane, units->stride[MO_SRC] * per_lane}};
    const mo_repeat_t plane = take_repeat(nest, across);
    move->inputs = (int)plane.count;
    move->outputs = (int)planes;
    move->input_step = mixed == MO_SRC ? MO_LANE : plane.src;
    move->output_step = mixed == MO_DST ? MO_LANE : plane.dst;
    list_picks(move, mixed == MO_DST);
    nest->zeros = 0;
    if (!step->last_unit.count)
        mo_nest_simplify(nest);
    move->inner = take_repeat(nest, step->last_unit.count ? along - (along > across) : 0);
    move->outer = take_repeat(nest, 0);
    return true;
}

static void choose_copy(mo_step_t *step, bool nontemporal) {
    mo_nest_t *nest = &step->around;
    step->gathers = nest->zeros != 0;
    if (step->gathers)
        step->zeros = (ptrdiff_t)nest->zeros * step->move.width;
    step->kind = nontemporal ? MO_MOVE_NONTEMPORAL : MO_MOVE_COPY;
    step->move.inner = take_repeat(nest, 0);
    step->move.outer = take_repeat(nest, 0);
}

void mo_step_move(mo_step_t *step, size_t element_size, bool nontemporal, int64_t max_side) {
    mo_nest_t *nest = &step->around;
    mo_move_t *move = &step->move;
    const int64_t size = (int64_t)element_size;
    step->converts = false;
    step->thrashes = false;
    step->zeros = step->last_unit.count = 0;
    mo_nest_scale(nest, size);
    mo_nest_simplify(nest);
    move->width = (ptrdiff_t)size;
    /* What is dense on both sides moves as one wider element. */
    if (nest->count && nest->spans[0].stride[MO_DST] == size &&
        nest->spans[0].stride[MO_SRC] == size) {
        move->width *= (ptrdiff_t)mo_nest_take(nest, 0).count;
        step->zeros = (ptrdiff_t)(nest->zeros * size);
        nest->zeros = 0;
    }
    if (!step->zeros && move->width <= 8 && mo_is_power_of_two((size_t)move->width) &&
        (choose_shuffle(step, MO_DST) || choose_shuffle(step, MO_SRC) ||
         choose_transpose(step, max_side)))
        return;
    choose_copy(step, nontemporal);
}
