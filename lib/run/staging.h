/* Reordering a box through host memory, a tile at a time: down, reordered, and up. */
#ifndef MO_RUN_STAGING_H
#define MO_RUN_STAGING_H

#include "device/place.h"
#include "nest/nest.h"
#include "plan/job.h"

typedef struct {
    const mo_job_t *job;
    mo_stream_t *stream;
    mo_place_t places[2]; /* by operand, as is `buffers` */
    int64_t room;         /* elements in a tile */
    uint8_t *buffers[2];  /* NULL for a side that is on the host */
    uint8_t *uploading;  /* the destination's other buffer, which its device may still be reading */
    void *area;          /* that holds all three */
    mo_device_t *pinner; /* NULL if that is from malloc */
    struct mo_staged_tile *tile; /* too large for the stack */
} mo_staging_t;

/* Allocates the buffers, and waits for the stream's earlier work. The first three fields are set.
 */
mo_status_t mo_staging_start(mo_staging_t *staging);

/* Its last upload may still be going on. */
mo_status_t mo_stage_box(mo_staging_t *staging, const mo_nest_t *box);

/* Waits for that. Also after a start that failed, or none. The first failure is returned. */
mo_status_t mo_staging_end(mo_staging_t *staging, mo_status_t status);

#endif
