/* The files in files/ and what they hold. `stored write`, linked to release 1.1, wrote them in its
 * current folder, and they must never be written again. `stored` alone checks the weights files
 * there against the same tables. The trace is read by tool.sh. */
#include "../holds.h"

#include <memobj/weights.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Element i, in row-major order, is first + step * (i % period), which its type holds exactly. */
typedef struct {
    const char *name, *desc;
    double first, step;
    int period;
} tensor_t;

static const tensor_t tensors[] = {
    {"plain", "f32:2x3", -1.5, 0.75, 6},
    {"scalar", "f64:scalar", 0.1, 0, 1},
    {"empty", "f16:0x3", 0, 0, 1},
    {"caf\xC3\xA9 \"bf16\"", "bf16:3x5", -64, 8, 15},
    {"integers", "s64:4", -9e15, 6e15, 4},
    /* These are prepacked in both formats. */
    {"blocked", "s4:5x6:BA2a4b2a", -8, 1, 16},
    {"halo", "u8:2x3:pad=1+0,1+2:fill=128", 1, 3, 6},
    {"transposed", "f16:3x4:ba", -2, 0.25, 12},
    /* GGUF lacks these types, or so many dims. */
    {"flags", "bool:5", 0, 1, 2},
    {"unsigned", "u16:2x2", 60000, 7, 4},
    {"f8", "f8_e4m3:2x4", -2, 0.5, 8},
    {"powers", "e8m0:3", 2, 2, 2},
    {"complex", "c64:3", 1, -2, 3},
    {"deep", "s8:1x2x1x2x3", -5, 1, 12},
    /* safetensors lacks these. */
    {"nibbles", "u4:3x3", 15, -1, 9},
    {"q4_0", "q4_0:2x32", -8, 1, 16},
    {"q8_0", "q8_0:1x64", 127, -8, 32},
    {"mxfp4", "mxfp4:1x32", 0, 0.5, 5},
};

/* A .npy file holds one tensor, which is named after the file. */
static const tensor_t arrays[] = {{"rows", "f32:2x3", -1.5, 0.75, 6},
                                  {"columns", "s16:3x4:ba", -300, 55, 12}};

#define KEY(key, dtype, is_array, type, ...)                                                       \
    &(mo_metadata_t) {                                                                             \
        sizeof(mo_metadata_t), key, dtype, is_array, COUNT(((type[]){__VA_ARGS__})),               \
            (type[]){__VA_ARGS__}, NULL                                                            \
    }

static const mo_metadata_t *const metadata[] = {
    KEY("text", 0, false, const char *, "na\xC3\xAFve\n"),
    KEY("tokens", 0, true, const char *, "<s>", "", "b"),
    KEY("flag", MO_BOOL, false, bool, true),
    KEY("small", MO_S8, false, int8_t, -3),
    KEY("layers", MO_U32, false, uint32_t, 32),
    KEY("large", MO_U64, false, uint64_t, UINT64_MAX),
    KEY("epsilon", MO_F32, false, float, 1e-5F),
    KEY("scores", MO_F64, true, double, 0.1, -2),
    KEY("one", MO_S16, true, int16_t, -7),
};

static const char *const models[] = {"model.safetensors", "model.gguf"};

static double value_at(const tensor_t *tensor, int64_t i) {
    return tensor->first + tensor->step * (double)(i % tensor->period);
}

static mo_memory_t *create(const char *text) {
    mo_desc_t *desc = NULL;
    mo_memory_t *memory = NULL;
    HOLDS(!mo_desc_parse(&desc, text) && !mo_memory_create(&memory, desc, NULL, MO_ZERO_DATA));
    mo_desc_release(desc);
    return memory;
}

static mo_memory_t *create_filled(const tensor_t *tensor) {
    mo_memory_t *memory = create(tensor->desc), *plain = NULL;
    const mo_desc_t *desc = mo_memory_desc(memory);
    mo_desc_t *doubles = NULL;
    HOLDS(!mo_desc_create(&doubles, MO_F64, mo_desc_rank(desc), mo_desc_dims(desc), NULL));
    HOLDS(!mo_memory_create(&plain, doubles, NULL, 0));
    double *values = mo_memory_get_data_handle(plain);
    for (int64_t i = 0; i < mo_desc_element_count(desc); i++)
        values[i] = value_at(tensor, i);
    HOLDS(!mo_reorder(memory, plain, NULL, NULL));
    mo_memory_release(plain);
    mo_desc_release(doubles);
    return memory;
}

