/* Every public call with NULL, unknown flags and values out of range. The lint job checks that none
 * is missing. */
#include "support/dlpack.h"
#include "support/fixtures.h"

#include <memobj/openmp.h>

#include <sys/resource.h>

#define BAD(call) (mo_backend_fail(MO_OK, NULL), refused(#call, call))
#define ODD 0x40000000U

static void refused(const char *text, mo_status_t status) {
    EXPECT(status == MO_INVALID_ARGUMENT && !strstr(mo_last_error(), "no cause"), "%s gave %s",
           text, mo_status_name(status));
}

static mo_desc_t *desc;
static mo_memory_t *memory, *made;
static mo_buffer_t buffer;

static void set_up(void) {
    desc = parse("f32:2x2");
    made = memory = create("f32:2x2");
}

TEST(queries_and_releases_take_null) {
    char text[4] = "x";
    ck_assert(!mo_desc_size(NULL) && !mo_desc_dtype(NULL) && !mo_desc_rank(NULL) &&
              !mo_desc_dims(NULL) && !mo_desc_padded_dims(NULL) && !mo_desc_strides(NULL) &&
              !mo_desc_block_count(NULL) && !mo_desc_blocks(NULL) && !mo_desc_halo_before(NULL) &&
              !mo_desc_halo_after(NULL) && !mo_desc_halo_fill(NULL) &&
              !mo_desc_element_count(NULL) && !mo_desc_padding_size(NULL) &&
              !mo_desc_equal(NULL, NULL) && !mo_desc_hash(NULL) && !mo_desc_retain(NULL) &&
              !mo_desc_format(NULL, text, sizeof text) && !*text);
    ck_assert(!mo_memory_get_data_handle(NULL) && !mo_memory_byte_offset(NULL) &&
              !mo_memory_retain(NULL) && !mo_memory_desc(NULL) && !mo_memory_device(NULL) &&
              !mo_memory_ownership(NULL) && !mo_memory_is_shared(NULL) &&
              !mo_memory_is_read_only(NULL) && !mo_memory_capacity(NULL) &&
              !mo_memory_alignment(NULL) && !mo_memory_get_label(NULL));
    ck_assert(!mo_arena_plan_size(NULL) && !mo_arena_plan_lower_bound(NULL) &&
              !mo_arena_plan_alignment(NULL) && !mo_arena_plan_offsets(NULL) &&
              !mo_reorder_plan_describe(NULL) && !mo_stream_retain(NULL) &&
              !mo_stream_device(NULL) && !mo_stream_native_queue(NULL) && !mo_device_retain(NULL) &&
              !mo_device_opencl_context(NULL));
    mo_desc_release(NULL);
    mo_memory_release(NULL);
    mo_buffer_release(NULL);
    mo_device_release(NULL);
    mo_stream_release(NULL);
    mo_pool_trim(NULL, 0);
    mo_pool_release(NULL);
    mo_reorder_plan_release(NULL);
    mo_arena_plan_release(NULL);
    mo_arena_release(NULL);
    mo_dlpack_release(NULL);
    mo_dlpack_release_legacy(NULL);
    mo_device_reset_peak(NULL);
    mo_workspace_trim(SIZE_MAX);
    mo_workspace_set_limit(0);
    mo_tracking_set_enabled(false);
    mo_checker_set_enabled(false);
    mo_checker_set_callback(NULL, NULL);
    OK(mo_trace_stop());
    mo_cpu_set_huge_pages(false);
    ck_assert(!mo_cpu_get_huge_pages());
    ck_assert(!mo_device_live_bytes(NULL) && !mo_device_peak_bytes(NULL) &&
              !mo_workspace_idle_bytes() && !mo_workspace_get_limit() &&
              !mo_tracking_get_enabled() && !mo_checker_get_enabled());
    OK(mo_device_sync(NULL));
    OK(mo_stream_wait(NULL));
    OK(mo_stream_order_after(NULL, NULL));
    OK(mo_memory_unmap(NULL, NULL));
}

