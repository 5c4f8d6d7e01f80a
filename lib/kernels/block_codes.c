/* Where blocks keep their codes, and what those stand for. */
#include "kernels/blocks.h"

#include "base/compiler.h"

#include <string.h>

const int8_t mo_iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
const int8_t mo_doubled_e2m1[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

bool mo_blocks_can_be_encoded(mo_dtype_t dtype) {
    return mo_block_format(dtype)->can_be_encoded;
}

/* Eight codes are handled at a time, as the bytes of a word. */
#define EACH_BYTE UINT64_C(0x0101010101010101)

static uint64_t load_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

void mo_unpack_codes(mo_dtype_t dtype, uint8_t codes[MO_SMALL_BLOCK], const uint8_t *block) {
    const mo_block_format_t *format = mo_block_format(dtype);
    if (format->code_bits == 8) {
        memcpy(codes, block + format->codes_at, MO_SMALL_BLOCK);
        return;
    }
    for (ptrdiff_t i = 0; i < 4; i++) {
        uint64_t word =
            load_word(block + format->codes_at + i % 2 * 8) >> i / 2 * 4 & 15 * EACH_BYTE;
        if (format->fifth_bits_at) {
            const uint64_t own_bit =
                block[format->fifth_bits_at + i] * EACH_BYTE & UINT64_C(0x8040201008040201);
            word |= (own_bit + 127 * EACH_BYTE) >> 3 & 16 * EACH_BYTE;
        }
        memcpy(codes + 8 * i, &word, sizeof word);
    }
}

void mo_pack_codes(mo_dtype_t dtype, uint8_t *block, const uint8_t codes[MO_SMALL_BLOCK]) {
    const mo_block_format_t *format = mo_block_format(dtype);
    if (format->code_bits == 8) {
        memcpy(block + format->codes_at, codes, MO_SMALL_BLOCK);
        return;
    }
    for (ptrdiff_t i = 0; i < 16; i += 8) {
        const uint64_t word = (load_word(codes + i) & 15 * EACH_BYTE) |
                              (load_word(codes + 16 + i) & 15 * EACH_BYTE) << 4;
        memcpy(block + format->codes_at + i, &word, sizeof word);
    }
    for (ptrdiff_t i = 0; i < 4 && format->fifth_bits_at; i++)
        block[format->fifth_bits_at + i] =
            (uint8_t)((load_word(codes + 8 * i) >> 4 & EACH_BYTE) * UINT64_C(0x0102040810204080) >>
                      56);
}

/* Packs `width` bits, from bit `first` on, of codes that lie `apart` into the fields of `apart`
 * bytes. */
MO_INLINE void pack_fields(uint8_t *out, const uint8_t *codes, ptrdiff_t apart, int first,
                           int width) {
    for (ptrdiff_t i = 0; i < apart; i += 8) {
        uint64_t word = 0;
#pragma GCC unroll 8
        for (int field = 0; field < 8 / width; field++)
            word |=
                (load_word(codes + field * apart + i) >> first & ((1U << width) - 1) * EACH_BYTE)
                << field * width;
        memcpy(out + i, &word, sizeof word);
    }
}

void mo_pack_k_block(mo_dtype_t dtype, uint8_t *block, const mo_k_block_t *fields) {
    const mo_block_format_t *format = mo_block_format(dtype);
    memcpy(block + format->scale_at, &fields->scale, sizeof fields->scale);
    if (dtype == MO_Q6_K) {
        for (ptrdiff_t half = 0; half < 2; half++) {
            pack_fields(block + 64 * half, fields->codes + 128 * half, 64, 0, 4);
            pack_fields(block + 128 + 32 * half, fields->codes + 128 * half, 32, 4, 2);
        }
        memcpy(block + 192, fields->steps, sizeof fields->steps);
        return;
    }
    memcpy(block + format->minimum_at, &fields->minimum_scale, sizeof fields->minimum_scale);
    const uint8_t *steps = (const uint8_t *)fields->steps, *minimums = fields->minimums;
    uint8_t *nibbles = block + (dtype == MO_Q5_K ? 48 : 16);
    for (ptrdiff_t k = 0; k < 4; k++) {
        block[4 + k] = (uint8_t)(steps[k] | steps[k + 4] >> 4 << 6);
        block[8 + k] = (uint8_t)(minimums[k] | minimums[k + 4] >> 4 << 6);
        block[12 + k] = (uint8_t)((steps[k + 4] & 15) | minimums[k + 4] << 4);
        pack_fields(nibbles + 32 * k, fields->codes + 64 * k, 32, 0, 4);
    }
    if (dtype == MO_Q5_K)
        pack_fields(block + 16, fields->codes, 32, 4, 1);
}
