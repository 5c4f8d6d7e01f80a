/* Each call that can fail, with its first, second, ... allocation, system call or driver call made
 * to fail: once, and from then on. */
#include "device/opencl.h"
#include "faults/inject.h"
#include "support/devices.h"
#include "support/dlpack.h"

#include <memobj/openmp.h>

#include <limits.h>
#include <unistd.h>

enum { DESCS = 4, OBJECTS = 7, SIZE = 1024 };
enum { PLAIN, BLOCKED, LARGER, NIBBLES };
enum { THERE, HERE, SAME_HERE, SHARED, VIEW, LENT, PACKED };

typedef struct {
    mo_device_t *device;
    mo_stream_t *stream, *other_stream;
    mo_desc_t *descs[DESCS];
    mo_memory_t *objects[OBJECTS], *mapped;
    mo_pool_t *pool;
    mo_reorder_plan_t *reorder;
    mo_arena_item_t items[12];
    mo_arena_plan_t *plan;
    mo_arena_t *arena;
    mo_buffer_t bytes, offered; /* the same bytes; the second's release only counts */
    int releases, fd;
    struct DLManagedTensorVersioned tensor;
    /* What a call may make. */
    struct {
        mo_desc_t *desc;
        mo_memory_t *memory;
        mo_device_t *device;
        mo_stream_t *stream;
        mo_pool_t *pool;
        mo_reorder_plan_t *reorder;
        mo_arena_plan_t *plan;
        mo_arena_t *arena;
        struct DLManagedTensorVersioned *tensor;
        struct DLManagedTensor *legacy;
        mo_buffer_t buffer;
    } out;
    int out_fd;
} world_t;

static void count_release(void *handle, void *releases) {
    (void)handle;
    ++*(int *)releases;
}

static void set_up(world_t *w, mo_device_t *device, int fd) {
    static const char *const texts[DESCS] = {"f32:2x3x4:strides=-16,4,1",
                                             "f16:2x3x4:aBc8b:pad=0+0,0+0,1+0:fill=1",
                                             "f32:300:A16a", "u4:2x3x4:acB2b"};
    static float values[64];
    static int64_t dims[] = {2, 2}, strides[] = {0, 1};
    memset(w, 0, sizeof *w);
    w->device = device;
    w->fd = fd;
    w->out_fd = -1;
    for (int i = 0; i < DESCS; i++)
        w->descs[i] = parse(texts[i]);
    OK(mo_stream_create(&w->stream, device));
    OK(mo_stream_create(&w->other_stream, device));
    mo_device_t *const places[OBJECTS] = {[THERE] = device, [SHARED] = device, [PACKED] = device};
    const int kinds[OBJECTS] = {[THERE] = BLOCKED, [SAME_HERE] = BLOCKED, [PACKED] = NIBBLES};
    for (int i = 0; i < OBJECTS; i++)
        if (i != VIEW && i != LENT)
            w->objects[i] = create_on(places[i], texts[kinds[i]], MO_ZERO_DATA);
    OK(mo_memory_slice(&w->objects[VIEW], w->objects[SHARED], DIMS(0, 0, 0), DIMS(1, 1, 1)));
    w->objects[LENT] = borrow(texts[PLAIN], values, MO_READ_ONLY);
    OK(mo_memory_set_label(w->objects[THERE], "old"));
    OK(mo_memory_map(&w->mapped, w->objects[SHARED], 0, NULL));
    OK(mo_pool_create(&w->pool, device, SIZE));
    OK(mo_reorder_plan_create(&w->reorder, w->descs[BLOCKED], w->descs[PLAIN], NULL));
    for (int i = 0; i < COUNT(w->items); i++) /* first fit leaves these to the search */
        w->items[i] = (mo_arena_item_t){i * 5 % 7, i * 5 % 7 + i % 3 + 1, NULL,
                                        (uint64_t)(i * 7 % 5 + 1), 1 + (uint64_t)i % 2 * 3};
    OK(mo_arena_plan_create(
        &w->plan, (mo_arena_item_t[]){{0, 1, w->descs[BLOCKED], 0, 0}, {0, 1, NULL, 9, 0}}, 2,
        NULL));
    OK(mo_arena_create(&w->arena, w->plan, device));
    OK(mo_device_allocate(&w->bytes, device, SIZE));
    w->offered = (mo_buffer_t){w->bytes.handle, SIZE, count_release, &w->releases};
    w->tensor = float_tensor(values, 2, dims, strides, &w->releases);
}

