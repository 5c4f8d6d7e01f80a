/* Views: other objects on the same storage. */
#include "layout/view_shapes.h"

#include "base/error.h"
#include "memory/scaled.h"

static mo_status_t view_taking_desc(mo_memory_t **out, const mo_memory_t *parent, mo_desc_t *desc,
                                    size_t offset, const void *caller) {
    mo_status_t status = mo_memory_new_view(out, parent, desc, offset, caller);
    mo_desc_release(desc);
    return status;
}

static mo_status_t slice_unscaled(mo_memory_t **out, const mo_memory_t *memory,
                                  const int64_t *start, const int64_t *dims, const void *caller) {
    mo_desc_t *desc = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_slice(&desc, &offset, memory->desc, start, dims, NULL));
    return view_taking_desc(out, memory, desc, offset, caller);
}

/* Sets a bit for each component that also scales elements outside the slice. A slice may cut a
 * group only if the scales are given and the group spans its whole dim. */
static mo_status_t find_shared_components(unsigned *shared, const mo_memory_t *memory,
                                          const int64_t *start, const int64_t *dims) {
    const mo_shape_t *shape = &memory->desc->shape;
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    for (int d = 0; d < shape->rank; d++) {
        if (dims[d] < shape->dims[d] && scaled->components[MO_COMPONENT_TENSOR_SCALE])
            *shared |= 1U << MO_COMPONENT_TENSOR_SCALE;
        if (!dims[d] || mo_has_whole_groups(memory, d, start[d], dims[d]))
            continue;
        if (scaled->rule != MO_SCALES_GIVEN || scaled->group[d] < shape->dims[d])
            return mo_refuse_cut_group(
                memory, d, start[d], dims[d],
                "a slice takes whole groups, but mo_reorder_region reads any part");
        *shared |= 1U << MO_COMPONENT_SCALES | 1U << MO_COMPONENT_ZERO_POINTS;
    }
    return MO_OK;
}

/* A shared component is read-only in the slice, so that a store there changes no other values. */
static MO_NOINLINE mo_status_t slice_scaled(mo_memory_t **out, const mo_memory_t *memory,
                                            const int64_t *start, const int64_t *dims,
                                            const void *caller) {
    mo_scaled_t slice = mo_scaled_like(memory);
    unsigned shared = 0;
    MO_TRY(slice_unscaled(slice.components, memory, start, dims, caller));
    mo_status_t status = find_shared_components(&shared, memory, start, dims);
    if (shared >> MO_COMPONENT_TENSOR_SCALE & 1)
        slice.flags |= MO_GIVEN_TENSOR_SCALE;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS && status == MO_OK; k++) {
        if (!mo_component(memory, k))
            continue;
        mo_component_range_t range;
        mo_find_component_range(&range, memory, k, start, dims);
        status = slice_unscaled(&slice.components[k], mo_component(memory, k), range.start,
                                range.dims, caller);
        if (status == MO_OK && shared >> k & 1)
            slice.components[k]->binding.read_only = true;
    }
    return mo_memory_join_components(out, &slice, status);
}

mo_status_t mo_memory_slice(mo_memory_t **out, const mo_memory_t *memory, const int64_t *start,
                            const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(memory, MO_TOUCHES, NULL);
    return MO_UNLIKELY(memory->is_scaled) ? slice_scaled(out, memory, start, dims, MO_CALLER)
                                          : slice_unscaled(out, memory, start, dims, MO_CALLER);
}

mo_status_t mo_memory_slice_step(mo_memory_t **out, const mo_memory_t *memory, const int64_t *start,
                                 const int64_t *dims, const int64_t *steps) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    if (memory->desc->shape.rank)
        MO_REQUIRE(steps);
    mo_desc_t *desc = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_slice(&desc, &offset, memory->desc, start, dims, steps));
    return view_taking_desc(out, memory, desc, offset, MO_CALLER);
}

