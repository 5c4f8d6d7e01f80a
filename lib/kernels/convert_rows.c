/* The rows are cut into chunks, each of a few rows or of a part of one row. The first codec reads a
 * chunk where it lies, and the last writes it to its place. Between codecs it is dense. */
#include "kernels/convert_rows.h"

#include "base/compiler.h"
#include "base/fpmode.h"
#include "base/units.h"
#include "kernels/dispatch.h"

#include <string.h>

enum { ENCODED_TOGETHER = 1024 }; /* elements */

static bool is_scaling(mo_codec_id_t id) {
    return id.kind == MO_CODEC_QUANTIZE || id.kind == MO_CODEC_DEQUANTIZE;
}

/* Takes `count` elements of each of `height` rows through the chain. */
MO_INLINE void convert_chunk(const mo_row_work_t *work, const mo_converter_t *converter,
                             uint8_t *dst, const uint8_t *src, const int64_t at[MO_OPERANDS],
                             ptrdiff_t count, ptrdiff_t height) {
    const mo_chain_t *chain = &work->chain;
    mo_codec_call_t call;
    call.limits = &chain->limits;
    call.table = chain->table;
    call.list = NULL;
    call.in = src;
    call.in_at = at[MO_SRC];
    call.in_pitch = work->rows.stride[MO_SRC];
    call.ahead.src = converter->ahead.src;
    for (int i = 0;; i++) {
        const mo_codec_id_t id = chain->codecs[i];
        const bool is_last = i == chain->count - 1;
        call.out = is_last ? dst : converter->chunks + (ptrdiff_t)(i % 2) * MO_CHUNK_BYTES;
        call.out_at = is_last ? at[MO_DST] : 0;
        call.out_pitch = is_last ? work->rows.stride[MO_DST] : count;
        call.ahead.dst = is_last ? converter->ahead.dst : 0;
        const bool joins = call.in_pitch == count && call.out_pitch == count && !is_scaling(id);
        call.count = joins ? count * height : count;
        call.rows = joins ? 1 : height;
        if (is_scaling(id)) {
            call.scales = converter->scales + at[MO_SCALE];
            call.zero_points =
                converter->zero_points ? converter->zero_points + at[MO_SCALE] : NULL;
            call.scale_pitch = (ptrdiff_t)work->rows.stride[MO_SCALE];
            call.scale_per_row = work->run.stride[MO_SCALE] == 0;
        }
        converter->kernels->codecs[id.dtype][id.kind](&call);
        if (is_last)
            return;
        call.in = call.out;
        call.in_at = call.ahead.src = 0;
        call.in_pitch = count;
    }
}

/* How many of those that are `left` to take next. The last chunk is left long enough for a codec.
 */
static ptrdiff_t next_share(ptrdiff_t left, ptrdiff_t room) {
    return left <= room ? left : left < room + room / 2 ? room / 2 : room;
}

static MO_NOINLINE void convert_in_chunks(const mo_row_work_t *work,
                                          const mo_converter_t *converter, uint8_t *dst,
                                          const uint8_t *src, const int64_t at[MO_OPERANDS],
                                          ptrdiff_t room) {
    const ptrdiff_t length = (ptrdiff_t)work->run.count, height = (ptrdiff_t)work->rows.count;
    const ptrdiff_t high = length < room ? (int)room / (int)length : 1;
    for (ptrdiff_t y = 0, taken = 0; y < height; y += taken) {
        taken = next_share(height - y, high);
        for (ptrdiff_t x = 0, count = 0; x < length; x += count) {
            int64_t first[MO_OPERANDS];
            for (int k = 0; k < MO_OPERANDS; k++)
                first[k] = at[k] + y * work->rows.stride[k] + x * work->run.stride[k];
            count = next_share(length - x, room);
            convert_chunk(work, converter, dst, src, first, count, taken);
        }
    }
}

