/* The operations that the vector kernels are written over, in AVX2 and F16C. */
#ifndef MO_KERNELS_OPS_AVX2_H
#define MO_KERNELS_OPS_AVX2_H

#include <immintrin.h>

#define MO_VECTOR __attribute__((target("avx2,f16c")))
#define VECTOR 32

#include "kernels/vector_types.h"

/* Lanes, which have 16 bytes. `bytes` may be 8 for the first half of one. */

MO_VECTOR_INLINE __m128i load_part(const void *at, size_t bytes) {
    int32_t word = 0;
    if (bytes == 4)
        return _mm_cvtsi32_si128(*(int32_t *)memcpy(&word, at, sizeof word));
    return bytes == 8 ? _mm_loadl_epi64(at) : _mm_loadu_si128(at);
}

MO_VECTOR_INLINE ints_t load_lane(const void *at, size_t bytes) {
    return (ints_t)_mm256_castsi128_si256(load_part(at, bytes));
}

/* Loads each lane from `offset` past its own address. */
MO_VECTOR_INLINE ints_t load_lanes(const uint8_t *const at[LANES], ptrdiff_t offset, size_t bytes) {
    return (ints_t)_mm256_inserti128_si256((__m256i)load_lane(at[0] + offset, bytes),
                                           load_part(at[1] + offset, bytes), 1);
}

MO_VECTOR_INLINE ints_t load_in_each_lane(const void *at) {
    return (ints_t)_mm256_broadcastsi128_si256(_mm_loadu_si128(at));
}

MO_VECTOR_INLINE void store_lane(void *at, ints_t vector, size_t bytes) {
    if (bytes == 8)
        _mm_storel_epi64(at, _mm256_castsi256_si128((__m256i)vector));
    else
        _mm_storeu_si128(at, _mm256_castsi256_si128((__m256i)vector));
}

MO_VECTOR_INLINE void store_lanes(uint8_t *const at[LANES], ptrdiff_t offset, ints_t vector,
                                  size_t bytes) {
    store_lane(at[0] + offset, vector, bytes);
    store_lane(at[1] + offset,
               (ints_t)_mm256_castsi128_si256(_mm256_extracti128_si256((__m256i)vector, 1)), bytes);
}

/* The first lanes of `a` and `b` go side by side at `first`, and their second lanes at `second`. */
MO_VECTOR_INLINE void store_lane_pairs(void *first, void *second, ints_t a, ints_t b) {
    _mm256_storeu_si256(first, _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20));
    _mm256_storeu_si256(second, _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31));
}

/* Returns the even or the odd lanes of `a`, and then those of `b`. */
MO_VECTOR_INLINE ints_t unzip_lanes(ints_t a, ints_t b, bool odd) {
    return (ints_t)(odd ? _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31)
                        : _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20));
}

/* Stores past the cache. `at` is aligned to the vector. */
MO_VECTOR_INLINE void store_nontemporal(void *at, ints_t vector) {
    _mm256_stream_si256(at, (__m256i)vector);
}

MO_VECTOR_INLINE void fence_nontemporal(void) {
    _mm_sfence();
}

/* In each lane, takes elements of `width` bytes from the low or high halves of `a` and `b` in
 * turns. */
MO_VECTOR_INLINE ints_t zip(ints_t a, ints_t b, ptrdiff_t width, bool high) {
    __m256i x = (__m256i)a, y = (__m256i)b;
    switch (width) {
    case 1: return (ints_t)(high ? _mm256_unpackhi_epi8(x, y) : _mm256_unpacklo_epi8(x, y));
    case 2: return (ints_t)(high ? _mm256_unpackhi_epi16(x, y) : _mm256_unpacklo_epi16(x, y));
    case 4: return (ints_t)(high ? _mm256_unpackhi_epi32(x, y) : _mm256_unpacklo_epi32(x, y));
    default: return (ints_t)(high ? _mm256_unpackhi_epi64(x, y) : _mm256_unpacklo_epi64(x, y));
    }
}

/* Adjusts `picks` so that `pick` serves the indices from `first` to `first` + 15, and gives zero
 * for the others. */
MO_VECTOR_INLINE ints_t prepare_picks(ints_t picks, int first) {
    __m256i own = _mm256_sub_epi8((__m256i)picks, _mm256_set1_epi8((char)first));
    return (ints_t)_mm256_adds_epu8(own, _mm256_set1_epi8(0x70));
}

