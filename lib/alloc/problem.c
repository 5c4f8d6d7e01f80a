/* Turning the caller's items into a packing problem, with its sections. */
#include "alloc/packing.h"
#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

static int compare_ranks(const void *left, const void *right) {
    const mo_ranked_t *a = left, *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    if (a->tie != b->tie)
        return a->tie > b->tie ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void mo_rank(mo_ranked_t *entries, int count, mo_effort_t *effort) {
    qsort(entries, (size_t)count, sizeof *entries, compare_ranks);
    effort->ticks += 150 * (int64_t)count;
}

/* `loads` is a tree of maxima, whose second half is the sections. */
static void find_busiest(mo_problem_t *problem, int64_t *loads) {
    memcpy(loads + problem->sections, loads, (size_t)problem->sections * sizeof *loads);
    for (ptrdiff_t node = problem->sections - 1; node > 0; node--)
        loads[node] = MO_MAX(loads[2 * node], loads[2 * node + 1]);
    for (int i = 0; i < problem->count; i++) {
        mo_item_t *item = &problem->items[i];
        for (int first = item->first + problem->sections, end = item->end + problem->sections;
             first < end; first = (first + 1) / 2, end /= 2) {
            if (first % 2)
                item->busiest = MO_MAX(item->busiest, loads[first]);
            if (end % 2)
                item->busiest = MO_MAX(item->busiest, loads[end - 1]);
        }
    }
}

/* Sweeps through time; a section ends wherever a death follows a birth. */
static void find_sections(mo_problem_t *problem, mo_ranked_t *events, int64_t *loads,
                          mo_effort_t *effort) {
    for (int i = 0; i < problem->count; i++) {
        events[i] = (mo_ranked_t){~problem->items[i].lower, false, i};
        events[problem->count + i] = (mo_ranked_t){~problem->items[i].upper, true, i};
    }
    mo_rank(events, 2 * problem->count, effort);
    int64_t load = 0, unrounded = 0;
    for (int e = 0; e < 2 * problem->count; e++) {
        mo_item_t *item = &problem->items[events[e].index];
        const bool dies = events[e].tie;
        if (dies && !events[e - 1].tie)
            loads[problem->sections++] = load;
        *(dies ? &item->end : &item->first) = problem->sections;
        load += dies ? -item->size : item->size;
        unrounded += dies ? -item->unrounded : item->unrounded;
        problem->floor = MO_MAX(problem->floor, load);
        problem->peak = MO_MAX(problem->peak, unrounded);
    }
}

static void list_items(mo_problem_t *problem, const mo_arena_item_t *given, const uint64_t *fixed,
                       int count) {
    int64_t common_alignment = 0;
    for (int i = 0; i < count; i++) {
        const mo_item_t item = {.index = i,
                                given[i].lower,
                                given[i].upper,
                                .unrounded = (int64_t)given[i].size,
                                (int64_t)given[i].alignment,
                                fixed && fixed[i] != MO_ANY_OFFSET ? (int64_t)fixed[i]
                                                                   : MO_NOT_FIXED};
        if (!item.unrounded || item.lower == item.upper)
            continue;
        common_alignment = mo_gcd(common_alignment, item.alignment);
        problem->items[problem->count++] = item;
    }
    for (int i = 0; i < problem->count; i++) {
        mo_item_t *item = &problem->items[i];
        item->size = common_alignment > 1
                         ? mo_ceil_div(item->unrounded, common_alignment) * common_alignment
                         : item->unrounded;
        problem->grain = mo_gcd(problem->grain, item->size);
        if (item->alignment > common_alignment)
            problem->grain = mo_gcd(problem->grain, item->alignment);
        problem->most_spare = MO_MAX(problem->most_spare, item->size - item->unrounded);
        if (item->fixed == MO_NOT_FIXED)
            continue;
        problem->grain = mo_gcd(problem->grain, item->fixed);
        problem->floor = problem->fixed_top = MO_MAX(problem->fixed_top, item->fixed + item->size);
    }
}

mo_status_t mo_problem_init(mo_problem_t *problem, const mo_arena_item_t *given,
                            const uint64_t *fixed, int count, mo_effort_t *effort) {
    const size_t room = (size_t)count + 1;
    *problem = (mo_problem_t){.items = malloc(room * sizeof(mo_item_t))};
    mo_ranked_t *events = malloc(2 * room * sizeof *events);
    int64_t *loads = calloc(2 * room, sizeof *loads);
    const bool ok = problem->items && events && loads;
    if (ok) {
        list_items(problem, given, fixed, count);
        find_sections(problem, events, loads, effort);
        find_busiest(problem, loads);
    }
    free(events);
    free(loads);
    return ok ? MO_OK : MO_NO_MEMORY_FOR("the planner");
}
