/** @file
 * Recording when objects and buffers come and go, as trace-event JSON for Perfetto and `memobj
 * trace`.
 *
 * MEMOBJ_TRACE=FILE in the environment records from the start. Each event is written at once, so a
 * crash loses none. A forked child records nothing until it starts a trace of its own. */
#ifndef MO_TRACE_H
#define MO_TRACE_H

#include <memobj/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Records the objects that are made from now on. "%p" in `path` stands for the process's number.
 * MO_IN_USE while another trace is being recorded. */
MO_API mo_status_t mo_trace_start(const char *path);

/** Completes the file, as exit would. MO_IO_ERROR if some of it could not be written. With no trace
 * it does nothing. */
MO_API mo_status_t mo_trace_stop(void);

#ifdef __cplusplus
}
#endif
#endif
