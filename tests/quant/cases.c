/* Small quantisations with known results, and those that are refused. */
#include "support/fixtures.h"

#include <math.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define QUANT(...) (&(mo_quant_t){sizeof(mo_quant_t), __VA_ARGS__})

static mo_memory_t *kept[32];
static int kept_count;

static mo_memory_t *on(const char *text, void *bytes) {
    return kept[kept_count++] =
               bytes ? borrow(text, bytes, 0) : create_on(NULL, text, MO_ZERO_DATA);
}

static void release_kept(void) {
    release_all(kept, kept_count);
    kept_count = 0;
}

TEST(a_zero_scale_and_a_negative_axis_are_ordinary) {
    int8_t codes[] = {1, 2, 0, 0};
    float values[4];
    for (int axis = -2; axis <= 0; axis += 2) {
        OK(try_reorder("f32:2x2", values, "s8:2x2", codes,
                       OPTIONS(MO_DEQUANTIZE, axis, 2, (float[]){0.5F, 0})));
        SAME_BYTES(values, ((float[]){0.5F, 1, 0, 0}), sizeof values);
    }
    OK(try_reorder("s8:2x2", codes, "f32:2x2", (float[]){1, 2, 3, INFINITY},
                   OPTIONS(MO_QUANTIZE, -1, 2, (float[]){1, 0}, (int32_t[]){0, -5})));
    SAME_BYTES(codes, ((int8_t[]){1, -5, 3, -5}), sizeof codes);
    FAILS(MO_INVALID_ARGUMENT, "axis -3",
          try_reorder("f32:2x2", values, "s8:2x2", codes, OPTIONS(MO_DEQUANTIZE, -3, 2, values)));
}

TEST_EACH_ISA(nan_quantises_to_the_zero_point) {
    use_isa(_i);
    float values[100];
    uint8_t codes[100];
    for (int i = 0; i < 100; i++)
        values[i] = NAN;
    OK(try_reorder("u8:100", codes, "f32:100", values,
                   OPTIONS(MO_QUANTIZE, 0, 1, (float[]){2}, (int32_t[]){128})));
    ck_assert_uint_eq(count_bytes(codes, 100, 128), 100);
}

/* Groups of two, there and back. */
static const struct {
    mo_scale_rule_t rule;
    const char *quantized, *scales;
    float values[4], results[4];
} trips[] = {
    {MO_SCALES_ABSMAX, "f8_e4m3:4", "f32:2", {0, 0, 448, -2}, {0, 0, 448, -2}},
    {MO_SCALES_ABSMAX,
     "s4:4",
     "f16:2",
     {1e-9F, -2e-9F, 1e7F, -2e7F},
     {0, 0, 7 * 65504, -8 * 65504}},
    {MO_SCALES_ABSMAX, "s8:4", "f32:2", {NAN, 127, -INFINITY, 254}, {0, 127, -256, 254}},
    {MO_SCALES_ABSMAX, "f8_e4m3:4", "f32:2", {NAN, 448, INFINITY, 896}, {NAN, 448, 896, 896}},
    {MO_SCALES_MINMAX, "u8:4", "f32:2", {NAN, -255, INFINITY, 510}, {0, -255, 510, 510}},
    {MO_SCALES_MINMAX, "s4:4", "f32:2", {0, 0, -5, 10}, {0, 0, -5, 10}},
    {MO_SCALES_MX, "f4_e2m1:4", "e8m0:2", {NAN, 1, 7, 1}, {NAN, NAN, 6, 1}},
    {MO_SCALES_MX,
     "f8_e4m3:4",
     "e8m0:2",
     {0x1p-127F, -0x3p-129F, 0, 0},
     {0x1p-127F, -0x3p-129F, 0, 0}},
    {MO_SCALES_MX, "f4_e2m1:4", "e8m0:2", {INFINITY, 1, 3, 1}, {INFINITY, 0, 3, 1}},
    {MO_SCALES_MX_CEIL, "f4_e2m1:4", "e8m0:2", {6, 1, 7, 1}, {6, 1, 8, 1}},
    {MO_SCALES_NVFP4, "f4_e2m1:4", "f8_e4m3:2", {NAN, 12, INFINITY, 3}, {0, 12, 3, 3}},
};

