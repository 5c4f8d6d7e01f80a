#include "cache.h"

mo_status_t cache_create(cache_t *cache, const model_t *model, int64_t most_pages) {
    const int64_t heads = model->width / HEAD;
    const mo_scheme_t scheme = {sizeof scheme, .rule = MO_SCALES_ABSMAX, (int64_t[]){1, 1, HEAD},
                                MO_F32};
    mo_desc_t *desc = NULL;
    MO_RETURN_ON_ERROR(mo_desc_create(&desc, MO_S8, 3, (int64_t[]){0, heads, HEAD}, "AbC16a64c"));
    cache->layer_count = model->layer_count;
    for (int i = 0; i < 2 * cache->layer_count; i++) {
        memory_t **pool = &cache->pools[i / 2][i % 2];
        MO_RETURN_ON_ERROR(mo_memory_create_scaled(pool, desc, &scheme, NULL, 0));
        MO_RETURN_ON_ERROR(
            mo_memory_reserve(*pool, (int64_t[]){most_pages * PAGE, heads, HEAD}, NULL));
    }
    mo_desc_release(desc);
    memory_t *tokens = NULL;
    MO_RETURN_ON_ERROR(
        mo_memory_wrap_from_text(&tokens, "f32", 3, (int64_t[]){1, heads, HEAD}, NULL, NULL, 0));
    MO_RETURN_ON_ERROR(mo_scatter_plan_create(&cache->store, cache->pools[0][KEYS], tokens, 0, 0));
    MO_RETURN_ON_ERROR(mo_gather_plan_create(&cache->load, tokens, cache->pools[0][KEYS], 0, 0));
    mo_memory_release(tokens);
    return MO_OK;
}

void cache_release(cache_t *cache) {
    for (int i = 0; i < 2 * cache->layer_count; i++)
        mo_memory_release(cache->pools[i / 2][i % 2]);
    mo_index_plan_release(cache->store);
    mo_index_plan_release(cache->load);
}

static mo_status_t add_page(cache_t *cache, int32_t *first_slot) {
    const memory_t *any = cache->pools[0][KEYS];
    const int64_t dims[] = {dim_of(any, 0) + PAGE, dim_of(any, 1), HEAD};
    *first_slot = (int32_t)dim_of(any, 0);
    for (int i = 0; i < 2 * cache->layer_count; i++)
        MO_RETURN_ON_ERROR(mo_memory_set_dims(cache->pools[i / 2][i % 2], dims, MO_IN_PLACE, NULL));
    return MO_OK;
}

mo_status_t cache_extend(cache_t *cache, sequence_t *sequence) {
    int32_t *slot = &sequence->slots[sequence->length];
    if (sequence->length++ % PAGE == 0)
        return add_page(cache, slot);
    *slot = slot[-1] + 1;
    return MO_OK;
}

mo_status_t cache_fork(cache_t *cache, sequence_t *child, const sequence_t *parent) {
    const int64_t used = parent->length % PAGE;
    *child = *parent;
    child->length -= used;
    for (int64_t i = 0; i < used; i++)
        MO_RETURN_ON_ERROR(cache_extend(cache, child));
    for (int i = 0; i < 2 * cache->layer_count && used; i++) {
        memory_t *pool = cache->pools[i / 2][i % 2];
        const int64_t to[3] = {child->slots[child->length - used]},
                      from[3] = {parent->slots[parent->length - used]};
        /* Within one scheme, the codes and their scales move as they are. */
        MO_RETURN_ON_ERROR(mo_reorder_region(pool, to, pool, from,
                                             (int64_t[]){used, dim_of(pool, 1), HEAD}, NULL));
    }
    return MO_OK;
}
