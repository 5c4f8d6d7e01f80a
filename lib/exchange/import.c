/* Importing DLPack tensors as objects. */
#include "base/checked.h"
#include "device/opencl_driver.h"
#include "exchange/dlpack.h"

#include <stdio.h>

/* A block type has 0 bits in its traits, and no code in DLPack. */
static inline mo_status_t find_dtype(const mo_dl_tensor_t *tensor, mo_dtype_t *out) {
    for (int dtype = 1; dtype < MO_DTYPE_END && tensor->lanes && tensor->bits; dtype++)
        if (mo_dl_codes[dtype] == tensor->code && mo_traits[dtype].bits == tensor->bits) {
            *out = (mo_dtype_t)dtype;
            return MO_OK;
        }
    return MO_FAIL(MO_UNSUPPORTED, "DLPack type %d of %d bits and %d lanes is not supported",
                   tensor->code, tensor->bits, tensor->lanes);
}

static MO_NOINLINE mo_status_t describe_lanes(mo_desc_t **out, const mo_dl_tensor_t *tensor,
                                              mo_dtype_t dtype) {
    int64_t dims[MO_MAX_RANK], strides[MO_MAX_RANK];
    for (int d = 0; d < tensor->ndim; d++) {
        dims[d] = tensor->shape[d];
        if (tensor->strides && !MO_MUL_FITS(tensor->strides[d], tensor->lanes, &strides[d]))
            return MO_FAIL(MO_OVERFLOW, "the DLPack tensor's stride %d is too large", d);
    }
    dims[tensor->ndim] = tensor->lanes;
    strides[tensor->ndim] = 1;
    return mo_desc_of_foreign(out, dtype, tensor->ndim + 1, dims, tensor->strides ? strides : NULL);
}

MO_INLINE mo_status_t describe(mo_desc_t **out, const mo_dl_tensor_t *tensor) {
    mo_dtype_t dtype = MO_U8;
    MO_TRY(find_dtype(tensor, &dtype));
    if (tensor->ndim < 0 || tensor->ndim > MO_MAX_RANK - (tensor->lanes > 1))
        return MO_FAIL(tensor->ndim < 0 ? MO_INVALID_ARGUMENT : MO_UNSUPPORTED,
                       "the DLPack tensor has %d dims; the most is %d", (int)tensor->ndim,
                       MO_MAX_RANK);
    if (tensor->ndim)
        MO_REQUIRE(tensor->shape);
    return tensor->lanes > 1
               ? describe_lanes(out, tensor, dtype)
               : mo_desc_of_foreign(out, dtype, tensor->ndim, tensor->shape, tensor->strides);
}

static MO_NOINLINE mo_status_t open_device(mo_device_t **out, const mo_dl_tensor_t *tensor) {
    const int type = tensor->device_type;
    const char *kind = type == MO_DL_CUDA || type == MO_DL_CUDA_MANAGED ? "cuda"
                       : type == MO_DL_ROCM                             ? "hip"
                       : type == MO_DL_OPENCL                           ? "opencl"
                                                                        : NULL;
    if (type == MO_DL_CUDA_HOST || type == MO_DL_ROCM_HOST)
        return MO_OK;
    if (!kind)
        return MO_FAIL(MO_UNSUPPORTED, "DLPack device type %d is not supported", type);
    char name[MO_DEVICE_NAME_SIZE];
    snprintf(name, sizeof name, "%s:%d", kind, (int)tensor->device_id);
    mo_device_t *named = NULL;
    MO_TRY(mo_device_open(&named, name));
    *out = named;
    return type == MO_DL_OPENCL && tensor->data ? mo_cl_device_of_buffer(out, tensor->data) : MO_OK;
}

/* DLPack points at the first element, whereas a handle points at the lowest byte. */
MO_INLINE mo_status_t locate(mo_place_t *place, const mo_dl_tensor_t *tensor,
                             const mo_desc_t *desc) {
    place->handle = desc->size ? tensor->data : NULL;
    if (!place->handle)
        return MO_OK;
    if (mo_index_in_unit(desc->shape.dtype, desc->origin))
        return MO_FAIL(MO_UNSUPPORTED, "%s would start on an odd nibble", MO_TEXT_OF(desc));
    const size_t below = mo_desc_bytes(desc, desc->origin), size = desc->size;
    const bool pointers = mo_device_has_pointers(place->device);
    uintptr_t first = 0, end = 0;
    if (!MO_ADD_FITS(pointers ? (uintptr_t)tensor->data : 0, tensor->byte_offset, &first) ||
        first < below || !MO_ADD_FITS(first - below, size, &end))
        return MO_INVALID("the DLPack tensor's offset and strides lead outside memory");
    if (pointers)
        place->handle = (char *)tensor->data + (ptrdiff_t)((size_t)tensor->byte_offset - below);
    else
        place->offset = first - below;
    return MO_OK;
}

/* Importing one of our own exports shares its storage, `ours`. Otherwise round trips would build an
 * endless chain of storages. */
MO_INLINE mo_status_t adopt(mo_memory_t **out, const mo_dl_tensor_t *tensor, mo_buffer_t owner,
                            mo_storage_t *ours, unsigned flags, const void *caller) {
    mo_desc_t *desc = NULL;
    mo_place_t place = {ours ? mo_device_hold(ours->device) : &mo_cpu_device, NULL, 0};
    mo_status_t status = describe(&desc, tensor);
    if (status == MO_OK && !ours && tensor->device_type != MO_DL_CPU)
        status = open_device(&place.device, tensor);
    if (status == MO_OK)
        status = locate(&place, tensor, desc);
    if (status == MO_OK)
        status = mo_memory_adopt_place(out, &desc, &place,
                                       &(mo_owner_t){owner.release, owner.context, .storage = ours},
                                       flags, caller);
    if (status == MO_OK && ours)
        mo_buffer_release(&owner);
    if (desc)
        mo_desc_release(desc);
    mo_device_drop(place.device);
    return status;
}

mo_status_t mo_memory_from_dlpack(mo_memory_t **out, struct DLManagedTensorVersioned *tensor,
                                  unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(tensor);
    const mo_dl_versioned_t *self = (void *)tensor;
    if (self->major != MO_DL_MAJOR)
        return MO_FAIL(MO_UNSUPPORTED, "DLPack version %u.%u is not supported, only %d.x",
                       (unsigned)self->major, (unsigned)self->minor, MO_DL_MAJOR);
    if ((self->flags & MO_DL_SUBBYTE_PADDED) && self->tensor.bits < 8)
        return MO_FAIL(MO_UNSUPPORTED, "the DLPack tensor pads each %d-bit element to a byte",
                       self->tensor.bits);
    return adopt(out, &self->tensor,
                 (mo_buffer_t){.release = mo_dl_release_versioned, .context = tensor},
                 self->deleter == mo_dl_delete_versioned ? self->context : NULL,
                 flags | (self->flags & MO_DL_READ_ONLY ? MO_READ_ONLY : 0), MO_CALLER);
}

mo_status_t mo_memory_from_dlpack_legacy(mo_memory_t **out, struct DLManagedTensor *tensor,
                                         unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(tensor);
    const mo_dl_legacy_t *self = (void *)tensor;
    return adopt(out, &self->tensor,
                 (mo_buffer_t){.release = mo_dl_release_legacy, .context = tensor},
                 self->deleter == mo_dl_delete_legacy ? self->context : NULL, flags, MO_CALLER);
}
