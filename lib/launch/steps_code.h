/* The steps of a tile, with a barrier after each. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* Gives -1 for an index that is out of range. */
MO_FUNCTION int32_t index_at(const work_t *work, uint32_t position) {
    const mo_launch_rows_t rows = work->arguments->header.rows;
    const int64_t at = rows.first_index + position * rows.index_stride;
    const uint64_t index = MO_TYPES(work).index.bits
        ? (uint64_t)load_integer(work->buffers[MO_INDEX_BUFFER], MO_TYPES(work).index, at)
        : any_word(work, (uint32_t)at);
    return index < rows.limit ? (int32_t)index : -1;
}

MO_FUNCTION uint32_t rows_of_tile(const work_t *work) {
    return loop_at(work, MO_FORM(work).indexed_loop).take;
}

/* A scatter keeps a copy of the picks in the cells, which drop_overwritten_rows reads while it
 * changes the picks themselves. */
MO_FUNCTION void pick_rows(const work_t *work, uint32_t item) {
    MO_DO_NOT_UNROLL
    for (uint32_t row = item; row < rows_of_tile(work); row += MO_ITEMS) {
        const uint32_t position = work->first_row + row;
        work->picks[row] = position < work->arguments->header.rows.count ? index_at(work, position) : -1;
        if (has_flag(work, MO_SCATTERS))
            work->cells[row] = (uint32_t)work->picks[row];
    }
}

/* Of duplicates in a scatter the last wins, so a row is passed over if a later one has its index. */
MO_FUNCTION void drop_overwritten_rows(const work_t *work, uint32_t item) {
    const uint32_t count = work->arguments->header.rows.count - work->first_row;
    MO_DO_NOT_UNROLL
    for (uint32_t later = item + 1; later < count; later += MO_ITEMS) {
        const int32_t index = index_at(work, work->first_row + later);
        for (uint32_t row = 0; row < MO_MIN(rows_of_tile(work), later); row++)
            if (work->cells[row] == (uint32_t)index)
                MO_ATOMIC_MAX((MO_LOCAL uint32_t *)work->picks + row, ~0U);
    }
}

/* Where the form is not constant, the barrier is kept even after a step that is skipped. Compilers
 * for CPUs copy the code after each barrier that has a condition. */
MO_FUNCTION void end_step(bool was_done) {
    if (was_done || !MO_IS_FITTED)
        MO_BARRIER;
}

MO_FUNCTION void run_tile(work_t *work, uint32_t tile) {
    const uint32_t op = MO_FORM(work).op;
    const bool measures = op == MO_OP_QUANTIZE || op == MO_OP_MEASURE, moves = op <= MO_OP_QUANTIZE,
               has_groups = op < MO_OP_FILL && has_flag(work, MO_HAS_SCALES),
               scatters = is_indexed(work) && has_flag(work, MO_SCATTERS),
               has_cells = moves && !MO_FORM(work).is_direct;
    open_tile(work, tile);
    if (is_indexed(work))
        MO_EACH_ITEM(pick_rows(work, item));
    if (measures)
        MO_EACH_ITEM(clear_extremes(work, item));
    end_step(is_indexed(work) || measures);
    if (scatters)
        MO_EACH_ITEM(drop_overwritten_rows(work, item));
    end_step(scatters);
    if (measures)
        MO_EACH_ITEM(load_tile(work, item, true));
    end_step(measures);
    if (has_groups)
        MO_EACH_ITEM(settle_groups(work, item));
    end_step(has_groups);
    if (moves)
        MO_EACH_ITEM(load_tile(work, item, false));
    end_step(has_cells);
    if (has_cells || op == MO_OP_FILL)
        MO_EACH_ITEM(store_tile(work, item));
    if (op > MO_OP_FILL && !MO_FITTED_NESTS)
        MO_EACH_ITEM(apply_rule_to_table(work, item));
}

/* Runs the tile if it belongs to this copy of the code. Otherwise it counts past that nest's tiles.
 */
MO_FUNCTION bool try_tile(work_t *work, uint32_t *tile) {
    for (open_nest(work, MO_FIRST_WORD); !MO_IS_FITTED && *tile >= work->nest.tiles;
         open_nest(work, work->first_word + MO_NEST_WORDS + MO_FORM(work).loop_count * MO_LOOP_WORDS))
        *tile -= work->nest.tiles;
    if (*tile >= work->nest.tiles) {
        *tile -= work->nest.tiles;
        return false;
    }
    run_tile(work, *tile);
    return true;
}
)
