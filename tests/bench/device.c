/* Copies beside the driver's own call, and kernels beside staging and beside a copy. It needs no
 * driver's header, so that it builds wherever there is a device. */
#include "bench/bench.h"

#include <dlfcn.h>

enum { UP = 1, DOWN = 2, WITHIN = 3 }; /* as CUDA and HIP number them */

enum { MAX_CASES = 4096, MODELS_FROM = 16 << 20 };

typedef struct {
    mo_device_t *device;
    mo_device_t
        *twin; /* OpenCL's: another on the same queue, so that work between them is staged */
    mo_memory_t *dst, *src, *staged_dst, *scales;
    mo_memory_t *plain[2]; /* of the mean size of `dst` and `src` */
    mo_quant_t quant;
    int way;
    void *queue;
    int (*copy)(void *dst, const void *src, size_t size, int way);
    int (*wait)(void);
    int (*cl_read)(void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *);
    int (*cl_write)(void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *);
    int (*cl_copy)(void *, void *, void *, size_t, size_t, size_t, unsigned, void *, void *);
    int (*cl_finish)(void *);
} device_t;

static void copy_by_driver(const device_t *job, mo_memory_t *to, const mo_memory_t *from, int way) {
    void *dst = mo_memory_get_data_handle(to), *src = mo_memory_get_data_handle(from),
         *queue = job->queue;
    const size_t size = mo_desc_size(mo_memory_desc(to));
    if (job->copy   ? job->copy(dst, src, size, way) || job->wait()
        : way == UP ? job->cl_write(queue, dst, true, 0, size, src, 0, NULL, NULL)
        : way == DOWN
            ? job->cl_read(queue, src, true, 0, size, dst, 0, NULL, NULL)
            : job->cl_copy(queue, src, dst, 0, 0, size, 0, NULL, NULL) || job->cl_finish(queue))
        give_up("the driver's copy");
}

static mo_status_t convert(const device_t *job, mo_memory_t *dst) {
    if (!job->scales)
        return mo_reorder(dst, job->src, NULL, NULL);
    return (job->quant.rule ? mo_quantize : mo_dequantize)(dst, job->src, &job->quant, NULL);
}

CONTENDER(by_kernel, device_t, MUST(convert(job, job->dst)))
CONTENDER(by_staging, device_t, MUST(convert(job, job->staged_dst)))
CONTENDER(plain_copy, device_t, copy_by_driver(job, job->plain[0], job->plain[1], WITHIN))
CONTENDER(our_copy, device_t, MUST(mo_reorder(job->dst, job->src, NULL, NULL)))
CONTENDER(their_copy, device_t, copy_by_driver(job, job->dst, job->src, job->way))
CONTENDER(our_pad, device_t, MUST(mo_memory_zero_pad(job->dst, NULL)))
CONTENDER(round_trip, device_t, copy_by_driver(job, job->src, job->dst, DOWN);
          MUST(mo_memory_zero_pad(job->src, NULL)); copy_by_driver(job, job->dst, job->src, UP))

static bool find_driver(device_t *job, const char *kind) {
    static const char *const libraries[] = {"libcudart.so.13",   "libcudart.so.12",
                                            "libcudart.so.11.0", "libamdhip64.so.7",
                                            "libamdhip64.so.6",  "libamdhip64.so.5"};
    char copy[64], wait[64];
    snprintf(copy, sizeof copy, "%sMemcpy", kind);
    snprintf(wait, sizeof wait, "%sDeviceSynchronize", kind);
    for (int i = 0; i < COUNT(libraries) && !job->copy; i++) {
        void *library = dlopen(libraries[i], RTLD_NOW | RTLD_NOLOAD);
        job->copy = library ? dlsym(library, copy) : NULL;
        job->wait = library ? dlsym(library, wait) : NULL;
    }
    return job->copy;
}

static void find_opencl(device_t *job) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    job->cl_read = dlsym(library, "clEnqueueReadBuffer");
    job->cl_write = dlsym(library, "clEnqueueWriteBuffer");
    job->cl_copy = dlsym(library, "clEnqueueCopyBuffer");
    job->cl_finish = dlsym(library, "clFinish");
    MUST(mo_device_wrap_opencl(&job->twin, mo_device_opencl_context(job->device), job->queue));
}

