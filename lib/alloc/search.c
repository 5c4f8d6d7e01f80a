/* A depth-first search over canonical packings, in which every piece rests on the floor or on
 * another piece (after MiniMalloc: Moffitt, ASPLOS 2023).
 *
 * Packings are built from the bottom up. Each step takes a piece that nothing can still slip under,
 * and either puts it where it would come to rest, or rules that it must be lifted by another. Steps
 * go where dead ends have been most frequent, and groups that share no section are solved apart. */
#include "alloc/packing.h"

#include <stdlib.h>
#include <string.h>

#define NOWHERE (INT64_MAX / 2)

enum {
    /* Blame is counted in integers, so that plans are the same on every machine. */
    PIECE_BLAME = 16,   /* for one dead end: enough to survive a few rounds of fading */
    FADING = 8,         /* each run forgets one part in this many, so that recent runs count most */
    BLAME_SCALE = 1024, /* the resolution of a ratio that has blame on top */
    BLAME_OF_NONE = 64, /* on that scale: blameless pieces keep some appeal, and so an order */
    NOISE = 256,        /* appeal is multiplied by this to twice this, so that runs differ */
    SIZE_UNITS = 1 << 12, /* in the capacity: coarse enough that an appeal cannot overflow */
    BUSIEST_SHIFT = 40,   /* puts the load above any appeal by length and size */
    /* What steps cost, in ticks, so that effort follows time. */
    SORTING_TICKS = 16, /* for a piece, beside its moves; it stands for the other passes over it */
    LOADING_TICKS = 2,  /* for each section of a piece */
    SCORING_TICKS = 6,  /* for a section, which takes a division */
};

typedef struct {
    mo_launch_nest_t piece;
    int64_t rest;  /* where it would come to rest on the pieces placed so far */
    int64_t least; /* the lowest offset that it can still get */
    int64_t appeal;
    int64_t blame; /* for dead ends that it was left over at; kept from run to run */
    bool lifted;   /* ruled out at `rest` */
} item_t;

typedef struct {
    int64_t load, floor; /* of the pieces yet to place: their sum, and the least offset */
    int64_t lowest_top;  /* of those that are not lifted */
    int64_t blame;
    int choices, joins;
} section_t;

typedef struct {
    item_t *item;
    int64_t rest;
    bool lifted;
} change_t;

/* Where the next step goes. No one way suits all problems, so each run draws its own. */
typedef enum { MOST_BLAMED_SECTION, LOWEST_SECTION, LOWEST_PIECE } focus_t;

/* The pieces yet to place in sections `first` up to `end`. */
typedef struct {
    item_t **items;
    int count, first, end;
} group_t;

/* One placement deep in the search. */
typedef struct {
    group_t part, rest; /* the pieces being solved, and those that share no section with them */
    item_t *placed;     /* what is being tried in `part` */
    size_t mark;        /* the length of the trail before that */
} level_t;

struct mo_search {
    const mo_problem_t *problem;
    item_t *items, **open, **spare;
    section_t *sections;
    level_t *levels;
    change_t *trail; /* what to undo */
    size_t trail_count;
    mo_goal_t goal;
    focus_t focus;
    mo_effort_t *effort;
};

static bool overlap(const item_t *a, const item_t *b) {
    return a->piece.first < b->piece.end && b->piece.first < a->piece.end;
}

static bool covers(const item_t *item, int section) {
    return item->piece.first <= section && section < item->piece.end;
}

