/* The codes of small blocks, and what they stand for. */
#include "kernels/blocks.h"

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
