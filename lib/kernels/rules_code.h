/* The arithmetic of scales, on the bits of f32. Its includer defines divide, multiply and add, each
 * rounded once, and the MO_SCALES_ constants. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
enum { F32_MANTISSA = 23, F32_ONE = 0x3F800000, F32_TWO = 0x40000000, F32_LARGEST = 0x7F7FFFFF };
enum { F32_INFINITY = 0x7F800000, F32_NAN = 0x7FC00000, F32_MAGNITUDE = 0x7FFFFFFF };
enum { HALF_OF_LEAST_NORMAL = 0x400000, LEAST_NVFP4_SCALE = 0x3C800000 };

MO_FUNCTION uint32_t mx_scale(const mo_rule_t *rule, uint32_t peak) {
    if (peak > F32_INFINITY)
        return F32_NAN;
    const int top_exponent = (int)(mo_bits_of(rule->largest) >> F32_MANTISSA) - 127;
    int code = (int)(peak >> F32_MANTISSA) - top_exponent;
    if (rule->kind == MO_SCALES_MX_CEIL) {
        const int quotient = (int)divide(peak, mo_bits_of(rule->largest));
        code = quotient > HALF_OF_LEAST_NORMAL
                   ? (quotient + (1 << F32_MANTISSA) - 1) >> F32_MANTISSA
                   : 0;
    }
    return code < 1 ? (uint32_t)HALF_OF_LEAST_NORMAL : (uint32_t)MO_MIN(code, 0xFE) << F32_MANTISSA;
}

/* ONNX gives a group of zeros a scale of 1. */
MO_FUNCTION uint32_t minmax_scale(const mo_rule_t *rule, uint32_t high, uint32_t low) {
    const uint32_t width = add(high, low);
    const float steps = rule->largest - rule->least;
    if (width <= F32_LARGEST)
        return width ? divide(width, mo_bits_of(steps)) : (uint32_t)F32_ONE;
    return divide(add(divide(high, F32_TWO), divide(low, F32_TWO)), mo_bits_of(steps * 0.5F));
}

/* The signs are set apart, so that a group of zeros gets a scale of +0. */
MO_FUNCTION uint32_t full_range_scale(const mo_rule_t *rule, uint32_t high, uint32_t low) {
    const uint32_t size = divide(MO_MAX(high, low), mo_bits_of(-rule->least));
    return size && high >= low ? size | ~(uint32_t)F32_MAGNITUDE : size;
}

/* Counts the codes from the zero point to the nearer end of the range. If there are none in one
 * direction, as in a float type's rule or an unsigned type without zero points, no scale could help
 * there, so the other direction counts. */
MO_FUNCTION float absmax_steps(const mo_rule_t *rule, int32_t zero_point) {
    const float above = rule->largest - (float)zero_point, below = (float)zero_point - rule->least;
    return MO_MIN(above, below) > 0 ? MO_MIN(above, below) : MO_MAX(above, below);
}

/* Computes a group's scale from its extremes, as in mo_extremes_t, and the result of absmax_steps.
 * Storing the scale later rounds and saturates it. */
MO_FUNCTION uint32_t compute_scale(const mo_rule_t *rule, uint32_t high, uint32_t low,
                                   float steps, uint32_t tensor_scale) {
    const uint32_t over = tensor_scale & F32_MAGNITUDE;
    uint32_t scale = rule->kind == MO_SCALES_MINMAX ? minmax_scale(rule, high, low)
                     : rule->kind == MO_SCALES_FULL_RANGE ? full_range_scale(rule, high, low)
                     : rule->limit == F32_MAGNITUDE ? mx_scale(rule, high)
                                                    : divide(high, mo_bits_of(steps));
    if (over != F32_ONE)
        scale = over ? divide(scale, over) : 0;
    return rule->kind == MO_SCALES_NVFP4 ? MO_MAX(scale, (uint32_t)LEAST_NVFP4_SCALE) : scale;
}

/* Turns a scale as it is stored into the scale that is used. */
MO_FUNCTION uint32_t apply_tensor_scale(uint32_t scale, uint32_t tensor_scale) {
    const uint32_t product = multiply(scale, tensor_scale);
    return product - ((product & F32_MAGNITUDE) == F32_INFINITY);
}

MO_FUNCTION int32_t compute_zero_point(const mo_rule_t *rule, uint32_t low, uint32_t scale) {
    const float rounder = 12582912.0F; /* Adding this rounds to a whole number. */
    const float below = mo_float_of(scale & F32_MAGNITUDE ? divide(low, scale) : 0);
    const float zero = mo_float_of(mo_bits_of(rule->least + below));
    const float clamped = MO_MAX(rule->least, MO_MIN(zero, rule->largest));
    return (int32_t)mo_bits_of(clamped + rounder) - (int32_t)mo_bits_of(rounder);
}

/* Computes NVFP4's tensor scale from the largest magnitude of all. 448 is f8_e4m3's largest
 * value. */
MO_FUNCTION uint32_t compute_tensor_scale(const mo_rule_t *rule, uint32_t high) {
    return divide(high, mo_bits_of(rule->largest * 448));
}
)
