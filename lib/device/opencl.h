/* The OpenCL back end. */
#ifndef MO_DEVICE_OPENCL_H
#define MO_DEVICE_OPENCL_H

#include "device/device.h"
#include "device/opencl_calls.h"

/* The device takes a reference to the context and to the queue. */
mo_status_t mo_cl_create_device(mo_device_t **out, const char *name, mo_cl_context_t context,
                                mo_cl_queue_t queue);

#endif
