#include "support/numbers.h"

#include <math.h>
#include <string.h>

typedef struct {
    int bits;
    enum { BOOLEAN, SIGNED, UNSIGNED, FLOATING } kind;
    int mantissa, bias;
    enum { IEEE, ONLY_NAN, ALL_FINITE, NAN_FOR_MINUS_ZERO } specials;
} model_t;

static const model_t models[] = {[MO_BOOL] = {8, BOOLEAN, 0, 0, IEEE},
                                 [MO_S4] = {4, SIGNED, 0, 0, IEEE},
                                 [MO_U4] = {4, UNSIGNED, 0, 0, IEEE},
                                 [MO_S8] = {8, SIGNED, 0, 0, IEEE},
                                 [MO_U8] = {8, UNSIGNED, 0, 0, IEEE},
                                 [MO_S16] = {16, SIGNED, 0, 0, IEEE},
                                 [MO_U16] = {16, UNSIGNED, 0, 0, IEEE},
                                 [MO_S32] = {32, SIGNED, 0, 0, IEEE},
                                 [MO_U32] = {32, UNSIGNED, 0, 0, IEEE},
                                 [MO_S64] = {64, SIGNED, 0, 0, IEEE},
                                 [MO_U64] = {64, UNSIGNED, 0, 0, IEEE},
                                 [MO_F4_E2M1] = {4, FLOATING, 1, 1, ALL_FINITE},
                                 [MO_F8_E4M3] = {8, FLOATING, 3, 7, ONLY_NAN},
                                 [MO_F8_E5M2] = {8, FLOATING, 2, 15, IEEE},
                                 [MO_E8M0] = {8, FLOATING, 0, 127, ONLY_NAN},
                                 [MO_F16] = {16, FLOATING, 10, 15, IEEE},
                                 [MO_BF16] = {16, FLOATING, 7, 127, IEEE},
                                 [MO_F32] = {32, FLOATING, 23, 127, IEEE},
                                 [MO_F64] = {64, FLOATING, 52, 1023, IEEE},
                                 [MO_F8_E4M3FNUZ] = {8, FLOATING, 3, 8, NAN_FOR_MINUS_ZERO},
                                 [MO_F8_E5M2FNUZ] = {8, FLOATING, 2, 16, NAN_FOR_MINUS_ZERO}};

bool model_is_integer(mo_dtype_t dtype) {
    return (size_t)dtype < sizeof models / sizeof *models && models[dtype].bits &&
           models[dtype].kind != FLOATING;
}

bool model_is_complex(mo_dtype_t dtype) {
    return dtype == MO_C64 || dtype == MO_C128;
}

static uint64_t ones(int bits) {
    return bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

/* The first code without a sign that is no finite value. */
static uint64_t first_special(const model_t *model) {
    uint64_t all = ones(model->bits - 1);
    return model->specials == IEEE ? all - ones(model->mantissa)
                                   : all + (model->specials != ONLY_NAN);
}

/* ldexpl would take most of the time of the whole suite. */
enum { MOST_POWER = 1100 };
static long double powers[2 * MOST_POWER + 1];

__attribute__((constructor)) static void list_powers(void) {
    for (int power = -MOST_POWER; power <= MOST_POWER; power++)
        powers[MOST_POWER + power] = ldexpl(1, power);
}

static long double two_to(int power) {
    return powers[MOST_POWER + power];
}

/* As if the exponent never ran out. */
static long double size_of(const model_t *model, uint64_t code) {
    int field = (int)(code >> model->mantissa % 64);
    long double fraction = (long double)(code & ones(model->mantissa));
    if (field == 0)
        return fraction * two_to(1 - model->bias - model->mantissa);
    return (fraction + two_to(model->mantissa)) * two_to(field - model->bias - model->mantissa);
}

long double model_value(mo_dtype_t dtype, uint64_t code) {
    const model_t *model = &models[dtype];
    bool top = code > ones(model->bits) / 2;
    if (dtype == MO_E8M0)
        return code == 255 ? NAN : two_to((int)code - 127);
    if (model->kind == BOOLEAN)
        return code != 0;
    if (model->kind != FLOATING)
        return (long double)code - (model->kind == SIGNED && top ? two_to(model->bits) : 0);
    if (model->specials == NAN_FOR_MINUS_ZERO && code == 0x80)
        return NAN;
    code &= ones(model->bits - 1);
    long double size = size_of(model, code);
    if (code >= first_special(model))
        size = model->specials == IEEE && code == first_special(model) ? INFINITY : NAN;
    return copysignl(size, top ? -1 : 1);
}

static uint64_t nearest_float(const model_t *model, long double value, bool saturate) {
    uint64_t sign = signbit(value) ? UINT64_C(1) << (model->bits - 1) : 0;
    uint64_t special = first_special(model), low = 0, high = special;
    if (isnan(value) && model->specials == ALL_FINITE)
        return 0;
    if (isnan(value) && model->specials == NAN_FOR_MINUS_ZERO)
        return 0x80;
    if (isnan(value))
        return sign | special | UINT64_C(1) << (model->mantissa - 1);
    value = fabsl(value);
    /* A normal value starts between the two codes that surround it, which saves the search. */
    const int power = value > 0 && isfinite(value) ? ilogbl(value) : -model->bias;
    if (power > -model->bias && power < model->bias) {
        low = ((uint64_t)(power + model->bias - 1) << model->mantissa) +
              (uint64_t)(value * two_to(model->mantissa - power));
        high = low + 1;
    }
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(size_of(model, middle) <= value ? &low : &high) = middle;
    }
    long double halfway = (size_of(model, low) + size_of(model, high)) / 2;
    uint64_t code = value < halfway || (value == halfway && low % 2 == 0) ? low : high;
    if (code == 0 && model->specials == NAN_FOR_MINUS_ZERO)
        return 0;
    return sign | (code - (code == special && (saturate || model->specials == ALL_FINITE)));
}

