/* The checker's edges. Each plain mistake is a program in scripts/mistakes.c. */
#include "support/devices.h"
#include "support/random.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int reports;
static mo_mistake_t last_mistake;
static char last_report[4096];

static void note(mo_mistake_t mistake, const char *text, void *count) {
    ++*(atomic_int *)count;
    last_mistake = mistake;
    snprintf(last_report, sizeof last_report, "%s", text);
}

static void start_checking(void) {
    mo_checker_set_enabled(true);
    mo_checker_set_callback(note, &reports);
}

#define REPORTED(mistake, text)                                                                    \
    EXPECT(atomic_exchange(&reports, 0) == 1 && last_mistake == (mistake) &&                       \
               strstr(last_report, text),                                                          \
           "got: %s", last_report)

static float *floats_of(const mo_memory_t *memory) {
    return mo_memory_get_data_handle(memory);
}

TEST(dirt_is_reported_once_and_fails_reads_until_it_is_mended) {
    start_checking();
    mo_memory_t *memory = create_on(NULL, "f32:2x5:aB8b", MO_ZERO_DATA), *row = NULL, *copy = NULL;
    OK(mo_memory_slice(&row, memory, DIMS(1, 0), DIMS(1, 5)));
    for (int turn = 0; turn < 2; turn++) {
        floats_of(memory)[15] = 1;
        FAILS(MO_DIRTY_PADDING, "index (0,7)", mo_memory_clone(&copy, row, NULL, NULL));
        FAILS(MO_DIRTY_PADDING, "index (1,7)",
              mo_memory_get_element(memory, DIMS(0, 0), MO_F32, &(float){0}));
        REPORTED(MO_MISTAKE_DIRTY_PADDING, "index (0,7)");
        OK(mo_memory_zero_pad(memory, NULL));
        OK(mo_memory_check(memory, NULL));
    }
    OK(mo_memory_clone(&copy, memory, NULL, NULL));
    floats_of(copy)[5] = 1;
    mo_backend_fail(MO_OK, "an earlier failure");
    RELEASE(memory, row, copy);
    REPORTED(MO_MISTAKE_DIRTY_PADDING, "index (0,5)");
    ck_assert_str_eq(mo_last_error(), "an earlier failure");
}

TEST(each_new_dirt_is_reported_and_no_old_one) {
    start_checking();
    mo_memory_t *memory = create("f32:2x5:aB8b"), *rows[2], *items[2];
    for (int i = 0; i < 2; i++) {
        OK(mo_memory_slice(&rows[i], memory, DIMS(i, 0), DIMS(1, 5)));
        floats_of(rows[i])[7] = 1;
    }
    for (int turn = 0; turn < 6; turn++)
        FAILS(MO_DIRTY_PADDING, "index (0,7)", mo_memory_check(rows[turn % 2], NULL));
    OK(mo_memory_zero_pad(rows[1], NULL));
    floats_of(rows[1])[7] = 1;
    FAILS(MO_DIRTY_PADDING, "index (0,7)", mo_memory_check(rows[1], NULL));
    ck_assert_int_eq(atomic_exchange(&reports, 0), 3);
    const mo_desc_t *desc = mo_memory_desc(memory);
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL, *inner = NULL;
    OK(mo_arena_plan_create(&plan, (mo_arena_item_t[]){{0, 1, desc, 0, 0}, {1, 2, desc, 0, 0}}, 2,
                            NULL));
    OK(mo_arena_create(&arena, plan, NULL));
    for (size_t i = 0; i < 2; i++) {
        OK(mo_arena_acquire(&items[0], arena, i, NULL, 0));
        floats_of(items[0])[7] = 1;
        RELEASE(items[0]);
        REPORTED(MO_MISTAKE_DIRTY_PADDING, "index (0,7)");
    }
    OK(mo_arena_acquire(&items[0], arena, 0, NULL, 0));
    OK(mo_arena_wrap(&inner, plan, NULL, BORROWED(floats_of(items[0]), 64)));
    OK(mo_arena_acquire(&items[1], inner, 1, NULL, 0));
    OK(mo_memory_check(items[0], NULL));
    OK(mo_memory_zero_pad(memory, NULL));
    RELEASE(items[1], items[0], rows[0], rows[1], memory);
    mo_arena_release(inner);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
}

