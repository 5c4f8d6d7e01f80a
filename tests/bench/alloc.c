/* Workspaces beside mimalloc, and pools beside oneDNN's objects. */
#include "bench/bench.h"
#include "peers/onednn.h"

#include <dlfcn.h>

typedef struct {
    size_t size;
    void *(*mi_malloc_aligned)(size_t size, size_t alignment);
    void (*mi_free)(void *block);
    mo_pool_t *pool;
    mo_desc_t *desc;
    dnnl_memory_desc_t their_desc;
} alloc_t;

CONTENDER(our_workspace, alloc_t, mo_buffer_t buffer;
          MUST(mo_workspace_acquire(&buffer, NULL, job->size)); mo_buffer_release(&buffer))
CONTENDER(their_block, alloc_t, job->mi_free(job->mi_malloc_aligned(job->size, 64)))
CONTENDER(our_pool, alloc_t, mo_memory_t *memory = NULL;
          MUST(mo_pool_acquire(&memory, job->pool, job->desc, 0)); mo_memory_release(memory))
/* NOLINTNEXTLINE(performance-no-int-to-ptr): oneDNN's own constant */
CONTENDER(their_object, alloc_t,
          dnnl_memory_destroy(onednn_wrap(job->their_desc, DNNL_MEMORY_ALLOCATE)))

/* One pool and one descriptor, with the repeats shared out. */
static void our_pool_on_two_threads(void *job, long repeats) {
#pragma omp parallel num_threads(2)
    our_pool(job, (repeats + 1) / 2);
}

void bench_alloc(int argc, char **argv) {
    (void)argc;
    (void)argv;
    /* Linking it would replace malloc for every contender. */
    void *mimalloc = dlopen("libmimalloc.so", RTLD_NOW | RTLD_LOCAL);
    if (!mimalloc) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    alloc_t job = {0, dlsym(mimalloc, "mi_malloc_aligned"), dlsym(mimalloc, "mi_free"),
                   .pool = NULL};
    MUST(mo_pool_create(&job.pool, NULL, 256 << 20));
    printf("\ntake and return, in ns; mimalloc %d\n%9s %9s %9s %9s %9s %9s\n",
           ((int (*)(void))dlsym(mimalloc, "mi_version"))(), "KiB", "workspace", "mimalloc", "pool",
           "oneDNN", "2 threads");
    double small[16], large[16], pool[16], threads[16];
    int count = 0, large_count = 0;
    for (job.size = 4 << 10; job.size <= 16 << 20; job.size *= 2, count++) {
        char text[32];
        snprintf(text, sizeof text, "u8:%zu:a", job.size);
        job.desc = must_parse(text);
        job.their_desc = onednn_desc(text);
        double ns[5];
        race(&job, 5,
             (contender_t[]){our_workspace, their_block, our_pool, their_object,
                             our_pool_on_two_threads},
             ns);
        printf("%9zu %9.1f %9.1f %9.1f %9.1f %9.1f\n", job.size >> 10, ns[0], ns[1], ns[2], ns[3],
               ns[4]);
        small[count] = ns[1] / ns[0];
        if (job.size >= 1 << 20)
            large[large_count++] = small[count];
        pool[count] = ns[3] / ns[2];
        threads[count] = ns[2] / ns[4];
        mo_desc_release(job.desc);
        dnnl_memory_desc_destroy(job.their_desc);
    }
    at_least("workspace against mimalloc, lowest", minimum(small, count), 1);
    at_least("workspace against mimalloc from 1 MiB, lowest", minimum(large, large_count), 10);
    at_least("pool against oneDNN, lowest", minimum(pool, count), 5);
    at_least("two threads on a pool against one, lowest", minimum(threads, count), 1);
    mo_pool_release(job.pool);
    mo_workspace_trim(0);
}
