/* The small planned calls that a runtime makes for each token, beside unchecked loops. */
#include "bench/bench.h"
#include "bench/loops.h"

#include <inttypes.h>

/* Each call takes the next of so many rows, so that no offset is the same twice running. */
enum { ROWS = 4, MOST_TIMES = 3 };

typedef struct {
    mo_memory_t *dst, *src;
    void *to, *from;
    const int64_t *dims; /* of the region */
    mo_reorder_plan_t *plan;
    mo_quant_plan_t *quant_plan;
    mo_quant_t quant;
    float *scales;
} call_t;

static void run_region(const call_t *job, const int64_t *dst_start, const int64_t *src_start) {
    MUST(mo_reorder_plan_run_region(job->plan, job->dst, dst_start, job->src, src_start, NULL));
}

CONTENDER(our_append, call_t, run_region(job, (int64_t[]){0, repeat % ROWS, 0}, NULL))
CONTENDER(their_append, call_t,
          loop_to_bf16((uint16_t *)job->to + repeat % ROWS * job->dims[2], job->from,
                       (size_t)job->dims[0], (size_t)job->dims[2],
                       (size_t)mo_desc_strides(mo_memory_desc(job->dst))[0]))
CONTENDER(our_decode, call_t, run_region(job, NULL, (int64_t[]){repeat % ROWS, 0}))
CONTENDER(their_decode, call_t,
          loop_decode_q8_0(job->to,
                           (uint8_t *)job->from + repeat % ROWS * job->dims[1] / GROUP * Q8_0_BYTES,
                           (size_t)job->dims[1] / GROUP))
CONTENDER(our_page, call_t, run_region(job, (int64_t[]){1, 0, 0, 0}, (int64_t[]){0, 0, 0, 0}))
CONTENDER(their_page, call_t,
          const size_t size = 2 * (size_t)(job->dims[1] * job->dims[2] * job->dims[3]);
          loop_copy((uint8_t *)job->to + size, job->from, size))
CONTENDER(our_quantize, call_t,
          MUST(mo_quant_plan_run(job->quant_plan, job->dst, job->src, &job->quant, NULL)))
CONTENDER(their_quantize, call_t,
          loop_quantize(job->to, job->scales, job->from, (size_t)job->dims[1] / GROUP))

/* Without `src`, the destination is the source too. */
static call_t prepare(const char *dst, const char *src, const int64_t *dims) {
    call_t job = {create_with_values(dst), .dims = dims};
    job.src = src ? create_with_values(src) : mo_memory_retain(job.dst);
    job.to = mo_memory_get_data_handle(job.dst);
    job.from = mo_memory_get_data_handle(job.src);
    return job;
}

static void race_and_release(const char *title, call_t *job, contender_t ours, contender_t theirs) {
    double ns[2];
    race(job, 2, (contender_t[]){ours, theirs}, ns);
    printf("%-52s %7.0f %7.0f", title, ns[0], ns[1]);
    at_most("times", ns[0] / ns[1], MOST_TIMES);
    mo_reorder_plan_release(job->plan);
    mo_quant_plan_release(job->quant_plan);
    mo_memory_release(job->quant.scales);
    mo_memory_release(job->dst);
    mo_memory_release(job->src);
}

static const struct {
    const char *title, *dst, *src;
    int64_t dims[4];
    contender_t ours, theirs;
} regions[] = {
    {"append 8 heads of 128 as bf16",
     "bf16:8x500x128",
     "f32:8x1x128",
     {8, 1, 128},
     our_append,
     their_append},
    {"append 12 heads of 80 as bf16",
     "bf16:12x500x80",
     "f32:12x1x80",
     {12, 1, 80},
     our_append,
     their_append},
    {"append 24 heads of 40 as bf16",
     "bf16:24x500x40",
     "f32:24x1x40",
     {24, 1, 40},
     our_append,
     their_append},
    {"decode a row of 1,024 in q8_0",
     "f32:1x1024",
     "q8_0:5000x1024",
     {1, 1024},
     our_decode,
     their_decode},
    {"decode a row of 576 in q8_0",
     "f32:1x576",
     "q8_0:5000x576",
     {1, 576},
     our_decode,
     their_decode},
    {"copy a page of 12 KiB within one object",
     "bf16:300x16x6x64",
     NULL,
     {1, 16, 6, 64},
     our_page,
     their_page},
};

static void race_quantizing(int64_t count) {
    char dst[32], src[32], scales[32], title[64];
    snprintf(dst, sizeof dst, "s8:1x%" PRId64, count);
    snprintf(src, sizeof src, "f32:1x%" PRId64, count);
    snprintf(scales, sizeof scales, "f32:1x%" PRId64, count / GROUP);
    snprintf(title, sizeof title, "quantise a row of %" PRId64 " to s8 in groups of 32", count);
    call_t job = prepare(dst, src, (int64_t[]){1, count});
    job.quant = (mo_quant_t){sizeof job.quant, MO_QUANTIZE, MO_SCALES_ABSMAX, (int64_t[]){1, GROUP},
                             .scales = create_with_values(scales)};
    job.scales = mo_memory_get_data_handle(job.quant.scales);
    MUST(mo_quant_plan_create(&job.quant_plan, mo_memory_desc(job.dst), mo_memory_desc(job.src),
                              &job.quant));
    race_and_release(title, &job, our_quantize, their_quantize);
}

void bench_calls(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("\nplanned calls, in ns\n%-52s %7s %7s\n", "", "ours", "a loop");
    for (int i = 0; i < COUNT(regions); i++) {
        call_t job = prepare(regions[i].dst, regions[i].src, regions[i].dims);
        MUST(mo_reorder_plan_create_region(&job.plan, mo_memory_desc(job.dst),
                                           mo_memory_desc(job.src), job.dims));
        race_and_release(regions[i].title, &job, regions[i].ours, regions[i].theirs);
    }
    race_quantizing(1024);
    race_quantizing(576);
}
