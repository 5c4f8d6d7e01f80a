/* The scales of a tile's groups, and the steps that work on the scale table. They are those of
 * quant/sequence.c. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION void clear_extremes(const work_t *work, uint32_t item) {
    MO_DO_NOT_UNROLL
    for (uint32_t group = item; group < MO_FORM(work).groups; group += MO_ITEMS)
        work->scales[slot_of_group(group)] = work->zero_points[slot_of_group(group)] = 0;
}

MO_FUNCTION void raise_extreme(MO_GLOBAL uint8_t *extremes, int64_t at, uint32_t magnitude) {
    MO_ATOMIC_MAX((MO_GLOBAL uint32_t *)extremes + at, magnitude);
}

/* Loads or computes a group's scale and zero point, which replace its extremes in local memory. A
 * computed scale is used as it is stored, after rounding. */
MO_FUNCTION void settle_group(const work_t *work, uint32_t slot, int64_t at) {
    const mo_launch_types_t own = MO_TYPES(work), *types = &own;
    const mo_rule_t *rule = &types->rule;
    MO_GLOBAL uint8_t *scales = work->buffers[MO_SCALE_BUFFER],
                      *zero_points = work->buffers[MO_ZERO_POINT_BUFFER];
    const int64_t scale_at = at + work->arguments->header.first_scale,
                  zero_point_at = at + work->arguments->header.first_zero_point;
    const bool computes = MO_FORM(work).op == MO_OP_QUANTIZE,
               computes_zero_point = computes && rule->kind == MO_SCALES_MINMAX;
    const uint32_t low = computes && rule->by_sign ? work->zero_points[slot] : 0,
                   tensor_scale = has_flag(work, MO_HAS_TENSOR_SCALE)
                                      ? (uint32_t)load_code(work->buffers[MO_TENSOR_SCALE_BUFFER], 32, 0)
                                      : (uint32_t)F32_ONE;
    int32_t zero_point = has_flag(work, MO_HAS_ZERO_POINTS) && !computes_zero_point
                             ? (int32_t)load_integer(zero_points, types->zero_point, zero_point_at)
                             : 0;
    uint64_t code = 0;
    if (computes) {
        code = compute_scale(rule, work->scales[slot], low, absmax_steps(rule, zero_point), tensor_scale);
        if (types->scale.mantissa_bits != F32_MANTISSA)
            code = from_f32(&types->scale, (uint32_t)code, 0, true);
        store_code(scales, types->scale.bits, scale_at, code);
    } else {
        code = load_code(scales, types->scale.bits, scale_at);
    }
    uint32_t scale = to_f32(&types->scale, code, 0);
    if (has_flag(work, MO_HAS_TENSOR_SCALE))
        scale = apply_tensor_scale(scale, tensor_scale);
    if (computes_zero_point) {
        zero_point = compute_zero_point(rule, low, scale);
        store_code(zero_points, types->zero_point.bits, zero_point_at, (uint64_t)(int64_t)zero_point);
    }
    work->scales[slot] = scale;
    work->zero_points[slot] = (uint32_t)zero_point;
}

MO_FUNCTION void settle_groups(const work_t *work, uint32_t item) {
    MO_DO_NOT_UNROLL
    for (uint32_t group = item; group < MO_FORM(work).groups; group += MO_ITEMS) {
        const spot_t spot = locate(work, SCALE, group, 0);
        const uint32_t slot = slot_of_group(group);
        if (!spot.exists)
            continue;
        if (MO_FORM(work).op != MO_OP_MEASURE) {
            settle_group(work, slot, spot.at[SCALE]);
            continue;
        }
        raise_extreme(work->buffers[MO_SCALE_BUFFER], spot.at[SCALE], work->scales[slot]);
        if (MO_TYPES(work).rule.by_sign)
            raise_extreme(work->buffers[MO_ZERO_POINT_BUFFER], spot.at[SCALE], work->zero_points[slot]);
    }
}

MO_FUNCTION void apply_rule_to_table(const work_t *work, uint32_t item) {
    const mo_rule_t own = MO_TYPES(work).rule, *rule = &own;
    const uint32_t op = MO_FORM(work).op, count = work->arguments->header.table_groups;
    MO_GLOBAL uint32_t *table = (MO_GLOBAL uint32_t *)work->buffers[MO_SCALE_BUFFER],
                       *scales = table + MO_FIRST_ARRAY_WORD + MO_SCALES_ARRAY * count,
                       *zero_points = table + MO_FIRST_ARRAY_WORD + MO_ZERO_POINTS_ARRAY * count;
    MO_GLOBAL const uint32_t *high = table + MO_FIRST_ARRAY_WORD + MO_HIGH_ARRAY * count,
                             *low = table + MO_FIRST_ARRAY_WORD + MO_LOW_ARRAY * count;
    const uint32_t tensor_scale = has_flag(work, MO_HAS_TENSOR_SCALE) ? *table : (uint32_t)F32_ONE,
                   first = (uint32_t)work->origin[DST],
                   end = MO_MIN(first + MO_FORM(work).elements[DST], count);
    MO_DO_NOT_UNROLL
    for (uint32_t i = first + item; i < end; i += MO_ITEMS)
        if (op == MO_OP_TENSOR_SCALE) {
            *table = compute_tensor_scale(rule, high[i]);
        } else if (op == MO_OP_SCALES) {
            const int32_t zero_point = has_flag(work, MO_HAS_ZERO_POINTS) ? (int32_t)zero_points[i] : 0;
            scales[i] = compute_scale(rule, high[i], rule->by_sign ? low[i] : 0,
                                      absmax_steps(rule, zero_point), tensor_scale);
        } else {
            scales[i] = apply_tensor_scale(scales[i], tensor_scale);
            if (rule->kind == MO_SCALES_MINMAX)
                zero_points[i] = (uint32_t)compute_zero_point(rule, low[i], scales[i]);
        }
}
)
