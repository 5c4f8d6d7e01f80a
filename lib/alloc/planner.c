#include "alloc/planner.h"

#include "base/fpmode.h"

#include <stdlib.h>
#include <string.h>

enum {
    TICKS_IN_STEP = 1000,
    DEFAULT_STEPS = 3000000,
    FULL_EFFORT_FROM = 100,
    /* The first fit gets this many ticks for each item, whatever the effort. */
    GREEDY_TICKS = 16000,
    DEAD_ENDS = 40,    /* The shortest run may meet this many dead ends. */
    RUNS_IN_ROUND = 12 /* The shortest round on one joined problem has this many runs. */
};

typedef struct {
    mo_problem_t problem;
    const mo_arena_options_t *options;
    mo_effort_t effort;
    int64_t deadline;
    /* No packing is lower. This starts as the problem's floor, and failed searches raise it. */
    int64_t floor;
    int64_t height; /* The height of the best packing so far, with rounded items. */
    int64_t size;   /* The same height, without the rounding of the item on top. */
    bool overflows; /* The capacity has been proven too small. */
    bool can_fit;   /* The last first fit ended before its deadline. */
    int *best_order;
    int64_t *best, *trial;
    mo_ranked_t *order;
} planner_t;

/* A trial that only equals the best is kept too, which helps the planner off a plateau. */
static bool keep_if_best(planner_t *planner) {
    int64_t height = 0, size = 0;
    for (int i = 0; i < planner->problem.count; i++) {
        height = MO_MAX(height, planner->trial[i] + planner->problem.items[i].size);
        size = MO_MAX(size, planner->trial[i] + planner->problem.items[i].unrounded);
    }
    if (size <= planner->size) {
        memcpy(planner->best, planner->trial, (size_t)planner->problem.count * sizeof(int64_t));
        planner->height = height;
        planner->size = size;
    }
    return size == planner->size;
}

/* The division is inexact, and the caller may have made inexact results trap. */
static double share_spent(const planner_t *planner) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    const volatile double share = (double)planner->effort.ticks / (double)planner->deadline;
    mo_fpmode_leave(&mode);
    return share;
}

static bool goes_on(planner_t *planner, int64_t deadline) {
    const mo_arena_options_t *options = planner->options;
    const bool is_lowest =
        planner->height <= planner->floor && (!options->capacity || planner->overflows);
    const bool done = is_lowest || (uint64_t)planner->size <= options->capacity;
    if (done || planner->effort.ticks >= deadline)
        return false;
    if (options->progress)
        options->progress(share_spent(planner), (uint64_t)planner->size, options->context);
    return true;
}

static mo_status_t fit_in_order(planner_t *planner, int64_t deadline) {
    const mo_problem_t *problem = &planner->problem;
    for (int i = 0; i < problem->count && problem->fixed_top; i++) {
        const int index = planner->order[i].index;
        if (problem->items[index].fixed != MO_NOT_FIXED)
            planner->order[i] = (mo_ranked_t){INT64_MAX, -problem->items[index].fixed, index};
    }
    mo_rank(planner->order, problem->count, &planner->effort);
    MO_TRY(mo_pack_first_fit(problem, planner->order, deadline, planner->trial, &planner->can_fit,
                             &planner->effort));
    for (int i = 0, kept = planner->can_fit && keep_if_best(planner); kept && i < problem->count;
         i++)
        planner->best_order[i] = planner->order[i].index;
    return MO_OK;
}

static void rank_by_offset(planner_t *planner, const int64_t *offsets) {
    for (int i = 0; i < planner->problem.count; i++)
        planner->order[i] = (mo_ranked_t){-offsets[i], 0, i};
    mo_rank(planner->order, planner->problem.count, &planner->effort);
}

/* Tries the two quick packers, and keeps the order of the best result's offsets. A first fit in
 * that order finds the same packing again, or a better one. */
static mo_status_t pack_quickly(planner_t *planner) {
    const mo_problem_t *problem = &planner->problem;
    bool kept = false;
    for (int way = 0; way < 2; way++) {
        MO_TRY((way ? mo_pack_by_sweep : mo_pack_by_skyline)(problem, planner->trial,
                                                             &planner->effort));
        if (problem->fixed_top) {
            rank_by_offset(planner, planner->trial);
            MO_TRY(
                mo_settle_around_fixed(problem, planner->order, planner->trial, &planner->effort));
        }
        kept |= keep_if_best(planner);
    }
    if (kept)
        rank_by_offset(planner, planner->best);
    for (int i = 0; kept && i < problem->count; i++)
        planner->best_order[i] = planner->order[i].index;
    return MO_OK;
}

