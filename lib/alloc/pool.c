/* Each thread works on one of a pool's shards, so that threads share no cache line. The cap on idle
 * bytes is dealt out to the shards as credit, which a shard keeps until another needs it. */
#include "base/posix.h"

#include "alloc/shelf.h"
#include "base/os.h"
#include "memory/owned.h"

#include <memobj/pool.h>

#include <sched.h>
#include <string.h>

enum { SHARDS = 16 };

typedef struct mo_shard {
    _Alignas(MO_LINE) atomic_bool locked;
    bool closed;
    size_t credit; /* at least the shelf's bytes */
    uint64_t hits;
    mo_pool_t *pool;
    mo_shelf_t shelf;
} shard_t;

struct mo_pool {
    mo_refcount_t references; /* the user's, and one for each block */
    mo_device_t *device;
    size_t max_idle_bytes;
    atomic_size_t spare_credit, bytes;
    _Atomic(uint64_t) misses;
    shard_t shards[SHARDS];
};

/* It is held for a few instructions only: blocks are freed outside it. */
static inline shard_t *lock(shard_t *shard) {
    while (MO_UNLIKELY(atomic_exchange_explicit(&shard->locked, true, memory_order_acquire)))
        sched_yield();
    return shard;
}

static inline void unlock(shard_t *shard) {
    atomic_store_explicit(&shard->locked, false, memory_order_release);
}

static shard_t *own_shard(mo_pool_t *pool) {
    static atomic_uint threads;
    static _Thread_local unsigned number;
    if (MO_UNLIKELY(number == 0))
        number = atomic_fetch_add(&threads, 1) % SHARDS + 1;
    return &pool->shards[number - 1];
}

static void drop_references(mo_pool_t *pool, size_t count) {
    if (count && atomic_fetch_sub(&pool->references, count) == count) {
        mo_device_drop(pool->device);
        mo_os_free(pool);
    }
}

static void destroy_blocks(mo_pool_t *pool, mo_slab_t *list) {
    for (const mo_slab_t *block = list; block; block = block->next)
        atomic_fetch_sub(&pool->bytes, block->size);
    drop_references(pool, mo_slabs_destroy(list));
}

/* Frees `bytes` of a shard's blocks, or all that it has, and takes back the credit that it does not
 * use. Returns the bytes freed. The caller holds a reference. */
static size_t shrink(shard_t *shard, size_t bytes) {
    mo_shelf_t *shelf = &lock(shard)->shelf;
    const size_t before = shelf->bytes;
    mo_slab_t *evicted = mo_shelf_evict(shelf, before - MO_MIN(bytes, before));
    const size_t freed = before - shelf->bytes;
    atomic_fetch_add(&shard->pool->spare_credit, shard->credit - shelf->bytes);
    shard->credit = shelf->bytes;
    unlock(shard);
    destroy_blocks(shard->pool, evicted);
    return freed;
}

/* Credit that lies unused goes first, and then other blocks. */
static bool obtain_credit(mo_pool_t *pool, size_t bytes) {
    size_t spare = atomic_load(&pool->spare_credit);
    for (int turn = 0; bytes <= pool->max_idle_bytes; turn++) {
        while (spare >= bytes)
            if (atomic_compare_exchange_weak(&pool->spare_credit, &spare, spare - bytes))
                return true;
        if (turn == 2 * SHARDS)
            break;
        shrink(&pool->shards[turn % SHARDS], turn < SHARDS ? 0 : bytes - spare);
        spare = atomic_load(&pool->spare_credit);
    }
    return false;
}

static inline bool try_to_shelve(mo_slab_t *block, size_t new_credit) {
    shard_t *shard = lock(block->home);
    shard->credit += new_credit;
    const bool fits = !shard->closed && shard->credit - shard->shelf.bytes >= block->size;
    if (fits)
        mo_shelf_put(&shard->shelf, block);
    unlock(shard);
    return fits;
}

static void give_back(void *handle, void *context) {
    (void)handle;
    mo_slab_t *block = context;
    mo_slab_expose(block, 0);
    if (MO_LIKELY(try_to_shelve(block, 0)))
        return;
    /* Once the block is shelved it may be freed at any time, and its reference with it. */
    mo_pool_t *pool = block->home->pool;
    mo_refcount_add(&pool->references);
    block->next = NULL;
    if (!obtain_credit(pool, block->size) || !try_to_shelve(block, block->size))
        destroy_blocks(pool, block);
    drop_references(pool, 1);
}

