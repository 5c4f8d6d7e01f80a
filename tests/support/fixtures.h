/* Short ways to make what tests need. Each ends the test if it fails. */
#ifndef TESTS_SUPPORT_FIXTURES_H
#define TESTS_SUPPORT_FIXTURES_H

#include "support/test.h"

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})
#define BORROWED(pointer, size) (&(mo_buffer_t){pointer, size, NULL, NULL})

mo_desc_t *parse(const char *text);

/* In a buffer that the next call overwrites. */
const char *text_of(const mo_desc_t *desc);

mo_memory_t *create_on(mo_device_t *device, const char *text, unsigned flags);
mo_memory_t *create(const char *text);

#define SCHEME(rule, group, scale_type, zero_point_type)                                           \
    (&(mo_scheme_t){sizeof(mo_scheme_t), 0, rule, group, scale_type, (mo_dtype_t)(zero_point_type)})

/* Its values are zeros. */
mo_memory_t *create_scaled_on(mo_device_t *device, const char *text, const mo_scheme_t *scheme);
mo_memory_t *create_scaled(const char *text, const mo_scheme_t *scheme);

mo_quant_t quant_of(const mo_memory_t *scaled);

mo_memory_t *acquire(mo_pool_t *pool, const char *text);

/* Borrows exactly the descriptor's size at `handle`. */
mo_memory_t *borrow(const char *text, void *handle, unsigned flags);

mo_status_t try_wrap(mo_memory_t **out, const char *text, const mo_buffer_t *buffer,
                     unsigned flags);

#define OPTIONS(...) (&(mo_reorder_options_t){sizeof(mo_reorder_options_t), __VA_ARGS__})

/* Between two buffers, which are borrowed as they are. */
mo_status_t try_reorder(const char *dst_text, void *dst, const char *src_text, void *src,
                        const mo_reorder_options_t *options);

#define RELEASE(...)                                                                               \
    release_all((mo_memory_t *[]){__VA_ARGS__}, COUNT(((mo_memory_t *[]){__VA_ARGS__})))
void release_all(mo_memory_t **objects, int count);

double element_at(const mo_memory_t *memory, const int64_t *index);

/* From malloc, full of 0xFF. Its release adds one to `*releases`. */
mo_buffer_t counted_buffer(size_t size, int *releases);

/* One of three buffers that are kept between calls, so that large cases fault in no new pages. */
void *scratch(int which, size_t size);

size_t count_bytes(const void *bytes, size_t size, int value);

/* Memory between two pages that fault, set against one of them. */
typedef struct {
    uint8_t *bytes, *mapping;
    size_t mapped;
} guarded_t;

guarded_t guarded_create(size_t size, bool at_end);
void guarded_release(guarded_t guarded);

/* A stream that starts a real thread for each task. `*jobs` counts its parallel_for calls. */
mo_stream_t *threaded_stream(int threads, int *jobs);

/* Runs `task(0 .. count - 1)`, each on a thread of its own, and waits for all. */
void run_threads(int count, mo_task_t task, void *argument);

#endif
