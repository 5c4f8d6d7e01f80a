#include "device/stream.h"

#include "base/error.h"

#include <stdlib.h>

/* A smaller share takes about as long as waking the thread for it. */
enum { MIN_TASK_BYTES = 256 << 10 };

mo_status_t mo_stream_create_parallel(mo_stream_t **out, int threads,
                                      mo_parallel_for_t parallel_for, void *context) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(parallel_for);
    if (threads < 1)
        return MO_INVALID("a stream needs at least one thread, not %d", threads);
    mo_stream_t *stream = malloc(sizeof *stream);
    if (!stream)
        return MO_NO_MEMORY_FOR("a stream");
    *stream = (mo_stream_t){.threads = threads, .parallel_for = parallel_for, .context = context};
    mo_refcount_init(&stream->references);
    *out = stream;
    return MO_OK;
}

mo_stream_t *mo_stream_retain(mo_stream_t *stream) {
    if (stream)
        mo_refcount_add(&stream->references);
    return stream;
}

void mo_stream_release(mo_stream_t *stream) {
    if (stream && mo_refcount_drop(&stream->references))
        free(stream);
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
