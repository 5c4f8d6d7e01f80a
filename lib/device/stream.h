/* A stream's fields, and running a job on its threads or its queue. */
#ifndef MO_DEVICE_STREAM_H
#define MO_DEVICE_STREAM_H

#include "device/device.h"
#include "device/held.h"

#include <memobj/stream.h>

struct mo_stream {
    /* Set when it is made. */
    mo_device_t *device; /* a reference */
    int threads;
    mo_parallel_for_t parallel_for;
    void *context;
    void *queue; /* NULL for the device's own */
    bool owns_queue;

    mo_refcount_t references; /* the user's; the last one closes the stream */
    mo_held_list_t held;

    /* Under MO_LOCK_STREAMS. Calls on the whole device walk its streams and hold none of the user's
     * references, so they must survive a release. */
    struct mo_stream *older, *newer;
    bool closed;
    int visitors;          /* the struct stays, and stays listed, until they have left */
    int queue_users;       /* the visitors inside the driver, whom closing waits for */
    unsigned users_forked; /* mo_fork_count when they came; after a fork they are gone */
};

/* How many tasks a job that moves `bytes` is worth. `stream` may be NULL. */
int mo_stream_task_count(const mo_stream_t *stream, size_t bytes);

/* One task runs on the calling thread. */
void mo_stream_run(const mo_stream_t *stream, int count, mo_task_t task, void *argument);

/* Before work on `device`. Another device's stream is waited for; the work then goes without it. */
static inline mo_status_t mo_stream_join(mo_stream_t *stream, const mo_device_t *device) {
    return stream && stream->device != device ? mo_stream_wait(stream) : MO_OK;
}

static inline void *mo_stream_queue(const mo_stream_t *stream, const mo_device_t *device) {
    return stream && stream->device == device ? stream->queue : NULL;
}

/* Ends work that was queued with `status`. On the device's own stream it goes on, and holds the
 * references in `held` until it is waited for. Otherwise it is waited for now. */
mo_status_t mo_stream_submit(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                             mo_held_t *held, int count);

/* Waits for those of a device's streams that hold anything, so that they let go of it. */
mo_status_t mo_device_let_go(mo_device_t *device, bool *held_any);

#endif
