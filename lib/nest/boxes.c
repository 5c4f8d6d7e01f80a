/* Cutting a range of indices into boxes.
 *
 * For each operand a position is a mixed-radix number. Along a dim, all offsets repeat with a
 * period that is the least common multiple of the digits' weights. So a stretch of indices is a
 * head, a loop of periods and a tail, each of which is cut again by the finer digits. */
#include "base/checked.h"
#include "nest/nest.h"

typedef struct {
    const mo_index_range_t *range;
    mo_box_visitor_t visit;
    void *context;
    mo_nest_t chosen; /* the loops and offsets of the dims and digits so far */
    int zeros_after;  /* the loop that `chosen.zeros` follows */
} walk_t;

/* Indices `low` to `high` of a dim, over which only these digits and the finer ones change. */
typedef struct {
    int dim;
    int64_t low, high;
    const mo_digit_t *digit[MO_OPERANDS];
} stretch_t;

static const mo_digit_t *outer_digit(const walk_t *walk, int operand, int dim) {
    static const mo_digit_t still = {.weight = 1};
    const mo_digits_t *digits = walk->range->operands[operand].digits;
    return digits ? &digits->all[digits->first[dim]] : &still;
}

static int64_t position_of(const walk_t *walk, int operand, int dim, int64_t index) {
    const mo_index_range_t *range = walk->range;
    return range->operands[operand].digits ? range->operands[operand].first[dim] + index : 0;
}

/* What a position adds to the offset, given its outermost digit. */
static int64_t offset_of(const mo_digit_t *digit, int64_t position) {
    int64_t offset = 0;
    for (; position && digit->weight > 1; position %= digit++->weight)
        offset += position / digit->weight * digit->stride;
    return offset + position * digit->stride;
}

static int64_t zeros_after_dim(const walk_t *walk, int dim) {
    return dim == walk->range->zeros_dim ? walk->range->zeros : 0;
}

static MO_NOINLINE mo_status_t emit(walk_t *walk) {
    mo_nest_t box;
    mo_nest_copy(&box, &walk->chosen);
    if (box.zeros) {
        box.loops[walk->zeros_after] = box.loops[0];
        box.loops[0] = walk->chosen.loops[walk->zeros_after];
        if (box.loops[0].count == 1)
            box.loops[0].stride[MO_SRC] = 0; /* never stepped, so it must not pass for dense */
    }
    mo_nest_simplify(&box);
    return walk->visit(&box, walk->context);
}

static bool adds_nothing(const walk_t *walk, int dim) {
    return walk->range->dims[dim] == 1 && !zeros_after_dim(walk, dim) &&
           !(position_of(walk, MO_DST, dim, 0) | position_of(walk, MO_SRC, dim, 0) |
             position_of(walk, MO_SCALE, dim, 0));
}

static mo_status_t cut_stretch(walk_t *walk, const stretch_t *stretch);

static mo_status_t cut_dim(walk_t *walk, int dim) {
    while (dim < walk->range->rank && adds_nothing(walk, dim))
        dim++;
    if (dim == walk->range->rank)
        return emit(walk);
    stretch_t stretch = {dim, 0, walk->range->dims[dim], {NULL}};
    for (int k = 0; k < MO_OPERANDS; k++)
        stretch.digit[k] = outer_digit(walk, k, dim);
    return cut_stretch(walk, &stretch);
}

/* Adds a loop of `count` turns, each `indices` further along the dim. */
static void push_loop(walk_t *walk, const stretch_t *stretch, int64_t count, int64_t indices) {
    MO_ASSERT(walk->chosen.count < MO_MAX_LOOPS - 1);
    mo_nest_loop_t *loop = &walk->chosen.loops[walk->chosen.count++];
    loop->count = count;
    for (int k = 0; k < MO_OPERANDS; k++)
        loop->stride[k] = offset_of(stretch->digit[k], indices);
}

