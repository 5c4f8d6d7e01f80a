/* Files that are made by hand: ordinary ones, odd ones and hostile ones. */
#include "weights/files.h"

#include <sys/stat.h>
#include <unistd.h>

#define N(number) ((int64_t)(number))

static void expect_desc(const mo_weights_t *weights, const char *name, const char *text,
                        int first_byte) {
    mo_memory_t *tensor = get(weights, name);
    const uint8_t *bytes = mo_memory_get_data_handle(tensor);
    ck_assert_str_eq(text_of(mo_memory_desc(tensor)), text);
    ck_assert(mo_memory_is_read_only(tensor) && (!first_byte || *bytes == first_byte));
    mo_memory_release(tensor);
}

static void expect_only_bytes(const mo_weights_t *weights, const char *name, const char *type,
                              size_t size) {
    mo_memory_t *tensor = NULL;
    ck_assert(!mo_weights_find(weights, name)->dtype);
    FAILS(MO_UNSUPPORTED, type, mo_weights_get(&tensor, weights, name));
    OK(mo_weights_get_bytes(&tensor, weights, name));
    ck_assert_uint_eq(mo_desc_size(mo_memory_desc(tensor)), size);
    mo_memory_release(tensor);
}

static void expect_file(const mo_weights_t *weights, size_t index, const char *path,
                        uint64_t unread_size) {
    const mo_weights_file_t *file = mo_weights_file(weights, index);
    ck_assert(file && file->struct_size == sizeof *file);
    ck_assert_str_eq(file->path, path);
    ck_assert_uint_eq(file->unread_size, unread_size);
}

/* `slack` is the padding at the end, which may be missing. */
static void expect_every_cut_to_be_refused(const char *path, size_t slack) {
    size_t size = 0;
    const uint8_t *bytes = read_file(path, &size);
    char needed[40];
    snprintf(needed, sizeof needed, " %zu", size - slack);
    for (size_t cut = 0; cut < size - slack; cut++) {
        write_file("cut", bytes, cut);
        REFUSED("cut", "truncated");
    }
    REFUSED("cut", needed);
}

/* Release 1.1 had no descriptor for these types, so its programs get and put their bytes. */
TEST_UNLESS(fnuz_floats_open_as_tensors_and_as_bytes, 1, skip_without_yajl) {
    write_safetensors("a",
                      "{\"m3\":{\"dtype\":\"F8_E4M3FNUZ\",\"shape\":[2,3],\"data_offsets\":[0,6]},"
                      "\"m2\":{\"dtype\":\"F8_E5M2FNUZ\",\"shape\":[2],\"data_offsets\":[6,8]}}",
                      8);
    mo_weights_t *weights = open_weights("a");
    expect_desc(weights, "m3", "f8_e4m3fnuz:2x3", 1);
    expect_desc(weights, "m2", "f8_e5m2fnuz:2", 7);
    mo_memory_t *bytes = NULL;
    OK(mo_weights_get_bytes(&bytes, weights, "m3"));
    ck_assert_str_eq(text_of(mo_memory_desc(bytes)), "u8:6");
    SAME_BYTES(mo_memory_get_data_handle(bytes), "\1\2\3\4\5\6", 6);
    mo_memory_release(bytes);

    static const char *const names[] = {"m3", "m2"};
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(&writer, "copy.safetensors", NULL));
    for (int i = 0; i < COUNT(names); i++)
        OK(mo_weights_writer_declare_like(writer, weights, names[i]));
    for (int i = 0; i < COUNT(names); i++) {
        OK(mo_weights_get_bytes(&bytes, weights, names[i]));
        OK(mo_weights_writer_put(writer, names[i], bytes));
        mo_memory_release(bytes);
    }
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    mo_weights_release(weights);
    weights = open_weights("copy.safetensors");
    expect_desc(weights, "m3", "f8_e4m3fnuz:2x3", 1);
    expect_desc(weights, "m2", "f8_e5m2fnuz:2", 7);
    mo_weights_release(weights);
}

