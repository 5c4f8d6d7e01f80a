/** @file
 * Descriptors and objects to and from oneDNN 3's, on the CPU, with no copy.
 *
 * It is all in this header, so only programs that include it link oneDNN. Names with `detail` in
 * them are not part of the interface. */
#ifndef MO_DNNL_H
#define MO_DNNL_H

#include <memobj/backend.h>
#include <memobj/scaled.h>

#include <oneapi/dnnl/dnnl.h>

#include <stdio.h>
#include <string.h>

static inline mo_status_t mo_dnnl_detail_check(dnnl_status_t status, const char *work) {
    char message[96];
    if (status == dnnl_success)
        return MO_OK;
    snprintf(message, sizeof message, "oneDNN could not %s (its status is %d)", work, (int)status);
    return mo_backend_fail(status == dnnl_out_of_memory ? MO_OUT_OF_MEMORY : MO_UNSUPPORTED,
                           message);
}

static inline dnnl_data_type_t mo_dnnl_detail_type(mo_dtype_t dtype) {
    switch (dtype) {
    case MO_S8: return dnnl_s8;
    case MO_U8: return dnnl_u8;
    case MO_S32: return dnnl_s32;
    case MO_F16: return dnnl_f16;
    case MO_BF16: return dnnl_bf16;
    case MO_F32: return dnnl_f32;
    case MO_F64: return dnnl_f64;
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 7
    case MO_BOOL: return dnnl_boolean;
    case MO_S4: return dnnl_s4;
    case MO_U4: return dnnl_u4;
    case MO_F4_E2M1: return dnnl_f4_e2m1;
    case MO_F8_E4M3: return dnnl_f8_e4m3;
    case MO_F8_E5M2: return dnnl_f8_e5m2;
    case MO_E8M0: return dnnl_e8m0;
#endif
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 11
    case MO_S64: return dnnl_s64;
#endif
    default: return dnnl_data_type_undef;
    }
}

/* One of a descriptor's arrays, or zeros if it has none. */
static inline const dnnl_dim_t *mo_dnnl_detail_array(const_dnnl_memory_desc_t desc,
                                                     dnnl_query_t what) {
    static const dnnl_dims_t zeros = {0};
    const dnnl_dims_t *array = NULL;
    return dnnl_memory_desc_query(desc, what, (void *)&array) == dnnl_success && array ? *array
                                                                                       : zeros;
}

/* Refuses what has more to it than dims, strides and blocks. Then only compensation is left. */
static inline mo_status_t mo_dnnl_detail_check_plain(const_dnnl_memory_desc_t theirs, int rank) {
    dnnl_format_kind_t kind = dnnl_format_kind_undef;
    dnnl_dim_t offset = 0;
    dnnl_memory_desc_query(theirs, dnnl_query_format_kind, &kind);
    dnnl_memory_desc_query(theirs, dnnl_query_submemory_offset_s64, &offset);
    if (kind != dnnl_blocked)
        return mo_backend_fail(MO_UNSUPPORTED, "oneDNN's descriptor has an opaque format, or none "
                                               "yet; for the first, use mo_memory_pack_for_dnnl");
    for (int d = 0; d < rank; d++) {
        offset |= mo_dnnl_detail_array(theirs, dnnl_query_padded_offsets)[d];
        if (mo_dnnl_detail_array(theirs, dnnl_query_dims)[d] == DNNL_RUNTIME_DIM_VAL ||
            mo_dnnl_detail_array(theirs, dnnl_query_strides)[d] == DNNL_RUNTIME_DIM_VAL)
            return mo_backend_fail(
                MO_UNSUPPORTED,
                "oneDNN's descriptor has dims or strides that are known only at run time");
    }
    return offset ? mo_backend_fail(MO_UNSUPPORTED, "oneDNN's descriptor is a submemory with an "
                                                    "offset; convert its parent, and slice that")
                  : MO_OK;
}

