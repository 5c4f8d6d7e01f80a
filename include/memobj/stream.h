/** @file
 * Streams: where work runs. With a NULL stream, work is done on return, on the calling thread.
 *
 * Work on a device's stream may be only queued. It holds the storages that it uses until the stream
 * is waited for; a borrowed buffer must last as long. The library itself waits when a stream holds
 * much, or when its device is full. Work that is not for the stream's device waits for the stream,
 * and is then done on return. Streams are safe from any thread, and one thread's wait does not keep
 * others from queueing. */
#ifndef MO_STREAM_H
#define MO_STREAM_H

#include <memobj/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A queue of a device, or some threads of the CPU. */
typedef struct mo_stream mo_stream_t;

/** One share of a job. */
typedef void (*mo_task_t)(int index, void *argument);

/** Calls `task(i, argument)` once for each i below `count`, on any threads and in any order, and
 * returns when all have finished. It must return normally: it may not throw, be cancelled or fork.
 */
typedef void (*mo_parallel_for_t)(int count, mo_task_t task, void *argument, void *context);

/** A CPU stream that splits large jobs into at most `threads` tasks for the caller's thread pool.
 * Work on it is still done on return. `context` must outlive the stream. */
MO_API mo_status_t mo_stream_create_parallel(mo_stream_t **out, int threads,
                                             mo_parallel_for_t parallel_for, void *context);

/** A CPU stream that splits large jobs among `threads` threads: the caller's, and others of its
 * own. There are at most 1,024, and 0 means one for each core that the calling thread may run on.
 * Work on it is done on return.
 *
 * A thread starts when a job first needs it, sleeps when idle, and ends with the stream. A forked
 * child may go on using the stream, and starts threads of its own. Where a thread cannot be
 * started, or another caller's job has them all, the calling thread does the work. */
MO_API mo_status_t mo_stream_create_threads(mo_stream_t **out, int threads);

/** A new in-order queue of the device. On the CPU it is a stream of one thread. */
MO_API mo_status_t mo_stream_create(mo_stream_t **out, mo_device_t *device);

/** A stream on the caller's cudaStream_t, cl_command_queue or the like, which must outlive it. NULL
 * means the device's default queue. cudaStreamPerThread is refused. */
MO_API mo_status_t mo_stream_wrap(mo_stream_t **out, mo_device_t *device, void *queue);

/** Returns when the work queued so far is done, and lets go of what that held. NULL is fine. */
MO_API mo_status_t mo_stream_wait(mo_stream_t *stream);

/** Later work on `stream` starts only after the work now on `earlier`. If they are not of one
 * device, this call itself waits. */
MO_API mo_status_t mo_stream_order_after(mo_stream_t *stream, mo_stream_t *earlier);

/** The device is borrowed from the stream. */
MO_API mo_device_t *mo_stream_device(const mo_stream_t *stream);

/** The driver's own queue, for the caller's kernels. NULL for the CPU, and for a vendor's default
 * stream. */
MO_API void *mo_stream_native_queue(const mo_stream_t *stream);

/** Adds a reference and returns `stream`. */
MO_API mo_stream_t *mo_stream_retain(mo_stream_t *stream);

/** Drops a reference. The last one waits for the library's queued work. NULL is fine. */
MO_API void mo_stream_release(mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
