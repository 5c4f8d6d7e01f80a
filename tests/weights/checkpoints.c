/* Opening folders, memory, and other programs' quantised checkpoints. The peers' suite holds the
 * values to those programs themselves. */
#include "weights/files.h"

#include <sys/stat.h>

#define QUANTISED(members) "{\"quantization_config\":{" members "}}"
#define METHOD(name) "\"quant_method\":\"" name "\""
#define CT(weights)                                                                                \
    QUANTISED(METHOD("compressed-tensors") ",\"config_groups\":{\"g\":{\"weights\":{" weights "}}" \
                                           "}")
#define GPTQ(more) QUANTISED(METHOD("gptq") ",\"bits\":4,\"group_size\":32" more)
#define GPTQ_TENSORS "a.qweight s32:8x16 a.qzeros s32:2x2 a.scales f16:2x16"
#define AWQ_TENSORS "a.qweight s32:64x2 a.qzeros s32:2x2 a.scales f16:2x16"

/* Each value is worked out by hand, from stored elements that count from 1 to 7. */
static const struct {
    const char *config, *tensors, *name, *convention;
    int64_t index[3];
    double value;
} readable[] = {
    {NULL,
     "a.weight s8:3x8 a.weight_scale f32:3x1",
     "a.weight",
     "compressed-tensors",
     {2, 1},
     4 * 3},
    {NULL,
     "a.weight s8:3x8 a.weight_scale f32:3x2 a.weight_zero_point s8:3x2",
     "a.weight",
     "compressed-tensors",
     {1, 4},
     (6 - 4) * 4},
    {"\xEF\xBB\xBF{\"limit\":[0,Infinity],\r\n\"text_config\":" CT("\"type\":\"FLOAT\"") "}",
     "a.weight f8_e4m3:3x8 a.weight_scale bf16:scalar",
     "a.weight",
     "compressed-tensors",
     {0, 4},
     5},
    {NULL,
     "a.weight f8_e4m3:130x200 a.weight_scale_inv f32:2x2",
     "a.weight",
     "DeepSeek fp8",
     {129, 199},
     2 * 4},
    {QUANTISED(METHOD("fp8") ",\"weight_block_size\":[2,4]"),
     "a.weight f8_e4m3:3x8 a.weight_scale_inv f32:2x2",
     "a.weight",
     "DeepSeek fp8",
     {2, 0},
     3 * 3},
    {NULL,
     "a.weight u8:2x16 a.weight_scale f8_e4m3:2x2 a.weight_scale_2 f32:scalar",
     "a.weight",
     "NVIDIA NVFP4",
     {0, 20},
     2 * 2},
    {CT("\"num_bits\":4,\"type\":\"float\",\"group_size\":16"),
     "a.weight_packed u8:2x16 a.weight_scale f8_e4m3:2x2 a.weight_global_scale f32:1",
     "a.weight",
     "compressed-tensors NVFP4",
     {0, 20},
     2 * 2},
    {NULL,
     "a.weight_packed u8:2x16 a.weight_scale u8:2x1",
     "a.weight",
     "compressed-tensors MXFP4",
     {1, 0},
     1.5 * 0x1p-125},
    {NULL,
     "up_blocks u8:2x2x1x16 up_scales u8:2x2x1",
     "up",
     "gpt-oss MXFP4",
     {0, 1, 0},
     1.5 * 0x1p-125},
    {NULL,
     "a.weight_packed s32:1x1 a.weight_scale f16:1x1 a.weight_shape s64:2",
     "a.weight",
     "compressed-tensors packed",
     {0, 0},
     1 - 8},
    {CT("\"num_bits\":4,\"symmetric\":false"),
     "a.weight_packed s32:1x1 a.weight_scale f16:1 a.weight_shape s64:2 a.weight_zero_point s8:1",
     "a.weight",
     "compressed-tensors packed",
     {0, 1},
     0 - 8 - 1},
    {GPTQ(""), GPTQ_TENSORS, "a.weight", "GPTQ", {8, 8}, (4 - 3) * 2},
    {GPTQ(",\"checkpoint_format\":\"gptq_v2\""),
     GPTQ_TENSORS,
     "a.weight",
     "GPTQ",
     {8, 8},
     (4 - 2) * 2},
    {QUANTISED(METHOD("AWQ") ",\"bits\":4,\"group_size\":32"),
     AWQ_TENSORS,
     "a.weight",
     "AWQ",
     {8, 2},
     (6 - 2) * 2}};

