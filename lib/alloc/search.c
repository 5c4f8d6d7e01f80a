/* A depth-first search over canonical packings, in which every item rests on the floor or on
 * another item (after MiniMalloc: Moffitt, ASPLOS 2023).
 *
 * Packings are built from the bottom up. Each move takes an item that nothing can still slip under,
 * and either puts the item where it would come to rest, or rules that another item must lift it.
 * Moves go where dead ends have been most frequent. Subsets of the items that share no section are
 * solved apart. */
#include "alloc/packing.h"

#include <stdlib.h>
#include <string.h>

#define NOWHERE (INT64_MAX / 2)

enum {
    /* Blame is counted in integers, so that plans are the same on every machine. */
    /* An item gets this much for one dead end, which survives a few rounds of fading. */
    ITEM_BLAME = 16,
    FADING = 8, /* Each run forgets one part in this many, so that recent runs count most. */
    BLAME_SCALE = 1024, /* This is the resolution of a ratio whose numerator is blame. */
    /* On that scale, blameless items keep this much appeal, and so keep their order. */
    BLAME_OF_NONE = 64,
    /* Appeal is multiplied by a number from this to twice this, so that runs differ. */
    NOISE = 256,
    /* Sizes count in this many grades of the capacity, so that an appeal cannot overflow. */
    SIZE_GRADES = 1 << 12,
    BUSIEST_SHIFT = 40, /* This shift makes the load outweigh any appeal by length and size. */
    /* These are the costs of the search's work in ticks, so that effort follows time. */
    /* Each item costs this beside its moves. It also stands for the other visits to the item. */
    SORTING_TICKS = 16,
    LOADING_TICKS = 2, /* Each section of an item costs this. */
    SCORING_TICKS = 6, /* Scoring a section takes a division. */
};

typedef struct {
    mo_item_t item;
    int64_t rest;  /* The offset at which the item would come to rest on those placed so far. */
    int64_t least; /* The lowest offset that the item can still get. */
    /* Of the items that are ready, the one with the most appeal is tried first. */
    int64_t appeal;
    /* Grows with each dead end at which the item was left over, and is kept from run to run. */
    int64_t blame;
    bool lifted; /* The item has been ruled out at `rest`, so another item must carry it higher. */
} candidate_t;

typedef struct {
    int64_t load, floor; /* The total size and the least offset of the items yet to place. */
    int64_t lowest_top;  /* The lowest top among those of them that are not lifted. */
    int64_t blame;
    /* `choices` counts the ready items here. `joins` is the furthest end of the items that start
     * here. */
    int choices, joins;
} section_t;

typedef struct {
    candidate_t *candidate;
    int64_t rest;
    bool lifted;
} change_t;

/* Says where the next item is placed. No one way suits all problems, so each run draws its own. */
typedef enum { MOST_BLAMED_SECTION, LOWEST_SECTION, LOWEST_ITEM } focus_t;

/* The items yet to place in sections `first` up to `end`. */
typedef struct {
    candidate_t **candidates;
    int count, first, end;
} subset_t;

/* One level of the search, which places one item. */
typedef struct {
    /* `part` is being solved, and `rest` holds the items that share no section with it. */
    subset_t part, rest;
    candidate_t *placed; /* The item of `part` that is being tried. */
    size_t mark;         /* The length of the trail before that item was placed. */
} level_t;

struct mo_search {
    const mo_problem_t *problem;
    candidate_t *candidates, **open, **spare;
    section_t *sections;
    level_t *levels;
    change_t *trail; /* The changes that backtracking must undo. */
    size_t trail_count;
    mo_goal_t goal;
    focus_t focus;
    mo_effort_t *effort;
};

static bool overlap(const candidate_t *a, const candidate_t *b) {
    return a->item.first < b->item.end && b->item.first < a->item.end;
}

static bool covers(const candidate_t *candidate, int section) {
    return candidate->item.first <= section && section < candidate->item.end;
}

