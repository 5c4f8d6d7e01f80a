/* Changing an object's dims or buffer, with its data. The room of an owned buffer is the gaps
 * between its strides and the capacity past them. Some of that is there by accident, from alignment
 * or from shrinking, and would multiply with the growth of other dims. So a move carries over only
 * the room that mo_growth_record_t shows to be wanted. */
#include "base/checked.h"
#include "base/compiler.h"
#include "layout/view_shapes.h"
#include "memory/memory.h"
#include "tensor/in_place.h"
#include "tensor/reorder.h"

#include <memobj/growth.h>

#include <inttypes.h>

enum { MOST_SPARED_DIMS = 3 }; /* spare room multiplies */

/* The dims that the object could have where it is. False if it may not use its gaps. */
static bool find_room(const mo_memory_t *memory, int64_t room[MO_MAX_RANK]) {
    const mo_desc_t *desc = memory->desc;
    const mo_shape_t *shape = &desc->shape;
    if (memory->binding.read_only)
        return false;
    if (mo_object_room(memory)->kind == MO_ROOM_IN_FILE) {
        memcpy(room, mo_object_room(memory)->dims, (size_t)shape->rank * sizeof *room);
        return true;
    }
    if (memory->binding.is_part || mo_object_ownership(memory) != MO_OWNERSHIP_OWNED)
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

static mo_status_t is_shared_after(bool *shared, const mo_memory_t *memory, mo_stream_t *stream) {
    if (stream && mo_object_is_shared(memory))
        MO_TRY(mo_stream_wait(stream));
    *shared = mo_object_is_shared(memory);
    return MO_OK;
}

/* Dense in the same order. It becomes row-major if the order says nothing, as that of a broadcast,
 * or if it suits a block type only while the other dims are 0 or 1. */
static mo_status_t describe_dense(mo_desc_t **out, const mo_desc_t *like, const int64_t *dims) {
    mo_shape_t shape = like->shape;
    shape.has_strides = shape.keeps_spare = false;
    const int last = shape.rank - 1;
    const bool is_row_major =
        like->overlaps || (mo_dtype_is_block(shape.dtype) && shape.order[last] != last);
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = dims[d];
        shape.order[d] = is_row_major ? d : shape.order[d];
    }
    return mo_desc_from_shape(out, &shape);
}

/* A padded object of `dims`, laid out as if it had `room`. */
static mo_status_t create_with_room(mo_memory_t **out, const mo_memory_t *like, const int64_t *dims,
                                    const int64_t *room, unsigned flags) {
    mo_desc_t *whole = NULL, *desc = NULL;
    MO_TRY(describe_dense(&whole, like->desc, room));
    mo_status_t status = mo_desc_with_dims(&desc, whole, dims, false);
    if (status == MO_OK)
        status = mo_memory_create_for(out, whole, like->binding.place.device,
                                      flags | MO_TRUST_PADDING, NULL);
    if (status == MO_OK) {
        mo_memory_share_binding(*out, desc, *out);
        mo_memory_set_trusted(*out, false);
        status = mo_memory_keep_if_ok(out, mo_memory_zero_pad(*out, NULL));
    }
    mo_desc_release(whole);
    mo_desc_release(desc);
    return status;
}

/* A change of dims or of buffer, as it is worked out. */
typedef struct {
    int64_t available[MO_MAX_RANK]; /* the dims that the present buffer has room for */
    bool stays;
    mo_growth_record_t to_record; /* what the object is to remember afterwards */
    int64_t room[MO_MAX_RANK];    /* the dims that a new buffer is to have room for */
    const void *caller;
} outlook_t;

