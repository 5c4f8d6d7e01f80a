/* ggml's block types. golden.c and the peers' suite hold the scalar kernels to ggml itself; here
 * the others, and every layout, are held to those. */
#include "support/devices.h"
#include "support/numbers.h"
#include "support/trial.h"

#include <math.h>

enum { TYPES = MO_Q6_K - MO_Q4_0 + 1, LIKE_GGML = MO_MXFP4 - MO_Q4_0 + 1 };

static bool can_be_written(mo_dtype_t dtype) {
    return dtype <= MO_MXFP4 || dtype >= MO_Q4_K;
}

static mo_memory_t *create_as(mo_device_t *device, mo_dtype_t dtype, const char *rest) {
    char text[128];
    snprintf(text, sizeof text, "%s:%s", mo_dtype_name(dtype), rest);
    return create_on(device, text, MO_ZERO_DATA);
}

static uint8_t *bytes_of(const mo_memory_t *memory) {
    return mo_memory_get_data_handle(memory);
}

static size_t size_of(const mo_memory_t *memory) {
    return mo_desc_size(mo_memory_desc(memory));
}

static mo_memory_t *random_blocks(random_t *random, mo_dtype_t dtype, const char *dims) {
    mo_memory_t *blocks = create_as(NULL, dtype, dims);
    random_bytes(random, bytes_of(blocks), size_of(blocks));
    return blocks;
}

static mo_memory_t *converted(mo_dtype_t dtype, const char *rest, const mo_memory_t *src) {
    mo_memory_t *dst = create_as(NULL, dtype, rest);
    OK(mo_reorder(dst, src, NULL, NULL));
    return dst;
}

/* It releases the first. */
static void expect_same(mo_memory_t *actual, const mo_memory_t *expected) {
    EXPECT(same_bytes(bytes_of(actual), bytes_of(expected), size_of(expected)), "%s differs",
           text_of(mo_memory_desc(expected)));
    mo_memory_release(actual);
}

TEST_EACH_ISA(blocks_have_ggmls_bytes) {
    use_isa(_i);
    static const char *const known[LIKE_GGML] = {
        "c0b86d6d5c5c5b4b4b3a3a39292818180707",
        "223800c280809191a2a2b3b3c4c4d5d5e6e6f7f7",
        "c0b4ff1f0000dac9b8a89786857463534231302f1e0d",
        "003400c20000ffff00112233445566778899aabbccddeeff",
        "ca28b0b6bdc4cbd1d8dfe5ecf3f900070d141b21282f353c434a50575e646b72787f",
        "7f2d2d3c3c4c4b4b5a5a59596060606161"};
    float values[32];
    for (int j = 0; j < 32; j++)
        values[j] = (float)(j - 12) / 4;
    mo_memory_t *src = borrow("f32:32", values, 0);
    for (int t = 0; t < LIKE_GGML; t++) {
        mo_memory_t *blocks = converted(MO_Q4_0 + t, "32", src);
        char hex[80] = "";
        for (size_t i = 0; i < size_of(blocks); i++)
            snprintf(hex + 2 * i, 3, "%02x", bytes_of(blocks)[i]);
        ck_assert_str_eq(hex, known[t]);
        mo_memory_release(blocks);
    }
    mo_memory_release(src);
}

/* Each block has its own size, and few distinct values, so that there are ties. */
static void draw_values(random_t *random, float *values, int count) {
    for (int i = 0, power = 0, low = 0, high = 0; i < count; i++) {
        const float odd_ones[] = {NAN, INFINITY, -INFINITY, -0.0F, 3e38F, -3e38F, 7.9999995F};
        if (i % 32 == 0) {
            power = one_in(random, 5) ? random_in(random, -155, 120) : random_in(random, -8, 0);
            high = random_in(random, 0, 2) * random_in(random, 0, 64);
            low = -high * random_in(random, 0, 1);
        }
        values[i] = one_in(random, 300) ? odd_ones[random_in(random, 0, 6)]
                                        : ldexpf((float)random_in(random, low, high), power);
        values[i] = values[i] == 0 && one_in(random, 2) ? -values[i] : values[i];
    }
}

