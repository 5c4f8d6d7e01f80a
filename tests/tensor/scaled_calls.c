/* Every public call that takes an object, given a scaled one. Each must do right by the values, or
 * refuse and name the way to the components. The lint job checks that no call is missing. */
#include "support/devices.h"
#include "support/dlpack.h"

/* The object is `s8:2x32`, with a scale for each row. Its codes are all 127, and its rows are 254
 * and 508. */
static mo_memory_t *scaled, *plain, *made, *order;
static mo_desc_t *desc;

static void set_up(mo_device_t *device) {
    static float values[2][32];
    static const int32_t swapped[] = {1, 0};
    for (int i = 0; i < 64; i++)
        values[i / 32][i % 32] = i < 32 ? 254 : 508;
    scaled = create_scaled_on(device, "s8:2x32", SCHEME(MO_SCALES_ABSMAX, DIMS(1, 32), MO_F16, 0));
    plain = borrow("f32:2x32", values, 0);
    order = borrow("s32:2", (void *)swapped, MO_READ_ONLY);
    desc = parse("f32:2x32");
    made = NULL;
    OK(mo_reorder(scaled, plain, NULL, NULL));
    OK(mo_memory_fill(plain, 381, NULL));
}

static mo_status_t run_plan(mo_memory_t *dst, const mo_memory_t *src, bool is_region) {
    mo_reorder_plan_t *plan = NULL;
    OK(is_region ? mo_reorder_plan_create_region(&plan, mo_memory_desc(dst), mo_memory_desc(src),
                                                 DIMS(1, 32))
                 : mo_reorder_plan_create(&plan, mo_memory_desc(dst), mo_memory_desc(src), NULL));
    const mo_status_t status =
        is_region ? mo_reorder_plan_run_region(plan, dst, DIMS(1, 0), src, DIMS(1, 0), NULL)
                  : mo_reorder_plan_run(plan, dst, src, NULL);
    mo_reorder_plan_release(plan);
    return status;
}

static mo_status_t run_index_plan(mo_memory_t *dst, const mo_memory_t *src) {
    mo_index_plan_t *plan = NULL;
    OK(dst == plain ? mo_gather_plan_create(&plan, dst, src, 0, 0)
                    : mo_scatter_plan_create(&plan, dst, src, 0, 0));
    const mo_status_t built = mo_index_plan_build(plan, dst, src, order);
    ck_assert(built == MO_OK || built == MO_UNSUPPORTED);
    const mo_status_t status = mo_index_plan_run(plan, dst, src, order, NULL);
    mo_index_plan_release(plan);
    return status;
}

static mo_status_t run_quant_plan(void) {
    const mo_quant_t quant = {sizeof quant, MO_DEQUANTIZE, .group = DIMS(1, 32),
                              quant_of(scaled).scales};
    mo_quant_plan_t *plan = NULL;
    OK(mo_quant_plan_create(&plan, desc, mo_memory_desc(scaled), &quant));
    const mo_status_t status = mo_quant_plan_run(plan, plain, scaled, &quant, NULL);
    mo_quant_plan_release(plan);
    return status;
}

static mo_status_t take_slab(const void *bytes, size_t size, void *memory) {
    memcpy(mo_memory_get_data_handle(memory), bytes, size);
    return MO_OK;
}

static mo_status_t as_layout(const char *text) {
    mo_desc_t *wanted = parse(text);
    const mo_status_t status = mo_memory_as_layout(&made, scaled, wanted, 0, NULL, NULL);
    mo_desc_release(wanted);
    return status;
}

static bool has_last_row(const mo_memory_t *memory, double value) {
    const int64_t *dims = mo_desc_dims(mo_memory_desc(memory));
    return element_at(memory, DIMS(dims[0] - 1, dims[1] - 1)) == value;
}

static bool is_printed_as(const char *value) {
    char text[1024] = "", printed[1024] = "";
    FILE *file = tmpfile();
    OK(mo_memory_format(scaled, text, sizeof text, NULL, NULL));
    OK(mo_memory_print(scaled, file, NULL));
    rewind(file);
    ck_assert(fread(printed, 1, sizeof printed - 1, file) && !fclose(file));
    return strstr(text, value) && strstr(printed, value);
}

static mo_comparison_t comparison = {.struct_size = sizeof comparison};
static mo_losses_t losses = {.struct_size = sizeof losses};
static mo_error_measures_t measures = {.struct_size = sizeof measures};
static mo_quant_t quant = {.struct_size = sizeof quant};
static mo_buffer_t buffer;
static double value;

