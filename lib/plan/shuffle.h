/* Fitting a shuffle to a nest: for a few planes that lie in turns, for flips, and for short runs.
 */
#ifndef MO_PLAN_SHUFFLE_H
#define MO_PLAN_SHUFFLE_H

#include "plan/move_step.h"

/* `nest` is in bytes, without the `width` of `step->move` and the `zeros` after it. If a unit needs
 * at most `most_picks` and beats copying, it sets the step and leaves the other loops in the nest.
 */
bool mo_fit_shuffle(mo_move_step_t *step, mo_nest_t *nest, int most_picks, int64_t max_side);

#endif
