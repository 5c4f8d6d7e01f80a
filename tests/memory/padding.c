/* Writing and verifying padding. */
#include "support/fixtures.h"
#include "support/oracle.h"

#include <inttypes.h>
#include <memobj/openmp.h>
#include <sys/mman.h>

TEST(wrapping_zeroes_exactly_the_padding) {
    _Alignas(4) uint8_t bytes[4608];
    memset(bytes, 0xFF, sizeof bytes);
    mo_memory_release(borrow("f32:1x3x8x8:nChw16c", bytes, MO_TRUST_PADDING));
    ck_assert_uint_eq(count_bytes(bytes, sizeof bytes, 0), 0);
    mo_memory_release(borrow("f32:1x3x8x8:nChw16c", bytes, 0));
    ck_assert_uint_eq(count_bytes(bytes, sizeof bytes, 0), 3328);

    memset(bytes, 0xFF, sizeof bytes);
    mo_memory_t *memory = borrow("s8:17x3x3x3:OIhw4i16o4i", bytes, 0);
    ck_assert_uint_eq(mo_desc_size(mo_memory_desc(memory)), 4608);
    ck_assert_uint_eq(count_bytes(bytes, sizeof bytes, 0), 4149);
    memset(bytes, 0xFF, sizeof bytes);
    OK(mo_memory_set_data_handle(memory, BORROWED(bytes, sizeof bytes), 0));
    ck_assert_uint_eq(count_bytes(bytes, sizeof bytes, 0), 4149);
    mo_memory_release(memory);
}

TEST(a_halo_holds_its_fill) {
    mo_memory_t *memory =
        create_on(NULL, "u8:1x1x2x2:nchw:pad=0+0,0+0,1+1,1+1:fill=128", MO_ZERO_DATA);
    const uint8_t o = 128, expected[] = {o, o, o, o, o, 0, 0, o, o, 0, 0, o, o, o, o, o};
    ck_assert_uint_eq(mo_desc_size(mo_memory_desc(memory)), 16);
    SAME_BYTES(mo_memory_get_data_handle(memory), expected, 16);
    mo_memory_release(memory);
}

TEST(read_only_memory_is_verified_and_never_written) {
    guarded_t page = guarded_create(4096, false);
    ((float *)page.bytes)[8 + 5] = 1;
    ck_assert_int_eq(mprotect(page.bytes, 4096, PROT_READ), 0);
    mo_memory_t *memory = borrow("f32:1x3x1x1:nChw8c", page.bytes, MO_READ_ONLY);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_zero_pad(memory, NULL));
    FAILS(MO_DIRTY_PADDING, "index (0,5,0,0)",
          mo_memory_set_data_handle(memory, BORROWED(page.bytes + 32, 32), MO_READ_ONLY));
    OK(mo_memory_set_data_handle(memory, BORROWED(page.bytes + 32, 32),
                                 MO_READ_ONLY | MO_TRUST_PADDING));
    mo_memory_release(memory);
    guarded_release(page);
}

/* The data is on a page that faults, which catches even a store of the same value. */
TEST_EACH_ISA(padding_touches_no_data_byte) {
    use_isa(_i);
    size_t page = 1 << 16;
    for (int halo = 1; halo < 140; halo++) {
        guarded_t pages = guarded_create(3 * page, false);
        ck_assert_int_eq(mprotect(pages.bytes + page, page, PROT_NONE), 0);
        char text[64];
        snprintf(text, sizeof text, "u8:%zu:pad=%d+%d:fill=7", page, halo, halo);
        mo_memory_t *memory = borrow(text, pages.bytes + page - halo, 0);
        OK(mo_memory_verify_padding(memory, NULL));
        ck_assert_uint_eq(count_bytes(pages.bytes + 2 * page, 256, 7), (size_t)halo);
        mo_memory_release(memory);
        guarded_release(pages);
    }
}

/* Dirties a few padding elements; verify must name the one with the lowest address. */
static void check_dirt_is_named(random_t *random, const oracle_t *oracle, mo_memory_t *memory,
                                mo_stream_t *stream) {
    uint8_t *bytes = mo_memory_get_data_handle(memory), element[16];
    int64_t lowest = INT64_MAX, position[ORACLE_RANK];
    char wanted[256] = "";
    for (int tries = 0; tries < 8 && oracle->size; tries++) {
        for (int d = 0; d < oracle->rank; d++)
            position[d] = random_in(random, 0, (int)oracle->padded[d] - 1);
        int64_t offset = oracle_position_offset(oracle, position);
        if (oracle_kind(oracle, position) == ORACLE_DATA || offset >= lowest)
            continue;
        lowest = offset;
        int bit = random_in(random, 0, oracle->type->bits - 1), length = 0;
        oracle_get(oracle->type, bytes, offset, element);
        element[bit / 8] ^= (uint8_t)(1 << bit % 8);
        oracle_put(oracle->type, bytes, offset, element);
        for (int d = 0; d < oracle->rank; d++)
            length += sprintf(wanted + length, "%c%" PRId64 "%s", d ? ',' : '(',
                              position[d] - oracle->before[d], d == oracle->rank - 1 ? ")" : "");
    }
    if (lowest != INT64_MAX)
        FAILS(MO_DIRTY_PADDING, wanted, mo_memory_verify_padding(memory, stream));
}

