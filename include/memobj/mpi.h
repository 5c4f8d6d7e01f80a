/** @file
 * Objects in host memory over MPI 3 or later. It is all in this header, so that the library never
 * links MPI. If MPI's error handler returns, a failure of its own is MO_IO_ERROR.
 *
 * Names that start with mo_mpi_impl_ are not for callers, and may change. */
#ifndef MO_MPI_H
#define MO_MPI_H

#include <memobj/backend.h>
#include <memobj/checker.h>
#include <memobj/scaled.h>

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A committed datatype for `dims` elements from `start`, which the caller frees. Pass one of it,
 * with mo_memory_get_data_handle as the buffer. A NULL `start` is the origin, and NULL `dims` are
 * the rest.
 *
 * The elements are in row-major order whatever the layout, so any two regions of the same dims and
 * type match. Types that MPI lacks count as unsigned integers of their width. A 4-bit or block type
 * is bytes, which must lie whole along the last dim. */
static inline mo_status_t mo_mpi_type_create(MPI_Datatype *out, const mo_desc_t *desc,
                                             const int64_t *start, const int64_t *dims);

/** Sends an object with its descriptor, and returns once the receiver has taken or refused it.
 *
 * The receiver answers under the same tag, so use that for nothing else between the two meanwhile.
 * If either rank fails before the data moves, both do. */
static inline mo_status_t mo_mpi_send(const mo_memory_t *memory, int destination, int tag,
                                      MPI_Comm comm);

/** Receives into `*memory`, which has the sender's dims and type in any layout. If it is NULL, a
 * new object is made: in the sender's layout, or row-major if that has gaps. `source` and `tag` may
 * be MPI's wildcards, and `status` may be MPI_STATUS_IGNORE.
 *
 * A scaled object arrives as a new one, with its scheme. If `*memory` is not NULL, it must be
 * scaled too, and gets the values from that new object as by mo_reorder. */
static inline mo_status_t mo_mpi_recv(mo_memory_t **memory, int source, int tag, MPI_Comm comm,
                                      MPI_Status *status);

/** Sends the root's `*memory` to every other rank, which receives as above. If one fails, all do.
 */
static inline mo_status_t mo_mpi_bcast(mo_memory_t **memory, int root, MPI_Comm comm);

/* Datatypes. */

typedef struct {
    int64_t weight; /* the positions that a step passes */
    MPI_Aint stride;
} mo_mpi_impl_digit_t;

/* Joins types at displacements, and frees them. */
static inline MPI_Datatype mo_mpi_impl_join(int count, MPI_Aint *places, MPI_Datatype *parts,
                                            int *failed) {
    int ones[] = {1, 1, 1};
    MPI_Datatype whole = MPI_DATATYPE_NULL;
    *failed |= MPI_Type_create_struct(count, ones, places, parts, &whole);
    for (int i = 0; i < count; i++)
        *failed |= MPI_Type_free(&parts[i]);
    return whole;
}

/* MPI 3 counts in ints. And Open MPI takes a stride of -1 for the element's own extent, so that
 * stride is made of pairs. */
static inline MPI_Datatype mo_mpi_impl_repeat(int64_t count, MPI_Aint stride, MPI_Datatype one,
                                              int *failed) {
    const int most = stride == -1 ? 2 : 1 << 30;
    const MPI_Aint backwards[] = {0, -1};
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL}, many = MPI_DATATYPE_NULL;
    MPI_Aint places[] = {0, (MPI_Aint)(count / most * most) * stride};
    *failed |= MPI_Type_create_hvector((int)(count % most), 1, stride, one, &parts[1]);
    if (count < most)
        return parts[1];
    *failed |= stride == -1 ? MPI_Type_create_hindexed_block(2, 1, backwards, one, &many)
                            : MPI_Type_create_hvector(most, 1, stride, one, &many);
    parts[0] = mo_mpi_impl_repeat(count / most, stride * most, many, failed);
    *failed |= MPI_Type_free(&many);
    return mo_mpi_impl_join(2, places, parts, failed);
}

