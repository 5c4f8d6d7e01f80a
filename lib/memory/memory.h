/* The steps that make and rebind an object, for the calls that hand one out. */
#ifndef MO_MEMORY_MEMORY_H
#define MO_MEMORY_MEMORY_H

#include "base/error.h"
#include "base/lock.h"
#include "fill/fill.h"
#include "memory/object.h"

enum { MO_NEW_BUFFER_FLAGS = MO_TRUST_PADDING | MO_ZERO_DATA };

/* The library's own flag for a new buffer, most of which is room that may never be used. */
enum { MO_MOSTLY_ROOM = 1 << 30 };

/* Tells the checker of a use, if the object is watched. `memory` may be NULL. */
static inline mo_status_t mo_use_for(const mo_memory_t *memory, mo_use_t use, mo_stream_t *stream,
                                     const void *caller) {
    return memory && MO_UNLIKELY(memory->record) ? mo_watch_use(memory, use, stream, caller)
                                                 : MO_OK;
}

MO_COLD mo_status_t mo_refuse_scaled(const mo_memory_t *memory);

/* `memory` may be NULL. */
static inline mo_status_t mo_memory_require_unscaled(const mo_memory_t *memory) {
    return memory && MO_UNLIKELY(memory->is_scaled) ? mo_refuse_scaled(memory) : MO_OK;
}

/* Every public call that takes an object and returns a status starts with one of these two. The
 * second refuses a scaled object, so that a call handles scales only where it says so. */
#define MO_USE_MAYBE_SCALED(memory, use, stream)                                                   \
    do {                                                                                           \
        MO_REQUIRE(memory);                                                                        \
        MO_TRY(mo_use_for(memory, use, stream, MO_CALLER));                                        \
    } while (0)

#define MO_USE(memory, use, stream)                                                                \
    do {                                                                                           \
        MO_USE_MAYBE_SCALED(memory, use, stream);                                                  \
        MO_TRY(mo_memory_require_unscaled(memory));                                                \
    } while (0)

/* A call that returns no status starts with this instead, which is false for a NULL object. */
#define MO_IS_THERE(memory, use)                                                                   \
    ((memory) && (MO_LIKELY(!(memory)->record) ||                                                  \
                  (mo_watch_use_without_status(memory, use, MO_CALLER), true)))

static inline bool mo_is_checked(const mo_memory_t *memory) {
    return MO_UNLIKELY(memory->record) && mo_watch_is_checked(memory);
}

/* Makes an object that has no buffer yet. */
mo_status_t mo_memory_new(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                          const void *caller);

/* Does the same without taking a reference to `desc`, which the caller keeps alive. */
mo_status_t mo_memory_new_with_lent_desc(mo_memory_t **out, const mo_desc_t *desc,
                                         mo_device_t *device, const void *caller);

/* Does the work of mo_memory_wrap for a call that has checked `out` and `desc`. */
mo_status_t mo_memory_wrap_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                               const mo_buffer_t *buffer, unsigned flags, const void *caller);

/* Says what keeps some bytes alive: a `release` callback with its `context`, or else a storage that
 * the new object shares. */
typedef struct {
    void (*release)(void *handle, void *context);
    void *context;
    mo_storage_t *storage;
    bool is_ours; /* The library made the bytes, so they count as owned and not as adopted. */
} mo_owner_t;

/* Makes an object for the tensor at `place`. The bytes may have other owners that count their own
 * references, so tracking does not claim them. On success the object takes over the reference in
 * `*desc`, and `*desc` is cleared. */
mo_status_t mo_memory_adopt_place(mo_memory_t **out, mo_desc_t **desc, const mo_place_t *place,
                                  const mo_owner_t *owner, unsigned flags, const void *caller);

/* Ends a call that made `*out`: on failure the object is released and `*out` cleared. */
static inline mo_status_t mo_memory_keep_if_ok(mo_memory_t **out, mo_status_t status) {
    if (status != MO_OK) {
        mo_memory_release(*out);
        *out = NULL;
    }
    return status;
}

/* Installs a binding, taking over its reference to the storage, and then drops the old storage. */
void mo_memory_rebind(mo_memory_t *memory, const mo_desc_t *desc, const mo_binding_t *binding);

/* Gives `memory` a descriptor and the buffer of `other`, which may be the same object. */
void mo_memory_share_binding(mo_memory_t *memory, const mo_desc_t *desc, const mo_memory_t *other);

/* Gives the object an annex, if it has none yet. */
mo_status_t mo_memory_add_annex(mo_memory_t *memory);

/* Records the room of `memory`, which first takes the descriptor and buffer of `other` if that is
 * another object. A record of any room needs an annex. */
void mo_memory_take_room(mo_memory_t *memory, const mo_memory_t *other,
                         const mo_growth_record_t *room);

/* Does what mo_memory_rebind does, but inline for the commonest case: a new object's first
 * buffer. */
static inline void mo_memory_bind(mo_memory_t *memory, const mo_desc_t *desc,
                                  mo_binding_t binding) {
    if (memory->binding.storage || memory->record || desc != memory->desc) {
        mo_memory_rebind(memory, desc, (mo_binding_t[]){binding});
        return;
    }
    /* Copying the struct whole would go by way of the stack, and stall on its small fields. */
    mo_binding_t *own = &memory->binding;
    own->storage = binding.storage;
    own->place.handle = binding.place.handle;
    own->place.offset = binding.place.offset;
    own->capacity = binding.capacity;
    own->read_only = binding.read_only;
    own->any_address = binding.any_address;
    own->is_part = binding.is_part;
    own->trusted = binding.trusted;
    own->has_own_room = binding.has_own_room;
}