/* A lifted item can come no lower than the lowest top among those that might carry it. */
static void bound_lifted(mo_search_t *search, subset_t subset) {
    section_t *sections = search->sections;
    candidate_t **lifted = search->spare;
    int count = 0;
    for (int i = 0; i < subset.count; i++) {
        candidate_t *candidate = subset.candidates[i];
        candidate->least = candidate->rest;
        if (candidate->lifted)
            lifted[count++] = candidate;
    }
    for (int s = subset.first; count && s < subset.end; s++)
        sections[s].lowest_top = NOWHERE;
    for (int i = 0; count && i < subset.count; i++) {
        const candidate_t *candidate = subset.candidates[i];
        const int64_t top = candidate->rest + candidate->item.size;
        for (int s = candidate->item.first, end = candidate->lifted ? 0 : candidate->item.end;
             s < end; s++)
            sections[s].lowest_top = MO_MIN(sections[s].lowest_top, top);
    }
    for (int i = 0; i < count; i++) {
        int64_t least = NOWHERE;
        for (int s = lifted[i]->item.first; s < lifted[i]->item.end; s++)
            least = MO_MIN(least, sections[s].lowest_top);
        lifted[i]->least = MO_MAX(least, lifted[i]->rest + 1);
    }
    /* One lifted item may carry another, so they are settled from the lowest up. */
    search->effort->ticks += (int64_t)count * count;
    while (count > 1) {
        int lowest = 0;
        for (int i = 1; i < count; i++)
            lowest = lifted[i]->least < lifted[lowest]->least ? i : lowest;
        const candidate_t *carrier = lifted[lowest];
        lifted[lowest] = lifted[--count];
        const int64_t top = carrier->least + carrier->item.size;
        for (int i = 0; i < count; i++)
            if (top < lifted[i]->least && overlap(carrier, lifted[i]))
                lifted[i]->least = MO_MAX(top, lifted[i]->rest + 1);
    }
}

static void sort_highest_first(mo_search_t *search, subset_t subset) {
    for (int i = 1; i < subset.count; i++) {
        candidate_t *candidate = subset.candidates[i];
        int at = i;
        for (; at > 0 && subset.candidates[at - 1]->least < candidate->least; at--)
            subset.candidates[at] = subset.candidates[at - 1];
        subset.candidates[at] = candidate;
        search->effort->ticks += i - at + SORTING_TICKS;
    }
}

static void blame(subset_t subset, int count, section_t *section, int index) {
    section->blame++;
    for (int i = 0; i < count; i++)
        subset.candidates[i]->blame += ITEM_BLAME * (int64_t)covers(subset.candidates[i], index);
}

/* In each section, the items that cannot start below some offset must fit above it. */
static bool may_fit(mo_search_t *search, subset_t subset) {
    section_t *sections = search->sections;
    bound_lifted(search, subset);
    sort_highest_first(search, subset);
    for (int s = subset.first; s < subset.end; s++)
        sections[s].load = sections[s].choices = 0;
    for (int i = 0; i < subset.count; i++) {
        const mo_item_t *item = &subset.candidates[i]->item;
        const int64_t least = subset.candidates[i]->least, room = search->goal.capacity - least;
        if (item->unrounded > room || (item->fixed != MO_NOT_FIXED && least != item->fixed))
            return false;
        search->effort->ticks += LOADING_TICKS * (int64_t)(item->end - item->first);
        const int64_t size = item->size, most = room + search->goal.spare;
        for (int s = item->first, end = item->end; s < end; s++) {
            sections[s].floor = least;
            if (MO_UNLIKELY((sections[s].load += size) > most)) {
                blame(subset, i + 1, &sections[s], s);
                return false;
            }
        }
    }
    return true;
}

static int64_t lowest_floor(const section_t *sections, const mo_item_t *item) {
    int64_t floor = NOWHERE;
    for (int s = item->first; s < item->end; s++)
        floor = MO_MIN(floor, sections[s].floor);
    return floor;
}

/* Chooses among the sections in which an item is ready. The one with less slack wins a tie. */
static int choose_section(mo_search_t *search, subset_t subset) {
    int chosen = subset.first;
    int64_t best_score = INT64_MIN, best_slack = 0;
    for (int s = subset.first; s < subset.end; s++) {
        const section_t *section = &search->sections[s];
        if (!section->choices)
            continue;
        const int64_t slack = search->goal.capacity - section->floor - section->load;
        const int64_t score =
            search->focus == LOWEST_SECTION
                ? -section->floor
                : (section->blame + 1) * BLAME_SCALE / (section->choices + (slack > 0));
        if (score > best_score || (score == best_score && slack < best_slack)) {
            chosen = s;
            best_score = score;
            best_slack = slack;
        }
    }
    search->effort->ticks += SCORING_TICKS * (int64_t)(subset.end - subset.first);
    return chosen;
}

/* Returns the most appealing of the ready items in focus, or NULL. */
static candidate_t *choose(mo_search_t *search, subset_t subset) {
    section_t *sections = search->sections;
    candidate_t **ready = search->spare, *best = NULL;
    int count = 0;
    for (int i = 0; i < subset.count; i++) {
        candidate_t *candidate = subset.candidates[i];
        if (candidate->lifted || sections[candidate->item.first].floor < candidate->rest ||
            lowest_floor(sections, &candidate->item) < candidate->rest)
            continue;
        ready[count++] = candidate;
        for (int s = candidate->item.first; s < candidate->item.end; s++)
            sections[s].choices++;
    }
    const int section = choose_section(search, subset);
    for (int i = 0; i < count; i++) {
        const bool in_focus = search->focus == LOWEST_ITEM
                                  ? ready[i]->rest == ready[count - 1]->rest
                                  : covers(ready[i], section);
        if (in_focus && (!best || ready[i]->appeal > best->appeal))
            best = ready[i];
    }
    return best;
}