/* A run too short for a codec is converted as the start of one that is long enough. */
static MO_NOINLINE void convert_short_run(const mo_row_work_t *work,
                                          const mo_converter_t *converter, uint8_t *dst,
                                          const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    const size_t count = (size_t)work->run.count, src_size = mo_dtype_size(work->conversion.src),
                 dst_size = mo_dtype_size(work->conversion.dst);
    uint8_t in[MO_CODEC_RUN * MO_MAX_ELEMENT_SIZE], out[sizeof in];
    memset(in, 0, MO_CODEC_RUN * src_size);
    memcpy(in, src + (size_t)at[MO_SRC] * src_size, count * src_size);
    convert_chunk(work, converter, out, in, (int64_t[MO_OPERANDS]){[MO_SCALE] = at[MO_SCALE]},
                  MO_CODEC_RUN, 1);
    memcpy(dst + (size_t)at[MO_DST] * dst_size, out, count * dst_size);
}

static void convert_by_reference(const mo_row_work_t *work, const mo_converter_t *converter,
                                 uint8_t *dst, const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    mo_conversion_t conversion = work->conversion;
    conversion.scales = converter->scales;
    conversion.zero_points = converter->zero_points;
    mo_convert_scalar(&conversion, dst, src, at, &work->run);
}

static void code_blocks(const mo_row_work_t *work, const mo_converter_t *converter, uint8_t *dst,
                        const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    const mo_conversion_t *conversion = &work->conversion;
    const bool decodes = mo_dtype_is_block(conversion->src);
    const mo_dtype_t dtype = decodes ? conversion->src : conversion->dst;
    (decodes ? converter->kernels->decode_blocks : converter->kernels->encode_blocks)(
        dtype, dst + mo_byte_of(conversion->dst, at[MO_DST]),
        src + mo_byte_of(conversion->src, at[MO_SRC]),
        (ptrdiff_t)(work->run.count >> mo_traits[dtype].unit_shift));
}

/* An encoder works out the scales of many blocks at once. So short rows that follow on in the
 * source are encoded together, and then copied to their places. */
static MO_NOINLINE void encode_short_rows(const mo_row_work_t *work,
                                          const mo_converter_t *converter, uint8_t *dst,
                                          const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    uint8_t blocks[ENCODED_TOGETHER * 2]; /* no block type takes two bytes for an element */
    const mo_dtype_t dtype = work->conversion.dst;
    const int64_t length = work->run.count, pitch = mo_byte_of(dtype, work->rows.stride[MO_DST]),
                  width = mo_byte_of(dtype, length), high = ENCODED_TOGETHER / (int)length;
    for (int64_t y = 0; y < work->rows.count; y += high) {
        mo_move_t move;
        move.inner = (mo_nest_loop_t){MO_MIN(high, work->rows.count - y), {pitch, width}};
        move.outer = (mo_nest_loop_t){1, {0}};
        move.ahead = (mo_ahead_t){converter->ahead.dst, 0};
        move.width = (ptrdiff_t)width;
        converter->kernels->encode_blocks(
            dtype, blocks, src + mo_byte_of(MO_F32, at[MO_SRC] + y * length),
            (ptrdiff_t)(move.inner.count * length >> mo_traits[dtype].unit_shift));
        converter->kernels->move[MO_MOVE_COPY](dst + mo_byte_of(dtype, at[MO_DST]) + y * pitch,
                                               blocks, &move);
    }
}

/* Does without a codec what a chain of one nibble codec would. */
static void move_nibbles(const mo_row_work_t *work, uint8_t *dst, const uint8_t *src,
                         const int64_t at[MO_OPERANDS]) {
    const mo_nest_loop_t run = work->run;
    const uint8_t *table = work->chain.table;
    int64_t out = at[MO_DST], in = at[MO_SRC], left = run.count;
    if (work->chain.codecs[0].kind == MO_CODEC_UNPACK)
        for (; left > 0; left--, out += run.stride[MO_DST], in += run.stride[MO_SRC])
            dst[out] = table[mo_nibble_load(src, in)];
    else
        for (; left > 0; left--, out += run.stride[MO_DST], in += run.stride[MO_SRC])
            mo_nibble_store(dst, out, src[in] & 0x0F);
}

