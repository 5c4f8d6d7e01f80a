/* The operations on pairs of vectors, for both of x86's instruction sets. NEON widens and narrows
 * between one vector and two, so it has its own. */
#ifndef MO_KERNELS_PAIRS_X86_H
#define MO_KERNELS_PAIRS_X86_H

MO_VECTOR_INLINE float_pair_t load_integers(const uint8_t *in, int size, bool is_signed) {
    return (float_pair_t){
        __builtin_convertvector(load_widening(in, size, 4, is_signed), floats_t),
        __builtin_convertvector(load_widening(in + (ptrdiff_t)WORDS * size, size, 4, is_signed),
                                floats_t)};
}

MO_VECTOR_INLINE void store_integers(uint8_t *out, float_pair_t pair, int size, int32_t least,
                                     int32_t most) {
    const float low = (float)least, high = (float)most;
    store_narrowing(out, to_ints(clamp(without_nan(pair.a), low, high)),
                    to_ints(clamp(without_nan(pair.b), low, high)), 4, size);
}

MO_VECTOR_INLINE void store_f16s(uint8_t *out, float_pair_t pair) {
    store_f16(out, pair.a);
    store_f16(out + VECTOR / 2, pair.b);
}

MO_VECTOR_INLINE float_pair_t load_bf16(const uint8_t *in) {
    return (float_pair_t){(floats_t)((words_t)load_widening(in, 2, 4, false) << 16),
                          (floats_t)((words_t)load_widening(in + VECTOR / 2, 2, 4, false) << 16)};
}

/* NaNs have no payload here, so rounding cannot carry into the sign. */
MO_VECTOR_INLINE ints_t to_bf16(floats_t value) {
    const words_t bits = (words_t)value;
    return (ints_t)((bits + (bits >> 16 & 1) + 0x7FFF) >> 16);
}

MO_VECTOR_INLINE void store_bf16(uint8_t *out, float_pair_t pair) {
    store_narrowing(out, to_bf16(pair.a), to_bf16(pair.b), 4, 2);
}

/* The values are numbers that bf16 holds exactly. */
MO_VECTOR_INLINE void store_exact_bf16(uint8_t *out, float_pair_t pair) {
    store_narrowing(out, (ints_t)((words_t)pair.a >> 16), (ints_t)((words_t)pair.b >> 16), 4, 2);
}

/* Byte i of the result is byte picks[i] of the table. */
MO_VECTOR_INLINE lane_t pick_in_lane(lane_t table, lane_t picks) {
    return (lane_t)_mm_shuffle_epi8((__m128i)table, (__m128i)picks);
}

/* Rounds halves away from zero. */
MO_VECTOR_INLINE ints_t to_ints_away(floats_t value) {
    const int32_t nearly_half = 0x3EFFFFFF;
    return __builtin_convertvector(value + (floats_t)(((ints_t)value & INT32_MIN) | nearly_half),
                                   ints_t);
}

#endif
