/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} random_t;

static inline uint64_t random_bits(random_t *random) {
    uint64_t z = random->state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

/* Both ends included. */
static inline int random_in(random_t *random, int low, int high) {
    return low + (int)(random_bits(random) % (uint64_t)(high - low + 1));
}

static inline bool one_in(random_t *random, int count) {
    return random_in(random, 1, count) == 1;
}

static inline void random_bytes(random_t *random, uint8_t *bytes, size_t size) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++, bits >>= 8) {
        if (i % 8 == 0)
            bits = random_bits(random);
        bytes[i] = (uint8_t)bits;
    }
}

static inline void random_order(random_t *random, int *order, int count) {
    for (int i = 0; i < count; i++) {
        int other = random_in(random, 0, i);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

#endif
