/* Saving, and opening again. */
#include "support/devices.h"
#include "support/trial.h"
#include "weights/files.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAVING(...) (&(mo_weights_options_t){sizeof(mo_weights_options_t), __VA_ARGS__})
#define NAMES(...) ((const char *const[]){__VA_ARGS__})

static mo_memory_t *counting(const char *text) {
    mo_memory_t *memory = create(text), *flat = NULL;
    const mo_desc_t *desc = mo_memory_desc(memory);
    mo_desc_t *plain = NULL;
    OK(mo_desc_create(&plain, MO_S8, mo_desc_rank(desc), mo_desc_dims(desc), NULL));
    OK(mo_memory_create(&flat, plain, NULL, 0));
    int8_t *values = mo_memory_get_data_handle(flat);
    for (size_t i = 0; i < mo_desc_size(plain); i++)
        values[i] = (int8_t)((int)(i % 13 + i % 251 / 250) - 6);
    OK(mo_reorder(memory, flat, NULL, NULL));
    mo_memory_release(flat);
    mo_desc_release(plain);
    return memory;
}

static void count_report(mo_mistake_t mistake, const char *text, void *count) {
    (void)text;
    *(int *)count += mistake == MO_MISTAKE_STALE_ARENA_ITEM;
}

TEST_BOTH_FORMATS(the_checker_stops_a_stale_arena_item_from_being_saved) {
    int reports = 0;
    enter_folder();
    mo_checker_set_enabled(true);
    mo_checker_set_callback(count_report, &reports);
    mo_desc_t *desc = parse("f32:16");
    mo_arena_plan_t *plan = NULL;
    mo_arena_t *arena = NULL;
    mo_memory_t *items[2];
    OK(mo_arena_plan_create(&plan, (mo_arena_item_t[]){{0, 1, desc, 0, 0}, {1, 2, desc, 0, 0}}, 2,
                            NULL));
    OK(mo_arena_create(&arena, plan, NULL));
    for (size_t i = 0; i < 2; i++)
        OK(mo_arena_acquire(&items[i], arena, i, NULL, MO_ZERO_DATA));
    FAILS(MO_INVALID_ARGUMENT, "is stale",
          mo_weights_save(_i ? "a.gguf" : "a.safetensors", 1, NAMES("a"), items, NULL));
    ck_assert(reports == 1 && count_files() == 0);
    RELEASE(items[0], items[1]);
    mo_arena_release(arena);
    mo_arena_plan_release(plan);
    mo_desc_release(desc);
}

TEST_BOTH_FORMATS(any_layout_on_any_device_is_saved) {
    enum { TENSORS = 24 };
    random_t random = {500 + _i};
    for (int round = 0; round < scaled_down(30); round++) {
        oracle_t layouts[TENSORS];
        subject_t subjects[TENSORS];
        mo_memory_t *tensors[TENSORS];
        char names[TENSORS][16];
        const char *pointers[TENSORS];
        for (int i = 0; i < TENSORS; i++) {
            int64_t dims[ORACLE_RANK];
            const int rank = oracle_random_dims(&random, dims, 300);
            layouts[i] = oracle_random(&random, NULL, rank, dims);
            start_subject(&random, &subjects[i], &layouts[i]);
            tensors[i] = bind_subject(&subjects[i], one_in(&random, 4) ? test_device(2) : NULL, 0);
            snprintf(names[i], sizeof names[i], "\xE5\xB1\xA4\"\n%d", i);
            pointers[i] = names[i];
        }
        OK(mo_weights_save(
            model_path(_i), TENSORS, pointers, tensors,
            SAVING(.flags = MO_SAVE_NO_SYNC | (round % 2 ? MO_SAVE_KEEP_ORDER : 0))));
        mo_weights_t *weights = open_weights(model_path(_i));
        for (int i = 0; i < TENSORS; i++) {
            mo_memory_t *tensor = get(weights, mo_weights_name(weights, (size_t)i));
            const mo_desc_t *saved = mo_memory_desc(tensor), *given = mo_memory_desc(tensors[i]);
            EXPECT(mo_desc_dtype(saved) == mo_desc_dtype(given) &&
                       mo_desc_block_count(saved) == mo_desc_block_count(given) &&
                       !memcmp(mo_desc_padded_dims(saved), mo_desc_padded_dims(given),
                               8 * (size_t)layouts[i].rank),
                   "%s became %s", layouts[i].text, text_of(saved));
            EXPECT(mo_memory_alignment(tensor) >=
                       (mo_desc_block_count(saved) ? 64U : (size_t)layouts[i].type->bits / 8),
                   "%s is not aligned", text_of(saved));
            expect_values(weights, names[i], tensors[i]);
            mo_memory_release(tensor);
            check_subject(&subjects[i], NULL, "");
        }
        mo_weights_release(weights);
    }
}

