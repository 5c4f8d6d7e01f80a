/* What only the stand-in runtime can show, and opening devices. */
#include "support/devices.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

enum { COMPILING_VENDORS = 2 };

TEST_EACH(work_is_queued_and_the_current_device_kept, VENDOR_COUNT) {
    mo_device_t *device = standin_device(_i);
    standin_t *standin = use_standin();
    mo_stream_t *stream = NULL;
    mo_memory_t *there = create_on(device, "f32:64", 0), *here = create("f32:64");
    mo_buffer_t buffer;
    OK(mo_stream_create(&stream, device));
    OK(mo_memory_fill(here, 3, NULL));
    OK(mo_reorder(there, here, NULL, stream));
    mo_stream_release(mo_stream_retain(stream));
    ck_assert_int_eq(standin->queued, 1);
    FAILS(MO_IN_USE, "queued work", mo_memory_detach(here, &buffer));
    OK(mo_stream_order_after(NULL, stream));
    OK(mo_reorder(here, there, NULL, NULL));
    ck_assert(standin->queued == 0 && element_at(here, DIMS(63)) == 3);
    RELEASE(there, here);
    mo_stream_release(stream);
    ck_assert(standin->current_device() == 0 && !standin->used && !standin->streams &&
              !standin->events);
}

static const struct {
    const char *text;
    long most_calls;
} paddings[] = {{"f32:4x3x224x224:nChw16c", 12},
                {"f32:1x64x224x224:nhwc:pad=0+0,0+0,1+1,1+1:fill=-inf", 12},
                {"s8:250x250x3x3:OIhw4i16o4i", 160}};

TEST_EACH(padding_takes_few_calls_and_stays_on_the_device, VENDOR_COUNT) {
    mo_checker_set_enabled(false); /* It fills new buffers, which takes calls too. */
    mo_device_t *device = standin_device(_i);
    standin_t *standin = use_standin();
    for (int i = 0; i < COUNT(paddings); i++) {
        standin->transfers = standin->launches = 0;
        standin->bytes_to_host = 0;
        mo_memory_t *memory = create_on(device, paddings[i].text, 0);
        EXPECT(standin->transfers <= paddings[i].most_calls && !standin->bytes_to_host,
               "%s took %ld calls", paddings[i].text, standin->transfers);
        ck_assert(_i >= COMPILING_VENDORS || (standin->launches == 1 && !standin->transfers));
        OK(mo_memory_verify_padding(memory, NULL));
        ck_assert_uint_eq(standin->bytes_to_host, mo_desc_padding_size(mo_memory_desc(memory)));
        RELEASE(memory);
    }
}

static const char *const launched[][2] = {
    {"s8:250x250x3x3:OIhw4i16o4i", "f32:250x250x3x3"},
    {"bf16:2x3x9x9:nChw16c:pad=0+0,0+0,1+1,1+1", "u8:2x3x9x9:nhwc"},
    {"s4:128x128:BA16a64b2a", "s4:128x128"}};

static void expect_path(const mo_reorder_plan_t *plan, mo_device_t *device, const char *path) {
    char text[512];
    OK(mo_reorder_plan_describe_on(plan, device, text, sizeof text));
    EXPECT(strstr(text, path), "%s", text);
}

TEST_EACH(a_planned_reorder_is_one_launch_and_no_wait, COMPILING_VENDORS *COUNT(launched)) {
    mo_device_t *device = standin_device(_i % COMPILING_VENDORS);
    standin_t *standin = use_standin();
    mo_memory_t *dst = create_on(device, launched[_i / 2][0], 0),
                *src = create_on(device, launched[_i / 2][1], MO_ZERO_DATA);
    mo_stream_t *stream = NULL;
    mo_reorder_plan_t *plan = NULL;
    OK(mo_stream_create(&stream, device));
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), NULL));
    expect_path(plan, device, "1 launch");
    expect_path(plan, NULL, mo_reorder_plan_describe(plan));
    expect_path(plan, standin_device(VENDOR_COUNT - 1),
                "staged through the host: musa:1 has no compiler");
    standin->launches = standin->transfers = 0;
    OK(mo_reorder_plan_run(plan, dst, src, stream));
    ck_assert(standin->launches == 1 && !standin->transfers && standin->queued == 1);
    mo_stream_release(stream);
    mo_reorder_plan_release(plan);
    RELEASE(dst, src);
}

