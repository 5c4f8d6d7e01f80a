#include "device/stream.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

enum {
    MIN_TASK_BYTES = 256 << 10, /* A smaller task takes about as long as waking a thread for it. */
    /* A stream waits once the buffers that only its queued work keeps alive pass this many bytes,
     * or this share of the device. */
    MAX_HELD_BYTES = 256 << 20,
    HELD_SHARE = 8,
};

static const void *this_thread(void) {
    static MO_THREAD_LOCAL char marker;
    return &marker;
}

static mo_status_t create(mo_stream_t **out, mo_device_t *device, void *queue) {
    mo_stream_t *stream = calloc(1, sizeof *stream);
    if (!stream)
        return MO_NO_MEMORY_FOR("a stream");
    stream->device = mo_device_hold(device);
    stream->threads = 1;
    atomic_init(&stream->last_thread, this_thread());
    stream->queue = queue;
    mo_refcount_init(&stream->references);
    stream->visitors = 1; /* All of the user's references together count as one visitor. */
    mo_lock(MO_LOCK_STREAMS);
    if ((stream->older = device->newest_stream))
        stream->older->newer = stream;
    *out = device->newest_stream = stream;
    mo_unlock(MO_LOCK_STREAMS);
    return MO_OK;
}

static void visit(mo_stream_t *stream) {
    mo_lock(MO_LOCK_STREAMS);
    stream->visitors++;
    mo_unlock(MO_LOCK_STREAMS);
}

static void leave(mo_stream_t *stream) {
    mo_lock(MO_LOCK_STREAMS);
    const bool last = --stream->visitors == 0;
    if (last && stream->older)
        stream->older->newer = stream->newer;
    if (last)
        *(stream->newer ? &stream->newer->older : &stream->device->newest_stream) = stream->older;
    mo_unlock(MO_LOCK_STREAMS);
    if (!last)
        return;
    MO_ASSERT(stream->closed && stream->held.count == 0);
    mo_device_drop(stream->device);
    free(stream->held.entries);
    free(stream);
}

/* The caller holds MO_LOCK_STREAMS. */
static int *queue_users(mo_stream_t *stream) {
    if (stream->users_forked != mo_fork_count())
        stream->queue_users = 0;
    stream->users_forked = mo_fork_count();
    return &stream->queue_users;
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
    if (stream)
        mo_refcount_add(&stream->references);
    return stream;
}

/* Once this returns, no other thread is inside the driver with the stream's queue, or ever will
 * be. */
static void close_queue(mo_stream_t *stream) {
    for (unsigned attempts = 0;; attempts++) {
        mo_lock(MO_LOCK_STREAMS);
        stream->closed = true;
        const bool in_use = *queue_users(stream) > 0;
        mo_unlock(MO_LOCK_STREAMS);
        if (!in_use)
            return;
        mo_os_pause(attempts);
    }
}

void mo_stream_release(mo_stream_t *stream) {
    if (!stream || !mo_refcount_drop(&stream->references))
        return;
    close_queue(stream);
    const uint64_t work = mo_held_last_work(&stream->held);
    /* A queue that cannot be waited for is broken, and runs nothing more. */
    if (work)
        (void)mo_device_finish(stream->device, stream->queue, MO_OK);
    mo_held_let_go(&stream->held, work);
    if (stream->release_context)
        stream->release_context(stream->context);
    if (stream->owns_queue)
        stream->device->backend.destroy_queue(stream->device->state, stream->queue);
    leave(stream);
}

mo_device_t *mo_stream_device(const mo_stream_t *stream) {
    return stream ? stream->device : NULL;
}

void *mo_stream_native_queue(const mo_stream_t *stream) {
    if (!stream)
        return NULL;
    return stream->queue ? stream->queue : stream->device->default_queue;
}

/* No lock is held during the wait, so other threads go on queueing. What they add stays held. */
mo_status_t mo_stream_wait(mo_stream_t *stream) {
    if (!stream || !stream->device->backend.wait)
        return MO_OK;
    const uint64_t work = mo_held_last_work(&stream->held);
    MO_TRY(mo_device_wait(stream->device, stream->queue));
    if (work) {
        visit(stream); /* A callback may release the stream. */
        mo_held_let_go(&stream->held, work);
        leave(stream);
    }
    return MO_OK;
}

mo_status_t mo_stream_order_after(mo_stream_t *stream, mo_stream_t *earlier) {
    if (!stream || !earlier || stream->device != earlier->device || !stream->device->backend.order)
        return mo_stream_wait(earlier);
    return stream->device->backend.order(stream->device->state, stream->queue, earlier->queue);
}

/* A visitor calls this before it uses the queue, because the stream may be in the middle of its
 * release. Returns false if it is. */
