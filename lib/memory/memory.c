/* The memory object's lifetime and its properties. */
#include "memory/memory.h"

#include "base/error.h"
#include "base/os.h"
#include "device/stream.h"

#include <stdlib.h>

static MO_NOINLINE mo_status_t start_watching(mo_memory_t **out, unsigned modes,
                                              const void *caller) {
    (*out)->record = mo_watch_new(*out, modes, caller);
    return mo_memory_keep_if_ok(out,
                                (*out)->record ? MO_OK : MO_NO_MEMORY_FOR("a tracking record"));
}

/* Takes the lock before a change to what another thread's listing reads. If the object is watched,
 * the caller then drops the lock, itself or through one of the mo_watch_end_* hooks. */
static inline void begin_change(const mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->record))
        mo_lock(MO_LOCK_TRACKING);
}

static inline mo_status_t create(mo_memory_t **out, const mo_desc_t *desc, bool lent,
                                 mo_device_t *device, const void *caller) {
    mo_memory_t *memory = malloc(sizeof *memory);
    if (!memory)
        return MO_NO_MEMORY_FOR("a memory object");
    mo_object_init(memory, desc, lent, device);
    *out = memory;
    const unsigned modes = mo_modes_on();
    return MO_UNLIKELY(modes) && caller ? start_watching(out, modes, caller) : MO_OK;
}

mo_status_t mo_memory_new(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device,
                          const void *caller) {
    return create(out, desc, false, device, caller);
}

mo_status_t mo_memory_new_with_lent_desc(mo_memory_t **out, const mo_desc_t *desc,
                                         mo_device_t *device, const void *caller) {
    return create(out, desc, true, device, caller);
}

static bool is_same_buffer(const mo_binding_t *a, const mo_binding_t *b) {
    return a->storage == b->storage && a->place.handle == b->place.handle &&
           a->capacity == b->capacity;
}

void mo_memory_rebind(mo_memory_t *memory, const mo_desc_t *desc, const mo_binding_t *binding) {
    MO_ASSERT(binding->place.device == memory->binding.place.device);
    MO_ASSERT(!binding->storage || binding->capacity >= desc->size);
    if (memory->desc_is_lent)
        mo_desc_retain(memory->desc);
    memory->desc_is_lent = false;
    mo_storage_t *old_storage = memory->binding.storage;
    mo_desc_t *old_desc = desc == memory->desc ? NULL : memory->desc;
    if (MO_UNLIKELY(memory->has_annex) && !is_same_buffer(binding, &memory->binding))
        mo_object_forget_room(memory);
    begin_change(memory);
    if (old_desc)
        memory->desc = mo_desc_retain(desc);
    memory->binding = *binding;
    if (MO_UNLIKELY(memory->record))
        mo_watch_end_rebinding(memory);
    if (old_desc)
        mo_desc_release(old_desc);
    /* This comes last, because the storage's callback may use or release this object. */
    mo_storage_release(old_storage);
}

void mo_memory_share_binding(mo_memory_t *memory, const mo_desc_t *desc, const mo_memory_t *other) {
    const mo_binding_t binding = other->binding;
    mo_storage_retain(binding.storage);
    mo_memory_rebind(memory, desc, &binding);
}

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

mo_status_t mo_annex_create(mo_annex_t **out) {
    *out = calloc(1, sizeof **out);
    return *out ? MO_OK : MO_NO_MEMORY_FOR("the record of an object's room");
}

static void attach_annex(mo_memory_t *memory, mo_annex_t *annex) {
    MO_ASSERT(!memory->has_annex);
    annex->label = memory->label;
    begin_change(memory);
    memory->annex = annex;
    memory->has_annex = true;
    if (memory->record)
        mo_unlock(MO_LOCK_TRACKING);
}

static char **label_slot(mo_memory_t *memory) {
    return memory->has_annex ? &memory->annex->label : &memory->label;
}

mo_status_t mo_memory_add_annex(mo_memory_t *memory) {
    mo_annex_t *annex = NULL;
    if (memory->has_annex)
        return MO_OK;
    MO_TRY(mo_annex_create(&annex));
    attach_annex(memory, annex);
    return MO_OK;
}

void mo_memory_take_room(mo_memory_t *memory, const mo_memory_t *other,
                         const mo_growth_record_t *room) {
    MO_ASSERT(memory->has_annex || room->kind == MO_NO_ROOM_RECORDED);
    mo_storage_t *old_storage = mo_storage_retain(memory->binding.storage);
    if (other != memory)
        mo_memory_share_binding(memory, other->desc, other);
    if (memory->has_annex)
        memory->annex->room = *room;
    /* This comes last, because the storage's callback may use or release this object. */
    mo_storage_release(old_storage);
}