/* Makes the type for positions `low` up to `high` of a dim. It has up to three parts: the end of a
 * block, whole blocks, and the start of a block. */
static inline MPI_Datatype mo_mpi_impl_range(const mo_mpi_impl_digit_t *digit, int levels,
                                             int64_t low, int64_t high, MPI_Datatype one,
                                             int *failed) {
    const int64_t weight = digit->weight;
    MPI_Datatype parts[] = {one, one, one};
    MPI_Aint places[] = {0, 0, 0};
    int count = 0;
    for (int64_t at = low, end; at < high; at = end, count++) {
        const int64_t first = at / weight * weight, whole = at == first ? (high - at) / weight : 0;
        end = whole ? at + whole * weight : first + weight < high ? first + weight : high;
        places[count] = (MPI_Aint)(at / weight) * digit->stride;
        MPI_Datatype inner = levels > 1
                                 ? mo_mpi_impl_range(digit + 1, levels - 1, at - first,
                                                     whole ? weight : end - first, one, failed)
                                 : one;
        parts[count] = whole ? mo_mpi_impl_repeat(whole, digit->stride, inner, failed) : inner;
        if (whole && levels > 1)
            *failed |= MPI_Type_free(&inner);
    }
    return mo_mpi_impl_join(count, places, parts, failed);
}

static inline MPI_Datatype mo_mpi_impl_scalar(mo_dtype_t dtype) {
    switch (dtype) {
    case MO_BOOL: return MPI_C_BOOL;
    case MO_S8: return MPI_INT8_T;
    case MO_S16: return MPI_INT16_T;
    case MO_S32: return MPI_INT32_T;
    case MO_S64: return MPI_INT64_T;
    case MO_U32: return MPI_UINT32_T;
    case MO_U64: return MPI_UINT64_T;
    case MO_F32: return MPI_FLOAT;
    case MO_F64: return MPI_DOUBLE;
    case MO_C64: return MPI_C_FLOAT_COMPLEX;
    case MO_C128: return MPI_C_DOUBLE_COMPLEX;
    default: return mo_dtype_bits(dtype) == 16 ? MPI_UINT16_T : MPI_UINT8_T;
    }
}

static inline mo_status_t mo_mpi_impl_fail(mo_status_t status, const char *format,
                                           const char *first, const mo_desc_t *second) {
    char text[MO_DESC_TEXT_SIZE], message[3 * MO_DESC_TEXT_SIZE];
    mo_desc_format(second, text, sizeof text);
    snprintf(message, sizeof message, format, first, text);
    (void)mo_backend_fail(status, message);
    return status;
}

static inline mo_status_t mo_mpi_impl_status(int failed) {
    return failed ? mo_mpi_impl_fail(MO_IO_ERROR, "%s%s", "an MPI call failed", NULL) : MO_OK;
}

/* The digits of a dim's positions, outermost first, with strides in elements. Returns how many. */
static inline int mo_mpi_impl_digits(mo_mpi_impl_digit_t *digits, const mo_desc_t *desc, int dim) {
    const mo_block_t *blocks = mo_desc_blocks(desc);
    mo_mpi_impl_digit_t innermost_first[MO_MAX_BLOCKS];
    int found = 0, count = 1;
    int64_t weight = 1, stride = 1;
    for (int b = mo_desc_block_count(desc) - 1; b >= 0; stride *= blocks[b--].size)
        if (blocks[b].dim == dim && blocks[b].size > 1) {
            innermost_first[found].weight = weight;
            innermost_first[found++].stride = (MPI_Aint)stride;
            weight *= blocks[b].size;
        }
    while (found > 0)
        digits[count++] = innermost_first[--found];
    digits[0].weight = weight;
    digits[0].stride =
        mo_desc_padded_dims(desc)[dim] > weight ? (MPI_Aint)mo_desc_strides(desc)[dim] : 0;
    return count;
}

/* Replaces `*type` with a range of it along a dim. The last dim counts in units, the fewest
 * elements that fill whole bytes. False if the elements do not lie so. */
