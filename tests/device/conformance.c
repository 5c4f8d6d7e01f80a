/* What must hold on every back end. */
#include "support/devices.h"
#include "support/trial.h"

static mo_device_info_t info_of(mo_device_t *device) {
    mo_device_info_t info = {.struct_size = sizeof info};
    OK(mo_device_get_info(device, &info));
    return info;
}

static mo_stream_t *new_stream(mo_device_t *device) {
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    return stream;
}

static bool holds_only(const mo_memory_t *memory, double value) {
    mo_memory_t *mapped = NULL;
    OK(mo_memory_map(&mapped, (mo_memory_t *)memory, MO_READ_ONLY, NULL));
    const float *values = mo_memory_get_data_handle(mapped);
    bool same = true;
    for (int64_t i = 0; i < mo_desc_element_count(mo_memory_desc(memory)); i++)
        same &= values[i] == value;
    OK(mo_memory_unmap(mapped, NULL));
    return same;
}

TEST_EACH_DEVICE(a_device_allocates_and_counts) {
    mo_device_t *device = test_device(_i);
    const mo_device_info_t info = info_of(device);
    ck_assert(strncmp(info.name, info.kind, strlen(info.kind)) == 0 && info.alignment >= 64);
    ck_assert(info.free_memory <= info.total_memory && info.max_allocation <= info.total_memory);
    mo_buffer_t buffer;
    OK(mo_device_allocate(&buffer, device, 100));
    mo_memory_t *memory = create_on(device, "f32:20", MO_ZERO_DATA);
    ck_assert(buffer.capacity == 128 && mo_device_live_bytes(device) == 256);
    ck_assert(mo_memory_alignment(memory) >= info.alignment && holds_only(memory, 0));
    mo_buffer_release(&buffer);
    RELEASE(memory);
    if (sizeof(size_t) > 4 && info.handles != MO_HANDLE_HOST)
        FAILS(MO_OUT_OF_MEMORY, "", mo_device_allocate(&buffer, device, SIZE_MAX >> 20));
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}

TEST_EACH_DEVICE(an_empty_tensor_needs_no_allocation) {
    mo_device_t *device = test_device(_i);
    mo_device_reset_peak(device);
    mo_memory_t *there = create_on(device, "f32:0x3", MO_ZERO_DATA), *here = create("f16:0x3"),
                *mapped = NULL;
    OK(mo_reorder(there, here, NULL, NULL));
    OK(mo_reorder(here, there, NULL, NULL));
    OK(mo_memory_map(&mapped, there, 0, NULL));
    OK(mo_memory_unmap(mapped, NULL));
    ck_assert(!mo_memory_get_data_handle(there) && mo_device_peak_bytes(device) == 0);
    RELEASE(there, here);
}

static void check_padding(mo_device_t *device, random_t *random, const oracle_t *oracle) {
    uint8_t *expected = scratch(0, oracle->size + 1), *got = scratch(1, oracle->size + 1);
    random_bytes(random, expected, oracle->size);
    mo_memory_t *raw = upload(device, expected, oracle->size),
                *here = borrow(oracle->text, expected, MO_TRUST_PADDING);
    mo_memory_t *there = borrow_from(raw, oracle->text, MO_TRUST_PADDING);
    char verdict[2048];
    const mo_status_t status = mo_memory_verify_padding(here, NULL);
    snprintf(verdict, sizeof verdict, "%s", mo_last_error());
    FAILS(status, verdict, mo_memory_verify_padding(there, NULL));
    RELEASE(there);
    there = borrow_from(raw, oracle->text, 0);
    OK(mo_memory_verify_padding(there, NULL));
    oracle_pad(oracle, expected);
    download(got, raw);
    EXPECT(same_bytes(got, expected, oracle->size), "the padding of %s", oracle->text);
    RELEASE(raw, here, there);
}