/* oneDNN counts the gap after the last row. Anything past that is its own. */
static inline mo_status_t mo_dnnl_detail_check_size(const mo_desc_t *ours,
                                                    const_dnnl_memory_desc_t theirs) {
    const int bits = mo_dtype_bits(mo_desc_dtype(ours));
    uint64_t size = mo_desc_size(ours);
    for (int d = 0; d < mo_desc_rank(ours); d++) {
        int64_t steps = mo_desc_padded_dims(ours)[d];
        if (steps != mo_dnnl_detail_array(theirs, dnnl_query_padded_dims)[d])
            return mo_backend_fail(MO_UNSUPPORTED, "oneDNN's descriptor is padded past its blocks");
        for (int b = 0; b < mo_desc_block_count(ours); b++)
            steps /= mo_desc_blocks(ours)[b].dim == d ? mo_desc_blocks(ours)[b].size : 1;
        const uint64_t reach =
            ((uint64_t)steps * (uint64_t)mo_desc_strides(ours)[d] * (unsigned)bits + 7) / 8;
        size = steps > 1 && reach > size ? reach : size;
    }
    if (dnnl_memory_desc_get_size(theirs) <= size)
        return MO_OK;
    char message[192];
    snprintf(message, sizeof message,
             "oneDNN's descriptor has compensation after its data, %zu bytes in all for our %zu, "
             "which only oneDNN can write; use mo_memory_pack_for_dnnl",
             dnnl_memory_desc_get_size(theirs), mo_desc_size(ours));
    return mo_backend_fail(MO_UNSUPPORTED, message);
}

/** Refuses, with MO_UNSUPPORTED and by name, a descriptor whose bytes we could not write: an opaque
 * format, or int8 weights with compensation. */
static inline mo_status_t mo_desc_from_dnnl(mo_desc_t **out, const_dnnl_memory_desc_t theirs) {
    if (out)
        *out = NULL;
    if (!out || !theirs)
        return mo_backend_fail(MO_INVALID_ARGUMENT, "out or oneDNN's descriptor is NULL");
    int rank = 0, count = 0, dtype = MO_BOOL;
    dnnl_data_type_t type = dnnl_data_type_undef;
    dnnl_memory_desc_query(theirs, dnnl_query_ndims_s32, &rank);
    dnnl_memory_desc_query(theirs, dnnl_query_data_type, &type);
    mo_status_t status = mo_dnnl_detail_check_plain(theirs, rank);
    if (status != MO_OK)
        return status;
    while (mo_dtype_name((mo_dtype_t)dtype) && mo_dnnl_detail_type((mo_dtype_t)dtype) != type)
        dtype++;
    if (!mo_dtype_name((mo_dtype_t)dtype) || type == dnnl_data_type_undef)
        return mo_backend_fail(MO_UNSUPPORTED, "oneDNN's descriptor has a type that we lack");
    mo_block_t blocks[DNNL_MAX_NDIMS];
    dnnl_memory_desc_query(theirs, dnnl_query_inner_nblks_s32, &count);
    for (int b = 0; b < count; b++) {
        blocks[b].dim = (int)mo_dnnl_detail_array(theirs, dnnl_query_inner_idxs)[b];
        blocks[b].size = mo_dnnl_detail_array(theirs, dnnl_query_inner_blks)[b];
    }
    status = mo_desc_create_blocked(
        out, (mo_dtype_t)dtype, rank, mo_dnnl_detail_array(theirs, dnnl_query_dims),
        mo_dnnl_detail_array(theirs, dnnl_query_strides), count, blocks);
    if (status == MO_OK && (status = mo_dnnl_detail_check_size(*out, theirs)) != MO_OK) {
        mo_desc_release(*out);
        *out = NULL;
    }
    return status;
}

/* oneDNN makes blocks only from a format tag, so each is tried. It also tells descriptors apart by
 * strides that are never stepped, so a tag that has those right too is preferred. */
static inline mo_status_t mo_dnnl_detail_find_tag(dnnl_memory_desc_t *out, const mo_desc_t *desc) {
    for (int tag = dnnl_a; tag < dnnl_format_tag_last; tag++) {
        dnnl_memory_desc_t theirs = NULL;
        mo_desc_t *back = NULL;
        if (dnnl_memory_desc_create_with_tag(&theirs, mo_desc_rank(desc), mo_desc_dims(desc),
                                             mo_dnnl_detail_type(mo_desc_dtype(desc)),
                                             (dnnl_format_tag_t)tag) != dnnl_success)
            continue;
        const bool same = mo_desc_from_dnnl(&back, theirs) == MO_OK && mo_desc_equal(back, desc);
        const bool exact = same && !memcmp(mo_desc_strides(back), mo_desc_strides(desc),
                                           (size_t)mo_desc_rank(desc) * sizeof(int64_t));
        mo_desc_release(back);
        const bool better = exact || (same && !*out);
        dnnl_memory_desc_destroy(better ? *out : theirs);
        *out = better ? theirs : *out;
        if (exact)
            break;
    }
    return *out ? MO_OK
                : mo_backend_fail(MO_UNSUPPORTED,
                                  "oneDNN has no format tag for these blocks and strides");
}

