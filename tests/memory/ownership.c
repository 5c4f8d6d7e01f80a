/* Who owns a buffer, through create, wrap, rebinding, detach and resize. */
#include "support/fixtures.h"

TEST(created_buffers_are_owned_aligned_and_counted) {
    for (int count = 1; count < 3000000; count = count * 3 + 1) {
        char text[32];
        snprintf(text, sizeof text, "u16:%d", count);
        mo_memory_t *memory = create_on(NULL, text, MO_ZERO_DATA);
        size_t capacity = mo_memory_capacity(memory), size = (size_t)count * 2;
        ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
        ck_assert_uint_eq((uintptr_t)mo_memory_get_data_handle(memory) % 64, 0);
        ck_assert_uint_eq(capacity, (size + 63) / 64 * 64);
        ck_assert_uint_eq(count_bytes(mo_memory_get_data_handle(memory), size, 0), size);
        ck_assert_uint_eq(mo_device_live_bytes(NULL), capacity);
        mo_memory_release(memory);
        ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
        ck_assert_uint_eq(mo_device_peak_bytes(NULL), capacity);
    }
    mo_device_reset_peak(NULL);
    ck_assert_uint_eq(mo_device_peak_bytes(NULL), 0);
}

TEST(an_empty_tensor_owns_a_null_handle) {
    mo_memory_t *memory = create_on(NULL, "f32:0x3", MO_ZERO_DATA);
    ck_assert_ptr_null(mo_memory_get_data_handle(memory));
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    OK(mo_memory_zero_pad(memory, NULL));
    OK(mo_memory_set_data_handle(memory, BORROWED(NULL, 0), 0));
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_BORROWED);
    mo_memory_release(memory);
}

TEST(setting_its_own_handle_keeps_the_buffer_owned) {
    mo_memory_t *memory = create("f32:4");
    float *values = mo_memory_get_data_handle(memory);
    OK(mo_memory_set_data_handle(memory, BORROWED(values, 16), 0));
    values[3] = 1;
    OK(mo_memory_set_data_handle(memory, BORROWED(values + 12, 1000), MO_READ_ONLY));
    ck_assert_uint_eq(mo_memory_capacity(memory), 16);
    ck_assert(mo_memory_is_read_only(memory));
    FAILS(MO_INVALID_ARGUMENT, "holds 12 bytes",
          mo_memory_set_data_handle(memory, BORROWED(values + 13, 16), 0));
    OK(mo_memory_set_data_handle(memory, BORROWED(values, 16), 0));
    ck_assert(!mo_memory_is_read_only(memory));
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 64);
    mo_memory_release(memory);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}

TEST(a_refused_buffer_stays_the_callers) {
    int releases = 0;
    mo_memory_t *memory = create("f32:1x3x2x2:nChw16c"), *other = memory;
    void *old = mo_memory_get_data_handle(memory);
    mo_buffer_t small = counted_buffer(255, &releases), odd = counted_buffer(258, &releases);
    FAILS(MO_INVALID_ARGUMENT, "buffer holds 255 bytes, f32:1x3x2x2:aBcd16b needs 256",
          mo_memory_set_data_handle(memory, &small, 0));
    FAILS(MO_INVALID_ARGUMENT, "needs 256", try_wrap(&other, "f32:64", &small, 0));
    ck_assert_ptr_null(other);
    FAILS(MO_INVALID_ARGUMENT, "not aligned to the 4 bytes",
          mo_memory_set_data_handle(memory, BORROWED((char *)odd.handle + 2, 256), 0));
    FAILS(MO_INVALID_ARGUMENT, "handle is NULL",
          mo_memory_set_data_handle(memory, BORROWED(NULL, 256), 0));
    FAILS(MO_DIRTY_PADDING, "dirty", mo_memory_set_data_handle(memory, &odd, MO_VERIFY_PADDING));
    FAILS(MO_INVALID_ARGUMENT, "flags 0x4000", mo_memory_set_data_handle(memory, &odd, 0x4000));
    FAILS(MO_INVALID_ARGUMENT, "exclude",
          mo_memory_set_data_handle(memory, &odd, MO_TRUST_PADDING | MO_VERIFY_PADDING));
    FAILS(MO_NOT_WRITABLE, "read-only",
          mo_memory_set_data_handle(memory, &odd, MO_READ_ONLY | MO_ZERO_DATA));
    ck_assert_int_eq(releases, 0);
    ck_assert_uint_eq(count_bytes(odd.handle, 258, 0xFF), 258);
    ck_assert_ptr_eq(mo_memory_get_data_handle(memory), old);
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    mo_buffer_release(&small);
    mo_buffer_release(&odd);
    mo_memory_release(memory);
}