static inline bool mo_mpi_impl_add_dim(MPI_Datatype *type, const mo_desc_t *desc, int dim,
                                       int64_t low, int64_t high, int *failed) {
    const int unit = mo_dtype_block_elements(mo_desc_dtype(desc)),
              together = dim == mo_desc_rank(desc) - 1 ? unit : 1;
    mo_mpi_impl_digit_t digits[MO_MAX_BLOCKS + 1];
    const int levels = mo_mpi_impl_digits(digits, desc, dim);
    if (low % together || high % together || (together > 1 && digits[levels - 1].stride != 1))
        return false;
    digits[levels - 1].weight *= together;
    digits[levels - 1].stride *= together;
    for (int i = 0; i < levels; i++) {
        if (digits[i].weight % together || digits[i].stride % unit)
            return false;
        digits[i].weight /= together;
        digits[i].stride = digits[i].stride / unit * mo_dtype_block_bytes(mo_desc_dtype(desc));
    }
    MPI_Datatype inner = *type;
    *type = mo_mpi_impl_range(digits, levels, low / together, high / together, inner, failed);
    *failed |= MPI_Type_free(&inner);
    return true;
}

static inline mo_status_t mo_mpi_type_create(MPI_Datatype *out, const mo_desc_t *desc,
                                             const int64_t *start, const int64_t *dims) {
    if (!out || !desc)
        return mo_mpi_impl_fail(MO_INVALID_ARGUMENT, "%s is NULL%s", out ? "desc" : "out", NULL);
    *out = MPI_DATATYPE_NULL;
    const mo_dtype_t dtype = mo_desc_dtype(desc);
    const int rank = mo_desc_rank(desc), unit = mo_dtype_block_elements(dtype),
              bytes = mo_dtype_block_bytes(dtype);
    int64_t corner[MO_MAX_RANK], low[MO_MAX_RANK], high[MO_MAX_RANK], origin = 0;
    bool empty = false;
    for (int d = 0; d < rank; d++) {
        const int64_t all = mo_desc_dims(desc)[d], first = start ? start[d] : 0;
        if (first < 0 || first > all || (dims && (dims[d] < 0 || dims[d] > all - first)))
            return mo_mpi_impl_fail(MO_INVALID_ARGUMENT, "%s does not lie within %s", "the region",
                                    desc);
        corner[d] = -mo_desc_halo_before(desc)[d];
        low[d] = first - corner[d];
        high[d] = low[d] + (dims ? dims[d] : all - first);
        empty = empty || low[d] == high[d];
    }
    bool whole_bytes = empty || (mo_desc_offset(desc, corner, &origin) == MO_OK &&
                                 origin % unit == 0 && (rank || unit == 1));
    MPI_Datatype type = MPI_DATATYPE_NULL;
    int failed = MPI_Type_contiguous(empty      ? 0
                                     : unit > 1 ? bytes
                                                : 1,
                                     mo_mpi_impl_scalar(dtype), &type);
    for (int d = rank; d-- > 0 && whole_bytes && !empty;)
        whole_bytes = mo_mpi_impl_add_dim(&type, desc, d, low[d], high[d], &failed);
    MPI_Aint place = (MPI_Aint)(origin / unit * bytes);
    type = mo_mpi_impl_join(1, &place, &type, &failed);
    failed |= MPI_Type_commit(&type);
    if (whole_bytes && !failed) {
        *out = type;
        return MO_OK;
    }
    MPI_Type_free(&type);
    return failed
               ? mo_mpi_impl_status(failed)
               : mo_mpi_impl_fail(MO_UNSUPPORTED, "%s of %s are not whole bytes along its last dim",
                                  "these elements", desc);
}

/* Whole objects. The sender tells its descriptor, and all agree on a way: a bit for each that they
 * can take. Objects that are alike and have no gaps go as they lie, which suits every type. */

enum { mo_mpi_impl_as_it_lies = 1, mo_mpi_impl_by_element = 2 };

