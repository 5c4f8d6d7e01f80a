#include "memory/scaled.h"

#include "base/sized.h"

#include <memobj/scaled.h>

#include <inttypes.h>

mo_status_t mo_memory_join_components(mo_memory_t **out, const mo_scaled_t *scaled,
                                      mo_status_t status) {
    mo_memory_t *codes = scaled->components[MO_COMPONENT_CODES];
    if (status == MO_OK)
        status = mo_memory_add_annex(codes);
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (status != MO_OK)
            mo_memory_release(scaled->components[k]);
        else if (scaled->components[k])
            scaled->components[k]->is_attached = k != MO_COMPONENT_CODES;
    MO_TRY(status);
    codes->annex->scaled = *scaled;
    codes->is_scaled = true;
    *out = codes;
    return MO_OK;
}

mo_status_t mo_memory_new_view_with_room(mo_memory_t **out, const mo_memory_t *memory,
                                         const void *caller) {
    const mo_growth_record_t *room = mo_object_room(memory);
    MO_TRY(mo_memory_new_view(out, memory, memory->desc, 0, caller));
    (*out)->binding.is_part = memory->binding.is_part;
    (*out)->binding.has_own_room = memory->binding.has_own_room;
    if (room->kind != MO_NO_ROOM_RECORDED) {
        MO_TRY(mo_memory_keep_if_ok(out, mo_memory_add_annex(*out)));
        (*out)->annex->room = *room;
    }
    return MO_OK;
}

void mo_memory_protect_like(mo_memory_t *memory, const mo_memory_t *like) {
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS; k++)
        if (mo_component(memory, k))
            mo_component(memory, k)->binding.read_only = !mo_component_is_replaceable(like, k);
}

void mo_find_component_range(mo_component_range_t *range, const mo_memory_t *memory, int which,
                             const int64_t *start, const int64_t *dims) {
    const mo_shape_t *shape = &mo_component(memory, which)->desc->shape;
    for (int d = 0; d < shape->rank; d++) {
        const bool is_all = which == MO_COMPONENT_TENSOR_SCALE;
        const int64_t first = start && !is_all ? start[d] : 0, count = is_all ? 1 : dims[d],
                      group = is_all || which == MO_COMPONENT_CODES
                                  ? 1
                                  : mo_object_scaled(memory)->group[d];
        range->start[d] = mo_divide(first, group);
        range->dims[d] = count ? mo_divide(first + count - 1, group) + 1 - range->start[d] : 0;
    }
}

void mo_find_component_dims(mo_component_range_t *range, const mo_memory_t *memory, int which,
                            const int64_t *dims) {
    mo_find_component_range(range, memory, which, NULL, dims);
    const bool has_groups = which == MO_COMPONENT_SCALES || which == MO_COMPONENT_ZERO_POINTS;
    for (int d = 0; d < memory->desc->shape.rank && has_groups; d++)
        range->dims[d] = mo_count_groups(dims[d], mo_object_scaled(memory)->group[d],
                                         !mo_component_is_computed(memory, which));
}

mo_status_t mo_refuse_cut_group(const mo_memory_t *memory, int dim, int64_t start, int64_t count,
                                const char *way_out) {
    return MO_INVALID("%" PRId64 " elements from %" PRId64 " cut a group of %" PRId64
                      " on dim %d of the scaled object %s; %s",
                      count, start, mo_object_scaled(memory)->group[dim], dim,
                      MO_TEXT_OF(memory->desc), way_out);
}

bool mo_memory_is_scaled(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) && memory->is_scaled;
}

static mo_status_t require_scaled(const mo_memory_t *memory) {
    return memory->is_scaled
               ? MO_OK
               : MO_INVALID("the object %s is not scaled; mo_memory_with_scales makes one that is",
                            MO_TEXT_OF(memory->desc));
}

mo_status_t mo_memory_get_quant(const mo_memory_t *memory, mo_quant_t *quant) {
    MO_USE_MAYBE_SCALED(memory, MO_QUERIES, NULL);
    MO_REQUIRE(quant);
    MO_TRY(require_scaled(memory));
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    const mo_quant_t ours = {sizeof ours,
                             scaled->flags,
                             scaled->rule,
                             scaled->group,
                             scaled->components[MO_COMPONENT_SCALES],
                             scaled->components[MO_COMPONENT_ZERO_POINTS],
                             scaled->components[MO_COMPONENT_TENSOR_SCALE]};
    return mo_fill_sized_struct(quant, &ours, sizeof ours, "quant");
}

mo_status_t mo_memory_view_codes(mo_memory_t **out, const mo_memory_t *memory) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(memory, MO_TOUCHES, NULL);
    MO_TRY(require_scaled(memory));
    return mo_memory_new_view(out, memory, memory->desc, 0, MO_CALLER);
}
