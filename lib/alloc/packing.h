/* The packing problem, and the ways of solving it. All of it is pure, and uses no floating point,
 * so that plans are the same on every machine. */
#ifndef MO_ALLOC_PACKING_H
#define MO_ALLOC_PACKING_H

#include "base/error.h"

#include <memobj/arena.h>

enum { MO_NOT_FIXED = -1 };

/* An item to pack, which is alive in sections `first` up to `end`. A section is a largest set of
 * items that are alive together. */
typedef struct {
    int first, end;
    /* The item's position among those that the caller gave. */
    int index;
    int64_t lower, upper; /* The item is alive from step `lower` up to step `upper`. */
    int64_t size;         /* The size is rounded up to what divides every offset. */
    int64_t unrounded;    /* This is what the item adds to the plan's size when it lies on top. */
    int64_t alignment;
    int64_t fixed;   /* The offset that the caller chose, or MO_NOT_FIXED. */
    int64_t busiest; /* The most bytes that are alive at once during the item's life. */
} mo_item_t;

typedef struct {
    int count, sections;
    mo_item_t *items;   /* The problem's owner frees this array. */
    int64_t peak;       /* The most bytes that are alive at once, by unrounded sizes. */
    int64_t floor;      /* No packing of the rounded items is lower than this. */
    int64_t fixed_top;  /* The highest end of any fixed item. */
    int64_t grain;      /* This divides every offset of a canonical packing. */
    int64_t most_spare; /* The most bytes that rounding adds to any item. */
} mo_problem_t;

/* Work is counted in ticks, each about one visit to an array's entry. */
typedef struct {
    int64_t ticks;
    uint64_t random;
} mo_effort_t;

/* Makes a problem of those items that take room. Their sizes and alignments are final, and `fixed`
 * may be NULL. */
mo_status_t mo_problem_init(mo_problem_t *problem, const mo_arena_item_t *given,
                            const uint64_t *fixed, int count, mo_effort_t *effort);

static inline int64_t mo_item_align(const mo_item_t *item, int64_t offset) {
    const int64_t alignment = item->alignment, past = offset + alignment - 1;
    return alignment & (alignment - 1) ? past - past % alignment : past & -alignment;
}

/* Draws a random number from 0 up to `limit`, which is below 2^31. */
static inline int mo_draw(mo_effort_t *effort, int limit) {
    effort->random = effort->random * UINT64_C(6364136223846793005) + 1;
    return (int)((effort->random >> 32) * (uint64_t)limit >> 32);
}

/* An index with its sort keys. The largest `key` comes first, then the largest `tie`, and then the
 * lowest index. */
typedef struct {
    int64_t key, tie;
    int index;
} mo_ranked_t;

void mo_rank(mo_ranked_t *entries, int count, mo_effort_t *effort);

/* Puts each item, in the given order, at the lowest offset that is free for its lifetime. Fixed
 * items come first, and are refused if they overlap. The time is quadratic where many items are
 * alive at once, so the call leaves `*done` false as soon as it sees that the ticks would pass
 * `deadline`. */
mo_status_t mo_pack_first_fit(const mo_problem_t *problem, const mo_ranked_t *order,
                              int64_t deadline, int64_t *offsets, bool *done, mo_effort_t *effort);

/* These two take nearly linear time. They pack the free items as if there were no fixed ones. */
mo_status_t mo_pack_by_skyline(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort);
mo_status_t mo_pack_by_sweep(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort);

/* Moves the free items of such a packing out of the way of the fixed ones, in nearly linear time.
 * `order` sorts the items by their offsets in that packing, the lowest first. */
mo_status_t mo_settle_around_fixed(const mo_problem_t *problem, const mo_ranked_t *order,
                                   int64_t *offsets, mo_effort_t *effort);

/* A smaller problem, in which items that fit together are joined into one. Any packing of it also
 * packs the original. It may have no packing where the original has one, so each call draws other
 * joins. */
typedef struct {
    mo_problem_t problem;
    int *part_of;    /* For each original item, the joined item that it is a part of. */
    int64_t *within; /* For each original item, its offset in that joined item. */
} mo_joined_t;

/* The caller frees `*joined` whether or not this succeeds. */
mo_status_t mo_join_items(mo_joined_t *joined, const mo_problem_t *original, mo_effort_t *effort);
void mo_joined_free(const mo_joined_t *joined);

typedef struct mo_search mo_search_t;
typedef enum { MO_SEARCH_FOUND, MO_SEARCH_IMPOSSIBLE, MO_SEARCH_GAVE_UP } mo_outcome_t;

/* The search's undo log, and the time of one descent, grow with the square of the number of
 * items. */
enum { MO_MAX_SEARCHED = 1500 };

mo_status_t mo_search_create(mo_search_t **out, const mo_problem_t *problem);
void mo_search_destroy(mo_search_t *search);

typedef struct {
    int64_t capacity;
    int64_t spare; /* The rounding of an item on top may reach this far past the capacity. */
    /* A run gives up after this many dead ends, or when the ticks reach the deadline. */
    int64_t dead_ends, deadline;
} mo_goal_t;

/* Runs one randomised depth-first search. What a run learns about hard sections guides later
 * runs. */
mo_outcome_t mo_search_run(mo_search_t *search, mo_goal_t goal, int64_t *offsets,
                           mo_effort_t *effort);

#endif
