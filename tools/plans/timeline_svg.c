/* A device's timeline as a picture: the bytes alive by ownership, and under that the largest
 * buffers. */
#include "svg.h"
#include "timeline.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LEFT = 250,
    WIDTH = 720,
    RIGHT = 30,
    TOP = 64,
    HEIGHT = 180,
    ROWS_TOP = TOP + HEIGHT + 34,
    ROW = 18,
    MOST_ROWS = 40,
    NAME_BYTES = 34
};

static const char *const colours[OWNERSHIPS] = {"#80b1d3", "#fdb462", "#c8c8c8"};

static double x_of(const timeline_t *timeline, int64_t step) {
    return LEFT + (double)step / (double)timeline->steps * WIDTH;
}

/* Where there are more steps than columns, each column shows the busiest of its steps. */
static void draw_bytes(const timeline_t *timeline, const device_t *device, const buffer_t **buffers,
                       FILE *file) {
    uint64_t(*changes)[OWNERSHIPS] = calloc((size_t)timeline->steps + 1, sizeof *changes);
    uint64_t alive[OWNERSHIPS] = {0}, shown[OWNERSHIPS] = {0};
    for (; changes && *buffers; buffers++) {
        changes[(*buffers)->lower][(*buffers)->ownership] += (*buffers)->bytes;
        changes[(*buffers)->upper][(*buffers)->ownership] -= (*buffers)->bytes;
    }
    for (int64_t step = 0, first = 0; changes && step < timeline->steps; step++) {
        for (int k = 0; k < OWNERSHIPS; k++)
            alive[k] += changes[step][k];
        const bool is_busiest =
            step == first || alive[0] + alive[1] + alive[2] > shown[0] + shown[1] + shown[2];
        for (int k = 0; k < OWNERSHIPS && is_busiest; k++)
            shown[k] = alive[k];
        const double x = x_of(timeline, first), width = x_of(timeline, step + 1) - x;
        if (width < 1 && step + 1 < timeline->steps)
            continue;
        double y = TOP + HEIGHT;
        for (int k = 0; k < OWNERSHIPS; k++) {
            const double height = shown[k] ? (double)shown[k] / (double)device->peak * HEIGHT : 0;
            if (shown[k])
                fprintf(file, "<path d='M%.1f %.1fh%.1fv%.1fH%.1fz' fill='%s'/>\n", x, y,
                        width + .3, -height, x, colours[k]);
            y -= height;
        }
        first = step + 1;
    }
    free(changes);
}

static void draw_buffer(const timeline_t *timeline, const buffer_t *buffer, int row, FILE *file) {
    char name[NAME_BYTES + 1];
    const double x = x_of(timeline, buffer->lower), width = x_of(timeline, buffer->upper) - x;
    const int y = ROWS_TOP + row * ROW;
    int end = NAME_BYTES - 4;
    if (snprintf(name, sizeof name, "%s", name_of(buffer)) > NAME_BYTES) {
        while (end && (name[end] & 0xC0) == 0x80)
            end--;
        snprintf(name + end, 4, "...");
    }
    fprintf(file, "<text x='%d' y='%d' text-anchor='end'>", LEFT - 6, y + ROW - 6);
    svg_write_text(file, name);
    fprintf(file, "</text>\n<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'><title>", x, y,
            width < 1 ? 1 : width, ROW - 3, colours[buffer->ownership]);
    svg_write_text(file, name_of(buffer));
    fprintf(file, ": %" PRIu64 " bytes, %s</title></rect>\n", buffer->bytes,
            ownership_names[buffer->ownership]);
    const bool is_late = x > LEFT + WIDTH - 90;
    fprintf(file, "<text x='%.1f' y='%d' font-size='10' text-anchor='%s'>%" PRIu64 "</text>\n",
            is_late ? x - 3 : x + 3, y + ROW - 7, is_late ? "end" : "start", buffer->bytes);
}

void timeline_svg_write(const timeline_t *timeline, int device, const buffer_t **buffers,
                        FILE *file) {
    const device_t *shown = &timeline->devices[device];
    size_t count = 0;
    while (buffers[count])
        count++;
    const int rows = count < MOST_ROWS ? (int)count : MOST_ROWS, bottom = ROWS_TOP + rows * ROW;
    svg_start(file, LEFT + WIDTH + RIGHT, bottom + 12);
    fprintf(file, "<text x='%d' y='24' font-size='14'>", LEFT + WIDTH / 2);
    svg_write_text(file, shown->name);
    fprintf(file, ": %zu buffers; the dashed line is the peak, %" PRIu64 " bytes</text>\n", count,
            shown->peak);
    for (int k = 0; k < OWNERSHIPS; k++)
        fprintf(file,
                "<path d='M%d 38h12v12h-12z' fill='%s'/><text x='%d' y='48' "
                "text-anchor='start'>%s</text>\n",
                LEFT + 90 * k, colours[k], LEFT + 90 * k + 16, ownership_names[k]);
    draw_bytes(timeline, shown, buffers, file);
    fprintf(file, "<path d='M%d %dv%dh%d' fill='none' stroke='#222'/>\n", LEFT, TOP, HEIGHT, WIDTH);
    fprintf(file, "<text x='%d' y='%d' text-anchor='end'>%" PRIu64 " bytes</text>\n", LEFT - 6,
            TOP + 4, shown->peak);
    fprintf(file,
            "<text x='%d' y='%d'>%" PRId64
            " steps, in each of which a buffer comes or goes; below, the %d largest</text>\n",
            LEFT + WIDTH / 2, TOP + HEIGHT + 20, timeline->steps, rows);
    for (int i = 0; i < rows; i++) {
        int row = 0;
        for (int j = 0; j < rows; j++)
            row += buffers[j]->lower < buffers[i]->lower;
        draw_buffer(timeline, buffers[i], row, file);
    }
    fprintf(file, "<path d='M%.1f %dv%dm0 %dV%d' stroke='#c00' stroke-dasharray='6 4'/>\n</svg>\n",
            (x_of(timeline, shown->peak_step) + x_of(timeline, shown->peak_step + 1)) / 2, TOP,
            HEIGHT, ROWS_TOP - TOP - HEIGHT, bottom);
}
