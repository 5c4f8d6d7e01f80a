/* Changing an object's dims or buffer, with its data. The room of an owned buffer is the gaps
 * between its strides and the capacity past them. Some of that is there by accident, from alignment
 * or from shrinking, and would multiply with the growth of other dims. So a move carries over only
 * the room that mo_growth_record_t shows to be wanted. */
#include "alloc/pool.h"
#include "base/checked.h"
#include "base/compiler.h"
#include "layout/view_shapes.h"
#include "memory/scaled.h"
#include "tensor/clone.h"
#include "tensor/copy.h"
#include "tensor/in_place.h"

#include <memobj/growth.h>

#include <inttypes.h>

/* The spare room of several dims multiplies, so only this many get any in one move. */
enum { MOST_SPARED_DIMS = 3 };

/* Finds the largest dims that the object could have without moving. Returns false if the object may
 * not use its gaps. Only MO_IN_PLACE says that those of a user's buffer are free. */
static bool find_room(const mo_memory_t *memory, unsigned flags, int64_t room[MO_MAX_RANK]) {
    const mo_desc_t *desc = memory->desc;
    const mo_shape_t *shape = &desc->shape;
    if (memory->binding.read_only)
        return false;
    if (mo_object_room(memory)->kind == MO_ROOM_IN_FILE) {
        memcpy(room, mo_object_room(memory)->dims, (size_t)shape->rank * sizeof *room);
        return true;
    }
    if (flags & MO_IN_PLACE
            ? !mo_object_has_own_room(memory)
            : memory->binding.is_part || mo_object_ownership(memory) != MO_OWNERSHIP_OWNED)
        return false;
    int64_t outer = mo_element_of(shape->dtype, (int64_t)memory->binding.capacity), block = 1;
    for (int i = 0; i < shape->rank; i++) {
        const int d = shape->order[i];
        const bool cuts_blocks = mo_dtype_is_block(shape->dtype) && d != shape->rank - 1 &&
                                 mo_index_in_unit(shape->dtype, shape->strides[d]);
        if (shape->strides[d] < 1 || cuts_blocks)
            return false;
        room[d] = outer / shape->strides[d] * desc->block[d] - shape->before[d] - shape->after[d];
        if (room[d] < shape->dims[d])
            return false;
        outer = shape->strides[d];
        block *= desc->block[d];
    }
    return outer >= block;
}

static mo_status_t is_shared_after_wait(bool *shared, const mo_memory_t *memory,
                                        mo_stream_t *stream) {
    if (stream && mo_object_is_shared(memory))
        MO_TRY(mo_stream_wait(stream));
    *shared = mo_object_is_shared(memory);
    return MO_OK;
}

/* Makes a padded object of `dims`, with the strides and capacity that `room` needs. */
static mo_status_t create_with_room(mo_memory_t **out, const mo_memory_t *like, const int64_t *dims,
                                    const int64_t *room, unsigned flags) {
    const bool starts_at_one = flags & MO_ONE_DATA;
    mo_desc_t *whole = NULL, *desc = NULL;
    MO_TRY(mo_desc_dense_like(&whole, like->desc, room));
    mo_status_t status = mo_desc_with_dims(&desc, whole, dims, false);
    if (status == MO_OK) {
        const bool is_mostly_room = whole->element_count / 2 > desc->element_count;
        mo_pool_t *pool = is_mostly_room ? NULL : mo_pool_of(like);
        flags |= MO_TRUST_PADDING | (is_mostly_room ? MO_MOSTLY_ROOM : 0U);
        status = pool ? mo_pool_acquire_for(out, pool, whole, flags, NULL)
                      : mo_memory_create_for(out, whole, like->binding.place.device, flags, NULL);
    }
    if (status == MO_OK) {
        mo_memory_share_binding(*out, desc, *out);
        mo_memory_set_trusted(*out, false);
        if (starts_at_one)
            status = mo_memory_fill(*out, 1, NULL);
        else if (mo_is_checked(like) && !(flags & MO_ZERO_DATA))
            status = mo_write_nans(&(*out)->binding.place, desc);
        status =
            mo_memory_keep_if_ok(out, status == MO_OK ? mo_memory_zero_pad(*out, NULL) : status);
    }
    mo_desc_release(whole);
    mo_desc_release(desc);
    return status;
}

/* A change of one object's dims or buffer. It is prepared first, which may fail and changes
 * nothing, and then committed. */
