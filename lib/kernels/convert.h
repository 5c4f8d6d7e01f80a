/* Converting runs of elements from one type to another. */
#ifndef MO_KERNELS_CONVERT_H
#define MO_KERNELS_CONVERT_H

#include "base/number.h"
#include "nest/nest.h"

typedef enum { MO_SCALING_NONE, MO_SCALING_QUANTIZE, MO_SCALING_DEQUANTIZE } mo_scaling_t;

typedef struct {
    mo_dtype_t dst, src;
    bool saturate;
    bool unpacked;   /* A 4-bit `dst` gets a byte for each element. */
    bool only_packs; /* `src` is such bytes, which only need packing. */
    bool adds_zero;  /* f4_e2m1 has a zero point, and adding it makes -0 into +0. */
    mo_scaling_t scaling;
    const float *scales;
    const int32_t *zero_points; /* NULL if all are 0 */
} mo_conversion_t;

/* This is the scalar reference. It converts the loop that starts at element `at` of each operand.
 * With scaling, the default floating-point mode must be in force. */
void mo_convert_scalar(const mo_conversion_t *conversion, uint8_t *dst, const uint8_t *src,
                       const int64_t at[MO_OPERANDS], const mo_nest_loop_t *loop);

#endif