TEST_BOTH_FORMATS(views_are_saved_by_value_even_over_their_own_file) {
    const char *path = model_path(_i), *const *names = NAMES("whole", "transposed", "flipped",
                                                             "broadcast", "row");
    mo_memory_t *tensors[5] = {counting("f32:3x4")}, *mapped[5];
    OK(mo_memory_permute(&tensors[1], tensors[0], (int[]){1, 0}));
    OK(mo_memory_slice_step(&tensors[2], tensors[0], DIMS(2, 3), DIMS(3, 4), DIMS(-1, -1)));
    OK(mo_memory_slice(&tensors[4], tensors[0], DIMS(1, 0), DIMS(1, 4)));
    OK(mo_memory_broadcast(&tensors[3], tensors[4], 2, DIMS(5, 4)));
    OK(mo_weights_save(path, 5, names, tensors, NULL));
#ifndef _WIN32
    ck_assert(chmod(path, 0640) == 0);
#endif
    mo_weights_t *old = open_weights(path);
    for (int i = 0; i < 5; i++)
        mapped[4 - i] = get(old, names[i]);
    ck_assert_str_eq(text_of(mo_memory_desc(mapped[3])), "f32:4x3");
    OK(mo_weights_save(path, 5, names, mapped, NULL));
    mo_weights_t *new = open_weights(path);
    for (int i = 0; i < 5; i++) {
        expect_values(old, names[i], tensors[i]);
        expect_values(new, names[4 - i], tensors[i]);
    }
#ifndef _WIN32
    struct stat status;
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640 && count_files() == 1);
#endif
    mo_weights_release(old);
    mo_weights_release(new);
    release_all(tensors, 5);
    release_all(mapped, 5);
}

TEST(saving_over_a_missing_a_closed_or_a_mapped_file_leaves_one_file) {
    const char *path = model_path(1), *const *names = NAMES("new", "over closed", "over mapped");
    mo_memory_t *tensor = counting("f32:3");
    mo_weights_t *old = NULL;
    for (int i = 0; i < 3; i++) {
        OK(mo_weights_save(path, 1, names + i, &tensor, NULL));
        if (old)
            expect_values(old, names[i - 1], tensor);
        mo_weights_release(old);
        ck_assert_int_eq(count_files(), 1);
        expect_values(old = open_weights(path), names[i], tensor);
        if (i != 1) {
            mo_weights_release(old);
            old = NULL;
        }
    }
    mo_memory_release(tensor);
}

TEST(copy_on_write_leaves_the_file) {
    mo_memory_t *tensor = counting("s8:4x2:ba");
    enter_folder();
    OK(mo_weights_save("t.npy", 1, NAMES("t"), &tensor, SAVING(.flags = MO_SAVE_KEEP_ORDER)));
    mo_weights_t *plain = open_weights("t.npy"), *private = NULL;
    OK(mo_weights_open(&private, "t.npy", MO_FILE_COPY_ON_WRITE));
    mo_memory_t *fixed = get(plain, "t"), *writable = get(private, "t");
    ck_assert_str_eq(text_of(mo_memory_desc(fixed)), "s8:4x2:ba");
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_fill(fixed, 9, NULL));
    OK(mo_memory_fill(writable, 9, NULL));
    expect_values(plain, "t", tensor);
    mo_weights_release(plain);
    mo_weights_release(private);
    RELEASE(tensor, fixed, writable);
}

