#include "tensor/clone.h"

#include "layout/view_shapes.h"
#include "memory/scaled.h"
#include "tensor/copy.h"

static mo_status_t create_component(mo_memory_t **out, const mo_desc_t *like, const int64_t *dims,
                                    mo_device_t *device, const void *caller) {
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_dense_like(&desc, like, dims));
    const mo_status_t status = mo_memory_create_for(out, desc, device, MO_TRUST_PADDING, caller);
    mo_desc_release(desc);
    return status;
}

mo_status_t mo_create_like(mo_memory_t **out, const mo_memory_t *like, const int64_t *dims,
                           mo_device_t *device, const void *caller) {
    if (!like->is_scaled)
        return create_component(out, like->desc, dims ? dims : like->desc->shape.dims, device,
                                caller);
    mo_scaled_t scaled = mo_scaled_like(like);
    mo_status_t status = MO_OK;
    for (int k = 0; k < MO_COMPONENTS && status == MO_OK; k++) {
        if (!mo_component(like, k))
            continue;
        mo_component_range_t range;
        const mo_desc_t *desc = mo_component(like, k)->desc;
        if (dims)
            mo_find_component_range(&range, like, k, NULL, dims);
        status = create_component(&scaled.components[k], desc, dims ? range.dims : desc->shape.dims,
                                  device, caller);
    }
    return mo_memory_join_components(out, &scaled, status);
}

mo_status_t mo_create_plain(mo_memory_t **out, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims, mo_device_t *device) {
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, dtype, like->shape.rank, dims));
    if (!mo_dtype_is_block(like->shape.dtype))
        memcpy(shape.order, like->shape.order, sizeof shape.order);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_from_shape_quickly(&desc, &shape));
    const mo_status_t status = mo_memory_create_for(out, desc, device, MO_TRUST_PADDING, NULL);
    mo_desc_release(desc);
    return status;
}

mo_status_t mo_clone(mo_memory_t **out, const mo_memory_t *memory, mo_device_t *device,
                     mo_stream_t *stream, const void *caller) {
    MO_TRY(mo_create_like(out, memory, NULL, device, caller));
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (mo_component(memory, k))
            MO_TRY(mo_memory_keep_if_ok(
                out, mo_copy_tensor(mo_component(*out, k), mo_component(memory, k), stream)));
    return MO_OK;
}
