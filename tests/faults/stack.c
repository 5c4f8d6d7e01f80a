/* How much stack the library takes, measured by the marks that it leaves on a thread's. */
#include "faults/world.h"
#include "support/trial.h"

#include <pthread.h>
#include <unistd.h>

enum { BUDGET = 32 << 10, STACK = 1 << 20, MARK = 0xA7 };

typedef struct {
    void (*work)(void *context);
    void *context;
    uintptr_t top;
} run_t;

static void *start(void *argument) {
    run_t *run = argument;
    run->top = (uintptr_t)__builtin_frame_address(0);
    run->work(run->context);
    return NULL;
}

static void check_stack(const char *name, void (*work)(void *), void *context) {
    static _Alignas(4096) uint8_t stack[STACK];
    run_t run = {work, context, 0};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memset(stack, MARK, STACK), STACK);
    EXPECT(!pthread_create(&thread, &attributes, start, &run) && !pthread_join(thread, NULL),
           "no thread");
    size_t unused = 0;
    while (stack[unused] == MARK)
        unused++;
    const size_t used = run.top - (uintptr_t)&stack[unused];
    EXPECT(used > 0 && used <= BUDGET, "%s takes %zu bytes of stack", name, used);
}

typedef struct {
    world_t world;
    int which;
} one_call_t;

static void call_and_release(void *context) {
    one_call_t *call = context;
    const mo_status_t status = make_call(&call->world, call->which);
    /* DLPack has no number for a user's device, nor can it align as one of the calls asks. */
    EXPECT(status == MO_OK || (status == MO_UNSUPPORTED && strstr(mo_last_error(), "own:3")), "%s",
           mo_last_error());
    tear_down_world(&call->world);
}

/* The CPU, a user's device with only the required slots, and a vendor's. */
static const int devices[] = {0, 2, FIRST_VENDOR};

TEST_UNLESS(every_call_fits_a_small_stack, 2 * COUNT(devices), skip_unless_native) {
    static one_call_t call;
    const int fd = fileno(tmpfile());
    ck_assert(ftruncate(fd, SIZE) == 0);
    mo_tracking_set_enabled(_i % 2);
    for (call.which = 0; call.which < call_count; call.which++) {
        set_up_world(&call.world, test_device(devices[_i / 2]), fd);
        check_stack(calls[call.which].text, call_and_release, &call);
    }
}

static void ignore_device(const char *name, const char *reason, void *context) {
    (void)name, (void)reason, (void)context;
}

static void open_devices(void *context) {
    (void)context;
    setenv("MEMOBJ_OPENCL_LIBRARY", "/absent", true); /* a real driver's stack is its own affair */
    OK(mo_device_list(ignore_device, NULL));
    for (int vendor = 0; vendor < VENDOR_COUNT; vendor++)
        standin_device(vendor);
}

TEST_UNLESS(opening_devices_fits_a_small_stack, 1, skip_unless_native) {
    check_stack("opening", open_devices, NULL);
}

typedef struct {
    const char *texts[2];
    mo_device_t *device;
} pair_t;

static void reorder_pair(void *context) {
    const pair_t *pair = context;
    mo_memory_t *dst = create_on(pair->device, pair->texts[0], 0),
                *src = create_on(pair->device, pair->texts[1], MO_ZERO_DATA);
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), NULL));
    OK(mo_reorder_plan_run(plan, dst, src, NULL));
    OK(mo_reorder(dst, src, NULL, NULL));
    OK(mo_memory_verify_padding(dst, NULL));
    OK(mo_memory_fill(dst, mo_dtype_bits(mo_desc_dtype(mo_memory_desc(dst))) > 0, NULL));
    mo_reorder_plan_release(plan);
    RELEASE(dst, src);
}

