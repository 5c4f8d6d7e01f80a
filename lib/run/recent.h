/* The passes of recent jobs, so that a reorder which comes again is not planned again. */
#ifndef MO_RUN_RECENT_H
#define MO_RUN_RECENT_H

#include "run/run.h"

/* Runs the whole job, in scratch of the full room. It allocates nothing and waits for nobody. */
void mo_run_remembering(const mo_operands_t *operands);

#endif
