/** @file
 * Element types. */
#ifndef MO_DTYPE_H
#define MO_DTYPE_H

#include <memobj/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** 4-bit types pack two to a byte, low nibble first, across rows. */
typedef enum {
    MO_BOOL = 1,     /**< one byte, 0 or 1 */
    MO_S4 = 2,       /**< signed, 4 bits */
    MO_U4 = 3,       /**< unsigned, 4 bits */
    MO_S8 = 4,       /**< signed, 8 bits */
    MO_U8 = 5,       /**< unsigned, 8 bits */
    MO_S16 = 6,      /**< signed, 16 bits */
    MO_U16 = 7,      /**< unsigned, 16 bits */
    MO_S32 = 8,      /**< signed, 32 bits */
    MO_U32 = 9,      /**< unsigned, 32 bits */
    MO_S64 = 10,     /**< signed, 64 bits */
    MO_U64 = 11,     /**< unsigned, 64 bits */
    MO_F4_E2M1 = 12, /**< a float of 4 bits, up to 6 */
    MO_F8_E4M3 = 13, /**< the finite kind, float8_e4m3fn */
    MO_F8_E5M2 = 14, /**< a float of 8 bits, with infinities */
    MO_E8M0 = 15,    /**< powers of two only: zero bits mean 2^-127 */
    MO_F16 = 16,     /**< IEEE half precision */
    MO_BF16 = 17,    /**< bfloat16, the upper half of an f32 */
    MO_F32 = 18,     /**< float */
    MO_F64 = 19,     /**< double */
    MO_C64 = 20,     /**< two f32, the real part first */
    MO_C128 = 21,    /**< two f64 */

    /* ggml's block types. A block holds its elements' codes and their scales, so a tensor has whole
     * blocks along its last dim, and no blocked layout or halo. mo_reorder converts them. */
    MO_Q4_0 = 22,   /**< 32 codes of 4 bits, and a scale */
    MO_Q4_1 = 23,   /**< the same, and a minimum */
    MO_Q5_0 = 24,   /**< 32 codes of 5 bits, and a scale */
    MO_Q5_1 = 25,   /**< the same, and a minimum */
    MO_Q8_0 = 26,   /**< 32 codes of 8 bits, and a scale */
    MO_MXFP4 = 27,  /**< 32 of f4_e2m1, and a scale in e8m0 */
    MO_IQ4_NL = 28, /**< this type to MO_Q3_K are converted from, but not to */
    MO_IQ4_XS = 29, /**< 256 codes of 4 bits, which index a table */
    MO_Q2_K = 30,   /**< 256 codes of 2 bits */
    MO_Q3_K = 31,   /**< 256 codes of 3 bits */
    MO_Q4_K = 32,   /**< 256 codes of 4 bits */
    MO_Q5_K = 33,   /**< 256 codes of 5 bits */
    MO_Q6_K = 34,   /**< 256 codes of 6 bits */

    /* These floats have no infinity and no -0, and their one NaN is 0x80. */
    MO_F8_E4M3FNUZ = 35, /**< up to 240 */
    MO_F8_E5M2FNUZ = 36  /**< up to 57344 */
} mo_dtype_t;

/** The kind of value that a type holds. Ask for it, since the order of the types means nothing. */
typedef enum {
    MO_CLASS_BOOL = 1,     /**< only MO_BOOL */
    MO_CLASS_SIGNED = 2,   /**< integers with a sign */
    MO_CLASS_UNSIGNED = 3, /**< integers without one */
    MO_CLASS_FLOAT = 4,    /**< real floats of any width, e8m0 included */
    MO_CLASS_COMPLEX = 5,  /**< MO_C64 and MO_C128 */
    MO_CLASS_BLOCK = 6     /**< ggml's block types */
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

/** The fewest elements that fill whole bytes: 32 for q4_0, 2 for s4, 1 for f32. 0 for an unknown
 * type. */
MO_API int mo_dtype_block_elements(mo_dtype_t dtype);

/** The bytes that those elements fill: 18 for q4_0, 1 for s4, 4 for f32. */
MO_API int mo_dtype_block_bytes(mo_dtype_t dtype);

#ifdef __cplusplus
}
#endif
#endif