typedef struct {
    int64_t available[MO_MAX_RANK]; /* The dims that the present buffer has room for. */
    mo_growth_record_t to_record;   /* What the object is to remember afterwards. */
    int64_t room[MO_MAX_RANK];      /* The dims that a new buffer is to have room for. */
    const void *caller;
    /* What has been prepared: a new buffer with the data, new dims in place, or only a record. */
    mo_memory_t *moved;
    mo_dims_change_t change;
    bool only_records;
    bool stays; /* The object keeps its buffer. */
} growth_t;

/* `room` is NULL if the object has none that it may use. */
static MO_COLD mo_status_t refuse_in_place(const mo_memory_t *memory, const int64_t *dims,
                                           const int64_t *room) {
    MO_TRY(mo_memory_require_writable(memory));
    if (!room)
        return MO_INVALID(
            "%s cannot change its dims in place, because %s; leave out MO_IN_PLACE to let it move",
            MO_TEXT_OF(memory->desc),
            mo_object_has_own_room(memory)
                ? "its strides are not nested in its buffer"
                : "the bytes around a view, a file's tensor or an import are not its own");
    int d = 0;
    while (dims[d] <= room[d])
        d++;
    return MO_INVALID("%s has room for %" PRId64 " on dim %d, not %" PRId64
                      "; reserve more, or leave out MO_IN_PLACE to let it move",
                      MO_TEXT_OF(memory->desc), room[d], d, dims[d]);
}

static mo_status_t start_growth(growth_t *growth, const mo_memory_t *memory, const int64_t *dims,
                                unsigned flags, mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(memory));
    MO_TRY(mo_memory_require_rebindable(memory));
    const mo_shape_t *shape = &memory->desc->shape;
    const bool has_room = growth->stays = find_room(memory, flags, growth->available);
    for (int d = 0; d < shape->rank; d++) {
        MO_REQUIRE(dims);
        if (dims[d] < 0)
            return MO_INVALID("dim %d is negative: %" PRId64, d, dims[d]);
        if (!has_room)
            growth->available[d] = shape->dims[d];
        growth->stays &= dims[d] <= growth->available[d];
    }
    if (flags & MO_IN_PLACE)
        return growth->stays ? MO_OK
                             : refuse_in_place(memory, dims, has_room ? growth->available : NULL);
    bool shared = false;
    if (growth->stays)
        MO_TRY(is_shared_after_wait(&shared, memory, stream));
    /* A shared file stays even under views, because a move would cut other processes off from it,
     * which matters more than keeping the views' bytes. */
    growth->stays &= !shared || mo_object_room(memory)->kind == MO_ROOM_IN_FILE;
    return MO_OK;
}

/* The record starts as the object's own, with zeros where nothing is reserved. */
static void start_record(growth_t *growth, const mo_memory_t *memory) {
    const mo_growth_record_t *own = mo_object_room(memory);
    growth->to_record =
        (mo_growth_record_t){.kind = MO_ROOM_RESERVED, .grown_dims = own->grown_dims};
    for (int d = 0; d < memory->desc->shape.rank && own->kind == MO_ROOM_RESERVED; d++)
        growth->to_record.dims[d] = own->dims[d];
}

/* A dim that has grown before keeps its spare room. Otherwise two dims that grow in turn would move
 * the object at every step. */
static void choose_room(growth_t *growth, const mo_shape_t *shape, const int64_t *dims) {
    for (int d = 0, spared = 0; d < shape->rank; d++) {
        const int64_t half = MO_MIN(dims[d] - dims[d] / 2, INT64_MAX - dims[d]);
        int64_t spare = 0;
        if (dims[d] > growth->available[d]) {
            spare = spared++ < MOST_SPARED_DIMS ? half : 0;
            growth->to_record.grown_dims |= (uint16_t)(1U << d);
        } else if (growth->to_record.grown_dims >> d & 1) {
            spare = MO_MIN(half, growth->available[d] - dims[d]);
        }
        spare = MO_MAX(spare, growth->to_record.dims[d] - dims[d]);
        if (mo_dtype_is_block(shape->dtype) && d == shape->rank - 1)
            spare -= mo_index_in_unit(shape->dtype, spare);
        growth->room[d] = dims[d] + spare;
    }
}

static mo_status_t prepare_move(growth_t *growth, mo_memory_t *memory, const int64_t *dims,
                                unsigned flags, mo_stream_t *stream) {
    /* This is the checker's last chance to see the old buffer, so all of the buffer is checked. */
    MO_TRY(mo_use_for(memory, MO_READS, stream, growth->caller));
    if (growth->to_record.kind != MO_NO_ROOM_RECORDED)
        MO_TRY(mo_memory_add_annex(memory));
    MO_TRY(create_with_room(&growth->moved, memory, dims, growth->room, flags));
    int64_t kept[MO_MAX_RANK] = {0};
    for (int d = 0; d < memory->desc->shape.rank; d++)
        kept[d] = MO_MIN(dims[d], memory->desc->shape.dims[d]);
    return mo_memory_keep_if_ok(&growth->moved,
                                mo_copy_region(growth->moved, NULL, memory, NULL, kept, stream));
}