MO_VECTOR_INLINE ints_t pick(ints_t vector, ints_t prepared) {
    return (ints_t)_mm256_shuffle_epi8((__m256i)vector, (__m256i)prepared);
}

/* Integers. */

MO_VECTOR_INLINE bool is_all_zero(ints_t vector) {
    return _mm256_testz_si256((__m256i)vector, (__m256i)vector);
}

/* Bit i is the sign of word i. */
MO_VECTOR_INLINE uint32_t sign_bits(ints_t vector) {
    return (uint32_t)_mm256_movemask_ps((__m256)vector);
}

#define BY_SIGN(name, bits, ...)                                                                   \
    (ints_t)(is_signed ? _mm256_##name##i##bits(__VA_ARGS__) : _mm256_##name##u##bits(__VA_ARGS__))

MO_VECTOR_INLINE ints_t lesser(ints_t a, ints_t b, int bytes, bool is_signed) {
    switch (bytes) {
    case 1: return BY_SIGN(min_ep, 8, (__m256i)a, (__m256i)b);
    case 2: return BY_SIGN(min_ep, 16, (__m256i)a, (__m256i)b);
    case 4: return BY_SIGN(min_ep, 32, (__m256i)a, (__m256i)b);
    default:
        return choose((ints_t)(is_signed ? (longs_t)a > (longs_t)b : (quads_t)a > (quads_t)b), b,
                      a);
    }
}

/* The elements are signed. */
MO_VECTOR_INLINE ints_t greater(ints_t a, ints_t b, int bytes) {
    switch (bytes) {
    case 1: return (ints_t)_mm256_max_epi8((__m256i)a, (__m256i)b);
    case 2: return (ints_t)_mm256_max_epi16((__m256i)a, (__m256i)b);
    case 4: return (ints_t)_mm256_max_epi32((__m256i)a, (__m256i)b);
    default: return choose((ints_t)((longs_t)a > (longs_t)b), a, b);
    }
}

MO_VECTOR_INLINE ints_t greater_unsigned(ints_t a, ints_t b) {
    return (ints_t)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

/* Loads elements of `from` bytes, and widens them into a vector of elements of `to` bytes. */
MO_VECTOR_INLINE ints_t load_widening(const void *at, int from, int to, bool is_signed) {
    if (from == to)
        return load(at);
    const __m128i narrow = load_part(at, (size_t)(VECTOR * from / to));
    switch (10 * from + to) {
    case 12: return BY_SIGN(cvtep, 8_epi16, narrow);
    case 14: return BY_SIGN(cvtep, 8_epi32, narrow);
    case 18: return BY_SIGN(cvtep, 8_epi64, narrow);
    case 24: return BY_SIGN(cvtep, 16_epi32, narrow);
    case 28: return BY_SIGN(cvtep, 16_epi64, narrow);
    default: return BY_SIGN(cvtep, 32_epi64, narrow);
    }
}

/* Stores the lowest `to` bytes of each element of two vectors. The elements have `from` bytes,
 * which is more than `to`. */
MO_VECTOR_INLINE void store_narrowing(void *at, ints_t a, ints_t b, int from, int to) {
    const int kept = 16 * to / from; /* of a lane */
    uint8_t picks[16];
#pragma GCC unroll 16
    for (int i = 0; i < 16; i++)
        picks[i] = (uint8_t)((i / to * from + i % to) % 16);
    const ints_t both =
        zip(pick(a, load_in_each_lane(picks)), pick(b, load_in_each_lane(picks)), kept, false);
    if (kept == 8)
        store(at, (ints_t)_mm256_permute4x64_epi64((__m256i)both, 0xD8));
    else
        store_lane(at,
                   zip(both, (ints_t)_mm256_permute4x64_epi64((__m256i)both, 0xEE), kept, false),
                   4 * (size_t)kept);
}

/* A table of 256 bytes, in the form that `look_up` needs. Here a row holds the bits in which 16
 * entries differ from the 16 before, within each half of the table. */
typedef struct {
    ints_t rows[16];
} lookup_t;

MO_VECTOR_INLINE lookup_t load_lookup(const uint8_t *table) {
    lookup_t lookup;
    for (int row = 0; row < 16; row++, table += 16)
        lookup.rows[row] =
            load_in_each_lane(table) ^ (row % 8 ? load_in_each_lane(table - 16) : splat(0));
    return lookup;
}

/* A pick gives zero for a negative index, so each code sums the rows up to its own. */
MO_VECTOR_INLINE ints_t look_up(const lookup_t *lookup, ints_t codes) {
    ints_t index = codes & 0x7F7F7F7F, low = splat(0), high = low;
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
        low ^= pick(lookup->rows[row], index);
        high ^= pick(lookup->rows[row + 8], index);
        index = (ints_t)((bytes_t)index - 16);
        __asm__("" : "+x"(index), "+x"(low), "+x"(high)); /* or the compiler spills all eight */
    }
    return (ints_t)_mm256_blendv_epi8((__m256i)low, (__m256i)high, (__m256i)codes);
}

/* Packs the low nibbles of so many bytes. */
enum { PACKED_AT_ONCE = 64 };

MO_VECTOR_INLINE void pack_nibbles(uint8_t *out, const uint8_t *in) {
    const __m256i weights = _mm256_set1_epi16(0x1001),
                  a = _mm256_maddubs_epi16((__m256i)(load(in) & 0x0F0F0F0F), weights),
                  b = _mm256_maddubs_epi16((__m256i)(load(in + VECTOR) & 0x0F0F0F0F), weights);
    store(out, (ints_t)_mm256_permute4x64_epi64(_mm256_packus_epi16(a, b), 0xD8));
}

/* Floats. */

MO_VECTOR_INLINE bool has_nan(floats_t a, floats_t b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}

/* Returns `seen`, with a NaN in it if either of the others has one. */
MO_VECTOR_INLINE floats_t note_nans(floats_t seen, floats_t a, floats_t b) {
    return _mm256_or_ps(seen, _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}

/* Both clamps leave a NaN as a NaN. */
MO_VECTOR_INLINE floats_t clamp(floats_t value, float low, float high) {
    return _mm256_min_ps(_mm256_set1_ps(high), _mm256_max_ps(_mm256_set1_ps(low), value));
}

MO_VECTOR_INLINE doubles_t clamp_doubles(doubles_t value, double low, double high) {
    return _mm256_min_pd(_mm256_set1_pd(high), _mm256_max_pd(_mm256_set1_pd(low), value));
}

MO_VECTOR_INLINE floats_t round_to_even(floats_t value) {
    return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

/* Both conversions round to nearest even, and take only values within range. */
MO_VECTOR_INLINE ints_t to_ints(floats_t value) {
    return (ints_t)_mm256_cvtps_epi32(value);
}

MO_VECTOR_INLINE longs_t to_longs(doubles_t value, bool is_signed) {
    (void)is_signed;
    const doubles_t high = _mm256_round_pd(value * 0x1p-32, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    return (longs_t)(((quads_t)to_small_longs(high) << 32) +
                     (quads_t)to_small_longs(value - high * 0x1p32));
}

/* Each half is exact as a double, so only their sum rounds. */
MO_VECTOR_INLINE doubles_t from_longs(longs_t value, bool is_signed) {
    const uint64_t offset = is_signed ? UINT64_C(1) << 31 : 0;
    const longs_t high = (longs_t)((((quads_t)value >> 32) ^ offset) - offset);
    return from_small_longs(high) * 0x1p32 + from_small_longs(value & UINT32_MAX);
}

/* Converts a vector's worth of a lane's signed bytes, from byte `part` * WORDS on. */
MO_VECTOR_INLINE floats_t floats_of_bytes(lane_t bytes, int part) {
    return _mm256_cvtepi32_ps(
        _mm256_cvtepi8_epi32(part ? _mm_srli_si128((__m128i)bytes, 8) : (__m128i)bytes));
}

/* Converts the first or the second half of a vector of f16. */
MO_VECTOR_INLINE floats_t from_f16(shorts_t codes, int half) {
    return _mm256_cvtph_ps(half ? _mm256_extracti128_si256((__m256i)codes, 1)
                                : _mm256_castsi256_si128((__m256i)codes));
}

MO_VECTOR_INLINE void store_f16(void *at, floats_t value) {
    _mm_storeu_si128(at, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

MO_VECTOR_INLINE doubles_t load_f32_as_doubles(const void *at) {
    return _mm256_cvtps_pd((__m128)_mm_loadu_si128(at));
}

MO_VECTOR_INLINE floats_t narrow_doubles(doubles_t a, doubles_t b) {
    return _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a));
}

#include "kernels/pairs_x86.h"

#endif