TEST_VECTORS(vector_kernels_match_the_scalar_ones, 1) {
    random_t random = {350};
    mo_memory_t *values = create("f32:61x1280");
    draw_values(&random, (float *)bytes_of(values), 61 * 1280);
    for (int t = 0; t < TYPES; t++) {
        use_isa(0);
        mo_memory_t *blocks = random_blocks(&random, MO_Q4_0 + t, "11x1280");
        mo_memory_t *decoded = converted(MO_F32, "11x1280", blocks);
        mo_memory_t *encoded =
            can_be_written(MO_Q4_0 + t) ? converted(MO_Q4_0 + t, "61x1280", values) : NULL;
        use_vector_isa(_i);
        expect_same(converted(MO_F32, "11x1280", blocks), decoded);
        if (encoded)
            expect_same(converted(MO_Q4_0 + t, "61x1280", values), encoded);
        RELEASE(blocks, decoded, encoded);
    }
    mo_memory_release(values);
}

/* Rounding to the nearest of evenly spaced codes leaves a mean square of step^2 / 12. The search
 * must beat that, though it has to round its steps too. */
TEST_EACH(large_blocks_are_encoded_closely, 3) {
    enum { COUNT = 7 * 256 };
    const int length = _i == 2 ? 16 : 32, steps = (16 << _i) - 1;
    random_t random = {352};
    float values[COUNT] = {0};
    for (int i = 256; i < COUNT; i++)
        values[i] = (float)(random_in(&random, -999, 999) + random_in(&random, -999, 999)) / 9e3F;
    mo_memory_t *src = borrow("f32:1792", values, 0),
                *blocks = converted(MO_Q4_K + _i, "1792", src);
    double error = 0, plain_error = 0;
    for (int first = 0; first < COUNT; first += length) {
        double low = 0, high = 0;
        for (int i = first; i < first + length; i++) {
            low = fmin(low, values[i]);
            high = fmax(high, values[i]);
            error += pow(element_at(blocks, DIMS(i)) - values[i], 2);
        }
        plain_error += length * pow((_i == 2 ? 2 * fmax(high, -low) : high - low) / steps, 2) / 12;
    }
    EXPECT(error < 0.85 * plain_error, "%g of the plain error", error / plain_error);
    ck_assert(element_at(blocks, DIMS(0)) == 0);
    RELEASE(src, blocks);
}

/* On some CPUs these are written past the cache. reorder/thresholds.c does that on all. */
TEST_VECTORS(large_tensors_decode_as_small_ones_do, 1) {
    random_t random = {355};
    use_vector_isa(_i);
    for (int k = 0; k < 2; k++) {
        mo_memory_t *row = random_blocks(&random, k ? MO_Q5_K : MO_Q4_0, "1x4096"), *rows = NULL;
        mo_memory_t *one = converted(MO_F32, "1x4096", row),
                    *all = create("f32:1040x4096:strides=4100,1");
        OK(mo_memory_broadcast(&rows, row, 2, DIMS(1040, 4096)));
        OK(mo_reorder(all, rows, NULL, NULL));
        for (size_t i = 0; i < 1040; i++)
            ck_assert(memcmp(bytes_of(all) + i * 4100 * 4, bytes_of(one), 4096 * sizeof(float)) ==
                      0);
        RELEASE(row, rows, one, all);
    }
}

/* Both ways, it must be as if by way of plain f32. */
static void check_layout(random_t *random, mo_dtype_t dtype, int rows, mo_device_t *device,
                         mo_stream_t *stream) {
    static const mo_dtype_t others[] = {MO_F32, MO_F32, MO_BF16, MO_S4, MO_F64, MO_U8};
    const int64_t dims[] = {random_in(random, 1, 3), rows,
                            (int64_t)mo_dtype_block_elements(dtype) * random_in(random, 1, 3)};
    char plain[64];
    snprintf(plain, sizeof plain, "%dx%dx%d", (int)dims[0], rows, (int)dims[2]);
    const oracle_t layout =
        oracle_random(random, oracle_type(others[random_in(random, 0, 5)]), 3, dims);
    mo_memory_t *blocks = random_blocks(random, dtype, plain),
                *values = converted(MO_F32, plain, blocks);
    mo_memory_t *there = create_as(one_in(random, 3) ? NULL : device, dtype, plain);
    subject_t other;
    start_subject(random, &other, &layout);
    uint8_t *expected = memcpy(scratch(0, layout.size), other.host.bytes, layout.size);
    mo_memory_t *model = borrow(layout.text, expected, MO_TRUST_PADDING);
    const mo_reorder_options_t *options = OPTIONS(.flags = one_in(random, 2) ? MO_SATURATE : 0);
    OK(mo_reorder(model, values, options, NULL));
    OK(mo_reorder(there, blocks, NULL, stream));
    OK(mo_reorder(bind_subject(&other, one_in(random, 3) ? NULL : device, 0), there, options,
                  stream));
    if (can_be_written(dtype)) {
        OK(mo_reorder(values, model, NULL, NULL));
        OK(mo_reorder(blocks, values, NULL, NULL));
        OK(mo_reorder(there, other.object, NULL, stream));
        OK(mo_stream_wait(stream));
        expect_same(converted(dtype, plain, there), blocks);
    }
    OK(mo_stream_wait(stream));
    check_subject(&other, expected, mo_dtype_name(dtype));
    RELEASE(blocks, values, there, model);
}