static void tear_down(world_t *w) {
    mo_stream_release(w->stream);
    mo_stream_release(w->other_stream);
    mo_stream_release(w->out.stream);
    release_all(w->objects, OBJECTS);
    RELEASE(w->mapped, w->out.memory);
    for (int i = 0; i < DESCS; i++)
        mo_desc_release(w->descs[i]);
    mo_desc_release(w->out.desc);
    mo_device_release(w->out.device);
    mo_pool_release(w->pool);
    mo_pool_release(w->out.pool);
    mo_reorder_plan_release(w->reorder);
    mo_reorder_plan_release(w->out.reorder);
    mo_arena_release(w->arena);
    mo_arena_release(w->out.arena);
    mo_arena_plan_release(w->plan);
    mo_arena_plan_release(w->out.plan);
    mo_dlpack_release(w->out.tensor);
    mo_dlpack_release_legacy(w->out.legacy);
    mo_buffer_release(&w->out.buffer);
    mo_buffer_release(&w->bytes);
    mo_workspace_trim(0);
    if (w->out_fd >= 0)
        close(w->out_fd);
}

static void ignore_object(const mo_live_object_t *object, void *context) {
    (void)object;
    (void)context;
}

static mo_status_t unmap(world_t *w) {
    const mo_status_t status = mo_memory_unmap(w->mapped, w->stream);
    w->mapped = status == MO_OK ? NULL : w->mapped;
    return status;
}