static MO_NOINLINE void convert_row_by_row(const mo_row_work_t *work,
                                           const mo_converter_t *converter, uint8_t *dst,
                                           const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    const mo_conversion_t *conversion = &work->conversion;
    if (mo_dtype_is_block(conversion->dst) && work->rows.count > 1 &&
        work->run.count < ENCODED_TOGETHER / 2 && work->rows.stride[MO_SRC] == work->run.count) {
        encode_short_rows(work, converter, dst, src, at);
        return;
    }
    for (int64_t y = 0; y < work->rows.count; y++) {
        int64_t first[MO_OPERANDS];
        for (int k = 0; k < MO_OPERANDS; k++)
            first[k] = at[k] + y * work->rows.stride[k];
        if (mo_dtype_is_block(conversion->src) || mo_dtype_is_block(conversion->dst))
            code_blocks(work, converter, dst, src, first);
        else if (mo_chain_only_moves_nibbles(&work->chain))
            move_nibbles(work, dst, src, first);
        else
            convert_by_reference(work, converter, dst, src, first);
    }
}

static bool suits_codecs(const mo_row_work_t *work, const mo_kernels_t *kernels) {
    const mo_chain_t *chain = &work->chain;
    const mo_nest_loop_t *run = &work->run;
    if (!chain->count || !kernels->codecs[chain->codecs[0].dtype][chain->codecs[0].kind])
        return false;
    if (mo_chain_only_moves_nibbles(chain))
        return run->count >= MO_NIBBLE_RUN && run->stride[MO_DST] == 1 && run->stride[MO_SRC] == 1;
    MO_ASSERT(run->stride[MO_DST] == 1 && run->stride[MO_SRC] == 1);
    const mo_conversion_t *conversion = &work->conversion;
    return run->count * work->rows.count >= MO_CODEC_RUN ||
           (work->rows.count == 1 && !mo_dtype_is_packed(conversion->src) &&
            (conversion->unpacked || !mo_dtype_is_packed(conversion->dst)));
}

void mo_convert_rows(const mo_row_work_t *work, const mo_converter_t *converter, uint8_t *dst,
                     const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    const mo_chain_t *chain = &work->chain;
    if (!suits_codecs(work, converter->kernels)) {
        convert_row_by_row(work, converter, dst, src, at);
        return;
    }
    const ptrdiff_t room = MO_CHUNK_BYTES >> __builtin_ctz(chain->widest);
    const int64_t elements = work->run.count * work->rows.count;
    if (elements < MO_CODEC_RUN && !mo_chain_only_moves_nibbles(chain))
        convert_short_run(work, converter, dst, src, at);
    else if (chain->count == 1 || elements <= room)
        convert_chunk(work, converter, dst, src, at, (ptrdiff_t)work->run.count,
                      (ptrdiff_t)work->rows.count);
    else
        convert_in_chunks(work, converter, dst, src, at, room);
}

void mo_convert_at_offsets(const mo_row_work_t *work, mo_converter_t *converter, uint8_t *dst,
                           const uint8_t *src, const int64_t at[MO_OPERANDS],
                           const mo_row_list_t *list) {
    if (suits_codecs(work, converter->kernels) && work->run.count >= MO_CODEC_RUN &&
        work->rows.count == 1 && work->chain.codecs[0].kind < MO_CODEC_UNPACK) {
        converter->kernels->codecs[work->chain.codecs[0].dtype][work->chain.codecs[0].kind](&(
            mo_codec_call_t){dst, src, at[MO_DST], at[MO_SRC], .count = (ptrdiff_t)work->run.count,
                             list->count, .limits = &work->chain.limits, .list = list});
        return;
    }
    for (int i = 0; i < list->count; i++) {
        converter->ahead = mo_ahead_of_row(list, i);
        mo_convert_rows(work, converter, dst + list->offsets[i][MO_DST],
                        src + list->offsets[i][MO_SRC], at);
    }
}

