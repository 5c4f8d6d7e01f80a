/* Each kernel that moves bytes, against what kernels/move.h says it does, between guard pages. */
#include "kernels/dispatch.h"
#include "support/fixtures.h"
#include "support/random.h"

typedef struct {
    guarded_t dst, src;
    size_t size; /* of dst */
    uint8_t *expected;
} sides_t;

static sides_t make_sides(random_t *random, ptrdiff_t dst_size, ptrdiff_t src_size) {
    const sides_t sides = {guarded_create((size_t)dst_size, one_in(random, 2)),
                           guarded_create((size_t)src_size, one_in(random, 2)), (size_t)dst_size,
                           scratch(0, (size_t)dst_size)};
    random_bytes(random, sides.dst.bytes, sides.size);
    random_bytes(random, sides.src.bytes, (size_t)src_size);
    memcpy(sides.expected, sides.dst.bytes, sides.size);
    return sides;
}

static void check_move(random_t *random, mo_move_kind_t kind, mo_move_t *move, sides_t sides) {
    if (one_in(random, 2))
        move->ahead = (mo_ahead_t){random_in(random, -9999, 9999), random_in(random, -9999, 9999)};
    mo_kernels()->move[kind](sides.dst.bytes, sides.src.bytes, move);
    EXPECT(same_bytes(sides.dst.bytes, sides.expected, sides.size),
           "kind %d, width %td, %td rows, %td columns", kind, move->width, move->rows,
           move->columns);
    guarded_release(sides.dst);
    guarded_release(sides.src);
}

/* A loop around what reaches `*dst` and `*src` bytes, which then reach to its end. */
static mo_nest_loop_t draw_loop(random_t *random, int most, ptrdiff_t *dst, ptrdiff_t *src) {
    const int gap = one_in(random, 2) ? 0 : 9;
    const mo_nest_loop_t loop = {
        random_in(random, 1, most),
        {*dst + random_in(random, 0, gap), *src + random_in(random, 0, gap)}};
    *dst += (loop.count - 1) * loop.stride[MO_DST];
    *src += (loop.count - 1) * loop.stride[MO_SRC];
    return loop;
}

TEST_EACH_ISA(copies_move_their_runs) {
    use_isa(_i);
    random_t random = {21};
    for (int trial = 0; trial < 1500; trial++) {
        mo_move_t move = {.width = trial % 300 ? trial % 300 : 2000 + trial};
        ptrdiff_t dst = move.width, src = move.width;
        mo_nest_loop_t *first = trial % 2 ? &move.inner : &move.outer;
        *first = draw_loop(&random, 40, &dst, &src);
        *(trial % 2 ? &move.outer : &move.inner) = draw_loop(&random, 4, &dst, &src);
        const sides_t sides = make_sides(&random, dst, src);
        for (ptrdiff_t j = 0; j < move.outer.count; j++)
            for (ptrdiff_t i = 0; i < move.inner.count; i++)
                memcpy(
                    sides.expected + j * move.outer.stride[MO_DST] + i * move.inner.stride[MO_DST],
                    sides.src.bytes + j * move.outer.stride[MO_SRC] + i * move.inner.stride[MO_SRC],
                    (size_t)move.width);
        check_move(&random, one_in(&random, 3) ? MO_MOVE_NONTEMPORAL : MO_MOVE_COPY, &move, sides);
    }
}

/* Lines in order or shuffled, `pitch` apart. Returns the stride, or 0 if there is none. */
static ptrdiff_t draw_lines(random_t *random, ptrdiff_t *table, ptrdiff_t count, ptrdiff_t pitch) {
    int order[200];
    const bool strided = one_in(random, 2);
    random_order(random, order, (int)count);
    for (ptrdiff_t i = 0; i < count; i++)
        table[i] = (strided ? i : order[i]) * pitch;
    return strided ? pitch : 0;
}

