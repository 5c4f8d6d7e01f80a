/* Whatever is saved opens again, and what would not is refused with its cause. */
#include "weights/files.h"

enum { MOST_NAMES = 1 << 21, NAME_SIZE = 8 };

/* These take a gigabyte or more, which is too slow under sanitizers and emulators. */
static const char *skip_large(int turn) {
    if (scaled_down(100) < 100 || sizeof(size_t) < 8)
        return "it is too large for this build";
    return skip_safetensors_without_yajl(turn);
}

static mo_status_t save_copies(const char *path, size_t count, const char *desc,
                               const mo_weights_options_t *options) {
    mo_memory_t *tensor = create(desc);
    mo_weights_writer_t *writer = NULL;
    mo_status_t status = mo_weights_writer_create(&writer, path, options);
    for (size_t i = 0; i < 2 * count && status == MO_OK; i++) {
        char name[24];
        snprintf(name, sizeof name, "%lx", (unsigned long)(i % count));
        status = i < count ? mo_weights_writer_declare(writer, name, mo_memory_desc(tensor), 0)
                           : mo_weights_writer_put(writer, name, tensor);
    }
    if (status == MO_OK)
        status = mo_weights_writer_commit(writer);
    mo_weights_writer_release(writer);
    mo_memory_release(tensor);
    return status;
}

TEST_BOTH_FORMATS(many_empty_tensors_of_rank_12_open_again) {
    const size_t count = (size_t)scaled_down(120000);
    OK(save_copies(model_path(_i), count, "u8:0x1x1x1x1x1x1x1x1x1x1x1", NULL));
    mo_weights_t *weights = open_weights(model_path(_i));
    ck_assert(mo_weights_count(weights) == count && mo_weights_find(weights, "0")->rank == 12);
    mo_weights_release(weights);
}

TEST_EACH(empty_tensors_with_huge_dims_open_again_or_are_refused, 2) {
    static const char *const texts[] = {"u8:0x9223372036854775807", "u8:9223372036854775807x0",
                                        "u8:4294967296x4294967296x0", "u8:0x4294967296x4294967296",
                                        "f64:4611686018427387904x0"};
    enter_folder();
    const char *path = _i ? "a.gguf" : "a.npy";
    int saved = 0;
    for (int i = 0; i < COUNT(texts); i++) {
        mo_desc_t *desc = NULL;
        if (mo_desc_parse(&desc, texts[i]) != MO_OK)
            continue;
        const mo_status_t status = save_copies(path, 1, texts[i], NULL);
        EXPECT(status == MO_OK || status == MO_OVERFLOW, "%s: %s", texts[i], mo_last_error());
        if (status == MO_OK) {
            mo_weights_t *weights = open_weights(path);
            mo_memory_t *tensor = get(weights, mo_weights_name(weights, 0));
            ck_assert_str_eq(text_of(mo_memory_desc(tensor)), text_of(desc));
            mo_memory_release(tensor);
            mo_weights_release(weights);
            saved++;
        }
        mo_desc_release(desc);
    }
    ck_assert_int_gt(saved, 0);
}

/* Saves one prepacked tensor, which adds keys of our own, and so many keys with the same value. */
static mo_status_t save_keys(const char *path, size_t count, mo_metadata_t value) {
    struct {
        mo_metadata_t value;
        char key[NAME_SIZE];
    } *pairs = calloc(count, sizeof *pairs);
    const mo_metadata_t **pointers = calloc(count, sizeof(mo_metadata_t *));
    ck_assert(pairs && pointers);
    for (size_t i = 0; i < count; i++) {
        snprintf(pairs[i].key, NAME_SIZE, "%x", (unsigned)i & 0xFFFFFF);
        pairs[i].value = value;
        pairs[i].value.struct_size = sizeof value;
        pairs[i].value.key = pairs[i].key;
        pointers[i] = &pairs[i].value;
    }
    const mo_weights_options_t options = {sizeof options, MO_SAVE_NO_SYNC, .metadata_count = count,
                                          .metadata = pointers};
    const mo_status_t status = save_copies(path, 1, "f32:3:A4a", &options);
    free(pairs);
    free(pointers);
    return status;
}

TEST_UNLESS(our_own_keys_count_towards_the_limit, 2, skip_large) {
    FAILS(MO_UNSUPPORTED, "counting the library's own",
          save_keys(model_path(_i), MOST_NAMES - 1,
                    (mo_metadata_t){.dtype = MO_U8, .count = 1, .values = "\1"}));
    ck_assert_int_eq(count_files(), 0);
}

TEST_UNLESS(a_header_past_the_limit_is_refused, 2, skip_large) {
    enum { MIB = 1 << 20 };
    static char text[MIB + 1];
    const char *texts[] = {memset(text, 'x', MIB)};
    FAILS(_i ? MO_UNSUPPORTED : MO_INVALID_ARGUMENT,
          _i ? "limit of 1073741824" : "limit of 100000000",
          save_keys(model_path(_i), _i ? 1025 : 96, (mo_metadata_t){.count = 1, .values = texts}));
    ck_assert_int_eq(count_files(), 0);
}