typedef struct {
    /* The sender's descriptor, which is "" if it has failed. That of a scaled object's codes
     * follows a `*`. */
    char text[MO_DESC_TEXT_SIZE];
    const mo_memory_t *memory;
    mo_memory_t *made;
    MPI_Datatype elements;
    mo_status_t status;
    int ways, agreed;
} mo_mpi_impl_peer_t;

/* Whether every bit of the tensor's bytes is its own, so that the bytes can be sent as they are. */
static inline bool mo_mpi_impl_is_dense(const mo_desc_t *desc) {
    return mo_desc_is_dense(desc) && !mo_desc_keeps_spare_nibble(desc);
}

static inline mo_status_t mo_mpi_impl_offer(mo_mpi_impl_peer_t *peer, const mo_desc_t *sent) {
    const mo_desc_t *desc = mo_memory_desc(peer->memory);
    mo_device_info_t info;
    info.struct_size = sizeof info;
    if (mo_memory_ownership(peer->memory) == MO_OWNERSHIP_NONE)
        return mo_mpi_impl_fail(MO_INVALID_ARGUMENT, "%s%s", "the object is NULL or has no buffer",
                                NULL);
    if (mo_device_get_info(mo_memory_device(peer->memory), &info) != MO_OK ||
        info.handles != MO_HANDLE_HOST)
        return mo_mpi_impl_fail(MO_UNSUPPORTED, "%s%s is on a device; map it first", "", desc);
    const mo_status_t status = mo_mpi_type_create(&peer->elements, desc, NULL, NULL);
    peer->ways =
        (status == MO_OK ? mo_mpi_impl_by_element : 0) |
        (mo_desc_equal(desc, sent) && mo_mpi_impl_is_dense(desc) ? mo_mpi_impl_as_it_lies : 0);
    return peer->ways ? MO_OK : status;
}

static inline void mo_mpi_impl_start(mo_mpi_impl_peer_t *peer, const mo_memory_t *memory,
                                     bool sends) {
    memset(peer, 0, sizeof *peer);
    peer->memory = memory;
    peer->elements = MPI_DATATYPE_NULL;
    if (sends && (!memory || (peer->status = mo_memory_check(memory, NULL)) == MO_OK))
        peer->status = mo_mpi_impl_offer(peer, mo_memory_desc(memory));
    if (!peer->ways)
        return;
    const size_t marked = mo_memory_is_scaled(memory);
    peer->text[0] = '*';
    mo_desc_format(mo_memory_desc(memory), peer->text + marked, sizeof peer->text - marked);
}

static inline mo_status_t mo_mpi_impl_make(mo_mpi_impl_peer_t *peer, const mo_desc_t *sent) {
    mo_desc_t *plain = NULL;
    mo_status_t status = mo_mpi_impl_is_dense(sent)
                             ? MO_OK
                             : mo_desc_create(&plain, mo_desc_dtype(sent), mo_desc_rank(sent),
                                              mo_desc_dims(sent), NULL);
    if (status == MO_OK)
        status = mo_memory_create(&peer->made, plain ? plain : sent, NULL, 0);
    mo_desc_release(plain);
    peer->memory = peer->made;
    return status;
}

/* Checks that the object can be written. A copy of no elements is refused for all the same reasons
 * as a real copy. */
static inline mo_status_t mo_mpi_impl_try_writing(mo_memory_t *memory) {
    const int64_t none[MO_MAX_RANK] = {0};
    const mo_desc_t *own = mo_memory_desc(memory);
    if (mo_desc_rank(own) == 0)
        return mo_memory_zero_pad(memory, NULL);
    mo_memory_t *empty = NULL;
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&empty, mo_dtype_name(mo_desc_dtype(own)),
                                                  mo_desc_rank(own), none, NULL, 0));
    const mo_status_t status = mo_reorder_region(memory, NULL, empty, NULL, none, NULL);
    mo_memory_release(empty);
    return status;
}

