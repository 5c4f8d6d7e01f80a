/* Converting one element on a device. Values that fit f32 go through f32, in 32-bit steps that no
 * flushing of subnormals can change. The rest go through exact numbers. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION bool is_integer(const mo_traits_t *type) {
    return type->class_of == MO_CLASS_SIGNED || type->class_of == MO_CLASS_UNSIGNED;
}

MO_FUNCTION bool is_short_float(const mo_traits_t *type) {
    return type->mantissa_bits && type->bits <= 32;
}

/* Extends an integer of at most 32 bits. A u32 may come out negative. */
MO_FUNCTION int32_t widen(const mo_traits_t *type, uint32_t code) {
    const int spare = type->class_of == MO_CLASS_SIGNED ? 32 - type->bits : 0;
    return (int32_t)(code << spare) >> spare;
}

MO_FUNCTION uint32_t power_of_two(int power) {
    return (uint32_t)(127 + power) << F32_MANTISSA;
}

MO_FUNCTION uint32_t float_to_f32(const mo_traits_t *type, uint32_t code) {
    const int shift = F32_MANTISSA - type->mantissa_bits;
    if (type->bias == 127)
        return code << shift;
    if (hardware_converts(type))
        return widen_by_hardware(type, code) | code >> (type->bits - 1) << 31;
    if (lacks_negative_zero(type) && code == (uint32_t)type->nan)
        return F32_NAN;
    const uint32_t magnitude = code & ((uint32_t)sign_bit(type) - 1);
    const uint32_t normal = (magnitude << shift) + power_of_two(-type->bias);
    const uint32_t subnormal =
        mo_bits_of((float)(int32_t)magnitude *
                   mo_float_of(power_of_two(1 - type->bias - type->mantissa_bits)));
    const uint32_t special =
        magnitude == (uint32_t)type->infinity ? (uint32_t)F32_INFINITY : (uint32_t)F32_NAN;
    const uint32_t finite = magnitude >> type->mantissa_bits ? normal : subnormal;
    return code >> (type->bits - 1) << 31 |
           (magnitude > (uint32_t)type->largest ? special : finite);
}

/* This works in integers, because many devices have no doubles. A carry from the rounding goes into
 * the exponent. */
MO_FUNCTION uint32_t f64_to_f32(uint64_t code) {
    enum { MANTISSA = 52, LEAST_NORMAL = 1023 - 126, OVERFLOWING = 1023 + 128 };
    const uint64_t one = 1, magnitude = code << 1 >> 1, exponent = magnitude >> MANTISSA;
    const uint64_t whole = (magnitude & ((one << MANTISSA) - 1)) | one << MANTISSA;
    const uint64_t normal = MO_MAX(exponent, (uint64_t)LEAST_NORMAL);
    const uint64_t shift = MO_MIN(MANTISSA - F32_MANTISSA + normal - exponent, (uint64_t)63);
    const uint64_t rounded = (whole + (one << (shift - 1)) - 1 + (whole >> shift & 1)) >> shift;
    const uint32_t finite = (uint32_t)(rounded + ((normal - LEAST_NORMAL) << F32_MANTISSA));
    return (uint32_t)(code >> 63 << 31) |
           (magnitude > (uint64_t)2047 << MANTISSA ? (uint32_t)F32_NAN
            : exponent >= OVERFLOWING              ? (uint32_t)F32_INFINITY
                                                   : finite);
}

/* Subtracts the zero point from the code's value, and rounds the result to f32. */
MO_FUNCTION uint32_t to_f32(const mo_traits_t *type, uint64_t code, int32_t zero_point) {
    if (is_short_float(type))
        return float_to_f32(type, (uint32_t)code);
    if (type->mantissa_bits)
        return f64_to_f32(code);
    if (!is_integer(type) || type->bits > 32)
        return encode_f32(decode_number(type, code));
    const int32_t whole = widen(type, (uint32_t)code);
    if (type->bits <= 16)
        return mo_bits_of((float)(int32_t)((uint32_t)whole - (uint32_t)zero_point));
    return mo_bits_of(
        (float)((type->class_of == MO_CLASS_SIGNED ? (int64_t)whole : (int64_t)code) - zero_point));
}

/* This is quicker where the sign of a NaN does not matter. */
MO_FUNCTION uint32_t to_f32_or_any_nan(const mo_traits_t *type, uint64_t code) {
    return hardware_converts(type) && type->bias != 127 ? widen_by_hardware(type, (uint32_t)code)
                                                        : to_f32(type, code, 0);
}