TEST_UNLESS(conventions_open_as_scaled_objects, COUNT(readable), skip_without_yajl) {
    write_checkpoint("m", readable[_i].config, readable[_i].tensors);
    for (int by_folder = 0; by_folder < 2; by_folder++) {
        mo_weights_t *weights = open_weights(by_folder ? "m/" : "m/model.safetensors");
        const mo_weights_entry_t *entry = mo_weights_object(weights, 0);
        const mo_weights_entry_t *first = mo_weights_find(weights, mo_weights_name(weights, 0));
        ck_assert(mo_weights_object_count(weights) == 1 && !mo_weights_object(weights, 1) &&
                  entry == mo_weights_find_object(weights, readable[_i].name));
        ck_assert_str_eq(entry->convention, readable[_i].convention);
        ck_assert_str_eq(first->scaled_name, readable[_i].name);
        mo_memory_t *object = NULL, *stored = get(weights, first->name);
        OK(mo_weights_get_scaled(&object, weights, entry->name));
        ck_assert(!mo_memory_is_scaled(stored) &&
                  mo_desc_dtype(mo_memory_desc(object)) == entry->dtype);
        const bool is_mapped =
            mo_memory_get_data_handle(object) == mo_memory_get_data_handle(stored);
        ck_assert(is_mapped == (strcmp(entry->convention, "AWQ") != 0));
        mo_weights_release(weights);
        ck_assert_double_eq(element_at(object, readable[_i].index), readable[_i].value);
        RELEASE(object, stored);
    }
}

#define INT8 "a.weight s8:3x8 a.weight_scale f32:3x1"

/* A mistake keeps the folder from opening. A convention that we lack only keeps a matrix from being
 * read. */
static const struct {
    const char *config, *tensors;
    bool is_mistake;
    const char *file, *cause;
} unreadable[] = {
    {"", INT8, true, "config.json", "empty"},
    {"{\"a\":1,}", INT8, true, "config.json", "JSON is wrong on line 1"},
    {"\xFF\xFE{", INT8, true, "config.json", "UTF-16"},
    {"{\"quantization_config\":7}", INT8, true, "config.json", "must be an object"},
    {QUANTISED(METHOD("compressed-tensors")), INT8, true, "config.json",
     "config_groups is missing"},
    {CT("\"group_size\":\"8\""), INT8, true, "config.json", "group_size must be a whole number"},
    {CT("\"group_size\":0"), INT8, true, "config.json", "above 0"},
    {CT("\"strategy\":\"group\""), INT8, true, "config.json", "needs a group_size"},
    {CT("\"strategy\":\"block\",\"block_structure\":[2]"), INT8, true, "config.json",
     "two whole numbers"},
    {CT("\"group_size\":4"), INT8, true, "config.json", "is 3x1, and should be 3x2"},
    {CT("\"group_size\":-1,\"type\":\"float\""), INT8, true, "config.json", "its codes are s8"},
    {CT("\"group_size\":-1,\"symmetric\":false"), INT8, true, "config.json", "no zero points"},
    {GPTQ(""), INT8, true, "config.json", "quant_method"},
    {QUANTISED(METHOD("gptq") ",\"bits\":4"), GPTQ_TENSORS, true, "config.json",
     "group_size is missing"},
    {NULL, "a.weight s8:3x3 a.weight_scale f32:1x3", true, "model.safetensors", "is 1x3"},
    {NULL, "a.weight s8:3x8 a.weight_scale s8:3x1", true, "model.safetensors", "of a float type"},
    {GPTQ(""), "a.qweight s32:8x16 a.scales f16:2x16", true, "model.safetensors",
     "no \"a.qzeros\""},
    {GPTQ(""), GPTQ_TENSORS " a.weight f16:16x64", true, "model.safetensors", "has its name"},
    {NULL, "a.weight_packed s32:1x2 a.weight_scale f16:1x1 a.weight_shape s64:2", true,
     "model.safetensors", "should be 1x1"},
    {NULL, GPTQ_TENSORS, false, "model.safetensors", "GPTQ or AWQ"},
    {GPTQ(",\"desc_act\":true"), GPTQ_TENSORS, false, "model.safetensors", "activation order"},
    {GPTQ(""), GPTQ_TENSORS " a.g_idx s32:64", false, "model.safetensors", "activation order"},
    {GPTQ(",\"checkpoint_format\":\"marlin\""), GPTQ_TENSORS, false, "config.json", "marlin"},
    {QUANTISED(METHOD("gptq") ",\"bits\":2,\"group_size\":64"), GPTQ_TENSORS, false,
     "model.safetensors", "2 bits"},
    {QUANTISED(METHOD("awq") ",\"bits\":4,\"group_size\":32,\"version\":\"gemv\""), AWQ_TENSORS,
     false, "config.json", "gemv"},
    {QUANTISED(METHOD("bitsandbytes")), "a.weight s8:3x8 a.SCB f32:3", false, "config.json",
     "bitsandbytes"},
    {NULL, INT8 " a.pre_quant_scale f32:8", false, "model.safetensors", "pre_quant_scale"},
    {QUANTISED(METHOD("compressed-tensors") ",\"config_groups\":{\"a\":{\"weights\":{\"group_"
                                            "size\":4}},\"b\":{\"weights\":{\"group_size\":5}}}"),
     "a.weight s8:3x8 a.weight_scale f32:3x2", false, "model.safetensors", "both 1x4 and 1x5"}};

