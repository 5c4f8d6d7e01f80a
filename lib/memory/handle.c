/* Users' buffers coming in and going out: wrap, set_data_handle and detach. */
#include "base/error.h"
#include "memory/padding.h"
#include "memory/tracking.h"

static MO_COLD mo_status_t explain_misfit(const mo_desc_t *desc, const void *handle,
                                          size_t capacity) {
    if (capacity < desc->size)
        return MO_INVALID("buffer holds %zu bytes, %s needs %zu", capacity, MO_TEXT_OF(desc),
                          desc->size);
    if (!handle)
        return MO_INVALID("the buffer's handle is NULL, %s needs %zu bytes", MO_TEXT_OF(desc),
                          desc->size);
    return MO_INVALID("handle %p is not aligned to the %zu bytes that %s needs", handle,
                      desc->alignment_mask + 1, mo_dtype_name(desc->shape.dtype));
}

static MO_COLD mo_status_t explain_offset(const mo_memory_t *memory) {
    return MO_FAIL(MO_UNSUPPORTED, "%s lies %zu bytes into its buffer, which a handle cannot say",
                   MO_TEXT_OF(memory->desc), memory->binding.place.offset);
}

static inline bool fits(const mo_desc_t *desc, const void *handle, uintptr_t address,
                        size_t capacity) {
    return capacity >= desc->size && (handle || desc->size == 0) &&
           !(address & desc->alignment_mask);
}

static inline mo_status_t check_buffer(const mo_desc_t *desc, const mo_place_t *place,
                                       size_t capacity) {
    const mo_device_t *device = place->device;
    if (!fits(desc, place->handle, mo_place_address(place), capacity))
        return explain_misfit(desc, place->handle, capacity);
    if (device->backend.check && place->handle)
        return device->backend.check(device->state, place->handle, place->offset + capacity);
    return MO_OK;
}

static bool lies_inside(const mo_memory_t *memory, const void *handle, const void *start,
                        size_t size) {
    return (uintptr_t)handle - (uintptr_t)start <
           (mo_device_has_pointers(memory->binding.place.device) ? size : 1);
}

/* The handle points into the storage that the object already holds, so that storage stays. */
static mo_status_t move_within_storage(mo_memory_t *memory, const mo_buffer_t *buffer,
                                       mo_binding_t binding, unsigned flags) {
    mo_storage_t *storage = memory->binding.storage;
    if (buffer->release)
        return MO_INVALID("handle %p is inside this object's own buffer; adopting it would free "
                          "that twice",
                          buffer->handle);
    size_t offset = (uintptr_t)buffer->handle - (uintptr_t)storage->buffer.handle;
    binding.capacity = MO_MIN(binding.capacity, storage->buffer.capacity - offset);
    if (binding.capacity < memory->desc->size)
        return explain_misfit(memory->desc, buffer->handle, binding.capacity);
    binding.read_only |= storage->read_only;
    binding.is_part = memory->binding.is_part || offset;
    MO_TRY(mo_prepare_user_buffer(binding.place, memory->desc,
                                  flags | (binding.read_only ? MO_READ_ONLY : 0)));
    binding.storage = mo_storage_retain(storage);
    mo_memory_rebind(memory, memory->desc, &binding);
    return MO_OK;
}

/* A borrowed storage is only a token that views share. It goes on serving while nothing else holds
 * it, or while the bytes are the same ones, so that adopting them later covers the views too. */
static bool can_reuse_token(const mo_memory_t *memory, const mo_buffer_t *buffer) {
    const mo_binding_t *old = &memory->binding;
    return mo_storage_ownership(old->storage) == MO_OWNERSHIP_BORROWED &&
           (!mo_memory_is_shared(memory) ||
            lies_inside(memory, buffer->handle, old->place.handle, old->capacity) ||
            lies_inside(memory, old->place.handle, buffer->handle, buffer->capacity));
}

static mo_status_t bind_buffer(mo_memory_t *memory, const mo_buffer_t *buffer, unsigned flags) {
    const mo_desc_t *desc = memory->desc;
    mo_storage_t *old = memory->binding.storage;
    mo_binding_t binding = {.place.device = memory->binding.place.device};
    MO_TRY(mo_check_user_buffer_flags(flags));
    if (!buffer) {
        mo_memory_bind(memory, desc, binding);
        return MO_OK;
    }
    binding.place.handle = buffer->handle;
    MO_TRY(check_buffer(desc, &binding.place, buffer->capacity));
    binding.capacity = buffer->capacity;
    binding.read_only = flags & MO_READ_ONLY;
    if (old && mo_storage_ownership(old) != MO_OWNERSHIP_BORROWED && buffer->handle &&
        lies_inside(memory, buffer->handle, old->buffer.handle, MO_MAX(old->buffer.capacity, 1)))
        return move_within_storage(memory, buffer, binding, flags);

    /* All that can fail comes before the first write to the buffer. */
    if (can_reuse_token(memory, buffer))
        binding.storage = mo_storage_retain(old);
    else
        MO_TRY(mo_storage_create(&binding.storage, &memory->slot, binding.place.device));
    const mo_buffer_t offered = *buffer; /* padding may overwrite the struct itself */
    mo_status_t status = MO_OK;
    if (offered.release && mo_tracking_is_on())
        status = mo_tracking_claim(binding.storage, &offered, desc, memory);
    if (status == MO_OK)
        status = mo_prepare_user_buffer(binding.place, desc, flags);
    if (status != MO_OK) {
        mo_tracking_unclaim(binding.storage);
        mo_storage_release(binding.storage);
        return status;
    }
    if (offered.release) {
        binding.storage->buffer = offered;
        binding.storage->read_only = binding.read_only;
        atomic_store_explicit(&binding.storage->ownership, MO_OWNERSHIP_ADOPTED,
                              memory_order_release);
    }
    mo_memory_bind(memory, desc, binding);
    return MO_OK;
}

