/* A vector's bytes as each kind of element. The includer has defined VECTOR, their number. */
#ifndef MO_KERNELS_VECTOR_TYPES_H
#define MO_KERNELS_VECTOR_TYPES_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t bytes_t __attribute__((vector_size(VECTOR)));
typedef uint16_t shorts_t __attribute__((vector_size(VECTOR)));
typedef int32_t ints_t
    __attribute__((vector_size(VECTOR))); /* also where the kind does not matter */
typedef uint32_t words_t __attribute__((vector_size(VECTOR)));
typedef int64_t longs_t __attribute__((vector_size(VECTOR)));
typedef uint64_t quads_t __attribute__((vector_size(VECTOR)));
typedef float floats_t __attribute__((vector_size(VECTOR)));
typedef double doubles_t __attribute__((vector_size(VECTOR)));

typedef uint8_t lane_t __attribute__((vector_size(16)));

typedef struct {
    floats_t a, b;
} float_pair_t;

typedef struct {
    doubles_t a, b;
} double_pair_t;

enum { LANES = VECTOR / 16, WORDS = VECTOR / 4, QUADS = VECTOR / 8, VECTOR_PAIR = 2 * VECTOR };

/* How many loads or stores of one size it takes to cover a run. */
typedef enum { ONE_ACCESS, TWO_ACCESSES, MANY_ACCESSES } cover_t;

#define MO_VECTOR_INLINE MO_INLINE MO_VECTOR

/* Hides a value's origin. Otherwise the compiler works out every address ahead of the loop,
 * runs out of registers, and spills them all. */
#define MO_HIDE(variable) __asm__("" : "+r"(variable))

/* Loads and stores here work at any address, unless their comments say otherwise. */
MO_VECTOR_INLINE ints_t load(const void *at) {
    ints_t vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

MO_VECTOR_INLINE void store(void *at, ints_t vector) {
    /* With a memcpy, GCC would not pair neighbouring stores for NEON. */
    typedef ints_t __attribute__((aligned(1), may_alias)) unaligned_t;
    *(unaligned_t *)at = vector;
}

MO_VECTOR_INLINE ints_t splat(int32_t value) {
    return (ints_t){0} + value;
}

/* Repeats `value` in elements of `bytes` bytes. */
MO_VECTOR_INLINE ints_t splat_of(uint64_t value, int bytes) {
    const uint64_t all = UINT64_MAX >> (64 - 8 * bytes);
    return (ints_t)((quads_t){0} + (value & all) * (UINT64_MAX / all));
}

/* `mask` is the result of a comparison. */
MO_VECTOR_INLINE ints_t choose(ints_t mask, ints_t yes, ints_t no) {
    return (mask & yes) | (~mask & no);
}

MO_VECTOR_INLINE floats_t without_nan(floats_t value) {
    return (floats_t)((ints_t)value & (value == value)); /* NOLINT(misc-redundant-expression) */
}

/* Adding this to a double below 2^51 leaves that double, rounded to even, in the sum's lowest
 * bits. */
#define ROUNDER 0x1.8p52
#define ROUNDER_BITS UINT64_C(0x4338000000000000)

MO_VECTOR_INLINE longs_t to_small_longs(doubles_t value) {
    return (longs_t)((quads_t)(value + ROUNDER) - ROUNDER_BITS);
}

MO_VECTOR_INLINE doubles_t from_small_longs(longs_t value) {
    return (doubles_t)((quads_t)value + ROUNDER_BITS) - ROUNDER;
}

#endif
