/* Quantising a region into a scaled object, or dequantising one from it. The other object is of a
 * real type, and has no scales. */
#ifndef MO_TENSOR_SCALING_H
#define MO_TENSOR_SCALING_H

#include "quant/quant_job.h"
#include "tensor/copy.h"

/* Lists a copy's objects as the operands of a quantisation. */
static inline void mo_list_operands(mo_memory_t *objects[MO_QUANT_OPERANDS], mo_memory_t *dst,
                                    const mo_memory_t *src) {
    objects[MO_DST] = dst;
    objects[MO_SRC] = (mo_memory_t *)src;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS; k++)
        objects[MO_SCALE + k - MO_COMPONENT_SCALES] = mo_component(dst->is_scaled ? dst : src, k);
}

/* Does a copy that has been checked, whose region may start anywhere. */
mo_status_t mo_scale_region(const mo_region_copy_t *copy);

/* Fails if the store to the region of a scaled destination would use a scale or a zero point that
 * is wrong. The source may be any object. */
mo_status_t mo_check_scales_for_store(const mo_region_copy_t *copy);

/* Does a checked copy between any objects, of which one is scaled, by way of slabs of f32. */
mo_status_t mo_requantize_region(const mo_region_copy_t *copy);

static inline bool mo_copy_computes_tensor_scale(const mo_region_copy_t *copy) {
    const mo_shape_t *shape = &copy->dst->desc->shape;
    for (int d = 0; d < shape->rank; d++)
        if (copy->dims[d] != shape->dims[d])
            return false;
    return copy->may_compute_tensor_scale &&
           mo_component_is_computed(copy->dst, MO_COMPONENT_TENSOR_SCALE);
}

#endif
