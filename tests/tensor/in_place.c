/* What a runtime does for each token without moving its cache: growing, shifting and saturating. */
#include "support/devices.h"
#include "support/oracle.h"

#include <sys/mman.h>
#include <unistd.h>

TEST(a_borrowed_buffer_grows_in_place_under_a_view) {
    float room[2][8] = {{1, 2}, {3, 4}};
    mo_memory_t *memory = NULL, *view = NULL;
    OK(try_wrap(&memory, "f32:2x2:strides=8,1", BORROWED(room, sizeof room), 0));
    OK(mo_memory_slice(&view, memory, DIMS(1, 0), DIMS(1, 2)));
    room[1][7] = 9;
    OK(mo_memory_set_dims(memory, DIMS(2, 8), MO_IN_PLACE | MO_ZERO_DATA, NULL));
    ck_assert(mo_memory_get_data_handle(memory) == room && room[1][7] == 0 &&
              element_at(memory, DIMS(1, 1)) == 4);
    FAILS(MO_INVALID_ARGUMENT, "has room for 8 on dim 1, not 9",
          mo_memory_set_dims(memory, DIMS(2, 9), MO_IN_PLACE, NULL));
    ck_assert_str_eq(text_of(mo_memory_desc(memory)), "f32:2x8");
    FAILS(MO_INVALID_ARGUMENT, "are not its own",
          mo_memory_set_dims(view, DIMS(1, 3), MO_IN_PLACE, NULL));
    mo_memory_t *constant = borrow("f32:4", room, MO_READ_ONLY);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_set_dims(constant, DIMS(2), MO_IN_PLACE, NULL));
    RELEASE(memory, view, constant);
}

TEST_EACH_DEVICE(an_arena_item_grows_only_within_its_own_bytes) {
    mo_desc_t *desc = parse("f32:3:A4a");
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL;
    mo_memory_t *items[2];
    OK(mo_arena_plan_create(&plan, (mo_arena_item_t[]){{0, 1, desc, 64, 0}, {0, 1, desc, 64, 0}}, 2,
                            NULL));
    OK(mo_arena_create(&arena, plan, test_device(_i)));
    for (size_t i = 0; i < 2; i++) {
        OK(mo_arena_acquire(&items[i], arena, i, NULL, 0));
        OK(mo_memory_fill(items[i], 7, NULL));
    }
    const size_t live = mo_device_live_bytes(test_device(_i));
    for (int i = 0; i < 2; i++) {
        FAILS(MO_INVALID_ARGUMENT, "room for 16",
              mo_memory_set_dims(items[i], DIMS(17), MO_IN_PLACE, NULL));
        OK(mo_memory_set_dims(items[i], DIMS(14), MO_IN_PLACE | MO_ZERO_DATA, NULL));
        OK(mo_memory_verify_padding(items[i], NULL));
    }
    for (int i = 0; i < 2; i++)
        ck_assert(element_at(items[i], DIMS(2)) == 7 && element_at(items[i], DIMS(13)) == 0);
    ck_assert_uint_eq(mo_device_live_bytes(test_device(_i)), live);
    RELEASE(items[0], items[1]);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
    mo_desc_release(desc);
}

static size_t resident_bytes(const mo_memory_t *memory) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = mo_memory_capacity(memory) / page;
    char *handle = mo_memory_get_data_handle(memory);
    unsigned char *states = scratch(0, pages);
    ck_assert(mincore(handle - (uintptr_t)handle % page, pages * page, states) == 0);
    return count_bytes(states, pages, 1) * page;
}

TEST_UNLESS(reserved_room_is_resident_only_where_it_is_used, 1, skip_unless_native) {
    mo_memory_t *cache = create("bf16:6x0x64");
    OK(mo_memory_reserve(cache, DIMS(6, 8192, 64), NULL));
    OK(mo_memory_set_dims(cache, DIMS(6, 1, 64), MO_ZERO_DATA | MO_IN_PLACE, NULL));
    ck_assert_uint_ge(mo_memory_capacity(cache), 6 << 20);
    ck_assert_uint_le(resident_bytes(cache), 7 * (size_t)sysconf(_SC_PAGESIZE));
    RELEASE(cache);
}

TEST(copy_on_write_stays_within_a_pool) {
    mo_pool_t *pool = NULL;
    OK(mo_pool_create(&pool, NULL, 1 << 20));
    mo_memory_t *page = acquire(pool, "f32:16x64"), *idle = acquire(pool, "f32:16x64"),
                *fork = NULL;
    void *spare = mo_memory_get_data_handle(idle);
    RELEASE(idle);
    OK(mo_memory_fill(page, 3, NULL));
    OK(mo_memory_slice(&fork, page, DIMS(0, 0), DIMS(16, 64)));
    OK(mo_memory_make_writable(fork, NULL));
    ck_assert(mo_memory_get_data_handle(fork) == spare && element_at(fork, DIMS(15, 63)) == 3);
    RELEASE(page, fork);
    mo_pool_release(pool);
}

