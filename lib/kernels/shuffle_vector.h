/* Shuffling in vectors, with a unit in each lane. */
#ifndef MO_KERNELS_SHUFFLE_VECTOR_H
#define MO_KERNELS_SHUFFLE_VECTOR_H

#include "kernels/move.h"

typedef ints_t picks_t[MO_MAX_LANES][MO_MAX_LANES];

MO_VECTOR_INLINE void shuffle_units(uint8_t *const to[LANES], const uint8_t *const from[LANES],
                                    const mo_shuffle_t *lanes, picks_t picks, int inputs,
                                    int outputs) {
    ints_t in[MO_MAX_LANES] = {{0}};
#pragma GCC unroll 8
    for (int i = 0; i < inputs; i++)
        in[i] = load_lanes(from, lanes->input_at[i], MO_LANE);
#pragma GCC unroll 4
    for (int o = 0; o < outputs; o++) {
        ints_t out = splat(0);
#pragma GCC unroll 8
        for (int i = 0; i < inputs; i++)
            out |= pick(in[i], picks[o][i]);
        store_lanes(to, lanes->output_at[o], out, MO_LANE);
    }
}

MO_VECTOR_INLINE void shuffle_all(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                  int inputs, int outputs) {
    const mo_shuffle_t lanes = *move->shuffle;
    picks_t picks;
    for (ptrdiff_t o = 0; o < outputs; o++)
        for (int i = 0; i < inputs; i++)
            picks[o][i] = prepare_picks(load_in_each_lane(lanes.picks + o * MO_LANE), i * MO_LANE);
    const mo_repeat_t inner = move->inner;
    const mo_ahead_t ahead = move->ahead;
    const ptrdiff_t units = move->rows, *src_at = move->src_at, *dst_at = move->dst_at;
    /* The last group overlaps the one before. Fewer units than lanes all take the same. */
    const ptrdiff_t apart = units >= LANES, last = units - 1 - apart * (LANES - 1),
                    step = apart ? LANES : 1;
    for (ptrdiff_t i = 0; i < inner.count; i++)
        for (ptrdiff_t y = 0;; y = MO_MIN(y + step, last)) {
            uint8_t *to[LANES];
            const uint8_t *from[LANES];
#pragma GCC unroll 4
            for (int lane = 0; lane < LANES; lane++) {
                to[lane] = dst + i * inner.dst + dst_at[y + apart * lane];
                from[lane] = src + i * inner.src + src_at[y + apart * lane];
            }
            for (int k = 0; (ahead.src || ahead.dst) && k < MO_MAX(inputs, outputs); k++) {
                MO_PREFETCH_FAR(from[k * LANES / MO_MAX(inputs, outputs)],
                                lanes.input_at[MO_MIN(k, inputs - 1)] + ahead.src);
                MO_PREFETCH_FAR(to[k * LANES / MO_MAX(inputs, outputs)],
                                lanes.output_at[MO_MIN(k, outputs - 1)] + ahead.dst);
            }
            shuffle_units(to, from, &lanes, picks, inputs, outputs);
            if (y == last)
                break;
        }
}

static MO_VECTOR void shuffle(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const int inputs = move->shuffle->inputs, outputs = move->shuffle->outputs;
    switch (inputs == outputs ? inputs : 0) {
    case 1: shuffle_all(dst, src, move, 1, 1); break;
    case 2: shuffle_all(dst, src, move, 2, 2); break;
    case 3: shuffle_all(dst, src, move, 3, 3); break;
    case 4: shuffle_all(dst, src, move, 4, 4); break;
    default: shuffle_all(dst, src, move, inputs, outputs); break;
    }
}

#endif
