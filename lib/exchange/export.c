/* Exporting objects as DLPack tensors. */
#include "exchange/dlpack.h"
#include "memory/memory.h"
#include "tensor/copy.h"

#include <string.h>

const uint8_t mo_dl_codes[MO_DTYPE_END] = {[MO_BOOL] = MO_DL_BOOL,
                                           [MO_S4] = MO_DL_INT,
                                           [MO_U4] = MO_DL_UINT,
                                           [MO_S8] = MO_DL_INT,
                                           [MO_U8] = MO_DL_UINT,
                                           [MO_S16] = MO_DL_INT,
                                           [MO_U16] = MO_DL_UINT,
                                           [MO_S32] = MO_DL_INT,
                                           [MO_U32] = MO_DL_UINT,
                                           [MO_S64] = MO_DL_INT,
                                           [MO_U64] = MO_DL_UINT,
                                           [MO_F4_E2M1] = MO_DL_F4_E2M1,
                                           [MO_F8_E4M3] = MO_DL_F8_E4M3,
                                           [MO_F8_E5M2] = MO_DL_F8_E5M2,
                                           [MO_F8_E4M3FNUZ] = MO_DL_F8_E4M3FNUZ,
                                           [MO_F8_E5M2FNUZ] = MO_DL_F8_E5M2FNUZ,
                                           [MO_E8M0] = MO_DL_E8M0,
                                           [MO_F16] = MO_DL_FLOAT,
                                           [MO_BF16] = MO_DL_BFLOAT,
                                           [MO_F32] = MO_DL_FLOAT,
                                           [MO_F64] = MO_DL_FLOAT,
                                           [MO_C64] = MO_DL_COMPLEX,
                                           [MO_C128] = MO_DL_COMPLEX};

enum { MAX_DIMS = MO_MAX_RANK + MO_MAX_BLOCKS + 1 };

typedef struct {
    union {
        mo_dl_versioned_t versioned;
        mo_dl_legacy_t legacy;
    };
    int64_t shape[MAX_DIMS], strides[MAX_DIMS];
    mo_holder_t *holder; /* This is NULL unless the object was watched. */
} export_t;

static void delete_export(export_t *export, mo_storage_t *storage) {
    if (export->holder)
        mo_watch_end_export(export->holder);
    mo_storage_release(storage);
    free(export);
}

void mo_dl_delete_versioned(mo_dl_versioned_t *self) {
    delete_export((export_t *)self, self->context);
}

void mo_dl_delete_legacy(mo_dl_legacy_t *self) {
    delete_export((export_t *)self, self->context);
}

/* Imported memory keeps its tensor's device type, as nothing else says that it is pinned or
 * managed. */
static mo_status_t name_device(mo_dl_tensor_t *tensor, const mo_storage_t *storage) {
    static const struct {
        const char *kind;
        int32_t type;
    } types[] = {{"cuda", MO_DL_CUDA},
                 {"cuda-pinned", MO_DL_CUDA_HOST},
                 {"hip", MO_DL_ROCM},
                 {"hip-pinned", MO_DL_ROCM_HOST},
                 {"opencl", MO_DL_OPENCL}};
    const mo_device_t *device = storage->device;
    const mo_dl_tensor_t *imported = mo_dl_tensor_of(storage);
    const bool host = mo_device_is_host(device);
    tensor->device_id = imported ? imported->device_id : host ? 0 : device->index;
    tensor->device_type = imported ? imported->device_type : host ? MO_DL_CPU : 0;
    for (size_t i = 0; i < MO_COUNT(types) && !imported && (!host || device->owner); i++)
        if (strcmp(device->kind, types[i].kind) == 0)
            tensor->device_type = types[i].type;
    return tensor->device_type
               ? MO_OK
               : MO_FAIL(MO_UNSUPPORTED, "DLPack has no number for the device %s", device->name);
}

static bool is_stepped(const mo_desc_t *desc, int dim) {
    return desc->size && desc->padded[dim] > desc->block[dim];
}

static bool is_misaligned(const mo_memory_t *memory) {
    return memory->desc->size &&
           (mo_place_address(&memory->binding.place) & memory->desc->alignment_mask);
}

/* list_data and list_positions set the tensor's dims and strides, and return the offset of its
 * first element. */
static int64_t list_data(mo_dl_tensor_t *tensor, const mo_desc_t *desc) {
    const mo_shape_t *shape = &desc->shape;
    int64_t first = desc->origin;
    for (int d = 0; d < shape->rank; d++) {
        tensor->shape[d] = shape->dims[d];
        tensor->strides[d] = shape->strides[d];
        first += desc->size ? shape->before[d] * shape->strides[d] : 0;
    }
    tensor->ndim = shape->rank;
    return first;
}