TEST(blocks_go_from_and_to_any_layout) {
    random_t random = {360};
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    for (int i = 0; i < scaled_down_over(TYPES, 260); i++)
        check_layout(&random, MO_Q4_0 + i % TYPES, random_in(&random, 1, 9), NULL, NULL);
    for (int i = 0; i < scaled_down_over(LIKE_GGML, 9); i++)
        check_layout(&random, MO_Q4_0 + i % LIKE_GGML, 5001, NULL, stream);
    ck_assert_int_gt(jobs, 0);
    mo_stream_release(stream);
}

TEST_EACH_DEVICE(blocks_go_from_and_to_devices) {
    random_t random = {370 + _i};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, test_device(_i)));
    for (int i = 0; i < TYPES; i++)
        check_layout(&random, MO_Q4_0 + i, 3, test_device(_i), i % 2 ? stream : NULL);
    mo_stream_release(stream);
}

TEST(blocks_are_sliced_grown_printed_and_compared) {
    random_t random = {380};
    mo_memory_t *values = create("f32:4x512"), *slice = NULL, *of_values = NULL;
    for (int i = 0; i < 4 * 512; i++)
        ((float *)bytes_of(values))[i] = (float)(i % 32 ? random_in(&random, -8, 7) : -8);
    mo_memory_t *blocks = converted(MO_Q4_0, "4x512", values),
                *again = converted(MO_Q8_0, "4x512", blocks);
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_memory_compare(again, values, 0.04, 0, &result, NULL));
    ck_assert_int_eq(result.differing, 0);
    OK(mo_memory_slice_step(&slice, blocks, DIMS(3, 64), DIMS(2, 96), DIMS(-2, 1)));
    OK(mo_memory_slice_step(&of_values, values, DIMS(3, 64), DIMS(2, 96), DIMS(-2, 1)));
    OK(mo_memory_compare(of_values, slice, 0, 0, &result, NULL));
    ck_assert_int_eq(result.differing, 0);
    char texts[2][2048];
    OK(mo_memory_format(slice, texts[0], sizeof texts[0], NULL, NULL));
    OK(mo_memory_format(of_values, texts[1], sizeof texts[1], NULL, NULL));
    ck_assert_str_eq(texts[0], texts[1]);

    OK(mo_reorder_region(blocks, DIMS(0, 32), values, DIMS(1, 32), DIMS(1, 64), NULL));
    ck_assert(element_at(blocks, DIMS(0, 95)) == element_at(values, DIMS(1, 95)) &&
              element_at(blocks, DIMS(0, 97)) == element_at(values, DIMS(0, 97)));
    OK(mo_memory_fill(slice, 0, NULL));
    ck_assert(element_at(blocks, DIMS(1, 64)) == 0 && element_at(blocks, DIMS(2, 64)) == -8);
    RELEASE(slice, of_values);
    for (int64_t i = 0; i < 4; i++) { /* it shrinks, grows where it is, and moves */
        const int64_t rows = 2 + i, columns = 32 + 256 * i;
        OK(mo_memory_set_dims(blocks, DIMS(rows, columns), MO_ZERO_DATA, NULL));
        ck_assert(element_at(blocks, DIMS(1, 0)) == -8);
        ck_assert(!i || (element_at(blocks, DIMS(0, 32)) == 0 &&
                         element_at(blocks, DIMS(rows - 1, 0)) == 0));
    }
    RELEASE(values, blocks, again);
}