static void change(mo_search_t *search, candidate_t *candidate, int64_t rest, bool lifted) {
    MO_ASSERT(search->trail_count <
              (size_t)search->problem->count * (size_t)(search->problem->count + 2));
    search->trail[search->trail_count++] =
        (change_t){candidate, candidate->rest, candidate->lifted};
    candidate->rest = rest;
    candidate->lifted = lifted;
}

static void undo(mo_search_t *search, size_t mark) {
    while (search->trail_count > mark) {
        const change_t *last = &search->trail[--search->trail_count];
        last->candidate->rest = last->rest;
        last->candidate->lifted = last->lifted;
    }
}

/* Rules that the failed item must be lifted, and so must its twins, which would fail in the same
 * way. */
static void rule_lifted(mo_search_t *search, subset_t subset, const candidate_t *failed) {
    const mo_item_t *like = &failed->item;
    for (int i = 0; i < subset.count; i++) {
        candidate_t *candidate = subset.candidates[i];
        if (!candidate->lifted && candidate->item.first == like->first &&
            candidate->item.end == like->end && candidate->item.unrounded == like->unrounded &&
            candidate->item.alignment == like->alignment && candidate->item.fixed == like->fixed)
            change(search, candidate, candidate->rest, true);
    }
}

/* Leaves `placed` last in the subset, and returns the others. */
static subset_t place(mo_search_t *search, subset_t subset, candidate_t *placed) {
    const int64_t top = placed->rest + placed->item.size;
    int kept = 0;
    for (int i = 0; i < subset.count; i++) {
        candidate_t *candidate = subset.candidates[i];
        if (candidate == placed)
            continue;
        subset.candidates[kept++] = candidate;
        if (overlap(candidate, placed) && top > candidate->rest)
            change(search, candidate, mo_item_align(&candidate->item, top), false);
    }
    subset.candidates[subset.count = kept] = placed;
    return subset;
}

/* Takes off the items before the first gap that no item bridges. */
static subset_t split_off(mo_search_t *search, subset_t *rest) {
    section_t *sections = search->sections;
    subset_t part = {rest->candidates, 0, rest->end, 0};
    for (int s = rest->first; s < rest->end; s++)
        sections[s].joins = 0;
    for (int i = 0; i < rest->count; i++) {
        const mo_item_t *item = &rest->candidates[i]->item;
        sections[item->first].joins = MO_MAX(sections[item->first].joins, item->end);
        part.first = MO_MIN(part.first, item->first);
    }
    part.end = part.first + 1;
    for (int s = part.first; s < part.end; s++)
        part.end = MO_MAX(part.end, sections[s].joins);
    int later = 0;
    for (int i = 0; i < rest->count; i++)
        if (rest->candidates[i]->item.first < part.end)
            part.candidates[part.count++] = rest->candidates[i];
        else
            search->spare[later++] = rest->candidates[i];
    *rest = (subset_t){rest->candidates + part.count, later, part.end, rest->end};
    memcpy(rest->candidates, search->spare, (size_t)later * sizeof(candidate_t *));
    return part;
}

/* Moves a level on to its next part. Returns false if a later part is plainly hopeless, which saves
 * solving the others. */
static bool start_part(mo_search_t *search, level_t *level) {
    const bool first = !level->placed;
    level->part = split_off(search, &level->rest);
    return !first || !level->rest.count || may_fit(search, level->rest);
}

/* The levels are on the heap, as a thread's stack may be small. `solved` is what became of the
 * level that was left last; a new level starts as if a part had just been solved. */
static mo_outcome_t solve(mo_search_t *search, subset_t all) {
    bool solved = true;
    search->levels[0] = (level_t){.rest = all};
    for (int depth = 0; depth >= 0;) {
        level_t *level = &search->levels[depth];
        if (!solved) {
            undo(search, level->mark);
            rule_lifted(search, level->part, level->placed);
        } else if (!level->rest.count || !(solved = start_part(search, level))) {
            depth--;
            continue;
        }
        level->placed = may_fit(search, level->part) ? choose(search, level->part) : NULL;
        solved = level->placed != NULL;
        if (solved ? search->effort->ticks > search->goal.deadline : --search->goal.dead_ends < 0)
            return MO_SEARCH_GAVE_UP;
        if (!solved) {
            depth--;
            continue;
        }
        MO_ASSERT(depth < search->problem->count);
        level->mark = search->trail_count;
        search->levels[++depth] = (level_t){.rest = place(search, level->part, level->placed)};
    }
    return solved ? MO_SEARCH_FOUND : MO_SEARCH_IMPOSSIBLE;
}

