/* Appends, regions, views and comparisons. tests/bench/append.cpp times appends beside libtorch. */
#include "bench/bench.h"

typedef struct {
    mo_memory_t *dst, *src, *whole_dst, *whole_src;
    const int64_t *dst_start, *src_start, *dims, *steps;
    mo_desc_t *desc;
    mo_comparison_t result;
} work_t;

static mo_memory_t *create_filled(const char *text, double value) {
    mo_desc_t *desc = must_parse(text);
    mo_desc_t *floats = NULL;
    mo_memory_t *memory = NULL, *values = NULL;
    MUST(mo_memory_create(&memory, desc, NULL, 0));
    /* A block type cannot be filled, so the value comes by way of f32. */
    MUST(mo_desc_create_like(&floats, desc, MO_F32, NULL, NULL));
    MUST(mo_memory_create(&values, floats, NULL, 0));
    MUST(mo_memory_fill(values, value, NULL));
    MUST(mo_reorder(memory, values, NULL, NULL));
    mo_memory_release(values);
    mo_desc_release(floats);
    mo_desc_release(desc);
    return memory;
}

static double time_appends(const char *empty, int64_t count) {
    mo_memory_t *cache = create_filled(empty, 0), *token = create_filled("bf16:8x1x128", 1);
    const double start = now_in_seconds();
    for (int64_t at = 0; at < count; at++) {
        MUST(mo_memory_set_dims(cache, (int64_t[]){8, at + 1, 128}, 0, NULL));
        MUST(mo_reorder_region(cache, (int64_t[]){0, at, 0}, token, NULL, (int64_t[]){8, 1, 128},
                               NULL));
    }
    const double each = (now_in_seconds() - start) / (double)count * 1e9;
    mo_memory_release(cache);
    mo_memory_release(token);
    return each;
}

CONTENDER(region, work_t,
          MUST(mo_reorder_region(job->dst, job->dst_start, job->src, job->src_start, job->dims,
                                 NULL)))
CONTENDER(whole, work_t, MUST(mo_reorder(job->whole_dst, job->whole_src, NULL, NULL)))

static void time_region(const char *dst, const char *whole_dst, const char *src,
                        const int64_t *start) {
    work_t job = {create_filled(dst, 0), create_filled(src, 1), create_filled(whole_dst, 0),
                  .dst_start = start};
    job.whole_src = job.src;
    job.dims = mo_desc_dims(mo_memory_desc(job.src));
    double ns[2];
    race(&job, 2, (contender_t[]){region, whole}, ns);
    printf("%s into %s: %.0f us\n", src, dst, ns[0] / 1e3);
    at_most("of a whole reorder's time", ns[0] / ns[1], 1.5);
    mo_memory_release(job.dst);
    mo_memory_release(job.src);
    mo_memory_release(job.whole_dst);
}

#define MAKING(name, ...) CONTENDER(name, work_t, MUST(__VA_ARGS__); mo_memory_release(job->dst))
MAKING(wrap,
       mo_memory_wrap(&job->dst, job->desc, NULL,
                      &(mo_buffer_t){mo_memory_get_data_handle(job->src), 1 << 20, NULL, NULL}, 0))
MAKING(slice, mo_memory_slice(&job->dst, job->src, job->src_start, job->dims))
MAKING(stepped, mo_memory_slice_step(&job->dst, job->src, job->src_start, job->dims, job->steps))
MAKING(broadcast, mo_memory_broadcast(&job->dst, job->src, 4, (int64_t[]){2, 8, 256, 128}))
MAKING(view, mo_memory_view(&job->dst, job->src, job->desc, 0, 0))
MAKING(blocked_slice, mo_memory_slice(&job->dst, job->whole_src, job->src_start, job->dims))

static void time_views(void) {
    static const char *const names[] = {"wrap",      "slice", "stepped slice",
                                        "broadcast", "view",  "blocked slice"};
    work_t job = {.src = create_filled("f32:8x256x128", 1),
                  .whole_src = create_filled("f32:8x256x128:aBc16b", 1),
                  .src_start = (int64_t[]){1, 16, 100},
                  .dims = (int64_t[]){2, 32, 20},
                  .steps = (int64_t[]){1, 2, -1},
                  .desc = must_parse("u32:8x256x128")};
    double ns[COUNT(names)];
    race(&job, COUNT(names), (contender_t[]){wrap, slice, stepped, broadcast, view, blocked_slice},
         ns);
    printf("making and releasing a view, in wraps of %.0f ns\n", ns[0]);
    for (int i = 1; i < COUNT(names); i++)
        at_most(names[i], ns[i] / ns[0], 3);
    mo_memory_release(job.src);
    mo_memory_release(job.whole_src);
    mo_desc_release(job.desc);
}

CONTENDER(compare, work_t,
          MUST(mo_memory_compare(job->dst, job->src, 0.01, 0.01, &job->result, NULL)))
CONTENDER(copy, work_t,
          memcpy(mo_memory_get_data_handle(job->whole_dst), mo_memory_get_data_handle(job->src),
                 mo_desc_size(mo_memory_desc(job->src))))

/* The values differ, within the tolerance or past it, so no chunk is passed for its bytes. */
static void time_comparison(const char *text, const char *other, double value, double target) {
    work_t job = {create_filled(other, 1), create_filled(text, value), create_filled(text, 0),
                  .result.struct_size = sizeof job.result};
    char name[200];
    snprintf(name, sizeof name, "%s and %s, %s", text, other, value > 1.5 ? "differing" : "close");
    double ns[2];
    race(&job, 2, (contender_t[]){compare, copy}, ns);
    at_most(name, ns[0] / ns[1], target);
    mo_memory_release(job.dst);
    mo_memory_release(job.src);
    mo_memory_release(job.whole_dst);
}

void bench_growth(int argc, char **argv) {
    (void)argc, (void)argv;
    static const char *const caches[] = {"bf16:8x0x128", "bf16:8x0x128:aBc16b"};
    printf("\nviews, regions and growth\n");
    for (int i = 0; i < COUNT(caches); i++)
        printf("appends to %s with no reserve: %.0f ns each over 4,096, %.0f over 32,768\n",
               caches[i], time_appends(caches[i], 4096), time_appends(caches[i], 32768));
    time_region("f32:8x64x56x56:aBcd16b", "f32:8x40x56x56:aBcd16b", "f32:8x40x56x56:aBcd16b",
                (int64_t[]){0, 24, 0, 0});
    time_region("f32:8x80x56x56:aBcd16b", "f32:8x64x56x56:aBcd16b", "f32:8x64x56x56",
                (int64_t[]){0, 5, 0, 0});
    time_region("bf16:8x4096x128:aBc16b", "bf16:8x3000x128:aBc16b", "bf16:8x3000x128",
                (int64_t[]){0, 7, 0});
    time_views();
    printf("comparing, in memcpy's time\n");
    static const char *const alike[] = {"f32:8x64x56x56:aBcd16b", "bf16:8x3000x128",
                                        "f64:1000x1000"};
    for (int i = 0; i < COUNT(alike); i++)
        time_comparison(alike[i], alike[i], 1.0078125, 2);
    time_comparison("f32:2047x2047:aB16b", "bf16:2047x2047", 1.0078125, 4);
    time_comparison("f32:2047x2047:aB16b", "bf16:2047x2047", 2, 4);
    time_comparison("f32:2047x2047:aB16b", "bf16:2047x2047:aB16b", 2, 4);
    time_comparison("f32:2048x2048", "q4_0:2048x2048", 2, 4);
}
