/* OpenCL, told that its device is a GPU. The kernel then runs in groups of 256 items, with real
 * barriers. If that GPU flushes subnormals, the kernel does its arithmetic in integers. */
#include "device/opencl_calls.h"
#include "support/device_trials.h"
#include "support/kernel_cases.h"

static mo_cl_calls_t real;
static bool flushes, spoils_the_source;

static int32_t describe(mo_cl_device_t device, uint32_t what, size_t size, void *out,
                        size_t *needed) {
    const int32_t code = real.GetDeviceInfo(device, what, size, out, needed);
    if (what == MO_CL_DEVICE_TYPE)
        *(uint64_t *)out = 4;
    if (what == MO_CL_DEVICE_SINGLE_FP_CONFIG)
        *(uint64_t *)out = flushes ? MO_CL_FP_ROUND_TO_NEAREST : UINT64_MAX;
    return code;
}

static int32_t build(mo_cl_program_t program, uint32_t count, const mo_cl_device_t *devices,
                     const char *options, void (*notify)(mo_cl_program_t, void *), void *context) {
    ck_assert(flushes == (strcmp(options, "-w") == 0));
    return real.BuildProgram(program, count, devices,
                             spoils_the_source ? "-w -Dload_code=+"
                             : flushes         ? "-w -cl-denorms-are-zero"
                                               : options,
                             notify, context);
}

/* PoCL turns a group into loops over its items, and miscompiles some kernels once their steps are
 * inlined (seen in 3.1 and 7.1). So here the steps stay calls. `./run check races` runs the
 * unchanged source in Oclgrind. */
static mo_cl_program_t create_program(mo_cl_context_t context, uint32_t count, const char **texts,
                                      const size_t *lengths, int32_t *code) {
    const char *rest = strstr(*texts, "#define MO_BARRIER");
    ck_assert(rest && count == 1 && !lengths);
    const char *parts[] = {*texts,
                           "#undef MO_FUNCTION\n"
                           "#define MO_FUNCTION static __attribute__((noinline))\n",
                           rest};
    return real.CreateProgramWithSource(context, 3, parts,
                                        (size_t[]){(size_t)(rest - *texts), 0, 0}, code);
}

static long launches;

static int32_t launch(mo_cl_queue_t queue, mo_cl_kernel_t kernel, uint32_t rank,
                      const size_t *offsets, const size_t *sizes, const size_t *group_sizes,
                      uint32_t wait_count, const mo_cl_event_t *waits, mo_cl_event_t *event) {
    launches++;
    ck_assert_uint_eq(*group_sizes, 256);
    return real.EnqueueNDRangeKernel(queue, kernel, rank, offsets, sizes, group_sizes, wait_count,
                                     waits, event);
}

static mo_device_t *open_as_gpu(void) {
    OK(mo_cl_load());
    real = mo_cl;
    mo_cl.GetDeviceInfo = describe;
    mo_cl.BuildProgram = build;
    if (!getenv("OCLGRIND_DATA_RACES"))
        mo_cl.CreateProgramWithSource = create_program;
    mo_cl.EnqueueNDRangeKernel = launch;
    return test_device(FIRST_VENDOR - 1);
}

static const char *failure_of(mo_device_t *device) {
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    return info.kernel_failure;
}

TEST_UNLESS(large_jobs_give_the_cpus_bits_in_groups_of_256, KERNEL_CASES + LARGE_CASES,
            skip_without_opencl) {
    mo_device_t *device = open_as_gpu();
    if (_i < KERNEL_CASES)
        check_kernel_case(device, &kernel_cases[_i]);
    else
        check_large_case_within(device, _i - KERNEL_CASES);
    EXPECT(launches && !failure_of(device), "%s", failure_of(device));
}

TEST_UNLESS(small_jobs_give_the_same_bits_whether_or_not_a_gpu_flushes, 2, skip_without_opencl) {
    flushes = _i;
    mo_device_t *device = open_as_gpu();
    launch_count = &launches;
    check_reorders_within(device, 71, 300);
    check_quantisations_within(device, 72, 200);
    check_conversions_within(device);
    check_random_kernel_cases(device, 75, scaled_down(200), 1000);
    for (int which = 0; which < 2 && flushes; which++)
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