void mo_memory_mark_as_shared_file(mo_memory_t *memory, mo_annex_t *annex) {
    const mo_desc_t *desc = memory->desc;
    const mo_shape_t *shape = &desc->shape;
    attach_annex(memory, annex);
    /* Under a negative stride, other dims would put the elements in other places. */
    if (desc->size == 0 || desc->overlaps || desc->origin)
        return;
    annex->room.kind = MO_ROOM_IN_FILE;
    annex->room.has_foreign_gaps = !desc->dense || shape->keeps_spare;
    for (int d = 0; d < shape->rank; d++)
        annex->room.dims[d] = desc->padded[d] - shape->before[d] - shape->after[d];
}

void mo_memory_set_own_room(mo_memory_t *memory, size_t capacity) {
    MO_ASSERT(memory->desc->size <= capacity && capacity <= memory->binding.capacity);
    memory->binding.capacity = capacity;
    memory->binding.has_own_room = true;
}

void mo_memory_set_trusted(mo_memory_t *memory, bool trusted) {
    memory->binding.trusted = trusted;
    if (memory->record)
        mo_watch_trust(memory);
}

void mo_memory_mark_as_mapping(mo_memory_t *memory, mo_mapping_t mapping, bool read_only) {
    memory->mapping = mapping;
    memory->binding.read_only |= read_only;
}

mo_memory_t *mo_memory_retain(mo_memory_t *memory) {
    if (MO_IS_THERE(memory, MO_QUERIES) && !(memory->record && mo_watch_is_released(memory)))
        mo_refcount_add(&memory->references);
    return memory;
}

/* The checker remembers thousands of released objects, so their labels must stay short. The cut
 * leaves room for a last multi-byte character of what a report shows. */
static char *shorten(char *label) {
    enum { KEPT = MO_SHOWN_LABEL_BYTES + 4 };
    char *shorter = label && strlen(label) > KEPT ? realloc(label, KEPT + 1) : NULL;
    if (shorter)
        shorter[KEPT] = '\0';
    return shorter ? shorter : label;
}

static MO_NOINLINE void release_components(mo_memory_t *memory) {
    memory->is_scaled = false;
    for (int k = MO_COMPONENT_SCALES; k < MO_COMPONENTS; k++)
        mo_memory_release(memory->annex->scaled.components[k]);
}

/* The object lets go of its buffer, and keeps its label and descriptor for later reports. */
static MO_NOINLINE void release_watched(mo_memory_t *memory, const void *caller) {
    const mo_binding_t binding = memory->binding;
    mo_refcount_init(&memory->references); /* A second release must come here too. */
    if (!mo_watch_release(memory, caller))
        return;
    if (memory->desc_is_lent)
        mo_desc_retain(memory->desc);
    begin_change(memory);
    memory->binding = (mo_binding_t){.place.device = &mo_cpu_device};
    *label_slot(memory) = shorten(*label_slot(memory));
    mo_watch_end_release(memory, caller);
    mo_device_drop(binding.place.device);
    mo_storage_release(binding.storage);
}

void mo_memory_release(mo_memory_t *memory) {
    if (!memory || !mo_refcount_drop(&memory->references))
        return;
    if (MO_UNLIKELY(memory->is_scaled))
        release_components(memory);
    if (MO_UNLIKELY(memory->record)) {
        release_watched(memory, MO_CALLER);
        return;
    }
    mo_object_free_label_and_annex(memory);
    if (!memory->desc_is_lent)
        mo_desc_release(memory->desc);
    mo_device_drop(memory->binding.place.device);
    mo_storage_t *storage = memory->binding.storage;
    if (storage == &memory->embedded && mo_refcount_is_sole(&storage->references)) {
        /* The object and its embedded storage go together, so no other thread can race this
         * store. */
        atomic_init(&storage->shares_allocation, false);
        mo_storage_destroy(storage);
        return;
    }
    mo_storage_leave_allocation(&memory->embedded);
    mo_storage_release(storage);
}

mo_status_t mo_memory_require_buffer(const mo_memory_t *memory) {
    if (!memory->binding.storage)
        return MO_INVALID("the object %s has no buffer", MO_TEXT_OF(memory->desc));
    return MO_OK;
}

mo_status_t mo_memory_require_writable(const mo_memory_t *memory) {
    MO_TRY(mo_memory_require_buffer(memory));
    if (memory->binding.read_only)
        return MO_FAIL(MO_NOT_WRITABLE, "the object %s is read-only", MO_TEXT_OF(memory->desc));
    return MO_OK;
}

mo_status_t mo_memory_require_rebindable(const mo_memory_t *memory) {
    if (memory->mapping)
        return MO_FAIL(MO_IN_USE, "the object %s is a mapping, so it keeps its buffer",
                       MO_TEXT_OF(memory->desc));
    return MO_OK;
}

mo_status_t mo_memory_require_unattached(const mo_memory_t *memory) {
    if (memory->is_attached)
        return MO_FAIL(MO_IN_USE,
                       "the object %s belongs to a scaled object, and changes only with it",
                       MO_TEXT_OF(memory->desc));
    return MO_OK;
}

