/* Fills in memory that the host cannot touch, without the device's kernel. A driver's copy covers a
 * plane, which is a run and its longest loop. Each turn of the other loops takes another call. */
#include "fill/fill.h"
#include "kernels/fill.h"

#include <stdlib.h>

/* The seed is a host buffer with the first copy of the pattern. If malloc fails, a smaller seed on
 * the stack is used, so that a fill cannot fail halfway. */
enum { SEED_SIZE = 32 << 10, SMALL_SEED_SIZE = 1 << 10, BUFFER_SIZE = 1 << 20 };

typedef struct walk walk_t;

struct walk {
    const mo_place_t *base;
    void *queue;
    const mo_fill_nest_t *fill;
    size_t first, width;           /* the offset of the first run, and the bytes of each */
    mo_loop_t loops[MO_MAX_LOOPS]; /* around the run, as a back end takes them: the longest first */
    int loop_count, inner_loops;   /* `visit` covers the inner ones */
    mo_status_t (*visit)(walk_t *walk, size_t offset);
    uint8_t *buffer; /* on the host, of `room` bytes */
    size_t room;
    size_t dirty; /* the offset of the lowest wrong byte so far */
    uint8_t dirty_byte;
};

static void start_walk(walk_t *walk, const mo_place_t *base, void *queue,
                       const mo_fill_nest_t *fill) {
    const mo_nest_t *bytes = &fill->bytes;
    *walk = (walk_t){base,
                     queue,
                     fill,
                     (size_t)bytes->at[MO_DST],
                     (size_t)bytes->loops[0].count,
                     {{1, 0}},
                     .dirty = SIZE_MAX};
    for (int i = 1; i < bytes->count && bytes->loops[i].count > 1; i++) {
        const mo_loop_t loop = {(size_t)bytes->loops[i].count,
                                (size_t)bytes->loops[i].stride[MO_DST]};
        int at = walk->loop_count++;
        for (; at > 0 && walk->loops[at - 1].count < loop.count; at--)
            walk->loops[at] = walk->loops[at - 1];
        walk->loops[at] = loop;
    }
}

static mo_status_t visit_from(walk_t *walk, int level, size_t offset) {
    if (level < walk->inner_loops)
        return walk->visit(walk, offset);
    for (size_t i = 0; i < walk->loops[level].count; i++)
        MO_TRY(visit_from(walk, level - 1, offset + i * walk->loops[level].pitch));
    return MO_OK;
}

static mo_status_t visit_all(walk_t *walk, int inner_loops,
                             mo_status_t (*visit)(walk_t *, size_t)) {
    walk->inner_loops = MO_MIN(inner_loops, walk->loop_count);
    walk->visit = visit;
    return visit_from(walk, walk->loop_count - 1, walk->first);
}

static mo_status_t fill_by_driver(walk_t *walk, size_t offset) {
    const mo_device_t *device = walk->base->device;
    mo_fill_t fill = {
        walk->base->handle,       walk->base->offset + offset,     walk->width,
        .mask = walk->fill->mask, .loop_count = walk->inner_loops, .loops = walk->loops};
    memcpy(fill.pattern, walk->fill->pattern, sizeof fill.pattern);
    return device->backend.fill(device->state, walk->queue, &fill);
}

/* Fills or checks rows that lie packed in the buffer. Returns the offset of a wrong byte, or
 * INT64_MAX. The nibble kernel takes one byte of each row, which is all that a masked fill has. */
static MO_NOINLINE int64_t work_on_buffer(const walk_t *walk, size_t width, size_t height,
                                          bool fills) {
    mo_fill_nest_t rows = {
        .mask = walk->fill->mask,
        .bytes = {.count = MO_FILL_KERNEL_LOOPS,
                  .loops = {{(int64_t)width, {1}}, {(int64_t)height, {(int64_t)width}}, {1, {0}}}}};
    memcpy(rows.pattern, walk->fill->pattern, sizeof rows.pattern);
    if (!fills)
        return mo_find_dirty_on_host(walk->buffer, &rows);
    mo_fill_on_host(walk->buffer, &rows);
    return INT64_MAX;
}

static mo_status_t copy_within(const walk_t *walk, size_t to, size_t from, size_t width,
                               size_t height) {
    const size_t pitch = walk->loops[0].pitch;
    return mo_place_queue_rows(mo_place_advance(*walk->base, to), pitch,
                               mo_place_advance(*walk->base, from), pitch, width, height,
                               walk->queue);
}

/* The first plane grows from a corner that comes from the host, doubling down and then across. The
 * others are copies of it. */
