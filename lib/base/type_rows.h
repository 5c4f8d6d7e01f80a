/* One row for each element type and each block type. Whatever the library knows of a type is here.
 *
 * The rows are macros so that each reader can expand the columns that it needs: number.c makes the
 * table of traits, layout/dtype.c the table of names, and the kernels their constants and their
 * switches. So vector code folds a row at compile time, and descriptors link to no kernel.
 *
 * A row starts with the type and its names. Descriptor text takes any of the names, and we print
 * the first. The order of the rows, like the order of the enum, means nothing. */
#ifndef MO_BASE_TYPE_ROWS_H
#define MO_BASE_TYPE_ROWS_H

/* clang-format off */

/* ROW(type, names, class, bits, the type of a scalar, more fields of mo_traits_t). For a float the
 * fields are: mantissa bits, bias, and the codes of the largest value, of infinity and of NaN. */
#define MO_ELEMENT_TYPES(ROW)                                                                      \
    ROW(MO_BOOL, ("bool", "boolean"),     MO_CLASS_BOOL,      8, MO_BOOL, .largest = 1)            \
    ROW(MO_S4,   ("s4", "int4", "i4"),    MO_CLASS_SIGNED,    4, MO_S4,   .largest = 7)            \
    ROW(MO_U4,   ("u4", "uint4"),         MO_CLASS_UNSIGNED,  4, MO_U4,   .largest = 15)           \
    ROW(MO_S8,   ("s8", "int8", "i8"),    MO_CLASS_SIGNED,    8, MO_S8,   .largest = INT8_MAX)     \
    ROW(MO_U8,   ("u8", "uint8"),         MO_CLASS_UNSIGNED,  8, MO_U8,   .largest = UINT8_MAX)    \
    ROW(MO_S16,  ("s16", "int16", "i16"), MO_CLASS_SIGNED,   16, MO_S16,  .largest = INT16_MAX)    \
    ROW(MO_U16,  ("u16", "uint16"),       MO_CLASS_UNSIGNED, 16, MO_U16,  .largest = UINT16_MAX)   \
    ROW(MO_S32,  ("s32", "int32", "i32"), MO_CLASS_SIGNED,   32, MO_S32,  .largest = INT32_MAX)    \
    ROW(MO_U32,  ("u32", "uint32"),       MO_CLASS_UNSIGNED, 32, MO_U32,  .largest = UINT32_MAX)   \
    ROW(MO_S64,  ("s64", "int64", "i64"), MO_CLASS_SIGNED,   64, MO_S64,  .largest = INT64_MAX)    \
    ROW(MO_U64,  ("u64", "uint64"),       MO_CLASS_UNSIGNED, 64, MO_U64,  .largest = UINT64_MAX)   \
    ROW(MO_F4_E2M1, ("f4_e2m1", "float4_e2m1fn", "float4_e2m1"), MO_CLASS_FLOAT, 4, MO_F4_E2M1,    \
        1, 1, 0x7, 0, 0)                                                                           \
    ROW(MO_F8_E4M3, ("f8_e4m3", "float8_e4m3fn", "f8_e4m3fn"), MO_CLASS_FLOAT, 8, MO_F8_E4M3,      \
        3, 7, 0x7E, 0, 0x7F)                                                                       \
    ROW(MO_F8_E5M2, ("f8_e5m2", "float8_e5m2"), MO_CLASS_FLOAT, 8, MO_F8_E5M2,                     \
        2, 15, 0x7B, 0x7C, 0x7E)                                                                   \
    ROW(MO_F8_E4M3FNUZ, ("f8_e4m3fnuz", "float8_e4m3fnuz"), MO_CLASS_FLOAT, 8, MO_F8_E4M3FNUZ,     \
        3, 8, 0x7F, 0, 0x80)                                                                       \
    ROW(MO_F8_E5M2FNUZ, ("f8_e5m2fnuz", "float8_e5m2fnuz"), MO_CLASS_FLOAT, 8, MO_F8_E5M2FNUZ,     \
        2, 16, 0x7F, 0, 0x80)                                                                      \
    ROW(MO_E8M0, ("e8m0", "float8_e8m0fnu", "f8_e8m0"), MO_CLASS_FLOAT, 8, MO_E8M0,                \
        0, 127, 0xFE, 0, 0xFF)                                                                     \
    ROW(MO_F16, ("f16", "float16", "fp16", "half"), MO_CLASS_FLOAT, 16, MO_F16,                    \
        10, 15, 0x7BFF, 0x7C00, 0x7E00)                                                            \
    ROW(MO_BF16, ("bf16", "bfloat16"), MO_CLASS_FLOAT, 16, MO_BF16,                                \
        7, 127, 0x7F7F, 0x7F80, 0x7FC0)                                                            \
    ROW(MO_F32, ("f32", "float32", "fp32", "float"), MO_CLASS_FLOAT, 32, MO_F32,                   \
        23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000)                                               \
    ROW(MO_F64, ("f64", "float64", "fp64", "double"), MO_CLASS_FLOAT, 64, MO_F64,                  \
        52, 1023, 0x7FEFFFFFFFFFFFFF, 0x7FF0000000000000, 0x7FF8000000000000)                      \
    ROW(MO_C64,  ("c64", "complex64"),   MO_CLASS_COMPLEX,  64, MO_F32, .largest = 0)              \
    ROW(MO_C128, ("c128", "complex128"), MO_CLASS_COMPLEX, 128, MO_F64, .largest = 0)

