/* No block belongs to a thread, and no thread touches another's shelf. So there is no lock, and
 * nothing for a thread's end or a fork to leave half done. */
#include "alloc/shelf.h"
#include "base/error.h"
#include "base/os.h"

#include <memobj/workspace.h>

#include <pthread.h>
#include <stdlib.h>

static _Thread_local mo_shelf_t *own_shelf;
static atomic_size_t limit = 64 << 20;
static pthread_key_t end_of_thread;
static bool has_key;

static void destroy_shelf(void *shelf) {
    own_shelf = NULL;
    mo_slabs_destroy(mo_shelf_evict(shelf, 0));
    free(shelf);
}

static void create_key(void) {
    mo_os_stay_loaded(); /* threads may end after a dlclose */
    has_key = pthread_key_create(&end_of_thread, destroy_shelf) == 0;
}

static mo_shelf_t *create_shelf(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    mo_shelf_t *shelf = has_key ? calloc(1, sizeof *shelf) : NULL;
    if (shelf && pthread_setspecific(end_of_thread, shelf) != 0) {
        free(shelf);
        return NULL;
    }
    return own_shelf = shelf;
}

static MO_NOINLINE void make_room_for(mo_slab_t *block, size_t most) {
    mo_shelf_t *shelf = own_shelf ? own_shelf : create_shelf();
    const bool fits = shelf && block->size <= most;
    mo_workspace_trim(fits ? most - block->size : most);
    block->next = NULL;
    if (fits)
        mo_shelf_put(shelf, block);
    else
        mo_slabs_destroy(block);
}

static void give_back(void *handle, void *context) {
    (void)handle;
    mo_slab_t *block = context;
    mo_slab_expose(block, 0);
    mo_shelf_t *shelf = own_shelf;
    const size_t most = atomic_load_explicit(&limit, memory_order_relaxed);
    if (MO_LIKELY(shelf && shelf->bytes + block->size <= most))
        mo_shelf_put(shelf, block);
    else
        make_room_for(block, most);
}

static inline mo_status_t hand_out(mo_buffer_t *out, mo_slab_t *block, size_t size) {
    *out = (mo_buffer_t){block->handle, mo_align_up(size, MO_LINE), give_back, block};
    mo_slab_expose(block, out->capacity);
    return MO_OK;
}

static MO_NOINLINE mo_status_t allocate(mo_buffer_t *out, mo_device_t *device, size_t size) {
    *out = (mo_buffer_t){0};
    MO_TRY(mo_check_addressable(size));
    if (size == 0)
        return MO_OK;
    const size_t rounded = mo_class_size(mo_size_class(size));
    mo_slab_t *block = NULL;
    mo_status_t status = mo_slab_create(&block, device, rounded);
    if (status == MO_OUT_OF_MEMORY && mo_workspace_idle_bytes()) {
        mo_workspace_trim(0);
        status = mo_slab_create(&block, device, rounded);
    }
    return status == MO_OK ? hand_out(out, block, size) : status;
}

mo_status_t mo_workspace_acquire(mo_buffer_t *out, mo_device_t *device, size_t size) {
    MO_REQUIRE(out);
    device = mo_device_or_cpu(device);
    mo_shelf_t *shelf = own_shelf;
    mo_slab_t *block = NULL;
    if (MO_LIKELY(shelf && size - 1 < MO_MAX_BYTES))
        block = mo_shelf_take(shelf, mo_size_class(size), device);
    return MO_LIKELY(block) ? hand_out(out, block, size) : allocate(out, device, size);
}

size_t mo_workspace_idle_bytes(void) {
    return own_shelf ? own_shelf->bytes : 0;
}

void mo_workspace_trim(size_t keep_bytes) {
    if (own_shelf)
        mo_slabs_destroy(mo_shelf_evict(own_shelf, keep_bytes));
}

void mo_workspace_set_limit(size_t max_idle_bytes) {
    atomic_store(&limit, max_idle_bytes);
    mo_workspace_trim(max_idle_bytes);
}

size_t mo_workspace_get_limit(void) {
    return atomic_load(&limit);
}
