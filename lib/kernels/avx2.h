/* The vector operations, in AVX2 and F16C. */
#ifndef MO_KERNELS_AVX2_H
#define MO_KERNELS_AVX2_H

#include <immintrin.h>

#define MO_VECTOR __attribute__((target("avx2,f16c")))
#define MO_VECTOR_INLINE MO_INLINE MO_VECTOR

typedef int32_t ints_t __attribute__((vector_size(32)));
typedef uint32_t words_t __attribute__((vector_size(32)));
typedef float floats_t __attribute__((vector_size(32)));

/* Lanes. `bytes` is 8 or 16. */

MO_VECTOR_INLINE __m128i load_part(const void *at, size_t bytes) {
    return bytes == 8 ? _mm_loadl_epi64(at) : _mm_loadu_si128(at);
}

MO_VECTOR_INLINE ints_t load_lane(const void *at, size_t bytes) {
    return (ints_t)_mm256_castsi128_si256(load_part(at, bytes));
}

MO_VECTOR_INLINE ints_t load_lanes(const void *first, const void *second, size_t bytes) {
    return (ints_t)_mm256_inserti128_si256((__m256i)load_lane(first, bytes),
                                           load_part(second, bytes), 1);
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

MO_VECTOR_INLINE void store_lanes(void *first, void *second, ints_t vector) {
    store_lane(first, vector, 16);
    _mm_storeu_si128(second, _mm256_extracti128_si256((__m256i)vector, 1));
}

/* The first lanes of `a` and `b` go side by side at `first`, and their second lanes at `second`. */
MO_VECTOR_INLINE void store_lane_pairs(void *first, void *second, ints_t a, ints_t b) {
    _mm256_storeu_si256(first, _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20));
    _mm256_storeu_si256(second, _mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31));
}

/* Past the cache. `at` is aligned to the vector. */
MO_VECTOR_INLINE void store_nontemporal(void *at, ints_t vector) {
    _mm256_stream_si256(at, (__m256i)vector);
}

MO_VECTOR_INLINE void fence_nontemporal(void) {
    _mm_sfence();
}

/* In each lane, elements of `width` bytes from the low or high halves of `a` and `b`, in turns. */
MO_VECTOR_INLINE ints_t zip(ints_t a, ints_t b, ptrdiff_t width, bool high) {
    __m256i x = (__m256i)a, y = (__m256i)b;
    switch (width) {
    case 1: return (ints_t)(high ? _mm256_unpackhi_epi8(x, y) : _mm256_unpacklo_epi8(x, y));
    case 2: return (ints_t)(high ? _mm256_unpackhi_epi16(x, y) : _mm256_unpacklo_epi16(x, y));
    case 4: return (ints_t)(high ? _mm256_unpackhi_epi32(x, y) : _mm256_unpacklo_epi32(x, y));
    default: return (ints_t)(high ? _mm256_unpackhi_epi64(x, y) : _mm256_unpacklo_epi64(x, y));
    }
}

/* What `pick` needs to take bytes `first` to `first` + 15 of `picks`' range, and zero for others.
 */
MO_VECTOR_INLINE ints_t prepare_picks(ints_t picks, int first) {
    __m256i own = _mm256_sub_epi8((__m256i)picks, _mm256_set1_epi8((char)first));
    return (ints_t)_mm256_adds_epu8(own, _mm256_set1_epi8(0x70));
}

MO_VECTOR_INLINE ints_t pick(ints_t vector, ints_t prepared) {
    return (ints_t)_mm256_shuffle_epi8((__m256i)vector, (__m256i)prepared);
}

/* Words. */

MO_VECTOR_INLINE bool is_all_zero(ints_t vector) {
    return _mm256_testz_si256((__m256i)vector, (__m256i)vector);
}

MO_VECTOR_INLINE bool has_nan(floats_t a, floats_t b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}

/* `mask` is the result of a comparison. */
MO_VECTOR_INLINE ints_t choose(ints_t mask, ints_t yes, ints_t no) {
    return (ints_t)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
}

MO_VECTOR_INLINE ints_t lesser(ints_t a, ints_t b) {
    return (ints_t)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

MO_VECTOR_INLINE ints_t greater(ints_t a, ints_t b) {
    return (ints_t)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

/* NaN stays NaN. */
MO_VECTOR_INLINE floats_t clamp(floats_t value, float low, float high) {
    return _mm256_min_ps(_mm256_set1_ps(high), _mm256_max_ps(_mm256_set1_ps(low), value));
}

MO_VECTOR_INLINE floats_t round_to_even(floats_t value) {
    return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

/* To nearest even, saturating. `value` is not NaN. */
MO_VECTOR_INLINE ints_t to_ints(floats_t value) {
    return (ints_t)_mm256_cvtps_epi32(value) ^ (value >= 0x1p31F);
}

/* The same, for a value within range. */
MO_VECTOR_INLINE ints_t to_small_ints(floats_t value) {
    return (ints_t)_mm256_cvtps_epi32(value);
}

/* A vector of elements of 4, 8 or 16 bits. Only the last two are sign-extended. */
MO_VECTOR_INLINE ints_t load_widening(const void *at, int bits, bool is_signed) {
    if (bits == 4) {
        uint32_t nibbles;
        memcpy(&nibbles, at, sizeof nibbles);
        return (ints_t)(((words_t){0} + nibbles) >> (words_t){0, 4, 8, 12, 16, 20, 24, 28}) & 0xF;
    }
    __m128i narrow = load_part(at, (size_t)bits);
    if (bits == 8)
        return (ints_t)(is_signed ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow));
    return (ints_t)(is_signed ? _mm256_cvtepi16_epi32(narrow) : _mm256_cvtepu16_epi32(narrow));
}

/* Two vectors of codes, each below 2^`bits`. */
MO_VECTOR_INLINE void store_narrowing(void *at, ints_t a, ints_t b, int bits) {
    __m256i halves = _mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)a, (__m256i)b), 0xD8);
    __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    __m128i pairs = _mm_maddubs_epi16(bytes, _mm_set1_epi16(0x1001));
    if (bits == 16)
        _mm256_storeu_si256(at, halves);
    else if (bits == 8)
        _mm_storeu_si128(at, bytes);
    else
        _mm_storel_epi64(at, _mm_packus_epi16(pairs, pairs));
}

MO_VECTOR_INLINE floats_t load_f16(const void *at) {
    return _mm256_cvtph_ps(_mm_loadu_si128(at));
}

MO_VECTOR_INLINE void store_f16(void *at, floats_t value) {
    _mm_storeu_si128(at, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

MO_VECTOR_INLINE floats_t load_f64(const void *at) {
    const double *values = at;
    return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(values + 4)),
                           _mm256_cvtpd_ps(_mm256_loadu_pd(values)));
}

MO_VECTOR_INLINE void store_f64(void *at, floats_t value) {
    double *values = at;
    _mm256_storeu_pd(values, _mm256_cvtps_pd(_mm256_castps256_ps128(value)));
    _mm256_storeu_pd(values + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(value, 1)));
}

#endif