TEST(enums_out_of_range_are_named_or_refused) {
    const mo_isa_t isa = mo_cpu_get_isa();
    for (int value = -1; value < 100; value += 100) {
        ck_assert(!mo_dtype_name(value) && !mo_dtype_bits(value));
        ck_assert(!mo_dtype_class(value) && !mo_dtype_from_name(NULL) &&
                  !mo_dtype_from_name("f33"));
        ck_assert_str_eq(mo_status_name(value), "unknown status");
        ck_assert_str_eq(mo_ownership_name(value), "unknown ownership");
        FAILS(MO_UNSUPPORTED, "instruction set", mo_cpu_set_isa(value));
        BAD(mo_desc_create(&desc, value, 0, NULL, NULL));
        BAD(mo_desc_create(&desc, MO_F32, value, DIMS(1), NULL));
    }
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", MO_VERSION_MAJOR, MO_VERSION_MINOR,
             MO_VERSION_PATCH);
    ck_assert(mo_cpu_get_isa() == isa && strcmp(mo_version(), version) == 0);
}

TEST(descriptor_calls_refuse_bad_arguments) {
    set_up();
    mo_desc_t *out = desc;
    BAD(mo_desc_create(NULL, MO_F32, 0, NULL, NULL));
    BAD(mo_desc_create(&out, MO_F32, 1, NULL, NULL));
    ck_assert_ptr_null(out);
    BAD(mo_desc_create_strided(NULL, MO_F32, 1, DIMS(1), DIMS(1)));
    BAD(mo_desc_create_strided(&out, MO_F32, 1, NULL, DIMS(1)));
    BAD(mo_desc_create_strided(&out, MO_F32, 1, DIMS(1), NULL));
    BAD(mo_desc_create_with_halo(NULL, desc, NULL, NULL, 0));
    BAD(mo_desc_create_with_halo(&out, NULL, NULL, NULL, 0));
    BAD(mo_desc_create_with_halo(&out, desc, DIMS(0, -1), NULL, 0));
    BAD(mo_desc_parse(NULL, "f32:1"));
    BAD(mo_desc_parse(&out, NULL));
    BAD(mo_desc_offset(NULL, DIMS(0, 0), &(int64_t){0}));
    BAD(mo_desc_offset(desc, NULL, &(int64_t){0}));
    BAD(mo_desc_offset(desc, DIMS(0, 0), NULL));
    BAD(mo_desc_offset(desc, DIMS(INT64_MIN, INT64_MAX), &(int64_t){0}));
    ck_assert_uint_eq(mo_desc_format(desc, NULL, 0), 7);
}

static mo_status_t never_take(const void *bytes, size_t size, void *context) {
    ck_abort_msg("%p, %zu, %p", bytes, size, context);
}

TEST(calls_on_text_and_slabs_refuse_bad_arguments) {
    set_up();
    mo_desc_t *out = desc;
    ck_assert(!mo_desc_is_dense(NULL) && !mo_desc_keeps_spare_nibble(NULL));
    BAD(mo_desc_create_like(NULL, desc, MO_F16, NULL, NULL));
    BAD(mo_desc_create_like(&out, NULL, MO_F16, NULL, NULL));
    ck_assert_ptr_null(out);
    BAD(mo_desc_create_like(&out, desc, (mo_dtype_t)99, NULL, NULL));
    BAD(mo_desc_create_like(&out, desc, MO_F16, DIMS(1, -1), NULL));
    BAD(mo_desc_create_like(&out, desc, MO_F16, NULL, "abc"));
    BAD(mo_desc_parse_with_dims(NULL, "f32", 1, DIMS(1)));
    BAD(mo_desc_parse_with_dims(&out, NULL, 1, DIMS(1)));
    BAD(mo_desc_parse_with_dims(&out, "f32", 1, NULL));
    BAD(mo_desc_parse_with_dims(&out, "f32", 13, DIMS(1)));
    BAD(mo_desc_parse_with_dims(&out, "f32:1", -1, DIMS(1)));
    BAD(mo_memory_create_from_text(NULL, "f32:1", 0, NULL, NULL, 0));
    BAD(mo_memory_create_from_text(&made, NULL, 0, NULL, NULL, 0));
    ck_assert_ptr_null(made);
    BAD(mo_memory_create_from_text(&made, "f32:1", 0, NULL, NULL, MO_READ_ONLY));
    BAD(mo_memory_wrap_from_text(NULL, "f32:1", 0, NULL, NULL, NULL, 0));
    BAD(mo_memory_wrap_from_text(&made, "f32", 1, NULL, NULL, NULL, 0));
    BAD(mo_memory_wrap_from_text(&made, "f32:1", 0, NULL, NULL, NULL, ODD));
    BAD(mo_reorder_in_slabs(NULL, memory, never_take, NULL, NULL));
    BAD(mo_reorder_in_slabs(desc, NULL, never_take, NULL, NULL));
    BAD(mo_reorder_in_slabs(desc, memory, NULL, NULL, NULL));
}

