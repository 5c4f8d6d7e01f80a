/* Views, regions and growth with known results, and those that must be refused. */
#include "support/devices.h"

static mo_memory_t *counting(const char *text) {
    mo_memory_t *memory = create(text);
    const mo_desc_t *desc = mo_memory_desc(memory);
    for (int64_t i = 0; i < mo_desc_element_count(desc); i++) {
        int64_t index[MO_MAX_RANK], left = i;
        for (int d = mo_desc_rank(desc) - 1; d >= 0; left /= mo_desc_dims(desc)[d--])
            index[d] = left % mo_desc_dims(desc)[d];
        OK(mo_memory_set_element(memory, index, MO_S64, &i));
    }
    return memory;
}

static void expect_text(const mo_memory_t *memory, const char *expected) {
    char text[1024];
    size_t length = 0;
    OK(mo_memory_format(memory, text, sizeof text, &length, NULL));
    ck_assert_str_eq(text, expected);
    ck_assert_uint_eq(length, strlen(expected));
    OK(mo_memory_verify_padding(memory, NULL));
}

TEST(a_flipped_slice_outlives_its_parent) {
    mo_memory_t *parent = counting("s32:6"), *view = NULL, *refused = NULL;
    OK(mo_memory_slice_step(&view, parent, DIMS(5), DIMS(3), DIMS(-2)));
    FAILS(MO_INVALID_ARGUMENT, "step of dim 0 is 0",
          mo_memory_slice_step(&refused, parent, DIMS(0), DIMS(1), DIMS(0)));
    FAILS(MO_INVALID_ARGUMENT, "do not fit",
          mo_memory_slice_step(&refused, parent, DIMS(5), DIMS(4), DIMS(-2)));
    FAILS(MO_INVALID_ARGUMENT, "do not fit",
          mo_memory_slice_step(&refused, parent, DIMS(0), DIMS(3), DIMS(INT64_MIN)));
    RELEASE(parent);
    expect_text(view, "[5 3 1]");
    RELEASE(view);
}

TEST(views_of_a_read_only_object_are_read_only) {
    mo_memory_t *parent = borrow("f32:2", (float[]){1, -2}, MO_READ_ONLY), *flip = NULL,
                *cast = NULL;
    mo_desc_t *bits = parse("u32:1");
    OK(mo_memory_slice_step(&flip, parent, DIMS(1), DIMS(2), DIMS(-1)));
    FAILS(MO_INVALID_ARGUMENT, "pass the end", mo_memory_view(&cast, parent, bits, 8, 0));
    FAILS(MO_INVALID_ARGUMENT, "pass the end", mo_memory_view(&cast, parent, bits, SIZE_MAX, 0));
    FAILS(MO_INVALID_ARGUMENT, "MO_UNALIGNED", mo_memory_view(&cast, parent, bits, 2, 0));
    OK(mo_memory_view(&cast, parent, bits, 4, 0));
    ck_assert(element_at(cast, DIMS(0)) == 0xC0000000);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_fill(flip, 0, NULL));
    FAILS(MO_NOT_WRITABLE, "read-only", mo_reorder_region(cast, NULL, flip, NULL, DIMS(1), NULL));
    OK(mo_memory_make_writable(flip, NULL));
    OK(mo_memory_set_element(flip, DIMS(0), MO_F32, &(float){7}));
    expect_text(flip, "[7. 1.]");
    expect_text(parent, "[ 1. -2.]");
    RELEASE(parent, flip, cast);
    mo_desc_release(bits);
}

TEST(a_views_padding_is_verified_unless_trusted) {
    mo_memory_t *parent = counting("u8:4"), *view = NULL;
    mo_desc_t *blocked = parse("u8:3:A4a");
    FAILS(MO_DIRTY_PADDING, "", mo_memory_view(&view, parent, blocked, 0, 0));
    OK(mo_memory_view(&view, parent, blocked, 0, MO_TRUST_PADDING));
    expect_text(parent, "[0 1 2 3]");
    RELEASE(parent, view);
    mo_desc_release(blocked);
}

