/* The padding is a shell around the data. Peeling it a dim at a time gives ranges of positions, and
 * each box of such a range is a fill. */
#include "layout/fills.h"

#include "layout/fill_value.h"

typedef struct {
    const mo_desc_t *desc;
    mo_fill_visitor_t visit;
    void *context;
    int64_t low[MO_MAX_RANK], dims[MO_MAX_RANK]; /* the positions that are being cut */
    mo_digits_t digits;
    mo_fill_nest_t fill;
} walk_t;

static void start_walk(walk_t *walk, const mo_desc_t *desc, mo_fill_visitor_t visit,
                       void *context) {
    walk->desc = desc;
    walk->visit = visit;
    walk->context = context;
    memset(&walk->fill, 0, offsetof(mo_fill_nest_t, bytes.loops));
    mo_desc_list_digits(desc, &walk->digits);
}

static void set_pattern(walk_t *walk, const uint8_t *element) {
    for (size_t i = 0; i < MO_PATTERN_SIZE; i++)
        walk->fill.pattern[i] = mo_repeated_byte(walk->desc->shape.dtype, element, i);
}

/* Emits the run of `length` elements from `start`, repeated over the loops `around` it. */
static mo_status_t emit(walk_t *walk, const mo_nest_loop_t *around, int count, int64_t start,
                        int64_t length, uint8_t mask) {
    const mo_dtype_t dtype = walk->desc->shape.dtype;
    mo_nest_t *bytes = &walk->fill.bytes;
    walk->fill.mask = mask;
    bytes->at[MO_DST] = mo_byte_of(dtype, start);
    bytes->count = MO_MAX(1 + count, MO_FILL_KERNEL_LOOPS);
    bytes->loops[0] = (mo_nest_loop_t){mask == 0xFF ? mo_byte_of(dtype, length) : 1, {1}};
    bytes->loops[1] = bytes->loops[2] = (mo_nest_loop_t){1, {0}};
    for (int i = 0; i < count; i++)
        bytes->loops[1 + i] =
            (mo_nest_loop_t){around[i].count, {mo_byte_of(dtype, around[i].stride[MO_DST])}};
    return walk->visit(&walk->fill, walk->context);
}

/* A run of 4-bit elements is a high nibble, whole bytes and a low nibble, or some of those. */
static mo_status_t emit_runs(walk_t *walk, const mo_nest_t *box) {
    const int has_run = box->count && box->loops[0].stride[MO_DST] == 1,
              count = box->count - has_run;
    const mo_nest_loop_t *around = box->loops + has_run;
    const bool is_packed = mo_dtype_is_packed(walk->desc->shape.dtype);
    int64_t start = box->at[MO_DST], end = start + (has_run ? box->loops[0].count : 1);
    if (is_packed && start % 2)
        MO_TRY(emit(walk, around, count, start++, 1, 0xF0));
    if (is_packed && end % 2 && end > start)
        MO_TRY(emit(walk, around, count, --end, 1, 0x0F));
    return end > start ? emit(walk, around, count, start, end - start, 0xFF) : MO_OK;
}

static mo_status_t emit_box(mo_nest_t *box, void *context) {
    walk_t *walk = context;
    if (!mo_dtype_is_packed(walk->desc->shape.dtype))
        return emit_runs(walk, box);
    mo_nest_t part;
    for (uint64_t progress = 0; mo_nest_next_even_part(&part, box, 1U << MO_DST, &progress);)
        MO_TRY(emit_runs(walk, &part));
    return MO_OK;
}

static mo_status_t emit_range(walk_t *walk) {
    for (int d = 0; d < walk->desc->shape.rank; d++)
        if (walk->dims[d] == 0)
            return MO_OK;
    return mo_visit_boxes(
        &(mo_index_range_t){walk->desc->shape.rank, walk->dims,
                            .operands = {{&walk->digits, walk->low, walk->desc->origin}}},
        emit_box, walk);
}

/* Emits what lies outside `low` to `high` on one dim, and narrows the positions to that. */
static mo_status_t peel(walk_t *walk, int dim, int64_t low, int64_t high) {
    const int64_t end = walk->low[dim] + walk->dims[dim];
    walk->dims[dim] = low - walk->low[dim];
    MO_TRY(emit_range(walk));
    walk->low[dim] = high;
    walk->dims[dim] = end - high;
    MO_TRY(emit_range(walk));
    walk->low[dim] = low;
    walk->dims[dim] = high - low;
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

mo_status_t mo_work_out_padding(const mo_desc_t *desc, mo_fill_visitor_t visit, void *context) {
    const mo_shape_t *shape = &desc->shape;
    walk_t walk;
    start_walk(&walk, desc, visit, context);
    memset(walk.low, 0, sizeof walk.low);
    memcpy(walk.dims, desc->padded, sizeof walk.dims);
    int order[MO_MAX_RANK] = {0};
    order_for_peeling(shape, order);

    if (mo_desc_pads_spare_nibble(desc))
        MO_TRY(emit(&walk, NULL, 0, desc->span, 1, 0xF0));
    /* With a fill value of zero, block tails and halo are alike and come off together. */
    for (int i = 0; i < shape->rank && !mo_fill_is_zero(shape->fill); i++) {
        const int d = order[i];
        MO_TRY(peel(&walk, d, 0, shape->before[d] + shape->dims[d] + shape->after[d]));
    }
    set_pattern(&walk, shape->fill);
    for (int i = 0; i < shape->rank; i++) {
        const int d = order[i];
        MO_TRY(peel(&walk, d, shape->before[d], shape->before[d] + shape->dims[d]));
    }
    return MO_OK;
}

mo_status_t mo_visit_data(const mo_desc_t *desc, const uint8_t *element, mo_fill_visitor_t visit,
                          void *context) {
    walk_t walk;
    start_walk(&walk, desc, visit, context);
    memcpy(walk.low, desc->shape.before, sizeof walk.low);
    memcpy(walk.dims, desc->shape.dims, sizeof walk.dims);
    set_pattern(&walk, element);
    return emit_range(&walk);
}
