/* The components of scaled objects: attaching them, and finding an element's groups in them. */
#ifndef MO_MEMORY_SCALED_H
#define MO_MEMORY_SCALED_H

#include "memory/memory.h"

/* Makes the scaled object `*out` from `scaled->components`, which nothing else refers to yet. It
 * takes their references. `status` is that of making them: if it is not MO_OK, the call releases
 * them and returns it. */
mo_status_t mo_memory_join_components(mo_memory_t **out, const mo_scaled_t *scaled,
                                      mo_status_t status);

/* Starts the record of another object with the grouping and rule of `like`, and no components. */
static inline mo_scaled_t mo_scaled_like(const mo_memory_t *like) {
    mo_scaled_t scaled = *mo_object_scaled(like);
    memset(scaled.components, 0, sizeof scaled.components);
    return scaled;
}

/* Makes a view of one whole component, which is as free to grow in place as the component is. */
mo_status_t mo_memory_new_view_with_room(mo_memory_t **out, const mo_memory_t *memory,
                                         const void *caller);

/* Makes read-only each component of a new object that is not replaceable in `like`. */
void mo_memory_protect_like(mo_memory_t *memory, const mo_memory_t *like);

/* A range of one component's indices. */
typedef struct {
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK];
} mo_component_range_t;

/* Finds what a component holds for `dims` elements from `start`, which may be NULL for the origin.
 */
void mo_find_component_range(mo_component_range_t *range, const mo_memory_t *memory, int which,
                             const int64_t *start, const int64_t *dims);

/* The same for a whole object of `dims`. Given scales keep one group of several indices on an empty
 * dim, so that a cache which is calibrated once may start empty, or be emptied. */
void mo_find_component_dims(mo_component_range_t *range, const mo_memory_t *memory, int which,
                            const int64_t *dims);

static inline int64_t mo_count_groups(int64_t dim, int64_t group, bool is_given) {
    return MO_MAX(mo_ceil_div(dim, group), is_given && group > 1);
}

/* Whether a range of one dim has all of each group that it touches. */
static inline bool mo_has_whole_groups(const mo_memory_t *memory, int dim, int64_t start,
                                       int64_t count) {
    const int64_t group = mo_object_scaled(memory)->group[dim];
    return start % group == 0 &&
           (count % group == 0 || start + count == memory->desc->shape.dims[dim]);
}

/* `way_out` ends the message. */
MO_COLD mo_status_t mo_refuse_cut_group(const mo_memory_t *memory, int dim, int64_t start,
                                        int64_t count, const char *way_out);

#endif