static bool start_using_queue(mo_stream_t *stream) {
    mo_lock(MO_LOCK_STREAMS);
    const bool is_open = !stream->closed;
    *queue_users(stream) += is_open;
    mo_unlock(MO_LOCK_STREAMS);
    return is_open;
}

static void stop_using_queue(mo_stream_t *stream) {
    mo_lock(MO_LOCK_STREAMS);
    stream->queue_users--;
    mo_unlock(MO_LOCK_STREAMS);
}

static mo_status_t wait_unless_closed(mo_stream_t *stream, uint64_t work) {
    if (!start_using_queue(stream))
        return MO_OK;
    const mo_status_t status = mo_device_wait(stream->device, stream->queue);
    stop_using_queue(stream);
    if (status == MO_OK)
        mo_held_let_go(&stream->held, work);
    return status;
}

/* Visits the stream after `previous`, or the first, and leaves `previous`. */
static mo_stream_t *visit_next(mo_device_t *device, mo_stream_t *previous) {
    mo_lock(MO_LOCK_STREAMS);
    mo_stream_t *stream = previous ? previous->older : device->newest_stream;
    if (stream)
        stream->visitors++;
    mo_unlock(MO_LOCK_STREAMS);
    if (previous)
        leave(previous);
    return stream;
}

static mo_status_t wait_for_streams(mo_device_t *device, bool idle_ones_too, bool *held_any) {
    for (mo_stream_t *stream = NULL;
         device->backend.wait && (stream = visit_next(device, stream));) {
        const uint64_t work = mo_held_last_work(&stream->held);
        const mo_status_t status = work || idle_ones_too ? wait_unless_closed(stream, work) : MO_OK;
        *held_any |= work != 0;
        if (status != MO_OK) {
            leave(stream);
            return status;
        }
    }
    return MO_OK;
}

static bool is_capturing(const mo_device_t *device, void *queue) {
    return queue && device->is_capturing && device->is_capturing(device->state, queue);
}

mo_status_t mo_refuse_during_capture(mo_device_t *device, void *queue, const char *doing) {
    bool captures = is_capturing(device, queue);
    for (mo_stream_t *stream = NULL; !queue && (stream = visit_next(device, stream));)
        if (atomic_load(&stream->last_thread) == this_thread() && start_using_queue(stream)) {
            captures |= is_capturing(device, stream->queue);
            stop_using_queue(stream);
        }
    return !captures ? MO_OK
                     : MO_FAIL(MO_UNSUPPORTED,
                               "this call would have to %s, which would break the graph that is "
                               "being captured on %s; make it before or after the capture",
                               doing, device->name);
}

mo_status_t mo_device_finish(mo_device_t *device, void *queue, mo_status_t status) {
    if (status == MO_OK && (status = mo_device_wait(device, queue)) == MO_OK)
        return MO_OK;
    char cause[MO_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", mo_last_error());
    (void)mo_device_wait(device, queue);
    return MO_FAIL(status, "%s", cause);
}

mo_status_t mo_device_let_go(mo_device_t *device, bool *held_any) {
    return wait_for_streams(device, false, held_any);
}

mo_status_t mo_device_sync(mo_device_t *device) {
    device = mo_device_or_cpu(device);
    MO_TRY(wait_for_streams(device, true, &(bool){false}));
    return device->backend.sync ? device->backend.sync(device->state)
                                : mo_device_wait(device, NULL);
}

static mo_status_t hold_or_wait(mo_stream_t *stream, mo_held_t *held, int count) {
    mo_device_t *device = stream->device;
    const uint64_t share = device->total_memory / HELD_SHARE;
    atomic_store_explicit(&stream->last_thread, this_thread(), memory_order_relaxed);
    if (mo_held_add(&stream->held, held, count,
                    share ? MO_MIN(share, MAX_HELD_BYTES) : MAX_HELD_BYTES))
        return MO_OK;
    if (is_capturing(device, stream->queue))
        return mo_held_add(&stream->held, held, count, MO_HOLD_ANY_AMOUNT)
                   ? MO_OK
                   : MO_NO_MEMORY_FOR("the list of a graph's buffers");
    const mo_status_t status = mo_stream_wait(stream);
    return status == MO_OK ? MO_OK : mo_device_finish(device, stream->queue, status);
}

mo_status_t mo_stream_submit(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                             mo_held_t *held, int count) {
    const bool goes_on =
        status == MO_OK && stream && stream->device == device && device->backend.wait;
    status = goes_on ? hold_or_wait(stream, held, count)
                     : mo_device_finish(device, mo_stream_queue(stream, device), status);
    for (int i = 0; i < count; i++)
        mo_buffer_release(&held[i].reference);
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