TEST_UNLESS(safetensors_opens_at_any_alignment, 1, skip_without_yajl) {
    write_safetensors("a",
                      " {\"h\":{\"dtype\":\"F16\",\"shape\":[1],\"data_offsets\":[0,2]},"
                      "\"f\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[2,14]},"
                      "\"e\":{\"dtype\":\"F32\",\"shape\":[0,5],\"data_offsets\":[14,14]},"
                      "\"\":{\"dtype\":\"I8\",\"shape\":[],\"data_offsets\":[14,15]},"
                      "\"six\":{\"dtype\":\"F6_E2M3\",\"shape\":[4],\"data_offsets\":[15,18]},"
                      "\"new\":{\"dtype\":\"F3\",\"shape\":[7],\"data_offsets\":[18,21]},"
                      "\"__metadata__\":{\"format\":\"p\\u0000t\"}}\r\n",
                      21);
    mo_weights_t *weights = open_weights("a");
    ck_assert(mo_weights_count(weights) == 6 &&
              mo_weights_format(weights) == MO_FORMAT_SAFETENSORS);
    ck_assert_str_eq(mo_weights_name(weights, 1), "f");
    expect_desc(weights, "h", "f16:1", 1);
    expect_desc(weights, "f", "f32:3", 3);
    expect_desc(weights, "e", "f32:0x5", 0);
    expect_desc(weights, "", "s8:scalar", 15);
    expect_only_bytes(weights, "six", "F6_E2M3", 3);
    expect_only_bytes(weights, "new", "F3", 3);
    ck_assert_uint_eq(*mo_weights_find_metadata(weights, "format")->lengths, 3);
    mo_memory_t *tensor = NULL;
    FAILS(MO_INVALID_ARGUMENT, "no tensor \"g\"", mo_weights_get(&tensor, weights, "g"));
    tensor = get(weights, "");
    mo_weights_release(weights);
    ck_assert(element_at(tensor, NULL) == 15);
    mo_memory_release(tensor);
    expect_every_cut_to_be_refused("a", 0);

    write_safetensors("a", "{}", 0);
    ck_assert_uint_eq(mo_weights_count(weights = open_weights("a")), 0);
    mo_weights_release(weights);
}

TEST_UNLESS(bad_safetensors_is_refused, 1, skip_without_yajl) {
    static const struct {
        const char *json;
        size_t data_size;
        const char *message;
    } cases[] = {
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]},"
         "\"b\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[1,3]}}",
         3, "overlaps"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[1,3]}}", 3, "leaves a gap"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[90,92]}}", 2, "past the end"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}", 3, "tensors end at"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]},"
         "\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[2,2]}}",
         2, "duplicate"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,4]}}", 4, "takes 8 bytes"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[4294967296,4294967296],\"data_offsets\":[0,0]}}", 0,
         "overflow"},
        {"{\"a\":{\"dtype\":\"F4\",\"shape\":[3],\"data_offsets\":[0,2]}}", 2, "whole blocks"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[1.0],\"data_offsets\":[0,1]}}", 1, "whole numbers"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[-1],\"data_offsets\":[0,1]}}", 1, "not negative"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[1,0]}}", 1, "end before"},
        {"{\"a\":[]}", 0, "needs a dtype"},
        {"{\"__metadata__\":{\"a\":1}}", 0, "not a text"},
        {"{\"\\u001b[2J\":1}", 0, "?[2J"},
        {"[]", 0, "not an object"},
        {"7", 0, "not an object"},
        {"", 0, "JSON is wrong"},
        {"{\n\n,}", 0, "wrong on line 3, at byte 4"},
        {"{\"__metadata__\":{}", 0, "JSON is wrong"},
        {"{}{}", 0, "trailing"},
        {"{} \"a", 0, "trailing"},
        {"{}/**/", 0, "JSON is wrong"},
        {"{\"__metadata__\":{},\"__metadata__\":null}", 0, "\"__metadata__\" in its JSON is a dup"},
        {"{\"__metadata__\":{\"a\":\"\",\"b\":\"\",\"\\u0061\":\"\"}}", 0, "duplicate"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"shape\":[0],\"data_offsets\":[0,0]}}", 0,
         "duplicate"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[0,9223372036854775808],\"data_offsets\":[0,0]}}", 0,
         "63 bits"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[0e0],\"data_offsets\":[0,0]}}", 0, "whole numbers"},
        {"{\"__metadata__\":{\"a\\u0000b\":\"\"}}", 0, "without NUL"},
        {"{\"__metadata__\":{\"\xC0\xAF\":\"\"}}", 0, "not UTF-8"},
        {"{\"__metadata__\":{\"a\":\"\xED\xA0\x80\"}}", 0, "not UTF-8"},
        {"{\"__metadata__\":{\"a\":\"\\udc00\"}}", 0, "not UTF-8"},
        {"{\"__metadata__\":{\"a\":\"\\ud800x\"}}", 0, "surrogate"},
        {"{\"__metadata__\":{\"a\":\"\\uD800\\\\u\"}}", 0, "surrogate"},
        {"{\"__metadata__\":{\"a\":\"\\udbff\\u0041\"}}", 0, "surrogate"},
        {"{\"__metadata__\":{\"a\":\"\n\"}}", 0, "JSON is wrong"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        write_safetensors("a", cases[i].json, cases[i].data_size);
        REFUSED("a", cases[i].message);
    }
    static char json[1 << 20];
    const uint64_t length = sizeof json - 8;
    memcpy(memset(json, '[', sizeof json), &length, sizeof length);
    write_file("a", json, sizeof json);
    REFUSED("a", "nested more than 128");
    write_file("a", "\1\1\1\1\1\0\0\0{}", 10);
    REFUSED("a", "past the limit of 100000000");
}

