/* A plan as a picture: time runs right, and offsets run up. */
#include "plan_file.h"
#include "svg.h"

#include <inttypes.h>
#include <string.h>

enum { LEFT = 110, TOP = 40, WIDTH = 1060, HEIGHT = 620, RIGHT = 30, BOTTOM = 50, TICKS = 4 };

typedef struct {
    double start, duration, size;
} extent_t;

static double x_of(const extent_t *extent, double time) {
    return LEFT + (time - extent->start) / extent->duration * WIDTH;
}

static double y_of(const extent_t *extent, double offset) {
    return TOP + HEIGHT - offset / extent->size * HEIGHT;
}

static extent_t measure(const plan_file_t *plan, uint64_t size) {
    double start = 0, end = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const double lower = (double)plan->items[i].lower, upper = (double)plan->items[i].upper;
        start = i == 0 || lower < start ? lower : start;
        end = i == 0 || upper > end ? upper : end;
    }
    return (extent_t){start, end > start ? end - start : 1, size ? (double)size : 1};
}

static void draw_item(FILE *file, const extent_t *extent, const plan_file_t *plan, size_t index,
                      uint64_t offset) {
    static const char *const colours[] = {"#8dd3c7", "#ffed9f", "#bebada", "#fb9f94", "#80b1d3",
                                          "#fdb462", "#b3de69", "#fccde5", "#c9a3ca"};
    const mo_arena_item_t *item = &plan->items[index];
    const char *id = plan->rows[index].id;
    const double x = x_of(extent, (double)item->lower),
                 y = y_of(extent, (double)(offset + item->size));
    const double width = x_of(extent, (double)item->upper) - x,
                 height = y_of(extent, (double)offset) - y;
    fprintf(file, "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s'%s><title>", x, y,
            width, height, colours[index % (sizeof colours / sizeof colours[0])],
            width > 2 && height > 2 ? " stroke='#444' stroke-width='.4'" : "");
    svg_write_text(file, id);
    fprintf(file,
            ": %" PRIu64 " bytes at %" PRIu64 ", from %" PRId64 " to %" PRId64 "</title></rect>\n",
            item->size, offset, item->lower, item->upper);
    if (height < 12 || width < 7.0 * (double)strlen(id) + 4)
        return;
    fprintf(file, "<text x='%.1f' y='%.1f' font-size='10' pointer-events='none'>", x + width / 2,
            y + height / 2 + 3.5);
    svg_write_text(file, id);
    fputs("</text>\n", file);
}

static double whole(double value) {
    return value < 0x1p53 ? (double)(uint64_t)value : value;
}

static void draw_axes(FILE *file, const extent_t *extent, uint64_t lower_bound) {
    fprintf(file, "<rect x='%d' y='%d' width='%d' height='%d' fill='none' stroke='#222'/>\n", LEFT,
            TOP, WIDTH, HEIGHT);
    for (int tick = 0; tick <= TICKS; tick++) {
        const double offset = whole(extent->size * tick / TICKS);
        const double time = extent->start + whole(extent->duration * tick / TICKS);
        fprintf(file, "<text x='%d' y='%.1f' text-anchor='end'>%.0f</text>\n", LEFT - 6,
                y_of(extent, offset) + 4, offset);
        fprintf(file, "<text x='%.1f' y='%d'>%.0f</text>\n", x_of(extent, time), TOP + HEIGHT + 18,
                time);
    }
    fprintf(file, "<text x='%d' y='%d'>time</text>\n", LEFT + WIDTH / 2, TOP + HEIGHT + 38);
    fprintf(file, "<text x='%d' y='%d' text-anchor='end'>offset</text>\n", LEFT - 6, TOP - 16);
    fprintf(file, "<path d='M%d %.2fh%d' stroke='#c00' stroke-dasharray='6 4'/>\n", LEFT,
            y_of(extent, (double)lower_bound), WIDTH);
}

void plan_svg_write(const plan_file_t *plan, const mo_arena_plan_t *solved, FILE *file) {
    const uint64_t size = mo_arena_plan_size(solved),
                   lower_bound = mo_arena_plan_lower_bound(solved);
    const extent_t extent = measure(plan, size);
    svg_start(file, LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM);
    fprintf(file,
            "<text x='%d' y='%d' font-size='14'>%zu buffers in %" PRIu64
            " bytes; the dashed line is the lower bound, %" PRIu64 "</text>\n",
            LEFT + WIDTH / 2, TOP - 16, plan->count, size, lower_bound);
    for (size_t i = 0; i < plan->count; i++)
        draw_item(file, &extent, plan, i, mo_arena_plan_offsets(solved)[i]);
    draw_axes(file, &extent, lower_bound);
    fputs("</svg>\n", file);
}