mo_status_t mo_refuse_scaled(const mo_memory_t *memory) {
    return MO_FAIL(
        MO_UNSUPPORTED,
        "%s is a scaled object, which this call does not take; mo_reorder gives its values, "
        "mo_memory_view_codes its codes, and mo_memory_get_quant its scales",
        MO_TEXT_OF(memory->desc));
}

mo_status_t mo_memory_submit_all(mo_stream_t *stream, mo_device_t *device, mo_status_t status,
                                 const mo_memory_t *const *objects, int count) {
    mo_held_t held[MO_MOST_HELD_AT_ONCE];
    MO_ASSERT(count <= MO_MOST_HELD_AT_ONCE);
    for (int i = 0; i < count; i++) {
        mo_storage_t *storage = mo_storage_retain(objects[i]->binding.storage);
        const bool borrowed = mo_storage_ownership(storage) == MO_OWNERSHIP_BORROWED;
        held[i] = (mo_held_t){{NULL, 0, mo_storage_release_callback, storage},
                              .references = &storage->references};
        if (MO_UNLIKELY(objects[i]->record))
            held[i].reference = mo_watch_queued_work(objects[i]);
        held[i].reference.capacity = borrowed ? 0 : storage->buffer.capacity;
    }
    return mo_stream_submit(stream, device, status, held, count);
}

size_t mo_memory_byte_offset(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? memory->binding.place.offset : 0;
}

void *mo_memory_get_data_handle(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_TOUCHES) ? memory->binding.place.handle : NULL;
}

const mo_desc_t *mo_memory_desc(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? memory->desc : NULL;
}

mo_device_t *mo_memory_device(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? memory->binding.place.device : NULL;
}

mo_ownership_t mo_memory_ownership(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? mo_object_ownership(memory) : MO_OWNERSHIP_NONE;
}

bool mo_memory_is_shared(const mo_memory_t *memory) {
    bool shared = false;
    for (int k = 0; k < MO_COMPONENTS && MO_IS_THERE(memory, MO_QUERIES); k++)
        shared |= mo_component(memory, k) && mo_object_is_shared(mo_component(memory, k));
    return shared;
}

bool mo_memory_is_read_only(const mo_memory_t *memory) {
    bool read_only = false;
    for (int k = 0; k < MO_COMPONENTS && MO_IS_THERE(memory, MO_QUERIES); k++)
        read_only |=
            mo_component_is_computed(memory, k) && mo_component(memory, k)->binding.read_only;
    return read_only;
}

size_t mo_memory_capacity(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? memory->binding.capacity : 0;
}

size_t mo_memory_alignment(const mo_memory_t *memory) {
    if (!MO_IS_THERE(memory, MO_QUERIES) || !memory->binding.place.handle)
        return 0;
    const mo_place_t *place = &memory->binding.place;
    const uintptr_t address =
        mo_place_address(place) |
        (mo_device_has_pointers(place->device) ? 0 : place->device->alignment);
    return address & -address;
}

static void advise(const mo_memory_t *memory, mo_advice_t advice) {
    mo_file_bytes_t bytes;
    if (!mo_device_is_host(memory->binding.place.device) || !memory->desc->size)
        return;
    const bool is_in_file = mo_file_bytes_of(memory, &bytes) && !bytes.is_private;
    mo_os_advise(memory->binding.place.handle, memory->desc->size,
                 advice == MO_WILL_NEED ? MO_PAGES_WANTED
                 : is_in_file           ? MO_PAGES_IDLE_IN_FILE
                                        : MO_PAGES_IDLE);
}

mo_status_t mo_memory_advise(const mo_memory_t *memory, mo_advice_t advice) {
    MO_USE_MAYBE_SCALED(memory, MO_QUERIES, NULL);
    if (advice != MO_WILL_NEED && advice != MO_NOT_NEEDED_NOW)
        return MO_INVALID("%d is neither MO_WILL_NEED nor MO_NOT_NEEDED_NOW", (int)advice);
    MO_TRY(mo_memory_require_buffer(memory));
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (mo_component(memory, k))
            advise(mo_component(memory, k), advice);
    return MO_OK;
}

mo_status_t mo_memory_set_label(mo_memory_t *memory, const char *label) {
    MO_USE_MAYBE_SCALED(memory, MO_QUERIES, NULL);
    char *copy = NULL, *old = *label_slot(memory);
    if (label && !(copy = mo_os_copy_text(label)))
        return MO_NO_MEMORY_FOR("a label");
    begin_change(memory);
    *label_slot(memory) = copy;
    if (memory->record)
        mo_watch_end_labelling(memory);
    free(old);
    return MO_OK;
}

const char *mo_memory_get_label(const mo_memory_t *memory) {
    return MO_IS_THERE(memory, MO_QUERIES) ? mo_object_label(memory) : NULL;
}
