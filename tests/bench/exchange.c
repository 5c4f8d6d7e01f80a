/* DLPack beside a wrap, and mapping a small and a large file. Each includes its release. */
#include "bench/bench.h"

#include <dlpack/dlpack.h>
#include <unistd.h>

typedef struct {
    mo_desc_t *desc, *large_desc;
    mo_buffer_t buffer;
    mo_memory_t *memory;
    struct DLManagedTensorVersioned tensor;
    char path[32];
} exchange_t;

static mo_memory_t *map_file(const exchange_t *job, const mo_desc_t *desc) {
    mo_memory_t *memory = NULL;
    MUST(mo_memory_from_file(&memory, desc, job->path, 0, MO_FILE_READ_ONLY, MO_TRUST_PADDING));
    return memory;
}

CONTENDER(wrap, exchange_t, mo_memory_t *memory = NULL;
          MUST(mo_memory_wrap(&memory, job->desc, NULL, &job->buffer, 0));
          mo_memory_release(memory))
CONTENDER(take_in, exchange_t, mo_memory_t *memory = NULL;
          MUST(mo_memory_from_dlpack(&memory, &job->tensor, 0)); mo_memory_release(memory))
CONTENDER(hand_out, exchange_t, struct DLManagedTensorVersioned *tensor = NULL;
          MUST(mo_memory_to_dlpack(&tensor, job->memory, 0)); tensor->deleter(tensor))
CONTENDER(map_small, exchange_t, mo_memory_release(map_file(job, job->desc)))
CONTENDER(map_large, exchange_t, mo_memory_release(map_file(job, job->large_desc)))

static void time_dlpack(const char *text) {
    exchange_t job = {.desc = must_parse(text)};
    struct DLManagedTensorVersioned *exported = NULL;
    MUST(mo_memory_create(&job.memory, job.desc, NULL, 0));
    MUST(mo_memory_to_dlpack(&exported, job.memory, 0));
    job.buffer =
        (mo_buffer_t){mo_memory_get_data_handle(job.memory), mo_desc_size(job.desc), NULL, NULL};
    job.tensor = *exported;
    job.tensor.deleter = NULL; /* so that it is like anyone's */
    double ns[3];
    race(&job, 3, (contender_t[]){wrap, take_in, hand_out}, ns);
    printf("%-34s %8.1f %8.1f %8.1f\n", text, ns[0], ns[1], ns[2]);
    at_most("import, in wraps", ns[1] / ns[0], 2);
    at_most("export, in wraps", ns[2] / ns[0], 2);
    exported->deleter(exported);
    mo_memory_release(job.memory);
    mo_desc_release(job.desc);
}

static long resident_kib(void) {
    char line[128] = "", *resident = line;
    FILE *file = fopen("/proc/self/statm", "r");
    if (file && fgets(line, sizeof line, file))
        (void)strtol(line, &resident, 10);
    if (file)
        fclose(file);
    return strtol(resident, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static void time_files(void) {
    exchange_t job = {must_parse("f32:1x15x128x128:nChw16c"),
                      must_parse("f32:1024x15x128x128:nChw16c"),
                      .path = "/tmp/memobj-bench-XXXXXX"};
    const int fd = mkstemp(job.path);
    if (fd < 0 || ftruncate(fd, (off_t)mo_desc_size(job.large_desc)) != 0)
        give_up("a temporary file");
    double ns[2];
    race(&job, 2, (contender_t[]){map_small, map_large}, ns);
    printf("\nmapping a trusted file\n");
    for (int large = 0; large < 2; large++) {
        (void)resident_kib();
        const long before = resident_kib();
        mo_memory_t *memory = map_file(&job, large ? job.large_desc : job.desc);
        printf("%s %8.2f us, %ld KiB more resident\n", large ? "1 GiB" : "1 MiB", ns[large] / 1e3,
               resident_kib() - before);
        mo_memory_release(memory);
    }
    printf("  time at 1 GiB against 1 MiB: %.2f\n", ns[1] / ns[0]);
    close(fd);
    unlink(job.path);
    mo_desc_release(job.desc);
    mo_desc_release(job.large_desc);
}

void bench_exchange(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("\nDLPack, in ns\n%-34s %8s %8s %8s\n", "", "wrap", "import", "export");
    time_dlpack("f32:64x1024");
    time_dlpack("f16:8x64x56x56:nhwc");
    time_dlpack("f32:8x30x30:strides=2048,64,-2");
    time_files();
}
