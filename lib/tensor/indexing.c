/* Choosing how to do a gather or a scatter between any two objects.
 *
 * On the host, most are one plan for every row, and on a device one launch. Others go a streak at a
 * time, as region copies. Work that would need a buffer for each streak first goes through one
 * temporary with the sequential operand's dims, so that running out of memory cannot leave it half
 * done. */
#include "tensor/indexing.h"

#include "memory/scaled.h"
#include "tensor/clone.h"

enum {
    LEAST_ROWS_TO_PLAN = 8, /* Fewer rows do not pay for planning how to scale one. */
    /* At least this many rows, if each has fewer than that many elements, are converted faster all
       together. */
    LEAST_ROWS_TO_BATCH = 64,
    SHORT_ROW_ELEMENTS = 64
};

typedef mo_status_t (*streak_visitor_t)(const mo_region_copy_t *streak, void *context);

/* Visits the streaks of the rows whose indices are below `limit`. Unless `follows_indices`, each of
 * those rows keeps its position in both operands. */
static MO_NOINLINE mo_status_t visit_streaks_below(const mo_indexing_t *indexing, int64_t limit,
                                                   bool follows_indices, streak_visitor_t visit,
                                                   void *context) {
    const mo_indices_t *indices = &indexing->indices;
    for (int64_t first = 0, end = 1; first < indices->count; first = end++) {
        const int64_t index = mo_index_at(indices, first);
        if (!mo_is_in_range(index, limit))
            continue;
        for (; end < indices->count; end++) {
            const int64_t next = mo_index_at(indices, end);
            if (!mo_is_in_range(next, limit) || (follows_indices && next - index != end - first))
                break;
        }
        mo_streak_t streak;
        mo_streak_init(&streak, indexing, first, follows_indices ? index : first);
        streak.dims[indexing->axis] = end - first;
        MO_TRY(visit(&streak.copy, context));
    }
    return MO_OK;
}

static mo_status_t visit_streaks(const mo_indexing_t *indexing, streak_visitor_t visit,
                                 void *context) {
    return visit_streaks_below(indexing, mo_index_limit(indexing), true, visit, context);
}

static mo_status_t check_streak(const mo_region_copy_t *streak, void *context) {
    (void)context;
    return mo_check_store(streak);
}

static mo_status_t copy_values_of_streak(const mo_region_copy_t *streak, void *context) {
    (void)context;
    return mo_copy_values(streak);
}

static mo_status_t copy_elements_of_streak(const mo_region_copy_t *streak, void *context) {
    (void)context;
    return mo_run_region(streak, NULL);
}

/* Copies the rows as they are stored, whatever scales the objects have. */
static mo_status_t copy_elements(const mo_indexing_t *indexing) {
    const mo_status_t status = mo_may_launch_rows(indexing) ? mo_launch_rows(indexing, NULL, false)
                                                            : mo_copy_rows_on_host(indexing);
    return status == MO_UNSUPPORTED ? visit_streaks(indexing, copy_elements_of_streak, NULL)
                                    : status;
}

/* Two scaled objects move without loss if each row has scales of its own in both, or if all rows
 * have the same ones. */
static MO_NOINLINE mo_status_t find_moved_components(unsigned *moved,
                                                     const mo_indexing_t *indexing) {
    *moved = 0;
    if (!indexing->dst->is_scaled || !indexing->src->is_scaled)
        return MO_OK;
    const int axis = indexing->axis;
    const int64_t to = mo_object_scaled(indexing->dst)->group[axis],
                  from = mo_object_scaled(indexing->src)->group[axis];
    const bool each_has_own = to == 1 && from == 1,
               writes_every_row = indexing->indexed == MO_SRC && !indexing->skips_any,
               all_share = !each_has_own && to >= indexing->dst->desc->shape.dims[axis] &&
                           from >= indexing->src->desc->shape.dims[axis];
    /* A store that may cut a group with a computed scale is left to the checks of streaks. */
    const bool may_store =
        writes_every_row || !mo_component_is_computed(indexing->dst, MO_COMPONENT_SCALES);
    mo_group_relation_t relation = {.are_aligned = each_has_own || (all_share && may_store),
                                    .have_same_index = all_share,
                                    .are_whole = each_has_own || writes_every_row,
                                    .cover_dst = writes_every_row};
    mo_streak_t row;
    mo_streak_init(&row, indexing, 0, 0);
    for (int d = 0; d < indexing->dst->desc->shape.rank; d++)
        if (d != axis)
            mo_relate_groups(&relation, &row.copy, d);
    return mo_choose_moved_components(moved, &row.copy, relation);
}