static void time_pair(device_t *job, const char *text, mo_device_t *to, mo_device_t *from,
                      const contender_t contenders[2], double ns[2]) {
    mo_desc_t *desc = must_parse(text);
    MUST(mo_memory_create(&job->dst, desc, to, MO_ZERO_DATA));
    MUST(mo_memory_create(&job->src, desc, from, MO_ZERO_DATA));
    race(job, 2, contenders, ns);
    printf("%-28s %-7s %9.3f %9.3f", text,
           (const char *[]){"pad", "up", "down", "within"}[job->way], ns[0] / 1e6, ns[1] / 1e6);
    mo_memory_release(job->dst);
    mo_memory_release(job->src);
    mo_desc_release(desc);
}

static void time_copies(device_t *job) {
    mo_device_t *device = job->device, *pinned = NULL;
    double ns[2];
    printf("%-36s %9s %9s\n", "", "ours", "driver");
    for (int large = 0; large < 2; large++)
        for (job->way = UP; job->way <= WITHIN; job->way++) {
            time_pair(job, large ? "f32:8192x8192" : "f32:2048x2048",
                      job->way == DOWN ? NULL : device, job->way == UP ? NULL : device,
                      (contender_t[]){our_copy, their_copy}, ns);
            at_most("time", ns[0] / ns[1], 1.1);
        }
    MUST(mo_device_open_pinned(&pinned, device));
    job->way = UP;
    time_pair(job, "f32:4096x4096", device, pinned, (contender_t[]){our_copy, their_copy}, ns);
    at_most("from pinned memory, time", ns[0] / ns[1], 1.05);
    job->way = 0;
    time_pair(job, "f32:32x3x224x224:nChw16c", device, NULL, (contender_t[]){our_pad, round_trip},
              ns);
    at_least("faster than a round trip", ns[1] / ns[0], 2);
    mo_device_release(pinned);
}

typedef struct {
    char src[80], dst[80], scales[32];
    mo_scale_rule_t rule; /* with scales, for groups of 128 */
} case_t;

static const case_t standard[] = {
    {"f32:262144", "bf16:262144", "", 0},
    {"f32:512x512", "f32:512x512:ba", "", 0},
    {"s8:1024x1024", "s8:1024x1024:ba", "", 0},
    {"f32:8388608", "bf16:8388608", "", 0},
    {"f32:8388608", "f16:8388608", "", 0},
    {"f16:8388608", "f32:8388608", "", 0},
    {"bf16:16777216", "f8_e4m3:16777216", "", 0},
    {"f64:4194304", "f32:4194304", "", 0},
    {"f32:4096x4096", "f32:4096x4096:ba", "", 0},
    {"f16:4096x4096", "f16:4096x4096:ba", "", 0},
    {"f32:32x64x56x56", "f32:32x64x56x56:nhwc", "", 0},
    {"f32:32x64x56x56", "f32:32x64x56x56:nChw16c", "", 0},
    {"f32:32x64x56x56:nhwc", "f32:32x64x56x56:nChw16c", "", 0},
    {"f32:32x3x224x224", "f32:32x3x224x224:nChw16c", "", 0},
    {"u8:128x3x224x224:nhwc", "f16:128x3x224x224", "", 0},
    {"f32:1024x512x3x3", "f32:1024x512x3x3:OIhw16i16o", "", 0},
    {"s8:2048x1024x3x3", "s8:2048x1024x3x3:OIhw4i16o4i", "", 0},
    {"bf16:4096x4096", "bf16:4096x4096:BA16a64b2a", "", 0},
    {"u8:8192x8192", "u8:8192x8192:ba", "", 0},
    {"f32:32x3x224x224", "f32:32x3x224x224:nhwc", "", 0},
    {"f32:4096x4096", "q8_0:4096x4096", "", 0},
    {"q4_0:4096x4096", "f16:4096x4096", "", 0},
    {"f32:4096x4096", "s8:4096x4096", "f32:4096x32", MO_SCALES_ABSMAX},
    {"bf16:4096x4096", "s4:4096x4096:BA16a64b2a", "f16:4096x32", MO_SCALES_ABSMAX},
    {"s4:4096x4096", "f16:4096x4096", "f16:4096x32", MO_SCALES_GIVEN}};

/* Zeros would flatter a division, so types that have a 1 get that. */
static mo_memory_t *create_on(mo_device_t *device, const char *text) {
    mo_desc_t *desc = must_parse(text);
    mo_memory_t *memory = NULL;
    MUST(mo_memory_create(&memory, desc, device, 0));
    MUST(mo_memory_fill(memory, mo_dtype_class(mo_desc_dtype(desc)) != MO_CLASS_BLOCK, NULL));
    mo_desc_release(desc);
    return memory;
}

