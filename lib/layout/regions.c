/* The padding is a shell around the data. Peeling it a dim at a time gives boxes of positions;
 * cutting those at block boundaries gives boxes of digits, which are loop nests in memory. */
#include "layout/regions.h"

#include "base/checked.h"
#include "base/error.h"
#include "layout/fill_value.h"

#include <string.h>

typedef struct {
    int64_t count, stride;
} step_t;

/* Runs of `length` elements, at `offset` plus any sum of the steps. */
typedef struct {
    int64_t offset, length;
    int count;
    step_t steps[MO_MAX_FILL_LOOPS];
} nest_t;

typedef struct {
    const mo_desc_t *desc;
    mo_region_visitor_t visit;
    void *context;
    int64_t low[MO_MAX_RANK], high[MO_MAX_RANK]; /* the box of positions being cut */
    step_t steps[MO_MAX_FILL_LOOPS];             /* of the digits chosen so far */
    mo_digits_t digits;
    mo_region_t region;
} walk_t;

static void set_pattern(walk_t *walk, const uint8_t *element) {
    for (size_t i = 0; i < MO_PATTERN_SIZE; i++)
        walk->region.pattern[i] = mo_repeated_byte(walk->desc->shape.dtype, element, i);
}

static mo_status_t emit(walk_t *walk, const nest_t *nest, int64_t start, int64_t length,
                        uint8_t mask) {
    mo_region_t *region = &walk->region;
    region->offset = mo_desc_bytes(walk->desc, start);
    region->width = mask == 0xFF ? mo_desc_bytes(walk->desc, length) : 1;
    region->mask = mask;
    region->loop_count = 0;
    region->loops[0] = region->loops[1] = (mo_loop_t){1, 0};
    for (int i = 0; i < nest->count; i++)
        if (nest->steps[i].count > 1)
            region->loops[region->loop_count++] = (mo_loop_t){
                (size_t)nest->steps[i].count, mo_desc_bytes(walk->desc, nest->steps[i].stride)};
    return walk->visit(region, walk->context);
}

/* Splits odd strides into their even and odd turns, so that all runs start on the same half of a
 * byte. Each run is then a high nibble, whole bytes and a low nibble. */
static mo_status_t emit_nibbles(walk_t *walk, nest_t *nest) {
    for (int i = 0; i < nest->count; i++) {
        const step_t step = nest->steps[i];
        if (step.count < 2 || step.stride % 2 == 0)
            continue;
        for (int turn = 0; turn < 2; turn++) {
            nest->steps[i] = (step_t){step.count / 2 + (turn ? 0 : step.count % 2),
                                      step.count > 2 ? step.stride * 2 : 0};
            nest->offset += turn * step.stride;
            MO_TRY(emit_nibbles(walk, nest));
        }
        nest->offset -= step.stride;
        nest->steps[i] = step;
        return MO_OK;
    }
    int64_t start = nest->offset, end = start + nest->length;
    if (start % 2)
        MO_TRY(emit(walk, nest, start++, 1, 0xF0));
    if (end - start > 1)
        MO_TRY(emit(walk, nest, start, end - start, 0xFF));
    return end % 2 && end > start ? emit(walk, nest, end - 1, 1, 0x0F) : MO_OK;
}

