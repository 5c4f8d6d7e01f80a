/* Converting ggml's block types to and from f32, with the same bits as ggml's reference code.
 * The exception is encoding large blocks, which has a search of its own in k_search.h. */
#ifndef MO_KERNELS_BLOCKS_H
#define MO_KERNELS_BLOCKS_H

#include "base/units.h"

enum {
    MO_SMALL_BLOCK = 32, /* A small block has so many elements. */
    MO_LARGE_BLOCK = 256,
    MO_BLOCKS_AHEAD = 4096 /* The kernels prefetch so many bytes of f32 ahead. */
};

/* The numbers that the codes of iq4_nl and iq4_xs stand for, and twice those of mxfp4. */
extern const int8_t mo_iq4_values[16], mo_doubled_e2m1[16];

/* How a block type stores its values, from its row in base/type_rows.h. A field that ends in `_at`
 * is an offset in bytes. Only the scale and the codes can lie at 0, so for the others 0 means that
 * the type has no such field. */
typedef struct {
    bool can_be_encoded;
    /* The f16 scale and the f16 minimum. In a large block they multiply the small integers that
     * are the scales and the minimums of its parts. */
    uint8_t scale_at, minimum_at;
    uint8_t part_length; /* the elements of a large block that share a small scale */
    uint8_t code_bits;
    uint8_t zero;         /* the code that means zero, where the codes are plain numbers */
    const int8_t *values; /* the number that each code stands for; NULL for plain numbers */

    /* The rest describes only small blocks. Codes of 8 bits are signed bytes. Of narrower codes,
     * code j is in the low nibble of byte j, and code j + 16 is in the high nibble. */
    uint8_t codes_at, fifth_bits_at;
    bool is_mx; /* the scale is an e8m0 instead, and the codes are f4_e2m1 */
} mo_block_format_t;

#define MO_BLOCK_FORMAT(dtype, name, bytes, ...) [dtype] = {__VA_ARGS__},

/* The table is in the header so that the compiler folds the fields of a constant type. */
MO_INLINE const mo_block_format_t *mo_block_format(mo_dtype_t dtype) {
    static const mo_block_format_t formats[MO_DTYPE_END] = {MO_BLOCK_TYPES(MO_BLOCK_FORMAT)};
    return &formats[dtype];
}

bool mo_blocks_can_be_encoded(mo_dtype_t dtype);

/* Returns half of an mxfp4 block's scale, as the bits of an f32. Unlike in e8m0, 255 is no NaN. */
static inline uint32_t mo_halved_e8m0(uint8_t code) {
    return code < 2 ? 0x200000U << code : (code - 1U) << 23;
}

/* ggml takes mxfp4's scale from floor(log2f(peak)), which rounds up just below a power of two.
 * There the logarithm of (1 - x) 2^n is n - x log2(e), so one subtraction rounds in the same way.
 */
#define MO_LOG2_OF_E 1.442695F

/* These move a small block's codes to and from a byte each. The codes of q8_0 are signed. */
void mo_unpack_codes(mo_dtype_t dtype, uint8_t codes[MO_SMALL_BLOCK], const uint8_t *block);
void mo_pack_codes(mo_dtype_t dtype, uint8_t *block, const uint8_t codes[MO_SMALL_BLOCK]);

/* Takes a large block apart, so that a value is its number times its part's scale, plus its part's
 * minimum. `offset` is added to each number. */
void mo_split_large_block(mo_dtype_t dtype, uint8_t *numbers, uint8_t offset, float *scales,
                          float *minimums, const uint8_t *block);

/* The fields of a q4_k, q5_k or q6_k block, in the terms of k_search.h. Codes count from 0. */
typedef struct {
    uint16_t scale, minimum_scale; /* f16 */
    int8_t steps[16];
    uint8_t minimums[16], codes[MO_LARGE_BLOCK];
} mo_k_block_t;

void mo_pack_k_block(mo_dtype_t dtype, uint8_t *block, const mo_k_block_t *fields);

/* Rounds a scale away from zero, so that no part's multiple of it is out of range, and returns the
 * f16. `*rounded` gets that f16's value, or 0 if it is infinite. */
uint16_t mo_round_k_scale(float *rounded, float scale);

/* Converts `count` blocks that follow each other. The default floating-point mode is in force. */
typedef void (*mo_block_kernel_t)(mo_dtype_t dtype, uint8_t *out, const uint8_t *in,
                                  ptrdiff_t count);

void mo_decode_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count);
void mo_encode_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count);
void mo_encode_k_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count);

#endif