/* Blocks of 32 elements, which the kernels handle from the fields alone.
 * ROW(type, name, bytes, whether we can encode it, fields of mo_block_format_t in
 * kernels/blocks.h). */
#define MO_SMALL_BLOCK_TYPES(ROW)                                                                  \
    ROW(MO_Q4_0,   q4_0,   18, true,  .code_bits = 4, .codes_at = 2, .zero = 8)                    \
    ROW(MO_Q4_1,   q4_1,   20, true,  .code_bits = 4, .codes_at = 4, .minimum_at = 2)              \
    ROW(MO_Q5_0,   q5_0,   22, true,  .code_bits = 5, .codes_at = 6, .zero = 16,                   \
                                      .fifth_bits_at = 2)                                          \
    ROW(MO_Q5_1,   q5_1,   24, true,  .code_bits = 5, .codes_at = 8, .minimum_at = 2,              \
                                      .fifth_bits_at = 4)                                          \
    ROW(MO_Q8_0,   q8_0,   34, true,  .code_bits = 8, .codes_at = 2)                               \
    ROW(MO_MXFP4,  mxfp4,  17, true,  .code_bits = 4, .codes_at = 1, .values = mo_doubled_e2m1,    \
                                      .is_mx = true)                                               \
    ROW(MO_IQ4_NL, iq4_nl, 18, false, .code_bits = 4, .codes_at = 2, .values = mo_iq4_values)

/* Blocks of 256 elements, with the same columns. Each packs its bits in its own way, so its name
 * also names its functions: NAME_term in kernels/blocks_scalar.c, and NAME_codes and NAME_scale in
 * kernels/decode_blocks_vector.h. */
#define MO_LARGE_BLOCK_TYPES(ROW)                                                                  \
    ROW(MO_IQ4_XS, iq4_xs, 136, false, .part_length = 32, .code_bits = 4, .values = mo_iq4_values) \
    ROW(MO_Q2_K,   q2_k,    84, false, .part_length = 16, .code_bits = 2, .scale_at = 80,          \
                                       .minimum_at = 82)                                           \
    ROW(MO_Q3_K,   q3_k,   110, false, .part_length = 16, .code_bits = 3, .scale_at = 108,         \
                                       .zero = 4)                                                  \
    ROW(MO_Q4_K,   q4_k,   144, true,  .part_length = 32, .code_bits = 4, .minimum_at = 2)         \
    ROW(MO_Q5_K,   q5_k,   176, true,  .part_length = 32, .code_bits = 5, .minimum_at = 2)         \
    ROW(MO_Q6_K,   q6_k,   210, true,  .part_length = 16, .code_bits = 6, .scale_at = 208,         \
                                       .zero = 32)

/* clang-format on */

#define MO_BLOCK_TYPES(ROW) MO_SMALL_BLOCK_TYPES(ROW) MO_LARGE_BLOCK_TYPES(ROW)

/* Makes an element type's row into an entry of an array of mo_traits_t. */
#define MO_ELEMENT_TRAITS(dtype, names, class_of, bits, ...)                                       \
    [dtype] = {bits, (bits) < 8, ((bits) + 7) / 8, class_of, __VA_ARGS__},

/* The types are numbered from 1 with no gap, so counting the rows finds the end of the enum. */
#define MO_COUNT_ROW(dtype, ...) dtype##_IS_COUNTED,
enum { MO_NO_TYPE, MO_ELEMENT_TYPES(MO_COUNT_ROW) MO_BLOCK_TYPES(MO_COUNT_ROW) MO_DTYPE_END };

#endif
