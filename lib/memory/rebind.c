/* Binding an object to a user's buffer, and detaching a buffer. In every path, all that can fail
 * comes before the first write to the buffer. */
#include "memory/memory.h"

static MO_COLD mo_status_t explain_misfit(const mo_desc_t *desc, const void *handle,
                                          size_t capacity) {
    if (capacity < desc->size)
        return MO_INVALID("buffer holds %zu bytes, %s needs %zu", capacity, MO_TEXT_OF(desc),
                          desc->size);
    if (!handle)
        return MO_INVALID("the buffer's handle is NULL, %s needs %zu bytes", MO_TEXT_OF(desc),
                          desc->size);
    return MO_INVALID("handle %p is not aligned to the %zu bytes that %s needs; on the host, "
                      "MO_UNALIGNED allows that",
                      handle, desc->alignment_mask + 1, mo_dtype_name(desc->shape.dtype));
}

mo_status_t mo_memory_require_no_offset(const mo_memory_t *memory) {
    if (memory->binding.place.offset)
        return MO_FAIL(MO_UNSUPPORTED,
                       "%s lies %zu bytes into its buffer, which a handle cannot say",
                       MO_TEXT_OF(memory->desc), memory->binding.place.offset);
    return MO_OK;
}

static inline bool fits(const mo_desc_t *desc, const void *handle, uintptr_t address,
                        size_t capacity) {
    return capacity >= desc->size && (handle || desc->size == 0) &&
           !(address & desc->alignment_mask);
}

static inline mo_status_t check_buffer(const mo_desc_t *desc, const mo_place_t *place,
                                       size_t capacity, unsigned flags) {
    const mo_device_t *device = place->device;
    const bool any_address = (flags & MO_UNALIGNED) && mo_device_is_host(device);
    if (!fits(desc, place->handle, any_address ? 0 : mo_place_address(place), capacity))
        return explain_misfit(desc, place->handle, capacity);
    if (device->backend.check && place->handle)
        return device->backend.check(device->state, place->handle, place->offset + capacity);
    return MO_OK;
}

mo_status_t mo_check_user_buffer(const mo_desc_t *desc, const mo_place_t *place, size_t capacity,
                                 unsigned flags) {
    return check_buffer(desc, place, capacity, flags);
}

/* A buffer that has passed the checks and is about to be bound. This is a copy, because writing the
 * padding may overwrite the caller's struct. */
typedef struct {
    mo_buffer_t buffer;
    unsigned flags;
    mo_binding_t binding; /* Its storage is not chosen yet. */
} offer_t;

static mo_range_t bytes_of(const mo_memory_t *memory, const void *handle, size_t size) {
    return mo_range_of(memory->binding.place.device, handle, size);
}

/* Pads the buffer and binds it. The call takes the reference to `storage` even if it fails. */
static inline mo_status_t commit(mo_memory_t *memory, offer_t *offer, mo_storage_t *storage) {
    const mo_status_t status =
        mo_prepare_user_buffer(offer->binding.place, memory->desc, offer->flags);
    offer->binding.storage = storage;
    if (status == MO_OK)
        mo_memory_bind(memory, memory->desc, offer->binding);
    else
        mo_storage_release(storage);
    return status;
}

/* The handle lies in `owned`, which the object's storage will free, so that storage stays. */
static mo_status_t bind_inside(mo_memory_t *memory, offer_t *offer, const mo_buffer_t *owned,
                               bool read_only) {
    mo_binding_t *binding = &offer->binding;
    const size_t offset = (uintptr_t)binding->place.handle - (uintptr_t)owned->handle;
    binding->capacity = MO_MIN(binding->capacity, owned->capacity - offset);
    if (binding->capacity < memory->desc->size)
        return explain_misfit(memory->desc, binding->place.handle, binding->capacity);
    binding->read_only |= read_only;
    binding->is_part = memory->binding.is_part || offset;
    offer->flags |= read_only ? MO_READ_ONLY : 0;
    return commit(memory, offer, mo_storage_retain(memory->binding.storage));
}

/* The buffer gets a storage to itself: a new one, or `reused` if that is not NULL. */
MO_INLINE mo_status_t bind_alone(mo_memory_t *memory, offer_t offer, mo_storage_t *reused) {
    mo_storage_t *storage = reused ? mo_storage_retain(reused) : NULL;
    if (!storage)
        MO_TRY(mo_storage_create(&storage, &memory->embedded, offer.binding.place.device));
    mo_status_t status = MO_OK;
    if (offer.buffer.release)
        status = mo_tracking_claim(&storage->claim, memory, offer.buffer.handle, memory->desc);
    if (status == MO_OK)
        status = mo_prepare_user_buffer(offer.binding.place, memory->desc, offer.flags);
    if (status != MO_OK) {
        mo_claim_drop(&storage->claim);
        mo_storage_release(storage);
        return status;
    }
    storage->buffer = offer.buffer;
    if (offer.buffer.release) {
        storage->read_only = offer.binding.read_only;
        atomic_store_explicit(&storage->ownership, MO_OWNERSHIP_ADOPTED, memory_order_release);
    }
    offer.binding.storage = storage;
    mo_memory_bind(memory, memory->desc, offer.binding);
    return MO_OK;
}