TEST_EACH_ISA(transposes_turn_rows_into_columns) {
    use_isa(_i);
    random_t random = {22};
    ptrdiff_t src_at[200], dst_at[200];
    for (int trial = 0; trial < scaled_down(4000); trial++) {
        const int width = 1 << trial % 4, least = width < 4 ? MO_MIN_TRANSPOSED / width : 2;
        mo_move_t move = {.width = width,
                          .reads_in_order = one_in(&random, 2),
                          .src_at = src_at,
                          .dst_at = dst_at};
        move.rows = random_in(&random, least, one_in(&random, 4) ? 140 : 34);
        move.columns = random_in(&random, least, one_in(&random, 4) ? 140 : 34);
        ptrdiff_t dst = move.rows * width, src = move.columns * width;
        const ptrdiff_t down = dst + random_in(&random, 0, 3),
                        across = src + random_in(&random, 0, 3);
        move.row_stride = draw_lines(&random, src_at, move.rows, across);
        move.column_stride = draw_lines(&random, dst_at, move.columns, down);
        dst += (move.columns - 1) * down;
        src += (move.rows - 1) * across;
        move.inner = draw_loop(&random, 2, &dst, &src);
        move.may_read_on = one_in(&random, 2);
        src += move.may_read_on ? MO_LANE : 0;
        const sides_t sides = make_sides(&random, dst, src);
        for (ptrdiff_t i = 0; i < move.inner.count; i++)
            for (ptrdiff_t y = 0; y < move.rows; y++)
                for (ptrdiff_t x = 0; x < move.columns; x++)
                    memcpy(sides.expected + i * move.inner.stride[MO_DST] + dst_at[x] + y * width,
                           sides.src.bytes + i * move.inner.stride[MO_SRC] + src_at[y] + x * width,
                           (size_t)width);
        check_move(&random, MO_MOVE_TRANSPOSE, &move, sides);
    }
}

TEST_EACH_ISA(shuffles_take_their_picks) {
    use_isa(_i);
    random_t random = {23};
    ptrdiff_t src_at[200], dst_at[200];
    for (int trial = 0; trial < scaled_down(2000); trial++) {
        mo_shuffle_t shuffle = {.outputs = random_in(&random, 1, MO_MAX_LANES)};
        mo_move_t move = {.rows = random_in(&random, 1, 11),
                          .src_at = src_at,
                          .dst_at = dst_at,
                          .shuffle = &shuffle};
        shuffle.inputs = one_in(&random, 2) ? shuffle.outputs : random_in(&random, 1, MO_MAX_LANES);
        const ptrdiff_t out_step = MO_LANE + random_in(&random, 0, 3),
                        in_step = random_in(&random, 1, 40);
        draw_lines(&random, shuffle.output_at, shuffle.outputs, out_step);
        draw_lines(&random, shuffle.input_at, shuffle.inputs, in_step);
        for (int at = 0; at < shuffle.outputs * MO_LANE; at++)
            shuffle.picks[at] = one_in(&random, 9)
                                    ? MO_PICK_ZERO
                                    : (uint8_t)random_in(&random, 0, shuffle.inputs * MO_LANE - 1);
        ptrdiff_t dst = (shuffle.outputs - 1) * out_step + MO_LANE,
                  src = (shuffle.inputs - 1) * in_step + MO_LANE;
        const mo_nest_loop_t group = {
            MO_QUAD, {shuffle.dst_apart = dst + trial % 3, shuffle.src_apart = trial % 50}};
        dst += (MO_QUAD - 1) * group.stride[MO_DST];
        src += (MO_QUAD - 1) * group.stride[MO_SRC];
        draw_lines(&random, dst_at, move.rows, dst);
        draw_lines(&random, src_at, move.rows, src);
        dst *= move.rows;
        src *= move.rows;
        move.inner = draw_loop(&random, 3, &dst, &src);
        const sides_t sides = make_sides(&random, dst, src);
        for (ptrdiff_t unit = 0; unit < move.inner.count * move.rows * MO_QUAD; unit++) {
            const ptrdiff_t k = unit % MO_QUAD, y = unit / MO_QUAD % move.rows,
                            i = unit / MO_QUAD / move.rows;
            uint8_t *to = sides.expected + i * move.inner.stride[MO_DST] + dst_at[y] +
                          k * group.stride[MO_DST];
            const uint8_t *from = sides.src.bytes + i * move.inner.stride[MO_SRC] + src_at[y] +
                                  k * group.stride[MO_SRC];
            for (int at = 0; at < shuffle.outputs * MO_LANE; at++) {
                const int pick = shuffle.picks[at];
                to[shuffle.output_at[at / MO_LANE] + at % MO_LANE] =
                    pick == MO_PICK_ZERO ? 0
                                         : from[shuffle.input_at[pick / MO_LANE] + pick % MO_LANE];
            }
        }
        check_move(&random, MO_MOVE_SHUFFLE, &move, sides);
    }
}
