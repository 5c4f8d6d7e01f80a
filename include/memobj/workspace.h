/** @file
 * Raw bytes for kernels, aligned to 64 and not cleared. Give each buffer back with
 * mo_buffer_release, in any order and on any thread, or let a memory object adopt it. */
#ifndef MO_WORKSPACE_H
#define MO_WORKSPACE_H

#include <memobj/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Scratch from this thread's cache, which needs no set-up and is freed when the thread ends. A
 * buffer goes back to the cache of the thread that releases it. Size 0 gives an empty buffer. */
MO_API mo_status_t mo_workspace_acquire(mo_buffer_t *out, mo_device_t *device, size_t size);

/** The bytes in this thread's cache, on all devices. */
MO_API size_t mo_workspace_idle_bytes(void);

/** Frees buffers from this thread's cache until at most `keep_bytes` are left. */
MO_API void mo_workspace_trim(size_t keep_bytes);

/** The most that each thread's cache keeps, 64 MiB at first. Other threads come down to a lower
 * limit when they next release a buffer. */
MO_API void mo_workspace_set_limit(size_t max_idle_bytes);

/** The most bytes that each thread's cache keeps. */
MO_API size_t mo_workspace_get_limit(void);

enum {
    MO_CONTIGUOUS_NO_ENTRY = -1, /**< a size that takes no room and gets no pointer */
    MO_MARK_INITIALIZED = 0x1000 /**< for MemorySanitizer and Valgrind; it writes nothing */
};

/** Lays `sizes` end to end, each rounded up to 64. Unless `offsets` is NULL it gets where each
 * starts, or MO_CONTIGUOUS_NO_ENTRY. */
MO_API mo_status_t mo_contiguous_size(size_t *total, const ptrdiff_t *sizes, size_t count,
                                      ptrdiff_t *offsets);

/** One allocation of that total, cut into `entries`; on failure they are all NULL. Where handles
 * are no pointers, as on OpenCL, pass NULL and use the offsets. Flag: MO_MARK_INITIALIZED. */
MO_API mo_status_t mo_contiguous_create(mo_buffer_t *out, mo_device_t *device,
                                        const ptrdiff_t *sizes, size_t count, void **entries,
                                        unsigned flags);

#ifdef __cplusplus
}
#endif
#endif
