/* The operations in AVX-512 F, BW, DQ and VL; ops_avx2.h says what each does. */
#ifndef MO_KERNELS_OPS_AVX512_H
#define MO_KERNELS_OPS_AVX512_H

/* For testing on a CPU without it, the tests have a header with the intrinsics in plain C. */
#ifdef MO_SIMULATED_AVX512
#include <simulated_avx512.h>
#define MO_VECTOR
#else
#include <immintrin.h>
#define MO_VECTOR __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,f16c")))
#endif
#define VECTOR 64

#include "kernels/vector_types.h"

/* Lanes. */

MO_VECTOR_INLINE __m128i load_part(const void *at, size_t bytes) {
    return bytes == 8 ? _mm_loadl_epi64(at) : _mm_loadu_si128(at);
}

MO_VECTOR_INLINE ints_t load_lanes(const uint8_t *const at[LANES], ptrdiff_t offset, size_t bytes) {
    __m512i vector = _mm512_castsi128_si512(load_part(at[0] + offset, bytes));
    vector = _mm512_inserti32x4(vector, load_part(at[1] + offset, bytes), 1);
    vector = _mm512_inserti32x4(vector, load_part(at[2] + offset, bytes), 2);
    return (ints_t)_mm512_inserti32x4(vector, load_part(at[3] + offset, bytes), 3);
}

MO_VECTOR_INLINE ints_t load_halves(const void *first, const void *second) {
    return (ints_t)_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256(first)),
                                      _mm256_loadu_si256(second), 1);
}

MO_VECTOR_INLINE ints_t load_in_each_lane(const void *at) {
    return (ints_t)_mm512_broadcast_i32x4(_mm_loadu_si128(at));
}

MO_VECTOR_INLINE void store_part(void *at, __m128i lane, size_t bytes) {
    if (bytes == 8)
        _mm_storel_epi64(at, lane);
    else
        _mm_storeu_si128(at, lane);
}

MO_VECTOR_INLINE void store_lanes(uint8_t *const at[LANES], ptrdiff_t offset, ints_t vector,
                                  size_t bytes) {
    store_part(at[0] + offset, _mm512_castsi512_si128((__m512i)vector), bytes);
    store_part(at[1] + offset, _mm512_extracti32x4_epi32((__m512i)vector, 1), bytes);
    store_part(at[2] + offset, _mm512_extracti32x4_epi32((__m512i)vector, 2), bytes);
    store_part(at[3] + offset, _mm512_extracti32x4_epi32((__m512i)vector, 3), bytes);
}

/* Stores past the cache. `at` is aligned to the vector. */
MO_VECTOR_INLINE void store_nontemporal(void *at, ints_t vector) {
    _mm512_stream_si512(at, (__m512i)vector);
}

/* Stores only the bytes whose bit of `mask` is set. The others are not touched, and cannot
 * fault. */
MO_VECTOR_INLINE void store_masked(void *at, ints_t vector, uint64_t mask) {
    _mm512_mask_storeu_epi8(at, mask, (__m512i)vector);
}

MO_VECTOR_INLINE ints_t unzip_lanes(ints_t a, ints_t b, bool odd) {
    return (ints_t)(odd ? _mm512_shuffle_i32x4((__m512i)a, (__m512i)b, 0xDD)
                        : _mm512_shuffle_i32x4((__m512i)a, (__m512i)b, 0x88));
}

