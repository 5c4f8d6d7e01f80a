/* Drawing a loop nest for the kernel. */
#include "launch/batch.h"

#include "base/units.h"

/* What differs between moves and fills. */
typedef struct {
    const mo_drawing_t *drawing;
    int op;
    mo_dtype_t types[2];
    uint64_t dst_bytes; /* where a fill starts, which need not be a whole element from the start */
    uint64_t value;     /* what a fill stores */
    int64_t skipped;    /* the first elements of each of a fill's runs, which it leaves alone */
    bool splits_bytes;  /* the nest's 4-bit elements may share bytes with others */
} sketch_t;

/* A nest with only even strides stays on the half of the bytes that it starts on. */
static unsigned halves_of(const mo_nest_t *nest) {
    int64_t strides = nest->zeros != 0;
    for (int i = 0; i < nest->count; i++)
        strides |= nest->loops[i].count > 1 ? nest->loops[i].stride[MO_DST] : 0;
    if (strides & 1)
        return 1U << MO_LOW_HALVES | 1U << MO_HIGH_HALVES;
    return 1U << (nest->at[MO_DST] & 1 ? MO_HIGH_HALVES : MO_LOW_HALVES);
}

/* A block's elements are f32 while the kernel has them. */
static int bits_of(mo_dtype_t dtype) {
    return mo_traits[mo_dtype_is_block(dtype) ? MO_F32 : dtype].bits;
}

static uint64_t nibbles_before(mo_dtype_t dtype, int64_t at) {
    return (uint64_t)(mo_dtype_is_packed(dtype) ? at : 2 * mo_byte_of(dtype, at));
}

/* A destination's vector is one access, and a source's may be two. */
static int64_t longest_vector(const sketch_t *sketch, int operand, uint64_t nibbles) {
    enum { MOST_ELEMENTS = 32, MOST_DECODED = 8 };
    const mo_dtype_t dtype = sketch->types[operand];
    if (mo_dtype_is_block(dtype))
        return operand == MO_DST ? mo_unit_elements(dtype) : MOST_DECODED;
    const uint64_t start = (nibbles + UINT64_C(2) * sketch->drawing->misalignment[operand]) %
                           (UINT64_C(2) * MO_VECTOR_BYTES);
    const int64_t bits = start ? 4 * (int64_t)(start & -start)
                               : INT64_C(8) * MO_VECTOR_BYTES * (operand == MO_SRC ? 2 : 1);
    return MO_MIN(bits / bits_of(dtype), MOST_ELEMENTS);
}

static bool add_loop(mo_drawn_t *drawn, const mo_nest_loop_t *loop) {
    if (drawn->nest.loop_count == MO_MOST_DRAWN_LOOPS)
        return false;
    mo_launch_loop_t *added = &drawn->loops[drawn->nest.loop_count++];
    *added = (mo_launch_loop_t){.count = (uint32_t)loop->count};
    for (int k = 0; k < MO_OPERANDS; k++)
        added->stride[k] = (int32_t)loop->stride[k];
    return true;
}

/* A gather's rows go where the destination's order has them, and a scatter's go last. */
static bool add_loops(mo_drawn_t *drawn, const mo_nest_t *nest, const mo_row_loop_t *rows) {
    int indexed = -1;
    bool fit = true;
    for (int i = 0; i <= nest->count; i++) {
        if (rows && indexed < 0 &&
            (i == nest->count ||
             (rows->indexed == MO_SRC &&
              mo_abs(nest->loops[i].stride[MO_DST]) > mo_abs(rows->loop.stride[MO_DST])))) {
            indexed = drawn->nest.loop_count;
            fit &= add_loop(drawn, &rows->loop);
        }
        if (i < nest->count && (nest->loops[i].count > 1 || (i == 0 && nest->zeros)))
            fit &= add_loop(drawn, &nest->loops[i]);
    }
    drawn->nest.indexed_loop = (uint8_t)(rows ? indexed : drawn->nest.loop_count);
    return fit;
}

