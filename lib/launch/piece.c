#include "launch/batch.h"

#include "base/checked.h"

enum { SQUARE_SHIFT = 6, TABLE_SHIFT = 8, LEAST_RUN = 8, ALL_SIDES = 7 };

_Static_assert(1 << TABLE_SHIFT == MO_TABLE_LENGTH, "a side with a table is no longer than that");

/* The spans that turn: those of X, and then those of Y. */
typedef struct {
    const mo_span_t *spans[MO_MAX_PIECE_LOOPS];
    int count, in_x;
} order_t;

/* A source that is broadcast is best stepped last. */
static uint64_t source_stride(const mo_span_t *span) {
    return mo_magnitude(span->stride[MO_SRC]) - 1;
}

/* X is the destination's innermost spans, up to the source's own. Y is the rest, as the source has
 * them. Returns whether the source is best loaded along Y. */
static bool choose_axes(order_t *order, const mo_loops_t *loops, bool by_rows) {
    const mo_span_t **spans = order->spans;
    int nearest = 0;
    for (int i = 1; i < order->count && loops->kind == MO_PIECE_MOVE; i++)
        if (spans[i]->stride[MO_SRC] &&
            (!nearest || source_stride(spans[i]) < source_stride(spans[nearest])))
            nearest = i;
    int64_t length = order->count ? spans[0]->count + loops->zeros : 1;
    const bool transposes =
        nearest && (mo_abs(spans[0]->stride[MO_SRC]) > mo_abs(spans[nearest]->stride[MO_SRC]) ||
                    (length < LEAST_RUN && spans[nearest]->count > length));
    const int64_t wanted = by_rows && !transposes ? LEAST_RUN : 1 << SQUARE_SHIFT;
    order->in_x = MO_MIN(order->count, 1);
    while (order->in_x < order->count && order->in_x != nearest && length < wanted)
        length *= spans[order->in_x++]->count;
    for (int i = order->in_x + 1; i < order->count && nearest; i++)
        for (int at = i;
             at > order->in_x && source_stride(spans[at]) < source_stride(spans[at - 1]); at--) {
            const mo_span_t *nearer = spans[at];
            spans[at] = spans[at - 1];
            spans[at - 1] = nearer;
        }
    return transposes;
}

/* An axis with no span gets a loop of one turn. Returns the end of what it wrote. */
static uint32_t *write_axis(mo_piece_t *piece, int axis, uint32_t *words,
                            const mo_span_t *const *spans, int count) {
    static const mo_span_t still = {1, {0}};
    int64_t length = 1;
    piece->loop_count[axis] = (uint8_t)MO_MAX(count, 1);
    piece->linear[axis] = axis == MO_X && piece->zeros ? ALL_SIDES & ~(1 << MO_SRC) : ALL_SIDES;
    for (int i = 0; i < piece->loop_count[axis]; i++) {
        const mo_span_t *span = count ? spans[i] : &still;
        const int64_t turns = span->count + (axis == MO_X && i == 0 ? piece->zeros : 0);
        *words++ = (uint32_t)turns;
        for (int k = 0; k < piece->sides; k++) {
            *words++ = (uint32_t)span->stride[k];
            if (i && span->stride[k] != spans[0]->stride[k] * length)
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

static void shape_tiles(mo_piece_t *piece, int cells) {
    const int room = shift_that_holds(cells);
    int most[2];
    for (int axis = 0; axis < 2; axis++) {
        const bool is_limited =
            piece->linear[axis] != ALL_SIDES || (axis == MO_X && piece->transposes);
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

size_t mo_draw_piece(mo_drawn_piece_t *drawn, const mo_loops_t *loops, mo_tiling_t tiling) {
    mo_piece_t *piece = &drawn->piece;
    const bool loads = loops->kind == MO_PIECE_MOVE || loops->kind == MO_PIECE_MEASURE;
    order_t order = {.count = 0};
    MO_ASSERT(loops->count <= MO_MAX_PIECE_LOOPS);
    for (int i = 0; i < loops->count; i++)
        if (loops->spans[i].count > 1 || (i == 0 && loops->zeros))
            order.spans[order.count++] = &loops->spans[i];
    *piece = (mo_piece_t){.kind = (uint8_t)loops->kind,
                          .sides = !loads               ? 1
                                   : tiling.has_factors ? 3
                                                        : 2,
                          .dst_bits = (uint8_t)loops->bits[MO_DST],
                          .transposes = choose_axes(&order, loops, tiling.by_rows),
                          .zeros = (uint8_t)loops->zeros};
    uint32_t *end = write_axis(piece, MO_X, drawn->loops, order.spans, order.in_x);
    end = write_axis(piece, MO_Y, end, order.spans + order.in_x, order.count - order.in_x);
    shape_tiles(piece, loads ? tiling.cells : MO_TILE_CELLS);
    return sizeof *piece / sizeof *end + (size_t)(end - drawn->loops);
}
