#include "types.h"

#include "fail.h"

#include <string.h>

#define KNOWN(name, dtype, number)                                                                 \
    { name, dtype, 0, 0, number }
#define LACKED(name, elements, bytes, number)                                                      \
    { name, (mo_dtype_t)0, elements, bytes, number }

static const mo_stored_type_t of_safetensors[] = {KNOWN("BOOL", MO_BOOL, 0),
                                                  KNOWN("F4", MO_F4_E2M1, 0),
                                                  LACKED("F6_E2M3", 4, 3, 0),
                                                  LACKED("F6_E3M2", 4, 3, 0),
                                                  KNOWN("U8", MO_U8, 0),
                                                  KNOWN("I8", MO_S8, 0),
                                                  KNOWN("F8_E5M2", MO_F8_E5M2, 0),
                                                  KNOWN("F8_E4M3", MO_F8_E4M3, 0),
                                                  KNOWN("F8_E8M0", MO_E8M0, 0),
                                                  KNOWN("F8_E4M3FNUZ", MO_F8_E4M3FNUZ, 0),
                                                  KNOWN("F8_E5M2FNUZ", MO_F8_E5M2FNUZ, 0),
                                                  KNOWN("I16", MO_S16, 0),
                                                  KNOWN("U16", MO_U16, 0),
                                                  KNOWN("F16", MO_F16, 0),
                                                  KNOWN("BF16", MO_BF16, 0),
                                                  KNOWN("I32", MO_S32, 0),
                                                  KNOWN("U32", MO_U32, 0),
                                                  KNOWN("F32", MO_F32, 0),
                                                  KNOWN("C64", MO_C64, 0),
                                                  KNOWN("F64", MO_F64, 0),
                                                  KNOWN("I64", MO_S64, 0),
                                                  KNOWN("U64", MO_U64, 0),
                                                  {0}};

static const mo_stored_type_t of_gguf[] = {KNOWN("F32", MO_F32, 0),
                                           KNOWN("F16", MO_F16, 1),
                                           KNOWN("Q4_0", MO_Q4_0, 2),
                                           KNOWN("Q4_1", MO_Q4_1, 3),
                                           KNOWN("Q5_0", MO_Q5_0, 6),
                                           KNOWN("Q5_1", MO_Q5_1, 7),
                                           KNOWN("Q8_0", MO_Q8_0, 8),
                                           LACKED("Q8_1", 32, 36, 9),
                                           KNOWN("Q2_K", MO_Q2_K, 10),
                                           KNOWN("Q3_K", MO_Q3_K, 11),
                                           KNOWN("Q4_K", MO_Q4_K, 12),
                                           KNOWN("Q5_K", MO_Q5_K, 13),
                                           KNOWN("Q6_K", MO_Q6_K, 14),
                                           LACKED("Q8_K", 256, 292, 15),
                                           LACKED("IQ2_XXS", 256, 66, 16),
                                           LACKED("IQ2_XS", 256, 74, 17),
                                           LACKED("IQ3_XXS", 256, 98, 18),
                                           LACKED("IQ1_S", 256, 50, 19),
                                           KNOWN("IQ4_NL", MO_IQ4_NL, 20),
                                           LACKED("IQ3_S", 256, 110, 21),
                                           LACKED("IQ2_S", 256, 82, 22),
                                           KNOWN("IQ4_XS", MO_IQ4_XS, 23),
                                           KNOWN("I8", MO_S8, 24),
                                           KNOWN("I16", MO_S16, 25),
                                           KNOWN("I32", MO_S32, 26),
                                           KNOWN("I64", MO_S64, 27),
                                           KNOWN("F64", MO_F64, 28),
                                           LACKED("IQ1_M", 256, 56, 29),
                                           KNOWN("BF16", MO_BF16, 30),
                                           LACKED("TQ1_0", 256, 54, 34),
                                           LACKED("TQ2_0", 256, 66, 35),
                                           KNOWN("MXFP4", MO_MXFP4, 39),
                                           LACKED("NVFP4", 64, 36, 40),
                                           LACKED("Q1_0", 128, 18, 41),
                                           LACKED("Q2_0", 64, 18, 42),
                                           KNOWN("F8_E4M3", MO_F8_E4M3, 43),
                                           {0}};

static const mo_stored_type_t of_npy[] = {
    KNOWN("|b1", MO_BOOL, 0), KNOWN("|i1", MO_S8, 0),    KNOWN("|u1", MO_U8, 0),
    KNOWN("<i2", MO_S16, 0),  KNOWN("<u2", MO_U16, 0),   KNOWN("<i4", MO_S32, 0),
    KNOWN("<u4", MO_U32, 0),  KNOWN("<i8", MO_S64, 0),   KNOWN("<u8", MO_U64, 0),
    KNOWN("<f2", MO_F16, 0),  KNOWN("<f4", MO_F32, 0),   KNOWN("<f8", MO_F64, 0),
    KNOWN("<c8", MO_C64, 0),  KNOWN("<c16", MO_C128, 0), {0}};

static const mo_stored_type_t *types_of(mo_weights_format_t format) {
    return format == MO_FORMAT_GGUF ? of_gguf : format == MO_FORMAT_NPY ? of_npy : of_safetensors;
}

const char *mo_format_name(mo_weights_format_t format) {
    return format == MO_FORMAT_GGUF ? "GGUF" : format == MO_FORMAT_NPY ? ".npy" : "safetensors";
}

const mo_stored_type_t *mo_type_named(mo_weights_format_t format, const char *name) {
    for (const mo_stored_type_t *type = types_of(format); type->name; type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

const mo_stored_type_t *mo_gguf_type_numbered(uint32_t number) {
    for (const mo_stored_type_t *type = of_gguf; type->name; type++)
        if (type->number == number)
            return type;
    return NULL;
}

const mo_stored_type_t *mo_type_for(mo_weights_format_t format, mo_dtype_t dtype) {
    if (format == MO_FORMAT_GGUF && dtype == MO_F8_E4M3)
        return NULL; /* only ggml 1.0 has it, and the gguf package 0.19 refuses such a file */
    for (const mo_stored_type_t *type = types_of(format); type->name; type++)
        if (type->dtype == dtype)
            return type;
    return NULL;
}

mo_status_t mo_measure_stored(const mo_stored_type_t *type, int rank, const int64_t *dims,
                              uint64_t *size) {
    const int elements = type->dtype ? mo_dtype_block_elements(type->dtype) : type->elements,
              bytes = type->dtype ? mo_dtype_block_bytes(type->dtype) : type->bytes;
    int64_t count = 1, total = 0;
    bool is_empty = false, overflows = false;
    for (int d = 0; d < rank; d++) {
        is_empty |= dims[d] == 0;
        overflows |= dims[d] < 0 || __builtin_mul_overflow(count, dims[d] ? dims[d] : 1, &count);
    }
    count = is_empty ? 0 : count;
    if (overflows || __builtin_mul_overflow(count / elements, bytes, &total))
        return FAIL(MO_OVERFLOW, "its dims overflow 63 bits");
    /* A block of 32 or more does not go on in the next row. */
    if ((elements >= 32 && rank ? dims[rank - 1] : count) % elements)
        return INVALID("its dims are not whole blocks of %d elements of %s", elements, type->name);
    *size = (uint64_t)total;
    return MO_OK;
}
