/* On each operand a position is a mixed-radix number. Along a dim, both offsets repeat with a
 * period that is the least common multiple of the two digits' weights. So a range of indices is a
 * head, a loop of periods and a tail, each of which is cut again by the finer digits. The scales
 * are a third operand, whose digits are the group and the index within it. */
#include "plan/boxes.h"

#include "base/checked.h"
#include "base/compiler.h"

typedef struct {
    const mo_job_t *job;
    const mo_desc_t *descs[2];                /* by operand */
    const int64_t *dims, *first[MO_OPERANDS]; /* what is covered, and the position of its index 0 */
    mo_digits_t digits[2];
    mo_digit_t of_groups[MO_MAX_RANK]; /* here, as the walk recurses */
    mo_box_visitor_t visit;
    void *context;
    mo_nest_t chosen; /* the loops and offsets so far */
    int zeros_after;  /* the loop that `chosen.zeros` follows */
} walk_t;

/* Indices `low` to `high` of a dim, over which only these digits and the finer ones change. */
typedef struct {
    int dim;
    int64_t low, high;
    const mo_digit_t *digit[MO_OPERANDS];
} range_t;

static const mo_digit_t within_group = {.weight = 1};

static bool has_groups(const mo_job_t *job, int dim) {
    return job->conversion.scaling && job->groups.stride[dim];
}

/* The tail of the destination's innermost block, if it lies right after the data of `dim`. Writing
 * that with the data saves a second pass over the same cache lines. */
static int64_t zeros_after_dim(const mo_job_t *job, int dim) {
    const mo_desc_t *dst = job->dst;
    const mo_shape_t *shape = &dst->shape;
    if (job->window || !shape->block_count || shape->after[dim])
        return 0;
    const mo_block_t inner = shape->blocks[shape->block_count - 1];
    if (inner.dim != dim || inner.size > MO_MAX_ZEROS)
        return 0;
    return (dst->padded[dim] - shape->before[dim] - shape->dims[dim]) % inner.size;
}

bool mo_boxes_pad(const mo_job_t *job) {
    const mo_desc_t *dst = job->dst;
    if (job->window || mo_job_has_blocks(job))
        return job->window;
    for (int d = 0; d < dst->shape.rank && dst->padding_size; d++)
        if (dst->padded[d] != dst->shape.dims[d] + zeros_after_dim(job, d))
            return false;
    return !mo_desc_pads_spare_nibble(dst);
}