TEST(views_regions_and_growth_refuse_bad_arguments) {
    set_up();
    const int64_t *two = DIMS(1, 1);
    mo_desc_t *out = NULL;
    mo_reorder_plan_t *plan = NULL;
    mo_comparison_t result = {.struct_size = sizeof result};
    BAD(mo_desc_create_blocked(NULL, MO_F32, 2, two, NULL, 0, NULL));
    BAD(mo_desc_create_blocked(&out, MO_F32, 2, two, NULL, 1, NULL));
    BAD(mo_desc_create_blocked(&out, MO_F32, 2, two, NULL, 13, NULL));
    BAD(mo_desc_create_blocked(&out, MO_F32, 2, two, NULL, 1, &(mo_block_t){2, 4}));
    BAD(mo_memory_slice_step(&made, NULL, two, two, two));
    BAD(mo_memory_slice_step(&made, memory, two, two, NULL));
    BAD(mo_memory_broadcast(&made, NULL, 2, two));
    BAD(mo_memory_broadcast(&made, memory, 2, NULL));
    BAD(mo_memory_view(&made, NULL, desc, 0, 0));
    BAD(mo_memory_view(&made, memory, NULL, 0, 0));
    BAD(mo_memory_view(&made, memory, desc, 0, MO_ZERO_DATA));
    BAD(mo_reorder_region(NULL, NULL, memory, NULL, two, NULL));
    BAD(mo_reorder_region(memory, NULL, NULL, NULL, two, NULL));
    BAD(mo_reorder_region(memory, NULL, memory, NULL, NULL, NULL));
    BAD(mo_reorder_region(memory, DIMS(INT64_MIN, 0), memory, NULL, two, NULL));
    BAD(mo_reorder_plan_create_region(&plan, NULL, desc, two));
    BAD(mo_reorder_plan_create_region(&plan, desc, desc, NULL));
    BAD(mo_reorder_plan_run_region(NULL, memory, NULL, memory, NULL, NULL));
    BAD(mo_memory_reserve(NULL, two, NULL));
    BAD(mo_memory_reserve(memory, NULL, NULL));
    BAD(mo_memory_set_dims(NULL, two, 0, NULL));
    BAD(mo_memory_set_dims(memory, two, ODD, NULL));
    BAD(mo_memory_clone(NULL, memory, NULL, NULL));
    BAD(mo_memory_clone(&made, NULL, NULL, NULL));
    BAD(mo_memory_make_writable(NULL, NULL));
    BAD(mo_memory_format(NULL, NULL, 0, NULL, NULL));
    BAD(mo_memory_print(memory, NULL, NULL));
    BAD(mo_memory_compare(memory, NULL, 0, 0, &result, NULL));
    BAD(mo_memory_compare(memory, memory, 0, 0, NULL, NULL));
    BAD(mo_memory_compare(memory, memory, -1, 0, &result, NULL));
    mo_losses_t losses = {.struct_size = sizeof losses};
    mo_error_measures_t measures = {.struct_size = sizeof measures};
    BAD(mo_memory_measure_error(NULL, memory, &measures, NULL));
    BAD(mo_memory_measure_error(memory, NULL, &measures, NULL));
    BAD(mo_memory_measure_error(memory, memory, NULL, NULL));
    BAD(mo_memory_measure_error(memory, memory, &(mo_error_measures_t){0}, NULL));
    BAD(mo_memory_count_losses(NULL, MO_F16, &losses, NULL));
    BAD(mo_memory_count_losses(memory, MO_F16, NULL, NULL));
    BAD(mo_memory_count_losses(memory, (mo_dtype_t)0, &losses, NULL));
    BAD(mo_memory_count_losses(memory, MO_F16, &(mo_losses_t){0}, NULL));
}