MO_FUNCTION uint32_t f32_to_float(const mo_traits_t *type, uint32_t bits, bool saturate) {
    const int shift = F32_MANTISSA - type->mantissa_bits;
    const uint32_t magnitude = bits & F32_MAGNITUDE, sign = bits >> 31 << (type->bits - 1);
    const uint32_t largest = (uint32_t)type->largest,
                   overflow = saturate || !type->nan ? largest
                              : type->infinity       ? (uint32_t)type->infinity
                                                     : (uint32_t)type->nan;
    if (hardware_converts(type)) {
        /* The hardware rounds as we do, but has its own ways with NaN and overflow. */
        const uint32_t most = (largest << shift) + power_of_two(-type->bias) + (1U << shift >> 1) - largest % 2;
        return magnitude <= most ? narrow_by_hardware(type, bits)
                                 : sign | (is_nan(bits) ? (uint32_t)type->nan : overflow);
    }
    uint32_t code = magnitude - power_of_two(-type->bias);
    if (shift)
        code = (code + (1U << (shift - 1)) - 1 + (code >> shift & 1)) >> shift;
    if (type->bias != 127) {
        /* Adding `rounder` leaves the code of a subnormal in the lowest bits of the sum. */
        const uint32_t rounder = power_of_two(shift + 1 - type->bias);
        const uint32_t subnormal =
            mo_bits_of(mo_float_of(magnitude) + mo_float_of(rounder)) - rounder;
        code = magnitude < power_of_two(1 - type->bias) ? subnormal : code;
    }
    const uint32_t not_a_number = type->nan ? sign | (uint32_t)type->nan : 0;
    const uint32_t kept_sign = lacks_negative_zero(type) && code == 0 ? 0 : sign;
    return is_nan(bits) ? not_a_number : kept_sign | (code > largest ? overflow : code);
}

MO_FUNCTION uint32_t f32_to_integer(const mo_traits_t *type, uint32_t bits, int32_t zero_point) {
    const uint32_t sign = bits & ~(uint32_t)F32_MAGNITUDE,
                   magnitude = is_nan(bits) ? 0 : bits & F32_MAGNITUDE;
    const int64_t least = type->class_of == MO_CLASS_SIGNED ? -(int64_t)type->largest - 1 : 0;
    if (type->bits <= 16) {
        const float rounder = 12582912.0F, value = is_nan(bits) ? 0 : mo_float_of(bits);
        const float clamped = MO_CLAMP(value, (float)((int32_t)least - zero_point),
                                       (float)((int32_t)type->largest - zero_point));
        return (mo_bits_of(clamped + rounder) + (uint32_t)zero_point) & (uint32_t)all_bits(type);
    }
    const float size = mo_float_of(MO_MIN(magnitude, power_of_two(40))), rounder = 8388608.0F;
    const int64_t rounded =
        (int64_t)(size < rounder ? mo_float_of(mo_bits_of(size + rounder)) - rounder : size);
    const int64_t whole = (sign ? -rounded : rounded) + zero_point;
    return (uint32_t)MO_MAX(least, MO_MIN(whole, (int64_t)type->largest));
}

/* Rounds an f32 to the type, and adds the zero point. */
MO_FUNCTION uint64_t from_f32(const mo_traits_t *type, uint32_t bits, int32_t zero_point,
                              bool saturate) {
    if (is_short_float(type))
        return f32_to_float(type, bits, saturate);
    if (is_integer(type) && type->bits <= 32)
        return f32_to_integer(type, bits, zero_point);
    return encode_number(type, decode_f32(bits), saturate);
}

MO_FUNCTION bool is_void(uint32_t scale) {
    return !(scale & F32_MAGNITUDE) || is_nan(scale);
}

MO_FUNCTION uint32_t dequantize(const mo_traits_t *type, uint64_t code, uint32_t scale,
                                int32_t zero_point) {
    const uint32_t bits = to_f32(type, code, zero_point);
    if (MO_EXACT_FLOATS && is_integer(type))
        return is_nan(scale) ? scale : mo_bits_of(mo_float_of(bits) * mo_float_of(scale));
    return multiply(is_void(scale) ? bits & ~(uint32_t)F32_MAGNITUDE : bits, scale);
}

MO_FUNCTION uint32_t quantize(const mo_launch_types_t *types, uint64_t code, uint32_t scale) {
    /* Dividing by infinity gives 0 or NaN, and in an integer type both are 0. */
    if (MO_EXACT_FLOATS && is_integer(&types->dst))
        return mo_bits_of(mo_float_of(to_f32_or_any_nan(&types->src, code)) /
                          mo_float_of(is_void(scale) ? (uint32_t)F32_INFINITY : scale));
    const uint32_t value = is_void(scale) ? 0 : to_f32(&types->src, code, 0),
                   divisor = is_void(scale) ? (uint32_t)F32_ONE : scale,
                   bits = MO_EXACT_FLOATS && !types->dst.nan
                              ? mo_bits_of(mo_float_of(value) / mo_float_of(divisor))
                              : divide(value, divisor);
    return (types->flags & MO_ADDS_ZERO) && !(bits & F32_MAGNITUDE) ? 0 : bits;
}

MO_FUNCTION uint64_t convert(const mo_launch_types_t *types, uint64_t code, uint32_t scale,
                             int32_t zero_point) {
    const bool saturate = types->flags & MO_SATURATES;
    const bool quantizes = types->flags & MO_QUANTIZES, dequantizes = types->flags & MO_DEQUANTIZES;
    const bool is_rounded_once = is_short_float(&types->src) || types->src.bits <= 16 ||
                                 types->dst.mantissa_bits == F32_MANTISSA;
    if (types->flags & MO_COPIES_BITS)
        return code;
    if (!quantizes && !dequantizes && !is_rounded_once)
        return encode_number(&types->dst, decode_number(&types->src, code), saturate);
    const uint32_t bits = quantizes     ? quantize(types, code, scale)
                          : dequantizes ? dequantize(&types->src, code, scale, zero_point)
                                        : to_f32(&types->src, code, 0);
    return from_f32(&types->dst, bits, quantizes ? zero_point : 0, saturate);
}
)
