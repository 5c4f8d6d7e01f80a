/* Each thread works on one of a pool's shards, so that threads share no cache line. The cap on idle
 * bytes is dealt out to the shards as credit, which a shard keeps until another needs it. */
#include "alloc/pool.h"

#include "alloc/free_list.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/sized.h"
#include "memory/memory.h"

#include <string.h>

enum { SHARDS = MO_POOL_SHARDS };

/* All fields but the first two change under `lock`. Buffers are freed outside the lock. */
typedef struct mo_shard {
    _Alignas(MO_CACHE_LINE) mo_pool_t *pool;
    mo_lock_t lock;
    bool closed;
    size_t credit; /* The shard's share of the cap, which is at least its idle bytes. */
    uint64_t hits;
    mo_free_list_t idle;
} shard_t;

struct mo_pool {
    mo_refcount_t references; /* The user holds one reference, and so does each buffer. */
    mo_device_t *device;      /* The pool holds a reference. */
    size_t max_idle_bytes;
    atomic_size_t spare_credit; /* The part of the cap that no shard has. */
    atomic_size_t bytes;        /* The size of all buffers, idle or not. */
    /* This count is also the clock that ages idle buffers. All shards share it, and hits only read
     * it. */
    _Atomic(uint64_t) misses;
    shard_t shards[SHARDS];
};

static inline shard_t *lock(shard_t *shard) {
    mo_lock(shard->lock);
    return shard;
}

static inline void unlock(shard_t *shard) {
    mo_unlock(shard->lock);
}

static shard_t *own_shard(mo_pool_t *pool) {
    static atomic_uint threads;
    static MO_THREAD_LOCAL unsigned number;
    if (MO_UNLIKELY(number == 0))
        number = atomic_fetch_add(&threads, 1) % SHARDS + 1;
    return &pool->shards[number - 1];
}

static void drop_references(mo_pool_t *pool, size_t count) {
    if (count && atomic_fetch_sub(&pool->references, count) == count) {
        mo_device_drop(pool->device);
        mo_os_free(pool, sizeof *pool);
    }
}

static void destroy_buffers(mo_pool_t *pool, mo_cached_buffer_t *list) {
    for (const mo_cached_buffer_t *cached = list; cached; cached = cached->older)
        atomic_fetch_sub(&pool->bytes, cached->size);
    drop_references(pool, mo_cached_buffers_destroy(list));
}

/* Frees up to `bytes` of a shard's buffers, sparing those that went idle after `latest`, and takes
 * back the credit that the shard does not use. Returns the bytes freed. The caller holds a
 * reference to the pool. */
static size_t shrink(shard_t *shard, size_t bytes, uint64_t latest) {
    mo_free_list_t *idle = &lock(shard)->idle;
    const size_t before = idle->bytes;
    mo_cached_buffer_t *evicted = mo_free_list_evict(idle, before - MO_MIN(bytes, before), latest);
    const size_t freed = before - idle->bytes;
    MO_ASSERT(shard->credit >= before);
    atomic_fetch_add(&shard->pool->spare_credit, shard->credit - idle->bytes);
    shard->credit = idle->bytes;
    unlock(shard);
    destroy_buffers(shard->pool, evicted);
    return freed;
}

static uint64_t oldest_in(shard_t *shard) {
    const uint64_t since = mo_free_list_oldest(&lock(shard)->idle);
    unlock(shard);
    return since;
}

/* Frees `bytes` of the buffers that have been idle longest in any shard. Returns false if there are
 * none. */
static bool evict(mo_pool_t *pool, size_t bytes) {
    uint64_t since[SHARDS];
    for (int i = 0; i < SHARDS; i++)
        since[i] = oldest_in(&pool->shards[i]);
    size_t freed = 0;
    while (freed < bytes) {
        int oldest = 0;
        uint64_t next = UINT64_MAX;
        for (int i = 1; i < SHARDS; i++) {
            next = MO_MIN(next, MO_MAX(since[i], since[oldest]));
            oldest = since[i] < since[oldest] ? i : oldest;
        }
        if (since[oldest] == UINT64_MAX)
            break;
        shard_t *shard = &pool->shards[oldest];
        freed += shrink(shard, bytes - freed, next);
        since[oldest] = oldest_in(shard);
    }
    return freed > 0;
}

/* Takes back the shards' unused credit first, and then evicts the oldest buffers. Other threads may
 * take the credit that this one frees, so the call gives up after a few turns. */
static bool obtain_credit(mo_pool_t *pool, size_t bytes) {
    enum { TURNS = 4 };
    for (int turn = 0; bytes <= pool->max_idle_bytes; turn++) {
        size_t spare = atomic_load(&pool->spare_credit);
        while (spare >= bytes)
            if (atomic_compare_exchange_weak(&pool->spare_credit, &spare, spare - bytes))
                return true;
        for (int i = 0; turn == 0 && i < SHARDS; i++)
            shrink(&pool->shards[i], 0, 0);
        if (turn == TURNS || (turn > 0 && !evict(pool, bytes - spare)))
            break;
    }
    return false;
}