TEST(memory_calls_refuse_bad_arguments) {
    set_up();
    BAD(mo_memory_create(NULL, desc, NULL, 0));
    BAD(mo_memory_create(&made, NULL, NULL, 0));
    ck_assert_ptr_null(made);
    BAD(mo_memory_create(&made, desc, NULL, ODD));
    BAD(mo_memory_wrap(NULL, desc, NULL, NULL, 0));
    BAD(mo_memory_wrap(&made, NULL, NULL, NULL, 0));
    BAD(mo_memory_wrap(&made, desc, NULL, NULL, ODD));
    BAD(mo_memory_wrap(&made, desc, NULL, BORROWED(NULL, 16), 0));
    BAD(mo_memory_set_data_handle(NULL, NULL, 0));
    BAD(mo_memory_set_data_handle(memory, NULL, ODD));
    BAD(mo_memory_allocate(NULL, 0));
    BAD(mo_memory_allocate(memory, ODD));
    BAD(mo_memory_resize(NULL, desc, 0));
    BAD(mo_memory_resize(memory, NULL, 0));
    BAD(mo_memory_resize(memory, desc, ODD));
    BAD(mo_memory_detach(NULL, &buffer));
    BAD(mo_memory_detach(memory, NULL));
    BAD(mo_memory_zero_pad(NULL, NULL));
    BAD(mo_memory_verify_padding(NULL, NULL));
    BAD(mo_memory_slice(NULL, memory, DIMS(0, 0), DIMS(1, 1)));
    BAD(mo_memory_slice(&made, NULL, DIMS(0, 0), DIMS(1, 1)));
    BAD(mo_memory_slice(&made, memory, NULL, DIMS(1, 1)));
    BAD(mo_memory_slice(&made, memory, DIMS(0, 0), NULL));
    BAD(mo_memory_slice(&made, memory, DIMS(INT64_MAX, 0), DIMS(INT64_MAX, 1)));
    BAD(mo_memory_permute(NULL, memory, (int[]){1, 0}));
    BAD(mo_memory_permute(&made, NULL, (int[]){1, 0}));
    BAD(mo_memory_permute(&made, memory, NULL));
    BAD(mo_memory_permute(&made, memory, (int[]){-1, 99}));
    BAD(mo_memory_reshape(NULL, memory, 1, DIMS(4)));
    BAD(mo_memory_reshape(&made, NULL, 1, DIMS(4)));
    BAD(mo_memory_reshape(&made, memory, 1, NULL));
    BAD(mo_memory_reshape(&made, memory, 13, DIMS(4)));
    BAD(mo_memory_set_label(NULL, ""));
    BAD(mo_tracking_list(NULL, NULL));
    BAD(mo_memory_check(NULL, NULL));
    BAD(mo_trace_start(NULL));
    ck_assert(mo_memory_ownership(memory) == MO_OWNERSHIP_OWNED && !mo_memory_is_shared(memory));
}

TEST(quant_calls_refuse_bad_arguments) {
    set_up();
    mo_quant_plan_t *plan = NULL;
    mo_quant_t quant = {sizeof quant, MO_QUANTIZE, .group = DIMS(1, 1), .scales = memory};
    ck_assert(!mo_dtype_block_elements((mo_dtype_t)99) && !mo_dtype_block_bytes((mo_dtype_t)0));
    BAD(mo_quantize(NULL, memory, &quant, NULL));
    BAD(mo_quantize(memory, NULL, &quant, NULL));
    BAD(mo_dequantize(memory, memory, NULL, NULL));
    BAD(mo_dequantize(memory, memory, &(mo_quant_t){.struct_size = 8}, NULL));
    BAD(mo_dequantize(memory, memory, &(mo_quant_t){sizeof quant, .flags = ODD}, NULL));
    BAD(mo_dequantize(memory, memory, &(mo_quant_t){sizeof quant, .group = quant.group}, NULL));
    BAD(mo_dequantize(memory, memory, &(mo_quant_t){sizeof quant, .scales = memory}, NULL));
    BAD(mo_quant_plan_create(NULL, desc, desc, &quant));
    BAD(mo_quant_plan_create(&plan, NULL, desc, &quant));
    BAD(mo_quant_plan_create(&plan, desc, NULL, &quant));
    OK(mo_quant_plan_create(&plan, desc, desc, &quant));
    BAD(mo_quant_plan_run(NULL, memory, memory, &quant, NULL));
    BAD(mo_quant_plan_run(plan, NULL, memory, &quant, NULL));
    BAD(mo_quant_plan_run(plan, memory, memory, NULL, NULL));
    BAD(mo_split_blocks(NULL, memory, NULL, memory, NULL));
    BAD(mo_join_blocks(NULL, memory, memory, NULL, NULL));
    mo_quant_plan_release(plan);
    mo_quant_plan_release(NULL);
    mo_memory_release(memory);
    mo_desc_release(desc);
}

