/* Each instruction set's codecs against the scalar reference, for every pair of types. */
#include "base/units.h"
#include "kernels/convert_rows.h"
#include "kernels/dispatch.h"
#include "support/numbers.h"
#include "support/oracle.h"
#include "support/fixtures.h"
#include "support/random.h"

enum { CODES = 1 << 16 };

static void convert_both_ways(const mo_conversion_t *conversion, uint8_t *got, uint8_t *expected,
                              const uint8_t *src, const int64_t at[MO_OPERANDS], mo_nest_loop_t run,
                              mo_nest_loop_t rows) {
    static uint8_t chunks[2 * MO_CHUNK_BYTES];
    mo_row_work_t work = {.run = run, rows};
    mo_row_work_init(&work, conversion, run.count * rows.count);
    EXPECT(work.chain.count > 0 || conversion->zero_points, "there is no chain");
    mo_convert_rows(&work,
                    &(mo_converter_t){
                        mo_kernels(), chunks, conversion->scales, conversion->zero_points, {0, 0}},
                    got, src, at);
    for (int64_t y = 0; y < rows.count; y++)
        mo_convert_scalar(conversion, expected, src,
                          DIMS(at[0] + y * rows.stride[0], at[1] + y * rows.stride[1],
                               at[2] + y * rows.stride[2]),
                          &run);
}

/* On or beside a tie at any bit: a few high bits, a half, and perhaps one unit more or less. */
static uint64_t near_a_tie(random_t *random, int bits) {
    const int top = random_in(random, 1, bits), kept = random_in(random, 0, top - 1);
    const uint64_t tie = (random_bits(random) >> (63 - kept) | 1 | UINT64_C(1) << kept)
                         << (top - 1 - kept);
    return tie + random_bits(random) % 3 - 1;
}

/* Every 16-bit pattern. In a wider float it is the top, and in a wider integer the ties are all. */
static void list_codes(mo_dtype_t dtype, uint8_t *codes, random_t *random) {
    const int bits = mo_traits[dtype].bits;
    for (uint64_t i = 0; i < CODES; i++) {
        uint64_t code = bits > 16 ? i << (bits - 16) : i >> (16 - bits);
        if (dtype == MO_F64 && i % 4 == 0) /* more of those that the narrower types can hold */
            code = i << 48 >> 63 << 63 | (uint64_t)random_in(random, 1023 - 155, 1023 + 130) << 52 |
                   random_bits(random) % 16 << 48;
        if (bits > 16 && mo_traits[dtype].class_of != MO_CLASS_FLOAT)
            code = i < 4 ? ((i / 2) << (bits - 1)) - i % 2
                         : near_a_tie(random, bits) * (i % 2 ? 1 : UINT64_MAX);
        else if (bits > 16)
            code += one_in(random, 4) ? random_bits(random) % 3 - 1 : near_a_tie(random, bits - 16);
        mo_code_store(dtype, codes, (int64_t)i, code);
    }
    static const double edges[] = {0,        1.0 / 0.0, 0x1p31, 0x1p32, 0x1p63, 0x1p64,
                                   0x1p-127, 0x1p-126,  0.5,    0x1p51, 0x1p52};
    for (int i = 0; (dtype == MO_F32 || dtype == MO_F64) && i < 6 * COUNT(edges); i++) {
        const uint64_t edge = mo_number_encode(
            dtype, mo_number_from_double(i % 2 ? -edges[i / 6] : edges[i / 6]), false);
        mo_code_store(dtype, codes, 1000 + i, edge + (uint64_t)(i / 2 % 3) - 1);
    }
}

TEST_VECTORS(codecs_match_the_reference_on_every_code, ORACLE_REAL_COUNT) {
    const mo_dtype_t src = oracle_types[use_vector_isa(_i)].dtype;
    random_t random = {(uint64_t)_i};
    uint8_t *codes = memset(scratch(0, (size_t)CODES * 8), 0, (size_t)CODES * 8);
    list_codes(src, codes, &random);
    for (int turn = 0; turn < 4 * ORACLE_REAL_COUNT; turn++) {
        const mo_conversion_t conversion = {
            .dst = oracle_types[turn / 4].dtype, src, .saturate = turn % 2};
        const mo_dtype_t dst = conversion.dst;
        /* Narrow codes are repeated: few of them are converted, and many are looked up. */
        const int64_t step = turn & 2 ? 256 : 1, count = CODES / step;
        const size_t size = (size_t)mo_byte_of(dst, count);
        uint8_t *got = memset(scratch(1, size), 0, size),
                *expected = memset(scratch(2, size), 0, size);
        if ((dst == src && !mo_dtype_is_packed(src)) || (step > 1 && mo_traits[src].bits > 8))
            continue;
        uint8_t few[256] = {0};
        for (int64_t i = 0; step > 1 && i < count; i++)
            mo_code_store(src, few, i, mo_code_load(src, codes, i * step));
        convert_both_ways(&conversion, got, expected, step > 1 ? few : codes, DIMS(0, 0, 0),
                          (mo_nest_loop_t){count, {1, 1, 0}}, (mo_nest_loop_t){1, {0}});
        for (int64_t i = 0; i < count; i++)
            EXPECT(mo_code_load(dst, got, i) == mo_code_load(dst, expected, i),
                   "%s %llx to %s, saturate %d: %llx, not %llx", mo_dtype_name(src),
                   (unsigned long long)mo_code_load(src, codes, i * step), mo_dtype_name(dst),
                   turn % 2, (unsigned long long)mo_code_load(dst, got, i),
                   (unsigned long long)mo_code_load(dst, expected, i));
    }
}

