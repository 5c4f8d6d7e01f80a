/* Making objects, on a buffer that the library allocates or on bytes that exist already. */
#include "base/checked.h"
#include "base/sanitizer.h"
#include "device/allocate.h"
#include "memory/memory.h"

/* Pads a new storage for `desc` and binds it. The call takes the reference even if it fails. The
 * buffer comes as arguments, because reading back what was just stored would stall. */
MO_INLINE mo_status_t bind_owned(mo_memory_t *memory, const mo_desc_t *desc, mo_storage_t *storage,
                                 void *handle, size_t capacity, unsigned flags) {
    atomic_init(&storage->ownership, MO_OWNERSHIP_OWNED);
    const mo_place_t place = {memory->binding.place.device, handle, 0};
    mo_status_t status = mo_is_checked(memory) && !(flags & (MO_ZERO_DATA | MO_MOSTLY_ROOM))
                             ? mo_write_nans((mo_place_t[]){place}, desc)
                             : MO_OK;
    if (status == MO_OK)
        status = mo_prepare_new_buffer(place, desc, flags);
    if (status == MO_OK)
        status = mo_tracking_claim(&storage->claim, memory, handle, desc);
    if (status != MO_OK) {
        mo_storage_release(storage);
        return status;
    }
    mo_memory_bind(memory, desc,
                   (mo_binding_t){storage, place, capacity, .trusted = flags & MO_TRUST_PADDING});
    return MO_OK;
}

static void add_guard(mo_storage_t *storage) {
    storage->guarded = true;
    mo_write_guard(&storage->buffer);
}

static mo_status_t allocate_for(mo_memory_t *memory, const mo_desc_t *desc, unsigned flags) {
    mo_device_t *device = memory->binding.place.device;
    mo_storage_t *storage = NULL;
    MO_TRY(mo_storage_create(&storage, &memory->embedded, device));
    const size_t capacity = mo_align_up(desc->size, MO_BUFFER_ALIGNMENT),
                 guard = desc->size && mo_guards_buffers(device) ? MO_GUARD_BYTES : 0;
    mo_status_t status = MO_OK;
    if (flags & MO_MOSTLY_ROOM && device == &mo_cpu_device &&
        (storage->buffer.handle = mo_os_allocate_sparse(capacity + 2 * guard))) {
        storage->buffer.handle = (uint8_t *)storage->buffer.handle + guard;
        mo_device_count_allocated(device, capacity);
        flags &= ~(unsigned)MO_ZERO_DATA; /* It is zeros already, and writing would use it all. */
    } else {
        status = mo_device_allocate_guarded(device, capacity, guard, &storage->buffer.handle);
    }
    if (status != MO_OK) {
        mo_storage_discard(storage);
        return status;
    }
    storage->buffer.capacity = capacity;
    if (guard)
        add_guard(storage);
    return bind_owned(memory, desc, storage, storage->buffer.handle, capacity, flags);
}

/* A small buffer on the CPU follows its object in one allocation, which saves a fifth of the time.
 * If the object moves to another buffer, so few bytes can wait until it goes. */
enum { MOST_BYTES_WITHIN = 16 << 10 };

MO_INLINE mo_status_t create_with_buffer_within(mo_memory_t **out, const mo_desc_t *desc,
                                                unsigned flags) {
    const size_t capacity = mo_align_up(desc->size, MO_BUFFER_ALIGNMENT);
    mo_memory_t *memory = malloc(sizeof *memory + MO_BUFFER_ALIGNMENT + capacity);
    if (!memory)
        return MO_FAIL(MO_OUT_OF_MEMORY, "cpu cannot allocate %zu bytes", capacity);
    mo_object_init(memory, desc, false, &mo_cpu_device);
    mo_storage_t *storage = mo_storage_init(&memory->embedded, true, &mo_cpu_device);
    uint8_t *buffer = (uint8_t *)(memory + 1);
    buffer += -(uintptr_t)buffer % MO_BUFFER_ALIGNMENT;
    storage->has_buffer_within = true;
    storage->buffer.handle = buffer;
    storage->buffer.capacity = capacity;
    mo_device_count_allocated(&mo_cpu_device, capacity);
    *out = memory;
    return mo_memory_keep_if_ok(out, bind_owned(memory, desc, storage, buffer, capacity, flags));
}

mo_status_t mo_memory_create_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                 unsigned flags, const void *caller) {
    /* The checker and the sanitizers need a buffer of its own, to see a write past either end. */
    if (mo_device_or_cpu(device) == &mo_cpu_device && desc->size &&
        desc->size <= MOST_BYTES_WITHIN && !mo_modes_on() && !mo_sanitizer_present())
        return create_with_buffer_within(out, desc, flags);
    MO_TRY(mo_memory_new(out, desc, device, caller));
    return mo_memory_keep_if_ok(out, allocate_for(*out, desc, flags));
}

