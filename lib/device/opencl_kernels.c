#include "device/opencl_kernels.h"

#include "base/fpmode.h"
#include "base/lock.h"

#include <string.h>

enum { PIECE = 64, GROUP_SIZE = 64, MAX_ITEMS = 1 << 28, MAX_OUTER_ITEMS = 65535 };
enum { FILL = 0, COPY = 2, IN_WORDS = 1 };

/* What both kinds of kernel work on, in bytes. The source declares it again. */
typedef struct {
    uint64_t width, pieces; /* of a run */
    uint64_t dst_offset, src_offset;
    uint64_t counts[MO_CL_FILL_LOOPS], pitches[MO_CL_FILL_LOOPS];
    uint64_t src_pitch, mask;
} runs_t;

_Static_assert(PIECE == 64 && MO_CL_FILL_LOOPS == 3, "the source spells these out");

/* A work item takes a piece of a run. */
static const char source[] =
    "typedef struct { ulong width, pieces, dst_offset, src_offset;\n"
    "                 ulong counts[3], pitches[3], src_pitch, mask; } runs_t;\n"
    "#define EACH(i, n, d) for (ulong i = get_global_id(d); i < n; i += get_global_size(d))\n"
    "#define EACH_PIECE(T, work) \\\n"
    "    EACH(z, runs.counts[2], 2) EACH(y, runs.counts[1], 1) \\\n"
    "    EACH(x, runs.pieces * runs.counts[0], 0) { \\\n"
    "        ulong row = runs.pieces == 1 ? x : x / runs.pieces; \\\n"
    "        ulong first = (x - row * runs.pieces) * 64; \\\n"
    "        ulong at = row * runs.pitches[0] + y * runs.pitches[1] + z * runs.pitches[2]; \\\n"
    "        global T *to = (global T *)(dst + runs.dst_offset + at + first); \\\n"
    "        int count = min(runs.width - first, 64UL) / sizeof(T); \\\n"
    "        work; }\n"
    "#define EACH_PART for (int i = 0; i < count; i++)\n"
    "#define FROM(T) ((global T *)(src + runs.src_offset + row * runs.src_pitch + first))\n"
    "#define COPY(T) kernel void copy_##T(global uchar *dst, runs_t runs, global uchar *src) { \\\n"
    "    EACH_PIECE(T, EACH_PART to[i] = FROM(T)[i]) }\n"
    "COPY(uchar) COPY(uint)\n"
    "kernel void fill_uchar(global uchar *dst, runs_t runs, uint4 pattern) {\n"
    "    union { uint4 whole; uchar bytes[16]; } p = {pattern};\n"
    "    if (runs.mask == 0xFF) { EACH_PIECE(uchar, EACH_PART to[i] = p.bytes[i & 15]) }\n"
    "    else { EACH_PIECE(uchar, *to = bitselect(*to, p.bytes[0], (uchar)runs.mask)) } }\n"
    /* A run is whole elements, so the pattern may start anew at any distance from its end. */
    "void fill_words(global uint *to, int count, uint4 pattern) {\n"
    "    if (count >= 4) {\n"
    "        vstore4(pattern, 0, to); vstore4(pattern, 0, to + min(4, count - 4));\n"
    "        vstore4(pattern, 0, to + min(8, count - 4)); vstore4(pattern, 0, to + count - 4);\n"
    "    } else {\n"
    "        to[0] = pattern.x; if (count > 1) to[1] = pattern.y; if (count > 2) to[2] = "
    "pattern.z;\n"
    "    } }\n"
    "kernel void fill_uint(global uchar *dst, runs_t runs, uint4 pattern) {\n"
    "    EACH_PIECE(uint, fill_words(to, count, pattern)) }\n";

