#include "support/fixtures.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

mo_desc_t *parse(const char *text) {
    mo_desc_t *desc = NULL;
    EXPECT(mo_desc_parse(&desc, text) == MO_OK, "%s: %s", text, mo_last_error());
    return desc;
}

const char *text_of(const mo_desc_t *desc) {
    static _Thread_local char text[MO_DESC_TEXT_SIZE];
    EXPECT(mo_desc_format(desc, text, sizeof text) < sizeof text, "text too long: %s", text);
    return text;
}

mo_memory_t *create_on(mo_device_t *device, const char *text, unsigned flags) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    OK(mo_memory_create(&memory, desc, device, flags));
    mo_desc_release(desc);
    return memory;
}

mo_memory_t *create(const char *text) {
    return create_on(NULL, text, 0);
}

mo_memory_t *create_scaled_on(mo_device_t *device, const char *text, const mo_scheme_t *scheme) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    OK(mo_memory_create_scaled(&memory, desc, scheme, device, MO_ZERO_DATA));
    mo_desc_release(desc);
    return memory;
}

mo_memory_t *create_scaled(const char *text, const mo_scheme_t *scheme) {
    return create_scaled_on(NULL, text, scheme);
}

mo_quant_t quant_of(const mo_memory_t *scaled) {
    mo_quant_t quant = {.struct_size = sizeof quant};
    OK(mo_memory_get_quant(scaled, &quant));
    return quant;
}

mo_memory_t *acquire(mo_pool_t *pool, const char *text) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    OK(mo_pool_acquire(&memory, pool, desc, 0));
    mo_desc_release(desc);
    return memory;
}

mo_status_t try_wrap(mo_memory_t **out, const char *text, const mo_buffer_t *buffer,
                     unsigned flags) {
    mo_desc_t *desc = parse(text);
    mo_status_t status = mo_memory_wrap(out, desc, NULL, buffer, flags);
    mo_desc_release(desc);
    return status;
}

mo_memory_t *borrow(const char *text, void *handle, unsigned flags) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    OK(mo_memory_wrap(&memory, desc, NULL, BORROWED(handle, mo_desc_size(desc)), flags));
    mo_desc_release(desc);
    return memory;
}

void release_all(mo_memory_t **objects, int count) {
    for (int i = 0; i < count; i++)
        mo_memory_release(objects[i]);
}

double element_at(const mo_memory_t *memory, const int64_t *index) {
    double value = 0;
    OK(mo_memory_get_element(memory, index, MO_F64, &value));
    return value;
}

static void free_and_count(void *handle, void *releases) {
    __atomic_fetch_add((int *)releases, 1, __ATOMIC_RELAXED);
    free(handle);
}

mo_buffer_t counted_buffer(size_t size, int *releases) {
    return (mo_buffer_t){memset(malloc(size), 0xFF, size), size, free_and_count, releases};
}

static mo_memory_t *buffers[3];

static void release_scratch(void) {
    for (int i = 0; i < 3; i++)
        mo_memory_release(buffers[i]);
}

void *scratch(int which, size_t size) {
    mo_desc_t *desc = NULL;
    if (!buffers[0] && !buffers[1] && !buffers[2])
        atexit(release_scratch);
    OK(mo_desc_create(&desc, MO_U8, 1, DIMS((int64_t)size), NULL));
    OK(buffers[which] ? mo_memory_resize(buffers[which], desc, 0)
                      : mo_memory_create(&buffers[which], desc, NULL, 0));
    mo_desc_release(desc);
    return mo_memory_get_data_handle(buffers[which]);
}

size_t count_bytes(const void *bytes, size_t size, int value) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += ((const uint8_t *)bytes)[i] == value;
    return count;
}

guarded_t guarded_create(size_t size, bool at_end) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size + page - (size > 0)) / page * page;
    uint8_t *mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(mapping != MAP_FAILED && mprotect(mapping + page, inner, PROT_READ | PROT_WRITE) == 0,
           "cannot map %zu bytes", size);
    return (guarded_t){mapping + page + (at_end ? inner - size : 0), mapping, inner + 2 * page};
}

void guarded_release(guarded_t guarded) {
    munmap(guarded.mapping, guarded.mapped);
}

typedef struct {
    pthread_t thread;
    mo_task_t task;
    void *argument;
    int index;
} worker_t;

static void *work(void *argument) {
    worker_t *worker = argument;
    worker->task(worker->index, worker->argument);
    return NULL;
}

void run_threads(int count, mo_task_t task, void *argument) {
    worker_t *workers = calloc((size_t)count, sizeof *workers);
    for (int i = 0; i < count; i++) {
        workers[i] = (worker_t){.task = task, .argument = argument, .index = i};
        EXPECT(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "no thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
}

static void parallel_for(int count, mo_task_t task, void *argument, void *jobs) {
    ++*(int *)jobs;
    run_threads(count, task, argument);
}

mo_stream_t *threaded_stream(int threads, int *jobs) {
    mo_stream_t *stream = NULL;
    OK(mo_stream_create_parallel(&stream, threads, parallel_for, jobs));
    return stream;
}

mo_status_t try_reorder(const char *dst_text, void *dst, const char *src_text, void *src,
                        const mo_reorder_options_t *options) {
    mo_memory_t *to = borrow(dst_text, dst, MO_TRUST_PADDING);
    mo_memory_t *from = borrow(src_text, src, MO_TRUST_PADDING);
    mo_status_t status = mo_reorder(to, from, options, NULL);
    mo_memory_release(to);
    mo_memory_release(from);
    return status;
}
