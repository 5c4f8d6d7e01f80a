/* The rows are cut into chunks, each of a few rows or of a part of one row. A chunk goes through
 * all of the codecs before the next chunk starts, and is dense between codecs. It is gathered
 * before the first codec and scattered after the last, unless the codec can reach the elements
 * where they lie. */
#include "kernels/convert_rows.h"

#include "base/compiler.h"
#include "base/units.h"

#include <string.h>

/* Where a chunk lies in the source, the destination or a buffer. Offsets are in elements. */
typedef struct {
    mo_dtype_t dtype;
    uint8_t *base;
    int64_t at, stride, pitch;
} operand_t;

typedef struct {
    const mo_convert_work_t *work;
    ptrdiff_t count, rows;
    operand_t operands[2]; /* indexed by MO_DST and MO_SRC */
    int64_t scale_at;
    bool scales_are_spread; /* The chunk before had the same scales, and has spread them. */
} chunk_t;

static bool is_one_run(const operand_t *operand, ptrdiff_t count, ptrdiff_t rows) {
    return rows == 1 || operand->pitch == count;
}

static bool has_whole_units(const operand_t *operand, ptrdiff_t count, ptrdiff_t rows) {
    return !mo_index_in_unit(operand->dtype, operand->at | count | (rows > 1 ? operand->pitch : 0));
}

/* Whether a codec can take the rows where they lie, as they are or, if `joined`, as one. */
static bool suits_codec(const operand_t *operand, ptrdiff_t count, ptrdiff_t rows, bool joined) {
    if (joined && is_one_run(operand, count, rows)) {
        count *= rows;
        rows = 1;
    }
    return operand->stride == 1 && count >= MO_CODEC_RUN;
}

static operand_t dense_operand(mo_dtype_t dtype, uint8_t *buffer, ptrdiff_t count) {
    return (operand_t){dtype, buffer, 0, 1, count};
}

static void copy_nibbles(const chunk_t *chunk, operand_t to, operand_t from) {
    for (ptrdiff_t row = 0; row < chunk->rows; row++) {
        int64_t out = to.at + row * to.pitch, in = from.at + row * from.pitch;
        for (ptrdiff_t i = 0; i < chunk->count; i++, out += to.stride, in += from.stride)
            mo_nibble_store(to.base, out, mo_nibble_load(from.base, in));
    }
}

static void copy_elements(const chunk_t *chunk, operand_t to, operand_t from) {
    const mo_dtype_t dtype = to.dtype;
    const bool runs = to.stride == 1 && from.stride == 1 &&
                      has_whole_units(&to, chunk->count, chunk->rows) &&
                      has_whole_units(&from, chunk->count, chunk->rows);
    if (!runs && mo_dtype_is_packed(dtype)) {
        copy_nibbles(chunk, to, from);
        return;
    }
    const mo_nest_loop_t rows = {chunk->rows,
                                 {mo_byte_of(dtype, to.pitch), mo_byte_of(dtype, from.pitch)}};
    const mo_nest_loop_t elements = {
        chunk->count, {mo_byte_of(dtype, to.stride), mo_byte_of(dtype, from.stride)}};
    mo_move_t move;
    move.width = (ptrdiff_t)mo_byte_of(dtype, runs ? chunk->count : 1);
    move.inner = runs ? rows : elements;
    move.outer = runs ? (mo_nest_loop_t){1, {0}} : rows;
    move.ahead = chunk->work->ahead;
    *(to.base == chunk->operands[MO_DST].base ? &move.ahead.src : &move.ahead.dst) = 0;
    chunk->work->kernels->move[MO_MOVE_COPY](to.base + mo_byte_of(dtype, to.at),
                                             from.base + mo_byte_of(dtype, from.at), &move);
}

static void repeat_along_rows(const chunk_t *chunk, uint8_t *buffer, const uint32_t *first,
                              int64_t pitch) {
    const ptrdiff_t count = chunk->count, rows = chunk->rows;
    for (ptrdiff_t row = 0; row < rows; row++, buffer += 4 * count) {
        uint32_t one;
        memcpy(&one, first + row * pitch, sizeof one);
        const uint32_t four[] = {one, one, one, one};
        for (ptrdiff_t i = 0; i < count - 4; i += 4)
            memcpy(buffer + 4 * i, four, sizeof four);
        memcpy(buffer + 4 * (count - 4), four, sizeof four);
    }
}

/* Spreads scales or zero points into `buffer`, one for each element of the chunk. A short chunk
 * gets harmless values past its end. */
