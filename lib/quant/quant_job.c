#include "quant/quant_job.h"

#include "base/text.h"
#include "memory/memory.h"

#include <inttypes.h>

const char *const mo_quant_roles[MO_QUANT_OPERANDS] = {"destination", "source", "scales",
                                                       "zero points", "tensor scale"};

static bool is_integer(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_SIGNED ||
           mo_traits[dtype].class_of == MO_CLASS_UNSIGNED;
}

static bool is_real_float(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_FLOAT;
}

static mo_status_t take_groups(mo_quant_job_t *job, const int64_t *group) {
    const mo_shape_t *shape = &job->descs[MO_SRC]->shape;
    for (int d = 0; d < shape->rank; d++) {
        MO_REQUIRE(group);
        if (group[d] < 1)
            return MO_INVALID("the group of dim %d is %" PRId64
                              "; it must be at least 1, or the dim itself for one scale",
                              d, group[d]);
        job->group[d] = MO_MIN(group[d], MO_MAX(shape->dims[d], 1));
    }
    return MO_OK;
}

static MO_NOINLINE mo_status_t check_dims(const mo_quant_job_t *job, int operand) {
    const mo_shape_t *shape = &job->descs[MO_SRC]->shape, *given = &job->descs[operand]->shape;
    int64_t wanted[MO_MAX_RANK];
    bool fits = given->rank == shape->rank;
    for (int d = 0; d < shape->rank; d++) {
        wanted[d] = mo_ceil_div(shape->dims[d], job->group[d]);
        /* A scaled object may keep the scale of an empty dim. */
        fits = fits && (given->dims[d] == wanted[d] || (wanted[d] == 0 && given->dims[d] == 1));
    }
    if (fits)
        return MO_OK;
    char dims[MO_MAX_RANK * 21] = "scalar";
    mo_text_add_list(&(mo_text_t){dims, sizeof dims, 0}, wanted, shape->rank, "x");
    return MO_INVALID("the %s are %s, but the groups of %s need the dims %s",
                      mo_quant_roles[operand], MO_TEXT_OF(job->descs[operand]),
                      MO_TEXT_OF(job->descs[MO_SRC]), dims);
}

static MO_COLD mo_status_t refuse_type(const mo_quant_job_t *job, int operand, const char *wanted) {
    /* A scaled object's scheme is checked with its codes as both tensors. */
    const bool is_codes = operand == MO_DST && job->descs[MO_DST] == job->descs[MO_SRC];
    return MO_INVALID("the %s must be %s, not %s", is_codes ? "codes" : mo_quant_roles[operand],
                      wanted, MO_TEXT_OF(job->descs[operand]));
}

static mo_status_t check_scales(const mo_quant_job_t *job) {
    const mo_desc_t *zero_points = job->descs[MO_ZERO_POINT], *tensor = job->descs[MO_TENSOR_SCALE];
    if (!is_real_float(job->descs[MO_SCALE]->shape.dtype))
        return refuse_type(job, MO_SCALE, "of a float type");
    if (zero_points && !is_integer(zero_points->shape.dtype))
        return refuse_type(job, MO_ZERO_POINT, "of an integer type");
    if (tensor && (tensor->shape.dtype != MO_F32 || tensor->element_count != 1))
        return refuse_type(job, MO_TENSOR_SCALE, "one f32");
    MO_TRY(check_dims(job, MO_SCALE));
    return zero_points ? check_dims(job, MO_ZERO_POINT) : MO_OK;
}

static mo_status_t check_minmax(const mo_quant_job_t *job) {
    const mo_traits_t *quantized = &mo_traits[job->conversion.dst];
    const int64_t largest = (int64_t)quantized->largest;
    if (!is_integer(job->conversion.dst))
        return refuse_type(job, MO_DST, "of an integer type for MO_SCALES_MINMAX");
    if (!job->descs[MO_ZERO_POINT])
        return MO_INVALID("MO_SCALES_MINMAX writes zero points, but zero_points is NULL");
    const mo_dtype_t holder = job->descs[MO_ZERO_POINT]->shape.dtype;
    if (!mo_holds_zero_point(holder, largest) ||
        (quantized->class_of == MO_CLASS_SIGNED && !mo_holds_zero_point(holder, -largest - 1)))
        return refuse_type(job, MO_ZERO_POINT,
                           "of a type that holds every value of the destination's");
    return MO_OK;
}

static mo_status_t check_full_range(const mo_quant_job_t *job) {
    if (mo_traits[job->conversion.dst].class_of != MO_CLASS_SIGNED)
        return refuse_type(job, MO_DST, "of a signed integer type for MO_SCALES_FULL_RANGE");
    if (job->descs[MO_SCALE]->shape.dtype == MO_E8M0)
        return refuse_type(job, MO_SCALE, "of a type with a sign for MO_SCALES_FULL_RANGE");
    return job->descs[MO_ZERO_POINT]
               ? refuse_type(job, MO_ZERO_POINT, "NULL for MO_SCALES_FULL_RANGE")
               : MO_OK;
}

