/* A tile in a group of one work item, as on a CPU. Loading, converting and storing are loops of
 * their own, so that each is tight or vectorises. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
enum { SHORT_RUN = 16 };

/* Where the first run ends in which one operand keeps its stride. Later ones have `loops[0]`. */
MO_FUNCTION uint32_t first_run(const axis_t *axis, int operand) {
    return axis->linear >> operand & 1 ? axis->length
                                    : MO_MIN(axis->loops[0] - axis->turn, axis->length);
}

MO_FUNCTION bool has_long_runs(const axis_t *axis, int operand) {
    return axis->stride[operand] == 1 && (operand == DST || !axis->zeros) && axis->length >= SHORT_RUN &&
           (axis->loops[0] >= SHORT_RUN || has_stride(axis, operand, 1));
}

MO_FUNCTION void load_run(const work_t *work, MO_LOCAL MO_CELL *cells, int64_t at, int64_t length) {
    int64_t done = 0;
    if (work->header.src.bits == 4 && !((at + work->src_skew) & 1))
        for (MO_GLOBAL const uint8_t *bytes = work->src + ((at + work->src_skew) >> 1);
             done + 1 < length; done += 2, bytes++) {
            const uint8_t byte = *bytes;
            cells[done] = byte & 15;
            cells[done + 1] = byte >> 4;
        }
    MO_VECTOR_LOOP
    for (; done < length; done++)
        cells[done] = (MO_CELL)load_code(work, at + done);
}

/* Gathers in vectors would be slower than these. */
MO_FUNCTION void load_line(const work_t *work, MO_LOCAL MO_CELL *cell, uint32_t pitch, int64_t at,
                           const axis_t *along) {
    MO_LOCAL const int32_t *table = along->tables + SRC * MO_TABLE_LENGTH;
    const int64_t length = along->length, stride = along->stride[SRC];
    if (along->linear >> SRC & 1) {
        MO_SCALAR_LOOP
        for (int64_t i = 0; i < length; i++, cell += pitch)
            *cell = (MO_CELL)load_code(work, at + along->origin[SRC] + i * stride);
    } else {
        MO_SCALAR_LOOP
        for (int64_t i = 0; i < length; i++, cell += pitch)
            *cell = (MO_CELL)load_code(work, at + table[i]);
    }
}

MO_FUNCTION void load_alone(const work_t *work) {
    const tile_t *tile = &work->tile;
    const axis_t columns = columns_of(tile);
    const bool in_runs = has_long_runs(&columns, SRC);
    const bool along_y =
        in_runs ? tile->transposes : tile->x.zeros || tile->y.length > tile->x.length;
    const axis_t *along = along_y ? &tile->y : &tile->x, *other = along_y ? &tile->x : &tile->y;
    for (uint32_t line = 0; line < other->length; line++) {
        const int64_t at = offset_at(other, SRC, line);
        MO_LOCAL MO_CELL *cells = work->cells + line * (along_y ? x_pitch(tile) : y_pitch(tile));
        if (at == NOTHING)
            continue;
        if (!in_runs)
            load_line(work, cells, along_y ? y_pitch(tile) : x_pitch(tile), at, along);
        for (uint32_t i = 0, end = first_run(along, SRC); in_runs && i < along->length;
             i = end, end = MO_MIN(end + along->loops[0], along->length))
            load_run(work, cells + i, at + offset_at(along, SRC, i), end - i);
    }
}

