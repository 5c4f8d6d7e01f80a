/* Views: other objects on the same storage. */
#include "layout/view_shapes.h"

#include "base/error.h"
#include "memory/memory.h"

mo_status_t mo_memory_new_view(mo_memory_t **out, const mo_memory_t *parent, const mo_desc_t *desc,
                               size_t offset, const void *caller) {
    MO_TRY(mo_memory_require_buffer(parent));
    mo_binding_t binding = parent->binding;
    MO_TRY(mo_memory_new(out, desc, binding.place.device, caller));
    mo_storage_retain(binding.storage);
    binding.place = mo_place_advance(binding.place, offset);
    binding.capacity -= offset;
    binding.is_part = true;
    binding.has_own_room = false;
    mo_memory_rebind(*out, desc, &binding);
    if (MO_UNLIKELY((*out)->record))
        mo_watch_view(*out, parent);
    return MO_OK;
}

static mo_status_t view_taking_desc(mo_memory_t **out, const mo_memory_t *parent, mo_desc_t *desc,
                                    size_t offset, const void *caller) {
    mo_status_t status = mo_memory_new_view(out, parent, desc, offset, caller);
    mo_desc_release(desc);
    return status;
}

mo_status_t mo_memory_slice(mo_memory_t **out, const mo_memory_t *memory, const int64_t *start,
                            const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    mo_desc_t *desc = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_slice(&desc, &offset, memory->desc, start, dims, NULL));
    return view_taking_desc(out, memory, desc, offset, MO_CALLER);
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

mo_status_t mo_memory_permute(mo_memory_t **out, const mo_memory_t *memory, const int *axes) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_permute(&desc, memory->desc, axes));
    return view_taking_desc(out, memory, desc, 0, MO_CALLER);
}

mo_status_t mo_memory_reshape(mo_memory_t **out, const mo_memory_t *memory, int rank,
                              const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_TOUCHES, NULL);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_reshape(&desc, memory->desc, rank, dims));
    return view_taking_desc(out, memory, desc, 0, MO_CALLER);
}
