/* The search of k_search.h, over the operations of an instruction set, whose header is included
 * first. */
#ifndef MO_KERNELS_K_SEARCH_VECTOR_H
#define MO_KERNELS_K_SEARCH_VECTOR_H

typedef floats_t lanes_t;
enum { LANE_COUNT = WORDS };
#define K_INLINE MO_VECTOR_INLINE

K_INLINE lanes_t lanes_of(float value) {
    return value - (lanes_t){0};
}

K_INLINE lanes_t lanes_if_less(lanes_t a, lanes_t b, lanes_t yes, lanes_t no) {
    return (lanes_t)choose(a < b, (ints_t)yes, (ints_t)no);
}

K_INLINE lanes_t lanes_round(lanes_t value, float least, float greatest) {
    return round_to_even(clamp(value, least, greatest));
}

K_INLINE lanes_t lanes_load(const uint8_t *at, float largest) {
    return clamp(without_nan((floats_t)load(at)), -largest, largest);
}

/* Vector i of `out` gets element i of each of WORDS rows. Each 16 bytes of a vector transpose a
 * square of four rows. */
K_INLINE void lanes_transpose(lanes_t *out, const lanes_t *rows, int length) {
    const uint8_t *squares[LANES];
    for (ptrdiff_t lane = 0; lane < LANES; lane++)
        squares[lane] = (const uint8_t *)rows + 16 * lane * length;
    for (ptrdiff_t i = 0; i < length; i += 4) {
        ints_t row[4];
#pragma GCC unroll 4
        for (ptrdiff_t r = 0; r < 4; r++)
            row[r] = load_lanes(squares, 4 * (r * length + i), 16);
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++)
            out[i + k] = (lanes_t)zip(zip(row[0], row[1], 4, k / 2), zip(row[2], row[3], 4, k / 2),
                                      8, k % 2);
    }
}

K_INLINE void lanes_store_bytes(uint8_t *out, const lanes_t *codes, int count) {
    for (ptrdiff_t v = 0; v < count / WORDS; v += 2)
        store_narrowing(out + v * WORDS, to_ints(codes[v]), to_ints(codes[v + 1]), 4, 1);
}

#include "kernels/k_search.h"

#endif
