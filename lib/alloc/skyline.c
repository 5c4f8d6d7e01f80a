/* Builds from the bottom up: the lowest stretch of the skyline gets the longest item that lies
 * within it, or is raised to its lower neighbour (after Burke, Kendall and Whitwell, 2004). */
#include "alloc/packing.h"

#include <stdlib.h>

/* A node of a k-d tree over the items' first and end sections. A node lies in the middle of its
 * subtree's part of the array. */
typedef struct {
    /* An item's first and end sections, and its index, which is -1 once the item is placed. */
    int ends[2], index;
    /* The bounds of the ends of the subtree's items that are yet to place. */
    int least[2], most[2];
    int longest; /* The length of the longest of those items, or 0 if there is none. */
} node_t;

/* A stretch is known by its first section. */
typedef struct {
    int64_t height;
    int before, end; /* `end` is 0 in a section where no stretch starts. */
} stretch_t;

typedef struct {
    const mo_problem_t *problem;
    mo_effort_t *effort;
    node_t *nodes;
    stretch_t *stretches;
    int *lowest; /* This is a tournament tree, whose second half is the sections. */
    int wanted[2], found, found_length;
} skyline_t;

static int compare_ends(const node_t *a, const node_t *b, int axis) {
    return a->ends[axis] != b->ends[axis] ? a->ends[axis] - b->ends[axis] : a->index - b->index;
}

static int compare_firsts(const void *a, const void *b) {
    return compare_ends(a, b, 0);
}

static int compare_lasts(const void *a, const void *b) {
    return compare_ends(a, b, 1);
}

static void summarise(node_t *nodes, int low, int high) {
    const int middle = (low + high) / 2;
    node_t *node = &nodes[middle];
    const node_t *below[] = {low < middle ? &nodes[(low + middle) / 2] : NULL,
                             middle + 1 < high ? &nodes[(middle + 1 + high) / 2] : NULL};
    node->longest = node->index < 0 ? 0 : node->ends[1] - node->ends[0];
    for (int axis = 0; axis < 2; axis++)
        node->least[axis] = node->most[axis] = node->ends[axis];
    for (int i = 0; i < 2; i++) {
        if (!below[i] || !below[i]->longest)
            continue;
        for (int axis = 0; axis < 2; axis++) {
            node->least[axis] = node->longest ? MO_MIN(node->least[axis], below[i]->least[axis])
                                              : below[i]->least[axis];
            node->most[axis] = node->longest ? MO_MAX(node->most[axis], below[i]->most[axis])
                                             : below[i]->most[axis];
        }
        node->longest = MO_MAX(node->longest, below[i]->longest);
    }
}

static void build(node_t *nodes, int low, int high, int axis) {
    if (low == high)
        return;
    qsort(nodes + low, (size_t)(high - low), sizeof *nodes, axis ? compare_lasts : compare_firsts);
    build(nodes, low, (low + high) / 2, !axis);
    build(nodes, (low + high) / 2 + 1, high, !axis);
    summarise(nodes, low, high);
}

static void take_out(node_t *nodes, int low, int high, int at) {
    const int middle = (low + high) / 2;
    if (at == middle)
        nodes[at].index = -1;
    else
        take_out(nodes, at < middle ? low : middle + 1, at < middle ? middle : high, at);
    summarise(nodes, low, high);
}

/* Returns a bound on the length of any item of this subtree that lies within the wanted stretch. */
static int promise_of(const skyline_t *skyline, int low, int high) {
    const node_t *node = &skyline->nodes[(low + high) / 2];
    const int *wanted = skyline->wanted;
    if (low == high || node->most[0] < wanted[0] || node->least[1] > wanted[1])
        return 0;
    const int room = MO_MIN(node->most[1], wanted[1]) - MO_MAX(node->least[0], wanted[0]);
    return MO_MIN(node->longest, room);
}

