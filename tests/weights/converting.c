/* mo_weights_convert. The tool's script tests its rules and notes. */
#include "weights/files.h"

#include <memobj/convert.h>

#define RULES(...)                                                                                 \
    .rule_count = COUNT(((const mo_convert_rule_t *[]){__VA_ARGS__})),                             \
    .rules = (const mo_convert_rule_t *[]) {                                                       \
        __VA_ARGS__                                                                                \
    }
#define RULE(match, type, layout)                                                                  \
    (&(mo_convert_rule_t){sizeof(mo_convert_rule_t), match, type, layout})
#define CONVERT(input, output, ...)                                                                \
    convert(input, output, (mo_convert_options_t){sizeof(mo_convert_options_t), __VA_ARGS__})

static char notes[4096];
static mo_convert_result_t result = {.struct_size = sizeof result};

static void keep_note(const char *text, void *context) {
    (void)context;
    snprintf(notes + strlen(notes), sizeof notes - strlen(notes), "%s\n", text);
}

static mo_status_t convert(const char *input, const char *output, mo_convert_options_t options) {
    mo_weights_t *weights = open_weights(input);
    options.flags |= MO_SAVE_NO_SYNC;
    options.note = keep_note;
    *notes = '\0';
    const mo_status_t status = mo_weights_convert(output, weights, &options, &result);
    mo_weights_release(weights);
    return status;
}

/* It gives "" if there is no such object. */
static const char *type_in(const char *path, const char *name) {
    mo_weights_t *weights = open_weights(path);
    const mo_weights_entry_t *entry = mo_weights_find_object(weights, name);
    const char *type = entry ? mo_dtype_name(entry->dtype) : "";
    mo_weights_release(weights);
    return type;
}

static double error_between(const char *actual, const char *expected, const char *name) {
    mo_weights_t *weights[] = {open_weights(actual), open_weights(expected)};
    mo_memory_t *objects[2];
    mo_error_measures_t measures = {.struct_size = sizeof measures};
    for (int k = 0; k < 2; k++) {
        OK(mo_weights_get_scaled(&objects[k], weights[k], name));
        mo_weights_release(weights[k]);
    }
    OK(mo_memory_measure_error(objects[0], objects[1], &measures, NULL));
    RELEASE(objects[0], objects[1]);
    return measures.relative_rms;
}

static bool has_text(const char *path, const char *text) {
    static char contents[1 << 16];
    size_t size = 0;
    const uint8_t *bytes = read_file(path, &size);
    snprintf(contents, sizeof contents, "%.*s", (int)size, (const char *)bytes);
    return strstr(contents, text) != NULL;
}

static void write_model(void) {
    write_checkpoint("in", "{\"dtype\":\"float16\",\"layers\":2}",
                     "embed.weight f16:8x128 m.q.weight f16:130x256 m.k.weight f16:4x256 "
                     "m.odd.weight f16:4x40 m.norm.weight f16:128 lm_head.weight f16:8x128");
    write_text("in/tokenizer.json", "words");
    write_text("in/pytorch_model.bin", "old weights");
}

