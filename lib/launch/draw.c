/* Drawing a loop nest for the kernel, which sees it as a matrix that is cut into tiles. */
#include "launch/batch.h"

#include "base/units.h"

enum { SQUARE_SIDE = 64, LEAST_RUN = 8, ALL_OPERANDS = 7 };

/* What differs between moves and fills. */
typedef struct {
    const mo_drawing_t *drawing;
    int op;
    int bits[2]; /* of an element of the destination and of the source */
    uint64_t
        dst_nibbles;   /* where a fill starts, which need not be a whole element from the start */
    uint64_t value;    /* what a fill stores */
    bool splits_bytes; /* the nest's 4-bit elements may share bytes with others */
} sketch_t;

/* The loops that turn: those of the X axis, and then those of Y. */
typedef struct {
    const mo_nest_loop_t *loops[MO_MAX_LOOPS];
    int count, in_x;
} order_t;

/* A stride of 0 wraps round, because a source that is broadcast is best stepped last. */
static uint64_t source_stride(const mo_nest_loop_t *loop) {
    return mo_magnitude(loop->stride[MO_SRC]) - 1;
}

/* X is the destination's innermost loops, up to the source's innermost. Y is the rest, in the
 * source's order. Returns whether the source is best loaded along Y. */
static bool choose_axes(order_t *order, int op, int64_t zeros) {
    const mo_nest_loop_t **loops = order->loops;
    int nearest = 0;
    for (int i = 1; i < order->count && op == MO_OP_MOVE; i++)
        if (loops[i]->stride[MO_SRC] &&
            (!nearest || source_stride(loops[i]) < source_stride(loops[nearest])))
            nearest = i;
    int64_t length = order->count ? loops[0]->count + zeros : 1;
    const bool transposes =
        nearest && (mo_abs(loops[0]->stride[MO_SRC]) > mo_abs(loops[nearest]->stride[MO_SRC]) ||
                    (length < LEAST_RUN && loops[nearest]->count > length));
    order->in_x = MO_MIN(order->count, 1);
    while (order->in_x < order->count && order->in_x != nearest && length < SQUARE_SIDE)
        length *= loops[order->in_x++]->count;
    for (int i = order->in_x + 1; i < order->count && nearest; i++)
        for (int at = i;
             at > order->in_x && source_stride(loops[at]) < source_stride(loops[at - 1]); at--) {
            const mo_nest_loop_t *nearer = loops[at];
            loops[at] = loops[at - 1];
            loops[at - 1] = nearer;
        }
    return transposes;
}

/* An axis with no loop gets a loop of one turn. Returns the end of the words written. */
static uint32_t *write_axis(mo_launch_nest_t *drawn, int axis, uint32_t *words,
                            const mo_nest_loop_t *const *loops, int count) {
    static const mo_nest_loop_t still = {1, {0}};
    int64_t length = 1;
    drawn->loop_count[axis] = (uint8_t)MO_MAX(count, 1);
    drawn->linear[axis] =
        axis == MO_X && drawn->zeros ? ALL_OPERANDS & ~(1 << MO_SRC) : ALL_OPERANDS;
    for (int i = 0; i < drawn->loop_count[axis]; i++) {
        const mo_nest_loop_t *loop = count ? loops[i] : &still;
        const int64_t turns = loop->count + (axis == MO_X && i == 0 ? drawn->zeros : 0);
        *words++ = (uint32_t)turns;
        for (int k = 0; k < drawn->operands; k++) {
            *words++ = (uint32_t)loop->stride[k];
            if (i && loop->stride[k] != loops[0]->stride[k] * length)
                drawn->linear[axis] &= (uint8_t) ~(1 << k);
        }
        length *= turns;
    }
    drawn->length[axis] = (uint32_t)length;
    return words;
}

static int shift_that_holds(int64_t length) {
    return length < 2 ? 0 : 64 - MO_LEADING_ZEROS((uint64_t)length - 1);
}

