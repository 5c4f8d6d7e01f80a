/* Compiles only if our prototypes and numbers are those of CUDA's header or, with -DHIP, HIP's. */
#include "device/vendor_api.h"

#include <stdbool.h>

#ifdef HIP
#include <hip/hip_runtime_api.h>
#define THEIR(name) hip##name
#define PROPERTIES hipDeviceProp_t
#define NO_MEMORY hipErrorOutOfMemory
#else
#include <cuda_runtime_api.h>
#define THEIR(name) cuda##name
#define PROPERTIES struct cudaDeviceProp
#define NO_MEMORY cudaErrorMemoryAllocation
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define SAME_TYPE(name, alias, needed, result, parameters)                                         \
    _Static_assert(_Generic(&THEIR(name), result(*) parameters : true, default : false), #name);
/* NOLINTEND(bugprone-macro-parentheses) */
MO_VENDOR_CALLS(SAME_TYPE, THEIR(Error_t), enum THEIR(MemcpyKind), THEIR(Stream_t), THEIR(Event_t),
                PROPERTIES)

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