static mo_scale_rows_t spread_scales(const chunk_t *chunk, const void *table, uint8_t *buffer) {
    if (!table || chunk->scales_are_spread)
        return (mo_scale_rows_t){table ? buffer : NULL, chunk->count};
    const operand_t from = {MO_U32, (uint8_t *)table, chunk->scale_at,
                            chunk->work->run.stride[MO_SCALE], chunk->work->rows.stride[MO_SCALE]};
    for (ptrdiff_t i = chunk->count * chunk->rows; i < MO_CODEC_RUN; i++)
        memcpy(buffer + 4 * i, table, 4);
    if (from.stride == 0 && chunk->count >= 4)
        repeat_along_rows(chunk, buffer, (const uint32_t *)table + from.at, from.pitch);
    else
        copy_elements(chunk, dense_operand(MO_U32, buffer, chunk->count), from);
    return (mo_scale_rows_t){buffer, chunk->count};
}

/* Gives `call` its scales and zero points. If they can be used where they lie, the call also takes
 * the chunk's own rows. */
static void add_scales(mo_codec_call_t *call, const chunk_t *chunk) {
    const mo_convert_work_t *work = chunk->work;
    const mo_conversion_t *conversion = &work->conversion;
    const int64_t stride = work->run.stride[MO_SCALE];
    const ptrdiff_t pitch = (ptrdiff_t)work->rows.stride[MO_SCALE];
    const bool in_place = (stride == 0 || stride == 1) && chunk->count >= MO_SCALED_RUN &&
                          chunk->count * chunk->rows >= MO_CODEC_RUN;
    call->scale_per_row = in_place && stride == 0;
    if (in_place) {
        call->count = chunk->count;
        call->rows = chunk->rows;
        call->scales = (mo_scale_rows_t){conversion->scales + chunk->scale_at, pitch};
        call->zero_points = (mo_scale_rows_t){
            conversion->zero_points ? conversion->zero_points + chunk->scale_at : NULL, pitch};
    } else {
        call->scales =
            spread_scales(chunk, conversion->scales, work->buffers + 2 * work->chunk_bytes);
        call->zero_points =
            spread_scales(chunk, conversion->zero_points, work->buffers + 3 * work->chunk_bytes);
    }
}

static void run_codec(const chunk_t *chunk, int index, const operand_t *out, const operand_t *in) {
    const mo_convert_work_t *work = chunk->work;
    const mo_codec_id_t id = work->chain->codecs[index];
    const bool joined =
        is_one_run(out, chunk->count, chunk->rows) && is_one_run(in, chunk->count, chunk->rows);
    mo_codec_call_t call;
    call.out = out->base;
    call.in = in->base;
    call.out_at = out->at;
    call.in_at = in->at;
    call.out_pitch = out->pitch;
    call.in_pitch = in->pitch;
    call.count = joined ? MO_MAX(chunk->count * chunk->rows, MO_CODEC_RUN) : chunk->count;
    call.rows = joined ? 1 : chunk->rows;
    call.ahead = (mo_ahead_t){out == &chunk->operands[MO_DST] ? work->ahead.dst : 0,
                              in == &chunk->operands[MO_SRC] ? work->ahead.src : 0};
    call.limits = &work->chain->limits;
    call.lookup = work->buffers + 2 * work->chunk_bytes;
    if (id.kind == MO_CODEC_QUANTIZE || id.kind == MO_CODEC_DEQUANTIZE)
        add_scales(&call, chunk);
    work->kernels->codecs[id.dtype][id.kind](&call);
}

static void convert_chunk(const chunk_t *chunk) {
    const mo_convert_work_t *work = chunk->work;
    const ptrdiff_t count = chunk->count, rows = chunk->rows;
    const operand_t *dst = &chunk->operands[MO_DST], *in = &chunk->operands[MO_SRC];
    /* A codec's input and output must be cut into the same rows. */
    const bool scatters = !suits_codec(dst, count, rows, true);
    const bool joins = work->chain->count > 1 || scatters || is_one_run(dst, count, rows);
    const bool gathers = !suits_codec(in, count, rows, joins) ||
                         (work->chain->count == 1 && !scatters && !is_one_run(in, count, rows) &&
                          !suits_codec(dst, count, rows, false));
    operand_t buffers[2] = {dense_operand(in->dtype, work->buffers, count),
                            dense_operand(dst->dtype, work->buffers + work->chunk_bytes, count)};
    int next = 0;
    if (gathers) {
        if (count * rows < MO_CODEC_RUN + 2 || mo_dtype_is_packed(in->dtype))
            memset(work->buffers, 0,
                   (size_t)MO_MIN(
                       work->chunk_bytes,
                       MO_MAX(count * rows, (ptrdiff_t)MO_CODEC_RUN * MO_MAX_ELEMENT_SIZE)));
        copy_elements(chunk, buffers[0], *in);
        in = &buffers[next++];
    }
    for (int i = 0; i < work->chain->count; i++) {
        const operand_t *out =
            i == work->chain->count - 1 && !scatters ? dst : &buffers[next++ % 2];
        run_codec(chunk, i, out, in);
        in = out;
    }
    if (scatters)
        copy_elements(chunk, *dst, dense_operand(dst->dtype, in->base, count));
}

