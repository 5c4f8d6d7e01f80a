/* Filling and checking regions in memory that the host cannot touch. */
#ifndef MO_FILL_REMOTE_H
#define MO_FILL_REMOTE_H

#include "base/region.h"
#include "device/place.h"

/* It may return with work still queued, but none that reads host memory. */
mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_region_t *region);

/* The offset of the lowest byte that differs from the pattern, or SIZE_MAX, and that byte. Only the
 * region comes to the host. */
mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_region_t *region,
                                 size_t *offset, uint8_t *byte);

#endif