/** The caller destroys `*out`. A scalar gets one dim of 1. oneDNN has no halos or negative strides,
 * and only the blocked layouts that its format tags name; finding one takes up to a millisecond. */
static inline mo_status_t mo_desc_to_dnnl(dnnl_memory_desc_t *out, const mo_desc_t *desc) {
    if (out)
        *out = NULL;
    if (!out || !desc)
        return mo_backend_fail(MO_INVALID_ARGUMENT, "out or desc is NULL");
    const dnnl_data_type_t type = mo_dnnl_detail_type(mo_desc_dtype(desc));
    if (type == dnnl_data_type_undef)
        return mo_backend_fail(MO_UNSUPPORTED, "oneDNN does not have this type");
    const int rank = mo_desc_rank(desc);
    dnnl_dims_t dims = {1}, strides = {1};
    for (int d = 0; d < rank; d++) {
        dims[d] = mo_desc_dims(desc)[d];
        strides[d] = mo_desc_strides(desc)[d];
        if (mo_desc_halo_before(desc)[d] || mo_desc_halo_after(desc)[d] ||
            (strides[d] < 0 && dims[d] > 1))
            return mo_backend_fail(MO_UNSUPPORTED, "oneDNN takes no halo and no negative stride");
        strides[d] = strides[d] < 0 ? -strides[d] : strides[d];
    }
    if (mo_desc_block_count(desc))
        return mo_dnnl_detail_find_tag(out, desc);
    return mo_dnnl_detail_check(
        dnnl_memory_desc_create_with_strides(out, rank ? rank : 1, dims, type, strides),
        "take these strides");
}

/** A oneDNN memory on the object's bytes, which the caller destroys.
 *
 * It only borrows them, as oneDNN has no release callback: keep `memory` alive, and do not rebind
 * or grow it, until oneDNN is done. A read-only object needs the flag MO_READ_ONLY, your promise
 * that it will only be a primitive's input. */
static inline mo_status_t mo_memory_to_dnnl(dnnl_memory_t *out, const mo_memory_t *memory,
                                            dnnl_engine_t engine, unsigned flags) {
    mo_device_info_t device;
    dnnl_engine_kind_t kind = dnnl_any_engine;
    if (out)
        *out = NULL;
    if (!out || !engine || mo_memory_ownership(memory) == MO_OWNERSHIP_NONE ||
        (flags & ~(unsigned)MO_READ_ONLY))
        return mo_backend_fail(
            MO_INVALID_ARGUMENT,
            "out, the engine or the object's buffer is missing, or a flag is unknown");
    if (mo_memory_is_scaled(memory))
        return mo_backend_fail(MO_UNSUPPORTED,
                               "a oneDNN memory has no scales; pass it mo_memory_view_codes of a "
                               "scaled object, and mo_memory_get_quant's scales as attributes");
    memset(&device, 0, sizeof device);
    device.struct_size = sizeof device;
    dnnl_engine_get_kind(engine, &kind);
    if (mo_device_get_info(mo_memory_device(memory), &device) != MO_OK ||
        device.handles != MO_HANDLE_HOST || kind != dnnl_cpu)
        return mo_backend_fail(MO_UNSUPPORTED,
                               "the bridge to oneDNN takes only host memory and a CPU engine");
    if (mo_memory_is_read_only(memory) && !(flags & MO_READ_ONLY))
        return mo_backend_fail(
            MO_NOT_WRITABLE,
            "oneDNN could write to this read-only object; pass MO_READ_ONLY if it will not");
    if (mo_memory_alignment(memory) &&
        mo_memory_alignment(memory) <
            (size_t)mo_dtype_bits(mo_desc_dtype(mo_memory_desc(memory))) / 8)
        return mo_backend_fail(MO_UNSUPPORTED, "the object is misaligned; give oneDNN a clone");
    dnnl_memory_desc_t desc = NULL;
    mo_status_t status = mo_desc_to_dnnl(&desc, mo_memory_desc(memory));
    if (status != MO_OK)
        return status;
    status = mo_dnnl_detail_check(
        dnnl_memory_create(out, desc, engine, mo_memory_get_data_handle(memory)), "make a memory");
    dnnl_memory_desc_destroy(desc);
    return status;
}

static inline void mo_dnnl_detail_destroy(void *handle, void *theirs) {
    (void)handle;
    dnnl_memory_destroy((dnnl_memory_t)theirs);
}

/** An object on the bytes of a oneDNN memory. Flags are those of mo_memory_wrap.
 *
 * With `adopt`, `theirs` is destroyed when the object and its views have gone, which keeps alive a
 * buffer that oneDNN allocated. Otherwise, and for a handle of yours, you keep the bytes alive. */
