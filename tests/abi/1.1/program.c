/* A program for the headers of 1.1. It passes each struct that starts with its size, and uses the
 * last field of each where a call can, because that is the field which a later release would lose.
 */
#include "../holds.h"

#include <memobj/weights.h>

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})

static mo_memory_t *create(const char *text) {
    mo_desc_t *desc = NULL;
    mo_memory_t *memory = NULL;
    HOLDS(!mo_desc_parse(&desc, text) && !mo_memory_create(&memory, desc, NULL, MO_ZERO_DATA));
    mo_desc_release(desc);
    return memory;
}

static double element(const mo_memory_t *memory, int64_t row, int64_t column) {
    double value = 0;
    HOLDS(!mo_memory_get_element(memory, DIMS(row, column), MO_F64, &value));
    return value;
}

/* Each group of 32 has 127 as its largest magnitude, times 1 in row 0 and times 2 in row 1. */
static mo_memory_t *create_ramp(void) {
    mo_memory_t *ramp = create("f32:2x32");
    float *values = mo_memory_get_data_handle(ramp);
    for (int i = 0; i < 32; i++) {
        values[i] = (float)(127 - 8 * i);
        values[32 + i] = 2 * values[i];
    }
    return ramp;
}

static bool match(const mo_memory_t *actual, const mo_memory_t *expected) {
    mo_comparison_t result = {.struct_size = sizeof result};
    HOLDS(!mo_memory_compare(actual, expected, 0, 0, &result, NULL));
    return result.differing == 0;
}

static mo_status_t allocate(void *count, size_t size, void **handle) {
    ++*(int *)count;
    *handle = aligned_alloc(64, size);
    return MO_OK;
}

static void release(void *count, void *handle, size_t size) {
    (void)size;
    --*(int *)count;
    free(handle);
}

static void count_labelled(const mo_live_object_t *object, void *count) {
    *(int *)count += object->struct_size >= sizeof *object && strcmp(object->label, "mine") == 0 &&
                     object->origin;
}

static void use_a_device_and_a_pool(const mo_memory_t *ramp) {
    int blocks = 0, labelled = 0;
    const mo_backend_t backend = {sizeof backend,
                                  MO_HANDLE_HOST,
                                  .allocate = allocate,
                                  .free = release,
                                  .allocate_pinned = allocate,
                                  .free_pinned = release};
    mo_device_t *device = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    HOLDS(!mo_device_create(&device, "own:2", &backend, &blocks));
    HOLDS(!mo_device_get_info(device, &info) && info.index == 2 && info.struct_size == sizeof info);

    mo_pool_t *pool = NULL;
    mo_memory_t *pooled = NULL;
    mo_pool_stats_t stats = {.struct_size = sizeof stats};
    mo_tracking_set_enabled(true);
    HOLDS(!mo_pool_create(&pool, device, 4096));
    HOLDS(!mo_pool_acquire(&pooled, pool, mo_memory_desc(ramp), 0));
    HOLDS(!mo_pool_get_stats(pool, &stats) && stats.misses == 1 && blocks == 1);
    HOLDS(!mo_memory_set_label(pooled, "mine") && !mo_tracking_list(count_labelled, &labelled));
    HOLDS(labelled == 1);
    mo_tracking_set_enabled(false);
    mo_memory_release(pooled);
    mo_pool_release(pool);
    mo_device_release(device);
    HOLDS(blocks == 0);
}

static void plan_an_arena(void) {
    const mo_arena_item_t items[] = {{0, 2, NULL, 64, 0}, {1, 3, NULL, 64, 0}};
    const mo_arena_options_t options = {sizeof options,
                                        .fixed_offsets = (uint64_t[]){128, MO_ANY_OFFSET}};
    mo_arena_plan_t *plan = NULL;
    HOLDS(!mo_arena_plan_create(&plan, items, 2, &options));
    HOLDS(mo_arena_plan_offsets(plan)[0] == 128 && mo_arena_plan_size(plan) == 192);
    mo_arena_plan_release(plan);
}

static void quantize(const mo_memory_t *ramp) {
    mo_memory_t *codes = create("s8:2x32:aB16b"), *back = create("f32:2x32");
    mo_quant_t quant = {sizeof quant, .rule = MO_SCALES_ABSMAX, .group = DIMS(1, 32),
                        .scales = create("f16:2x1")};
    HOLDS(!mo_quantize(codes, ramp, &quant, NULL));
    HOLDS(element(codes, 1, 1) == 119 && element(quant.scales, 1, 0) == 2);

    mo_quant_plan_t *plan = NULL;
    quant.flags = MO_DEQUANTIZE;
    quant.tensor_scale = create("f32:1");
    HOLDS(!mo_memory_fill(quant.tensor_scale, 4, NULL));
    HOLDS(!mo_quant_plan_create(&plan, mo_memory_desc(back), mo_memory_desc(codes), &quant));
    HOLDS(!mo_quant_plan_run(plan, back, codes, &quant, NULL) && element(back, 1, 1) == 119 * 8);

    const mo_reorder_options_t options = {sizeof options, MO_DEQUANTIZE, .scale_count = 2,
                                          .scales = (float[]){1, 3},
                                          .zero_points = (int32_t[]){0, 19}};
    HOLDS(!mo_reorder(back, codes, &options, NULL) && element(back, 1, 1) == 300);

    mo_memory_t *blocks = create("q8_0:2x32");
    HOLDS(!mo_join_blocks(blocks, codes, quant.scales, NULL, NULL) && match(blocks, ramp));
    HOLDS(!mo_memory_fill(codes, 0, NULL));
    HOLDS(!mo_split_blocks(codes, quant.scales, NULL, blocks, NULL) && element(codes, 0, 2) == 111);

    mo_quant_plan_release(plan);
    mo_memory_release(blocks);
    mo_memory_release(quant.tensor_scale);
    mo_memory_release(quant.scales);
    mo_memory_release(back);
    mo_memory_release(codes);
}