TEST(quantising_is_queued_and_nothing_comes_to_the_host) {
    mo_device_t *device = standin_device(0);
    standin_t *standin = use_standin();
    mo_memory_t *real = create_on(device, "f32:8x64", 0),
                *codes = create_on(device, "u4:8x64:BA4a16b2a", 0),
                *scales = create_on(device, "f16:8x2", 0),
                *zero_points = create_on(device, "u4:8x2", 0);
    const mo_quant_t quant = {sizeof quant, 0,   MO_SCALES_MINMAX, DIMS(1, 32), scales,
                              zero_points,  NULL};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    const long before = standin->launches + standin->transfers;
    OK(mo_memory_fill(real, 30, stream));
    OK(mo_quantize(codes, real, &quant, stream));
    OK(mo_dequantize(real, codes, &quant, stream));
    OK(mo_reorder(codes, real, OPTIONS(MO_QUANTIZE, .scale_count = 8, .scales = (float[8]){5, 6}),
                  stream));
    OK(mo_reorder_region(real, DIMS(7, 0), codes, DIMS(1, 0), DIMS(1, 64), stream));
    RELEASE(scales, zero_points, codes);
    ck_assert(standin->queued == standin->launches + standin->transfers - before &&
              !standin->bytes_to_host);
    mo_stream_release(stream);
    ck_assert(element_at(real, DIMS(0, 0)) == 30 && element_at(real, DIMS(7, 63)) == 5);
    RELEASE(real);
    ck_assert_uint_eq(standin->used, 0);
}

TEST(given_scales_on_a_device_are_checked_without_a_stream) {
    mo_device_t *device = standin_device(0);
    mo_memory_t *real = create_on(device, "f32:4", 0),
                *codes = create_on(device, "s8:4", MO_ZERO_DATA),
                *scales = create_on(device, "f32:1", 0);
    OK(mo_memory_fill(scales, INFINITY, NULL));
    FAILS(MO_INVALID_ARGUMENT, "scale [0] is inf",
          mo_dequantize(
              real, codes,
              &(mo_quant_t){sizeof(mo_quant_t), 0, MO_SCALES_GIVEN, DIMS(4), scales, NULL, NULL},
              NULL));
    RELEASE(real, codes, scales);
}

static void *transpose_on(void *device) {
    mo_memory_t *src = create_on(device, "f32:2x3", 0), *dst = create_on(device, "f16:2x3:Ba4b", 0);
    OK(mo_memory_fill(src, 7, NULL));
    OK(mo_reorder(dst, src, NULL, NULL));
    ck_assert(element_at(dst, DIMS(1, 2)) == 7);
    OK(mo_memory_verify_padding(dst, NULL));
    RELEASE(src, dst);
    return NULL;
}

TEST_EACH(a_kernel_that_fails_to_build_gives_its_log_and_is_staged, COMPILING_VENDORS) {
    mo_device_t *device = standin_device(_i);
    standin_t *standin = use_standin();
    standin->refuses_to_build = true;
    transpose_on(device);
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    ck_assert(strstr(info.kernel_failure, "error: the stand-in has no wish to compile"));
    ck_assert(standin->builds == 1 && !standin->launches && !standin->programs);
}

/* Device 0 is such a thread's current one, but it has no context yet. */
TEST_UNLESS(a_small_thread_stages_until_another_has_compiled, 1, skip_unless_native) {
    standin_t *standin = use_standin();
    mo_device_t *device = NULL;
    OK(mo_device_open(&device, "cuda:0"));
    for (int turn = 0; turn < 3; turn++) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, turn == 1 ? 8 << 20 : 256 << 10);
        standin->launches = 0;
        ck_assert(!pthread_create(&thread, &attributes, transpose_on, device) &&
                  !pthread_join(thread, NULL));
        ck_assert(standin->builds == (turn > 0) && !standin->launches == (turn == 0));
    }
}

TEST(uploads_take_turns_in_two_pinned_buffers) {
    standin_t *standin = use_standin();
    mo_memory_t *here = create("f32:2000x1000"),
                *there = create_on(standin_device(0), "s32:2000x1000", 0);
    OK(mo_memory_fill(here, 3, NULL));
    for (int turn = 0; turn < 2; turn++)
        OK(mo_reorder(there, here, NULL, NULL));
    ck_assert(standin->pinned_uploads >= 7 && standin->pinned == 6 << 20 &&
              !standin->bytes_to_host);
    ck_assert(element_at(there, DIMS(1999, 999)) == 3);
    RELEASE(here, there);
}

TEST_UNLESS(a_kernel_reaches_past_32_bits, 1, skip_on_32_bits) {
    use_standin()->memory = SIZE_MAX;
    mo_device_t *device = standin_device(0);
    mo_memory_t *far = create_on(device, "u4:3x5:strides=-5000000001,1", 0),
                *near = create_on(device, "f32:3x5:Ba4b", 0);
    OK(mo_memory_fill(far, 9, NULL));
    OK(mo_memory_set_element(far, DIMS(0, 4), MO_S8, &(int8_t){2}));
    OK(mo_reorder(near, far, NULL, NULL));
    OK(mo_memory_fill(far, 0, NULL));
    OK(mo_reorder(far, near, NULL, NULL));
    ck_assert(element_at(far, DIMS(0, 4)) == 2 && element_at(far, DIMS(1, 0)) == 9 &&
              element_at(far, DIMS(2, 4)) == 9);
    RELEASE(far, near);
}

