/* Streams: where work runs. With a NULL stream, work is done on return, on the calling thread. */
#ifndef MO_STREAM_H
#define MO_STREAM_H

#include <memobj/device.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mo_stream mo_stream_t;

typedef void (*mo_task_t)(int index, void *argument);

/** Calls `task(i, argument)` once for each i below `count`, on any threads and in any order, and
 * returns when all have finished. */
typedef void (*mo_parallel_for_t)(int count, mo_task_t task, void *argument, void *context);

/** A CPU stream that splits large jobs into at most `threads` tasks for the caller's thread pool.
 * Work on it is still done on return. `context` must outlive the stream. */
MO_API mo_status_t mo_stream_create_parallel(mo_stream_t **out, int threads,
                                             mo_parallel_for_t parallel_for, void *context);

/** Adds a reference and returns `stream`. */
MO_API mo_stream_t *mo_stream_retain(mo_stream_t *stream);

/** Drops a reference. NULL is fine. */
MO_API void mo_stream_release(mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