/* A tile's sides are powers of two. An axis whose offsets need a table is no longer than that, and
 * nor is the X axis of a transposition, whose rows in local memory each have a spare cell. */
static MO_NOINLINE void shape_tiles(mo_launch_nest_t *drawn, int cells) {
    mo_nest_t matrix = {.count = 2};
    for (int axis = MO_X; axis <= MO_Y; axis++) {
        const bool is_limited =
            drawn->linear[axis] != ALL_OPERANDS || (axis == MO_X && drawn->transposes);
        matrix.loops[axis].count = MO_MIN(INT64_C(1) << shift_that_holds(drawn->length[axis]),
                                          is_limited ? MO_TABLE_LENGTH : cells);
        matrix.loops[axis].stride[MO_SRC] = (axis == MO_Y) == drawn->transposes ? 1 : 2;
    }
    mo_tile_t tile;
    mo_tile_init(&tile, &matrix);
    mo_tile_fit(&tile, (mo_tile_limits_t){{1, 1}, cells, INT64_MAX});
    drawn->groups = 1;
    for (int axis = MO_X; axis <= MO_Y; axis++) {
        drawn->shift[axis] = (uint8_t)shift_that_holds(tile.take[axis]);
        drawn->groups *= (uint32_t)mo_ceil_div(drawn->length[axis], tile.take[axis]);
    }
}

/* A nest with only even strides stays on the half of the bytes that it starts on. */
static unsigned halves_of(const mo_nest_t *nest) {
    int64_t strides = nest->zeros != 0;
    for (int i = 0; i < nest->count; i++)
        strides |= nest->loops[i].count > 1 ? nest->loops[i].stride[MO_DST] : 0;
    if (strides & 1)
        return 1U << MO_LOW_HALVES | 1U << MO_HIGH_HALVES;
    return 1U << (nest->at[MO_DST] & 1 ? MO_HIGH_HALVES : MO_LOW_HALVES);
}

static MO_NOINLINE mo_status_t draw_near(const sketch_t *sketch, const mo_nest_t *nest) {
    const mo_drawing_t *drawing = sketch->drawing;
    const bool loads = sketch->op == MO_OP_MOVE || sketch->op == MO_OP_MEASURE;
    order_t order = {.count = 0};
    for (int i = 0; i < nest->count; i++)
        if (nest->loops[i].count > 1 || (i == 0 && nest->zeros))
            order.loops[order.count++] = &nest->loops[i];
    mo_drawn_t drawn = {
        .types = drawing->types, drawing->variant, sketch->splits_bytes ? halves_of(nest) : 0};
    drawn.nest = (mo_launch_nest_t){.scale_at = (uint32_t)nest->at[MO_SCALE],
                                    .kind = (uint8_t)sketch->op,
                                    .operands = loads ? 2 + drawing->has_scale_table : 1,
                                    .dst_bits = (uint8_t)sketch->bits[MO_DST],
                                    .transposes = choose_axes(&order, sketch->op, nest->zeros),
                                    .zeros = (uint8_t)nest->zeros};
    mo_split_words(drawn.nest.dst_at,
                   sketch->dst_nibbles + (uint64_t)(nest->at[MO_DST] * (sketch->bits[MO_DST] / 4)));
    mo_split_words(drawn.nest.src_at,
                   loads ? (uint64_t)(nest->at[MO_SRC] * (sketch->bits[MO_SRC] / 4))
                         : sketch->value);
    uint32_t *end = write_axis(&drawn.nest, MO_X, drawn.loops, order.loops, order.in_x);
    end = write_axis(&drawn.nest, MO_Y, end, order.loops + order.in_x, order.count - order.in_x);
    shape_tiles(&drawn.nest, loads ? mo_variant_cells(drawing->variant) : MO_TILE_CELLS);
    drawn.word_count = sizeof drawn.nest / sizeof *end + (size_t)(end - drawn.loops);
    drawn.size =
        mo_align_up(offsetof(mo_drawn_t, nest) + drawn.word_count * sizeof *end, sizeof(uint64_t));
    return drawing->visit(&drawn, drawing->context);
}

