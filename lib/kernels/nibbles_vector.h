/* The codecs that give each 4-bit element a byte, and that pack such bytes again. They take runs of
 * any length, which may start on either half of a byte. A run is covered by batches of one size,
 * the last of which overlaps the one before, so no byte outside the run is touched. */
#ifndef MO_KERNELS_NIBBLES_VECTOR_H
#define MO_KERNELS_NIBBLES_VECTOR_H

#include "base/units.h"
#include "kernels/codec.h"

/* Loads `count` nibbles, each into a byte. That is a vector of them, or at most 16. */
MO_VECTOR_INLINE ints_t load_nibbles(const uint8_t *in, bool starts_high, int count) {
    if (count == VECTOR && VECTOR > 16) {
        const shorts_t pairs = (shorts_t)load_widening(in, 1, 2, false);
        return (ints_t)((starts_high
                             ? pairs >> 4 | (shorts_t)load_widening(in + 1, 1, 2, false) << 8
                             : pairs | pairs << 4) &
                        0x0F0F);
    }
    uint64_t codes = 0;
    memcpy(&codes, in, (size_t)count / 2);
    if (starts_high)
        codes = codes >> 4 | (uint64_t)in[count / 2] << (4 * count - 4);
    const quads_t pairs = {codes};
    return zip((ints_t)pairs, (ints_t)(pairs >> 4), 1, false) & 0x0F0F0F0F;
}

/* A vector of one lane is zipped in order, so there a batch is two of them. */
enum { UNPACKED_AT_ONCE = LANES == 1 ? VECTOR_PAIR : VECTOR };

MO_VECTOR_INLINE void unpack_batch(uint8_t *out, const uint8_t *in, bool starts_high, ints_t table,
                                   int count) {
    if (count == VECTOR_PAIR) {
        const bytes_t pairs = (bytes_t)load(in), next = starts_high ? (bytes_t)load(in + 1) : pairs;
        const ints_t high = pick(table, (ints_t)(pairs >> 4)),
                     low = pick(table, (ints_t)(next & 15));
        store(out, starts_high ? zip(high, low, 1, false) : zip(low, high, 1, false));
        store(out + VECTOR, starts_high ? zip(high, low, 1, true) : zip(low, high, 1, true));
        return;
    }
    const ints_t bytes = pick(table, load_nibbles(in, starts_high, count));
    if (count == VECTOR)
        store(out, bytes);
    else
        memcpy(out, &bytes, (size_t)count);
}

MO_VECTOR_INLINE void unpack_run(uint8_t *out, const uint8_t *in, bool starts_high,
                                 const mo_codec_call_t *call, ints_t table, int batch) {
    const ptrdiff_t last = call->count - batch;
    MO_PREFETCH_NEAR(in, call->ahead.src);
#pragma GCC unroll 2
    for (ptrdiff_t at = 0; at < last; at += batch, in += batch / 2) {
        if (batch == UNPACKED_AT_ONCE) {
            MO_PREFETCH_NEAR(in, call->ahead.src + batch);
            MO_PREFETCH_NEAR(out + at, call->ahead.dst);
        }
        unpack_batch(out + at, in, starts_high, table, batch);
    }
}

MO_VECTOR_INLINE void unpack_rows(const mo_codec_call_t *call, int batch) {
    const ints_t table = load_in_each_lane(call->table);
    const ptrdiff_t last = call->count - batch;
    int64_t first = call->in_at;
    uint8_t *out = call->out + call->out_at;
    for (ptrdiff_t row = 0; row < call->rows; row++) {
        if (first & 1)
            unpack_run(out, call->in + (first >> 1), true, call, table, batch);
        else
            unpack_run(out, call->in + (first >> 1), false, call, table, batch);
        unpack_batch(out + last, call->in + ((first + last) >> 1), (first + last) & 1, table,
                     batch);
        first += call->in_pitch;
        out = (uint8_t *)mo_address_past(out, (ptrdiff_t)call->out_pitch);
    }
}

static MO_VECTOR void unpack(const mo_codec_call_t *given) {
    const mo_codec_call_t call = *given;
    MO_ASSERT(call.count >= MO_NIBBLE_RUN);
    if (call.count >= UNPACKED_AT_ONCE)
        unpack_rows(&call, UNPACKED_AT_ONCE);
    else if (call.count >= 16)
        unpack_rows(&call, 16);
    else if (call.count >= 8)
        unpack_rows(&call, 8);
    else
        unpack_rows(&call, 4);
}

/* Packs `count` bytes, which is PACKED_AT_ONCE or at most 16. */
MO_VECTOR_INLINE void pack_batch(uint8_t *out, const uint8_t *in, int count) {
    static const uint8_t even_bytes[16] = {0, 2, 4, 6, 8, 10, 12, 14};
    if (count == PACKED_AT_ONCE) {
        pack_nibbles(out, in);
        return;
    }
    uint64_t bytes = 0;
    memcpy(&bytes, in, (size_t)MO_MIN(count, 8));
    const shorts_t pairs =
        (shorts_t)(count == 16 ? load_in_each_lane(in) : (ints_t)(quads_t){bytes}) & 0x0F0F;
    const ints_t packed = pick((ints_t)(pairs | pairs >> 4), load_in_each_lane(even_bytes));
    memcpy(out, &packed, (size_t)count / 2);
}

/* A nibble at either end of a run that shares its byte with a neighbour is stored separately. */
MO_VECTOR_INLINE void pack_rows(const mo_codec_call_t *call, int batch) {
    for (ptrdiff_t row = 0; row < call->rows; row++) {
        const int64_t first = call->out_at + row * call->out_pitch;
        const uint8_t *in = call->in + call->in_at + row * call->in_pitch;
        uint8_t *out = call->out + (first >> 1);
        const ptrdiff_t count = call->count - (ptrdiff_t)(first & 1), last = (count & ~1) - batch;
        if (first & 1)
            mo_nibble_store(out++, 1, *in++ & 0x0F);
        if (count & 1)
            mo_nibble_store(out + count / 2, 0, in[count - 1] & 0x0F);
#pragma GCC unroll 2
        for (ptrdiff_t at = 0; at < last; at += batch) {
            if (batch == PACKED_AT_ONCE)
                MO_PREFETCH_NEAR(out + (at >> 1), call->ahead.dst);
            pack_batch(out + (at >> 1), in + at, batch);
        }
        MO_PREFETCH_NEAR(out + (last >> 1), call->ahead.dst);
        pack_batch(out + (last >> 1), in + last, batch);
    }
}

static MO_VECTOR void pack(const mo_codec_call_t *given) {
    const mo_codec_call_t call = *given;
    const bool may_start_high = (call.out_at | (call.rows > 1 ? call.out_pitch : 0)) & 1;
    const ptrdiff_t in_whole_bytes = call.count - may_start_high;
    MO_ASSERT(call.count >= MO_NIBBLE_RUN);
    if (in_whole_bytes >= PACKED_AT_ONCE)
        pack_rows(&call, PACKED_AT_ONCE);
    else if (in_whole_bytes >= 16)
        pack_rows(&call, 16);
    else if (in_whole_bytes >= 8)
        pack_rows(&call, 8);
    else
        pack_rows(&call, 2);
}

#endif
