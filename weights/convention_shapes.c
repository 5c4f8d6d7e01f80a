/* Working out a quantised matrix's type, dims and groups from its stored shapes and the config.
 *
 * The config lists groupings, but names their modules by classes and regular expressions, which
 * only the model's own code can resolve. So each grouping is tried on the shapes, and exactly one
 * must fit. */
#include "conventions.h"

#include "lookup.h"

#include <stdio.h>
#include <string.h>

enum { DIMS_TEXT_SIZE = 21 * MO_MAX_RANK + 1 };

static int64_t divide_up(int64_t count, int64_t size) {
    return count / size + (count % size != 0);
}

void mo_count_groups_of(int64_t *counts, const mo_weights_entry_t *entry) {
    for (int d = 0; d < entry->rank; d++)
        counts[d] = divide_up(entry->dims[d], entry->group[d]);
}

static const char *dims_text(char text[DIMS_TEXT_SIZE], int rank, const int64_t *dims) {
    int length = snprintf(text, DIMS_TEXT_SIZE, "%s", rank ? "" : "a scalar");
    for (int d = 0; d < rank; d++)
        length += snprintf(text + length, (size_t)(DIMS_TEXT_SIZE - length), "%s%" PRId64,
                           d ? "x" : "", dims[d]);
    return text;
}

static bool is_one_element(const mo_stored_t *member) {
    return member->entry.size == (uint64_t)mo_dtype_block_bytes(member->entry.dtype);
}

/* Dims of 1 at the end may be left out or added. */
static mo_status_t check_dims(const mo_stored_t *member, int rank, const int64_t *dims) {
    const mo_weights_entry_t *entry = &member->entry;
    char texts[2][DIMS_TEXT_SIZE];
    for (int d = 0; d < rank || d < entry->rank; d++)
        if ((d < rank ? dims[d] : 1) != (d < entry->rank ? entry->dims[d] : 1))
            return INVALID("\"%.300s\" is %s, and should be %s", entry->name,
                           dims_text(texts[0], entry->rank, entry->dims),
                           dims_text(texts[1], rank, dims));
    return MO_OK;
}

static mo_status_t refuse_type(const mo_stored_t *member, const char *wanted) {
    return INVALID("\"%.300s\" is %s, and should be %s", member->entry.name,
                   mo_dtype_name(member->entry.dtype), wanted);
}

/* Reads an element of s32 or s64. */
static int64_t integer_at(const mo_stored_t *member, int64_t index) {
    int32_t narrow = 0;
    int64_t wide = 0;
    if (member->entry.dtype == MO_S32)
        memcpy(&narrow, mo_stored_bytes(member) + index * 4, sizeof narrow);
    else
        memcpy(&wide, mo_stored_bytes(member) + index * 8, sizeof wide);
    return wide + narrow;
}

static mo_status_t check_integers(const mo_stored_t *member, int64_t count) {
    if (member->entry.dtype != MO_S32 && member->entry.dtype != MO_S64)
        return refuse_type(member, "s32 or s64");
    return check_dims(member, 1, &count);
}

static mo_status_t read_shape(int64_t *dims, const mo_joined_t *joined, int bits) {
    const int rank = joined->entry.rank;
    int64_t words[MO_MAX_RANK];
    TRY(check_integers(joined->members[MO_SHAPE], rank));
    for (int d = 0; d < rank; d++) {
        if ((dims[d] = integer_at(joined->members[MO_SHAPE], d)) < 0 || dims[d] > INT64_MAX / 32)
            return INVALID("its stored shape has a dim of %" PRId64, dims[d]);
        words[d] = d == rank - 1 ? divide_up(dims[d] * bits, 32) : dims[d];
    }
    return check_dims(joined->members[MO_CODES], rank, words);
}