static MO_NOINLINE mo_status_t draw_near(const sketch_t *sketch, const mo_nest_t *nest) {
    const mo_drawing_t *drawing = sketch->drawing;
    const mo_dtype_t dst = sketch->types[MO_DST], src = sketch->types[MO_SRC];
    const uint64_t dst_at = 2 * sketch->dst_bytes + nibbles_before(dst, nest->at[MO_DST]),
                   src_at = nibbles_before(src, nest->at[MO_SRC]);
    mo_drawn_t drawn = {.halves = sketch->splits_bytes ? halves_of(nest) : 0,
                        .nest = {(uint8_t)sketch->op, .dst_bits = (uint8_t)bits_of(dst),
                                 (uint8_t)nest->zeros, .skipped = (uint16_t)sketch->skipped,
                                 .scale_at = (int32_t)nest->at[MO_SCALE]}};
    mo_split_words(drawn.nest.dst_at, dst_at);
    mo_split_words(drawn.nest.src_at, sketch->op == MO_OP_FILL ? sketch->value : src_at);
    mo_form_limits_t limits = {{bits_of(dst), bits_of(src)},
                               sketch->splits_bytes ? 1 : (int)mo_unit_elements(dst),
                               {sketch->splits_bytes ? 1 : longest_vector(sketch, MO_DST, dst_at),
                                longest_vector(sketch, MO_SRC, src_at)},
                               drawing->rows};
    bool fits = add_loops(&drawn, nest, drawing->rows);
    int64_t elements = 1;
    for (int i = 0; i < drawn.nest.loop_count; i++)
        elements *= drawn.loops[i].count + (i ? 0 : nest->zeros);
    drawn.is_fitted = sketch->op <= MO_OP_FILL && drawn.nest.loop_count <= MO_MOST_FITTED_LOOPS &&
                      elements >= MO_MAX(drawing->least_fitted, MO_LEAST_FITTED_ELEMENTS);
    for (int k = MO_DST; k <= MO_SRC; k++)
        fits &= !mo_dtype_is_block(sketch->types[k]) ||
                !mo_index_in_unit(sketch->types[k], nest->at[k]);
    if (!fits || !mo_choose_form(&drawn, &limits))
        return MO_FAIL(MO_UNSUPPORTED, "the kernel's tiles do not suit the layouts");
    drawn.size =
        mo_align_up(offsetof(mo_drawn_t, loops) + drawn.nest.loop_count * sizeof drawn.loops[0],
                    sizeof(uint64_t));
    return drawing->visit(&drawn, drawing->context);
}

/* The loop to halve so that the offsets and the counts fit, or -1. */
static int find_far_loop(const mo_nest_t *nest, const mo_row_loop_t *rows) {
    int farthest = -1;
    uint64_t total = 0, most = 0, volume = rows ? (uint64_t)rows->loop.count : 1;
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t *loop = &nest->loops[i];
        const uint64_t stride =
            MO_MAX(mo_magnitude(loop->stride[MO_DST]), mo_magnitude(loop->stride[MO_SRC]));
        const uint64_t reach = (uint64_t)(loop->count - 1) * MO_MAX(stride, 1);
        total += MO_MIN(reach, (uint64_t)MO_MAX_REACH);
        volume = MO_MIN(volume * MO_MIN((uint64_t)loop->count, MO_MAX_REACH), MO_MAX_REACH);
        if (reach > most && (i || !nest->zeros)) {
            most = reach;
            farthest = i;
        }
    }
    return total >= MO_MAX_REACH || volume == MO_MAX_REACH ? farthest : -1;
}

/* A multiple of this many turns keeps vectors, blocks and pairs of nibbles whole. */
enum { GRAIN = 32 };

/* A long run that ends within a vector would have no vectors at all, so its last few elements are
 * cut off. The steps on the scale table use no vectors, and must cover the table in one nest. */
static bool ends_within_a_vector(const sketch_t *sketch, const mo_nest_t *nest) {
    const mo_nest_loop_t *run = &nest->loops[0];
    return sketch->op <= MO_OP_FILL && nest->count && !nest->zeros && run->stride[MO_DST] == 1 &&
           run->count > MO_LEAST_FITTED_ELEMENTS && run->count % GRAIN;
}

/* About half of a loop, on as round a number as its length allows. */
static int64_t first_half(int64_t count) {
    if (count >= INT64_C(2) * GRAIN)
        return count / 2 / GRAIN * GRAIN;
    return count < 4 ? 1 : count / 4 * 2;
}