static inline mo_status_t mo_memory_from_dnnl(mo_memory_t **out, dnnl_memory_t theirs, bool adopt,
                                              unsigned flags) {
    const_dnnl_memory_desc_t their_desc = NULL;
    dnnl_engine_t engine = NULL;
    dnnl_engine_kind_t kind = dnnl_any_engine;
    mo_buffer_t buffer = {NULL, 0, adopt ? mo_dnnl_detail_destroy : NULL, theirs};
    if (out)
        *out = NULL;
    if (!theirs || dnnl_memory_get_memory_desc(theirs, &their_desc) != dnnl_success ||
        dnnl_memory_get_engine(theirs, &engine) != dnnl_success)
        return mo_backend_fail(MO_INVALID_ARGUMENT, "oneDNN's memory is NULL");
    dnnl_engine_get_kind(engine, &kind);
    if (kind != dnnl_cpu)
        return mo_backend_fail(MO_UNSUPPORTED, "the bridge to oneDNN takes only a CPU engine");
    mo_desc_t *desc = NULL;
    mo_status_t status = mo_desc_from_dnnl(&desc, their_desc);
    if (status == MO_OK)
        status = mo_dnnl_detail_check(dnnl_memory_get_data_handle(theirs, &buffer.handle),
                                      "give its handle");
    buffer.capacity = mo_desc_size(desc);
    if (status == MO_OK)
        status = mo_memory_wrap(out, desc, NULL, &buffer, flags);
    mo_desc_release(desc);
    return status;
}

static inline dnnl_status_t mo_dnnl_detail_reorder(dnnl_memory_t dst, dnnl_memory_t src,
                                                   dnnl_engine_t engine) {
    const_dnnl_memory_desc_t to = NULL, from = NULL;
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t reorder = NULL;
    dnnl_stream_t stream = NULL;
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, src}, {DNNL_ARG_TO, dst}};
    dnnl_memory_get_memory_desc(dst, &to);
    dnnl_memory_get_memory_desc(src, &from);
    dnnl_status_t status =
        dnnl_reorder_primitive_desc_create(&plan, from, engine, to, engine, NULL);
    if (status == dnnl_success)
        status = dnnl_primitive_create(&reorder, plan);
    if (status == dnnl_success)
        status = dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
    if (status == dnnl_success)
        status = dnnl_primitive_execute(reorder, stream, 2, arguments);
    if (status == dnnl_success)
        status = dnnl_stream_wait(stream);
    dnnl_stream_destroy(stream);
    dnnl_primitive_destroy(reorder);
    dnnl_primitive_desc_destroy(plan);
    return status;
}

/** `src` in any descriptor that a primitive chose, opaque or with compensation too: our bytes,
 * filled by oneDNN's own reorder.
 *
 * `*bytes` is a new u8 object, and `*packed` borrows it as for mo_memory_to_dnnl. */
static inline mo_status_t mo_memory_pack_for_dnnl(mo_memory_t **bytes, dnnl_memory_t *packed,
                                                  const mo_memory_t *src,
                                                  const_dnnl_memory_desc_t wanted,
                                                  dnnl_engine_t engine) {
    if (bytes)
        *bytes = NULL;
    if (packed)
        *packed = NULL;
    if (!bytes || !packed || !wanted)
        return mo_backend_fail(MO_INVALID_ARGUMENT, "bytes, packed or wanted is NULL");
    const int64_t size = (int64_t)dnnl_memory_desc_get_size(wanted);
    dnnl_memory_t from = NULL;
    mo_desc_t *desc = NULL;
    mo_status_t status = mo_memory_to_dnnl(&from, src, engine, MO_READ_ONLY);
    if (status == MO_OK)
        status = mo_desc_create(&desc, MO_U8, 1, &size, NULL);
    if (status == MO_OK)
        status = mo_memory_create(bytes, desc, NULL, MO_ZERO_DATA);
    if (status == MO_OK)
        status = mo_dnnl_detail_check(
            dnnl_memory_create(packed, wanted, engine, mo_memory_get_data_handle(*bytes)),
            "make a memory");
    if (status == MO_OK)
        status = mo_dnnl_detail_check(mo_dnnl_detail_reorder(*packed, from, engine),
                                      "reorder to that descriptor");
    if (status != MO_OK) {
        dnnl_memory_destroy(*packed);
        mo_memory_release(*bytes);
        *packed = NULL;
        *bytes = NULL;
    }
    dnnl_memory_destroy(from);
    mo_desc_release(desc);
    return status;
}

#endif
