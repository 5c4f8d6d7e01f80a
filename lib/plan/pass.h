/* Passes: what a plan for the host is made of.
 *
 * A pass is a loop nest over equal tiles, and the steps that take one tile from the source to the
 * destination. A step is a kernel with the loops around it. Between steps, the tile lies in scratch
 * that fits the first-level cache. */
#ifndef MO_PLAN_PASS_H
#define MO_PLAN_PASS_H

#include "base/text.h"
#include "kernels/convert_rows.h"
#include "kernels/move.h"
#include "plan/plan.h"

enum {
    MO_TILE_BYTES = 16 << 10,
    MO_STRETCH = 4,       /* a tile may grow by one part in this many, on each of two loops */
    MO_MAX_OFFSETS = 640, /* the most entries in one of a move's tables */
    MO_MAX_TABLE_LOOPS = 10,
    MO_MAX_TILE_LOOPS = 14,
    MO_MAX_STEPS = 4
};

#define MO_STRETCHED(size) ((size) + (size) / MO_STRETCH)

_Static_assert(MO_MAX_OFFSETS < 1 << MO_MAX_TABLE_LOOPS, "each loop at least doubles a table");
_Static_assert(MO_STRETCHED(MO_STRETCHED(MO_TILE_BYTES)) < 2 << MO_MAX_TILE_LOOPS,
               "each loop at least doubles a tile");
_Static_assert(MO_TILE_BYTES >= MO_MAX_ZEROS * MO_MAX_ELEMENT_SIZE &&
                   MO_MAX_OFFSETS >= MO_STRETCHED(MO_MAX_ZEROS),
               "a tile and a table each hold a block with its tail");

/* The loops that one operand's table of offsets is made from when its step runs. */
typedef struct {
    int count;
    struct {
        ptrdiff_t count, stride;
        ptrdiff_t last; /* the offset of the last turn, which may overlap the one before */
    } loops[MO_MAX_TABLE_LOOPS];
} mo_table_loops_t;

/* A step that moves bytes. Its offsets and strides are in bytes. */
typedef struct {
    mo_move_kind_t kind;
    mo_move_t move;
    mo_table_loops_t tables[2]; /* by operand, for a transposition or a shuffle */
    mo_shuffle_t shuffle;
    /* The block tail to write. For a copy it is bytes after each run. For a transposition it is
     * rows after those of the source table's first loop. */
    ptrdiff_t zeros;
    bool gathers; /* a copy's inner loop makes up one run of the destination, element by element */
} mo_move_step_t;

/* A step that converts rows. Its offsets and strides are in elements. */
typedef struct {
    mo_row_work_t work;
    /* Scales that change too often to be used where they lie are first spread into scratch, by
     * these loops and from this offset on. The step's own strides then count in that list. */
    int spread_count;
    int64_t spread_at;
    mo_nest_loop_t spread[MO_MAX_TILE_LOOPS];
} mo_convert_step_t;

typedef struct {
    bool converts;
    union {
        mo_move_step_t moving;
        mo_convert_step_t converting;
    };
    int64_t at[MO_OPERANDS];
    int loop_count;
    mo_nest_loop_t loops[MO_MAX_TILE_LOOPS]; /* around the kernel */
} mo_step_t;

typedef enum {
    MO_PREFETCH_NOTHING,
    MO_PREFETCH_ALONG_RUNS,
    MO_PREFETCH_NEXT_TILE,
    MO_PREFETCH_NEXT_DST /* only where the next tile goes */
} mo_prefetching_t;

typedef struct {
    size_t size;         /* the bytes of this struct that are in use */
    mo_dtype_t dst, src; /* the types that the offsets of `tiles` count in */
    mo_prefetching_t prefetching;
    /* Threads share a pass by ranges of its tiles. Passes that store half bytes all go to the same
     * thread, because a neighbouring tile or pass stores the other halves. */
    int64_t tile_count;
    bool splits_bytes;
    mo_array_t arrays[2]; /* by operand */
    bool is_one_call;     /* one call of one kernel does it all, with no scratch */
    mo_nest_t tiles;
    int step_count;
    mo_step_t steps[MO_MAX_STEPS];
} mo_pass_t;

/* Says what the steps do, as in "convert f32 to s8, transpose 16x144". */
void mo_pass_describe(const mo_pass_t *pass, mo_text_t *text);

/* The rest is for the planner itself, from the outside in. */

/* Every tile takes the same route, less the stages that it has no need of:
 *
 *     load, convert, move, convert, store
 *
 * Codecs need long dense runs. So a tensor whose runs are short is loaded into scratch, or stored
 * from it, as is one of nibbles or of a block type, which a move cannot take. The conversion comes
 * either before the move or after it. */
typedef struct {
    mo_conversion_t conversion;
    bool is_one_step, moves;    /* both are for the box as a whole */
    bool copies_in, copies_out; /* a copy loads, or stores, even where the runs are long */
    bool direct;      /* the tile is too large for scratch, so neither copy may be added */
    bool nontemporal; /* the last step writes past the cache */
} mo_route_t;

/* The tile is still the whole box. */
mo_route_t mo_choose_route(const mo_conversion_t *conversion, const mo_tile_t *tile);

/* Sets the pass's steps for a tile of its final shape. */
void mo_list_steps(mo_pass_t *pass, const mo_route_t *route, const mo_tile_t *tile);

/* Whether codecs can use the scales of a simplified nest where they lie, in calls that pay. */
bool mo_scales_suit_codecs(const mo_nest_t *nest);

/* Each picks the kernel for a tile's nest, which is in elements, and uses the nest up. A move that
 * must be a copy needs no tables. */
void mo_step_convert(mo_step_t *step, mo_nest_t *nest, const mo_conversion_t *conversion);
void mo_step_move(mo_step_t *step, mo_nest_t *nest, size_t element_size, bool nontemporal,
                  bool must_copy);

/* Makes the step a shuffle, if one with at most `most_picks` pairs of lanes beats copying. The nest
 * is in bytes, without the run of `step->move.width`, and keeps the loops that are left. */
bool mo_fit_shuffle(mo_move_step_t *step, mo_nest_t *nest, int most_picks);

/* Whether more of a table's lines fall in one set of the first-level cache than the set has ways.
 */
bool mo_is_crowded(const mo_move_step_t *step, int operand);

static inline void mo_add_table_loop(mo_move_step_t *step, int operand, int64_t count,
                                     int64_t stride, int64_t last) {
    mo_table_loops_t *table = &step->tables[operand];
    table->loops[table->count].count = (ptrdiff_t)count;
    table->loops[table->count].stride = (ptrdiff_t)stride;
    table->loops[table->count++].last = (ptrdiff_t)last;
}

#endif
