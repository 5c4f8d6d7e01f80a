/* Merging two layouts: the data, cut into boxes in which both are plain loop nests. */
#ifndef MO_PLAN_BOXES_H
#define MO_PLAN_BOXES_H

#include "nest/nest.h"
#include "plan/job.h"

/* The nest is simplified, and the visitor may change it. False ends the walk. */
typedef bool (*mo_box_visitor_t)(mo_nest_t *box, void *context);

/* False if the visitor ended it. */
bool mo_visit_boxes(const mo_job_t *job, mo_box_visitor_t visit, void *context);

/* Whether the boxes' zeros are all the padding that the destination has. */
bool mo_boxes_pad(const mo_job_t *job);

/* Whether the source's bytes, as they are, would serve as the destination. */
bool mo_job_is_identity(const mo_job_t *job);

#endif
