/* An OpenCL device's state, which its back end and its kernels share. */
#ifndef MO_DEVICE_OPENCL_H
#define MO_DEVICE_OPENCL_H

#include "base/error.h"
#include "device/driver.h"
#include "device/opencl_api.h"

#include <pthread.h>

enum { MO_CL_KERNEL_COUNT = 4, MO_CL_FILL_LOOPS = 3 };

typedef struct {
    mo_cl_context_t context;
    mo_cl_device_t device;
    mo_cl_queue_t queue;      /* for calls with no stream */
    mo_cl_queue_t allocating; /* so that an allocation waits for nobody's work */
    mo_device_info_t info;
    char model[256];
    size_t group_size;
    pthread_mutex_t lock; /* for the kernels, whose arguments are shared */
    mo_cl_kernel_t kernels[MO_CL_KERNEL_COUNT];
} mo_cl_state_t;

/* Set once mo_cl_load has succeeded. */
extern mo_cl_calls_t mo_cl;

mo_status_t mo_cl_load(void);

/* The status for a driver's code. */
mo_status_t mo_cl_check(const char *doing, int32_t code);

/* Takes a reference to each. */
mo_status_t mo_cl_create_device(mo_device_t **out, const char *name, mo_cl_context_t context,
                                mo_cl_queue_t queue);

/* Replaces `*device` with a new one on the buffer's context, if that is another. */
mo_status_t mo_cl_device_of_buffer(mo_device_t **device, void *buffer);

mo_status_t mo_cl_fill(mo_cl_state_t *state, mo_cl_queue_t queue, const mo_fill_t *fill);
mo_status_t mo_cl_copy_rows(mo_cl_state_t *state, mo_cl_queue_t queue, const mo_copy_t *copy);

#endif