/* Makes another object on the parent's storage, which starts `offset` bytes further in. */
mo_status_t mo_memory_new_view(mo_memory_t **out, const mo_memory_t *parent, const mo_desc_t *desc,
                               size_t offset, const void *caller);

/* These setters are for an object that has not been handed to the user yet, or that the calling
 * function has to itself. */
void mo_memory_set_own_room(mo_memory_t *memory, size_t capacity);
void mo_memory_set_trusted(mo_memory_t *memory, bool trusted);
void mo_memory_mark_as_mapping(mo_memory_t *memory, mo_mapping_t mapping, bool read_only);

/* Records that a new object maps a file which others may share, and takes over `annex`. The caller
 * creates the annex before anything is written to the file, and frees it if it makes no object. */
mo_status_t mo_annex_create(mo_annex_t **out);
void mo_memory_mark_as_shared_file(mo_memory_t *memory, mo_annex_t *annex);

static inline bool mo_object_is_shared(const mo_memory_t *memory) {
    return memory->binding.storage && !mo_refcount_is_sole(&memory->binding.storage->references);
}

mo_status_t mo_memory_require_buffer(const mo_memory_t *memory);
mo_status_t mo_memory_require_writable(const mo_memory_t *memory);
mo_status_t mo_memory_require_rebindable(const mo_memory_t *memory);
mo_status_t mo_memory_require_unattached(const mo_memory_t *memory);

/* Calls mo_stream_submit for work on a few objects, whose storages the stream then holds. */
mo_status_t mo_memory_submit_all(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                                 const mo_memory_t *const *objects, int count);

static inline mo_status_t mo_memory_submit(mo_stream_t *stream, mo_device_t *device,
                                           mo_status_t status, const mo_memory_t *first,
                                           const mo_memory_t *second) {
    return mo_memory_submit_all(stream, device, status, (const mo_memory_t *[]){first, second}, 2);
}

/* The next three calls make an object on a buffer that the library allocates. The caller has
 * checked the flags. */

mo_status_t mo_memory_create_for(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                 unsigned flags, const void *caller);

/* The padding is not written. Unless `alignment` divides a cache line, the object is a view into a
 * larger one. */
mo_status_t mo_memory_create_aligned(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                     size_t alignment, const void *caller);

/* Makes an object on a pool's buffer, which is released even if the call fails. The pool's record
 * of the buffer holds a reference to `desc`. If `guarded` is set, the buffer has room for
 * MO_GUARD_BYTES before it and past its capacity. */
mo_status_t mo_memory_create_recycled(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                                      const mo_buffer_t *recycled, bool guarded, unsigned flags,
                                      const void *caller);

/* Padding. */

/* Writes the padding and, unless `element` is NULL, fills the data with it. A stream holds the
 * storage until the work is done. */
mo_status_t mo_memory_write_pattern(mo_memory_t *memory, const uint8_t *element,
                                    mo_stream_t *stream);

/* Writes the padding of each component that has any and is writable. */
mo_status_t mo_memory_pad_components(mo_memory_t *memory, mo_stream_t *stream);

static inline mo_status_t mo_check_user_buffer_flags(unsigned flags) {
    if (MO_LIKELY(flags <= MO_TRUST_PADDING))
        return MO_OK;
    MO_TRY(mo_check_flags(flags,
                          MO_NEW_BUFFER_FLAGS | MO_VERIFY_PADDING | MO_READ_ONLY | MO_UNALIGNED));
    if ((flags & MO_TRUST_PADDING) && (flags & MO_VERIFY_PADDING))
        return MO_INVALID("MO_TRUST_PADDING and MO_VERIFY_PADDING exclude each other");
    return MO_OK;
}

mo_status_t mo_apply_padding_flags(const mo_place_t *place, const mo_desc_t *desc, unsigned flags);

/* Pads a user's buffer as the flags say, and leaves the gaps between strides alone. */
static inline mo_status_t mo_prepare_user_buffer(mo_place_t place, const mo_desc_t *desc,
                                                 unsigned flags) {
    if (!desc->padding_size && !(flags & MO_ZERO_DATA))
        return MO_OK;
    return mo_apply_padding_flags((mo_place_t[]){place}, desc, flags);
}

/* Pads a buffer of the library's. Even the gaps are ours, so MO_ZERO_DATA clears it in one run. */
static inline mo_status_t mo_prepare_new_buffer(mo_place_t place, const mo_desc_t *desc,
                                                unsigned flags) {
    if (flags & MO_ZERO_DATA)
        MO_TRY(mo_clear((mo_place_t[]){place}, desc->size));
    if (!desc->padding_size || (flags & MO_TRUST_PADDING))
        return MO_OK;
    return mo_write_padding((mo_place_t[]){place}, desc);
}

/* Binding an object to a user's buffer. */

/* Fails unless the buffer at `place` is large enough and aligned for the tensor. */
mo_status_t mo_check_user_buffer(const mo_desc_t *desc, const mo_place_t *place, size_t capacity,
                                 unsigned flags);

/* Checks the flags and the buffer, pads the buffer and binds it. NULL leaves the object without
 * one. */
mo_status_t mo_memory_bind_user_buffer(mo_memory_t *memory, const mo_buffer_t *buffer,
                                       unsigned flags);

/* Refuses an object that lies past the start of a handle that is no pointer. */
mo_status_t mo_memory_require_no_offset(const mo_memory_t *memory);

#endif
