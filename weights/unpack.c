/* Making the components of a matrix that is stored in another program's convention. Most packings
 * are layouts of ours, so their components are views. */
#include "conventions.h"

#include "lookup.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

static mo_status_t view_as(mo_memory_t **out, const mo_stored_t *member, mo_dtype_t dtype, int rank,
                           const int64_t *dims, const char *layout) {
    mo_desc_t *desc = NULL;
    TRY(mo_desc_create(&desc, dtype, rank, dims, layout));
    const mo_status_t status = mo_view_stored(out, member, desc, MO_TRUST_PADDING);
    mo_desc_release(desc);
    return status;
}

/* Views words that each hold successive elements of one dim. The words are in row-major order or,
 * for a matrix that `is_transposed`, in the reverse. */
static mo_status_t view_words(mo_memory_t **out, const mo_stored_t *member,
                              const mo_weights_entry_t *entry, const int64_t *dims, int dim,
                              bool is_transposed) {
    const int count = 32 / mo_dtype_bits(entry->dtype), rank = entry->rank;
    char layout[MO_MAX_RANK + 4] = "";
    for (int i = 0; i < rank; i++) {
        const int d = is_transposed ? rank - 1 - i : i;
        layout[i] = (char)((d == dim ? 'A' : 'a') + d);
    }
    layout[rank] = (char)('0' + count);
    layout[rank + 1] = (char)('a' + dim);
    const bool is_plain = !is_transposed && dim == rank - 1 && dims[dim] % count == 0;
    return view_as(out, member, entry->dtype, rank, dims, is_plain ? NULL : layout);
}

/* Replaces `*memory` with a row-major copy in `dtype`. */
static mo_status_t copy_as(mo_memory_t **memory, mo_dtype_t dtype) {
    const mo_desc_t *old = mo_memory_desc(*memory);
    mo_memory_t *source = *memory;
    mo_status_t status = mo_memory_create_from_text(memory, mo_dtype_name(dtype), mo_desc_rank(old),
                                                    mo_desc_dims(old), NULL, 0);
    if (status == MO_OK)
        status = mo_reorder(*memory, source, NULL, NULL);
    mo_memory_release(source);
    return status;
}

/* No layout of N x K has AWQ's order, but one of N/2 x 2 x K has. */
static mo_status_t copy_from_awq(mo_memory_t **out, const mo_stored_t *member,
                                 const int64_t *dims) {
    mo_memory_t *pairs = NULL;
    TRY(view_as(&pairs, member, MO_U4, 3, (int64_t[]){dims[0] / 2, 2, dims[1]}, "cAb4a"));
    mo_status_t status = copy_as(&pairs, MO_U4);
    if (status == MO_OK)
        status = mo_memory_reshape(out, pairs, 2, dims);
    mo_memory_release(pairs);
    return status;
}

/* Replaces zero points with a copy that has `amount` added, modulo the range of the codes. */
static mo_status_t add_to(mo_memory_t **zero_points, int amount, mo_dtype_t of_codes) {
    TRY(copy_as(zero_points, MO_U8));
    uint8_t *bytes = mo_memory_get_data_handle(*zero_points);
    const int mask = (1 << mo_dtype_bits(of_codes)) - 1;
    for (size_t i = 0, count = mo_desc_size(mo_memory_desc(*zero_points)); i < count; i++)
        bytes[i] = (uint8_t)((bytes[i] + amount) & mask);
    return MO_OK;
}

static mo_status_t repeat_zero_point(mo_memory_t **out, int value, int rank,
                                     const int64_t *counts) {
    mo_memory_t *one = NULL;
    TRY(mo_memory_create_from_text(&one, "u8:1", 0, NULL, NULL, 0));
    *(uint8_t *)mo_memory_get_data_handle(one) = (uint8_t)value;
    const mo_status_t status = mo_memory_broadcast(out, one, rank, counts);
    mo_memory_release(one);
    return status;
}