static uint64_t code_of(mo_dtype_t dtype, long double value, bool saturate) {
    const model_t *model = &models[dtype];
    if (dtype == MO_E8M0) {
        uint64_t code = value > two_to(-127);
        while (code < 255 && value >= 1.5L * two_to((int)code - 127))
            code++;
        return value > 0 || (value == 0 && saturate) ? code - (code == 255 && saturate) : 255;
    }
    if (model->kind == FLOATING)
        return nearest_float(model, value, saturate);
    if (model->kind == BOOLEAN)
        return value != 0;
    long double low = model->kind == SIGNED ? -two_to(model->bits - 1) : 0;
    long double high = low + (two_to(model->bits) - 1);
    value = isnan(value) ? 0 : fminl(fmaxl(nearbyintl(value), low), high);
    return (value < 0 ? -(uint64_t)-value : (uint64_t)value) & ones(model->bits);
}

static long double in_f32(long double value) {
    const volatile float rounded = (float)value;
    return rounded;
}

static long double scaled(long double value, const mo_reorder_options_t *options, size_t factor) {
    long double scale = options->scales[factor];
    int32_t zero_point = options->zero_points ? options->zero_points[factor] : 0;
    const bool is_void = scale == 0 || isnan(scale);
    if (options->flags & MO_DEQUANTIZE) {
        value = zero_point ? value - zero_point : value;
        if (is_void)
            return isnan(scale) ? scale : copysignl(0, value) * scale;
        return isnan(value) ? value : in_f32(in_f32(value) * scale);
    }
    if (is_void || (isnan(value) && zero_point))
        return zero_point;
    value = isnan(value) ? value : in_f32(in_f32(value) / scale);
    return zero_point ? nearbyintl(value) + zero_point : value;
}

static mo_dtype_t part_of(mo_dtype_t dtype) {
    return dtype == MO_C64 ? MO_F32 : dtype == MO_C128 ? MO_F64 : dtype;
}

void model_convert(mo_dtype_t dst, uint8_t *to, mo_dtype_t src, const uint8_t *from,
                   const mo_reorder_options_t *options, size_t factor) {
    const unsigned flags = options ? options->flags : 0;
    const bool scales = flags & (MO_QUANTIZE | MO_DEQUANTIZE);
    const size_t dst_size = (size_t)(models[part_of(dst)].bits + 7) / 8;
    const size_t src_size = (size_t)(models[part_of(src)].bits + 7) / 8;
    for (size_t part = 0; part < (part_of(dst) == dst ? 1U : 2U); part++) {
        uint64_t code = 0;
        if (part == 0 || part_of(src) != src)
            memcpy(&code, from + part * src_size, src_size);
        if ((dst != src || scales) && (part == 0 || part_of(src) != src)) {
            long double value = model_value(part_of(src), code);
            code = code_of(part_of(dst), scales ? scaled(value, options, factor) : value,
                           flags & MO_SATURATE);
        }
        memcpy(to + part * dst_size, &code, dst_size);
    }
}

long double model_part(mo_dtype_t dtype, const uint8_t *element, int part) {
    const mo_dtype_t real = dtype == MO_C64 ? MO_F32 : dtype == MO_C128 ? MO_F64 : dtype;
    const size_t size = (size_t)(models[real].bits + 7) / 8;
    uint64_t code = 0;
    if (part && real == dtype)
        return 0;
    memcpy(&code, element + (size_t)part * size, size);
    return model_value(real, code & ones(models[real].bits));
}
