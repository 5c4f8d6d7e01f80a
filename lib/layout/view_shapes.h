/* The descriptors of views and of copies. */
#ifndef MO_LAYOUT_VIEW_SHAPES_H
#define MO_LAYOUT_VIEW_SHAPES_H

#include "layout/desc.h"

/* `*offset` is the bytes from the parent's handle to the view's. NULL steps are ones. */
mo_status_t mo_desc_slice(mo_desc_t **out, size_t *offset, const mo_desc_t *parent,
                          const int64_t *start, const int64_t *dims, const int64_t *steps);
mo_status_t mo_desc_broadcast(mo_desc_t **out, size_t *offset, const mo_desc_t *parent, int rank,
                              const int64_t *dims);
/* Gives `like` other dims and keeps its strides, which the caller knows to leave room.
 * `keeps_spare` is as in mo_shape_t. */
mo_status_t mo_desc_with_dims(mo_desc_t **out, const mo_desc_t *like, const int64_t *dims,
                              bool keeps_spare);
mo_status_t mo_desc_permute(mo_desc_t **out, const mo_desc_t *parent, const int *axes);
mo_status_t mo_desc_reshape(mo_desc_t **out, const mo_desc_t *parent, int rank,
                            const int64_t *dims);

/* Describes a dense tensor with the same order of dims as `like`. The order becomes row-major if it
 * says nothing, as in a broadcast, or if it suits a block type only while the other dims are 0 or
 * 1. */
mo_status_t mo_desc_dense_like(mo_desc_t **out, const mo_desc_t *like, const int64_t *dims);

#endif
