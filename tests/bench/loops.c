#include "bench/loops.h"

#include <math.h>
#include <string.h>

#ifdef __F16C__
#include <immintrin.h>
#endif

static float from_f16(const uint8_t *at) {
#ifdef __F16C__
    uint16_t code;
    memcpy(&code, at, sizeof code);
    return _cvtsh_ss(code);
#elif defined(__aarch64__)
    __fp16 value;
    memcpy(&value, at, sizeof value);
    return value;
#else
    return ldexpf((float)(1024 + (at[1] & 3) * 256 + at[0]), (at[1] >> 2 & 31) - 25);
#endif
}

static void to_f16(uint8_t *at, float value) {
#ifdef __F16C__
    const uint16_t code = _cvtss_sh(value, 0);
#elif defined(__aarch64__)
    const __fp16 code = (__fp16)value;
#else
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint16_t code = (uint16_t)((bits - (112U << 23)) >> 13);
#endif
    memcpy(at, &code, sizeof code);
}

void loop_to_bf16(uint16_t *restrict dst, const float *restrict src, size_t rows, size_t count,
                  size_t pitch) {
    for (size_t row = 0; row < rows; row++, dst += pitch, src += count)
        for (size_t i = 0; i < count; i++) {
            uint32_t bits;
            memcpy(&bits, &src[i], sizeof bits);
            dst[i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
        }
}

/* Adding 2^14 rounds a small magnitude to a subnormal's code, with no branch. */
void loop_to_f8(uint8_t *restrict dst, const float *restrict src, size_t heads, size_t count,
                size_t pitch) {
    for (size_t head = 0; head < heads; head++, dst += pitch, src += count)
        for (size_t i = 0; i < count; i++) {
            const float magnitude = fminf(fabsf(src[i]), 448), shifted = magnitude + 0x1p14F;
            uint32_t sign, bits, small;
            memcpy(&sign, &src[i], sizeof sign);
            memcpy(&bits, &magnitude, sizeof bits);
            memcpy(&small, &shifted, sizeof small);
            const uint32_t normal = (bits - (120U << 23) + 0x7FFFF + (bits >> 20 & 1)) >> 20;
            dst[i] = (uint8_t)((magnitude < 0x1p-6F ? small : normal) | (sign >> 24 & 0x80));
        }
}

static inline float quantize_group(int8_t *restrict codes, const float *restrict src,
                                   size_t count) {
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmaxf(peak, fabsf(src[i]));
    const float inverse = peak > 0 ? INT8_MAX / peak : 0;
    for (size_t i = 0; i < count; i++)
        codes[i] = (int8_t)(int)rintf(src[i] * inverse);
    return peak / INT8_MAX;
}

void loop_quantize(int8_t *restrict codes, float *restrict scales, const float *restrict src,
                   size_t groups) {
    for (size_t group = 0; group < groups; group++, codes += GROUP, src += GROUP)
        scales[group] = quantize_group(codes, src, GROUP);
}

void loop_quantize_heads(int8_t *restrict codes, float *restrict scales, const float *restrict src,
                         size_t heads, size_t count, size_t pitch) {
    for (size_t head = 0; head < heads; head++, codes += pitch, src += count)
        scales[head] = quantize_group(codes, src, count);
}

void loop_encode_q8_0(uint8_t *restrict blocks, const float *restrict src, size_t count) {
    for (; count > 0; count--, src += GROUP, blocks += Q8_0_BYTES)
        to_f16(blocks, quantize_group((int8_t *)blocks + 2, src, GROUP));
}

void loop_dequantize_s4(float *restrict dst, const uint8_t *restrict codes,
                        const float *restrict scales, size_t groups) {
    for (size_t group = 0; group < groups; group++, dst += GROUP, codes += GROUP / 2)
        for (size_t i = 0; i < GROUP / 2; i++) {
            dst[2 * i] = scales[group] * (float)((int8_t)(codes[i] << 4) >> 4);
            dst[2 * i + 1] = scales[group] * (float)((int8_t)codes[i] >> 4);
        }
}

void loop_dequantize_s8(float *restrict dst, const int8_t *restrict codes,
                        const float *restrict scales, size_t groups) {
    for (size_t group = 0; group < groups; group++, dst += GROUP, codes += GROUP)
        for (int i = 0; i < GROUP; i++)
            dst[i] = scales[group] * (float)codes[i];
}

void loop_decode_q8_0(float *restrict dst, const uint8_t *restrict blocks, size_t count) {
    for (; count > 0; count--, dst += GROUP, blocks += Q8_0_BYTES) {
        const float scale = from_f16(blocks);
        for (int i = 0; i < GROUP; i++)
            dst[i] = scale * (float)(int8_t)blocks[2 + i];
    }
}

void loop_copy(void *dst, const void *src, size_t size) {
    memcpy(dst, src, size);
}
