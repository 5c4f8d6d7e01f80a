/* The vector kernels are written once, over the few operations that each instruction set's header
 * defines. A vector is one or two lanes of 16 bytes. */
#ifndef MO_KERNELS_VECTOR_H
#define MO_KERNELS_VECTOR_H

#include "base/strict_float.h"

#include "base/compiler.h"
#include "base/units.h"
#include "kernels/convert.h"
#include "kernels/fill.h"
#include "kernels/move.h"

#include <string.h>

#if defined(__x86_64__)
#include "kernels/avx2.h"
#elif defined(__aarch64__)
#include "kernels/neon.h"
#endif

#if MO_HAS_VECTORS
enum { VECTOR = sizeof(ints_t), LANES = VECTOR / MO_LANE, WORDS = VECTOR / 4 };

/* How many pieces it takes to cover a run. */
typedef enum { ONE_PIECE, TWO_PIECES, MANY_PIECES } cover_t;

MO_VECTOR_INLINE ints_t load(const void *at) {
    ints_t vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

MO_VECTOR_INLINE void store(void *at, ints_t vector) {
    memcpy(at, &vector, sizeof vector);
}

MO_VECTOR_INLINE ints_t splat(int32_t value) {
    return (ints_t){0} + value;
}
#endif

#endif
