/* Calls that promise to allocate nothing. */
#include "faults/inject.h"
#include "support/devices.h"

TEST(swapping_borrowed_handles_allocates_nothing) {
    float first[8], second[8];
    mo_memory_t *memory = borrow("f32:3:A8a", first, 0);
    const long before = calls_made();
    OK(mo_memory_set_data_handle(memory, BORROWED(second, sizeof second), 0));
    OK(mo_memory_set_data_handle(memory, BORROWED(first, sizeof first), MO_TRUST_PADDING));
    ck_assert_int_eq(calls_made() - before, 0);
    ck_assert_int_gt(before, 0);
    mo_memory_release(memory);
}

TEST(only_the_first_reservation_allocates_a_record) {
    mo_memory_t *memory = create("f32:8x4");
    const long before = calls_made();
    OK(mo_memory_reserve(memory, DIMS(4, 4), NULL));
    OK(mo_memory_reserve(memory, DIMS(8, 4), NULL));
    ck_assert_int_eq(calls_made() - before, 1);
    RELEASE(memory);
}

static const char *const reorders[][2] = {{"s8:64x35x9x9:ABcd4b16a4b", "f32:64x35x9x9"},
                                          {"f32:2000x2000:ba", "f32:2000x2000"},
                                          {"q4_0:300x512", "bf16:300x512:ba"},
                                          {"u8:100x100:AB7a5b", "u8:100x100:AB11a13b"}};

TEST_EACH(reordering_allocates_nothing, COUNT(reorders)) {
    mo_memory_t *dst = create(reorders[_i][0]),
                *src = create_on(NULL, reorders[_i][1], MO_ZERO_DATA);
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), NULL));
    const long before = calls_made();
    OK(mo_reorder_plan_run(plan, dst, src, NULL));
    OK(mo_reorder(dst, src, NULL, NULL));
    ck_assert_int_eq(calls_made() - before, 0);
    mo_reorder_plan_release(plan);
    RELEASE(dst, src);
}

TEST(queueing_a_planned_reorder_allocates_nothing) {
    mo_checker_set_enabled(false); /* it keeps a record of each job */
    mo_device_t *device = standin_device(0);
    mo_memory_t *dst = create_on(device, reorders[0][0], 0),
                *src = create_on(device, reorders[0][1], MO_ZERO_DATA);
    mo_reorder_plan_t *plan = NULL;
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    OK(mo_reorder_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), NULL));
    OK(mo_reorder_plan_run(plan, dst, src, stream)); /* which compiles the kernel */
    const long before = calls_made();
    for (int turn = 0; turn < 10; turn++)
        OK(mo_reorder_plan_run(plan, dst, src, stream));
    ck_assert_int_eq(calls_made() - before, 0);
    mo_stream_release(stream);
    mo_reorder_plan_release(plan);
    RELEASE(dst, src);
}

TEST(work_goes_on_where_no_thread_can_be_started) {
    mo_memory_t *src = create("f32:1024x1024"),
                *dst = create_on(NULL, "bf16:1024x1024:ba", MO_ZERO_DATA);
    mo_stream_t *stream = NULL;
    OK(mo_memory_fill(src, 3, NULL));
    OK(mo_stream_create_threads(&stream, 4));
    fail_call(1, true);
    const mo_status_t status = mo_reorder(dst, src, NULL, stream);
    const bool was_refused = call_failed();
    fail_call(0, false);
    ck_assert(was_refused);
    OK(status);
    mo_comparison_t comparison = {.struct_size = sizeof comparison};
    OK(mo_memory_compare(dst, src, 0, 0, &comparison, NULL));
    ck_assert_int_eq(comparison.differing, 0);
    mo_stream_release(stream);
    RELEASE(src, dst);
}

TEST(quantising_allocates_nothing) {
    mo_memory_t *dst = create("s4:512x576:BA16a64b2a"), *scales = create("f16:512x5"),
                *src = create_on(NULL, "bf16:512x576", MO_ZERO_DATA);
    const mo_quant_t quant = {sizeof quant, 0, MO_SCALES_ABSMAX, DIMS(1, 128), scales, NULL, NULL};
    const long before = calls_made();
    OK(mo_quantize(dst, src, &quant, NULL));
    OK(mo_dequantize(src, dst, &quant, NULL));
    ck_assert_int_eq(calls_made() - before, 0);
    RELEASE(dst, scales, src);
}

TEST_EACH(a_planned_token_allocates_nothing, 3) {
    mo_memory_t *cache = _i == 0 ? create("bf16:64x4x64:AbC16a8c")
                         : _i == 1
                             ? create("q8_0:64x4x64")
                             : create_scaled("s8:64x4x64:AbC16a64c",
                                             SCHEME(MO_SCALES_ABSMAX, DIMS(1, 1, 64), MO_F16, 0));
    mo_index_plan_t *plans[2];
    for (int64_t count = 1; count < 20; count += 9) {
        mo_memory_t *tokens = NULL, *slots = NULL;
        OK(mo_memory_create_from_text(&tokens, "f32", 3, DIMS(count, 4, 64), NULL, MO_ZERO_DATA));
        OK(mo_memory_create_from_text(&slots, "s32", 1, &count, NULL, MO_ZERO_DATA));
        OK(mo_scatter_plan_create(&plans[0], cache, tokens, 0, 0));
        OK(mo_gather_plan_create(&plans[1], tokens, cache, 0, 0));
        const long before = calls_made();
        OK(mo_index_plan_run(plans[0], cache, tokens, slots, NULL));
        OK(mo_index_plan_run(plans[1], tokens, cache, slots, NULL));
        ck_assert_int_eq(calls_made() - before, 0);
        mo_index_plan_release(plans[0]);
        mo_index_plan_release(plans[1]);
        RELEASE(tokens, slots);
    }
    RELEASE(cache);
}

/* Requantising needs buffers, and the rows that come first must not be written without them. */
TEST(a_scatter_that_runs_out_of_memory_writes_nothing) {
    mo_memory_t *cache =
                    create_scaled("s8:40x32", SCHEME(MO_SCALES_ABSMAX, DIMS(1, 32), MO_F32, 0)),
                *ones = create("f32:10x32"), *blocks = create("q8_0:10x32"),
                *slots = borrow("u8:10", (uint8_t[]){0, 39, 2, 37, 4, 35, 6, 33, 8, 31}, 0);
    OK(mo_memory_fill(ones, 127, NULL));
    OK(mo_reorder(blocks, ones, NULL, NULL));
    long nth = 0;
    for (mo_status_t status = MO_OUT_OF_MEMORY; status != MO_OK;) {
        ck_assert(status == MO_OUT_OF_MEMORY && element_at(cache, DIMS(0, 0)) == 0);
        fail_call(++nth, true);
        status = mo_scatter(cache, blocks, 0, slots, 0, NULL);
        fail_call(0, false);
    }
    ck_assert(nth > 3 && element_at(cache, DIMS(31, 0)) == 127);
    RELEASE(cache, ones, blocks, slots);
}
