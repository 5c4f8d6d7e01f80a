/* Building and launching kernels on OpenCL. */
#ifndef MO_DEVICE_OPENCL_KERNELS_H
#define MO_DEVICE_OPENCL_KERNELS_H

#include "device/opencl_calls.h"

#include <memobj/backend.h>

typedef struct {
    mo_cl_context_t context; /* The context and the device are borrowed. */
    mo_cl_device_t device;
    int group_size; /* The size of a work group, or 0 if the device cannot run our kernels. */
    bool exact_floats;
} mo_cl_kernels_t;

/* Fills in the other fields from `context` and `device`. */
mo_status_t mo_cl_inspect_kernels(mo_cl_kernels_t *kernels);

mo_status_t mo_cl_build(const mo_cl_kernels_t *kernels, const char *source, void **kernel);
mo_status_t mo_cl_launch(const mo_cl_kernels_t *kernels, mo_cl_queue_t queue,
                         const mo_launch_t *launch);

#endif