TEST_EACH(odd_groups_have_their_documented_results, COUNT(trips)) {
    float results[4];
    mo_memory_t *codes = on(trips[_i].quantized, NULL);
    const mo_quant_t *quant =
        QUANT(0, trips[_i].rule, DIMS(2), on(trips[_i].scales, NULL), on("s16:2", NULL));
    OK(mo_quantize(codes, on("f32:4", (void *)trips[_i].values), quant, NULL));
    OK(mo_dequantize(on("f32:4", results), codes, quant, NULL));
    for (int i = 0; i < 4; i++)
        EXPECT(results[i] == trips[_i].results[i] ||
                   (isnan(results[i]) && isnan(trips[_i].results[i])),
               "element %d is %g", i, (double)results[i]);
    release_kept();
}

static const struct {
    const char *quantized;
    int32_t zero_point;
    float steps, results[4];
} centred[] = {{"u8:4", 128, 127, {-2, -1, 1, 2}},   {"u4:4", 8, 7, {-2, -1, 1, 2}},
               {"u16:4", 100, 100, {-2, -1, 1, 2}},  {"s8:4", 0, 127, {-2, -1, 1, 2}},
               {"s8:4", -100, 28, {-2, -1, 1, 2}},   {"s4:4", 3, 4, {-2, -1, 1, 2}},
               {"s16:4", 32757, 10, {-2, -1, 1, 2}}, {"u8:4", 0, 255, {0, 0, 1, 2}},
               {"u8:4", 255, 255, {-2, -1, 0, 0}},   {"s8:4", -128, 255, {0, 0, 1, 2}}};

TEST_EACH(absmax_fits_the_shorter_side_of_the_zero_point, COUNT(centred)) {
    float results[4], scale = 0;
    mo_memory_t *codes = on(centred[_i].quantized, NULL);
    const mo_quant_t *quant = QUANT(0, MO_SCALES_ABSMAX, DIMS(4), on("f32:1", &scale),
                                    on("s32:1", (int32_t[]){centred[_i].zero_point}));
    OK(mo_quantize(codes, on("f32:4", (float[]){-2, -1, 1, 2}), quant, NULL));
    OK(mo_dequantize(on("f32:4", results), codes, quant, NULL));
    ck_assert_float_eq(scale, (float)(2 / centred[_i].steps));
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq_tol(results[i], centred[_i].results[i], 0.51F * scale);
    release_kept();
}

TEST(scalars_and_empty_tensors_are_quantised) {
    float value = -254, scale = 0, whole = 5;
    int8_t code = 0;
    OK(mo_quantize(on("s8:scalar", &code), on("f32:scalar", &value),
                   QUANT(0, MO_SCALES_ABSMAX, NULL, on("f32:scalar", &scale)), NULL));
    ck_assert(code == -127 && scale == 2);
    OK(mo_quantize(
        on("f4_e2m1:0x32", NULL), on("f32:0x32", NULL),
        QUANT(0, MO_SCALES_NVFP4, DIMS(1, 16), on("f8_e4m3:0x2", NULL), NULL, on("f32:1", &whole)),
        NULL));
    ck_assert(whole == 0);
    release_kept();
}

