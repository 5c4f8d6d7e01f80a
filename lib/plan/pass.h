/* A step that moves bytes: its kernel, and what that is told. */
#ifndef MO_PLAN_PASS_H
#define MO_PLAN_PASS_H

#include "base/text.h"
#include "kernels/chain.h"
#include "kernels/move.h"
#include "nest/nest.h"
#include "plan/job.h"
#include "run/scratch.h"

enum { MO_MAX_TABLE_LOOPS = 9 };

_Static_assert(MO_MAX_OFFSETS < 2 << MO_MAX_TABLE_LOOPS, "each loop at least doubles a side");

/* The loops that a table of offsets is made from when its step runs, innermost first. */
typedef struct {
    int count;
    struct {
        ptrdiff_t count, stride;
        ptrdiff_t last; /* the offset of the last turn, which may overlap the one before */
    } loops[MO_MAX_TABLE_LOOPS + 1];
} mo_side_t;

typedef struct {
    mo_move_kind_t kind;
    mo_move_t move;
    mo_side_t src_side, dst_side;
    mo_shuffle_t shuffle;
    /* Bytes after each run of a copy, or rows after the first loop's of a transposition. */
    ptrdiff_t zeros;
    bool gathers; /* a copy's inner loop makes up one run, element by element */
} mo_move_step_t;

static inline void mo_side_add(mo_side_t *side, int64_t count, int64_t stride, int64_t last) {
    side->loops[side->count].count = (ptrdiff_t)count;
    side->loops[side->count].stride = (ptrdiff_t)stride;
    side->loops[side->count++].last = (ptrdiff_t)last;
}

/* A step: one kernel, and the loops around it that cover a tile. */

enum {
    MO_MAX_TILE_LOOPS = 14,
    MO_DIRECT_TILES =
        4 /* in one that needs no scratch, whose elements have as many bytes or more */
};

_Static_assert(MO_STRETCHED(MO_STRETCHED(MO_TILE_BYTES)) < 2 << MO_MAX_TILE_LOOPS,
               "each loop at least doubles a tile");

typedef struct {
    mo_conversion_t conversion; /* its scales are set when it runs */
    mo_chain_t chain;
    mo_nest_loop_t run, rows;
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
    mo_nest_loop_t loops[MO_MAX_TILE_LOOPS];
} mo_step_t;

/* Each takes the tile's nest, in elements, and uses it up. With a `max_side` of 0 a move needs no
 * tables, and so only copies. */
void mo_step_convert(mo_step_t *step, mo_nest_t *nest, const mo_conversion_t *conversion);
void mo_step_move(mo_step_t *step, mo_nest_t *nest, size_t element_size, bool nontemporal,
                  int64_t max_side);

/* Fitting a transposition to a nest. */

/* `nest` is in bytes, without the `width` of `step->move`. If both sides come to `least` bytes, it
 * sets the step and leaves the other loops in the nest. */
bool mo_fit_transposition(mo_move_step_t *step, mo_nest_t *nest, int64_t least, int64_t max_side);

/* Whether more of a side's lines fall in one set of the first-level cache than it has ways. */
bool mo_is_crowded(const mo_side_t *side);

/* Fitting a shuffle to a nest: for a few planes that lie in turns, for flips, and for short runs.
 */

/* `nest` is in bytes, without the `width` of `step->move` and the `zeros` after it. If a unit needs
 * at most `most_picks` and beats copying, it sets the step and leaves the other loops in the nest.
 */
bool mo_fit_shuffle(mo_move_step_t *step, mo_nest_t *nest, int most_picks, int64_t max_side);

/* A route: which steps the tiles of a box go through. */

typedef struct {
    mo_conversion_t conversion;
    mo_dtype_t moved; /* the type that the layout changes in */
    bool converts_first, moves, converts_last;
    bool only_unpacks; /* the first conversion gives each nibble a byte, and the last does the rest
                        */
    bool copies_in;    /* the tile is first copied to scratch as it lies */
    bool copies_out;   /* the steps end in scratch, and one more copies the tile from there */
    bool direct;       /* the tile is too large for scratch */
    bool nontemporal;  /* the last step writes past the cache */
} mo_route_t;

/* Sets `moved` and the three steps, for `conversion`. The tile is still the whole box. */
void mo_route_choose(mo_route_t *route, const mo_tile_t *tile);

/* The steps of a route, for one shape of tile. */

enum { MO_MAX_STEPS = 3 };

/* Returns how many there are. */
int mo_list_steps(mo_step_t steps[MO_MAX_STEPS], const mo_route_t *route, const mo_tile_t *tile,
                  int64_t max_side);

/* A pass: a loop nest over equal tiles, and the steps that take a tile from source to destination.
 * Between steps a tile lies in scratch that fits the first-level cache. */

typedef enum {
    MO_PREFETCH_NOTHING,
    MO_PREFETCH_ALONG_RUNS,
    MO_PREFETCH_NEXT_TILE
} mo_prefetching_t;

typedef struct {
    int step_count;
    mo_dtype_t dst, src; /* what `tiles` counts in */
    mo_prefetching_t prefetching;
    mo_nest_t tiles;
    mo_step_t steps[MO_MAX_STEPS];
} mo_pass_t;

/* False ends the walk. */
typedef bool (*mo_pass_visitor_t)(const mo_pass_t *pass, void *context);

/* Plans one box. What is left over from whole tiles gets passes of its own. */
bool mo_visit_passes(const mo_job_t *job, mo_nest_t *box, mo_room_t room, mo_pass_visitor_t visit,
                     void *context);

/* Only the steps in use. */
void mo_pass_copy(mo_pass_t *to, const mo_pass_t *from);

/* A pass in words. */

void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text);

#endif
