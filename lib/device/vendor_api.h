/* The calls of the CUDA family of runtimes. The types are parameters, so that a test can hold these
 * prototypes to the vendors' real headers. */
#ifndef MO_DEVICE_VENDOR_API_H
#define MO_DEVICE_VENDOR_API_H

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types */
/* DO(name, Cambricon's name, whether it is needed, result, parameters) */
#define MO_VENDOR_CALLS(DO, STATUS, DIRECTION, STREAM, EVENT, PROPERTIES, CAPTURE, MODE)           \
    DO(GetDeviceCount, "GetDeviceCount", true, STATUS, (int *))                                    \
    DO(GetDevice, "GetDevice", true, STATUS, (int *))                                              \
    DO(SetDevice, "SetDevice", true, STATUS, (int))                                                \
    DO(Malloc, "Malloc", true, STATUS, (void **, size_t))                                          \
    DO(Free, "Free", true, STATUS, (void *))                                                       \
    DO(MemGetInfo, "MemGetInfo", true, STATUS, (size_t *, size_t *))                               \
    DO(MemcpyAsync, "MemcpyAsync_V3 MemcpyAsync_V2 MemcpyAsync", true, STATUS,                     \
       (void *, const void *, size_t, DIRECTION, STREAM))                                          \
    DO(MemsetAsync, "MemsetAsync", true, STATUS, (void *, int, size_t, STREAM))                    \
    DO(Memcpy2DAsync, "Memcpy2DAsync", false, STATUS,                                              \
       (void *, size_t, const void *, size_t, size_t, size_t, DIRECTION, STREAM))                  \
    DO(Memcpy2D, "Memcpy2D", false, STATUS,                                                        \
       (void *, size_t, const void *, size_t, size_t, size_t, DIRECTION))                          \
    DO(Memset2DAsync, "", false, STATUS, (void *, size_t, int, size_t, size_t, STREAM))            \
    DO(StreamCreate, "QueueCreate", true, STATUS, (STREAM *))                                      \
    DO(StreamDestroy, "QueueDestroy", true, STATUS, (STREAM))                                      \
    DO(StreamSynchronize, "QueueSync", true, STATUS, (STREAM))                                     \
    DO(DeviceSynchronize, "SyncDevice", true, STATUS, (void))                                      \
    DO(EventCreateWithFlags, "NotifierCreate", true, STATUS, (EVENT *, unsigned))                  \
    DO(EventDestroy, "NotifierDestroy", true, STATUS, (EVENT))                                     \
    DO(EventRecord, "PlaceNotifier", true, STATUS, (EVENT, STREAM))                                \
    DO(StreamWaitEvent, "QueueWaitNotifier", true, STATUS, (STREAM, EVENT, unsigned))              \
    DO(GetDeviceProperties, "", false, STATUS, (PROPERTIES *, int))                                \
    DO(StreamIsCapturing, "", false, STATUS, (STREAM, CAPTURE *))                                  \
    DO(ThreadExchangeStreamCaptureMode, "", false, STATUS, (MODE *))                               \
    DO(GetErrorString, "GetErrorStr", false, const char *, (STATUS))                               \
    DO(GetLastError, "GetLastError", false, STATUS, (void))

/* NVRTC and hipRTC share these calls. DO(NVRTC's name, hipRTC's name, parameters) */
#define MO_COMPILER_CALLS(DO, PROGRAM, TEXTS)                                                      \
    DO(CreateProgram, CreateProgram, (PROGRAM *, const char *, const char *, int, TEXTS, TEXTS))   \
    DO(CompileProgram, CompileProgram, (PROGRAM, int, TEXTS))                                      \
    DO(GetProgramLogSize, GetProgramLogSize, (PROGRAM, size_t *))                                  \
    DO(GetProgramLog, GetProgramLog, (PROGRAM, char *))                                            \
    DO(GetCUBINSize, GetCodeSize, (PROGRAM, size_t *))                                             \
    DO(GetCUBIN, GetCode, (PROGRAM, char *))                                                       \
    DO(DestroyProgram, DestroyProgram, (PROGRAM *))

/* Only NVRTC has these calls. */
#define MO_NVRTC_CALLS(DO, PROGRAM)                                                                \
    DO(Version, , (int *, int *))                                                                  \
    DO(GetNumSupportedArchs, , (int *))                                                            \
    DO(GetSupportedArchs, , (int *))                                                               \
    DO(GetPTXSize, , (PROGRAM, size_t *))                                                          \
    DO(GetPTX, , (PROGRAM, char *))

/* These are calls of CUDA's driver, each with HIP's name for it. */
#define MO_MODULE_CALLS(DO, MODULE, FUNCTION, STREAM)                                              \
    DO(ModuleLoadData, ModuleLoadData, (MODULE *, const void *))                                   \
    DO(ModuleGetFunction, ModuleGetFunction, (FUNCTION *, MODULE, const char *))                   \
    DO(ModuleUnload, ModuleUnload, (MODULE))                                                       \
    DO(LaunchKernel, ModuleLaunchKernel,                                                           \
       (FUNCTION, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, STREAM,    \
        void **, void **))

/* CUDA's driver has these calls for contexts. DO(name, the symbol's ending, parameters) */
#define MO_CONTEXT_CALLS(DO, CONTEXT)                                                              \
    DO(DeviceGet, "", (int *, int))                                                                \
    DO(DevicePrimaryCtxRetain, "", (CONTEXT *, int))                                               \
    DO(CtxGetCurrent, "", (CONTEXT *))                                                             \
    DO(CtxPushCurrent, "_v2", (CONTEXT))                                                           \
    DO(CtxPopCurrent, "_v2", (CONTEXT *))
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    MO_CUDA_TO_DEVICE = 1,
    MO_CUDA_TO_HOST = 2,
    MO_CUDA_ON_DEVICE = 3,
    MO_CUDA_OUT_OF_MEMORY = 2,
    MO_CUDA_EVENT_WITHOUT_TIMING = 2,
    MO_CUDA_PINNED_PORTABLE = 1,
    MO_CUDA_STREAM_PER_THREAD = 2,
    MO_CUDA_RELAXED_CAPTURE = 2,
    MO_CUDA_MAJOR_ATTRIBUTE = 75,
    MO_CUDA_MINOR_ATTRIBUTE = 76,
    /* This is far more than any version's properties take. They all start with the name. */
    MO_CUDA_PROPERTIES_ROOM = 16384
};

#endif