static inline mo_status_t mo_mpi_impl_match(mo_memory_t *memory, const mo_desc_t *sent,
                                            const char *text) {
    const mo_desc_t *desc = mo_memory_desc(memory);
    if (mo_desc_dtype(desc) != mo_desc_dtype(sent) || mo_desc_rank(desc) != mo_desc_rank(sent) ||
        memcmp(mo_desc_dims(desc), mo_desc_dims(sent),
               (size_t)mo_desc_rank(desc) * sizeof(int64_t)) != 0)
        return mo_mpi_impl_fail(MO_INVALID_ARGUMENT,
                                "%s is sent, but the receiver's dims or type differ: %s", text,
                                desc);
    if (mo_memory_is_scaled(memory) != (*text == '*'))
        return mo_mpi_impl_fail(MO_INVALID_ARGUMENT, "%s is scaled, but the other is not: %s",
                                *text == '*' ? "the sender's object" : "the receiver's object",
                                desc);
    return mo_mpi_impl_try_writing(memory);
}

static inline void mo_mpi_impl_answer(mo_mpi_impl_peer_t *peer, mo_memory_t **receiver) {
    if (!receiver) {
        peer->status = mo_mpi_impl_fail(MO_INVALID_ARGUMENT, "%s is NULL%s", "memory", NULL);
        return;
    }
    mo_memory_t *memory = *receiver;
    mo_desc_t *sent = NULL;
    peer->text[sizeof peer->text - 1] = '\0';
    const bool is_scaled = *peer->text == '*';
    peer->status = *peer->text
                       ? mo_desc_parse(&sent, peer->text + is_scaled)
                       : mo_mpi_impl_fail(MO_IO_ERROR, "%s%s", "the sender has failed", NULL);
    if (peer->status == MO_OK && memory)
        peer->status = mo_mpi_impl_match(memory, sent, peer->text);
    if (peer->status == MO_OK && (!memory || is_scaled))
        peer->status = mo_mpi_impl_make(peer, sent);
    if (peer->status == MO_OK)
        peer->status = mo_mpi_impl_offer(peer, sent);
    mo_desc_release(sent);
}

/* Makes `elements` the type to move the data with. Returns false if no data is to be moved. */
static inline bool mo_mpi_impl_settle(mo_mpi_impl_peer_t *peer, int *failed) {
    if (peer->status == MO_OK && !peer->agreed)
        peer->status = mo_mpi_impl_fail(MO_INVALID_ARGUMENT,
                                        "%s%s was refused by a receiver: its dims or type differ, "
                                        "or it cannot take that layout",
                                        peer->text, NULL);
    if (*failed || peer->status != MO_OK)
        return false;
    if (peer->agreed & mo_mpi_impl_as_it_lies) {
        if (peer->elements != MPI_DATATYPE_NULL)
            MPI_Type_free(&peer->elements);
        peer->elements = mo_mpi_impl_repeat((int64_t)mo_desc_size(mo_memory_desc(peer->memory)), 1,
                                            MPI_BYTE, failed);
        *failed |= MPI_Type_commit(&peer->elements);
    }
    return !*failed;
}

static inline mo_status_t mo_mpi_impl_finish(mo_mpi_impl_peer_t *peer, mo_memory_t **out,
                                             int failed) {
    const mo_status_t status = failed ? mo_mpi_impl_status(failed) : peer->status;
    if (peer->elements != MPI_DATATYPE_NULL)
        MPI_Type_free(&peer->elements);
    if (status == MO_OK && peer->made && out)
        *out = peer->made;
    else
        mo_memory_release(peer->made);
    return status;
}

enum { mo_mpi_impl_sends, mo_mpi_impl_receives, mo_mpi_impl_broadcasts };

/* The way by which one object, or each component of a scaled one, travels. */
typedef struct {
    int role;
    bool has_object; /* This rank is the sender, or a broadcast's root. */
    int other, tag;  /* The first message that is received replaces any wildcards. */
    MPI_Comm comm;
    MPI_Status *status;
    bool is_scaled; /* What has just travelled was the codes of a scaled object. */
} mo_mpi_impl_link_t;

