/* Copying the values of a region between any two objects, scaled or not. */
#ifndef MO_TENSOR_VALUES_H
#define MO_TENSOR_VALUES_H

#include "run/slabs.h"
#include "tensor/copy.h"

/* Whether an object's elements are not its values: it is scaled, or of a block type. */
static inline bool mo_is_quantized(const mo_memory_t *memory) {
    return memory->is_scaled || mo_dtype_is_block(memory->desc->shape.dtype);
}

static inline bool mo_either_is_scaled(const mo_memory_t *dst, const mo_memory_t *src) {
    return MO_UNLIKELY(dst->is_scaled | src->is_scaled);
}

/* Refuses a reorder's own scales, where one of its objects is scaled. */
MO_COLD mo_status_t mo_refuse_more_scales(const mo_memory_t *dst, const mo_memory_t *src);

/* The type in which an object's values are exact. */
static inline mo_dtype_t mo_type_of_values(const mo_memory_t *memory) {
    return mo_is_quantized(memory) ? MO_F32 : memory->desc->shape.dtype;
}

/* Does the work of mo_reorder_region_with_flags. */
mo_status_t mo_copy_values(const mo_region_copy_t *copy);

/* Does the work of mo_reorder where an object is scaled. The only flag is MO_SATURATE. */
mo_status_t mo_copy_all_values(mo_memory_t *dst, const mo_memory_t *src, unsigned flags,
                               mo_stream_t *stream);

/* Copies `dims` values from `start` to a part of a buffer on the host. The caller holds no scratch.
 */
mo_status_t mo_read_values(mo_part_t buffer, const mo_memory_t *memory, const int64_t *start,
                           const int64_t *dims);

/* The rest are steps of mo_copy_values, for calls that copy many regions and must first know that
 * all will work. */

/* Checks all that does not depend on a region: the buffers, the types and the flags. */
mo_status_t mo_check_value_objects(const mo_memory_t *dst, const mo_memory_t *src, unsigned flags);

/* Fails if the region cuts a block or a group whose scale is computed, or has a wrong given scale.
 */
mo_status_t mo_check_store(const mo_region_copy_t *copy);

/* Whether writing `dst` may change a component of `src`. `moved` has a bit for each component that
 * is copied as it is stored, or is 0 for quantising, which writes the computed ones. With
 * `may_shift`, a component may be the very same tensor in both, which mo_copy_components allows
 * for. */
bool mo_components_clash(const mo_memory_t *dst, const mo_memory_t *src, unsigned moved,
                         bool may_shift);

/* How the groups of a copy between two scaled objects relate. It starts as all true. */
typedef struct {
    bool are_aligned; /* The elements of each destination group come from one source group, and its
                   neighbours from the next. */
    bool have_same_index; /* Those two groups have the same index. */
    bool are_whole;       /* The copy writes all of each group that it touches. */
    bool cover_dst;       /* It writes the whole destination. */
} mo_group_relation_t;

void mo_relate_groups(mo_group_relation_t *relation, const mo_region_copy_t *copy, int dim);

/* Sets a bit for each component that must move for the values to move without loss, or gives 0 if
 * they cannot. */
mo_status_t mo_choose_moved_components(unsigned *moved, const mo_region_copy_t *copy,
                                       mo_group_relation_t relation);

/* The same for the groups of the copy's own region, between any objects. */
mo_status_t mo_find_moved_components(unsigned *moved, const mo_region_copy_t *copy);

/* Copies what those components hold for the region, as it is stored. */
mo_status_t mo_copy_components(const mo_region_copy_t *copy, unsigned moved);

#endif
