#include "base/strict_float.h"

#include "quant/rules.h"

static inline uint32_t divide(uint32_t a, uint32_t b) {
    return mo_bits_of(mo_float_of(a) / mo_float_of(b));
}

static inline uint32_t multiply(uint32_t a, uint32_t b) {
    return mo_bits_of(mo_float_of(a) * mo_float_of(b));
}

static inline uint32_t add(uint32_t a, uint32_t b) {
    return mo_bits_of(mo_float_of(a) + mo_float_of(b));
}

#include "kernels/rules_code.h"

int32_t mo_rule_limit(mo_scale_rule_t rule) {
    return rule == MO_SCALES_MX || rule == MO_SCALES_MX_CEIL ? F32_MAGNITUDE : F32_LARGEST;
}

static float float_of(mo_dtype_t dtype, uint64_t code) {
    return mo_float_of((uint32_t)mo_number_encode(MO_F32, mo_number_decode(dtype, code), false));
}

mo_rule_t mo_rule_of(const mo_quant_job_t *job) {
    const mo_dtype_t dtype = mo_quantized_type(&job->conversion);
    const uint64_t largest = mo_traits[dtype].largest;
    return (mo_rule_t){(int32_t)job->rule, mo_rule_limit(job->rule),
                       mo_traits[dtype].class_of == MO_CLASS_SIGNED ? float_of(dtype, largest + 1)
                                                                    : 0,
                       float_of(dtype, largest)};
}

void mo_compute_scales(const mo_quant_job_t *job, const mo_factors_of_slab_t *factors) {
    const mo_rule_t rule = mo_rule_of(job);
    const mo_factors_of_slab_t all = *factors;
    const bool has_zero_points = mo_quant_reads_zero_points(job);
    for (int64_t i = 0; i < all.count; i++)
        all.scales[i] = mo_float_of(
            compute_scale(&rule, (uint32_t)all.high[i], all.low ? (uint32_t)all.low[i] : 0,
                          has_zero_points ? all.zero_points[i] : 0, mo_bits_of(all.tensor_scale)));
}

void mo_finish_scales(const mo_quant_job_t *job, const mo_factors_of_slab_t *factors) {
    const mo_rule_t rule = mo_rule_of(job);
    const uint32_t tensor_scale = mo_bits_of(factors->tensor_scale);
    float *scales = factors->scales;
    const int64_t count = factors->count;
    for (int64_t i = 0; i < count && tensor_scale != F32_ONE; i++)
        scales[i] = mo_float_of(apply_tensor_scale(mo_bits_of(scales[i]), tensor_scale));
    for (int64_t i = 0; i < count && job->rule == MO_SCALES_MINMAX; i++)
        factors->zero_points[i] =
            compute_zero_point(&rule, (uint32_t)factors->low[i], mo_bits_of(scales[i]));
    /* Zeros over 2^-127 are the same as over 1, and a subnormal divisor is very slow. */
    for (int64_t i = 0; i < count && rule.limit == F32_MAGNITUDE; i++)
        scales[i] = factors->high[i] == 0 && scales[i] > 0 ? 1 : scales[i];
}

float mo_compute_tensor_scale(const mo_quant_job_t *job, int32_t high) {
    const mo_rule_t rule = mo_rule_of(job);
    return mo_float_of(compute_tensor_scale(&rule, (uint32_t)high));
}
