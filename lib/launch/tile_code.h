/* Finding a work group's tile, and the offsets of its elements. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
enum { DST, SRC, SCALE, OPERANDS };

/* In the source's table of offsets, this marks a position that stores zeros and loads nothing. */
enum { NOTHING = -0x7FFFFFFF - 1 };

/* A tile's part of an axis. */
typedef struct {
    const uint32_t *loops;
    uint32_t loop_count, operands, zeros;
    uint32_t first, length, shift;
    uint32_t linear; /* Bit k is set if operand k's offsets need no table. */
    int32_t origin[OPERANDS], stride[OPERANDS];
    MO_LOCAL int32_t *tables;
} axis_t;

typedef struct {
    const mo_launch_nest_t *nest;
    axis_t x, y;
    bool transposes; /* If set, the rows of cells run along Y. */
} tile_t;

/* Sets each operand's offset for an index of the axis, and returns the turn of the first loop. */
MO_FUNCTION uint32_t locate(const axis_t *axis, uint32_t index, int32_t *at) {
    uint32_t first_turn = 0;
    const uint32_t *loop = axis->loops;
    at[DST] = at[SRC] = at[SCALE] = 0;
    for (uint32_t i = 0; i < axis->loop_count && index; i++, loop += 1 + axis->operands) {
        const uint32_t rest = index < loop[0] ? 0 : index / loop[0], turn = index - rest * loop[0];
        MO_UNROLL
        for (uint32_t operand = 0; operand < OPERANDS; operand++)
            at[operand] += operand < axis->operands ? (int32_t)(turn * loop[1 + operand]) : 0;
        first_turn = i ? first_turn : turn;
        index = rest;
    }
    return first_turn;
}

MO_FUNCTION axis_t find_axis(const mo_launch_nest_t *nest, int which, uint32_t tile,
                             MO_LOCAL int32_t *tables) {
    axis_t axis;
    axis.operands = nest->operands;
    axis.loops = (const uint32_t *)(nest + 1) +
                 (which == MO_Y ? nest->loop_count[MO_X] * (1 + axis.operands) : 0);
    axis.loop_count = nest->loop_count[which];
    axis.zeros = which == MO_X ? nest->zeros : 0;
    axis.shift = nest->shift[which];
    axis.first = tile << axis.shift;
    axis.length = MO_MIN(nest->length[which] - axis.first, 1U << axis.shift);
    axis.tables = tables + (which == MO_Y ? MO_USED_OPERANDS * MO_TABLE_LENGTH : 0);
    const uint32_t turn = locate(&axis, axis.first, axis.origin);
    axis.linear = turn + axis.length + axis.zeros <= axis.loops[0] ? 7 : nest->linear[which];
    MO_UNROLL
    for (uint32_t operand = 0; operand < OPERANDS; operand++)
        axis.stride[operand] = operand < axis.operands ? (int32_t)axis.loops[1 + operand] : 0;
    return axis;
}

MO_FUNCTION tile_t find_tile(const uint32_t *words, uint32_t group, MO_LOCAL int32_t *tables) {
    tile_t tile;
    for (;;) {
        tile.nest = (const mo_launch_nest_t *)words;
        if (group < tile.nest->groups)
            break;
        group -= tile.nest->groups;
        words += sizeof(mo_launch_nest_t) / sizeof(uint32_t);
        words +=
            (tile.nest->loop_count[MO_X] + tile.nest->loop_count[MO_Y]) * (1 + tile.nest->operands);
    }
    const uint32_t across = ((tile.nest->length[MO_X] - 1) >> tile.nest->shift[MO_X]) + 1;
    tile.x = find_axis(tile.nest, MO_X, group % across, tables);
    tile.y = find_axis(tile.nest, MO_Y, group / across, tables);
    tile.transposes = tile.nest->transposes;
    return tile;
}

/* Fills the tables of the operands that are not linear along the axis. */
MO_FUNCTION void list_offsets(const axis_t *axis, uint32_t item) {
    for (uint32_t i = item; i < axis->length && axis->linear != 7; i += MO_ITEMS) {
        int32_t at[OPERANDS];
        if (locate(axis, axis->first + i, at) >= axis->loops[0] - axis->zeros)
            at[SRC] = NOTHING;
        MO_UNROLL
        for (uint32_t operand = 0; operand < MO_USED_OPERANDS; operand++)
            if (!(axis->linear >> operand & 1))
                (axis->tables + operand * MO_TABLE_LENGTH)[i] = at[operand];
    }
}

MO_FUNCTION int32_t offset_at(const axis_t *axis, int operand, uint32_t index) {
    if (axis->linear >> operand & 1)
        return axis->origin[operand] + (int32_t)index * axis->stride[operand];
    return (axis->tables + operand * MO_TABLE_LENGTH)[index];
}

MO_FUNCTION bool has_stride(const axis_t *axis, int operand, int32_t stride) {
    return (axis->linear >> operand & 1) && axis->stride[operand] == stride;
}

/* Cells lie in rows, in the order of loading. A spare cell in each row spreads a column over the
 * banks of local memory. */
MO_FUNCTION uint32_t cell_pitch(const tile_t *tile) {
    return tile->transposes ? (1U << tile->y.shift) + 1 : 1U << tile->x.shift;
}

MO_FUNCTION uint32_t x_pitch(const tile_t *tile) {
    return tile->transposes ? cell_pitch(tile) : 1;
}

MO_FUNCTION uint32_t y_pitch(const tile_t *tile) {
    return tile->transposes ? 1 : cell_pitch(tile);
}

MO_FUNCTION axis_t rows_of(const tile_t *tile) {
    axis_t axis = tile->y;
    if (tile->transposes)
        axis = tile->x;
    return axis;
}

MO_FUNCTION axis_t columns_of(const tile_t *tile) {
    axis_t axis = tile->x;
    if (tile->transposes)
        axis = tile->y;
    return axis;
}

MO_FUNCTION uint64_t join_words(const uint32_t *words) {
    return words[0] | (uint64_t)words[1] << 32;
}
)