TEST_UNLESS(each_scheme_is_read_back_and_undone, 6, skip_without_yajl) {
    static const char *const types[] = {"u4", "s8", "f8_e4m3", "f8_e4m3", "f4_e2m1", "f4_e2m1"};
    const char *scheme = mo_weights_scheme_name((size_t)_i);
    write_model();
    OK(CONVERT("in", "out", .scheme = scheme));
    ck_assert_str_eq(type_in("out", "m.q.weight"), types[_i]);
    ck_assert(strcmp(type_in("out", "embed.weight"), "f16") == 0 &&
              strcmp(type_in("out", "lm_head.weight"), "f16") == 0);
    ck_assert(error_between("out", "in", "m.q.weight") < (_i >= 1 && _i <= 3 ? 0.04 : 0.15));
    const bool takes_any_row = _i >= 1 && _i <= 3;
    ck_assert(has_text("out/config.json", "\"m.odd\"") != takes_any_row &&
              (strstr(notes, "not whole groups") != NULL) != takes_any_row);
    ck_assert(has_text("out/config.json", "\"layers\": 2") &&
              has_text("out/tokenizer.json", "words") && count_files_in("out") == 3 &&
              strstr(notes, "pytorch_model.bin"));
    ck_assert(result.object_count == 6 && result.changed_count == 2U + takes_any_row &&
              result.file_count == 3 && result.output_size < result.input_size);
    /* The values are the same in one file, in a layout of ours, and after the scales are applied.
     */
    OK(CONVERT("in", "one.safetensors", .scheme = scheme));
    OK(CONVERT("in", "packed.gguf", .scheme = scheme, RULES(RULE("m.q*", 0, "BA16a64b2a"))));
    OK(CONVERT("out", "repacked.safetensors", RULES(RULE(NULL, 0, "BA16a64b2a"))));
    OK(CONVERT("out", "wide", RULES(RULE(NULL, MO_F32, NULL))));
    OK(CONVERT("one.safetensors", "again", .max_shard_size = 2000));
    const char *const others[] = {"one.safetensors", "packed.gguf", "repacked.safetensors", "wide",
                                  "again"};
    for (int i = 0; i < COUNT(others); i++)
        EXPECT(error_between(others[i], "out", "m.q.weight") == 0, "%s differs", others[i]);
    ck_assert(has_text("wide/config.json", "float32") && !has_text("wide/config.json", "quant") &&
              has_text("again/config.json", "compressed-tensors"));
    OK(CONVERT("out", "out", .scheme = "INT8-channel", RULES(RULE("m.k.*", 0, NULL))));
    ck_assert(strstr(notes, "requantising") && strcmp(type_in("out", "m.q.weight"), "f16") == 0 &&
              strcmp(type_in("out", "m.k.weight"), "s8") == 0);
}

/* It takes several parts. */
TEST_UNLESS(a_large_matrix_is_quantised_as_a_small_one_is, 1, skip_without_yajl) {
    write_checkpoint("in", NULL, "a.weight bf16:2500x1792");
    OK(CONVERT("in", "rows", .scheme = "fp8-block"));
    OK(CONVERT("in", "columns.gguf", .scheme = "fp8-block", RULES(RULE(NULL, 0, "BA16a64b"))));
    ck_assert(error_between("rows", "in", "a.weight") < 0.04 &&
              error_between("rows", "columns.gguf", "a.weight") == 0);
    OK(CONVERT("in", "transposed.safetensors", RULES(RULE(NULL, 0, "ba"))));
    OK(CONVERT("transposed.safetensors", "again", .scheme = "fp8-block"));
    ck_assert(error_between("rows", "again", "a.weight") == 0);
}

TEST_UNLESS(what_would_spoil_a_checkpoint_is_refused, 1, skip_without_yajl) {
    const mo_convert_rule_t *widens = RULE(NULL, MO_BF16, NULL);
    write_checkpoint("gptq", NULL,
                     "a.qweight s32:8x16 a.qzeros s32:2x2 a.scales f16:2x16 b.weight f16:2x128");
    FAILS(MO_UNSUPPORTED, "GPTQ or AWQ", CONVERT("gptq", "out", RULES(widens)));
    FAILS(MO_UNSUPPORTED, "GPTQ or AWQ", CONVERT("gptq", "out", .scheme = "mxfp4"));
    OK(CONVERT("gptq/model.safetensors", "file.safetensors", RULES(widens)));
    ck_assert(strstr(notes, "a.scales stays f16") &&
              strcmp(type_in("file.safetensors", "b.weight"), "bf16") == 0);
    write_checkpoint("hqq", "{\"quantization_config\":{\"quant_method\":\"hqq\"}}",
                     "a.W_q u8:2x2 b.weight f16:2x128");
    FAILS(MO_UNSUPPORTED, "hqq", CONVERT("hqq", "out", RULES(widens)));
    write_checkpoint("fp8", NULL, "a.weight f8_e4m3:2x2 a.weight_scale f32:1 a.input_scale f32:1");
    FAILS(MO_INVALID_ARGUMENT, "a.input_scale is left out", CONVERT("fp8", "fp8", RULES(widens)));
    ck_assert(!exists("out"));
    OK(CONVERT("fp8", "out", RULES(widens)));
    ck_assert_uint_eq(result.object_count, 1);
    OK(CONVERT("gptq", "shards", .max_shard_size = 1));
    FAILS(MO_INVALID_ARGUMENT, "no part of it",
          CONVERT("shards/model-00001-of-00004.safetensors", "shards", 0));
}