static uint64_t steps_of(const mo_item_t *item) {
    return (uint64_t)item->upper - (uint64_t)item->lower;
}

/* Long items, or large and long ones, get the most appeal, with some noise. A run may also put
 * first the items that live through the busiest times, or that have been left over most. */
static void draw_appeals(mo_search_t *search, int64_t capacity, mo_effort_t *effort) {
    enum { PLAIN, BUSIEST_FIRST, BLAMED_FIRST, BIASES };
    const mo_problem_t *problem = search->problem;
    const int bias = mo_draw(effort, BIASES), by_area = mo_draw(effort, 2),
              by_steps = mo_draw(effort, 2);
    const int64_t bytes_per_grade = capacity / SIZE_GRADES + 1;
    int64_t most_blame = 1;
    uint64_t steps_per_grade = 1;
    for (int i = 0; i < problem->count; i++) {
        most_blame = MO_MAX(most_blame, search->candidates[i].blame);
        steps_per_grade = MO_MAX(steps_per_grade, steps_of(&problem->items[i]) / SIZE_GRADES + 1);
    }
    for (int i = 0; i < problem->count; i++) {
        const mo_item_t *item = &problem->items[i];
        const int64_t blamed = search->candidates[i].blame;
        const int64_t length =
            by_steps ? (int64_t)(steps_of(item) / steps_per_grade) + 1 : item->end - item->first;
        int64_t appeal = length * (NOISE + mo_draw(effort, NOISE));
        appeal *= by_area ? item->size / bytes_per_grade + 1 : 1;
        if (bias == BLAMED_FIRST)
            appeal *= blamed * BLAME_SCALE / most_blame + BLAME_OF_NONE;
        if (bias == BUSIEST_FIRST)
            appeal += item->busiest / bytes_per_grade << BUSIEST_SHIFT;
        search->candidates[i] = (candidate_t){*item, MO_MAX(item->fixed, 0), .appeal = appeal,
                                              .blame = blamed - blamed / FADING};
        search->open[i] = &search->candidates[i];
    }
}

mo_outcome_t mo_search_run(mo_search_t *search, mo_goal_t goal, int64_t *offsets,
                           mo_effort_t *effort) {
    static const focus_t foci[] = {MOST_BLAMED_SECTION, MOST_BLAMED_SECTION, LOWEST_SECTION,
                                   LOWEST_ITEM};
    const mo_problem_t *problem = search->problem;
    search->focus = foci[mo_draw(effort, MO_COUNT(foci))];
    draw_appeals(search, goal.capacity, effort);
    for (int s = 0; s < problem->sections; s++)
        search->sections[s].blame -= search->sections[s].blame / FADING;
    search->trail_count = 0;
    search->goal = goal;
    search->effort = effort;
    mo_outcome_t outcome =
        solve(search, (subset_t){search->open, problem->count, 0, problem->sections});
    for (int i = 0; outcome == MO_SEARCH_FOUND && i < problem->count; i++)
        offsets[i] = search->candidates[i].rest;
    return outcome;
}

mo_status_t mo_search_create(mo_search_t **out, const mo_problem_t *problem) {
    const size_t count = (size_t)problem->count;
    mo_search_t *search = malloc(sizeof *search);
    if (!search)
        return MO_NO_MEMORY_FOR("the planner");
    *search = (mo_search_t){.problem = problem};
    search->candidates = calloc(count, sizeof *search->candidates);
    search->open = malloc(2 * count * sizeof(candidate_t *));
    search->sections = calloc((size_t)problem->sections, sizeof *search->sections);
    /* For each placement, each item that is left changes once at most, and is ruled on once. */
    search->trail = malloc(count * (count + 2) * sizeof *search->trail);
    search->levels = malloc((count + 1) * sizeof *search->levels);
    if (!search->levels || !search->candidates || !search->open || !search->sections ||
        !search->trail) {
        mo_search_destroy(search);
        return MO_NO_MEMORY_FOR("the planner");
    }
    search->spare = search->open + count;
    *out = search;
    return MO_OK;
}

void mo_search_destroy(mo_search_t *search) {
    if (!search)
        return;
    free(search->candidates);
    free(search->open);
    free(search->sections);
    free(search->trail);
    free(search->levels);
    free(search);
}