/* Pads the buffer and binds it to a borrowed storage, which gains `part` on success. The call takes
 * the reference to `storage` even if it fails. */
static mo_status_t commit_with_part(mo_memory_t *memory, offer_t *offer, mo_storage_t *storage,
                                    const mo_adoption_t *part) {
    const mo_range_t tensor = bytes_of(memory, offer->buffer.handle, memory->desc->size);
    mo_adoption_t *reserved = NULL;
    mo_status_t status = mo_adoptions_reserve(&reserved, &storage->adoptions, part, tensor);
    if (status == MO_OK)
        status = mo_prepare_user_buffer(offer->binding.place, memory->desc, offer->flags);
    if (status != MO_OK) {
        if (reserved)
            mo_adoptions_withdraw(&storage->adoptions, reserved);
        else
            mo_claim_drop((mo_claim_t *[]){part->claim});
        mo_storage_release(storage);
        return status;
    }
    mo_adoptions_confirm(reserved);
    offer->binding.storage = storage;
    mo_memory_rebind(memory, memory->desc, &offer->binding);
    return MO_OK;
}

/* Views of the object's borrowed storage may reach the buffer, so that storage stays. */
static mo_status_t bind_among_views(mo_memory_t *memory, offer_t *offer) {
    mo_storage_t *storage = memory->binding.storage;
    const mo_buffer_t *buffer = &offer->buffer;
    const mo_range_t tensor = bytes_of(memory, buffer->handle, memory->desc->size);
    mo_adoption_t part = {bytes_of(memory, buffer->handle, buffer->capacity), *buffer,
                          .read_only = offer->binding.read_only};
    if (buffer->release) {
        MO_TRY(mo_tracking_claim(&part.claim, memory, buffer->handle, memory->desc));
        return commit_with_part(memory, offer, mo_storage_retain(storage), &part);
    }
    if (mo_adoptions_find(&storage->adoptions, tensor, &part) && mo_range_holds(part.bytes, tensor))
        return bind_inside(memory, offer, &part.buffer, part.read_only);
    return commit(memory, offer, mo_storage_retain(storage));
}

/* A borrowed tensor starts before the object's own buffer and runs into it. The old buffer
 * therefore becomes a part of the new storage, and lives as long as that storage. */
static mo_status_t bind_around(mo_memory_t *memory, offer_t *offer) {
    mo_storage_t *old = memory->binding.storage, *storage = NULL;
    MO_TRY(mo_storage_create(&storage, &memory->embedded, old->device));
    const mo_adoption_t part = {bytes_of(memory, old->buffer.handle, old->buffer.capacity),
                                {old->buffer.handle, old->buffer.capacity,
                                 mo_storage_release_callback, mo_storage_retain(old)},
                                .read_only = old->read_only};
    storage->buffer = offer->buffer;
    mo_storage_extend(storage, &old->buffer);
    const mo_status_t status = commit_with_part(memory, offer, storage, &part);
    if (status != MO_OK)
        mo_storage_release(old);
    return status;
}

/* Binds the buffer to an object whose present storage owns bytes or has other holders. */
static MO_NOINLINE mo_status_t replace_buffer(mo_memory_t *memory, offer_t *offer) {
    mo_storage_t *old = memory->binding.storage;
    const mo_buffer_t *buffer = &offer->buffer;
    const mo_range_t tensor = bytes_of(memory, buffer->handle, memory->desc->size);
    if (buffer->handle && mo_storage_ownership(old) == MO_OWNERSHIP_BORROWED) {
        const bool matters = mo_object_is_shared(memory) ||
                             mo_adoptions_find(&old->adoptions, tensor, &(mo_adoption_t){0});
        if (matters && mo_storage_extend(old, buffer))
            return bind_among_views(memory, offer);
    } else if (buffer->handle) {
        const mo_range_t owned = bytes_of(memory, old->buffer.handle, old->buffer.capacity);
        const bool inside = mo_range_holds(owned, bytes_of(memory, buffer->handle, 0));
        if (inside && buffer->release)
            return MO_INVALID("handle %p is inside this object's own buffer; adopting it would "
                              "free that twice",
                              buffer->handle);
        if (inside)
            return bind_inside(memory, offer, &old->buffer, old->read_only);
        if (!buffer->release && mo_range_compare(tensor, owned) == 0)
            return bind_around(memory, offer);
    }
    return bind_alone(memory, *offer, NULL);
}