#define GIVEN(scales_object)                                                                       \
    (&(mo_quant_t){sizeof(mo_quant_t), .group = DIMS(1, 1), .scales = (scales_object)})

/* WORKS(call, what is true afterwards), and REFUSES(call). */
#define CALLS(WORKS, REFUSES)                                                                      \
    WORKS(mo_reorder(plain, scaled, NULL, NULL), has_last_row(plain, 508))                         \
    WORKS(mo_reorder(scaled, plain, NULL, NULL), has_last_row(scaled, 381))                        \
    WORKS(mo_reorder_region(plain, DIMS(1, 31), scaled, DIMS(0, 5), DIMS(1, 1), NULL),             \
          has_last_row(plain, 254))                                                                \
    WORKS(mo_reorder_region_with_flags(scaled, DIMS(1, 0), plain, NULL, DIMS(1, 32), MO_SATURATE,  \
                                       NULL),                                                      \
          has_last_row(scaled, 381))                                                               \
    WORKS(run_plan(plain, scaled, false), has_last_row(plain, 508))                                \
    WORKS(run_plan(scaled, plain, false), has_last_row(scaled, 381))                               \
    WORKS(run_plan(plain, scaled, true), has_last_row(plain, 508))                                 \
    WORKS(run_plan(scaled, plain, true), has_last_row(scaled, 381))                                \
    WORKS(mo_reorder_in_slabs(desc, scaled, take_slab, plain, NULL), has_last_row(plain, 508))     \
    WORKS(mo_gather(plain, scaled, 0, order, 0, NULL), has_last_row(plain, 254))                   \
    WORKS(mo_gather(scaled, scaled, 0, order, 0, NULL), has_last_row(scaled, 254))                 \
    WORKS(mo_scatter(scaled, plain, 0, order, 0, NULL), has_last_row(scaled, 381))                 \
    WORKS(run_index_plan(plain, scaled), has_last_row(plain, 254))                                 \
    WORKS(run_index_plan(scaled, plain), has_last_row(scaled, 381))                                \
    WORKS(as_layout("s8:2x32"), has_last_row(made, 508) && mo_memory_is_shared(scaled))            \
    WORKS(as_layout("s8:2x32:BA2a8b"), has_last_row(made, 508) && !mo_memory_is_shared(scaled))    \
    WORKS(as_layout("f16:2x32:ba"), has_last_row(made, 508) && !mo_memory_is_scaled(made))         \
    WORKS(mo_memory_get_element(scaled, DIMS(0, 3), MO_F64, &value), value == 254)                 \
    WORKS(mo_memory_compare(scaled, plain, 0, 0, &comparison, NULL),                               \
          comparison.worst_error == 127)                                                           \
    WORKS(mo_memory_compare(plain, scaled, 0, 0, &comparison, NULL), comparison.differing == 64)   \
    WORKS(mo_memory_count_losses(scaled, MO_S8, &losses, NULL), losses.out_of_range == 64)         \
    WORKS(mo_memory_measure_error(scaled, plain, &measures, NULL), measures.worst_error == 127)    \
    WORKS(mo_memory_fill(scaled, -127, NULL), has_last_row(scaled, -127))                          \
    WORKS(mo_memory_check(scaled, NULL), is_printed_as("508."))                                    \
    WORKS(mo_memory_slice(&made, scaled, DIMS(1, 0), DIMS(1, 32)), has_last_row(made, 508))        \
    WORKS(mo_memory_permute(&made, scaled, ((int[]){1, 0})), has_last_row(made, 508))              \
    WORKS(mo_memory_clone(&made, scaled, NULL, NULL), has_last_row(made, 508))                     \
    WORKS(mo_memory_reserve(scaled, DIMS(50, 64), NULL), has_last_row(scaled, 508))                \
    WORKS(mo_memory_set_dims(scaled, DIMS(1, 32), 0, NULL),                                        \
          has_last_row(scaled, 254) &&                                                             \
              mo_desc_dims(mo_memory_desc(quant_of(scaled).scales))[0] == 1)                       \
    WORKS(mo_memory_make_writable(scaled, NULL),                                                   \
          has_last_row(scaled, 508) && !mo_memory_is_read_only(scaled))                            \
    WORKS(mo_memory_zero_pad(scaled, NULL), mo_memory_verify_padding(scaled, NULL) == MO_OK)       \
    WORKS(mo_memory_advise(scaled, MO_NOT_NEEDED_NOW), has_last_row(scaled, 508))                  \
    WORKS(mo_memory_set_label(scaled, "keys"), strcmp(mo_memory_get_label(scaled), "keys") == 0)   \
    WORKS(mo_memory_get_quant(scaled, &quant),                                                     \
          has_last_row(quant.scales, 4) && quant.group[1] == 32)                                   \
    WORKS(mo_memory_view_codes(&made, scaled), has_last_row(made, 127) && describes_the_codes())   \
    REFUSES(mo_reorder(plain, scaled, OPTIONS(MO_DEQUANTIZE, 0, 1, &(float){2}, NULL), NULL))      \
    REFUSES(mo_gather(plain, plain, 0, scaled, 0, NULL))                                           \
    REFUSES(mo_memory_with_scales(&made, scaled, GIVEN(plain)))                                    \
    REFUSES(mo_memory_with_scales(&made, plain, GIVEN(scaled)))                                    \
    REFUSES(mo_quantize(scaled, plain, GIVEN(plain), NULL))                                        \
    REFUSES(mo_dequantize(plain, scaled, GIVEN(plain), NULL))                                      \
    REFUSES(run_quant_plan())                                                                      \
    REFUSES(                                                                                       \
        mo_split_blocks(scaled, quant_of(scaled).scales, NULL, made = create("q8_0:2x32"), NULL))  \
    REFUSES(                                                                                       \
        mo_join_blocks(made = create("q8_0:2x32"), scaled, quant_of(scaled).scales, NULL, NULL))   \
    REFUSES(mo_memory_map(&made, scaled, 0, NULL))                                                 \
    REFUSES(mo_memory_unmap(scaled, NULL))                                                         \
    REFUSES(mo_memory_slice_step(&made, scaled, DIMS(0, 0), DIMS(1, 1), DIMS(1, 1)))               \
    REFUSES(mo_memory_broadcast(&made, scaled, 3, DIMS(2, 2, 32)))                                 \
    REFUSES(mo_memory_reshape(&made, scaled, 1, DIMS(64)))                                         \
    REFUSES(mo_memory_view(&made, scaled, mo_memory_desc(scaled), 0, 0))                           \
    REFUSES(mo_memory_set_data_handle(scaled, NULL, 0))                                            \
    REFUSES(mo_memory_allocate(scaled, 0))                                                         \
    REFUSES(mo_memory_resize(scaled, desc, 0))                                                     \
    REFUSES(mo_memory_detach(scaled, &buffer))                                                     \
    REFUSES(mo_memory_to_dlpack(&(struct DLManagedTensorVersioned *){NULL}, scaled, 0))            \
    REFUSES(mo_memory_to_dlpack_legacy(&(struct DLManagedTensor *){NULL}, scaled, 0))