static mo_status_t prepare_reserving(growth_t *growth, mo_memory_t *memory, const int64_t *dims,
                                     unsigned flags, mo_stream_t *stream) {
    MO_TRY(start_growth(growth, memory, dims, flags, stream));
    const mo_shape_t *shape = &memory->desc->shape;
    start_record(growth, memory);
    for (int d = 0; d < shape->rank; d++)
        growth->to_record.dims[d] = MO_MAX(growth->to_record.dims[d], dims[d]);
    if (growth->stays) {
        growth->only_records = mo_object_room(memory)->kind != MO_ROOM_IN_FILE;
        return growth->only_records ? mo_memory_add_annex(memory) : MO_OK;
    }
    choose_room(growth, shape, shape->dims);
    /* choose_room rounds the room down to whole blocks of a block type. A request for a part of a
     * block is put back here, so that the move refuses it. */
    for (int d = 0; d < shape->rank; d++)
        growth->room[d] = MO_MAX(growth->room[d], dims[d]);
    return prepare_move(growth, memory, shape->dims, flags, stream);
}

/* Room that was reserved for quite another shape would multiply with the new dims. */
static bool outgrows_reservation(const growth_t *growth, int rank, const int64_t *dims) {
    for (int d = 0; d < rank; d++)
        if (dims[d] > growth->available[d] && (dims[d] - 1) / 2 >= growth->to_record.dims[d])
            return true;
    return false;
}

static mo_status_t prepare_dims(growth_t *growth, mo_memory_t *memory, const int64_t *dims,
                                unsigned flags, mo_stream_t *stream) {
    MO_TRY(start_growth(growth, memory, dims, flags, stream));
    if (growth->stays)
        return mo_dims_change_prepare(&growth->change, memory, dims, flags, stream, growth->caller);
    const mo_shape_t *shape = &memory->desc->shape;
    start_record(growth, memory);
    if (outgrows_reservation(growth, shape->rank, dims))
        memset(growth->to_record.dims, 0, sizeof growth->to_record.dims);
    choose_room(growth, shape, dims);
    const mo_status_t status = prepare_move(growth, memory, dims, flags, stream);
    if (status != MO_OUT_OF_MEMORY && status != MO_OVERFLOW)
        return status;
    for (int d = 0; d < shape->rank; d++) {
        growth->room[d] = dims[d];
        growth->to_record.dims[d] = 0;
    }
    return prepare_move(growth, memory, dims, flags, stream);
}

static mo_status_t prepare_writing(growth_t *growth, mo_memory_t *memory, const int64_t *dims,
                                   unsigned flags, mo_stream_t *stream) {
    (void)dims;
    MO_TRY(mo_memory_require_buffer(memory));
    bool shared = false;
    MO_TRY(is_shared_after_wait(&shared, memory, stream));
    if (!shared && !memory->binding.read_only && !memory->desc->overlaps)
        return MO_OK;
    const mo_shape_t *shape = &memory->desc->shape;
    MO_TRY(start_growth(growth, memory, shape->dims, 0, NULL));
    start_record(growth, memory);
    choose_room(growth, shape, shape->dims);
    /* An object that has never grown has nothing to remember, and so needs no record. */
    if (mo_object_room(memory)->kind != MO_ROOM_RESERVED)
        growth->to_record.kind = MO_NO_ROOM_RECORDED;
    return prepare_move(growth, memory, shape->dims, flags, stream);
}

typedef mo_status_t (*preparer_t)(growth_t *growth, mo_memory_t *memory, const int64_t *dims,
                                  unsigned flags, mo_stream_t *stream);

static void commit(const growth_t *growth, mo_memory_t *memory) {
    if (growth->moved || growth->only_records)
        mo_memory_take_room(memory, growth->moved ? growth->moved : memory, &growth->to_record);
    else if (growth->change.desc)
        mo_memory_share_binding(memory, growth->change.desc, memory);
}

static void begin(growth_t *growth, const void *caller) {
    growth->caller = caller;
    growth->moved = NULL;
    growth->change = (mo_dims_change_t){0};
    growth->only_records = false;
}