TEST_UNLESS(what_cannot_be_read_is_named, COUNT(unreadable), skip_without_yajl) {
    mo_memory_t *object = NULL;
    write_checkpoint("m", unreadable[_i].config, unreadable[_i].tensors);
    if (unreadable[_i].is_mistake) {
        REFUSED("m", unreadable[_i].cause);
        REFUSED("m", unreadable[_i].file);
    }
    mo_weights_t *weights = open_weights(unreadable[_i].is_mistake ? "m/model.safetensors" : "m");
    const mo_weights_entry_t *codes = mo_weights_object(weights, 0);
    EXPECT(codes->problem && strstr(codes->problem, unreadable[_i].cause) &&
               strstr(codes->problem, unreadable[_i].file),
           "%s", codes->problem);
    ck_assert(!codes->group && mo_weights_object_count(weights) == mo_weights_count(weights));
    ck_assert(mo_weights_get_scaled(&object, weights, "a.weight") != MO_OK && !object);
    ck_assert_str_eq(mo_last_error(), codes->problem);
    RELEASE(get(weights, codes->name));
    mo_weights_release(weights);
}

TEST_UNLESS(a_folder_stands_for_its_only_model, 1, skip_without_yajl) {
    write_checkpoint("m", "{\"quantization_config\":null}", "a.weight s8:2x2 mask_blocks u8:2x2");
    ck_assert(rename("m/model.safetensors", "m/unet.safetensors") == 0);
    mo_weights_t *weights = open_weights("m");
    ck_assert(!mo_weights_object(weights, 0)->problem && !mo_weights_object(weights, 1)->problem);
    mo_weights_release(weights);
    write_text("m/other.gguf", "");
    REFUSED("m", "several models");
    ck_assert(mkdir("old", 0777) == 0);
    write_text("old/pytorch_model.bin", "");
    REFUSED("old", "pickle");
    ck_assert(!mo_weights_object_count(NULL) && !mo_weights_object(NULL, 0) &&
              !mo_weights_find_object(NULL, "a"));
}

TEST_BOTH_FORMATS(weights_open_from_memory) {
    mo_memory_t *tensor = create_counting("f32:3x5"), *bytes = NULL, *odd = NULL;
    mo_weights_t *weights = NULL;
    size_t size = 0;
    enter_folder();
    OK(mo_weights_save(model_path(_i), 1, (const char *[]){"t"}, &tensor, NULL));
    const uint8_t *contents = read_file(model_path(_i), &size);
    OK(mo_memory_create_from_text(&bytes, "u8", 1, DIMS((int64_t)size + 1), NULL, 0));
    OK(mo_memory_slice(&odd, bytes, DIMS(1), DIMS((int64_t)size)));
    memcpy(mo_memory_get_data_handle(odd), contents, size);
    OK(mo_weights_open_memory(&weights, odd, 0));
    mo_memory_t *view = get(weights, "t");
    ck_assert_ptr_eq(mo_memory_get_data_handle(view), (char *)mo_memory_get_data_handle(odd) +
                                                          mo_weights_find(weights, "t")->offset);
    RELEASE(bytes, odd, view);
    expect_values(weights, "t", tensor);
    mo_weights_release(weights);
    char index[] = "{\"weight_map\":{}}";
    bytes = borrow("u8:17", index, 0);
    FAILS(MO_UNSUPPORTED, "only by a path", mo_weights_open_memory(&weights, bytes, 0));
    FAILS(MO_INVALID_ARGUMENT, "vector of u8", mo_weights_open_memory(&weights, tensor, 0));
    FAILS(MO_INVALID_ARGUMENT, "flags",
          mo_weights_open_memory(&weights, bytes, MO_FILE_COPY_ON_WRITE));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_open_memory(&weights, NULL, 0));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_open_memory(NULL, bytes, 0));
    RELEASE(tensor, bytes);
}
