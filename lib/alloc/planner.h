/* The planner: first fit in a few orders, and then a search for better. */
#ifndef MO_ALLOC_PLANNER_H
#define MO_ALLOC_PLANNER_H

#include "alloc/packing.h"

/* Finds the smallest offsets that the options allow. The items are checked, and their sizes and
 * alignments are final. */
mo_status_t mo_pack(const mo_arena_item_t *items, int count, const mo_arena_options_t *options,
                    uint64_t *offsets, uint64_t *lower_bound);

#endif
