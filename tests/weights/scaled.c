/* Scaled objects in files. */
#include "support/fixtures.h"
#include "weights/files.h"

static mo_memory_t *quantized(const char *text, const mo_scheme_t *scheme) {
    mo_memory_t *values = create("f32:6x64"), *memory = create_scaled(text, scheme);
    for (int i = 0; i < 6 * 64; i++)
        ((float *)mo_memory_get_data_handle(values))[i] = (float)(i * 37 % 101 - 30) / 7;
    OK(mo_reorder(memory, values, NULL, NULL));
    RELEASE(values);
    return memory;
}

static void expect_object(const mo_weights_t *weights, const char *name,
                          const mo_memory_t *expected, bool is_scaled) {
    mo_memory_t *opened = NULL;
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_weights_get_scaled(&opened, weights, name));
    OK(mo_memory_compare(opened, expected, 0, 0, &result, NULL));
    ck_assert(result.differing == 0 && mo_memory_is_scaled(opened) == is_scaled &&
              mo_memory_is_read_only(opened));
    ck_assert(!is_scaled || (quant_of(opened).rule == quant_of(expected).rule &&
                             mo_desc_equal(mo_memory_desc(opened), mo_memory_desc(expected))));
    RELEASE(opened);
}

TEST_BOTH_FORMATS(a_scaled_object_opens_again_as_one) {
    enter_folder();
    const char *path = model_path(_i), *copy = "copy.gguf", *const names[] = {"a", "b", "c"};
    mo_memory_t *objects[] = {
        quantized("u4:6x64:BA4a16b", SCHEME(MO_SCALES_MINMAX, DIMS(1, 32), MO_F16, MO_U8)),
        quantized("f4_e2m1:6x64", SCHEME(MO_SCALES_NVFP4, DIMS(INT64_MAX, 16), MO_F8_E4M3, 0)),
        create_on(NULL, "f32:2", MO_ZERO_DATA)};
    mo_weights_t *weights = NULL;
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_save(path, 3, names, objects, NULL));
    OK(mo_weights_open(&weights, path, 0));
    ck_assert_uint_eq(mo_weights_count(weights), 7);
    ck_assert_str_eq(mo_weights_find(weights, "b_tensor_scale")->scaled_name, "b");
    ck_assert_ptr_null(mo_weights_find(weights, "c")->scaled_name);
    /* A program that knows nothing of scales copies the file tensor by tensor. */
    OK(mo_weights_writer_create(&writer, copy, NULL));
    for (size_t i = 0; i < 7; i++)
        OK(mo_weights_writer_declare_like(writer, weights, mo_weights_name(weights, i)));
    for (size_t i = 0; i < 7; i++) {
        mo_memory_t *stored = NULL;
        OK(mo_weights_get(&stored, weights, mo_weights_name(weights, i)));
        ck_assert(!mo_memory_is_scaled(stored));
        OK(mo_weights_writer_put(writer, mo_weights_name(weights, i), stored));
        RELEASE(stored);
    }
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    mo_weights_release(weights);
    OK(mo_weights_open(&weights, copy, 0));
    for (int i = 0; i < 3; i++)
        expect_object(weights, names[i], objects[i], i < 2);
    mo_weights_release(weights);
    OK(mo_weights_save("a.npy", 1, names, objects, NULL));
    OK(mo_weights_open(&weights, "a.npy", 0));
    expect_object(weights, "a", objects[0], false);
    mo_weights_release(weights);
    release_all(objects, 3);
}