static mo_status_t look_ahead(outlook_t *outlook, const mo_memory_t *memory, const int64_t *dims,
                              mo_stream_t *stream, const void *caller) {
    outlook->caller = caller;
    MO_TRY(mo_memory_require_buffer(memory));
    MO_TRY(mo_memory_require_rebindable(memory));
    const mo_shape_t *shape = &memory->desc->shape;
    const bool has_room = outlook->stays = find_room(memory, outlook->available);
    for (int d = 0; d < shape->rank; d++) {
        MO_REQUIRE(dims);
        if (dims[d] < 0)
            return MO_INVALID("dim %d is negative: %" PRId64, d, dims[d]);
        if (!has_room)
            outlook->available[d] = shape->dims[d];
        outlook->stays &= dims[d] <= outlook->available[d];
    }
    bool shared = false;
    if (outlook->stays)
        MO_TRY(is_shared_after(&shared, memory, stream));
    /* A move would cut a file off from other processes, which matters more than the views' bytes.
     */
    outlook->stays &= !shared || mo_object_room(memory)->kind == MO_ROOM_IN_FILE;
    return MO_OK;
}

/* The record starts as the object's own, with zeros where nothing is reserved. */
static void start_record(outlook_t *outlook, const mo_memory_t *memory) {
    const mo_growth_record_t *own = mo_object_room(memory);
    outlook->to_record =
        (mo_growth_record_t){.kind = MO_ROOM_RESERVED, .grown_dims = own->grown_dims};
    for (int d = 0; d < memory->desc->shape.rank && own->kind == MO_ROOM_RESERVED; d++)
        outlook->to_record.dims[d] = own->dims[d];
}

/* A dim that has grown before keeps its spare room. Otherwise two dims that grow in turn would move
 * the object at every step. */
static void choose_room(outlook_t *outlook, const mo_shape_t *shape, const int64_t *dims) {
    for (int d = 0, spared = 0; d < shape->rank; d++) {
        const int64_t half = MO_MIN(dims[d] - dims[d] / 2, INT64_MAX - dims[d]);
        int64_t spare = 0;
        if (dims[d] > outlook->available[d]) {
            spare = spared++ < MOST_SPARED_DIMS ? half : 0;
            outlook->to_record.grown_dims |= (uint16_t)(1U << d);
        } else if (outlook->to_record.grown_dims >> d & 1) {
            spare = MO_MIN(half, outlook->available[d] - dims[d]);
        }
        spare = MO_MAX(spare, outlook->to_record.dims[d] - dims[d]);
        if (mo_dtype_is_block(shape->dtype) && d == shape->rank - 1)
            spare -= mo_index_in_unit(shape->dtype, spare);
        outlook->room[d] = dims[d] + spare;
    }
}

static mo_status_t move(mo_memory_t *memory, const int64_t *dims, const outlook_t *outlook,
                        unsigned flags, mo_stream_t *stream) {
    /* This is the checker's last chance to see the old buffer, so it looks at all of it. */
    MO_TRY(mo_use_for(memory, MO_READS, stream, outlook->caller));
    mo_memory_t *moved = NULL;
    MO_TRY(create_with_room(&moved, memory, dims, outlook->room, flags));
    int64_t kept[MO_MAX_RANK] = {0};
    for (int d = 0; d < memory->desc->shape.rank; d++)
        kept[d] = MO_MIN(dims[d], memory->desc->shape.dims[d]);
    mo_status_t status = mo_copy_region(moved, NULL, memory, NULL, kept, stream);
    if (status == MO_OK)
        status = mo_memory_take_room(memory, moved, &outlook->to_record);
    mo_memory_release(moved);
    return status;
}

