/* Filling runs and copying rows on an OpenCL device. The driver has no rectangular fill, and its
 * rectangular copy refuses two pitches within one buffer, which is what an arena has. */
#include "device/opencl.h"

#include <string.h>

enum { PIECE = 64, GROUP_SIZE = 64, MAX_ITEMS = 1 << 28, MAX_OUTER_ITEMS = 65535 };
enum { FILL = 0, COPY = 2, IN_WORDS = 1 };

/* A work item takes a piece of a run. In `job`, 0 to 3 are the width, the pieces in a run and the
 * offsets of both sides; 4 to 6 count the loops; 8 to b are their pitches and the source's. */
static const char source[] =
    "#define EACH(i, n, d) for (ulong i = get_global_id(d); i < n; i += get_global_size(d))\n"
    "#define EACH_PIECE(T, work) \\\n"
    "    EACH(z, job.s6, 2) EACH(y, job.s5, 1) EACH(x, job.s1 * job.s4, 0) { \\\n"
    "        ulong row = job.s1 == 1 ? x : x / job.s1, first = (x - row * job.s1) * 64; \\\n"
    "        ulong at = job.s2 + row * job.s8 + y * job.s9 + z * job.sa + first; \\\n"
    "        global T *to = (global T *)(dst + at); \\\n"
    "        int count = min(job.s0 - first, 64UL) / sizeof(T); \\\n"
    "        work; }\n"
    "#define EACH_PART for (int i = 0; i < count; i++)\n"
    "#define COPY(T) kernel void copy_##T(global uchar *dst, ulong16 job, global uchar *src) { \\\n"
    "    EACH_PIECE(T, EACH_PART to[i] = ((global T *)(src + job.s3 + row * job.sb + first))[i]) "
    "}\n"
    "COPY(uchar) COPY(uint)\n"
    "kernel void fill_uchar(global uchar *dst, ulong16 job, uint4 pattern) {\n"
    "    union { uint4 whole; uchar bytes[16]; } p = {pattern};\n"
    "    if (job.s7 == 0xFF) { EACH_PIECE(uchar, EACH_PART to[i] = p.bytes[i & 15]) }\n"
    "    else { EACH_PIECE(uchar, *to = bitselect(*to, p.bytes[0], (uchar)job.s7)) } }\n"
    /* A run is whole elements, so the pattern may start anew at any distance from its end. */
    "void fill_words(global uint *to, int count, uint4 pattern) {\n"
    "    if (count >= 4) {\n"
    "        vstore4(pattern, 0, to); vstore4(pattern, 0, to + min(4, count - 4));\n"
    "        vstore4(pattern, 0, to + min(8, count - 4)); vstore4(pattern, 0, to + count - 4);\n"
    "    } else {\n"
    "        to[0] = pattern.x; if (count > 1) to[1] = pattern.y; if (count > 2) to[2] = "
    "pattern.z;\n"
    "    } }\n"
    "kernel void fill_uint(global uchar *dst, ulong16 job, uint4 pattern) {\n"
    "    EACH_PIECE(uint, fill_words(to, count, pattern)) }\n";

typedef struct {
    uint64_t width, pieces, dst_offset, src_offset;
    uint64_t counts[MO_CL_FILL_LOOPS], mask;
    uint64_t pitches[MO_CL_FILL_LOOPS], src_pitch, unused[4];
} job_t;

static mo_status_t build(mo_cl_state_t *state) {
    static const char *const names[] = {"fill_uchar", "fill_uint", "copy_uchar", "copy_uint"};
    int32_t code = 0;
    mo_cl_program_t program =
        mo_cl.CreateProgramWithSource(state->context, 1, (const char *[]){source}, NULL, &code);
    MO_TRY(mo_cl_check("create its kernels", code));
    char log[MO_MESSAGE_SIZE] = "";
    if ((code = mo_cl.BuildProgram(program, 1, &state->device, "", NULL, NULL)) != 0)
        mo_cl.GetProgramBuildInfo(program, state->device, MO_CL_PROGRAM_BUILD_LOG, sizeof log - 1,
                                  log, NULL);
    for (int i = 0; i < MO_CL_KERNEL_COUNT && code == 0; i++)
        if (!state->kernels[i])
            state->kernels[i] = mo_cl.CreateKernel(program, names[i], &code);
    mo_cl.ReleaseProgram(program);
    const mo_status_t status = mo_cl_check("build its kernels", code);
    return *log ? MO_FAIL(status, "%s: %s", mo_last_error(), log) : status;
}

static mo_status_t launch(mo_cl_state_t *state, mo_cl_queue_t queue, int which, void *dst,
                          job_t *job, const void *argument, size_t argument_size) {
    job->pieces = (job->width + PIECE - 1) / PIECE;
    const uint64_t steps = job->width | job->dst_offset | job->src_offset | job->src_pitch |
                           job->pitches[0] | job->pitches[1] | job->pitches[2];
    /* One size of group for all, since some drivers compile a kernel anew for each. */
    const size_t group[3] = {MO_MIN(state->group_size, GROUP_SIZE), 1, 1};
    const size_t items = (size_t)MO_MIN(job->pieces * job->counts[0], MAX_ITEMS);
    const size_t grid[3] = {(items + group[0] - 1) / group[0] * group[0],
                            (size_t)MO_MIN(job->counts[1], MAX_OUTER_ITEMS),
                            (size_t)MO_MIN(job->counts[2], MAX_OUTER_ITEMS)};
    pthread_mutex_lock(&state->lock);
    mo_status_t status = state->kernels[MO_CL_KERNEL_COUNT - 1] ? MO_OK : build(state);
    if (status == MO_OK) {
        mo_cl_kernel_t kernel =
            state->kernels[which + (steps % 4 == 0 && job->mask == 0xFF ? IN_WORDS : 0)];
        int32_t code = mo_cl.SetKernelArg(kernel, 0, sizeof dst, &dst);
        code = code ? code : mo_cl.SetKernelArg(kernel, 1, sizeof *job, job);
        code = code ? code : mo_cl.SetKernelArg(kernel, 2, argument_size, argument);
        code = code
                   ? code
                   : mo_cl.EnqueueNDRangeKernel(queue, kernel, 3, NULL, grid, group, 0, NULL, NULL);
        status = mo_cl_check("start a kernel", code);
    }
    pthread_mutex_unlock(&state->lock);
    return status;
}

mo_status_t mo_cl_fill(mo_cl_state_t *state, mo_cl_queue_t queue, const mo_fill_t *fill) {
    job_t job = {
        .width = fill->width, .dst_offset = fill->offset, .counts = {1, 1, 1}, .mask = fill->mask};
    for (int i = 0; i < fill->loop_count; i++) {
        job.counts[i] = fill->loops[i].count;
        job.pitches[i] = fill->loops[i].pitch;
    }
    return launch(state, queue, FILL, fill->handle, &job, fill->pattern, sizeof fill->pattern);
}

mo_status_t mo_cl_copy_rows(mo_cl_state_t *state, mo_cl_queue_t queue, const mo_copy_t *copy) {
    job_t job = {.width = copy->width,
                 .dst_offset = copy->dst.offset,
                 .src_offset = copy->src.offset,
                 .counts = {copy->height, 1, 1},
                 .mask = 0xFF,
                 .pitches = {copy->dst.pitch},
                 .src_pitch = copy->src.pitch};
    return launch(state, queue, COPY, copy->dst.handle, &job, &copy->src.handle,
                  sizeof copy->src.handle);
}