static void convert_by_reference(const mo_convert_work_t *work, uint8_t *dst, const uint8_t *src,
                                 const int64_t at[MO_OPERANDS]) {
    for (int64_t row = 0; row < work->rows.count; row++) {
        int64_t first[MO_OPERANDS];
        for (int k = 0; k < MO_OPERANDS; k++)
            first[k] = at[k] + row * work->rows.stride[k];
        mo_convert_scalar(&work->conversion, dst, src, first, &work->run);
    }
}

static void convert_in_chunks(const mo_convert_work_t *work, uint8_t *dst, const uint8_t *src,
                              const int64_t at[MO_OPERANDS]) {
    const mo_conversion_t *conversion = &work->conversion;
    const mo_chain_t *chain = work->chain;
    const mo_nest_loop_t *run = &work->run, *rows = &work->rows;
    const ptrdiff_t length = (ptrdiff_t)run->count, height = (ptrdiff_t)rows->count;
    const ptrdiff_t room = work->chunk_bytes >> __builtin_ctz(chain->widest);
    chunk_t chunk = {
        work,
        length,
        height,
        {{conversion->unpacked ? MO_U8 : conversion->dst, dst, at[MO_DST], run->stride[MO_DST],
          rows->stride[MO_DST]},
         {conversion->src, (uint8_t *)src, at[MO_SRC], run->stride[MO_SRC], rows->stride[MO_SRC]}},
        at[MO_SCALE],
        false};
    if (chain->count == 1 && suits_codec(&chunk.operands[MO_DST], length, height, false) &&
        suits_codec(&chunk.operands[MO_SRC], length, height, false)) {
        run_codec(&chunk, 0, &chunk.operands[MO_DST], &chunk.operands[MO_SRC]);
        return;
    }
    const ptrdiff_t high = MO_MAX(room / length, 1);
    for (ptrdiff_t y = 0; y < height; y += high)
        for (ptrdiff_t x = 0; x < length; x += chunk.count) {
            /* A row's last part is left long enough for a codec. */
            const ptrdiff_t left = length - x;
            chunk.count = left <= room ? left : left < room + room / 2 ? room / 2 : room;
            chunk.rows = MO_MIN(high, height - y);
            for (int k = 0; k < 2; k++)
                chunk.operands[k].at = at[k] + y * rows->stride[k] + x * run->stride[k];
            chunk.scale_at = at[MO_SCALE] + y * rows->stride[MO_SCALE] + x * run->stride[MO_SCALE];
            chunk.scales_are_spread =
                y > 0 && length <= room && rows->stride[MO_SCALE] == 0 && chunk.rows == high;
            convert_chunk(&chunk);
        }
}

/* Converts each of the 256 codes, and then looks the elements up. */
static MO_NOINLINE void convert_by_lookup(const mo_convert_work_t *given, uint8_t *dst,
                                          const uint8_t *src, const int64_t at[MO_OPERANDS]) {
    uint8_t *table = given->buffers + 2 * given->chunk_bytes, *codes = table + given->chunk_bytes;
    for (int code = 0; code <= UINT8_MAX; code++)
        codes[code] = (uint8_t)code;
    mo_chain_t chain = *given->chain;
    const bool packs = chain.codecs[chain.count - 1].kind == MO_CODEC_PACK;
    chain.count -= packs;
    mo_convert_work_t work = *given;
    work.chain = &chain;
    work.conversion.unpacked = true;
    work.run = (mo_nest_loop_t){UINT8_MAX + 1, {1, 1, 0}};
    work.rows = (mo_nest_loop_t){1, {0}};
    convert_in_chunks(&work, table, codes, (int64_t[MO_OPERANDS]){0});
    chain =
        (mo_chain_t){1 + packs, {{MO_U8, MO_CODEC_LOOKUP}, {MO_U8, MO_CODEC_PACK}}, .widest = 1};
    work = *given;
    work.chain = &chain;
    convert_in_chunks(&work, dst, src, at);
}

/* Between types of one byte, a lookup beats the way through f32 once there are enough elements. */
static bool suits_lookup(const mo_convert_work_t *work) {
    enum { ENOUGH = 2048 };
    const mo_conversion_t *conversion = &work->conversion;
    return work->chain->widest > 1 && !conversion->scaling &&
           mo_traits[conversion->src].bits == 8 && mo_traits[conversion->dst].bits <= 8 &&
           work->run.count * work->rows.count >= ENOUGH;
}

void mo_convert_rows(const mo_convert_work_t *work, uint8_t *dst, const uint8_t *src,
                     const int64_t at[MO_OPERANDS]) {
    const mo_chain_t *chain = work->chain;
    if (!chain->count || !work->kernels->codecs[chain->codecs[0].dtype][chain->codecs[0].kind])
        convert_by_reference(work, dst, src, at);
    else if (suits_lookup(work))
        convert_by_lookup(work, dst, src, at);
    else
        convert_in_chunks(work, dst, src, at);
}