TEST_EACH_DEVICE(padding_on_a_device_matches_the_oracle) {
    mo_checker_set_enabled(false); /* it dirties padding on purpose */
    mo_device_t *device = test_device(_i);
    random_t random = {41 + (uint64_t)_i};
    for (int i = 0; i < scaled_down(200); i++) {
        int64_t dims[ORACLE_RANK];
        const int rank = oracle_random_dims(&random, dims, 600);
        const oracle_t oracle = oracle_random(&random, NULL, rank, dims);
        check_padding(device, &random, &oracle);
    }
    /* Past the sizes of the host's buffers, in height and in width. */
    oracle_t large = named(MO_F32, DIMS(1, 3, 150, 150), "aBcd16b");
    check_padding(device, &random, &large);
    large = named(MO_C128, DIMS(1, 1, 1, 70000), "abcd");
    large.before[0] = large.filled = true;
    large.padded[0] = 2;
    oracle_finish(&large);
    check_padding(device, &random, &large);
}

TEST_EACH_DEVICE(reorders_across_devices_match_the_oracle) {
    mo_device_t *device = test_device(_i), *other = test_device(2);
    mo_device_t *const pairs[][2] = {
        {device, NULL}, {NULL, device}, {device, device}, {device, other}, {other, device}};
    mo_stream_t *stream = new_stream(device);
    random_t random = {51 + (uint64_t)_i};
    trial_t trial;
    for (int i = 0; i < scaled_down_over(COUNT(pairs), 300); i++) {
        draw_trial(&random, &trial, i % 20 ? 300 : 20000, one_in(&random, 2));
        if (one_in(&random, 4) && !trial.options.scales && !trial.dst.strided)
            trial.src = trial.dst;
        trial.dst_device = pairs[i % 5][0];
        trial.src_device = pairs[i % 5][1];
        check_trial(&random, &trial, one_in(&random, 2) ? stream : NULL);
    }
    mo_stream_release(stream);
}

TEST_EACH_DEVICE(large_reorders_are_staged_in_parts) {
    mo_device_t *device = test_device(_i);
    enum { ROWS = 701, COLUMNS = 803 };
    mo_memory_t *here = create("f64:701x803"), *back = create("s32:701x803");
    mo_memory_t *there = create_on(device, "s64:701x803:Ba16b", 0),
                *again = create_on(device, "f64:701x803:ba", 0);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        ((double *)mo_memory_get_data_handle(here))[i] = i;
    OK(mo_reorder(there, here, NULL, NULL));
    OK(mo_memory_verify_padding(there, NULL));
    OK(mo_reorder(again, there, NULL, NULL));
    OK(mo_reorder(back, again, NULL, NULL));
    for (int i = 0; i < ROWS * COLUMNS; i++)
        EXPECT(((int32_t *)mo_memory_get_data_handle(back))[i] == i, "element %d", i);
    RELEASE(here, back, there, again);
}

TEST_EACH_DEVICE(queued_work_holds_its_storage) {
    mo_device_t *device = test_device(_i);
    mo_stream_t *stream = new_stream(device);
    mo_pool_t *pools[2] = {NULL, NULL};
    OK(mo_pool_create(&pools[0], NULL, 1 << 24));
    OK(mo_pool_create(&pools[1], device, 1 << 24));
    mo_memory_t *results[300];
    for (int i = 0; i < COUNT(results); i++) {
        mo_memory_t *src = acquire(pools[i % 2], "f32:1000");
        results[i] = create_on(i % 3 ? device : NULL, "f32:1000", 0);
        OK(mo_memory_fill(src, i, NULL));
        OK(mo_reorder(results[i], src, NULL, i % 6 ? stream : NULL));
        RELEASE(src);
    }
    OK(mo_stream_wait(stream));
    for (int i = 0; i < COUNT(results); i++)
        EXPECT(holds_only(results[i], i) && !mo_memory_is_shared(results[i]), "copy %d", i);
    release_all(results, COUNT(results));
    mo_pool_release(pools[0]);
    mo_pool_release(pools[1]);
    mo_stream_release(stream);
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}