TEST_BOTH_FORMATS(metadata_keeps_its_types) {
    const mo_metadata_t given[] = {
        {sizeof *given, "name", 0, false, 1, NAMES("caf\xC3\xA9"), NULL},
        {sizeof *given, "bytes", 0, false, 1, NAMES("a\0\xFF"), (size_t[]){3}},
        {sizeof *given, "tokens", 0, true, 2, NAMES("", "<s>"), NULL},
        {sizeof *given, "none", MO_S16, true, 0, NULL, NULL},
        {sizeof *given, "epsilon", MO_F32, false, 1, (float[]){1e-5F}, NULL},
        {sizeof *given, "layers", MO_U64, false, 1, (uint64_t[]){UINT64_MAX}, NULL},
        {sizeof *given, "tied", MO_BOOL, false, 1, (uint8_t[]){1}, NULL}};
    const mo_metadata_t *pointers[COUNT(given)];
    for (int i = 0; i < COUNT(given); i++)
        pointers[i] = &given[i];
    OK(mo_weights_save(model_path(_i), 0, NULL, NULL,
                       SAVING(.metadata_count = COUNT(given), pointers)));
    mo_weights_t *weights = open_weights(model_path(_i));
    for (int i = 0; i < COUNT(given); i++) {
        const mo_metadata_t *read = mo_weights_metadata(weights, (size_t)i), *own = &given[i];
        ck_assert(!strcmp(read->key, own->key) && read->dtype == own->dtype &&
                  read->is_array == own->is_array && read->count == own->count);
        if (own->dtype && own->count)
            SAME_BYTES(read->values, own->values, (size_t)mo_dtype_block_bytes(own->dtype));
        for (size_t j = 0; !own->dtype && j < own->count; j++)
            SAME_BYTES(((char *const *)read->values)[j], ((char *const *)own->values)[j],
                       read->lengths[j] + 1);
    }
    mo_weights_release(weights);
}

/* The text that other readers see, as it stands in the header. The typed value must come back. */
static const char *text_for_others(mo_dtype_t dtype, bool is_array, size_t count,
                                   const void *values) {
    static const char start[] = "{\"__metadata__\":{\"k\":\"";
    static char header[1 << 16];
    const mo_metadata_t *given =
        &(mo_metadata_t){sizeof *given, "k", dtype, is_array, count, values, NULL};
    OK(mo_weights_save(model_path(0), 0, NULL, NULL,
                       SAVING(.flags = MO_SAVE_NO_SYNC, .metadata_count = 1, &given)));
    mo_weights_t *weights = open_weights(model_path(0));
    const mo_metadata_t *read = mo_weights_find_metadata(weights, "k");
    EXPECT(read->dtype == dtype && read->is_array == is_array && read->count == count, "its type");
    if (dtype && count)
        SAME_BYTES(read->values, values, count * (size_t)mo_dtype_block_bytes(dtype));
    mo_weights_release(weights);
    size_t size = 0;
    const uint8_t *bytes = read_file(model_path(0), &size);
    memcpy(header, bytes + 8, size - 8);
    char *end = strstr(header, "\",\"memobj.value.k\"");
    EXPECT(end && strncmp(header, start, strlen(start)) == 0, "%.80s", header);
    *end = '\0';
    return header + strlen(start);
}

#define SEEN_AS(text, dtype, type, value)                                                          \
    ck_assert_str_eq(text_for_others(dtype, false, 1, &(type){value}), text)

static void expect_readable_metadata(void) {
    static const struct {
        double number;
        const char *text; /* from Python's repr */
    } reals[] = {{0.1, "0.1"},
                 {-0.0, "-0.0"},
                 {100, "100.0"},
                 {-12.75, "-12.75"},
                 {1e-4, "0.0001"},
                 {1e-5, "1e-05"},
                 {1e15, "1000000000000000.0"},
                 {1.5e16, "1.5e+16"},
                 {1e23, "1e+23"},
                 {0.30000000000000004, "0.30000000000000004"},
                 {0x1p-44, "5.684341886080802e-14"},
                 {0x1p-1074, "5e-324"},
                 {DBL_MAX, "1.7976931348623157e+308"},
                 {-INFINITY, "-Infinity"},
                 {NAN, "NaN"}};
    static const float singles[] = {0.1F, 1e-5F, 0x1p-149F, FLT_MAX};
    static const uint8_t many[1025];
    for (int i = 0; i < COUNT(reals); i++)
        ck_assert_str_eq(text_for_others(MO_F64, false, 1, &reals[i].number), reals[i].text);
    ck_assert_str_eq(text_for_others(MO_F32, true, 4, singles), "[0.1,1e-05,1e-45,3.4028235e+38]");
    SEEN_AS("-128", MO_S8, int8_t, -128);
    SEEN_AS("-9223372036854775808", MO_S64, int64_t, INT64_MIN);
    SEEN_AS("18446744073709551615", MO_U64, uint64_t, UINT64_MAX);
    SEEN_AS("false", MO_BOOL, uint8_t, 0);
    ck_assert_str_eq(text_for_others(MO_S16, true, 0, NULL), "[]");
    ck_assert_str_eq(text_for_others(MO_BOOL, true, 2, (uint8_t[]){1, 0}), "[true,false]");
    ck_assert_str_eq(text_for_others(0, true, 2, NAMES("a", "\n")), "[\\\"a\\\",\\\"\\\\n\\\"]");
    ck_assert_str_eq(text_for_others(0, true, 1, NAMES("\xFF")), "text[1] in memobj.value.k");
    ck_assert_uint_eq(strlen(text_for_others(MO_U8, true, 1024, many)), 2049);
    ck_assert_str_eq(text_for_others(MO_U8, true, 1025, many), "u8[1025] in memobj.value.k");
}

