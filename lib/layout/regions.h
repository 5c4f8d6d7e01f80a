/* A descriptor's padding, or its data, as a few regions of bytes. */
#ifndef MO_LAYOUT_REGIONS_H
#define MO_LAYOUT_REGIONS_H

#include "layout/desc.h"

/* Any status but MO_OK ends the walk, which returns it. */
typedef mo_status_t (*mo_region_visitor_t)(const mo_region_t *region, void *context);

/* Regions never share a bit, though two with a nibble mask may share a byte. */
mo_status_t mo_visit_padding(const mo_desc_t *desc, mo_region_visitor_t visit, void *context);

/* The data, with `element` as the pattern. `desc` must not overlap. */
mo_status_t mo_visit_data(const mo_desc_t *desc, const uint8_t *element, mo_region_visitor_t visit,
                          void *context);

#endif