/* Short rows that share a scale are converted as one, with whatever lies between them. */
MO_FUNCTION void convert_alone(const work_t *work) {
    const axis_t rows = rows_of(&work->tile), columns = columns_of(&work->tile);
    const uint32_t pitch = cell_pitch(&work->tile);
    const bool varies = is_scaled(work) && work->header.group_count,
               as_one = !varies && columns.length < SHORT_RUN;
    const uint32_t length = as_one ? rows.length * pitch : columns.length;
    const uint32_t run = varies && columns.stride[SCALE] ? 1 : columns.loops[0];
    const uint32_t first_end = !varies                 ? length
                               : columns.stride[SCALE] ? 1
                                                       : first_run(&columns, SCALE);
    for (uint32_t row = 0; row < (as_one ? 1 : rows.length); row++) {
        MO_LOCAL MO_CELL *cells = work->cells + row * pitch;
        const bool is_zeros = !as_one && offset_at(&rows, SRC, row) == NOTHING;
        for (uint32_t i = 0, end = first_end; i < length && !is_zeros;
             i = end, end = MO_MIN(end + run, length)) {
            const bool is_listed = varies && offset_at(&columns, SRC, i) != NOTHING;
            const int32_t at =
                is_listed ? offset_at(&rows, SCALE, row) + offset_at(&columns, SCALE, i) : 0;
            const uint32_t scale = is_scaled(work) ? scale_at(work, at) : 0;
            const int32_t zero_point = is_scaled(work) ? zero_point_at(work, at) : 0;
            MO_VECTOR_LOOP
            for (int64_t j = i; j < end; j++)
                cells[j] = (MO_CELL)convert(&work->header, cells[j], scale, zero_point);
        }
    }
}

/* Each pass moves the top bits of a cell's index to the bottom, which compilers vectorise. */
MO_FUNCTION void transpose_cells(work_t *work, MO_LOCAL MO_CELL *spare) {
    const int64_t count = (int64_t)1 << (work->tile.x.shift + work->tile.y.shift);
    for (int left = (int)work->tile.x.shift; left > 0; left -= 2) {
        MO_LOCAL MO_CELL *cells = work->cells;
        if (left == 1) {
            MO_WIDE_LOOP
            for (int64_t i = 0; i < count / 2; i++) {
                const MO_CELL a = cells[i], b = cells[i + count / 2];
                spare[2 * i] = a, spare[2 * i + 1] = b;
            }
        } else {
            MO_WIDE_LOOP
            for (int64_t i = 0, quarter = count / 4; i < quarter; i++) {
                const MO_CELL a = cells[i], b = cells[i + quarter], c = cells[i + 2 * quarter],
                              d = cells[i + 3 * quarter];
                spare[4 * i] = a, spare[4 * i + 1] = b, spare[4 * i + 2] = c, spare[4 * i + 3] = d;
            }
        }
        work->cells = spare;
        spare = cells;
    }
    work->tile.transposes = false;
}

/* Short rows that lie far apart would each wait for memory in turn. */
MO_FUNCTION void prefetch_rows(MO_GLOBAL const uint8_t *bytes, int bits, int operand,
                               const axis_t *rows, const axis_t *columns) {
    const uint32_t in_line = 512 / (uint32_t)bits;
    const bool is_one_run =
        has_stride(columns, operand, 1) &&
        (columns->length > 16 * in_line || has_stride(rows, operand, (int32_t)columns->length));
    if (columns->stride[operand] != 1 || is_one_run)
        return;
    for (uint32_t i = 0; i < columns->length; i += in_line)
        for (uint32_t row = 0; row < rows->length; row++)
            MO_PREFETCH((size_t)bytes + (size_t)(((int64_t)offset_at(rows, operand, row) +
                                                  offset_at(columns, operand, i)) * bits / 8));
}

/* It leaves the cells in rows along X. */
MO_FUNCTION void prepare_alone(work_t *work, MO_LOCAL MO_CELL *spare) {
    const tile_t *tile = &work->tile;
    work->tile.transposes = tile->transposes && has_long_runs(&tile->y, SRC);
    const axis_t rows = rows_of(tile), columns = columns_of(tile);
    prefetch_rows(work->src, work->header.src.bits, SRC, &rows, &columns);
    load_alone(work);
    prefetch_rows(work->dst, work->header.dst.bits, DST, &tile->y, &tile->x);
    if (!(work->header.flags & MO_COPIES_BITS))
        convert_alone(work);
    for (uint32_t x = 0; x < tile->x.length && tile->x.zeros; x++)
        if (offset_at(&tile->x, SRC, x) == NOTHING)
            for (int64_t y = 0, pitch = y_pitch(tile); y < tile->y.length; y++)
                (work->cells + x * x_pitch(tile))[y * pitch] = 0;
    if (tile->transposes)
        transpose_cells(work, spare);
}

