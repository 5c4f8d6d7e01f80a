#include "picture.h"

#include <string.h>

enum { MAX_COLUMNS = 64, MAX_ROWS = 32, MAX_AXES = MO_MAX_RANK + MO_MAX_BLOCKS };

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
    char *cells;
    bool entered[MAX_AXES + 1][MAX_CELLS];
} walk_t;

/* Adds an axis, flipped if need be so that its steps go up in memory. The longest stride comes
 * first. */
static void add_axis(walk_t *walk, axis_t axis) {
    if (axis.extent < 2 || axis.stride == 0)
        return;
    if (axis.stride < 0) {
        walk->position[axis.dim] += (axis.extent - 1) * axis.weight;
        axis = (axis_t){axis.dim, axis.extent, -axis.stride, -axis.weight};
    }
    int at = walk->axis_count++;
    for (; at > 0 && walk->axes[at - 1].stride < axis.stride; at--)
        walk->axes[at] = walk->axes[at - 1];
    walk->axes[at] = axis;
}

static void list_axes(walk_t *walk) {
    const mo_desc_t *desc = walk->desc;
    for (int d = 0; d < mo_desc_rank(desc); d++) {
        int64_t stride = 1, weight = 1, steps = mo_desc_padded_dims(desc)[d];
        for (int b = mo_desc_block_count(desc) - 1; b >= 0; b--) {
            mo_block_t block = mo_desc_blocks(desc)[b];
            if (block.dim == d) {
                add_axis(walk, (axis_t){d, block.size, stride, weight});
                weight *= block.size;
                steps /= block.size;
            }
            stride *= block.size;
        }
        add_axis(walk, (axis_t){d, steps, mo_desc_strides(desc)[d], weight});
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
static void mark_cells(walk_t *walk, int level, int64_t offset) {
    if (walk->entered[level][offset])
        return;
    walk->entered[level][offset] = true;
    if (level == walk->axis_count) {
        walk->cells[offset] = kind_at(walk->desc, walk->position);
        return;
    }
    axis_t axis = walk->axes[level];
    int64_t start = walk->position[axis.dim];
    for (int64_t i = 0; i < axis.extent && offset + i * axis.stride < MAX_CELLS; i++) {
        walk->position[axis.dim] = start + i * axis.weight;
        mark_cells(walk, level + 1, offset + i * axis.stride);
    }
    walk->position[axis.dim] = start;
}

/* A row of the picture is as long as the tensor's longest stride that fits. A space marks each
 * shorter stride. */
static void choose_rows(picture_t *picture, const walk_t *walk) {
    bool blocked = mo_desc_block_count(walk->desc) > 0, found = false;
    picture->columns = picture->group = MAX_COLUMNS;
    for (int i = walk->axis_count - 1; i >= 0; i--) {
        int64_t stride = walk->axes[i].stride;
        if (stride > 1 && stride <= MAX_COLUMNS && (blocked || !found)) {
            picture->group = found ? picture->group : stride;
            picture->columns = stride;
            found = true;
        }
    }
    const int64_t most = picture->columns * MAX_ROWS;
    picture->shown = picture->positions < most ? picture->positions : most;
}

void draw_picture(picture_t *picture, const mo_desc_t *desc) {
    static walk_t walk;
    memset(&walk, 0, sizeof walk);
    walk.desc = desc;
    walk.cells = memset(picture->cells, GAP, sizeof picture->cells);
    list_axes(&walk);
    mark_cells(&walk, 0, 0);
    int64_t span = 1;
    for (int i = 0; i < walk.axis_count; i++)
        span += (walk.axes[i].extent - 1) * walk.axes[i].stride;
    if (mo_dtype_bits(mo_desc_dtype(desc)) == 4 && span % 2 && span < MAX_CELLS)
        picture->cells[span++] = mo_desc_keeps_spare_nibble(desc) ? GAP : TAIL;
    picture->positions = span;
    choose_rows(picture, &walk);
}
