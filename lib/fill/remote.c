/* A driver call covers a plane: a run and its longest loop. The other loops take a call a turn. */
#include "fill/fill.h"

#include "base/error.h"
#include "kernels/fill.h"

#include <stdlib.h>

/* A fill that gets no memory makes do with the stack, so that it cannot fail halfway. */
enum { SEED_SIZE = 32 << 10, SMALL_SEED_SIZE = 1 << 10, WINDOW_SIZE = 1 << 20 };

typedef struct walk walk_t;

struct walk {
    const mo_place_t *base;
    void *queue;
    mo_region_t region; /* with its longest loop first */
    int inner_loops;    /* those that `visit` covers */
    mo_status_t (*visit)(walk_t *walk, size_t offset);
    uint8_t *window;
    size_t room; /* in the window */
    size_t dirty;
    uint8_t dirty_byte;
};

static walk_t start_walk(const mo_place_t *base, void *queue, const mo_region_t *region) {
    walk_t walk = {base, queue, *region, .dirty = SIZE_MAX};
    mo_loop_t *loops = walk.region.loops;
    for (int i = 1; i < region->loop_count; i++) {
        int at = i;
        for (; at > 0 && loops[at - 1].count < region->loops[i].count; at--)
            loops[at] = loops[at - 1];
        loops[at] = region->loops[i];
    }
    return walk;
}

static mo_status_t visit_from(walk_t *walk, int level, size_t offset) {
    if (level < walk->inner_loops)
        return walk->visit(walk, offset);
    const mo_loop_t loop = walk->region.loops[level];
    for (size_t i = 0; i < loop.count; i++)
        MO_TRY(visit_from(walk, level - 1, offset + i * loop.pitch));
    return MO_OK;
}

static mo_status_t visit_all(walk_t *walk, int inner_loops,
                             mo_status_t (*visit)(walk_t *, size_t)) {
    walk->inner_loops = MO_MIN(inner_loops, walk->region.loop_count);
    walk->visit = visit;
    return visit_from(walk, walk->region.loop_count - 1, walk->region.offset);
}

static mo_status_t fill_by_driver(walk_t *walk, size_t offset) {
    const mo_region_t *region = &walk->region;
    const mo_device_t *device = walk->base->device;
    mo_fill_t fill = {
        walk->base->handle,   walk->base->offset + offset,     region->width,
        .mask = region->mask, .loop_count = walk->inner_loops, .loops = region->loops};
    for (size_t i = 0; i < sizeof fill.pattern; i++)
        fill.pattern[i] = region->pattern[i];
    return device->backend.fill(device->state, walk->queue, &fill);
}

/* A part of a plane, packed in the window. */
static mo_region_t packed(const walk_t *walk, size_t width, size_t height) {
    mo_region_t region = walk->region;
    region.offset = 0;
    region.width = width;
    region.loop_count = 1;
    region.loops[0] = (mo_loop_t){height, width};
    region.loops[1] = (mo_loop_t){1, 0};
    return region;
}

static mo_status_t copy_within(const walk_t *walk, size_t to, size_t from, size_t width,
                               size_t height) {
    const size_t pitch = walk->region.loops[0].pitch;
    return mo_place_queue_rows(mo_place_advance(*walk->base, to), pitch,
                               mo_place_advance(*walk->base, from), pitch, width, height,
                               walk->queue);
}

/* The first plane grows from a corner that comes from the host, doubling down and then across. The
 * others are copies of it. */
static mo_status_t fill_by_copying(walk_t *walk, size_t offset) {
    const size_t width = walk->region.width, first = walk->region.offset;
    const mo_loop_t rows = walk->region.loops[0];
    if (offset != first)
        return copy_within(walk, offset, first, width, rows.count);
    size_t wide = MO_MIN(width, walk->room), high = MO_MIN(rows.count, walk->room / wide);
    const mo_region_t seed = packed(walk, wide, high);
    mo_region_fill(walk->window, &seed);
    MO_TRY(mo_place_queue_rows(mo_place_advance(*walk->base, first), rows.pitch,
                               mo_place_on_host(walk->window), wide, wide, high, walk->queue));
    for (size_t more; (more = MO_MIN(high, rows.count - high)); high += more)
        MO_TRY(copy_within(walk, first + high * rows.pitch, first, wide, more));
    for (size_t more; (more = MO_MIN(wide, width - wide)); wide += more)
        MO_TRY(copy_within(walk, first + wide, first, more, rows.count));
    return MO_OK;
}

