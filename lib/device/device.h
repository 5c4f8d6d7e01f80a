/* A device: a back-end table, its state, and a count of the bytes allocated through it. */
#ifndef MO_DEVICE_DEVICE_H
#define MO_DEVICE_DEVICE_H

#include "base/error.h"
#include "base/refcount.h"

#include <memobj/backend.h>

enum { MO_DEVICE_NAME_SIZE = 64, MO_PINNED_STAGING_BYTES = 6 << 20 };

enum { MO_LEAST_ARGUMENT_BYTES = 1024, MO_MOST_ARGUMENT_BYTES = 4096, MO_MAX_GROUP_SIZE = 256 };

/* A variant of the kernel that the device has tried to build. It stays until the device closes. */
typedef struct mo_compiled {
    struct mo_compiled *next;
    void *kernel;
    char *failure; /* The message of a failed build, or NULL if the kernel was built. */
    size_t size;
    uint8_t variant[]; /* the first `size` bytes of a mo_variant_t */
} mo_compiled_t;

/* The fields up to `kind` are set before the device is handed out, and never change. */
struct mo_device {
    /* This is a copy, with zeros in the slots that the table's author did not know of. */
    mo_backend_t backend;
    void *state;         /* The back end owns this state, and its `close` frees it. */
    void *default_queue; /* The driver's own handle for the NULL queue, if it has one. */
    /* If a handle names a part of another buffer, this replaces the handle by that buffer's, and
     * adds the part's start to `offset`. It may be NULL. */
    void (*find_whole)(void **handle, size_t *offset);
    /* Whether a queue's work is being captured into a graph, and not run. It may be NULL. */
    bool (*is_capturing)(void *state, void *queue);
    /* A device and the device for its pinned memory are one allocation. `pinned` leads from the
     * first to the second and `owner` leads back. The owner counts the references to both. */
    struct mo_device *pinned, *owner;
    bool permanent; /* The device is never closed, so its references are not counted. */
    int index;
    size_t alignment;      /* The alignment of the device's allocations. */
    uint64_t total_memory; /* This is 0 if the driver does not say. */
    char name[MO_DEVICE_NAME_SIZE], kind[MO_DEVICE_NAME_SIZE];

    /* The registry links devices through this, under MO_LOCK_REGISTRY. */
    struct mo_device *next_open;
    /* The head of the list of the device's streams, under MO_LOCK_STREAMS. */
    struct mo_stream *newest_stream;
    /* The user, objects, storages, streams and cached buffers hold references. */
    mo_refcount_t references;
    /* The list has the newest variant first, and grows under MO_LOCK_COMPILER. */
    _Atomic(mo_compiled_t *) compiled;
    /* An idle pinned staging buffer is kept here, since pinning is slow. */
    _Atomic(void *) idle_staging;
    atomic_size_t live_bytes, peak_bytes;
};

extern mo_device_t mo_cpu_device;

static inline mo_device_t *mo_device_or_cpu(mo_device_t *device) {
    return device ? device : &mo_cpu_device;
}

static inline bool mo_device_is_host(const mo_device_t *device) {
    return device->backend.handles == MO_HANDLE_HOST;
}

static inline bool mo_device_has_pointers(const mo_device_t *device) {
    return device->backend.handles != MO_HANDLE_OPAQUE;
}

/* These are mo_device_retain and mo_device_release, but make no call for the CPU. */
static inline mo_device_t *mo_device_hold(mo_device_t *device) {
    return device == &mo_cpu_device ? device : mo_device_retain(device);
}

static inline void mo_device_drop(mo_device_t *device) {
    if (device != &mo_cpu_device)
        mo_device_release(device);
}

/* Allocating, waiting and using the default queue would each break a graph that is being captured.
 * So this refuses them while `queue` is being captured or, if that is NULL, while a stream is that
 * this thread was the last to use. `doing` is for the message. */
mo_status_t mo_refuse_during_capture(mo_device_t *device, void *queue, const char *doing);

static inline mo_status_t mo_check_capture(mo_device_t *device, void *queue, const char *doing) {
    return device->is_capturing ? mo_refuse_during_capture(device, queue, doing) : MO_OK;
}

static inline mo_status_t mo_device_wait(mo_device_t *device, void *queue) {
    MO_TRY(mo_check_capture(device, queue, "wait"));
    return device->backend.wait ? device->backend.wait(device->state, queue) : MO_OK;
}

/* Waits for a series of queued calls. It waits even after one has failed, as the others may still
 * be using memory that the caller is about to free. The first failure is the one reported. */
mo_status_t mo_device_finish(mo_device_t *device, void *queue, mo_status_t status);

#endif