/* Sets the matrix's type and dims. `bits` counts only for codes that are packed into words. */
static mo_status_t unpack_dims(mo_joined_t *joined, int64_t *dims, int bits) {
    const mo_weights_entry_t *stored = &joined->members[MO_CODES]->entry;
    const mo_packing_t packing = joined->convention->packing;
    mo_weights_entry_t *entry = &joined->entry;
    const int last = stored->rank - 1;
    if (stored->size == 0)
        return FAIL(MO_UNSUPPORTED, "it is empty");
    entry->dims = memcpy(dims, stored->dims, (size_t)stored->rank * sizeof *dims);
    entry->rank = stored->rank - (packing == MO_IN_BLOCKS);
    entry->dtype = packing == MO_NOT_PACKED ? stored->dtype
                   : stored->dtype == MO_U8 ? MO_F4_E2M1
                   : bits == 8              ? MO_U8
                                            : MO_U4;
    if (packing == MO_IN_BLOCKS && (dims[last] != 16 || entry->rank < 2))
        return INVALID("\"%.300s\" is not rows of blocks of 16 bytes", stored->name);
    if (mo_is_transposed(joined->convention) && stored->rank != 2)
        return INVALID("\"%.300s\" is not a matrix", stored->name);
    switch (packing) {
    case MO_NOT_PACKED: break;
    case MO_IN_BYTES: dims[last] *= 2; break;
    case MO_IN_BLOCKS: dims[last - 1] *= 32; break;
    case MO_WORDS_OF_ROWS: return read_shape(dims, joined, bits);
    case MO_WORDS_OF_GPTQ:
    case MO_WORDS_OF_AWQ:
        dims[0] = stored->dims[1] * (packing == MO_WORDS_OF_AWQ ? 32 / bits : 1);
        dims[1] = packing == MO_WORDS_OF_AWQ ? stored->dims[0] : stored->dims[0] * 32 / bits;
    }
    return MO_OK;
}

static mo_status_t check_scales(const mo_joined_t *joined, const int64_t *counts) {
    const mo_stored_t *scales = joined->members[MO_SCALES],
                      *tensor_scale = joined->members[MO_TENSOR_SCALE];
    const mo_dtype_t dtype = scales->entry.dtype;
    const int rank = joined->entry.rank;
    /* Bytes are the exponents of the MX formats, which have only float codes. */
    const bool is_mx =
        dtype == MO_U8 && !tensor_scale && mo_dtype_class(joined->entry.dtype) == MO_CLASS_FLOAT;
    if (!is_mx && (mo_dtype_class(dtype) != MO_CLASS_FLOAT || mo_dtype_bits(dtype) < 8))
        return refuse_type(scales, "of a float type");
    if (tensor_scale && tensor_scale->entry.dtype != MO_F32)
        return refuse_type(tensor_scale, "f32");
    if (tensor_scale)
        TRY(check_dims(tensor_scale, 0, NULL));
    return check_dims(scales, rank,
                      mo_is_transposed(joined->convention) ? (int64_t[]){counts[1], counts[0]}
                                                           : counts);
}

static mo_status_t check_zero_points(mo_joined_t *joined, const mo_grouping_t *grouping,
                                     int64_t *counts) {
    const mo_stored_t *zero_points = joined->members[MO_ZERO_POINTS];
    const int rank = joined->entry.rank, bits = mo_dtype_bits(joined->entry.dtype);
    joined->uses_zero_points =
        grouping->bits ? !grouping->is_symmetric
                       : zero_points && mo_dtype_class(joined->entry.dtype) != MO_CLASS_FLOAT;
    if (!joined->uses_zero_points)
        return MO_OK;
    if (!zero_points)
        return INVALID("it has no zero points, though it is not symmetric");
    const bool is_packed =
        zero_points->entry.dtype == MO_S32 && joined->convention->packing != MO_NOT_PACKED;
    if (!is_packed && (zero_points->entry.dtype != MO_S8 || mo_is_transposed(joined->convention)))
        return refuse_type(zero_points,
                           joined->convention->packing == MO_NOT_PACKED ? "s8" : "s32");
    if (is_packed)
        counts[rank - 2] = divide_up(counts[rank - 2] * bits, 32);
    return check_dims(zero_points, rank,
                      mo_is_transposed(joined->convention) ? (int64_t[]){counts[1], counts[0]}
                                                           : counts);
}

static mo_status_t try_grouping(mo_joined_t *joined, const mo_grouping_t *grouping, int64_t *dims,
                                int64_t *group) {
    mo_weights_entry_t *entry = &joined->entry;
    const bool is_in_words = joined->members[MO_CODES]->entry.dtype == MO_S32;
    TRY(unpack_dims(joined, dims, grouping->bits ? grouping->bits : 4));
    if (grouping->bits &&
        (grouping->is_float != (mo_dtype_class(entry->dtype) == MO_CLASS_FLOAT) ||
         (!is_in_words && grouping->is_float && grouping->bits != mo_dtype_bits(entry->dtype))))
        return INVALID("its codes are %s, and not %s of %d bits",
                       is_in_words ? "integers" : mo_dtype_name(entry->dtype),
                       grouping->is_float ? "floats" : "integers", grouping->bits);
    const bool has_one_scale = !grouping->rows && is_one_element(joined->members[MO_SCALES]);
    for (int d = 0; d < entry->rank; d++) {
        const int64_t size = d == entry->rank - 1   ? grouping->columns
                             : d == entry->rank - 2 ? grouping->rows
                                                    : !has_one_scale;
        group[d] = size && size < dims[d] ? size : dims[d];
    }
    entry->group = group;
    int64_t counts[MO_MAX_RANK] = {0};
    mo_count_groups_of(counts, entry);
    TRY(check_scales(joined, counts));
    if (is_in_words && grouping->bits && grouping->bits != 4 &&
        (grouping->bits != 8 || joined->convention->packing == MO_WORDS_OF_AWQ))
        return FAIL(MO_UNSUPPORTED, "it has packed codes of %d bits, which are not read",
                    grouping->bits);
    return check_zero_points(joined, grouping, counts);
}