static inline mo_slab_t *reuse(shard_t *shard, unsigned size_class) {
    mo_slab_t *block = mo_shelf_take(&lock(shard)->shelf, size_class, shard->pool->device);
    shard->hits += block != NULL;
    unlock(shard);
    return block;
}

static MO_NOINLINE mo_status_t find_elsewhere(mo_slab_t **out, mo_pool_t *pool,
                                              unsigned size_class) {
    for (int i = 0; i < SHARDS; i++)
        if ((*out = reuse(&pool->shards[i], size_class)))
            return MO_OK;
    mo_status_t status = mo_slab_create(out, pool->device, mo_class_size(size_class));
    if (status == MO_OUT_OF_MEMORY) {
        mo_pool_trim(pool, 0);
        status = mo_slab_create(out, pool->device, mo_class_size(size_class));
    }
    MO_TRY(status);
    mo_refcount_add(&pool->references);
    atomic_fetch_add(&pool->bytes, (*out)->size);
    atomic_fetch_add(&pool->misses, 1);
    return MO_OK;
}

mo_status_t mo_pool_acquire(mo_memory_t **out, mo_pool_t *pool, const mo_desc_t *desc,
                            unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(pool);
    MO_REQUIRE(desc);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    if (desc->size == 0)
        return mo_memory_create_for(out, desc, pool->device, flags, MO_CALLER);
    shard_t *shard = own_shard(pool);
    const unsigned size_class = mo_size_class(desc->size);
    mo_slab_t *block = reuse(shard, size_class);
    if (!block)
        MO_TRY(find_elsewhere(&block, pool, size_class));
    block->home = shard;
    if (block->desc != desc) {
        mo_desc_release(block->desc);
        block->desc = mo_desc_retain(desc);
    }
    const mo_buffer_t buffer = {block->handle, mo_align_up(desc->size, MO_LINE), give_back, block};
    mo_slab_expose(block, buffer.capacity);
    return mo_memory_create_recycled(out, desc, pool->device, &buffer, flags, MO_CALLER);
}

mo_status_t mo_pool_create(mo_pool_t **out, mo_device_t *device, size_t max_idle_bytes) {
    MO_CLEAR_OUT(out);
    mo_pool_t *pool = mo_os_allocate(sizeof *pool);
    if (!pool)
        return MO_NO_MEMORY_FOR("a pool");
    memset(pool, 0, sizeof *pool);
    mo_refcount_init(&pool->references);
    pool->device = mo_device_hold(mo_device_or_cpu(device));
    atomic_init(&pool->spare_credit, pool->max_idle_bytes = max_idle_bytes);
    for (int i = 0; i < SHARDS; i++)
        pool->shards[i].pool = pool;
    *out = pool;
    return MO_OK;
}

/* The shards are locked together, or a block that moves between two would count twice. */
static mo_pool_stats_t count(mo_pool_t *pool) {
    mo_pool_stats_t stats = {.misses = atomic_load(&pool->misses)};
    for (int i = 0; i < SHARDS; i++) {
        stats.idle_bytes += lock(&pool->shards[i])->shelf.bytes;
        stats.hits += pool->shards[i].hits;
    }
    stats.used_bytes = atomic_load(&pool->bytes) - stats.idle_bytes;
    for (int i = 0; i < SHARDS; i++)
        unlock(&pool->shards[i]);
    return stats;
}

mo_status_t mo_pool_get_stats(mo_pool_t *pool, mo_pool_stats_t *stats) {
    MO_REQUIRE(pool);
    MO_REQUIRE(stats);
    const mo_pool_stats_t counted = count(pool);
    return mo_fill_sized_struct(stats, &counted, sizeof counted, "stats");
}

void mo_pool_trim(mo_pool_t *pool, size_t keep_bytes) {
    size_t idle = pool ? count(pool).idle_bytes : 0;
    for (int i = 0; i < SHARDS && idle > keep_bytes; i++) {
        const size_t freed = shrink(&pool->shards[i], idle - keep_bytes);
        idle -= MO_MIN(freed, idle);
    }
}

void mo_pool_release(mo_pool_t *pool) {
    if (!pool)
        return;
    for (int i = 0; i < SHARDS; i++) {
        lock(&pool->shards[i])->closed = true;
        unlock(&pool->shards[i]);
        shrink(&pool->shards[i], SIZE_MAX);
    }
    drop_references(pool, 1);
}
