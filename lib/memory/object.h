/* The memory object's fields. Any folder reads them, and only this one writes them. */
#ifndef MO_MEMORY_OBJECT_H
#define MO_MEMORY_OBJECT_H

#include "device/place.h"
#include "layout/desc.h"
#include "memory/storage.h"

#include <memobj/quant.h>

/* All that changes when an object gets another buffer. */
typedef struct {
    mo_storage_t *storage; /* The object holds a reference. NULL means that it has no buffer. */
    /* The place of the tensor's lowest byte. The object holds a reference to the device, which
     * never changes. */
    mo_place_t place;
    size_t capacity; /* The bytes that are usable from `place` on. */
    bool read_only;
    bool any_address; /* The buffer was bound with MO_UNALIGNED, which views inherit. */
    /* The bytes are a part of a parent, a file or the like, so they cannot be reused for another
     * descriptor. */
    bool is_part;
    /* The padding was taken on trust: the library has neither written nor verified it. */
    bool trusted;
    /* Though the bytes are a part, all of `capacity` is this object's to use, as in an arena's
     * item. */
    bool has_own_room;
} mo_binding_t;

/* What growth knows about an object's buffer and cannot tell from the strides. The record is
 * cleared when the object gets another buffer by any means but growth. */
typedef struct {
    enum {
        MO_NO_ROOM_RECORDED, /* `dims` is not set */
        MO_ROOM_RESERVED,    /* `dims` is what mo_memory_reserve has promised */
        MO_ROOM_IN_FILE      /* `dims` is the most that fits a mapping which others may share */
    } kind;
    uint16_t grown_dims; /* A bit is set for each dim whose growth has moved the object. */
    /* The file's bytes between and after the positions belong to someone else. */
    bool has_foreign_gaps;
    int64_t dims[MO_MAX_RANK];
} mo_growth_record_t;

/* A scaled object is the object of its codes, with up to three more objects attached. Those four
 * are its components. */
enum {
    MO_COMPONENT_CODES,
    MO_COMPONENT_SCALES,
    MO_COMPONENT_ZERO_POINTS,
    MO_COMPONENT_TENSOR_SCALE,
    MO_COMPONENTS
};

typedef struct {
    /* The first is the scaled object itself. It holds a reference to each other one that is not
     * NULL. */
    mo_memory_t *components[MO_COMPONENTS];
    int64_t group[MO_MAX_RANK]; /* A group may be larger than its dim, which may grow. */
    mo_scale_rule_t rule;
    unsigned flags; /* MO_SATURATE and MO_GIVEN_TENSOR_SCALE, as in mo_quant_t. */
} mo_scaled_t;

/* Few objects ever grow or have scales, so those records have an allocation of their own, which is
 * made on first need and stays for the object's life. The object has no bytes left for another
 * pointer, as it must take at most 256 bytes of heap, so the annex takes the label's place and
 * holds the label. */
typedef struct {
    char *label;
    mo_growth_record_t room;
    mo_scaled_t scaled; /* This is set only in a scaled object. */
} mo_annex_t;

typedef enum { MO_NOT_A_MAPPING, MO_MAPPED_IN_PLACE, MO_MAPPED_BY_COPY } mo_mapping_t;

/* A thread that rebinds or labels an object has the object to itself, so no lock guards the fields.
 * In a watched object, `desc`, `binding` and the label change under MO_LOCK_TRACKING, because
 * another thread may be listing them. */
struct mo_memory {
    /* This comes first, so that a storage which outlives the object can free the whole
     * allocation. */
    mo_storage_t embedded;
    /* Counts the user's references. Views and exports hold the storage instead. */
    mo_refcount_t references;
    mo_desc_t *desc; /* The object holds a reference, unless `desc_is_lent` is set. */
    /* A pool's buffer holds the descriptor, so that threads need not contend for its count. */
    bool desc_is_lent;
    bool has_annex; /* This says which member of the union below is in use. */
    bool is_scaled;
    /* The object is a scaled object's scales, zero points or tensor scale. Its dims and buffer
     * change only with that object's. */
    bool is_attached;
    mo_mapping_t mapping; /* Says how mo_memory_map made the object. A mapping is never rebound. */
    mo_binding_t binding;
    union {
        char *label; /* The object owns this copy, which is NULL if there is no label. */
        mo_annex_t *annex;
    };
    mo_record_t *record; /* This is lib/debug's, and is NULL unless the object is watched. */
};

/* With malloc's header and the alignment of the buffer, a larger object would pass 256 bytes. */
_Static_assert(sizeof(struct mo_memory) <= 168, "an object must stay small");

/* Sets up an object that has no buffer. */
static inline void mo_object_init(mo_memory_t *memory, const mo_desc_t *desc, bool lent,
                                  mo_device_t *device) {
    memory->desc = lent ? (mo_desc_t *)desc : mo_desc_retain(desc);
    memory->desc_is_lent = lent;
    memory->has_annex = memory->is_scaled = memory->is_attached = false;
    memory->mapping = MO_NOT_A_MAPPING;
    memory->binding = (mo_binding_t){.place.device = mo_device_hold(mo_device_or_cpu(device))};
    memory->label = NULL;
    memory->record = NULL;
    mo_refcount_init(&memory->references);
    atomic_init(&memory->embedded.shares_allocation, false);
}

