/* Slabs. Where work takes several stages with a buffer between them, a large tensor is cut into
 * slabs of indices that fit the buffer. A grid is such a cut. */
#ifndef MO_PLAN_GRID_H
#define MO_PLAN_GRID_H

#include "layout/desc.h"

typedef struct {
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK];
} mo_slab_t;

/* Slabs of `slab_dims`, which cover `whole`. The last on each dim may be smaller. */
typedef struct {
    const mo_shape_t *shape; /* it gives the rank, and the order in which the slabs are numbered */
    mo_slab_t whole;
    int64_t slab_dims[MO_MAX_RANK];
    int64_t count;
} mo_grid_t;

typedef struct {
    /* Slabs are shaped to have long runs in both of these. They never cut a block type's block. */
    const mo_desc_t *descs[2];
    int64_t most_elements;
    const int64_t *group; /* if not NULL, slabs hold whole groups of these dims, however large */
    int64_t most_groups;  /* 0 for no limit */
    int64_t least_run;    /* to get a run of so many elements, a slab may pass `most_elements` */
} mo_grid_limits_t;

/* `whole` is not empty. NULL means all of the first descriptor. */
void mo_grid_init(mo_grid_t *grid, const mo_slab_t *whole, const mo_grid_limits_t *limits);

void mo_grid_slab(const mo_grid_t *grid, int64_t index, mo_slab_t *slab);

/* The elements from a slab to the one after it, in a tensor with these strides and no blocks. */
int64_t mo_grid_distance_to_next(const mo_grid_t *grid, const mo_slab_t *slab,
                                 const int64_t *strides);

/* The elements of a full slab. */
int64_t mo_grid_volume(const mo_grid_t *grid);

/* Whether two threads, with slabs of these dims, could each write one half of a byte. */
bool mo_slabs_may_share_bytes(const mo_desc_t *desc, const int64_t *slab_dims);

#endif