static inline int mo_mpi_impl_send(mo_mpi_impl_peer_t *peer, const mo_mpi_impl_link_t *link) {
    int failed = MPI_Sendrecv(peer->text, (int)sizeof peer->text, MPI_CHAR, link->other, link->tag,
                              &peer->agreed, 1, MPI_INT, link->other, link->tag, link->comm,
                              MPI_STATUS_IGNORE);
    peer->agreed &= peer->ways;
    failed = failed || MPI_Send(&peer->agreed, 1, MPI_INT, link->other, link->tag, link->comm);
    if (mo_mpi_impl_settle(peer, &failed))
        failed = MPI_Send(mo_memory_get_data_handle(peer->memory), 1, peer->elements, link->other,
                          link->tag, link->comm);
    return failed;
}

static inline int mo_mpi_impl_receive(mo_mpi_impl_peer_t *peer, mo_mpi_impl_link_t *link,
                                      mo_memory_t **memory) {
    MPI_Status first;
    int failed = MPI_Recv(peer->text, (int)sizeof peer->text, MPI_CHAR, link->other, link->tag,
                          link->comm, &first);
    if (!failed && link->status != MPI_STATUS_IGNORE)
        *link->status = first;
    if (failed || link->other == MPI_PROC_NULL)
        return failed;
    link->other = first.MPI_SOURCE;
    link->tag = first.MPI_TAG;
    mo_mpi_impl_answer(peer, memory);
    failed = MPI_Sendrecv(&peer->ways, 1, MPI_INT, link->other, link->tag, &peer->agreed, 1,
                          MPI_INT, link->other, link->tag, link->comm, MPI_STATUS_IGNORE);
    if (mo_mpi_impl_settle(peer, &failed))
        failed = MPI_Recv(mo_memory_get_data_handle(peer->memory), 1, peer->elements, link->other,
                          link->tag, link->comm, MPI_STATUS_IGNORE);
    return failed;
}

static inline int mo_mpi_impl_broadcast(mo_mpi_impl_peer_t *peer, const mo_mpi_impl_link_t *link,
                                        mo_memory_t **memory) {
    int failed = MPI_Bcast(peer->text, (int)sizeof peer->text, MPI_CHAR, link->other, link->comm);
    if (!memory || (!failed && !link->has_object))
        mo_mpi_impl_answer(peer, memory);
    failed = failed || MPI_Allreduce(&peer->ways, &peer->agreed, 1, MPI_INT, MPI_BAND, link->comm);
    if (mo_mpi_impl_settle(peer, &failed))
        failed = MPI_Bcast(mo_memory_get_data_handle(peer->memory), 1, peer->elements, link->other,
                           link->comm);
    return failed;
}

/* Moves the elements of `*memory` as they are stored. A receiver's new object goes to `*made`. */
static inline mo_status_t mo_mpi_impl_move(mo_mpi_impl_link_t *link, mo_memory_t **memory,
                                           mo_memory_t **made) {
    mo_mpi_impl_peer_t peer;
    mo_mpi_impl_start(&peer, memory ? *memory : NULL, link->has_object);
    const int failed = link->role == mo_mpi_impl_sends ? mo_mpi_impl_send(&peer, link)
                       : link->role == mo_mpi_impl_receives
                           ? mo_mpi_impl_receive(&peer, link, memory)
                           : mo_mpi_impl_broadcast(&peer, link, memory);
    link->is_scaled = *peer.text == '*';
    return mo_mpi_impl_finish(&peer, made, failed);
}

/* After a scaled object's codes come these numbers, as an object of their own, and then its other
 * components. */
typedef struct {
    int64_t rule, flags, has[3], group[MO_MAX_RANK];
} mo_mpi_impl_scheme_t;