TEST(reorder_calls_refuse_bad_arguments) {
    set_up();
    static mo_reorder_plan_t *plan;
    float value = 0;
    BAD(mo_reorder(NULL, memory, NULL, NULL));
    BAD(mo_reorder(memory, NULL, NULL, NULL));
    BAD(mo_reorder(memory, memory,
                   &(mo_reorder_options_t){sizeof(mo_reorder_options_t), .flags = ODD}, NULL));
    BAD(mo_reorder_plan_create(NULL, desc, desc, NULL));
    BAD(mo_reorder_plan_create(&plan, NULL, desc, NULL));
    BAD(mo_reorder_plan_create(&plan, desc, NULL, NULL));
    BAD(mo_reorder_plan_create(&plan, desc, desc,
                               &(mo_reorder_options_t){.struct_size = SIZE_MAX}));
    OK(mo_reorder_plan_create(&plan, desc, desc, NULL));
    BAD(mo_reorder_plan_describe_on(NULL, NULL, (char[8]){0}, 8));
    BAD(mo_reorder_plan_describe_on(plan, NULL, NULL, 8));
    BAD(mo_reorder_plan_run(NULL, memory, memory, NULL));
    BAD(mo_reorder_plan_run(plan, NULL, memory, NULL));
    BAD(mo_reorder_plan_run(plan, memory, NULL, NULL));
    BAD(mo_memory_as_layout(NULL, memory, desc, 0, NULL, NULL));
    BAD(mo_memory_as_layout(&made, NULL, desc, 0, NULL, NULL));
    BAD(mo_memory_as_layout(&made, memory, NULL, 0, NULL, NULL));
    BAD(mo_memory_as_layout(&made, memory, desc, SIZE_MAX, NULL, NULL));
    FAILS(MO_OVERFLOW, "address",
          mo_memory_as_layout(&made, memory, desc, SIZE_MAX / 2 + 1, NULL, NULL));
    BAD(mo_memory_map(NULL, memory, 0, NULL));
    BAD(mo_memory_map(&made, NULL, 0, NULL));
    BAD(mo_memory_map(&made, memory, ODD, NULL));
    BAD(mo_memory_fill(NULL, 0, NULL));
    BAD(mo_memory_get_element(NULL, DIMS(0, 0), MO_F32, &value));
    BAD(mo_memory_get_element(memory, NULL, MO_F32, &value));
    BAD(mo_memory_get_element(memory, DIMS(0, 0), MO_F32, NULL));
    BAD(mo_memory_set_element(NULL, DIMS(0, 0), MO_F32, &value));
    BAD(mo_memory_set_element(memory, NULL, MO_F32, &value));
    BAD(mo_memory_set_element(memory, DIMS(0, 0), 0, &value));
    BAD(mo_memory_set_element(memory, DIMS(0, 0), MO_F32, NULL));
}