static inline bool try_to_keep(mo_cached_buffer_t *cached, size_t new_credit) {
    shard_t *shard = lock(cached->home);
    shard->credit += new_credit;
    const bool fits = !shard->closed && shard->credit - shard->idle.bytes >= cached->size;
    if (fits)
        mo_free_list_put(&shard->idle, cached,
                         atomic_load_explicit(&shard->pool->misses, memory_order_relaxed));
    unlock(shard);
    return fits;
}

static void give_back(void *handle, void *context) {
    (void)handle;
    mo_cached_buffer_t *cached = context;
    mo_cached_buffer_expose(cached, 0);
    if (MO_LIKELY(try_to_keep(cached, 0)))
        return;
    /* Once the buffer is on the list, another thread may free it and drop its reference to the
     * pool. */
    mo_pool_t *pool = cached->home->pool;
    mo_refcount_add(&pool->references);
    cached->older = NULL;
    if (!obtain_credit(pool, cached->size) || !try_to_keep(cached, cached->size))
        destroy_buffers(pool, cached);
    drop_references(pool, 1);
}

static inline mo_cached_buffer_t *reuse(shard_t *shard, unsigned size_class) {
    mo_cached_buffer_t *cached =
        mo_free_list_take(&lock(shard)->idle, size_class, shard->pool->device);
    shard->hits += cached != NULL;
    unlock(shard);
    return cached;
}

static MO_NOINLINE mo_status_t find_elsewhere(mo_cached_buffer_t **out, mo_pool_t *pool,
                                              unsigned size_class) {
    for (int i = 0; i < SHARDS; i++)
        if ((*out = reuse(&pool->shards[i], size_class)))
            return MO_OK;
    mo_status_t status = mo_cached_buffer_create(out, pool->device, size_class);
    if (status == MO_OUT_OF_MEMORY) {
        mo_pool_trim(pool, 0);
        status = mo_cached_buffer_create(out, pool->device, size_class);
    }
    MO_TRY(status);
    mo_refcount_add(&pool->references);
    atomic_fetch_add(&pool->bytes, (*out)->size);
    atomic_fetch_add(&pool->misses, 1);
    return MO_OK;
}

mo_pool_t *mo_pool_of(const mo_memory_t *memory) {
    const mo_buffer_t *buffer = &memory->binding.storage->buffer;
    mo_pool_t *pool =
        buffer->release == give_back ? ((mo_cached_buffer_t *)buffer->context)->home->pool : NULL;
    return pool && pool->device == memory->binding.place.device ? pool : NULL;
}

mo_status_t mo_pool_acquire_for(mo_memory_t **out, mo_pool_t *pool, const mo_desc_t *desc,
                                unsigned flags, const void *caller) {
    if (desc->size == 0)
        return mo_memory_create_for(out, desc, pool->device, flags, caller);
    shard_t *shard = own_shard(pool);
    const bool guarded = mo_guards_buffers(pool->device) && desc->size < MO_MAX_BYTES / 2;
    const size_t guard = guarded ? MO_GUARD_BYTES : 0;
    const unsigned size_class = mo_size_class(desc->size + 2 * guard);
    mo_cached_buffer_t *cached = reuse(shard, size_class);
    if (!cached)
        MO_TRY(find_elsewhere(&cached, pool, size_class));
    cached->home = shard;
    if (cached->desc != desc) {
        mo_desc_release(cached->desc);
        cached->desc = mo_desc_retain(desc);
    }
    const mo_buffer_t buffer = {guarded ? (uint8_t *)cached->handle + guard : cached->handle,
                                mo_align_up(desc->size, MO_BUFFER_ALIGNMENT), give_back, cached};
    mo_cached_buffer_expose(cached, buffer.capacity);
    return mo_memory_create_recycled(out, desc, pool->device, &buffer, guarded, flags, caller);
}

mo_status_t mo_pool_acquire(mo_memory_t **out, mo_pool_t *pool, const mo_desc_t *desc,
                            unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(pool);
    MO_REQUIRE(desc);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    return mo_pool_acquire_for(out, pool, desc, flags, MO_CALLER);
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
    for (int i = 0; i < SHARDS; i++) {
        pool->shards[i].pool = pool;
        pool->shards[i].lock = (mo_lock_t)(MO_LOCK_FIRST_SHARD + i);
    }
    *out = pool;
    return MO_OK;
}

/* The shards are locked together, or a buffer that moves between two would count twice. */
static mo_pool_stats_t count(mo_pool_t *pool) {
    mo_pool_stats_t stats = {.misses = atomic_load(&pool->misses)};
    for (int i = 0; i < SHARDS; i++) {
        stats.idle_bytes += lock(&pool->shards[i])->idle.bytes;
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
    const size_t idle = pool ? count(pool).idle_bytes : 0;
    if (idle > keep_bytes)
        evict(pool, idle - keep_bytes);
}

void mo_pool_release(mo_pool_t *pool) {
    if (!pool)
        return;
    for (int i = 0; i < SHARDS; i++) {
        lock(&pool->shards[i])->closed = true;
        unlock(&pool->shards[i]);
        shrink(&pool->shards[i], SIZE_MAX, UINT64_MAX);
    }
    drop_references(pool, 1);
}
