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

void loop_to_bf16(uint16_t *restrict dst, const float *restrict src, size_t rows, size_t count,
                  size_t pitch) {
    for (size_t row = 0; row < rows; row++, dst += pitch, src += count)
        for (size_t i = 0; i < count; i++) {
            uint32_t bits;
            memcpy(&bits, &src[i], sizeof bits);
            dst[i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
        }
}

void loop_quantize(int8_t *restrict codes, float *restrict scales, const float *restrict src,
                   size_t groups) {
    for (size_t group = 0; group < groups; group++, codes += GROUP, src += GROUP) {
        float peak = 0;
        for (int i = 0; i < GROUP; i++)
            peak = fmaxf(peak, fabsf(src[i]));
        scales[group] = peak / INT8_MAX;
        const float inverse = peak > 0 ? INT8_MAX / peak : 0;
        for (int i = 0; i < GROUP; i++)
            codes[i] = (int8_t)(int)rintf(src[i] * inverse);
    }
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
