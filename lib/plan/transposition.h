/* Fitting a transposition to a nest. */
#ifndef MO_PLAN_TRANSPOSITION_H
#define MO_PLAN_TRANSPOSITION_H

#include "plan/move_step.h"

/* `nest` is in bytes, without the `width` of `step->move`. If both sides come to `least` bytes, it
 * sets the step and leaves the other loops in the nest. */
bool mo_fit_transposition(mo_move_step_t *step, mo_nest_t *nest, int64_t least, int64_t max_side);

/* Whether more of a side's lines fall in one set of the first-level cache than it has ways. */
bool mo_side_is_crowded(const mo_side_t *side);

#endif
