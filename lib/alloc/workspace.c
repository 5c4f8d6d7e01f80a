/* Each thread caches idle buffers of its own. A buffer in use belongs to no thread, and no thread
 * touches another's cache. So there is no lock, and nothing for a thread's end or a fork to leave
 * half done. */
#include "alloc/free_list.h"
#include "base/error.h"
#include "base/os.h"
#include "memory/memory.h"

#include <memobj/workspace.h>

#include <stdlib.h>

typedef struct {
    mo_thread_hook_t end; /* This comes first, so that a pointer to it points to the cache. */
    uint64_t clock;       /* Counts the buffers that were put back. */
    mo_free_list_t idle;
} cache_t;

static MO_THREAD_LOCAL cache_t *own_cache;
static atomic_size_t limit = 64 << 20;

static void destroy_cache(mo_thread_hook_t *hook) {
    cache_t *cache = (cache_t *)hook;
    own_cache = NULL;
    mo_cached_buffers_destroy(mo_free_list_evict(&cache->idle, 0, UINT64_MAX));
    free(cache);
}

static cache_t *create_cache(void) {
    cache_t *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    cache->end.run = destroy_cache;
    if (mo_os_at_thread_end(&cache->end))
        return own_cache = cache;
    free(cache);
    return NULL;
}

static MO_NOINLINE void make_room_for(mo_cached_buffer_t *cached, size_t most) {
    cache_t *cache = own_cache ? own_cache : create_cache();
    const bool fits = cache && cached->size <= most;
    mo_workspace_trim(fits ? most - cached->size : most);
    cached->older = NULL;
    if (fits)
        mo_free_list_put(&cache->idle, cached, cache->clock++);
    else
        mo_cached_buffers_destroy(cached);
}

static void give_back(void *handle, void *context) {
    (void)handle;
    mo_cached_buffer_t *cached = context;
    mo_cached_buffer_expose(cached, 0);
    cache_t *cache = own_cache;
    const size_t most = atomic_load_explicit(&limit, memory_order_relaxed);
    if (MO_LIKELY(cache && cache->idle.bytes + cached->size <= most))
        mo_free_list_put(&cache->idle, cached, cache->clock++);
    else
        make_room_for(cached, most);
}

static MO_NOINLINE mo_status_t fill_for_checker(mo_buffer_t *buffer, mo_device_t *device) {
    mo_desc_t *bytes = NULL;
    mo_status_t status = mo_desc_of_bytes(&bytes, buffer->capacity);
    if (status == MO_OK)
        status = mo_write_nans(&(mo_place_t){device, buffer->handle, 0}, bytes);
    mo_desc_release(bytes);
    if (status != MO_OK)
        mo_buffer_release(buffer);
    return status;
}

static inline mo_status_t hand_out(mo_buffer_t *out, mo_cached_buffer_t *cached,
                                   mo_device_t *device, size_t size) {
    *out = (mo_buffer_t){cached->handle, mo_align_up(size, MO_BUFFER_ALIGNMENT), give_back, cached};
    mo_cached_buffer_expose(cached, out->capacity);
    return MO_UNLIKELY(mo_modes_on() & MO_CHECKS) ? fill_for_checker(out, device) : MO_OK;
}

static MO_NOINLINE mo_status_t allocate(mo_buffer_t *out, mo_device_t *device, size_t size) {
    *out = (mo_buffer_t){0};
    MO_TRY(mo_check_addressable(size));
    if (size == 0)
        return MO_OK;
    mo_cached_buffer_t *cached = NULL;
    mo_status_t status = mo_cached_buffer_create(&cached, device, mo_size_class(size));
    if (status == MO_OUT_OF_MEMORY && mo_workspace_idle_bytes()) {
        mo_workspace_trim(0);
        status = mo_cached_buffer_create(&cached, device, mo_size_class(size));
    }
    return status == MO_OK ? hand_out(out, cached, device, size) : status;
}

mo_status_t mo_workspace_acquire(mo_buffer_t *out, mo_device_t *device, size_t size) {
    MO_REQUIRE(out);
    device = mo_device_or_cpu(device);
    cache_t *cache = own_cache;
    mo_cached_buffer_t *cached = NULL;
    if (MO_LIKELY(cache && size - 1 < MO_MAX_BYTES))
        cached = mo_free_list_take(&cache->idle, mo_size_class(size), device);
    return MO_LIKELY(cached) ? hand_out(out, cached, device, size) : allocate(out, device, size);
}

size_t mo_workspace_idle_bytes(void) {
    return own_cache ? own_cache->idle.bytes : 0;
}

void mo_workspace_trim(size_t keep_bytes) {
    if (own_cache)
        mo_cached_buffers_destroy(mo_free_list_evict(&own_cache->idle, keep_bytes, UINT64_MAX));
}

void mo_workspace_set_limit(size_t max_idle_bytes) {
    atomic_store(&limit, max_idle_bytes);
    mo_workspace_trim(max_idle_bytes);
}

size_t mo_workspace_get_limit(void) {
    return atomic_load(&limit);
}
