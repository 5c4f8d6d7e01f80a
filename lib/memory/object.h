/* The memory object's fields. Any folder reads them, and only this one writes them. */
#ifndef MO_MEMORY_OBJECT_H
#define MO_MEMORY_OBJECT_H

#include "device/place.h"
#include "layout/desc.h"
#include "memory/storage.h"

/* All that changes when an object gets another buffer. */
typedef struct {
    mo_storage_t *storage; /* a reference; NULL without a buffer */
    mo_place_t place;      /* of the lowest byte; its device is a reference, and never changes */
    size_t capacity;       /* from `place` on */
    bool read_only;
    bool any_address; /* it was bound with MO_UNALIGNED, which its views inherit */
    bool is_part;     /* of a parent, a file or the like, so its bytes serve no other descriptor */
    bool trusted;     /* nothing has written or read its padding */
} mo_binding_t;

/* What growth knows about an object's buffer and cannot tell from the strides. It is forgotten when
 * the object gets another buffer in any other way. */
typedef struct {
    enum {
        MO_NO_ROOM_RECORDED, /* `dims` is not set */
        MO_ROOM_RESERVED,    /* `dims` is what mo_memory_reserve has promised */
        MO_ROOM_IN_FILE      /* `dims` is the most that fits a mapping which others may share */
    } kind;
    uint16_t grown_dims;   /* a bit for each dim whose growth has moved the object */
    bool has_foreign_gaps; /* the file's bytes between and after the positions are not ours */
    int64_t dims[MO_MAX_RANK];
} mo_growth_record_t;

/* Few objects ever grow, so the growth record has an allocation of its own, which is made on first
 * need and stays for the object's life. The object has no bytes left for another pointer, as it
 * must take at most 256 bytes of heap, so the annex takes the label's place and holds the label. */
typedef struct {
    char *label;
    mo_growth_record_t room;
} mo_annex_t;

typedef enum { MO_NOT_A_MAPPING, MO_MAPPED_IN_PLACE, MO_MAPPED_BY_COPY } mo_mapping_t;

/* Whoever rebinds or labels an object has it to itself, so no lock guards it. If it is watched,
 * `desc`, `binding` and `label` change under MO_LOCK_TRACKING, as a listing reads them. */
struct mo_memory {
    mo_storage_t embedded;    /* first, so that it can free the whole if it outlives the object */
    mo_refcount_t references; /* the user's */
    mo_desc_t *desc;          /* a reference, unless `desc_is_lent` */
    bool desc_is_lent;        /* the pool's block holds it, which saves threads a shared count */
    bool has_annex;           /* says which member of the union below is in use */
    mo_mapping_t mapping;     /* how mo_memory_map made it; a mapping is never rebound */
    mo_binding_t binding;
    union {
        char *label; /* its own; NULL for none */
        mo_annex_t *annex;
    };
    mo_record_t *record; /* NULL unless the object is watched */
};

/* With malloc's header and the alignment of the buffer, a larger object would pass 256 bytes. */
_Static_assert(sizeof(struct mo_memory) <= 168, "an object must stay small");

/* Returns the object's growth record, which is an empty one if the object has no annex. */
static inline const mo_growth_record_t *mo_object_room(const mo_memory_t *memory) {
    static const mo_growth_record_t empty;
    return memory->has_annex ? &memory->annex->room : &empty;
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

/* That of its storage, unless all of its bytes lie in an adopted part of a borrowed one. */
static inline mo_ownership_t mo_object_ownership(const mo_memory_t *memory) {
    mo_storage_t *storage = memory->binding.storage;
    mo_adoption_t part;
    if (storage && MO_UNLIKELY(mo_adoptions_any(&storage->adoptions)) &&
        mo_adoptions_find(&storage->adoptions, mo_object_bytes(memory), &part) &&
        mo_range_holds(part.bytes, mo_object_bytes(memory)))
        return MO_OWNERSHIP_ADOPTED;
    return mo_storage_ownership(storage);
}

/* Those of the object alone. False if it is not known to lie in a file. */
static inline bool mo_file_bytes_of(const mo_memory_t *memory, mo_file_bytes_t *bytes) {
    const mo_buffer_t *buffer = &memory->binding.storage->buffer;
    while (buffer->release == mo_storage_release_callback) /* it was detached, and adopted again */
        buffer = &((const mo_storage_t *)buffer->context)->buffer;
    if (buffer->release != mo_file_bytes_unmap)
        return false;
    *bytes = *(const mo_file_bytes_t *)buffer->context;
    bytes->offset += (uintptr_t)memory->binding.place.handle - (uintptr_t)buffer->handle;
    bytes->size = memory->desc->size;
    return true;
}

#endif
