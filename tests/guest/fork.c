/* A child that is forked while another thread is inside the library. */
#include "support/devices.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static mo_pool_t *pool;
static mo_stream_t *stream;
static mo_device_t *device;
static mo_memory_t *there, *here, *parent;
static atomic_bool done;

static mo_status_t allocate(void *state, size_t size, void **handle) {
    (void)state;
    *handle = aligned_alloc(64, size);
    return MO_OK;
}

static void release(void *state, void *handle, size_t size) {
    (void)state, (void)size;
    free(handle);
}

static mo_status_t copy_nothing(void *state, void *queue, const mo_copy_t *copy) {
    (void)state, (void)queue, (void)copy;
    return MO_OK;
}

static mo_status_t wait_a_little(void *state, void *queue) {
    (void)state, (void)queue;
    usleep(20);
    return MO_OK;
}

static void use_pool(void) {
    RELEASE(acquire(pool, "u8:100"), acquire(pool, "u8:5000"));
    OK(mo_pool_get_stats(pool, &(mo_pool_stats_t){.struct_size = sizeof(mo_pool_stats_t)}));
}

static void ignore_object(const mo_live_object_t *object, void *context) {
    (void)object, (void)context;
}

static void use_tracker(void) {
    mo_tracking_set_enabled(true);
    RELEASE(create("u8:1"));
    OK(mo_tracking_list(ignore_object, NULL));
}

static void use_stream(void) {
    OK(mo_reorder(there, here, NULL, stream));
    OK(mo_stream_wait(stream));
    OK(mo_device_sync(device));
}

static void use_registry(void) {
    mo_device_t *absent = NULL;
    FAILS(MO_NO_DEVICE, "/absent", mo_device_open(&absent, "opencl"));
}

static void use_adoptions(void) {
    OK(mo_memory_set_data_handle(here, BORROWED(mo_memory_get_data_handle(parent), 64), 0));
}

static void (*const uses[])(void) = {use_pool, use_tracker, use_stream, use_registry,
                                     use_adoptions};

static void use_or_fork(int index, void *argument) {
    void (*use)(void) = uses[*(int *)argument];
    while (index == 0 && !done)
        use();
    for (int turn = 0; index == 1 && turn < scaled_down(200); turn++) {
        int status = -1;
        const pid_t child = fork();
        if (child == 0) {
            signal(SIGALRM, SIG_DFL);
            alarm(20);
            use();
            mo_stream_release(stream);
            _exit(0);
        }
        EXPECT(waitpid(child, &status, 0) == child && status == 0, "child %d: status %d", turn,
               status);
    }
    done = true;
}

TEST_UNLESS(a_forked_child_never_hangs, COUNT(uses), skip_unless_native) {
    static uint8_t bytes[64];
    const mo_backend_t backend = {sizeof backend,  MO_HANDLE_OPAQUE,     .allocate = allocate,
                                  .free = release, .copy = copy_nothing, .wait = wait_a_little};
    setenv("MEMOBJ_OPENCL_LIBRARY", "/absent", true);
    OK(mo_device_create(&device, "own", &backend, NULL));
    OK(mo_stream_create(&stream, device));
    OK(mo_pool_create(&pool, NULL, 5200));
    there = create_on(device, "u8:64", 0);
    parent = borrow("u8:64", bytes, 0);
    OK(mo_memory_slice(&here, parent, DIMS(0), DIMS(64)));
    run_threads(2, use_or_fork, &_i);
}