TEST_UNLESS(json_is_decoded_exactly, 1, skip_without_yajl) {
    write_safetensors(
        "a",
        "{\"\\ud83d\\uDE00\\\\ud800\\/\":{\"more\":[{\"a\":1e999},{\"a\":[true,null]}],"
        "\"dtype\":\"U8\",\"shape\":[0,9223372036854775807],\"data_offsets\":[0,0]}}",
        0);
    static const char index[] =
        "{\"weight_map\":{\"\xF0\x9F\x98\x80\\\\ud800/\":\"a\"}, \"metadata\":"
        "{\"k\": {\"x\": [0.1, \"\\n\", false, null, {}]}}}";
    write_file("index", index, strlen(index));
    mo_weights_t *weights = open_weights("index");
    ck_assert_str_eq(mo_weights_name(weights, 0), "\xF0\x9F\x98\x80\\ud800/");
    ck_assert_int_eq(mo_weights_find(weights, mo_weights_name(weights, 0))->dims[1], INT64_MAX);
    ck_assert_str_eq(*(const char *const *)mo_weights_metadata(weights, 0)->values,
                     "{\"x\":[0.1,\"\\n\",false,null,{}]}");
    mo_weights_release(weights);
}

TEST(strangers_are_named) {
#define FILE_OF(bytes, message)                                                                    \
    { bytes, sizeof(bytes) - 1, message }
    static const struct {
        const char *bytes;
        size_t size;
        const char *message;
    } cases[] = {FILE_OF("version https://git-lfs.github.com/spec/v1\noid", "Git LFS pointer"),
                 FILE_OF("\r\n<!DOCTYPE html><html>", "HTML"),
                 FILE_OF("PK\3\4\0\0\b\b\0\0\0\0", "zip archive"),
                 FILE_OF("\x80\2\x8a\nl\xfc\x9c"
                         "F\xf9 j",
                         "pickle"),
                 FILE_OF("\x80\4\x95\x20\0\0\0\0\0\0\0}", "pickle"),
                 FILE_OF("GGUF\0\0\0\3", "big-endian"),
                 FILE_OF("\0\0\0\0\0\0\0\2{}", "big-endian"),
                 FILE_OF("GGUF\1\0\0\0", "version 1"),
                 FILE_OF("\xFF\xFE{\0}\0", "UTF-16"),
                 FILE_OF("Entry not found", "not safetensors"),
                 FILE_OF("", "empty")};
    for (int i = 0; i < COUNT(cases); i++) {
        write_file("a", cases[i].bytes, cases[i].size);
        REFUSED("a", cases[i].message);
    }
    REFUSED(".", "folder");
    REFUSED("b", "b: cannot open it");
    ck_assert(mkfifo("pipe", 0600) == 0);
    REFUSED("pipe", "not a regular file");
}

