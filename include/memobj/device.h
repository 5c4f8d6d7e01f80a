/* Devices: where buffers live. Wherever a device is taken, NULL means the CPU. */
#ifndef MO_DEVICE_H
#define MO_DEVICE_H

#include <memobj/status.h>

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mo_device mo_device_t;

/** A buffer that changes hands. Whoever owns it calls `release(handle, context)` once; with no
 * `release` it is only borrowed. `capacity` counts the bytes from `handle` on. */
typedef struct {
    void *handle;
    size_t capacity;
    void (*release)(void *handle, void *context);
    void *context;
} mo_buffer_t;

/** Runs the buffer's `release`, if it has one, and empties `*buffer`. NULL is fine. */
MO_API void mo_buffer_release(mo_buffer_t *buffer);

/** Opens "cpu". */
MO_API mo_status_t mo_device_open(mo_device_t **out, const char *name);

/** Adds a reference and returns `device`. */
MO_API mo_device_t *mo_device_retain(mo_device_t *device);

/** Drops a reference. Whatever lives on the device keeps it open. */
MO_API void mo_device_release(mo_device_t *device);

/** The bytes that the library has allocated on the device and not yet freed. Borrowed and adopted
 * buffers are their allocator's to count. */
MO_API size_t mo_device_live_bytes(const mo_device_t *device);

/** The most that mo_device_live_bytes has been since mo_device_reset_peak. */
MO_API size_t mo_device_peak_bytes(const mo_device_t *device);
MO_API void mo_device_reset_peak(mo_device_t *device);

#ifdef __cplusplus
}
#endif
#endif