/* All operands are linear over the stretch, so this dim is done. */
static mo_status_t finish_dim(walk_t *walk, const stretch_t *stretch) {
    mo_nest_t *chosen = &walk->chosen;
    const int dim = stretch->dim;
    const int64_t zeros = stretch->high == walk->range->dims[dim] ? zeros_after_dim(walk, dim) : 0;
    if (zeros)
        walk->zeros_after = chosen->count;
    push_loop(walk, stretch, stretch->high - stretch->low, 1);
    chosen->zeros += zeros;
    int64_t start[MO_OPERANDS];
    for (int k = 0; k < MO_OPERANDS; k++) {
        start[k] = offset_of(outer_digit(walk, k, dim), position_of(walk, k, dim, stretch->low));
        chosen->at[k] += start[k];
    }
    MO_TRY(cut_dim(walk, dim + 1));
    for (int k = 0; k < MO_OPERANDS; k++)
        chosen->at[k] -= start[k];
    chosen->zeros -= zeros;
    chosen->count--;
    return MO_OK;
}

/* The indices from `index` to the next step of one operand's digit, or 0 if it is on a step. */
static int64_t until_step(const walk_t *walk, const stretch_t *stretch, int operand,
                          int64_t index) {
    const int64_t weight = stretch->digit[operand]->weight;
    /* NOLINTNEXTLINE(*DivideZero): a weight is never 0 */
    const int64_t past = position_of(walk, operand, stretch->dim, index) % weight;
    return past ? weight - past : 0;
}

/* Cuts `low` to `high` wherever one operand's digit steps. */
static mo_status_t cut_at_steps(walk_t *walk, const stretch_t *stretch, int operand, int64_t low,
                                int64_t high) {
    stretch_t finer = *stretch;
    finer.digit[operand]++;
    for (finer.low = low; finer.low < high; finer.low = finer.high) {
        const int64_t room = until_step(walk, stretch, operand, finer.low + 1) + 1;
        finer.high = finer.low + MO_MIN(room, high - finer.low);
        MO_TRY(cut_stretch(walk, &finer));
    }
    return MO_OK;
}

/* Returns the operand whose digit is coarsest. The period is 0 if it is past 63 bits. */
static MO_NOINLINE int find_period(const stretch_t *stretch, int64_t *period) {
    int coarsest = MO_DST;
    for (int k = MO_SRC; k < MO_OPERANDS; k++)
        coarsest = stretch->digit[k]->weight > stretch->digit[coarsest]->weight ? k : coarsest;
    *period = stretch->digit[coarsest]->weight;
    for (int k = 0; k < MO_OPERANDS && *period; k++)
        if (k != coarsest && stretch->digit[k]->weight > 1)
            *period = mo_lcm(*period, stretch->digit[k]->weight);
    return coarsest;
}

static mo_status_t cut_stretch(walk_t *walk, const stretch_t *stretch) {
    int64_t period = 0;
    const int coarsest = find_period(stretch, &period);
    if (period == 1)
        return finish_dim(walk, stretch);
    const int64_t first = stretch->low + until_step(walk, stretch, coarsest, stretch->low);
    int64_t periods = period ? (stretch->high - first) / period : 0;
    /* Zeros follow the last period alone, so that one stays out of the loop. */
    if (first + periods * period == walk->range->dims[stretch->dim])
        periods -= zeros_after_dim(walk, stretch->dim) != 0;
    /* Groups of scales can add more loops than MO_MAX_LOOPS allows for. Where the later dims need
     * the loops that are left, the stretch is cut without one. */
    if (periods < 2 || walk->chosen.count + MO_MAX_RANK - stretch->dim >= MO_MAX_LOOPS - 1)
        return cut_at_steps(walk, stretch, coarsest, stretch->low, stretch->high);
    push_loop(walk, stretch, periods, period);
    MO_TRY(cut_at_steps(walk, stretch, coarsest, first, first + period));
    walk->chosen.count--;
    MO_TRY(cut_at_steps(walk, stretch, coarsest, stretch->low, first));
    return cut_at_steps(walk, stretch, coarsest, first + periods * period, stretch->high);
}

mo_status_t mo_visit_boxes(const mo_index_range_t *range, mo_box_visitor_t visit, void *context) {
    walk_t walk; /* not cleared, because it is large and most of it stays unused */
    walk.range = range;
    walk.visit = visit;
    walk.context = context;
    for (int k = 0; k < MO_OPERANDS; k++)
        walk.chosen.at[k] = range->operands[k].origin;
    walk.chosen.zeros = walk.chosen.count = walk.zeros_after = 0;
    return cut_dim(&walk, 0);
}
