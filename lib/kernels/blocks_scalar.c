/* The scalar reference for block types. Each statement is one f32 operation, because the x87 would
 * keep more bits within a statement. */
#include "base/strict_float.h"

#include "base/compiler.h"
#include "kernels/blocks.h"

#include <float.h>
#include <math.h>
#include <string.h>

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float load_half(const uint8_t *at) {
    const mo_number_t number = mo_number_decode(MO_F16, mo_code_load(MO_F16, at, 0));
    return from_bits((uint32_t)mo_number_encode(MO_F32, number, false));
}

static void store_half(uint8_t *at, float value) {
    const mo_number_t number = mo_number_decode(MO_F32, mo_code_load(MO_F32, &value, 0));
    mo_code_store(MO_F16, at, 0, mo_number_encode(MO_F16, number, false));
}

/* Decoding. */

/* The sign of a NaN that arithmetic makes differs between CPUs, so every NaN is stored alike. */
static void store_value(uint8_t *out, ptrdiff_t index, float value) {
    const float plain = isnan(value) ? from_bits((uint32_t)mo_traits[MO_F32].nan) : value;
    memcpy(out + 4 * index, &plain, sizeof plain);
}

static void decode_small(mo_dtype_t dtype, uint8_t *out, const uint8_t *block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const float scale = format->is_mx ? from_bits(mo_halved_e8m0(*block)) : load_half(block);
    const float minimum = load_half(block + format->minimum_at);
    uint8_t codes[MO_SMALL_BLOCK];
    mo_unpack_codes(dtype, codes, block);
    for (int i = 0; i < MO_SMALL_BLOCK; i++) {
        const int number = format->values           ? format->values[codes[i]]
                           : format->code_bits == 8 ? (int8_t)codes[i]
                                                    : codes[i] - format->zero;
        const float product = (float)number * scale;
        store_value(out, i, format->minimum_at ? product + minimum : product);
    }
}

/* Field `index` of a byte that is cut into fields of `width` bits. */
static int field(uint8_t byte, int width, int index) {
    return byte >> width * index & ((1 << width) - 1);
}

/* An element of a large block is d x scale x code - dmin x minimum. */
typedef struct {
    int scale, code, minimum;
} term_t;

/* The index of the byte that holds element `i`, among codes of 2 bits and among codes of 4. */
static int byte_of_pair(int i) {
    return i / 128 * 32 + i % 32;
}

static int byte_of_nibble(int i) {
    return i / 64 * 32 + i % 32;
}

/* Each large block type has a function that gives the term of element `i` of block `b`. */

static term_t iq4_xs_term(const uint8_t *b, int i) {
    const int part = i / 32;
    return (term_t){field(b[4 + part / 2], 4, part % 2) + 16 * field(b[2 + part / 4], 2, part % 4) -
                        32,
                    mo_iq4_values[field(b[8 + 16 * part + i % 16], 4, i / 16 % 2)], 0};
}

static term_t q2_k_term(const uint8_t *b, int i) {
    return (term_t){field(b[i / 16], 4, 0), field(b[16 + byte_of_pair(i)], 2, i / 32 % 4),
                    field(b[i / 16], 4, 1)};
}

static term_t q3_k_term(const uint8_t *b, int i) {
    const int part = i / 16;
    return (term_t){
        field(b[96 + part % 8], 4, part / 8) + 16 * field(b[104 + part % 4], 2, part / 4) - 32,
        field(b[32 + byte_of_pair(i)], 2, i / 32 % 4) + 4 * field(b[i % 32], 1, i / 32) - 4, 0};
}

/* Returns the 6-bit scale, or minimum, of one of the eight parts of a q4_k or q5_k block. */
static int six_bits(const uint8_t *twelve, int part, bool minimum) {
    const int own = part + 4 * minimum;
    return part < 4 ? twelve[own] & 63
                    : (twelve[part + 4] >> 4 * minimum & 15) | twelve[own - 4] >> 6 << 4;
}

static term_t q4_k_term(const uint8_t *b, int i) {
    const int part = i / 32;
    return (term_t){six_bits(b + 4, part, false), field(b[16 + byte_of_nibble(i)], 4, part % 2),
                    six_bits(b + 4, part, true)};
}

static term_t q5_k_term(const uint8_t *b, int i) {
    const int part = i / 32;
    return (term_t){six_bits(b + 4, part, false),
                    field(b[48 + byte_of_nibble(i)], 4, part % 2) +
                        16 * field(b[16 + i % 32], 1, part),
                    six_bits(b + 4, part, true)};
}

static term_t q6_k_term(const uint8_t *b, int i) {
    return (term_t){(int8_t)b[192 + i / 16],
                    field(b[i / 128 * 64 + i % 64], 4, i / 64 % 2) +
                        16 * field(b[128 + byte_of_pair(i)], 2, i / 32 % 4) - 32,
                    0};
}

/* clang-format off */
#define TERM_CASE(dtype, name, ...) case dtype: return name##_term(block, i);
/* clang-format on */

static term_t term_of(mo_dtype_t dtype, const uint8_t *block, int i) {
    switch (dtype) {
        MO_LARGE_BLOCK_TYPES(TERM_CASE)
    default: return (term_t){0};
    }
}