TEST(what_would_cut_a_block_is_refused) {
    ck_assert(mo_dtype_block_elements(MO_Q6_K) == 256 && mo_dtype_block_bytes(MO_Q6_K) == 210 &&
              mo_dtype_block_elements(MO_S4) == 2 && mo_dtype_block_bytes(MO_S4) == 1 &&
              mo_dtype_block_elements(MO_C64) == 1 && mo_dtype_block_bytes(MO_C64) == 8);
    static const char *const wrong[][2] = {{"q4_0:4x48", "whole blocks of 32"},
                                           {"q4_k:128", "whole blocks of 256"},
                                           {"q8_0:scalar", "whole blocks"},
                                           {"q4_0:16x32:Ab16a", "no blocked layout"},
                                           {"q4_0:2x32:pad=1+0,0+0", "no halo"},
                                           {"q4_0:32x32:ba", "stride 1"},
                                           {"q4_0:2x32:strides=48,1", "multiple of 32"}};
    mo_desc_t *desc = NULL;
    for (int i = 0; i < COUNT(wrong); i++)
        FAILS(MO_INVALID_ARGUMENT, wrong[i][1], mo_desc_parse(&desc, wrong[i][0]));
    mo_memory_t *blocks = create_as(NULL, MO_Q3_K, "2x512"),
                *values = create_as(NULL, MO_F32, "2x512"), *view = NULL;
    struct DLManagedTensorVersioned *tensor = NULL;
    FAILS(MO_INVALID_ARGUMENT, "inside a block",
          mo_memory_slice(&view, blocks, DIMS(0, 32), DIMS(1, 256)));
    FAILS(MO_INVALID_ARGUMENT, "whole blocks",
          mo_memory_slice(&view, blocks, DIMS(0, 0), DIMS(1, 32)));
    FAILS(MO_INVALID_ARGUMENT, "cut a block",
          mo_reorder_region(values, NULL, blocks, DIMS(0, 1), DIMS(1, 256), NULL));
    FAILS(MO_UNSUPPORTED, "only a source", mo_reorder(blocks, values, NULL, NULL));
    FAILS(MO_UNSUPPORTED, "does not stand alone",
          mo_memory_set_element(blocks, DIMS(0, 0), MO_Q3_K, &view));
    FAILS(MO_INVALID_ARGUMENT, "only 0", mo_memory_fill(blocks, 1, NULL));
    FAILS(MO_UNSUPPORTED, "no type for q3_k", mo_memory_to_dlpack(&tensor, blocks, 0));
    FAILS(MO_UNSUPPORTED, "32 elements", mo_join_blocks(blocks, values, values, NULL, NULL));
    ck_assert_uint_eq(count_bytes(bytes_of(blocks), size_of(blocks), 0), size_of(blocks));
    RELEASE(blocks, values);
}

static const struct {
    mo_dtype_t blocks, elements;
    int zero_point;
} splits[] = {{MO_Q4_0, MO_S4, 0},    {MO_Q4_0, MO_U4, 8},       {MO_Q4_0, MO_S8, 0},
              {MO_Q4_1, MO_U4, 0},    {MO_Q4_1, MO_S8, 0},       {MO_Q5_0, MO_S8, 0},
              {MO_Q5_0, MO_U8, 16},   {MO_Q5_1, MO_U8, 0},       {MO_Q8_0, MO_S8, 0},
              {MO_Q8_0, MO_U8, 128},  {MO_MXFP4, MO_F4_E2M1, 0}, {MO_IQ4_NL, MO_S8, 0},
              {MO_IQ4_NL, MO_U8, 128}};

TEST_EACH(blocks_split_and_join_without_loss, COUNT(splits)) {
    random_t random = {390};
    const mo_dtype_t dtype = splits[_i].blocks, factor_type = dtype == MO_MXFP4 ? MO_E8M0 : MO_F16;
    const bool has_minimums = dtype == MO_Q4_1 || dtype == MO_Q5_1;
    mo_memory_t *blocks = random_blocks(&random, dtype, "70x1120"),
                *joined = create_as(NULL, dtype, "70x1120");
    mo_memory_t *elements =
        create_as(test_device(_i % 3), splits[_i].elements, "70x1120:BA16a64b2a");
    mo_memory_t *scales = create_as(NULL, factor_type, "70x35:bA16a");
    mo_memory_t *minimums =
        has_minimums ? create_as(NULL, MO_F16, "70x35:pad=1+0,0+0:fill=1") : NULL;
    OK(mo_split_blocks(elements, scales, minimums, blocks, NULL));
    OK(mo_memory_verify_padding(elements, NULL));
    for (int i = 0; i < 200; i++) {
        const int64_t index[] = {random_in(&random, 0, 69), random_in(&random, 0, 1119)},
                      group[] = {index[0], index[1] / 32};
        const float value = (float)((element_at(elements, index) - splits[_i].zero_point) *
                                        element_at(scales, group) +
                                    (minimums ? element_at(minimums, group) : 0));
        EXPECT(isnan(value) || value == element_at(blocks, index), "%g is wrong", (double)value);
    }
    OK(mo_join_blocks(joined, elements, scales, minimums, NULL));
    expect_same(joined, blocks);
    RELEASE(blocks, elements, scales, minimums);
}

