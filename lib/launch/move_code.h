/* Moving a tile. Neighbouring work items take neighbouring vectors, so that the accesses coalesce.
 * If the tensors' orders differ, the tile is loaded in the source's order into cells of local
 * memory, and then stored in the destination's. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION void store_half_of_byte(const work_t *work, int64_t at, uint32_t code) {
    MO_GLOBAL uint8_t *byte = MO_NOTE_GLOBAL(work->dst + (at >> 1));
    const bool is_high = work->nest.halves == MO_HIGH_HALVES;
    if ((at & 1) == is_high)
        *byte = (uint8_t)(is_high ? (*byte & 0x0FU) | code << 4 : (*byte & 0xF0U) | code);
}

MO_FUNCTION void store_vector(const work_t *work, int64_t at, const vector_t *vector) {
    const int bits = MO_FORM(work).dst_bits * MO_FORM(work).vector[DST];
    MO_GLOBAL uint8_t *start = work->dst + byte_of(MO_FORM(work).dst_bits, at);
    const uint32_t *words = vector->words;
    const four_words_t four = {{words[0], words[1], words[2], words[3]}};
    if (bits == 4)
        store_half_of_byte(work, at, words[0]);
    else if (bits == 128 && MO_IS_FITTED)
        *MO_NOTE_GLOBAL((MO_GLOBAL four_words_t *)start) = four;
    else
        store_code(start, bits, 0, join_words(words));
}

/* A nest that is not fitted has vectors of one element, or of two to fill a byte. Each element that it
 * loads gets 64 bits of the vector, whatever its type, so that indices into the vector stay constant. */
MO_FUNCTION uint32_t longest_vector(const work_t *work, int operand) {
    return MO_IS_FITTED ? MO_FORM(work).vector[operand] : 2;
}

MO_FUNCTION uint32_t loaded_bits(const work_t *work) {
    return MO_IS_FITTED ? MO_TYPES(work).src.bits : 64;
}

MO_FUNCTION vector_t load_source(const work_t *work, int64_t at) {
    vector_t vector = {{0}};
    const bool is_block = MO_TYPES(work).src_block.bytes != 0;
    if (MO_IS_FITTED && !is_block) {
        load_vector(&vector, work->src, MO_TYPES(work).src.bits, at, MO_FORM(work).vector[SRC]);
        return vector;
    }
    MO_UNROLL
    for (uint32_t i = 0; i < longest_vector(work, SRC); i++)
        if (i < MO_FORM(work).vector[SRC])
            add_code(&vector, loaded_bits(work), i,
                     is_block ? decode_element(work, at, i)
                              : load_code(work->src, MO_TYPES(work).src.bits, at + i));
    return vector;
}

/* A vector is named by two numbers, as locate takes them, and `next` is one of its elements. */
MO_FUNCTION uint32_t slot_in_vector(const work_t *work, uint32_t index, uint32_t further, uint32_t next) {
    return slot_of_group(locate(work, SRC, index, further | (MO_FORM(work).shares_scale ? 0 : next)).group);
}

MO_FUNCTION uint64_t convert_element(const work_t *work, uint64_t code, uint32_t slot) {
    const mo_launch_types_t types = MO_TYPES(work);
    uint32_t scale = work->arguments->header.scale;
    int32_t zero_point = work->arguments->header.zero_point;
    if (has_flag(work, MO_HAS_SCALES)) {
        scale = *MO_NOTE_LOCAL(work->scales + slot);
        zero_point = has_flag(work, MO_HAS_ZERO_POINTS) ? (int32_t)work->zero_points[slot] : 0;
    }
    const uint64_t result = convert(&types, code, scale, zero_point);
    return types.dst_block.bytes ? value_to_encode((uint32_t)result) : result;
}

MO_FUNCTION void add_result(vector_t *results, const work_t *work, uint32_t next, uint64_t code) {
    if (MO_IS_FITTED)
        add_code(results, MO_FORM(work).dst_bits, next, code);
    else if (next)
        results->words[0] |= (uint32_t)code << 4;
    else
        add_code(results, 64, 0, code);
}

MO_FUNCTION void pass_on_vector(const work_t *work, const vector_t *vector, uint32_t index,
                                uint32_t further) {
    vector_t results = {{0}};
    MO_UNROLL
    for (uint32_t i = 0; i < longest_vector(work, SRC); i++) {
        if (i >= MO_FORM(work).vector[SRC])
            continue;
        const uint64_t code = convert_element(work, code_in(vector, loaded_bits(work), i),
                                              slot_in_vector(work, index, further, i));
        if (MO_FORM(work).is_direct)
            add_result(&results, work, i, code);
        else
            put_cell(work, locate(work, SRC, index, further | i).cell, code);
    }
    if (MO_FORM(work).is_direct)
        store_vector(work, locate(work, SRC, index, further).at[DST], &results);
}

/* Raises the extremes of the vector's groups, in local memory. */
MO_FUNCTION void measure_vector(const work_t *work, const vector_t *vector, uint32_t index,
                                uint32_t further) {
    const mo_rule_t rule = MO_TYPES(work).rule;
    const mo_traits_t type = MO_TYPES(work).src;
    const uint32_t count = MO_FORM(work).vector[SRC];
    uint32_t high = 0, low = 0;
    MO_UNROLL
    for (uint32_t i = 0; i < longest_vector(work, SRC); i++) {
        if (i >= count)
            continue;
        const uint32_t bits = to_f32_or_any_nan(&type, code_in(vector, loaded_bits(work), i)),
                       size = bits & F32_MAGNITUDE, counted = size <= (uint32_t)rule.limit ? size : 0,
                       below = rule.by_sign && bits >> 31 ? counted : 0;
        high = MO_MAX(high, counted - below);
        low = MO_MAX(low, below);
        if (MO_FORM(work).shares_scale && i + 1 < count)
            continue;
        MO_ATOMIC_MAX(work->scales + slot_in_vector(work, index, further, i), high);
        if (rule.by_sign)
            MO_ATOMIC_MAX(work->zero_points + slot_in_vector(work, index, further, i), low);
        high = low = 0;
    }
}

