/* The search of k_search.h with one lane, and the steps of it that no instruction set speeds up. */
#include "base/strict_float.h"

#include "base/compiler.h"
#include "kernels/blocks.h"

#include <math.h>
#include <string.h>

typedef float lanes_t;
enum { LANE_COUNT = 1 };
#define K_INLINE MO_INLINE

K_INLINE float lanes_of(float value) {
    return value;
}

K_INLINE float lanes_if_less(float a, float b, float yes, float no) {
    return a < b ? yes : no;
}

/* The sum has no bits left for a fraction. */
K_INLINE float lanes_round(float value, float least, float greatest) {
    const float raised = MO_MAX(least, MO_MIN(value, greatest)) + 0x1.8p23F;
    return raised - 0x1.8p23F;
}

K_INLINE float lanes_load(const uint8_t *at, float largest) {
    float value;
    memcpy(&value, at, sizeof value);
    return isnan(value) ? 0 : MO_MAX(-largest, MO_MIN(value, largest));
}

K_INLINE void lanes_transpose(float *out, const float *row, int length) {
    memcpy(out, row, (size_t)length * sizeof *out);
}

K_INLINE void lanes_store_bytes(uint8_t *out, const float *codes, int count) {
    for (int i = 0; i < count; i++)
        out[i] = (uint8_t)codes[i];
}

#include "kernels/k_search.h"

void mo_encode_k_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count) {
    encode_k_blocks(dtype, out, in, count);
}

uint16_t mo_round_k_scale(float *rounded, float scale) {
    enum { SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_MANTISSA = 10, DROPPED = 13 };
    const float size = fabsf(scale), least_units = size * 0x1p24F;
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = (bits + (1U << DROPPED) - 1) >> DROPPED;
    const uint32_t half = size < 0x1p-14F
                              ? (uint32_t)ceilf(least_units)
                              : MO_MIN(bits - ((127U - 15) << HALF_MANTISSA), HALF_INFINITY);
    bits <<= DROPPED;
    memcpy(rounded, &bits, sizeof bits);
    *rounded = half == HALF_INFINITY ? 0 : size < 0x1p-14F ? (float)half * 0x1p-24F : *rounded;
    *rounded = scale < 0 ? -*rounded : *rounded;
    return (uint16_t)(half | (scale < 0 ? SIGN : 0U));
}