/* A lifted piece can come no lower than the lowest top among those that might carry it. */
static void bound_lifted(mo_search_t *search, group_t group) {
    section_t *sections = search->sections;
    item_t **lifted = search->spare;
    int count = 0;
    for (int i = 0; i < group.count; i++) {
        item_t *item = group.items[i];
        item->least = item->rest;
        if (item->lifted)
            lifted[count++] = item;
    }
    for (int s = group.first; count && s < group.end; s++)
        sections[s].lowest_top = NOWHERE;
    for (int i = 0; count && i < group.count; i++) {
        const item_t *item = group.items[i];
        const int64_t top = item->rest + item->piece.size;
        for (int s = item->piece.first, end = item->lifted ? 0 : item->piece.end; s < end; s++)
            sections[s].lowest_top = MO_MIN(sections[s].lowest_top, top);
    }
    for (int i = 0; i < count; i++) {
        int64_t least = NOWHERE;
        for (int s = lifted[i]->piece.first; s < lifted[i]->piece.end; s++)
            least = MO_MIN(least, sections[s].lowest_top);
        lifted[i]->least = MO_MAX(least, lifted[i]->rest + 1);
    }
    /* One lifted piece may carry another, so they are settled from the lowest up. */
    search->effort->ticks += (int64_t)count * count;
    while (count > 1) {
        int lowest = 0;
        for (int i = 1; i < count; i++)
            lowest = lifted[i]->least < lifted[lowest]->least ? i : lowest;
        const item_t *carrier = lifted[lowest];
        lifted[lowest] = lifted[--count];
        const int64_t top = carrier->least + carrier->piece.size;
        for (int i = 0; i < count; i++)
            if (top < lifted[i]->least && overlap(carrier, lifted[i]))
                lifted[i]->least = MO_MAX(top, lifted[i]->rest + 1);
    }
}

static void sort_highest_first(mo_search_t *search, group_t group) {
    for (int i = 1; i < group.count; i++) {
        item_t *item = group.items[i];
        int at = i;
        for (; at > 0 && group.items[at - 1]->least < item->least; at--)
            group.items[at] = group.items[at - 1];
        group.items[at] = item;
        search->effort->ticks += i - at + SORTING_TICKS;
    }
}

static void blame(group_t group, int count, section_t *section, int index) {
    section->blame++;
    for (int i = 0; i < count; i++)
        group.items[i]->blame += PIECE_BLAME * (int64_t)covers(group.items[i], index);
}

/* In each section, the pieces that cannot start below some offset must fit above it. */
static bool may_fit(mo_search_t *search, group_t group) {
    section_t *sections = search->sections;
    bound_lifted(search, group);
    sort_highest_first(search, group);
    for (int s = group.first; s < group.end; s++)
        sections[s].load = sections[s].choices = 0;
    for (int i = 0; i < group.count; i++) {
        const mo_launch_nest_t *piece = &group.items[i]->piece;
        const int64_t least = group.items[i]->least, room = search->goal.capacity - least;
        if (piece->unrounded > room || (piece->fixed != MO_FREE_PIECE && least != piece->fixed))
            return false;
        search->effort->ticks += LOADING_TICKS * (int64_t)(piece->end - piece->first);
        const int64_t size = piece->size, most = room + search->goal.spare;
        for (int s = piece->first, end = piece->end; s < end; s++) {
            sections[s].floor = least;
            if (MO_UNLIKELY((sections[s].load += size) > most)) {
                blame(group, i + 1, &sections[s], s);
                return false;
            }
        }
    }
    return true;
}

static int64_t lowest_floor(const section_t *sections, const mo_launch_nest_t *piece) {
    int64_t floor = NOWHERE;
    for (int s = piece->first; s < piece->end; s++)
        floor = MO_MIN(floor, sections[s].floor);
    return floor;
}