static void grow_and_compare(const mo_memory_t *ramp) {
    mo_memory_t *cache = NULL, *first_rows = NULL;
    HOLDS(!mo_memory_clone(&cache, ramp, NULL, NULL) &&
          !mo_memory_reserve(cache, DIMS(8, 32), NULL));
    const void *handle = mo_memory_get_data_handle(cache);
    HOLDS(!mo_memory_set_dims(cache, DIMS(3, 32), MO_ZERO_DATA, NULL));
    HOLDS(!mo_reorder_region(cache, DIMS(2, 4), ramp, DIMS(1, 0), DIMS(1, 2), NULL));
    HOLDS(mo_memory_get_data_handle(cache) == handle);
    HOLDS(element(cache, 2, 3) == 0 && element(cache, 2, 5) == 238);

    mo_comparison_t result = {.struct_size = sizeof result};
    HOLDS(!mo_memory_slice(&first_rows, cache, DIMS(0, 0), DIMS(2, 32)));
    HOLDS(!mo_memory_make_writable(first_rows, NULL));
    HOLDS(!mo_memory_set_element(first_rows, DIMS(1, 1), MO_F64, &(double){240}));
    HOLDS(!mo_memory_compare(first_rows, ramp, 0.5, 0, &result, NULL));
    HOLDS(result.differing == 1 && result.worst_error == 2 && result.worst_index[1] == 1);
    HOLDS(result.struct_size == sizeof result && element(cache, 1, 1) == 238);
    mo_memory_release(first_rows);
    mo_memory_release(cache);
}

/* The options and the metadata are this program's own, so they have the sizes of 1.1. */
static void save_and_open(const char *path, mo_weights_format_t format, mo_memory_t *ramp) {
    const mo_metadata_t note = {sizeof note, "note", .count = 1,
                                .values = (const char *[]){"cut here"}, .lengths = (size_t[]){3}};
    mo_weights_options_t options = {
        sizeof options, MO_SAVE_NO_SYNC, format, 1, (const mo_metadata_t *[]){&note}, NULL};
    mo_weights_t *weights = NULL;
    HOLDS(!mo_weights_save(path, 1, (const char *[]){"ramp"}, &ramp, &options));
    HOLDS(!mo_weights_open(&weights, path, MO_FILE_COPY_ON_WRITE));

    mo_weights_writer_t *writer = NULL;
    mo_desc_t *packed = NULL;
    HOLDS(!mo_desc_parse(&packed, "f16:2x32:BA4a8b"));
    HOLDS(!mo_weights_writer_create(&writer, path, &options));
    HOLDS(!mo_weights_writer_declare(writer, "packed", packed, 0));
    HOLDS(!mo_weights_writer_declare_like(writer, weights, "ramp"));
    HOLDS(!mo_weights_writer_put(writer, "ramp", ramp));
    HOLDS(!mo_weights_writer_put(writer, "packed", ramp) && !mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    mo_weights_release(weights);

    HOLDS(!mo_weights_open(&weights, path, 0));
    HOLDS(mo_weights_format(weights) == format && mo_weights_count(weights) == 2);
    const mo_metadata_t *stored = mo_weights_find_metadata(weights, "note");
    HOLDS(stored && stored->struct_size >= sizeof *stored && stored->lengths[0] == 3);
    const mo_weights_entry_t *entry = mo_weights_find(weights, "ramp");
    HOLDS(entry && entry->struct_size >= sizeof *entry && entry->size == 256);

    mo_memory_t *tensor = NULL, *mapped = NULL, *bytes = NULL;
    HOLDS(!mo_weights_get(&tensor, weights, "packed") && match(tensor, ramp));
    HOLDS(mo_desc_equal(mo_memory_desc(tensor), packed));
    HOLDS(!mo_weights_get_bytes(&bytes, weights, "ramp"));
    HOLDS(memcmp(mo_memory_get_data_handle(bytes), mo_memory_get_data_handle(ramp), 256) == 0);
    HOLDS(!mo_memory_from_file(&mapped, mo_memory_desc(ramp), entry->path, entry->offset,
                               MO_FILE_READ_ONLY, MO_UNALIGNED));
    HOLDS(match(mapped, ramp));
    mo_memory_release(mapped);
    mo_memory_release(bytes);
    mo_memory_release(tensor);
    mo_desc_release(packed);
    mo_weights_release(weights);
}

int main(void) {
    mo_memory_t *ramp = create_ramp();
    use_a_device_and_a_pool(ramp);
    plan_an_arena();
    quantize(ramp);
    grow_and_compare(ramp);
    save_and_open("saved.gguf", MO_FORMAT_GGUF, ramp);
    save_and_open("saved.safetensors", MO_FORMAT_SAFETENSORS, ramp);
    mo_memory_release(ramp);
}