/* Guard pages, with the bytes against one of them and so at any alignment, or a little way off. */
static guarded_t draw_side(random_t *random, mo_dtype_t dtype, int operand, int64_t *at,
                           mo_nest_loop_t *run, mo_nest_loop_t *rows, bool is_free, size_t *size) {
    at[operand] = mo_index_in_unit(dtype, random_in(random, 0, 1));
    run->stride[operand] = is_free && one_in(random, 6) ? 2 : 1;
    const bool follows_on = one_in(random, 2) || (!is_free && run->count < MO_CODEC_RUN);
    rows->stride[operand] =
        run->count * run->stride[operand] + (follows_on ? 0 : random_in(random, 1, 3));
    mo_count_bytes(dtype,
                   at[operand] + (run->count - 1) * run->stride[operand] +
                       (rows->count - 1) * rows->stride[operand] + 1,
                   size);
    const size_t skew = one_in(random, 2) ? 0 : (size_t)random_in(random, 1, 63);
    const bool at_end = one_in(random, 2);
    guarded_t side = guarded_create(*size + skew, at_end);
    side.bytes += at_end ? 0 : skew;
    random_bytes(random, side.bytes, *size);
    return side;
}

TEST_VECTORS(codecs_keep_to_their_rows_at_any_address, 1) {
    use_vector_isa(_i);
    random_t random = {31};
    static float scales[4096];
    static int32_t zero_points[4096];
    for (int i = 0; i < COUNT(scales); i++) {
        scales[i] = (float)random_in(&random, 1, 40) / 7;
        zero_points[i] = random_in(&random, 0, 7);
    }
    for (int trial = 0; trial < scaled_down(12) * ORACLE_TYPE_COUNT * ORACLE_TYPE_COUNT; trial++) {
        mo_conversion_t conversion = {
            .dst = oracle_types[trial % ORACLE_TYPE_COUNT].dtype,
            oracle_types[trial / ORACLE_TYPE_COUNT % ORACLE_TYPE_COUNT].dtype,
            .saturate = one_in(&random, 3)};
        const mo_dtype_t dst = conversion.dst, src = conversion.src,
                         quantized = trial % 2 ? dst : src;
        if (one_in(&random, 3) && !model_is_complex(dst) && mo_traits[quantized].bits <= 32 &&
            quantized != MO_BOOL) {
            conversion.scaling = trial % 2 ? MO_SCALING_QUANTIZE : MO_SCALING_DEQUANTIZE;
            conversion.scales = scales;
            conversion.zero_points =
                model_is_integer(quantized) && one_in(&random, 2) ? zero_points : NULL;
        }
        if ((model_is_complex(src) && !model_is_complex(dst)) ||
            (dst == src && !conversion.scaling && !mo_dtype_is_packed(src)))
            continue;
        static const int longest[] = {20, 70, 140, 1200};
        mo_nest_loop_t run = {one_in(&random, 4)
                                  ? random_in(&random, 62, 67)
                                  : random_in(&random, 1, longest[random_in(&random, 0, 3)]),
                              {0, 0, random_in(&random, 0, 1)}};
        run.count += conversion.scaling && run.count < MO_SCALED_RUN ? MO_SCALED_RUN : 0;
        /* Only a conversion that is all in one nibble codec takes any strides. */
        const bool is_free =
            !conversion.scaling && mo_dtype_is_packed(src) && mo_traits[dst].bits == 8;
        mo_nest_loop_t rows = {random_in(&random, 1, run.count > 140 ? 2 : 9),
                               {0, 0, random_in(&random, 0, 3)}};
        int64_t at[MO_OPERANDS] = {0};
        size_t size = 0, src_size = 0;
        const guarded_t to = draw_side(&random, dst, MO_DST, at, &run, &rows, is_free, &size),
                        from = draw_side(&random, src, MO_SRC, at, &run, &rows, is_free, &src_size);
        uint8_t *expected = memcpy(scratch(0, size), to.bytes, size);
        convert_both_ways(&conversion, to.bytes, expected, from.bytes, at, run, rows);
        EXPECT(same_bytes(to.bytes, expected, size), "%s to %s, scaling %d, %d rows of %d",
               mo_dtype_name(src), mo_dtype_name(dst), conversion.scaling, (int)rows.count,
               (int)run.count);
        guarded_release(to);
        guarded_release(from);
    }
}