static void decode_large(mo_dtype_t dtype, uint8_t *out, const uint8_t *block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const float d = load_half(block + format->scale_at),
                dmin = format->minimum_at ? load_half(block + format->minimum_at) : 0;
    for (int i = 0; i < mo_unit_elements(dtype); i++) {
        const term_t term = term_of(dtype, block, i);
        /* The products are exact. */
        store_value(out, i, d * (float)term.scale * (float)term.code - dmin * (float)term.minimum);
    }
}

void mo_split_large_block(mo_dtype_t dtype, uint8_t *numbers, uint8_t offset, float *scales,
                          float *minimums, const uint8_t *block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const float d = load_half(block + format->scale_at),
                dmin = format->minimum_at ? load_half(block + format->minimum_at) : 0;
    for (int part = 0; part * format->part_length < MO_LARGE_BLOCK; part++) {
        const term_t term = term_of(dtype, block, part * format->part_length);
        store_value((uint8_t *)scales, part, d * (float)term.scale);
        store_value((uint8_t *)minimums, part, -(dmin * (float)term.minimum));
    }
    for (int i = 0; i < MO_LARGE_BLOCK; i++)
        numbers[i] = (uint8_t)(term_of(dtype, block, i).code + offset);
}

void mo_decode_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count) {
    const ptrdiff_t elements = (ptrdiff_t)mo_unit_elements(dtype);
    for (; count > 0; count--, out += 4 * elements, in += mo_dtype_size(dtype))
        (elements == MO_SMALL_BLOCK ? decode_small : decode_large)(dtype, out, in);
}

/* Encoding. */

/* Where values are equal the first one is kept, which settles the sign of a zero. */
typedef struct {
    float lowest, highest, peak; /* the peak has the greatest magnitude */
} range_t;

/* NaN and infinity are undefined in ggml. Here they count as 0 and as the largest f32. */
static range_t load_values(float values[MO_SMALL_BLOCK], const uint8_t *in) {
    memcpy(values, in, MO_SMALL_BLOCK * sizeof(float));
    range_t range = {FLT_MAX, -FLT_MAX, 0};
    for (int i = 0; i < MO_SMALL_BLOCK; i++) {
        const float value = values[i] =
            isnan(values[i]) ? 0 : MO_MAX(-FLT_MAX, MO_MIN(values[i], FLT_MAX));
        range.lowest = value < range.lowest ? value : range.lowest;
        range.highest = value > range.highest ? value : range.highest;
        range.peak = fabsf(value) > fabsf(range.peak) ? value : range.peak;
    }
    return range;
}

static void encode_numbers(mo_dtype_t dtype, uint8_t *block, uint8_t *codes, const float *values,
                           range_t range) {
    const mo_block_format_t *format = mo_block_format(dtype);
    const int top = (1 << format->code_bits) - 1;
    const float base = format->minimum_at ? range.lowest : 0, width = range.highest - base;
    const float scale = format->code_bits == 8 ? fabsf(range.peak) / INT8_MAX
                        : format->minimum_at   ? width / (float)top
                                               : range.peak / -(float)format->zero;
    const float inverse = scale != 0 ? 1 / scale : 0;
    store_half(block, scale);
    if (format->minimum_at)
        store_half(block + format->minimum_at, base);
    for (int i = 0; i < MO_SMALL_BLOCK; i++) {
        const float offset = values[i] - base;
        const float steps = inverse == 0 || isinf(inverse) ? 0 : offset * inverse;
        const float raised = steps + ((float)format->zero + 0.5F);
        codes[i] =
            (uint8_t)(format->code_bits == 8 ? (int)roundf(steps) : MO_MIN((int)raised, top));
    }
}

static void encode_mxfp4(uint8_t *block, uint8_t *codes, const float *values, float peak) {
    int power = 0;
    const float fraction = frexpf(fabsf(peak), &power), shortfall = 1 - fraction;
    const float rest = shortfall * MO_LOG2_OF_E, logarithm = (float)power - rest;
    *block = peak == 0 ? 0 : (uint8_t)(power - (logarithm != (float)power) + 125);
    const float step = from_bits(mo_halved_e8m0(*block));
    for (int i = 0; i < MO_SMALL_BLOCK; i++) {
        const float doubled = fabsf(values[i]) / step;
        uint8_t code = 0;
        while (code < 7 && 2 * doubled > (float)(mo_doubled_e2m1[code] + mo_doubled_e2m1[code + 1]))
            code++;
        codes[i] = code && values[i] < 0 ? code + 8 : code;
    }
}

void mo_encode_blocks_scalar(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count) {
    float values[MO_SMALL_BLOCK];
    uint8_t codes[MO_SMALL_BLOCK];
    if (mo_unit_elements(dtype) == MO_LARGE_BLOCK) {
        mo_encode_k_blocks_scalar(dtype, out, in, count);
        return;
    }
    for (; count > 0; count--, out += mo_dtype_size(dtype), in += sizeof values) {
        const range_t range = load_values(values, in);
        if (mo_block_format(dtype)->is_mx)
            encode_mxfp4(out, codes, values, range.peak);
        else
            encode_numbers(dtype, out, codes, values, range);
        mo_pack_codes(dtype, out, codes);
    }
}