TEST_UNLESS(other_readers_see_typed_metadata_as_its_text, 3, skip_without_yajl) {
    const int mode = (int[]){FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO}[_i];
    fesetround(mode);
    expect_readable_metadata();
    ck_assert_int_eq(fegetround(), mode);
    fesetround(FE_TONEAREST);
}

/* Each is several slabs, cut in another way. */
static const char *const large[][2] = {{"f32:2x3x400001", "s8:2x3x400001:cba"},
                                       {"f64:1030x544:BA16a64b2a", "q8_0:1030x544"},
                                       {"f64:2x530000", "s8:2x530000"},
                                       {"s4:3001x3001", "s8:3001x3001"},
                                       {"q8_0:1x4194336", "s8:1x4194336"},
                                       {"f64:9000x64:ba", "q4_0:9000x64"},
                                       {"f64:800x800:pad=1+1,0+0:fill=2", "s8:800x800"}};

TEST_EACH(a_writer_converts_a_slab_at_a_time, COUNT(large) / (getenv("MEMOBJ_EMULATED") ? 3 : 1)) {
    mo_memory_t *src = counting(large[_i][1]), *expected = create(large[_i][0]);
    mo_weights_writer_t *writer = NULL;
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(2, &jobs);
    OK(mo_reorder(expected, src, NULL, NULL));
    OK(mo_weights_writer_create(&writer, model_path(1),
                                SAVING(.flags = MO_SAVE_NO_SYNC, .stream = stream)));
    OK(mo_weights_writer_declare(writer, "t", mo_memory_desc(expected), MO_SAVE_KEEP_ORDER));
    OK(mo_weights_writer_put(writer, "t", src));
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    mo_weights_t *weights = open_weights(model_path(1));
    mo_memory_t *saved = get(weights, "t");
    ck_assert(mo_desc_equal(mo_memory_desc(saved), mo_memory_desc(expected)) && jobs > 0);
    SAME_BYTES(mo_memory_get_data_handle(saved), mo_memory_get_data_handle(expected),
               mo_desc_size(mo_memory_desc(saved)));
    mo_weights_release(weights);
    mo_stream_release(stream);
    RELEASE(src, expected, saved);
}

static void die_while_saving(const char *path, mo_memory_t *tensor) {
    mo_weights_writer_t *writer = NULL;
    if (mo_weights_writer_create(&writer, path, NULL) == MO_OK &&
        mo_weights_writer_declare(writer, "t", mo_memory_desc(tensor), 0) == MO_OK &&
        mo_weights_writer_put(writer, "t", tensor) == MO_OK)
        raise(SIGKILL);
    _exit(1);
}

TEST(a_save_that_fails_leaves_the_old_file) {
    const char *path = model_path(1);
    mo_memory_t *small = counting("f32:2"), *other = counting("f32:90000");
    OK(mo_weights_save(path, 1, NAMES("t"), &small, NULL));
    struct rlimit limit;
    ck_assert(getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
              setrlimit(RLIMIT_FSIZE, &(struct rlimit){99999, limit.rlim_max}) == 0);
    FAILS(MO_IO_ERROR, "ulimit -f", mo_weights_save(path, 1, NAMES("t"), &other, NULL));
    ck_assert(setrlimit(RLIMIT_FSIZE, &limit) == 0 && count_files() == 1);
    int status = 0;
    const pid_t child = fork();
    if (child == 0)
        die_while_saving(path, other);
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    mo_weights_t *weights = open_weights(path);
    expect_values(weights, "t", small);
    mo_weights_release(weights);
    RELEASE(small, other);
}