TEST(device_calls_refuse_bad_arguments) {
    mo_device_t *device = NULL;
    mo_stream_t *stream = NULL;
    mo_backend_t backend = {.struct_size = sizeof backend};
    BAD(mo_device_open(NULL, "cpu"));
    BAD(mo_device_open(&device, NULL));
    BAD(mo_device_open(&device, "cuda:99999999999999999999999"));
    BAD(mo_device_open_pinned(NULL, NULL));
    BAD(mo_device_list(NULL, NULL));
    BAD(mo_device_wrap_opencl(NULL, &device, &device));
    BAD(mo_device_wrap_opencl(&device, NULL, &device));
    BAD(mo_device_wrap_opencl(&device, &device, NULL));
    BAD(mo_device_get_info(NULL, NULL));
    BAD(mo_device_get_info(NULL, &(mo_device_info_t){0}));
    BAD(mo_device_allocate(NULL, NULL, 1));
    FAILS(MO_OVERFLOW, "address", mo_device_allocate(&buffer, NULL, SIZE_MAX));
    BAD(mo_device_create(NULL, "own", &backend, NULL));
    BAD(mo_device_create(&device, NULL, &backend, NULL));
    BAD(mo_device_create(&device, "own", NULL, NULL));
    BAD(mo_device_create(&device, "own", &backend, NULL));
    backend.handles = MO_HANDLE_HOST;
    BAD(mo_device_create(&device, "own", &backend, NULL));
    BAD(mo_stream_create(NULL, NULL));
    BAD(mo_stream_wrap(NULL, NULL, NULL));
    BAD(mo_stream_create_threads(NULL, 1));
    BAD(mo_stream_create_threads(&stream, -1));
    BAD(mo_stream_create_threads(&stream, 1025));
    BAD(mo_stream_create_parallel(NULL, 1, mo_openmp_parallel_for, NULL));
    BAD(mo_stream_create_parallel(&stream, 1, NULL, NULL));
    BAD(mo_stream_create_parallel(&stream, 0, mo_openmp_parallel_for, NULL));
}

TEST(allocators_refuse_bad_arguments) {
    set_up();
    static mo_pool_t *pool;
    static mo_arena_plan_t *plan;
    static mo_arena_t *arena;
    const mo_arena_item_t items[] = {{0, 1, NULL, 17, 1}, {0, 1, NULL, 16, 1}};
    BAD(mo_pool_create(NULL, NULL, 0));
    OK(mo_pool_create(&pool, NULL, 0));
    BAD(mo_pool_acquire(NULL, pool, desc, 0));
    BAD(mo_pool_acquire(&made, NULL, desc, 0));
    BAD(mo_pool_acquire(&made, pool, NULL, 0));
    BAD(mo_pool_acquire(&made, pool, desc, ODD));
    BAD(mo_pool_get_stats(NULL, &(mo_pool_stats_t){.struct_size = sizeof(mo_pool_stats_t)}));
    BAD(mo_pool_get_stats(pool, NULL));
    mo_pool_release(pool);
    BAD(mo_workspace_acquire(NULL, NULL, 1));
    BAD(mo_contiguous_size(NULL, NULL, 0, NULL));
    BAD(mo_contiguous_size(&(size_t){0}, NULL, 1, NULL));
    BAD(mo_contiguous_create(NULL, NULL, NULL, 0, NULL, 0));
    BAD(mo_contiguous_create(&buffer, NULL, NULL, 0, NULL, ODD));
    BAD(mo_arena_plan_create(NULL, items, 1, NULL));
    BAD(mo_arena_plan_create(&plan, NULL, 1, NULL));
    BAD(mo_arena_plan_create(&plan, items, 1, &(mo_arena_options_t){0}));
    OK(mo_arena_plan_create(&plan, items, 2, NULL));
    BAD(mo_arena_create(NULL, plan, NULL));
    BAD(mo_arena_create(&arena, NULL, NULL));
    BAD(mo_arena_wrap(NULL, plan, NULL, &buffer));
    BAD(mo_arena_wrap(&arena, NULL, NULL, &buffer));
    BAD(mo_arena_wrap(&arena, plan, NULL, NULL));
    OK(mo_arena_create(&arena, plan, NULL));
    BAD(mo_arena_acquire(NULL, arena, 0, NULL, 0));
    BAD(mo_arena_acquire(&made, NULL, 0, NULL, 0));
    BAD(mo_arena_acquire(&made, arena, SIZE_MAX, NULL, 0));
    BAD(mo_arena_acquire(&made, arena, 0, NULL, ODD));
    FAILS(MO_INVALID_ARGUMENT, "offset 17", mo_arena_acquire(&made, arena, 1, desc, 0));
}

