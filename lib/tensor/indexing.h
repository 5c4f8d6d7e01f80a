/* What gather and scatter share. A row is all elements with one index on the axis. The indices pick
 * rows of the indexed operand, and the other operand, the sequential one, has a row for each index.
 */
#ifndef MO_TENSOR_INDEXING_H
#define MO_TENSOR_INDEXING_H

#include "tensor/values.h"

#include <memobj/gather.h>

/* A vector of indices in host memory. The offsets are in elements. */
typedef struct {
    const uint8_t *bytes;
    mo_dtype_t dtype;
    int64_t first, stride, count;
} mo_indices_t;

/* A gather or a scatter whose dims and indices have been checked. */
typedef struct {
    mo_memory_t *dst;
    const mo_memory_t *src;
    int indexed; /* MO_SRC in a gather, and MO_DST in a scatter */
    int axis;
    unsigned flags; /* MO_SATURATE */
    mo_stream_t *stream;
    mo_indices_t indices;
    bool skips_any; /* An index is out of range, and its row is passed over. */
} mo_indexing_t;

/* An unsigned index past INT64_MAX is returned as INT64_MAX. */
int64_t mo_load_rare_index(const mo_indices_t *indices, int64_t at);

static inline int64_t mo_index_at(const mo_indices_t *indices, int64_t position) {
    const int64_t at = indices->first + position * indices->stride;
    int64_t wide = 0;
    int32_t narrow = 0;
    if (indices->dtype == MO_S64)
        return memcpy(&wide, indices->bytes + at * (int64_t)sizeof wide, sizeof wide), wide;
    if (indices->dtype == MO_S32)
        return memcpy(&narrow, indices->bytes + at * (int64_t)sizeof narrow, sizeof narrow), narrow;
    return mo_load_rare_index(indices, at);
}

static inline const mo_memory_t *mo_operand_of(const mo_indexing_t *indexing, int operand) {
    return operand == MO_DST ? indexing->dst : indexing->src;
}

/* The number of rows that the indices may pick from. */
static inline int64_t mo_index_limit(const mo_indexing_t *indexing) {
    return mo_operand_of(indexing, indexing->indexed)->desc->shape.dims[indexing->axis];
}

static inline bool mo_is_in_range(int64_t index, int64_t limit) {
    return (uint64_t)index < (uint64_t)limit;
}

/* A streak is a range of rows that are neighbours in both operands, so that one region copy moves
 * it. */
typedef struct {
    mo_region_copy_t copy;
    int64_t starts[2][MO_MAX_RANK], dims[MO_MAX_RANK];
} mo_streak_t;

/* Unlike memset, this takes next to no time for a small rank. */
static inline void mo_clear_indices(int64_t *indices, int rank) {
    mo_clear_turns(indices, rank);
}

/* Makes the streak of one row, which `index` picks for `position`. */
static inline void mo_streak_init(mo_streak_t *streak, const mo_indexing_t *indexing,
                                  int64_t position, int64_t index) {
    const mo_shape_t *shape = &indexing->dst->desc->shape;
    mo_clear_indices(streak->starts[MO_DST], shape->rank);
    mo_clear_indices(streak->starts[MO_SRC], shape->rank);
    memcpy(streak->dims, shape->dims, sizeof streak->dims);
    streak->dims[indexing->axis] = 1;
    streak->starts[indexing->indexed][indexing->axis] = index;
    streak->starts[!indexing->indexed][indexing->axis] = position;
    streak->copy = (mo_region_copy_t){indexing->dst,
                                      indexing->src,
                                      {streak->starts[MO_DST], streak->starts[MO_SRC]},
                                      streak->dims,
                                      indexing->flags,
                                      indexing->stream,
                                      indexing->indexed == MO_SRC};
}

/* Rows on the host (rows.c). */

/* Whether neighbouring rows of the indexed operand share cache lines throughout, as columns do. */
bool mo_rows_are_interleaved(const mo_indexing_t *indexing);

/* Whether a single row can be loaded and stored, with at most one quantisation. */
bool mo_rows_stand_alone(const mo_indexing_t *indexing);

/* Copies and converts the rows as they are stored. Gives MO_UNSUPPORTED, with no message and
 * nothing written, unless one plan on the host serves them all. */
mo_status_t mo_copy_rows_on_host(const mo_indexing_t *indexing);

/* What is worked out beforehand for one row. At most one of the two plans is not NULL. */
typedef struct {
    mo_reorder_plan_t *copy;  /* for objects without scales */
    mo_quant_plan_t *scaling; /* for one scaled object, if the row is small enough for a script */
    /* These say which object that is, and how it is quantised. */
    int scaled_operand;
    mo_scale_rule_t rule;
    unsigned flags;
    int64_t group[MO_MAX_RANK], dims[MO_MAX_RANK];
} mo_row_plan_t;

/* The indices are not used. Drop the plan afterwards, even on failure. */
mo_status_t mo_row_plan_init(mo_row_plan_t *plan, const mo_indexing_t *indexing);
void mo_row_plan_drop(const mo_row_plan_t *plan);

/* Whether the plan was made for rows like these. */
bool mo_row_plan_serves(const mo_row_plan_t *plan, const mo_indexing_t *indexing);

/* Does one row by a plan that serves it, with all the checks of mo_copy_values. */
mo_status_t mo_row_plan_run(const mo_row_plan_t *plan, const mo_indexing_t *indexing,
                            int64_t position, int64_t index);

/* Does every row by a plan for scaling that serves them, and whose checks they are known to pass.
 */
mo_status_t mo_scale_rows_on_host(const mo_row_plan_t *plan, const mo_indexing_t *indexing);

/* Queues a gather or a scatter as launches of a device's kernel, but does not pad
 * (rows_on_device.c). The operands do not overlap. `indices` is NULL if those of `indexing` are on
 * the host, and otherwise the vector on that device which they describe. MO_UNSUPPORTED if the
 * kernel cannot do it. */
mo_status_t mo_launch_rows(const mo_indexing_t *indexing, const mo_memory_t *indices,
                           bool only_builds);

static inline bool mo_may_launch_rows(const mo_indexing_t *indexing) {
    return indexing->dst->binding.place.device->backend.build;
}

/* Does a gather or a scatter between any objects, but does not pad. `plan` may be NULL. */
mo_status_t mo_run_indexing(const mo_indexing_t *indexing, const mo_row_plan_t *plan);

#endif
