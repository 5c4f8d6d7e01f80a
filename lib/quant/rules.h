/* The arithmetic of scales. All of it needs the default floating-point mode. */
#ifndef MO_QUANT_RULES_H
#define MO_QUANT_RULES_H

#include "launch/kernel.h"
#include "quant/quant_job.h"

/* One entry for each group of a slab. */
typedef struct {
    float *scales;
    int32_t *zero_points;
    int32_t *high, *low; /* as in mo_extremes_t */
    int64_t count;
    float tensor_scale; /* 1 without one */
} mo_factors_of_slab_t;

/* The largest magnitude that a rule counts. */
int32_t mo_rule_limit(mo_scale_rule_t rule);

mo_rule_t mo_rule_of(const mo_quant_job_t *job);

/* From the extremes and any given zero points. Storing the scales rounds and saturates them. */
void mo_compute_scales(const mo_quant_job_t *job, const mo_factors_of_slab_t *factors);

/* From the scales as they were stored, to those that are used, and any zero points. */
void mo_finish_scales(const mo_quant_job_t *job, const mo_factors_of_slab_t *factors);

/* NVFP4's, from the largest magnitude of all. */
float mo_compute_tensor_scale(const mo_quant_job_t *job, int32_t high);

#endif
