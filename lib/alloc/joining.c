/* Items with the same lifetime can be stacked, and an item that ends as another of its size starts
 * can hand its place over. Each join may allow more. Tight packings are full of both kinds, and the
 * search finds such packings far sooner if the joins are made beforehand. */
#include "alloc/packing.h"

#include <stdlib.h>

typedef struct {
    int count, roots;
    mo_arena_item_t *items; /* A root's entry covers all the items that are joined to the root. */
    uint64_t *fixed;
    int *parent;     /* A root is its own parent. */
    int64_t *within; /* Each item's offset in its parent. */
    int *shuffled;   /* The roots that are not fixed, in a random order. */
    int shuffled_count;
    mo_ranked_t *ranks;
    int refusals; /* The percentage of possible joins that are skipped at random. */
    mo_effort_t *effort;
} joiner_t;

static int root_of(const joiner_t *joiner, int index, int64_t *offset) {
    for (*offset = 0; joiner->parent[index] != index; index = joiner->parent[index])
        *offset += joiner->within[index];
    return index;
}

static void shuffle_roots(joiner_t *joiner) {
    joiner->shuffled_count = 0;
    for (int i = 0; i < joiner->count; i++)
        if (joiner->parent[i] == i && joiner->fixed[i] == MO_ANY_OFFSET) {
            const int at = mo_draw(joiner->effort, ++joiner->shuffled_count);
            joiner->shuffled[joiner->shuffled_count - 1] = joiner->shuffled[at];
            joiner->shuffled[at] = i;
        }
}

static bool join(joiner_t *joiner, int root, int other, uint64_t offset) {
    const uint64_t alignment = joiner->items[root].alignment;
    if (alignment != joiner->items[other].alignment || offset % alignment ||
        mo_draw(joiner->effort, 100) < joiner->refusals)
        return false;
    joiner->parent[other] = root;
    joiner->within[other] = (int64_t)offset;
    joiner->roots--;
    return true;
}

static void stack(joiner_t *joiner) {
    mo_ranked_t *ranks = joiner->ranks;
    shuffle_roots(joiner);
    for (int i = 0; i < joiner->shuffled_count; i++) {
        const mo_arena_item_t *item = &joiner->items[joiner->shuffled[i]];
        ranks[i] = (mo_ranked_t){item->lower, item->upper, i};
    }
    mo_rank(ranks, joiner->shuffled_count, joiner->effort);
    for (int i = 1, bottom = 0; i < joiner->shuffled_count; i++) {
        const int root = joiner->shuffled[ranks[bottom].index],
                  other = joiner->shuffled[ranks[i].index];
        if (ranks[i].key == ranks[bottom].key && ranks[i].tie == ranks[bottom].tie &&
            join(joiner, root, other, joiner->items[root].size))
            joiner->items[root].size += joiner->items[other].size;
        else
            bottom = i;
    }
}

/* For each size and step, the ends are ranked before the starts. */
static void chain(joiner_t *joiner) {
    mo_ranked_t *ranks = joiner->ranks;
    shuffle_roots(joiner);
    const int count = joiner->shuffled_count;
    for (int i = 0; i < count; i++) {
        const mo_arena_item_t *item = &joiner->items[joiner->shuffled[i]];
        ranks[i] = (mo_ranked_t){(int64_t)item->size, ~item->upper, i};
        ranks[count + i] = (mo_ranked_t){(int64_t)item->size, ~item->lower, count + i};
    }
    mo_rank(ranks, 2 * count, joiner->effort);
    for (int i = 0, end = 0; i < 2 * count; i++) {
        if (ranks[i].key != ranks[end].key || ranks[i].tie != ranks[end].tie)
            end = i;
        if (ranks[i].index < count || ranks[end].index >= count)
            continue;
        const int root = root_of(joiner, joiner->shuffled[ranks[end++].index], &(int64_t){0}),
                  other = joiner->shuffled[ranks[i].index - count];
        if (join(joiner, root, other, 0))
            joiner->items[root].upper = joiner->items[other].upper;
    }
}

static mo_status_t join_all(mo_joined_t *joined, joiner_t *joiner, const mo_problem_t *original) {
    enum { MOST_ROUNDS = 40 };
    static const int refusals[] = {0, 0, 20, 50};
    /* Items whose steps match exactly are likelier to belong together, but sections match more
     * often. */
    const bool by_sections = mo_draw(joiner->effort, 4) == 0;
    for (int i = 0; i < joiner->count; i++) {
        const mo_item_t *item = &original->items[i];
        joiner->items[i] = (mo_arena_item_t){by_sections ? item->first : item->lower,
                                             by_sections ? item->end : item->upper, NULL,
                                             (uint64_t)item->size, (uint64_t)item->alignment};
        joiner->fixed[i] = item->fixed == MO_NOT_FIXED ? MO_ANY_OFFSET : (uint64_t)item->fixed;
        joiner->parent[i] = i;
    }
    joiner->refusals = refusals[mo_draw(joiner->effort, MO_COUNT(refusals))];
    for (int round = mo_draw(joiner->effort, 2), idle = 0; idle < 2 && round < MOST_ROUNDS;
         round++) {
        const int before = joiner->roots;
        (round % 2 ? chain : stack)(joiner);
        idle = joiner->roots == before ? idle + 1 : 0;
    }
    int *number = joiner->shuffled;
    for (int i = 0, next = 0; i < joiner->count; i++)
        if (joiner->parent[i] == i) {
            joiner->items[next] = joiner->items[i];
            joiner->fixed[next] = joiner->fixed[i];
            number[i] = next++;
        }
    for (int i = 0; i < joiner->count; i++)
        joined->part_of[i] = number[root_of(joiner, i, &joined->within[i])];
    return mo_problem_init(&joined->problem, joiner->items, joiner->fixed, joiner->roots,
                           joiner->effort);
}

mo_status_t mo_join_items(mo_joined_t *joined, const mo_problem_t *original, mo_effort_t *effort) {
    const size_t count = (size_t)original->count;
    *joined = (mo_joined_t){.part_of = calloc(3 * count, sizeof(int)),
                            calloc(3 * count, sizeof(int64_t))};
    joiner_t joiner = {original->count, original->count, calloc(count, sizeof(mo_arena_item_t)),
                       .ranks = calloc(2 * count, sizeof(mo_ranked_t)), .effort = effort};
    mo_status_t status = MO_OK;
    if (joined->part_of && joined->within && joiner.items && joiner.ranks) {
        joiner.parent = joined->part_of + count;
        joiner.shuffled = joiner.parent + count;
        joiner.within = joined->within + count;
        joiner.fixed = (uint64_t *)joiner.within + count;
        status = join_all(joined, &joiner, original);
    } else {
        status = MO_NO_MEMORY_FOR("the planner");
    }
    free(joiner.items);
    free(joiner.ranks);
    return status;
}

void mo_joined_free(const mo_joined_t *joined) {
    free(joined->problem.items);
    free(joined->part_of);
    free(joined->within);
}
