/* A copy with a scaled object takes one of three ways. Its components move as they are, or it is
 * one quantisation or dequantisation, or it goes by way of f32. Every check of the arguments comes
 * before the first store. */
#include "tensor/values.h"

#include "device/stream.h"
#include "memory/scaled.h"
#include "memory/window.h"
#include "tensor/clone.h"
#include "tensor/scaling.h"

static const char *const roles[MO_COMPONENTS] = {"codes", "scales", "zero points", "tensor scale"};

mo_status_t mo_refuse_more_scales(const mo_memory_t *dst, const mo_memory_t *src) {
    return MO_FAIL(MO_UNSUPPORTED,
                   "%s is a scaled object, so the options cannot scale it too; leave their scales "
                   "out, or use mo_memory_view_codes",
                   MO_TEXT_OF((dst->is_scaled ? dst : src)->desc));
}

mo_status_t mo_check_value_objects(const mo_memory_t *dst, const mo_memory_t *src, unsigned flags) {
    MO_TRY(mo_check_flags(flags, MO_SATURATE));
    MO_TRY(mo_memory_require_buffer(src));
    for (int k = 0; k < MO_COMPONENTS; k++) {
        const mo_memory_t *component = mo_component(dst, k);
        if (!mo_component_is_computed(dst, k))
            continue;
        MO_TRY(mo_memory_require_writable(component));
        MO_TRY(mo_check_no_self_overlap(component->desc));
        for (int other = 0; other < MO_COMPONENTS; other++)
            if (other != k && mo_component(dst, other))
                MO_TRY(
                    mo_require_apart(component, roles[k], mo_component(dst, other), roles[other]));
    }
    return mo_check_conversion(dst->desc->shape.dtype, src->desc->shape.dtype);
}

static mo_status_t check_whole_groups(const mo_region_copy_t *copy) {
    const mo_memory_t *dst = copy->dst;
    for (int d = 0; d < dst->desc->shape.rank && mo_component_is_computed(dst, MO_COMPONENT_SCALES);
         d++)
        if (!mo_has_whole_groups(dst, d, mo_start_of(copy, MO_DST, d), copy->dims[d]))
            return mo_refuse_cut_group(
                dst, d, mo_start_of(copy, MO_DST, d), copy->dims[d],
                "its scales are computed, so a store must cover whole groups");
    return MO_OK;
}

bool mo_components_clash(const mo_memory_t *dst, const mo_memory_t *src, unsigned moved,
                         bool may_shift) {
    for (int to = 0; to < MO_COMPONENTS; to++) {
        const bool is_written = moved ? moved >> to & 1 : mo_component_is_computed(dst, to);
        const mo_memory_t *written = mo_component(dst, to);
        for (int from = 0; written && is_written && from < MO_COMPONENTS; from++) {
            const mo_memory_t *read = mo_component(src, from);
            if (!read || mo_lie_apart_on_host(written, read) ||
                (may_shift && to == from && mo_are_one_tensor(written, read)))
                continue;
            if (mo_may_share(written, read, MO_SHARING_BYTES) ||
                mo_meet_in_file(NULL, written, read))
                return true;
        }
    }
    return false;
}

void mo_relate_groups(mo_group_relation_t *relation, const mo_region_copy_t *copy, int dim) {
    const int64_t count = copy->dims[dim], to = mo_start_of(copy, MO_DST, dim),
                  from = mo_start_of(copy, MO_SRC, dim),
                  dst_group = mo_object_scaled(copy->dst)->group[dim],
                  src_group = mo_object_scaled(copy->src)->group[dim];
    const bool each_has_one =
        count <= dst_group - to % dst_group && count <= src_group - from % src_group;
    relation->are_aligned &=
        each_has_one || (dst_group == src_group && to % dst_group == from % src_group);
    relation->have_same_index &= to / dst_group == from / src_group;
    relation->are_whole &= mo_has_whole_groups(copy->dst, dim, to, count);
    relation->cover_dst &= count == copy->dst->desc->shape.dims[dim];
}

static bool have_same_types(const mo_memory_t *a, const mo_memory_t *b) {
    for (int k = 0; k < MO_COMPONENTS; k++) {
        const mo_memory_t *x = mo_component(a, k), *y = mo_component(b, k);
        if (!x != !y || (x && x->desc->shape.dtype != y->desc->shape.dtype))
            return false;
    }
    return true;
}