MO_FUNCTION void store_run(const work_t *work, MO_LOCAL const MO_CELL *cells, int64_t at,
                           int64_t length) {
    if (work->header.dst.bits == 4) {
        MO_VECTOR_LOOP
        for (int64_t i = 0; i < length / 2; i++)
            store_code(work, 8, at / 2 + i, cells[2 * i] | cells[2 * i + 1] << 4);
    } else {
        MO_VECTOR_LOOP
        for (int64_t i = 0; i < length; i++)
            store_code(work, work->header.dst.bits, at + i, cells[i]);
    }
}

MO_FUNCTION void store_one(const work_t *work, int64_t at, MO_LOCAL const MO_CELL *cell) {
    store_code(work, work->header.dst.bits, at,
               stores_pairs(work) ? cell[0] | cell[1] << 4 : cell[0]);
}

MO_FUNCTION void store_line(const work_t *work, MO_LOCAL const MO_CELL *cell, uint32_t pitch,
                            int64_t at, const axis_t *along, uint32_t together) {
    MO_LOCAL const int32_t *table = along->tables + DST * MO_TABLE_LENGTH;
    const int64_t length = along->length, stride = along->stride[DST];
    if (along->linear >> DST & 1) {
        MO_SCALAR_LOOP
        for (int64_t i = 0; i < length; i += together, cell += together * pitch)
            store_one(work, at + along->origin[DST] + i * stride, cell);
    } else {
        MO_SCALAR_LOOP
        for (int64_t i = 0; i < length; i += together, cell += together * pitch)
            store_one(work, at + table[i], cell);
    }
}

/* Whole rows that follow on from each other are stored as one run. */
MO_FUNCTION void store_joined_rows(const work_t *work) {
    const axis_t *x = &work->tile.x, *y = &work->tile.y;
    for (uint32_t i = 0, end = first_run(y, DST); i < y->length;
         i = end, end = MO_MIN(end + y->loops[0], y->length))
        store_run(work, work->cells + (i << x->shift), x->origin[DST] + offset_at(y, DST, i),
                  (end - i) << x->shift);
}

MO_FUNCTION void store_alone(const work_t *work) {
    const tile_t *tile = &work->tile;
    const bool whole_bytes = tile->nest->halves == MO_WHOLE_BYTES;
    if (whole_bytes && has_stride(&tile->x, DST, 1) && tile->x.length == 1U << tile->x.shift &&
        tile->y.stride[DST] == (int32_t)tile->x.length) {
        store_joined_rows(work);
        return;
    }
    const bool in_runs = whole_bytes && has_long_runs(&tile->x, DST);
    const bool along_y = tile->x.length < SHORT_RUN && tile->y.length > tile->x.length;
    const axis_t *along = along_y ? &tile->y : &tile->x, *other = along_y ? &tile->x : &tile->y;
    const uint32_t together = stores_pairs(work) ? 2 : 1;
    for (uint32_t line = 0; line < other->length; line += along_y ? together : 1) {
        const int64_t at = offset_at(other, DST, line);
        MO_LOCAL const MO_CELL *cells = work->cells + (along_y ? line : line << tile->x.shift);
        if (!in_runs)
            store_line(work, cells, along_y ? y_pitch(tile) : 1, at, along, along_y ? 1 : together);
        for (uint32_t i = 0, end = first_run(along, DST); in_runs && i < along->length;
             i = end, end = MO_MIN(end + along->loops[0], along->length))
            store_run(work, cells + i, at + offset_at(along, DST, i), end - i);
    }
}

MO_FUNCTION void fill_rows(const work_t *work, int bits) {
    const uint64_t value = join_words(work->tile.nest->src_at);
    for (uint32_t y = 0; y < work->tile.y.length; y++)
        for (int64_t i = 0, at = offset_at(&work->tile.y, DST, y) + work->tile.x.origin[DST];
             i < work->tile.x.length; i++)
            store_code(work, bits, at + i, value);
}

/* The widths are constants, so that each has a loop of its own. */
MO_FUNCTION void fill_alone(const work_t *work) {
    const int bits = has_stride(&work->tile.x, DST, 1) ? work->tile.nest->dst_bits : 0;
    if (bits == 64)
        fill_rows(work, 64);
    else if (bits == 32)
        fill_rows(work, 32);
    else
        fill_tile(work, 0);
}
)