mo_status_t mo_memory_create_aligned(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                     size_t alignment, const void *caller) {
    if (MO_BUFFER_ALIGNMENT % alignment == 0 || desc->size == 0)
        return mo_memory_create_for(out, desc, device, MO_TRUST_PADDING, caller);
    mo_desc_t *bytes = NULL;
    mo_memory_t *room = NULL;
    MO_TRY(mo_desc_of_bytes(&bytes, (uint64_t)desc->size + alignment));
    mo_status_t status = mo_memory_create_for(&room, bytes, device, MO_TRUST_PADDING, NULL);
    if (status == MO_OK)
        status = mo_memory_new_view(
            out, room, desc,
            (alignment - mo_place_address(&room->binding.place) % alignment) % alignment, caller);
    mo_memory_release(room);
    mo_desc_release(bytes);
    return status;
}

mo_status_t mo_memory_create_recycled(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                      const mo_buffer_t *recycled, bool guarded, unsigned flags,
                                      const void *caller) {
    mo_status_t status = mo_memory_new_with_lent_desc(out, desc, device, caller);
    if (status != MO_OK) {
        recycled->release(recycled->handle, recycled->context);
        return status;
    }
    mo_storage_t *storage = mo_storage_init(&(*out)->embedded, true, device);
    storage->buffer = *recycled;
    if (guarded)
        add_guard(storage);
    return mo_memory_keep_if_ok(
        out, bind_owned(*out, desc, storage, recycled->handle, recycled->capacity, flags));
}

mo_status_t mo_memory_create(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                             unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    return mo_memory_create_for(out, desc, device, flags, MO_CALLER);
}

mo_status_t mo_memory_allocate(mo_memory_t *memory, unsigned flags) {
    MO_USE(memory, MO_REBINDS, NULL);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    MO_TRY(mo_memory_require_rebindable(memory));
    MO_TRY(mo_memory_require_unattached(memory));
    return allocate_for(memory, memory->desc, flags);
}

mo_status_t mo_memory_resize(mo_memory_t *memory, const mo_desc_t *desc, unsigned flags) {
    MO_USE(memory, MO_REBINDS, NULL);
    MO_REQUIRE(desc);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    MO_TRY(mo_memory_require_rebindable(memory));
    MO_TRY(mo_memory_require_unattached(memory));
    mo_binding_t binding = memory->binding;
    /* In a user's buffer, the gaps between strides are someone else's. */
    const bool has_gaps = !memory->desc->dense || memory->desc->shape.keeps_spare;
    const bool all_its_own =
        !binding.is_part && (!has_gaps || mo_object_ownership(memory) == MO_OWNERSHIP_OWNED);
    bool aligned = !(mo_place_address(&binding.place) & desc->alignment_mask);
    if (!binding.storage || binding.capacity < desc->size || binding.read_only || !aligned ||
        !all_its_own || mo_object_is_shared(memory))
        return allocate_for(memory, desc, flags);
    MO_TRY(mo_prepare_new_buffer(binding.place, desc, flags));
    mo_memory_share_binding(memory, desc, memory);
    mo_object_forget_room(memory);
    mo_memory_set_trusted(memory, flags & MO_TRUST_PADDING);
    return MO_OK;
}

mo_status_t mo_memory_wrap_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                               const mo_buffer_t *buffer, unsigned flags, const void *caller) {
    MO_TRY(mo_memory_new(out, desc, device, caller));
    return mo_memory_keep_if_ok(out, mo_memory_bind_user_buffer(*out, buffer, flags));
}

mo_status_t mo_memory_wrap(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                           const mo_buffer_t *buffer, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(desc);
    return mo_memory_wrap_for(out, desc, device, buffer, flags, MO_CALLER);
}

mo_status_t mo_memory_adopt_place(mo_memory_t **out, mo_desc_t **desc, const mo_place_t *place,
                                  const mo_owner_t *owner, unsigned flags, const void *caller) {
    const size_t size = (*desc)->size;
    const bool read_only = flags & MO_READ_ONLY;
    MO_TRY(mo_check_user_buffer_flags(flags));
    MO_TRY(mo_check_user_buffer(*desc, place, size, flags));
    MO_TRY(mo_memory_new_with_lent_desc(out, *desc, place->device, caller));
    MO_TRY(mo_memory_keep_if_ok(out, mo_prepare_user_buffer(*place, *desc, flags)));
    mo_memory_t *memory = *out;
    memory->desc_is_lent = false;
    *desc = NULL;
    mo_storage_t *storage = NULL;
    if (owner->storage) {
        storage = mo_storage_retain(owner->storage);
    } else {
        storage = mo_storage_init(&memory->embedded, true, place->device);
        storage->buffer =
            (mo_buffer_t){place->handle, place->offset + size, owner->release, owner->context};
        storage->read_only = read_only;
        atomic_init(&storage->ownership,
                    owner->is_ours ? MO_OWNERSHIP_OWNED : MO_OWNERSHIP_ADOPTED);
    }
    mo_memory_bind(memory, memory->desc,
                   (mo_binding_t){storage, *place, size, read_only, flags & MO_UNALIGNED, true,
                                  .trusted = flags & MO_TRUST_PADDING});
    return MO_OK;
}
