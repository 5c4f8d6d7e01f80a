/* A descriptor's padding, or its data, as a few fills. */
#ifndef MO_LAYOUT_FILLS_H
#define MO_LAYOUT_FILLS_H

#include "layout/desc.h"

/* Any status but MO_OK ends the walk, which returns it. */
typedef mo_status_t (*mo_fill_visitor_t)(const mo_fill_nest_t *fill, void *context);

/* No two fills share a bit, though two that are masked may share a byte. */
mo_status_t mo_work_out_padding(const mo_desc_t *desc, mo_fill_visitor_t visit, void *context);

/* As mo_work_out_padding, but uses the fills that the descriptor has kept, if there are any. */
static inline mo_status_t mo_visit_padding(const mo_desc_t *desc, mo_fill_visitor_t visit,
                                           void *context) {
    if (desc->padding_size && !desc->fills_size)
        return mo_work_out_padding(desc, visit, context);
    for (size_t at = 0; at < desc->fills_size;) {
        const mo_fill_nest_t *fill = (const void *)(desc->fills + at);
        at += mo_fill_size(fill);
        MO_TRY(visit(fill, context));
    }
    return MO_OK;
}

/* Visits the data as fills whose pattern is `element`. `desc` must not overlap itself. */
mo_status_t mo_visit_data(const mo_desc_t *desc, const uint8_t *element, mo_fill_visitor_t visit,
                          void *context);

#endif
