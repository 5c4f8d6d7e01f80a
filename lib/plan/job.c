#include "plan/job.h"

#include "base/compiler.h"
#include "base/error.h"
#include "base/number_text.h"
#include "base/sized.h"
#include "kernels/blocks.h"

#include <memobj/cpu.h>

#include <inttypes.h>
#include <string.h>

static MO_COLD mo_status_t refuse_ranks(const mo_desc_t *const descs[2]) {
    return MO_INVALID("the ranks differ: source %s, destination %s", MO_TEXT_OF(descs[MO_SRC]),
                      MO_TEXT_OF(descs[MO_DST]));
}

static MO_COLD mo_status_t refuse_overrun(const mo_desc_t *desc, int operand, int dim,
                                          int64_t start, int64_t count) {
    return MO_INVALID("%" PRId64 " elements from %" PRId64 " do not fit dim %d of the %s, %s",
                      count, start, dim, operand == MO_DST ? "destination" : "source",
                      MO_TEXT_OF(desc));
}

static MO_NOINLINE mo_status_t require_whole_units(const mo_desc_t *desc, const int64_t *start,
                                                   const int64_t *dims) {
    const int last = desc->shape.rank - 1;
    const int64_t first = start ? start[last] : 0;
    if (mo_index_in_unit(desc->shape.dtype, first | dims[last]))
        return MO_INVALID("%" PRId64 " elements from %" PRId64
                          " cut a block of %s, which has %" PRId64,
                          dims[last], first, MO_TEXT_OF(desc), mo_unit_elements(desc->shape.dtype));
    return MO_OK;
}

static int64_t within_block(const mo_desc_t *desc, int dim, int64_t position) {
    return position - mo_divide(position, desc->block[dim]) * desc->block[dim];
}

/* Offsets along positive strides go into `skipped`. Those along negative strides stay in `origin`,
 * so that no offset in the plan is negative. */
static void locate_region(mo_region_t *region, int operand, const mo_desc_t *desc,
                          const int64_t *start) {
    const mo_shape_t *shape = &desc->shape;
    int64_t forwards = 0, backwards = desc->origin;
    for (int d = 0; d < shape->rank; d++) {
        const int64_t position = shape->before[d] + (start ? start[d] : 0);
        const bool plain = desc->block[d] == 1;
        const int64_t within = region->first[operand][d] =
            plain || region->dims[d] == 1 ? 0 : within_block(desc, d, position);
        *(shape->strides[d] < 0 ? &backwards : &forwards) +=
            plain ? position * shape->strides[d] : mo_desc_dim_offset(desc, d, position - within);
    }
    region->skipped[operand] = mo_desc_bytes(desc, forwards);
    region->origin[operand] = backwards + mo_index_in_unit(shape->dtype, forwards);
}

mo_status_t mo_region_init(mo_region_t *region, const mo_desc_t *const descs[2],
                           const int64_t *const starts[2], const int64_t *dims) {
    const int rank = descs[MO_DST]->shape.rank;
    if (rank != descs[MO_SRC]->shape.rank)
        return refuse_ranks(descs);
    region->element_count = 1;
    for (int d = 0; d < rank; d++) {
        MO_REQUIRE(dims);
        for (int operand = 0; operand < 2; operand++) {
            const int64_t start = starts[operand] ? starts[operand][d] : 0;
            if (start < 0 || dims[d] < 0 || dims[d] > descs[operand]->shape.dims[d] - start)
                return refuse_overrun(descs[operand], operand, d, start, dims[d]);
        }
        region->element_count *= region->dims[d] = dims[d];
    }
    for (int operand = 0; operand < 2 && region->element_count; operand++) {
        if (MO_UNLIKELY(mo_dtype_is_block(descs[operand]->shape.dtype)))
            MO_TRY(require_whole_units(descs[operand], starts[operand], dims));
        locate_region(region, operand, descs[operand], region->starts[operand] = starts[operand]);
    }
    return MO_OK;
}