static int64_t list_positions(mo_dl_tensor_t *tensor, const mo_desc_t *desc) {
    const mo_shape_t *shape = &desc->shape;
    int64_t stride = 1;
    for (int b = shape->block_count - 1; b >= 0; b--) {
        tensor->strides[shape->rank + b] = stride;
        stride *= tensor->shape[shape->rank + b] = shape->blocks[b].size;
    }
    for (int i = 0; i < shape->rank; i++) {
        const int d = shape->order[i];
        tensor->shape[i] = shape->dims[d] ? desc->padded[d] / desc->block[d] : 0;
        tensor->strides[i] = shape->strides[d];
    }
    tensor->ndim = shape->rank + shape->block_count;
    return desc->origin;
}

static mo_status_t fold_lanes(mo_dl_tensor_t *tensor, const mo_desc_t *desc) {
    const int last = tensor->ndim - 1;
    const int64_t lanes = last < 0 ? 0 : tensor->shape[last];
    bool fits = lanes >= 1 && lanes <= UINT16_MAX && (lanes == 1 || tensor->strides[last] == 1);
    for (int d = 0; fits && d < last; d++) {
        /* NOLINTNEXTLINE(*UndefinedBinary*): the first `ndim` are set */
        fits = tensor->shape[d] < 2 || tensor->strides[d] % lanes == 0;
        tensor->strides[d] /= lanes;
    }
    if (!fits)
        return MO_INVALID(
            "the last dim of %s cannot be lanes: it must be dense, and divide the other strides",
            MO_TEXT_OF(desc));
    tensor->ndim = last;
    tensor->lanes = (uint16_t)lanes;
    return MO_OK;
}

/* Halves the last dim, and adds a dim of 2 after it for the pairs. */
static mo_status_t split_pairs(mo_dl_tensor_t *tensor, const mo_desc_t *desc) {
    const int last = tensor->ndim - 1;
    if (last < 0 || tensor->shape[last] % 2 || (desc->size && tensor->strides[last] != 1))
        return MO_INVALID("the last dim of %s cannot be pairs: it must be even and dense",
                          MO_TEXT_OF(desc));
    tensor->shape[last] /= 2;
    tensor->strides[last] = tensor->shape[last + 1] = 2;
    tensor->strides[last + 1] = 1;
    tensor->ndim++;
    return MO_OK;
}

static mo_status_t describe(mo_dl_tensor_t *tensor, const mo_memory_t *memory, unsigned flags) {
    const mo_desc_t *desc = memory->desc;
    if (mo_dtype_is_block(desc->shape.dtype))
        return MO_FAIL(MO_UNSUPPORTED, "DLPack has no type for %s; reorder it, or view it as u8",
                       MO_TEXT_OF(desc));
    MO_TRY(name_device(tensor, memory->binding.storage));
    tensor->code = mo_dl_codes[desc->shape.dtype];
    tensor->bits = mo_traits[desc->shape.dtype].bits;
    tensor->lanes = 1;
    const int64_t first =
        flags & MO_EXPORT_PHYSICAL ? list_positions(tensor, desc) : list_data(tensor, desc);
    if (mo_index_in_unit(desc->shape.dtype, first))
        return MO_FAIL(MO_UNSUPPORTED, "the data of %s starts on an odd nibble; reorder it first",
                       MO_TEXT_OF(desc));
    const mo_place_t place = mo_place_advance(memory->binding.place, mo_desc_bytes(desc, first));
    tensor->data = desc->size ? place.handle : NULL;
    tensor->byte_offset = desc->size ? place.offset : 0;
    /* PyTorch aborts on a negative stride even where it is never stepped. */
    for (int d = 0; (flags & MO_EXPORT_COPY_IF_UNSAFE) && d < tensor->ndim; d++)
        tensor->strides[d] = tensor->strides[d] < 0
                                 ? -(tensor->strides[d] + (tensor->strides[d] == INT64_MIN))
                                 : tensor->strides[d];
    if (flags & MO_EXPORT_PAIRS)
        MO_TRY(split_pairs(tensor, desc));
    return flags & (MO_EXPORT_LANES | MO_EXPORT_PAIRS) ? fold_lanes(tensor, desc) : MO_OK;
}