static mo_status_t fill_by_copying(walk_t *walk, size_t offset) {
    const size_t width = walk->width, first = walk->first;
    const mo_loop_t rows = walk->loops[0];
    if (offset != first)
        return copy_within(walk, offset, first, width, rows.count);
    size_t wide = MO_MIN(width, walk->room), high = MO_MIN(rows.count, walk->room / wide);
    work_on_buffer(walk, wide, high, true);
    MO_TRY(mo_place_queue_rows(mo_place_advance(*walk->base, first), rows.pitch,
                               mo_place_on_host(walk->buffer), wide, wide, high, walk->queue));
    for (size_t more; (more = MO_MIN(high, rows.count - high)); high += more)
        MO_TRY(copy_within(walk, first + high * rows.pitch, first, wide, more));
    for (size_t more; (more = MO_MIN(wide, width - wide)); wide += more)
        MO_TRY(copy_within(walk, first + wide, first, more, rows.count));
    return MO_OK;
}

/* Reads a plane a buffer at a time. Each is checked, or else filled and written back. */
static mo_status_t read_plane(walk_t *walk, size_t offset, bool fills) {
    const mo_place_t here = mo_place_on_host(walk->buffer);
    const mo_loop_t rows = walk->loops[0];
    const size_t wide = MO_MIN(walk->width, walk->room), high = walk->room / wide;
    for (size_t y = 0; y < rows.count; y += high)
        for (size_t x = 0; x < walk->width && offset + y * rows.pitch + x < walk->dirty;
             x += wide) {
            const size_t start = offset + y * rows.pitch + x, width = MO_MIN(wide, walk->width - x),
                         height = MO_MIN(high, rows.count - y);
            const mo_place_t there = mo_place_advance(*walk->base, start);
            MO_TRY(mo_place_queue_rows(here, width, there, rows.pitch, width, height, walk->queue));
            MO_TRY(mo_device_wait(there.device, walk->queue));
            const int64_t at = work_on_buffer(walk, width, height, fills);
            if (fills)
                MO_TRY(mo_place_queue_rows(there, rows.pitch, here, width, width, height,
                                           walk->queue));
            if (at == INT64_MAX)
                continue;
            const size_t dirty = start + (size_t)at / width * rows.pitch + (size_t)at % width;
            if (dirty < walk->dirty) {
                walk->dirty = dirty;
                walk->dirty_byte = walk->buffer[at];
            }
        }
    return MO_OK;
}

static mo_status_t fill_halves(walk_t *walk, size_t offset) {
    return read_plane(walk, offset, true);
}

static mo_status_t check_plane(walk_t *walk, size_t offset) {
    return read_plane(walk, offset, false);
}

static mo_status_t visit_with_buffer(walk_t *walk, uint8_t *buffer, size_t room,
                                     mo_status_t (*visit)(walk_t *, size_t)) {
    walk->buffer = buffer;
    walk->room = room;
    const mo_status_t status =
        mo_device_finish(walk->base->device, walk->queue, visit_all(walk, 1, visit));
    walk->buffer = NULL;
    return status;
}

mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_fill_nest_t *fill) {
    const mo_backend_t *backend = &base->device->backend;
    walk_t walk;
    MO_TRY(queue ? MO_OK : mo_check_capture(base->device, NULL, "work without the stream"));
    start_walk(&walk, base, queue, fill);
    mo_status_t status =
        backend->fill ? visit_all(&walk, backend->max_fill_loops, fill_by_driver) : MO_UNSUPPORTED;
    if (status != MO_UNSUPPORTED)
        return status;
    uint8_t small[SMALL_SEED_SIZE], *buffer = malloc(SEED_SIZE);
    status = visit_with_buffer(&walk, buffer ? buffer : small, buffer ? SEED_SIZE : sizeof small,
                               fill->mask == 0xFF ? fill_by_copying : fill_halves);
    free(buffer);
    return status;
}

mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_fill_nest_t *fill,
                                 int64_t *offset, uint8_t *byte) {
    walk_t walk;
    start_walk(&walk, base, queue, fill);
    uint8_t *buffer = malloc(MO_MIN(BUFFER_SIZE, walk.width * walk.loops[0].count));
    if (!buffer)
        return MO_NO_MEMORY_FOR("staging");
    const mo_status_t status = visit_with_buffer(&walk, buffer, BUFFER_SIZE, check_plane);
    free(buffer);
    *offset = walk.dirty == SIZE_MAX ? INT64_MAX : (int64_t)walk.dirty;
    *byte = walk.dirty_byte;
    return status;
}