/* It has no more words than the keys of two descriptors. Returns its length. */
static size_t region_key(const mo_region_t *region, const mo_desc_t *const descs[2], int64_t *key) {
    const int64_t *const start = key;
    for (int operand = 0; operand < 2; operand++) {
        const mo_shape_t *shape = &descs[operand]->shape;
        *key++ = (int64_t)shape->dtype << 16 | shape->rank << 8 | shape->block_count;
        *key++ = region->origin[operand];
        for (int b = 0; b < shape->block_count; b++) {
            *key++ = shape->blocks[b].dim;
            *key++ = shape->blocks[b].size;
        }
        for (int d = 0; d < shape->rank; d++) {
            *key++ = region->dims[d];
            *key++ = region->first[operand][d];
            *key++ = region->dims[d] > 1 ? shape->strides[d] : 0;
        }
    }
    return (size_t)(key - start);
}

static bool have_same_blocks(const mo_shape_t *a, const mo_shape_t *b) {
    bool same = a->block_count == b->block_count;
    for (int i = 0; same && i < a->block_count; i++)
        same = a->blocks[i].dim == b->blocks[i].dim && a->blocks[i].size == b->blocks[i].size;
    return same;
}

/* A blocked dim must start at the same place in its block, unless the region has one index on it.
 */
static MO_NOINLINE int64_t relocate_on_blocked_dim(const mo_desc_t *planned, const mo_desc_t *desc,
                                                   int dim, int64_t position, int64_t count) {
    /* Along a negative stride, the plan's own offsets hold the place within the block. */
    if (desc->shape.strides[dim] < 0 || planned->shape.strides[dim] < 0)
        return -1;
    const int64_t within = count == 1 ? 0 : within_block(desc, dim, position);
    return count == 1 || within == within_block(desc, dim, planned->shape.before[dim])
               ? mo_desc_dim_offset(desc, dim, position - within)
               : -1;
}

ptrdiff_t mo_region_relocate(const mo_desc_t *planned, const mo_desc_t *desc, const int64_t *start,
                             const int64_t *dims) {
    static const int64_t origin[MO_MAX_RANK];
    const mo_shape_t *shape = &desc->shape;
    const int rank = shape->rank;
    start = start ? start : origin;
    if (desc->origin || planned->origin || desc->overlaps != planned->overlaps ||
        (desc != planned && !have_same_blocks(shape, &planned->shape)))
        return -1;
    int64_t offset = 0;
    for (int d = 0; d < rank; d++) {
        if (start[d] < 0 || dims[d] > shape->dims[d] - start[d] ||
            (shape->strides[d] != planned->shape.strides[d] && dims[d] != 1))
            return -1;
        const int64_t position = shape->before[d] + start[d];
        const int64_t step = MO_LIKELY(desc->block[d] == 1)
                                 ? position * shape->strides[d]
                                 : relocate_on_blocked_dim(planned, desc, d, position, dims[d]);
        if (step < 0)
            return -1;
        offset += step;
    }
    const bool is_odd = mo_index_in_unit(shape->dtype, offset) ||
                        (mo_dtype_is_packed(shape->dtype) && mo_shape_has_halo(&planned->shape));
    return is_odd ? -1 : (ptrdiff_t)mo_desc_bytes(desc, offset);
}

mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src) {
    if (!mo_dtype_is_known(dst) || !mo_dtype_is_known(src))
        return MO_INVALID("%d is not a data type", (int)(mo_dtype_is_known(dst) ? src : dst));
    if (mo_dtype_is_complex(src) && !mo_dtype_is_complex(dst))
        return MO_FAIL(MO_UNSUPPORTED, "%s to %s would drop the imaginary part", mo_dtype_name(src),
                       mo_dtype_name(dst));
    if (dst != src && mo_dtype_is_block(dst) && !mo_blocks_can_be_encoded(dst))
        return MO_FAIL(MO_UNSUPPORTED,
                       "%s is only a source; of the block types, q4_0, q4_1, q5_0, q5_1, q8_0, "
                       "mxfp4, q4_k, q5_k and q6_k can be converted to",
                       mo_dtype_name(dst));
    return MO_OK;
}

mo_status_t mo_check_same_dims(const mo_desc_t *dst, const mo_desc_t *src) {
    const mo_shape_t *to = &dst->shape, *from = &src->shape;
    if (to->rank != from->rank ||
        memcmp(to->dims, from->dims, (size_t)to->rank * sizeof to->dims[0]) != 0)
        return MO_INVALID("the dims differ: source %s, destination %s; dims keep their logical "
                          "order whatever the layout, so an nhwc tensor is still NxCxHxW",
                          MO_TEXT_OF(src), MO_TEXT_OF(dst));
    return MO_OK;
}

