/* Loop nests. Whatever the layouts, any work comes down to a few nests of plain loops, so
 * padding, reorders and device launches are all built on what is declared here. */
#ifndef MO_NEST_NEST_H
#define MO_NEST_NEST_H

#include "base/error.h"

#include <memobj/desc.h>

/* The operands are the arrays that a nest steps through together. */
enum { MO_DST, MO_SRC, MO_SCALE, MO_OPERANDS };

/* Each turn of a loop moves every operand on by its stride. An unused operand has strides of 0. */
typedef struct {
    int64_t count, stride[MO_OPERANDS];
} mo_nest_loop_t;

/* A nest may need a loop for each dim, for each block of two layouts, and for an element's bytes.
 */
enum { MO_MAX_LOOPS = MO_MAX_RANK + 2 * MO_MAX_BLOCKS + 1 };

/* Only a block of up to this size has its tail written as a nest's zeros. */
enum { MO_MAX_ZEROS = 64 };

typedef struct {
    int64_t at[MO_OPERANDS]; /* each operand's offset in the first turn of every loop */
    /* The destination has this many elements of block tail after the last turn of loops[0]. They
     * are written with the data, which saves a second visit to the same cache lines. */
    int64_t zeros;
    int count;
    mo_nest_loop_t loops[MO_MAX_LOOPS]; /* the innermost first */
} mo_nest_t;

/* Copies only the loops in use, as most of a nest is spare. */
void mo_nest_copy(mo_nest_t *to, const mo_nest_t *from);

/* Sorts the loops into the destination's order, drops those of one turn, and joins those that
 * follow on from each other. With zeros, loops[0] stays as it is. */
void mo_nest_simplify(mo_nest_t *nest);

/* Takes a loop out of the nest. Past the last loop, this gives a loop of one turn. */
mo_nest_loop_t mo_nest_take(mo_nest_t *nest, int index);

/* Adds a new innermost loop. */
void mo_nest_push_inner(mo_nest_t *nest, mo_nest_loop_t loop);

/* Narrows a loop to `count` turns, starting at turn `first`. */
void mo_nest_narrow(mo_nest_t *nest, int index, int64_t first, int64_t count);

/* Turns the offsets and strides from elements into bytes, and drops those of the scales. */
void mo_nest_to_bytes(mo_nest_t *nest, int64_t element_size);

/* Makes one element of each `count` that are neighbours along loops[0] in both tensors. */
void mo_nest_join_elements(mo_nest_t *nest, int64_t count);

/* The elements that follow each other in both the destination and the source. */
static inline int64_t mo_nest_common_run(const mo_nest_t *nest) {
    int64_t run = 1;
    for (int i = 0; i < nest->count && nest->loops[i].stride[MO_DST] == run &&
                    nest->loops[i].stride[MO_SRC] == run && (i == 0 || !nest->zeros);
         i++)
        run *= nest->loops[i].count;
    return run;
}

/* Starts some loops for mo_advance. The stores are volatile so that they do not become a call to
 * memset, which would take longer than most nests of a small call. */
static inline void mo_clear_turns(int64_t *turns, int count) {
    for (int i = 0; i < count; i++)
        ((volatile int64_t *)turns)[i] = 0;
}

/* Steps `at` to the next turn of some loops, whose turns so far are in `turns`. Returns false after
 * the last turn. */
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

/* Sets `at` and `turns` to the nest's turn number `index`, counting with the first loop fastest. */
void mo_nest_seek(const mo_nest_t *nest, int64_t index, int64_t at[MO_OPERANDS], int64_t *turns);

/* 4-bit elements lie two to a byte. These calls take simplified nests that count in them. */

/* Whether the operand has both halves of every byte that it touches. */
bool mo_nest_has_whole_bytes(const mo_nest_t *nest, int operand);

/* Turns the nest into one of bytes, if both tensors have whole bytes. Returns whether it did. */
bool mo_nest_pair_nibbles(mo_nest_t *nest);

/* Gives the next of the parts that result from splitting loops into their even and odd turns. In a
 * part, all runs of an operand start on the same half of a byte, and no two runs of the destination
 * share a byte. `operands` has a bit for each operand of 4 bits. `*progress` starts at 0. Returns
 * false when there are no more parts. */
bool mo_nest_next_even_part(mo_nest_t *part, const mo_nest_t *whole, unsigned operands,
                            uint64_t *progress);

