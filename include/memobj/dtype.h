/* Element types. */
#ifndef MO_DTYPE_H
#define MO_DTYPE_H

#include <memobj/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** 4-bit types pack two to a byte, low nibble first, across rows. */
typedef enum {
    MO_BOOL = 1, /**< one byte, 0 or 1 */
    MO_S4 = 2,
    MO_U4 = 3,
    MO_S8 = 4,
    MO_U8 = 5,
    MO_S16 = 6,
    MO_U16 = 7,
    MO_S32 = 8,
    MO_U32 = 9,
    MO_S64 = 10,
    MO_U64 = 11,
    MO_F4_E2M1 = 12,
    MO_F8_E4M3 = 13, /**< the finite kind, float8_e4m3fn */
    MO_F8_E5M2 = 14,
    MO_E8M0 = 15, /**< powers of two only: zero bits mean 2^-127 */
    MO_F16 = 16,
    MO_BF16 = 17,
    MO_F32 = 18,
    MO_F64 = 19,
    MO_C64 = 20, /**< two f32, the real part first */
    MO_C128 = 21,

    /* ggml's block types. A block holds its elements' codes and their scales, so a tensor has whole
     * blocks along its last dim, and no blocked layout or halo. mo_reorder converts them. */
    MO_Q4_0 = 22,
    MO_Q4_1 = 23,
    MO_Q5_0 = 24,
    MO_Q5_1 = 25,
    MO_Q8_0 = 26,
    MO_MXFP4 = 27,
    MO_IQ4_NL = 28, /**< this type to MO_Q3_K are converted from, but not to */
    MO_IQ4_XS = 29,
    MO_Q2_K = 30,
    MO_Q3_K = 31,
    MO_Q4_K = 32,
    MO_Q5_K = 33,
    MO_Q6_K = 34,

    /* These floats have no infinity and no -0, and their one NaN is 0x80. */
    MO_F8_E4M3FNUZ = 35,
    MO_F8_E5M2FNUZ = 36
} mo_dtype_t;

/** The kind of value that a type holds. Ask for it, since the order of the types means nothing. */
typedef enum {
    MO_CLASS_BOOL = 1,
    MO_CLASS_SIGNED = 2,
    MO_CLASS_UNSIGNED = 3,
    MO_CLASS_FLOAT = 4, /**< real floats of any width, e8m0 included */
    MO_CLASS_COMPLEX = 5,
    MO_CLASS_BLOCK = 6
} mo_dtype_class_t;

/** 0 for an unknown type. */
MO_API mo_dtype_class_t mo_dtype_class(mo_dtype_t dtype);

/** The name in descriptor text, such as "bf16". NULL for an unknown type. */
MO_API const char *mo_dtype_name(mo_dtype_t dtype);

/** Takes any name that descriptor text takes, such as "bf16" or "BFloat16". 0 for an unknown name,
 * and for NULL. */
MO_API mo_dtype_t mo_dtype_from_name(const char *name);

/** The width of one element. 0 for a block type, and for an unknown one. */
MO_API int mo_dtype_bits(mo_dtype_t dtype);

/** The fewest elements that fill whole bytes, and those bytes: 32 and 18 for q4_0, 2 and 1 for s4,
 * 1 and 4 for f32. 0 for an unknown type. */
MO_API int mo_dtype_block_elements(mo_dtype_t dtype);
MO_API int mo_dtype_block_bytes(mo_dtype_t dtype);

#ifdef __cplusplus
}
#endif
#endif