static mo_status_t build(mo_cl_kernels_t *kernels) {
    static const char *const names[] = {"fill_uchar", "fill_uint", "copy_uchar", "copy_uint"};
    int32_t code = 0;
    mo_cl_program_t program =
        mo_cl.CreateProgramWithSource(kernels->context, 1, (const char *[]){source}, NULL, &code);
    MO_TRY(mo_cl_check("create its kernels", code));
    char log[MO_MESSAGE_SIZE] = "";
    if ((code = mo_cl.BuildProgram(program, 1, &kernels->device, "", NULL, NULL)) != 0)
        mo_cl.GetProgramBuildInfo(program, kernels->device, MO_CL_PROGRAM_BUILD_LOG, sizeof log - 1,
                                  log, NULL);
    for (int i = 0; i < MO_CL_KERNEL_COUNT && code == 0; i++)
        if (!kernels->built[i])
            kernels->built[i] = mo_cl.CreateKernel(program, names[i], &code);
    mo_cl.ReleaseProgram(program);
    const mo_status_t status = mo_cl_check("build its kernels", code);
    return *log ? MO_FAIL(status, "%s: %s", mo_last_error(), log) : status;
}

static mo_status_t launch(mo_cl_kernels_t *kernels, mo_cl_queue_t queue, int which, void *dst,
                          runs_t *runs, const void *argument, size_t argument_size) {
    runs->pieces = (runs->width + PIECE - 1) / PIECE;
    const uint64_t steps = runs->width | runs->dst_offset | runs->src_offset | runs->src_pitch |
                           runs->pitches[0] | runs->pitches[1] | runs->pitches[2];
    /* One size of group for all, since some drivers compile a kernel anew for each. */
    const size_t group[3] = {MO_MIN(kernels->group_size, GROUP_SIZE), 1, 1};
    const size_t items = (size_t)MO_MIN(runs->pieces * runs->counts[0], MAX_ITEMS);
    const size_t grid[3] = {(items + group[0] - 1) / group[0] * group[0],
                            (size_t)MO_MIN(runs->counts[1], MAX_OUTER_ITEMS),
                            (size_t)MO_MIN(runs->counts[2], MAX_OUTER_ITEMS)};
    mo_fpmode_t mode; /* the driver may compile here, with floats */
    mo_fpmode_enter(&mode);
    mo_lock(MO_LOCK_OPENCL_KERNELS);
    mo_status_t status = kernels->built[MO_CL_KERNEL_COUNT - 1] ? MO_OK : build(kernels);
    if (status == MO_OK) {
        mo_cl_kernel_t kernel =
            kernels->built[which + (steps % 4 == 0 && runs->mask == 0xFF ? IN_WORDS : 0)];
        int32_t code = mo_cl.SetKernelArg(kernel, 0, sizeof dst, &dst);
        code = code ? code : mo_cl.SetKernelArg(kernel, 1, sizeof *runs, runs);
        code = code ? code : mo_cl.SetKernelArg(kernel, 2, argument_size, argument);
        code = code
                   ? code
                   : mo_cl.EnqueueNDRangeKernel(queue, kernel, 3, NULL, grid, group, 0, NULL, NULL);
        status = mo_cl_check("start a kernel", code);
    }
    mo_unlock(MO_LOCK_OPENCL_KERNELS);
    mo_fpmode_leave(&mode);
    return status;
}

mo_status_t mo_cl_fill(mo_cl_kernels_t *kernels, mo_cl_queue_t queue, const mo_fill_t *fill) {
    runs_t runs = {
        .width = fill->width, .dst_offset = fill->offset, .counts = {1, 1, 1}, .mask = fill->mask};
    for (int i = 0; i < fill->loop_count; i++) {
        runs.counts[i] = fill->loops[i].count;
        runs.pitches[i] = fill->loops[i].pitch;
    }
    return launch(kernels, queue, FILL, fill->handle, &runs, fill->pattern, sizeof fill->pattern);
}

mo_status_t mo_cl_copy_rows(mo_cl_kernels_t *kernels, mo_cl_queue_t queue, const mo_copy_t *copy) {
    runs_t runs = {.width = copy->width,
                   .dst_offset = copy->dst.offset,
                   .src_offset = copy->src.offset,
                   .counts = {copy->height, 1, 1},
                   .mask = 0xFF,
                   .pitches = {copy->dst.pitch},
                   .src_pitch = copy->src.pitch};
    return launch(kernels, queue, COPY, copy->dst.handle, &runs, &copy->src.handle,
                  sizeof copy->src.handle);
}

void mo_cl_release_kernels(mo_cl_kernels_t *kernels) {
    for (int i = 0; i < MO_CL_KERNEL_COUNT; i++)
        if (kernels->built[i])
            mo_cl.ReleaseKernel(kernels->built[i]);
}
