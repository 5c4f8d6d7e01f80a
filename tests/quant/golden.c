/* Blocks whose values come from outside this library: from gguf.quants.dequantize in the gguf
 * Python package 0.19, which is ggml's own. */
#include "support/fixtures.h"
#include "support/random.h"

enum { ELEMENTS = 1024, SAMPLES = 4 };

/* The blocks are random_bytes from the first seed that gives only finite values. `hash` is the
 * 32-bit FNV-1a of all the values' bytes, with -0 as 0. The samples are evenly spaced, and show how
 * a wrong result is wrong. */
static const struct {
    mo_dtype_t dtype;
    uint32_t seed, hash;
    float samples[SAMPLES];
} golden[] = {
    {MO_Q4_0, 3, 0x318A85C0, {0x1.bbd8p-9F, 0x1.dfbp+8F, 0x1.b19p-11F, -0x1.42cp+16F}},
    {MO_Q4_1, 5, 0xF2634A51, {-0x1.60fe24p+5F, -0x1.4a98p-8F, 0x1.6cffbp+9F, 0x1.fc7ecp-3F}},
    {MO_Q5_0, 1, 0xEA0DFAB2, {-0x1.c86p+10F, 0x0p+0F, -0x1.f34p-3F, 0x1.98p-3F}},
    {MO_Q5_1, 6, 0x5B5BFA4A, {-0x1.9000bep+13F, -0x1.0f7f94p+19F, -0x1.242eb2p+18F, 0x1.eae5p-1F}},
    {MO_Q8_0, 2, 0x9B94EA9D, {-0x1.653fp+13F, 0x1.f1cbp-1F, 0x1.131p+9F, 0x1.93e6p+10F}},
    {MO_MXFP4, 1, 0x29F56C9F, {-0x1p+67F, -0x1p-84F, -0x1p+84F, 0x0p+0F}},
    {MO_IQ4_NL, 3, 0x12D2F1B6, {0x1.9c24p-5F, 0x1.85bfp+12F, 0x1.b56fp-7F, -0x1.403a8p+20F}},
    {MO_IQ4_XS, 2, 0x1257F2FB, {-0x1.08bebp+18F, -0x1.567bp+21F, -0x1.622cp+1F, 0x1.a81e6p+9F}},
    {MO_Q2_K, 1, 0x7502A632, {0x1.d83f8p+5F, -0x1.388p-8F, 0x1.922d24p+5F, 0x1.252cp+4F}},
    {MO_Q3_K, 1, 0x4F394AAE, {0x0p+0F, -0x1.0d24p-6F, 0x1.e2ap-3F, 0x1.0b88p+17F}},
    {MO_Q4_K, 1, 0xBA01ECFB, {0x1.6e0dp+17F, -0x1.b8d05p+2F, -0x1.e90fp+14F, 0x1.d4f07ep+11F}},
    {MO_Q5_K, 1, 0x5573E574, {0x1.057702p+16F, 0x1.0fae9p+11F, 0x1.053a16p+17F, -0x1.bbd14p+15F}},
    {MO_Q6_K, 1, 0x90FA5E0E, {-0x1.0c5328p+24F, 0x1.a0e2p+10F, -0x1.a06acp+2F, 0x1.657328p+26F}},
};
_Static_assert(COUNT(golden) == MO_Q6_K - MO_Q4_0 + 1, "every block type has a row");

static uint32_t hash_of(const float *values) {
    uint32_t hash = 0x811C9DC5;
    for (int i = 0; i < ELEMENTS; i++) {
        uint32_t bits = 0;
        if (values[i] != 0)
            memcpy(&bits, &values[i], sizeof bits);
        for (int shift = 0; shift < 32; shift += 8)
            hash = (hash ^ (bits >> shift & 0xFF)) * 0x01000193;
    }
    return hash;
}

TEST_EACH_ISA(blocks_decode_to_ggufs_values) {
    use_isa(_i);
    for (int row = 0; row < COUNT(golden); row++) {
        char text[32];
        float values[ELEMENTS];
        snprintf(text, sizeof text, "%s:%d", mo_dtype_name(golden[row].dtype), ELEMENTS);
        mo_memory_t *blocks = create(text), *decoded = borrow("f32:1024", values, 0);
        random_bytes(&(random_t){golden[row].seed}, mo_memory_get_data_handle(blocks),
                     mo_desc_size(mo_memory_desc(blocks)));
        OK(mo_reorder(decoded, blocks, NULL, NULL));
        for (int i = 0; i < SAMPLES; i++) {
            const int at = i * (ELEMENTS - 1) / (SAMPLES - 1);
            EXPECT(values[at] == golden[row].samples[i], "element %d of %s is %a, not %a", at, text,
                   (double)values[at], (double)golden[row].samples[i]);
        }
        EXPECT(hash_of(values) == golden[row].hash, "some values of %s are wrong", text);
        RELEASE(blocks, decoded);
    }
}
