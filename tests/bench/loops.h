/* The loops that a user would write instead of calling the library. They check nothing, and are
 * compiled with -O3 -march=native -ffast-math. */
#ifndef TESTS_BENCH_LOOPS_H
#define TESTS_BENCH_LOOPS_H

#include <stddef.h>
#include <stdint.h>

enum { GROUP = 32, Q8_0_BYTES = 2 + GROUP };

/* Converts `rows` rows of `count` values, which lie `pitch` elements apart in `dst`. */
void loop_to_bf16(uint16_t *dst, const float *src, size_t rows, size_t count, size_t pitch);

/* Gives each group the scale that takes its largest magnitude to 127. */
void loop_quantize(int8_t *codes, float *scales, const float *src, size_t groups);

/* These store one token's heads, each of which has `count` values and lies `pitch` elements after
 * the last. The first saturates. */
void loop_to_f8(uint8_t *dst, const float *src, size_t heads, size_t count, size_t pitch);
void loop_quantize_heads(int8_t *codes, float *scales, const float *src, size_t heads, size_t count,
                         size_t pitch);

void loop_encode_q8_0(uint8_t *blocks, const float *src, size_t count);

/* Each byte has two 4-bit codes, and each group has a scale. */
void loop_dequantize_s4(float *dst, const uint8_t *codes, const float *scales, size_t groups);
void loop_dequantize_s8(float *dst, const int8_t *codes, const float *scales, size_t groups);

void loop_decode_q8_0(float *dst, const uint8_t *blocks, size_t count);

void loop_copy(void *dst, const void *src, size_t size);

#endif
