/* A loop nest over both tensors: what every layout comes down to. */
#ifndef MO_NEST_NEST_H
#define MO_NEST_NEST_H

#include "kernels/convert.h"

#include <memobj/desc.h>

/* One for each dim, for each block on either side, and for the bytes of an element.
 */
enum { MO_MAX_SPANS = MO_MAX_RANK + 2 * MO_MAX_BLOCKS + 1 };

/* The largest block whose tail is written with the data. */
enum { MO_MAX_ZEROS = 64 };

/* Its elements lie at `at` plus any sum of steps along the spans. */
typedef struct {
    int64_t at[MO_OPERANDS];
    int64_t zeros; /* block tail that follows spans[0] in the destination, and is written with it */
    int count;
    mo_span_t spans[MO_MAX_SPANS];
} mo_nest_t;

/* Only the spans in use, as most of a nest is spare. */
void mo_nest_copy(mo_nest_t *to, const mo_nest_t *from);

/* Puts the spans in the destination's order, innermost first, and joins those that follow on. */
void mo_nest_simplify(mo_nest_t *nest);

/* Takes a span out. Past the last there are only spans of one turn. */
mo_span_t mo_nest_take(mo_nest_t *nest, int index);

/* Narrows a span to `count` turns from turn `first`. */
void mo_nest_narrow(mo_nest_t *nest, int index, int64_t first, int64_t count);

/* Narrows a simplified nest to one task's part. False if that is nothing. */
bool mo_nest_share(mo_nest_t *nest, int task, int tasks);

/* From elements to bytes, on both sides. */
void mo_nest_scale(mo_nest_t *nest, int64_t element_size);

void mo_nest_swap_sides(mo_nest_t *nest);

/* Steps `at` through some loops, the first fastest. False after the last turn. */
static inline bool mo_advance(int64_t at[MO_OPERANDS], int64_t *turns, const mo_span_t *loops,
                              int count) {
    for (int i = 0; i < count; i++) {
        const bool goes_on = ++turns[i] < loops[i].count;
        for (int k = 0; k < MO_OPERANDS; k++)
            at[k] += loops[i].stride[k] * (goes_on ? 1 : 1 - loops[i].count);
        if (goes_on)
            return true;
        turns[i] = 0;
    }
    return false;
}

/* The elements that follow each other on both sides of a simplified nest. */
static inline int64_t mo_nest_common_run(const mo_nest_t *nest) {
    int64_t run = 1;
    for (int i = 0; i < nest->count && nest->spans[i].stride[MO_DST] == run &&
                    nest->spans[i].stride[MO_SRC] == run && (i == 0 || !nest->zeros);
         i++)
        run *= nest->spans[i].count;
    return run;
}

#endif