TEST(a_writer_never_takes_codes_for_values) {
    enter_folder();
    mo_memory_t *scaled = quantized("s8:6x64", SCHEME(MO_SCALES_ABSMAX, DIMS(1, 32), MO_F16, 0)),
                *values = create("f32:6x64"),
                *other = quantized("s8:6x64", SCHEME(MO_SCALES_ABSMAX, DIMS(1, 40), MO_F16, 0));
    const mo_desc_t *desc = mo_memory_desc(scaled);
    const mo_quant_t quant = quant_of(scaled);
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(&writer, "m.gguf", NULL));
    OK(mo_weights_writer_declare(writer, "x_scale", desc, 0));
    FAILS(MO_INVALID_ARGUMENT, "\"x_scale\" is a duplicate",
          mo_weights_writer_declare_scaled(writer, "x", desc, &quant, 0));
    FAILS(MO_INVALID_ARGUMENT, "quant is NULL",
          mo_weights_writer_declare_scaled(writer, "x", desc, NULL, 0));
    FAILS(
        MO_INVALID_ARGUMENT, "need the dims 6x64",
        mo_weights_writer_declare_scaled(
            writer, "y", desc, &(mo_quant_t){sizeof quant, .group = DIMS(1, 1), quant.scales}, 0));
    OK(mo_weights_writer_declare(writer, "x", mo_memory_desc(values), 0));
    OK(mo_weights_writer_declare_scaled(writer, "y", desc, &quant, 0));
    FAILS(MO_INVALID_ARGUMENT, "rounded to the type of its codes",
          mo_weights_writer_put(writer, "x_scale", scaled));
    FAILS(MO_INVALID_ARGUMENT, "declared as scaled", mo_weights_writer_put(writer, "y", values));
    FAILS(MO_INVALID_ARGUMENT, "other types or groups", mo_weights_writer_put(writer, "y", other));
    OK(mo_weights_writer_put(writer, "x_scale", values));
    OK(mo_weights_writer_put(writer, "x", scaled));
    OK(mo_weights_writer_put(writer, "y", scaled));
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    mo_weights_t *weights = NULL;
    OK(mo_weights_open(&weights, "m.gguf", 0));
    expect_object(weights, "x", scaled, false);
    expect_object(weights, "y", scaled, true);
    mo_weights_release(weights);
    RELEASE(scaled, values, other);
}

/* The file is written by hand, so that the format stays as it is. */
static mo_status_t open_with_note(mo_memory_t **out, const char *note, const char *scales) {
    char header[512];
    const uint64_t size = (uint64_t)snprintf(
        header, sizeof header,
        "{\"__metadata__\":{\"memobj.version\":\"2\",\"memobj.scaled.w\":\"%s\"},"
        "\"w\":{\"dtype\":\"I8\",\"shape\":[1,2],\"data_offsets\":[4,6]},"
        "\"%s\":{\"dtype\":\"F32\",\"shape\":[1,1],\"data_offsets\":[0,4]}}",
        note, scales);
    FILE *file = fopen("w.safetensors", "wb");
    ck_assert(fwrite(&size, 8, 1, file) && fwrite(header, (size_t)size, 1, file) &&
              fwrite("\0\0\0\x40\x03\xFC", 6, 1, file) && !fclose(file));
    mo_weights_t *weights = NULL;
    MO_RETURN_ON_ERROR(mo_weights_open(&weights, "w.safetensors", 0));
    const mo_status_t status = mo_weights_get_scaled(out, weights, "w");
    mo_weights_release(weights);
    return status;
}

#define NOTE(group) "rule=1 flags=0 zero_points=0 tensor_scale=0 group=" group

TEST_UNLESS(notes_of_version_2_open, 1, skip_without_yajl) {
    enter_folder();
    mo_memory_t *memory = NULL;
    FAILS(MO_INVALID_ARGUMENT, "no tensor \"w_scale\"",
          open_with_note(&memory, NOTE("1x2"), "other"));
    FAILS(MO_INVALID_ARGUMENT, "need the dims 1x2",
          open_with_note(&memory, NOTE("1x1"), "w_scale"));
    FAILS(MO_INVALID_ARGUMENT, "a group for 1", open_with_note(&memory, NOTE("2"), "w_scale"));
    FAILS(MO_INVALID_ARGUMENT, "at least 1", open_with_note(&memory, NOTE("0x2"), "w_scale"));
    FAILS(MO_INVALID_ARGUMENT, "does not say how",
          open_with_note(&memory, NOTE("1x99999999999999999999"), "w_scale"));
    FAILS(MO_INVALID_ARGUMENT, "does not say how", open_with_note(&memory, "rule=1", "w_scale"));
    OK(open_with_note(&memory, NOTE("1x2"), "w_scale"));
    ck_assert(element_at(memory, DIMS(0, 0)) == 6 && element_at(memory, DIMS(0, 1)) == -8);
    RELEASE(memory);
}
