/* Converting runs of elements from one type to another. */
#ifndef MO_KERNELS_CONVERT_H
#define MO_KERNELS_CONVERT_H

#include "base/number.h"

typedef enum { MO_SCALING_NONE, MO_SCALING_QUANTIZE, MO_SCALING_DEQUANTIZE } mo_scaling_t;

typedef struct {
    mo_dtype_t dst, src;
    bool saturate;
    mo_scaling_t scaling;
    const float *scales;
    const int32_t *zero_points; /* NULL if all are 0 */
} mo_conversion_t;

/* The arrays that a conversion walks through together. */
enum { MO_DST, MO_SRC, MO_SCALE, MO_OPERANDS };

/* `count` elements, with a stride in elements for each operand. */
typedef struct {
    int64_t count, stride[MO_OPERANDS];
} mo_span_t;

/* Each converts the span that starts at element `at` of each operand. With scaling, or with vector
 * kernels, the default floating-point mode must be in force. */
typedef void (*mo_convert_kernel_t)(const mo_conversion_t *conversion, uint8_t *dst,
                                    const uint8_t *src, const int64_t at[MO_OPERANDS],
                                    const mo_span_t *span);

void mo_convert_scalar(const mo_conversion_t *conversion, uint8_t *dst, const uint8_t *src,
                       const int64_t at[MO_OPERANDS], const mo_span_t *span);
void mo_convert_vector(const mo_conversion_t *conversion, uint8_t *dst, const uint8_t *src,
                       const int64_t at[MO_OPERANDS], const mo_span_t *span);

/* The vector kernels go by way of f32. NULL for a type that they lack. Both arrays are dense, and
 * hold whole bytes. */
typedef void (*mo_decode_t)(float *out, const uint8_t *in, size_t count);
typedef void (*mo_encode_t)(uint8_t *out, const float *in, size_t count, bool saturate);
extern const mo_decode_t mo_decoders[MO_DTYPE_END];
extern const mo_encode_t mo_encoders[MO_DTYPE_END];

#endif
