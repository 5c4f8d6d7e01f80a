/* Streams and caches over a long run. */
#include "support/devices.h"

#include <sched.h>
#include <stdatomic.h>

/* A device of 64 MiB that does not say so, and whose waits last until the test ends them. */
typedef struct {
    size_t used;
    atomic_int waits;
    atomic_bool stalls;
    mo_device_t *device;
    mo_stream_t *stream;
} slow_t;

static mo_status_t allocate(void *state, size_t size, void **handle) {
    slow_t *slow = state;
    if (slow->used + size > 64 << 20)
        return mo_backend_fail(MO_OUT_OF_MEMORY, "the slow device is full");
    slow->used += size;
    *handle = malloc(1);
    return MO_OK;
}

static void release(void *state, void *handle, size_t size) {
    ((slow_t *)state)->used -= size;
    free(handle);
}

static mo_status_t copy_nothing(void *state, void *queue, const mo_copy_t *copy) {
    (void)state, (void)queue, (void)copy;
    return MO_OK;
}

static mo_status_t wait_while_stalled(void *state, void *queue) {
    (void)queue;
    slow_t *slow = state;
    for (slow->waits++; slow->stalls;)
        sched_yield();
    return MO_OK;
}

static void open_slow(slow_t *slow) {
    const mo_backend_t backend = {sizeof backend,       MO_HANDLE_OPAQUE,
                                  .allocate = allocate, .free = release,
                                  .copy = copy_nothing, .wait = wait_while_stalled};
    OK(mo_device_create(&slow->device, "slow", &backend, slow));
    OK(mo_stream_create(&slow->stream, slow->device));
}

static void close_slow(slow_t *slow) {
    mo_stream_release(slow->stream);
    mo_device_release(slow->device);
    ck_assert_uint_eq(slow->used, 0);
}

static void queue_temporary(mo_stream_t *stream, const mo_memory_t *src) {
    mo_memory_t *temporary = create_on(mo_stream_device(stream), text_of(mo_memory_desc(src)), 0);
    OK(mo_reorder(temporary, src, NULL, stream));
    RELEASE(temporary);
}

/* The wait ends only once the copy is queued, so a lock held across it would hang the test. */
static void wait_or_queue(int index, void *argument) {
    slow_t *slow = argument;
    if (index == 0) {
        OK(mo_stream_wait(slow->stream));
        return;
    }
    while (!slow->waits)
        sched_yield();
    mo_memory_t *here = create("u8:64");
    queue_temporary(slow->stream, here);
    RELEASE(here);
    slow->stalls = false;
}

TEST(a_wait_keeps_nobody_from_queueing) {
    mo_checker_set_enabled(false); /* It fills new buffers, and waits for that. */
    slow_t slow = {.stalls = true};
    open_slow(&slow);
    mo_memory_t *here = create("u8:128");
    queue_temporary(slow.stream, here);
    run_threads(2, wait_or_queue, &slow);
    ck_assert_uint_eq(slow.used, 64); /* only what came after the wait began */
    RELEASE(here);
    close_slow(&slow);
}

TEST(a_full_device_lets_go_of_finished_work) {
    mo_checker_set_enabled(false); /* It fills new buffers, and waits for that. */
    slow_t slow = {0};
    open_slow(&slow);
    mo_memory_t *here = create("u8:4194304");
    for (int turn = 0; turn < 100; turn++)
        queue_temporary(slow.stream, here);
    ck_assert_int_le(slow.waits, 100 / 16);
    FAILS(MO_OUT_OF_MEMORY, "is full",
          mo_device_allocate(&(mo_buffer_t){0}, slow.device, 65 << 20));
    RELEASE(here);
    close_slow(&slow);
}

TEST(a_stream_leaves_most_of_a_device_to_others) {
    use_standin()->memory = 64 << 20;
    mo_device_t *device = standin_device(0);
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    mo_memory_t *here = create_on(NULL, "u8:4194304", MO_ZERO_DATA);
    for (int turn = 0; turn < 40; turn++)
        queue_temporary(stream, here);
    ck_assert_uint_le(mo_device_peak_bytes(device), 16 << 20);
    mo_stream_release(stream);
    RELEASE(here);
}

TEST(many_streams_are_each_waited_for_once) {
    enum { STREAMS = 20000 };
    static mo_stream_t *streams[STREAMS];
    slow_t slow = {0};
    open_slow(&slow);
    for (int i = 0; i < STREAMS; i++)
        OK(mo_stream_create(&streams[i], slow.device));
    OK(mo_device_sync(slow.device));
    for (int i = 0; i < STREAMS; i++)
        mo_stream_release(streams[i * 7 % STREAMS]);
    OK(mo_device_sync(slow.device));
    ck_assert_int_eq(slow.waits, STREAMS + 4);
    close_slow(&slow);
}

static void release_stream(void *handle, void *stream) {
    (void)handle;
    mo_stream_release(stream);
}

TEST_EACH(a_callback_may_release_the_stream_that_ran_it, 2) {
    slow_t slow = {0};
    open_slow(&slow);
    mo_memory_t *here = NULL;
    OK(try_wrap(&here, "u8:8", &(mo_buffer_t){(uint8_t[8]){0}, 8, release_stream, slow.stream},
                MO_TRUST_PADDING));
    queue_temporary(slow.stream, here);
    RELEASE(here);
    OK(_i ? mo_device_sync(slow.device) : mo_stream_wait(slow.stream));
    slow.stream = NULL;
    close_slow(&slow);
}

enum { CAP = 4 << 20, SMALL = 4096, LARGE_COUNT = 3 };
static const size_t large_sizes[LARGE_COUNT] = {1 << 20, 1 << 20, 3 << 19};

static mo_buffer_t take(mo_pool_t *pool, size_t size) {
    mo_buffer_t buffer;
    if (!pool) {
        OK(mo_workspace_acquire(&buffer, NULL, size));
        return buffer;
    }
    char text[32];
    snprintf(text, sizeof text, "u8:%zu", size);
    mo_memory_t *memory = acquire(pool, text);
    OK(mo_memory_detach(memory, &buffer));
    RELEASE(memory);
    return buffer;
}

static void fill_with_small_blocks(int index, void *pool) {
    (void)index;
    static mo_buffer_t small[CAP / SMALL];
    for (int i = 0; i < COUNT(small); i++)
        small[i] = take(pool, SMALL);
    for (int i = 0; i < COUNT(small); i++)
        mo_buffer_release(&small[i]);
}

/* A workspace; a pool; a pool whose stale blocks are another thread's. */
TEST_EACH(stale_blocks_make_way_for_those_in_use, 3) {
    mo_checker_set_enabled(false); /* its guards make blocks larger */
    mo_pool_t *pool = NULL;
    mo_workspace_set_limit(CAP);
    if (_i)
        OK(mo_pool_create(&pool, NULL, CAP));
    mo_buffer_release((mo_buffer_t[]){take(pool, 64)});
    if (_i == 2)
        run_threads(1, fill_with_small_blocks, pool);
    else
        fill_with_small_blocks(0, pool);
    for (int round = 0; round < 10; round++) {
        mo_buffer_t large[LARGE_COUNT];
        const size_t before = mo_device_live_bytes(NULL);
        for (int i = 0; i < LARGE_COUNT; i++)
            large[i] = take(pool, large_sizes[i]);
        EXPECT((mo_device_live_bytes(NULL) == before) == (round > 0), "round %d", round);
        for (int i = 0; i < LARGE_COUNT; i++)
            mo_buffer_release(&large[i]);
    }
    mo_pool_release(pool);
    mo_workspace_trim(0);
}
