/* The groups, beside oneDNN. */
#include "bench/bench.h"
#include "peers/onednn.h"

#include <memobj/openmp.h>

mo_stream_t *use_threads(int threads) {
    static mo_stream_t *stream;
    mo_stream_release(stream);
    stream = NULL;
    omp_set_num_threads(threads);
    if (threads > 1)
        MUST(mo_stream_create_openmp(&stream, threads));
    return stream;
}

static const struct {
    const char *name;
    void (*run)(int argc, char **argv);
} groups[] = {
    {"pad", bench_pad},         {"object", bench_object},       {"reorder", bench_reorder},
    {"models", bench_models},   {"unaligned", bench_unaligned}, {"types", bench_types},
    {"cliffs", bench_cliffs},   {"hunt", bench_hunt},           {"odd", bench_odd},
    {"calls", bench_calls},     {"tokens", bench_tokens},       {"threads", bench_threads},
    {"growth", bench_growth},   {"alloc", bench_alloc},         {"plan", bench_plan},
    {"checker", bench_checker}, {"device", bench_device},       {"exchange", bench_exchange}};

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    static const char *const isa_names[] = {[MO_ISA_SCALAR] = "scalar",
                                            [MO_ISA_AVX2] = "AVX2",
                                            [MO_ISA_NEON] = "NEON",
                                            [MO_ISA_AVX512] = "AVX-512"};
    const dnnl_version_t *peer = dnnl_version();
    printf("libmemobj %s (%s kernels), oneDNN %d.%d.%d (%s)\n", mo_version(),
           isa_names[mo_cpu_get_isa()], peer->major, peer->minor, peer->patch,
           dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
    bool found = false;
    for (int g = 0; g < COUNT(groups); g++)
        if (argc < 2 || strcmp(argv[1], groups[g].name) == 0) {
            use_threads(1);
            groups[g].run(argc < 2 ? 0 : argc - 2, argv + (argc < 2 ? 1 : 2));
            found = true;
        }
    for (int g = 0; g < COUNT(groups) && !found; g++)
        fprintf(stderr, "%s%s%s", g ? " " : "The groups are: ", groups[g].name,
                g == COUNT(groups) - 1 ? "\n" : "");
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}
