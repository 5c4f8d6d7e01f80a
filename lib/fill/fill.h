/* Writing and verifying a tensor's padding, or one value in all of its data, on any device. */
#ifndef MO_FILL_FILL_H
#define MO_FILL_FILL_H

#include "base/text.h"
#include "device/place.h"
#include "layout/desc.h"

#include <memobj/stream.h>

/* The first writes the padding, and the second writes zeros in the data. Each is done on return. */
mo_status_t mo_write_padding(const mo_place_t *place, const mo_desc_t *desc);
mo_status_t mo_write_zeros(const mo_place_t *place, const mo_desc_t *desc);

/* The first gives the byte whose repetition reads as NaN, if the type has one. The second fills the
 * data with that, and is done on return. */
uint8_t mo_byte_of_nans(mo_dtype_t dtype);
mo_status_t mo_write_nans(const mo_place_t *place, const mo_desc_t *desc);

/* Writes the padding, and `element` in the data unless it is NULL. On a device the work is only
 * queued, so the caller joins the stream first and submits afterwards. */
mo_status_t mo_queue_pattern(const mo_place_t *place, const mo_desc_t *desc, const uint8_t *element,
                             mo_stream_t *stream);

/* Sets `size` bytes to zero. The second is for a device, and a size above 0. */
mo_status_t mo_clear(const mo_place_t *place, size_t size);
mo_status_t mo_queue_clear(const mo_place_t *place, size_t size, void *queue);

/* Gives the offset, in elements, of the lowest wrong padding, or -1 if all of it is right. */
mo_status_t mo_find_dirty(const mo_place_t *place, const mo_desc_t *desc, mo_stream_t *stream,
                          int64_t *offset);

/* Describes such an offset as an index and a byte. */
void mo_text_add_position(mo_text_t *text, const mo_desc_t *desc, int64_t offset);

/* Writes one fill through a driver's calls. Work may still be queued on return, but none that reads
 * host memory. */
mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_fill_nest_t *fill);

/* Gives the offset of the lowest byte that differs from the pattern, or INT64_MAX, and that byte.
 * Only the fill's own bytes come to the host. */
mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_fill_nest_t *fill,
                                 int64_t *offset, uint8_t *byte);

#endif
