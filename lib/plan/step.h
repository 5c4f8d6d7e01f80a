/* A step: one kernel, and the loops around it that cover a tile. */
#ifndef MO_PLAN_STEP_H
#define MO_PLAN_STEP_H

#include "kernels/chain.h"
#include "plan/move_step.h"

enum {
    MO_MAX_TILE_SPANS = 14,
    MO_DIRECT_TILES =
        4 /* in one that needs no scratch, whose elements have as many bytes or more */
};

_Static_assert(MO_STRETCHED(MO_STRETCHED(MO_TILE_BYTES)) < 2 << MO_MAX_TILE_SPANS,
               "each span at least doubles a tile");

typedef struct {
    mo_conversion_t conversion; /* its scales are set when it runs */
    mo_chain_t chain;
    mo_span_t run, rows;
} mo_convert_step_t;

typedef struct {
    bool converts;
    union {
        mo_move_step_t moving;
        mo_convert_step_t converting;
    };
    /* In elements for a conversion, in bytes for a move. */
    int64_t at[MO_OPERANDS];
    int loop_count;
    mo_span_t loops[MO_MAX_TILE_SPANS];
} mo_step_t;

/* Each takes the tile's nest, in elements, and uses it up. With a `max_side` of 0 a move needs no
 * tables, and so only copies. */
void mo_step_convert(mo_step_t *step, mo_nest_t *nest, const mo_conversion_t *conversion);
void mo_step_move(mo_step_t *step, mo_nest_t *nest, size_t element_size, bool nontemporal,
                  int64_t max_side);

#endif