TEST(what_a_format_cannot_hold_is_refused) {
    enter_folder();
    mo_memory_t *two[] = {counting("f32:2"), counting("bf16:3")};
    const mo_metadata_t *own = &(mo_metadata_t){sizeof *own, "memobj.version", 0,   false,
                                                1,           NAMES("9"),       NULL},
                        *odd = &(mo_metadata_t){sizeof *odd, "k", MO_F16, false, 1, "ab", NULL};
    char name[80] = "";
    memset(name, 'n', 64);
    FAILS(MO_INVALID_ARGUMENT, "extension", mo_weights_save("a.pt", 1, NAMES("t"), two, NULL));
    FAILS(MO_INVALID_ARGUMENT, "duplicate",
          mo_weights_save("a.gguf", 2, NAMES("t", "t"), two, NULL));
    FAILS(MO_INVALID_ARGUMENT, "more than 63",
          mo_weights_save("a.gguf", 1, NAMES(name), two, NULL));
    FAILS(MO_INVALID_ARGUMENT, "UTF-8", mo_weights_save("a.gguf", 1, NAMES("\xE9"), two, NULL));
    FAILS(MO_INVALID_ARGUMENT, "for its metadata",
          mo_weights_save("a.safetensors", 1, NAMES("__metadata__"), two, NULL));
    FAILS(MO_INVALID_ARGUMENT, "only one",
          mo_weights_save("a.npy", 2, NAMES("t", "u"), (mo_memory_t *[]){*two, *two}, NULL));
    FAILS(MO_INVALID_ARGUMENT, "needs one", mo_weights_save("a.npy", 0, NULL, NULL, NULL));
    FAILS(MO_UNSUPPORTED, "NumPy has no bf16",
          mo_weights_save("a.npy", 1, NAMES("t"), two + 1, NULL));
    FAILS(MO_UNSUPPORTED, "no metadata",
          mo_weights_save("a.npy", 0, NULL, NULL, SAVING(.metadata_count = 1, &odd)));
    FAILS(MO_INVALID_ARGUMENT, "library's own",
          mo_weights_save("a.gguf", 0, NULL, NULL, SAVING(.metadata_count = 1, &own)));
    FAILS(MO_INVALID_ARGUMENT, "that GGUF has",
          mo_weights_save("a.gguf", 0, NULL, NULL, SAVING(.metadata_count = 1, &odd)));
    FAILS(MO_IO_ERROR, "its folder", mo_weights_save("no/a.gguf", 0, NULL, NULL, NULL));
    FAILS(MO_IO_ERROR, "not a regular file",
          mo_weights_save(".", 0, NULL, NULL, SAVING(.format = MO_FORMAT_GGUF)));

    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(&writer, "a.gguf", NULL));
    OK(mo_weights_writer_declare(writer, "t", mo_memory_desc(two[0]), 0));
    FAILS(MO_INVALID_ARGUMENT, "has not been put", mo_weights_writer_commit(writer));
    FAILS(MO_INVALID_ARGUMENT, "not declared", mo_weights_writer_put(writer, "u", two[0]));
    FAILS(MO_INVALID_ARGUMENT, "declared as f32:2", mo_weights_writer_put(writer, "t", two[1]));
    OK(mo_weights_writer_put(writer, "t", two[0]));
    FAILS(MO_INVALID_ARGUMENT, "before the first",
          mo_weights_writer_declare(writer, "u", mo_memory_desc(two[0]), 0));
    mo_weights_writer_release(writer);
    ck_assert_int_eq(count_files(), 0);
    release_all(two, 2);
}