mo_status_t mo_memory_broadcast(mo_memory_t **out, const mo_memory_t *memory, int rank,
                                const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    mo_desc_t *desc = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_broadcast(&desc, &offset, memory->desc, rank, dims));
    return view_taking_desc(out, memory, desc, offset, MO_CALLER);
}

static MO_COLD mo_status_t refuse_overrun(const mo_desc_t *desc, size_t offset,
                                          const mo_desc_t *parent) {
    return MO_INVALID("the %zu bytes of %s, from byte %zu, pass the end of %s, which has %zu",
                      desc->size, MO_TEXT_OF(desc), offset, MO_TEXT_OF(parent), parent->size);
}

mo_status_t mo_memory_view(mo_memory_t **out, const mo_memory_t *memory, const mo_desc_t *desc,
                           size_t byte_offset, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    MO_REQUIRE(desc);
    MO_TRY(
        mo_check_flags(flags, MO_TRUST_PADDING | MO_VERIFY_PADDING | MO_READ_ONLY | MO_UNALIGNED));
    MO_TRY(mo_check_user_buffer_flags(flags));
    MO_TRY(mo_memory_require_buffer(memory));
    if (byte_offset > memory->desc->size || desc->size > memory->desc->size - byte_offset)
        return refuse_overrun(desc, byte_offset, memory->desc);
    const mo_place_t place = mo_place_advance(memory->binding.place, byte_offset);
    flags |= memory->binding.any_address ? MO_UNALIGNED : 0;
    MO_TRY(mo_check_user_buffer(desc, &place, desc->size, flags));
    if (!(flags & MO_TRUST_PADDING))
        MO_TRY(mo_prepare_user_buffer(place, desc, MO_VERIFY_PADDING));
    MO_TRY(mo_memory_new_view(out, memory, desc, byte_offset, MO_CALLER));
    (*out)->binding.read_only |= (flags & MO_READ_ONLY) != 0;
    (*out)->binding.any_address = flags & MO_UNALIGNED;
    mo_memory_set_trusted(*out, flags & MO_TRUST_PADDING);
    return MO_OK;
}

static mo_status_t permute_unscaled(mo_memory_t **out, const mo_memory_t *memory, const int *axes,
                                    const void *caller) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_permute(&desc, memory->desc, axes));
    return view_taking_desc(out, memory, desc, 0, caller);
}

static MO_NOINLINE mo_status_t permute_scaled(mo_memory_t **out, const mo_memory_t *memory,
                                              const int *axes, const void *caller) {
    mo_scaled_t permuted = mo_scaled_like(memory);
    mo_status_t status = MO_OK;
    for (int k = 0; k < MO_COMPONENTS && status == MO_OK; k++) {
        const mo_memory_t *component = mo_component(memory, k);
        if (component)
            status = k == MO_COMPONENT_TENSOR_SCALE
                         ? mo_memory_new_view(&permuted.components[k], component, component->desc,
                                              0, caller)
                         : permute_unscaled(&permuted.components[k], component, axes, caller);
    }
    for (int d = 0; d < memory->desc->shape.rank && status == MO_OK; d++)
        permuted.group[d] = mo_object_scaled(memory)->group[axes[d]];
    return mo_memory_join_components(out, &permuted, status);
}

mo_status_t mo_memory_permute(mo_memory_t **out, const mo_memory_t *memory, const int *axes) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(memory, MO_TOUCHES, NULL);
    return MO_UNLIKELY(memory->is_scaled) ? permute_scaled(out, memory, axes, MO_CALLER)
                                          : permute_unscaled(out, memory, axes, MO_CALLER);
}

mo_status_t mo_memory_reshape(mo_memory_t **out, const mo_memory_t *memory, int rank,
                              const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_reshape(&desc, memory->desc, rank, dims));
    return view_taking_desc(out, memory, desc, 0, MO_CALLER);
}
