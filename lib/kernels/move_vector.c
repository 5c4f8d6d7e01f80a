/* The vector kernels that move bytes. Where a size is no multiple of a piece, the last piece
 * overlaps the one before, so no byte outside is touched and no masked access is needed. */
#include "kernels/vector.h"

#if MO_HAS_VECTORS
enum { MEMCPY_FROM = 2048 };

MO_VECTOR_INLINE void copy_piece(uint8_t *dst, const uint8_t *src, ptrdiff_t piece) {
    for (ptrdiff_t at = 0; at + VECTOR <= piece; at += VECTOR)
        store(dst + at, load(src + at));
    if (piece < VECTOR)
        memcpy(dst, src, (size_t)piece);
}

MO_VECTOR_INLINE void copy_runs(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                ptrdiff_t piece, cover_t cover) {
    const mo_repeat_t inner = move->inner, outer = move->outer;
    const ptrdiff_t last = move->width - piece;
    for (ptrdiff_t j = 0; j < outer.count; j++) {
#pragma GCC unroll 2
        for (ptrdiff_t i = 0; i < inner.count; i++) {
            uint8_t *to = dst + j * outer.dst + i * inner.dst;
            const uint8_t *from = src + j * outer.src + i * inner.src;
            copy_piece(to, from, piece);
            for (ptrdiff_t at = piece; cover == MANY_PIECES && at < last; at += piece)
                copy_piece(to + at, from + at, piece);
            if (cover != ONE_PIECE)
                copy_piece(to + last, from + last, piece);
        }
    }
}

MO_VECTOR_INLINE void copy_short_runs(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                      ptrdiff_t piece) {
    if (move->width == piece)
        copy_runs(dst, src, move, piece, ONE_PIECE);
    else
        copy_runs(dst, src, move, piece, TWO_PIECES);
}

/* Two turns of the outer loop at once, so that each line of the source is fetched only once. */
MO_VECTOR_INLINE void copy_half_lines(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_repeat_t inner = move->inner, outer = move->outer;
    for (ptrdiff_t j = 0; j < outer.count; j += 2) {
#pragma GCC unroll 2
        for (ptrdiff_t i = 0; i < inner.count; i++) {
            uint8_t *to = dst + j * outer.dst + i * inner.dst;
            const uint8_t *from = src + j * outer.src + i * inner.src;
            copy_piece(to, from, MO_CACHE_LINE / 2);
            copy_piece(to + outer.dst, from + MO_CACHE_LINE / 2, MO_CACHE_LINE / 2);
        }
    }
}

MO_VECTOR void mo_copy_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    ptrdiff_t width = move->width;
    if (width >= MEMCPY_FROM || width == 1)
        mo_copy_scalar(dst, src, move);
    else if (width > 128)
        copy_runs(dst, src, move, 64, MANY_PIECES);
    else if (width >= 64)
        copy_short_runs(dst, src, move, 64);
    else if (width == MO_CACHE_LINE / 2 && move->outer.src == width && move->outer.count % 2 == 0)
        copy_half_lines(dst, src, move);
    else if (width >= 32)
        copy_short_runs(dst, src, move, 32);
    else if (width >= 16)
        copy_short_runs(dst, src, move, 16);
    else if (width >= 8)
        copy_short_runs(dst, src, move, 8);
    else if (width >= 4)
        copy_short_runs(dst, src, move, 4);
    else
        copy_short_runs(dst, src, move, 2);
}

/* Only whole lines go past the cache: a part of one would be written to memory twice. */
MO_VECTOR_INLINE void copy_run_nontemporal(uint8_t *dst, const uint8_t *src, size_t width) {
    size_t at = MO_MIN(-(uintptr_t)dst % MO_CACHE_LINE, width);
    if (at)
        memcpy(dst, src, at);
    for (; at + MO_CACHE_LINE <= width; at += MO_CACHE_LINE)
        for (size_t part = 0; part < MO_CACHE_LINE; part += VECTOR)
            store_nontemporal(dst + at + part, load(src + at + part));
    if (at < width)
        memcpy(dst + at, src + at, width - at);
}