static void save(const char *path, const tensor_t *table, size_t count, size_t key_count) {
    const char *names[COUNT(tensors)];
    mo_memory_t *objects[COUNT(tensors)];
    for (size_t i = 0; i < count; i++) {
        names[i] = table[i].name;
        objects[i] = create_filled(&table[i]);
    }
    const mo_weights_options_t options = {sizeof options, MO_SAVE_KEEP_ORDER,
                                          .metadata_count = key_count, .metadata = metadata};
    HOLDS(!mo_weights_save(path, count, names, objects, &options));
    for (size_t i = 0; i < count; i++)
        mo_memory_release(objects[i]);
}

/* The trace has every kind of event, and its peak is during the rebinding. */
static void record_trace(void) {
    static char bytes[100];
    HOLDS(!mo_trace_start("trace.json"));
    mo_memory_t *input = create("f32:64"), *hidden = create("f32:256"), *user = create("u8:100");
    mo_memory_t *view = NULL;
    HOLDS(!mo_memory_set_label(input, "input") && !mo_memory_set_label(hidden, "hidden"));
    HOLDS(!mo_memory_set_data_handle(user, &(mo_buffer_t){bytes, sizeof bytes, NULL, NULL}, 0));
    HOLDS(!mo_memory_reshape(&view, hidden, 2, (int64_t[]){16, 16}));
    mo_memory_release(input);
    mo_memory_t *output = create("f32:16");
    HOLDS(!mo_memory_set_label(output, "output"));
    mo_memory_release(hidden);
    mo_memory_release(view);
    mo_memory_release(output);
    mo_memory_release(user);
    HOLDS(!mo_trace_stop());
}

static void check_tensor(const mo_weights_t *weights, const tensor_t *tensor) {
    mo_desc_t *desc = NULL;
    mo_memory_t *memory = NULL;
    printf("  %s\n", tensor->name);
    HOLDS(!mo_desc_parse(&desc, tensor->desc) && !mo_weights_get(&memory, weights, tensor->name));
    HOLDS(mo_desc_equal(mo_memory_desc(memory), desc) && !mo_memory_verify_padding(memory, NULL));
    for (int64_t i = 0; i < mo_desc_element_count(desc); i++) {
        int64_t index[MO_MAX_RANK], rest = i;
        for (int dim = mo_desc_rank(desc) - 1; dim >= 0; dim--) {
            index[dim] = rest % mo_desc_dims(desc)[dim];
            rest /= mo_desc_dims(desc)[dim];
        }
        double value[2];
        HOLDS(!mo_memory_get_element(memory, index, MO_C128, value));
        HOLDS(value[0] == value_at(tensor, i) && value[1] == 0);
    }
    mo_memory_release(memory);
    mo_desc_release(desc);
}

static void check_metadata(const mo_weights_t *weights, const mo_metadata_t *wanted) {
    const mo_metadata_t *found = mo_weights_find_metadata(weights, wanted->key);
    printf("  %s\n", wanted->key);
    HOLDS(found && found->dtype == wanted->dtype && found->is_array == wanted->is_array);
    HOLDS(found->count == wanted->count);
    if (wanted->dtype) {
        const size_t size = wanted->count * (size_t)mo_dtype_bits(wanted->dtype) / 8;
        HOLDS(memcmp(found->values, wanted->values, size) == 0);
        return;
    }
    const char *const *found_texts = found->values, *const *wanted_texts = wanted->values;
    for (size_t i = 0; i < wanted->count; i++)
        HOLDS(strcmp(found_texts[i], wanted_texts[i]) == 0);
}

static void check(const char *path, const tensor_t *table, size_t count, size_t key_count) {
    mo_weights_t *weights = NULL;
    puts(path);
    HOLDS(!mo_weights_open(&weights, path, 0) && mo_weights_count(weights) == count);
    for (size_t i = 0; i < count; i++)
        check_tensor(weights, &table[i]);
    for (size_t i = 0; i < key_count; i++)
        check_metadata(weights, metadata[i]);
    /* The GGUF writer added general.alignment and general.quantization_version. */
    const size_t added = mo_weights_format(weights) == MO_FORMAT_GGUF ? 2 : 0;
    HOLDS(mo_weights_metadata_count(weights) == key_count + added);
    mo_weights_release(weights);
}

int main(int argc, char **argv) {
    const bool writes = argc > 1 && strcmp(argv[1], "write") == 0;
    void (*visit)(const char *, const tensor_t *, size_t, size_t) = writes ? save : check;
    for (size_t i = 0; i < COUNT(models); i++)
        visit(models[i], tensors, COUNT(tensors), COUNT(metadata));
    visit("rows.npy", &arrays[0], 1, 0);
    visit("columns.npy", &arrays[1], 1, 0);
    if (writes)
        record_trace();
}
