#include "support/quant_trial.h"

#include "support/numbers.h"

#include <float.h>
#include <math.h>

#define ONE_OF(random, ...)                                                                        \
    ((int[]){__VA_ARGS__})[random_in(random, 0, COUNT(((int[]){__VA_ARGS__})) - 1)]

static void draw_types(random_t *random, quant_trial_t *trial, int types[QUANT_PARTS]) {
    const mo_scale_rule_t rule = trial->rule;
    if (rule == MO_SCALES_FULL_RANGE) {
        types[REAL] = ONE_OF(random, MO_F32, MO_BF16, MO_S8);
        types[QUANTIZED] = types[ZERO_POINTS] = ONE_OF(random, MO_S4, MO_S4, MO_S8, MO_S16);
        types[SCALES] = ONE_OF(random, MO_F32, MO_F16, MO_BF16, MO_F8_E4M3);
        trial->has_tensor_scale = one_in(random, 12);
        return;
    }
    const bool is_float = rule >= MO_SCALES_MX || (rule != MO_SCALES_MINMAX && one_in(random, 3));
    types[REAL] = ONE_OF(random, MO_F32, MO_F32, MO_F32, MO_BF16, MO_F16, MO_F64, MO_S8);
    types[QUANTIZED] = is_float ? ONE_OF(random, MO_F4_E2M1, MO_F4_E2M1, MO_F8_E4M3, MO_F8_E5M2,
                                         MO_F8_E4M3FNUZ, MO_F8_E5M2FNUZ)
                       : rule == MO_SCALES_GIVEN && one_in(random, 8)
                           ? MO_S32
                           : ONE_OF(random, MO_S4, MO_S4, MO_U4, MO_S8, MO_U8, MO_S16, MO_U16);
    types[SCALES] = rule == MO_SCALES_NVFP4 ? MO_F8_E4M3
                    : rule >= MO_SCALES_MX  ? MO_E8M0
                                           : ONE_OF(random, MO_F32, MO_F16, MO_F16, MO_BF16, MO_F64,
                                                    MO_F8_E4M3, MO_F8_E4M3FNUZ, MO_F4_E2M1);
    types[ZERO_POINTS] =
        is_float || one_in(random, 3) ? ONE_OF(random, MO_S32, MO_S64) : types[QUANTIZED];
    trial->has_zero_points = rule == MO_SCALES_MINMAX || one_in(random, 3);
    trial->has_tensor_scale = one_in(random, rule == MO_SCALES_NVFP4 ? 2 : 12);
}

void draw_quant_trial(random_t *random, quant_trial_t *trial, int rank, const int64_t *dims,
                      const int64_t *group) {
    memset(trial, 0, sizeof *trial);
    const bool quantizes = !one_in(random, 3);
    trial->rule =
        quantizes ? (mo_scale_rule_t)random_in(random, 0, MO_SCALES_FULL_RANGE) : MO_SCALES_GIVEN;
    trial->flags = (quantizes ? MO_QUANTIZE : MO_DEQUANTIZE) |
                   (one_in(random, 3) ? MO_SATURATE : 0) |
                   (one_in(random, 3) ? MO_GIVEN_TENSOR_SCALE : 0);
    int64_t few[ORACLE_RANK];
    for (int d = 0; d < rank; d++) {
        trial->group[d] =
            group ? group[d] : ONE_OF(random, 1, 1, 1, 2, 3, 4, 7, 16, 32, 48, 128, INT32_MAX);
        few[d] = (dims[d] + trial->group[d] - 1) / trial->group[d];
    }
    int types[QUANT_PARTS];
    draw_types(random, trial, types);
    for (int k = 0; k < QUANT_PARTS; k++)
        trial->layouts[k] =
            oracle_random(random, oracle_type(types[k]), rank, k < SCALES ? dims : few);
}

typedef struct {
    const quant_trial_t *trial;
    uint8_t *bytes[QUANT_PARTS];
    float tensor_scale, least, largest; /* the last two are the quantised type's */
} model_t;