MO_VECTOR void mo_copy_nontemporal_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_repeat_t inner = move->inner, outer = move->outer;
    const size_t width = (size_t)move->width;
    for (ptrdiff_t j = 0; j < outer.count; j++)
        for (ptrdiff_t i = 0; i < inner.count; i++)
            copy_run_nontemporal(dst + j * outer.dst + i * inner.dst,
                                 src + j * outer.src + i * inner.src, width);
}

MO_VECTOR void mo_fence_vector(void) {
    fence_nontemporal();
}

typedef ints_t picks_t[MO_MAX_LANES][MO_MAX_LANES];

/* One unit in each lane; the second lies `next` further on. */
MO_VECTOR_INLINE void shuffle_units(uint8_t *dst, const uint8_t *src, mo_repeat_t next,
                                    mo_repeat_t step, picks_t picks, int inputs, int outputs) {
    ints_t in[MO_MAX_LANES] = {{0}}, out[MO_MAX_LANES] = {{0}};
#pragma GCC unroll 7
    for (int i = 0; i < inputs; i++)
        in[i] = load_lanes(src + i * step.src, src + i * step.src + next.src, MO_LANE);
#pragma GCC unroll 7
    for (int o = 0; o < outputs; o++) {
#pragma GCC unroll 7
        for (int i = 0; i < inputs; i++)
            out[o] |= pick(in[i], picks[o][i]);
    }
    const int paired = step.dst == MO_LANE ? outputs / 2 * 2 : 0;
#pragma GCC unroll 7
    for (int o = 0; o < outputs; o++) {
        uint8_t *lane = dst + o * step.dst;
        if (o >= paired)
            store_lanes(lane, lane + next.dst, out[o]);
        else if (o % 2 == 0)
            store_lane_pairs(lane, lane + next.dst, out[o], out[MO_MIN(o + 1, outputs - 1)]);
    }
}

MO_VECTOR_INLINE void shuffle(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                              mo_repeat_t step, int inputs, int outputs) {
    picks_t picks;
#pragma GCC unroll 7
    for (ptrdiff_t o = 0; o < outputs; o++) {
#pragma GCC unroll 7
        for (int i = 0; i < inputs; i++)
            picks[o][i] = prepare_picks(load_in_each_lane(move->picks + o * MO_LANE), i * MO_LANE);
    }
    const mo_repeat_t inner = move->inner, outer = move->outer;
    for (ptrdiff_t j = 0; j < outer.count; j++) {
        ptrdiff_t to = j * outer.dst, from = j * outer.src, left = inner.count;
        for (; left >= LANES; left -= LANES, to += LANES * inner.dst, from += LANES * inner.src)
            shuffle_units(dst + to, src + from, inner, step, picks, inputs, outputs);
        if (left)
            shuffle_units(dst + to, src + from, (mo_repeat_t){0}, step, picks, inputs, outputs);
    }
}

/* One side's lanes follow each other. The compiler makes much better code if it knows which. */
MO_VECTOR_INLINE void shuffle_planes(uint8_t *dst, const uint8_t *src, const mo_move_t *move,
                                     int planes) {
    if (move->output_step == MO_LANE)
        shuffle(dst, src, move, (mo_repeat_t){0, MO_LANE, move->input_step}, planes, planes);
    else
        shuffle(dst, src, move, (mo_repeat_t){0, move->output_step, MO_LANE}, planes, planes);
}

MO_VECTOR void mo_shuffle_vector(uint8_t *dst, const uint8_t *src, const mo_move_t *move) {
    const mo_repeat_t step = {0, move->output_step, move->input_step};
    switch (move->inputs == move->outputs ? move->inputs : 0) {
    case 2: shuffle_planes(dst, src, move, 2); break;
    case 3: shuffle_planes(dst, src, move, 3); break;
    case 4: shuffle_planes(dst, src, move, 4); break;
    default: shuffle(dst, src, move, step, move->inputs, move->outputs); break;
    }
}
#endif