static mo_status_t draw(const sketch_t *sketch, mo_nest_t *nest) {
    const int far = find_far_loop(nest, sketch->drawing->rows), cut = MO_MAX(far, 0);
    if (far < 0 && !ends_within_a_vector(sketch, nest))
        return draw_near(sketch, nest);
    if (sketch->op == MO_OP_QUANTIZE && !nest->loops[cut].stride[MO_SCALE])
        return MO_FAIL(MO_UNSUPPORTED, "a group does not fit the kernel's tiles");
    const int64_t count = nest->loops[cut].count,
                  first = far < 0 ? count - count % GRAIN : first_half(count);
    mo_nest_narrow(nest, cut, 0, first);
    MO_TRY(draw(sketch, nest));
    mo_nest_narrow(nest, cut, first, count - first);
    MO_TRY(draw(sketch, nest));
    mo_nest_narrow(nest, cut, -first, count);
    return MO_OK;
}

mo_status_t mo_draw_nest(const mo_drawing_t *drawing, mo_nest_t *nest) {
    const mo_dtype_t dst = drawing->types[MO_DST];
    return draw(&(sketch_t){drawing,
                            drawing->op,
                            {dst, drawing->types[MO_SRC]},
                            .splits_bytes =
                                mo_dtype_is_packed(dst) && !mo_nest_has_whole_bytes(nest, MO_DST)},
                nest);
}

/* A block's tail ends where a vector would, but seldom starts so. Returns the bytes by which its
 * runs should be drawn longer at the front, so that they are whole vectors. */
static int64_t bytes_to_skip(const mo_drawing_t *drawing, const mo_nest_t *bytes) {
    enum { LONGEST_RUN = 256 };
    const int64_t width = bytes->loops[0].count,
                  start = drawing->misalignment[MO_DST] + bytes->at[MO_DST];
    int64_t alignment_bits = (start + width) | MO_VECTOR_BYTES;
    for (int i = 1; i < bytes->count; i++)
        alignment_bits |= bytes->loops[i].stride[MO_DST];
    const int64_t skipped = start % (alignment_bits & -alignment_bits);
    return width <= LONGEST_RUN && skipped <= bytes->at[MO_DST] ? skipped : 0;
}

/* The pattern is stored in the widest words that the fill is aligned to. Where it has several words
 * that differ, each is a nest of its own. */
mo_status_t mo_draw_fill(const mo_fill_nest_t *fill, void *context) {
    const mo_drawing_t *drawing = context;
    const mo_nest_t *bytes = &fill->bytes;
    const bool is_half = fill->mask != 0xFF;
    const int64_t width = bytes->loops[0].count;
    int64_t alignment_bits = (drawing->misalignment[MO_DST] + bytes->at[MO_DST]) | width | 8;
    for (int i = 1; i < bytes->count; i++)
        alignment_bits |= bytes->loops[i].stride[MO_DST];
    const int64_t word = alignment_bits & -alignment_bits;
    const mo_dtype_t dtype = is_half     ? MO_U4
                             : word == 1 ? MO_U8
                             : word == 2 ? MO_U16
                             : word == 4 ? MO_U32
                                         : MO_U64;
    int64_t period = word;
    while (period < MO_MIN(width, MO_PATTERN_SIZE) &&
           memcmp(fill->pattern, fill->pattern + period, (size_t)(MO_PATTERN_SIZE - period)) != 0)
        period *= 2;
    mo_nest_t nest;
    mo_nest_copy(&nest, bytes);
    nest.at[MO_DST] = fill->mask == 0xF0;
    for (int i = 1; i < nest.count; i++)
        nest.loops[i].stride[MO_DST] = nest.loops[i].stride[MO_DST] / word * (is_half ? 2 : 1);
    const int64_t skipped =
        period == word && width > word && !is_half ? bytes_to_skip(drawing, bytes) : 0;
    for (int64_t first = 0; first < MO_MIN(period, width); first += word) {
        sketch_t sketch = {drawing,
                           MO_OP_FILL,
                           {dtype, dtype},
                           (uint64_t)(bytes->at[MO_DST] + first - skipped),
                           .skipped = skipped / word,
                           is_half};
        memcpy(&sketch.value, fill->pattern + first, (size_t)word);
        sketch.value &= is_half ? 0x0F : UINT64_MAX;
        nest.loops[0] =
            (mo_nest_loop_t){mo_ceil_div(skipped + width - first, period), {period / word}};
        MO_TRY(draw(&sketch, &nest));
    }
    return MO_OK;
}