TEST(ownership_follows_each_swap) {
    int releases = 0;
    float stack[2][4];
    mo_memory_t *memory = NULL;
    OK(try_wrap(&memory, "f32:4", NULL, 0));
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_NONE);
    FAILS(MO_INVALID_ARGUMENT, "no buffer", mo_memory_zero_pad(memory, NULL));
    for (int i = 0; i < 2; i++) {
        OK(mo_memory_set_data_handle(memory, BORROWED(stack[i], 16), 0));
        ck_assert_ptr_eq(mo_memory_get_data_handle(memory), stack[i]);
        ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_BORROWED);
    }
    for (int i = 0; i < 2; i++) {
        mo_buffer_t buffer = counted_buffer(16, &releases);
        OK(mo_memory_set_data_handle(memory, &buffer, 0));
        ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_ADOPTED);
        ck_assert_int_eq(releases, i);
    }
    OK(mo_memory_allocate(memory, 0));
    ck_assert_int_eq(releases, 2);
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    OK(mo_memory_set_data_handle(memory, NULL, 0));
    ck_assert_ptr_null(mo_memory_get_data_handle(memory));
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
    mo_memory_release(memory);
}

TEST(adopting_its_own_buffer_again_is_refused) {
    int releases = 0;
    mo_buffer_t buffer = counted_buffer(32, &releases), inside = buffer;
    mo_memory_t *memory = NULL;
    OK(try_wrap(&memory, "f32:4", &buffer, MO_READ_ONLY));
    FAILS(MO_INVALID_ARGUMENT, "twice", mo_memory_set_data_handle(memory, &buffer, 0));
    inside.handle = (char *)buffer.handle + 16;
    FAILS(MO_INVALID_ARGUMENT, "twice", mo_memory_set_data_handle(memory, &inside, 0));
    OK(mo_memory_set_data_handle(memory, BORROWED(inside.handle, 16), 0));
    ck_assert(mo_memory_is_read_only(memory));
    ck_assert_int_eq(releases, 0);
    mo_memory_release(memory);
    ck_assert_int_eq(releases, 1);
}

TEST(adopting_the_borrowed_buffer_covers_existing_views) {
    int releases = 0;
    mo_buffer_t buffer = counted_buffer(16, &releases);
    mo_memory_t *memory = borrow("f32:4", buffer.handle, 0), *view = NULL;
    OK(mo_memory_slice(&view, memory, DIMS(1), DIMS(2)));
    OK(mo_memory_set_data_handle(memory, BORROWED(buffer.handle, 16), 0));
    OK(mo_memory_set_data_handle(memory, &buffer, 0));
    ck_assert_int_eq(mo_memory_ownership(view), MO_OWNERSHIP_ADOPTED);
    mo_memory_release(memory);
    ck_assert_int_eq(releases, 0);
    mo_memory_release(view);
    ck_assert_int_eq(releases, 1);
}

TEST_EACH(a_slice_outlives_its_parents_release_or_rebinding, 2) {
    float other[4] = {0};
    mo_memory_t *parent = create("f32:4"), *view = NULL;
    memcpy(mo_memory_get_data_handle(parent), (float[]){1, 2, 3, 4}, 16);
    OK(mo_memory_slice(&view, parent, DIMS(2), DIMS(2)));
    ck_assert(mo_memory_is_shared(parent) && mo_memory_is_shared(view));
    if (_i)
        OK(mo_memory_set_data_handle(mo_memory_retain(parent), BORROWED(other, 16), 0));
    mo_memory_release(parent);
    ck_assert(!mo_memory_is_shared(view));
    SAME_BYTES(mo_memory_get_data_handle(view), ((float[]){3, 4}), 8);
    mo_memory_release(view);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
    if (_i)
        mo_memory_release(parent);
}

TEST(a_detached_buffer_can_go_to_another_object) {
    mo_memory_t *first = create("f32:4"), *second = NULL;
    memcpy(mo_memory_get_data_handle(first), (float[]){1, 2, 3, 4}, 16);
    mo_buffer_t buffer;
    OK(mo_memory_detach(first, &buffer));
    ck_assert_int_eq(mo_memory_ownership(first), MO_OWNERSHIP_NONE);
    mo_memory_release(first);
    OK(try_wrap(&second, "f32:4", &buffer, 0));
    SAME_BYTES(mo_memory_get_data_handle(second), ((float[]){1, 2, 3, 4}), 16);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 64);
    mo_memory_release(second);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}

