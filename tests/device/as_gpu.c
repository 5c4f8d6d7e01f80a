/* OpenCL, told that its device is a GPU that flushes subnormals. The kernel then runs in groups of
 * many items, with real barriers, and does its arithmetic in integers. */
#include "device/opencl_calls.h"
#include "support/device_trials.h"

static mo_cl_calls_t real;
static bool spoils_the_source;

static int32_t describe(mo_cl_device_t device, uint32_t what, size_t size, void *out,
                        size_t *needed) {
    const int32_t code = real.GetDeviceInfo(device, what, size, out, needed);
    if (what == MO_CL_DEVICE_TYPE)
        *(uint64_t *)out = 4;
    if (what == MO_CL_DEVICE_SINGLE_FP_CONFIG)
        *(uint64_t *)out = MO_CL_FP_ROUND_TO_NEAREST;
    return code;
}

static int32_t build(mo_cl_program_t program, uint32_t count, const mo_cl_device_t *devices,
                     const char *options, void (*notify)(mo_cl_program_t, void *), void *context) {
    ck_assert_str_eq(options, "-w");
    return real.BuildProgram(program, count, devices,
                             spoils_the_source ? "-w -Dcell_at=+" : "-w -cl-denorms-are-zero",
                             notify, context);
}

static long launches;

static int32_t launch(mo_cl_queue_t queue, mo_cl_kernel_t kernel, uint32_t rank,
                      const size_t *offsets, const size_t *sizes, const size_t *group_sizes,
                      uint32_t wait_count, const mo_cl_event_t *waits, mo_cl_event_t *event) {
    launches++;
    return real.EnqueueNDRangeKernel(queue, kernel, rank, offsets, sizes, group_sizes, wait_count,
                                     waits, event);
}

static mo_device_t *open_as_gpu(void) {
    OK(mo_cl_load());
    real = mo_cl;
    mo_cl.GetDeviceInfo = describe;
    mo_cl.BuildProgram = build;
    mo_cl.EnqueueNDRangeKernel = launch;
    return test_device(FIRST_VENDOR - 1);
}

static const char *failure_of(mo_device_t *device) {
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    return info.kernel_failure;
}

TEST_UNLESS(a_gpu_that_flushes_gives_the_same_bits, 1, skip_without_opencl) {
    mo_device_t *device = open_as_gpu();
    launch_count = &launches;
    check_reorders_within(device, 71, 300);
    check_quantisations_within(device, 72, 200);
    check_conversions_within(device);
    for (int which = 0; which < 2; which++)
        check_large_case_within(device, which);
    EXPECT(!failure_of(device), "%s", failure_of(device));
}

TEST_UNLESS(opencl_stages_what_it_cannot_compile, 1, skip_without_opencl) {
    spoils_the_source = true;
    mo_device_t *device = open_as_gpu();
    check_reorders_within(device, 73, 100);
    check_quantisations_within(device, 74, 20);
    EXPECT(failure_of(device) &&
               strstr(failure_of(device), "CL_BUILD_PROGRAM_FAILURE (-11): error"),
           "%s", failure_of(device));
}