/* Of the sections where a piece is ready; the one with less slack wins a tie. */
static int choose_section(mo_search_t *search, group_t group) {
    int chosen = group.first;
    int64_t best_score = INT64_MIN, best_slack = 0;
    for (int s = group.first; s < group.end; s++) {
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
    search->effort->ticks += SCORING_TICKS * (int64_t)(group.end - group.first);
    return chosen;
}

/* The most appealing of the ready pieces in focus, or NULL. */
static item_t *choose(mo_search_t *search, group_t group) {
    section_t *sections = search->sections;
    item_t **ready = search->spare, *best = NULL;
    int count = 0;
    for (int i = 0; i < group.count; i++) {
        item_t *item = group.items[i];
        if (item->lifted || sections[item->piece.first].floor < item->rest ||
            lowest_floor(sections, &item->piece) < item->rest)
            continue;
        ready[count++] = item;
        for (int s = item->piece.first; s < item->piece.end; s++)
            sections[s].choices++;
    }
    const int section = choose_section(search, group);
    for (int i = 0; i < count; i++) {
        const bool in_focus = search->focus == LOWEST_PIECE
                                  ? ready[i]->rest == ready[count - 1]->rest
                                  : covers(ready[i], section);
        if (in_focus && (!best || ready[i]->appeal > best->appeal))
            best = ready[i];
    }
    return best;
}

static void change(mo_search_t *search, item_t *item, int64_t rest, bool lifted) {
    MO_ASSERT(search->trail_count <
              (size_t)search->problem->count * (size_t)(search->problem->count + 2));
    search->trail[search->trail_count++] = (change_t){item, item->rest, item->lifted};
    item->rest = rest;
    item->lifted = lifted;
}

static void undo(mo_search_t *search, size_t mark) {
    while (search->trail_count > mark) {
        const change_t *last = &search->trail[--search->trail_count];
        last->item->rest = last->rest;
        last->item->lifted = last->lifted;
    }
}

/* Its twins too, as they would fail in the same way. */
static void rule_lifted(mo_search_t *search, group_t group, const item_t *failed) {
    const mo_launch_nest_t *like = &failed->piece;
    for (int i = 0; i < group.count; i++) {
        item_t *item = group.items[i];
        if (!item->lifted && item->piece.first == like->first && item->piece.end == like->end &&
            item->piece.unrounded == like->unrounded && item->piece.alignment == like->alignment &&
            item->piece.fixed == like->fixed)
            change(search, item, item->rest, true);
    }
}

/* Leaves `placed` last in the group, and returns the others. */
static group_t place(mo_search_t *search, group_t group, item_t *placed) {
    const int64_t top = placed->rest + placed->piece.size;
    int kept = 0;
    for (int i = 0; i < group.count; i++) {
        item_t *item = group.items[i];
        if (item == placed)
            continue;
        group.items[kept++] = item;
        if (overlap(item, placed) && top > item->rest)
            change(search, item, mo_piece_align(&item->piece, top), false);
    }
    group.items[group.count = kept] = placed;
    return group;
}

/* Takes off the pieces before the first gap that no piece bridges. */
static group_t split_off(mo_search_t *search, group_t *rest) {
    section_t *sections = search->sections;
    group_t part = {rest->items, 0, rest->end, 0};
    for (int s = rest->first; s < rest->end; s++)
        sections[s].joins = 0;
    for (int i = 0; i < rest->count; i++) {
        const mo_launch_nest_t *piece = &rest->items[i]->piece;
        sections[piece->first].joins = MO_MAX(sections[piece->first].joins, piece->end);
        part.first = MO_MIN(part.first, piece->first);
    }
    part.end = part.first + 1;
    for (int s = part.first; s < part.end; s++)
        part.end = MO_MAX(part.end, sections[s].joins);
    int later = 0;
    for (int i = 0; i < rest->count; i++)
        if (rest->items[i]->piece.first < part.end)
            part.items[part.count++] = rest->items[i];
        else
            search->spare[later++] = rest->items[i];
    *rest = (group_t){rest->items + part.count, later, part.end, rest->end};
    memcpy(rest->items, search->spare, (size_t)later * sizeof(item_t *));
    return part;
}

/* Moves a level on to its next part. One part that is plainly hopeless saves solving the others. */
static bool start_part(mo_search_t *search, level_t *level) {
    const bool first = !level->placed;
    level->part = split_off(search, &level->rest);
    return !first || !level->rest.count || may_fit(search, level->rest);
}

/* The levels are on the heap, as a thread's stack may be small. `solved` is what became of the
 * level that was left last; a new level starts as if a part had just been solved. */
static mo_outcome_t solve(mo_search_t *search, group_t all) {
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

static uint64_t steps_of(const mo_launch_nest_t *piece) {
    return (uint64_t)piece->upper - (uint64_t)piece->lower;
}

/* Long pieces, or large and long ones, with some noise; and perhaps, before others, those that live
 * through the busiest times or have been left over most. */
static void draw_appeals(mo_search_t *search, int64_t capacity, mo_effort_t *effort) {
    enum { PLAIN, BUSIEST_FIRST, BLAMED_FIRST, BIASES };
    const mo_problem_t *problem = search->problem;
    const int bias = mo_draw(effort, BIASES), by_area = mo_draw(effort, 2),
              by_steps = mo_draw(effort, 2);
    const int64_t unit = capacity / SIZE_UNITS + 1;
    int64_t most_blame = 1;
    uint64_t step_unit = 1;
    for (int i = 0; i < problem->count; i++) {
        most_blame = MO_MAX(most_blame, search->items[i].blame);
        step_unit = MO_MAX(step_unit, steps_of(&problem->pieces[i]) / SIZE_UNITS + 1);
    }
    for (int i = 0; i < problem->count; i++) {
        const mo_launch_nest_t *piece = &problem->pieces[i];
        const int64_t blamed = search->items[i].blame;
        const int64_t length =
            by_steps ? (int64_t)(steps_of(piece) / step_unit) + 1 : piece->end - piece->first;
        int64_t appeal = length * (NOISE + mo_draw(effort, NOISE));
        appeal *= by_area ? piece->size / unit + 1 : 1;
        if (bias == BLAMED_FIRST)
            appeal *= blamed * BLAME_SCALE / most_blame + BLAME_OF_NONE;
        if (bias == BUSIEST_FIRST)
            appeal += piece->busiest / unit << BUSIEST_SHIFT;
        search->items[i] = (item_t){*piece, MO_MAX(piece->fixed, 0), .appeal = appeal,
                                    .blame = blamed - blamed / FADING};
        search->open[i] = &search->items[i];
    }
}

mo_outcome_t mo_search_run(mo_search_t *search, mo_goal_t goal, int64_t *offsets,
                           mo_effort_t *effort) {
    static const focus_t foci[] = {MOST_BLAMED_SECTION, MOST_BLAMED_SECTION, LOWEST_SECTION,
                                   LOWEST_PIECE};
    const mo_problem_t *problem = search->problem;
    search->focus = foci[mo_draw(effort, MO_COUNT(foci))];
    draw_appeals(search, goal.capacity, effort);
    for (int s = 0; s < problem->sections; s++)
        search->sections[s].blame -= search->sections[s].blame / FADING;
    search->trail_count = 0;
    search->goal = goal;
    search->effort = effort;
    mo_outcome_t outcome =
        solve(search, (group_t){search->open, problem->count, 0, problem->sections});
    for (int i = 0; outcome == MO_SEARCH_FOUND && i < problem->count; i++)
        offsets[i] = search->items[i].rest;
    return outcome;
}

mo_status_t mo_search_create(mo_search_t **out, const mo_problem_t *problem) {
    const size_t count = (size_t)problem->count;
    mo_search_t *search = malloc(sizeof *search);
    if (!search)
        return MO_NO_MEMORY_FOR("the planner");
    *search = (mo_search_t){.problem = problem};
    search->items = calloc(count, sizeof *search->items);
    search->open = malloc(2 * count * sizeof(item_t *));
    search->sections = calloc((size_t)problem->sections, sizeof *search->sections);
    /* For each placement, each piece that is left changes once at most, and is ruled on once. */
    search->trail = malloc(count * (count + 2) * sizeof *search->trail);
    search->levels = malloc((count + 1) * sizeof *search->levels);
    if (!search->levels || !search->items || !search->open || !search->sections || !search->trail) {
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
    free(search->items);
    free(search->open);
    free(search->sections);
    free(search->trail);
    free(search->levels);
    free(search);
}
