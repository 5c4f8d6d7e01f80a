#include "layout/dtype.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_NAMES = 4 };

/* The first of each is the one we print. */
static const char *const names[MO_DTYPE_END][MAX_NAMES] = {
    [MO_BOOL] = {"bool", "boolean"},
    [MO_S4] = {"s4", "int4", "i4"},
    [MO_U4] = {"u4", "uint4"},
    [MO_S8] = {"s8", "int8", "i8"},
    [MO_U8] = {"u8", "uint8"},
    [MO_S16] = {"s16", "int16", "i16"},
    [MO_U16] = {"u16", "uint16"},
    [MO_S32] = {"s32", "int32", "i32"},
    [MO_U32] = {"u32", "uint32"},
    [MO_S64] = {"s64", "int64", "i64"},
    [MO_U64] = {"u64", "uint64"},
    [MO_F4_E2M1] = {"f4_e2m1", "float4_e2m1fn", "float4_e2m1"},
    [MO_F8_E4M3] = {"f8_e4m3", "float8_e4m3fn", "f8_e4m3fn"},
    [MO_F8_E5M2] = {"f8_e5m2", "float8_e5m2"},
    [MO_E8M0] = {"e8m0", "float8_e8m0fnu", "f8_e8m0"},
    [MO_F16] = {"f16", "float16", "fp16", "half"},
    [MO_BF16] = {"bf16", "bfloat16"},
    [MO_F32] = {"f32", "float32", "fp32", "float"},
    [MO_F64] = {"f64", "float64", "fp64", "double"},
    [MO_C64] = {"c64", "complex64"},
    [MO_C128] = {"c128", "complex128"},
    [MO_Q4_0] = {"q4_0"},
    [MO_Q4_1] = {"q4_1"},
    [MO_Q5_0] = {"q5_0"},
    [MO_Q5_1] = {"q5_1"},
    [MO_Q8_0] = {"q8_0"},
    [MO_MXFP4] = {"mxfp4"},
    [MO_IQ4_NL] = {"iq4_nl"},
    [MO_IQ4_XS] = {"iq4_xs"},
    [MO_Q2_K] = {"q2_k"},
    [MO_Q3_K] = {"q3_k"},
    [MO_Q4_K] = {"q4_k"},
    [MO_Q5_K] = {"q5_k"},
    [MO_Q6_K] = {"q6_k"},
};

const char *mo_dtype_name(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? names[dtype][0] : NULL;
}

int mo_dtype_bits(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? mo_traits[dtype].bits : 0;
}

int mo_dtype_block_elements(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? (int)mo_unit_elements(dtype) : 0;
}

int mo_dtype_block_bytes(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? (int)mo_dtype_size(dtype) : 0;
}

mo_dtype_class_t mo_dtype_class(mo_dtype_t dtype) {
    return mo_dtype_is_known(dtype) ? mo_traits[dtype].class_of : (mo_dtype_class_t)0;
}

mo_dtype_t mo_dtype_from_name(const char *name) {
    for (int dtype = 1; name && dtype < MO_DTYPE_END; dtype++)
        for (int i = 0; i < MAX_NAMES && names[dtype][i]; i++)
            if (mo_text_is(name, names[dtype][i]))
                return (mo_dtype_t)dtype;
    return (mo_dtype_t)0;
}

mo_status_t mo_dtype_parse(const char *name, mo_dtype_t *out) {
    const mo_dtype_t found = mo_dtype_from_name(name);
    if (found) {
        *out = found;
        return MO_OK;
    }
    char known[256];
    mo_text_t text = {known, sizeof known, 0};
    for (int dtype = MO_BOOL; dtype < MO_DTYPE_END; dtype++)
        mo_text_add(&text, " %s", names[dtype][0]);
    return MO_INVALID("unknown data type \"%s\"; the types are%s", name, known);
}