TEST(a_broadcast_is_read_but_not_written) {
    mo_memory_t *parent = counting("s8:2x1:pad=1+1,1+0:fill=9"), *tailed = create("s8:3:A4a"),
                *view = NULL;
    FAILS(MO_INVALID_ARGUMENT, "does not broadcast",
          mo_memory_broadcast(&view, parent, 2, DIMS(3, 1)));
    FAILS(MO_INVALID_ARGUMENT, "lower rank", mo_memory_broadcast(&view, parent, 1, DIMS(2)));
    FAILS(MO_UNSUPPORTED, "fill its blocks", mo_memory_broadcast(&view, tailed, 2, DIMS(2, 3)));
    OK(mo_memory_broadcast(&view, parent, 3, DIMS(1, 2, 3)));
    expect_text(view, "[[[0 0 0]\n  [1 1 1]]]");
    FAILS(MO_NOT_WRITABLE, "overlaps itself", mo_memory_fill(view, 1, NULL));
    RELEASE(parent, tailed);
    OK(mo_memory_make_writable(view, NULL));
    OK(mo_memory_set_element(view, DIMS(0, 0, 0), MO_S8, &(int8_t){5}));
    expect_text(view, "[[[5 0 0]\n  [1 1 1]]]");
    const void *handle = mo_memory_get_data_handle(view);
    OK(mo_memory_make_writable(view, NULL));
    ck_assert_ptr_eq(mo_memory_get_data_handle(view), handle);
    RELEASE(view);
}

