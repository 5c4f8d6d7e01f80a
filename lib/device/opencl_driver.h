/* Finding OpenCL's devices. */
#ifndef MO_DEVICE_OPENCL_DRIVER_H
#define MO_DEVICE_OPENCL_DRIVER_H

#include "device/driver.h"

extern const mo_driver_t mo_opencl_driver;

/* Replaces `*device` with a new device on the buffer's context, if the two contexts differ. */
mo_status_t mo_cl_device_of_buffer(mo_device_t **device, void *buffer);

#endif