/* Gives how much faster it is than staging, and its share of a copy's bandwidth. */
static void time_case(device_t *job, const case_t *work, double *speedup, double *share) {
    char bytes[32];
    job->src = create_on(job->device, work->src);
    job->dst = create_on(job->device, work->dst);
    job->staged_dst = job->twin ? create_on(job->twin, work->dst) : NULL;
    job->scales = *work->scales ? create_on(job->device, work->scales) : NULL;
    job->quant = (mo_quant_t){sizeof job->quant, 0,    work->rule, (const int64_t[]){1, 128},
                              job->scales,       NULL, NULL};
    snprintf(bytes, sizeof bytes, "u8:%zu",
             (mo_desc_size(mo_memory_desc(job->src)) + mo_desc_size(mo_memory_desc(job->dst))) / 2);
    for (int k = 0; k < 2; k++)
        job->plain[k] = create_on(job->device, bytes);
    double ns[3];
    race(job, 3, (contender_t[]){by_kernel, job->twin ? by_staging : NULL, plain_copy}, ns);
    printf("%9.3f %9.3f %6.2f %9.3f %6.2f  %s to %s%s\n", ns[0] / 1e6, ns[1] / 1e6,
           *speedup = ns[1] / ns[0], ns[2] / 1e6, *share = ns[2] / ns[0], work->src, work->dst,
           job->scales ? ", in groups" : "");
    mo_memory_t *all[] = {job->src,    job->dst,      job->staged_dst,
                          job->scales, job->plain[0], job->plain[1]};
    for (int i = 0; i < COUNT(all); i++)
        mo_memory_release(all[i]);
}

static void time_cases(device_t *job, const char *title, const case_t *cases, int count) {
    static double speedups[MAX_CASES], shares[MAX_CASES];
    printf("\n%s\n%9s %9s %6s %9s %6s\n", title, "kernel", "staged", "ratio", "copy", "share");
    for (int i = 0; i < count; i++)
        time_case(job, &cases[i], &speedups[i], &shares[i]);
    if (job->twin) {
        at_least("against staging, median", median(speedups, count), 1);
        at_least("lowest", minimum(speedups, count), 1);
    }
    at_least("on a GPU, the median share of a copy's bandwidth", median(shares, count), 0.8);
    at_least("lowest", minimum(shares, count), 0.8);
}

static void time_models(device_t *job, int every) {
    static case_t cases[MAX_CASES];
    FILE *file = open_data_if_there("model-reorders.tsv");
    int count = 0;
    for (int large = 0; file && count < MAX_CASES &&
                        fscanf(file, "%79s %79s", cases[count].src, cases[count].dst) == 2;) {
        mo_desc_t *desc = must_parse(cases[count].src);
        count += mo_desc_size(desc) >= MODELS_FROM && large++ % every == 0;
        mo_desc_release(desc);
    }
    if (file)
        fclose(file);
    if (count)
        time_cases(job, "model reorders from 16 MiB", cases, count);
}

/* Its arguments are the device, opencl:0 by default, and which share of the models to run. */
void bench_device(int argc, char **argv) {
    mo_stream_t *stream = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    device_t job = {0};
    MUST(mo_device_open(&job.device, argc ? argv[0] : "opencl:0"));
    MUST(mo_device_get_info(job.device, &info));
    if (mo_device_opencl_context(job.device)) {
        MUST(mo_stream_create(&stream, job.device));
        job.queue = mo_stream_native_queue(stream);
        find_opencl(&job);
    } else if (!find_driver(&job, info.kind)) {
        printf("\nskipped: %s (the driver's own calls are known for opencl, cuda and hip)\n",
               info.name);
        return;
    }
    printf("\n%s, %s, in ms\n", info.name, info.model);
    time_copies(&job);
    time_cases(&job, "within the device", standard, COUNT(standard));
    time_models(&job, number_or(argc, argv, 1, job.twin ? 16 : 1));
    MUST(mo_device_get_info(job.device, &info));
    if (info.kernel_failure)
        printf("some of that was staged: %s\n", info.kernel_failure);
    mo_device_release(job.twin);
    mo_stream_release(stream);
}