static mo_status_t unpack_codes(mo_memory_t **out, const mo_joined_t *joined) {
    const mo_weights_entry_t *entry = &joined->entry;
    const mo_stored_t *codes = joined->members[MO_CODES];
    if (joined->convention->packing == MO_WORDS_OF_AWQ)
        return copy_from_awq(out, codes, entry->dims);
    if (codes->entry.dtype == MO_S32)
        return view_words(out, codes, entry, entry->dims, entry->rank - 1,
                          mo_is_transposed(joined->convention));
    return view_as(out, codes, entry->dtype, entry->rank, entry->dims, NULL);
}

static mo_status_t unpack_zero_points(mo_memory_t **out, const mo_weights_t *weights,
                                      const mo_joined_t *joined, const int64_t *counts) {
    const mo_weights_entry_t *entry = &joined->entry;
    const mo_stored_t *stored = joined->members[MO_ZERO_POINTS];
    const mo_packing_t packing = joined->convention->packing;
    if (!joined->uses_zero_points)
        return packing == MO_WORDS_OF_ROWS
                   ? repeat_zero_point(out, mo_offset_of_codes(entry->dtype), entry->rank, counts)
                   : MO_OK;
    if (packing == MO_NOT_PACKED)
        return view_as(out, stored, MO_S8, entry->rank, counts, NULL);
    if (packing == MO_WORDS_OF_AWQ)
        return copy_from_awq(out, stored, counts);
    if (stored->entry.dtype == MO_S8) { /* Unlike packed ones, these lack the codes' offset. */
        TRY(view_as(out, stored, MO_U8, entry->rank, counts, NULL));
        return add_to(out, mo_offset_of_codes(entry->dtype), entry->dtype);
    }
    TRY(view_words(out, stored, entry, counts, entry->rank - 2, packing == MO_WORDS_OF_GPTQ));
    return weights->config.stores_zeros_less_one ? add_to(out, 1, entry->dtype) : MO_OK;
}

static mo_status_t invert(mo_memory_t **out, const mo_stored_t *divisor) {
    float stored;
    memcpy(&stored, mo_stored_bytes(divisor), sizeof stored);
    /* The caller may have another rounding mode, or trap. Volatile keeps the division in place. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    volatile float value = stored;
    volatile float inverse = 1 / value;
    volatile bool is_usable = isfinite(value) && isfinite(inverse);
    fesetenv(&callers);
    if (!is_usable)
        return INVALID("%.400s: \"%.300s\" is 0 or not finite, so it cannot divide",
                       divisor->entry.path, divisor->entry.name);
    TRY(mo_memory_create_from_text(out, "f32:1", 0, NULL, NULL, 0));
    *(float *)mo_memory_get_data_handle(*out) = inverse;
    return MO_OK;
}

mo_status_t mo_unpack_components(mo_memory_t *components[MO_COMPONENTS],
                                 const mo_weights_t *weights, const mo_joined_t *joined) {
    const mo_stored_t *scales = joined->members[MO_SCALES],
                      *tensor_scale = joined->members[MO_TENSOR_SCALE];
    int64_t counts[MO_MAX_RANK] = {0};
    mo_count_groups_of(counts, &joined->entry);
    TRY(unpack_codes(&components[MO_CODES], joined));
    TRY(view_as(&components[MO_SCALES], scales,
                scales->entry.dtype == MO_U8 ? MO_E8M0 : scales->entry.dtype, joined->entry.rank,
                counts, mo_is_transposed(joined->convention) ? "ba" : NULL));
    TRY(unpack_zero_points(&components[MO_ZERO_POINTS], weights, joined, counts));
    if (!tensor_scale)
        return MO_OK;
    return joined->convention->tensor_scale_divides
               ? invert(&components[MO_TENSOR_SCALE], tensor_scale)
               : view_as(&components[MO_TENSOR_SCALE], tensor_scale, MO_F32, 0, NULL, NULL);
}