static MO_NOINLINE mo_status_t copy_components_of_first_row(const mo_indexing_t *indexing,
                                                            unsigned moved) {
    mo_streak_t row;
    mo_streak_init(&row, indexing, 0, 0);
    return mo_copy_components(&row.copy, moved);
}

static mo_status_t move_components(const mo_indexing_t *indexing, unsigned moved) {
    const bool each_has_own = mo_object_scaled(indexing->dst)->group[indexing->axis] == 1 &&
                              mo_object_scaled(indexing->src)->group[indexing->axis] == 1;
    for (int k = 0; k < (each_has_own ? MO_COMPONENT_TENSOR_SCALE : MO_COMPONENT_SCALES); k++) {
        mo_indexing_t component = *indexing;
        component.dst = mo_component(indexing->dst, k);
        component.src = mo_component(indexing->src, k);
        if (moved >> k & 1)
            MO_TRY(copy_elements(&component));
        moved &= ~(1U << k);
    }
    return copy_components_of_first_row(indexing, moved);
}

/* Gives MO_UNSUPPORTED, with no message, unless the streak moves without loss. */
static mo_status_t require_lossless(const mo_region_copy_t *streak, void *context) {
    (void)context;
    const mo_shape_t *shape = &streak->dst->desc->shape;
    const int last = shape->rank - 1;
    unsigned moved = 0;
    MO_TRY(mo_find_moved_components(&moved, streak));
    const bool has_whole_blocks =
        mo_dtype_is_block(shape->dtype) && shape->dtype == streak->src->desc->shape.dtype &&
        !mo_index_in_unit(shape->dtype, streak->starts[MO_DST][last] |
                                            streak->starts[MO_SRC][last] | streak->dims[last]);
    return moved || has_whole_blocks ? MO_OK : MO_UNSUPPORTED;
}

/* The temporary is of f32, or else of the indexed operand's own type. */
static mo_status_t index_by_way_of(mo_memory_t *temporary, const mo_indexing_t *indexing) {
    mo_indexing_t first = *indexing, second = *indexing;
    first.dst = temporary;
    second.src = temporary;
    if (indexing->dst->is_scaled ||
        temporary->desc->shape.dtype != indexing->dst->desc->shape.dtype)
        first.flags = 0;
    if (indexing->indexed == MO_DST) {
        MO_TRY(mo_copy_all_values(temporary, indexing->src, first.flags, indexing->stream));
        return mo_run_indexing(&second, NULL);
    }
    MO_TRY(visit_streaks_below(&second, mo_index_limit(indexing), false, check_streak, NULL));
    MO_TRY(mo_run_indexing(&first, NULL));
    return visit_streaks_below(&second, mo_index_limit(indexing), false, copy_values_of_streak,
                               NULL);
}

static mo_status_t index_in_type(const mo_indexing_t *indexing, mo_dtype_t dtype) {
    const mo_memory_t *sequential = mo_operand_of(indexing, !indexing->indexed);
    mo_device_t *device = mo_operand_of(indexing, indexing->indexed)->binding.place.device;
    mo_memory_t *temporary = NULL;
    MO_TRY(mo_create_plain(&temporary, dtype, sequential->desc, sequential->desc->shape.dims,
                           mo_device_is_host(device) ? NULL : device));
    const mo_status_t status = index_by_way_of(temporary, indexing);
    mo_memory_release(temporary);
    return status;
}

