/* ggml's block types of 32 elements on a device, with the bits of kernels/blocks_scalar.c. Blocks
 * are aligned to 2 bytes, except those of mxfp4. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
MO_FUNCTION float load_half(MO_GLOBAL const uint8_t *at) {
    const mo_traits_t f16 = MO_F16_TRAITS;
    return mo_float_of(float_to_f32(&f16, (uint32_t)load_code(at, 16, 0)));
}

MO_FUNCTION void store_half(MO_GLOBAL uint8_t *at, float value) {
    const mo_traits_t f16 = MO_F16_TRAITS;
    store_code(at, 16, 0, f32_to_float(&f16, mo_bits_of(value), false));
}

MO_FUNCTION uint32_t halved_e8m0(uint32_t code) {
    return code < 2 ? 0x200000U << code : (code - 1) << F32_MANTISSA;
}

/* Gives the f32 of the source's element `at` + `next`, which lies in the same half of a block as
 * `at`. The compiler then finds the block and its scale only once for a vector. */
MO_FUNCTION uint32_t decode_element(const work_t *work, int64_t at, uint32_t next) {
    const mo_launch_block_t format = MO_TYPES(work).src_block;
    MO_GLOBAL const uint8_t *block = work->src + (at >> 5) * format.bytes;
    const uint32_t first = (uint32_t)at % BLOCK, byte = format.code_bits == 8 ? first : first % 16;
    const uint32_t codes = (uint32_t)load_code(block + format.codes_at + byte, 8, next);
    uint32_t code = codes >> first / 16 * 4 & 15;
    if (format.fifth_bits_at)
        code |= ((uint32_t)load_code(block + format.fifth_bits_at, 16, first / 16) >> byte >> next & 1) << 4;
    const uint64_t values = code & 8 ? MO_TYPES(work).block_values[1] : MO_TYPES(work).block_values[0];
    const int32_t number = format.has_values       ? (signed char)(values >> code % 8 * 8)
                           : format.code_bits == 8 ? (signed char)codes
                                                   : (int32_t)code - format.zero;
    if (format.is_mx)
        return multiply(mo_bits_of((float)number), halved_e8m0((uint32_t)load_code(block, 8, 0)));
    const float product = (float)number * load_half(block);
    const uint32_t bits =
        mo_bits_of(format.minimum_at ? product + load_half(block + format.minimum_at) : product);
    return is_nan(bits) ? (uint32_t)F32_NAN : bits;
}

/* One work item encodes a block, from cells that hold these values. */
MO_FUNCTION uint32_t value_to_encode(uint32_t bits) {
    return is_nan(bits) ? 0 : bits - ((bits & F32_MAGNITUDE) == F32_INFINITY);
}

/* See MO_LOG2_OF_E for how the logarithm is rounded. */
MO_FUNCTION uint32_t mxfp4_scale(float peak) {
    const mo_number_t number = decode_f32(mo_bits_of(peak));
    if (!number.magnitude)
        return 0;
    const int length = 64 - MO_LEADING_ZEROS(number.magnitude), power = number.exponent + length;
    const float fraction = (float)(int32_t)number.magnitude * mo_float_of(power_of_two(-length));
    const float rest = (1 - fraction) * 1.442695F, logarithm = (float)power - rest;
    return (uint32_t)(power - (logarithm != (float)power) + 125) & 255;
}

