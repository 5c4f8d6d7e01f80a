#include "reorder/job.h"

#include "base/error.h"
#include "base/number_text.h"
#include "base/sized.h"

#include <memobj/cpu.h>

#include <inttypes.h>
#include <string.h>

mo_status_t mo_check_conversion(mo_dtype_t dst, mo_dtype_t src) {
    if (!mo_dtype_is_known(dst) || !mo_dtype_is_known(src))
        return MO_INVALID("%d is not a data type", (int)(mo_dtype_is_known(dst) ? src : dst));
    if (mo_dtype_is_complex(src) && !mo_dtype_is_complex(dst))
        return MO_FAIL(MO_UNSUPPORTED, "%s to %s would drop the imaginary part", mo_dtype_name(src),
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

mo_status_t mo_check_no_overlap(const mo_desc_t *written) {
    if (written->overlaps)
        return MO_FAIL(MO_NOT_WRITABLE, "%s overlaps itself, so it cannot be written",
                       MO_TEXT_OF(written));
    return MO_OK;
}

static bool holds_zero_point(mo_dtype_t dtype, int32_t zero_point) {
    const mo_traits_t *type = &mo_traits[dtype];
    if (type->class_of == MO_CLASS_FLOAT)
        return zero_point == 0;
    const int64_t largest = (int64_t)type->largest;
    return zero_point <= largest &&
           zero_point >= (type->class_of == MO_CLASS_SIGNED ? -largest - 1 : 0);
}

static mo_status_t take_factors(mo_job_t *job, const mo_reorder_options_t *options) {
    mo_conversion_t *conversion = &job->conversion;
    const bool quantizes = conversion->scaling == MO_SCALING_QUANTIZE;
    const mo_dtype_t quantized = quantizes ? conversion->dst : conversion->src;
    const mo_traits_t *traits = &mo_traits[quantized];
    if (traits->bits > 32 || traits->class_of == MO_CLASS_BOOL ||
        mo_dtype_is_complex(conversion->dst))
        return MO_FAIL(MO_UNSUPPORTED, "%s to %s cannot be %squantized",
                       mo_dtype_name(conversion->src), mo_dtype_name(conversion->dst),
                       quantizes ? "" : "de");
    for (size_t i = 0; i < options->scale_count; i++) {
        MO_REQUIRE(options->scales);
        /* By its bits, since a subnormal compares equal to zero under flush-to-zero. */
        const uint64_t code = mo_code_load(MO_F32, options->scales, (int64_t)i),
                       size = code & INT32_MAX;
        if (size == 0 || size > mo_traits[MO_F32].largest)
            return MO_INVALID("scale %zu is %s; it must be finite and not zero", i,
                              MO_TEXT_OF_ELEMENT(MO_F32, code));
        if (!options->zero_points || options->zero_points[i] == 0)
            continue;
        if (!holds_zero_point(quantized, options->zero_points[i]))
            return MO_INVALID("zero point %zu is %" PRId32 ", which does not suit %s", i,
                              options->zero_points[i], mo_dtype_name(quantized));
        conversion->zero_points = options->zero_points;
    }
    conversion->scales = options->scales;
    job->scale_count = options->scale_count;
    return MO_OK;
}

static mo_status_t take_options(mo_job_t *job, const mo_reorder_options_t *options) {
    MO_TRY(mo_check_flags(options->flags, MO_SATURATE | MO_QUANTIZE | MO_DEQUANTIZE));
    job->conversion.saturate = options->flags & MO_SATURATE;
    const unsigned direction = options->flags & (MO_QUANTIZE | MO_DEQUANTIZE);
    if (!direction && !options->scale_count && !options->scales && !options->zero_points)
        return MO_OK;
    if (direction != MO_QUANTIZE && direction != MO_DEQUANTIZE)
        return MO_INVALID("scales need either MO_QUANTIZE or MO_DEQUANTIZE");
    job->conversion.scaling =
        direction == MO_QUANTIZE ? MO_SCALING_QUANTIZE : MO_SCALING_DEQUANTIZE;
    if (options->scale_count != 1) {
        const mo_shape_t *shape = &job->src->shape;
        if (options->axis < 0 || options->axis >= shape->rank)
            return MO_INVALID("%zu scales along axis %d, which %s does not have",
                              options->scale_count, options->axis, MO_TEXT_OF(job->src));
        if ((uint64_t)shape->dims[options->axis] != options->scale_count)
            return MO_INVALID("%zu scales, but axis %d of %s needs 1 or %" PRId64,
                              options->scale_count, options->axis, MO_TEXT_OF(job->src),
                              shape->dims[options->axis]);
        job->axis = options->axis;
    }
    return take_factors(job, options);
}

mo_status_t mo_job_init(mo_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                        const mo_reorder_options_t *options) {
    const mo_shape_t *to = &dst->shape, *from = &src->shape;
    *job = (mo_job_t){dst, src, {.dst = to->dtype, .src = from->dtype}, .axis = -1};
    MO_TRY(mo_check_same_dims(dst, src));
    MO_TRY(mo_check_conversion(to->dtype, from->dtype));
    MO_TRY(mo_check_no_overlap(dst));
    if (!options)
        return MO_OK;
    mo_reorder_options_t chosen;
    MO_TRY(mo_read_sized_struct(&chosen, sizeof chosen, options, MO_FIRST_SIZE_OF_REORDER_OPTIONS,
                                "options"));
    return take_options(job, &chosen);
}

mo_status_t mo_job_init_region(mo_job_t *job, mo_window_t *window, const mo_desc_t *const descs[2],
                               const int64_t *const starts[2], const int64_t *dims) {
    const mo_desc_t *dst = descs[MO_DST], *src = descs[MO_SRC];
    *job = (mo_job_t){
        dst, src, {.dst = dst->shape.dtype, .src = src->shape.dtype}, .axis = -1, .window = window};
    MO_TRY(mo_window_init(window, descs, starts, dims));
    MO_TRY(mo_check_conversion(dst->shape.dtype, src->shape.dtype));
    return mo_check_no_overlap(dst);
}

void mo_job_key(const mo_job_t *job, mo_job_key_t *key) {
    const mo_conversion_t *conversion = &job->conversion;
    key->words[0] = job->axis;
    key->words[1] = (int64_t)mo_cpu_get_isa() << 5 | (job->window != NULL) << 4 |
                    conversion->scaling << 2 | (conversion->zero_points != NULL) << 1 |
                    conversion->saturate;
    key->length = 2;
    if (job->window) {
        key->length +=
            mo_window_key(job->window, (const mo_desc_t *[]){job->dst, job->src}, key->words + 2);
        return;
    }
    key->length += mo_desc_key(job->dst, key->words + key->length);
    key->length += mo_desc_key(job->src, key->words + key->length);
}