typedef enum { BY_SIZE, BY_LOAD, BY_ROUGH_LOAD, BY_LENGTH, BY_AREA, CRITERIA } criterion_t;

static mo_status_t fit_by_criterion(planner_t *planner, criterion_t criterion, int64_t deadline) {
    for (int i = 0; i < planner->problem.count; i++) {
        const mo_item_t *item = &planner->problem.items[i];
        const int64_t length = item->end - item->first;
        const int64_t slack = planner->floor - item->busiest;
        const int64_t keys[CRITERIA] = {
            item->size, -slack, -slack / (planner->floor / 8 + 1), length,
            (item->size / (planner->floor / INT32_MAX + 1) + 1) * length};
        planner->order[i] =
            (mo_ranked_t){keys[criterion], criterion == BY_SIZE ? length : item->size, i};
    }
    return fit_in_order(planner, deadline);
}

/* Items that stick out move up in the order, again and again. Orders that do worse are dropped. */
static mo_status_t promote_stragglers(planner_t *planner, int64_t deadline) {
    const int count = planner->problem.count;
    while (planner->can_fit && goes_on(planner, deadline)) {
        const int64_t gap = MO_MAX(planner->height - planner->floor, 0);
        const int64_t target = planner->height - 1 - (gap >> mo_draw(&planner->effort, 4));
        const int one_in = 1 << mo_draw(&planner->effort, 4);
        for (int i = 0; i < count; i++) {
            const int index = planner->best_order[i];
            const bool moves = planner->best[index] + planner->problem.items[index].size > target &&
                               mo_draw(&planner->effort, one_in) == 0;
            planner->order[i] =
                (mo_ranked_t){-(moves ? mo_draw(&planner->effort, i + 1) : i), moves, index};
        }
        MO_TRY(fit_in_order(planner, planner->deadline));
    }
    return MO_OK;
}

/* Returns 1, 1, 2, 1, 1, 2, 4, ... Restarts of these lengths come within a constant factor of the
 * best schedule (Luby et al.). */
static int64_t luby(int64_t turn) {
    int64_t length = 1;
    while (length < turn)
        length = 2 * length + 1;
    return turn == length ? (length + 1) / 2 : luby(turn - length / 2);
}

/* Targets take turns, because a tight target prunes best and a loose one is met most often. If the
 * caller gave a capacity, it is the target of most turns. The other turns improve the best size, so
 * that a failure reports a fair one. */
static mo_goal_t next_goal(const planner_t *planner, int64_t turn) {
    const mo_problem_t *problem = &planner->problem;
    const int64_t dead_ends = DEAD_ENDS * luby(turn / 3 + 1),
                  capacity = (int64_t)planner->options->capacity;
    const int64_t gap = (planner->height - planner->floor) / problem->grain - 1;
    const int64_t above[] = {0, gap / 2, gap - gap / 8};
    const int64_t target =
        planner->floor + above[capacity ? 1 + turn / 6 % 2 : turn % 3] * problem->grain;
    if (capacity && !planner->overflows && (turn % 6 < 5 || target <= capacity || gap < 0))
        return (mo_goal_t){capacity, problem->most_spare, dead_ends, planner->deadline};
    return (mo_goal_t){target, 0, dead_ends, planner->deadline};
}

static void search_original(planner_t *planner, mo_search_t *search, int64_t *turn,
                            int64_t deadline) {
    const int64_t grain = planner->problem.grain;
    while (goes_on(planner, deadline)) {
        const mo_goal_t goal = next_goal(planner, (*turn)++);
        const mo_outcome_t outcome = mo_search_run(search, goal, planner->trial, &planner->effort);
        if (outcome == MO_SEARCH_FOUND)
            keep_if_best(planner);
        if (outcome != MO_SEARCH_IMPOSSIBLE)
            continue;
        planner->floor = MO_MAX(planner->floor, goal.capacity / grain * grain + grain);
        planner->overflows |= (uint64_t)goal.capacity == planner->options->capacity;
    }
}