TEST_EACH_DEVICE(streams_are_ordered_and_synced) {
    mo_device_t *device = test_device(_i);
    mo_stream_t *first = new_stream(device), *second = new_stream(device), *wrapped = NULL;
    OK(mo_stream_wrap(&wrapped, device, mo_stream_native_queue(second)));
    ck_assert_ptr_eq(mo_stream_device(wrapped), device);
    mo_memory_t *a = create_on(device, "f32:100000", MO_ZERO_DATA),
                *b = create_on(device, "f32:100000", 0);
    mo_memory_t *host = create("f32:100000"), *copy = create("f32:100000");
    OK(mo_memory_fill(host, 5, NULL));
    OK(mo_reorder(a, host, NULL, first));
    OK(mo_stream_order_after(wrapped, first));
    OK(mo_reorder(b, a, NULL, wrapped));
    OK(mo_stream_wait(second));
    ck_assert(holds_only(b, 5));
    OK(mo_memory_fill(b, 0, wrapped));
    OK(mo_reorder(host, b, NULL, wrapped));
    OK(mo_reorder(copy, host, NULL, wrapped)); /* host work on a device's stream */
    ck_assert(holds_only(copy, 0));
    OK(mo_reorder(host, a, NULL, first));
    OK(mo_device_sync(device));
    ck_assert(holds_only(host, 5) && !mo_memory_is_shared(a));
    OK(mo_reorder(copy, a, NULL, first));
    RELEASE(a, b, host);
    mo_stream_release(wrapped);
    mo_stream_release(second);
    mo_stream_release(first);
    ck_assert(holds_only(copy, 5));
    RELEASE(copy);
}

TEST_EACH_DEVICE(a_slice_writes_only_its_own_part) {
    mo_device_t *device = test_device(_i);
    mo_memory_t *parent = create_on(device, "f32:2x4", 0), *row = NULL, *column = NULL,
                *mapped = NULL;
    mo_memory_t *values = borrow("f32:1x4", (float[]){5, 6, 7, 8}, 0);
    OK(mo_memory_fill(parent, 1, NULL));
    OK(mo_memory_slice(&row, parent, DIMS(1, 0), DIMS(1, 4)));
    OK(mo_memory_slice(&column, parent, DIMS(0, 2), DIMS(2, 1)));
    ck_assert_uint_eq(mo_memory_byte_offset(row),
                      info_of(device).handles == MO_HANDLE_OPAQUE ? 16 : 0);
    ck_assert_uint_eq(mo_memory_alignment(row), 16);
    /* What lies between a mapped view's elements may change meanwhile. */
    OK(mo_memory_map(&mapped, column, 0, NULL));
    OK(mo_memory_set_element(parent, DIMS(0, 3), MO_S8, &(int8_t){3}));
    *(float *)mo_memory_get_data_handle(mapped) = 2;
    OK(mo_memory_unmap(mapped, NULL));
    OK(mo_reorder(row, values, NULL, NULL));
    OK(mo_memory_map(&mapped, parent, MO_READ_ONLY, NULL));
    SAME_BYTES(mo_memory_get_data_handle(mapped), ((float[]){1, 1, 2, 3, 5, 6, 7, 8}), 32);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_fill(mapped, 0, NULL));
    FAILS(MO_IN_USE, "is a mapping", mo_memory_resize(mapped, mo_memory_desc(row), 0));
    FAILS(MO_IN_USE, "is a mapping", mo_memory_set_data_handle(mapped, NULL, 0));
    FAILS(MO_INVALID_ARGUMENT, "not one that mo_memory_map gave", mo_memory_unmap(parent, NULL));
    ck_assert(element_at(column, DIMS(1, 0)) == 7);
    RELEASE(parent, row, column, values);
    OK(mo_memory_unmap(mapped, NULL));
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}

