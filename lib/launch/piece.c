#include "launch/batch.h"

#include "base/checked.h"

enum { SQUARE_SHIFT = 6, TABLE_SHIFT = 8, LEAST_RUN = 8, ALL_OPERANDS = 7 };

_Static_assert(1 << TABLE_SHIFT == MO_TABLE_LENGTH,
               "a operand with a table is no longer than that");

/* The loops that turn: those of X, and then those of Y. */
typedef struct {
    const mo_nest_loop_t *loops[MO_MAX_PIECE_LOOPS];
    int count, in_x;
} order_t;

/* A source that is broadcast is best stepped last. */
static uint64_t source_stride(const mo_nest_loop_t *loop) {
    return mo_magnitude(loop->stride[MO_SRC]) - 1;
}

/* X is the destination's innermost loops, up to the source's own. Y is the rest, as the source has
 * them. Returns whether the source is best loaded along Y. */
static bool choose_axes(order_t *order, const mo_loops_t *given) {
    const mo_nest_loop_t **loops = order->loops;
    int nearest = 0;
    for (int i = 1; i < order->count && given->kind == MO_OP_MOVE; i++)
        if (loops[i]->stride[MO_SRC] &&
            (!nearest || source_stride(loops[i]) < source_stride(loops[nearest])))
            nearest = i;
    int64_t length = order->count ? loops[0]->count + given->zeros : 1;
    const bool transposes =
        nearest && (mo_abs(loops[0]->stride[MO_SRC]) > mo_abs(loops[nearest]->stride[MO_SRC]) ||
                    (length < LEAST_RUN && loops[nearest]->count > length));
    const int64_t wanted = 1 << SQUARE_SHIFT;
    order->in_x = MO_MIN(order->count, 1);
    while (order->in_x < order->count && order->in_x != nearest && length < wanted)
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

/* An axis with no loop gets a loop of one turn. Returns the end of what it wrote. */
static uint32_t *write_axis(mo_launch_nest_t *piece, int axis, uint32_t *words,
                            const mo_nest_loop_t *const *loops, int count) {
    static const mo_nest_loop_t still = {1, {0}};
    int64_t length = 1;
    piece->loop_count[axis] = (uint8_t)MO_MAX(count, 1);
    piece->linear[axis] =
        axis == MO_X && piece->zeros ? ALL_OPERANDS & ~(1 << MO_SRC) : ALL_OPERANDS;
    for (int i = 0; i < piece->loop_count[axis]; i++) {
        const mo_nest_loop_t *loop = count ? loops[i] : &still;
        const int64_t turns = loop->count + (axis == MO_X && i == 0 ? piece->zeros : 0);
        *words++ = (uint32_t)turns;
        for (int k = 0; k < piece->operands; k++) {
            *words++ = (uint32_t)loop->stride[k];
            if (i && loop->stride[k] != loops[0]->stride[k] * length)
                piece->linear[axis] &= (uint8_t) ~(1 << k);
        }
        length *= turns;
    }
    piece->length[axis] = (uint32_t)length;
    return words;
}

static int shift_that_holds(int64_t length) {
    return length < 2 ? 0 : 64 - MO_LEADING_ZEROS((uint64_t)length - 1);
}

static void shape_tiles(mo_launch_nest_t *piece, int cells) {
    const int room = shift_that_holds(cells);
    int most[2];
    for (int axis = 0; axis < 2; axis++) {
        const bool is_limited =
            piece->linear[axis] != ALL_OPERANDS || (axis == MO_X && piece->transposes);
        most[axis] = MO_MIN(shift_that_holds(piece->length[axis]), is_limited ? TABLE_SHIFT : room);
    }
    const int across = piece->transposes ? MO_MIN(most[MO_X], SQUARE_SHIFT) : most[MO_X];
    piece->shift[MO_Y] = (uint8_t)MO_MIN(most[MO_Y], room - across);
    piece->shift[MO_X] = (uint8_t)MO_MIN(most[MO_X], room - piece->shift[MO_Y]);
    piece->groups = 1;
    for (int axis = 0; axis < 2; axis++)
        /* NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): no shift is negative */
        piece->groups *= ((piece->length[axis] - 1) >> piece->shift[axis]) + 1;
}

size_t mo_draw_piece(mo_drawn_piece_t *drawn, const mo_loops_t *given, mo_tiling_t tiling) {
    mo_launch_nest_t *piece = &drawn->piece;
    const bool loads = given->kind == MO_OP_MOVE || given->kind == MO_OP_MEASURE;
    order_t order = {.count = 0};
    MO_ASSERT(given->count <= MO_MAX_PIECE_LOOPS);
    for (int i = 0; i < given->count; i++)
        if (given->loops[i].count > 1 || (i == 0 && given->zeros))
            order.loops[order.count++] = &given->loops[i];
    *piece = (mo_launch_nest_t){.kind = (uint8_t)given->kind,
                                .operands = !loads               ? 1
                                            : tiling.has_factors ? 3
                                                                 : 2,
                                .dst_bits = (uint8_t)given->bits[MO_DST],
                                .transposes = choose_axes(&order, given),
                                .zeros = (uint8_t)given->zeros};
    uint32_t *end = write_axis(piece, MO_X, drawn->loops, order.loops, order.in_x);
    end = write_axis(piece, MO_Y, end, order.loops + order.in_x, order.count - order.in_x);
    shape_tiles(piece, loads ? tiling.cells : MO_TILE_CELLS);
    return sizeof *piece / sizeof *end + (size_t)(end - drawn->loops);
}
