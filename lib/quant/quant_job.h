/* A quantisation that has been checked: what to do, without the buffers. */
#ifndef MO_QUANT_QUANT_JOB_H
#define MO_QUANT_QUANT_JOB_H

#include "launch/batch.h"
#include "plan/grid.h"
#include "plan/job.h"

#include <memobj/quant.h>

/* After MO_DST, MO_SRC and MO_SCALE. The last two may be absent. */
enum { MO_ZERO_POINT = MO_OPERANDS, MO_TENSOR_SCALE, MO_QUANT_OPERANDS };

typedef struct {
    const mo_desc_t *descs[MO_QUANT_OPERANDS];
    mo_conversion_t conversion; /* without scales */
    mo_scale_rule_t rule;       /* MO_SCALES_GIVEN to dequantise */
    mo_rule_t arithmetic;       /* the rule as the kernels take it; all zeros for given scales */
    unsigned written;           /* a bit for each operand */
    int64_t group[MO_MAX_RANK]; /* none is larger than its dim, unless that is 0 */
} mo_quant_job_t;

extern const char *const mo_quant_roles[MO_QUANT_OPERANDS];

/* `direction` is MO_QUANTIZE, MO_DEQUANTIZE, or 0 if the flags must say. */
mo_status_t mo_quant_job_init(mo_quant_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                              const mo_quant_t *quant, unsigned direction);

/* The same, but it does not ask whether the tensors can be written. */
mo_status_t mo_check_quant(mo_quant_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                           const mo_quant_t *quant, unsigned direction);

/* The tensor of real values, and the tensor of codes. */
static inline const mo_desc_t *mo_real_desc(const mo_quant_job_t *job) {
    return job->descs[job->conversion.scaling == MO_SCALING_QUANTIZE ? MO_SRC : MO_DST];
}

static inline const mo_desc_t *mo_quantized_desc(const mo_quant_job_t *job) {
    return job->descs[job->conversion.scaling == MO_SCALING_QUANTIZE ? MO_DST : MO_SRC];
}

static inline bool mo_quant_writes(const mo_quant_job_t *job, int operand) {
    return job->written >> operand & 1;
}

static inline bool mo_quant_has_zero_points(const mo_quant_job_t *job) {
    return job->descs[MO_ZERO_POINT] && mo_dtype_is_integral(mo_quantized_type(&job->conversion));
}

static inline bool mo_quant_reads_zero_points(const mo_quant_job_t *job) {
    return mo_quant_has_zero_points(job) && !mo_quant_writes(job, MO_ZERO_POINT);
}

#endif