static void check_against_oracle(random_t *random, int elements, mo_stream_t *stream) {
    int64_t dims[ORACLE_RANK], index[ORACLE_RANK] = {0};
    int rank = oracle_random_dims(random, dims, elements);
    oracle_t oracle = oracle_random(random, stream ? oracle_type(MO_C128) : NULL, rank, dims);
    guarded_t buffer = guarded_create(oracle.size, one_in(random, 2));
    uint8_t *expected = malloc(oracle.size + 1);
    random_bytes(random, expected, oracle.size);
    memcpy(buffer.bytes, expected, oracle.size);

    int64_t padding = oracle_pad(&oracle, expected);
    bool zero_data = !stream && one_in(random, 4);
    for (bool more = zero_data && oracle.size; more; more = oracle_next(rank, dims, index))
        oracle_put(oracle.type, expected, oracle_offset(&oracle, index), (uint8_t[16]){0});
    mo_memory_t *memory = borrow(oracle.text, buffer.bytes,
                                 stream      ? MO_TRUST_PADDING
                                 : zero_data ? MO_ZERO_DATA
                                             : 0);
    if (stream)
        OK(mo_memory_zero_pad(memory, stream));
    EXPECT(memcmp(buffer.bytes, expected, oracle.size) == 0, "padding of %s", oracle.text);
    EXPECT(mo_desc_padding_size(mo_memory_desc(memory)) ==
               (size_t)(padding * oracle.type->bits + 7) / 8,
           "padding size of %s", oracle.text);
    OK(mo_memory_verify_padding(memory, stream));
    check_dirt_is_named(random, &oracle, memory, stream);
    mo_memory_release(memory);
    guarded_release(buffer);
    free(expected);
}

TEST_EACH_ISA(random_padding_agrees_with_the_oracle) {
    mo_checker_set_enabled(false); /* it dirties padding on purpose */
    use_isa(_i);
    random_t random = {3};
    for (int round = 0; round < 4000; round++)
        check_against_oracle(&random, 600, NULL);
}

TEST_EACH_ISA(random_padding_on_threads_agrees_with_the_oracle) {
    mo_checker_set_enabled(false); /* it dirties padding on purpose */
    use_isa(_i);
    random_t random = {4};
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    for (int round = 0; round < 150; round++)
        check_against_oracle(&random, 60000, stream);
    ck_assert_int_gt(jobs, 10);
    mo_stream_release(stream);
}

static const char *const large[] = {
    "u4:3001x3x101:aBc8b:pad=0+0,0+0,1+1:fill=5", "u8:10:pad=1000001+3:fill=1",
    "f32:2x1000:pad=1+1,100000+100000:fill=2",
    "u8:3x3x3x3x3x3:ABCDEF2a2b2c2d2e2f:pad=1+1,1+1,1+1,1+1,1+1,3+90:fill=9"};

TEST_EACH(threads_write_what_one_thread_does, COUNT(large)) {
    mo_memory_t *memory = create(large[_i]);
    size_t size = mo_desc_size(mo_memory_desc(memory));
    uint8_t *expected = memset(malloc(size), 0xEE, size);
    mo_memory_release(borrow(large[_i], expected, 0));
    int jobs = 0;
    mo_stream_t *streams[2] = {threaded_stream(5, &jobs)};
    OK(mo_stream_create_openmp(&streams[1], 0));
    for (int i = 0; i < 2; i++) {
        memset(mo_memory_get_data_handle(memory), 0xEE, size);
        OK(mo_memory_zero_pad(memory, streams[i]));
        ck_assert(memcmp(mo_memory_get_data_handle(memory), expected, size) == 0);
        mo_stream_release(streams[i]);
    }
    ck_assert_int_eq(jobs, 1);
    mo_memory_release(memory);
    free(expected);
}

TEST(a_dirty_spare_nibble_is_named) {
    mo_memory_t *memory = NULL;
    FAILS(MO_DIRTY_PADDING, "spare last nibble, byte 1",
          try_wrap(&memory, "u4:3", BORROWED(((uint8_t[]){0x21, 0x13}), 2), MO_VERIFY_PADDING));
}