MO_FUNCTION uint32_t vectors_per_item(const work_t *work, int operand) {
    return (MO_FORM(work).elements[operand] - 1U) / (MO_ITEMS * MO_FORM(work).vector[operand]) + 1;
}

/* A GPU reaches its bandwidth only with many loads under way. So a work item takes several vectors at once, of up to 16 words,
 * and starts all their loads before it needs the first value. */
MO_FUNCTION uint32_t vectors_at_once(const work_t *work, int operand, uint32_t bits) {
    const uint32_t words = (MO_FORM(work).vector[operand] * bits + 31) / 32;
    return MO_IS_FITTED && MO_ITEMS > 1 ? MO_MIN(MOST_AT_ONCE / words, vectors_per_item(work, operand)) : 1;
}

MO_FUNCTION uint32_t index_of(const work_t *work, int operand, uint32_t turn, uint32_t item) {
    return (turn * MO_ITEMS | item) * MO_FORM(work).vector[operand];
}

/* A branch for each vector would cost more than a small vector does. So one that does not exist is
 * loaded from the tile's start instead, and its value is never stored. */
MO_FUNCTION void load_tile(const work_t *work, uint32_t item, bool measures) {
    const uint32_t at_once = vectors_at_once(work, SRC, MO_TYPES(work).src.bits);
    MO_DO_NOT_UNROLL
    for (uint32_t first = 0; first < vectors_per_item(work, SRC); first += at_once) {
        const uint32_t index = index_of(work, SRC, first, item);
        vector_t vectors[MOST_AT_ONCE];
        MO_UNROLL
        for (uint32_t i = 0; i < at_once; i++) {
            const spot_t spot = locate(work, SRC, index, index_of(work, SRC, i, 0));
            const vector_t none = {{0}};
            vectors[i] = none;
            if (spot.is_in_tile)
                vectors[i] = load_source(work, spot.exists ? spot.at[SRC] : work->origin[SRC]);
        }
        MO_UNROLL
        for (uint32_t i = 0; i < at_once; i++) {
            const uint32_t further = index_of(work, SRC, i, 0);
            const spot_t spot = locate(work, SRC, index, further);
            if (measures && spot.exists)
                measure_vector(work, &vectors[i], index, further);
            if (!measures && (MO_FORM(work).is_direct ? spot.exists : spot.is_in_tile))
                pass_on_vector(work, &vectors[i], index, further);
        }
    }
}

/* The vector in which a fill's skipped elements end is stored in aligned pieces, the smallest
 * first. */
MO_FUNCTION void fill_vector(const work_t *work, spot_t spot) {
    const uint32_t count = MO_FORM(work).vector[DST], skipped = MO_FORM(work).skipped,
                   bits = MO_FORM(work).dst_bits, left = count - skipped % count;
    vector_t values = {{0}};
    MO_UNROLL
    for (uint32_t i = 0; i < longest_vector(work, DST); i++)
        if (i < count)
            add_result(&values, work, i, join_words(work->nest.src_at));
    if (spot.first_turn >= skipped) {
        store_vector(work, spot.at[DST], &values);
        return;
    }
    MO_UNROLL
    for (uint32_t piece = 1; piece < 16; piece *= 2)
        if ((left & piece) && left < count && spot.first_turn + count > skipped)
            store_code(work->dst + byte_of((int)bits, spot.at[DST] + count - left + left % piece),
                       (int)(piece * bits), 0, join_words(values.words));
}

MO_FUNCTION void store_from_cells(const work_t *work, uint32_t index, uint32_t further) {
    const spot_t first = locate(work, DST, index, further);
    if (!first.is_in_tile)
        return;
    const uint32_t cell = cell_of(work, index) ^ cell_of(work, further);
    if (MO_FORM(work).op == MO_OP_FILL || MO_TYPES(work).dst_block.bytes) {
        if (first.exists && MO_FORM(work).op == MO_OP_FILL)
            fill_vector(work, first);
        else if (first.exists)
            encode_block(work, first.at[DST], cell);
        return;
    }
    vector_t results = {{0}};
    MO_UNROLL
    for (uint32_t i = 0; i < longest_vector(work, DST); i++) {
        if (i >= MO_FORM(work).vector[DST])
            continue;
        const spot_t spot = locate(work, DST, index, further | i);
        if (!MO_FORM(work).zeros)
            add_result(&results, work, i, get_cell(work, cell ^ cell_of(work, i)));
        else if (spot.first_turn < loop_at(work, 0).take)
            add_result(&results, work, i, get_cell(work, spot.cell));
    }
    if (first.exists)
        store_vector(work, first.at[DST], &results);
}

/* A fill has no cells, and stores its value. */
MO_FUNCTION void store_tile(const work_t *work, uint32_t item) {
    const uint32_t at_once = vectors_at_once(work, DST, MO_MIN(MO_FORM(work).dst_bits, 16U));
    MO_DO_NOT_UNROLL
    for (uint32_t first = 0; first < vectors_per_item(work, DST); first += at_once) {
        MO_UNROLL
        for (uint32_t i = 0; i < at_once; i++)
            store_from_cells(work, index_of(work, DST, first, item), index_of(work, DST, i, 0));
    }
}
)