mo_status_t mo_check_no_self_overlap(const mo_desc_t *written) {
    if (written->overlaps)
        return MO_FAIL(MO_NOT_WRITABLE, "%s overlaps itself, so it cannot be written",
                       MO_TEXT_OF(written));
    return MO_OK;
}

bool mo_holds_zero_point(mo_dtype_t quantized, int64_t zero_point) {
    const mo_traits_t *type = &mo_traits[quantized];
    if (!mo_dtype_is_integral(quantized))
        return zero_point == 0;
    const int64_t largest = (int64_t)MO_MIN(type->largest, INT32_MAX);
    return zero_point <= largest &&
           zero_point >= (type->class_of == MO_CLASS_SIGNED ? -largest - 1 : 0);
}

mo_status_t mo_take_scaling(mo_conversion_t *conversion, unsigned flags) {
    const unsigned direction = flags & (MO_QUANTIZE | MO_DEQUANTIZE);
    if (direction != MO_QUANTIZE && direction != MO_DEQUANTIZE)
        return MO_INVALID("scales need either MO_QUANTIZE or MO_DEQUANTIZE: give one%s",
                          direction ? ", not both" : "");
    conversion->scaling = direction == MO_QUANTIZE ? MO_SCALING_QUANTIZE : MO_SCALING_DEQUANTIZE;
    const mo_traits_t *traits = &mo_traits[mo_quantized_type(conversion)];
    const bool has_blocks =
        mo_dtype_is_block(conversion->dst) || mo_dtype_is_block(conversion->src);
    if (has_blocks || traits->bits > 32 || traits->class_of == MO_CLASS_BOOL ||
        mo_dtype_is_complex(conversion->dst))
        return MO_FAIL(
            MO_UNSUPPORTED, "%s to %s cannot be %squantized%s", mo_dtype_name(conversion->src),
            mo_dtype_name(conversion->dst), conversion->scaling == MO_SCALING_QUANTIZE ? "" : "de",
            has_blocks ? ": a block type holds its own scales, so use a plain mo_reorder" : "");
    return MO_OK;
}

static mo_status_t take_scales(mo_job_t *job, const mo_reorder_options_t *options) {
    mo_conversion_t *conversion = &job->conversion;
    const mo_dtype_t quantized = mo_quantized_type(conversion);
    for (size_t i = 0; i < options->scale_count; i++) {
        MO_REQUIRE(options->scales);
        const uint64_t code = mo_code_load(MO_F32, options->scales, (int64_t)i);
        if ((code & INT32_MAX) > mo_traits[MO_F32].largest)
            return MO_INVALID("scale %zu is %s; it must be finite", i,
                              MO_TEXT_OF_ELEMENT(MO_F32, code));
        if (!options->zero_points || options->zero_points[i] == 0)
            continue;
        if (!mo_holds_zero_point(quantized, options->zero_points[i]))
            return MO_INVALID("zero point %zu is %" PRId32 ", which does not suit %s", i,
                              options->zero_points[i], mo_dtype_name(quantized));
        conversion->zero_points = options->zero_points;
    }
    conversion->scales = options->scales;
    job->scale_count = options->scale_count;
    return MO_OK;
}

/* Each index of the axis is a group of its own. */
static mo_status_t take_axis(mo_job_t *job, const mo_reorder_options_t *options) {
    const mo_shape_t *shape = &job->src->shape;
    memset(&job->groups, 0, sizeof job->groups);
    if (options->scale_count == 1)
        return MO_OK;
    if (options->axis < -shape->rank || options->axis >= shape->rank)
        return MO_INVALID("%zu scales along axis %d, which %s does not have", options->scale_count,
                          options->axis, MO_TEXT_OF(job->src));
    const int axis = options->axis + (options->axis < 0 ? shape->rank : 0);
    if ((uint64_t)shape->dims[axis] != options->scale_count)
        return MO_INVALID("%zu scales, but axis %d of %s needs 1 or %" PRId64, options->scale_count,
                          options->axis, MO_TEXT_OF(job->src), shape->dims[axis]);
    job->groups.size[axis] = job->groups.stride[axis] = 1;
    return MO_OK;
}

