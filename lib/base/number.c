#include "base/number.h"

#include "base/number_code.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "libmemobj needs a little-endian machine"
#endif

#define BLOCK_TRAITS(dtype, shift, bytes)                                                          \
    [dtype] = {0, shift, bytes, MO_CLASS_BLOCK, .scalar = (dtype)},
#define SMALL_BLOCK_TRAITS(dtype, name, bytes, ...) BLOCK_TRAITS(dtype, 5, bytes)
#define LARGE_BLOCK_TRAITS(dtype, name, bytes, ...) BLOCK_TRAITS(dtype, 8, bytes)

/* clang-format off */
const mo_traits_t mo_traits[MO_DTYPE_END] = {
    MO_ELEMENT_TYPES(MO_ELEMENT_TRAITS)
    MO_SMALL_BLOCK_TYPES(SMALL_BLOCK_TRAITS)
    MO_LARGE_BLOCK_TYPES(LARGE_BLOCK_TRAITS)
};
/* clang-format on */

mo_number_t mo_number_decode(mo_dtype_t dtype, uint64_t code) {
    return decode_number(&mo_traits[dtype], code);
}

uint64_t mo_number_encode(mo_dtype_t dtype, mo_number_t number, bool saturate) {
    return encode_number(&mo_traits[dtype], number, saturate);
}

bool mo_number_fits(mo_dtype_t dtype, mo_number_t number) {
    const mo_traits_t *type = &mo_traits[dtype];
    if (number.magnitude == 0)
        return !is_e8m0(type);
    const int power = leading_power(number);
    if (type->class_of == MO_CLASS_BOOL)
        return !number.negative && power == 0 && (number.magnitude & (number.magnitude - 1)) == 0;
    if (is_e8m0(type)) {
        const int rounded =
            power - 1 + (int)shift_and_round(number.magnitude, power - number.exponent);
        return !number.negative && rounded >= -type->bias && rounded <= type->bias;
    }
    if (type->class_of == MO_CLASS_FLOAT)
        return round_to_float(type, number) <= type->largest;
    return power < 64 && shift_and_round(number.magnitude, -number.exponent) <=
                             integer_limit(type, number.negative);
}

mo_number_t mo_number_from_double(double value) {
    return mo_number_decode(MO_F64, mo_code_load(MO_F64, &value, 0));
}

double mo_number_to_double(mo_number_t number) {
    double value = 0;
    mo_code_store(MO_F64, &value, 0, mo_number_encode(MO_F64, number, false));
    return value;
}

uint64_t mo_code_load(mo_dtype_t dtype, const void *base, int64_t index) {
    const uint8_t *bytes = base;
    uint64_t code = 0;
    switch (mo_traits[dtype].bits) {
    case 4: return (bytes[index >> 1] >> (index & 1) * 4) & 0xF;
    case 8: return bytes[index];
    case 16: memcpy(&code, bytes + index * 2, 2); return code;
    case 32: memcpy(&code, bytes + index * 4, 4); return code;
    default: memcpy(&code, bytes + index * 8, 8); return code;
    }
}

void mo_code_store(mo_dtype_t dtype, void *base, int64_t index, uint64_t code) {
    uint8_t *bytes = base;
    switch (mo_traits[dtype].bits) {
    case 4:
        bytes += index >> 1;
        *bytes = (uint8_t)(index & 1 ? (*bytes & 0x0FU) | code << 4 : (*bytes & 0xF0U) | code);
        break;
    case 8: bytes[index] = (uint8_t)code; break;
    case 16: memcpy(bytes + index * 2, &code, 2); break;
    case 32: memcpy(bytes + index * 4, &code, 4); break;
    default: memcpy(bytes + index * 8, &code, 8); break;
    }
}
