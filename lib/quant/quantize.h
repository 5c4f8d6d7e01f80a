/* Running a checked quantisation on objects that have buffers and lie apart. */
#ifndef MO_QUANT_QUANTIZE_H
#define MO_QUANT_QUANTIZE_H

#include "quant/quant_job.h"

/* Fails if a scale or a zero point that the job reads is wrong. The tensor is not empty. If the
 * scales are a window, `first_group` is where that starts, and otherwise it may be NULL. */
mo_status_t mo_check_given_scales(const mo_quant_job_t *job,
                                  mo_memory_t *const objects[MO_QUANT_OPERANDS],
                                  const int64_t *first_group, mo_stream_t *stream);

/* Runs the job with the scales as they are. The tensor is not empty. */
mo_status_t mo_quant_job_run(const mo_quant_job_t *job,
                             mo_memory_t *const objects[MO_QUANT_OPERANDS], mo_stream_t *stream);

bool mo_quant_plan_has_script(const mo_quant_plan_t *plan);

/* Runs a plan's script on parts of larger objects, and does not pad. A start may be NULL. Returns
 * false, having written nothing, if the script does not serve those parts, or a given scale for
 * quantising looks wrong. */
bool mo_quant_plan_run_at(const mo_quant_plan_t *plan,
                          mo_memory_t *const objects[MO_QUANT_OPERANDS],
                          const int64_t *const starts[MO_QUANT_OPERANDS]);

/* For a tensor scale that is computed over several slabs. The first call raises `*high`, which
 * starts as 0, by a run of values. The second gives the tensor scale for it. */
void mo_measure_run(int32_t *high, const mo_quant_job_t *job, const void *values, int64_t count);
float mo_tensor_scale_for(const mo_quant_job_t *job, int32_t high);

#endif