static mo_status_t take_options(mo_job_t *job, const mo_reorder_options_t *options) {
    MO_TRY(mo_check_flags(options->flags, MO_SATURATE | MO_QUANTIZE | MO_DEQUANTIZE));
    job->conversion.saturate = options->flags & MO_SATURATE;
    const unsigned direction = options->flags & (MO_QUANTIZE | MO_DEQUANTIZE);
    if (!direction && !options->scale_count && !options->scales && !options->zero_points)
        return MO_OK;
    MO_TRY(mo_take_scaling(&job->conversion, options->flags));
    MO_TRY(take_axis(job, options));
    return take_scales(job, options);
}

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options) {
    const mo_shape_t *to = &dst->shape, *from = &src->shape;
    mo_job_start(job, dst, src);
    MO_TRY(mo_check_same_dims(dst, src));
    MO_TRY(mo_check_conversion(to->dtype, from->dtype));
    MO_TRY(mo_check_no_self_overlap(dst));
    if (!options)
        return MO_OK;
    mo_reorder_options_t chosen;
    MO_TRY(mo_read_sized_struct(&chosen, sizeof chosen, options, MO_FIRST_SIZE_OF_REORDER_OPTIONS,
                                "options"));
    return take_options(job, &chosen);
}

mo_status_t mo_job_init_region(mo_job_t *job, mo_region_t *region, const mo_desc_t *const descs[2],
                               const int64_t *const starts[2], const int64_t *dims,
                               unsigned flags) {
    const mo_desc_t *dst = descs[MO_DST], *src = descs[MO_SRC];
    MO_TRY(mo_check_flags(flags, MO_SATURATE));
    mo_job_start(job, dst, src);
    job->conversion.saturate = flags & MO_SATURATE;
    job->region = region;
    MO_TRY(mo_region_init(region, descs, starts, dims));
    MO_TRY(mo_check_conversion(dst->shape.dtype, src->shape.dtype));
    return mo_check_no_self_overlap(dst);
}

void mo_job_key(const mo_job_t *job, mo_job_key_t *key) {
    const mo_conversion_t *conversion = &job->conversion;
    key->words[0] = (int64_t)mo_cpu_get_isa() << 11 | conversion->adds_zero << 10 |
                    job->src->shape.rank << 6 | job->far << 5 | (job->region != NULL) << 4 |
                    conversion->scaling << 2 | (conversion->zero_points != NULL) << 1 |
                    conversion->saturate;
    key->length = 1;
    for (int d = 0; conversion->scaling && d < job->src->shape.rank; d++) {
        key->words[key->length++] = job->groups.size[d];
        key->words[key->length++] = job->groups.stride[d];
        key->words[key->length++] = job->groups.first[d];
    }
    if (job->region) {
        key->length += region_key(job->region, (const mo_desc_t *[]){job->dst, job->src},
                                  key->words + key->length);
        return;
    }
    key->length += mo_desc_key(job->dst, key->words + key->length);
    key->length += mo_desc_key(job->src, key->words + key->length);
}

/* The tail of the destination's innermost block, if it lies right after the data of `dim`. */
static int64_t zeros_after_dim(const mo_job_t *job, int dim) {
    const mo_shape_t *shape = &job->dst->shape;
    if (job->region || !shape->block_count || shape->after[dim] || mo_job_has_block_type(job))
        return 0;
    const mo_block_t inner = shape->blocks[shape->block_count - 1];
    if (inner.dim != dim || inner.size > MO_MAX_ZEROS)
        return 0;
    return (job->dst->padded[dim] - shape->before[dim] - shape->dims[dim]) % inner.size;
}

bool mo_boxes_pad(const mo_job_t *job) {
    const mo_desc_t *dst = job->dst;
    if (job->region)
        return true; /* a region has no padding to write */
    for (int d = 0; d < dst->shape.rank && dst->padding_size; d++)
        if (dst->padded[d] != dst->shape.dims[d] + zeros_after_dim(job, d))
            return false;
    return !mo_desc_pads_spare_nibble(dst);
}