#define ZIP(bits)                                                                                  \
    (ints_t)(high ? _mm512_unpackhi_epi##bits((__m512i)a, (__m512i)b)                              \
                  : _mm512_unpacklo_epi##bits((__m512i)a, (__m512i)b))

MO_VECTOR_INLINE ints_t zip(ints_t a, ints_t b, ptrdiff_t width, bool high) {
    return width == 1 ? ZIP(8) : width == 2 ? ZIP(16) : width == 4 ? ZIP(32) : ZIP(64);
}

MO_VECTOR_INLINE ints_t prepare_picks(ints_t picks, int first) {
    const __m512i own = _mm512_sub_epi8((__m512i)picks, _mm512_set1_epi8((char)first));
    return (ints_t)_mm512_adds_epu8(own, _mm512_set1_epi8(0x70));
}

MO_VECTOR_INLINE ints_t pick(ints_t vector, ints_t prepared) {
    return (ints_t)_mm512_shuffle_epi8((__m512i)vector, (__m512i)prepared);
}

/* Integers. */

MO_VECTOR_INLINE uint32_t sign_bits(ints_t vector) {
    return _mm512_movepi32_mask((__m512i)vector);
}

#define BY_SIGN(name, bits, ...)                                                                   \
    (ints_t)(is_signed ? _mm512_##name##i##bits(__VA_ARGS__) : _mm512_##name##u##bits(__VA_ARGS__))

MO_VECTOR_INLINE ints_t lesser(ints_t a, ints_t b, int bytes, bool is_signed) {
    switch (bytes) {
    case 1: return BY_SIGN(min_ep, 8, (__m512i)a, (__m512i)b);
    case 2: return BY_SIGN(min_ep, 16, (__m512i)a, (__m512i)b);
    case 4: return BY_SIGN(min_ep, 32, (__m512i)a, (__m512i)b);
    default: return BY_SIGN(min_ep, 64, (__m512i)a, (__m512i)b);
    }
}

MO_VECTOR_INLINE ints_t greater(ints_t a, ints_t b, int bytes) {
    switch (bytes) {
    case 1: return (ints_t)_mm512_max_epi8((__m512i)a, (__m512i)b);
    case 2: return (ints_t)_mm512_max_epi16((__m512i)a, (__m512i)b);
    case 4: return (ints_t)_mm512_max_epi32((__m512i)a, (__m512i)b);
    default: return (ints_t)_mm512_max_epi64((__m512i)a, (__m512i)b);
    }
}

MO_VECTOR_INLINE ints_t greater_unsigned(ints_t a, ints_t b) {
    return (ints_t)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

MO_VECTOR_INLINE ints_t load_widening(const void *at, int from, int to, bool is_signed) {
    switch (10 * from + to) {
    case 12: return BY_SIGN(cvtep, 8_epi16, _mm256_loadu_si256(at));
    case 14: return BY_SIGN(cvtep, 8_epi32, load_part(at, 16));
    case 18: return BY_SIGN(cvtep, 8_epi64, load_part(at, 8));
    case 24: return BY_SIGN(cvtep, 16_epi32, _mm256_loadu_si256(at));
    case 28: return BY_SIGN(cvtep, 16_epi64, load_part(at, 16));
    case 48: return BY_SIGN(cvtep, 32_epi64, _mm256_loadu_si256(at));
    default: return load(at);
    }
}

MO_VECTOR_INLINE void store_one_narrowing(void *at, __m512i vector, int from, int to) {
    switch (10 * from + to) {
    case 21: _mm256_storeu_si256(at, _mm512_cvtepi16_epi8(vector)); break;
    case 41: store_part(at, _mm512_cvtepi32_epi8(vector), 16); break;
    case 81: store_part(at, _mm512_cvtepi64_epi8(vector), 8); break;
    case 42: _mm256_storeu_si256(at, _mm512_cvtepi32_epi16(vector)); break;
    case 82: store_part(at, _mm512_cvtepi64_epi16(vector), 16); break;
    default: _mm256_storeu_si256(at, _mm512_cvtepi64_epi32(vector)); break;
    }
}

MO_VECTOR_INLINE void store_narrowing(void *at, ints_t a, ints_t b, int from, int to) {
    store_one_narrowing(at, (__m512i)a, from, to);
    store_one_narrowing((uint8_t *)at + VECTOR * to / from, (__m512i)b, from, to);
}

typedef struct {
    ints_t quarters[4];
} lookup_t;

MO_VECTOR_INLINE lookup_t load_lookup(const uint8_t *table) {
    return (lookup_t){{load(table), load(table + 64), load(table + 128), load(table + 192)}};
}

/* Bits 0 to 6 of each index choose two neighbouring entries. */
MO_VECTOR_INLINE shorts_t look_up_twos(const lookup_t *lookup, shorts_t index) {
    const __m512i *quarters = (const __m512i *)lookup->quarters;
    return (shorts_t)_mm512_mask_blend_epi16(
        _mm512_movepi16_mask((__m512i)(index << 9)),
        _mm512_permutex2var_epi16(quarters[0], (__m512i)index, quarters[1]),
        _mm512_permutex2var_epi16(quarters[2], (__m512i)index, quarters[3]));
}

/* The even codes and the odd ones each find their two entries, and their lowest bit picks one. */
MO_VECTOR_INLINE ints_t look_up(const lookup_t *lookup, ints_t codes) {
    const shorts_t both = (shorts_t)codes;
    const shorts_t even = look_up_twos(lookup, both >> 1) >> (both << 3 & 8),
                   odd = look_up_twos(lookup, both >> 9) << (~both >> 5 & 8);
    return choose(splat(0x00FF00FF), (ints_t)even, (ints_t)odd);
}

enum { PACKED_AT_ONCE = 64 };

MO_VECTOR_INLINE void pack_nibbles(uint8_t *out, const uint8_t *in) {
    const shorts_t pairs = (shorts_t)load(in);
    store_one_narrowing(
        out, (__m512i)choose(splat(0x000F000F), (ints_t)pairs, (ints_t)(pairs >> 4)), 2, 1);
}

/* Floats. */

MO_VECTOR_INLINE bool has_nan(floats_t a, floats_t b) {
    return _mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_UNORD_Q);
}

MO_VECTOR_INLINE floats_t note_nans(floats_t seen, floats_t a, floats_t b) {
    return (floats_t)_mm512_mask_mov_ps(
        (__m512)seen, _mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_UNORD_Q), (__m512)splat(-1));
}

MO_VECTOR_INLINE floats_t clamp(floats_t value, float low, float high) {
    return (floats_t)_mm512_min_ps(_mm512_set1_ps(high),
                                   _mm512_max_ps(_mm512_set1_ps(low), (__m512)value));
}

MO_VECTOR_INLINE doubles_t clamp_doubles(doubles_t value, double low, double high) {
    return (doubles_t)_mm512_min_pd(_mm512_set1_pd(high),
                                    _mm512_max_pd(_mm512_set1_pd(low), (__m512d)value));
}

MO_VECTOR_INLINE floats_t round_to_even(floats_t value) {
    return (floats_t)_mm512_roundscale_ps((__m512)value, _MM_FROUND_TO_NEAREST_INT);
}

MO_VECTOR_INLINE ints_t to_ints(floats_t value) {
    return (ints_t)_mm512_cvtps_epi32((__m512)value);
}

MO_VECTOR_INLINE longs_t to_longs(doubles_t value, bool is_signed) {
    return (longs_t)BY_SIGN(cvtpd_ep, 64, (__m512d)value);
}

MO_VECTOR_INLINE doubles_t from_longs(longs_t value, bool is_signed) {
    return is_signed ? __builtin_convertvector(value, doubles_t)
                     : __builtin_convertvector((quads_t)value, doubles_t);
}

MO_VECTOR_INLINE floats_t floats_of_bytes(lane_t bytes, int part) {
    (void)part;
    return __builtin_convertvector((ints_t)_mm512_cvtepi8_epi32((__m128i)bytes), floats_t);
}

MO_VECTOR_INLINE floats_t from_f16(shorts_t codes, int half) {
    return (floats_t)_mm512_cvtph_ps(half ? _mm512_extracti64x4_epi64((__m512i)codes, 1)
                                          : _mm512_castsi512_si256((__m512i)codes));
}

MO_VECTOR_INLINE void store_f16(void *at, floats_t value) {
    _mm256_storeu_si256(at, _mm512_cvtps_ph((__m512)value, _MM_FROUND_TO_NEAREST_INT));
}

MO_VECTOR_INLINE doubles_t load_f32_as_doubles(const void *at) {
    return (doubles_t)_mm512_cvtps_pd(_mm256_castsi256_ps(_mm256_loadu_si256(at)));
}

MO_VECTOR_INLINE floats_t narrow_doubles(doubles_t a, doubles_t b) {
    return (floats_t)_mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps((__m512d)a)),
                                        _mm512_cvtpd_ps((__m512d)b), 1);
}

#include "kernels/pairs_x86.h"

#endif