mo_status_t mo_memory_bind_user_buffer(mo_memory_t *memory, const mo_buffer_t *buffer,
                                       unsigned flags) {
    mo_storage_t *old = memory->binding.storage;
    const mo_place_t place = {memory->binding.place.device, buffer ? buffer->handle : NULL, 0};
    MO_TRY(mo_check_user_buffer_flags(flags));
    if (!buffer) {
        mo_memory_bind(memory, memory->desc, (mo_binding_t){.place = place});
        return MO_OK;
    }
    MO_TRY(check_buffer(memory->desc, &place, buffer->capacity, flags));
    const mo_binding_t binding = {NULL,
                                  place,
                                  buffer->capacity,
                                  flags & MO_READ_ONLY,
                                  flags & MO_UNALIGNED,
                                  false,
                                  .trusted = flags & MO_TRUST_PADDING};
    if (!old || mo_storage_is_reusable(old))
        return bind_alone(memory, (offer_t){*buffer, flags, binding}, old);
    return replace_buffer(memory, &(offer_t){*buffer, flags, binding});
}

mo_status_t mo_memory_set_data_handle(mo_memory_t *memory, const mo_buffer_t *buffer,
                                      unsigned flags) {
    MO_REQUIRE(memory);
    /* This is the fast path for a hot loop, which swaps one borrowed buffer for another and has no
     * padding to write. */
    mo_binding_t *binding = &memory->binding;
    const mo_desc_t *desc = memory->desc;
    if (MO_LIKELY(buffer && !buffer->release &&
                  (flags == MO_TRUST_PADDING || (flags == 0 && desc->padding_size == 0)) &&
                  mo_storage_is_reusable(binding->storage) &&
                  binding->place.device == &mo_cpu_device && !memory->mapping && !memory->record &&
                  !memory->is_scaled && !memory->is_attached &&
                  fits(desc, buffer->handle, (uintptr_t)buffer->handle, buffer->capacity))) {
        binding->storage->buffer.handle = binding->place.handle = buffer->handle;
        binding->storage->buffer.capacity = binding->capacity = buffer->capacity;
        binding->read_only = binding->any_address = binding->is_part = false;
        return MO_OK;
    }
    /* A user binds the same buffer again to say that its bytes have been rewritten. */
    const bool is_same = buffer && buffer->handle == binding->place.handle;
    MO_USE(memory, is_same ? MO_QUERIES : MO_REBINDS, NULL);
    MO_TRY(mo_memory_require_rebindable(memory));
    MO_TRY(mo_memory_require_unattached(memory));
    if (is_same)
        MO_TRY(mo_memory_require_no_offset(memory));
    return mo_memory_bind_user_buffer(memory, buffer, flags);
}

static mo_status_t check_detachable(const mo_memory_t *memory) {
    const mo_binding_t *binding = &memory->binding;
    MO_TRY(mo_memory_require_buffer(memory));
    MO_TRY(mo_memory_require_rebindable(memory));
    MO_TRY(mo_memory_require_unattached(memory));
    if (mo_object_is_shared(memory))
        return mo_refuse_shared(memory);
    MO_TRY(mo_memory_require_no_offset(memory));
    /* The buffer's next owner could not tell that it is read-only, and would write the padding. */
    if (binding->read_only && binding->is_part)
        return MO_FAIL(MO_NOT_WRITABLE, "%s is read-only, which a mo_buffer_t cannot say",
                       MO_TEXT_OF(memory->desc));
    return MO_OK;
}

/* Turns the last reference to `storage` into a buffer for the user. */
static mo_buffer_t take_buffer(mo_storage_t *storage, const mo_binding_t *binding, size_t size) {
    void *handle = binding->place.handle;
    const mo_range_t tensor = mo_range_of(storage->device, handle, size);
    mo_buffer_t buffer = {handle, binding->capacity, NULL, NULL};
    mo_adoption_t part;
    mo_claim_drop(&storage->claim);
    if (mo_storage_ownership(storage) == MO_OWNERSHIP_ADOPTED && handle == storage->buffer.handle) {
        buffer = storage->buffer;
        mo_storage_discard(storage);
        return buffer;
    }
    if (mo_storage_ownership(storage) == MO_OWNERSHIP_BORROWED) {
        const bool adopted = mo_adoptions_find(&storage->adoptions, tensor, &part);
        const bool as_it_came =
            adopted && handle == part.buffer.handle && mo_range_holds(part.bytes, tensor);
        if (as_it_came)
            mo_adoptions_take(&storage->adoptions, tensor, &buffer);
        else if (!adopted && mo_adoptions_any(&storage->adoptions))
            buffer.capacity = size; /* The bytes past the tensor may be about to be released. */
        if (as_it_came || !adopted) {
            mo_storage_release(storage);
            return buffer;
        }
    }
    /* Only the storage knows how to free the buffer, so the buffer keeps the storage alive. */
    return (mo_buffer_t){handle, binding->capacity, mo_storage_release_callback, storage};
}

mo_status_t mo_memory_detach(mo_memory_t *memory, mo_buffer_t *out) {
    MO_REQUIRE(out);
    *out = (mo_buffer_t){0};
    MO_USE(memory, MO_REBINDS, NULL);
    MO_TRY(check_detachable(memory));
    const mo_binding_t old = memory->binding;
    mo_storage_retain(old.storage);
    mo_memory_rebind(memory, memory->desc, &(mo_binding_t){.place.device = old.place.device});
    *out = take_buffer(old.storage, &old, memory->desc->size);
    return MO_OK;
}