/* The loop to halve so that the offsets and the counts fit, or -1. */
static int find_far_loop(const mo_nest_t *nest) {
    int farthest = -1;
    uint64_t total = 0, most = 0, volume = 1;
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t *loop = &nest->loops[i];
        const uint64_t stride =
            MO_MAX(mo_magnitude(loop->stride[MO_DST]), mo_magnitude(loop->stride[MO_SRC]));
        const uint64_t reach = (uint64_t)(loop->count - 1) * MO_MAX(stride, 1);
        total += MO_MIN(reach, (uint64_t)MO_MAX_REACH);
        volume = MO_MIN(volume * MO_MIN((uint64_t)loop->count, MO_MAX_REACH), MO_MAX_REACH);
        if (reach > most && (i || !nest->zeros)) {
            most = reach;
            farthest = i;
        }
    }
    return total >= MO_MAX_REACH || volume == MO_MAX_REACH ? farthest : -1;
}

static mo_status_t draw(const sketch_t *sketch, mo_nest_t *nest) {
    const int far = find_far_loop(nest);
    if (far < 0)
        return draw_near(sketch, nest);
    /* The first part has an even count, so that pairs of nibbles stay together. */
    const int64_t count = nest->loops[far].count, first = count < 4 ? 1 : count / 4 * 2;
    mo_nest_narrow(nest, far, 0, first);
    MO_TRY(draw(sketch, nest));
    mo_nest_narrow(nest, far, first, count - first);
    MO_TRY(draw(sketch, nest));
    mo_nest_narrow(nest, far, -first, count);
    return MO_OK;
}

mo_status_t mo_draw_nest(const mo_drawing_t *drawing, mo_nest_t *nest) {
    const mo_dtype_t dst = drawing->types.dst, src = drawing->types.src;
    return draw(&(sketch_t){drawing,
                            drawing->op,
                            {mo_traits[dst].bits, mo_traits[src].bits},
                            .splits_bytes =
                                mo_dtype_is_packed(dst) && !mo_nest_has_whole_bytes(nest, MO_DST)},
                nest);
}

/* The pattern is stored in the widest words that the fill is aligned to. Where it has several words
 * that differ, each is a nest of its own. */
mo_status_t mo_draw_fill(const mo_fill_nest_t *fill, void *context) {
    const mo_drawing_t *drawing = context;
    const mo_nest_t *bytes = &fill->bytes;
    const bool is_half = fill->mask != 0xFF;
    const int64_t width = bytes->loops[0].count;
    int64_t steps = ((int64_t)(drawing->address % 8) + bytes->at[MO_DST]) | width | 8;
    for (int i = 1; i < bytes->count; i++)
        steps |= bytes->loops[i].stride[MO_DST];
    const int64_t word = steps & -steps;
    int64_t period = word;
    while (period < MO_MIN(width, MO_PATTERN_SIZE) &&
           memcmp(fill->pattern, fill->pattern + period, (size_t)(MO_PATTERN_SIZE - period)) != 0)
        period *= 2;
    mo_nest_t nest;
    mo_nest_copy(&nest, bytes);
    nest.at[MO_DST] = fill->mask == 0xF0;
    for (int i = 1; i < nest.count; i++)
        nest.loops[i].stride[MO_DST] = nest.loops[i].stride[MO_DST] / word * (is_half ? 2 : 1);
    for (int64_t first = 0; first < MO_MIN(period, width); first += word) {
        sketch_t sketch = {drawing,
                           MO_OP_FILL,
                           {is_half ? 4 : 8 * (int)word},
                           2 * (uint64_t)(bytes->at[MO_DST] + first),
                           .splits_bytes = is_half};
        memcpy(&sketch.value, fill->pattern + first, (size_t)word);
        sketch.value &= is_half ? 0x0F : UINT64_MAX;
        nest.loops[0] = (mo_nest_loop_t){mo_ceil_div(width - first, period), {period / word}};
        MO_TRY(draw(&sketch, &nest));
    }
    return MO_OK;
}