/* Without a config, a group along K is taken only if it is a power of two that divides K. Any other
 * count of scales could come from several sizes. */
static int list_usual_groupings(mo_grouping_t *groupings, mo_joined_t *joined, int64_t *dims) {
    const mo_weights_entry_t *scales = &joined->members[MO_SCALES]->entry;
    const mo_convention_t *convention = joined->convention;
    int count = 0;
    if (convention->columns) {
        groupings[count++] = (mo_grouping_t){1, .columns = convention->columns};
        return count;
    }
    if (convention->packing == MO_NOT_PACKED)
        groupings[count++] = (mo_grouping_t){128, .columns = 128};
    groupings[count++] = (mo_grouping_t){.rows = 1};
    groupings[count++] = (mo_grouping_t){0};
    if (unpack_dims(joined, dims, 4) != MO_OK || scales->rank != joined->entry.rank ||
        !scales->size)
        return count;
    const int64_t inputs = dims[scales->rank - 1], groups = scales->dims[scales->rank - 1],
                  size = inputs / groups;
    if (size > 1 && size * groups == inputs && (size & (size - 1)) == 0)
        groupings[count++] = (mo_grouping_t){1, .columns = size};
    return count;
}

/* An index that was never set is all -1. */
static mo_status_t check_order(const mo_joined_t *joined, const mo_quant_config_t *config) {
    const mo_stored_t *index = joined->members[MO_GROUP_INDEX];
    const int last = joined->entry.rank - 1;
    const int64_t inputs = joined->entry.dims[last], size = joined->entry.group[last];
    bool is_in_order = index || !config->has_activation_order || size == inputs, is_unset = index;
    if (index)
        TRY(check_integers(index, inputs));
    for (int64_t k = 0; index && k < inputs; k++) {
        is_in_order &= integer_at(index, k) == k / size;
        is_unset &= integer_at(index, k) == -1;
    }
    return is_in_order || is_unset ? MO_OK
                                   : FAIL(MO_UNSUPPORTED,
                                          "it is %s with activation order (desc_act or actorder), "
                                          "whose groups are not runs of inputs, and so is not read",
                                          joined->convention->name);
}

mo_status_t mo_fit_shapes(mo_joined_t *joined, const mo_quant_config_t *config, int64_t *dims,
                          int64_t *group) {
    mo_grouping_t usual[4];
    const mo_grouping_t *groupings = config->grouping_count ? config->groupings : usual,
                        *chosen = NULL;
    const int count =
        config->grouping_count ? config->grouping_count : list_usual_groupings(usual, joined, dims);
    const mo_grouping_t *closest = groupings;
    int64_t other[MO_MAX_RANK];
    for (const mo_grouping_t *grouping = groupings; grouping < groupings + count; grouping++) {
        const mo_status_t status = try_grouping(joined, grouping, dims, chosen ? other : group);
        closest = status == MO_UNSUPPORTED ? grouping : closest;
        if (status == MO_OK && chosen &&
            memcmp(other, group, (size_t)joined->entry.rank * sizeof *group) != 0)
            return FAIL(MO_UNSUPPORTED,
                        "its scales fit groups of both %" PRId64 "x%" PRId64 " and %" PRId64
                        "x%" PRId64,
                        chosen->rows, chosen->columns, grouping->rows, grouping->columns);
        /* Zero points that are stored in a symmetric scheme are 0, so using them does no harm. */
        if (status == MO_OK && (!chosen || joined->uses_zero_points))
            chosen = grouping;
    }
    const mo_status_t status = try_grouping(joined, chosen ? chosen : closest, dims, group);
    if (status == MO_INVALID_ARGUMENT && config->grouping_count)
        return FAIL(status, "%s, by %.400s", mo_last_error(), config->origin);
    if (status == MO_INVALID_ARGUMENT && count > 1)
        return FAIL(status,
                    "%s, or have one scale for each row or for all; other groups need a "
                    "quantization_config",
                    mo_last_error());
    return status == MO_OK ? check_order(joined, config) : status;
}
