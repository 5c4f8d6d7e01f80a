/* Filling and checking runs in vectors.
 *
 * A run is covered by pieces of the largest power of two that fits it, the last of which overlaps
 * the one before. So no byte outside the run is touched, and no masked store is needed. */
#ifndef MO_KERNELS_FILL_VECTOR_H
#define MO_KERNELS_FILL_VECTOR_H

#include "kernels/fill.h"
#include "kernels/move.h"

enum { MEMSET_FROM = 4096, PREFETCH_FROM = 16 << 20, PREFETCHED_RUNS = 64 };

typedef struct {
    ints_t vector;
    uint64_t word;
} bits_t;

/* Writes one piece, or adds its differences to `*dirty`. */
MO_VECTOR_INLINE void touch(uint8_t *at, size_t piece, bits_t pattern, bits_t *dirty) {
    uint64_t word = pattern.word;
    for (size_t part = 0; part + VECTOR <= piece; part += VECTOR)
        if (dirty)
            dirty->vector |= load(at + part) ^ pattern.vector;
        else
            store(at + part, pattern.vector);
    if (piece < MO_LANE && dirty) {
        memcpy(&word, at, piece);
        dirty->word |= word ^ pattern.word;
    } else if (piece < MO_LANE) {
        memcpy(at, &word, piece);
    } else if (piece < VECTOR && dirty) {
        dirty->vector |= load_in_each_lane(at) ^ pattern.vector;
    } else if (piece < VECTOR) {
        store_lane(at, pattern.vector, MO_LANE);
    }
}

MO_VECTOR_INLINE void touch_runs(uint8_t *start, const mo_region_t *region, size_t piece,
                                 cover_t cover, bits_t *dirty) {
    bits_t pattern = {load_in_each_lane(region->pattern), 0};
    memcpy(&pattern.word, region->pattern, sizeof pattern.word);
    const mo_loop_t inner = region->loops[0], outer = region->loops[1];
    const size_t last = region->width - piece;
    /* Far more lines than the cache holds come in faster when they are asked for early. */
    const bool far = inner.pitch >= MO_CACHE_LINE / 2 && inner.count * inner.pitch >= PREFETCH_FROM;
    const ptrdiff_t ahead = far ? (ptrdiff_t)inner.pitch * PREFETCHED_RUNS : 0;
    for (size_t j = 0; j < outer.count; j++) {
        uint8_t *row = start + j * outer.pitch;
#pragma GCC unroll 4
        for (size_t i = 0; i < inner.count; i++) {
            uint8_t *run = row + i * inner.pitch;
            if (ahead)
                __builtin_prefetch(mo_address_past(run, ahead), 1);
            touch(run, piece, pattern, dirty);
            for (size_t at = piece; cover == MANY_PIECES && at < last; at += piece)
                touch(run + at, piece, pattern, dirty);
            if (cover != ONE_PIECE)
                touch(run + last, piece, pattern, dirty);
        }
    }
}

MO_VECTOR_INLINE void touch_short_runs(uint8_t *start, const mo_region_t *region, size_t piece,
                                       bits_t *dirty) {
    if (region->width == piece)
        touch_runs(start, region, piece, ONE_PIECE, dirty);
    else
        touch_runs(start, region, piece, TWO_PIECES, dirty);
}

MO_VECTOR_INLINE void touch_region(uint8_t *start, const mo_region_t *region, bits_t *dirty) {
    size_t width = region->width;
    if (width > 64)
        touch_runs(start, region, 32, MANY_PIECES, dirty);
    else if (width >= 32)
        touch_short_runs(start, region, 32, dirty);
    else if (width >= 16)
        touch_short_runs(start, region, 16, dirty);
    else if (width >= 8)
        touch_short_runs(start, region, 8, dirty);
    else if (width >= 4)
        touch_short_runs(start, region, 4, dirty);
    else if (width >= 2)
        touch_short_runs(start, region, 2, dirty);
    else
        touch_runs(start, region, 1, ONE_PIECE, dirty);
}

static MO_VECTOR void fill(uint8_t *start, const mo_region_t *region) {
    const uint8_t *pattern = region->pattern;
    if (region->width < MEMSET_FROM || memcmp(pattern, pattern + 1, MO_PATTERN_SIZE - 1) != 0) {
        touch_region(start, region, NULL);
        return;
    }
    for (size_t j = 0; j < region->loops[1].count; j++)
        for (size_t i = 0; i < region->loops[0].count; i++)
            memset(start + j * region->loops[1].pitch + i * region->loops[0].pitch, pattern[0],
                   region->width);
}

static MO_VECTOR bool is_filled(const uint8_t *start, const mo_region_t *region) {
    bits_t dirty = {splat(0), 0};
    touch_region((uint8_t *)start, region, &dirty); /* only read, as `dirty` is given */
    return is_all_zero(dirty.vector) && dirty.word == 0;
}
#endif
