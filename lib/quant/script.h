/* A script is a small quantisation with every stage worked out. Its tensor is one bundle on the
 * host, so a run only has to call the stages' kernels. */
#ifndef MO_QUANT_SCRIPT_H
#define MO_QUANT_SCRIPT_H

#include "quant/sequence.h"

/* That is loading the tensor scale, the zero points and the scales, copying and measuring the
 * values, two rules, storing scales and zero points, and converting. */
enum { MO_MOST_STAGES = 10 };

typedef struct {
    enum { MO_STAGE_COPIES, MO_STAGE_MEASURES, MO_STAGE_APPLIES_RULE } kind;
    int op;         /* the rule's */
    int arrays[2];  /* what a copy writes and reads: operands, or script.c's own buffers */
    mo_plan_t plan; /* a copy's passes, or the boxes to measure */
    mo_conversion_t conversion;
} mo_stage_t;

typedef struct {
    int count; /* 0 if the job has no script */
    int64_t groups;
    mo_stage_t stages[MO_MOST_STAGES];
} mo_script_t;

/* A job that is too large gets an empty script. Drop the script afterwards, even on failure. */
mo_status_t mo_script_record(mo_script_t *script, const mo_quant_job_t *job);
void mo_script_drop(mo_script_t *script);

/* `operands` point past what mo_region_relocate skips. The call does not pad. With `checks`, it
 * returns false if a given scale or zero point looks wrong, and has then written nothing. */
bool mo_script_run(const mo_script_t *script, const mo_quant_job_t *job,
                   uint8_t *const operands[MO_QUANT_OPERANDS], bool checks);

#endif
