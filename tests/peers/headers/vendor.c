/* Compiles only if our prototypes and numbers are those of CUDA's header or, with -DHIP, HIP's. */
#include "device/vendor_api.h"

#include <stdbool.h>

#ifdef HIP
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#define COMPILERS(name, alias) hiprtc##alias
#define DRIVERS(name, alias) hip##alias
#define DRIVER_STATUS hipError_t
#define MODULE hipModule_t
#define FUNCTION hipFunction_t
#define TEXTS const char **
#define PINNED hipHostMalloc
#define UNPINNED hipHostFree
#define PORTABLE hipHostMallocPortable
#define THEIR(name) hip##name
#define PROPERTIES hipDeviceProp_t
#define NO_MEMORY hipErrorOutOfMemory
#else
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvrtc.h>
#define COMPILERS(name, alias) nvrtc##name
#define DRIVERS(name, alias) cu##name
#define DRIVER_STATUS CUresult
#define MODULE CUmodule
#define FUNCTION CUfunction
#define TEXTS const char *const *
#define PINNED cudaHostAlloc
#define UNPINNED cudaFreeHost
#define PORTABLE cudaHostAllocPortable
#define THEIR(name) cuda##name
#define PROPERTIES struct cudaDeviceProp
#define NO_MEMORY cudaErrorMemoryAllocation
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define HAS_TYPE(call, result, parameters)                                                         \
    _Static_assert(_Generic(&call, result(*) parameters : true, default : false), #call);
#define SAME_TYPE(name, alias, needed, result, parameters) HAS_TYPE(THEIR(name), result, parameters)
#define AS_COMPILERS(name, alias, parameters)                                                      \
    HAS_TYPE(COMPILERS(name, alias), COMPILERS(Result, Result), parameters)
#define AS_DRIVERS(name, alias, parameters)                                                        \
    HAS_TYPE(DRIVERS(name, alias), DRIVER_STATUS, parameters)
/* NOLINTEND(bugprone-macro-parentheses) */
MO_COMPILER_CALLS(AS_COMPILERS, COMPILERS(Program, Program), TEXTS)
MO_MODULE_CALLS(AS_DRIVERS, MODULE, FUNCTION, THEIR(Stream_t))
HAS_TYPE(PINNED, THEIR(Error_t), (void **, size_t, unsigned))
HAS_TYPE(UNPINNED, THEIR(Error_t), (void *))
MO_VENDOR_CALLS(SAME_TYPE, THEIR(Error_t), enum THEIR(MemcpyKind), THEIR(Stream_t), THEIR(Event_t),
                PROPERTIES, enum THEIR(StreamCaptureStatus), enum THEIR(StreamCaptureMode))

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a)
SAME(sizeof(THEIR(Error_t)), sizeof(int));
SAME(sizeof(enum THEIR(MemcpyKind)), sizeof(int));
SAME(sizeof(THEIR(Stream_t)), sizeof(void *));
SAME(sizeof(THEIR(Event_t)), sizeof(void *));
SAME(THEIR(Success), 0);
SAME(NO_MEMORY, MO_CUDA_OUT_OF_MEMORY);
SAME(THEIR(MemcpyHostToDevice), MO_CUDA_TO_DEVICE);
SAME(THEIR(MemcpyDeviceToHost), MO_CUDA_TO_HOST);
SAME(THEIR(MemcpyDeviceToDevice), MO_CUDA_ON_DEVICE);
SAME(THEIR(EventDisableTiming), MO_CUDA_EVENT_WITHOUT_TIMING);
SAME(offsetof(PROPERTIES, name), 0);
SAME(sizeof(((PROPERTIES *)0)->name), 256);
SAME(sizeof(PROPERTIES) <= MO_CUDA_PROPERTIES_ROOM, true);
#ifndef __clang__ /* Only GCC takes this pointer for a constant. */
SAME(THEIR(StreamPerThread), MO_CUDA_STREAM_PER_THREAD);
#endif
SAME(THEIR(StreamCaptureStatusNone), 0);
SAME(THEIR(StreamCaptureModeRelaxed), MO_CUDA_RELAXED_CAPTURE);
SAME(PORTABLE, MO_CUDA_PINNED_PORTABLE);

#ifndef HIP
MO_NVRTC_CALLS(AS_COMPILERS, nvrtcProgram)
MO_CONTEXT_CALLS(AS_DRIVERS, CUcontext)
SAME(cudaDevAttrComputeCapabilityMajor, MO_CUDA_MAJOR_ATTRIBUTE);
SAME(cudaDevAttrComputeCapabilityMinor, MO_CUDA_MINOR_ATTRIBUTE);
SAME(CUDA_ERROR_OUT_OF_MEMORY, MO_CUDA_OUT_OF_MEMORY);
#endif