static mo_status_t have_equal_tensor_scales(bool *equal, const mo_region_copy_t *copy) {
    uint32_t bits[2];
    MO_TRY(mo_stream_wait(copy->stream));
    for (int k = MO_DST; k <= MO_SRC; k++) {
        const mo_memory_t *scale =
            mo_component(k == MO_DST ? copy->dst : copy->src, MO_COMPONENT_TENSOR_SCALE);
        MO_TRY(mo_place_copy(mo_place_on_host(&bits[k]), mo_place_of_first_element(scale),
                             sizeof bits[k]));
    }
    *equal = bits[MO_DST] == bits[MO_SRC];
    return MO_OK;
}

mo_status_t mo_choose_moved_components(unsigned *moved, const mo_region_copy_t *copy,
                                       mo_group_relation_t relation) {
    bool is_lossless = relation.are_aligned && have_same_types(copy->dst, copy->src);
    unsigned chosen = 1U << MO_COMPONENT_CODES;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS && is_lossless; k++) {
        const mo_memory_t *to = mo_component(copy->dst, k);
        const bool is_tensor_scale = k == MO_COMPONENT_TENSOR_SCALE;
        if (!to || ((relation.have_same_index || is_tensor_scale) &&
                    mo_are_one_tensor(to, mo_component(copy->src, k))))
            continue;
        is_lossless = (is_tensor_scale ? relation.cover_dst : relation.are_whole) &&
                      mo_component_is_replaceable(copy->dst, k);
        if (is_lossless)
            chosen |= 1U << k;
        else if (is_tensor_scale)
            MO_TRY(have_equal_tensor_scales(&is_lossless, copy));
    }
    *moved = is_lossless ? chosen : 0;
    return MO_OK;
}

mo_status_t mo_find_moved_components(unsigned *moved, const mo_region_copy_t *copy) {
    *moved = 0;
    if (!copy->dst->is_scaled || !copy->src->is_scaled)
        return MO_OK;
    mo_group_relation_t relation = {true, true, true, true};
    for (int d = 0; d < copy->dst->desc->shape.rank; d++)
        mo_relate_groups(&relation, copy, d);
    return mo_choose_moved_components(moved, copy, relation);
}

/* Two tensor scales may differ in rank, so each is opened as a scalar. */
static MO_NOINLINE mo_status_t copy_tensor_scale(const mo_region_copy_t *copy) {
    const mo_memory_t *ends[2] = {mo_component(copy->dst, MO_COMPONENT_TENSOR_SCALE),
                                  mo_component(copy->src, MO_COMPONENT_TENSOR_SCALE)};
    mo_window_t windows[2];
    return mo_copy_region(mo_window_open_on_element(&windows[MO_DST], ends[MO_DST]), NULL,
                          mo_window_open_on_element(&windows[MO_SRC], ends[MO_SRC]), NULL, NULL,
                          copy->stream);
}

mo_status_t mo_copy_components(const mo_region_copy_t *copy, unsigned moved) {
    for (int k = 0; k < MO_COMPONENT_TENSOR_SCALE; k++) {
        if (!(moved >> k & 1) || !mo_component(copy->dst, k))
            continue;
        mo_component_range_t to, from;
        mo_find_component_range(&to, copy->dst, k, copy->starts[MO_DST], copy->dims);
        mo_find_component_range(&from, copy->src, k, copy->starts[MO_SRC], copy->dims);
        MO_TRY(mo_copy_region(mo_component(copy->dst, k), to.start, mo_component(copy->src, k),
                              from.start, to.dims, copy->stream));
    }
    return moved >> MO_COMPONENT_TENSOR_SCALE & 1 &&
                   mo_component(copy->dst, MO_COMPONENT_TENSOR_SCALE)
               ? copy_tensor_scale(copy)
               : MO_OK;
}

static mo_status_t copy_apart(const mo_region_copy_t *copy, unsigned moved) {
    if (moved)
        return mo_copy_components(copy, moved);
    const mo_memory_t *other = copy->dst->is_scaled ? copy->src : copy->dst;
    return mo_is_quantized(other) || mo_dtype_is_complex(other->desc->shape.dtype)
               ? mo_requantize_region(copy)
               : mo_scale_region(copy);
}

