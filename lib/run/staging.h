/* A loop nest as a driver's 2D copies. */
#ifndef MO_RUN_STAGING_H
#define MO_RUN_STAGING_H

#include "device/place.h"
#include "nest/nest.h"
#include "plan/job.h"

#include <memobj/stream.h>

/* All in bytes. */
typedef struct {
    int64_t width;
    mo_nest_loop_t rows;
    mo_nest_t around;
} mo_copies_t;

/* `copies->around` is the whole nest, with the bytes of an element as one of its loops. */
void mo_copies_plan(mo_copies_t *copies);

/* Plans a box of `dtype` that is copied bit for bit. False if staging it would be quicker, or if it
 * splits bytes. Copies that cross to the host need wide rows. */
bool mo_copies_plan_box(mo_copies_t *copies, const mo_nest_t *box, mo_dtype_t dtype, bool crosses);

/* `places` are by operand. One is on a device, and the other on the same one or on the host. */
mo_status_t mo_copies_queue(const mo_copies_t *copies, const mo_place_t places[2],
                            mo_stream_t *stream);

/* Reordering a box through host memory, a tile at a time: down, reordered, and up. */

typedef struct {
    const mo_job_t *job;
    mo_stream_t *stream;
    mo_place_t places[2]; /* by operand, as is `buffers` */
    int64_t room;         /* elements in a tile */
    uint8_t *buffers[2];  /* NULL for a operand that is on the host */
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