TEST_EACH(a_full_device_makes_caches_give_way, VENDOR_COUNT) {
    mo_device_t *device = standin_device(_i);
    use_standin()->memory = 1 << 20;
    mo_pool_t *pool = NULL;
    mo_buffer_t buffer;
    OK(mo_pool_create(&pool, device, 1 << 20));
    RELEASE(acquire(pool, "u8:600000"));
    RELEASE(acquire(pool, "u8:800000"));
    FAILS(MO_OUT_OF_MEMORY, "allocate 655360 bytes: the stand-in is full",
          mo_workspace_acquire(&buffer, device, 600000));
    mo_pool_release(pool);
    for (size_t size = 600000; size <= 800000; size += 200000) {
        OK(mo_workspace_acquire(&buffer, device, size));
        mo_buffer_release(&buffer);
    }
    mo_workspace_trim(0);
}

TEST_EACH(a_driver_failure_carries_its_text, VENDOR_COUNT) {
    mo_memory_t *memory = create_on(standin_device(_i), "f32:3:A8a", 0);
    standin_t *standin = use_standin();
    standin->failing_call = standin->calls + 1;
    FAILS(MO_DEVICE_ERROR, ": the stand-in was told to fail (error 719)",
          mo_memory_zero_pad(memory, NULL));
    ck_assert_int_eq(standin->current_device(), 0);
    RELEASE(memory);
}

TEST_UNLESS(rows_too_far_apart_for_a_2d_call_still_arrive, 1, skip_on_32_bits) {
    use_standin()->memory = SIZE_MAX;
    mo_memory_t *there =
        create_on(standin_device(0), "u8:2x300:strides=5000000000,1:pad=0+0,0+4", 0);
    mo_memory_t *here = create("u8:2x300");
    OK(mo_memory_fill(here, 9, NULL));
    OK(mo_reorder(there, here, NULL, NULL));
    ck_assert(element_at(there, DIMS(1, 299)) == 9 && element_at(there, DIMS(1, 300)) == 0);
    OK(mo_memory_verify_padding(there, NULL));
    RELEASE(there, here);
}

TEST(a_gpu_that_was_never_chosen_is_never_started) {
    mo_memory_t *memory = create_on(standin_device(0), "f32:3:A8a", 0);
    ck_assert(use_standin()->started == 1U << 1 && use_standin()->current_device() == 0);
    int (*choose)(int) = NULL;
    memcpy(&choose, &(void *){standin_call("cudaSetDevice")}, sizeof choose);
    ck_assert(choose(0) == 0);
    RELEASE(memory);
    ck_assert_int_eq(use_standin()->current_device(), 0);
}

TEST_EACH(a_failure_to_restore_the_device_is_reported, VENDOR_COUNT) {
    mo_device_t *device = standin_device(_i);
    mo_buffer_t buffer;
    use_standin()->cannot_go_back = true;
    FAILS(MO_DEVICE_ERROR, "restore the thread's current device",
          mo_device_allocate(&buffer, device, 64));
    ck_assert_uint_eq(use_standin()->used, 0);
}

TEST_EACH(the_stream_of_each_thread_is_refused, COMPILING_VENDORS) {
    mo_stream_t *stream = NULL;
    FAILS(MO_UNSUPPORTED, "StreamPerThread",
          mo_stream_wrap(&stream, standin_device(_i), (void *)2));
}

TEST(an_unconfirmed_runtime_must_pass_a_round_trip) {
    mo_device_t *device = NULL;
    use_standin()->drops_rows = true;
    FAILS(MO_NO_DEVICE, "musa:0 does not behave as its runtime is known to: a round trip",
          mo_device_open(&device, "musa"));
    ck_assert_uint_eq(use_standin()->used, 0);
}

static void note_device(const char *name, const char *reason, void *list) {
    snprintf((char *)list + strlen(list), 64, "%s%s ", name, reason ? "!" : "");
}