static void write_index(const char *json) {
    write_file("snapshot/index.json", json, strlen(json));
}

TEST_UNLESS(an_index_opens_its_shards, 1, skip_without_yajl) {
    write_safetensors("blob", "{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}", 2);
    ck_assert(mkdir("snapshot", 0700) == 0 && symlink("../blob", "snapshot/one") == 0);
    write_safetensors("snapshot/two",
                      "{\"b\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[0,4]}}", 4);
    write_index("\xEF\xBB\xBF\r\n{\r\n\t"
                "\"metadata\": {\"total_size\": 6},"
                "\r\n"
                "\"weight_map\" : {\"b\": \"./two\", \"a\": \"one\"}}"
                "\r\n");
    mo_weights_t *weights = open_weights("snapshot/index.json");
    expect_desc(weights, "a", "u8:2", 1);
    expect_desc(weights, "b", "s16:2", 1);
    ck_assert_str_eq(*(const char *const *)mo_weights_metadata(weights, 0)->values, "6");
    ck_assert(mo_weights_file_count(weights) == 3 && !mo_weights_file(weights, 3));
    expect_file(weights, 0, "snapshot/index.json", 0);
    expect_file(weights, 1, "snapshot/two", 0);
    expect_file(weights, 2, "snapshot/one", 0);
    mo_weights_release(weights);
    static const char *const wrong[][2] = {
        {"{\"weight_map\":{\"a\":\"../blob\"}}", "outside the model's folder"},
        {"{\"weight_map\":{\"a\":\"/etc/passwd\"}}", "outside"},
        {"{\"weight_map\":{\"a\":\"x/../../blob\"}}", "outside"},
        {"{\"weight_map\":{\"a\":\"three\"}}", "three: cannot open"},
        {"{\"weight_map\":{\"a\":\"two\"}}", "not in its shard"},
        {"{\"weight_map\":{\"a\":\"index.json\"}}", "not in its shard"},
        {"{\"weight_map\":{\"a\":1}}", "not a file's name"},
        {"{\"model_type\":\"gpt2\"}", "no weight_map"}};
    for (int i = 0; i < COUNT(wrong); i++) {
        write_index(wrong[i][0]);
        REFUSED("snapshot/index.json", wrong[i][1]);
    }
}

/* Shard "one" has a stale, prepacked "a" before its "b". */
TEST_UNLESS(the_index_decides_between_copies, 1, skip_without_yajl) {
    write_safetensors("one",
                      "{\"__metadata__\":{\"memobj.version\":\"1\",\"memobj.desc.a\":\"u4:3\"},"
                      "\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]},"
                      "\"b\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[2,3]}}",
                      3);
    write_safetensors("two", "{\"a\":{\"dtype\":\"I8\",\"shape\":[2],\"data_offsets\":[0,2]}}", 2);
    static const char *const indexes[] = {"{\"weight_map\":{\"a\":\"./two\",\"b\":\"one\"}}",
                                          "{\"weight_map\":{\"b\":\"./one\",\"a\":\"two\"}}"};
    for (size_t i = 0; i < 2; i++) {
        write_file("index", indexes[i], strlen(indexes[i]));
        mo_weights_t *weights = open_weights("index");
        ck_assert_uint_eq(mo_weights_count(weights), 2);
        expect_desc(weights, "a", "s8:2", 1);
        expect_desc(weights, "b", "u8:1", 3);
        expect_file(weights, 2 - i, "one", 2);
        expect_file(weights, 1 + i, "two", 0);
        mo_weights_release(weights);
    }
    write_safetensors("two",
                      "{\"b\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]},"
                      "\"c\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]},"
                      "\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]}}",
                      0);
    static const char undecided[] = "{\"weight_map\":{\"b\":\"one\",\"c\":\"two\"}}";
    write_file("index", undecided, strlen(undecided));
    REFUSED("index", "\"a\" is a duplicate");
}