TEST_EACH_DEVICE(buffers_change_hands_on_a_device) {
    mo_device_t *device = test_device(_i);
    mo_memory_t *first = create_on(device, "f32:8", 0), *second = create_on(device, "f32:3:A8a", 0),
                *view = NULL;
    mo_buffer_t buffer;
    OK(mo_memory_fill(first, 4, NULL));
    OK(mo_memory_set_data_handle(first, BORROWED(mo_memory_get_data_handle(first), 32), 0));
    ck_assert_int_eq(mo_memory_ownership(first), MO_OWNERSHIP_OWNED);
    OK(mo_memory_detach(first, &buffer));
    FAILS(MO_DIRTY_PADDING, "index (3)",
          mo_memory_set_data_handle(second, &buffer, MO_VERIFY_PADDING));
    OK(mo_memory_set_data_handle(second, &buffer, 0));
    ck_assert(element_at(second, DIMS(2)) == 4 && element_at(second, DIMS(3)) == 0);
    OK(mo_memory_resize(second, mo_memory_desc(first), 0));
    OK(mo_memory_slice(&view, second, DIMS(4), DIMS(2)));
    RELEASE(first, second);
    if (mo_memory_byte_offset(view)) {
        FAILS(MO_UNSUPPORTED, "16 bytes into", mo_memory_detach(view, &buffer));
        FAILS(MO_UNSUPPORTED, "16 bytes into",
              mo_memory_set_data_handle(view, BORROWED(mo_memory_get_data_handle(view), 16), 0));
        FAILS(MO_UNSUPPORTED, "not 1048576",
              mo_memory_as_layout(&first, view, mo_memory_desc(view), 1 << 20, NULL, NULL));
    }
    ck_assert_uint_eq(mo_device_live_bytes(device), 64);
    RELEASE(view);
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}

TEST_EACH_DEVICE(allocators_work_on_a_device) {
    mo_device_t *device = test_device(_i);
    mo_desc_t *full = parse("f32:2x8"), *padded = parse("f32:2x3:aB8b");
    const mo_arena_item_t items[] = {{0, 2, full, 0, 0}, {0, 1, full, 0, 0}, {1, 2, padded, 0, 0}};
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL;
    mo_memory_t *taken[3];
    OK(mo_arena_plan_create(&plan, items, 3, NULL));
    OK(mo_arena_create(&arena, plan, device));
    for (size_t i = 0; i < 3; i++) {
        OK(mo_arena_acquire(&taken[i], arena, i, NULL, 0));
        OK(i < 2 ? mo_memory_fill(taken[i], (double)i + 1, NULL)
                 : mo_memory_verify_padding(taken[i], NULL));
    }
    /* The checker overwrites what the item before has left. */
    ck_assert(holds_only(taken[0], 1) &&
              (element_at(taken[2], DIMS(1, 2)) == 2) != mo_checker_get_enabled());
    mo_buffer_t scratch_space, cut;
    OK(mo_workspace_acquire(&scratch_space, NULL, 64));
    mo_buffer_release(&scratch_space);
    OK(mo_workspace_acquire(&scratch_space, device, 64));
    OK(mo_memory_set_data_handle(taken[1], &scratch_space, 0));
    OK(mo_reorder(taken[1], taken[0], NULL, NULL));
    ck_assert(holds_only(taken[1], 1));
    void *entries[2];
    const mo_status_t status =
        mo_contiguous_create(&cut, device, (ptrdiff_t[]){1, 1}, 2, entries, 0);
    ck_assert_int_eq(status, info_of(device).handles == MO_HANDLE_OPAQUE ? MO_UNSUPPORTED : MO_OK);
    mo_buffer_release(&cut);
    release_all(taken, 3);
    mo_workspace_trim(0);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
    mo_desc_release(full);
    mo_desc_release(padded);
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}

static void work_on_shared_stream(int index, void *stream) {
    for (int i = 0; i < 20; i++) {
        mo_memory_t *there = create_on(mo_stream_device(stream), "f32:5x3:aB4b", 0),
                    *here = create("f32:5x3");
        OK(mo_memory_fill(there, index, stream));
        OK(mo_reorder(here, there, NULL, stream));
        RELEASE(there);
        OK(i % 2 ? mo_stream_wait(stream) : mo_device_sync(mo_stream_device(stream)));
        EXPECT(holds_only(here, index), "thread %d", index);
        RELEASE(here);
    }
}

TEST_EACH_DEVICE(threads_share_a_device_and_a_stream) {
    mo_stream_t *stream = new_stream(test_device(_i));
    run_threads(4, work_on_shared_stream, stream);
    mo_stream_release(stream);
    ck_assert_uint_eq(mo_device_live_bytes(test_device(_i)), 0);
}
