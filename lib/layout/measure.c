#include "layout/measure.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>

static MO_COLD mo_status_t too_large(const mo_desc_t *desc, const char *what) {
    char dims[MO_DESC_TEXT_SIZE];
    mo_text_t text = {dims, sizeof dims, 0};
    mo_text_add(&text, "%s:", mo_dtype_name(desc->shape.dtype));
    mo_text_add_list(&text, desc->shape.dims, desc->shape.rank, "x");
    return MO_FAIL(MO_OVERFLOW, "%s is too large: its %s", dims, what);
}

/* Blocks are mostly powers of two, and a division costs as much as the rest of a dim's work. */
static int64_t whole_blocks(int64_t positions, int64_t block) {
    return block & (block - 1) ? positions / block : positions >> __builtin_ctzll((uint64_t)block);
}

/* Sets the padded dims and the number of positions. Zero dims count as 1 there, so that an empty
 * tensor's strides fit too. */
static bool pad_dims(mo_desc_t *desc, int64_t *positions) {
    const mo_shape_t *shape = &desc->shape;
    for (int d = 0; d < shape->rank; d++)
        desc->block[d] = 1;
    for (int b = 0; b < shape->block_count; b++) {
        int64_t *block = &desc->block[shape->blocks[b].dim];
        if (!MO_MUL_FITS(*block, shape->blocks[b].size, block))
            return false;
    }
    *positions = desc->element_count = 1;
    for (int d = 0; d < shape->rank; d++) {
        int64_t used = 0, block = desc->block[d];
        if (!MO_ADD_FITS(shape->before[d], shape->dims[d], &used) ||
            !MO_ADD_FITS(used, shape->after[d], &used) ||
            !MO_MUL_FITS(used ? whole_blocks(used - 1, block) + 1 : 0, block, &desc->padded[d]) ||
            !MO_MUL_FITS(*positions, MO_MAX(desc->padded[d], block), positions))
            return false;
        desc->element_count *= shape->dims[d];
    }
    return true;
}

/* Fills in dense strides or compares the given strides with them, and measures the span. It sets
 * `*tangled` if the strides interleave, so that only a search can tell whether they overlap. */
static bool place_dims(mo_desc_t *desc, bool *tangled) {
    mo_shape_t *shape = &desc->shape;
    int64_t dense_stride = 1;
    for (int d = 0; d < shape->rank; d++)
        dense_stride *= desc->block[d];
    desc->span = dense_stride;
    desc->origin = 0;
    desc->dense = true;
    desc->overlaps = false;
    for (int i = shape->rank - 1; i >= 0; i--) {
        int d = shape->order[i];
        int64_t steps = whole_blocks(desc->padded[d], desc->block[d]) - 1, reach = 0;
        if (!shape->has_strides)
            shape->strides[d] = dense_stride;
        if (steps <= 0 || desc->element_count == 0) {
            dense_stride *= MO_MAX(steps, 0) + 1;
            continue;
        }
        desc->dense &= shape->strides[d] == dense_stride;
        desc->overlaps |= shape->strides[d] == 0;
        *tangled |= mo_magnitude(shape->strides[d]) < (uint64_t)desc->span;
        dense_stride *= steps + 1;
        if (!MO_MUL_FITS(steps, mo_magnitude(shape->strides[d]), &reach) ||
            !MO_ADD_FITS(desc->span, reach, &desc->span))
            return false;
        desc->origin += shape->strides[d] < 0 ? reach : 0;
    }
    if (desc->element_count == 0)
        desc->span = 0;
    return true;
}

static MO_COLD mo_status_t refuse_overlap(const mo_desc_t *desc) {
    return MO_INVALID("the strides of %s overlap, which leaves no room for its padding",
                      MO_TEXT_OF(desc));
}

static MO_NOINLINE mo_status_t check_whole_units(const mo_desc_t *desc) {
    const mo_shape_t *shape = &desc->shape;
    const char *name = mo_dtype_name(shape->dtype);
    const int last = shape->rank - 1, unit = (int)mo_unit_elements(shape->dtype);
    if (last < 0 || shape->dims[last] % unit)
        return MO_INVALID("the last dim of %s must be whole blocks of %d elements",
                          MO_TEXT_OF(desc), unit);
    if (shape->block_count || mo_shape_has_halo(shape))
        return MO_INVALID("%s takes no blocked layout and no halo, so %s is refused; "
                          "mo_split_blocks gives its elements in any layout",
                          name, MO_TEXT_OF(desc));
    for (int d = 0; d <= last && desc->element_count; d++)
        if (d == last ? shape->strides[d] != 1 : shape->dims[d] > 1 && shape->strides[d] % unit)
            return MO_INVALID("%s would cut blocks of %s: its last dim must have stride 1, and "
                              "the others a multiple of %d",
                              MO_TEXT_OF(desc), name, unit);
    return MO_OK;
}

mo_status_t mo_desc_measure(mo_desc_t *desc) {
    mo_shape_t *shape = &desc->shape;
    for (int d = 0; d < shape->rank; d++)
        if (shape->before[d] < 0 || shape->after[d] < 0)
            return MO_INVALID("the halo of dim %d is negative: %" PRId64 "+%" PRId64, d,
                              shape->before[d], shape->after[d]);
    int64_t positions = 0;
    if (!pad_dims(desc, &positions))
        return too_large(desc, "padded dims hold more than 2^63 elements");
    bool tangled = false;
    if (!place_dims(desc, &tangled))
        return too_large(desc, "strides span more than 2^63 elements");
    if (MO_UNLIKELY(mo_dtype_is_block(shape->dtype)))
        MO_TRY(check_whole_units(desc));
    if (!mo_count_bytes(shape->dtype, desc->span, &desc->size))
        return too_large(desc, "size in bytes is past what this machine can address");

    /* What makes no difference is cleared, so that it does not tell equal descriptors apart. */
    if (!mo_shape_has_halo(shape))
        memset(shape->fill, 0, sizeof shape->fill);
    shape->keeps_spare &= mo_index_in_unit(shape->dtype, desc->span) != 0;

    int64_t padding = desc->size ? positions - desc->element_count : 0;
    desc->overlaps = desc->overlaps || (tangled && mo_desc_find_overlap(desc));
    if (desc->overlaps && padding)
        return refuse_overlap(desc);
    mo_count_bytes(shape->dtype, padding + mo_desc_pads_spare_nibble(desc), &desc->padding_size);
    desc->alignment_mask = mo_alignment_mask(shape->dtype);
    return MO_OK;
}

void mo_desc_init_as_bytes(mo_desc_t *bytes, const mo_desc_t *blocks) {
    mo_shape_t *shape = &bytes->shape;
    const int last = blocks->shape.rank - 1;
    mo_shape_copy(shape, &blocks->shape);
    shape->dtype = MO_U8;
    shape->dims[last] = mo_byte_of(blocks->shape.dtype, shape->dims[last]);
    for (int d = 0; d < last; d++)
        shape->strides[d] = blocks->size && shape->dims[d] > 1
                                ? mo_byte_of(blocks->shape.dtype, shape->strides[d])
                                : 0;
    bytes->fills_size = 0;
    (void)mo_desc_measure(bytes);
}