TEST(gguf_opens_with_its_metadata) {
    write_gguf("a", "488 s44 s448ss s4481 s48848 s4848 s4848 p z", N(2), N(3), N(3),
               "general.alignment", N(4), N(128), "tokens", N(9), N(8), N(2), "a", "\xFF", "flags",
               N(9), N(7), N(1), N(255), "q", N(2), N(32), N(2), N(8), N(0), "iq", N(1), N(256),
               N(16), N(128), "new", N(1), N(9), N(999), N(256), N(128), N(261));
    mo_weights_t *weights = open_weights("a");
    expect_desc(weights, "q", "q8_0:2x32", 1);
    expect_only_bytes(weights, "iq", "IQ2_XXS", 66);
    expect_only_bytes(weights, "new", "type 999", 5);
    const mo_metadata_t *tokens = mo_weights_metadata(weights, 1),
                        *flags = mo_weights_find_metadata(weights, "flags");
    ck_assert(tokens->is_array && !tokens->dtype && tokens->count == 2 && tokens->lengths[1] == 1);
    ck_assert_str_eq(((const char *const *)tokens->values)[1], "\xFF");
    ck_assert(flags->dtype == MO_BOOL && *(const uint8_t *)flags->values == 1 &&
              !mo_weights_metadata(weights, 3));
    mo_weights_release(weights);

    write_gguf("a", "488 s448ss", N(3), N(0), N(1), "tokens", N(9), N(8), N(2), "a", "b");
    ck_assert_uint_eq(mo_weights_count(weights = open_weights("a")), 0);
    mo_weights_release(weights);
    write_gguf("a", "488 s4s s4848 p z", N(3), N(1), N(1), "k", N(8), "v", "t", N(1), N(3), N(0),
               N(0), N(32), N(32));
    expect_every_cut_to_be_refused("a", 20);
}

TEST(bad_gguf_is_refused) {
#define BAD(message, ...)                                                                          \
    write_gguf("a", __VA_ARGS__);                                                                  \
    REFUSED("a", message)
    BAD("claims 1099511627776 tensors", "488z", N(3), N(1) << 40, N(0), N(99));
    BAD("claims 18446744073709551615 values", "488 s448", N(3), N(0), N(1), "k", N(9), N(0), N(-1));
    BAD("nested array", "488 s448z", N(3), N(0), N(1), "k", N(9), N(9), N(1), N(20));
    BAD("13 is not a type", "488 s48", N(3), N(0), N(1), "k", N(13), N(0));
    BAD("\"k\" is a duplicate", "488 s44 s44", N(3), N(0), N(2), "k", N(4), N(0), "k", N(4), N(0));
    BAD("0 is no alignment", "488 s44", N(3), N(0), N(1), "general.alignment", N(4), N(0));
    BAD("overflow", "488 s48848", N(3), N(1), N(0), "t", N(2), N(1) << 32, N(1) << 32, N(0), N(0));
    BAD("whole blocks", "488 s48848", N(3), N(1), N(0), "t", N(2), N(16), N(2), N(2), N(0));
    BAD("no multiple", "488 s4848 pz", N(3), N(1), N(0), "t", N(1), N(1), N(0), N(4), N(32), N(32));
    BAD("not UTF-8", "488 s4848", N(3), N(1), N(0), "\xC0\x80", N(1), N(0), N(0), N(0));
    BAD("rank 99", "488 s4z", N(3), N(1), N(0), "t", N(99), N(999));
    BAD("overlaps", "488 s4848 s4848 pz", N(3), N(2), N(0), "t", N(1), N(9), N(0), N(0), "u", N(1),
        N(1), N(0), N(32), N(32), N(64));
    BAD("this release reads 1 and 2", "488 s4s", N(3), N(0), N(1), "memobj.version", N(8), "3");
#define PACKED(text)                                                                               \
    "488 s4s s4s s4848 pz", N(3), N(1), N(2), "memobj.version", N(8), "1", "memobj.desc.t", N(8),  \
        text, "t", N(1), N(8), N(24), N(0), N(32), N(8)
    BAD("takes 16 bytes", PACKED("f32:3:A4a"));
    BAD("not dense", PACKED("f64:99999999:strides=0"));
}

