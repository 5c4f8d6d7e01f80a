/* The scalar reference for conversions. */
#include "base/strict_float.h"

#include "kernels/convert.h"

#include <math.h>

static float to_float(mo_number_t number) {
    float value = 0;
    mo_code_store(MO_F32, &value, 0, mo_number_encode(MO_F32, number, false));
    return value;
}

static mo_number_t from_float(float value) {
    return mo_number_decode(MO_F32, mo_code_load(MO_F32, &value, 0));
}

static mo_number_t scaled(const mo_conversion_t *conversion, mo_number_t number, int64_t index) {
    float scale = conversion->scales[index];
    int32_t zero_point = conversion->zero_points ? conversion->zero_points[index] : 0;
    const bool is_void = !(scale < 0 || scale > 0); /* zero or NaN */
    if (conversion->scaling == MO_SCALING_DEQUANTIZE) {
        if (zero_point)
            number = mo_number_from_double(mo_number_to_double(number) - zero_point);
        if (is_void)
            number = (mo_number_t){.negative = number.negative};
        return from_float(to_float(number) * scale);
    }
    number = from_float(is_void ? 0 : to_float(number) / scale);
    if (conversion->adds_zero && number.kind == MO_FINITE && number.magnitude == 0)
        number.negative = false;
    if (!zero_point)
        return number;
    return mo_number_from_double((number.kind == MO_NAN ? 0 : rint(mo_number_to_double(number))) +
                                 zero_point);
}

void mo_convert_scalar(const mo_conversion_t *conversion, uint8_t *dst, const uint8_t *src,
                       const int64_t at[MO_OPERANDS], const mo_nest_loop_t *loop) {
    const mo_dtype_t to = mo_traits[conversion->dst].scalar;
    const mo_dtype_t from = mo_traits[conversion->src].scalar;
    const int dst_parts = to == conversion->dst ? 1 : 2,
              src_parts = from == conversion->src ? 1 : 2;
    const bool copies =
        conversion->only_packs || (conversion->dst == conversion->src && !conversion->scaling);
    const mo_dtype_t stored = conversion->unpacked ? MO_U8 : to;
    for (int64_t i = 0; i < loop->count; i++)
        for (int part = 0; part < dst_parts; part++) {
            uint64_t code = 0;
            if (part < src_parts)
                code = mo_code_load(from, src,
                                    (at[MO_SRC] + i * loop->stride[MO_SRC]) * src_parts + part);
            if (part < src_parts && !copies) {
                mo_number_t number = mo_number_decode(from, code);
                if (conversion->scaling)
                    number = scaled(conversion, number, at[MO_SCALE] + i * loop->stride[MO_SCALE]);
                code = mo_number_encode(to, number, conversion->saturate);
            }
            mo_code_store(stored, dst, (at[MO_DST] + i * loop->stride[MO_DST]) * dst_parts + part,
                          code);
        }
}
