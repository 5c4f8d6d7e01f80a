/* Making, rebinding and dropping objects, beside oneDNN's. Descriptors are made beforehand. */
#include "bench/bench.h"
#include "peers/onednn.h"

#include <malloc.h>
#include <omp.h>

typedef struct {
    mo_desc_t *desc;
    dnnl_memory_desc_t their_desc;
    dnnl_engine_t engine;
    mo_memory_t *ours;
    dnnl_memory_t theirs;
    mo_buffer_t buffers[2];
    size_t touched;
} object_t;

static void touch(volatile char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 4096)
        bytes[at] = 1;
}

static void our_cycle(const object_t *job, const mo_buffer_t *buffer) {
    mo_memory_t *memory = NULL;
    MUST(buffer ? mo_memory_wrap(&memory, job->desc, NULL, buffer, 0)
                : mo_memory_create(&memory, job->desc, NULL, 0));
    if (job->touched)
        touch(mo_memory_get_data_handle(memory), job->touched);
    mo_memory_release(memory);
}

static void their_cycle(const object_t *job, void *handle) {
    dnnl_memory_t memory = NULL;
    DNNL(dnnl_memory_create(&memory, job->their_desc, job->engine, handle));
    if (job->touched) {
        DNNL(dnnl_memory_get_data_handle(memory, &handle));
        touch(handle, job->touched);
    }
    dnnl_memory_destroy(memory);
}

CONTENDER(our_create, object_t, our_cycle(job, NULL))
/* NOLINTNEXTLINE(performance-no-int-to-ptr): oneDNN's own constant */
CONTENDER(their_create, object_t, their_cycle(job, DNNL_MEMORY_ALLOCATE))
CONTENDER(our_wrap, object_t, our_cycle(job, &job->buffers[0]))
CONTENDER(their_wrap, object_t, their_cycle(job, job->buffers[0].handle))
CONTENDER(our_swap, object_t,
          MUST(mo_memory_set_data_handle(job->ours, &job->buffers[repeat & 1], 0)))
CONTENDER(their_swap, object_t,
          if (dnnl_memory_set_data_handle(job->theirs, job->buffers[repeat & 1].handle)) abort())

/* Two threads, each doing all of the repeats with a descriptor of its own. */
static void on_two_threads(contender_t contender, object_t *jobs, long repeats) {
#pragma omp parallel num_threads(2)
    contender(&jobs[omp_get_thread_num()], repeats);
}

static void our_create_twice(void *jobs, long repeats) {
    on_two_threads(our_create, jobs, repeats);
}

static void their_create_twice(void *jobs, long repeats) {
    on_two_threads(their_create, jobs, repeats);
}

static void our_wrap_twice(void *jobs, long repeats) {
    on_two_threads(our_wrap, jobs, repeats);
}

static void their_wrap_twice(void *jobs, long repeats) {
    on_two_threads(their_wrap, jobs, repeats);
}

static const struct {
    const char *title, *text;
    contender_t ours, theirs;
    double target;
} cases[] = {
    {"create and release 2 KiB", "f32:512:a", our_create, their_create, 6.5},
    {"create and release 4 KiB", "f32:1024:a", our_create, their_create, 6.5},
    {"create and release 2 KiB, padded", "f32:1x17x4x4:aBcd16b", our_create, their_create, 4},
    {"wrap and release", "f32:1024:a", our_wrap, their_wrap, 5},
    {"set_data_handle", "f32:1024:a", our_swap, their_swap, 0.7},
    {"create, touch and release 64 MiB", "f32:16777216:a", our_create, their_create, 5},
    {"create and release, 2 threads", "f32:1024:a", our_create_twice, their_create_twice, 0},
    {"wrap and release, 2 threads", "f32:1024:a", our_wrap_twice, their_wrap_twice, 0},
};

static object_t prepare(const char *text) {
    static _Alignas(64) char bytes[2][4096];
    object_t job = {must_parse(text), onednn_desc(text), onednn_engine(),
                    .buffers = {{bytes[0], 4096, NULL, NULL}, {bytes[1], 4096, NULL, NULL}}};
    if (mo_desc_size(job.desc) > 4096) {
        job.touched = mo_desc_size(job.desc);
        return job;
    }
    MUST(mo_memory_wrap(&job.ours, job.desc, NULL, job.buffers, 0));
    job.theirs = onednn_wrap(job.their_desc, bytes[0]);
    return job;
}

static void measure_overhead(void) {
    enum { OBJECTS = 10000 };
    static mo_memory_t *objects[OBJECTS];
    mo_desc_t *desc = must_parse("f32:1024");
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < OBJECTS; i++)
        MUST(mo_memory_create(&objects[i], desc, NULL, 0));
    size_t each = (mallinfo2().uordblks - before) / OBJECTS - mo_desc_size(desc);
    at_most("heap bytes beside an object's data, with malloc's own", (double)each, 256);
    for (int i = 0; i < OBJECTS; i++)
        mo_memory_release(objects[i]);
    mo_desc_release(desc);
}

void bench_object(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("\nobjects, in ns\n%-34s %12s %12s\n", "", "ours", "oneDNN");
    for (int i = 0; i < COUNT(cases); i++) {
        object_t jobs[2] = {prepare(cases[i].text), prepare(cases[i].text)};
        double ns[2];
        race(jobs, 2, (contender_t[]){cases[i].ours, cases[i].theirs}, ns);
        printf("%-34s %12.1f %12.1f", cases[i].title, ns[0], ns[1]);
        if (cases[i].target > 0)
            at_least("ratio", ns[1] / ns[0], cases[i].target);
        else
            printf("  ratio: %.2f\n", ns[1] / ns[0]);
        for (int j = 0; j < 2; j++) {
            mo_memory_release(jobs[j].ours);
            mo_desc_release(jobs[j].desc);
            dnnl_memory_destroy(jobs[j].theirs);
            dnnl_memory_desc_destroy(jobs[j].their_desc);
        }
    }
    measure_overhead();
}
