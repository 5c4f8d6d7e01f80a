/* A step: one kernel, and the loops around it that cover a nest. */
#ifndef MO_REORDER_STEP_H
#define MO_REORDER_STEP_H

#include "kernels/kernels.h"
#include "reorder/nest.h"
#include "reorder/scratch.h"

enum { MO_MAX_SIDE_SPANS = 10 };

_Static_assert(MO_MAX_SIDE < 1 << MO_MAX_SIDE_SPANS, "each span at least doubles a side");

/* The rows or the columns of a transposition: dense on one side, at these strides on the other. */
typedef struct {
    int count;
    struct {
        ptrdiff_t count, stride;
    } spans[MO_MAX_SIDE_SPANS];
} mo_side_t;

typedef struct {
    bool converts;
    mo_conversion_t conversion;
    mo_span_t run; /* of a conversion */

    mo_move_kind_t kind;
    mo_move_t move; /* a transposition's tables are made from the sides when it runs */
    mo_side_t rows, columns;
    bool thrashes; /* both sides crowd the cache, so it is better done by way of scratch */
    /* Bytes after each run of a copy, or rows after the first span's of a transposition. */
    ptrdiff_t zeros;
    bool gathers; /* a copy's inner loop makes up one run, element by element */
    /* A shuffle's inner loop leaves a part of a unit; one more, this far in, covers it. */
    mo_repeat_t last_unit;

    mo_nest_t around; /* in elements for a conversion, in bytes for a move */
} mo_step_t;

/* Each starts from `step->around`, which holds the whole nest in elements, at offset 0. */
void mo_step_convert(mo_step_t *step, const mo_conversion_t *conversion);
void mo_step_move(mo_step_t *step, size_t element_size, bool nontemporal, int64_t max_side);

#endif
