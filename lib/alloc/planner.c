#include "alloc/planner.h"

#include "base/checked.h"
#include "base/fpmode.h"

#include <stdlib.h>
#include <string.h>

enum { TICKS_IN_STEP = 1000, DEFAULT_STEPS = 3000000, FULL_EFFORT_FROM = 100, DEAD_ENDS = 40 };

typedef struct {
    mo_problem_t problem;
    const mo_arena_options_t *options;
    mo_effort_t effort;
    int64_t deadline;
    int64_t grain;      /* divides every offset of a canonical packing */
    int64_t most_spare; /* the most that rounding adds to a piece */
    int64_t floor;      /* no packing of the rounded pieces is lower */
    int64_t height;     /* of the best so far, with rounded pieces */
    int64_t size;       /* the same, without the rounding on top */
    int *item_of;       /* for each piece */
    int *best_order;
    int64_t *loads; /* a tree of maxima, whose second half is the sections */
    int64_t *best, *trial;
    mo_ranked_t *order;
} planner_t;

static int compare_ranks(const void *left, const void *right) {
    const mo_ranked_t *a = left, *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    if (a->tie != b->tie)
        return a->tie > b->tie ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void rank(mo_ranked_t *entries, int count, mo_effort_t *effort) {
    qsort(entries, (size_t)count, sizeof *entries, compare_ranks);
    effort->ticks += 150 * (int64_t)count;
}

static int64_t busiest_load(const planner_t *planner, const mo_piece_t *piece) {
    int64_t load = 0;
    int first = piece->first + planner->problem.sections,
        end = piece->end + planner->problem.sections;
    for (; first < end; first = (first + 1) / 2, end /= 2) {
        if (first % 2)
            load = MO_MAX(load, planner->loads[first]);
        if (end % 2)
            load = MO_MAX(load, planner->loads[end - 1]);
    }
    return load;
}

/* Sweeps through time; a section ends wherever a death follows a birth. Returns the peak of the
 * unrounded sizes. */
static int64_t find_sections(planner_t *planner, const mo_arena_item_t *items) {
    mo_problem_t *problem = &planner->problem;
    mo_ranked_t *events = planner->order;
    for (int i = 0; i < problem->count; i++) {
        events[i] = (mo_ranked_t){~items[planner->item_of[i]].lower, false, i};
        events[problem->count + i] = (mo_ranked_t){~items[planner->item_of[i]].upper, true, i};
    }
    rank(events, 2 * problem->count, &planner->effort);
    int64_t load = 0, unrounded = 0, peak = 0;
    for (int e = 0; e < 2 * problem->count; e++) {
        mo_piece_t *piece = &problem->pieces[events[e].index];
        const bool dies = events[e].tie;
        if (dies && !events[e - 1].tie)
            planner->loads[problem->sections++] = load;
        *(dies ? &piece->end : &piece->first) = problem->sections;
        load += dies ? -piece->size : piece->size;
        unrounded += dies ? -piece->unrounded : piece->unrounded;
        planner->floor = MO_MAX(planner->floor, load);
        peak = MO_MAX(peak, unrounded);
    }
    int64_t *loads = planner->loads;
    memcpy(loads + problem->sections, loads, (size_t)problem->sections * sizeof *loads);
    for (ptrdiff_t node = problem->sections - 1; node > 0; node--)
        loads[node] = MO_MAX(loads[2 * node], loads[2 * node + 1]);
    for (int i = 0; i < problem->count; i++)
        problem->pieces[i].busiest = busiest_load(planner, &problem->pieces[i]);
    return peak;
}

static bool takes_room(const mo_arena_item_t *item) {
    return item->size && item->lower < item->upper;
}

static void list_pieces(planner_t *planner, const mo_arena_item_t *items, int count) {
    mo_problem_t *problem = &planner->problem;
    int64_t least = INT64_MAX;
    for (int i = 0; i < count; i++)
        if (takes_room(&items[i]))
            least = MO_MIN(least, (int64_t)items[i].alignment);
    for (int i = 0; i < count; i++) {
        if (!takes_room(&items[i]))
            continue;
        const int64_t size = (int64_t)items[i].size, alignment = (int64_t)items[i].alignment;
        const mo_piece_t piece = {0, 0, mo_ceil_div(size, least) * least, size, alignment, 0};
        planner->grain = mo_gcd(planner->grain, piece.size);
        if (alignment > least)
            planner->grain = mo_gcd(planner->grain, alignment);
        planner->most_spare = MO_MAX(planner->most_spare, piece.size - size);
        planner->item_of[problem->count] = i;
        problem->pieces[problem->count++] = piece;
    }
}

/* An equal trial is kept too, to get off a plateau. */
static bool keep_if_best(planner_t *planner) {
    int64_t height = 0, size = 0;
    for (int i = 0; i < planner->problem.count; i++) {
        height = MO_MAX(height, planner->trial[i] + planner->problem.pieces[i].size);
        size = MO_MAX(size, planner->trial[i] + planner->problem.pieces[i].unrounded);
    }
    if (size <= planner->size) {
        memcpy(planner->best, planner->trial, (size_t)planner->problem.count * sizeof(int64_t));
        planner->height = height;
        planner->size = size;
    }
    return size == planner->size;
}

/* The division is inexact, which the caller may have set to trap. */
static double share_spent(const planner_t *planner) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    const volatile double share = (double)planner->effort.ticks / (double)planner->deadline;
    mo_fpmode_leave(&mode);
    return share;
}

