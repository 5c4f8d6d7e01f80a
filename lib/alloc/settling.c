/* Makes room for the fixed items in a packing that left them out. From the bottom up, each free
 * item comes to rest on those before it, or above the fixed ones that are in its way. */
#include "alloc/packing.h"

#include <stdlib.h>

/* A range of offsets that fixed items take at some time. */
typedef struct {
    int64_t low, high;
} band_t;

/* A tree of heights, whose second half is the sections. */
typedef struct {
    int64_t throughout, anywhere;
} node_t;

/* Returns the greatest height under the item, and raises all the ground under it to at least
 * `height`. */
static int64_t raise_ground(node_t *tree, int sections, const mo_item_t *item, int64_t height) {
    int64_t ground = 0;
    for (int first = item->first + sections, end = item->end + sections; first < end;
         first = (first + 1) / 2, end /= 2)
        for (int edge = 0; edge < 2; edge++)
            if ((edge ? end : first) % 2) {
                node_t *node = &tree[edge ? end - 1 : first];
                ground = MO_MAX(ground, node->anywhere);
                *node = (node_t){MO_MAX(node->throughout, height), MO_MAX(node->anywhere, height)};
            }
    for (int edge = 0; edge < 2; edge++)
        for (int at = ((edge ? item->end - 1 : item->first) + sections) / 2; at; at /= 2) {
            ground = MO_MAX(ground, tree[at].throughout);
            tree[at].anywhere = MO_MAX(tree[at].anywhere, height);
        }
    return ground;
}

static int list_bands(band_t *bands, const mo_problem_t *problem, const mo_ranked_t *order) {
    int count = 0;
    for (int i = 0; i < problem->count; i++) {
        const mo_item_t *item = &problem->items[order[i].index];
        if (item->fixed == MO_NOT_FIXED)
            continue;
        if (count == 0 || bands[count - 1].high < item->fixed)
            bands[count++] = (band_t){item->fixed, 0};
        bands[count - 1].high = MO_MAX(bands[count - 1].high, item->fixed + item->size);
    }
    return count;
}

/* An item that fits none of the next few gaps goes above them all, so that the time stays low. */
static int64_t clear_bands(const band_t *bands, int count, const mo_item_t *item, int64_t ground) {
    enum { MOST_GAPS = 64 };
    int next = 0;
    for (int end = count; next < end;)
        if (bands[(next + end) / 2].high <= ground)
            next = (next + end) / 2 + 1;
        else
            end = (next + end) / 2;
    int64_t offset = mo_item_align(item, ground);
    for (int at = next; at < count && bands[at].low < offset + item->size; at++) {
        at = at - next < MOST_GAPS ? at : count - 1;
        offset = MO_MAX(offset, mo_item_align(item, bands[at].high));
    }
    return offset;
}

mo_status_t mo_settle_around_fixed(const mo_problem_t *problem, const mo_ranked_t *order,
                                   int64_t *offsets, mo_effort_t *effort) {
    node_t *tree = calloc(2 * (size_t)problem->sections, sizeof *tree);
    band_t *bands = calloc((size_t)problem->count, sizeof *bands);
    const bool ok = tree && bands;
    const int band_count = ok ? list_bands(bands, problem, order) : 0;
    for (int i = 0; ok && i < problem->count; i++) {
        const int index = order[i].index;
        const mo_item_t *item = &problem->items[index];
        if (item->fixed != MO_NOT_FIXED)
            continue;
        offsets[index] =
            clear_bands(bands, band_count, item, raise_ground(tree, problem->sections, item, 0));
        raise_ground(tree, problem->sections, item, offsets[index] + item->size);
    }
    effort->ticks += 500 * (int64_t)problem->count;
    free(tree);
    free(bands);
    return ok ? MO_OK : MO_NO_MEMORY_FOR("the planner");
}
