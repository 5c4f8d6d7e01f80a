/* Finding a work group's tile, and where its elements lie. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* A fitted nest lies at a constant place among the arguments. */
MO_FUNCTION uint32_t nest_word(const work_t *work, uint32_t at) {
    return MO_IS_FITTED ? work->arguments->words[MO_FIRST_WORD + at]
                        : any_word(work, work->first_word + at);
}

MO_FUNCTION void open_nest(work_t *work, uint32_t first_word) {
    union { uint32_t words[MO_NEST_WORDS]; mo_launch_nest_t nest; } both;
    work->first_word = first_word;
    MO_UNROLL
    for (uint32_t i = 0; i < MO_NEST_WORDS; i++)
        both.words[i] = nest_word(work, i);
    work->nest = both.nest;
}

MO_FUNCTION mo_launch_loop_t loop_at(const work_t *work, uint32_t which) {
    const uint32_t at = MO_NEST_WORDS + which * MO_LOOP_WORDS;
    const union { uint32_t words[MO_LOOP_WORDS]; mo_launch_loop_t loop; } both = {
        {MO_IS_FITTED ? MO_LOOP_FORMS[2 * which] : nest_word(work, at),
         MO_IS_FITTED ? MO_LOOP_FORMS[2 * which + 1] : nest_word(work, at + 1),
         nest_word(work, at + 2), nest_word(work, at + 3), nest_word(work, at + 4),
         nest_word(work, at + 5)}};
    return both.loop;
}

MO_FUNCTION bool is_indexed(const work_t *work) {
    return MO_FORM(work).indexed_loop < MO_FORM(work).loop_count;
}

/* Tiles are numbered in the destination's order. */
MO_FUNCTION void open_tile(work_t *work, uint32_t tile) {
    const uint64_t dst_at = join_words(work->nest.dst_at), src_at = join_words(work->nest.src_at);
    const bool loads = MO_FORM(work).op < MO_OP_FILL;
    work->dst = work->buffers[DST] + (dst_at >> 1);
    work->src = work->buffers[SRC] + (loads ? src_at >> 1 : 0);
    work->origin[DST] = MO_FORM(work).dst_bits == 4 ? (int32_t)(dst_at & 1) : 0;
    work->origin[SRC] = MO_TYPES(work).src.bits == 4 ? (int32_t)(src_at & 1) : 0;
    work->origin[SCALE] = work->nest.scale_at;
    work->first_left = work->second_left = work->first_row = 0;
    MO_UNROLL_FORM
    for (uint32_t i = 0; i < MO_FORM(work).loop_count; i++) {
        const mo_launch_loop_t loop = loop_at(work, i);
        if (loop.cover == MO_WHOLE_LOOP)
            continue;
        const uint32_t tiles = (loop.count - 1) / loop.take + 1,
                       rest = i + 1 < MO_FORM(work).loop_count ? tile / tiles : 0,
                       first = (tile - rest * tiles) * loop.take;
        tile = rest;
        MO_UNROLL
        for (int operand = 0; operand < OPERANDS; operand++)
            work->origin[operand] += (int32_t)first * loop.stride[operand];
        work->first_left = loop.cover == MO_FIRST_RAGGED_LOOP ? loop.count - first : work->first_left;
        work->second_left =
            loop.cover == MO_SECOND_RAGGED_LOOP ? loop.count - first : work->second_left;
        work->first_row = i == MO_FORM(work).indexed_loop ? first : work->first_row;
    }
}

MO_FUNCTION void follow_index(spot_t *spot, const work_t *work, int32_t index) {
    const mo_launch_rows_t rows = work->arguments->header.rows;
    const uint32_t position = (uint32_t)index, block = position >> rows.block_shift;
    const int64_t offset = block * rows.outer_stride +
                           (position - (block << rows.block_shift)) * rows.inner_stride;
    spot->exists &= index >= 0;
    spot->at[DST] += has_flag(work, MO_SCATTERS) ? offset : 0;
    spot->at[SRC] += has_flag(work, MO_GATHERS) ? offset : 0;
    spot->at[SCALE] += (int64_t)index * rows.scale_stride;
}

/* Local memory has 32 banks, and work items that use one bank at once must take turns. So each run
 * of 32 cells is shuffled by up to two shifts of the element's number, which the host has chosen. This
 * gives the cell's offset in bytes. Callers may combine cells with XOR, since
 * cell_of(a ^ b) equals cell_of(a) ^ cell_of(b). */
