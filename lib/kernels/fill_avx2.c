/* Filling and checking runs with AVX2.
 *
 * A run is covered by pieces of the largest power of two that fits it, the last of which overlaps
 * the one before. So no byte outside the run is touched, and no masked store is needed. */
#include "base/compiler.h"
#include "kernels/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

typedef enum { ONE_PIECE, TWO_PIECES, MANY_PIECES } cover_t;

enum { MEMSET_FROM = 4096 };

/* Writes one piece, or adds its differences to `*dirty`. */
MO_INLINE MO_AVX2 void touch(uint8_t *at, size_t piece, __m256i pattern, __m256i *dirty) {
    if (dirty) {
        __m256i found;
        if (piece == 32) {
            found = _mm256_loadu_si256((const void *)at);
        } else if (piece == 16) {
            found = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)at));
        } else {
            uint64_t word = 0;
            memcpy(&word, at, piece);
            word *= UINT64_MAX / (UINT64_MAX >> (64 - 8 * piece));
            found = _mm256_set1_epi64x((long long)word);
        }
        *dirty = _mm256_or_si256(*dirty, _mm256_xor_si256(found, pattern));
    } else if (piece == 32) {
        _mm256_storeu_si256((void *)at, pattern);
    } else if (piece == 16) {
        _mm_storeu_si128((void *)at, _mm256_castsi256_si128(pattern));
    } else {
        long long word = _mm_cvtsi128_si64(_mm256_castsi256_si128(pattern));
        memcpy(at, &word, piece);
    }
}

MO_INLINE MO_AVX2 void touch_runs(uint8_t *start, const mo_region_t *region, size_t piece,
                                  cover_t cover, __m256i *dirty) {
    const __m256i pattern =
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)region->pattern));
    const mo_loop_t inner = region->loops[0], outer = region->loops[1];
    const size_t last = region->width - piece;
    for (size_t j = 0; j < outer.count; j++) {
        uint8_t *row = start + j * outer.pitch;
#pragma GCC unroll 4
        for (size_t i = 0; i < inner.count; i++) {
            uint8_t *run = row + i * inner.pitch;
            touch(run, piece, pattern, dirty);
            for (size_t at = piece; cover == MANY_PIECES && at < last; at += piece)
                touch(run + at, piece, pattern, dirty);
            if (cover != ONE_PIECE)
                touch(run + last, piece, pattern, dirty);
        }
    }
}

MO_INLINE MO_AVX2 void touch_short_runs(uint8_t *start, const mo_region_t *region, size_t piece,
                                        __m256i *dirty) {
    if (region->width == piece)
        touch_runs(start, region, piece, ONE_PIECE, dirty);
    else
        touch_runs(start, region, piece, TWO_PIECES, dirty);
}

MO_INLINE MO_AVX2 void touch_region(uint8_t *start, const mo_region_t *region, __m256i *dirty) {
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

MO_AVX2 void mo_fill_avx2(uint8_t *start, const mo_region_t *region) {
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

MO_AVX2 bool mo_is_filled_avx2(const uint8_t *start, const mo_region_t *region) {
    __m256i dirty = _mm256_setzero_si256();
    touch_region((uint8_t *)start, region, &dirty); /* only read, as `dirty` is given */
    return _mm256_testz_si256(dirty, dirty);
}
#endif