mo_status_t mo_memory_wrap_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                               const mo_buffer_t *buffer, unsigned flags, const void *caller) {
    MO_TRY(mo_memory_new(out, desc, device, caller));
    return mo_memory_keep_if_ok(out, bind_buffer(*out, buffer, flags));
}

mo_status_t mo_memory_adopt_place(mo_memory_t **out, mo_desc_t **desc, const mo_place_t *place,
                                  const mo_buffer_t *owner, unsigned flags, const void *caller) {
    const size_t size = (*desc)->size;
    const bool read_only = flags & MO_READ_ONLY;
    MO_TRY(mo_check_user_buffer_flags(flags));
    MO_TRY(check_buffer(*desc, place, size));
    MO_TRY(mo_memory_new_with_lent_desc(out, *desc, place->device, caller));
    MO_TRY(mo_memory_keep_if_ok(out, mo_prepare_user_buffer(*place, *desc, flags)));
    mo_memory_t *memory = *out;
    memory->desc_is_lent = false;
    *desc = NULL;
    mo_storage_t *storage = NULL;
    if (!owner->release) {
        storage = mo_storage_retain(owner->context);
    } else {
        storage = mo_storage_init(&memory->slot, true, place->device);
        storage->buffer =
            (mo_buffer_t){place->handle, place->offset + size, owner->release, owner->context};
        storage->read_only = read_only;
        atomic_init(&storage->ownership, MO_OWNERSHIP_ADOPTED);
    }
    mo_memory_bind(memory, memory->desc, (mo_binding_t){storage, *place, size, read_only, true});
    return MO_OK;
}

mo_status_t mo_memory_wrap(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                           const mo_buffer_t *buffer, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    return mo_memory_wrap_for(out, desc, device, buffer, flags, MO_CALLER);
}

mo_status_t mo_memory_set_data_handle(mo_memory_t *memory, const mo_buffer_t *buffer,
                                      unsigned flags) {
    MO_REQUIRE(memory);
    /* The swap in a hot loop: one borrowed buffer for another, with nothing to write. */
    mo_binding_t *binding = &memory->binding;
    const mo_desc_t *desc = memory->desc;
    if (MO_LIKELY(buffer && !buffer->release &&
                  (flags == MO_TRUST_PADDING || (flags == 0 && desc->padding_size == 0)) &&
                  mo_storage_ownership(binding->storage) == MO_OWNERSHIP_BORROWED &&
                  mo_refcount_is_sole(&binding->storage->references) &&
                  binding->place.device == &mo_cpu_device && !memory->is_mapping &&
                  fits(desc, buffer->handle, (uintptr_t)buffer->handle, buffer->capacity))) {
        binding->place.handle = buffer->handle;
        binding->capacity = buffer->capacity;
        binding->read_only = binding->is_part = false;
        return MO_OK;
    }
    MO_TRY(mo_memory_require_rebindable(memory));
    if (buffer && binding->place.offset && buffer->handle == binding->place.handle)
        return explain_offset(memory);
    return bind_buffer(memory, buffer, flags);
}

mo_status_t mo_memory_detach(mo_memory_t *memory, mo_buffer_t *out) {
    MO_REQUIRE(out);
    *out = (mo_buffer_t){0};
    MO_REQUIRE(memory);
    MO_TRY(mo_memory_require_buffer(memory));
    MO_TRY(mo_memory_require_rebindable(memory));
    if (mo_memory_is_shared(memory))
        return MO_FAIL(MO_IN_USE, "a view, an export or queued work also holds the buffer of %s",
                       MO_TEXT_OF(memory->desc));
    if (memory->binding.place.offset)
        return explain_offset(memory);
    /* Whoever takes it next could not tell, and would write the padding. */
    if (memory->binding.read_only && memory->binding.is_part)
        return MO_FAIL(MO_NOT_WRITABLE, "%s is read-only, which a mo_buffer_t cannot say",
                       MO_TEXT_OF(memory->desc));
    mo_binding_t old = memory->binding;
    mo_storage_t *storage = mo_storage_retain(old.storage);
    mo_memory_rebind(memory, memory->desc, &(mo_binding_t){.place.device = old.place.device});
    mo_tracking_unclaim(storage);

    mo_ownership_t ownership = mo_storage_ownership(storage);
    if (ownership == MO_OWNERSHIP_BORROWED) {
        *out = (mo_buffer_t){old.place.handle, old.capacity, NULL, NULL};
    } else if (ownership == MO_OWNERSHIP_ADOPTED && old.place.handle == storage->buffer.handle) {
        *out = storage->buffer;
    } else {
        /* Only the storage knows how to free it, so the storage goes along. */
        *out = (mo_buffer_t){old.place.handle, old.capacity, mo_storage_release_callback, storage};
        return MO_OK;
    }
    mo_storage_discard(storage);
    return MO_OK;
}