/* The scales' digits on a dim are the group, and the index within the group. */
static const mo_digits_t *list_scale_digits(const mo_job_t *job, mo_digits_t *digits) {
    for (int d = 0, at = 0; d < job->dst->shape.rank; d++) {
        const int64_t stride = job->groups.stride[d];
        digits->first[d] = (uint8_t)at;
        digits->all[at++] = (mo_digit_t){.stride = stride, stride ? job->groups.size[d] : 1};
        digits->all[at++] = (mo_digit_t){.weight = 1};
    }
    return digits;
}

/* Drops each digit whose steps only go on from those of the next, as the blocks of `aB4b` do. It
 * would cut boxes for nothing. The digits of `kept_dim` all stay. */
static void join_digits(mo_digits_t *digits, int rank, int kept_dim) {
    int kept = 0;
    for (int d = 0; d < rank; d++) {
        const int first = digits->first[d], end = digits->first[d + 1];
        digits->first[d] = (uint8_t)kept;
        for (const mo_digit_t *digit = &digits->all[first]; digit < &digits->all[end]; digit++)
            if (digit + 1 == &digits->all[end] || d == kept_dim ||
                digit->stride != digit[1].extent * digit[1].stride)
                digits->all[kept++] = *digit;
    }
    digits->first[rank] = (uint8_t)kept;
}

bool mo_boxes_cut_blocks(const mo_job_t *job) {
    const int last = job->dst->shape.rank - 1;
    for (int k = MO_DST; k <= MO_SRC && mo_job_has_block_type(job); k++) {
        const mo_desc_t *desc = k == MO_DST ? job->dst : job->src;
        const int64_t block = desc->block[last],
                      first = job->region ? job->region->first[k][last] : desc->shape.before[last],
                      unit = mo_unit_elements((k == MO_DST ? job->src : job->dst)->shape.dtype);
        if (!mo_is_power_of_two((size_t)block) || first & (MO_MIN(block, unit) - 1))
            return true;
    }
    return false;
}

mo_status_t mo_job_visit_boxes(const mo_job_t *job, mo_box_visitor_t visit, void *context) {
    const mo_region_t *region = job->region;
    const mo_shape_t *shape = &job->dst->shape;
    if (mo_job_elements(job) == 0)
        return MO_OK;
    mo_digits_t digits[MO_OPERANDS];
    mo_index_range_t range = {shape->rank, .dims = region ? region->dims : shape->dims};
    if (shape->block_count) {
        range.zeros_dim = shape->blocks[shape->block_count - 1].dim;
        range.zeros = zeros_after_dim(job, range.zeros_dim);
    }
    /* A tile takes the loop before the zeros whole, so its block must keep that loop short. */
    const bool is_long = range.zeros && shape->dims[range.zeros_dim] + range.zeros > MO_MAX_ZEROS;
    for (int k = MO_DST; k <= MO_SRC; k++) {
        const mo_desc_t *desc = k == MO_DST ? job->dst : job->src;
        mo_desc_list_digits(desc, &digits[k]);
        if (desc->shape.block_count)
            join_digits(&digits[k], shape->rank, k == MO_DST && is_long ? range.zeros_dim : -1);
        range.operands[k].digits = &digits[k];
        range.operands[k].first = region ? region->first[k] : desc->shape.before;
        range.operands[k].origin = region ? region->origin[k] : desc->origin;
    }
    if (job->conversion.scaling) {
        range.operands[MO_SCALE].digits = list_scale_digits(job, &digits[MO_SCALE]);
        range.operands[MO_SCALE].first = job->groups.first;
    }
    return mo_visit_boxes(&range, visit, context);
}

static mo_status_t stays_in_place(mo_nest_t *box, void *context) {
    (void)context;
    bool stays = box->at[MO_DST] == box->at[MO_SRC];
    for (int i = 0; i < box->count; i++)
        stays &= box->loops[i].count == 1 ||
                 box->loops[i].stride[MO_DST] == box->loops[i].stride[MO_SRC];
    return stays ? MO_OK : MO_UNSUPPORTED;
}

bool mo_job_is_identity(const mo_job_t *job) {
    return mo_job_copies_bits(job) && (mo_desc_equal(job->dst, job->src) ||
                                       mo_job_visit_boxes(job, stays_in_place, NULL) == MO_OK);
}
