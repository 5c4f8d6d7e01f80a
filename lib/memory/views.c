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
    mo_memory_rebind(*out, desc, &binding);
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
    MO_REQUIRE(memory);
    mo_desc_t *desc = NULL;
    size_t offset = 0;
    MO_TRY(mo_desc_slice(&desc, &offset, memory->desc, start, dims));
    return view_taking_desc(out, memory, desc, offset, MO_CALLER);
}

mo_status_t mo_memory_permute(mo_memory_t **out, const mo_memory_t *memory, const int *axes) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(memory);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_permute(&desc, memory->desc, axes));
    return view_taking_desc(out, memory, desc, 0, MO_CALLER);
}

mo_status_t mo_memory_reshape(mo_memory_t **out, const mo_memory_t *memory, int rank,
                              const int64_t *dims) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(memory);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_reshape(&desc, memory->desc, rank, dims));
    return view_taking_desc(out, memory, desc, 0, MO_CALLER);
}
