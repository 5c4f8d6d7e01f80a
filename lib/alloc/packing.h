/* The packing problem, and the ways of solving it. All of it is pure, and uses no floating point,
 * so that plans are the same on every machine. */
#ifndef MO_ALLOC_PACKING_H
#define MO_ALLOC_PACKING_H

#include "base/error.h"

#include <memobj/arena.h>

enum { MO_NOT_FIXED = -1 };

/* A buffer in sections `first` up to `end`. A section is a largest set of buffers alive together.
 */
typedef struct {
    int first, end;
    int index;
    int64_t lower, upper; /* its steps */
    int64_t size;         /* rounded up to what divides every offset */
    int64_t unrounded;    /* what it adds to the plan's size when it is on top */
    int64_t alignment;
    int64_t fixed;   /* its offset, or MO_NOT_FIXED */
    int64_t busiest; /* the most that is alive at once during its life */
} mo_item_t;

typedef struct {
    int count, sections;
    mo_item_t *items;   /* for free */
    int64_t peak;       /* of the unrounded sizes */
    int64_t floor;      /* no packing of the rounded items is lower */
    int64_t fixed_top;  /* of the fixed items */
    int64_t grain;      /* divides every offset of a canonical packing */
    int64_t most_spare; /* the most that rounding adds to an item */
} mo_problem_t;

/* Work is counted in ticks, each about one visit to an array's entry. */
typedef struct {
    int64_t ticks;
    uint64_t random;
} mo_effort_t;

/* Of the items that take room. Their sizes and alignments are final, and `fixed` may be NULL. */
mo_status_t mo_problem_init(mo_problem_t *problem, const mo_arena_item_t *items,
                            const uint64_t *fixed, int count, mo_effort_t *effort);

static inline int64_t mo_item_align(const mo_item_t *item, int64_t offset) {
    const int64_t alignment = item->alignment, past = offset + alignment - 1;
    return alignment & (alignment - 1) ? past - past % alignment : past & -alignment;
}

/* From 0 up to `limit`, which is below 2^31. */
static inline int mo_draw(mo_effort_t *effort, int limit) {
    effort->random = effort->random * UINT64_C(6364136223846793005) + 1;
    return (int)((effort->random >> 32) * (uint64_t)limit >> 32);
}

/* An index with what it is sorted by: the largest key comes first, and then the lowest index. */
typedef struct {
    int64_t key, tie;
    int index;
} mo_ranked_t;

void mo_rank(mo_ranked_t *entries, int count, mo_effort_t *effort);

/* Puts each item, in the given order, at the lowest offset that is free for its lifetime. Fixed
 * ones come first, and are refused if they overlap. Where many are alive at once it is quadratic,
 * so it leaves `*done` false as soon as it sees that the ticks would pass `deadline`. */
mo_status_t mo_pack_first_fit(const mo_problem_t *problem, const mo_ranked_t *order,
                              int64_t deadline, int64_t *offsets, bool *done, mo_effort_t *effort);

/* These two are near linear. They pack the free items as if there were no fixed ones. */
mo_status_t mo_pack_by_skyline(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort);
mo_status_t mo_pack_by_sweep(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort);

/* Mends either's packing, in near linear time. `order` is by its offsets, the lowest first. */
mo_status_t mo_settle_around_fixed(const mo_problem_t *problem, const mo_ranked_t *order,
                                   int64_t *offsets, mo_effort_t *effort);

/* A smaller problem, in which items that fit together are one. A packing of it is one of the
 * original, but it may have none where that has, so each call draws other joins. */
typedef struct {
    mo_problem_t problem;
    int *part_of;    /* for each original item, its item here */
    int64_t *within; /* and its offset in that */
} mo_joined_t;

/* Free `*joined` whether or not it succeeds. */
mo_status_t mo_join_items(mo_joined_t *joined, const mo_problem_t *original, mo_effort_t *effort);
void mo_joined_free(const mo_joined_t *joined);

typedef struct mo_search mo_search_t;
typedef enum { MO_SEARCH_FOUND, MO_SEARCH_IMPOSSIBLE, MO_SEARCH_GAVE_UP } mo_outcome_t;

/* Its undo log, and the time of a descent, grow with the square of the items. */
enum { MO_MAX_SEARCHED = 1500 };

mo_status_t mo_search_create(mo_search_t **out, const mo_problem_t *problem);
void mo_search_destroy(mo_search_t *search);

typedef struct {
    int64_t capacity;
    int64_t spare;               /* how far the rounding of an item on top may reach past it */
    int64_t dead_ends, deadline; /* it gives up after so many, or when the ticks reach this */
} mo_goal_t;

/* One randomised depth-first search. What it learns about the hard sections guides later runs. */
mo_outcome_t mo_search_run(mo_search_t *search, mo_goal_t goal, int64_t *offsets,
                           mo_effort_t *effort);

#endif
