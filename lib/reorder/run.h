/* Running passes on host memory. */
#ifndef MO_REORDER_RUN_H
#define MO_REORDER_RUN_H

#include "reorder/pass.h"

/* The pass was planned for no more than the scratch's room. */
void mo_pass_run(const mo_pass_t *pass, uint8_t *dst, const uint8_t *src,
                 const mo_scratch_t *scratch);

/* Plans a box and runs it. */
void mo_box_run(const mo_job_t *job, mo_nest_t *box, void *dst, const void *src,
                const mo_scratch_t *scratch);

#endif