/* A zero code stands for 0 only if the zero point is 0, and a group that exists keeps its own. */
static mo_status_t check_zeroing(const mo_memory_t *memory, const int64_t *dims) {
    const mo_shape_t *shape = &memory->desc->shape;
    for (int d = 0; d < shape->rank && mo_component(memory, MO_COMPONENT_ZERO_POINTS); d++)
        if (dims[d] > shape->dims[d] && shape->dims[d] % mo_object_scaled(memory)->group[d])
            return MO_INVALID(
                "MO_ZERO_DATA cannot extend a group on dim %d of the scaled object %s, "
                "because a zero code is not 0 under its zero point; leave the flag out, and "
                "write the new elements",
                d, MO_TEXT_OF(memory->desc));
    return MO_OK;
}

/* `dims` holds the codes' new dims, or is NULL to keep them. A component whose dims do not change
 * stays where it is under MO_IN_PLACE, or if nobody can write it. */
static mo_status_t prepare_component(growth_t *growth, mo_memory_t *memory, int which,
                                     preparer_t prepare, const int64_t *dims, unsigned flags,
                                     mo_stream_t *stream) {
    mo_memory_t *component = mo_component(memory, which);
    const mo_shape_t *shape = &component->desc->shape;
    const mo_binding_t *binding = &component->binding;
    mo_component_range_t range;
    if (dims)
        mo_find_component_dims(&range, memory, which, dims);
    else
        memcpy(range.dims, shape->dims, sizeof range.dims);
    const bool keeps_dims = !memcmp(range.dims, shape->dims, (size_t)shape->rank * sizeof *dims),
               is_constant = binding->read_only && !mo_component_is_computed(memory, which) &&
                             (!binding->is_part || binding->storage->read_only);
    if (keeps_dims && (flags & MO_IN_PLACE || is_constant))
        return MO_OK;
    /* No store will write a given scale or zero point, so new ones start as
     * mo_memory_create_scaled's do. */
    if (!mo_component_is_computed(memory, which) && !keeps_dims)
        flags = which == MO_COMPONENT_SCALES ? (flags & ~(unsigned)MO_ZERO_DATA) | MO_ONE_DATA
                                             : flags | MO_ZERO_DATA;
    return prepare(growth, component, range.dims, flags, stream);
}

/* The components of a scaled object change together or not at all. */
static mo_status_t grow(mo_memory_t *memory, preparer_t prepare, const int64_t *dims,
                        unsigned flags, mo_stream_t *stream, const void *caller) {
    MO_TRY(mo_memory_require_unattached(memory));
    const int count = memory->is_scaled ? MO_COMPONENTS : 1;
    growth_t growths[MO_COMPONENTS];
    for (int k = 0; k < count; k++)
        begin(&growths[k], caller);
    mo_status_t status = prepare(growths, memory, dims, flags, stream);
    if (status == MO_OK && flags & MO_ZERO_DATA)
        status = check_zeroing(memory, dims);
    for (int k = MO_COMPONENT_SCALES; k < count && status == MO_OK; k++)
        if (mo_component(memory, k))
            status = prepare_component(&growths[k], memory, k, prepare, dims, flags, stream);
    for (int k = 0; k < count && status == MO_OK; k++)
        if (mo_component(memory, k))
            status = mo_dims_change_write(&growths[k].change, mo_component(memory, k), stream);
    /* A copy that was queued for one component would otherwise go on holding its storage. */
    if (status != MO_OK && count > 1)
        (void)mo_stream_wait(stream);
    /* The codes go last, because the callback of their old storage may release the object. */
    for (int k = count - 1; k >= 0; k--) {
        if (status == MO_OK)
            commit(&growths[k], mo_component(memory, k));
        mo_memory_release(growths[k].moved);
        mo_dims_change_drop(&growths[k].change);
    }
    return status;
}

mo_status_t mo_memory_reserve(mo_memory_t *memory, const int64_t *dims, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS_PART, stream);
    return grow(memory, prepare_reserving, dims, 0, stream, MO_CALLER);
}

mo_status_t mo_memory_set_dims(mo_memory_t *memory, const int64_t *dims, unsigned flags,
                               mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS_PART, stream);
    MO_TRY(mo_check_flags(flags, MO_ZERO_DATA | MO_IN_PLACE));
    return grow(memory, prepare_dims, dims, flags, stream, MO_CALLER);
}

mo_status_t mo_memory_make_writable(mo_memory_t *memory, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS_PART, stream);
    return grow(memory, prepare_writing, NULL, 0, stream, MO_CALLER);
}

mo_status_t mo_memory_clone(mo_memory_t **out, const mo_memory_t *memory, mo_device_t *device,
                            mo_stream_t *stream) {
    MO_CLEAR_OUT(out);
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    MO_TRY(mo_memory_require_buffer(memory));
    return mo_clone(out, memory, device, stream, MO_CALLER);
}
