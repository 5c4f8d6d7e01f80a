/* Workspaces and contiguous buffers. */
#include "support/fixtures.h"

#include <sys/wait.h>
#include <unistd.h>

static mo_buffer_t take(size_t size) {
    mo_buffer_t buffer;
    OK(mo_workspace_acquire(&buffer, NULL, size));
    EXPECT((uintptr_t)buffer.handle % 64 == 0 && buffer.capacity >= size, "for %zu", size);
    return buffer;
}

static void take_and_return(size_t size) {
    mo_buffer_t buffer = take(size);
    mo_buffer_release(&buffer);
}

TEST(workspace_is_reused_in_any_order) {
    mo_buffer_t small = take(1), large = take(5000), none = take(0);
    const void *first = small.handle, *second = large.handle;
    ck_assert_ptr_null(none.handle);
    mo_buffer_release(&small);
    mo_buffer_release(&large);
    mo_buffer_release(&large);
    small = take(60);
    large = take(4900);
    ck_assert(small.handle == first && large.handle == second);
    mo_buffer_release(&large);
    mo_buffer_release(&small);
    FAILS(MO_OVERFLOW, "address", mo_workspace_acquire(&none, NULL, SIZE_MAX));
    ck_assert_uint_eq(mo_workspace_idle_bytes(), 64 + 5120);
}

TEST(the_workspace_cache_is_bounded) {
    enum { LIMIT = 900 << 10 };
    mo_workspace_set_limit(LIMIT);
    ck_assert_uint_eq(mo_workspace_get_limit(), LIMIT);
    for (size_t k = 1; k <= 256; k++) {
        take_and_return(k * 4096);
        ck_assert_uint_le(mo_device_live_bytes(NULL), LIMIT);
    }
    ck_assert_uint_gt(mo_workspace_idle_bytes(), 0);
    mo_workspace_trim(0);
    ck_assert_uint_eq(mo_workspace_idle_bytes() + mo_device_live_bytes(NULL), 0);
}

static void take_and_end(int index, void *out) {
    (void)index;
    take_and_return(100);
    *(mo_buffer_t *)out = take(4096);
    memset(((mo_buffer_t *)out)->handle, 0x5A, 4096);
}

TEST(workspace_outlives_its_thread) {
    mo_workspace_set_limit(1 << 20);
    for (int i = 0; i < scaled_down(10000); i++) {
        mo_buffer_t buffer;
        run_threads(1, take_and_end, &buffer);
        EXPECT(count_bytes(buffer.handle, 4096, 0x5A) == 4096, "turn %d", i);
        mo_buffer_release(&buffer);
        EXPECT(mo_device_live_bytes(NULL) <= 1 << 20, "turn %d", i);
    }
    mo_workspace_trim(0);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}

TEST(workspace_survives_a_fork) {
    mo_buffer_t held = take(4096);
    const void *handle = held.handle;
    const pid_t child = fork();
    mo_buffer_release(&held);
    held = take(4096);
    if (child == 0)
        _exit(held.handle != handle);
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0 && held.handle == handle);
    mo_buffer_release(&held);
}

TEST(contiguous_entries_lie_end_to_end) {
    const ptrdiff_t sizes[] = {1, -1, 32, -1, 64, 2, 3},
                    expected[] = {0, -1, 64, -1, 128, 192, 256};
    ptrdiff_t offsets[7];
    void *entries[7];
    size_t total = 0;
    mo_buffer_t buffer;
    OK(mo_contiguous_size(&total, sizes, 7, offsets));
    SAME_BYTES(offsets, expected, sizeof offsets);
    OK(mo_contiguous_create(&buffer, NULL, sizes, 7, entries, MO_MARK_INITIALIZED));
    ck_assert(total == 320 && buffer.capacity == 320 && (uintptr_t)buffer.handle % 64 == 0);
    for (int i = 0; i < 7; i++)
        ck_assert_ptr_eq(entries[i], sizes[i] < 0 ? NULL : (char *)buffer.handle + expected[i]);
    mo_buffer_release(&buffer);
    OK(mo_contiguous_create(&buffer, NULL, NULL, 0, NULL, 0));
    OK(mo_contiguous_create(&buffer, NULL, (ptrdiff_t[]){-1, 0}, 2, entries, 0));
    ck_assert(!buffer.handle && !entries[0] && !entries[1] && !mo_device_live_bytes(NULL));
}

TEST(bad_contiguous_sizes_hand_out_nothing) {
    mo_buffer_t buffer;
    void *entries[] = {&buffer, &buffer, &buffer};
    const ptrdiff_t huge[] = {SIZE_MAX / 2, SIZE_MAX / 2, 64};
    FAILS(MO_OVERFLOW, "size 0", mo_contiguous_create(&buffer, NULL, huge, 3, entries, 0));
    ck_assert(!buffer.handle && !entries[0] && !entries[1] && !entries[2]);
    FAILS(MO_INVALID_ARGUMENT, "size 0 is -2",
          mo_contiguous_create(&buffer, NULL, (ptrdiff_t[]){-2}, 1, entries, 0));
}
