/* Work that stays on a device: OpenCL and CUDA's stand-in, or the one that is named. */
#include "support/device_trials.h"
#include "support/kernel_cases.h"

static mo_device_t *kernel_device(int turn) {
    if (turn % 2)
        launch_count = &use_standin()->launches;
    return test_device(FIRST_VENDOR - 1 + turn % 2);
}

static const char *skip_without_kernels(int turn) {
    if (device_turns() == 1)
        return turn % 2 ? "one device is named" : NULL;
    return turn % 2 ? NULL : skip_without_opencl(turn);
}

/* Each large case takes a build. */
static const char *skip_most_on_opencl(int turn) {
    return device_turns() > 1 && turn % 2 == 0 && turn / 2 % 5 ? "as_gpu.c runs it on OpenCL"
                                                               : skip_without_kernels(turn);
}

#define TEST_KERNELS(name, turns) TEST_UNLESS(name, 2 * (turns), skip_without_kernels)

/* A real driver counts no launches for us, but it says why its kernel could not be built. */
static void expect_no_failure(mo_device_t *device) {
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    EXPECT(!info.kernel_failure, "%s", info.kernel_failure);
}

TEST_KERNELS(reorders_within_a_device_match_the_oracle, 1) {
    check_reorders_within(kernel_device(_i), 63 + (uint64_t)_i, 600);
    expect_no_failure(kernel_device(_i));
}

TEST_KERNELS(quantisations_within_a_device_match_the_oracle, 1) {
    check_quantisations_within(kernel_device(_i), 65 + (uint64_t)_i, 300);
    expect_no_failure(kernel_device(_i));
}

TEST_KERNELS(conversions_on_a_device_give_the_cpus_bits, 1) {
    check_conversions_within(kernel_device(_i));
    expect_no_failure(kernel_device(_i));
}

TEST_UNLESS(fitted_kernels_match_the_oracle, 2 * LARGE_CASES, skip_most_on_opencl) {
    check_large_case_within(kernel_device(_i), _i / 2);
    expect_no_failure(kernel_device(_i));
}

TEST_UNLESS(large_jobs_give_the_cpus_bits, 2 * KERNEL_CASES, skip_most_on_opencl) {
    check_kernel_case(kernel_device(_i), &kernel_cases[_i / 2]);
    expect_no_failure(kernel_device(_i));
}

TEST_KERNELS(small_jobs_of_every_kind_give_the_cpus_bits, 1) {
    check_random_kernel_cases(kernel_device(_i), 67 + (uint64_t)_i, scaled_down(400), 1000);
    expect_no_failure(kernel_device(_i));
}

TEST_KERNELS(pinned_memory_is_a_device_to_allocate_on, 1) {
    mo_device_t *device = kernel_device(_i), *pinned = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_open_pinned(&pinned, device));
    OK(mo_device_get_info(pinned, &info));
    ck_assert(info.handles == MO_HANDLE_HOST && strstr(info.name, "-pinned:"));
    mo_memory_t *here = create_on(pinned, "f32:3:A8a", 0),
                *there = create_on(device, "f32:3:A8a", 0);
    ck_assert(mo_device_live_bytes(pinned) == 64 && mo_memory_alignment(here) >= 64);
    ((float *)mo_memory_get_data_handle(here))[2] = 5;
    OK(mo_reorder(there, here, NULL, NULL));
    ck_assert(element_at(there, DIMS(2)) == 5 && element_at(here, DIMS(3)) == 0);
    RELEASE(here, there);
    ck_assert_uint_eq(mo_device_live_bytes(pinned), 0);
    mo_device_release(pinned);
    FAILS(MO_UNSUPPORTED, "cpu has no pinned memory", mo_device_open_pinned(&pinned, NULL));
}

/* More groups than the factors' buffer takes at once, in rows that start on odd nibbles. */
TEST_KERNELS(many_groups_take_several_bundles, 1) {
    mo_device_t *devices[] = {NULL, kernel_device(_i)};
    mo_memory_t *real = create("f32:1101x1001"), *codes[2], *scales[2];
    for (int i = 0; i < 1101 * 1001; i++)
        ((float *)mo_memory_get_data_handle(real))[i] = (float)(i % 977 - 400);
    for (int k = 0; k < 2; k++) {
        mo_memory_t *src = NULL;
        OK(mo_memory_clone(&src, real, devices[k], NULL));
        codes[k] = create_on(devices[k], "s4:1101x1001", 0);
        scales[k] = create_on(devices[k], "f32:1101x1001", 0);
        const size_t downloaded = launch_count ? use_standin()->bytes_to_host : 0;
        OK(mo_quantize(codes[k], src,
                       &(mo_quant_t){sizeof(mo_quant_t), 0, MO_SCALES_ABSMAX, DIMS(1, 1), scales[k],
                                     NULL, NULL},
                       NULL));
        EXPECT(!launch_count || use_standin()->bytes_to_host == downloaded, "it was staged");
        RELEASE(src);
    }
    for (int k = 0; k < 2; k++) {
        mo_memory_t **made = k ? scales : codes;
        const size_t size = mo_desc_size(mo_memory_desc(made[0]));
        download(scratch(0, size), made[1]);
        SAME_BYTES(scratch(0, size), mo_memory_get_data_handle(made[0]), size);
        RELEASE(made[0], made[1]);
    }
    RELEASE(real);
    expect_no_failure(devices[1]);
}
