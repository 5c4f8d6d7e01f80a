/* Slabs: the boxes of indices that a large tensor is cut into, where a job has several steps with
 * a buffer between them. Each step is an ordinary job on a part of the tensor. */
#ifndef MO_PLAN_GRID_H
#define MO_PLAN_GRID_H

#include "layout/desc.h"

typedef struct {
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK];
} mo_slab_t;

/* Equal slabs, but for the last on each dim, that cover `whole`. */
typedef struct {
    const mo_shape_t *shape; /* for the rank, and the order to go in */
    mo_slab_t whole;
    int64_t step[MO_MAX_RANK];
    int64_t count;
} mo_grid_t;

typedef struct {
    const mo_desc_t *descs[2]; /* slabs are shaped to give both long runs */
    const int64_t *group;      /* slabs hold whole groups; NULL for single elements */
    int64_t most_groups, most_elements;
    int64_t least_run; /* for a run of so many elements a slab may pass `most_elements` */
} mo_grid_limits_t;

/* `whole` is not empty, and no group is larger than it. NULL is all of the first descriptor. */
void mo_grid_init(mo_grid_t *grid, const mo_slab_t *whole, const mo_grid_limits_t *limits);

void mo_grid_slab(const mo_grid_t *grid, int64_t index, mo_slab_t *slab);

/* The elements from a slab to the one after it, in a tensor without blocks. */
int64_t mo_grid_distance_to_next(const mo_grid_t *grid, const mo_slab_t *slab,
                                 const int64_t *strides);

/* The elements of a full slab. */
int64_t mo_grid_volume(const mo_grid_t *grid);

/* Whether two threads, with slabs of `step`, could each write one half of a byte. */
bool mo_slabs_may_share_bytes(const mo_desc_t *desc, const int64_t *step);

#endif