static mo_status_t search_joined(planner_t *planner, int64_t runs) {
    mo_joined_t joined;
    mo_search_t *search = NULL;
    mo_status_t status = mo_join_items(&joined, &planner->problem, &planner->effort);
    if (status == MO_OK && joined.problem.count < planner->problem.count)
        status = mo_search_create(&search, &joined.problem);
    int64_t *offsets = planner->trial + planner->problem.count, impossible = 0;
    for (int64_t turn = 0; search && turn < runs && goes_on(planner, planner->deadline); turn++) {
        mo_goal_t goal = next_goal(planner, turn);
        goal.spare = 0;
        const mo_outcome_t outcome = goal.capacity > impossible
                                         ? mo_search_run(search, goal, offsets, &planner->effort)
                                         : MO_SEARCH_GAVE_UP;
        impossible = outcome == MO_SEARCH_IMPOSSIBLE ? goal.capacity : impossible;
        for (int i = 0; outcome == MO_SEARCH_FOUND && i < planner->problem.count; i++)
            planner->trial[i] = offsets[joined.part_of[i]] + joined.within[i];
        if (outcome == MO_SEARCH_FOUND)
            keep_if_best(planner);
    }
    mo_search_destroy(search);
    mo_joined_free(&joined);
    return status;
}

/* Rounds on joined problems take turns with rounds on the original, since only the original can
 * prove that a target is impossible. */
static mo_status_t search(planner_t *planner) {
    enum { LEAST_TICKS = 2000000 };
    mo_search_t *original = NULL;
    mo_status_t status = mo_search_create(&original, &planner->problem);
    for (int64_t round = 1, turn = 0; status == MO_OK && goes_on(planner, planner->deadline);
         round++) {
        const int64_t start = planner->effort.ticks;
        status = search_joined(planner, RUNS_IN_ROUND * luby(round));
        const int64_t share = MO_MAX((planner->effort.ticks - start) / 2, LEAST_TICKS);
        search_original(planner, original, &turn,
                        MO_MIN(planner->effort.ticks + share, planner->deadline));
    }
    mo_search_destroy(original);
    return status;
}

static mo_status_t improve(planner_t *planner) {
    const int64_t count = MO_MIN(planner->problem.count, FULL_EFFORT_FROM);
    const uint64_t given = MO_MIN(planner->options->effort, INT64_MAX / 4 / TICKS_IN_STEP);
    planner->deadline = TICKS_IN_STEP * (given ? (int64_t)given
                                               : DEFAULT_STEPS / FULL_EFFORT_FROM * count * count /
                                                     FULL_EFFORT_FROM);
    planner->floor = planner->problem.floor;
    const bool searches = planner->problem.count <= MO_MAX_SEARCHED;
    MO_TRY(fit_by_criterion(planner, BY_SIZE,
                            searches ? INT64_MAX
                                     : planner->effort.ticks +
                                           (int64_t)GREEDY_TICKS * planner->problem.count));
    const bool is_crowded = !planner->can_fit;
    criterion_t criterion = is_crowded ? BY_SIZE : BY_LOAD;
    if (is_crowded)
        MO_TRY(pack_quickly(planner));
    for (planner->can_fit = true;
         criterion < CRITERIA && planner->can_fit && goes_on(planner, planner->deadline);
         criterion++)
        MO_TRY(fit_by_criterion(planner, criterion, planner->deadline));
    if (!is_crowded && goes_on(planner, planner->deadline))
        MO_TRY(pack_quickly(planner));
    MO_TRY(promote_stragglers(planner, searches ? planner->deadline / 20 : planner->deadline));
    return searches && goes_on(planner, planner->deadline) ? search(planner) : MO_OK;
}

mo_status_t mo_pack(const mo_arena_item_t *items, int count, const mo_arena_options_t *options,
                    uint64_t *offsets, uint64_t *lower_bound) {
    const size_t room = (size_t)count + 1;
    planner_t planner = {.options = options, .height = INT64_MAX, .size = INT64_MAX};
    mo_status_t status =
        mo_problem_init(&planner.problem, items, options->fixed_offsets, count, &planner.effort);
    planner.best_order = calloc(room, sizeof(int));
    planner.best = calloc(3 * room, sizeof(int64_t));
    planner.order = malloc(room * sizeof(mo_ranked_t));
    if (status == MO_OK && planner.best_order && planner.best && planner.order) {
        planner.trial = planner.best + room;
        *lower_bound = (uint64_t)planner.problem.peak;
        if (planner.problem.count && (!options->capacity || *lower_bound <= options->capacity))
            status = improve(&planner);
        for (int i = 0; i < planner.problem.count; i++)
            offsets[planner.problem.items[i].index] = (uint64_t)planner.best[i];
    } else {
        status = MO_NO_MEMORY_FOR("the planner");
    }
    free(planner.problem.items);
    free(planner.best_order);
    free(planner.best);
    free(planner.order);
    return status;
}
