/* memobj layout: a descriptor's figures, and a picture of its buffer. */
#include "commands.h"

#include <memobj/desc.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char layout_help[] =
    "Usage: memobj layout TYPE:DIMS[:LAYOUT][:KEY=VALUE]...\n\n"
    "Prints the size, strides, blocks and padding share, and draws the buffer in memory order.\n\n"
    "  memobj layout f32:1x17x2x2:nChw16c\n"
    "  memobj layout f32:2x3:strides=10,1\n"
    "  memobj layout u8:1x1x4x4:nchw:pad=0+0,0+0,1+1,1+1:fill=128\n";

enum { MAX_CELLS = 2048, MAX_COLUMNS = 64, MAX_ROWS = 32, MAX_AXES = MO_MAX_RANK + MO_MAX_BLOCKS };
enum { DATA = '#', HALO = 'o', TAIL = '.', GAP = '-' };

/* One way of stepping through the buffer: a dim's outer step, or one of its blocks. */
typedef struct {
    int dim;
    int64_t extent, stride, weight;
} axis_t;

typedef struct {
    const mo_desc_t *desc;
    axis_t axes[MAX_AXES];
    int axis_count;
    int64_t position[MO_MAX_RANK];
    char cells[MAX_CELLS];
    bool entered[MAX_AXES + 1][MAX_CELLS];
} picture_t;

/* Turned so that every step goes up in memory, the longest first. */
static void add_axis(picture_t *picture, axis_t axis) {
    if (axis.extent < 2 || axis.stride == 0)
        return;
    if (axis.stride < 0) {
        picture->position[axis.dim] += (axis.extent - 1) * axis.weight;
        axis = (axis_t){axis.dim, axis.extent, -axis.stride, -axis.weight};
    }
    int at = picture->axis_count++;
    for (; at > 0 && picture->axes[at - 1].stride < axis.stride; at--)
        picture->axes[at] = picture->axes[at - 1];
    picture->axes[at] = axis;
}

static void list_axes(picture_t *picture) {
    const mo_desc_t *desc = picture->desc;
    for (int d = 0; d < mo_desc_rank(desc); d++) {
        int64_t stride = 1, weight = 1, steps = mo_desc_padded_dims(desc)[d];
        for (int b = mo_desc_block_count(desc) - 1; b >= 0; b--) {
            mo_block_t block = mo_desc_blocks(desc)[b];
            if (block.dim == d) {
                add_axis(picture, (axis_t){d, block.size, stride, weight});
                weight *= block.size;
                steps /= block.size;
            }
            stride *= block.size;
        }
        add_axis(picture, (axis_t){d, steps, mo_desc_strides(desc)[d], weight});
    }
}

static char kind_at(const mo_desc_t *desc, const int64_t *position) {
    char kind = DATA;
    for (int d = 0; d < mo_desc_rank(desc); d++) {
        int64_t index = position[d] - mo_desc_halo_before(desc)[d], dim = mo_desc_dims(desc)[d];
        if (index >= dim + mo_desc_halo_after(desc)[d])
            return TAIL;
        if (index < 0 || index >= dim)
            kind = HALO;
    }
    return kind;
}

/* Only offsets inside the picture are visited, and each once, however large the tensor. */
static void mark_cells(picture_t *picture, int level, int64_t offset) {
    if (picture->entered[level][offset])
        return;
    picture->entered[level][offset] = true;
    if (level == picture->axis_count) {
        picture->cells[offset] = kind_at(picture->desc, picture->position);
        return;
    }
    axis_t axis = picture->axes[level];
    int64_t start = picture->position[axis.dim];
    for (int64_t i = 0; i < axis.extent && offset + i * axis.stride < MAX_CELLS; i++) {
        picture->position[axis.dim] = start + i * axis.weight;
        mark_cells(picture, level + 1, offset + i * axis.stride);
    }
    picture->position[axis.dim] = start;
}

/* Rows follow the tensor's own: the longest stride that fits, with a space at each shorter one. */
static void draw(picture_t *picture, int64_t positions) {
    int64_t columns = MAX_COLUMNS, group = MAX_COLUMNS;
    bool blocked = mo_desc_block_count(picture->desc) > 0, found = false;
    for (int i = picture->axis_count - 1; i >= 0; i--) {
        int64_t stride = picture->axes[i].stride;
        if (stride > 1 && stride <= MAX_COLUMNS && (blocked || !found)) {
            group = found ? group : stride;
            columns = stride;
            found = true;
        }
    }
    int64_t shown = positions < columns * MAX_ROWS ? positions : columns * MAX_ROWS;
    printf("\n%c data  %c halo  %c block tail  %c gap, by element offset:", DATA, HALO, TAIL, GAP);
    for (int64_t at = 0; at < shown; at++) {
        if (at % columns == 0)
            printf("\n%6" PRId64 "  ", at);
        else if (at % columns % group == 0)
            putchar(' ');
        putchar(picture->cells[at]);
    }
    putchar('\n');
    if (shown < positions)
        printf("        and %" PRId64 " more positions\n", positions - shown);
}

static void draw_buffer(const mo_desc_t *desc, const char *text) {
    static picture_t picture;
    picture.desc = desc;
    memset(picture.cells, GAP, sizeof picture.cells);
    list_axes(&picture);
    mark_cells(&picture, 0, 0);
    int64_t span = 1;
    for (int i = 0; i < picture.axis_count; i++)
        span += (picture.axes[i].extent - 1) * picture.axes[i].stride;
    if (mo_dtype_bits(mo_desc_dtype(desc)) == 4 && span % 2 && span < MAX_CELLS)
        picture.cells[span++] = strstr(text, "spare=keep") ? GAP : TAIL;
    draw(&picture, span);
}

static void print_list(const char *name, const int64_t *values, int count) {
    printf("%-13s%s", name, count ? "" : "none");
    for (int i = 0; i < count; i++)
        printf("%s%" PRId64, i ? ", " : "", values[i]);
    putchar('\n');
}

int layout_command(int argc, char **argv) {
    mo_desc_t *desc = NULL;
    if (argc != 1)
        return complain(EXIT_USAGE, "layout takes one descriptor, such as f32:1x17x2x2:nChw16c");
    if (mo_desc_parse(&desc, argv[0]) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    char text[MO_DESC_TEXT_SIZE];
    mo_desc_format(desc, text, sizeof text);
    size_t size = mo_desc_size(desc), padding = mo_desc_padding_size(desc);
    printf("descriptor   %s\nsize         %zu bytes\n", text, size);
    print_list("dims", mo_desc_dims(desc), mo_desc_rank(desc));
    print_list("padded dims", mo_desc_padded_dims(desc), mo_desc_rank(desc));
    print_list("strides", mo_desc_strides(desc), mo_desc_rank(desc));
    printf("blocks       %s", mo_desc_block_count(desc) ? "" : "none");
    for (int b = 0; b < mo_desc_block_count(desc); b++)
        printf("%s%" PRId64 " of dim %d", b ? ", " : "", mo_desc_blocks(desc)[b].size,
               mo_desc_blocks(desc)[b].dim);
    printf("\npadding      %zu bytes (%.1f%%)\n", padding,
           size ? 100.0 * (double)padding / (double)size : 0.0);
    if (size)
        draw_buffer(desc, text);
    mo_desc_release(desc);
    return EXIT_SUCCESS;
}
