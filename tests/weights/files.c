#include "weights/files.h"

#include <dirent.h>
#include <ftw.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/memobj-test-XXXXXX";
static pid_t owner;

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    if (getpid() == owner && chdir("..") == 0)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_folder(void) {
    if (owner)
        return;
    owner = getpid();
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    atexit(remove_folder);
}

int count_files(void) {
    return count_files_in(".");
}

int count_files_in(const char *path) {
    DIR *listing = opendir(path);
    int count = -2;
    while (listing && readdir(listing))
        count++;
    ck_assert(listing && closedir(listing) == 0);
    return count;
}

void write_file(const char *path, const void *bytes, size_t size) {
    enter_folder();
    unlink(path);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s",
           path);
}

const uint8_t *read_file(const char *path, size_t *size) {
    static uint8_t bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    EXPECT(file, "cannot read %s", path);
    *size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return bytes;
}

static uint8_t made[1 << 16];
static size_t made_size;

static void add(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        made[made_size++] = bytes ? ((const uint8_t *)bytes)[i] : (uint8_t)(i + 1);
}

static void add_text(const char *text, size_t length_size) {
    add(&(uint64_t){strlen(text)}, length_size);
    add(text, strlen(text));
}

static void finish(const char *path, size_t data_size) {
    add(NULL, data_size);
    write_file(path, made, made_size);
    made_size = 0;
}

void write_safetensors(const char *path, const char *json, size_t data_size) {
    add_text(json, 8);
    finish(path, data_size);
}

void write_npy(const char *path, const char *dict, size_t data_size) {
    add("\x93NUMPY\1\0", 8);
    add_text(dict, 2);
    finish(path, data_size);
}

void write_gguf(const char *path, const char *fields, ...) {
    va_list arguments;
    va_start(arguments, fields);
    add("GGUF", 4);
    for (; *fields; fields++) {
        const int64_t number = *fields == 's' || *fields == ' ' ? 0 : va_arg(arguments, int64_t);
        if (*fields == 's')
            add_text(va_arg(arguments, const char *), 8);
        else if (*fields == 'z')
            add(NULL, (size_t)number);
        else if (*fields >= '1' && *fields <= '8')
            add(&number, (size_t)(*fields - '0'));
        while (*fields == 'p' && made_size % (size_t)number)
            add("", 1);
    }
    va_end(arguments);
    finish(path, 0);
}

mo_weights_t *open_weights(const char *path) {
    mo_weights_t *weights = NULL;
    OK(mo_weights_open(&weights, path, 0));
    return weights;
}

mo_memory_t *get(const mo_weights_t *weights, const char *name) {
    mo_memory_t *tensor = NULL;
    OK(mo_weights_get(&tensor, weights, name));
    return tensor;
}

void expect_values(const mo_weights_t *weights, const char *name, const mo_memory_t *expected) {
    mo_memory_t *tensor = get(weights, name);
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_memory_compare(tensor, expected, 0, 0, &result, NULL));
    EXPECT(result.differing == 0, "%s differs from %s", name, text_of(mo_memory_desc(expected)));
    mo_memory_release(tensor);
}

const char *skip_without_yajl(int turn) {
    (void)turn;
#ifdef MO_HAVE_YAJL
    return NULL;
#else
    return "there is no YAJL for this target";
#endif
}

const char *skip_safetensors_without_yajl(int turn) {
    return turn % 2 ? NULL : skip_without_yajl(turn);
}

const char *model_path(int turn) {
    enter_folder();
    return turn % 2 ? "mod\xC3\xA8le.GGUF" : "mod\xC3\xA8le.safetensors";
}

void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

mo_memory_t *create_counting(const char *text) {
    mo_memory_t *memory = create(text), *values = NULL;
    const mo_desc_t *desc = mo_memory_desc(memory);
    OK(mo_memory_create_from_text(&values, "f32", mo_desc_rank(desc), mo_desc_dims(desc), NULL, 0));
    for (int64_t i = 0; i < mo_desc_element_count(desc); i++)
        ((float *)mo_memory_get_data_handle(values))[i] = (float)(i % 7 + 1);
    OK(mo_reorder(memory, values, NULL, NULL));
    RELEASE(values);
    return memory;
}

void write_checkpoint(const char *name, const char *config, const char *tensors) {
    char words[32][64];
    const char *names[16];
    mo_memory_t *objects[16];
    size_t count = 0;
    for (int length = 0;
         sscanf(tensors, "%63s %63s%n", words[2 * count], words[2 * count + 1], &length) == 2;
         count++) {
        names[count] = words[2 * count];
        objects[count] = create_counting(words[2 * count + 1]);
        tensors += length;
    }
    enter_folder();
    mo_weights_writer_t *writer = NULL;
    OK(mo_weights_writer_create(
        &writer, name,
        &(mo_weights_options_t){sizeof(mo_weights_options_t),
                                .flags = MO_SAVE_AS_FOLDER | MO_SAVE_NO_SYNC}));
    OK(config ? mo_weights_writer_add_file(writer, "config.json", config, strlen(config)) : MO_OK);
    for (size_t i = 0; i < count; i++)
        OK(mo_weights_writer_declare(writer, names[i], mo_memory_desc(objects[i]), 0));
    for (size_t i = 0; i < count; i++)
        OK(mo_weights_writer_put(writer, names[i], objects[i]));
    OK(mo_weights_writer_commit(writer));
    mo_weights_writer_release(writer);
    release_all(objects, (int)count);
}
