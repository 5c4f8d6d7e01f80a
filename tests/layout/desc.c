/* Creating descriptors, and their queries. */
#include "support/fixtures.h"
#include "support/oracle.h"

static const struct {
    const char *text;
    size_t size, padding;
} sizes[] = {
    {"u4:3x3", 5, 1},
    {"f32:0x3", 0, 0},
    {"f32:scalar", 4, 0},
    {"f32:0x3:pad=1+1,1+1", 0, 0},
    {"f32:2x3x4x5:nChw8c", 1280, 800},
    {"u8:17x5x1x1:OIhw4i16o4i", 512, 427},
    {"f32:2x3:strides=10,1", 52, 0},
    {"f32:2x3:strides=-3,0", 16, 0},
    {"c128:1x1x1x1x1x1x1x1x1x1x1x2", 32, 0},
};

TEST_EACH(known_sizes, COUNT(sizes)) {
    mo_desc_t *desc = parse(sizes[_i].text);
    ck_assert_uint_eq(mo_desc_size(desc), sizes[_i].size);
    ck_assert_uint_eq(mo_desc_padding_size(desc), sizes[_i].padding);
    mo_desc_release(desc);
}

TEST(queries_describe_a_blocked_layout) {
    mo_desc_t *desc = NULL;
    OK(mo_desc_create(&desc, MO_F32, 4, DIMS(2, 3, 4, 5), "nChw8c"));
    ck_assert_int_eq(mo_desc_dtype(desc), MO_F32);
    ck_assert_int_eq(mo_desc_rank(desc), 4);
    ck_assert_int_eq(mo_desc_element_count(desc), 120);
    SAME_BYTES(mo_desc_dims(desc), DIMS(2, 3, 4, 5), 32);
    SAME_BYTES(mo_desc_padded_dims(desc), DIMS(2, 8, 4, 5), 32);
    SAME_BYTES(mo_desc_strides(desc), DIMS(160, 160, 40, 8), 32);
    ck_assert_int_eq(mo_desc_block_count(desc), 1);
    ck_assert(mo_desc_blocks(desc)[0].dim == 1 && mo_desc_blocks(desc)[0].size == 8);
    int64_t offset = 0;
    OK(mo_desc_offset(desc, DIMS(1, 2, 3, 4), &offset));
    ck_assert_int_eq(offset, 314);
    FAILS(MO_INVALID_ARGUMENT, "index 8 is outside dim 1",
          mo_desc_offset(desc, DIMS(0, 8, 0, 0), &offset));
    FAILS(MO_INVALID_ARGUMENT, "index -1", mo_desc_offset(desc, DIMS(-1, 0, 0, 0), &offset));
    mo_desc_release(desc);
}

TEST(a_halo_grows_a_dense_base_and_must_fit_a_strided_one) {
    mo_desc_t *base = parse("u8:1x17x8x8:nhwc"), *desc = NULL;
    OK(mo_desc_create_with_halo(&desc, base, DIMS(0, 0, 1, 2), DIMS(0, 0, 3, 4), 128));
    ck_assert_str_eq(text_of(desc), "u8:1x17x8x8:acdb:pad=0+0,0+0,1+3,2+4:fill=128");
    SAME_BYTES(mo_desc_halo_before(desc), DIMS(0, 0, 1, 2), 32);
    SAME_BYTES(mo_desc_halo_after(desc), DIMS(0, 0, 3, 4), 32);
    mo_desc_release(desc);
    FAILS(MO_INVALID_ARGUMENT, "u8 cannot hold the value 256",
          mo_desc_create_with_halo(&desc, base, DIMS(0, 0, 1, 1), NULL, 256));
    FAILS(MO_INVALID_ARGUMENT, "halo of dim 2 is negative",
          mo_desc_create_with_halo(&desc, base, NULL, DIMS(0, 0, -1, 1), 0));
    mo_desc_release(base);

    OK(mo_desc_create_strided(&base, MO_F32, 2, DIMS(2, 3), DIMS(5, 1)));
    OK(mo_desc_create_with_halo(&desc, base, DIMS(0, 1), NULL, 0));
    ck_assert_str_eq(text_of(desc), "f32:2x3:strides=5,1:pad=0+0,1+0");
    mo_desc_release(desc);
    FAILS(MO_INVALID_ARGUMENT, "overlap",
          mo_desc_create_with_halo(&desc, base, DIMS(0, 3), NULL, 0));
    mo_desc_release(base);
}