/* The snapshot's groups are the source's, so it starts where a group does, unless the region lies
 * within one. */
static MO_NOINLINE mo_status_t copy_from_snapshot(const mo_region_copy_t *copy, unsigned moved) {
    int64_t first[MO_MAX_RANK], into[MO_MAX_RANK], dims[MO_MAX_RANK];
    for (int d = 0; d < copy->src->desc->shape.rank; d++) {
        const int64_t start = mo_start_of(copy, MO_SRC, d),
                      group = copy->src->is_scaled ? mo_object_scaled(copy->src)->group[d] : 1;
        into[d] = copy->dims[d] > group - start % group ? start % group : 0;
        first[d] = start - into[d];
        dims[d] = copy->dims[d] + into[d];
    }
    mo_memory_t *snapshot = NULL;
    MO_TRY(mo_create_like(&snapshot, copy->src, dims, copy->src->binding.place.device, NULL));
    mo_status_t status = mo_copy_components(
        &(mo_region_copy_t){snapshot, copy->src, {NULL, first}, dims, 0, .stream = copy->stream},
        ~0U);
    mo_region_copy_t back = *copy;
    back.src = snapshot;
    back.starts[MO_SRC] = into;
    if (status == MO_OK)
        status = copy_apart(&back, moved);
    mo_memory_release(snapshot);
    return status;
}

static MO_NOINLINE mo_status_t check_region(bool *is_empty, const mo_region_copy_t *copy) {
    mo_region_t region;
    MO_TRY(mo_region_init(&region, (const mo_desc_t *[]){copy->dst->desc, copy->src->desc},
                          copy->starts, copy->dims));
    *is_empty = region.element_count == 0;
    return *is_empty ? MO_OK : check_whole_groups(copy);
}

mo_status_t mo_check_store(const mo_region_copy_t *copy) {
    bool is_empty = false;
    MO_TRY(check_region(&is_empty, copy));
    if (is_empty || !copy->dst->is_scaled)
        return MO_OK;
    unsigned moved = 0;
    MO_TRY(mo_find_moved_components(&moved, copy));
    return moved ? MO_OK : mo_check_scales_for_store(copy);
}

mo_status_t mo_copy_values(const mo_region_copy_t *copy) {
    if (!mo_either_is_scaled(copy->dst, copy->src))
        return mo_run_region(copy, NULL);
    MO_TRY(mo_check_value_objects(copy->dst, copy->src, copy->flags));
    bool is_empty = false;
    MO_TRY(check_region(&is_empty, copy));
    if (is_empty)
        return MO_OK;
    unsigned moved = 0;
    MO_TRY(mo_find_moved_components(&moved, copy));
    if (!moved && copy->dst->is_scaled)
        MO_TRY(mo_check_scales_for_store(copy));
    return mo_components_clash(copy->dst, copy->src, moved, moved != 0)
               ? copy_from_snapshot(copy, moved)
               : copy_apart(copy, moved);
}

mo_status_t mo_copy_all_values(mo_memory_t *dst, const mo_memory_t *src, unsigned flags,
                               mo_stream_t *stream) {
    MO_TRY(mo_check_same_dims(dst->desc, src->desc));
    MO_TRY(mo_copy_values(
        &(mo_region_copy_t){dst, src, {NULL, NULL}, dst->desc->shape.dims, flags, stream, true}));
    return mo_memory_pad_components(dst, stream);
}

mo_status_t mo_read_values(mo_part_t buffer, const mo_memory_t *memory, const int64_t *start,
                           const int64_t *dims) {
    mo_desc_t *desc = NULL;
    mo_memory_t *values = NULL;
    MO_TRY(mo_desc_from_shape_quickly(&desc, &buffer.desc->shape));
    mo_status_t status = mo_memory_wrap_for(
        &values, desc, NULL, &(mo_buffer_t){buffer.place.handle, desc->size, NULL, NULL},
        MO_TRUST_PADDING | MO_UNALIGNED, NULL);
    if (status == MO_OK)
        status = mo_copy_values(
            &(mo_region_copy_t){values, memory, {buffer.start, start}, dims, 0, .stream = NULL});
    mo_memory_release(values);
    mo_desc_release(desc);
    return status;
}
