/** @file
 * A CPU stream on the caller's OpenMP threads. It is all in this header, so that the library never
 * links an OpenMP runtime. Compiled without OpenMP, it gives a stream of one thread.
 *
 * It cannot be made safe for fork: once the parent has used OpenMP, the child's first large job on
 * such a stream may hang in the OpenMP runtime. In a child, pass a NULL stream or your own pool. */
#ifndef MO_OPENMP_H
#define MO_OPENMP_H

#include <memobj/stream.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** A mo_parallel_for_t that gives each task an OpenMP thread. */
static inline void mo_openmp_parallel_for(int count, mo_task_t task, void *argument,
                                          void *context) {
    (void)context;
#ifdef _OPENMP
#pragma omp parallel for num_threads(count) schedule(static)
#endif
    for (int index = 0; index < count; index++)
        task(index, argument);
}

/** `threads` 0 means as many as OpenMP would use. */
static inline mo_status_t mo_stream_create_openmp(mo_stream_t **out, int threads) {
#ifdef _OPENMP
    threads = threads == 0 ? omp_get_max_threads() : threads;
#else
    threads = threads < 0 ? threads : 1;
#endif
    return mo_stream_create_parallel(out, threads, mo_openmp_parallel_for, NULL);
}

#ifdef __cplusplus
}
#endif
#endif
