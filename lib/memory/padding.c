/* Writing and verifying an object's padding, and applying the flags that govern the padding of a
 * buffer that is being bound. */
#include "memory/memory.h"

#include "device/stream.h"

static mo_status_t verify(const mo_place_t *place, const mo_desc_t *desc, mo_stream_t *stream) {
    int64_t offset = -1;
    MO_TRY(mo_find_dirty(place, desc, stream, &offset));
    if (offset < 0)
        return MO_OK;
    char where[MO_DESC_TEXT_SIZE];
    mo_text_t text = {where, sizeof where, 0};
    mo_text_add_position(&text, desc, offset);
    return MO_FAIL(MO_DIRTY_PADDING, "the padding of %s is dirty at %s", MO_TEXT_OF(desc), where);
}

mo_status_t mo_memory_write_pattern(mo_memory_t *memory, const uint8_t *element,
                                    mo_stream_t *stream) {
    const mo_place_t *place = &memory->binding.place;
    MO_TRY(mo_stream_join(stream, place->device));
    const mo_status_t status = mo_queue_pattern(place, memory->desc, element, stream);
    return mo_device_is_host(place->device)
               ? status
               : mo_memory_submit(stream, place->device, status, memory, memory);
}

mo_status_t mo_apply_padding_flags(const mo_place_t *place, const mo_desc_t *desc, unsigned flags) {
    if ((flags & MO_ZERO_DATA) && ((flags & MO_READ_ONLY) || desc->overlaps))
        return MO_FAIL(MO_NOT_WRITABLE, "MO_ZERO_DATA cannot write %s, which %s", MO_TEXT_OF(desc),
                       desc->overlaps ? "overlaps itself" : "is read-only");
    if (!(flags & MO_TRUST_PADDING))
        MO_TRY(flags & (MO_VERIFY_PADDING | MO_READ_ONLY) ? verify(place, desc, NULL)
                                                          : mo_write_padding(place, desc));
    return flags & MO_ZERO_DATA ? mo_write_zeros(place, desc) : MO_OK;
}

mo_status_t mo_memory_pad_components(mo_memory_t *memory, mo_stream_t *stream) {
    for (int k = 0; k < MO_COMPONENTS; k++) {
        mo_memory_t *component = mo_component(memory, k);
        if (component && component->desc->padding_size && !component->binding.read_only)
            MO_TRY(mo_memory_write_pattern(component, NULL, stream));
    }
    return MO_OK;
}

mo_status_t mo_memory_zero_pad(mo_memory_t *memory, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_PADS, stream);
    MO_TRY(mo_memory_require_writable(memory));
    return MO_UNLIKELY(memory->is_scaled) ? mo_memory_pad_components(memory, stream)
                                          : mo_memory_write_pattern(memory, NULL, stream);
}

mo_status_t mo_memory_verify_padding(const mo_memory_t *memory, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_TOUCHES, stream);
    MO_TRY(mo_memory_require_buffer(memory));
    for (int k = 0; k < MO_COMPONENTS; k++) {
        const mo_memory_t *component = mo_component(memory, k);
        if (component)
            MO_TRY(verify(&component->binding.place, component->desc, stream));
    }
    return MO_OK;
}
