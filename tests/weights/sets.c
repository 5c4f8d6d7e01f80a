/* Saving shards and folders, and putting a tensor in parts. */
#include "support/random.h"
#include "weights/files.h"

static mo_weights_options_t sharded(int turn, uint64_t size, unsigned flags) {
    return (mo_weights_options_t){sizeof(mo_weights_options_t), flags | MO_SAVE_NO_SYNC,
                                  turn ? MO_FORMAT_GGUF : MO_FORMAT_SAFETENSORS,
                                  .max_shard_size = size};
}

/* Saves so many copies of a tensor, as t0, t1 and so on. */
static mo_status_t save_copies(const char *path, mo_memory_t *tensor, int count,
                               mo_weights_options_t options) {
    char texts[100][8];
    const char *names[100];
    mo_memory_t *tensors[100];
    for (int i = 0; i < count; i++) {
        snprintf(texts[i], sizeof texts[i], "t%d", i);
        names[i] = texts[i];
        tensors[i] = tensor;
    }
    enter_folder();
    return mo_weights_save(path, (size_t)count, names, tensors, &options);
}

static void expect_copies(const char *path, const mo_memory_t *tensor, size_t count, size_t files) {
    mo_weights_t *weights = open_weights(path);
    ck_assert_uint_eq(mo_weights_count(weights), count);
    ck_assert_uint_eq(mo_weights_file_count(weights), files);
    for (size_t i = 0; i < count; i++)
        expect_values(weights, mo_weights_name(weights, i), tensor);
    mo_weights_release(weights);
}

TEST_BOTH_FORMATS(a_set_replaces_the_old_one_however_that_was_sharded) {
    static const struct {
        uint64_t limit;
        int tensors, shards;
    } turns[] = {{0, 5, 1}, {128, 5, 3}, {1, 90, 90}, {191, 4, 2}, {192, 3, 1}};
    mo_memory_t *tensor = create_counting("f32:2x8");
    for (int i = 0; i < COUNT(turns); i++) {
        const int files = turns[i].shards + (turns[i].shards > 1 && _i == 0);
        OK(save_copies("m", tensor, turns[i].tensors,
                       sharded(_i, turns[i].limit, MO_SAVE_AS_FOLDER)));
        expect_copies("m", tensor, (size_t)turns[i].tensors, (size_t)files);
        ck_assert_int_eq(count_files_in("m"), files);
    }
    write_text("net2.gguf", "another model");
    OK(save_copies(_i ? "net.gguf" : "net.safetensors", tensor, 2, sharded(_i, 64, 0)));
    expect_copies(_i ? "net-00002-of-00002.gguf" : "net.safetensors.index.json", tensor, 2,
                  3U - (size_t)_i);
    ck_assert(exists("net2.gguf") &&
              exists(_i ? "net-00001-of-00002.gguf" : "net-00001-of-00002.safetensors"));
    RELEASE(tensor);
}

TEST_BOTH_FORMATS(a_scaled_object_stays_in_one_shard) {
    mo_memory_t *values = create_counting("f32:4x32"), *opened = NULL,
                *object = create_scaled("s8:4x32:BA2a8b",
                                        SCHEME(MO_SCALES_ABSMAX, DIMS(1, 32), MO_F32, 0));
    OK(mo_reorder(object, values, NULL, NULL));
    OK(save_copies("m", object, 3, sharded(_i, 1, MO_SAVE_AS_FOLDER)));
    mo_weights_t *weights = open_weights("m");
    ck_assert_str_eq(mo_weights_find(weights, "t2")->path,
                     mo_weights_find(weights, "t2_scale")->path);
    ck_assert_str_ne(mo_weights_find(weights, "t2")->path, mo_weights_find(weights, "t1")->path);
    OK(mo_weights_get_scaled(&opened, weights, "t2"));
    ck_assert(mo_weights_object_count(weights) == 3 && element_at(opened, DIMS(0, 6)) == 7);
    mo_weights_release(weights);
    RELEASE(values, object, opened);
}

static mo_status_t stop_at_the_end(uint64_t written, uint64_t total, void *context) {
    (void)context;
    return written == total ? MO_IO_ERROR : MO_OK;
}