static bool goes_on(planner_t *planner, int64_t deadline) {
    const mo_arena_options_t *options = planner->options;
    const bool done = options->capacity ? (uint64_t)planner->size <= options->capacity
                                        : planner->height <= planner->floor;
    if (done || planner->effort.ticks >= deadline)
        return false;
    if (options->progress)
        options->progress(share_spent(planner), (uint64_t)planner->size, options->context);
    return true;
}

static mo_status_t fit_in_order(planner_t *planner) {
    rank(planner->order, planner->problem.count, &planner->effort);
    MO_TRY(mo_pack_first_fit(&planner->problem, planner->order, planner->trial, &planner->effort));
    for (int i = 0, kept = keep_if_best(planner); kept && i < planner->problem.count; i++)
        planner->best_order[i] = planner->order[i].index;
    return MO_OK;
}

typedef enum { BY_SIZE, BY_LOAD, BY_ROUGH_LOAD, BY_LENGTH, BY_AREA, TASTES } taste_t;

static mo_status_t fit_to_taste(planner_t *planner, taste_t taste) {
    for (int i = 0; i < planner->problem.count; i++) {
        const mo_piece_t *piece = &planner->problem.pieces[i];
        const int64_t length = piece->end - piece->first;
        const int64_t slack = planner->floor - piece->busiest;
        const int64_t keys[TASTES] = {
            piece->size, -slack, -slack / (planner->floor / 8 + 1), length,
            (piece->size / (planner->floor / INT32_MAX + 1) + 1) * length};
        planner->order[i] = (mo_ranked_t){keys[taste], taste == BY_SIZE ? length : piece->size, i};
    }
    return fit_in_order(planner);
}

/* Pieces that stick out move up in the order, again and again. Orders that do worse are dropped. */
static mo_status_t promote_stragglers(planner_t *planner, int64_t deadline) {
    const int count = planner->problem.count;
    while (goes_on(planner, deadline)) {
        const int64_t gap = planner->height - planner->floor;
        const int64_t target = planner->height - 1 - (gap >> mo_draw(&planner->effort, 4));
        const int one_in = 1 << mo_draw(&planner->effort, 4);
        for (int i = 0; i < count; i++) {
            const int index = planner->best_order[i];
            const bool moves =
                planner->best[index] + planner->problem.pieces[index].size > target &&
                mo_draw(&planner->effort, one_in) == 0;
            planner->order[i] =
                (mo_ranked_t){-(moves ? mo_draw(&planner->effort, i + 1) : i), moves, index};
        }
        MO_TRY(fit_in_order(planner));
    }
    return MO_OK;
}

/* 1, 1, 2, 1, 1, 2, 4, ...: restarts within a constant factor of the best schedule (Luby et al.).
 */