/* DO(whether it takes over what is offered, call) */
#define OBJECT(which) w->objects[which]
#define CALLS(DO)                                                                                  \
    DO(0, mo_desc_create(&w->out.desc, MO_F32, 1, DIMS(3), "A4a"))                                 \
    DO(0, mo_desc_create_strided(&w->out.desc, MO_F32, 1, DIMS(3), DIMS(2)))                       \
    DO(0, mo_desc_create_with_halo(&w->out.desc, w->descs[LARGER], DIMS(1), NULL, 1))              \
    DO(0, mo_desc_parse(&w->out.desc, "f32:3:pad=1+1:fill=2"))                                     \
    DO(0, mo_memory_create(&w->out.memory, w->descs[BLOCKED], w->device, MO_ZERO_DATA))            \
    DO(1, mo_memory_wrap(&w->out.memory, w->descs[BLOCKED], w->device, &w->offered, 0))            \
    DO(1, mo_memory_set_data_handle(OBJECT(THERE), &w->offered, MO_ZERO_DATA))                     \
    DO(0, mo_memory_allocate(OBJECT(THERE), 0))                                                    \
    DO(0, mo_memory_resize(OBJECT(THERE), w->descs[LARGER], 0))                                    \
    DO(0, mo_memory_resize(OBJECT(THERE), w->descs[NIBBLES], 0))                                   \
    DO(0, mo_memory_detach(OBJECT(THERE), &w->out.buffer))                                         \
    DO(0, mo_memory_zero_pad(OBJECT(THERE), w->stream))                                            \
    DO(0, mo_memory_zero_pad(OBJECT(PACKED), NULL))                                                \
    DO(0, mo_memory_verify_padding(OBJECT(THERE), w->stream))                                      \
    DO(0, mo_memory_slice(&w->out.memory, OBJECT(SHARED), DIMS(0, 1, 1), DIMS(1, 1, 1)))           \
    DO(0, mo_memory_permute(&w->out.memory, OBJECT(THERE), (int[]){2, 1, 0}))                      \
    DO(0, mo_memory_reshape(&w->out.memory, OBJECT(SHARED), 2, DIMS(2, 12)))                       \
    DO(0, mo_memory_set_label(OBJECT(THERE), "new"))                                               \
    DO(0, mo_tracking_list(ignore_object, NULL))                                                   \
    DO(0, mo_reorder(OBJECT(THERE), OBJECT(HERE), NULL, w->stream))                                \
    DO(0, mo_reorder(OBJECT(SAME_HERE), OBJECT(THERE), NULL, w->stream))                           \
    DO(0, mo_reorder(OBJECT(PACKED), OBJECT(THERE), NULL, NULL))                                   \
    DO(0, mo_reorder_plan_create(&w->out.reorder, w->descs[BLOCKED], w->descs[PLAIN], NULL))       \
    DO(0, mo_reorder_plan_run(w->reorder, OBJECT(THERE), OBJECT(SHARED), NULL))                    \
    DO(0, mo_memory_as_layout(&w->out.memory, OBJECT(THERE), w->descs[PLAIN], 128, NULL, NULL))    \
    DO(0, mo_memory_as_layout(&w->out.memory, OBJECT(THERE), w->descs[BLOCKED], 0, NULL, NULL))    \
    DO(0, mo_memory_map(&w->out.memory, OBJECT(SHARED), 0, w->stream))                             \
    DO(0, unmap(w))                                                                                \
    DO(0, mo_memory_fill(OBJECT(THERE), 2, w->stream))                                             \
    DO(0, mo_memory_get_element(OBJECT(THERE), DIMS(0, 0, 0), MO_F32, &(float){0}))                \
    DO(0, mo_memory_set_element(OBJECT(THERE), DIMS(0, 0, 0), MO_F32, &(float){0}))                \
    DO(0, mo_device_create(&w->out.device, "own",                                                  \
                           &(mo_backend_t){sizeof(mo_backend_t), MO_HANDLE_HOST, 0,                \
                                           never_allocate, never_free, .copy = NULL},              \
                           NULL))                                                                  \
    DO(0, mo_device_get_info(w->device,                                                            \
                             &(mo_device_info_t){.struct_size = sizeof(mo_device_info_t)}))        \
    DO(0, mo_device_allocate(&w->out.buffer, w->device, 100))                                      \
    DO(0, mo_device_sync(w->device))                                                               \
    DO(0, mo_stream_create(&w->out.stream, w->device))                                             \
    DO(0, mo_stream_create_openmp(&w->out.stream, 0))                                              \
    DO(0, mo_stream_wrap(&w->out.stream, w->device, mo_stream_native_queue(w->stream)))            \
    DO(0, mo_stream_order_after(w->stream, w->other_stream))                                       \
    DO(0, mo_stream_wait(w->stream))                                                               \
    DO(0, mo_pool_create(&w->out.pool, w->device, SIZE))                                           \
    DO(0, mo_pool_acquire(&w->out.memory, w->pool, w->descs[BLOCKED], 0))                          \
    DO(0, mo_workspace_acquire(&w->out.buffer, w->device, 100))                                    \
    DO(0, mo_contiguous_create(&w->out.buffer, w->device, (ptrdiff_t[]){1, 2}, 2, NULL, 0))        \
    DO(0, mo_arena_plan_create(&w->out.plan, w->items, COUNT(w->items),                            \
                               &(mo_arena_options_t){sizeof(mo_arena_options_t), .effort = 400}))  \
    DO(0, mo_arena_create(&w->out.arena, w->plan, w->device))                                      \
    DO(1, mo_arena_wrap(&w->out.arena, w->plan, w->device, &w->offered))                           \
    DO(0, mo_arena_acquire(&w->out.memory, w->arena, 0, NULL, 0))                                  \
    DO(0, mo_arena_acquire(&w->out.memory, w->arena, 1, NULL, 0))                                  \
    DO(1, mo_memory_from_dlpack(&w->out.memory, &w->tensor, 0))                                    \
    DO(0, mo_memory_to_dlpack(&w->out.tensor, OBJECT(SHARED), MO_EXPORT_COPY_IF_UNSAFE))           \
    DO(0, mo_memory_to_dlpack_legacy(&w->out.legacy, OBJECT(LENT), MO_EXPORT_COPY_IF_UNSAFE))      \
    DO(0, mo_memory_from_file(&w->out.memory, w->descs[BLOCKED], "/proc/self/exe", 2,              \
                              MO_FILE_COPY_ON_WRITE, 0))                                           \
    DO(0, mo_memory_from_fd(&w->out.memory, w->descs[BLOCKED], w->fd, 2, MO_FILE_SHARED, 0))       \
    DO(0, mo_memory_create_shared(&w->out.memory, &w->out_fd, w->descs[BLOCKED], 0))

