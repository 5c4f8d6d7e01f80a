/* A stream's fields, and running a job on its threads. */
#ifndef MO_DEVICE_STREAM_H
#define MO_DEVICE_STREAM_H

#include "device/device.h"

#include <memobj/stream.h>

struct mo_stream {
    mo_refcount_t references;
    int threads;
    mo_parallel_for_t parallel_for;
    void *context;
};

/* How many tasks a job that moves `bytes` is worth. `stream` may be NULL. */
int mo_stream_task_count(const mo_stream_t *stream, size_t bytes);

/* One task runs on the calling thread. */
void mo_stream_run(const mo_stream_t *stream, int count, mo_task_t task, void *argument);

#endif
