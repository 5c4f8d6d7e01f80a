/* A stream's fields, and running a job on its threads or its queue. */
#ifndef MO_DEVICE_STREAM_H
#define MO_DEVICE_STREAM_H

#include "device/device.h"
#include "device/held.h"

#include <memobj/stream.h>

struct mo_stream {
    /* These fields are set when the stream is made. */
    mo_device_t *device; /* The stream holds a reference. */
    int threads;
    mo_parallel_for_t parallel_for;
    void *context;
    void (*release_context)(void *context); /* NULL if the context is the caller's */
    void *queue;                            /* NULL stands for the device's own queue. */
    bool owns_queue;

    mo_refcount_t references; /* Counts the user's references. The last one closes the stream. */
    mo_held_list_t held;
    _Atomic(const void *) last_thread; /* stands for the thread that made it or last queued work */

    /* The rest changes under MO_LOCK_STREAMS. Calls on the whole device visit its streams without
     * any of the user's references, so a visit must survive a release. */
    struct mo_stream *older, *newer;
    bool closed;
    int visitors;    /* The struct stays allocated and listed until all visitors have left. */
    int queue_users; /* Counts the visitors inside the driver. Closing waits for them. */
    /* mo_fork_count when those users came. In a forked child they are gone. */
    unsigned users_forked;
};

/* Returns how many tasks a job that moves `bytes` is worth. `stream` may be NULL. */
int mo_stream_task_count(const mo_stream_t *stream, size_t bytes);

/* Whether work on the host of `bytes` neither waits for the stream nor uses its threads. */
static inline bool mo_stream_stays_out(const mo_stream_t *stream, size_t bytes) {
    return !stream ||
           (stream->device == &mo_cpu_device && mo_stream_task_count(stream, bytes) == 1);
}

/* Runs `count` tasks. A single task runs on the calling thread. */
void mo_stream_run(const mo_stream_t *stream, int count, mo_task_t task, void *argument);

/* Comes before work on `device`. If the stream belongs to another device, this waits for the
 * stream, and the work then runs without it. */
static inline mo_status_t mo_stream_join(mo_stream_t *stream, const mo_device_t *device) {
    return stream && stream->device != device ? mo_stream_wait(stream) : MO_OK;
}

static inline void *mo_stream_queue(const mo_stream_t *stream, const mo_device_t *device) {
    return stream && stream->device == device ? stream->queue : NULL;
}

/* Ends the queueing of work, which had `status`. On a stream of the same device the work goes on,
 * and the stream keeps the references in `held` until it is waited for. Otherwise this call waits
 * for the work. */
mo_status_t mo_stream_submit(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                             mo_held_t *held, int count);

/* Waits for each of the device's streams that holds a storage, so that the storages are let go. */
mo_status_t mo_device_let_go(mo_device_t *device, bool *held_any);

#endif
