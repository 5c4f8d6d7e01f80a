/* Writing padding, beside oneDNN's routine and a memset of as many bytes as the padding has. */
#include "bench/bench.h"
#include "peers/onednn.h"

static const char *const standard[] = {
    "f32:1x3x224x224:aBcd16b", "f32:1x3x224x224:aBcd8b",     "f32:32x3x224x224:aBcd16b",
    "bf16:8x17x56x56:aBcd16b", "u8:8x100x28x28:aBcd32b",     "f32:1x17x7x7:aBcd16b",
    "f32:64x3x7x7:ABcd16b16a", "s8:250x250x3x3:ABcd4b16a4b", "bf16:250x250x3x3:ABcd8b16a2b",
    "s8:1000x1000:BA16a64b4a", "f32:30x1x1x3x3:Abcde16a"};

static const char *const others[] = {
    "f32:4x15x56x56:aBcd16b",  "f32:2x1x8x32x32:aBcde16b",    "f16:1x255x13x13:aBcd16b",
    "u8:1x3x224x224:aBcd4b",   "s8:1x31x112x112:aBcd32b",     "f16:20x35x14x14:ABcd32a16b",
    "s8:64x3x7x7:ABcd4b16a4b", "bf16:100x33x3x3:ABcd8b16a2b", "f32:8x12x12x3x3:aBCde16c16b",
    "f32:1001x513:AB16b16a",   "bf16:771x3001:BA16a64b2a",    "f32:16x100x500:aBc8b"};

typedef struct {
    mo_memory_t *ours;
    mo_stream_t *stream;
    dnnl_memory_t theirs;
    void *bytes;
    size_t padding;
} pad_t;

CONTENDER(our_pad, pad_t, MUST(mo_memory_zero_pad(job->ours, job->stream)))
CONTENDER(their_pad, pad_t, DNNL(dnnl_impl_zero_pad(job->theirs, onednn_stream())))
CONTENDER(plain_memset, pad_t, memset(job->bytes, 0, job->padding))
CONTENDER(our_verify, pad_t, MUST(mo_memory_verify_padding(job->ours, job->stream)))

static double time_case(const char *text, mo_stream_t *stream) {
    mo_desc_t *desc = must_parse(text);
    pad_t job = {.stream = stream, .padding = mo_desc_padding_size(desc)};
    MUST(mo_memory_create(&job.ours, desc, NULL, MO_ZERO_DATA));
    job.bytes = mo_memory_get_data_handle(job.ours);
    dnnl_memory_desc_t their_desc = onednn_desc(text);
    job.theirs = their_desc ? onednn_wrap(their_desc, job.bytes) : NULL;
    double ns[4];
    race(&job, 4, (contender_t[]){our_pad, job.theirs ? their_pad : NULL, plain_memset, our_verify},
         ns);
    printf("%-34s %10.2f %10.2f %7.1fx %10.2f %10.2f\n", text, ns[0] / 1e3, ns[1] / 1e3,
           ns[1] / ns[0], ns[2] / 1e3, ns[3] / 1e3);
    dnnl_memory_destroy(job.theirs);
    dnnl_memory_desc_destroy(their_desc);
    mo_memory_release(job.ours);
    mo_desc_release(desc);
    return ns[1] / ns[0];
}

static void time_cases(const char *title, const char *const *cases, int count, int threads) {
    printf("\npad, %s, %d thread(s), in us\n%-34s %10s %10s %8s %10s %10s\n", title, threads, "",
           "ours", "oneDNN", "ratio", "memset", "our verify");
    mo_stream_t *stream = use_threads(threads);
    double *ratios = calloc((size_t)count, sizeof *ratios);
    for (int i = 0; i < count; i++)
        ratios[i] = time_case(cases[i], stream);
    if (threads == 1) {
        at_least("median ratio", median(ratios, count), 8);
        at_least("lowest ratio", minimum(ratios, count), 2);
    } else {
        printf("  median ratio %.2f, lowest %.2f\n", median(ratios, count), minimum(ratios, count));
    }
    free(ratios);
}

void bench_pad(int argc, char **argv) {
    if (argc > 0) {
        time_cases("given cases", (const char *const *)argv, argc, 1);
        return;
    }
    time_cases("standard cases", standard, COUNT(standard), 1);
    time_cases("other shapes", others, COUNT(others), 1);
    time_cases("standard cases", standard, COUNT(standard), 2);
}