static float get(const model_t *model, int part, const int64_t *index) {
    const oracle_t *layout = &model->trial->layouts[part];
    uint8_t element[16] = {0};
    float value = 0;
    oracle_get(layout->type, model->bytes[part], oracle_offset(layout, index), element);
    model_convert(MO_F32, (uint8_t *)&value, dtype_of(layout->type), element, NULL, 0);
    return value;
}

static void put(const model_t *model, int part, const int64_t *index, double value) {
    const oracle_t *layout = &model->trial->layouts[part];
    const float single = (float)value;
    uint8_t element[16] = {0};
    if (dtype_of(layout->type) == MO_F32)
        memcpy(element, &single, sizeof single);
    else
        model_convert(dtype_of(layout->type), element, MO_F32, (const uint8_t *)&single,
                      part == REAL ? NULL : OPTIONS(.flags = MO_SATURATE), 0);
    oracle_put(layout->type, model->bytes[part], oracle_offset(layout, index), element);
}

#define EACH_INDEX(index, layout)                                                                  \
    for (int64_t index[ORACLE_RANK] = {0}, more = (layout)->size != 0; more;                       \
         more = oracle_next((layout)->rank, (layout)->dims, index))

/* Halves make ties. Some trials have runs of zeros, and a few values that are not finite. */
static void draw_values(random_t *random, const model_t *model) {
    const quant_trial_t *trial = model->trial;
    const double size = ldexp(1, ONE_OF(random, 0, 0, -3, -9, 12, -36, -135, 119));
    const bool has_gaps = one_in(random, 3), has_odd_ones = one_in(random, 4);
    int count = 0;
    EACH_INDEX(index, &trial->layouts[REAL]) {
        const double odd_ones[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0};
        const bool is_gap = has_gaps && count++ / 70 % 2;
        put(model, REAL, index,
            has_odd_ones && one_in(random, 60) ? odd_ones[random_in(random, 0, 4)]
            : is_gap                           ? 0
                                               : random_in(random, -600, 600) * size / 2);
    }
    const bool is_float = !model_is_integer(dtype_of(trial->layouts[QUANTIZED].type));
    EACH_INDEX(index, &trial->layouts[SCALES]) {
        const bool is_positive = dtype_of(trial->layouts[SCALES].type) == MO_E8M0;
        put(model, SCALES, index, random_in(random, is_positive ? 1 : -4, 40) / 16.0);
        const int least = (int)fmaxf(model->least, INT16_MIN),
                  largest = (int)fminf(model->largest, UINT16_MAX);
        const int anywhere = random_in(random, least, largest),
                  small = random_in(random, least < 0 ? -8 : 0, 7);
        put(model, ZERO_POINTS, index,
            is_float ? 0 : ONE_OF(random, least, largest, anywhere, anywhere, small));
    }
}

/* Of one group, or with a NULL `which` of the whole tensor. */
static void find_range(const model_t *model, const int64_t *which, float *low, float *high) {
    const quant_trial_t *trial = model->trial;
    const oracle_t *real = &trial->layouts[REAL];
    const bool counts_all = trial->rule == MO_SCALES_MX || trial->rule == MO_SCALES_MX_CEIL;
    int64_t first[ORACLE_RANK], dims[ORACLE_RANK], offset[ORACLE_RANK] = {0}, index[ORACLE_RANK];
    for (int d = 0; d < real->rank; d++) {
        first[d] = which ? which[d] * trial->group[d] : 0;
        dims[d] = real->dims[d] - first[d];
        dims[d] = which && dims[d] > trial->group[d] ? trial->group[d] : dims[d];
    }
    *low = *high = 0;
    for (bool more = real->size; more; more = oracle_next(real->rank, dims, offset)) {
        for (int d = 0; d < real->rank; d++)
            index[d] = first[d] + offset[d];
        const float value = get(model, REAL, index);
        if (!isfinite(value) && !counts_all)
            continue;
        *low = value < *low ? value : *low;
        *high = value > *high || isnan(value) ? value : *high;
    }
}

