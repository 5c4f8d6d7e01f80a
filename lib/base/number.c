#include "base/number.h"

#include "base/number_code.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "libmemobj needs a little-endian machine"
#endif

const mo_traits_t mo_traits[MO_DTYPE_END] = {
    [MO_BOOL] = {8, 0, 1, MO_CLASS_BOOL, MO_BOOL, .largest = 1},
    [MO_S4] = {4, 1, 1, MO_CLASS_SIGNED, MO_S4, .largest = 7},
    [MO_U4] = {4, 1, 1, MO_CLASS_UNSIGNED, MO_U4, .largest = 15},
    [MO_S8] = {8, 0, 1, MO_CLASS_SIGNED, MO_S8, .largest = INT8_MAX},
    [MO_U8] = {8, 0, 1, MO_CLASS_UNSIGNED, MO_U8, .largest = UINT8_MAX},
    [MO_S16] = {16, 0, 2, MO_CLASS_SIGNED, MO_S16, .largest = INT16_MAX},
    [MO_U16] = {16, 0, 2, MO_CLASS_UNSIGNED, MO_U16, .largest = UINT16_MAX},
    [MO_S32] = {32, 0, 4, MO_CLASS_SIGNED, MO_S32, .largest = INT32_MAX},
    [MO_U32] = {32, 0, 4, MO_CLASS_UNSIGNED, MO_U32, .largest = UINT32_MAX},
    [MO_S64] = {64, 0, 8, MO_CLASS_SIGNED, MO_S64, .largest = INT64_MAX},
    [MO_U64] = {64, 0, 8, MO_CLASS_UNSIGNED, MO_U64, .largest = UINT64_MAX},
    [MO_F4_E2M1] = {4, 1, 1, MO_CLASS_FLOAT, MO_F4_E2M1, 1, 1, 0x7, 0, 0},
    [MO_F8_E4M3] = {8, 0, 1, MO_CLASS_FLOAT, MO_F8_E4M3, 3, 7, 0x7E, 0, 0x7F},
    [MO_F8_E5M2] = {8, 0, 1, MO_CLASS_FLOAT, MO_F8_E5M2, 2, 15, 0x7B, 0x7C, 0x7E},
    [MO_E8M0] = {8, 0, 1, MO_CLASS_FLOAT, MO_E8M0, 0, 127, 0xFE, 0, 0xFF},
    [MO_F16] = {16, 0, 2, MO_CLASS_FLOAT, MO_F16, 10, 15, 0x7BFF, 0x7C00, 0x7E00},
    [MO_BF16] = {16, 0, 2, MO_CLASS_FLOAT, MO_BF16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0},
    [MO_F32] = {32, 0, 4, MO_CLASS_FLOAT, MO_F32, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000},
    [MO_F64] = {64, 0, 8, MO_CLASS_FLOAT, MO_F64, 52, 1023, 0x7FEFFFFFFFFFFFFF, 0x7FF0000000000000,
                0x7FF8000000000000},
    [MO_C64] = {64, 0, 8, MO_CLASS_COMPLEX, MO_F32, .largest = 0},
    [MO_C128] = {128, 0, 16, MO_CLASS_COMPLEX, MO_F64, .largest = 0},
    [MO_Q4_0] = {0, 5, 18, MO_CLASS_BLOCK, MO_Q4_0, .largest = 0},
    [MO_Q4_1] = {0, 5, 20, MO_CLASS_BLOCK, MO_Q4_1, .largest = 0},
    [MO_Q5_0] = {0, 5, 22, MO_CLASS_BLOCK, MO_Q5_0, .largest = 0},
    [MO_Q5_1] = {0, 5, 24, MO_CLASS_BLOCK, MO_Q5_1, .largest = 0},
    [MO_Q8_0] = {0, 5, 34, MO_CLASS_BLOCK, MO_Q8_0, .largest = 0},
    [MO_MXFP4] = {0, 5, 17, MO_CLASS_BLOCK, MO_MXFP4, .largest = 0},
    [MO_IQ4_NL] = {0, 5, 18, MO_CLASS_BLOCK, MO_IQ4_NL, .largest = 0},
    [MO_IQ4_XS] = {0, 8, 136, MO_CLASS_BLOCK, MO_IQ4_XS, .largest = 0},
    [MO_Q2_K] = {0, 8, 84, MO_CLASS_BLOCK, MO_Q2_K, .largest = 0},
    [MO_Q3_K] = {0, 8, 110, MO_CLASS_BLOCK, MO_Q3_K, .largest = 0},
    [MO_Q4_K] = {0, 8, 144, MO_CLASS_BLOCK, MO_Q4_K, .largest = 0},
    [MO_Q5_K] = {0, 8, 176, MO_CLASS_BLOCK, MO_Q5_K, .largest = 0},
    [MO_Q6_K] = {0, 8, 210, MO_CLASS_BLOCK, MO_Q6_K, .largest = 0},
};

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