/* Reads a plane a window at a time. Each is checked, or else filled and written back. */
static mo_status_t read_windows(walk_t *walk, size_t offset, bool fills) {
    const mo_place_t window = mo_place_on_host(walk->window);
    const mo_loop_t rows = walk->region.loops[0];
    const size_t width = walk->region.width, room = walk->room;
    const size_t wide = MO_MIN(width, room), high = room / wide;
    for (size_t y = 0; y < rows.count; y += high)
        for (size_t x = 0; x < width && offset + y * rows.pitch + x < walk->dirty; x += wide) {
            const mo_region_t part =
                packed(walk, MO_MIN(wide, width - x), MO_MIN(high, rows.count - y));
            const size_t start = offset + y * rows.pitch + x, height = part.loops[0].count;
            const mo_place_t there = mo_place_advance(*walk->base, start);
            MO_TRY(mo_place_queue_rows(window, part.width, there, rows.pitch, part.width, height,
                                       walk->queue));
            MO_TRY(mo_device_wait(there.device, walk->queue));
            if (fills) {
                mo_region_fill(walk->window, &part);
                MO_TRY(mo_place_queue_rows(there, rows.pitch, window, part.width, part.width,
                                           height, walk->queue));
                continue;
            }
            const size_t at = mo_region_find_dirty(walk->window, &part);
            if (at != SIZE_MAX &&
                start + at / part.width * rows.pitch + at % part.width < walk->dirty) {
                walk->dirty = start + at / part.width * rows.pitch + at % part.width;
                walk->dirty_byte = walk->window[at];
            }
        }
    return MO_OK;
}

static mo_status_t fill_halves(walk_t *walk, size_t offset) {
    return read_windows(walk, offset, true);
}

static mo_status_t check_plane(walk_t *walk, size_t offset) {
    return read_windows(walk, offset, false);
}

static mo_status_t visit_with_window(walk_t *walk, uint8_t *window, size_t room,
                                     mo_status_t (*visit)(walk_t *, size_t)) {
    walk->window = window;
    walk->room = room;
    const mo_status_t status =
        mo_device_finish(walk->base->device, walk->queue, visit_all(walk, 1, visit));
    walk->window = NULL;
    return status;
}

mo_status_t mo_remote_fill(const mo_place_t *base, void *queue, const mo_region_t *region) {
    const mo_backend_t *backend = &base->device->backend;
    walk_t walk = start_walk(base, queue, region);
    mo_status_t status =
        backend->fill ? visit_all(&walk, backend->max_fill_loops, fill_by_driver) : MO_UNSUPPORTED;
    if (status != MO_UNSUPPORTED)
        return status;
    uint8_t small[SMALL_SEED_SIZE], *window = malloc(SEED_SIZE);
    status = visit_with_window(&walk, window ? window : small, window ? SEED_SIZE : sizeof small,
                               region->mask == 0xFF ? fill_by_copying : fill_halves);
    free(window);
    return status;
}

mo_status_t mo_remote_find_dirty(const mo_place_t *base, void *queue, const mo_region_t *region,
                                 size_t *offset, uint8_t *byte) {
    walk_t walk = start_walk(base, queue, region);
    uint8_t *window = malloc(MO_MIN(WINDOW_SIZE, region->width * walk.region.loops[0].count));
    if (!window)
        return MO_NO_MEMORY_FOR("staging");
    const mo_status_t status = visit_with_window(&walk, window, WINDOW_SIZE, check_plane);
    free(window);
    *offset = walk.dirty;
    *byte = walk.dirty_byte;
    return status;
}