static mo_status_t change_large(mo_memory_t *memory, int how) {
    return how == 0   ? mo_memory_set_dims(memory, DIMS(9000, 5), 0, NULL)
           : how == 1 ? mo_memory_reserve(memory, DIMS(9000, 5), NULL)
           : how == 2 ? mo_memory_make_writable(memory, NULL)
           : how == 3 ? mo_memory_allocate(memory, 0)
           : how == 4 ? mo_memory_resize(memory, mo_memory_desc(memory), 0)
           : how == 5 ? mo_memory_set_data_handle(memory, NULL, 0)
                      : mo_memory_detach(memory, &(mo_buffer_t){0});
}

/* Reading one element uses up the look that partial reads get now and then. */
TEST_EACH(a_large_buffer_is_looked_at_before_it_is_replaced, 2 * 7) {
    static float bytes[8000][8];
    start_checking();
    mo_memory_t *memory = borrow("f32:8000x5:aB8b", memset(bytes, 0, sizeof bytes),
                                 _i % 2 ? 0 : MO_READ_ONLY),
                *view = NULL;
    OK(mo_memory_slice(&view, memory, DIMS(0, 0), DIMS(1, 5))); /* so that a write must copy */
    ck_assert(element_at(memory, DIMS(0, 0)) == 0);
    bytes[4000][_i % 2 ? 7 : 0] = 1;
    FAILS(_i % 2 ? MO_DIRTY_PADDING : MO_CORRUPTED, "f32:8000x5", change_large(memory, _i / 2));
    REPORTED(_i % 2 ? MO_MISTAKE_DIRTY_PADDING : MO_MISTAKE_READ_ONLY_CHANGED, "f32:8000x5");
    RELEASE(view, memory);
}

TEST_EACH(dirt_is_found_before_a_change_in_place_hides_it, 3) {
    static const int64_t changes[][2] = {{8000, 8}, {8000, 2}, {100, 5}};
    start_checking();
    mo_memory_t *memory = create_on(NULL, "f32:8000x5:aB8b", MO_ZERO_DATA);
    ck_assert(element_at(memory, DIMS(0, 0)) == 0);
    floats_of(memory)[4000 * 8 + 7] = 1;
    FAILS(MO_DIRTY_PADDING, "index (4000,7)", mo_memory_set_dims(memory, changes[_i], 0, NULL));
    REPORTED(MO_MISTAKE_DIRTY_PADDING, "index (4000,7)");
    OK(mo_memory_zero_pad(memory, NULL));
    OK(mo_memory_set_dims(memory, changes[_i], 0, NULL));
    RELEASE(memory);
}

TEST(binding_again_tells_views_that_the_bytes_were_rewritten) {
    start_checking();
    float bytes[4] = {0};
    mo_memory_t *memory = borrow("f32:4", bytes, MO_READ_ONLY), *view = NULL;
    OK(mo_memory_reshape(&view, memory, 2, DIMS(2, 2)));
    bytes[0] = 1;
    OK(mo_memory_set_data_handle(memory, BORROWED(bytes, sizeof bytes), MO_READ_ONLY));
    OK(mo_memory_check(view, NULL));
    bytes[0] = 2;
    RELEASE(view, memory);
    REPORTED(MO_MISTAKE_READ_ONLY_CHANGED, "f32:2x2");
}

TEST(what_is_allowed_is_not_reported) {
    start_checking();
    float bytes[16] = {[7] = 1};
    RELEASE(borrow("f32:5:A8a", bytes, MO_TRUST_PADDING),
            create_on(NULL, "f32:5:A8a", MO_TRUST_PADDING));
    mo_memory_t *lent = borrow("f32:5:A8a", bytes, 0), *view = NULL;
    bytes[7] = 1;
    OK(mo_memory_set_data_handle(lent, BORROWED(bytes, sizeof bytes), 0));
    OK(mo_memory_view(&view, lent, mo_memory_desc(lent), 0, MO_READ_ONLY));
    OK(mo_memory_fill(lent, 2, NULL));
    OK(mo_memory_check(view, NULL));
    mo_memory_t *gaps = borrow("f32:4:strides=2", bytes + 8, MO_READ_ONLY),
                *owned = create("f32:3");
    bytes[9] = 3;
    floats_of(owned)[15] = 1;
    OK(mo_memory_check(gaps, NULL));
    void *pages = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mo_memory_t *orphan = borrow("f32:1000x5:aB8b", pages, 0);
    munmap(pages, 1 << 16);
    RELEASE(orphan, lent, view, gaps, owned);
    ck_assert_int_eq(reports, 0);
}

