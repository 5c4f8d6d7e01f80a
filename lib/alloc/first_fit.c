/* A segment tree over the sections says which offsets are taken. Each node keeps sorted ranges that
 * merge where they touch, so a stack of a thousand buffers is stepped over as one. */
#include "alloc/packing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t low, high;
} range_t;

typedef struct {
    int count, room;
    range_t *ranges;
} set_t;

typedef struct {
    /* These offsets are taken in all of the node's sections, by items recorded here. */
    set_t throughout;
    set_t anywhere; /* These are taken in some of the sections, by items recorded here or below. */
} node_t;

/* Searching a set larger than this costs several mispredicted branches, and so more ticks. */
enum { LARGE_SET = 32 };

/* On each level of the tree, an item meets at most two nodes that it covers and two that it does
 * not. */
enum { MAX_NODES = 4 * 24 };

typedef struct {
    int count;
    node_t *nodes[MAX_NODES];
    bool covered[MAX_NODES];
} path_t;

static void find_nodes(path_t *path, node_t *node, int first, int end, const mo_item_t *item) {
    const bool covered = item->first <= first && end <= item->end;
    path->nodes[path->count] = node;
    path->covered[path->count++] = covered;
    const int middle = first + (end - first) / 2;
    if (!covered && item->first < middle)
        find_nodes(path, node + 1, first, middle, item);
    if (!covered && item->end > middle)
        find_nodes(path, node + 2 * (ptrdiff_t)(middle - first), middle, end, item);
}

/* Returns the index of the first range, from `from` on, that ends past `offset`. */
static int first_past(const set_t *set, int from, int64_t offset) {
    int end = set->count;
    if (from < end && set->ranges[from].high > offset)
        return from;
    while (from < end) {
        const int middle = from + (end - from) / 2;
        if (set->ranges[middle].high > offset)
            end = middle;
        else
            from = middle + 1;
    }
    return from;
}

static bool add_range(set_t *set, range_t range, mo_effort_t *effort) {
    const int first = first_past(set, 0, range.low - 1);
    int end = first;
    /* NOLINTNEXTLINE(*NullDereference): a set with no array has a count of 0 */
    for (; end < set->count && set->ranges[end].low <= range.high; end++)
        range = (range_t){MO_MIN(range.low, set->ranges[end].low),
                          MO_MAX(range.high, set->ranges[end].high)};
    if (end == first && set->count == set->room) {
        const int room = 2 * set->room + 1;
        range_t *ranges = realloc(set->ranges, (size_t)room * sizeof *ranges);
        if (!ranges)
            return false;
        set->ranges = ranges;
        set->room = room;
    }
    memmove(set->ranges + first + 1, set->ranges + end, (size_t)(set->count - end) * sizeof range);
    effort->ticks += (set->count - end) / 4;
    set->ranges[first] = range;
    set->count += first + 1 - end;
    return true;
}

/* Goes round the sets and moves the offset past whatever is in the way, until it is free in all. */
static int64_t lowest_free(const path_t *path, const mo_item_t *item, mo_effort_t *effort) {
    const set_t *sets[MAX_NODES];
    int next[MAX_NODES], count = 0;
    for (int i = 0; i < path->count; i++) {
        sets[count] = path->covered[i] ? &path->nodes[i]->anywhere : &path->nodes[i]->throughout;
        next[count] = 0;
        count += sets[count]->count > 0;
    }
    int64_t offset = MO_MAX(item->fixed, 0);
    for (int i = 0, agreed = 0; agreed < count; i = i + 1 < count ? i + 1 : 0, agreed++) {
        const set_t *set = sets[i];
        effort->ticks += set->count > LARGE_SET ? 20 : 6;
        for (next[i] = first_past(set, next[i], offset);
             next[i] < set->count && set->ranges[next[i]].low < offset + item->size; next[i]++) {
            offset = MO_MAX(offset, mo_item_align(item, set->ranges[next[i]].high));
            agreed = 0;
            effort->ticks += 3;
        }
    }
    return offset;
}

static mo_status_t refuse_overlap(const mo_problem_t *problem, const mo_item_t *item) {
    const mo_item_t *other = problem->items;
    while (other == item || other->fixed == MO_NOT_FIXED || other->first >= item->end ||
           item->first >= other->end || other->fixed >= item->fixed + item->size ||
           item->fixed >= other->fixed + other->size)
        other++;
    return MO_INVALID("items %d and %d are alive at once, and their fixed offsets overlap",
                      MO_MIN(other->index, item->index), MO_MAX(other->index, item->index));
}

static mo_status_t fit(node_t *tree, const mo_problem_t *problem, int index, int64_t *offsets,
                       mo_effort_t *effort) {
    const mo_item_t *item = &problem->items[index];
    path_t path;
    path.count = 0;
    find_nodes(&path, tree, 0, problem->sections, item);
    const int64_t offset = offsets[index] = lowest_free(&path, item, effort);
    if (item->fixed != MO_NOT_FIXED && offset != item->fixed)
        return refuse_overlap(problem, item);
    const range_t range = {offset, offset + item->size};
    effort->ticks += 50 * (int64_t)path.count;
    for (int n = 0; n < path.count; n++)
        if (!add_range(&path.nodes[n]->anywhere, range, effort) ||
            (path.covered[n] && !add_range(&path.nodes[n]->throughout, range, effort)))
            return MO_NO_MEMORY_FOR("the planner");
    return MO_OK;
}

mo_status_t mo_pack_first_fit(const mo_problem_t *problem, const mo_ranked_t *order,
                              int64_t deadline, int64_t *offsets, bool *done, mo_effort_t *effort) {
    enum { BATCH = 256 };
    const size_t node_count = 2 * (size_t)problem->sections;
    node_t *tree = calloc(node_count, sizeof *tree);
    mo_status_t status = tree ? MO_OK : MO_NO_MEMORY_FOR("the planner");
    const int64_t start = effort->ticks;
    *done = true;
    for (int i = 0; status == MO_OK && *done && i < problem->count; i++) {
        /* Later items seldom take fewer ticks than those so far, so the average predicts the
         * total. */
        if (i && i % BATCH == 0 && problem->items[order[i].index].fixed == MO_NOT_FIXED)
            *done = effort->ticks + (effort->ticks - start) / i * (problem->count - i) <= deadline;
        status = fit(tree, problem, order[i].index, offsets, effort);
    }
    for (size_t n = 0; tree && n < node_count; n++) {
        free(tree[n].throughout.ranges);
        free(tree[n].anywhere.ranges);
    }
    free(tree);
    return status;
}
