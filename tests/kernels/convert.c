/* The conversion kernel in use against the scalar one, for every pair of types. */
#include "kernels/kernels.h"
#include "support/fixtures.h"
#include "support/random.h"

enum { CODES = 1 << 16 };

/* Every 16-bit pattern. In a wider type it is the top, and the rest lies on or beside a tie. */
static void list_codes(mo_dtype_t dtype, uint8_t *codes, random_t *random) {
    const int bits = mo_traits[dtype].bits;
    for (uint64_t i = 0; i < CODES; i++) {
        uint64_t code = bits > 16 ? i << (bits - 16) : i >> (16 - bits);
        if (bits > 16)
            code += (random_bits(random) % 16 << (bits - 20)) + random_bits(random) % 3 - 1;
        if (bits > 16 && mo_traits[dtype].class_of != MO_CLASS_FLOAT && i % 2)
            code = (uint64_t)((int64_t)(code << (64 - bits)) >> random_in(random, 64 - bits, 63));
        mo_code_store(dtype, codes, (int64_t)i, code);
    }
}

TEST_VECTORS(convert_kernels_match_the_scalar_one, MO_F64) {
    random_t random = {(uint64_t)_i};
    const mo_dtype_t src = (mo_dtype_t)(_i + 1);
    uint8_t *codes = memset(scratch(0, (size_t)CODES * 8), 0, (size_t)CODES * 8);
    list_codes(src, codes, &random);
    for (int turn = 0; turn < 2 * MO_F64; turn++) {
        const mo_conversion_t conversion = {.dst = (mo_dtype_t)(turn / 2 + 1), src, turn % 2};
        const int64_t at[MO_OPERANDS] = {0};
        const mo_span_t span = {CODES, {1, 1, 0}};
        const size_t size = (size_t)CODES * mo_traits[conversion.dst].bits / 8;
        uint8_t *got = memset(scratch(1, size), 0, size),
                *expected = memset(scratch(2, size), 0, size);
        mo_convert_scalar(&conversion, expected, codes, at, &span);
        mo_kernels()->convert(&conversion, got, codes, at, &span);
        EXPECT(memcmp(got, expected, size) == 0, "%s to %s, saturate %d", mo_dtype_name(src),
               mo_dtype_name(conversion.dst), turn % 2);
    }
}
