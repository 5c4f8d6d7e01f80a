/* Loading and storing elements and their scales in a device's memory. See base/portable.h. */
/* clang-format off */
MO_PORTABLE(
typedef struct {
    mo_launch_header_t header;
    tile_t tile;
    MO_GLOBAL uint8_t *dst;
    MO_GLOBAL const uint8_t *src;
    MO_GLOBAL uint32_t *scale_table;
    int32_t dst_skew, src_skew; /* These are 1 where a nest starts on a high nibble. */
    MO_LOCAL MO_CELL *cells;
} work_t;

MO_FUNCTION uint64_t load_code(const work_t *work, int64_t at) {
    switch (work->header.src.bits) {
    case 4: return work->src[(at + work->src_skew) >> 1] >> ((at + work->src_skew) & 1) * 4 & 15;
    case 8: return work->src[at];
    case 16: return ((MO_GLOBAL const uint16_t *)work->src)[at];
    case 32: return ((MO_GLOBAL const uint32_t *)work->src)[at];
    default: return ((MO_GLOBAL const uint64_t *)work->src)[at];
    }
}

MO_FUNCTION MO_GLOBAL uint32_t *table_array(const work_t *work, uint32_t array) {
    return work->scale_table + MO_FIRST_ARRAY_WORD + array * work->header.group_count +
           work->tile.nest->scale_at;
}

MO_FUNCTION uint32_t scale_at(const work_t *work, int32_t at) {
    return work->header.group_count ? table_array(work, MO_SCALES_ARRAY)[at] : work->header.scale;
}

MO_FUNCTION int32_t zero_point_at(const work_t *work, int32_t at) {
    const bool listed = work->header.group_count && (work->header.flags & MO_HAS_ZERO_POINTS);
    return listed ? (int32_t)table_array(work, MO_ZERO_POINTS_ARRAY)[at] : work->header.zero_point;
}

MO_FUNCTION bool is_scaled(const work_t *work) {
    return work->header.flags & (MO_QUANTIZES | MO_DEQUANTIZES);
}

MO_FUNCTION bool stores_pairs(const work_t *work) {
    return work->header.dst.bits == 4 && work->tile.nest->halves == MO_WHOLE_BYTES;
}

/* If the nest stores whole bytes of 4-bit elements, `code` holds two elements. */
MO_FUNCTION void store_code(const work_t *work, int bits, int64_t at, uint64_t code) {
    const int halves = work->tile.nest->halves;
    MO_GLOBAL uint8_t *byte = work->dst + ((at + work->dst_skew) >> 1);
    switch (bits) {
    case 4:
        if (halves == MO_WHOLE_BYTES)
            *byte = (uint8_t)code;
        else if (((at + work->dst_skew) & 1) == (halves == MO_HIGH_HALVES))
            *byte = (uint8_t)(halves == MO_HIGH_HALVES ? (*byte & 0x0FU) | code << 4
                                                       : (*byte & 0xF0U) | code);
        break;
    case 8: work->dst[at] = (uint8_t)code; break;
    case 16: ((MO_GLOBAL uint16_t *)work->dst)[at] = (uint16_t)code; break;
    case 32: ((MO_GLOBAL uint32_t *)work->dst)[at] = (uint32_t)code; break;
    default: ((MO_GLOBAL uint64_t *)work->dst)[at] = code; break;
    }
}
)
