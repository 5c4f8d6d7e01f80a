#include "device/opencl_kernels.h"

#include "base/fpmode.h"
#include "base/lock.h"
#include "device/device.h"
#include "device/opencl_buffers.h"

#include <stdlib.h>

/* A work group of one work item keeps two tiles in local memory. */
enum { LONE_LOCAL_BYTES = 40 << 10 };

#define QUERY(what, out) mo_cl.GetDeviceInfo(kernels->device, what, sizeof(out), &(out), NULL)

mo_status_t mo_cl_inspect_kernels(mo_cl_kernels_t *kernels) {
    const uint64_t exact = MO_CL_FP_DENORM | MO_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    uint64_t type = 0, floats = 0, local_bytes = 0;
    size_t most_items = 0, argument_size = 0;
    int32_t code = QUERY(MO_CL_DEVICE_TYPE, type);
    code = code ? code : QUERY(MO_CL_DEVICE_SINGLE_FP_CONFIG, floats);
    code = code ? code : QUERY(MO_CL_DEVICE_MAX_WORK_GROUP_SIZE, most_items);
    code = code ? code : QUERY(MO_CL_DEVICE_MAX_PARAMETER_SIZE, argument_size);
    code = code ? code : QUERY(MO_CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    kernels->exact_floats = (floats & exact) == exact;
    kernels->group_size =
        (type & MO_CL_DEVICE_TYPE_CPU) && local_bytes >= LONE_LOCAL_BYTES ? 1 : MO_MAX_GROUP_SIZE;
    while ((size_t)kernels->group_size > most_items)
        kernels->group_size /= 2;
    /* Only OpenCL's embedded profile may lack rounding to nearest or this much room for
     * arguments. */
    if (!(floats & MO_CL_FP_ROUND_TO_NEAREST) || argument_size < MO_LEAST_ARGUMENT_BYTES)
        kernels->group_size = 0;
    return mo_cl_check("describe a device", code);
}

static mo_status_t explain(const mo_cl_kernels_t *kernels, mo_cl_program_t program, int32_t code) {
    size_t size = 0;
    (void)mo_cl.GetProgramBuildInfo(program, kernels->device, MO_CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size);
    char *log = calloc(size + 1, 1);
    if (log)
        (void)mo_cl.GetProgramBuildInfo(program, kernels->device, MO_CL_PROGRAM_BUILD_LOG, size,
                                        log, NULL);
    const mo_status_t status = mo_cl_check("build a kernel", code);
    mo_record_error("%s: %s", mo_last_error(), log ? log : "");
    free(log);
    return status;
}

/* On some drivers a kernel takes so many registers that a whole work group does not fit. */
static mo_status_t check_group_size(const mo_cl_kernels_t *kernels, mo_cl_kernel_t kernel) {
    size_t most = 0;
    (void)mo_cl.GetKernelWorkGroupInfo(kernel, kernels->device, MO_CL_KERNEL_WORK_GROUP_SIZE,
                                       sizeof most, &most, NULL);
    if (most >= (size_t)kernels->group_size)
        return MO_OK;
    mo_cl.ReleaseKernel(kernel);
    return MO_FAIL(MO_DEVICE_ERROR, "OpenCL runs a kernel in groups of %zu, not %d", most,
                   kernels->group_size);
}

mo_status_t mo_cl_build(const mo_cl_kernels_t *kernels, const char *source, void **kernel) {
    int32_t code = 0;
    mo_cl_program_t program =
        mo_cl.CreateProgramWithSource(kernels->context, 1, &source, NULL, &code);
    MO_TRY(mo_cl_check("create a program", code));
    code = mo_cl.BuildProgram(
        program, 1, &kernels->device,
        kernels->exact_floats ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w", NULL, NULL);
    if (code == 0)
        *kernel = mo_cl.CreateKernel(program, "mo_kernel", &code);
    const mo_status_t status =
        code ? explain(kernels, program, code) : check_group_size(kernels, *kernel);
    mo_cl.ReleaseProgram(program);
    return status;
}

static int32_t enqueue(mo_cl_queue_t queue, const mo_launch_t *launch, size_t group_size) {
    const size_t items = launch->groups * group_size;
    const uint32_t count = (uint32_t)launch->buffer_count;
    int32_t code =
        mo_cl.SetKernelArg(launch->kernel, count, launch->arguments_size, launch->arguments);
    for (uint32_t i = 0; i < count && code == 0; i++)
        code =
            mo_cl.SetKernelArg(launch->kernel, i, sizeof launch->buffers[i], &launch->buffers[i]);
    return code ? code
                : mo_cl.EnqueueNDRangeKernel(queue, launch->kernel, 1, NULL, &items, &group_size, 0,
                                             NULL, NULL);
}

mo_status_t mo_cl_launch(const mo_cl_kernels_t *kernels, mo_cl_queue_t queue,
                         const mo_launch_t *launch) {
    for (int i = 0; i < launch->buffer_count; i++) {
        const uint64_t forbidding = (launch->read >> i & 1 ? MO_CL_MEM_WRITE_ONLY : 0) |
                                    (launch->written >> i & 1 ? MO_CL_MEM_READ_ONLY : 0);
        if (forbidding && mo_cl_has_flag(launch->buffers[i], forbidding))
            return MO_FAIL(MO_UNSUPPORTED, "a buffer's flags keep kernels from it");
    }
    mo_fpmode_t mode; /* The driver may compile here, and computes with floats as it does. */
    mo_fpmode_enter(&mode);
    mo_lock(MO_LOCK_OPENCL_KERNELS); /* All threads share a kernel's arguments. */
    const int32_t code = enqueue(queue, launch, (size_t)kernels->group_size);
    mo_unlock(MO_LOCK_OPENCL_KERNELS);
    mo_fpmode_leave(&mode);
    return mo_cl_check("start a kernel", code);
}
