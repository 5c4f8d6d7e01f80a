/* f32 arithmetic on bits, with the CPU's results. GPUs have a NaN of their own, and some flush
 * subnormals or divide roughly; on such devices we compute in integers. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION bool is_nan(uint32_t bits) {
    return MO_IS_NAN(bits);
}

MO_FUNCTION mo_number_t decode_f32(uint32_t bits) {
    const mo_traits_t type = MO_F32_TRAITS;
    return decode_number(&type, bits);
}

MO_FUNCTION uint32_t encode_f32(mo_number_t number) {
    const mo_traits_t type = MO_F32_TRAITS;
    return (uint32_t)encode_number(&type, number, false);
}

/* `b` is finite and not zero. */
MO_FUNCTION uint32_t divide(uint32_t a, uint32_t b) {
    if (MO_EXACT_FLOATS)
        return is_nan(a) ? a : mo_bits_of(mo_float_of(a) / mo_float_of(b));
    mo_number_t number = decode_f32(a);
    const mo_number_t divisor = decode_f32(b);
    number.negative ^= divisor.negative && number.kind != MO_NAN;
    if (number.magnitude && divisor.magnitude) {
        const int shift = MO_LEADING_ZEROS(number.magnitude);
        const uint64_t dividend = number.magnitude << shift;
        /* The quotient has at least 40 bits, and its lowest bit records any remainder. */
        number.magnitude = dividend / divisor.magnitude | (dividend % divisor.magnitude != 0);
        number.exponent -= shift + divisor.exponent;
    }
    return encode_f32(number);
}

/* `b` is never infinite, and is not zero if `a` is infinite. */
MO_FUNCTION uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = mo_bits_of(mo_float_of(a) * mo_float_of(b));
    if (!MO_EXACT_FLOATS) {
        mo_number_t number = decode_f32(a);
        const mo_number_t factor = decode_f32(b);
        number.negative ^= factor.negative;
        number.magnitude *= factor.magnitude;
        number.exponent += factor.exponent;
        product = encode_f32(number);
    }
    return is_nan(a) ? a : is_nan(b) ? b : product;
}

/* Both are finite, and neither is negative. */
MO_FUNCTION uint32_t add(uint32_t a, uint32_t b) {
    if (MO_EXACT_FLOATS)
        return mo_bits_of(mo_float_of(a) + mo_float_of(b));
    const mo_number_t larger = decode_f32(MO_MAX(a, b));
    mo_number_t sum = decode_f32(MO_MIN(a, b));
    if (larger.exponent - sum.exponent > 32)
        return MO_MAX(a, b);
    sum.magnitude += larger.magnitude << (larger.exponent - sum.exponent);
    return encode_f32(sum);
}
)