mo_status_t mo_memory_reserve(mo_memory_t *memory, const int64_t *dims, mo_stream_t *stream) {
    MO_USE(memory, MO_READS_PART, stream);
    outlook_t outlook;
    MO_TRY(look_ahead(&outlook, memory, dims, stream, MO_CALLER));
    const mo_shape_t *shape = &memory->desc->shape;
    start_record(&outlook, memory);
    for (int d = 0; d < shape->rank; d++)
        outlook.to_record.dims[d] = MO_MAX(outlook.to_record.dims[d], dims[d]);
    if (outlook.stays) {
        if (mo_object_room(memory)->kind != MO_ROOM_IN_FILE)
            MO_TRY(mo_memory_take_room(memory, memory, &outlook.to_record));
        return MO_OK;
    }
    choose_room(&outlook, shape, shape->dims);
    /* That left out a part of a block, which must be refused if it was asked for. */
    for (int d = 0; d < shape->rank; d++)
        outlook.room[d] = MO_MAX(outlook.room[d], dims[d]);
    return move(memory, shape->dims, &outlook, 0, stream);
}

/* Room that was reserved for quite another shape would multiply with the new dims. */
static bool outgrows_reservation(const outlook_t *outlook, int rank, const int64_t *dims) {
    for (int d = 0; d < rank; d++)
        if (dims[d] > outlook->available[d] && (dims[d] - 1) / 2 >= outlook->to_record.dims[d])
            return true;
    return false;
}

mo_status_t mo_memory_set_dims(mo_memory_t *memory, const int64_t *dims, unsigned flags,
                               mo_stream_t *stream) {
    MO_USE(memory, MO_READS_PART, stream);
    MO_TRY(mo_check_flags(flags, MO_ZERO_DATA));
    outlook_t outlook;
    MO_TRY(look_ahead(&outlook, memory, dims, stream, MO_CALLER));
    if (outlook.stays)
        return mo_set_dims_in_place(memory, dims, flags, stream, outlook.caller);
    const mo_shape_t *shape = &memory->desc->shape;
    start_record(&outlook, memory);
    if (outgrows_reservation(&outlook, shape->rank, dims))
        memset(outlook.to_record.dims, 0, sizeof outlook.to_record.dims);
    choose_room(&outlook, shape, dims);
    const mo_status_t status = move(memory, dims, &outlook, flags, stream);
    if (status != MO_OUT_OF_MEMORY && status != MO_OVERFLOW)
        return status;
    for (int d = 0; d < shape->rank; d++) {
        outlook.room[d] = dims[d];
        outlook.to_record.dims[d] = 0;
    }
    return move(memory, dims, &outlook, flags, stream);
}

mo_status_t mo_memory_make_writable(mo_memory_t *memory, mo_stream_t *stream) {
    MO_USE(memory, MO_READS_PART, stream);
    MO_TRY(mo_memory_require_buffer(memory));
    bool shared = false;
    MO_TRY(is_shared_after(&shared, memory, stream));
    if (!shared && !memory->binding.read_only && !memory->desc->overlaps)
        return MO_OK;
    const mo_shape_t *shape = &memory->desc->shape;
    outlook_t outlook;
    MO_TRY(look_ahead(&outlook, memory, shape->dims, NULL, MO_CALLER));
    start_record(&outlook, memory);
    choose_room(&outlook, shape, shape->dims);
    /* An object that has never grown has nothing to remember, and so needs no record. */
    if (mo_object_room(memory)->kind != MO_ROOM_RESERVED)
        outlook.to_record.kind = MO_NO_ROOM_RECORDED;
    return move(memory, shape->dims, &outlook, 0, stream);
}

mo_status_t mo_memory_clone(mo_memory_t **out, const mo_memory_t *memory, mo_device_t *device,
                            mo_stream_t *stream) {
    MO_CLEAR_OUT(out);
    MO_USE(memory, MO_READS, stream);
    MO_TRY(mo_memory_require_buffer(memory));
    mo_desc_t *desc = NULL;
    MO_TRY(describe_dense(&desc, memory->desc, memory->desc->shape.dims));
    const mo_status_t status = mo_memory_create_for(out, desc, device, MO_TRUST_PADDING, MO_CALLER);
    mo_desc_release(desc);
    MO_TRY(status);
    return mo_memory_keep_if_ok(out, mo_copy_tensor(*out, memory, stream));
}
