/* Writing and checking a descriptor's regions, on any device. */
#ifndef MO_FILL_FILL_H
#define MO_FILL_FILL_H

#include "base/region.h"
#include "base/text.h"
#include "device/place.h"
#include "layout/desc.h"

#include <memobj/stream.h>

/* The padding, and the data. Each is done on return. */
mo_status_t mo_write_padding(const mo_place_t *place, const mo_desc_t *desc);
mo_status_t mo_write_zeros(const mo_place_t *place, const mo_desc_t *desc);

/* Writes any `element` and the padding, between mo_stream_join and mo_memory_submit. */
mo_status_t mo_queue_pattern(const mo_place_t *place, const mo_desc_t *desc, const uint8_t *element,
                             mo_stream_t *stream);

/* Sets `size` bytes to zero. */
mo_status_t mo_clear(const mo_place_t *place, size_t size);

/* The same on a device, for a size above 0. */
mo_status_t mo_queue_clear(const mo_place_t *place, size_t size, void *queue);

/* Gives the element offset of the lowest wrong padding, or -1. */
mo_status_t mo_find_dirty(const mo_place_t *place, const mo_desc_t *desc, mo_stream_t *stream,
                          int64_t *offset);

/* Says where such an offset is. */
void mo_text_add_position(mo_text_t *text, const mo_desc_t *desc, int64_t offset);

/* Filling and checking regions in memory that the host cannot touch. */

/* It may return with work still queued, but none that reads host memory. */
mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX, and that byte. Only the
 * region comes to the host. */
mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_region_t *region,
                                 size_t *offset, uint8_t *byte);

#endif
