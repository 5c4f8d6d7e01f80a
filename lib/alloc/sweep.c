/* Goes through time as an allocator would: each item gets the lowest gap that holds it. */
#include "alloc/packing.h"

#include <stdlib.h>

/* An item that is alive, in a treap by offset. Node 0 is none, and node 1 stands above all. */
typedef struct {
    int64_t offset;
    /* `gap` is the free room just below the item, and `widest` the largest gap in its subtree. */
    int64_t gap, widest;
    int child[2], priority;
} node_t;

enum { NONE, CEILING, FIRST_ITEM };

static int update(node_t *nodes, int at) {
    node_t *node = &nodes[at];
    node->widest = MO_MAX(nodes[node->child[0]].widest, nodes[node->child[1]].widest);
    node->widest = MO_MAX(node->widest, node->gap);
    return at;
}

static int merge(node_t *nodes, int low, int high) {
    if (!low || !high)
        return low + high;
    if (nodes[low].priority > nodes[high].priority) {
        nodes[low].child[1] = merge(nodes, nodes[low].child[1], high);
        return update(nodes, low);
    }
    nodes[high].child[0] = merge(nodes, low, nodes[high].child[0]);
    return update(nodes, high);
}

/* Splits a treap into the nodes below `offset` and the others. */
static void split(node_t *nodes, int at, int64_t offset, int *low, int *high) {
    if (!at) {
        *low = *high = NONE;
    } else if (nodes[at].offset < offset) {
        split(nodes, nodes[at].child[1], offset, &nodes[at].child[1], high);
        *low = update(nodes, at);
    } else {
        split(nodes, nodes[at].child[0], offset, low, &nodes[at].child[0]);
        *high = update(nodes, at);
    }
}

static void widen_lowest_gap(node_t *nodes, int at, int64_t more) {
    if (nodes[at].child[0])
        widen_lowest_gap(nodes, nodes[at].child[0], more);
    else
        nodes[at].gap += more;
    update(nodes, at);
}

/* Finds the lowest gap that holds the item. Once `*tries` gaps have proved too narrow after
 * aligning, only gaps that are wide enough for any alignment are considered. */
static int find_gap(const node_t *nodes, int at, const mo_item_t *item, int *tries) {
    const node_t *node = &nodes[at];
    if (node->widest < item->size + (*tries > 0 ? 0 : item->alignment - 1))
        return NONE;
    const int lower = find_gap(nodes, node->child[0], item, tries);
    if (lower || mo_item_align(item, node->offset - node->gap) + item->size <= node->offset)
        return lower ? lower : at;
    *tries -= node->gap >= item->size;
    return find_gap(nodes, node->child[1], item, tries);
}

static int add(node_t *nodes, int root, int at, const mo_item_t *item, mo_effort_t *effort) {
    const node_t *above = &nodes[find_gap(nodes, root, item, &(int){8})];
    const int64_t start = above->offset - above->gap, offset = mo_item_align(item, start);
    int low = NONE, high = NONE;
    nodes[at] =
        (node_t){offset, offset - start, offset - start, {NONE, NONE}, mo_draw(effort, INT32_MAX)};
    split(nodes, root, offset, &low, &high);
    widen_lowest_gap(nodes, high, start - offset - item->size);
    return merge(nodes, merge(nodes, low, at), high);
}

static int drop(node_t *nodes, int root, int at, const mo_item_t *item) {
    int low = NONE, high = NONE;
    split(nodes, root, nodes[at].offset, &low, &high);
    split(nodes, high, nodes[at].offset + 1, &at, &high);
    widen_lowest_gap(nodes, high, nodes[at].gap + item->size);
    return merge(nodes, low, high);
}

mo_status_t mo_pack_by_sweep(const mo_problem_t *problem, int64_t *offsets, mo_effort_t *effort) {
    node_t *nodes = calloc((size_t)problem->count + FIRST_ITEM, sizeof *nodes);
    mo_ranked_t *events = calloc(2 * (size_t)problem->count, sizeof *events);
    const bool ok = nodes && events;
    int count = 0, root = CEILING;
    /* In a section, deaths come before births, and those that are most aligned first. */
    for (int i = 0; ok && i < problem->count; i++) {
        const mo_item_t *item = &problem->items[i];
        if ((offsets[i] = item->fixed) != MO_NOT_FIXED)
            continue;
        events[count++] = (mo_ranked_t){-item->first, item->alignment, i};
        events[count++] = (mo_ranked_t){-item->end, INT64_MAX, i};
    }
    if (ok) {
        const int64_t top = INT64_MAX / 2;
        nodes[CEILING] = (node_t){top, top, top, {NONE, NONE}, 0};
        mo_rank(events, count, effort);
        effort->ticks += 1000 * (int64_t)count;
    }
    for (int e = 0; e < count; e++) {
        const int i = events[e].index;
        root = events[e].tie == INT64_MAX
                   ? drop(nodes, root, FIRST_ITEM + i, &problem->items[i])
                   : add(nodes, root, FIRST_ITEM + i, &problem->items[i], effort);
        offsets[i] = nodes[FIRST_ITEM + i].offset;
    }
    free(nodes);
    free(events);
    return ok ? MO_OK : MO_NO_MEMORY_FOR("the planner");
}