/* Version 1 of our notes, as it was first written. It must open for good. */
TEST(a_prepacked_tensor_of_version_1_opens) {
    mo_weights_t *weights = NULL;
    mo_memory_t *tensor = NULL;
    write_gguf("a", PACKED("s4:4x4:BA2a4b2a"));
    expect_desc(weights = open_weights("a"), "t", "s4:4x4:BA2a4b2a", 1);
    mo_weights_release(weights);
    write_gguf("a", PACKED("s16:3:A4a"));
    FAILS(MO_DIRTY_PADDING, "t: ", mo_weights_get(&tensor, weights = open_weights("a"), "t"));
    mo_weights_release(weights);
    OK(mo_weights_open(&weights, "a", MO_TRUST_PADDING));
    expect_desc(weights, "t", "s16:3:A4a", 1);
    mo_weights_release(weights);
}

TEST_UNLESS(safetensors_notes_of_version_1_open, 1, skip_without_yajl) {
    write_safetensors("a",
                      "{\"__metadata__\":{\"n\":\"7\",\"memobj.value.n\":\"020000000700\","
                      "\"memobj.version\":\"1\",\"memobj.desc.t\":\"u4:3\"},"
                      "\"t\":{\"dtype\":\"U8\",\"shape\":[64],\"data_offsets\":[0,64]}}",
                      64);
    mo_weights_t *weights = open_weights("a");
    const mo_metadata_t *value = mo_weights_metadata(weights, 0);
    expect_desc(weights, "t", "u4:3", 1);
    ck_assert(mo_weights_metadata_count(weights) == 1 && value->dtype == MO_U16 &&
              *(const uint16_t *)value->values == 7);
    mo_weights_release(weights);
}

static void write_part(const char *path, int64_t number, const char *name) {
    write_gguf(path, "488 s42 s42 s44 s4848 pz", N(3), N(1), N(3), "split.no", N(2), number,
               "split.count", N(2), N(2), "split.tensors.count", N(5), N(2), name, N(1), N(2), N(0),
               N(0), N(32), N(8));
}