TEST_BOTH_FORMATS(a_set_that_is_stopped_leaves_nothing) {
    mo_memory_t *tensor = create_counting("f32:2x8");
    mo_weights_options_t options = sharded(_i, 64, MO_SAVE_AS_FOLDER);
    OK(save_copies("m", tensor, 2, options));
    options.progress = stop_at_the_end;
    FAILS(MO_IO_ERROR, "stopped", save_copies("m", tensor, 70, options));
    FAILS(MO_IO_ERROR, "stopped", save_copies("new", tensor, 3, options));
    expect_copies("m", tensor, 2, 3U - (size_t)_i);
    ck_assert(count_files_in("m") == 3 - _i && !exists("new"));
    RELEASE(tensor);
}

TEST(wrong_sets_are_refused) {
    mo_memory_t *tensor = create_counting("f32:2");
    mo_weights_writer_t *writer = NULL;
    const mo_weights_options_t folder = sharded(1, 0, MO_SAVE_AS_FOLDER);
    write_text("file", "");
    FAILS(MO_IO_ERROR, "not a folder", save_copies("file", tensor, 1, folder));
    FAILS(MO_IO_ERROR, "make the folder", save_copies("no/such", tensor, 1, folder));
    FAILS(MO_INVALID_ARGUMENT, "no shards",
          save_copies("a.npy", tensor, 1,
                      (mo_weights_options_t){sizeof folder, .max_shard_size = 1}));
    OK(mo_weights_writer_create(&writer, "a.gguf", NULL));
    FAILS(MO_INVALID_ARGUMENT, "only a folder", mo_weights_writer_add_file(writer, "a", "", 0));
    mo_weights_writer_release(writer);
    OK(mo_weights_writer_create(&writer, "m", &folder));
    FAILS(MO_INVALID_ARGUMENT, "not the name", mo_weights_writer_add_file(writer, "../a", "", 0));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_writer_add_file(writer, NULL, "", 0));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_writer_add_file(NULL, "a", "", 0));
    OK(mo_weights_writer_add_file(writer, "model.gguf", "", 0));
    FAILS(MO_INVALID_ARGUMENT, "duplicate", mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    ck_assert_int_eq(count_files(), 1);
    RELEASE(tensor);
}

/* Cuts `whole` along `dim` at random multiples of `grain`, and puts the parts. */
static void put_in_parts(random_t *random, mo_weights_writer_t *writer, const mo_memory_t *whole,
                         int dim, int64_t grain) {
    const mo_desc_t *desc = mo_memory_desc(whole);
    int64_t start[3] = {0}, dims[3];
    memcpy(dims, mo_desc_dims(desc), (size_t)mo_desc_rank(desc) * sizeof *dims);
    for (const int64_t all = dims[dim]; start[dim] < all; start[dim] += dims[dim]) {
        mo_memory_t *part = NULL;
        FAILS(MO_INVALID_ARGUMENT, "not been put whole", mo_weights_writer_commit(writer));
        dims[dim] = grain * random_in(random, 1, (int)(all / grain / 2 + 1));
        dims[dim] = dims[dim] < all - start[dim] ? dims[dim] : all - start[dim];
        OK(mo_memory_slice(&part, whole, start, dims));
        OK(mo_weights_writer_put_part(writer, "t", dim, part));
        RELEASE(part);
    }
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
}

TEST(parts_give_the_bytes_of_the_whole) {
    static const char *const texts[] = {
        "f32:37",        "bf16:9x11x5:cab",  "s4:37x71",   "u4:21x3x7:bca", "s4:70x150:BA16a64b2a",
        "s8:3x5:AB4a8b", "f16:1x33x9:aBc8b", "q8_0:7x160", "q4_k:1024",     "f64:1100x1000:bA16a"};
    random_t random = {25};
    enter_folder();
    for (int i = 0; i < 3 * COUNT(texts); i++) {
        mo_memory_t *expected = create_counting(texts[i / 3]), *values = NULL;
        const mo_desc_t *desc = mo_memory_desc(expected);
        const int rank = mo_desc_rank(desc), dim = i % rank;
        mo_weights_writer_t *writer = NULL;
        OK(mo_memory_create_from_text(&values, "f32", rank, mo_desc_dims(desc), NULL, 0));
        OK(mo_reorder(values, expected, NULL, NULL));
        OK(mo_reorder(expected, values, NULL, NULL));
        OK(mo_weights_writer_create(&writer, "m.gguf", NULL));
        OK(mo_weights_writer_declare(writer, "t", desc, MO_SAVE_KEEP_ORDER));
        const bool has_blocks = mo_dtype_class(mo_desc_dtype(desc)) == MO_CLASS_BLOCK;
        put_in_parts(&random, writer, values, dim,
                     has_blocks && dim == rank - 1 ? mo_dtype_block_elements(mo_desc_dtype(desc))
                                                   : 1);
        mo_weights_t *weights = open_weights("m.gguf");
        mo_memory_t *saved = get(weights, "t");
        EXPECT(mo_desc_equal(mo_memory_desc(saved), desc) &&
                   same_bytes(mo_memory_get_data_handle(saved), mo_memory_get_data_handle(expected),
                              mo_desc_size(desc)),
               "%s differs along dim %d", texts[i / 3], dim);
        mo_weights_release(weights);
        RELEASE(expected, values, saved);
    }
}