TEST(bad_quantisations_are_refused_and_write_nothing) {
    uint8_t bytes[8];
    memset(bytes, 0xAB, sizeof bytes);
    mo_memory_t *dst = on("s8:2x4", bytes), *src = on("f32:2x4", NULL),
                *scales = on("f32:2x2", NULL);
    const int64_t *group = DIMS(1, 2);
#define REFUSED(text, ...)                                                                         \
    FAILS(MO_INVALID_ARGUMENT, text, mo_quantize(dst, src, QUANT(__VA_ARGS__), NULL))
    REFUSED("group of dim 1 is 0", 0, 0, DIMS(1, 0), scales);
    REFUSED("need the dims 2x1", 0, 0, DIMS(1, 4), scales);
    REFUSED("of a float type", 0, 0, group, on("s32:2x2", NULL));
    REFUSED("of an integer type", 0, 0, group, scales, on("f16:2x2", NULL));
    REFUSED("zero points are u8:4", 0, 0, group, scales, on("u8:4", NULL));
    REFUSED("one f32", 0, 0, group, scales, NULL, on("f32:2", NULL));
    REFUSED("scale [1, 0] is inf", 0, 0, group, on("f32:2x2:ba", (float[]){1, INFINITY, 1, 1}));
    REFUSED("scale [1, 1] is inf", 0, 0, group, on("f64:2x2", (double[]){1, 1, 1, 1e300}));
    REFUSED("tensor scale [] is nan", 0, 0, group, scales, NULL, on("f32:scalar", (float[]){NAN}));
    REFUSED("zero point [0, 1] is 128", 0, 0, group, scales,
            on("u8:2x2", (uint8_t[]){0, 128, 0, 0}));
    REFUSED("zero_points is NULL", 0, MO_SCALES_MINMAX, group, scales);
    REFUSED("holds every value", 0, MO_SCALES_MINMAX, group, scales, on("u8:2x2", NULL));
    REFUSED("of a float type for the MX", 0, MO_SCALES_MX, group, on("e8m0:2x2", NULL));
    REFUSED("7 is not a rule", 0, (mo_scale_rule_t)7, group, scales);
    REFUSED("give one, not both", MO_DEQUANTIZE, 0, group, scales);
    REFUSED("may share bytes", 0, MO_SCALES_ABSMAX, group,
            on("f16:2x2", mo_memory_get_data_handle(src)));
    FAILS(MO_NOT_WRITABLE, "overlaps itself",
          mo_quantize(dst, src, QUANT(0, MO_SCALES_ABSMAX, group, on("f32:2x2:strides=0,1", NULL)),
                      NULL));
    FAILS(MO_INVALID_ARGUMENT, "give one, not both",
          mo_reorder(dst, src, OPTIONS(MO_QUANTIZE | MO_DEQUANTIZE, 0, 1, (float[]){1}), NULL));
    mo_quant_plan_t *plan = NULL;
    OK(mo_quant_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src),
                            QUANT(MO_QUANTIZE, 0, group, scales)));
    FAILS(MO_INVALID_ARGUMENT, "has f32:2x2 as its scales, not f32:2x4",
          mo_quant_plan_run(plan, dst, src, QUANT(.scales = src), NULL));
    mo_quant_plan_release(plan);
    ck_assert_uint_eq(count_bytes(bytes, sizeof bytes, 0xAB), sizeof bytes);

    dst = on("f8_e4m3:2x4", NULL);
    REFUSED("must be e8m0", 0, MO_SCALES_MX, group, scales);
    REFUSED("must be f8_e4m3", 0, MO_SCALES_NVFP4, group, scales);
    REFUSED("integer type for MO_SCALES_MINMAX", 0, MO_SCALES_MINMAX, group, scales);
    FAILS(MO_UNSUPPORTED, "at most 16 bits",
          mo_quantize(on("s32:2x4", NULL), src, QUANT(0, MO_SCALES_ABSMAX, group, scales), NULL));
    FAILS(MO_UNSUPPORTED, "holds its own scales",
          mo_quantize(on("q8_0:32", NULL), on("f32:32", NULL),
                      QUANT(0, 0, DIMS(32), on("f32:1", NULL)), NULL));
    release_kept();
}