TEST(weights_calls_refuse_bad_arguments) {
#define BAD(call) FAILS(MO_INVALID_ARGUMENT, "", call)
    mo_weights_t *weights = NULL;
    mo_weights_writer_t *writer = NULL;
    mo_memory_t *tensor = NULL;
    enter_folder();
    ck_assert(!mo_weights_count(NULL) && !mo_weights_name(NULL, 0) && !mo_weights_find(NULL, "") &&
              !mo_weights_format(NULL) && !mo_weights_metadata_count(NULL) &&
              !mo_weights_metadata(NULL, 0) && !mo_weights_find_metadata(NULL, ""));
    ck_assert(!mo_weights_file_count(NULL) && !mo_weights_file(NULL, 0));
    mo_weights_release(NULL);
    mo_weights_writer_release(NULL);
    BAD(mo_weights_open(NULL, "a", 0));
    BAD(mo_weights_open(&weights, NULL, 0));
    BAD(mo_weights_open(&weights, "a", MO_FILE_SHARED));
    BAD(mo_weights_get(NULL, weights, "a"));
    BAD(mo_weights_get_bytes(&tensor, NULL, "a"));
    BAD(mo_weights_save(NULL, 0, NULL, NULL, NULL));
    BAD(mo_weights_save("a.gguf", 1, NULL, &tensor, NULL));
    BAD(mo_weights_save("a.gguf", 1, NAMES("a"), &tensor, NULL));
    BAD(mo_weights_save("a.gguf", 0, NULL, NULL, SAVING(.flags = 1)));
    BAD(mo_weights_save("a.gguf", 0, NULL, NULL, SAVING(.metadata_count = 1)));
    BAD(mo_weights_save("a.gguf", 0, NULL, NULL, &(mo_weights_options_t){.struct_size = 8}));
    BAD(mo_weights_writer_create(NULL, "a.gguf", NULL));
    BAD(mo_weights_writer_commit(NULL));
    OK(mo_weights_writer_create(&writer, "a.gguf", NULL));
    BAD(mo_weights_writer_declare(writer, "a", NULL, 0));
    BAD(mo_weights_writer_declare_like(writer, NULL, "a"));
    BAD(mo_weights_writer_put(writer, NULL, NULL));
    OK(mo_weights_writer_commit(writer));
    BAD(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
}

typedef struct {
    int calls, stop_at; /* the call that stops the save, counted from 1 */
    uint64_t written, total;
} progress_t;

static mo_status_t follow(uint64_t written, uint64_t total, void *context) {
    progress_t *seen = context;
    ck_assert(written >= seen->written && written - seen->written <= 8 << 20 && written <= total);
    ck_assert(seen->calls == 0 || (total == seen->total && seen->written < total));
    seen->written = written;
    seen->total = total;
    return ++seen->calls == seen->stop_at ? MO_IN_USE : MO_OK;
}

static mo_status_t save_as(const char *path, const mo_desc_t *desc, const mo_memory_t *tensor,
                           progress_t *progress) {
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(&writer, path,
                                SAVING(.progress = follow, .progress_context = progress)));
    OK(mo_weights_writer_declare(writer, "t", desc, 0));
    mo_status_t status = mo_weights_writer_put(writer, "t", tensor);
    if (status == MO_OK)
        status = mo_weights_writer_commit(writer);
    mo_weights_writer_release(writer);
    return status;
}

static const struct {
    const char *saved, *given;
    int least_calls;
} reported[] = {{"f64:1100x1024", "f64:1100x1024", 3},
                {"f64:1100x1024", "s8:1100x1024", 3},
                {"f64:1100x1024:pad=1+1,0+2:fill=2", "s8:1100x1024", 3},
                {"f64:1x1126400:pad=0+0,3+3", "q8_0:1x1126400", 3}};

TEST_EACH(progress_is_reported_and_can_stop_a_save, COUNT(reported)) {
    const char *path = "a.gguf";
    enter_folder();
    mo_memory_t *old = counting("f32:2"), *src = counting(reported[_i].given),
                *expected = create(reported[_i].saved);
    progress_t whole = {0};
    struct stat status;
    OK(mo_reorder(expected, src, NULL, NULL));
    OK(save_as(path, mo_memory_desc(expected), src, &whole));
    ck_assert(stat(path, &status) == 0 && whole.written == (uint64_t)status.st_size &&
              whole.total == whole.written && whole.calls >= reported[_i].least_calls);
    mo_weights_t *weights = open_weights(path);
    expect_values(weights, "t", expected);
    mo_weights_release(weights);

    OK(mo_weights_save(path, 1, NAMES("t"), &old, NULL));
    for (int call = 1; call <= whole.calls; call++) {
        progress_t stopped = {.stop_at = call};
        FAILS(MO_IN_USE, "callback stopped",
              save_as(path, mo_memory_desc(expected), src, &stopped));
        ck_assert(stopped.calls == call && count_files() == 1);
        expect_values(weights = open_weights(path), "t", old);
        mo_weights_release(weights);
    }
    RELEASE(old, src, expected);
}

TEST(options_of_release_1_1_have_no_callback) {
    progress_t seen = {.stop_at = 1};
    const mo_weights_options_t options = {offsetof(mo_weights_options_t, progress),
                                          .progress = follow, .progress_context = &seen};
    OK(mo_weights_save(model_path(1), 0, NULL, NULL, &options));
    ck_assert_int_eq(seen.calls, 0);
}