TEST_UNLESS(no_model_is_left_with_a_config_that_does_not_fit, 1, skip_without_yajl) {
    const mo_convert_rule_t *widens = RULE(NULL, MO_BF16, NULL);
    write_model();
    FAILS(MO_INVALID_ARGUMENT, "give its folder",
          CONVERT("in", "in/model.safetensors", .scheme = "mxfp4"));
    OK(CONVERT("in", "out", .scheme = "nvfp4"));
    FAILS(MO_INVALID_ARGUMENT, "give its folder",
          CONVERT("out", "out/model.safetensors", RULES(widens)));
    ck_assert_int_eq(rename("out/model.safetensors", "out/nvfp4.safetensors"), 0);
    FAILS(MO_INVALID_ARGUMENT, "would stay, but lose", CONVERT("out", "out", RULES(widens)));
    write_checkpoint("hqq", "{\"quantization_config\":{\"quant_method\":\"hqq\"}}",
                     "a.W_q u8:2x2 b.weight f16:2x128");
    FAILS(MO_UNSUPPORTED, "hqq", CONVERT("hqq/model.safetensors", "hqq", RULES(widens)));
    write_text("in/model-00001-of-000163.safetensors", "an older model");
    OK(CONVERT("out", "in", 0));
    ck_assert(!exists("in/model-00001-of-000163.safetensors"));
}

TEST_UNLESS(a_scheme_minds_tied_heads_and_tiny_values, 1, skip_without_yajl) {
    write_checkpoint(
        "in", NULL, "cls.predictions.transform.dense.weight f16:2x32 embed_tokens.weight f16:2x32");
    OK(CONVERT("in", "out", .scheme = "nvfp4", RULES(RULE("*", 0, NULL))));
    ck_assert(has_text("out/config.json", "cls.predictions.decoder") &&
              strstr(notes, "may also be the output head"));
    OK(CONVERT("out", "lone.safetensors", .only_count = 2,
               .only = (const char *[]){"*_packed", "*.weight_scale"}));
    FAILS(MO_UNSUPPORTED, "weight_global_scale",
          CONVERT("lone.safetensors", "wide", RULES(RULE(NULL, MO_F32, NULL))));
    mo_memory_t *tiny = create_counting("f16:2x32");
    for (int is_zero = 0; is_zero < 2; is_zero++) {
        OK(mo_memory_fill(tiny, is_zero ? 0 : 1e-6, NULL));
        OK(mo_weights_save("tiny.gguf", 1, (const char *[]){"a.weight"}, &tiny, NULL));
        EXPECT((CONVERT("tiny.gguf", "tiny.gguf", .scheme = "fp8-channel") == MO_OK) == is_zero,
               "%s", mo_last_error());
    }
    RELEASE(tiny);
}

TEST_UNLESS(a_preset_widens_and_falls_back, 1, skip_without_yajl) {
    write_checkpoint("in", NULL,
                     "token_embd.weight f16:2x256 blk.0.attn_v.weight f16:2x256 "
                     "blk.1.attn_v.weight f16:2x256 blk.0.attn_q.weight f16:2x32 "
                     "blk.0.attn_k.weight f16:2x20 blk.0.attn_norm.weight f32:256 "
                     "blk.0.ffn_up.weight f16:2x256");
    OK(CONVERT("in", "q.gguf", .preset = mo_weights_preset_name(0),
               RULES(RULE("*ffn_up*", MO_Q8_0, NULL))));
    static const char *const expected[] = {"q6_k", "q4_k", "q6_k", "q5_0", "f16", "f32", "q8_0"};
    mo_weights_t *weights = open_weights("q.gguf");
    for (size_t i = 0; i < COUNT(expected); i++)
        ck_assert_str_eq(mo_dtype_name(mo_weights_object(weights, i)->dtype), expected[i]);
    ck_assert_uint_eq(
        *(const uint32_t *)mo_weights_find_metadata(weights, "general.file_type")->values, 15);
    mo_weights_release(weights);
    ck_assert(strstr(notes, "falls back to q5_0") && !strstr(notes, "4 bits"));
    OK(CONVERT("q.gguf", "plain.gguf", RULES(RULE(NULL, MO_Q4_0, NULL))));
    ck_assert(strstr(notes, "token_embd.weight is an embedding") && strstr(notes, "requantising"));
}

static void count_step(const mo_convert_step_t *step, void *total) {
    *(uint64_t *)total += step->size;
}

