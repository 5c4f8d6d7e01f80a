/* A stand-in for every vendor's runtime, with two devices. Its memory faults when the host touches
 * it, its streams do nothing until they are waited for, and it fails on demand. It aborts on a call
 * that a real runtime would refuse or get wrong. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#include "standin/standin.h"

#include "standin/kernel.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEVICES = 2,
    STREAM_TAG = 0x5712EA,
    EVENT_TAG = 0xE7E27,
    NO_BINARY_FOR_GPU = 209,
    FAILURE = 719,
    CAPTURE_BROKEN = 900,
    RELAXED = 2
};
typedef enum { UP, DOWN, WITHIN } way_t;

typedef struct block {
    struct block *next;
    char *address, *bytes;
    size_t size;
    int device;
} block_t;

typedef struct stream stream_t;

typedef struct work {
    struct work *next;
    char *dst;
    const char *src; /* NULL for a fill */
    size_t dst_pitch, src_pitch, width, height;
    int value;
    stream_t *awaited; /* up to its `until`th work */
    long until;
    launch_t launch; /* if it has arguments */
} work_t;

/* An event is one too, with the stream and the count that it marks. */
struct stream {
    int tag, device;
    work_t *first, **end;
    long queued, done;
    stream_t *marked, *next;
    stream_t *graph; /* While this is set, work goes there and does not run. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The runtime remembers the device that a thread has chosen, apart from the driver's stack of
 * contexts. A context on that stack overrides the choice. */
static _Thread_local int chosen, current, depth, contexts[4];
static _Thread_local bool has_context;
static block_t *blocks, *pinned;
static stream_t defaults[DEVICES], *streams; /* none is freed, as events may still point at it */

static int captures;
static _Thread_local int capture_mode;

static int current_device(void) {
    return current;
}

standin_t standin = {.memory = 1 << 30, .current_device = current_device};

static block_t *find_block(block_t *block, const void *address) {
    while (block && (uintptr_t)address - (uintptr_t)block->address >= block->size)
        block = block->next;
    return block;
}

static block_t *block_at(const void *address) {
    return find_block(blocks, address);
}

static block_t *pinned_at(const void *address) {
    return find_block(pinned, address);
}

static char *bytes_at(const void *address, size_t extent, bool on_device) {
    const block_t *block = block_at(address);
    INSIST(!block == !on_device);
    if (!block)
        return (char *)address;
    const size_t offset = (size_t)((const char *)address - block->address);
    INSIST(block->device == current && extent <= block->size - offset);
    return block->bytes + offset;
}

static stream_t *stream_of(stream_t *stream) {
    INSIST(!stream || (stream->tag == STREAM_TAG && stream->device == current));
    return stream ? stream : &defaults[current];
}

/* As in CUDA's global mode, an unsafe call breaks every capture. */
static bool breaks_capture(void) {
    standin.broken_captures += captures && capture_mode != RELAXED;
    return captures && capture_mode != RELAXED;
}

static void do_work(const work_t *work) {
    if (work->launch.arguments)
        run_launch(&work->launch, standin.traffic);
    for (size_t y = 0; y < work->height; y++)
        if (work->src)
            memcpy(work->dst + y * work->dst_pitch, work->src + y * work->src_pitch, work->width);
        else
            memset(work->dst + y * work->dst_pitch, work->value, work->width);
}

static void drain(stream_t *stream, long until) {
    while (stream->done < until) {
        work_t *work = stream->first;
        if (work->awaited)
            drain(work->awaited, work->until);
        do_work(work);
        free(work->launch.arguments);
        stream->first = work->next;
        stream->done++;
        standin.queued--;
        free(work);
    }
}

static int enqueue(stream_t *stream, work_t work) {
    if (!stream && breaks_capture())
        return CAPTURE_BROKEN;
    stream = stream && stream_of(stream)->graph ? stream->graph : stream_of(stream);
    work_t **end = stream->first ? stream->end : &stream->first;
    *end = malloc(sizeof work);
    INSIST(*end);
    **end = work;
    stream->end = &(*end)->next;
    stream->queued++;
    standin.queued++;
    return 0;
}

static int copy(void *dst, size_t to, const void *src, size_t from, size_t width, size_t height,
                way_t way, stream_t *stream) {
    INSIST(width && height && width <= to && width <= from);
    INSIST(height == 1 || (to <= INT32_MAX && from <= INT32_MAX));
    standin.transfers++;
    const bool is_pinned = way == UP && pinned_at(src);
    standin.pinned_uploads += is_pinned && src != standin.last_upload;
    standin.last_upload = is_pinned ? src : standin.last_upload;
    standin.bytes_to_host += way == DOWN ? width * height : 0;
    return enqueue(stream, (work_t){NULL, bytes_at(dst, (height - 1) * to + width, way != DOWN),
                                    bytes_at(src, (height - 1) * from + width, way != UP), to, from,
                                    width, standin.drops_rows ? 1 : height, .value = 0});
}

static int fill(void *dst, size_t pitch, int value, size_t width, size_t height, stream_t *stream) {
    INSIST(width && height && width <= pitch);
    standin.transfers++;
    return enqueue(stream, (work_t){NULL, bytes_at(dst, (height - 1) * pitch + width, true), NULL,
                                    pitch, 0, width, height, .value = value});
}

static int allocate(void **out, size_t size, int out_of_memory) {
    INSIST(size);
    if (breaks_capture())
        return CAPTURE_BROKEN;
    if (size > standin.memory - standin.used)
        return out_of_memory;
    block_t *block = malloc(sizeof *block);
    INSIST(block);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    *block = (block_t){blocks, mmap(NULL, size, PROT_NONE, flags, -1, 0),
                       mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), size, current};
    INSIST(block->address != MAP_FAILED && block->bytes != MAP_FAILED);
    memset(block->bytes, 0xCD, size < 1 << 24 ? size : 1 << 24);
    standin.used += size;
    *out = (blocks = block)->address;
    return 0;
}

