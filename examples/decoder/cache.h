/* A paged, quantised cache of keys and values.
 *
 * Each layer has a pool of keys and one of values. A slot of a pool holds one token, and a page is
 * 16 slots. A sequence is a list of slots, so several sequences can share pages. */
#ifndef DECODER_CACHE_H
#define DECODER_CACHE_H

#include "model.h"

enum { PAGE = 16, MOST_POSITIONS = 1024, KEYS = 0, VALUES = 1 };

typedef struct {
    int64_t length;
    int32_t slots[MOST_POSITIONS];
} sequence_t;

typedef struct {
    int layer_count;
    memory_t *pools[MOST_LAYERS][2]; /* slots x heads x HEAD */
    mo_index_plan_t *store, *load;   /* All pools are alike, so these serve them all. */
} cache_t;

/* Reserves room for so many pages, which take no memory until they are used. */
mo_status_t cache_create(cache_t *cache, const model_t *model, int64_t most_pages);
void cache_release(cache_t *cache);

/* Gives the sequence a slot for one more token. */
mo_status_t cache_extend(cache_t *cache, sequence_t *sequence);

/* The child shares the parent's full pages, and gets a copy of the last if that has room left. */
mo_status_t cache_fork(cache_t *cache, sequence_t *child, const sequence_t *parent);

#endif