TEST_UNLESS(a_dry_run_gives_the_sizes_and_writes_nothing, 1, skip_without_yajl) {
    uint64_t total = 0;
    write_model();
    OK(CONVERT("in", "out", MO_DRY_RUN, "nvfp4", .max_shard_size = 9000, .step = count_step,
               .context = &total));
    const mo_convert_result_t planned = result;
    ck_assert(count_files() == 1 && total > 130 * 256 / 2 && total < planned.output_size);
    OK(CONVERT("in", "out", 0, "nvfp4", .max_shard_size = 9000));
    ck_assert(same_bytes(&planned, &result, sizeof result) &&
              count_files_in("out") == (int)result.file_count);
}

static mo_status_t count_early_call(uint64_t written, uint64_t total, void *count) {
    *(int *)count += written < total / 1000;
    return MO_OK;
}

/* The tensor has three bands. Only its first value and its last are not zero. */
TEST_UNLESS(a_large_tensor_can_be_stopped_while_its_losses_are_counted, 3, skip_unless_native) {
    const struct {
        double first, last;
        const char *note;
    } cases[] = {{1e-30, 1, NULL}, {0, 1e9, "(1 out of range)"}, {1e-30, 1e-30, "(2 so small"}};
    mo_memory_t *tensor = create_on(NULL, "f64:4099x4100", MO_ZERO_DATA);
    double *values = mo_memory_get_data_handle(tensor);
    values[0] = cases[_i].first;
    values[4099 * 4100 - 1] = cases[_i].last;
    enter_folder();
    OK(mo_weights_save(
        "a.gguf", 1, (const char *[]){"t"}, &tensor,
        &(mo_weights_options_t){sizeof(mo_weights_options_t), .flags = MO_SAVE_NO_SYNC}));
    RELEASE(tensor);
    int early_calls = 0;
    OK(CONVERT("a.gguf", "b.gguf", RULES(RULE("t", MO_F16, NULL)), .progress = count_early_call,
               .context = &early_calls));
    ck_assert(cases[_i].note ? !!strstr(notes, cases[_i].note) : !strstr(notes, "cannot all hold"));
    ck_assert_int_ge(early_calls, cases[_i].first ? 1 : 3);
}

TEST(wrong_conversions_are_refused) {
    mo_memory_t *tensor = create_counting("f32:4");
    enter_folder();
    OK(mo_weights_save("a.gguf", 1, (const char *[]){"t"}, &tensor, NULL));
    mo_weights_t *weights = open_weights("a.gguf");
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_convert(NULL, weights, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_convert("b.gguf", NULL, NULL, NULL));
    FAILS(MO_INVALID_ARGUMENT, "struct_size",
          mo_weights_convert("b.gguf", weights, NULL, &(mo_convert_result_t){0}));
    FAILS(MO_INVALID_ARGUMENT, "flags", CONVERT("a.gguf", "b.gguf", 1));
    FAILS(MO_INVALID_ARGUMENT, "NULL", CONVERT("a.gguf", "b.gguf", .rule_count = 1));
    FAILS(MO_INVALID_ARGUMENT, "NULL", CONVERT("a.gguf", "b.gguf", .set_count = 1));
    FAILS(MO_INVALID_ARGUMENT, "not a data type",
          CONVERT("a.gguf", "b.gguf", RULES(RULE(NULL, (mo_dtype_t)99, NULL))));
    FAILS(MO_INVALID_ARGUMENT, "the choices are int4-g128",
          CONVERT("a.gguf", "b.gguf", .scheme = "int3"));
    FAILS(MO_INVALID_ARGUMENT, "not both",
          CONVERT("a.gguf", "b.gguf", .scheme = "mxfp4", .preset = "q6_k"));
    FAILS(MO_INVALID_ARGUMENT, "no tensor suits mxfp4",
          CONVERT("a.gguf", "b.gguf", .scheme = "mxfp4"));
    FAILS(MO_INVALID_ARGUMENT, "must be a .gguf",
          CONVERT("a.gguf", "b.safetensors", .preset = "q6_k"));
    FAILS(MO_INVALID_ARGUMENT, "needs a match",
          CONVERT("a.gguf", "b.gguf", .preset = "q6_k", RULES(RULE(NULL, MO_F16, NULL))));
    ck_assert(count_files() == 1 && !mo_weights_scheme_name(6) && !mo_weights_preset_name(5));
    OK(mo_weights_convert("b.gguf", weights, NULL, NULL));
    mo_weights_release(weights);
    RELEASE(tensor);
}