TEST(calls_on_scaled_objects_refuse_bad_arguments) {
    set_up();
    const mo_scheme_t *scheme = SCHEME(MO_SCALES_ABSMAX, DIMS(1, 2), MO_F32, 0);
    mo_quant_t quant = {sizeof quant, .group = DIMS(1, 1), memory};
    BAD(mo_memory_with_scales(NULL, memory, &quant));
    BAD(mo_memory_with_scales(&made, NULL, &quant));
    BAD(mo_memory_with_scales(&made, memory, NULL));
    BAD(mo_memory_with_scales(&made, memory, &(mo_quant_t){sizeof quant, .group = DIMS(1, 1)}));
    BAD(mo_memory_with_scales(&made, memory, &(mo_quant_t){sizeof quant, .scales = memory}));
    BAD(mo_memory_with_scales(&made, memory,
                              &(mo_quant_t){sizeof quant, ODD, .group = DIMS(1, 1), memory}));
    BAD(mo_memory_create_scaled(NULL, desc, scheme, NULL, 0));
    BAD(mo_memory_create_scaled(&made, NULL, scheme, NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, NULL, NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, scheme, NULL, ODD));
    BAD(mo_memory_create_scaled(&made, desc, &(mo_scheme_t){0}, NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, SCHEME(0, NULL, MO_F32, 0), NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, SCHEME(0, DIMS(0, 1), MO_F32, 0), NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, SCHEME(0, DIMS(1, 1), 0, 0), NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, SCHEME(0, DIMS(1, 1), MO_F32, 99), NULL, 0));
    BAD(mo_memory_create_scaled(&made, desc, SCHEME(99, DIMS(1, 1), MO_F32, 0), NULL, 0));
    BAD(mo_memory_get_quant(NULL, &quant));
    BAD(mo_memory_get_quant(memory, NULL));
    BAD(mo_memory_get_quant(memory, &quant));
    BAD(mo_memory_view_codes(NULL, memory));
    BAD(mo_memory_view_codes(&made, NULL));
    BAD(mo_memory_view_codes(&made, memory));
    mo_checker_set_strict(false);
    ck_assert(!made && !mo_memory_is_scaled(NULL) && !mo_checker_get_strict());
}

TEST(calls_for_each_token_refuse_bad_arguments) {
    set_up();
    mo_memory_t *indices = create_on(NULL, "s32:2", MO_ZERO_DATA);
    mo_index_plan_t *plan = NULL;
    mo_reorder_plan_t *region = NULL;
    for (int i = 0; i < 2; i++) {
        BAD((i ? mo_gather : mo_scatter)(NULL, memory, 0, indices, 0, NULL));
        BAD((i ? mo_gather : mo_scatter)(memory, NULL, 0, indices, 0, NULL));
        BAD((i ? mo_gather : mo_scatter)(memory, memory, INT32_MIN, indices, 0, NULL));
        BAD((i ? mo_gather : mo_scatter)(memory, memory, 0, NULL, 0, NULL));
        BAD((i ? mo_gather : mo_scatter)(memory, memory, 0, indices, ODD, NULL));
    }
    BAD(mo_gather_plan_create(NULL, memory, memory, 0, 0));
    BAD(mo_gather_plan_create(&plan, NULL, memory, 0, 0));
    BAD(mo_gather_plan_create(&plan, memory, memory, 2, 0));
    BAD(mo_scatter_plan_create(&plan, memory, NULL, 0, 0));
    BAD(mo_scatter_plan_create(&plan, memory, memory, 0, ODD));
    BAD(mo_index_plan_run(plan, memory, memory, indices, NULL));
    BAD(mo_index_plan_build(plan, memory, memory, indices));
    BAD(mo_quant_plan_build(NULL, NULL));
    BAD(mo_reorder_plan_build(NULL, NULL));
    mo_index_plan_release(NULL);
    BAD(mo_memory_advise(NULL, MO_WILL_NEED));
    BAD(mo_memory_advise(memory, (mo_advice_t)0));
    BAD(mo_reorder_region_with_flags(memory, NULL, memory, NULL, DIMS(1, 1), ODD, NULL));
    BAD(mo_reorder_region_with_flags(NULL, NULL, memory, NULL, DIMS(1, 1), 0, NULL));
    BAD(mo_reorder_plan_create_region_with_flags(&region, desc, desc, DIMS(1, 1), ODD));
    BAD(mo_reorder_plan_create_region_with_flags(&region, desc, NULL, DIMS(1, 1), 0));
    RELEASE(indices);
}