TEST(any_changed_bit_of_read_only_data_is_found) {
    static const char *const texts[] = {"u8:77", "u4:3x5:strides=7,1", "f32:3x9:strides=-10,1",
                                        "f16:3x5:aB4b"};
    start_checking();
    random_t random = {91};
    for (int trial = 0; trial < 400; trial++) {
        _Alignas(8) uint8_t bytes[128] = {0};
        mo_memory_t *writer = borrow(texts[trial % 4], bytes, 0),
                    *reader = borrow(texts[trial % 4], bytes, MO_READ_ONLY), *view = NULL;
        const mo_desc_t *desc = mo_memory_desc(reader);
        const int64_t *dims = mo_desc_dims(desc);
        OK(mo_memory_view(&view, reader, desc, 0, 0));
        OK(mo_memory_set_element(writer,
                                 DIMS(random_in(&random, 0, (int)dims[0] - 1),
                                      trial % 4 ? random_in(&random, 0, (int)dims[1] - 1) : 0),
                                 MO_S32, &(int32_t){1 << random_in(&random, 0, 3)}));
        FAILS(MO_CORRUPTED, "its bytes have changed", mo_memory_check(view, NULL));
        RELEASE(writer, reader, view);
        REPORTED(MO_MISTAKE_READ_ONLY_CHANGED, texts[trial % 4]);
    }
}

TEST_UNLESS(a_pools_buffer_has_a_guard_too, 1, skip_unless_native) {
    start_checking();
    mo_pool_t *pool = NULL;
    OK(mo_pool_create(&pool, NULL, 1 << 20));
    mo_memory_t *memory = acquire(pool, "f32:1024");
    floats_of(memory)[1024] = 0;
    RELEASE(memory, acquire(pool, "f32:1024"));
    REPORTED(MO_MISTAKE_OVERRUN, "byte 4096 of 4096");
    mo_pool_release(pool);
}

TEST(a_released_object_answers_every_query_and_keeps_no_buffer) {
    start_checking();
    mo_memory_t *memory = create("f32:1000"), *view = NULL;
    char label[1000];
    snprintf(label, sizeof label, "\033[2J\"\xC2\x9B\xFF\xC3\xA9%900d", 1);
    OK(mo_memory_set_label(memory, label));
    mo_memory_release(memory);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
    for (int i = 0; i < 10000; i++)
        RELEASE(create("u8:1"));
    ck_assert(!mo_memory_get_data_handle(mo_memory_retain(memory)) &&
              mo_desc_size(mo_memory_desc(memory)) == 4000);
    FAILS(MO_INVALID_ARGUMENT, "after its last release",
          mo_memory_reshape(&view, memory, 1, DIMS(1000)));
    FAILS(MO_INVALID_ARGUMENT, "after its last release", mo_memory_allocate(memory, 0));
    REPORTED(MO_MISTAKE_ALREADY_RELEASED, "memobj: \"\\x1b[2J\\x22\\xc2\\x9b\\xff\xC3\xA9   ");
}

