/* A loop nest over both tensors: what every layout comes down to. */
#ifndef MO_NEST_NEST_H
#define MO_NEST_NEST_H

#include "kernels/convert.h"

#include <memobj/desc.h>

/* One for each dim, for each block on either operand, and for the bytes of an element.
 */
enum { MO_MAX_LOOPS = MO_MAX_RANK + 2 * MO_MAX_BLOCKS + 1 };

/* The largest block whose tail is written with the data. */
enum { MO_MAX_ZEROS = 64 };

/* Its elements lie at `at` plus any sum of steps along the loops. */
typedef struct {
    int64_t at[MO_OPERANDS];
    int64_t zeros; /* block tail that follows loops[0] in the destination, and is written with it */
    int count;
    mo_nest_loop_t loops[MO_MAX_LOOPS];
} mo_nest_t;

/* Only the loops in use, as most of a nest is spare. */
void mo_nest_copy(mo_nest_t *to, const mo_nest_t *from);

/* Puts the loops in the destination's order, innermost first, and joins those that follow on. */
void mo_nest_simplify(mo_nest_t *nest);

/* Takes a loop out. Past the last there are only loops of one turn. */
mo_nest_loop_t mo_nest_take(mo_nest_t *nest, int index);

/* Narrows a loop to `count` turns from turn `first`. */
void mo_nest_narrow(mo_nest_t *nest, int index, int64_t first, int64_t count);

/* Narrows a simplified nest to one task's part. False if that is nothing. */
bool mo_nest_share(mo_nest_t *nest, int task, int tasks);

/* From elements to bytes, on both operands. */
void mo_nest_scale(mo_nest_t *nest, int64_t element_size);

void mo_nest_swap_sides(mo_nest_t *nest);

/* Steps `at` through some loops, the first fastest. False after the last turn. */
static inline bool mo_advance(int64_t at[MO_OPERANDS], int64_t *turns, const mo_nest_loop_t *loops,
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

/* The elements that follow each other on both operands of a simplified nest. */
static inline int64_t mo_nest_common_run(const mo_nest_t *nest) {
    int64_t run = 1;
    for (int i = 0; i < nest->count && nest->loops[i].stride[MO_DST] == run &&
                    nest->loops[i].stride[MO_SRC] == run && (i == 0 || !nest->zeros);
         i++)
        run *= nest->loops[i].count;
    return run;
}

/* A tile: a part of a box that fits some room, with runs as long as can be on both operands. */

typedef struct {
    mo_nest_t *box;
    int order[2][MO_MAX_LOOPS]; /* each operand's loops, innermost first */
    int64_t take[MO_MAX_LOOPS]; /* the turns of each loop in a tile */
} mo_tile_t;

typedef struct {
    int64_t weight[2]; /* of an element on each operand; the operand with the lighter run grows */
    int64_t room;      /* in elements, with the box's zeros */
    int64_t enough;    /* once both runs weigh this much, half of the room will do */
} mo_tile_limits_t;

/* `box` is simplified. The tile starts as all of it. */
void mo_tile_init(mo_tile_t *tile, mo_nest_t *box);

/* At most two loops are taken in part, beside those of which it takes one turn. */
void mo_tile_fit(mo_tile_t *tile, mo_tile_limits_t limits);

/* The elements that follow each other, either way, on one operand of the tile. */
int64_t mo_tile_dense_run(const mo_tile_t *tile, int operand);

/* The turns of a loop that one operand stores. */
static inline int64_t mo_tile_stored(const mo_tile_t *tile, int index, int operand) {
    return tile->take[index] + (index == 0 && operand == MO_DST ? tile->box->zeros : 0);
}

/* Loop nests over 4-bit elements, whose bytes hold two each. */

/* For a 4-bit operand of a simplified nest: whether it has both halves of each of its bytes. */
bool mo_nest_has_whole_bytes(const mo_nest_t *nest, int operand);

/* Turns a nest of nibbles into one of bytes, if all stay in their pairs. */
bool mo_nest_pair_nibbles(mo_nest_t *nest);

/* A loop that a device's operand of the tile must take in even and odd turns, or -1. Its runs must
 * all start on the same half of a byte, and two that are written together must not share one. */
int mo_tile_find_odd_loop(const mo_tile_t *tile, int operand);

#endif