TEST(any_part_opens_a_split_gguf) {
    static const char *const paths[] = {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"};
    write_part(paths[0], 0, "a");
    REFUSED(paths[0], "m-00002-of-00002.gguf: cannot open");
    write_part(paths[1], 0, "b");
    REFUSED(paths[0], "says that it is part 1");
    write_part(paths[1], 1, "b");
    for (int i = 0; i < 2; i++) {
        mo_weights_t *weights = open_weights(paths[i]);
        ck_assert_str_eq(mo_weights_name(weights, 1), "b");
        expect_desc(weights, "a", "f32:2", 1);
        mo_weights_release(weights);
    }
    write_part("renamed.gguf", 0, "a");
    REFUSED("renamed.gguf", "does not end in -00001-of-00002.gguf");
}

TEST(npy_opens_however_it_is_spelt) {
    static const char *const cases[][2] = {
        {"{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }  \n", "s16:2x3:ba"},
        {"{\"shape\":(3L,),u'fortran_order':False,'descr':'f4'}\r\n", "f32:3"},
        {"{'descr': '>u1', 'fortran_order': True, 'shape': ()}", "u8:scalar"},
        {"{'descr': '=i2', 'fortran_order': False, 'shape': (6,1)}", "s16:6x1"}};
    for (int i = 0; i < COUNT(cases); i++) {
        write_npy("x.y.npy", cases[i][0], 12);
        mo_weights_t *weights = open_weights("./x.y.npy");
        expect_desc(weights, "x.y", cases[i][1], 1);
        mo_weights_release(weights);
    }
    expect_every_cut_to_be_refused("x.y.npy", 0);
    write_npy("a", "{'descr': '<V2', 'fortran_order': False, 'shape': (6,)}", 12);
    mo_weights_t *weights = open_weights("a");
    expect_only_bytes(weights, "a", "<V2", 12);
    mo_weights_release(weights);
    static const char *const wrong[][2] = {
        {"{'descr': '>f4', 'fortran_order': False, 'shape': (1,)}", "big-endian"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "pickle"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "records"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}", "overflow"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "not a dict"},
        {"{'descr': '<f4', 'shape': (1,)}", "not a dict"}};
    for (int i = 0; i < COUNT(wrong); i++) {
        write_npy("a", wrong[i][0], 4);
        REFUSED("a", wrong[i][1]);
    }
}

static void expect_unread(const char *path, uint64_t unread_size) {
    mo_weights_t *weights = open_weights(path);
    ck_assert_uint_eq(mo_weights_file_count(weights), 1);
    expect_file(weights, 0, path, unread_size);
    ck_assert(!mo_weights_count(weights) || mo_weights_find(weights, "a")->dtype == MO_F32);
    mo_weights_release(weights);
}

TEST(bytes_that_a_copy_would_drop_are_counted) {
    for (int extra = 0; extra < 40; extra++) {
        write_npy("a", "{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}",
                  12 + (size_t)extra);
        expect_unread("a", (uint64_t)extra);
        write_gguf("a", "488 s4848 pz", N(3), N(1), N(0), "a", N(1), N(3), N(0), N(0), N(32),
                   N(12 + extra));
        expect_unread("a", extra > 20 ? (uint64_t)extra - 20 : 0);
        write_gguf("a", "488z", N(3), N(0), N(0), N(extra));
        expect_unread("a", extra > 8 ? (uint64_t)extra - 8 : 0);
    }
    write_gguf("a", "488 s4848 pz", N(3), N(1), N(0), "a", N(1), N(3), N(0), N(64), N(32), N(96));
    expect_unread("a", 64);
}

TEST(a_part_without_tensors_is_listed) {
    static const char *const paths[] = {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"};
    write_gguf(paths[0], "488 s42 s42", N(3), N(0), N(2), "split.no", N(2), N(0), "split.count",
               N(2), N(2));
    write_gguf(paths[1], "488 s42 s42 s4848 pz", N(3), N(1), N(2), "split.no", N(2), N(1),
               "split.count", N(2), N(2), "t", N(1), N(2), N(0), N(0), N(32), N(37));
    for (int i = 0; i < 2; i++) {
        mo_weights_t *weights = open_weights(paths[i]);
        ck_assert_uint_eq(mo_weights_file_count(weights), 2);
        expect_file(weights, 0, paths[0], 0);
        expect_file(weights, 1, paths[1], 5);
        mo_weights_release(weights);
    }
}

/* Two vectors, "a" and "b", each given as its length, type number and offset. */
static void write_two(const int64_t *a, const int64_t *b, int64_t data_size) {
    write_gguf("a", "488 s4848 s4848 pz", N(3), N(2), N(0), "a", N(1), a[0], a[1], a[2], "b", N(1),
               b[0], b[1], b[2], N(32), data_size);
}

/* Copies both in the opposite order, so that each has other neighbours. */
static void copy_two(const mo_weights_t *weights, uint32_t alignment) {
    const mo_metadata_t *key =
        &(mo_metadata_t){sizeof *key, "general.alignment", MO_U32, false, 1, &alignment, NULL};
    const mo_weights_options_t options = {sizeof options, MO_SAVE_NO_SYNC, .metadata_count = 1,
                                          &key};
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(&writer, "copy.gguf", &options));
    OK(mo_weights_writer_declare_like(writer, weights, "b"));
    OK(mo_weights_writer_declare_like(writer, weights, "a"));
    for (size_t i = 0; i < 2; i++) {
        const char *name = mo_weights_name(weights, i);
        mo_memory_t *tensor = NULL;
        OK((mo_weights_find(weights, name)->dtype ? mo_weights_get
                                                  : mo_weights_get_bytes)(&tensor, weights, name));
        OK(mo_weights_writer_put(writer, name, tensor));
        mo_memory_release(tensor);
    }
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
}

static void expect_same_bytes(const mo_weights_t *copy, const mo_weights_t *weights,
                              const char *name) {
    const mo_weights_entry_t *new = mo_weights_find(copy, name),
                             *old = mo_weights_find(weights, name);
    mo_memory_t *bytes[2];
    ck_assert_str_eq(new->type, old->type);
    ck_assert(new->size >= old->size &&new->size_is_unchecked == old->size_is_unchecked);
    OK(mo_weights_get_bytes(&bytes[0], copy, name));
    OK(mo_weights_get_bytes(&bytes[1], weights, name));
    if (old->size)
        SAME_BYTES(mo_memory_get_data_handle(bytes[0]), mo_memory_get_data_handle(bytes[1]),
                   (size_t)old->size);
    release_all(bytes, 2);
}

static const struct {
    int64_t a[3], b[3], data_size;
    const char *types[2];
    uint64_t sizes[2];
} doubtful[] = {
    {{0, 999, 0}, {8, 0, 0}, 32, {"type 999", "F32"}, {0, 32}},        /* empty, and first */
    {{8, 0, 0}, {0, 999, 32}, 32, {"F32", "type 999"}, {32, 0}},       /* empty, and last */
    {{9, 999, 0}, {0, 0, 32}, 64, {"type 999", "F32"}, {64, 0}},       /* around an empty one */
    {{8, 0, 0}, {900, 999, 32}, 39, {"F32", "type 999"}, {32, 7}},     /* cut short */
    {{33, 43, 0}, {1, 0, 64}, 96, {"F8_E4M3", "F32"}, {33, 4}},        /* only padding */
    {{32, 43, 0}, {1, 0, 64}, 96, {"type 43", "F32"}, {64, 4}},        /* a gap */
    {{1, 0, 0}, {1, 0, 64}, 96, {"type 0", "F32"}, {64, 4}},           /* a gap after any type */
    {{1, 0, 0}, {32, 43, 32}, 96, {"F32", "type 43"}, {4, 64}},        /* a gap at the end */
    {{32, 43, 0}, {4, 43, 64}, 96, {"type 43", "type 43"}, {64, 32}},  /* one gap tells on both */
    {{64, 43, 0}, {64, 43, 32}, 64, {"type 43", "type 43"}, {32, 32}}, /* a narrower type */
};

TEST_EACH(a_gguf_tensor_of_an_unknown_type_is_kept_whole, COUNT(doubtful)) {
    write_two(doubtful[_i].a, doubtful[_i].b, doubtful[_i].data_size);
    mo_weights_t *weights = open_weights("a");
    for (size_t i = 0; i < 2; i++) {
        const mo_weights_entry_t *entry = mo_weights_find(weights, mo_weights_name(weights, i));
        const bool is_unknown = *doubtful[_i].types[i] == 't';
        ck_assert_str_eq(entry->type, doubtful[_i].types[i]);
        ck_assert_uint_eq(entry->size, doubtful[_i].sizes[i]);
        ck_assert(entry->size_is_unchecked == is_unknown && !entry->dtype == is_unknown);
    }
    expect_file(weights, 0, "a", 0);
    for (uint32_t alignment = 8; alignment <= 512; alignment *= 4) {
        copy_two(weights, alignment);
        mo_weights_t *copy = open_weights("copy.gguf");
        expect_same_bytes(copy, weights, "a");
        expect_same_bytes(copy, weights, "b");
        expect_file(copy, 0, "copy.gguf", 0);
        mo_weights_release(copy);
    }
    mo_weights_release(weights);
}

TEST(an_unknown_type_does_not_hide_certain_damage) {
    write_two(DIMS(8, 0, 0), DIMS(9, 999, 32), 32);
    REFUSED("a", "truncated");
    write_two(DIMS(9, 999, 0), DIMS(9, 999, 64), 40);
    REFUSED("a", "truncated");
    write_two(DIMS(8, 0, 0), DIMS(64, 43, 32), 64);
    REFUSED("a", "truncated");
    write_two(DIMS(9, 999, 0), DIMS(9, 999, 0), 64);
    REFUSED("a", "overlaps");
}
