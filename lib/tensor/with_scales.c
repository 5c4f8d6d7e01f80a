/* The calls that make a scaled object. */
#include "base/sized.h"
#include "memory/scaled.h"
#include "quant/quant_job.h"

#include <memobj/scaled.h>

/* Checks the scheme as a quantisation into `codes` would, and starts the object's record. A
 * direction is dropped, so that the mo_quant_t of a plan will do. */
static mo_status_t start_record(mo_scaled_t *scaled, const mo_desc_t *codes, mo_quant_t quant) {
    mo_quant_job_t job;
    if (mo_dtype_is_block(codes->shape.dtype) || mo_dtype_is_complex(codes->shape.dtype))
        return MO_FAIL(MO_UNSUPPORTED,
                       "%s cannot be the codes of a scaled object, which are of a real type with "
                       "no scales of its own",
                       MO_TEXT_OF(codes));
    quant.flags &= ~(unsigned)(MO_QUANTIZE | MO_DEQUANTIZE);
    MO_TRY(mo_check_quant(&job, codes, codes, &quant, MO_QUANTIZE));
    scaled->rule = quant.rule;
    scaled->flags = quant.flags;
    for (int d = 0; quant.group && d < codes->shape.rank; d++)
        scaled->group[d] = quant.group[d];
    return MO_OK;
}

mo_status_t mo_memory_with_scales(mo_memory_t **out, const mo_memory_t *codes,
                                  const mo_quant_t *quant) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(codes);
    MO_REQUIRE(quant);
    mo_quant_t ours;
    MO_TRY(mo_read_sized_struct(&ours, sizeof ours, quant, MO_FIRST_SIZE_OF_QUANT, "quant"));
    const mo_memory_t *const given[] = {codes, ours.scales, ours.zero_points, ours.tensor_scale};
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (given[k])
            MO_USE(given[k], MO_TOUCHES, NULL);
    mo_scaled_t scaled = {0};
    mo_status_t status = start_record(&scaled, codes->desc, ours);
    for (int k = 0; k < MO_COMPONENTS && status == MO_OK; k++)
        if (given[k])
            status = mo_memory_new_view_with_room(&scaled.components[k], given[k], MO_CALLER);
    return mo_memory_join_components(out, &scaled, status);
}

/* Makes a component that has an element for each group or, with a NULL `group`, a scalar. */
static mo_status_t create_component(mo_memory_t **out, mo_dtype_t dtype, const mo_memory_t *codes,
                                    const int64_t *group, bool is_given, unsigned flags,
                                    const void *caller) {
    const mo_shape_t *like = &codes->desc->shape;
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype, group ? like->rank : 0, like->dims));
    for (int d = 0; group && d < shape.rank; d++) {
        /* start_record refuses a group below 1. */
        shape.dims[d] = mo_count_groups(like->dims[d], MO_MAX(group[d], 1), is_given);
        shape.order[d] = like->order[d];
    }
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_from_shape(&desc, &shape));
    const mo_status_t status =
        mo_memory_create_for(out, desc, codes->binding.place.device, flags, caller);
    mo_desc_release(desc);
    return status;
}

static mo_status_t create_components(mo_scaled_t *scaled, const mo_scheme_t *scheme, unsigned flags,
                                     const void *caller) {
    const mo_memory_t *codes = scaled->components[MO_COMPONENT_CODES];
    mo_memory_t **scales = &scaled->components[MO_COMPONENT_SCALES],
                **zero_points = &scaled->components[MO_COMPONENT_ZERO_POINTS],
                **tensor_scale = &scaled->components[MO_COMPONENT_TENSOR_SCALE];
    MO_TRY(create_component(scales, scheme->scale_type, codes, scheme->group,
                            scheme->rule == MO_SCALES_GIVEN, flags, caller));
    if (scheme->zero_point_type)
        MO_TRY(create_component(zero_points, scheme->zero_point_type, codes, scheme->group,
                                scheme->rule != MO_SCALES_MINMAX,
                                scheme->rule == MO_SCALES_MINMAX ? flags : MO_ZERO_DATA, caller));
    if (scheme->rule == MO_SCALES_NVFP4)
        MO_TRY(create_component(tensor_scale, MO_F32, codes, NULL, false, 0, caller));
    MO_TRY(start_record(scaled, codes->desc,
                        (mo_quant_t){sizeof(mo_quant_t), scheme->flags, scheme->rule, scheme->group,
                                     *scales, *zero_points, *tensor_scale}));
    if (scheme->rule == MO_SCALES_GIVEN)
        MO_TRY(mo_memory_fill(*scales, 1, NULL));
    return *tensor_scale ? mo_memory_fill(*tensor_scale, 1, NULL) : MO_OK;
}

mo_status_t mo_memory_create_scaled(mo_memory_t **out, const mo_desc_t *desc,
                                    const mo_scheme_t *scheme, mo_device_t *device,
                                    unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_REQUIRE(scheme);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    mo_scheme_t ours;
    MO_TRY(mo_read_sized_struct(&ours, sizeof ours, scheme, MO_FIRST_SIZE_OF_SCHEME, "scheme"));
    MO_TRY(mo_check_flags(ours.flags, MO_SATURATE | MO_GIVEN_TENSOR_SCALE));
    if (desc->shape.rank && !ours.group)
        return MO_INVALID("the scheme's group is NULL");
    if (!mo_dtype_is_known(ours.scale_type))
        return MO_INVALID("the scheme's scale_type, %d, is not a data type", (int)ours.scale_type);
    if (ours.rule == MO_SCALES_MINMAX && !ours.zero_point_type)
        return MO_INVALID(
            "MO_SCALES_MINMAX computes zero points, so the scheme needs a zero_point_type");
    mo_scaled_t scaled = {0};
    MO_TRY(mo_memory_create_for(scaled.components, desc, device, flags, MO_CALLER));
    return mo_memory_join_components(out, &scaled,
                                     create_components(&scaled, &ours, flags, MO_CALLER));
}