/* A sender's `quant` is given. A receiver's gets new objects, and points into `scheme`. */
static inline mo_status_t mo_mpi_impl_move_scales(mo_mpi_impl_link_t *link, mo_quant_t *quant,
                                                  mo_mpi_impl_scheme_t *scheme, int rank) {
    mo_memory_t **components[] = {&quant->scales, &quant->zero_points, &quant->tensor_scale},
                *numbers = NULL;
    memset(scheme, 0, sizeof *scheme);
    scheme->rule = quant->rule;
    scheme->flags = quant->flags;
    for (int k = 0; k < 3; k++)
        scheme->has[k] = *components[k] != NULL;
    for (int d = 0; d < rank && link->has_object; d++)
        scheme->group[d] = quant->group[d];
    const int64_t count = sizeof *scheme / sizeof(int64_t);
    const mo_buffer_t buffer = {scheme, sizeof *scheme, NULL, NULL};
    /* A rank that cannot wrap the numbers still takes part, so that all fail together. */
    const mo_status_t wrapped =
        mo_memory_wrap_from_text(&numbers, "s64", 1, &count, NULL, &buffer, 0);
    mo_status_t status = mo_mpi_impl_move(link, wrapped == MO_OK ? &numbers : NULL, NULL);
    mo_memory_release(numbers);
    for (int k = 0; k < 3 && status == MO_OK; k++)
        if (scheme->has[k])
            status = mo_mpi_impl_move(link, components[k], components[k]);
    quant->rule = (mo_scale_rule_t)scheme->rule;
    quant->flags = (unsigned)scheme->flags;
    quant->group = scheme->group;
    return status;
}

static inline mo_status_t mo_mpi_impl_move_object(mo_mpi_impl_link_t *link, mo_memory_t **memory) {
    mo_memory_t *made = NULL, *scaled = NULL;
    MO_RETURN_ON_ERROR(mo_mpi_impl_move(link, memory, &made));
    if (!link->is_scaled) {
        if (made)
            *memory = made;
        return MO_OK;
    }
    mo_quant_t quant;
    mo_mpi_impl_scheme_t scheme;
    memset(&quant, 0, sizeof quant);
    quant.struct_size = sizeof quant;
    link->status = MPI_STATUS_IGNORE;
    if (link->has_object) {
        (void)mo_memory_get_quant(*memory, &quant);
        return mo_mpi_impl_move_scales(link, &quant, &scheme,
                                       mo_desc_rank(mo_memory_desc(*memory)));
    }
    mo_status_t status = mo_mpi_impl_move_scales(link, &quant, &scheme, 0);
    if (status == MO_OK)
        status = mo_memory_with_scales(&scaled, made, &quant);
    if (status == MO_OK && *memory)
        status = mo_reorder(*memory, scaled, NULL, NULL);
    else if (status == MO_OK)
        *memory = mo_memory_retain(scaled);
    mo_memory_t *const used[] = {made, scaled, quant.scales, quant.zero_points, quant.tensor_scale};
    for (size_t i = 0; i < sizeof used / sizeof used[0]; i++)
        mo_memory_release(used[i]);
    return status;
}

static inline mo_status_t mo_mpi_send(const mo_memory_t *memory, int destination, int tag,
                                      MPI_Comm comm) {
    mo_mpi_impl_link_t link = {mo_mpi_impl_sends, true, destination, tag, comm,
                               MPI_STATUS_IGNORE, false};
    mo_memory_t *sent = (mo_memory_t *)memory;
    return destination == MPI_PROC_NULL ? MO_OK : mo_mpi_impl_move_object(&link, &sent);
}

static inline mo_status_t mo_mpi_recv(mo_memory_t **memory, int source, int tag, MPI_Comm comm,
                                      MPI_Status *status) {
    mo_mpi_impl_link_t link = {mo_mpi_impl_receives, false, source, tag, comm, status, false};
    return mo_mpi_impl_move_object(&link, memory);
}

static inline mo_status_t mo_mpi_bcast(mo_memory_t **memory, int root, MPI_Comm comm) {
    int rank = root;
    MO_RETURN_ON_ERROR(mo_mpi_impl_status(MPI_Comm_rank(comm, &rank)));
    mo_mpi_impl_link_t link = {mo_mpi_impl_broadcasts, rank == root, root, 0, comm,
                               MPI_STATUS_IGNORE,      false};
    return mo_mpi_impl_move_object(&link, memory);
}

#ifdef __cplusplus
}
#endif
#endif
