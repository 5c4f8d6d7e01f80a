/* Files for the tests of weights, in a folder that goes when the test ends. */
#ifndef TESTS_WEIGHTS_FILES_H
#define TESTS_WEIGHTS_FILES_H

#include "support/fixtures.h"

#include <memobj/weights.h>

/* The first call also makes the folder the current one. */
void enter_folder(void);
int count_files(void);
int count_files_in(const char *path);

void write_file(const char *path, const void *bytes, size_t size);

/* In a buffer that the next call overwrites. */
const uint8_t *read_file(const char *path, size_t *size);

/* A header, unpadded, and so many bytes that count up from 1. */
void write_safetensors(const char *path, const char *json, size_t data_size);
void write_npy(const char *path, const char *dict, size_t data_size);

/* "GGUF", and then what `fields` says: 4 and 8 take an int64_t for so many bytes, s a string, and
 * p pads to a multiple of an int64_t. z takes a count of bytes that count up from 1. */
void write_gguf(const char *path, const char *fields, ...);

void write_text(const char *path, const char *text);
bool exists(const char *path);

/* Makes a folder with a model.safetensors and, unless it is NULL, a config.json. `tensors` has a
 * name and a descriptor for each, between spaces. They come from create_counting. */
void write_checkpoint(const char *name, const char *config, const char *tensors);

/* A new object whose element i, in row-major order, is i % 7 + 1. */
mo_memory_t *create_counting(const char *text);

mo_weights_t *open_weights(const char *path);
mo_memory_t *get(const mo_weights_t *weights, const char *name);
void expect_values(const mo_weights_t *weights, const char *name, const mo_memory_t *expected);

#define REFUSED(path, text)                                                                        \
    do {                                                                                           \
        mo_weights_t *none = NULL;                                                                 \
        EXPECT(mo_weights_open(&none, path, 0) != MO_OK && !none && strstr(mo_last_error(), text), \
               "wanted \"%s\", got \"%s\"", text, none ? "success" : mo_last_error());             \
    } while (0)

const char *skip_without_yajl(int turn);

/* Turn 0 is safetensors, and turn 1 GGUF. */
#define TEST_BOTH_FORMATS(name) TEST_UNLESS(name, 2, skip_safetensors_without_yajl)
const char *skip_safetensors_without_yajl(int turn);
const char *model_path(int turn);

#endif