static block_t *take_block(block_t **link, const void *address) {
    block_t *block = find_block(*link, address);
    INSIST(block && block->address == address);
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
    return block;
}

static int allocate_pinned(void **out, size_t size) {
    if (breaks_capture())
        return CAPTURE_BROKEN;
    block_t *block = malloc(sizeof *block);
    INSIST(block && posix_memalign(out, 256, size) == 0);
    *block = (block_t){pinned, *out, *out, size, current};
    pinned = block;
    standin.pinned += size;
    return 0;
}

static int free_pinned(void *address) {
    block_t *block = take_block(&pinned, address);
    standin.pinned -= block->size;
    free(block->address);
    free(block);
    return 0;
}

/* It does not wait, so queued work on the block faults. */
static int release(void *address) {
    if (breaks_capture())
        return CAPTURE_BROKEN;
    block_t *block = take_block(&blocks, address);
    munmap(block->address, block->size);
    munmap(block->bytes, block->size);
    standin.used -= block->size;
    free(block);
    return 0;
}

static int create(stream_t **out, int tag, int *count) {
    *out = calloc(1, sizeof **out);
    INSIST(*out);
    **out = (stream_t){tag, current, .next = streams};
    streams = *out;
    ++*count;
    return 0;
}

static int destroy(stream_t *object, int tag, int *count) {
    INSIST(object->tag == tag);
    object->tag = 0;
    --*count;
    return 0;
}

static int finish(stream_t *stream) {
    if (breaks_capture())
        return CAPTURE_BROKEN;
    drain(stream, stream->queued);
    return 0;
}

static int finish_all(void) {
    for (stream_t *stream = streams; stream; stream = stream->next)
        if (stream->device == current && !stream->marked)
            finish(stream);
    return finish(&defaults[current]);
}

static int record(stream_t *event, stream_t *stream) {
    INSIST(event->tag == EVENT_TAG);
    event->marked = stream_of(stream);
    event->queued = event->marked->queued;
    return 0;
}

static int await(stream_t *stream, const stream_t *event) {
    INSIST(event && event->tag == EVENT_TAG);
    return enqueue(stream, (work_t){.awaited = event->marked, .until = event->queued});
}

static int begin_capture(stream_t *stream) {
    INSIST(!stream->graph && (stream->graph = calloc(1, sizeof *stream)));
    captures++;
    return 0;
}

static int end_capture(stream_t *stream, stream_t **graph) {
    *graph = stream->graph;
    stream->graph = NULL;
    standin.queued -= (int)(*graph)->queued;
    captures--;
    return standin.broken_captures ? CAPTURE_BROKEN : 0;
}

static int replay(const stream_t *graph, stream_t *stream) {
    drain(stream, stream->queued);
    for (const work_t *work = graph->first; work; work = work->next)
        do_work(work);
    return 0;
}

static int destroy_graph(stream_t *graph) {
    for (work_t *work = graph->first, *next; work; work = next) {
        next = work->next;
        free(work->launch.arguments);
        free(work);
    }
    free(graph);
    return 0;
}

