/* Exact conversion between codes and numbers, in integer arithmetic. See portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION uint64_t sign_bit(const mo_traits_t *type) {
    return (uint64_t)1 << (type->bits - 1);
}

MO_FUNCTION uint64_t all_bits(const mo_traits_t *type) {
    return ~(uint64_t)0 >> (64 - type->bits);
}

/* Whether the code that would be -0 is the float type's one NaN, as in the fnuz types. */
MO_FUNCTION bool lacks_negative_zero(const mo_traits_t *type) {
    return type->nan == sign_bit(type);
}

/* Returns value / 2^shift, rounded to nearest even. A negative shift must not overflow. */
MO_FUNCTION uint64_t shift_and_round(uint64_t value, int shift) {
    if (shift <= 0)
        return value << -shift;
    if (shift > 64)
        return 0;
    uint64_t midway = (uint64_t)1 << (shift - 1);
    uint64_t kept = value >> (shift - 1) >> 1, dropped = value & (midway * 2 - 1);
    return kept + (dropped > midway || (dropped == midway && (kept & 1)));
}

/* The power of two of the leading bit of a finite number that is not zero. */
MO_FUNCTION int leading_power(mo_number_t number) {
    return number.exponent + 63 - MO_LEADING_ZEROS(number.magnitude);
}

MO_FUNCTION mo_number_t decode_float(const mo_traits_t *type, uint64_t code) {
    mo_number_t number = {MO_FINITE, (code & sign_bit(type)) != 0, 0, 0};
    if (lacks_negative_zero(type) && code == type->nan) {
        number.kind = MO_NAN;
        number.negative = false;
        return number;
    }
    code &= sign_bit(type) - 1;
    if (code > type->largest) {
        number.kind = code == type->infinity ? MO_INFINITE : MO_NAN;
        return number;
    }
    uint64_t hidden_bit = (uint64_t)1 << type->mantissa_bits;
    int field = (int)(code >> type->mantissa_bits);
    number.magnitude = (code & (hidden_bit - 1)) | (field ? hidden_bit : 0);
    number.exponent = MO_MAX(field, 1) - type->bias - type->mantissa_bits;
    return number;
}

MO_FUNCTION bool is_e8m0(const mo_traits_t *type) {
    return type->class_of == MO_CLASS_FLOAT && type->mantissa_bits == 0;
}

MO_FUNCTION mo_number_t decode_number(const mo_traits_t *type, uint64_t code) {
    mo_number_t number = {MO_FINITE, false, 0, code};
    if (is_e8m0(type)) {
        number.kind = code == type->nan ? MO_NAN : MO_FINITE;
        number.exponent = (int)code - type->bias;
        number.magnitude = 1;
    } else if (type->class_of == MO_CLASS_FLOAT) {
        number = decode_float(type, code);
    } else if (type->class_of == MO_CLASS_BOOL) {
        number.magnitude = code != 0;
    } else if (type->class_of == MO_CLASS_SIGNED && (code & sign_bit(type))) {
        number.negative = true;
        number.magnitude = (0 - code) & all_bits(type);
    }
    return number;
}

/* Returns the code that is nearest to the magnitude of a finite number that is not zero. The result
 * is past the type's largest code if the number overflows. */
MO_FUNCTION uint64_t round_to_float(const mo_traits_t *type, mo_number_t number) {
    int power = MO_MAX(leading_power(number), 1 - type->bias);
    /* The hidden bit, and any carry out of the mantissa, add to the exponent field. */
    return ((uint64_t)(power + type->bias - 1) << type->mantissa_bits) +
           shift_and_round(number.magnitude, power - type->mantissa_bits - number.exponent);
}

MO_FUNCTION uint64_t encode_float(const mo_traits_t *type, mo_number_t number, bool saturate) {
    uint64_t sign = number.negative ? sign_bit(type) : 0;
    if (number.kind == MO_NAN)
        return type->nan ? sign | type->nan : 0;
    if (number.kind == MO_FINITE) {
        uint64_t code = number.magnitude ? round_to_float(type, number) : 0;
        if (code == 0 && lacks_negative_zero(type))
            return 0;
        if (code <= type->largest)
            return sign | code;
    }
    if (saturate || !type->nan)
        return sign | type->largest;
    return sign | (type->infinity ? type->infinity : type->nan);
}

/* e8m0 has no mantissa, so the kept bit is always odd and ties go up. It has no zero and no sign,
 * but a zero saturates to the smallest value, as in ONNX's Cast. As in ml_dtypes, a number that is
 * just above the smallest value goes up too. */
MO_FUNCTION uint64_t encode_e8m0(const mo_traits_t *type, mo_number_t number, bool saturate) {
    bool zero = number.kind == MO_FINITE && number.magnitude == 0;
    if (zero && saturate)
        return 0;
    if (number.kind == MO_NAN || number.negative || zero)
        return type->nan;
    if (number.kind == MO_FINITE) {
        int power = leading_power(number);
        int code = power + type->bias - 1 +
                   (int)shift_and_round(number.magnitude, power - number.exponent);
        if (code == 0 && power == -type->bias && number.magnitude << MO_LEADING_ZEROS(number.magnitude) << 1)
            return 1;
        if (code <= (int)type->largest)
            return (uint64_t)MO_MAX(code, 0);
    }
    return saturate ? type->largest : type->nan;
}

/* Returns the greatest magnitude that an integer type holds with the given sign. */
MO_FUNCTION uint64_t integer_limit(const mo_traits_t *type, bool negative) {
    if (!negative)
        return type->largest;
    return type->class_of == MO_CLASS_SIGNED ? type->largest + 1 : 0;
}

MO_FUNCTION uint64_t encode_integer(const mo_traits_t *type, mo_number_t number) {
    if (number.kind == MO_NAN || (number.kind == MO_FINITE && number.magnitude == 0))
        return 0;
    uint64_t limit = integer_limit(type, number.negative);
    uint64_t whole = limit;
    if (number.kind == MO_FINITE && leading_power(number) < 64)
        whole = shift_and_round(number.magnitude, -number.exponent);
    whole = MO_MIN(whole, limit);
    return (number.negative ? 0 - whole : whole) & all_bits(type);
}

MO_FUNCTION uint64_t encode_number(const mo_traits_t *type, mo_number_t number, bool saturate) {
    if (type->class_of == MO_CLASS_BOOL)
        return number.kind != MO_FINITE || number.magnitude != 0;
    if (type->class_of != MO_CLASS_FLOAT)
        return encode_integer(type, number);
    return is_e8m0(type) ? encode_e8m0(type, number, saturate)
                         : encode_float(type, number, saturate);
}
)