/* Puts the chosen digits in memory order and joins those that follow on from each other. */
static MO_NOINLINE mo_status_t emit_box(walk_t *walk, int depth, int64_t offset) {
    step_t sorted[MO_MAX_FILL_LOOPS];
    MO_ASSERT(depth <= MO_MAX_FILL_LOOPS);
    for (int i = 0; i < depth; i++) {
        step_t step = walk->steps[i];
        if (step.stride < 0) {
            offset += (step.count - 1) * step.stride;
            step.stride = -step.stride;
        }
        int at = i;
        for (; at > 0 && sorted[at - 1].stride > step.stride; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = step;
    }
    nest_t nest = {.offset = offset, .length = 1};
    for (int i = 0; i < depth; i++) {
        step_t *last = &nest.steps[MO_MAX(nest.count - 1, 0)];
        if (nest.count == 0 && sorted[i].stride == nest.length)
            nest.length *= sorted[i].count;
        else if (nest.count && sorted[i].stride - last->stride == (last->count - 1) * last->stride)
            last->count *= sorted[i].count;
        else
            nest.steps[nest.count++] = sorted[i];
    }
    if (mo_dtype_is_packed(walk->desc->shape.dtype))
        return emit_nibbles(walk, &nest);
    return emit(walk, &nest, nest.offset, nest.length, 0xFF);
}

static mo_status_t cut_dim(walk_t *walk, int dim, int depth, int64_t offset);

/* Covers positions `low` to `high` of a dim, using `digit` and the finer ones after it: a part
 * of one step, whole steps, and a part of another. */
static mo_status_t cut_range(walk_t *walk, int dim, const mo_digit_t *digit, int64_t low,
                             int64_t high, int depth, int64_t offset) {
    int64_t weight = digit->weight, first = mo_ceil_div(low, weight), end = high / weight;
    if (low % weight) {
        int64_t step = first - 1;
        MO_TRY(cut_range(walk, dim, digit + 1, low % weight, MO_MIN(high - step * weight, weight),
                         depth, offset + step * digit->stride));
    }
    if (end > first) {
        int deeper = depth;
        if (end - first > 1)
            walk->steps[deeper++] = (step_t){end - first, digit->stride};
        for (const mo_digit_t *finer = digit; finer->weight > 1; finer++)
            walk->steps[deeper++] = (step_t){finer[1].extent, finer[1].stride};
        MO_TRY(cut_dim(walk, dim + 1, deeper, offset + first * digit->stride));
    }
    if (high % weight && end >= first)
        return cut_range(walk, dim, digit + 1, 0, high % weight, depth,
                         offset + end * digit->stride);
    return MO_OK;
}

static mo_status_t cut_dim(walk_t *walk, int dim, int depth, int64_t offset) {
    if (dim == walk->desc->shape.rank)
        return emit_box(walk, depth, offset);
    return cut_range(walk, dim, &walk->digits.all[walk->digits.first[dim]], walk->low[dim],
                     walk->high[dim], depth, offset);
}

/* Emits what lies outside `low` to `high` on one dim, and shrinks the box to that. */
static mo_status_t peel(walk_t *walk, int dim, int64_t low, int64_t high) {
    int64_t outer_high = walk->high[dim];
    walk->high[dim] = low;
    if (walk->low[dim] < low)
        MO_TRY(cut_dim(walk, 0, 0, walk->desc->origin));
    walk->low[dim] = high;
    walk->high[dim] = outer_high;
    if (high < outer_high)
        MO_TRY(cut_dim(walk, 0, 0, walk->desc->origin));
    walk->low[dim] = low;
    walk->high[dim] = high;
    return MO_OK;
}

/* The corners go to the dim that is peeled first, so those with the longest runs come first. */
static void order_for_peeling(const mo_shape_t *shape, int *order) {
    int count = shape->rank;
    unsigned placed = 0;
    for (int i = shape->rank + shape->block_count - 1; i >= 0; i--) {
        int dim = i < shape->rank ? shape->order[i] : shape->blocks[i - shape->rank].dim;
        if (!(placed & 1U << dim))
            order[--count] = dim;
        placed |= 1U << dim;
    }
}

static MO_NOINLINE mo_status_t work_out_padding(const mo_desc_t *desc, mo_region_visitor_t visit,
                                                void *context) {
    const mo_shape_t *shape = &desc->shape;
    walk_t walk = {.desc = desc, .visit = visit, .context = context};
    mo_desc_list_digits(desc, &walk.digits);
    memcpy(walk.high, desc->padded, sizeof walk.high);
    int order[MO_MAX_RANK] = {0};
    order_for_peeling(shape, order);

    if (mo_desc_pads_spare_nibble(desc))
        MO_TRY(emit(&walk, &(nest_t){.count = 0}, desc->span, 1, 0xF0));
    /* With a zero fill, tail and halo are alike and come off together. */
    for (int i = 0; i < shape->rank && !mo_fill_is_zero(shape->fill); i++) {
        int d = order[i];
        MO_TRY(peel(&walk, d, 0, shape->before[d] + shape->dims[d] + shape->after[d]));
    }
    set_pattern(&walk, shape->fill);
    for (int i = 0; i < shape->rank; i++) {
        int d = order[i];
        MO_TRY(peel(&walk, d, shape->before[d], shape->before[d] + shape->dims[d]));
    }
    return MO_OK;
}

mo_status_t mo_visit_padding(const mo_desc_t *desc, mo_region_visitor_t visit, void *context) {
    if (desc->padding_size && desc->region_count == 0)
        return work_out_padding(desc, visit, context);
    for (int i = 0; i < desc->region_count; i++)
        MO_TRY(visit(&desc->regions[i], context));
    return MO_OK;
}

mo_status_t mo_visit_data(const mo_desc_t *desc, const uint8_t *element, mo_region_visitor_t visit,
                          void *context) {
    if (desc->size == 0)
        return MO_OK;
    walk_t walk = {.desc = desc, .visit = visit, .context = context};
    mo_desc_list_digits(desc, &walk.digits);
    for (int d = 0; d < desc->shape.rank; d++) {
        walk.low[d] = desc->shape.before[d];
        walk.high[d] = walk.low[d] + desc->shape.dims[d];
    }
    set_pattern(&walk, element);
    return cut_dim(&walk, 0, 0, desc->origin);
}
