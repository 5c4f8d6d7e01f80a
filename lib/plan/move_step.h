/* A step that moves bytes: its kernel, and what that is told. */
#ifndef MO_PLAN_MOVE_STEP_H
#define MO_PLAN_MOVE_STEP_H

#include "kernels/move.h"
#include "nest/nest.h"
#include "run/scratch.h"

enum { MO_MAX_SIDE_SPANS = 9 };

_Static_assert(MO_MAX_SIDE < 2 << MO_MAX_SIDE_SPANS, "each span at least doubles a side");

/* The loops that a table of offsets is made from when its step runs, innermost first. */
typedef struct {
    int count;
    struct {
        ptrdiff_t count, stride;
        ptrdiff_t last; /* the offset of the last turn, which may overlap the one before */
    } spans[MO_MAX_SIDE_SPANS + 1];
} mo_side_t;

typedef struct {
    mo_move_kind_t kind;
    mo_move_t move;
    mo_side_t src_side, dst_side;
    mo_shuffle_t shuffle;
    /* Bytes after each run of a copy, or rows after the first span's of a transposition. */
    ptrdiff_t zeros;
    bool gathers; /* a copy's inner loop makes up one run, element by element */
} mo_move_step_t;

static inline void mo_side_add(mo_side_t *side, int64_t count, int64_t stride, int64_t last) {
    side->spans[side->count].count = (ptrdiff_t)count;
    side->spans[side->count].stride = (ptrdiff_t)stride;
    side->spans[side->count++].last = (ptrdiff_t)last;
}

/* Takes a span out of a nest of bytes, as a kernel's loop. */
static inline mo_repeat_t mo_take_repeat(mo_nest_t *nest, int index) {
    const mo_span_t span = mo_nest_take(nest, index);
    return (mo_repeat_t){(ptrdiff_t)span.count, (ptrdiff_t)span.stride[MO_DST],
                         (ptrdiff_t)span.stride[MO_SRC]};
}

#endif