/* The walks recurse over dims and blocks, so these have all that they can. */
static const char *const deepest[][2] = {
    {"f32:4", "f32:4"},
    {"q4_0:2x2x2x2x2x2x2x2x32", "u4:2x2x2x2x2x2x2x2x32:IHGFEDCBA2i2h2g2f2e2d2c2b2a"},
    {"f16:2x2x2x2x2x2x2x2x2x2x2x3:ABCDEFGHIJKL2a2b2c2d2e2f2g2h2i2j2k2l",
     "s8:2x2x2x2x2x2x2x2x2x2x2x3:LKJIHGFEDCBA2l2k2j2i2h2g2f2e2d2c2b2a"},
    {"s4:3x3x3x3x3x3x2x2x2x2x1x3:lkjihgfedcba", "f64:3x3x3x3x3x3x2x2x2x2x1x3"},
    {"u4:4099x3:Ab2a2a2a2a2a2a2a2a2a2a2a2a", "u4:4099x3:Ab3a3a3a3a3a3a3a"},
    {"u4:3x3x3x3x3x3:pad=1+1,1+1,1+1,1+1,1+1,1+1:fill=3", "u4:3x3x3x3x3x3"},
};

TEST_UNLESS(reorders_fit_a_small_stack, COUNT(devices), skip_unless_native) {
    mo_device_t *device = test_device(devices[_i]);
    for (int i = 0; i < COUNT(deepest); i++) {
        check_stack(deepest[i][0], reorder_pair, &(pair_t){{deepest[i][0], deepest[i][1]}, device});
    }
    random_t random = {81};
    for (int i = 0; i < scaled_down(150); i++) {
        trial_t trial;
        draw_trial(&random, &trial, 3000, one_in(&random, 2));
        check_stack(trial.dst.text, reorder_pair,
                    &(pair_t){{trial.dst.text, trial.src.text}, device});
    }
}

static void quantize_deepest(void *device) {
    mo_memory_t *src = create_on(device,
                                 "f16:3x3x3x3x3x3x3x2x2x2x2x2:ABCDEFGHIJKL2a2b2c2d2e2f2g2h2i2j2k2l",
                                 MO_ZERO_DATA),
                *dst = create_on(
                    device, "s4:3x3x3x3x3x3x3x2x2x2x2x2:LKJIHGFEDCBA2l2k2j2i2h2g2f2e2d2c2b2a", 0),
                *scales = create_on(device, "f16:2x2x2x2x2x2x2x1x1x1x1x1", 0);
    const mo_quant_t quant = {
        sizeof quant, 0,   MO_SCALES_ABSMAX, DIMS(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2), scales,
        NULL,         NULL};
    OK(mo_quantize(dst, src, &quant, NULL));
    mo_memory_t *scaled = NULL, *order = create_on(device, "u8:3", MO_ZERO_DATA);
    OK(mo_memory_with_scales(&scaled, dst, &quant));
    OK(mo_memory_compare(scaled, src, 0, 0,
                         &(mo_comparison_t){.struct_size = sizeof(mo_comparison_t)}, NULL));
    OK(mo_memory_format(scaled, NULL, 0, NULL, NULL));
    OK(mo_gather(scaled, scaled, 1, order, 0, NULL));
    RELEASE(src, dst, scales, scaled, order);
}

TEST_UNLESS(quantising_fits_a_small_stack, COUNT(devices), skip_unless_native) {
    check_stack("mo_quantize", quantize_deepest, test_device(devices[_i]));
}

static void plan_items(void *items) {
    mo_arena_plan_t *plan = NULL;
    OK(mo_arena_plan_create(&plan, items, 1500,
                            &(mo_arena_options_t){sizeof(mo_arena_options_t), .effort = 300000}));
    mo_arena_plan_release(plan);
}

TEST_UNLESS(the_search_fits_a_small_stack, 1, skip_unless_native) {
    static mo_arena_item_t items[1500];
    random_t random = {82};
    for (int i = 0; i < COUNT(items); i++)
        items[i] = (mo_arena_item_t){i / 4, i / 4 + random_in(&random, 1, 12), NULL,
                                     (uint64_t)random_in(&random, 1, 999), 1};
    check_stack("the search", plan_items, items);
}