static float mx_scale(float peak, float largest, bool rounds_up) {
    const float quotient = peak / largest;
    int power = -127;
    if (isnan(peak))
        return NAN;
    if (!rounds_up)
        power = peak == 0 ? power : (isinf(peak) ? 128 : ilogbf(peak)) - ilogbf(largest);
    while (rounds_up && power < 127 && ldexpf(1, power) < quotient)
        power++;
    return ldexpf(1, power < -127 ? -127 : power);
}

static float used_scale(const model_t *model, const int64_t *which) {
    const float scale = get(model, SCALES, which) * model->tensor_scale;
    return isinf(scale) ? copysignf(FLT_MAX, scale) : scale;
}

static void expect_scale(const model_t *model, const int64_t *which) {
    const mo_scale_rule_t rule = model->trial->rule;
    float low, high;
    find_range(model, which, &low, &high);
    const float peak = -low > high ? -low : high, width = high - low;
    float steps = model->largest;
    if (rule == MO_SCALES_ABSMAX && model->trial->has_zero_points &&
        model_is_integer(dtype_of(model->trial->layouts[QUANTIZED].type))) {
        const float zero_point = get(model, ZERO_POINTS, which);
        steps = zero_point == model->least || zero_point == model->largest
                    ? model->largest - model->least
                    : fminf(model->largest - zero_point, zero_point - model->least);
    }
    float scale = peak / steps;
    if (rule == MO_SCALES_MINMAX)
        scale = width == 0 ? 1
                           : (isinf(width) ? (float)(high / 2 - low / 2) : width) /
                                 (model->largest - model->least) * (isinf(width) ? 2.0F : 1.0F);
    if (rule == MO_SCALES_FULL_RANGE)
        scale = peak / model->least == 0 ? 0 : (-low > high ? low : high) / model->least;
    if (rule == MO_SCALES_MX || rule == MO_SCALES_MX_CEIL)
        scale = mx_scale(peak, model->largest, rule == MO_SCALES_MX_CEIL);
    scale = model->tensor_scale == 0 ? 0 : scale / model->tensor_scale;
    put(model, SCALES, which, rule == MO_SCALES_NVFP4 ? fmaxf(scale, 0x1p-6F) : scale);
    if (rule == MO_SCALES_MINMAX) {
        const float used = used_scale(model, which), below = used == 0 ? 0 : low / used;
        const float zero = model->least - below;
        put(model, ZERO_POINTS, which, fminf(zero, model->largest));
    }
}

static void expect(model_t *model) {
    const quant_trial_t *trial = model->trial;
    const int to = trial->flags & MO_QUANTIZE ? QUANTIZED : REAL, from = !to;
    const oracle_t *dst = &trial->layouts[to], *src = &trial->layouts[from];
    if (trial->rule == MO_SCALES_NVFP4 && trial->has_tensor_scale &&
        !(trial->flags & MO_GIVEN_TENSOR_SCALE)) {
        float low, high;
        find_range(model, NULL, &low, &high);
        model->tensor_scale = (-low > high ? -low : high) / (model->largest * 448);
    }
    EACH_INDEX(which, &trial->layouts[SCALES])
    if (trial->rule)
        expect_scale(model, which);
    EACH_INDEX(index, dst) {
        int64_t which[ORACLE_RANK];
        for (int d = 0; d < dst->rank; d++)
            which[d] = index[d] / trial->group[d];
        const float scale = used_scale(model, which);
        const int32_t zero_point =
            trial->has_zero_points ? (int32_t)get(model, ZERO_POINTS, which) : 0;
        uint8_t element[16] = {0}, converted[16] = {0};
        oracle_get(src->type, model->bytes[from], oracle_offset(src, index), element);
        model_convert(dtype_of(dst->type), converted, dtype_of(src->type), element,
                      OPTIONS(trial->flags | (trial->rule ? MO_SATURATE : 0), .scales = &scale,
                              .zero_points = &zero_point),
                      0);
        if (to == QUANTIZED && dtype_of(dst->type) == MO_F4_E2M1 && trial->has_zero_points) {
            const float quotient = get(model, REAL, index) / scale;
            converted[0] = quotient == 0 ? 0 : converted[0];
        }
        oracle_put(dst->type, model->bytes[to], oracle_offset(dst, index), converted);
    }
    oracle_pad(dst, model->bytes[to]);
    for (int k = SCALES;
         trial->rule && k <= (trial->rule == MO_SCALES_MINMAX ? ZERO_POINTS : SCALES); k++)
        oracle_pad(&trial->layouts[k], model->bytes[k]);
}