static const struct {
    mo_dtype_t blocks, elements;
    int zero_point, group;
    bool has_minimums;
} large_splits[] = {{MO_Q2_K, MO_S4, 0, 16, true},     {MO_Q3_K, MO_S4, 0, 16, false},
                    {MO_Q3_K, MO_U4, 4, 16, false},    {MO_Q4_K, MO_U4, 0, 32, true},
                    {MO_Q5_K, MO_S8, 0, 32, true},     {MO_Q6_K, MO_S8, 0, 16, false},
                    {MO_Q6_K, MO_U8, 32, 16, false},   {MO_IQ4_XS, MO_S8, 0, 32, false},
                    {MO_IQ4_XS, MO_U8, 128, 32, false}};

TEST_EACH(large_blocks_split_without_loss, COUNT(large_splits)) {
    random_t random = {395};
    const int group = large_splits[_i].group;
    const char *dims = group == 16 ? "70x80:ba" : "70x40:ba";
    mo_memory_t *blocks = random_blocks(&random, large_splits[_i].blocks, "70x1280"),
                *elements = create_as(NULL, large_splits[_i].elements, "70x1280:BA16a64b2a"),
                *scales = create_as(NULL, MO_F32, dims), *coarse = create_as(NULL, MO_F16, dims),
                *minimums = large_splits[_i].has_minimums ? create_as(NULL, MO_F64, dims) : NULL;
    FAILS(MO_INVALID_ARGUMENT, "must be f32 or f64",
          mo_split_blocks(elements, coarse, minimums, blocks, NULL));
    OK(mo_split_blocks(elements, scales, minimums, blocks, NULL));
    for (int i = 0; i < 600; i++) {
        const int64_t index[] = {random_in(&random, 0, 69), random_in(&random, 0, 1279)},
                      part[] = {index[0], index[1] / group};
        const float value = (float)((element_at(elements, index) - large_splits[_i].zero_point) *
                                        element_at(scales, part) +
                                    (minimums ? element_at(minimums, part) : 0));
        const double expected = element_at(blocks, index);
        EXPECT(value == expected || (isnan(value) && isnan(expected)), "%g is wrong",
               (double)value);
    }
    RELEASE(blocks, elements, scales, coarse, minimums);
}

TEST(splits_that_would_lose_something_are_refused) {
    mo_memory_t *blocks = create_as(NULL, MO_Q5_0, "64"), *bytes = create_as(NULL, MO_S8, "64"),
                *nibbles = create("s4:64"), *scales = create_as(NULL, MO_F32, "2"),
                *coarse = create("bf16:2"), *few = create("f16:1"),
                *with_minimums = create("q4_1:64");
    FAILS(MO_INVALID_ARGUMENT, "s8 or u8", mo_split_blocks(nibbles, scales, NULL, blocks, NULL));
    FAILS(MO_INVALID_ARGUMENT, "u4, s8 or u8",
          mo_split_blocks(nibbles, scales, NULL, with_minimums, NULL));
    FAILS(MO_INVALID_ARGUMENT, "f16, f32 or f64",
          mo_split_blocks(bytes, coarse, NULL, blocks, NULL));
    FAILS(MO_INVALID_ARGUMENT, "one for each block",
          mo_split_blocks(bytes, few, NULL, blocks, NULL));
    FAILS(MO_INVALID_ARGUMENT, "must be NULL", mo_split_blocks(bytes, scales, few, blocks, NULL));
    FAILS(MO_INVALID_ARGUMENT, "must be given",
          mo_split_blocks(bytes, scales, NULL, with_minimums, NULL));
    bytes_of(bytes)[40] = 16;
    FAILS(MO_INVALID_ARGUMENT, "element [40] is 16",
          mo_join_blocks(blocks, bytes, scales, NULL, NULL));
    ck_assert_uint_eq(count_bytes(bytes_of(blocks), size_of(blocks), 0), size_of(blocks));
    RELEASE(blocks, bytes, nibbles, scales, coarse, few, with_minimums);
}
