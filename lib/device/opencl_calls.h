/* Loading OpenCL's calls, and their statuses. */
#ifndef MO_DEVICE_OPENCL_CALLS_H
#define MO_DEVICE_OPENCL_CALLS_H

#include "base/error.h"
#include "device/opencl_api.h"

/* These are set once mo_cl_load has succeeded. */
extern mo_cl_calls_t mo_cl;

mo_status_t mo_cl_load(void);

/* Turns a driver's code into a status. */
mo_status_t mo_cl_check(const char *doing, int32_t code);

/* Fails with MO_NO_DEVICE, naming the library and the last error. */
mo_status_t mo_cl_no_device(void);

#endif
