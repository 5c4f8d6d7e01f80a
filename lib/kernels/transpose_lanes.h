/* Transposing within the lanes of a few vectors. */
#ifndef MO_KERNELS_TRANSPOSE_LANES_H
#define MO_KERNELS_TRANSPOSE_LANES_H

#include "kernels/move.h"

/* Zipping row i with row i + n/2, log2(n) times over, transposes the n x n elements in each lane.
 * The compiler drops what a narrower patch does not need. */
MO_VECTOR_INLINE void transpose_lanes(ints_t *rows, ptrdiff_t width) {
    const ptrdiff_t n = MO_LANE / width;
    ints_t zipped[MO_LANE];
#pragma GCC unroll 4
    for (ptrdiff_t done = 1; done < n; done *= 2) {
#pragma GCC unroll 16
        for (ptrdiff_t y = 0; y < n; y++)
            zipped[y] = zip(rows[y / 2], rows[y / 2 + n / 2], width, y % 2);
#pragma GCC unroll 16
        for (ptrdiff_t y = 0; y < n; y++)
            rows[y] = zipped[y];
    }
}

#endif