/* Fills. A fill is a nest over the destination's bytes, all of which hold one pattern. */

enum { MO_PATTERN_SIZE = 16, MO_FILL_KERNEL_LOOPS = 3 };

typedef struct {
    uint8_t pattern[MO_PATTERN_SIZE]; /* it repeats from the start of each run */
    uint8_t mask;                     /* 0xFF, or the half of each byte that is meant */
    /* loops[0] is the run. Loops of one turn make up at least the three that a kernel covers. */
    mo_nest_t bytes;
} mo_fill_nest_t;

/* Descriptors keep their fills end to end, each without its unused loops. */
static inline size_t mo_fill_size(const mo_fill_nest_t *fill) {
    return offsetof(mo_fill_nest_t, bytes.loops) +
           (size_t)fill->bytes.count * sizeof(mo_nest_loop_t);
}

/* Boxes. A box is a nest over a part of a range of indices, in which every operand is linear. */

/* A position on a dim is a mixed-radix number: the outer step, then one digit for each block. */
typedef struct {
    int64_t extent, stride;
    int64_t weight; /* the positions that one step of this digit covers */
} mo_digit_t;

/* The digits of all dims. Each dim's start at `first`, outermost first, and end with weight 1. */
typedef struct {
    mo_digit_t all[MO_MAX_RANK + MO_MAX_BLOCKS];
    uint8_t first[MO_MAX_RANK + 1];
} mo_digits_t;

typedef struct {
    int rank;
    const int64_t *dims; /* how many indices the range has on each dim; none is 0 */
    struct {
        const mo_digits_t *digits; /* NULL for an unused operand */
        const int64_t *first;      /* on each dim, the position of the range's first index */
        int64_t origin;            /* the offset of position 0, ..., 0 */
    } operands[MO_OPERANDS];
    int zeros_dim; /* the boxes that end this dim get `zeros`, which may be 0 */
    int64_t zeros;
} mo_index_range_t;

/* The box is simplified, and the visitor may change it. Any status but MO_OK ends the walk. */
typedef mo_status_t (*mo_box_visitor_t)(mo_nest_t *box, void *context);

mo_status_t mo_visit_boxes(const mo_index_range_t *range, mo_box_visitor_t visit, void *context);

/* Tiles. A tile is a part of a box that fits a buffer, a cache or one thread's turn. */

typedef struct {
    mo_nest_t *box;
    int order[2]
             [MO_MAX_LOOPS]; /* for the destination and the source, their loops, innermost first */
    int64_t take[MO_MAX_LOOPS];  /* how many turns of each loop a tile has */
    int16_t grain[MO_MAX_LOOPS]; /* a power of two that each take must be a multiple of */
} mo_tile_t;

typedef struct {
    /* What an element weighs in the destination and in the source. The tile grows along the
     * tensor whose run weighs less, and never along one with a weight of 0. */
    int64_t weight[2];
    int64_t room;   /* the most elements in a tile, counting the box's zeros */
    int64_t enough; /* once both runs weigh this much, half of the room will do */
} mo_tile_limits_t;

/* The tile starts as the whole box, whose loops are in the destination's order. Its grains are 1.
 */
void mo_tile_init(mo_tile_t *tile, mo_nest_t *box);

/* Shrinks the tile to its limits, with runs as long as can be in both tensors. Each take is then a
 * whole loop or a power of two, and at most two loops give more than one turn but not all. */
void mo_tile_fit(mo_tile_t *tile, mo_tile_limits_t limits);

/* How many tiles cover the box. Those at the end of a loop may be smaller than the rest. */
int64_t mo_tile_count(const mo_tile_t *tile);

/* Sets `part` to one of those tiles, numbered in the destination's order. */
void mo_tile_select(mo_nest_t *part, const mo_tile_t *tile, int64_t index);

/* The elements of a tile that follow each other in one tensor, forwards or backwards. */
int64_t mo_tile_dense_run(const mo_tile_t *tile, int operand);

/* The turns of a loop that one tensor stores, which in the destination include the zeros. */
static inline int64_t mo_tile_stored(const mo_tile_t *tile, int index, int operand) {
    return tile->take[index] + (index == 0 && operand == MO_DST ? tile->box->zeros : 0);
}

/* Threads share any work by its tiles. A task gets tiles `first` up to `end`. */
typedef struct {
    int64_t first, end;
} mo_share_t;

mo_share_t mo_share_of(int64_t tiles, int task, int tasks);

#endif
