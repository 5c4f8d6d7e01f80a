/* Copies beside the driver's own call, and padding on the device beside a round trip. */
#define CL_TARGET_OPENCL_VERSION 120
#include "bench/bench.h"

#include <CL/cl.h>
#include <dlfcn.h>

enum { UP = 1, DOWN = 2, WITHIN = 3 }; /* as CUDA and HIP number them */

typedef struct {
    mo_memory_t *dst, *src;
    int way;
    cl_command_queue queue;
    int (*copy)(void *dst, const void *src, size_t size, int way);
    int (*wait)(void);
} device_t;

static void copy_by_driver(const device_t *job, mo_memory_t *to, const mo_memory_t *from, int way) {
    void *dst = mo_memory_get_data_handle(to), *src = mo_memory_get_data_handle(from);
    const size_t size = mo_desc_size(mo_memory_desc(to));
    cl_command_queue queue = job->queue;
    if (job->copy   ? job->copy(dst, src, size, way) || job->wait()
        : way == UP ? clEnqueueWriteBuffer(queue, dst, CL_TRUE, 0, size, src, 0, NULL, NULL)
        : way == DOWN
            ? clEnqueueReadBuffer(queue, src, CL_TRUE, 0, size, dst, 0, NULL, NULL)
            : clEnqueueCopyBuffer(queue, src, dst, 0, 0, size, 0, NULL, NULL) || clFinish(queue))
        give_up("the driver's copy");
}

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

/* Its argument is the device, opencl:0 by default. */
void bench_device(int argc, char **argv) {
    mo_device_t *device = NULL;
    mo_stream_t *stream = NULL;
    mo_device_info_t info = {.struct_size = sizeof info};
    device_t job = {0};
    MUST(mo_device_open(&device, argc ? argv[0] : "opencl:0"));
    MUST(mo_device_get_info(device, &info));
    if (mo_device_opencl_context(device)) {
        MUST(mo_stream_create(&stream, device));
        job.queue = mo_stream_native_queue(stream);
    } else if (!find_driver(&job, info.kind)) {
        printf("\nskipped: %s (the driver's own calls are known for opencl, cuda and hip)\n",
               info.name);
        return;
    }
    printf("\n%s, %s, in ms\n%-36s %9s %9s\n", info.name, info.model, "", "ours", "driver");
    double ns[2];
    for (int large = 0; large < 2; large++)
        for (job.way = UP; job.way <= WITHIN; job.way++) {
            time_pair(&job, large ? "f32:8192x8192" : "f32:2048x2048",
                      job.way == DOWN ? NULL : device, job.way == UP ? NULL : device,
                      (contender_t[]){our_copy, their_copy}, ns);
            at_most("time", ns[0] / ns[1], 1.1);
        }
    job.way = 0;
    time_pair(&job, "f32:32x3x224x224:nChw16c", device, NULL, (contender_t[]){our_pad, round_trip},
              ns);
    at_least("faster than a round trip", ns[1] / ns[0], 2);
    mo_stream_release(stream);
}
