/* A program for the headers of release 1.2, which uses what that release added. `program write`,
 * linked to 1.2, wrote the files in files/, and they must never be written again. `program` alone
 * checks them in its current folder. */
#include "../holds.h"

#include <memobj/convert.h>

enum { ROWS = 4, COLUMNS = 128 };

static mo_memory_t *create(const char *text) {
    mo_memory_t *memory = NULL;
    HOLDS(!mo_memory_create_from_text(&memory, text, 0, NULL, NULL, MO_ZERO_DATA));
    return memory;
}

static mo_memory_t *create_values(void) {
    mo_memory_t *values = create("f32:4x128");
    float *numbers = mo_memory_get_data_handle(values);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            numbers[row * COLUMNS + column] = (float)((column % 5 - 2) * (row + 1));
    return values;
}

static mo_memory_t *quantise(const mo_memory_t *values, const char *text, mo_scale_rule_t rule,
                             mo_dtype_t scale_type, mo_dtype_t zero_point_type) {
    const mo_scheme_t scheme = {sizeof scheme,      0,          rule,
                                (int64_t[]){1, 16}, scale_type, zero_point_type};
    mo_desc_t *desc = NULL;
    mo_memory_t *scaled = NULL;
    HOLDS(!mo_desc_parse(&desc, text) && !mo_memory_create_scaled(&scaled, desc, &scheme, NULL, 0));
    HOLDS(!mo_reorder(scaled, values, NULL, NULL) && mo_memory_is_scaled(scaled));
    mo_desc_release(desc);
    return scaled;
}

static void expect_near(const mo_memory_t *actual, const mo_memory_t *expected) {
    mo_error_measures_t error = {.struct_size = sizeof error};
    HOLDS(!mo_memory_measure_error(actual, expected, &error, NULL));
    HOLDS(error.relative_rms < 0.1 && error.cosine > 0.99);
}

static const char *const names[] = {"packed", "shifted", "nvfp4"};

static void write_files(mo_memory_t *values) {
    mo_memory_t *objects[] = {quantise(values, "s4:4x128:BA2a8b", MO_SCALES_FULL_RANGE, MO_F16, 0),
                              quantise(values, "u8:4x128", MO_SCALES_MINMAX, MO_F32, MO_U8),
                              quantise(values, "f4_e2m1:4x128", MO_SCALES_NVFP4, MO_F8_E4M3, 0)};
    const mo_weights_options_t shards = {sizeof shards, .max_shard_size = 1000};
    HOLDS(!mo_weights_save("scaled.safetensors", 3, names, objects, NULL));
    HOLDS(!mo_weights_save("parts.gguf", 3, names, objects, &shards));
    HOLDS(!mo_weights_save("plain.safetensors", 1, (const char *[]){"up.weight"}, &values, NULL));
    for (int i = 0; i < 3; i++)
        mo_memory_release(objects[i]);
}

static void check_object(const char *path, const char *name, const mo_memory_t *values) {
    mo_weights_t *weights = NULL;
    mo_memory_t *object = NULL;
    mo_quant_t quant = {.struct_size = sizeof quant};
    HOLDS(!mo_weights_open(&weights, path, 0) && mo_weights_find_object(weights, name)->convention);
    HOLDS(!mo_weights_get_scaled(&object, weights, name) && !mo_memory_get_quant(object, &quant));
    expect_near(object, values);
    mo_memory_release(object);
    mo_weights_release(weights);
}

static void convert(const mo_memory_t *values) {
    const mo_convert_rule_t rule = {sizeof rule, "up.*", 0, NULL}, *rules[] = {&rule};
    const mo_convert_options_t options = {sizeof options, .scheme = "int8-channel", .rule_count = 1,
                                          rules};
    mo_convert_result_t result = {.struct_size = sizeof result};
    mo_weights_t *input = NULL;
    HOLDS(!mo_weights_open(&input, "plain.safetensors", 0));
    HOLDS(!mo_weights_convert("new.safetensors", input, &options, &result) &&
          result.changed_count == 1);
    check_object("new.safetensors", "up.weight", values);
    mo_weights_release(input);
}

static void fill_a_cache(const mo_memory_t *values) {
    mo_memory_t *cache = create("q8_0:0x128"), *slots = create("s32:4"),
                *back = create("f16:4x128");
    mo_stream_t *threads = NULL;
    mo_index_plan_t *plan = NULL;
    mo_losses_t losses = {.struct_size = sizeof losses};
    memcpy(mo_memory_get_data_handle(slots), (int32_t[]){5, 0, 7, 2}, sizeof(int32_t[4]));
    HOLDS(!mo_stream_create_threads(&threads, 2));
    HOLDS(!mo_memory_reserve(cache, (int64_t[]){8, COLUMNS}, NULL));
    HOLDS(!mo_memory_set_dims(cache, (int64_t[]){8, COLUMNS}, MO_IN_PLACE | MO_ZERO_DATA, NULL));
    HOLDS(!mo_scatter_plan_create(&plan, cache, values, 0, MO_SKIP_NEGATIVE));
    HOLDS(!mo_index_plan_build(plan, cache, values, slots));
    HOLDS(!mo_index_plan_run(plan, cache, values, slots, threads));
    HOLDS(!mo_gather(back, cache, 0, slots, MO_SATURATE, NULL));
    expect_near(back, values);
    HOLDS(!mo_memory_count_losses(values, MO_U8, &losses, NULL) && losses.out_of_range == 208);
    mo_index_plan_release(plan);
    mo_stream_release(threads);
    mo_memory_release(cache);
    mo_memory_release(slots);
    mo_memory_release(back);
}

int main(int argc, char **argv) {
    mo_memory_t *values = create_values();
    if (argc > 1 && strcmp(argv[1], "write") == 0)
        write_files(values);
    for (int i = 0; i < 3; i++) {
        check_object("scaled.safetensors", names[i], values);
        check_object("parts-00001-of-00002.gguf", names[i], values);
    }
    convert(values);
    fill_a_cache(values);
    mo_memory_release(values);
}