TEST(bad_arguments_are_named) {
    mo_desc_t *desc = (mo_desc_t *)&desc;
    FAILS(MO_INVALID_ARGUMENT, "99 is not a data type", mo_desc_create(&desc, 99, 0, NULL, NULL));
    ck_assert_ptr_null(desc);
    FAILS(MO_INVALID_ARGUMENT, "rank 13", mo_desc_create(&desc, MO_F32, 13, DIMS(1), NULL));
    FAILS(MO_INVALID_ARGUMENT, "rank -1", mo_desc_create(&desc, MO_F32, -1, DIMS(1), NULL));
    FAILS(MO_INVALID_ARGUMENT, "dims is NULL", mo_desc_create(&desc, MO_F32, 1, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "strides is NULL",
          mo_desc_create_strided(&desc, MO_F32, 1, DIMS(1), NULL));
    FAILS(MO_OVERFLOW, "strides span",
          mo_desc_create_strided(&desc, MO_U8, 1, DIMS(2), DIMS(INT64_MIN)));
}

static const struct {
    const char *a, *b;
    bool equal;
} pairs[] = {
    {"f32:2x3", "f32:2x3:strides=3,1", true},
    {"f32:2x3x1x1:nchw", "f32:2x3x1x1:nhwc", true},
    {"f32:2x3:fill=1", "f32:2x3", true},
    {"f32:2x3:aB1b", "f32:2x3", true},
    {"u4:4:spare=keep", "u4:4", true},
    {"u4:3:spare=keep", "u4:3", false},
    {"f32:2x3", "s32:2x3", false},
    {"f32:2x3", "f32:2x3:ba", false},
    {"f32:2x3", "f32:1x2x3", false},
    {"f32:2x3:aB4b", "f32:2x3:aB8b", false},
    {"f32:3:pad=1+0", "f32:3:pad=0+1", false},
    {"f32:3:pad=1+1", "f32:3:pad=1+1:fill=-0", false},
};

TEST_EACH(equality_and_hash, COUNT(pairs)) {
    mo_desc_t *a = parse(pairs[_i].a), *b = parse(pairs[_i].b);
    ck_assert_int_eq(mo_desc_equal(a, b), pairs[_i].equal);
    ck_assert_int_eq(mo_desc_hash(a) == mo_desc_hash(b), pairs[_i].equal);
    mo_desc_release(a);
    mo_desc_release(b);
}

TEST(random_descriptors_agree_with_the_oracle) {
    random_t random = {1};
    for (int round = 0; round < 2000; round++) {
        int64_t dims[ORACLE_RANK], position[ORACLE_RANK] = {0}, index[ORACLE_RANK], offset = 0;
        int rank = oracle_random_dims(&random, dims, 200);
        oracle_t oracle = oracle_random(&random, NULL, rank, dims);
        mo_desc_t *desc = parse(oracle.text), *again = parse(text_of(desc));
        EXPECT(mo_desc_equal(desc, again) && mo_desc_hash(desc) == mo_desc_hash(again),
               "%s prints as %s", oracle.text, text_of(desc));
        EXPECT(mo_desc_size(desc) == oracle.size, "size of %s", oracle.text);
        EXPECT(memcmp(mo_desc_padded_dims(desc), oracle.padded, (size_t)rank * 8) == 0,
               "padded dims of %s", oracle.text);
        for (bool more = oracle.size; more; more = oracle_next(rank, oracle.padded, position)) {
            for (int d = 0; d < rank; d++)
                index[d] = position[d] - oracle.before[d];
            OK(mo_desc_offset(desc, index, &offset));
            EXPECT(offset == oracle_position_offset(&oracle, position), "offset in %s",
                   oracle.text);
        }
        mo_desc_release(desc);
        mo_desc_release(again);
    }
}

TEST(overlap_is_found_exactly) {
    random_t random = {2};
    int overlapping = 0;
    for (int round = 0; round < 5000; round++) {
        int64_t dims[4], strides[4], index[4] = {0};
        int rank = random_in(&random, 1, 4);
        for (int d = 0; d < rank; d++) {
            dims[d] = random_in(&random, 1, 4);
            strides[d] = random_in(&random, -30, 30);
        }
        uint8_t hits[1024] = {0}, bytes[512];
        bool overlaps = false;
        do {
            int64_t offset = 512;
            for (int d = 0; d < rank; d++)
                offset += index[d] * strides[d];
            overlaps |= hits[offset]++ > 0;
        } while (oracle_next(rank, dims, index));
        mo_desc_t *desc = NULL;
        mo_memory_t *memory = NULL;
        OK(mo_desc_create_strided(&desc, MO_U8, rank, dims, strides));
        mo_status_t status =
            mo_memory_wrap(&memory, desc, NULL, BORROWED(bytes, 512), MO_ZERO_DATA);
        EXPECT(status == (overlaps ? MO_NOT_WRITABLE : MO_OK), "%s", text_of(desc));
        overlapping += overlaps;
        mo_memory_release(memory);
        mo_desc_release(desc);
    }
    ck_assert_int_gt(overlapping, 500);
}