TEST(detach_gives_back_what_came_in) {
    int releases = 0;
    mo_buffer_t buffer = counted_buffer(16, &releases), out;
    mo_memory_t *memory = borrow("f32:4", buffer.handle, 0), *view = NULL;
    OK(mo_memory_detach(memory, &out));
    ck_assert(out.handle == buffer.handle && !out.release);
    FAILS(MO_INVALID_ARGUMENT, "no buffer", mo_memory_detach(memory, &out));
    OK(mo_memory_set_data_handle(memory, &buffer, 0));
    OK(mo_memory_detach(memory, &out));
    SAME_BYTES(&out, &buffer, sizeof out);

    OK(mo_memory_set_data_handle(memory, &buffer, 0));
    OK(mo_memory_slice(&view, memory, DIMS(1), DIMS(2)));
    FAILS(MO_IN_USE, "also holds", mo_memory_detach(memory, &out));
    ck_assert_ptr_eq(mo_memory_get_data_handle(memory), buffer.handle);
    mo_memory_release(memory);
    OK(mo_memory_detach(view, &out));
    mo_memory_release(view);
    ck_assert(out.handle == (float *)buffer.handle + 1 && out.capacity == 12 && releases == 0);
    mo_buffer_release(&out);
    ck_assert_int_eq(releases, 1);
}

static void resize(mo_memory_t *memory, const char *text) {
    mo_desc_t *desc = parse(text);
    OK(mo_memory_resize(memory, desc, 0));
    ck_assert(mo_desc_equal(mo_memory_desc(memory), desc));
    ck_assert_uint_ge(mo_memory_capacity(memory), mo_desc_size(desc));
    OK(mo_memory_verify_padding(memory, NULL));
    mo_desc_release(desc);
}

TEST(resize_keeps_only_a_buffer_that_serves) {
    mo_memory_t *memory = create("f32:64"), *view = NULL;
    void *first = memset(mo_memory_get_data_handle(memory), 0xFF, 256);
    resize(memory, "f32:1x3x2x2:nChw8c");
    resize(memory, "f32:1x3x2x2:nChw16c");
    ck_assert_ptr_eq(mo_memory_get_data_handle(memory), first);
    OK(mo_memory_permute(&view, memory, (int[]){0, 1, 3, 2}));
    resize(memory, "f32:4");
    ck_assert_ptr_ne(mo_memory_get_data_handle(memory), first);
    mo_memory_release(view);
    OK(mo_memory_set_data_handle(memory, NULL, 0));
    resize(memory, "f32:1000");
    mo_memory_release(memory);

    _Alignas(8) uint8_t stack[32];
    memory = borrow("u8:16", stack, 0);
    resize(memory, "f32:4");
    ck_assert_ptr_eq(mo_memory_get_data_handle(memory), stack);
    resize(memory, "f32:5");
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    mo_memory_release(memory);
    for (int read_only = 0; read_only < 2; read_only++) {
        memory = borrow("u8:16", stack + !read_only, read_only ? MO_READ_ONLY : 0);
        resize(memory, "f32:2");
        ck_assert(mo_memory_ownership(memory) == MO_OWNERSHIP_OWNED &&
                  !mo_memory_is_read_only(memory));
        mo_memory_release(memory);
    }
}

TEST(alignment_is_reported_as_it_is) {
    _Alignas(64) uint8_t bytes[128];
    for (size_t offset = 4; offset < 64; offset *= 2) {
        mo_memory_t *memory = borrow("c64:2", bytes + offset, 0);
        ck_assert_uint_eq(mo_memory_alignment(memory), offset);
        mo_memory_release(memory);
    }
}

static void call_back_in(void *handle, void *calls) {
    ++*(int *)calls;
    mo_memory_release(create("f32:8"));
    mo_memory_release(handle);
}

static void release_on_thread(int index, void *memory) {
    (void)index;
    mo_memory_release(memory);
}

TEST_EACH(a_release_callback_may_use_the_library_on_another_thread, 2) {
    mo_tracking_set_enabled(_i);
    int calls = 0;
    mo_memory_t *memory = NULL;
    OK(try_wrap(&memory, "f32:0", &(mo_buffer_t){create("f32:4"), 0, call_back_in, &calls}, 0));
    run_threads(1, release_on_thread, memory);
    ck_assert_int_eq(calls, 1);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}

static void share_and_drop(int index, void *memory) {
    for (int round = 0; round < 2000; round++) {
        mo_memory_t *view = NULL;
        OK(mo_memory_slice(&view, mo_memory_retain(memory), DIMS(index), DIMS(1)));
        *(float *)mo_memory_get_data_handle(view) = 1;
        mo_memory_release(memory);
        mo_memory_release(view);
    }
    mo_memory_release(memory);
}

TEST_EACH(threads_share_an_object_and_it_is_released_once, 2) {
    mo_tracking_set_enabled(_i);
    int releases = 0;
    mo_buffer_t buffer = counted_buffer(16, &releases);
    mo_memory_t *memory = NULL;
    OK(try_wrap(&memory, "f32:4", &buffer, 0));
    for (int i = 1; i < 4; i++)
        mo_memory_retain(memory);
    run_threads(4, share_and_drop, memory);
    ck_assert_int_eq(releases, 1);
}
