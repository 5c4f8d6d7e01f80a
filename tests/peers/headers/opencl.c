/* Compiles only if our prototypes and numbers are those of the Khronos header. */
#define CL_TARGET_OPENCL_VERSION 120
#include "device/opencl_api.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define SAME_TYPE(name, result, parameters)                                                        \
    _Static_assert(_Generic(&cl##name, result(*) parameters : 1, default : 0), #name);
/* NOLINTEND(bugprone-macro-parentheses) */
MO_CL_CALLS(SAME_TYPE)

#define SAME(name, value) _Static_assert((name) == (value), #name);
MO_CL_ERRORS(SAME)
MO_CL_CONSTANTS(SAME)
SAME(CL_DEVICE_TYPE_ALL, MO_CL_DEVICE_TYPE_ALL)
