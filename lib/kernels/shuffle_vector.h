/* Shuffling in vectors, with a patch in each lane. */
#ifndef MO_KERNELS_SHUFFLE_VECTOR_H
#define MO_KERNELS_SHUFFLE_VECTOR_H

#include "kernels/move.h"

typedef ints_t picks_t[MO_MAX_LANES][MO_MAX_LANES];

_Static_assert(MO_QUAD % LANES == 0, "a quad is whole vectors of patches");

/* Lists the addresses of four lanes. Lanes that the vector lacks repeat its first ones, so that no
 * address points outside the buffer. */
#define EACH_LANE(first, apart)                                                                    \
    {                                                                                              \
        first, (first) + 1 % LANES *(apart), (first) + 2 % LANES *(apart),                         \
            (first) + 3 % LANES *(apart)                                                           \
    }

MO_VECTOR_INLINE void shuffle_patches(uint8_t *dst, const uint8_t *src, const mo_shuffle_t *lanes,
                                      picks_t picks, int inputs, int outputs) {
    ints_t in[MO_MAX_LANES] = {{0}};
#pragma GCC unroll 8
    for (int i = 0; i < inputs; i++) {
        const uint8_t *first = src + lanes->input_at[i];
        MO_HIDE(first);
        in[i] = load_lanes((const uint8_t *[])EACH_LANE(first, lanes->src_apart), 0, MO_LANE);
    }
#pragma GCC unroll 4
    for (int o = 0; o < outputs; o++) {
        uint8_t *first = dst + lanes->output_at[o];
        ints_t out = splat(0);
#pragma GCC unroll 8
        for (int i = 0; i < inputs; i++)
            out |= pick(in[i], picks[o][i]);
        MO_HIDE(first);
        store_lanes((uint8_t *[])EACH_LANE(first, lanes->dst_apart), 0, out, MO_LANE);
    }
}

/* Interleaves rows, as matrix products do to pack their weights. This works on whole vectors, and
 * takes far fewer operations than a general shuffle. */
MO_VECTOR_INLINE void interleave_patches(uint8_t *dst, const uint8_t *src,
                                         const mo_shuffle_t *lanes, ptrdiff_t rows, int width) {
    ints_t now[4], next[4];
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < rows; i++) {
        const uint8_t *first = src + lanes->input_at[i];
        MO_HIDE(first);
        now[i] =
            lanes->src_apart == MO_LANE
                ? load(first)
                : load_lanes((const uint8_t *[])EACH_LANE(first, lanes->src_apart), 0, MO_LANE);
    }
    /* Zips put the elements of each lane in order, and the passes after them the lanes. */
#pragma GCC unroll 4
    for (ptrdiff_t done = 1; done < rows * LANES; done *= 2) {
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < rows; i++)
            next[i] = done < rows
                          ? zip(now[i / 2], now[(i + rows) / 2], width, i % 2)
                          : unzip_lanes(now[2 * i % rows], now[2 * i % rows + 1], 2 * i >= rows);
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < rows; i++)
            now[i] = next[i];
    }
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < rows; i++)
        store(dst + i * VECTOR, now[i]);
}

/* A quad covers as many cache lines as a patch has lanes, so each lane prefetches one line. */
MO_VECTOR_INLINE void prefetch_quad(const uint8_t *at, const ptrdiff_t *lane_at, int lanes,
                                    ptrdiff_t apart) {
    for (int k = 0; k < lanes; k++)
        MO_PREFETCH_FAR(at, lane_at[k] + k * MO_QUAD / lanes * apart);
}

MO_VECTOR_INLINE void shuffle_all(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                  int inputs, int outputs, int interleaved_width) {
    const mo_shuffle_t lanes = *move->shuffle;
    picks_t picks;
    for (ptrdiff_t o = 0; o < outputs && !interleaved_width; o++)
        for (int i = 0; i < inputs; i++)
            picks[o][i] = prepare_picks(load_in_each_lane(lanes.picks + o * MO_LANE), i * MO_LANE);
    const mo_nest_loop_t inner = move->inner;
    const mo_ahead_t ahead = move->ahead;
    const ptrdiff_t quads = move->rows, *src_at = move->src_at, *dst_at = move->dst_at;
    for (ptrdiff_t i = 0; i < inner.count; i++)
        for (ptrdiff_t y = 0; y < quads; y++) {
            uint8_t *to = dst + i * inner.stride[MO_DST] + dst_at[y];
            const uint8_t *from = src + i * inner.stride[MO_SRC] + src_at[y];
            if (MO_UNLIKELY(ahead.src))
                prefetch_quad(mo_address_past(from, ahead.src), lanes.input_at, inputs,
                              lanes.src_apart);
            if (MO_UNLIKELY(ahead.dst))
                prefetch_quad(mo_address_past(to, ahead.dst), lanes.output_at, outputs,
                              lanes.dst_apart);
#pragma GCC unroll 4
            for (ptrdiff_t k = 0; k < MO_QUAD; k += LANES)
                if (interleaved_width)
                    interleave_patches(to + k * inputs * MO_LANE, from + k * lanes.src_apart,
                                       &lanes, inputs, interleaved_width);
                else
                    shuffle_patches(to + k * lanes.dst_apart, from + k * lanes.src_apart, &lanes,
                                    picks, inputs, outputs);
        }
}

static MO_VECTOR void shuffle(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const int inputs = move->shuffle->inputs, outputs = move->shuffle->outputs;
    switch (inputs == outputs ? 10 * move->shuffle->interleaved_width + inputs : 0) {
    case 1: shuffle_all(dst, src, move, 1, 1, 0); break;
    case 2: shuffle_all(dst, src, move, 2, 2, 0); break;
    case 3: shuffle_all(dst, src, move, 3, 3, 0); break;
    case 4: shuffle_all(dst, src, move, 4, 4, 0); break;
    case 12: shuffle_all(dst, src, move, 2, 2, 1); break;
    case 14: shuffle_all(dst, src, move, 4, 4, 1); break;
    case 22: shuffle_all(dst, src, move, 2, 2, 2); break;
    case 24: shuffle_all(dst, src, move, 4, 4, 2); break;
    case 42: shuffle_all(dst, src, move, 2, 2, 4); break;
    default: shuffle_all(dst, src, move, inputs, outputs, 0); break;
    }
}

#endif
