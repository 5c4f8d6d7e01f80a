/* A stream's fields, and running a job on its threads or its queue. */
#ifndef MO_DEVICE_STREAM_H
#define MO_DEVICE_STREAM_H

#include "device/device.h"

#include <memobj/stream.h>

#include <pthread.h>

/* When queued work holds this many storages, the host waits for it. */
enum { MO_MAX_HELD = 256 };

struct mo_stream {
    mo_device_t *device; /* a reference */
    int threads;
    mo_parallel_for_t parallel_for;
    void *context;

    void *queue;
    bool owns_queue;
    /* Under the lock of the list of all streams. */
    size_t references, pins;
    uint64_t serial;
    struct mo_stream *older;
    /* Under `lock`. */
    pthread_mutex_t lock;
    int held_count;
    mo_buffer_t held[MO_MAX_HELD];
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
                             mo_buffer_t *held, int count);

#endif