/* Returns the object's growth record, which is an empty one if the object has no annex. */
static inline const mo_growth_record_t *mo_object_room(const mo_memory_t *memory) {
    static const mo_growth_record_t empty;
    return memory->has_annex ? &memory->annex->room : &empty;
}

static inline const mo_scaled_t *mo_object_scaled(const mo_memory_t *memory) {
    MO_ASSERT(memory->is_scaled);
    return &memory->annex->scaled;
}

/* Returns NULL for a component that the object lacks. An object without scales is its own codes. */
static inline mo_memory_t *mo_component(const mo_memory_t *memory, int which) {
    /* NOLINTNEXTLINE(*NullDereference): callers test the result, but never pass NULL */
    const bool is_scaled = memory->is_scaled;
    return which == MO_COMPONENT_CODES ? (mo_memory_t *)memory
           : is_scaled                 ? memory->annex->scaled.components[which]
                                       : NULL;
}

/* Whether quantising into the object writes this component. The tensor scale counts as computed
 * even though only a store to the whole object computes it. */
static inline bool mo_component_is_computed(const mo_memory_t *memory, int which) {
    if (which == MO_COMPONENT_CODES || !mo_component(memory, which))
        return which == MO_COMPONENT_CODES;
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    if (which == MO_COMPONENT_TENSOR_SCALE)
        return scaled->rule == MO_SCALES_NVFP4 && !(scaled->flags & MO_GIVEN_TENSOR_SCALE);
    return which == MO_COMPONENT_SCALES ? scaled->rule != MO_SCALES_GIVEN
                                        : scaled->rule == MO_SCALES_MINMAX;
}

/* Whether a copy may replace a component by another object's. */
static inline bool mo_component_is_replaceable(const mo_memory_t *memory, int which) {
    const mo_memory_t *component = mo_component(memory, which);
    return component && !component->binding.read_only && !component->desc->overlaps;
}

static inline void mo_object_forget_room(mo_memory_t *memory) {
    if (MO_UNLIKELY(memory->has_annex))
        memory->annex->room = (mo_growth_record_t){.kind = MO_NO_ROOM_RECORDED};
}

static inline const char *mo_object_label(const mo_memory_t *memory) {
    const char *label = memory->has_annex ? memory->annex->label : memory->label;
    return label ? label : "";
}

static inline void mo_object_free_label_and_annex(mo_memory_t *memory) {
    if (MO_LIKELY(!memory->label)) /* This one test covers both members of the union. */
        return;
    if (memory->has_annex) {
        free(memory->annex->label);
        free(memory->annex);
    } else {
        free(memory->label);
    }
}

/* Frees what mo_memory_release leaves of a watched object. */
static inline void mo_object_free_remains(mo_memory_t *memory) {
    mo_object_free_label_and_annex(memory);
    mo_desc_release(memory->desc);
    mo_storage_leave_allocation(&memory->embedded);
}

static inline mo_range_t mo_object_bytes(const mo_memory_t *memory) {
    return mo_range_of(memory->binding.place.device, memory->binding.place.handle,
                       memory->desc->size);
}

/* Returns the storage's ownership, unless the storage is borrowed and all of the object's bytes lie
 * in an adopted part of it. */
static inline mo_ownership_t mo_object_ownership(const mo_memory_t *memory) {
    mo_storage_t *storage = memory->binding.storage;
    mo_adoption_t part;
    if (storage && MO_UNLIKELY(mo_adoptions_any(&storage->adoptions)) &&
        mo_adoptions_find(&storage->adoptions, mo_object_bytes(memory), &part) &&
        mo_range_holds(part.bytes, mo_object_bytes(memory)))
        return MO_OWNERSHIP_ADOPTED;
    return mo_storage_ownership(storage);
}

static inline bool mo_object_has_own_room(const mo_memory_t *memory) {
    return !memory->binding.is_part || memory->binding.has_own_room;
}

/* Finds the object's own bytes in a file. Returns false if the object is not known to lie in
 * one. */
static inline bool mo_file_bytes_of(const mo_memory_t *memory, mo_file_bytes_t *bytes) {
    const mo_buffer_t *buffer = &memory->binding.storage->buffer;
    /* A buffer that was detached and adopted again leads back to its first storage. */
    while (buffer->release == mo_storage_release_callback)
        buffer = &((const mo_storage_t *)buffer->context)->buffer;
    if (buffer->release != mo_file_bytes_unmap)
        return false;
    *bytes = *(const mo_file_bytes_t *)buffer->context;
    bytes->offset += (uintptr_t)memory->binding.place.handle - (uintptr_t)buffer->handle;
    bytes->size = memory->desc->size;
    return true;
}

#endif
