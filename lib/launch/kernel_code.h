/* The device kernel, and its steps for computed scales. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
/* Most groups have reached their extreme already, and a read is far cheaper than an atomic step. */
MO_FUNCTION void raise_extreme(MO_GLOBAL uint32_t *extreme, uint32_t magnitude) {
    if (magnitude > *extreme)
        MO_ATOMIC_MAX(extreme, magnitude);
}

/* The cells hold f32. A work item takes a run of cells that lies within one group. */
MO_FUNCTION void measure_tile(const work_t *work, uint32_t item) {
    const axis_t *x = &work->tile.x, *y = &work->tile.y;
    const uint32_t limit = (uint32_t)work->header.rule.limit;
    const bool by_sign = work->header.rule.by_sign != 0;
    uint32_t run = x->stride[SCALE] ? 1 : MO_MIN(1U << x->shift, 16U);
    if (!has_stride(x, SCALE, 0))
        run = MO_MIN(run, x->loops[0] & (0 - x->loops[0]));
    for (uint32_t cell = item * run; cell < y->length << x->shift; cell += MO_ITEMS * run) {
        const uint32_t column = cell & ((1U << x->shift) - 1);
        if (column >= x->length)
            continue;
        uint32_t high = 0, low = 0;
        for (uint32_t i = 0; i < MO_MIN(run, x->length - column); i++) {
            const uint32_t bits = (uint32_t)(work->cells + cell)[i], size = bits & F32_MAGNITUDE;
            const uint32_t counted = size <= limit ? size : 0,
                           below = by_sign && bits >> 31 ? counted : 0;
            high = MO_MAX(high, counted - below);
            low = MO_MAX(low, below);
        }
        const int32_t at = offset_at(y, SCALE, cell >> x->shift) + offset_at(x, SCALE, column);
        raise_extreme(table_array(work, MO_HIGH_ARRAY) + at, high);
        if (by_sign)
            raise_extreme(table_array(work, MO_LOW_ARRAY) + at, low);
    }
}

MO_FUNCTION void apply_rule(const work_t *work, uint32_t item) {
    const mo_rule_t *rule = &work->header.rule;
    const uint32_t kind = work->tile.nest->kind, end = work->tile.x.first + work->tile.x.length;
    const uint32_t tensor_scale =
        work->header.flags & MO_HAS_TENSOR_SCALE ? *work->scale_table : (uint32_t)F32_ONE;
    MO_GLOBAL uint32_t *scales = table_array(work, MO_SCALES_ARRAY);
    MO_GLOBAL uint32_t *zero_points = table_array(work, MO_ZERO_POINTS_ARRAY);
    MO_GLOBAL const uint32_t *high = table_array(work, MO_HIGH_ARRAY),
                             *low = table_array(work, MO_LOW_ARRAY);
    const bool by_sign = rule->by_sign != 0;
    const bool has_zero_points = (work->header.flags & MO_HAS_ZERO_POINTS) != 0;
    for (uint32_t i = work->tile.x.first + item; i < end; i += MO_ITEMS)
        if (kind == MO_OP_TENSOR_SCALE) {
            *work->scale_table = compute_tensor_scale(rule, high[i]);
        } else if (kind == MO_OP_SCALES) {
            const float steps = absmax_steps(rule, has_zero_points ? (int32_t)zero_points[i] : 0);
            scales[i] = compute_scale(rule, high[i], by_sign ? low[i] : 0, steps, tensor_scale);
        } else {
            scales[i] = apply_tensor_scale(scales[i], tensor_scale);
            if (rule->kind == MO_SCALES_MINMAX)
                zero_points[i] = (uint32_t)compute_zero_point(rule, low[i], scales[i]);
        }
}

MO_FUNCTION void finish_tile(const work_t *work, uint32_t item) {
    const uint32_t kind = work->tile.nest->kind;
    const bool stores = MO_TUNED ? !MO_MEASURES : kind == MO_OP_MOVE;
    if (kind == MO_OP_FILL)
        fill_tile(work, item);
    else if (stores)
        store_tile(work, item);
    else if (MO_TUNED || kind == MO_OP_MEASURE)
        measure_tile(work, item);
    else
        apply_rule(work, item);
}

typedef struct {
    mo_launch_header_t header;
    uint32_t words[MO_WORDS];
} arguments_t;

MO_KERNEL void mo_kernel(MO_GLOBAL uint8_t *dst, MO_GLOBAL const uint8_t *src,
                         MO_GLOBAL uint32_t *scale_table, const MO_IN_PLACE arguments_t arguments) {
    MO_SHARED MO_CELL cells[MO_CELLS + MO_TABLE_LENGTH];
    MO_SHARED int32_t tables[2 * MO_USED_OPERANDS * MO_TABLE_LENGTH];
    work_t work;
    work.header = arguments.header;
    tune(&work.header);
    work.tile = find_tile(arguments.words, MO_GROUP, tables);
    const uint32_t kind = work.tile.nest->kind;
    const bool loads = kind == MO_OP_MOVE || kind == MO_OP_MEASURE;
    const uint64_t dst_at = join_words(work.tile.nest->dst_at),
                   src_at = loads ? join_words(work.tile.nest->src_at) : 0;
    work.dst = dst + (dst_at >> 1);
    work.src = src + (src_at >> 1);
    work.dst_skew = (int32_t)(dst_at & 1);
    work.src_skew = (int32_t)(src_at & 1);
    work.scale_table = scale_table;
    work.cells = cells;
    MO_EACH_ITEM(list_offsets(&work.tile.x, item));
    MO_EACH_ITEM(list_offsets(&work.tile.y, item));
    MO_BARRIER;
    if (loads)
        MO_EACH_ITEM(load_tile(&work, item));
    MO_BARRIER;
    MO_EACH_ITEM(finish_tile(&work, item));
}
)