static mo_status_t check_rule(const mo_quant_job_t *job) {
    const mo_dtype_t quantized = job->conversion.dst, scales = job->descs[MO_SCALE]->shape.dtype;
    if (mo_traits[quantized].bits > 16 || quantized == MO_E8M0)
        return MO_FAIL(
            MO_UNSUPPORTED,
            "scales are computed for types of at most 16 bits that have a zero, not for %s",
            mo_dtype_name(quantized));
    if (job->rule == MO_SCALES_MINMAX)
        return check_minmax(job);
    if (job->rule == MO_SCALES_FULL_RANGE)
        return check_full_range(job);
    if (job->rule == MO_SCALES_ABSMAX)
        return MO_OK;
    if (is_integer(quantized))
        return refuse_type(job, MO_DST, "of a float type for the MX and NVFP4 rules");
    if (job->rule == MO_SCALES_NVFP4)
        return scales == MO_F8_E4M3 ? MO_OK
                                    : refuse_type(job, MO_SCALE, "f8_e4m3 for MO_SCALES_NVFP4");
    return scales == MO_E8M0 ? MO_OK : refuse_type(job, MO_SCALE, "e8m0 for the MX rules");
}

static float float_of(mo_dtype_t dtype, uint64_t code) {
    return mo_float_of((uint32_t)mo_number_encode(MO_F32, mo_number_decode(dtype, code), false));
}

static mo_rule_t arithmetic_of(const mo_quant_job_t *job) {
    const mo_dtype_t dtype = job->conversion.dst;
    const uint64_t largest = mo_traits[dtype].largest;
    const bool counts_non_finite = job->rule == MO_SCALES_MX || job->rule == MO_SCALES_MX_CEIL;
    return (mo_rule_t){
        (uint16_t)job->rule, job->rule == MO_SCALES_MINMAX || job->rule == MO_SCALES_FULL_RANGE,
        counts_non_finite ? INT32_MAX : (int32_t)mo_traits[MO_F32].largest,
        mo_traits[dtype].class_of == MO_CLASS_SIGNED ? float_of(dtype, largest + 1) : 0,
        float_of(dtype, largest)};
}

static mo_status_t take_rule(mo_quant_job_t *job, const mo_quant_t *quant) {
    if ((int)quant->rule < MO_SCALES_GIVEN || quant->rule > MO_SCALES_FULL_RANGE)
        return MO_INVALID("%d is not a rule for scales", (int)quant->rule);
    job->rule = job->conversion.scaling == MO_SCALING_QUANTIZE ? quant->rule : MO_SCALES_GIVEN;
    job->conversion.saturate = (quant->flags & MO_SATURATE) || job->rule != MO_SCALES_GIVEN;
    job->conversion.adds_zero = job->conversion.scaling == MO_SCALING_QUANTIZE &&
                                job->conversion.dst == MO_F4_E2M1 && quant->zero_points;
    job->written = 1U << MO_DST;
    if (job->rule == MO_SCALES_GIVEN)
        return MO_OK;
    job->arithmetic = arithmetic_of(job);
    job->written |= 1U << MO_SCALE;
    if (job->rule == MO_SCALES_MINMAX)
        job->written |= 1U << MO_ZERO_POINT;
    if (job->rule == MO_SCALES_NVFP4 && quant->tensor_scale &&
        !(quant->flags & MO_GIVEN_TENSOR_SCALE))
        job->written |= 1U << MO_TENSOR_SCALE;
    return check_rule(job);
}

static const mo_desc_t *desc_of(const mo_memory_t *memory) {
    return memory ? memory->desc : NULL;
}

mo_status_t mo_check_quant(mo_quant_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                           const mo_quant_t *quant, unsigned direction) {
    MO_TRY(mo_check_flags(quant->flags,
                          MO_SATURATE | MO_QUANTIZE | MO_DEQUANTIZE | MO_GIVEN_TENSOR_SCALE));
    *job = (mo_quant_job_t){{dst, src, desc_of(quant->scales), desc_of(quant->zero_points),
                             desc_of(quant->tensor_scale)},
                            .conversion = {.dst = dst->shape.dtype, .src = src->shape.dtype}};
    MO_TRY(mo_take_scaling(&job->conversion, direction | quant->flags));
    MO_REQUIRE(quant->scales);
    MO_TRY(mo_check_same_dims(dst, src));
    MO_TRY(mo_check_conversion(dst->shape.dtype, src->shape.dtype));
    MO_TRY(take_groups(job, quant->group));
    MO_TRY(check_scales(job));
    return take_rule(job, quant);
}

mo_status_t mo_quant_job_init(mo_quant_job_t *job, const mo_desc_t *dst, const mo_desc_t *src,
                              const mo_quant_t *quant, unsigned direction) {
    MO_TRY(mo_check_quant(job, dst, src, quant, direction));
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        if (mo_quant_writes(job, k))
            MO_TRY(mo_check_no_self_overlap(job->descs[k]));
    return MO_OK;
}
