#include "device/stream.h"

#include "base/error.h"
#include "device/driver.h"

#include <stdlib.h>
#include <string.h>

/* A smaller share takes about as long as waking the thread for it. */
enum { MIN_TASK_BYTES = 256 << 10 };

/* The streams of devices, for mo_device_sync. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unpinned = PTHREAD_COND_INITIALIZER;
static mo_stream_t *newest;
static uint64_t last_serial;

static void lock_list(void) {
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&list_lock);
}

static void survive_fork(void) {
    pthread_atfork(lock_list, unlock_list, unlock_list);
}

static mo_status_t create(mo_stream_t **out, mo_device_t *device, void *queue) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survive_fork);
    mo_stream_t *stream = calloc(1, sizeof *stream);
    if (!stream || pthread_mutex_init(&stream->lock, NULL) != 0) {
        free(stream);
        return MO_NO_MEMORY_FOR("a stream");
    }
    stream->device = mo_device_hold(device);
    stream->threads = 1;
    stream->queue = queue;
    stream->references = 1;
    lock_list();
    stream->serial = ++last_serial;
    stream->older = newest;
    *out = newest = stream;
    unlock_list();
    return MO_OK;
}

mo_status_t mo_stream_create_parallel(mo_stream_t **out, int threads,
                                      mo_parallel_for_t parallel_for, void *context) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(parallel_for);
    if (threads < 1)
        return MO_INVALID("a stream needs at least one thread, not %d", threads);
    MO_TRY(create(out, &mo_cpu_device, NULL));
    (*out)->threads = threads;
    (*out)->parallel_for = parallel_for;
    (*out)->context = context;
    return MO_OK;
}

mo_status_t mo_stream_create(mo_stream_t **out, mo_device_t *device) {
    MO_CLEAR_OUT(out);
    device = mo_device_or_cpu(device);
    const mo_backend_t *backend = &device->backend;
    if (!backend->create_queue)
        return create(out, device, NULL);
    void *queue = NULL;
    MO_TRY(backend->create_queue(device->state, &queue));
    const mo_status_t status = create(out, device, queue);
    if (status == MO_OK)
        (*out)->owns_queue = true;
    else
        backend->destroy_queue(device->state, queue);
    return status;
}

mo_status_t mo_stream_wrap(mo_stream_t **out, mo_device_t *device, void *queue) {
    MO_CLEAR_OUT(out);
    device = mo_device_or_cpu(device);
    if (queue && !device->backend.wait)
        return MO_FAIL(MO_UNSUPPORTED, "%s has no queues", device->name);
    if (queue && device->backend.check_queue)
        MO_TRY(device->backend.check_queue(device->state, queue));
    return create(out, device, queue);
}

mo_stream_t *mo_stream_retain(mo_stream_t *stream) {
    if (stream) {
        lock_list();
        stream->references++;
        unlock_list();
    }
    return stream;
}

static void release_all(mo_buffer_t *held, int count) {
    for (int i = 0; i < count; i++)
        mo_buffer_release(&held[i]);
}

void mo_stream_release(mo_stream_t *stream) {
    if (!stream)
        return;
    lock_list();
    const bool last = --stream->references == 0;
    for (mo_stream_t **link = &newest; last && *link; link = &(*link)->older)
        if (*link == stream) {
            *link = stream->older;
            break;
        }
    while (last && stream->pins)
        pthread_cond_wait(&unpinned, &list_lock);
    unlock_list();
    if (!last)
        return;
    /* A queue that cannot be waited for is broken, and runs nothing more. */
    if (stream->held_count)
        (void)mo_device_finish(stream->device, stream->queue, MO_OK);
    release_all(stream->held, stream->held_count);
    if (stream->owns_queue)
        stream->device->backend.destroy_queue(stream->device->state, stream->queue);
    mo_device_drop(stream->device);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

mo_device_t *mo_stream_device(const mo_stream_t *stream) {
    return stream ? stream->device : NULL;
}

