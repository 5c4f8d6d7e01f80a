/* Mapping a tensor for the host. A device's tensor is copied down, and back up when it is unmapped.
 */
#include "memory/memory.h"
#include "tensor/copy.h"

/* The two copies of a mapped tensor. Each covers every stored position, padding included. */
typedef struct {
    mo_memory_t *on_device, *on_host;
} copies_t;

static void end_mapping(void *handle, void *context) {
    (void)handle;
    copies_t *mapping = context;
    mo_memory_release(mapping->on_device);
    mo_memory_release(mapping->on_host);
    free(mapping);
}

/* Gaps between strides are someone else's, so they must not be written back. */
static mo_status_t describe_positions(mo_desc_t **out, const mo_desc_t *desc) {
    if ((desc->dense && !desc->shape.keeps_spare) || desc->overlaps || desc->size == 0)
        return mo_desc_of_bytes(out, desc->size);
    mo_shape_t shape = desc->shape;
    shape.has_strides = true;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = desc->padded[d];
        shape.before[d] = shape.after[d] = 0;
    }
    return mo_desc_from_shape(out, &shape);
}

static mo_status_t copy_down(copies_t *mapping, const mo_memory_t *memory, mo_stream_t *stream,
                             const void *caller) {
    mo_desc_t *positions = NULL;
    MO_TRY(describe_positions(&positions, memory->desc));
    mo_status_t status = mo_memory_new_view(&mapping->on_device, memory, positions, 0, caller);
    if (status == MO_OK)
        status = mo_memory_create_for(&mapping->on_host, positions, NULL, MO_TRUST_PADDING, NULL);
    mo_desc_release(positions);
    MO_TRY(status);
    MO_TRY(mo_copy_tensor(mapping->on_host, mapping->on_device, stream));
    return mo_stream_wait(stream);
}

mo_status_t mo_memory_map(mo_memory_t **out, mo_memory_t *memory, unsigned flags,
                          mo_stream_t *stream) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_READS, stream);
    MO_TRY(mo_check_flags(flags, MO_READ_ONLY));
    const mo_desc_t *desc = memory->desc;
    MO_TRY(mo_memory_require_buffer(memory));
    flags |= memory->binding.read_only || desc->overlaps ? MO_READ_ONLY : 0;
    if (mo_device_is_host(memory->binding.place.device)) {
        MO_TRY(mo_stream_wait(stream));
        MO_TRY(mo_memory_new_view(out, memory, desc, 0, MO_CALLER));
        mo_memory_mark_as_mapping(*out, MO_MAPPED_IN_PLACE, flags);
        return MO_OK;
    }
    copies_t *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return MO_NO_MEMORY_FOR("a mapping");
    mo_status_t status = copy_down(mapping, memory, stream, MO_CALLER);
    mo_desc_t *reference = mo_desc_retain(desc);
    if (status == MO_OK)
        status = mo_memory_adopt_place(out, &reference, &mapping->on_host->binding.place,
                                       &(mo_owner_t){.release = end_mapping, .context = mapping},
                                       flags | MO_TRUST_PADDING, MO_CALLER);
    mo_desc_release(reference);
    if (status == MO_OK) {
        mo_memory_mark_as_mapping(*out, MO_MAPPED_BY_COPY, flags);
        mo_memory_set_trusted(*out, memory->binding.trusted);
    } else {
        end_mapping(NULL, mapping);
    }
    return status;
}

mo_status_t mo_memory_unmap(mo_memory_t *mapped, mo_stream_t *stream) {
    if (!mapped)
        return MO_OK;
    MO_USE(mapped, MO_REBINDS, stream);
    if (!mapped->mapping)
        return MO_INVALID("the object %s is not one that mo_memory_map gave",
                          MO_TEXT_OF(mapped->desc));
    if (mapped->mapping == MO_MAPPED_BY_COPY && !mapped->binding.read_only) {
        const copies_t *mapping = mapped->binding.storage->buffer.context;
        MO_TRY(mo_copy_tensor(mapping->on_device, mapping->on_host, stream));
    }
    mo_memory_release(mapped);
    return MO_OK;
}
