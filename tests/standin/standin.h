/* What tests can ask of the stand-in runtime, beside the vendors' own calls. */
#ifndef TESTS_STANDIN_STANDIN_H
#define TESTS_STANDIN_STANDIN_H

#include <stdbool.h>
#include <stddef.h>

/* What a kernel's accesses would cost a GPU. A warp is 32 work items, which access memory together.
 * Global memory moves in sectors of 32 bytes, and local memory has 32 banks of words. */
typedef struct {
    long accesses, bytes; /* of single work items, to global memory */
    long sectors;         /* that the warps touch, counted again for each access */
    long local_accesses;  /* of warps */
    long local_turns;     /* that those take, as a bank gives one word at a time */
} traffic_t;

typedef struct {
    traffic_t *traffic; /* If this is set, fitted kernels add to it. */
    long fitted_launches;
    char last_source[1 << 18];
    long calls, transfers; /* all that can fail; the copies and fills among them */
    long failing_call;     /* the count at which one fails, or 0 */
    bool failures_last;
    bool cannot_go_back; /* to device 0 */
    unsigned started;    /* a bit for each device that was ever chosen */
    bool drops_rows;     /* 2D copies do only their first row */
    bool refuses_to_build;
    long broken_captures; /* calls that a real runtime forbids during a capture */
    long builds, launches, programs;
    long pinned_uploads; /* from another address than the one before */
    const void *last_upload;
    size_t memory, used, pinned, bytes_to_host;
    int queued, streams, events;
    int (*current_device)(void);
} standin_t;

/* The library exports one of these as `standin`. */

#endif
