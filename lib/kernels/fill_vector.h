/* Filling and checking runs in vectors. A run is covered by accesses of the largest power of two
 * that fits it, the last of which overlaps the one before. So no byte outside the run is touched,
 * and no masked store is needed. */
#ifndef MO_KERNELS_FILL_VECTOR_H
#define MO_KERNELS_FILL_VECTOR_H

#include "kernels/fill.h"
#include "kernels/move.h"

enum { MEMSET_FROM = 4096, PREFETCH_FROM = 16 << 20, PREFETCHED_RUNS = 64 };

typedef struct {
    ints_t vector;
    uint64_t word;
} bits_t;

/* Writes the pattern in one access or, with `dirty`, adds the bits that differ to `*dirty`. */
MO_VECTOR_INLINE void touch(uint8_t *at, size_t access_size, bits_t pattern, bits_t *dirty) {
    uint64_t word = pattern.word;
    for (size_t part = 0; part + VECTOR <= access_size; part += VECTOR)
        if (dirty)
            dirty->vector |= load(at + part) ^ pattern.vector;
        else
            store(at + part, pattern.vector);
    if (access_size < MO_LANE && dirty) {
        memcpy(&word, at, access_size);
        dirty->word |= word ^ pattern.word;
    } else if (access_size < MO_LANE) {
        memcpy(at, &word, access_size);
    } else if (access_size < VECTOR && dirty) {
        dirty->vector |= load_in_each_lane(at) ^ pattern.vector;
    } else if (access_size < VECTOR) {
        store_lane(at, pattern.vector, MO_LANE);
    }
}

MO_VECTOR_INLINE void touch_runs(uint8_t *start, const mo_fill_nest_t *nest, size_t access_size,
                                 cover_t cover, bits_t *dirty) {
    bits_t pattern = {load_in_each_lane(nest->pattern), 0};
    memcpy(&pattern.word, nest->pattern, sizeof pattern.word);
    const mo_nest_loop_t inner = nest->bytes.loops[1], outer = nest->bytes.loops[2];
    const size_t last = (size_t)nest->bytes.loops[0].count - access_size;
    /* When a fill has far more lines than the cache holds, prefetching brings them in faster. */
    const bool far = inner.stride[MO_DST] >= MO_CACHE_LINE / 2 &&
                     inner.count * inner.stride[MO_DST] >= PREFETCH_FROM;
    const ptrdiff_t ahead = far ? (ptrdiff_t)inner.stride[MO_DST] * PREFETCHED_RUNS : 0;
    for (int64_t j = 0; j < outer.count; j++) {
        uint8_t *row = start + j * outer.stride[MO_DST];
#pragma GCC unroll 4
        for (int64_t i = 0; i < inner.count; i++) {
            uint8_t *run = row + i * inner.stride[MO_DST];
            if (ahead)
                __builtin_prefetch(mo_address_past(run, ahead), 1);
            touch(run, access_size, pattern, dirty);
            for (size_t at = access_size; cover == MANY_ACCESSES && at < last; at += access_size)
                touch(run + at, access_size, pattern, dirty);
            if (cover != ONE_ACCESS)
                touch(run + last, access_size, pattern, dirty);
        }
    }
}

MO_VECTOR_INLINE void touch_short_runs(uint8_t *start, const mo_fill_nest_t *nest,
                                       size_t access_size, bits_t *dirty) {
    if ((size_t)nest->bytes.loops[0].count == access_size)
        touch_runs(start, nest, access_size, ONE_ACCESS, dirty);
    else
        touch_runs(start, nest, access_size, TWO_ACCESSES, dirty);
}

MO_VECTOR_INLINE void touch_nest(uint8_t *start, const mo_fill_nest_t *nest, bits_t *dirty) {
    size_t width = (size_t)nest->bytes.loops[0].count;
    if (width > 64)
        touch_runs(start, nest, 32, MANY_ACCESSES, dirty);
    else if (width >= 32)
        touch_short_runs(start, nest, 32, dirty);
    else if (width >= 16)
        touch_short_runs(start, nest, 16, dirty);
    else if (width >= 8)
        touch_short_runs(start, nest, 8, dirty);
    else if (width >= 4)
        touch_short_runs(start, nest, 4, dirty);
    else if (width >= 2)
        touch_short_runs(start, nest, 2, dirty);
    else
        touch_runs(start, nest, 1, ONE_ACCESS, dirty);
}

static MO_VECTOR void fill(uint8_t *start, const mo_fill_nest_t *nest) {
    const uint8_t *pattern = nest->pattern;
    if ((size_t)nest->bytes.loops[0].count < MEMSET_FROM ||
        memcmp(pattern, pattern + 1, MO_PATTERN_SIZE - 1) != 0) {
        touch_nest(start, nest, NULL);
        return;
    }
    for (int64_t j = 0; j < nest->bytes.loops[2].count; j++)
        for (int64_t i = 0; i < nest->bytes.loops[1].count; i++)
            memset(start + j * nest->bytes.loops[2].stride[MO_DST] +
                       i * nest->bytes.loops[1].stride[MO_DST],
                   pattern[0], (size_t)nest->bytes.loops[0].count);
}

static MO_VECTOR bool is_filled(const uint8_t *start, const mo_fill_nest_t *nest) {
    bits_t dirty = {splat(0), 0};
    touch_nest((uint8_t *)start, nest, &dirty); /* only read, as `dirty` is given */
    return is_all_zero(dirty.vector) && dirty.word == 0;
}
#endif