static float limit_of(mo_dtype_t dtype, float infinity) {
    uint8_t element[16] = {0};
    model_convert(dtype, element, MO_F32, (uint8_t *)&infinity, OPTIONS(.flags = MO_SATURATE), 0);
    model_convert(MO_F32, (uint8_t *)&infinity, dtype, element, NULL, 0);
    return infinity;
}

static void run(random_t *random, const quant_trial_t *trial, mo_memory_t *const objects[],
                float *tensor_scale, mo_stream_t *stream) {
    const bool quantizes = trial->flags & MO_QUANTIZE;
    mo_memory_t *dst = objects[quantizes ? QUANTIZED : REAL],
                *src = objects[quantizes ? REAL : QUANTIZED];
    const mo_quant_t quant = {sizeof quant,
                              trial->flags,
                              trial->rule,
                              trial->group,
                              objects[SCALES],
                              trial->has_zero_points ? objects[ZERO_POINTS] : NULL,
                              trial->has_tensor_scale ? borrow("f32:1x1", tensor_scale, 0) : NULL};
    mo_quant_plan_t *plan = NULL;
    OK(mo_quant_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), &quant));
    OK(one_in(random, 2) ? mo_quant_plan_run(plan, dst, src, &quant, stream)
                         : (quantizes ? mo_quantize : mo_dequantize)(dst, src, &quant, stream));
    OK(mo_stream_wait(stream));
    mo_quant_plan_release(plan);
    mo_memory_release(quant.tensor_scale);
}

void check_quant_trial(random_t *random, const quant_trial_t *trial, mo_stream_t *stream) {
    const mo_dtype_t quantized = dtype_of(trial->layouts[QUANTIZED].type);
    float tensor_scale = trial->has_tensor_scale ? 1.5F : 1;
    model_t model = {
        trial, {NULL}, tensor_scale, limit_of(quantized, -INFINITY), limit_of(quantized, INFINITY)};
    subject_t subjects[QUANT_PARTS];
    mo_memory_t *objects[QUANT_PARTS];
    for (int k = 0; k < QUANT_PARTS; k++) {
        start_subject(random, &subjects[k], &trial->layouts[k]);
        model.bytes[k] = subjects[k].host.bytes;
    }
    draw_values(random, &model);
    char story[4096];
    int length =
        snprintf(story, sizeof story, "rule %d, flags 0x%x, groups", trial->rule, trial->flags);
    for (int d = 0; d < trial->layouts[REAL].rank; d++)
        length += snprintf(story + length, 30, " %d", (int)trial->group[d]);
    for (int k = 0; k < QUANT_PARTS; k++) {
        const size_t size = trial->layouts[k].size;
        model.bytes[k] = memcpy(malloc(size + 1), model.bytes[k], size);
        objects[k] = bind_subject(&subjects[k], trial->devices[k], 0);
        length += snprintf(story + length, 520, ", %s", trial->layouts[k].text);
    }
    expect(&model);
    run(random, trial, objects, &tensor_scale, stream);
    EXPECT(tensor_scale == model.tensor_scale, "%s: the tensor scale is %g", story,
           (double)tensor_scale);
    for (int k = QUANT_PARTS - 1; k >= 0; k--) {
        check_subject(&subjects[k], model.bytes[k], story);
        free(model.bytes[k]);
    }
}
