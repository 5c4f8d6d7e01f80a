/* What the kernel's jobs would cost a GPU, as the stand-in counts it. */
#include "support/kernel_cases.h"

static standin_t before;
static traffic_t traffic;

static void expect_one_launch(mo_stream_t *stream, bool is_done) {
    standin_t *standin = use_standin();
    if (!is_done) {
        before = *standin;
        standin->traffic = &traffic;
        return;
    }
    ck_assert_int_eq(standin->launches - before.launches, 1);
    ck_assert_int_eq(standin->fitted_launches - before.fitted_launches, 1);
    ck_assert(standin->builds - before.builds <= 1 && standin->transfers == before.transfers &&
              standin->used == before.used && standin->queued == 1);
    OK(mo_stream_wait(stream));
    standin->traffic = NULL;
}

TEST_EACH(a_large_job_is_one_launch_of_wide_accesses, KERNEL_CASES) {
    mo_checker_set_enabled(false); /* It verifies padding, which takes transfers. */
    around_kernel_call = expect_one_launch;
    check_kernel_case(standin_device(0), &kernel_cases[_i]);
    const double width = (double)traffic.bytes / (double)traffic.accesses,
                 waste = 32.0 * (double)traffic.sectors / (double)traffic.bytes;
    const double turns =
        traffic.local_accesses ? (double)traffic.local_turns / (double)traffic.local_accesses : 1;
    EXPECT(_i >= REGULAR_CASES || (width >= 9 && waste < 1.05 && turns == 1),
           "%.1f bytes an access, %.2f times the sectors, %.2f turns", width, waste, turns);
    EXPECT(waste < 2.1 && turns <= 1.5, "%.2f times the sectors, %.2f turns", waste, turns);
}

TEST_EACH(large_jobs_of_every_kind_give_the_cpus_bits, 2) {
    check_random_kernel_cases(standin_device(0), 81 + (uint64_t)_i, scaled_down(60), 70000);
    ck_assert_int_gt(use_standin()->fitted_launches, 0);
}

TEST(tensors_of_other_sizes_share_a_kernel) {
    mo_checker_set_enabled(false);
    check_kernel_case(standin_device(0),
                      &(kernel_case_t){REORDER, "f16:256x320:ba", "f32:256x320", .axis = 0});
    check_kernel_case(standin_device(0),
                      &(kernel_case_t){REORDER, "f16:512x448:ba", "f32:512x448", .axis = 0});
    ck_assert_int_eq(use_standin()->builds, 1);
}

TEST_EACH(many_rows_take_several_launches_and_the_last_still_wins, 2) {
    check_kernel_case(standin_device(0),
                      &(kernel_case_t){SCATTER, "s8:700x6", "f16:9000x6", "f32:700x1",
                                       .group = {1, 6}, MO_SCALES_ABSMAX, .has_host_indices = _i});
    check_kernel_case(standin_device(0),
                      &(kernel_case_t){GATHER, "s8:9000x6", "f16:700x6", "f32:9000x1",
                                       .group = {1, 6}, MO_SCALES_ABSMAX, .has_host_indices = _i});
    ck_assert_int_lt(use_standin()->launches, 100);
}

TEST(groups_too_large_for_a_tile_are_built_beforehand_too) {
    mo_checker_set_enabled(false);
    mo_device_t *device = standin_device(0);
    mo_memory_t *real = create_on(device, "f32:300x300", 0),
                *codes = create_on(device, "s8:300x300", 0),
                *scale = create_on(device, "f16:1x1", 0);
    const mo_quant_t quant = {sizeof quant, MO_QUANTIZE, MO_SCALES_ABSMAX, DIMS(300, 300), scale,
                              NULL,         NULL};
    mo_quant_plan_t *plan = NULL;
    OK(mo_quant_plan_create(&plan, mo_memory_desc(codes), mo_memory_desc(real), &quant));
    OK(mo_quant_plan_build(plan, NULL));
    FAILS(MO_UNSUPPORTED, "has no compiler",
          mo_quant_plan_build(plan, standin_device(VENDOR_COUNT - 1)));
    OK(mo_quant_plan_build(plan, device));
    const long builds = use_standin()->builds;
    ck_assert_int_eq(use_standin()->launches, 0);
    OK(mo_quant_plan_run(plan, codes, real, &quant, NULL));
    ck_assert(use_standin()->builds == builds && use_standin()->launches > 1);
    mo_quant_plan_release(plan);
    RELEASE(real, codes, scale);
}

/* Blocked scales go by way of the scale table. */
TEST(a_long_scale_table_of_odd_length_is_done_whole) {
    check_kernel_case(standin_device(0),
                      &(kernel_case_t){REORDER, "s8:65541x2", "f32:65541x2", "f32:65541x1:Ab8a",
                                       .group = {1, 2}, MO_SCALES_ABSMAX});
}
