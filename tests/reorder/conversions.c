/* Conversions whose right bits are known. */
#include "support/fixtures.h"

#include <fenv.h>
#include <math.h>
#if defined(__SSE__)
#include <xmmintrin.h>
#endif

static void check_float_edges(void) {
    uint32_t nans[17];
    uint16_t halves[17];
    for (int i = 0; i < 17; i++)
        nans[i] = 0x7F800001;
    OK(try_reorder("bf16:17", halves, "f32:17", nans, NULL));
    for (int i = 0; i < 17; i++)
        ck_assert_uint_gt(halves[i] & 0x7FFF, 0x7F80);
    OK(try_reorder("bf16:2", halves, "f32:2", (float[]){-0.0F, 1e-39F}, NULL));
    ck_assert(halves[0] == 0x8000 && halves[1] == 0x000B);
    uint8_t small[5];
    OK(try_reorder("f8_e4m3:2", small, "f32:2", (float[]){0x1.10001p0F, 0x1.8p-9F}, NULL));
    ck_assert(small[0] == 0x39 && small[1] == 2); /* 1.125, and a subnormal tie */
    OK(try_reorder("f8_e5m2:1", small, "f32:1", (float[]){61439}, NULL));
    ck_assert_uint_eq(small[0], 0x7B); /* 57344 */
    OK(try_reorder("s8:5", small, "f32:5", (float[]){1.5F, 2.5F, 300, -INFINITY, NAN}, NULL));
    SAME_BYTES(small, ((int8_t[]){2, 2, 127, -128, 0}), 5);
    int32_t whole = 0;
    OK(try_reorder("s32:1", &whole, "f32:1", (float[]){3e9F}, NULL));
    ck_assert_int_eq(whole, INT32_MAX);
    OK(try_reorder("f32:1", &whole, "s8:1", (int8_t[]){3},
                   OPTIONS(MO_DEQUANTIZE, 0, 1, (float[]){0x1p-149F}, NULL)));
    ck_assert_int_eq(whole, 3);
}

TEST_EACH_ISA(floats_are_rounded_once) {
    use_isa(_i);
    check_float_edges();
}

TEST_EACH_ISA(the_floating_point_mode_changes_nothing) {
    use_isa(_i);
    fesetround(FE_UPWARD);
#if defined(__SSE__)
    _mm_setcsr(_mm_getcsr() | 0x8040); /* flush to zero, denormals are zero */
    const unsigned mode = _mm_getcsr();
    check_float_edges();
    ck_assert_uint_eq(_mm_getcsr(), mode);
#elif defined(__aarch64__)
    __asm__ volatile("mrs x0, fpcr; orr x0, x0, #1 << 24; msr fpcr, x0" : : : "x0");
#endif
    check_float_edges();
    ck_assert_int_eq(fegetround(), FE_UPWARD);
}

/* A run of one value that is long enough for the vector kernels, and for a lookup. */
static void check_run(mo_dtype_t dst, const void *expected, mo_dtype_t src, const void *value,
                      unsigned flags) {
    enum { LENGTH = 4099 };
    const size_t to_size = (size_t)mo_dtype_bits(dst) / 8,
                 from_size = (size_t)mo_dtype_bits(src) / 8;
    uint8_t *to = scratch(0, LENGTH * to_size), *from = scratch(1, LENGTH * from_size);
    char to_text[32], from_text[32];
    snprintf(to_text, sizeof to_text, "%s:%d", mo_dtype_name(dst), LENGTH);
    snprintf(from_text, sizeof from_text, "%s:%d", mo_dtype_name(src), LENGTH);
    for (size_t i = 0; i < LENGTH; i++)
        memcpy(from + i * from_size, value, from_size);
    OK(try_reorder(to_text, to, from_text, from, OPTIONS(.flags = flags)));
    for (size_t i = 0; i < LENGTH; i++)
        EXPECT(same_bytes(to + i * to_size, expected, to_size), "%s to %s, element %zu", from_text,
               to_text, i);
}

TEST_EACH_ISA(wide_types_are_rounded_once) {
    use_isa(_i);
    check_run(MO_BF16, &(uint16_t){0x4B81}, MO_S32, &(int32_t){16842753}, 0);
    check_run(MO_F16, &(uint16_t){0x3C01}, MO_F64, &(double){1 + 0x1p-11 + 0x1p-30}, 0);
    check_run(MO_F32, &(float){0x1.000002p62F}, MO_S64, &(int64_t){0x4000004000000001}, 0);
    check_run(MO_S64, &(int64_t){INT64_MAX}, MO_U64, &(uint64_t){UINT64_MAX}, 0);
}

TEST_EACH_ISA(zero_saturates_to_the_least_power_of_two) {
    use_isa(_i);
    check_run(MO_E8M0, &(uint8_t){0}, MO_F32, &(float){0}, MO_SATURATE);
    check_run(MO_E8M0, &(uint8_t){0xFF}, MO_F32, &(float){0}, 0);
}

TEST_EACH_ISA(any_byte_but_zero_is_true) {
    use_isa(_i);
    static const struct {
        mo_dtype_t dtype;
        uint64_t one[2]; /* all supported machines are little-endian */
    } types[] = {{MO_S8, {1}},
                 {MO_U8, {1}},
                 {MO_S16, {1}},
                 {MO_U16, {1}},
                 {MO_S32, {1}},
                 {MO_U32, {1}},
                 {MO_S64, {1}},
                 {MO_U64, {1}},
                 {MO_F8_E4M3, {0x38}},
                 {MO_F8_E5M2, {0x3C}},
                 {MO_F8_E4M3FNUZ, {0x40}},
                 {MO_F8_E5M2FNUZ, {0x40}},
                 {MO_E8M0, {127}},
                 {MO_F16, {0x3C00}},
                 {MO_BF16, {0x3F80}},
                 {MO_F32, {0x3F800000}},
                 {MO_F64, {0x3FF0000000000000}},
                 {MO_C64, {0x3F800000}},
                 {MO_C128, {0x3FF0000000000000}}};
    for (int i = 0; i < COUNT(types); i++)
        check_run(types[i].dtype, types[i].one, MO_BOOL, &(uint8_t){255}, 0);
}

TEST(dims_in_the_order_of_their_layout_are_explained) {
    float to[192], from[192] = {0};
    FAILS(MO_INVALID_ARGUMENT, "keep their logical order",
          try_reorder("f32:1x3x8x8", to, "f32:1x8x8x3:nhwc", from, NULL));
}

TEST(nibbles_pack_low_first) {
    uint8_t packed[] = {0xFF, 0xFF};
    OK(try_reorder("u4:3", packed, "u8:3", (uint8_t[]){1, 2, 3}, NULL));
    ck_assert(packed[0] == 0x21 && packed[1] == 0x03);
}

TEST(a_zero_point_stays_out_of_the_block_tail) {
    uint8_t pixel[8];
    memset(pixel, 0xFF, sizeof pixel);
    OK(try_reorder("u8:1x3x1x1:nChw8c", pixel, "f32:1x3x1x1", (float[3]){0},
                   OPTIONS(MO_QUANTIZE, 0, 1, (float[]){1}, (int32_t[]){128})));
    SAME_BYTES(pixel, ((uint8_t[8]){128, 128, 128}), 8);
}