/* `decoded` holds one block as f32 for each index of the other dims. */
static mo_status_t copy_from_within_blocks(const mo_region_copy_t *streak, void *decoded) {
    const mo_shape_t *shape = &((mo_memory_t *)decoded)->desc->shape;
    const int last = shape->rank - 1;
    int64_t to[MO_MAX_RANK] = {0}, from[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK];
    memcpy(dims, shape->dims, sizeof dims);
    for (int64_t done = 0; done < streak->dims[last]; done += dims[last]) {
        const int64_t index = streak->starts[MO_SRC][last] + done,
                      within = index % shape->dims[last];
        from[last] = index - within;
        MO_TRY(mo_copy_region(decoded, NULL, streak->src, from, shape->dims, streak->stream));
        from[last] = within;
        to[last] = streak->starts[MO_DST][last] + done;
        dims[last] = MO_MIN(streak->dims[last] - done, shape->dims[last] - within);
        MO_TRY(mo_run_region(
            &(mo_region_copy_t){
                streak->dst, decoded, {to, from}, dims, streak->flags, .stream = streak->stream},
            NULL));
    }
    return MO_OK;
}

static MO_NOINLINE mo_status_t gather_from_within_blocks(const mo_indexing_t *indexing) {
    const mo_desc_t *src = indexing->src->desc;
    int64_t dims[MO_MAX_RANK];
    memcpy(dims, src->shape.dims, sizeof dims);
    dims[indexing->axis] = mo_unit_elements(src->shape.dtype);
    mo_memory_t *decoded = NULL;
    MO_TRY(mo_create_plain(&decoded, MO_F32, src, dims, NULL));
    const mo_status_t status = visit_streaks(indexing, copy_from_within_blocks, decoded);
    mo_memory_release(decoded);
    return status;
}

static mo_status_t check_and_copy_streaks(const mo_indexing_t *indexing) {
    MO_TRY(visit_streaks(indexing, check_streak, NULL));
    return visit_streaks(indexing, copy_values_of_streak, NULL);
}

/* The rows lie across blocks or groups, or both operands are quantised. */
static mo_status_t index_tangled_rows(const mo_indexing_t *indexing) {
    const mo_memory_t *sequential = mo_operand_of(indexing, !indexing->indexed);
    const mo_memory_t *dst = indexing->dst;
    /* A short cache's rows may happen to be all of a group that later rows will join. */
    const bool keeps_scales =
        indexing->indexed == MO_DST && dst->is_scaled &&
        !mo_component_is_computed(dst, MO_COMPONENT_SCALES) &&
        mo_object_scaled(dst)->group[indexing->axis] > dst->desc->shape.dims[indexing->axis];
    if (mo_is_quantized(dst) && mo_is_quantized(indexing->src) && !keeps_scales) {
        const mo_status_t status = visit_streaks(indexing, require_lossless, NULL);
        if (status != MO_UNSUPPORTED)
            return status == MO_OK ? check_and_copy_streaks(indexing) : status;
    }
    if (mo_is_quantized(sequential) || mo_dtype_is_complex(sequential->desc->shape.dtype))
        return index_in_type(indexing, MO_F32);
    return mo_dtype_is_block(indexing->src->desc->shape.dtype) ? gather_from_within_blocks(indexing)
                                                               : check_and_copy_streaks(indexing);
}

static bool is_all_on_host(const mo_indexing_t *indexing) {
    bool on_host = true;
    for (int k = 0; k < MO_COMPONENTS; k++)
        for (int operand = MO_DST; operand <= MO_SRC; operand++) {
            const mo_memory_t *component = mo_component(mo_operand_of(indexing, operand), k);
            on_host &= !component || mo_device_is_host(component->binding.place.device);
        }
    return on_host;
}

/* If all rows have the same given scales, a look at the first row's will do. */
static MO_NOINLINE mo_status_t check_given_scales(const mo_indexing_t *indexing) {
    const mo_memory_t *dst = indexing->dst;
    bool has_given = false;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENT_TENSOR_SCALE; k++)
        has_given |= mo_component(dst, k) && !mo_component_is_computed(dst, k);
    if (has_given &&
        mo_object_scaled(dst)->group[indexing->axis] < dst->desc->shape.dims[indexing->axis])
        return visit_streaks(indexing, check_streak, NULL);
    mo_streak_t row;
    mo_streak_init(&row, indexing, 0, 0);
    row.copy.may_compute_tensor_scale = false;
    return has_given || mo_component(dst, MO_COMPONENT_TENSOR_SCALE) ? mo_check_store(&row.copy)
                                                                     : MO_OK;
}