MO_FUNCTION uint32_t cell_of(const work_t *work, uint32_t number) {
    const uint32_t first = MO_FORM(work).swizzle[0], second = MO_FORM(work).swizzle[1];
    return 4 * (number ^ (((first ? number >> first : 0) ^ (second ? number >> second : 0)) & 31));
}

/* Finds one of the tile's elements, counting in the order of DST or SRC, or for SCALE one of its
 * groups. Its number is `index` + `further`, two numbers that share no bits, and `further` is a
 * constant once loops are unrolled. If every loop has a power of two of turns, the two are split
 * into turns separately, so the compiler splits `index` only once for many elements. */
MO_FUNCTION spot_t locate(const work_t *work, int order, uint32_t index, uint32_t further) {
    spot_t spot = {{0, 0, 0}, 0, 0, 0, false, true};
    int32_t at[OPERANDS] = {work->origin[DST], work->origin[SRC], work->origin[SCALE]},
            beyond[OPERANDS] = {0, 0, 0};
    uint32_t rest[2] = {index | further, 0}, numbers[2] = {0, 0};
    if (MO_IS_FITTED && MO_FORM(work).is_binary) {
        rest[0] = index;
        rest[1] = further;
    }
    spot.is_in_tile = (index | further) < (order == SCALE ? MO_FORM(work).groups
                                                          : MO_FORM(work).elements[order == SRC]);
    MO_UNROLL_FORM
    for (uint32_t i = 0; i < MO_FORM(work).loop_count; i++) {
        const uint32_t which = order == SRC ? loop_at(work, i).by_source : i;
        const mo_launch_loop_t loop = loop_at(work, which);
        const uint32_t turns = loop.take + (order == DST && which == 0 ? MO_FORM(work).zeros : 0U);
        if (order == SCALE && !loop.group_pitch)
            continue;
        const uint32_t own = rest[0] % turns, more = rest[1] % turns, turn = own + more;
        rest[0] /= turns;
        rest[1] /= turns;
        MO_UNROLL
        for (int operand = 0; operand < OPERANDS; operand++) {
            at[operand] += (int32_t)own * loop.stride[operand];
            beyond[operand] += (int32_t)more * loop.stride[operand];
        }
        numbers[0] += own * loop.cell_pitch;
        numbers[1] += more * loop.cell_pitch;
        spot.group += turn * loop.group_pitch;
        spot.first_turn = which == 0 ? turn : spot.first_turn;
        if (loop.cover >= MO_FIRST_RAGGED_LOOP)
            spot.exists &= (int32_t)more < (int32_t)((loop.cover == MO_FIRST_RAGGED_LOOP
                                                          ? work->first_left : work->second_left) - own);
        if (which == MO_FORM(work).indexed_loop)
            follow_index(&spot, work, work->picks[turn]);
    }
    MO_UNROLL
    for (int operand = 0; operand < OPERANDS; operand++)
        spot.at[operand] += at[operand] + beyond[operand];
    spot.cell = cell_of(work, numbers[0]) ^ cell_of(work, numbers[1]);
    spot.exists &= spot.is_in_tile;
    return spot;
}

MO_FUNCTION MO_LOCAL uint32_t *cell_at(const work_t *work, uint32_t cell) {
    return MO_NOTE_LOCAL((MO_LOCAL uint32_t *)((MO_LOCAL uint8_t *)work->cells + cell));
}

/* An element of 64 bits takes a cell in each half of the array. */
MO_FUNCTION void put_cell(const work_t *work, uint32_t cell, uint64_t code) {
    *cell_at(work, cell) = (uint32_t)code;
    if (MO_FORM(work).dst_bits == 64)
        cell_at(work, cell)[MO_TILE_CELLS / 2] = (uint32_t)(code >> 32);
}

MO_FUNCTION uint64_t get_cell(const work_t *work, uint32_t cell) {
    MO_LOCAL const uint32_t *low = cell_at(work, cell);
    return *low | (MO_FORM(work).dst_bits == 64 ? (uint64_t)low[MO_TILE_CELLS / 2] << 32 : 0);
}

/* Shuffles the groups' slots, so that work items which are a vector of groups apart use different
 * banks. */
MO_FUNCTION uint32_t slot_of_group(uint32_t group) {
    return group ^ (group >> 5 & 31);
}
)