TEST_EACH(a_scaled_object_is_put_in_parts, 2) {
    random_t random = {26};
    mo_memory_t *values = create_counting("f32:22x96"), *opened = NULL,
                *object = create_scaled("f4_e2m1:22x96",
                                        SCHEME(MO_SCALES_NVFP4, DIMS(4, 16), MO_F8_E4M3, 0));
    mo_desc_t *packed = parse("f4_e2m1:22x96:BA8a32b");
    mo_weights_writer_t *writer = NULL;
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_reorder(object, values, NULL, NULL));
    const mo_quant_t quant = quant_of(object);
    enter_folder();
    OK(mo_weights_writer_create(&writer, "m.gguf", NULL));
    OK(mo_weights_writer_declare_scaled(writer, "t", packed, &quant, 0));
    put_in_parts(&random, writer, object, _i, quant.group[_i]);
    mo_weights_t *weights = open_weights("m.gguf");
    OK(mo_weights_get_scaled(&opened, weights, "t"));
    OK(mo_memory_compare(opened, object, 0, 0, &result, NULL));
    ck_assert(result.differing == 0 && mo_desc_equal(mo_memory_desc(opened), packed));
    mo_weights_release(weights);
    mo_desc_release(packed);
    RELEASE(values, object, opened);
}

TEST(wrong_parts_are_refused) {
    const mo_scheme_t *scheme = SCHEME(MO_SCALES_NVFP4, DIMS(2, 16), MO_F8_E4M3, 0);
    mo_memory_t *part = create_counting("f32:2x16"), *haloed = create("f32:2x16:pad=1+1,0+0"),
                *whole = create_scaled("f4_e2m1:5x16", scheme),
                *pair = create_scaled("f4_e2m1:2x16", scheme),
                *one = create_scaled("f4_e2m1:1x16", scheme);
    mo_desc_t *plain = parse("f32:3x16");
    mo_weights_writer_t *writer = NULL;
    const mo_quant_t quant = quant_of(whole);
    enter_folder();
    OK(mo_weights_writer_create(&writer, "m.gguf", NULL));
    OK(mo_weights_writer_declare(writer, "t", plain, 0));
    OK(mo_weights_writer_declare(writer, "h", mo_memory_desc(haloed), 0));
    OK(mo_weights_writer_declare_scaled(writer, "s", mo_memory_desc(whole), &quant, 0));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_writer_put_part(writer, "t", 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "NULL", mo_weights_writer_put_part(NULL, "t", 0, part));
    FAILS(MO_INVALID_ARGUMENT, "no dim 2", mo_weights_writer_put_part(writer, "t", 2, part));
    FAILS(MO_INVALID_ARGUMENT, "other dims", mo_weights_writer_put_part(writer, "t", 1, part));
    FAILS(MO_UNSUPPORTED, "halo", mo_weights_writer_put_part(writer, "h", 0, part));
    OK(mo_weights_writer_put_part(writer, "t", 0, part));
    FAILS(MO_INVALID_ARGUMENT, "room for 1 more", mo_weights_writer_put_part(writer, "t", 0, part));
    FAILS(MO_INVALID_ARGUMENT, "along dim 0", mo_weights_writer_put_part(writer, "t", 1, part));
    FAILS(MO_INVALID_ARGUMENT, "inside a group", mo_weights_writer_put_part(writer, "s", 0, one));
    OK(mo_memory_fill(pair, 1, NULL));
    OK(mo_weights_writer_put_part(writer, "s", 0, pair));
    OK(mo_memory_fill(pair, 2, NULL));
    FAILS(MO_INVALID_ARGUMENT, "tensor scales", mo_weights_writer_put_part(writer, "s", 0, pair));
    mo_weights_writer_release(writer);
    mo_desc_release(plain);
    RELEASE(part, haloed, whole, pair, one);
}