static MO_NOINLINE mo_status_t scale_rows(const mo_indexing_t *indexing,
                                          const mo_row_plan_t *plan) {
    MO_TRY(check_given_scales(indexing));
    const bool on_host = is_all_on_host(indexing);
    if (on_host && plan && mo_row_plan_serves(plan, indexing))
        return mo_scale_rows_on_host(plan, indexing);
    mo_status_t status =
        mo_may_launch_rows(indexing) ? mo_launch_rows(indexing, NULL, false) : MO_UNSUPPORTED;
    if (status != MO_UNSUPPORTED)
        return status;
    mo_row_plan_t own = {.copy = NULL};
    status = on_host && !plan && indexing->indices.count >= LEAST_ROWS_TO_PLAN
                 ? mo_row_plan_init(&own, indexing)
                 : MO_OK;
    if (status == MO_OK)
        status = own.scaling ? mo_scale_rows_on_host(&own, indexing)
                             : visit_streaks(indexing, copy_values_of_streak, NULL);
    mo_row_plan_drop(&own);
    return status;
}

static bool converts_short_rows(const mo_indexing_t *indexing) {
    const mo_dtype_t indexed = mo_operand_of(indexing, indexing->indexed)->desc->shape.dtype;
    const mo_desc_t *sequential = mo_operand_of(indexing, !indexing->indexed)->desc;
    const int64_t count = indexing->indices.count;
    return count >= LEAST_ROWS_TO_BATCH && !mo_may_launch_rows(indexing) &&
           indexed != sequential->shape.dtype && mo_unit_elements(indexed) == 1 &&
           (sequential->element_count / count < SHORT_ROW_ELEMENTS ||
            mo_rows_are_interleaved(indexing));
}

static unsigned find_replaceable_components(const mo_memory_t *memory) {
    unsigned replaceable = 0;
    for (int k = 0; k < MO_COMPONENTS; k++)
        replaceable |= (unsigned)mo_component_is_replaceable(memory, k) << k;
    return replaceable;
}

/* The work is done on a clone of the sequential operand. A gather's is then copied back as it is
 * stored, with the rows that were passed over. */
static MO_NOINLINE mo_status_t index_by_way_of_a_clone(const mo_indexing_t *indexing,
                                                       unsigned moved) {
    const bool gathers = indexing->indexed == MO_SRC;
    const mo_memory_t *sequential = mo_operand_of(indexing, !indexing->indexed);
    mo_memory_t *clone = NULL;
    MO_TRY(mo_clone(&clone, sequential, sequential->binding.place.device, indexing->stream, NULL));
    mo_memory_protect_like(clone, sequential);
    mo_indexing_t apart = *indexing;
    apart.dst = gathers ? clone : apart.dst;
    apart.src = gathers ? apart.src : clone;
    mo_status_t status = moved ? move_components(&apart, moved) : mo_run_indexing(&apart, NULL);
    if (status == MO_OK && gathers)
        status = mo_copy_components(&(mo_region_copy_t){indexing->dst, clone,
                                                        .dims = sequential->desc->shape.dims,
                                                        .stream = indexing->stream},
                                    find_replaceable_components(sequential));
    mo_memory_release(clone);
    return status;
}

mo_status_t mo_run_indexing(const mo_indexing_t *indexing, const mo_row_plan_t *plan) {
    unsigned moved = 0;
    MO_TRY(find_moved_components(&moved, indexing));
    /* Streaks between two scaled objects may move any component. */
    const bool both_are_scaled = indexing->dst->is_scaled && indexing->src->is_scaled;
    if (mo_components_clash(
            indexing->dst, indexing->src,
            moved || !both_are_scaled ? moved : find_replaceable_components(indexing->dst), false))
        return index_by_way_of_a_clone(indexing, moved);
    if (moved)
        return move_components(indexing, moved);
    if (!mo_rows_stand_alone(indexing))
        return index_tangled_rows(indexing);
    if (mo_either_is_scaled(indexing->dst, indexing->src))
        return scale_rows(indexing, plan);
    return converts_short_rows(indexing)
               ? index_in_type(indexing,
                               mo_operand_of(indexing, indexing->indexed)->desc->shape.dtype)
               : copy_elements(indexing);
}
