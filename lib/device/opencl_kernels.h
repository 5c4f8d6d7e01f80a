/* Filling runs and copying rows on an OpenCL device. The driver has no rectangular fill, and its
 * rectangular copy refuses two pitches within one buffer, which is what an arena has. */
#ifndef MO_DEVICE_OPENCL_KERNELS_H
#define MO_DEVICE_OPENCL_KERNELS_H

#include "device/opencl_calls.h"

#include <memobj/backend.h>

enum { MO_CL_KERNEL_COUNT = 4, MO_CL_FILL_LOOPS = 3 };

typedef struct {
    mo_cl_context_t context; /* borrowed, as is `device` */
    mo_cl_device_t device;
    size_t group_size;
    /* Built at first use. Their arguments are shared, so they are under MO_LOCK_OPENCL_KERNELS. */
    mo_cl_kernel_t built[MO_CL_KERNEL_COUNT];
} mo_cl_kernels_t;

mo_status_t mo_cl_fill(mo_cl_kernels_t *kernels, mo_cl_queue_t queue, const mo_fill_t *fill);
mo_status_t mo_cl_copy_rows(mo_cl_kernels_t *kernels, mo_cl_queue_t queue, const mo_copy_t *copy);
void mo_cl_release_kernels(mo_cl_kernels_t *kernels);

#endif
