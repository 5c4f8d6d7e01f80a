/* Moving a tile. The tile is loaded into local memory along the source's rows, and stored along the
 * destination's. Neighbouring work items take neighbouring elements, so that the accesses to both
 * operands coalesce. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* The cells that a work item takes in one go: every `step`th cell of a row or of a column. */
typedef struct {
    axis_t along;
    uint32_t first, step;
    int32_t at[OPERANDS];        /* These are the offsets on the other axis. */
    uint32_t cell, cell_step; /* Index i of `along` is in cell `cell` + i `cell_step`. */
} line_t;

/* Neighbouring work items take neighbouring columns, `together` at a time. If the items cover a
 * whole row, each goes down its column, and otherwise they go along row `turn`. Returns false when
 * the item has no more lines. */
MO_FUNCTION bool find_line(line_t *line, const axis_t *rows, const axis_t *columns, uint32_t item,
                           uint32_t turn, uint32_t together, uint32_t down, uint32_t across) {
    const uint32_t first = item * together, all = MO_ITEMS * together;
    const bool goes_down = 1U << columns->shift <= all;
    const uint32_t fixed = goes_down ? first & ((1U << columns->shift) - 1) : turn;
    axis_t other = *rows;
    line->along = *columns;
    if (goes_down) {
        other = *columns;
        line->along = *rows;
    }
    if (fixed >= other.length || (goes_down && turn))
        return false;
    line->first = goes_down ? first >> columns->shift : first;
    line->step = goes_down ? all >> columns->shift : all;
    line->cell = fixed * (goes_down ? across : down);
    line->cell_step = goes_down ? down : across;
    MO_UNROLL
    for (int operand = 0; operand < MO_USED_OPERANDS; operand++)
        line->at[operand] = offset_at(&other, operand, fixed);
    return true;
}

/* All the loads of a batch start before the first value is needed, which hides their latency. */
MO_FUNCTION void load_batch(const work_t *work, const line_t *line, uint32_t first) {
    uint64_t codes[MO_BATCH];
    bool loaded[MO_BATCH];
    MO_UNROLL
    for (uint32_t i = 0; i < MO_BATCH; i++) {
        const uint32_t index = first + i * line->step;
        const int32_t at =
            index < line->along.length ? offset_at(&line->along, SRC, index) : (int32_t)NOTHING;
        loaded[i] = at != NOTHING && line->at[SRC] != NOTHING;
        codes[i] = loaded[i] ? load_code(work, line->at[SRC] + at) : 0;
    }
    MO_UNROLL
    for (uint32_t i = 0; i < MO_BATCH; i++) {
        const uint32_t index = first + i * line->step;
        const int32_t at = is_scaled(work) && loaded[i]
                               ? line->at[SCALE] + offset_at(&line->along, SCALE, index)
                               : 0;
        const uint64_t code =
            convert(&work->header, codes[i], is_scaled(work) ? scale_at(work, at) : 0,
                    is_scaled(work) ? zero_point_at(work, at) : 0);
        if (index < line->along.length)
            work->cells[line->cell + index * line->cell_step] = (MO_CELL)(loaded[i] ? code : 0);
    }
}

MO_FUNCTION void load_tile(const work_t *work, uint32_t item) {
    const axis_t rows = rows_of(&work->tile), columns = columns_of(&work->tile);
    line_t line;
    for (uint32_t turn = 0;
         find_line(&line, &rows, &columns, item, turn, 1, cell_pitch(&work->tile), 1); turn++)
        for (uint32_t i = line.first; i < line.along.length; i += MO_BATCH * line.step)
            load_batch(work, &line, i);
}

MO_FUNCTION void store_tile(const work_t *work, uint32_t item) {
    const bool pairs = stores_pairs(work);
    const uint32_t across = x_pitch(&work->tile);
    line_t line;
    for (uint32_t turn = 0; find_line(&line, &work->tile.y, &work->tile.x, item, turn,
                                      pairs ? 2 : 1, y_pitch(&work->tile), across);
         turn++)
        for (uint32_t i = line.first; i < line.along.length; i += line.step) {
            MO_LOCAL const MO_CELL *cell = work->cells + line.cell + i * line.cell_step;
            store_code(work, work->header.dst.bits, line.at[DST] + offset_at(&line.along, DST, i),
                       pairs ? cell[0] | (uint64_t)cell[across] << 4 : cell[0]);
        }
}

MO_FUNCTION void fill_tile(const work_t *work, uint32_t item) {
    line_t line;
    for (uint32_t turn = 0; find_line(&line, &work->tile.y, &work->tile.x, item, turn, 1, 0, 0);
         turn++)
        for (uint32_t i = line.first; i < line.along.length; i += line.step)
            store_code(work, work->tile.nest->dst_bits,
                       line.at[DST] + offset_at(&line.along, DST, i),
                       join_words(work->tile.nest->src_at));
}
)
