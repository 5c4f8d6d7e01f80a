/** @file
 * Devices: where buffers live. Wherever a device is taken, NULL means the CPU.
 *
 * Devices are safe from any thread, and no call changes the thread's current CUDA or HIP device. */
#ifndef MO_DEVICE_H
#define MO_DEVICE_H

#include <memobj/status.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The CPU, an accelerator, or an allocator of the user's. */
typedef struct mo_device mo_device_t;

/** A buffer that changes hands. Whoever owns it calls `release(handle, context)` once; with no
 * `release` it is only borrowed. `capacity` counts the bytes from `handle` on. */
typedef struct {
    void *handle;    /**< a pointer, or whatever the device's handles are */
    size_t capacity; /**< in bytes */
    void (*release)(void *handle, void *context); /**< may be NULL */
    void *context;                                /**< for `release` */
} mo_buffer_t;

/** Runs the buffer's `release`, if it has one, and empties `*buffer`. NULL is fine. */
MO_API void mo_buffer_release(mo_buffer_t *buffer);

/** What a device's handles are. */
typedef enum {
    MO_HANDLE_HOST = 1,    /**< pointers that the host can follow */
    MO_HANDLE_POINTER = 2, /**< pointers that can be offset, but not followed, as in CUDA */
    MO_HANDLE_OPAQUE = 3   /**< such as a cl_mem; see mo_memory_byte_offset */
} mo_handle_kind_t;

/** Set `struct_size` to its sizeof before the call. The texts last as long as the device. */
typedef struct {
    size_t struct_size;       /**< the size of this struct, which may grow in a later release */
    const char *name;         /**< "cuda:1" */
    const char *kind;         /**< "cuda" */
    const char *model;        /**< as the driver names it, or "" */
    int index;                /**< 1 */
    mo_handle_kind_t handles; /**< what its handles are */
    size_t alignment;         /**< the alignment of the device's allocations */
    uint64_t total_memory;    /**< in bytes; 0 if unknown */
    uint64_t free_memory;     /**< likewise */
    uint64_t max_allocation;  /**< the largest buffer, in bytes; 0 if unknown */
    /** Why the latest kernel failed to build, with the compiler's log. NULL if none has failed. */
    const char *kernel_failure;
} mo_device_info_t;

/** Opens "cpu", or KIND:INDEX of the kinds opencl, cuda, hip, corex, dtk, maca, cnrt and musa.
 *
 * The index is 0 if left out. One name always gives the same device, which stays open until the
 * process ends. MEMOBJ_CUDA_LIBRARY and its like name the library to load. MO_NO_DEVICE says what
 * was tried. */
MO_API mo_status_t mo_device_open(mo_device_t **out, const char *name);

/** Visits each device's name with a NULL `reason`, and each kind that has none with the reason. */
MO_API mo_status_t mo_device_list(void (*visit)(const char *name, const char *reason,
                                                void *context),
                                  void *context);

/** A device on the caller's cl_context and in-order cl_command_queue, which it retains. Calls with
 * no stream use that queue. */
MO_API mo_status_t mo_device_wrap_opencl(mo_device_t **out, void *context, void *queue);

/** The device's pinned host memory, as a device to allocate on. The host can touch it, and copies
 * to and from `device` are faster and overlap other work. The two keep each other open.
 * MO_UNSUPPORTED if the device has none. */
MO_API mo_status_t mo_device_open_pinned(mo_device_t **out, mo_device_t *device);

/** Adds a reference and returns `device`. */
MO_API mo_device_t *mo_device_retain(mo_device_t *device);

/** Drops a reference. Whatever lives on the device keeps it open. NULL is fine. */
MO_API void mo_device_release(mo_device_t *device);

/** Describes the device. Its free memory is as the driver reports it now. */
MO_API mo_status_t mo_device_get_info(mo_device_t *device, mo_device_info_t *info);

/** Returns an OpenCL device's cl_context, which is borrowed, or NULL for another kind of device. */
MO_API void *mo_device_opencl_context(const mo_device_t *device);

/** Allocates bytes, which are not cleared. Free them with mo_buffer_release. Size 0 gives an empty
 * buffer. */
MO_API mo_status_t mo_device_allocate(mo_buffer_t *out, mo_device_t *device, size_t size);

/** Waits for all of the device's streams, and for whatever else its driver can wait for. */
MO_API mo_status_t mo_device_sync(mo_device_t *device);

/** The bytes that the library has allocated on the device and not yet freed. Borrowed and adopted
 * buffers are their allocator's to count. */
MO_API size_t mo_device_live_bytes(const mo_device_t *device);

/** The most that mo_device_live_bytes has been since mo_device_reset_peak. */
MO_API size_t mo_device_peak_bytes(const mo_device_t *device);

/** Sets the peak to the bytes that are live now. */
MO_API void mo_device_reset_peak(mo_device_t *device);

#ifdef __cplusplus
}
#endif
#endif