static mo_status_t share(export_t **out, const mo_memory_t *memory, unsigned flags, bool legacy,
                         uint64_t copied, const void *caller) {
    const mo_binding_t *binding = &memory->binding;
    if (legacy && binding->read_only)
        return MO_FAIL(MO_NOT_WRITABLE, "%s is read-only, which a legacy DLPack tensor cannot say",
                       MO_TEXT_OF(memory->desc));
    if (mo_object_ownership(memory) == MO_OWNERSHIP_BORROWED && !(flags & MO_EXPORT_BORROWED))
        return MO_INVALID("the buffer of %s is borrowed, so an export cannot keep it alive; "
                          "pass MO_EXPORT_BORROWED if you will",
                          MO_TEXT_OF(memory->desc));
    export_t *export = malloc(sizeof *export);
    if (!export)
        return MO_NO_MEMORY_FOR("a DLPack tensor");
    mo_dl_tensor_t tensor = {.shape = export->shape, .strides = export->strides};
    const mo_status_t status = describe(&tensor, memory, flags);
    if (status != MO_OK) {
        free(export);
        return status;
    }
    mo_storage_t *storage = mo_storage_retain(binding->storage);
    export->holder = memory->record ? mo_watch_export(memory, caller) : NULL;
    /* A write to one element of a tensor that overlaps itself would change others. The legacy form
     * cannot warn of that, but released programs rely on such an export, so it is not refused. */
    const bool read_only = binding->read_only || memory->desc->overlaps;
    if (legacy)
        export->legacy = (mo_dl_legacy_t){tensor, storage, mo_dl_delete_legacy};
    else
        export->versioned = (mo_dl_versioned_t){MO_DL_MAJOR,
                                                MO_DL_MINOR,
                                                storage,
                                                mo_dl_delete_versioned,
                                                copied | (read_only ? MO_DL_READ_ONLY : 0),
                                                tensor};
    *out = export;
    return MO_OK;
}

static bool is_unsafe(const mo_memory_t *memory) {
    const mo_desc_t *desc = memory->desc;
    bool backwards = false;
    for (int d = 0; d < desc->shape.rank; d++)
        backwards |= desc->shape.strides[d] < 0 && is_stepped(desc, d);
    return backwards || memory->binding.read_only || is_misaligned(memory);
}

/* Exports a dense copy, which keeps the order of dims only if MO_EXPORT_PHYSICAL will show it. */
static mo_status_t share_copy(export_t **out, const mo_memory_t *memory, unsigned flags,
                              bool legacy, const void *caller) {
    mo_shape_t shape = memory->desc->shape;
    if (!(flags & MO_EXPORT_PHYSICAL))
        MO_TRY(mo_shape_init(&shape, shape.dtype, shape.rank, memory->desc->shape.dims));
    shape.has_strides = shape.keeps_spare = false;
    mo_desc_t *desc = NULL;
    mo_memory_t *copy = NULL;
    MO_TRY(mo_desc_from_shape(&desc, &shape));
    mo_status_t status =
        mo_memory_create_for(&copy, desc, memory->binding.place.device, MO_TRUST_PADDING, caller);
    if (status == MO_OK)
        status = mo_copy_tensor(copy, memory, NULL);
    if (status == MO_OK)
        status = share(out, copy, flags, legacy, MO_DL_IS_COPIED, caller);
    mo_memory_release(copy);
    mo_desc_release(desc);
    return status;
}

static mo_status_t export_memory(export_t **out, const mo_memory_t *memory, unsigned flags,
                                 bool legacy, const void *caller) {
    MO_REQUIRE(memory);
    MO_TRY(mo_use_for(memory, MO_READS, NULL, caller));
    MO_TRY(mo_memory_require_unscaled(memory));
    MO_TRY(mo_check_flags(flags, MO_EXPORT_BORROWED | MO_EXPORT_PHYSICAL |
                                     MO_EXPORT_COPY_IF_UNSAFE | MO_EXPORT_LANES | MO_EXPORT_PAIRS));
    if ((flags & MO_EXPORT_LANES) && (flags & MO_EXPORT_PAIRS))
        return MO_INVALID("MO_EXPORT_LANES and MO_EXPORT_PAIRS exclude each other");
    MO_TRY(mo_memory_require_buffer(memory));
    if (memory->desc->shape.block_count && !(flags & MO_EXPORT_PHYSICAL))
        return MO_FAIL(
            MO_UNSUPPORTED,
            "%s is blocked, which DLPack cannot say; reorder it to a plain layout, or pass "
            "MO_EXPORT_PHYSICAL",
            MO_TEXT_OF(memory->desc));
    if ((flags & MO_EXPORT_COPY_IF_UNSAFE) && is_unsafe(memory))
        return share_copy(out, memory, flags, legacy, caller);
    if (is_misaligned(memory))
        return MO_FAIL(MO_UNSUPPORTED,
                       "%s is not aligned for its type, which DLPack's consumers assume; "
                       "MO_EXPORT_COPY_IF_UNSAFE copies it",
                       MO_TEXT_OF(memory->desc));
    return share(out, memory, flags, legacy, 0, caller);
}

mo_status_t mo_memory_to_dlpack(struct DLManagedTensorVersioned **out, mo_memory_t *memory,
                                unsigned flags) {
    MO_CLEAR_OUT(out);
    export_t *export = NULL;
    MO_TRY(export_memory(&export, memory, flags, false, MO_CALLER));
    *out = (void *)export;
    return MO_OK;
}

mo_status_t mo_memory_to_dlpack_legacy(struct DLManagedTensor **out, mo_memory_t *memory,
                                       unsigned flags) {
    MO_CLEAR_OUT(out);
    export_t *export = NULL;
    MO_TRY(export_memory(&export, memory, flags, true, MO_CALLER));
    *out = (void *)export;
    return MO_OK;
}
