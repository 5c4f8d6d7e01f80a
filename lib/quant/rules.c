/* The rules for scales on the host, with the same lines as the device kernel's. */
#include "base/strict_float.h"

#include "base/fpmode.h"
#include "quant/sequence.h"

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

/* The commonest rule is worth vectors. Returns how many scales it has set. */
static int64_t divide_in_fours(float *scales, const uint32_t *high, int64_t count, float steps) {
    float four __attribute__((vector_size(4 * sizeof(float))));
    int64_t done = 0;
    for (; count - done >= 4; done += 4) {
        memcpy(&four, high + done, sizeof four);
        four /= (__typeof__(four)){steps, steps, steps, steps};
        memcpy(scales + done, &four, sizeof four);
    }
    return done;
}

MO_NOINLINE void mo_apply_rule_in_default_mode(const mo_quant_job_t *job,
                                               const mo_scale_table_t *table, int op) {
    const mo_rule_t rule = job->arithmetic;
    const int64_t count = table->count;
    const bool by_sign = rule.by_sign, reads_zero_points = mo_quant_reads_zero_points(job);
    float *tensor_scale = table->place.handle,
          *scales = mo_table_array(table, MO_SCALES_ARRAY).handle;
    int32_t *zero_points = mo_table_array(table, MO_ZERO_POINTS_ARRAY).handle;
    const uint32_t *high = mo_table_array(table, MO_HIGH_ARRAY).handle,
                   *low = mo_table_array(table, MO_LOW_ARRAY).handle;
    const uint32_t tensor_scale_bits = mo_bits_of(*tensor_scale);
    if (op == MO_OP_TENSOR_SCALE) {
        *tensor_scale = mo_float_of(compute_tensor_scale(&rule, *high));
        return;
    }
    if (op == MO_OP_SCALES) {
        const float usual_steps = absmax_steps(&rule, 0);
        const bool only_divides =
            job->rule == MO_SCALES_ABSMAX && !reads_zero_points && tensor_scale_bits == F32_ONE;
        for (int64_t i = only_divides ? divide_in_fours(scales, high, count, usual_steps) : 0;
             i < count; i++) {
            const float steps =
                reads_zero_points ? absmax_steps(&rule, zero_points[i]) : usual_steps;
            scales[i] = mo_float_of(
                compute_scale(&rule, high[i], by_sign ? low[i] : 0, steps, tensor_scale_bits));
        }
        return;
    }
    for (int64_t i = 0; i < count && tensor_scale_bits != F32_ONE; i++)
        scales[i] = mo_float_of(apply_tensor_scale(mo_bits_of(scales[i]), tensor_scale_bits));
    for (int64_t i = 0; i < count && job->rule == MO_SCALES_MINMAX; i++)
        zero_points[i] = compute_zero_point(&rule, low[i], mo_bits_of(scales[i]));
    /* A group of zeros gives the same codes with a scale of 1, and a subnormal divisor is very
     * slow. */
    for (int64_t i = 0; i < count && rule.limit == F32_MAGNITUDE; i++)
        scales[i] = high[i] == 0 && scales[i] > 0 ? 1 : scales[i];
}

void mo_apply_rule_on_host(const mo_quant_job_t *job, const mo_scale_table_t *table, int op) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    mo_apply_rule_in_default_mode(job, table, op);
    mo_fpmode_leave(&mode);
}
