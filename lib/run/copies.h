/* A loop nest as a driver's 2D copies. */
#ifndef MO_RUN_COPIES_H
#define MO_RUN_COPIES_H

#include "device/place.h"
#include "nest/nest.h"

#include <memobj/stream.h>

/* All in bytes. */
typedef struct {
    int64_t width;
    mo_span_t rows;
    mo_nest_t around;
} mo_copies_t;

/* `copies->around` is the whole nest, with the bytes of an element as one of its spans. */
void mo_copies_plan(mo_copies_t *copies);

/* Plans a box of `dtype` that is copied bit for bit. False if staging it would be quicker, or if it
 * splits bytes. Copies that cross to the host need wide rows. */
bool mo_copies_plan_box(mo_copies_t *copies, const mo_nest_t *box, mo_dtype_t dtype, bool crosses);

/* `places` are by operand. One is on a device, and the other on the same one or on the host. */
mo_status_t mo_copies_queue(const mo_copies_t *copies, const mo_place_t places[2],
                            mo_stream_t *stream);

#endif