/* Stores the block's scale and any minimum. Of equal values the first one counts. */
MO_FUNCTION encoding_t start_block(const work_t *work, MO_GLOBAL uint8_t *block, uint32_t first_cell) {
    const mo_launch_block_t format = MO_TYPES(work).dst_block;
    float lowest = mo_float_of(F32_LARGEST), highest = -lowest, peak = 0;
    MO_UNROLL_FORM
    for (uint32_t i = 0; i < BLOCK; i++) {
        const float value = mo_float_of(*cell_at(work, first_cell ^ cell_of(work, i)));
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
        peak = MO_ABS(value) > MO_ABS(peak) ? value : peak;
    }
    encoding_t encoding = {first_cell, format.minimum_at ? lowest : 0, 0};
    if (format.is_mx) {
        store_code(block, 8, 0, mxfp4_scale(peak));
        encoding.factor = mo_float_of(halved_e8m0(mxfp4_scale(peak)));
        return encoding;
    }
    const float width = highest - lowest;
    const float scale = format.code_bits == 8 ? MO_ABS(peak) / 127
                        : format.minimum_at   ? width / (float)((1 << format.code_bits) - 1)
                                              : peak / -(float)format.zero;
    const float inverse = scale != 0 ? 1 / scale : 0;
    store_half(block, scale);
    if (format.minimum_at)
        store_half(block + format.minimum_at, lowest);
    encoding.factor = mo_bits_of(MO_ABS(inverse)) == F32_INFINITY ? 0 : inverse;
    return encoding;
}

MO_FUNCTION uint32_t encode_element(const work_t *work, encoding_t encoding, uint32_t index) {
    const mo_launch_block_t format = MO_TYPES(work).dst_block;
    const float value = mo_float_of(*cell_at(work, encoding.first_cell ^ cell_of(work, index)));
    if (format.is_mx) {
        /* These are the midpoints between the doubled values of f4_e2m1. */
        const float size = MO_ABS(value) / encoding.factor;
        const int code = (size > 0.5F) + (size > 1.5F) + (size > 2.5F) + (size > 3.5F) +
                         (size > 5) + (size > 7) + (size > 10);
        return (uint32_t)(code && value < 0 ? code + 8 : code);
    }
    const float offset = value - encoding.base;
    const float steps = encoding.factor == 0 ? 0 : offset * encoding.factor;
    /* Adding the f32 below a half and truncating rounds ties away from zero. */
    const float raised = steps + (format.code_bits == 8 ? (steps < 0 ? -0.49999997F : 0.49999997F)
                                                        : (float)format.zero + 0.5F);
    const int top = (1 << format.code_bits) - 1;
    return (uint32_t)(MO_MIN((int)raised, top) & top);
}

MO_FUNCTION void store_two_bytes(MO_GLOBAL uint8_t *at, bool is_aligned, uint32_t low, uint32_t high) {
    store_code(at, is_aligned ? 16 : 8, 0, low | high << 8);
    if (!is_aligned)
        store_code(at, 8, 1, high);
}

MO_FUNCTION void encode_block(const work_t *work, int64_t at, uint32_t first_cell) {
    const mo_launch_block_t format = MO_TYPES(work).dst_block;
    MO_GLOBAL uint8_t *block = work->dst + (at >> 5) * format.bytes, *bytes = block + format.codes_at;
    const encoding_t encoding = start_block(work, block, first_cell);
    uint32_t fifth_bits = 0;
    MO_UNROLL_FORM
    for (uint32_t i = 0; i < BLOCK / 2; i += 2) {
        uint32_t codes[4];
        MO_UNROLL
        for (uint32_t k = 0; k < 4; k++) {
            const uint32_t index = i + k % 2 + k / 2 * BLOCK / 2;
            codes[k] = encode_element(work, encoding, index);
            fifth_bits |= (codes[k] >> 4 & 1) << index;
        }
        if (format.code_bits == 8) {
            store_two_bytes(bytes + i, true, codes[0], codes[1]);
            store_two_bytes(bytes + i + BLOCK / 2, true, codes[2], codes[3]);
        } else {
            store_two_bytes(bytes + i, !format.is_mx, (codes[0] & 15) | (codes[2] & 15) << 4,
                            (codes[1] & 15) | (codes[3] & 15) << 4);
        }
    }
    for (int i = 0; i < 2 && format.fifth_bits_at; i++)
        store_code(block + format.fifth_bits_at, 16, i, fifth_bits >> 16 * i);
}
)