/* The model is who last acquired each byte. */
TEST(an_item_is_stale_exactly_when_another_took_its_bytes) {
    enum { ITEMS = 12 };
    start_checking();
    random_t random = {92};
    mo_arena_item_t items[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        items[i] = (mo_arena_item_t){i, i + random_in(&random, 1, 4), NULL,
                                     (uint64_t)random_in(&random, 1, 9), 1};
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL;
    OK(mo_arena_plan_create(&plan, items, ITEMS, NULL));
    OK(mo_arena_create(&arena, plan, NULL));
    const uint64_t *at = mo_arena_plan_offsets(plan);
    mo_memory_t *views[ITEMS] = {0};
    bool stale[ITEMS] = {0};
    for (int turn = 0; turn < 300; turn++) {
        const int i = random_in(&random, 0, ITEMS - 1);
        mo_memory_t *item = NULL, *old = views[i];
        OK(mo_arena_acquire(&item, arena, (size_t)i, NULL, 0));
        OK(mo_memory_permute(&views[i], item, (int[]){0}));
        ck_assert(!old || (mo_memory_check(old, NULL) != MO_OK) == stale[i]);
        RELEASE(item, old);
        for (int j = 0; j < ITEMS; j++) {
            stale[j] = j != i && (stale[j] ||
                                  (at[i] < at[j] + items[j].size && at[j] < at[i] + items[i].size));
            EXPECT(!views[j] || (mo_memory_fill(views[j], 1, NULL) != MO_OK) == stale[j], "turn %d",
                   turn);
        }
    }
    release_all(views, ITEMS);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
    ck_assert(reports > 100 && last_mistake == MO_MISTAKE_STALE_ARENA_ITEM);
}

TEST(a_devices_padding_is_checked_and_its_queued_work_named) {
    start_checking();
    mo_device_t *device = standin_device(0);
    mo_memory_t *memory = create_on(device, "f32:5:A8a", 0), *all = borrow_from(memory, "f32:8", 0);
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    OK(mo_memory_set_label(memory, "there"));
    OK(mo_memory_fill(memory, 1, stream));
    FAILS(MO_IN_USE, ": queued work on \"there\" f32:5:A8a, queued at ",
          mo_memory_detach(memory, &(mo_buffer_t){0}));
    OK(mo_memory_fill(all, 1, stream));
    mo_stream_release(stream);
    RELEASE(all, memory);
    REPORTED(MO_MISTAKE_DIRTY_PADDING, "index (5)");
}

TEST(holders_that_do_not_fit_the_message_are_counted) {
    start_checking();
    mo_memory_t *memory = create("f32:4"), *views[100];
    for (int i = 0; i < COUNT(views); i++)
        OK(mo_memory_permute(&views[i], memory, (int[]){0}));
    FAILS(MO_IN_USE, " that are not named here", mo_memory_detach(memory, &(mo_buffer_t){0}));
    release_all(views, COUNT(views));
    RELEASE(memory);
}

static void share_and_read(int index, void *shared) {
    for (int round = 0; round < scaled_down(3000); round++) {
        mo_memory_t *view = NULL;
        struct DLManagedTensorVersioned *tensor = NULL;
        OK(mo_memory_permute(&view, shared, (int[]){0}));
        OK(mo_memory_set_label(view, index ? "other" : "first"));
        OK(mo_memory_check(shared, NULL));
        OK(mo_memory_to_dlpack(&tensor, view, MO_EXPORT_PHYSICAL));
        FAILS(MO_IN_USE, "the object", mo_memory_detach(view, &(mo_buffer_t){0}));
        mo_memory_release(view);
        mo_dlpack_release(tensor);
    }
}

TEST(threads_share_a_checked_and_traced_object) {
    start_checking();
    char path[32];
    snprintf(path, sizeof path, "trace-%ld.json", (long)getpid());
    OK(mo_trace_start(path));
    FAILS(MO_IN_USE, "already", mo_trace_start("other.json"));
    mo_memory_t *shared = create("f32:5:A8a");
    run_threads(3, share_and_read, shared);
    RELEASE(shared);
    OK(mo_trace_stop());
    ck_assert(remove(path) == 0 && reports == 0);
}

TEST(a_trace_that_cannot_be_written_says_so) {
    FAILS(MO_IO_ERROR, "cannot create /absent/t.json", mo_trace_start("/absent/t.json"));
    OK(mo_trace_start("/dev/full"));
    RELEASE(create("f32:4"));
    FAILS(MO_IO_ERROR, "cut short: No space", mo_trace_stop());
    OK(mo_trace_stop());
}

TEST_UNLESS(a_write_before_a_buffer_is_reported, 2, skip_unless_native) {
    start_checking();
    mo_pool_t *pool = NULL;
    OK(mo_pool_create(&pool, NULL, 0));
    mo_memory_t *memory = _i ? acquire(pool, "f32:16") : create("f32:16");
    ck_assert_uint_ge(mo_memory_alignment(memory), 64);
    floats_of(memory)[-1] = 1;
    FAILS(MO_CORRUPTED, "before the start of its buffer, at byte -4",
          mo_memory_check(memory, NULL));
    RELEASE(memory);
    REPORTED(MO_MISTAKE_UNDERRUN, "at byte -4");
    mo_pool_release(pool);
}

TEST_EACH_DEVICE(new_data_reads_as_nan) {
    static const char *const texts[] = {"f32:2x32:aB5b", "bf16:2x32:pad=1+1,0+0",
                                        "f8_e4m3fnuz:2x32", "f8_e5m2:2x32", "q4_0:2x32"};
    start_checking();
    mo_pool_t *pool = NULL;
    OK(mo_pool_create(&pool, test_device(_i), 1 << 20));
    for (int i = 0; i < COUNT(texts); i++) {
        mo_memory_t *memory = acquire(pool, texts[i]),
                    *grown = create_on(test_device(_i), texts[i], MO_ZERO_DATA);
        OK(mo_memory_fill(memory, 0, NULL));
        RELEASE(memory);
        memory = acquire(pool, texts[i]);
        OK(mo_memory_set_dims(grown, DIMS(9, 32), 0, NULL));
        ck_assert_double_nan(element_at(memory, DIMS(1, 31)));
        ck_assert_double_nan(element_at(grown, DIMS(8, 31)));
        OK(mo_memory_fill(grown, 0, NULL));
        OK(mo_memory_set_dims(grown, DIMS(10, 32), 0, NULL));
        ck_assert_double_nan(element_at(grown, DIMS(9, 31)));
        ck_assert(element_at(grown, DIMS(8, 31)) == 0);
        OK(mo_memory_verify_padding(memory, NULL));
        RELEASE(memory, grown);
    }
    mo_pool_release(pool);
    mo_buffer_t workspace;
    OK(mo_workspace_acquire(&workspace, NULL, 64));
    ck_assert(count_bytes(workspace.handle, 64, 0xFF) == 64 && reports == 0);
    mo_buffer_release(&workspace);
}

/* Items 0 and 1 lie side by side, and item 2 later takes the bytes of both. */
TEST_EACH(an_arena_item_loses_its_data_when_another_has_had_its_bytes, 2) {
    const bool is_strict = _i;
    start_checking();
    mo_checker_set_strict(is_strict);
    mo_desc_t *half = parse("f32:16"), *whole = parse("f32:32");
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL;
    mo_memory_t *items[3] = {NULL}, *again = NULL;
    OK(mo_arena_plan_create(
        &plan, (mo_arena_item_t[]){{0, 1, half, 0, 0}, {0, 1, half, 0, 0}, {1, 2, whole, 0, 0}}, 3,
        NULL));
    OK(mo_arena_create(&arena, plan, NULL));
    for (size_t held = 0; held < 2; held++) {
        for (size_t i = 0; i < 2; i++) {
            OK(mo_arena_acquire(&items[i], arena, i, NULL, 0));
            ck_assert_float_nan(floats_of(items[i])[0]);
            OK(mo_memory_fill(items[i], 1, NULL));
        }
        OK(mo_arena_acquire(&again, arena, !held, NULL, 0));
        ck_assert(floats_of(again)[0] == 1);
        RELEASE(again, items[!held]);
        OK(mo_arena_acquire(&again, arena, !held, NULL, 0));
        ck_assert((floats_of(again)[0] == 1) != is_strict);
        RELEASE(again);
        if (is_strict) {
            FAILS(MO_INVALID_ARGUMENT, "item 2, planned for steps 1 up to 2, while",
                  mo_arena_acquire(&items[2], arena, 2, NULL, MO_ZERO_DATA));
            REPORTED(MO_MISTAKE_OVERLAPPING_ARENA_ITEM,
                     held ? "still held: item 1" : "still held: item 0");
            ck_assert(!items[2] && floats_of(items[held])[0] == 1);
            RELEASE(items[held]);
            items[held] = NULL;
        }
        OK(mo_arena_acquire(&items[2], arena, 2, NULL, 0));
        ck_assert_float_nan(floats_of(items[2])[31]);
        OK(mo_memory_fill(items[2], 2, NULL));
        RELEASE(items[2], items[held]);
    }
    ck_assert_int_eq(reports, 0);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
    mo_desc_release(half);
    mo_desc_release(whole);
}

TEST(dirt_in_the_scales_fails_a_read_of_the_scaled_object) {
    start_checking();
    mo_memory_t *codes = create_on(NULL, "s8:3x4", MO_ZERO_DATA),
                *scales = create_on(NULL, "f32:3x1:Ab4a", MO_ZERO_DATA), *scaled = NULL;
    OK(mo_memory_with_scales(&scaled, codes,
                             &(mo_quant_t){sizeof(mo_quant_t), .group = DIMS(1, 4), scales}));
    floats_of(scales)[3] = 1;
    FAILS(MO_DIRTY_PADDING, "index (3,0)", mo_reorder(codes, scaled, NULL, NULL));
    REPORTED(MO_MISTAKE_DIRTY_PADDING, "f32:3x1:Ab4a");
    OK(mo_memory_zero_pad(scaled, NULL));
    OK(mo_memory_check(scaled, NULL));
    RELEASE(codes, scales, scaled);
}