static int exchange_mode(int *mode) {
    const int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

static way_t way_of(int direction, int up, int down, int within) {
    INSIST(direction == up || direction == down || direction == within);
    return direction == up ? UP : direction == down ? DOWN : WITHIN;
}

static int settle_device(void) {
    has_context = depth > 0;
    current = has_context ? contexts[depth - 1] : chosen;
    return 0;
}

/* As from CUDA 12, choosing a device starts it, and replaces the thread's context. */
static int choose(int device) {
    INSIST(device >= 0 && device < DEVICES);
    if (device == 0 && standin.cannot_go_back)
        return FAILURE;
    standin.started |= 1U << device;
    depth += depth == 0;
    chosen = contexts[depth - 1] = device;
    return settle_device();
}

static int push_context(const stream_t *context) {
    INSIST(depth < 4 && standin.started >> (context - defaults) & 1);
    contexts[depth++] = (int)(context - defaults);
    return settle_device();
}

static int pop_context(stream_t **context) {
    INSIST(depth > 0);
    *context = &defaults[contexts[--depth]];
    return settle_device() + (standin.cannot_go_back ? FAILURE : 0);
}

/* A module is its one function too. */
typedef struct module {
    kernel_t kernel;
    int device;
    struct module *next;
} module_t;

static module_t *modules;

static int create_program(kernel_t **out, const char *source) {
    *out = malloc(sizeof **out);
    INSIST(*out);
    read_kernel(*out, source);
    INSIST(snprintf(standin.last_source, sizeof standin.last_source, "%s", source) <
           (int)sizeof standin.last_source);
    standin.programs++;
    return 0;
}

/* CUDA's driver takes the thread's context, and does not make one. */
static int load_module(module_t **out, const kernel_t *image, bool needs_context) {
    if (memcmp(image, "\177ELF", 4) == 0) /* a real compiler's, which only a GPU can run */
        return NO_BINARY_FOR_GPU;
    INSIST(has_context || !needs_context);
    *out = malloc(sizeof **out);
    INSIST(*out);
    **out = (module_t){*image, current, modules};
    modules = *out;
    return 0;
}

static int launch(const module_t *module, const unsigned geometry[7], stream_t *stream,
                  void **parameters, bool needs_context) {
    INSIST((has_context || !needs_context) && module->device == current);
    INSIST(geometry[1] * geometry[2] * geometry[4] * geometry[5] == 1 && geometry[6] == 0);
    work_t work = {.launch = {&module->kernel, .groups = geometry[0], .items = geometry[3]}};
    for (int i = 0; i < KERNEL_BUFFERS; i++)
        work.launch.buffers[i] = bytes_at(*(void **)parameters[i], 1, true);
    check_launch(&work.launch, parameters[KERNEL_BUFFERS]);
    standin.fitted_launches += module->kernel.fitted_nests > 0;
    standin.launches++;
    return enqueue(stream, work);
}

static bool fails(void) {
    const long call = ++standin.calls, first = standin.failing_call;
    return first && (call == first || (call > first && standin.failures_last));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists */
#define SURE(name, parameters, result)                                                             \
    int name parameters {                                                                          \
        pthread_mutex_lock(&lock);                                                                 \
        const int code = (result);                                                                 \
        pthread_mutex_unlock(&lock);                                                               \
        return code;                                                                               \
    }
#define CALL(name, parameters, result) SURE(name, parameters, fails() ? FAILURE : (result))

/* A wait that fails has still ended its work, as when a device reports a fault. */
#define WAIT(name, parameters, result) SURE(name, parameters, (result) + (fails() ? FAILURE : 0))

#define COMMON(p, out_of_memory, error_text)                                                       \
    CALL(p##GetDeviceCount, (int *count), (*count = DEVICES, 0))                                   \
    SURE(p##GetDevice, (int *device), (*device = current, 0))                                      \
    SURE(p##SetDevice, (int device), choose(device))                                               \
    CALL(p##Malloc, (void **out, size_t size), allocate(out, size, out_of_memory))                 \
    SURE(p##Free, (void *address), release(address))                                               \
    CALL(p##MemGetInfo, (size_t * left, size_t * all),                                             \
         (*left = (*all = standin.memory) - standin.used, 0))                                      \
    CALL(p##MemsetAsync, (void *at, int value, size_t size, stream_t *on),                         \
         fill(at, size, value, size, 1, on))                                                       \
    const char *p##error_text(int code) {                                                          \
        return code == FAILURE ? "the stand-in was told to fail" : "the stand-in is full";         \
    }

#define ROWS                                                                                       \
    void *dst, size_t to, const void *src, size_t from, size_t width, size_t height, int way
#define COPY_ROWS(way, stream) copy(dst, to, src, from, width, height, way, stream)
#define CUDA_WAY way_of(way, 1, 2, 3)

#define FAMILY(p, out_of_memory)                                                                   \
    COMMON(p, out_of_memory, GetErrorString)                                                       \
    CALL(p##MemcpyAsync, (void *dst, const void *src, size_t size, int way, stream_t *on),         \
         copy(dst, size, src, size, size, 1, CUDA_WAY, on))                                        \
    CALL(p##Memcpy2D, (ROWS), COPY_ROWS(CUDA_WAY, NULL))                                           \
    CALL(p##StreamCreate, (stream_t * *out), create(out, STREAM_TAG, &standin.streams))            \
    SURE(p##StreamDestroy, (stream_t * stream), destroy(stream, STREAM_TAG, &standin.streams))     \
    WAIT(p##StreamSynchronize, (stream_t * stream), finish(stream_of(stream)))                     \
    WAIT(p##DeviceSynchronize, (void), finish_all())                                               \
    CALL(p##EventCreateWithFlags, (stream_t * *out, unsigned flags),                               \
         (INSIST(flags <= 2), create(out, EVENT_TAG, &standin.events)))                            \
    SURE(p##EventDestroy, (stream_t * event), destroy(event, EVENT_TAG, &standin.events))          \
    CALL(p##EventRecord, (stream_t * event, stream_t * on), record(event, on))                     \
    CALL(p##StreamWaitEvent, (stream_t * on, stream_t * event, unsigned flags),                    \
         (INSIST(!flags), await(on, event)))

#define WHOLE_FAMILY(p, out_of_memory)                                                             \
    FAMILY(p, out_of_memory)                                                                       \
    CALL(p##Memcpy2DAsync, (ROWS, stream_t * on), COPY_ROWS(CUDA_WAY, on))                         \
    CALL(p##Memset2DAsync,                                                                         \
         (void *at, size_t pitch, int value, size_t width, size_t height, stream_t *on),           \
         fill(at, pitch, value, width, height, on))                                                \
    SURE(p##GetDeviceProperties, (char *name, int device), !sprintf(name, "stand-in %d", device))

/* A graph needs no instantiating here, and its launch is done on return. */
#define GRAPHS(p)                                                                                  \
    SURE(p##StreamBeginCapture, (stream_t * stream), begin_capture(stream))                        \
    SURE(p##StreamEndCapture, (stream_t * stream, stream_t * *graph), end_capture(stream, graph))  \
    SURE(p##StreamIsCapturing, (stream_t * stream, int *status),                                   \
         (*status = !!stream_of(stream)->graph, 0))                                                \
    SURE(p##ThreadExchangeStreamCaptureMode, (int *mode), exchange_mode(mode))                     \
    SURE(p##GraphLaunch, (stream_t * graph, stream_t * on), replay(graph, on))                     \
    SURE(p##GraphDestroy, (stream_t * graph), destroy_graph(graph))

#define PINNED(allocate, free, ...)                                                                \
    CALL(allocate, (void **out, size_t size __VA_ARGS__), allocate_pinned(out, size))              \
    SURE(free, (void *address), free_pinned(address))
#define AND_FLAGS , __attribute__((unused)) unsigned flags

static const char build_log[] = "memobj.cu(1): error: the stand-in has no wish to compile";

#define COMPILER(p, Code, driver, LaunchKernel, needs_context)                                     \
    CALL(p##CreateProgram, (kernel_t * *out, const char *source), create_program(out, source))     \
    CALL(p##CompileProgram, (void), (standin.builds++, standin.refuses_to_build ? 6 : 0))          \
    SURE(p##GetProgramLogSize, (kernel_t * program, size_t * size),                                \
         (*size = sizeof build_log, !program))                                                     \
    SURE(p##GetProgramLog, (kernel_t * program, char *log),                                        \
         (memcpy(log, build_log, sizeof build_log), !program))                                     \
    SURE(p##Get##Code##Size, (kernel_t * program, size_t * size), (*size = sizeof *program, 0))    \
    SURE(p##Get##Code, (kernel_t * program, kernel_t * image), (*image = *program, 0))             \
    SURE(p##DestroyProgram, (kernel_t * *program), (free(*program), standin.programs--, 0))        \
    CALL(driver##ModuleLoadData, (module_t * *out, const kernel_t *image),                         \
         load_module(out, image, needs_context))                                                   \
    CALL(driver##ModuleGetFunction, (module_t * *out, module_t * module, const char *name),        \
         (*out = module, strcmp(name, "mo_kernel") != 0))                                          \
    SURE(driver##ModuleUnload, (module_t * module), (module->device = -1, 0))                      \
    CALL(driver##LaunchKernel,                                                                     \
         (module_t * function, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,         \
          unsigned f, unsigned shared, stream_t *on, void **parameters),                           \
         launch(function, (unsigned[]){a, b, c, d, e, f, shared}, on, parameters, needs_context))

WHOLE_FAMILY(cuda, 2)
GRAPHS(cuda)
PINNED(cudaHostAlloc, cudaFreeHost, AND_FLAGS)
SURE(cudaDeviceGetAttribute, (int *value, int attribute), (*value = attribute == 75 ? 9 : 0, 0))
SURE(cudaRuntimeGetVersion, (int *version), (*version = 13000, 0))
COMPILER(nvrtc, CUBIN, cu, LaunchKernel, true)
SURE(nvrtcVersion, (int *major, int *minor), (*major = 13, *minor = 0))
SURE(nvrtcGetNumSupportedArchs, (int *count), (*count = 1, 0))
SURE(nvrtcGetSupportedArchs, (int *all), (*all = 90, 0))
SURE(nvrtcGetPTXSize, (void), (INSIST(!"its GPU has code of its own"), 0))
SURE(nvrtcGetPTX, (void), nvrtcGetPTXSize())
SURE(cuCtxGetCurrent, (stream_t * *context),
     (*context = has_context ? &defaults[current] : NULL, 0))
SURE(cuDeviceGet, (int *device, int ordinal), (*device = ordinal, 0))
SURE(cuDevicePrimaryCtxRetain, (stream_t * *context, int device),
     (standin.started |= 1U << device, *context = &defaults[device], 0))
SURE(cuCtxPushCurrent_v2, (stream_t * context), push_context(context))
SURE(cuCtxPopCurrent_v2, (stream_t * *context), pop_context(context))
WHOLE_FAMILY(hip, 2)
GRAPHS(hip)
PINNED(hipHostMalloc, hipHostFree, AND_FLAGS)
COMPILER(hiprtc, Code, hip, ModuleLaunchKernel, false)
WHOLE_FAMILY(musa, 2)
PINNED(musaMallocHost, musaFreeHost, )
/* MetaX's code for a lack of memory is unknown, and so is whether it has the queued 2D calls. */
FAMILY(mc, 4242)

#define CAMBRICON_WAY way_of(way, 0, 2, 1)
COMMON(cnrt, 100100, GetErrorStr)
PINNED(cnrtHostMalloc, cnrtFreeHost, )
CALL(cnrtMemcpyAsync_V2, (void *dst, void *src, size_t size, stream_t *on, int way),
     copy(dst, size, src, size, size, 1, CAMBRICON_WAY, on))
#ifdef OLD_CNRT
CALL(cnrtMemcpy2D, (ROWS),
     (INSIST(CAMBRICON_WAY == WITHIN && width <= 1 << 20 && height <= 1 << 20 && to <= 4 << 20 &&
             from <= 4 << 20 && width * height <= 16 << 20),
      COPY_ROWS(WITHIN, NULL)))
#else
CALL(cnrtMemcpy2DAsync, (ROWS, stream_t *on), COPY_ROWS(CAMBRICON_WAY, on))
#endif
CALL(cnrtQueueCreate, (stream_t * *out), create(out, STREAM_TAG, &standin.streams))
SURE(cnrtQueueDestroy, (stream_t * stream), destroy(stream, STREAM_TAG, &standin.streams))
WAIT(cnrtQueueSync, (stream_t * stream), finish(stream_of(stream)))
WAIT(cnrtSyncDevice, (void), finish_all())
CALL(cnrtNotifierCreate, (stream_t * *out), create(out, EVENT_TAG, &standin.events))
SURE(cnrtNotifierDestroy, (stream_t * event), destroy(event, EVENT_TAG, &standin.events))
CALL(cnrtPlaceNotifier, (stream_t * event, stream_t *on), record(event, on))
CALL(cnrtQueueWaitNotifier, (stream_t * event, stream_t *on, unsigned flags),
     (INSIST(!flags), await(on, event)))
/* NOLINTEND(bugprone-macro-parentheses) */
