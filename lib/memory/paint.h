/* Writing and checking a descriptor's regions at a place, on a stream. */
#ifndef MO_MEMORY_PAINT_H
#define MO_MEMORY_PAINT_H

#include "memory/memory.h"

/* Writes `element` to the data or, if that is NULL, writes the padding. */
mo_status_t mo_paint(const mo_place_t *place, const mo_desc_t *desc, const uint8_t *element,
                     mo_stream_t *stream);

/* Sets `size` bytes to `value`. */
mo_status_t mo_paint_bytes(const mo_place_t *place, size_t size, uint8_t value,
                           mo_stream_t *stream);

/* Gives the element offset of the lowest wrong padding, or -1. */
mo_status_t mo_find_dirty(const mo_place_t *place, const mo_desc_t *desc, mo_stream_t *stream,
                          int64_t *offset);

#endif