void *mo_stream_native_queue(const mo_stream_t *stream) {
    if (!stream)
        return NULL;
    return stream->queue ? stream->queue : mo_cl_default_queue(stream->device);
}

/* A pin is dropped before the callbacks run, as they may release the stream. */
static mo_status_t wait_and_let_go(mo_stream_t *stream, bool pinned) {
    mo_buffer_t done[MO_MAX_HELD];
    pthread_mutex_lock(&stream->lock);
    const mo_status_t status = mo_device_wait(stream->device, stream->queue);
    const int count = status == MO_OK ? stream->held_count : 0;
    memcpy(done, stream->held, (size_t)count * sizeof done[0]);
    stream->held_count -= count;
    pthread_mutex_unlock(&stream->lock);
    if (pinned) {
        lock_list();
        stream->pins--;
        pthread_cond_broadcast(&unpinned);
        unlock_list();
    }
    release_all(done, count);
    return status;
}

mo_status_t mo_stream_wait(mo_stream_t *stream) {
    return stream && stream->device->backend.wait ? wait_and_let_go(stream, false) : MO_OK;
}

mo_status_t mo_stream_order_after(mo_stream_t *stream, mo_stream_t *earlier) {
    if (!stream || !earlier || stream->device != earlier->device || !stream->device->backend.order)
        return mo_stream_wait(earlier);
    return stream->device->backend.order(stream->device->state, stream->queue, earlier->queue);
}

/* The device's newest stream from before `serial`, pinned so that its release must wait. */
static mo_stream_t *stream_before(const mo_device_t *device, uint64_t serial) {
    lock_list();
    mo_stream_t *stream = newest;
    while (stream && (stream->device != device || stream->serial >= serial))
        stream = stream->older;
    if (stream)
        stream->pins++;
    unlock_list();
    return stream;
}

mo_status_t mo_device_sync(mo_device_t *device) {
    device = mo_device_or_cpu(device);
    uint64_t serial = UINT64_MAX;
    for (mo_stream_t *stream; (stream = stream_before(device, serial));) {
        serial = stream->serial;
        MO_TRY(wait_and_let_go(stream, true));
    }
    return device->backend.sync ? device->backend.sync(device->state)
                                : mo_device_wait(device, NULL);
}

/* Takes the references that it does not have yet. False if there is no room. */
static bool hold(mo_stream_t *stream, mo_buffer_t *held, int count) {
    pthread_mutex_lock(&stream->lock);
    const bool fits = stream->held_count + count <= MO_MAX_HELD;
    for (int i = 0; fits && i < count; i++) {
        int at = 0;
        while (at < stream->held_count && stream->held[at].context != held[i].context)
            at++;
        if (at == stream->held_count) {
            stream->held[stream->held_count++] = held[i];
            held[i] = (mo_buffer_t){0};
        }
    }
    pthread_mutex_unlock(&stream->lock);
    return fits;
}

mo_status_t mo_stream_submit(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                             mo_buffer_t *held, int count) {
    const bool goes_on =
        status == MO_OK && stream && stream->device == device && device->backend.wait;
    if (!goes_on)
        status = mo_device_finish(device, mo_stream_queue(stream, device), status);
    else if (!hold(stream, held, count) && (status = mo_stream_wait(stream)) != MO_OK)
        status = mo_device_finish(device, stream->queue, status);
    release_all(held, count);
    return status;
}

int mo_stream_task_count(const mo_stream_t *stream, size_t bytes) {
    size_t worthwhile = MO_MAX(bytes / MIN_TASK_BYTES, 1);
    return stream ? (int)MO_MIN(worthwhile, (size_t)stream->threads) : 1;
}

void mo_stream_run(const mo_stream_t *stream, int count, mo_task_t task, void *argument) {
    if (count == 1)
        task(0, argument);
    else
        stream->parallel_for(count, task, argument, stream->context);
}
