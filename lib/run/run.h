/* Running passes on host memory. */
#ifndef MO_RUN_RUN_H
#define MO_RUN_RUN_H

#include "plan/pass.h"

typedef struct {
    const mo_job_t *job; /* for its scales */
    uint8_t *dst;
    const uint8_t *src;
    const mo_scratch_t *scratch;
} mo_operands_t;

/* The pass was planned for no more than the scratch's room. */
void mo_pass_run(const mo_pass_t *pass, const mo_operands_t *operands);

/* Plans a box and runs it. */
void mo_box_run(mo_nest_t *box, const mo_operands_t *operands);

#endif