/* Private pages have no file to come back from, so dropping them would give zeros or old bytes. */
TEST_EACH(advice_never_changes_a_value, 3) {
    mo_desc_t *desc = parse("f32:262144");
    mo_memory_t *memory = NULL;
    FILE *file = tmpfile();
    ck_assert(ftruncate(fileno(file), 1 << 20) == 0);
    OK(_i ? mo_memory_from_fd(&memory, desc, fileno(file), 0,
                              _i == 1 ? MO_FILE_COPY_ON_WRITE : MO_FILE_SHARED, 0)
          : mo_memory_create(&memory, desc, NULL, 0));
    OK(mo_memory_fill(memory, 5, NULL));
    OK(mo_memory_advise(memory, MO_NOT_NEEDED_NOW));
    OK(mo_memory_advise(memory, MO_WILL_NEED));
    const float *values = mo_memory_get_data_handle(memory);
    for (int i = 0; i < 262144; i++)
        EXPECT(values[i] == 5, "at %d", i);
    RELEASE(memory);
    mo_desc_release(desc);
    ck_assert(fclose(file) == 0);
}

TEST_EACH_DEVICE(a_region_saturates_if_it_is_asked_to) {
    mo_memory_t *cache = create_on(test_device(_i), "f8_e4m3:3x2", MO_ZERO_DATA),
                *token = borrow("f32:1x2", (float[]){500, -1e9F}, 0);
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create_region_with_flags(&plan, mo_memory_desc(cache), mo_memory_desc(token),
                                                DIMS(1, 2), MO_SATURATE));
    OK(mo_reorder_region(cache, NULL, token, NULL, DIMS(1, 2), NULL));
    OK(mo_reorder_region_with_flags(cache, DIMS(1, 0), token, NULL, DIMS(1, 2), MO_SATURATE, NULL));
    OK(mo_reorder_plan_run_region(plan, cache, DIMS(2, 0), token, NULL, NULL));
    ck_assert_double_nan(element_at(cache, DIMS(0, 0)));
    for (int row = 1; row < 3; row++)
        ck_assert(element_at(cache, DIMS(row, 0)) == 448 &&
                  element_at(cache, DIMS(row, 1)) == -448);
    mo_reorder_plan_release(plan);
    RELEASE(cache, token);
}

/* The windows take many slabs, and move in either direction on each dim. */
TEST(a_window_shifts_within_its_tensor_with_no_temporary) {
    random_t random = {280};
    const int64_t dims[] = {3, 300, 200};
    for (int trial = 0; trial < scaled_down(24); trial++) {
        const oracle_t layout =
            oracle_random(&random, oracle_type(trial % 3 ? MO_S32 : MO_U4), 3, dims);
        uint8_t *bytes = scratch(0, layout.size), *old = scratch(1, layout.size),
                *expected = scratch(2, layout.size), element[16];
        random_bytes(&random, old, layout.size);
        memcpy(expected, memcpy(bytes, old, layout.size), layout.size);
        int64_t starts[2][3], window[3], index[3] = {0}, at[2][3];
        for (int d = 0; d < 3; d++) {
            window[d] = dims[d] - random_in(&random, 0, 2);
            for (int k = 0; k < 2; k++)
                starts[k][d] = random_in(&random, 0, (int)(dims[d] - window[d]));
        }
        do {
            for (int i = 0; i < 6; i++)
                at[i / 3][i % 3] = starts[i / 3][i % 3] + index[i % 3];
            oracle_get(layout.type, old, oracle_offset(&layout, at[1]), element);
            oracle_put(layout.type, expected, oracle_offset(&layout, at[0]), element);
        } while (oracle_next(3, window, index));
        mo_memory_t *memory = borrow(layout.text, bytes, MO_TRUST_PADDING);
        oracle_pad(&layout, bytes);
        oracle_pad(&layout, expected);
        mo_device_reset_peak(NULL);
        OK(mo_reorder_region(memory, starts[0], memory, starts[1], window, NULL));
        EXPECT(same_bytes(bytes, expected, layout.size), "%s", layout.text);
        ck_assert_uint_eq(mo_device_peak_bytes(NULL), mo_device_live_bytes(NULL));
        RELEASE(memory);
    }
}