/* `made` is a view of the codes. */
static bool describes_the_codes(void) {
    return mo_desc_equal(mo_memory_desc(scaled), mo_memory_desc(made)) &&
           mo_memory_get_data_handle(scaled) == mo_memory_get_data_handle(made) &&
           mo_memory_byte_offset(scaled) == mo_memory_byte_offset(made) &&
           mo_memory_device(scaled) == mo_memory_device(made) &&
           mo_memory_ownership(scaled) == mo_memory_ownership(made) &&
           mo_memory_capacity(scaled) == mo_memory_capacity(made) &&
           mo_memory_alignment(scaled) == mo_memory_alignment(made);
}

static void tear_down(const char *call, bool is_right) {
    EXPECT(is_right, "%s: %s", call, mo_last_error());
    mo_memory_release(mo_memory_retain(scaled));
    RELEASE(scaled, plain, made, order);
    mo_desc_release(desc);
}

static bool was_refused(mo_status_t status) {
    return status == MO_UNSUPPORTED && strstr(mo_last_error(), "mo_memory_view_codes") &&
           has_last_row(scaled, 508);
}

#define WORKS(call, afterwards) set_up(device), tear_down(#call, (call) == MO_OK && (afterwards));
#define REFUSES(call) set_up(device), tear_down(#call, was_refused(call));

TEST_EACH_DEVICE(no_call_mistakes_codes_for_values) {
    mo_device_t *device = test_device(_i);
    CALLS(WORKS, REFUSES)
    set_up(device);
    FAILS(MO_INVALID_ARGUMENT, "a store must cover whole groups",
          mo_memory_set_element(scaled, DIMS(1, 31), MO_F32, &(float){1}));
    tear_down("mo_memory_set_element", has_last_row(scaled, 508));
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}