/* Converts each of the 256 codes, by the chain that the table then replaces. */
static MO_NOINLINE void tabulate(mo_row_work_t *work, const mo_kernels_t *kernels) {
    enum { CODES = UINT8_MAX + 1 };
    mo_chain_t *chain = &work->chain;
    const bool packs = chain->codecs[chain->count - 1].kind == MO_CODEC_PACK;
    uint8_t buffers[2][CODES * sizeof(float)];
    for (int code = 0; code < CODES; code++)
        buffers[0][code] = (uint8_t)code;
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    const int count = chain->count - packs;
    for (int i = 0; i < count; i++)
        kernels->codecs[chain->codecs[i].dtype][chain->codecs[i].kind](
            &(mo_codec_call_t){buffers[!(i % 2)], buffers[i % 2], .count = CODES, .rows = 1,
                               .limits = &chain->limits});
    mo_fpmode_leave(&mode);
    *chain =
        (mo_chain_t){1 + packs, {{MO_U8, MO_CODEC_LOOKUP}, {MO_U8, MO_CODEC_PACK}}, .widest = 1};
    memcpy(chain->table, buffers[count % 2], CODES);
}

void mo_row_work_init(mo_row_work_t *work, const mo_conversion_t *conversion, int64_t elements) {
    enum { ENOUGH = 512 };
    work->conversion = *conversion;
    mo_chain_choose(&work->chain, conversion);
    const mo_kernels_t *kernels = mo_kernels();
    if (work->chain.widest > 1 && !conversion->scaling && mo_traits[conversion->src].bits == 8 &&
        mo_dtype_size(conversion->dst) == 1 && elements >= ENOUGH &&
        kernels->codecs[MO_U8][MO_CODEC_LOOKUP])
        tabulate(work, kernels);
}

static uint32_t *spread_rows(uint32_t *out, const uint32_t *scales, mo_nest_loop_t run,
                             mo_nest_loop_t rows) {
    for (int64_t y = 0; y < rows.count; y++, out += run.count) {
        const uint32_t *row = scales + y * rows.stride[MO_SCALE];
        uint32_t one;
        memcpy(&one, row, sizeof one);
        const uint32_t four[] = {one, one, one, one};
        for (int64_t x = 0; x < run.count && !run.stride[MO_SCALE]; x += 4)
            memcpy(out + x, four, sizeof four);
        for (int64_t x = 0; x < run.count && run.stride[MO_SCALE]; x++)
            memcpy(out + x, row + x * run.stride[MO_SCALE], sizeof one);
    }
    return out;
}

/* Returns the end of what it has listed. A loop that stays on the same scales doubles the list. */
static uint32_t *spread(uint32_t *out, const uint32_t *scales, const mo_nest_loop_t *loops,
                        int count) {
    const mo_nest_loop_t *outer = &loops[count - 1];
    if (count == 1 || (count == 2 && outer->stride[MO_SCALE]))
        return spread_rows(out, scales, loops[0], count == 1 ? (mo_nest_loop_t){1, {0}} : *outer);
    if (outer->stride[MO_SCALE]) {
        for (int64_t i = 0; i < outer->count; i++)
            out = spread(out, scales + i * outer->stride[MO_SCALE], loops, count - 1);
        return out;
    }
    ptrdiff_t done = spread(out, scales, loops, count - 1) - out;
    const ptrdiff_t all = done * (ptrdiff_t)outer->count;
    for (; done < all; done *= 2)
        memcpy(out + done, out, (size_t)MO_MIN(done, all - done) * sizeof *out);
    return out + all;
}

void mo_spread_scales(uint32_t *out, const void *scales, const mo_nest_loop_t *loops, int count) {
    spread(out, scales, loops, count);
}
