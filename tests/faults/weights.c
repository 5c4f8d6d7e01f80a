/* The weights library with each of its allocations and system calls failing in turn: once, and from
 * then on. A call must give the right result or the failure's own status, and leave nothing behind.
 */
#include "faults/inject.h"
#include "weights/files.h"

#include <memobj/convert.h>

#include <errno.h>
#include <pthread.h>
#include <sys/types.h>
#include <unistd.h>

#define N(number) ((int64_t)(number))

/* The calls that write to the disk have their own count, and fail with EIO. */
static long disk_calls, failing_disk_call;
static bool disk_failures_last;

static bool disk_fails(void) {
    disk_calls++;
    if (!failing_disk_call || disk_calls < failing_disk_call ||
        (disk_calls > failing_disk_call && !disk_failures_last))
        return false;
    errno = EIO;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists */
#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return disk_fails() ? -1 : __real_##name arguments;                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#ifdef __GLIBC__
#define WRAP_LARGE(type, name, ...) WRAP(type, name##64, __VA_ARGS__)
#else
#define WRAP_LARGE WRAP
#endif

WRAP_LARGE(int, openat, (int folder, const char *path, int flags, int mode),
           (folder, path, flags, mode))
/* Writes are also cut short, as a disk that is filling up cuts them. */
WRAP_LARGE(ssize_t, pwrite, (int fd, const void *bytes, size_t size, int64_t offset),
           (fd, bytes, size > 100 ? size - 50 : size, offset))
WRAP(int, fsync, (int fd), (fd))
WRAP(int, sync_file_range, (int fd, int64_t offset, int64_t size, unsigned flags),
     (fd, offset, size, flags))
WRAP(int, linkat, (int from, const char *old, int to, const char *new, int flags),
     (from, old, to, new, flags))
WRAP(int, renameat, (int from, const char *old, int to, const char *new), (from, old, to, new))

static uint64_t mix(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 1099511628211U;
    return hash * 31 + size;
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return mix(hash, text, strlen(text));
}

static uint64_t mix_value(uint64_t hash, const mo_metadata_t *value) {
    hash = mix_text(hash + value->dtype, value->key);
    if (value->dtype)
        return mix(hash, value->values, value->count * (size_t)mo_dtype_block_bytes(value->dtype));
    for (size_t i = 0; i < value->count; i++)
        hash = mix(hash, ((const char *const *)value->values)[i], value->lengths[i]);
    return hash;
}

static mo_status_t get_any(mo_memory_t **out, const mo_weights_t *weights, const char *name) {
    return (mo_weights_find(weights, name)->dtype ? mo_weights_get
                                                  : mo_weights_get_bytes)(out, weights, name);
}

/* Hashes all that a user can see of a model. */
static mo_status_t read_all(const char *path, uint64_t *hash) {
    mo_weights_t *weights = NULL;
    mo_status_t status = mo_weights_open(&weights, path, 0);
    EXPECT(!weights == (status != MO_OK), "%s: the result and the status disagree", path);
    *hash = 0;
    for (size_t i = 0; i < mo_weights_file_count(weights); i++)
        *hash = mix_text(*hash + mo_weights_file(weights, i)->unread_size,
                         mo_weights_file(weights, i)->path);
    for (size_t i = 0; i < mo_weights_metadata_count(weights); i++)
        *hash = mix_value(*hash, mo_weights_metadata(weights, i));
    for (size_t i = 0; i < mo_weights_count(weights) && status == MO_OK; i++) {
        const char *name = mo_weights_name(weights, i);
        mo_memory_t *tensor = NULL;
        if ((status = get_any(&tensor, weights, name)) != MO_OK)
            break;
        const mo_desc_t *desc = mo_memory_desc(tensor);
        *hash = mix_text(mix_text(mix_text(*hash, name), text_of(desc)),
                         mo_weights_find(weights, name)->type);
        *hash = mix(*hash, mo_memory_get_data_handle(tensor), mo_desc_size(desc));
        mo_memory_release(tensor);
    }
    mo_weights_release(weights);
    return status;
}

static uint64_t hash_of(const char *path) {
    uint64_t hash = 0;
    OK(read_all(path, &hash));
    return hash;
}

/* What a call might leave behind. */
typedef struct {
    long blocks, files, free_fds[2];
} remains_t;

static remains_t count_remains(void) {
    const int first = dup(STDERR_FILENO), second = dup(STDERR_FILENO);
    close(first);
    close(second);
    /* The checker keeps released objects until it is turned off. */
    const bool checks = mo_checker_get_enabled();
    mo_checker_set_enabled(false);
    mo_checker_set_enabled(checks);
    return (remains_t){blocks_out(), count_files(), {first, second}};
}

typedef struct {
    long nth;
    bool lasts, is_on_disk;
    remains_t before;
} failure_t;

static void begin(failure_t *failure) {
    failure->before = count_remains();
    disk_calls = 0;
    disk_failures_last = failure->lasts;
    if (failure->is_on_disk)
        failing_disk_call = failure->nth;
    else
        fail_call(failure->nth, failure->lasts);
}

/* False once `nth` is past all the calls that were made. */
static bool end(const failure_t *failure, const char *path, mo_status_t status) {
    const bool failed = failure->is_on_disk ? disk_calls >= failure->nth : call_failed();
    fail_call(0, false);
    failing_disk_call = 0;
    EXPECT(status == MO_OK ||
               (failed && status == (failure->is_on_disk ? MO_IO_ERROR : MO_OUT_OF_MEMORY)),
           "%s, at %ld: %s, %s", path, failure->nth, mo_status_name(status), mo_last_error());
    const remains_t after = count_remains();
    EXPECT(same_bytes(&after, &failure->before, sizeof after), "%s, at %ld, left something behind",
           path, failure->nth);
    return failed;
}

/* The escaped text is long enough for YAJL's buffer to grow. */
static void write_shards(void) {
    static char json[8192];
    snprintf(
        json, sizeof json,
        "{\"__metadata__\":{\"n\":\"7\",\"memobj.value.n\":\"020000000700\",\"long\":\"\\n%"
        "05000d\","
        "\"memobj.version\":\"1\",\"memobj.desc.p\":\"u4:4\"},"
        "\"p\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]},"
        "\"a long name with an \\u00e9\":{\"dtype\":\"F3\",\"shape\":[7],\"data_offsets\":[2,5]},"
        "\"t\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[5,6]}}",
        1);
    write_safetensors("one.safetensors", json, 6);
    write_safetensors("two.safetensors",
                      "{\"t\":{\"dtype\":\"F16\",\"shape\":[2],\"data_offsets\":[0,4]}}", 4);
    static const char index[] =
        "{\"metadata\":{\"total_size\":10,\"more\":{\"a\":[1,\"\\t\"]}},"
        "\"weight_map\":{\"p\":\"one.safetensors\",\"t\":\"two.safetensors\"}}";
    write_file("index.json", index, strlen(index));
}

static void write_inputs(void) {
    write_shards();
    write_npy("a.npy", "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3)}", 14);
    write_npy("odd.npy", "{'descr': '<V2', 'fortran_order': False, 'shape': (6,)}", 12);
    write_gguf("m-00001-of-00002.gguf", "488 s42 s42 s448ss s4848 s4848 pz", N(3), N(2), N(3),
               "split.no", N(2), N(0), "split.count", N(2), N(2), "tokens", N(9), N(8), N(2), "a",
               "b", "gap", N(1), N(2), N(43), N(0), "q", N(1), N(32), N(8), N(64), N(32), N(128));
    write_gguf("m-00002-of-00002.gguf", "488 s42 s42 s4848 pz", N(3), N(1), N(2), "split.no", N(2),
               N(1), "split.count", N(2), N(2), "new", N(1), N(2), N(999), N(0), N(32), N(32));
}

/* Inputs, and where each is copied to. Those that need no JSON come first. */
static const char *const copies[][2] = {{"a.npy", "out.npy"},
                                        {"odd.npy", "out.npy"},
                                        {"m-00001-of-00002.gguf", "out.gguf"},
                                        {"m-00002-of-00002.gguf", "out.gguf"},
                                        {"one.safetensors", "out.safetensors"},
                                        {"index.json", "out.safetensors"}};

static const char *skip_copy(int turn) {
    return turn / 2 >= 4 ? skip_without_yajl(turn) : NULL;
}

TEST_UNLESS(opening_and_getting_fail, 2 * COUNT(copies), skip_copy) {
    const char *path = copies[_i / 2][0];
    write_inputs();
    const uint64_t right = hash_of(path);
    failure_t failure = {.nth = 1, .lasts = _i % 2};
    for (bool failed = true; failed; failure.nth++) {
        uint64_t hash = 0;
        begin(&failure);
        const mo_status_t status = read_all(path, &hash);
        failed = end(&failure, path, status);
        EXPECT(status != MO_OK || hash == right, "%s, at %ld, was misread", path, failure.nth);
    }
    ck_assert_int_gt(failure.nth, 10);
}

TEST_UNLESS(wrong_json_is_refused_without_memory_too, 2, skip_without_yajl) {
    write_safetensors("a", "{\"a\":{\"b\":[1,\"\\n\",tru", 0);
    REFUSED("a", "JSON is wrong");
    char message[256];
    snprintf(message, sizeof message, "%s", mo_last_error());
    failure_t failure = {.nth = 1, .lasts = _i};
    for (bool failed = true; failed; failure.nth++) {
        mo_weights_t *weights = NULL;
        begin(&failure);
        const mo_status_t status = mo_weights_open(&weights, "a", 0);
        failed = end(&failure, "a", status == MO_INVALID_ARGUMENT ? MO_OK : status);
        ck_assert(status == MO_OUT_OF_MEMORY ||
                  (!weights && strcmp(mo_last_error(), message) == 0));
    }
}

typedef mo_status_t (*save_t)(const char *path, const void *context);

/* Each save is over an older file, which must stay unless the save succeeds. */
static void check_every_failure(const char *path, save_t save, const void *context, bool lasts) {
    OK(save(path, context));
    const uint64_t right = hash_of(path);
    for (int is_on_disk = 0; is_on_disk < 2; is_on_disk++) {
        failure_t failure = {.nth = 1, .lasts = lasts, .is_on_disk = is_on_disk};
        int refusals = 0;
        for (bool failed = true; failed; failure.nth++) {
            size_t size = 0;
            write_file(path, "old", 3);
            begin(&failure);
            const mo_status_t status = save(path, context);
            failed = end(&failure, path, status);
            EXPECT(status == MO_OK ? hash_of(path) == right
                                   : same_bytes(read_file(path, &size), "old", 3) && size == 3,
                   "%s, at %ld, is wrong", path, failure.nth);
            refusals += status != MO_OK;
        }
        /* Only an unnamed file, and the sync of the folder, can be done without. */
        if (is_on_disk)
            ck_assert_int_ge(refusals, disk_calls - 2);
        ck_assert_int_gt(refusals, 3);
    }
}

static mo_status_t copy(const char *path, const void *weights) {
    const mo_metadata_t *metadata[16];
    const mo_weights_options_t options = {
        sizeof options, .metadata_count = mo_weights_metadata_count(weights), .metadata = metadata};
    for (size_t i = 0; i < options.metadata_count; i++)
        metadata[i] = mo_weights_metadata(weights, i);
    mo_weights_writer_t *writer = NULL;
    mo_status_t status = mo_weights_writer_create(&writer, path, &options);
    for (size_t i = 0; i < mo_weights_count(weights) && status == MO_OK; i++)
        status = mo_weights_writer_declare_like(writer, weights, mo_weights_name(weights, i));
    for (size_t i = 0; i < mo_weights_count(weights) && status == MO_OK; i++) {
        mo_memory_t *tensor = NULL;
        if ((status = get_any(&tensor, weights, mo_weights_name(weights, i))) == MO_OK)
            status = mo_weights_writer_put(writer, mo_weights_name(weights, i), tensor);
        mo_memory_release(tensor);
    }
    if (status == MO_OK)
        status = mo_weights_writer_commit(writer);
    mo_weights_writer_release(writer);
    return status;
}

TEST_UNLESS(copying_with_a_writer_fails, 2 * COUNT(copies), skip_copy) {
    write_inputs();
    mo_weights_t *weights = open_weights(copies[_i / 2][0]);
    check_every_failure(copies[_i / 2][1], copy, weights, _i % 2);
    mo_weights_release(weights);
}

static mo_status_t go_on(uint64_t written, uint64_t total, void *context) {
    (void)written, (void)total, (void)context;
    return MO_OK;
}

static const char *const descs[] = {"f32:3x4", "s16:3x4:ba", "s4:3x5:AB2a4b",
                                    "f16:2x2:pad=1+1,0+0:fill=2"};

static mo_status_t save_tensors(const char *path, const void *tensors) {
    const mo_metadata_t values[] = {
        {sizeof *values, "name", 0, false, 1, (const char *[]){"caf\xC3\xA9\n"}, NULL},
        {sizeof *values, "rate", MO_F64, false, 1, (double[]){0.1}, NULL},
        {sizeof *values, "tokens", 0, true, 2, (const char *[]){"a", "b"}, NULL},
        {sizeof *values, "bytes", 0, false, 1, (const char *[]){"\xFF"}, NULL}};
    const mo_weights_options_t options = {
        sizeof options, .metadata_count = COUNT(values),
        .metadata = (const mo_metadata_t *[]){values, values + 1, values + 2, values + 3},
        .progress = go_on};
    return mo_weights_save(path, COUNT(descs), descs, tensors, &options);
}

static void create_tensors(mo_memory_t **tensors) {
    for (int i = 0; i < COUNT(descs); i++)
        OK(mo_memory_fill(tensors[i] = create(descs[i]), i + 1, NULL));
}

TEST_UNLESS(saving_fails, 4, skip_safetensors_without_yajl) {
    mo_memory_t *tensors[COUNT(descs)];
    create_tensors(tensors);
    check_every_failure(model_path(_i), save_tensors, tensors, _i / 2);
    release_all(tensors, COUNT(descs));
}

static mo_status_t save_large(const char *path, const void *tensor) {
    return mo_weights_save(
        path, 1, (const char *[]){"t"}, tensor,
        &(mo_weights_options_t){sizeof(mo_weights_options_t), .progress = go_on});
}

/* The kernel reports a failed write-back only once, so the later fsync succeeds. */
TEST(a_failed_write_back_fails_the_save) {
    mo_memory_t *tensor = create_on(NULL, "u8:2200000", MO_ZERO_DATA);
    check_every_failure(model_path(1), save_large, &tensor, false);
    mo_memory_release(tensor);
}

static mo_status_t convert_folder(const char *input, const char *output, const char *scheme,
                                  uint64_t shard_size) {
    mo_weights_t *weights = NULL;
    mo_status_t status = mo_weights_open(&weights, input, 0);
    if (status == MO_OK)
        status = mo_weights_convert(output, weights,
                                    &(mo_convert_options_t){sizeof(mo_convert_options_t),
                                                            .scheme = scheme,
                                                            .max_shard_size = shard_size},
                                    NULL);
    mo_weights_release(weights);
    return status;
}

static void write_quantised_input(void) {
    write_checkpoint(
        "in", "{\"quantization_config\":{\"quant_method\":\"awq\",\"bits\":4,\"group_size\":32}}",
        "a.qweight s32:64x2 a.qzeros s32:2x2 a.scales f16:2x16 b.weight f16:2x32");
    write_text("in/vocab.txt", "words");
}

/* The old model has one file, and the new one two shards and an index. */
TEST_UNLESS(converting_a_folder_fails, 3, skip_without_yajl) {
    write_quantised_input();
    OK(convert_folder("in", "out", "nvfp4", 100));
    const uint64_t new = hash_of("out");
    OK(convert_folder("in", "out", NULL, 0));
    const uint64_t old = hash_of("out");
    failure_t failure = {.nth = 1, .lasts = _i == 1, .is_on_disk = _i == 2};
    for (bool failed = true; failed; failure.nth++) {
        begin(&failure);
        const mo_status_t status = convert_folder("in", "out", "nvfp4", 100);
        failed = end(&failure, "out", status);
        EXPECT(hash_of("out") == (status == MO_OK ? new : old) &&
                   count_files_in("out") == (status == MO_OK ? 5 : 3),
               "at %ld, the folder is wrong", failure.nth);
        if (status == MO_OK)
            OK(convert_folder("in", "out", NULL, 0));
    }
    ck_assert_int_gt(failure.nth, 20);
}

/* Once the disk fails for good nothing can be undone, which is what a kill would leave too. */
TEST_UNLESS(a_set_that_is_cut_off_is_never_a_mixture, 1, skip_without_yajl) {
    write_quantised_input();
    OK(convert_folder("in", "out", "nvfp4", 100));
    const uint64_t new = hash_of("out");
    int closed = 0;
    disk_failures_last = true;
    for (long nth = 1, calls = 1; nth <= calls; nth++) {
        uint64_t hash = 0;
        OK(convert_folder("in", "out", "mxfp4", 100));
        const uint64_t old = hash_of("out");
        disk_calls = 0;
        failing_disk_call = nth;
        const mo_status_t status = convert_folder("in", "out", "nvfp4", 100);
        calls = status == MO_OK ? disk_calls : nth + 1;
        failing_disk_call = 0;
        if (read_all("out", &hash) == MO_OK)
            ck_assert(hash == (status == MO_OK ? new : old));
        else
            closed += exists("out/model.safetensors.index.json.memobj-old");
    }
    ck_assert_int_gt(closed, 3);
}

enum { STACK = 1 << 20, STACK_BUDGET = 32 << 10, MARK = 0xA7 };

static void *use_every_format(void *top) {
    static mo_memory_t *tensors[COUNT(descs)];
    *(uintptr_t *)top = (uintptr_t)__builtin_frame_address(0);
    create_tensors(tensors);
    for (int format = 0; format < 2; format++) {
        OK(save_tensors(model_path(format), tensors));
        hash_of(model_path(format));
    }
    release_all(tensors, COUNT(descs));
    for (int i = 0; i < COUNT(copies); i++)
        hash_of(copies[i][0]);
    hash_of("deep.json");
    OK(convert_folder("in", "out", "nvfp4", 100));
    OK(convert_folder("out", "again", "mxfp4", 0));
    mo_weights_t *weights = open_weights("wide");
    OK(mo_weights_convert("q.gguf", weights,
                          &(mo_convert_options_t){sizeof(mo_convert_options_t), .preset = "q4_k_m"},
                          NULL));
    mo_weights_release(weights);
    return NULL;
}

static const char *skip_stack(int turn) {
    return skip_unless_native(turn) ? skip_unless_native(turn) : skip_without_yajl(turn);
}

TEST_UNLESS(weights_calls_fit_a_small_stack, 1, skip_stack) {
    static _Alignas(4096) uint8_t stack[STACK];
    char opens[127] = "", closes[127] = "", deepest[400];
    snprintf(deepest, sizeof deepest, "{\"weight_map\":{},\"metadata\":{\"k\":%s%s}}",
             (char *)memset(opens, '[', 126), (char *)memset(closes, ']', 126));
    write_inputs();
    write_quantised_input();
    write_checkpoint("wide", NULL,
                     "a.weight f8_e4m3:4x512 a.weight_scale f32:1 b.weight bf16:4x512");
    write_file("deep.json", deepest, strlen(deepest));
    uintptr_t top = 0;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memset(stack, MARK, STACK), STACK);
    ck_assert(!pthread_create(&thread, &attributes, use_every_format, &top) &&
              !pthread_join(thread, NULL));
    size_t unused = 0;
    while (stack[unused] == MARK)
        unused++;
    ck_assert_uint_le(top - (uintptr_t)&stack[unused], STACK_BUDGET);
}