static mo_status_t never_allocate(void *state, size_t size, void **handle) {
    ck_abort_msg("%p, %zu, %p", state, size, (void *)handle);
}

static void never_free(void *state, void *handle, size_t size) {
    ck_abort_msg("%p, %p, %zu", state, handle, size);
}

#define DESCRIBE(adopts, call) {adopts, #call},
static const struct {
    int adopts;
    const char *text;
} calls[] = {CALLS(DESCRIBE)};

static mo_status_t make_call(world_t *w, int which) {
#define MAKE(adopts, call)                                                                         \
    if (which-- == 0)                                                                              \
        return call;
    CALLS(MAKE)
    return MO_OK;
}

/* All that a user can see of the objects' bindings. */
static void describe_objects(const world_t *w, char text[2048]) {
    for (int i = 0, length = 0; i < OBJECTS; i++) {
        const mo_memory_t *object = w->objects[i];
        length += snprintf(text + length, 256, "%s %s %p %d %d %zu; ", mo_memory_get_label(object),
                           text_of(mo_memory_desc(object)), mo_memory_get_data_handle(object),
                           mo_memory_ownership(object), mo_memory_is_shared(object),
                           mo_memory_capacity(object));
    }
}

static int lowest_free_fd(void) {
    const int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

typedef struct {
    mo_device_t *device;
    standin_t *standin; /* set if it is its calls that fail */
    bool lasting;
    int fd;
} setting_t;

/* False once `nth` is past all that the call makes. */
static bool check_failure(const setting_t *setting, int which, long nth) {
    static const world_t untouched;
    const char *name = calls[which].text;
    const long blocks = blocks_out();
    const int free_fd = lowest_free_fd();
    standin_t *standin = setting->standin;
    char before[2048], after[2048];
    world_t w;
    set_up(&w, setting->device, setting->fd);
    describe_objects(&w, before);
    mo_backend_fail(MO_OK, "");
    if (standin)
        standin->failing_call = standin->calls + nth;
    fail_call(standin ? LONG_MAX / 2 : nth, setting->lasting);
    const mo_status_t status = make_call(&w, which);
    const bool failed = standin ? standin->calls >= standin->failing_call : call_failed();
    fail_call(0, false);
    if (standin)
        standin->failing_call = 0;
    if (status != MO_OK) {
        const bool driver = standin || mo_device_opencl_context(w.device);
        EXPECT(
            failed && *mo_last_error() &&
                ((status == MO_OUT_OF_MEMORY && !standin) || (status == MO_DEVICE_ERROR && driver)),
            "%s, at %ld: %s, %s", name, nth, mo_status_name(status), mo_last_error());
        describe_objects(&w, after);
        EXPECT(strcmp(before, after) == 0 && same_bytes(&w.out, &untouched.out, sizeof w.out) &&
                   w.out_fd == -1,
               "%s, at %ld, changed something", name, nth);
    }
    EXPECT(w.releases == 0, "%s, at %ld, released early", name, nth);
    tear_down(&w);
    EXPECT(w.releases == (status == MO_OK && calls[which].adopts), "%s, at %ld: %d releases", name,
           nth, w.releases);
    EXPECT(blocks_out() == blocks && lowest_free_fd() == free_fd &&
               mo_device_live_bytes(w.device) == 0,
           "%s, at %ld, leaked", name, nth);
    return failed;
}

static void check_every_failure(setting_t setting) {
    mo_buffer_t buffer;
    OK(mo_workspace_acquire(&buffer, NULL, 1)); /* a thread's shelf stays, so it is made first */
    fail_call(2, true);
    mo_buffer_release(&buffer);
    fail_call(0, false);
    OK(mo_workspace_acquire(&buffer, NULL, 1));
    mo_buffer_release(&buffer);
    mo_workspace_trim(0);
    setting.fd = fileno(tmpfile());
    ck_assert(ftruncate(setting.fd, SIZE) == 0);
    int failures = 0;
    for (int which = 0; which < COUNT(calls); which++)
        for (long nth = 1; check_failure(&setting, which, nth); nth++)
            failures++;
    ck_assert_int_gt(failures, COUNT(calls));
}

TEST_EACH(system_calls_fail_on_the_cpu, 4) {
    mo_tracking_set_enabled(_i / 2);
    check_every_failure((setting_t){.lasting = _i % 2});
}

TEST_EACH(system_calls_fail_on_a_vendors_device, 2) {
    check_every_failure((setting_t){standin_device(0), .lasting = _i});
}

TEST_EACH(a_vendors_calls_fail, 4) {
    standin_t *standin = use_standin();
    mo_device_t *device = standin_device(_i / 2);
    standin->failures_last = _i % 2;
    check_every_failure((setting_t){device, standin, .lasting = false});
    ck_assert(!standin->used && !standin->streams && !standin->events &&
              !standin->current_device());
}

TEST_UNLESS(opencl_and_system_calls_fail, 2, skip_without_opencl) {
    mo_device_t *device = test_device(FIRST_VENDOR - 1);
    intercept_opencl();
    check_every_failure((setting_t){device, .lasting = _i});
}

/* Opening, and on OpenCL the first kernel, happen only once, so they are tried until they work. */
static void check_opening(const char *name, standin_t *standin) {
    mo_device_t *device = NULL;
    mo_memory_t *memory = NULL;
    mo_desc_t *desc = parse("f32:3:A4a");
    long nth = 0;
    while (!device) {
        const long blocks = blocks_out();
        if (standin)
            standin->failing_call = standin->calls + ++nth;
        else
            fail_call(++nth, false);
        const mo_status_t status = mo_device_open(&device, name);
        fail_call(0, false);
        EXPECT(nth < 99 &&
                   (status == MO_OK || (!device && *mo_last_error() && blocks_out() == blocks)),
               "%s at %ld", name, nth);
    }
    ck_assert_int_gt(nth, 1);
    if (standin)
        standin->failing_call = 0;
    for (nth = 1; !memory; nth++) {
        fail_call(nth, true);
        const mo_status_t status = mo_memory_create(&memory, desc, device, 0);
        fail_call(0, false);
        EXPECT(nth < 99 && (status == MO_OK || !mo_device_live_bytes(device)), "%s at %ld", name,
               nth);
    }
    OK(mo_memory_verify_padding(memory, NULL));
    RELEASE(memory);
    mo_desc_release(desc);
}

TEST_EACH(opening_a_vendors_device_fails, 2) {
    standin_t *standin = use_standin();
    check_opening("cnrt:1", _i ? standin : NULL);
    ck_assert_uint_eq(standin->used, 0);
}

TEST_UNLESS(opening_an_opencl_device_fails, 1, skip_without_opencl) {
    OK(mo_cl_load());
    intercept_opencl();
    check_opening("opencl:0", NULL);
}
