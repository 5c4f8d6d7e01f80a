/* Each call that can fail, with its first, second, ... allocation, system call or driver call made
 * to fail: once, and from then on. */
#include "device/opencl_calls.h"
#include "faults/inject.h"
#include "faults/world.h"

#include <limits.h>
#include <unistd.h>

/* All that a user can see of the objects' bindings. */
static void describe_objects(const world_t *w, char text[4096]) {
    for (int i = 0, length = 0; i < OBJECTS; i++) {
        const mo_memory_t *object = w->objects[i];
        length += snprintf(text + length, 256, "%s %s %p %d %d %zu; ", mo_memory_get_label(object),
                           text_of(mo_memory_desc(object)), mo_memory_get_data_handle(object),
                           mo_memory_ownership(object), mo_memory_is_shared(object),
                           mo_memory_capacity(object));
        if (mo_memory_is_scaled(object))
            length += snprintf(text + length, 256, "%s %p; ",
                               text_of(mo_memory_desc(quant_of(object).scales)),
                               mo_memory_get_data_handle(quant_of(object).scales));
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

/* Without those that the checker keeps of released objects. */
static long blocks_in_use(void) {
    const bool checks = mo_checker_get_enabled();
    mo_checker_set_enabled(false);
    mo_checker_set_enabled(checks);
    return blocks_out();
}

/* False once `nth` is past all that the call makes. */
static bool check_failure(const setting_t *setting, int which, long nth) {
    static const world_t untouched;
    const char *name = calls[which].text;
    const long blocks = blocks_in_use();
    const int free_fd = lowest_free_fd();
    standin_t *standin = setting->standin;
    char before[4096], after[4096];
    world_t w;
    set_up_world(&w, setting->device, setting->fd);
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
        (void)mo_stream_wait(
            w.stream); /* The steps that were queued before the failure hold storages. */
        describe_objects(&w, after);
        EXPECT(strcmp(before, after) == 0 && same_bytes(&w.out, &untouched.out, sizeof w.out) &&
                   w.out_fd == -1,
               "%s, at %ld, changed something", name, nth);
    }
    EXPECT(w.releases == 0, "%s, at %ld, released early", name, nth);
    tear_down_world(&w);
    EXPECT(w.releases == (status == MO_OK && calls[which].adopts), "%s, at %ld: %d releases", name,
           nth, w.releases);
    EXPECT(blocks_in_use() == blocks && lowest_free_fd() == free_fd &&
               mo_device_live_bytes(w.device) == 0,
           "%s, at %ld, leaked", name, nth);
    return failed;
}

static void check_every_failure(setting_t setting) {
    mo_buffer_t buffer;
    OK(mo_workspace_acquire(&buffer, NULL, 1)); /* a thread's cache stays, so it is made first */
    fail_call(2, true);
    mo_buffer_release(&buffer);
    fail_call(0, false);
    OK(mo_workspace_acquire(&buffer, NULL, 1));
    mo_buffer_release(&buffer);
    mo_workspace_trim(0);
    setting.fd = fileno(tmpfile());
    ck_assert(ftruncate(setting.fd, SIZE) == 0);
    RELEASE(create_on(setting.device, "f32:3:A4a", 0)); /* so does a device's kernel */
    int failures = 0;
    for (int which = 0; which < call_count; which++)
        for (long nth = 1; check_failure(&setting, which, nth); nth++)
            failures++;
    ck_assert_int_gt(failures, call_count);
}

TEST_EACH(system_calls_fail_on_the_cpu, 4) {
    mo_tracking_set_enabled(_i / 2);
    check_every_failure((setting_t){.lasting = _i % 2});
}

TEST_EACH(system_calls_fail_on_a_vendors_device, 2) {
    check_every_failure((setting_t){standin_device(0), .lasting = _i});
}

TEST_EACH(a_vendors_calls_fail, 4) {
    mo_checker_set_enabled(false); /* a failing driver may leave padding dirty */
    standin_t *standin = use_standin();
    mo_device_t *device = standin_device(_i / 2);
    standin->failures_last = _i % 2;
    check_every_failure((setting_t){device, standin, .lasting = false});
    ck_assert(!standin->used && !standin->streams && !standin->events &&
              !standin->current_device());
}

TEST_UNLESS(opencl_and_system_calls_fail, 2, skip_without_opencl) {
    mo_checker_set_enabled(false);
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