TEST(exchange_calls_refuse_bad_arguments) {
    set_up();
    struct DLManagedTensorVersioned tensor = float_tensor(&(float){0}, 0, NULL, NULL, NULL),
                                    *exported = NULL;
    struct DLManagedTensor *legacy = NULL;
    int fd = 0;
    BAD(mo_memory_from_dlpack(NULL, &tensor, 0));
    BAD(mo_memory_from_dlpack(&made, NULL, 0));
    BAD(mo_memory_from_dlpack(&made, &tensor, ODD));
    BAD(mo_memory_from_dlpack_legacy(NULL, NULL, 0));
    BAD(mo_memory_from_dlpack_legacy(&made, NULL, 0));
    BAD(mo_memory_to_dlpack(NULL, memory, 0));
    BAD(mo_memory_to_dlpack(&exported, NULL, 0));
    BAD(mo_memory_to_dlpack(&exported, memory, ODD));
    BAD(mo_memory_to_dlpack_legacy(NULL, memory, 0));
    BAD(mo_memory_to_dlpack_legacy(&legacy, NULL, 0));
    BAD(mo_memory_from_file(NULL, desc, "/proc/self/exe", 0, MO_FILE_READ_ONLY, 0));
    BAD(mo_memory_from_file(&made, NULL, "/proc/self/exe", 0, MO_FILE_READ_ONLY, 0));
    BAD(mo_memory_from_file(&made, desc, NULL, 0, MO_FILE_READ_ONLY, 0));
    BAD(mo_memory_from_file(&made, desc, "/proc/self/exe", 0, MO_FILE_READ_ONLY,
                            MO_FILE_READ_ONLY));
    BAD(mo_memory_from_fd(NULL, desc, 0, 0, MO_FILE_READ_ONLY, 0));
    BAD(mo_memory_from_fd(&made, NULL, 0, 0, MO_FILE_READ_ONLY, 0));
    BAD(mo_memory_from_fd(&made, desc, 0, 0, (mo_file_mode_t)MO_READ_ONLY, 0));
    BAD(mo_memory_create_shared(NULL, &fd, desc, 0));
    BAD(mo_memory_create_shared(&made, NULL, desc, 0));
    BAD(mo_memory_create_shared(&made, &fd, NULL, 0));
    BAD(mo_memory_create_shared(&made, &fd, desc, ODD));
    ck_assert_int_eq(fd, -1);
}

static const char *skip_without_memory_cap(int turn) {
    (void)turn;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return "a sanitizer's own address space is far past any cap";
#else
    return getenv("MEMOBJ_EMULATED") && sizeof(size_t) > 4 ? "the emulator takes no memory cap"
                                                           : NULL;
#endif
}

TEST_UNLESS(limits_are_refused_under_a_memory_cap, 1, skip_without_memory_cap) {
    ck_assert(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
    static char text[1 << 20];
    mo_arena_plan_t *plan = NULL;
    mo_pool_t *pool = NULL;
    mo_reorder_plan_t *reorder = NULL;
    FAILS(MO_INVALID_ARGUMENT, "1024", mo_desc_parse(&desc, memset(text, '1', sizeof text - 1)));
    FAILS(MO_INVALID_ARGUMENT, "limit",
          mo_arena_plan_create(&plan, &(mo_arena_item_t){0}, SIZE_MAX, NULL));
    desc = parse("u8:30011x30011:AB173a179b");
    mo_desc_t *other = parse("u8:30011x30011:AB181a191b");
    OK(mo_reorder_plan_create(&reorder, desc, other, NULL));
    OK(mo_pool_create(&pool, NULL, 0));
    FAILS(MO_OUT_OF_MEMORY, "cannot allocate", mo_memory_create(&made, desc, NULL, 0));
    FAILS(MO_OUT_OF_MEMORY, "cannot allocate", mo_pool_acquire(&made, pool, desc, 0));
    FAILS(MO_OUT_OF_MEMORY, "cannot allocate", mo_workspace_acquire(&buffer, NULL, 1 << 30));
    FAILS(MO_OUT_OF_MEMORY, "cannot map", mo_memory_create_shared(&made, &(int){0}, desc, 0));
}