TEST(devices_are_listed_and_opened_by_name) {
    use_standin();
    setenv("MEMOBJ_OPENCL_LIBRARY", "libm.so.6", true);
    setenv("MEMOBJ_HIP_LIBRARY", "libm.so.6", true);
    setenv("MEMOBJ_DTK_LIBRARY", "/absent/libcudart.so", true);
    unsetenv("MEMOBJ_COREX_LIBRARY");
    setenv("COREX_HOME", "/absent", true);
    char list[512] = "";
    OK(mo_device_list(note_device, list));
    ck_assert_str_eq(
        list,
        "cpu opencl! cuda:0 cuda:1 hip! corex! dtk! maca:0 maca:1 cnrt:0 cnrt:1 musa:0 musa:1 ");
    mo_device_t *device = NULL, *again = NULL;
    FAILS(MO_NO_DEVICE, "tried libm.so.6 (it has no clGetPlatformIDs)",
          mo_device_open(&device, "opencl:0"));
    FAILS(MO_NO_DEVICE, "it has no hipGetDeviceCount", mo_device_open(&device, "hip:0"));
    FAILS(MO_NO_DEVICE, "/absent/libcudart.so (not found)", mo_device_open(&device, "dtk:0"));
    FAILS(MO_NO_DEVICE, "; /absent/lib/libcudart.so", mo_device_open(&device, "corex:0"));
    FAILS(MO_NO_DEVICE, "the last is cuda:1", mo_device_open(&device, "cuda:2"));
    FAILS(MO_NO_DEVICE, "the names are cpu, opencl:N, cuda:N", mo_device_open(&device, "gpu"));
    FAILS(MO_INVALID_ARGUMENT, "no device name", mo_device_open(&device, "cuda:-1"));
    OK(mo_device_open(&device, "cuda:0"));
    OK(mo_device_open(&again, "CUDA"));
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    ck_assert(device == again && info.alignment == 256 && info.total_memory == 1 << 30);
    ck_assert_str_eq(info.model, "stand-in 0");
}

static mo_status_t allocate_askew(void *bytes, size_t size, void **handle) {
    *handle = (char *)bytes + (size > 64 ? 8 : 0);
    return MO_OK;
}

static void count_free(void *bytes, void *handle, size_t size) {
    (void)handle;
    *(char *)bytes = (char)(size / 64);
}

static void note_close(void *bytes) {
    ((char *)bytes)[1]++;
}

TEST(a_users_back_end_is_checked_and_closed_last) {
    mo_checker_set_enabled(
        false); /* It fills new buffers, and this back end counts in its buffer. */
    static _Alignas(64) char bytes[256];
    mo_backend_t backend = {sizeof backend, MO_HANDLE_POINTER, .allocate = allocate_askew,
                            .free = count_free, .close = note_close};
    mo_device_t *device = NULL;
    mo_stream_t *stream = NULL;
    mo_buffer_t buffer;
    FAILS(MO_INVALID_ARGUMENT, "backend->copy is NULL",
          mo_device_create(&device, "own", &backend, bytes));
    backend.handles = MO_HANDLE_HOST;
    FAILS(MO_INVALID_ARGUMENT, "at most 63 bytes",
          mo_device_create(&device, memset((char[65]){0}, 'x', 64), &backend, bytes));
    backend.max_fill_loops = -1;
    FAILS(MO_INVALID_ARGUMENT, "negative", mo_device_create(&device, "own", &backend, bytes));
    backend.max_fill_loops = 0;
    backend.allocate_pinned = allocate_askew;
    FAILS(MO_INVALID_ARGUMENT, "free_pinned", mo_device_create(&device, "own", &backend, bytes));
    backend.allocate_pinned = NULL;
    OK(mo_device_create(&device, "own", &backend, bytes));
    FAILS(MO_UNSUPPORTED, "own has no queues", mo_stream_wrap(&stream, device, bytes));
    FAILS(MO_DEVICE_ERROR, "not aligned to 64", mo_device_allocate(&buffer, device, 128));
    ck_assert_int_eq(bytes[0], 2);
    mo_memory_t *memory = create_on(device, "f32:4", 0);
    mo_device_release(device);
    ck_assert_int_eq(bytes[1], 0);
    RELEASE(memory);
    ck_assert(bytes[0] == 1 && bytes[1] == 1);
}

typedef struct {
    mo_device_t *device;
    atomic_bool done;
} syncing_t;

static void sync_or_release(int index, void *argument) {
    syncing_t *syncing = argument;
    while (index == 0 && !syncing->done)
        OK(mo_device_sync(syncing->device));
    for (int i = 0; index == 1 && i < scaled_down(2000); i++) {
        mo_stream_t *stream = NULL;
        mo_memory_t *there = create_on(syncing->device, "u8:1", MO_ZERO_DATA),
                    *here = create("u8:1");
        OK(mo_memory_fill(here, 1, NULL));
        OK(mo_stream_create(&stream, syncing->device));
        OK(mo_reorder(here, there, NULL, stream));
        mo_stream_release(stream);
        EXPECT(element_at(here, DIMS(0)) == 0, "turn %d", i);
        RELEASE(there, here);
    }
    syncing->done = true;
}

TEST(a_streams_release_waits_even_during_a_sync) {
    run_threads(2, sync_or_release, &(syncing_t){standin_device(0), false});
}