static MO_NOINLINE bool emit(walk_t *walk) {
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

static bool cut_range(walk_t *walk, const range_t *range);

static bool cut_dim(walk_t *walk, int dim) {
    const mo_shape_t *shape = &walk->job->dst->shape;
    while (dim < shape->rank && walk->dims[dim] == 1 &&
           (walk->job->window ||
            (walk->descs[MO_DST]->padded[dim] == 1 && walk->descs[MO_SRC]->padded[dim] == 1)))
        dim++;
    if (dim == shape->rank)
        return emit(walk);
    range_t range = {dim, 0, walk->dims[dim], {[MO_SCALE] = &within_group}};
    if (has_groups(walk->job, dim))
        range.digit[MO_SCALE] = &walk->of_groups[dim];
    for (int k = 0; k < 2; k++)
        range.digit[k] = &walk->digits[k].all[walk->digits[k].first[dim]];
    return cut_range(walk, &range);
}

/* A loop of `count` turns, each `indices` further along the dim. */
static void push_loop(walk_t *walk, const range_t *range, int64_t count, int64_t indices) {
    MO_ASSERT(walk->chosen.count < MO_MAX_LOOPS - 1);
    mo_nest_loop_t *loop = &walk->chosen.loops[walk->chosen.count++];
    loop->count = count;
    for (int k = 0; k < 2; k++)
        loop->stride[k] = indices / range->digit[k]->weight * range->digit[k]->stride;
    const mo_digit_t *scale = range->digit[MO_SCALE];
    loop->stride[MO_SCALE] = scale->stride ? indices / scale->weight * scale->stride : 0;
}

/* All operands are linear over the range, so this dim is done. */
static bool finish_dim(walk_t *walk, const range_t *range) {
    mo_nest_t *chosen = &walk->chosen;
    const int dim = range->dim;
    const mo_groups_t *groups = &walk->job->groups;
    int64_t start[MO_OPERANDS] = {0};
    if (has_groups(walk->job, dim))
        start[MO_SCALE] =
            (groups->first[dim] + range->low) / groups->size[dim] * groups->stride[dim];
    for (int k = 0; k < 2; k++) {
        int64_t position = walk->first[k][dim] + range->low;
        start[k] = position ? mo_desc_dim_offset(walk->descs[k], dim, position) : 0;
    }
    const int64_t zeros = range->high == walk->dims[dim] ? zeros_after_dim(walk->job, dim) : 0;
    if (zeros)
        walk->zeros_after = chosen->count;
    push_loop(walk, range, range->high - range->low, 1);
    chosen->zeros += zeros;
    for (int k = 0; k < MO_OPERANDS; k++)
        chosen->at[k] += start[k];
    bool go_on = cut_dim(walk, dim + 1);
    for (int k = 0; k < MO_OPERANDS; k++)
        chosen->at[k] -= start[k];
    chosen->zeros -= zeros;
    chosen->count--;
    return go_on;
}

/* The indices from `index` to the next step of one operand's digit: 0 if it is on one. */
static int64_t until_step(const walk_t *walk, const range_t *range, int operand, int64_t index) {
    const int64_t weight = range->digit[operand]->weight;
    /* NOLINTNEXTLINE(*DivideZero): a weight is never 0 */
    return (weight - (walk->first[operand][range->dim] + index) % weight) % weight;
}

/* Cuts `low` to `high` wherever one operand's digit steps. */
static bool cut_at_steps(walk_t *walk, const range_t *range, int operand, int64_t low,
                         int64_t high) {
    range_t piece = *range;
    piece.digit[operand] = operand == MO_SCALE ? &within_group : piece.digit[operand] + 1;
    for (piece.low = low; piece.low < high; piece.low = piece.high) {
        int64_t room = until_step(walk, range, operand, piece.low + 1) + 1;
        piece.high = piece.low + MO_MIN(room, high - piece.low);
        if (!cut_range(walk, &piece))
            return false;
    }
    return true;
}

/* Returns the operand whose digit is coarsest. The period is 0 if it is past 63 bits. */
static MO_NOINLINE int find_period(const range_t *range, int64_t *period) {
    int coarser = MO_DST;
    for (int k = MO_SRC; k < MO_OPERANDS; k++)
        coarser = range->digit[k]->weight > range->digit[coarser]->weight ? k : coarser;
    *period = range->digit[coarser]->weight;
    for (int k = 0; k < MO_OPERANDS && *period; k++)
        if (k != coarser && range->digit[k]->weight > 1)
            *period = mo_lcm(*period, range->digit[k]->weight);
    return coarser;
}

static bool cut_range(walk_t *walk, const range_t *range) {
    int64_t period = 0;
    const int coarser = find_period(range, &period);
    if (period == 1)
        return finish_dim(walk, range);
    const int64_t head = until_step(walk, range, coarser, range->low);
    int64_t periods = period ? (range->high - range->low - head) / period : 0;
    /* Zeros follow the last turn alone, so that one stays out of the loop. */
    if (range->low + head + periods * period == walk->dims[range->dim])
        periods -= zeros_after_dim(walk->job, range->dim) != 0;
    /* Only groups on top of the most blocks there can be would take the last dims' loops. */
    if (periods < 2 || walk->chosen.count + MO_MAX_RANK - range->dim >= MO_MAX_LOOPS - 1)
        return cut_at_steps(walk, range, coarser, range->low, range->high);
    const int64_t first = range->low + head;
    push_loop(walk, range, periods, period);
    bool go_on = cut_at_steps(walk, range, coarser, first, first + period);
    walk->chosen.count--;
    return go_on && cut_at_steps(walk, range, coarser, range->low, first) &&
           cut_at_steps(walk, range, coarser, first + periods * period, range->high);
}

bool mo_visit_boxes(const mo_job_t *job, mo_box_visitor_t visit, void *context) {
    const mo_window_t *window = job->window;
    if ((window ? window->element_count : job->dst->element_count) == 0)
        return true;
    walk_t walk; /* not cleared: it is large, and this is the start of every reorder */
    walk.job = job;
    walk.visit = visit;
    walk.context = context;
    walk.descs[MO_DST] = job->dst;
    walk.descs[MO_SRC] = job->src;
    walk.dims = window ? window->dims : job->dst->shape.dims;
    for (int k = 0; k < 2; k++) {
        mo_desc_list_digits(walk.descs[k], &walk.digits[k]);
        walk.first[k] = window ? window->first[k] : walk.descs[k]->shape.before;
        walk.chosen.at[k] = window ? window->origin[k] : walk.descs[k]->origin;
    }
    for (int d = 0; job->conversion.scaling && d < job->dst->shape.rank; d++)
        walk.of_groups[d] = (mo_digit_t){0, job->groups.stride[d], job->groups.size[d]};
    walk.first[MO_SCALE] = job->groups.first;
    walk.chosen.at[MO_SCALE] = walk.chosen.zeros = 0;
    walk.chosen.count = walk.zeros_after = 0;
    return cut_dim(&walk, 0);
}

static bool stays_in_place(mo_nest_t *box, void *context) {
    (void)context;
    for (int i = 0; i < box->count; i++)
        if (box->loops[i].count > 1 && box->loops[i].stride[MO_DST] != box->loops[i].stride[MO_SRC])
            return false;
    return box->at[MO_DST] == box->at[MO_SRC];
}

bool mo_job_is_identity(const mo_job_t *job) {
    return mo_job_copies_bits(job) &&
           (mo_desc_equal(job->dst, job->src) || mo_visit_boxes(job, stays_in_place, NULL));
}