TEST(one_token_changes_no_other_byte) {
    static uint16_t cache[3][16][64][16];
    mo_memory_t *dst = borrow("bf16:3x256x64:aBc16b", memset(cache, 0xEE, sizeof cache), 0),
                *token = create("f32:3x1x64");
    mo_reorder_plan_t *plan = NULL;
    OK(mo_memory_fill(token, 1, NULL));
    OK(mo_reorder_plan_create_region(&plan, mo_memory_desc(dst), mo_memory_desc(token),
                                     DIMS(3, 1, 64)));
    OK(mo_reorder_region(dst, DIMS(0, 17, 0), token, NULL, DIMS(3, 1, 64), NULL));
    OK(mo_reorder_plan_run_region(plan, dst, DIMS(0, 255, 0), token, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "dim 1 of the destination",
          mo_reorder_plan_run_region(plan, dst, DIMS(0, 256, 0), token, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "the plan is for",
          mo_reorder_plan_run_region(plan, token, NULL, dst, NULL, NULL));
    for (int i = 0; i < 3 * 64; i++)
        ck_assert(cache[i / 64][1][i % 64][1] == 0x3F80 && cache[i / 64][15][i % 64][15] == 0x3F80);
    ck_assert_uint_eq(count_bytes(cache, sizeof cache, 0xEE),
                      sizeof cache - (size_t)2 * 2 * 3 * 64);
    mo_reorder_plan_release(plan);
    RELEASE(dst, token);
}

TEST(a_region_is_read_before_it_is_written) {
    mo_memory_t *memory = borrow("s16:4", (int16_t[]){1, 2, 3, 4}, 0);
    OK(mo_reorder_region(memory, DIMS(1), memory, NULL, DIMS(3), NULL));
    expect_text(memory, "[1 1 2 3]");
    RELEASE(memory);
}

TEST(interleaved_slices_that_share_no_byte_are_copied) {
    mo_memory_t *parent = counting("f32:4x4x3:strides=21,6,1"), *to = NULL, *from = NULL;
    OK(mo_memory_slice(&to, parent, DIMS(0, 0, 0), DIMS(4, 4, 1)));
    OK(mo_memory_slice(&from, parent, DIMS(0, 0, 2), DIMS(4, 4, 1)));
    OK(mo_reorder(to, from, NULL, NULL));
    for (int i = 0; i < 48; i++)
        ck_assert(element_at(parent, DIMS(i / 12, i / 3 % 4, i % 3)) == (i % 3 ? i : i + 2));
    RELEASE(parent, to, from);
}

TEST_EACH_DEVICE(shrinking_and_growing_keep_the_padding) {
    mo_memory_t *memory = create_on(test_device(_i), "f32:1x5:aB8b", 0);
    const void *handle = mo_memory_get_data_handle(memory);
    OK(mo_memory_fill(memory, 1, NULL));
    OK(mo_memory_set_dims(memory, DIMS(1, 3), 0, NULL));
    expect_text(memory, "[[1. 1. 1.]]");
    OK(mo_memory_set_dims(memory, DIMS(1, 5), MO_ZERO_DATA, NULL));
    expect_text(memory, "[[1. 1. 1. 0. 0.]]");
    ck_assert_ptr_eq(mo_memory_get_data_handle(memory), handle);
    RELEASE(memory);
}

TEST(a_view_keeps_its_values_when_its_parent_grows) {
    mo_memory_t *parent = counting("s32:2x2"), *view = NULL;
    OK(mo_memory_reserve(parent, DIMS(2, 8), NULL));
    OK(mo_memory_slice(&view, parent, DIMS(1, 0), DIMS(1, 2)));
    OK(mo_memory_set_dims(parent, DIMS(2, 3), MO_ZERO_DATA, NULL));
    expect_text(parent, "[[0 1 0]\n [2 3 0]]");
    OK(mo_memory_fill(parent, 9, NULL));
    expect_text(view, "[[2 3]]");
    FAILS(MO_OVERFLOW, "too large", mo_memory_set_dims(parent, DIMS(4, INT64_MAX), 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "negative", mo_memory_reserve(parent, DIMS(4, -1), NULL));
    expect_text(parent, "[[9 9 9]\n [9 9 9]]");
    RELEASE(parent, view);
}

TEST_EACH_DEVICE(appending_moves_seldom_and_never_within_the_reserve) {
    mo_device_t *device = test_device(_i);
    mo_memory_t *cache = create_on(device, "bf16:2x0x4:aBc16b", 0), *token = create("f32:2x1x4");
    mo_stream_t *stream = NULL;
    mo_reorder_plan_t *plan = NULL;
    OK(mo_stream_create(&stream, device));
    OK(mo_memory_reserve(cache, DIMS(2, 100, 4), stream));
    OK(mo_reorder_plan_create_region(&plan, mo_memory_desc(cache), mo_memory_desc(token),
                                     DIMS(2, 1, 4)));
    int moves = 0;
    for (int at = 0; at < 250; at++) {
        const void *handle = mo_memory_get_data_handle(cache);
        OK(mo_memory_fill(token, at, stream));
        OK(mo_memory_set_dims(cache, DIMS(2, at + 1, 4), 0, stream));
        OK(mo_reorder_plan_run_region(plan, cache, DIMS(0, at, 0), token, NULL, stream));
        moves += mo_memory_get_data_handle(cache) != handle;
        ck_assert_int_le(moves, at < 100 ? 0 : 2);
    }
    OK(mo_stream_wait(stream));
    for (int at = 0; at < 250; at++)
        ck_assert(element_at(cache, DIMS(at % 2, at, at % 4)) == at);
    OK(mo_memory_verify_padding(cache, NULL));
    mo_reorder_plan_release(plan);
    mo_stream_release(stream);
    RELEASE(cache, token);
}

TEST(a_descriptor_is_made_from_blocks_and_strides) {
    mo_desc_t *made = NULL, *parsed = parse("f32:2x17:aB16b:strides=64,16");
    OK(mo_desc_create_blocked(&made, MO_F32, 2, DIMS(2, 17), DIMS(64, 16), 2,
                              (mo_block_t[]){{0, 1}, {1, 16}}));
    ck_assert(mo_desc_equal(made, parsed));
    ck_assert_str_eq(text_of(made), "f32:2x17:aB16b:strides=64,16");
    mo_desc_release(made);
    mo_desc_release(parsed);
    FAILS(MO_INVALID_ARGUMENT, "overlap",
          mo_desc_create_blocked(&made, MO_F32, 2, DIMS(2, 17), DIMS(16, 16), 1,
                                 (mo_block_t[]){{1, 16}}));
}

TEST(a_large_tensor_is_printed_short) {
    mo_memory_t *large = counting("u16:7x200:aB16b"), *one = borrow("f32:1", (float[]){1e-7F}, 0),
                *vast = NULL;
    expect_text(large, "[[   0    1    2 ...  197  198  199]\n [ 200  201  202 ...  397  398  "
                       "399]\n [ 400  401  402 ...  597  598  599]\n ...\n"
                       " [ 800  801  802 ...  997  998  999]\n [1000 1001 1002 ... 1197 1198 "
                       "1199]\n [1200 1201 1202 ... 1397 1398 1399]]");
    FILE *file = tmpfile();
    char line[16] = "";
    OK(mo_memory_print(one, file, NULL));
    rewind(file);
    ck_assert_str_eq(fgets(line, sizeof line, file), "[1.e-07]\n");
    fclose(file);
    OK(mo_memory_broadcast(&vast, one, 7, DIMS(9, 9, 9, 9, 9, 9, 9)));
    FAILS(MO_UNSUPPORTED, "print a slice", mo_memory_format(vast, NULL, 0, NULL, NULL));
    RELEASE(large, one, vast);
}
