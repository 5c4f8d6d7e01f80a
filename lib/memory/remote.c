/* A driver call covers a plane: a run and its longest loop. The other loops take a call a turn. */
#include "memory/remote.h"

#include "base/error.h"
#include "kernels/kernels.h"

#include <stdlib.h>

/* A fill uses the stack, so that it cannot run out of memory halfway. */
enum { SEED_SIZE = 32 << 10, WINDOW_SIZE = 1 << 20 };

typedef struct job job_t;

struct job {
    const mo_place_t *base;
    void *queue;
    mo_region_t region; /* with its longest loop first */
    int inner_loops;    /* those that `visit` covers */
    mo_status_t (*visit)(job_t *job, size_t offset);
    uint8_t *window;
    size_t dirty;
    uint8_t dirty_byte;
};

static job_t make_job(const mo_place_t *base, void *queue, const mo_region_t *region) {
    job_t job = {base, queue, *region, .dirty = SIZE_MAX};
    mo_loop_t *loops = job.region.loops;
    for (int i = 1; i < region->loop_count; i++) {
        int at = i;
        for (; at > 0 && loops[at - 1].count < region->loops[i].count; at--)
            loops[at] = loops[at - 1];
        loops[at] = region->loops[i];
    }
    return job;
}

static mo_status_t visit_from(job_t *job, int level, size_t offset) {
    if (level < job->inner_loops)
        return job->visit(job, offset);
    const mo_loop_t loop = job->region.loops[level];
    for (size_t i = 0; i < loop.count; i++)
        MO_TRY(visit_from(job, level - 1, offset + i * loop.pitch));
    return MO_OK;
}

static mo_status_t visit_all(job_t *job, int inner_loops, mo_status_t (*visit)(job_t *, size_t)) {
    job->inner_loops = MO_MIN(inner_loops, job->region.loop_count);
    job->visit = visit;
    return visit_from(job, job->region.loop_count - 1, job->region.offset);
}

static mo_status_t fill_by_driver(job_t *job, size_t offset) {
    const mo_region_t *region = &job->region;
    const mo_device_t *device = job->base->device;
    mo_fill_t fill = {job->base->handle,    job->base->offset + offset,     region->width,
                      .mask = region->mask, .loop_count = job->inner_loops, .loops = region->loops};
    for (size_t i = 0; i < sizeof fill.pattern; i++)
        fill.pattern[i] = region->pattern[i];
    return device->backend.fill(device->state, job->queue, &fill);
}

/* A part of a plane, packed in the window. */
static mo_region_t packed(const job_t *job, size_t width, size_t height) {
    mo_region_t region = job->region;
    region.offset = 0;
    region.width = width;
    region.loop_count = 1;
    region.loops[0] = (mo_loop_t){height, width};
    region.loops[1] = (mo_loop_t){1, 0};
    return region;
}

static mo_status_t copy_within(const job_t *job, size_t to, size_t from, size_t width,
                               size_t height) {
    const size_t pitch = job->region.loops[0].pitch;
    return mo_place_queue_rows(mo_place_advance(*job->base, to), pitch,
                               mo_place_advance(*job->base, from), pitch, width, height,
                               job->queue);
}

/* The first plane grows from a corner that comes from the host, doubling down and then across. The
 * others are copies of it. */
static mo_status_t fill_by_copying(job_t *job, size_t offset) {
    const size_t width = job->region.width, first = job->region.offset;
    const mo_loop_t rows = job->region.loops[0];
    if (offset != first)
        return copy_within(job, offset, first, width, rows.count);
    size_t wide = MO_MIN(width, SEED_SIZE), high = MO_MIN(rows.count, SEED_SIZE / wide);
    const mo_region_t seed = packed(job, wide, high);
    mo_region_fill(job->window, &seed);
    MO_TRY(mo_place_queue_rows(mo_place_advance(*job->base, first), rows.pitch,
                               mo_place_on_host(job->window), wide, wide, high, job->queue));
    for (size_t more; (more = MO_MIN(high, rows.count - high)); high += more)
        MO_TRY(copy_within(job, first + high * rows.pitch, first, wide, more));
    for (size_t more; (more = MO_MIN(wide, width - wide)); wide += more)
        MO_TRY(copy_within(job, first + wide, first, more, rows.count));
    return MO_OK;
}

/* Reads a plane a window at a time. Each is checked, or else filled and written back. */
static mo_status_t read_windows(job_t *job, size_t offset, bool fills) {
    const mo_place_t window = mo_place_on_host(job->window);
    const mo_loop_t rows = job->region.loops[0];
    const size_t width = job->region.width, room = fills ? SEED_SIZE : WINDOW_SIZE;
    const size_t wide = MO_MIN(width, room), high = room / wide;
    for (size_t y = 0; y < rows.count; y += high)
        for (size_t x = 0; x < width && offset + y * rows.pitch + x < job->dirty; x += wide) {
            const mo_region_t part =
                packed(job, MO_MIN(wide, width - x), MO_MIN(high, rows.count - y));
            const size_t start = offset + y * rows.pitch + x, height = part.loops[0].count;
            const mo_place_t there = mo_place_advance(*job->base, start);
            MO_TRY(mo_place_queue_rows(window, part.width, there, rows.pitch, part.width, height,
                                       job->queue));
            MO_TRY(mo_device_wait(there.device, job->queue));
            if (fills) {
                mo_region_fill(job->window, &part);
                MO_TRY(mo_place_queue_rows(there, rows.pitch, window, part.width, part.width,
                                           height, job->queue));
                continue;
            }
            const size_t at = mo_region_find_dirty(job->window, &part);
            if (at != SIZE_MAX &&
                start + at / part.width * rows.pitch + at % part.width < job->dirty) {
                job->dirty = start + at / part.width * rows.pitch + at % part.width;
                job->dirty_byte = job->window[at];
            }
        }
    return MO_OK;
}

static mo_status_t fill_halves(job_t *job, size_t offset) {
    return read_windows(job, offset, true);
}

static mo_status_t check_plane(job_t *job, size_t offset) {
    return read_windows(job, offset, false);
}

static mo_status_t visit_with_window(job_t *job, uint8_t *window,
                                     mo_status_t (*visit)(job_t *, size_t)) {
    job->window = window;
    const mo_status_t status =
        mo_device_finish(job->base->device, job->queue, visit_all(job, 1, visit));
    job->window = NULL;
    return status;
}

mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_region_t *region) {
    const mo_backend_t *backend = &base->device->backend;
    job_t job = make_job(base, queue, region);
    const mo_status_t status =
        backend->fill ? visit_all(&job, backend->max_fill_loops, fill_by_driver) : MO_UNSUPPORTED;
    if (status != MO_UNSUPPORTED)
        return status;
    uint8_t window[SEED_SIZE];
    return visit_with_window(&job, window, region->mask == 0xFF ? fill_by_copying : fill_halves);
}

mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_region_t *region,
                                 size_t *offset, uint8_t *byte) {
    job_t job = make_job(base, queue, region);
    uint8_t *window = malloc(MO_MIN(WINDOW_SIZE, region->width * job.region.loops[0].count));
    if (!window)
        return MO_NO_MEMORY_FOR("staging");
    const mo_status_t status = visit_with_window(&job, window, check_plane);
    free(window);
    *offset = job.dirty;
    *byte = job.dirty_byte;
    return status;
}