static int64_t luby(int64_t turn) {
    int64_t length = 1;
    while (length < turn)
        length = 2 * length + 1;
    return turn == length ? (length + 1) / 2 : luby(turn - length / 2);
}

/* With no capacity to aim for, targets take turns: a tight one prunes best, and a loose one is met
 * most often. */
static mo_goal_t next_goal(const planner_t *planner, int64_t turn) {
    const int64_t dead_ends = DEAD_ENDS * luby(turn / 3 + 1);
    if (planner->options->capacity)
        return (mo_goal_t){(int64_t)planner->options->capacity, planner->most_spare, dead_ends,
                           planner->deadline};
    const int64_t gap = (planner->height - planner->floor) / planner->grain - 1;
    const int64_t above[] = {0, gap / 2, gap - gap / 8};
    return (mo_goal_t){planner->floor + above[turn % 3] * planner->grain, 0, dead_ends,
                       planner->deadline};
}

static mo_status_t search(planner_t *planner) {
    mo_search_t *state = NULL;
    MO_TRY(mo_search_create(&state, &planner->problem));
    for (int64_t turn = 0; goes_on(planner, planner->deadline); turn++) {
        const mo_goal_t goal = next_goal(planner, turn);
        const mo_outcome_t outcome = mo_search_run(state, goal, planner->trial, &planner->effort);
        if (outcome == MO_SEARCH_FOUND)
            keep_if_best(planner);
        else if (outcome == MO_SEARCH_IMPOSSIBLE && planner->options->capacity)
            break;
        else if (outcome == MO_SEARCH_IMPOSSIBLE)
            planner->floor = goal.capacity + planner->grain;
    }
    mo_search_destroy(state);
    return MO_OK;
}

static mo_status_t improve(planner_t *planner) {
    const int64_t count = MO_MIN(planner->problem.count, FULL_EFFORT_FROM);
    const uint64_t given = MO_MIN(planner->options->effort, INT64_MAX / TICKS_IN_STEP);
    planner->deadline = TICKS_IN_STEP * (given ? (int64_t)given
                                               : DEFAULT_STEPS / FULL_EFFORT_FROM * count * count /
                                                     FULL_EFFORT_FROM);
    MO_TRY(fit_to_taste(planner, BY_SIZE));
    for (taste_t taste = BY_LOAD; taste < TASTES && goes_on(planner, planner->deadline); taste++)
        MO_TRY(fit_to_taste(planner, taste));
    const bool searches = planner->problem.count <= MO_MAX_SEARCHED;
    MO_TRY(promote_stragglers(planner, searches ? planner->deadline / 20 : planner->deadline));
    return searches && goes_on(planner, planner->deadline) ? search(planner) : MO_OK;
}

mo_status_t mo_pack(const mo_arena_item_t *items, int count, const mo_arena_options_t *options,
                    uint64_t *offsets, uint64_t *lower_bound) {
    const size_t room = (size_t)count + 1;
    planner_t planner = {.options = options, .height = INT64_MAX, .size = INT64_MAX};
    planner.problem.pieces = malloc(room * sizeof(mo_piece_t));
    planner.item_of = calloc(2 * room, sizeof(int));
    planner.best = calloc(4 * room, sizeof(int64_t));
    planner.order = malloc(2 * room * sizeof(mo_ranked_t));
    mo_status_t status = MO_OK;
    if (planner.problem.pieces && planner.item_of && planner.best && planner.order) {
        planner.trial = planner.best + room;
        planner.loads = planner.trial + room;
        planner.best_order = planner.item_of + room;
        list_pieces(&planner, items, count);
        *lower_bound = (uint64_t)find_sections(&planner, items);
        if (planner.problem.count && (!options->capacity || *lower_bound <= options->capacity))
            status = improve(&planner);
        for (int i = 0; i < planner.problem.count; i++)
            offsets[planner.item_of[i]] = (uint64_t)planner.best[i];
    } else {
        status = MO_NO_MEMORY_FOR("the planner");
    }
    free(planner.problem.pieces);
    free(planner.item_of);
    free(planner.best);
    free(planner.order);
    return status;
}