static void find_longest(skyline_t *skyline, int low, int high) {
    const int middle = (low + high) / 2;
    const node_t *node = &skyline->nodes[middle];
    skyline->effort->ticks += 15;
    if (node->index >= 0 && node->ends[0] >= skyline->wanted[0] &&
        node->ends[1] <= skyline->wanted[1] &&
        node->ends[1] - node->ends[0] > skyline->found_length) {
        skyline->found = middle;
        skyline->found_length = node->ends[1] - node->ends[0];
    }
    const int promises[] = {promise_of(skyline, low, middle),
                            promise_of(skyline, middle + 1, high)};
    for (int turn = 0, right = promises[1] > promises[0]; turn < 2; turn++, right = !right)
        if (promises[right] > skyline->found_length)
            find_longest(skyline, right ? middle + 1 : low, right ? high : middle);
}

static void set_stretch(skyline_t *skyline, int first, stretch_t stretch) {
    stretch_t *all = skyline->stretches;
    int *lowest = skyline->lowest;
    all[first] = stretch;
    if (stretch.end)
        all[stretch.end].before = first;
    for (ptrdiff_t node = (first + skyline->problem->sections) / 2; node; node /= 2) {
        const int a = lowest[2 * node], b = lowest[2 * node + 1];
        lowest[node] = all[b].height < all[a].height ? b : a;
    }
}

/* Raises a stretch to `height`, and merges it with any neighbour of that height. */
static void raise_stretch(skyline_t *skyline, int first, int end, int64_t height) {
    const stretch_t *all = skyline->stretches, none = {INT64_MAX, 0, 0};
    const int before = all[first].before, next = end;
    if (next < skyline->problem->sections && all[next].height == height) {
        end = all[next].end;
        set_stretch(skyline, next, none);
    }
    if (first && all[before].height == height) {
        set_stretch(skyline, first, none);
        first = before;
    }
    set_stretch(skyline, first, (stretch_t){height, all[first].before, end});
}

static void place_all(skyline_t *skyline, int count, int64_t *offsets) {
    const stretch_t *all = skyline->stretches;
    for (int left = count; left;) {
        const int first = skyline->lowest[1];
        const stretch_t low = all[first];
        skyline->wanted[0] = first;
        skyline->wanted[1] = low.end;
        skyline->found_length = 0;
        find_longest(skyline, 0, count);
        if (!skyline->found_length) {
            raise_stretch(skyline, first, low.end,
                          MO_MIN(first ? all[low.before].height : INT64_MAX, all[low.end].height));
            continue;
        }
        const int index = skyline->nodes[skyline->found].index;
        const mo_item_t *item = &skyline->problem->items[index];
        offsets[index] = mo_item_align(item, low.height);
        take_out(skyline->nodes, 0, count, skyline->found);
        left--;
        if (item->end < low.end)
            set_stretch(skyline, item->end, low);
        if (item->first > first)
            set_stretch(skyline, first, (stretch_t){low.height, low.before, item->first});
        raise_stretch(skyline, item->first, item->end, offsets[index] + item->size);
    }
}

mo_status_t mo_pack_by_skyline(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort) {
    const size_t sections = (size_t)problem->sections;
    skyline_t skyline = {problem, effort, calloc((size_t)problem->count, sizeof(node_t)),
                         calloc(sections + 1, sizeof(stretch_t)),
                         .lowest = calloc(2 * sections, sizeof(int))};
    const bool ok = skyline.nodes && skyline.stretches && skyline.lowest;
    int count = 0;
    for (int i = 0; ok && i < problem->count; i++)
        if ((offsets[i] = problem->items[i].fixed) == MO_NOT_FIXED)
            skyline.nodes[count++] =
                (node_t){{problem->items[i].first, problem->items[i].end}, .index = i};
    for (int s = 0; ok && s <= problem->sections; s++)
        skyline.stretches[s].height = INT64_MAX;
    for (ptrdiff_t node = 2 * (ptrdiff_t)sections - 1; ok && node; node--)
        skyline.lowest[node] =
            node >= problem->sections ? (int)node - problem->sections : skyline.lowest[2 * node];
    if (ok) {
        build(skyline.nodes, 0, count, 0);
        set_stretch(&skyline, 0, (stretch_t){0, 0, problem->sections});
        place_all(&skyline, count, offsets);
        effort->ticks += 3000 * (int64_t)count;
    }
    free(skyline.nodes);
    free(skyline.stretches);
    free(skyline.lowest);
    return ok ? MO_OK : MO_NO_MEMORY_FOR("the planner");
}
