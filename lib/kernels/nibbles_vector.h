/* The codecs that give each 4-bit element a byte, and that pack such bytes again. */
#ifndef MO_KERNELS_NIBBLES_VECTOR_H
#define MO_KERNELS_NIBBLES_VECTOR_H

#include "kernels/codec.h"

/* Loads a vector of nibbles, each into a byte, from nibble `index` on. */
MO_VECTOR_INLINE ints_t load_nibbles(const uint8_t *bytes, int64_t index) {
    const uint8_t *in = bytes + (index >> 1);
    const shorts_t pairs = (shorts_t)load_widening(in, 1, 2, false);
    if (index & 1)
        return (ints_t)((pairs >> 4 | (shorts_t)load_widening(in + 1, 1, 2, false) << 8) & 0x0F0F);
    return (ints_t)((pairs | pairs << 4) & 0x0F0F);
}

static MO_VECTOR void unpack(const mo_codec_call_t *given) {
    const mo_codec_call_t call = *given;
    const ints_t codes = load_in_each_lane(call.limits->table);
    const ptrdiff_t last = call.count - VECTOR;
    for (ptrdiff_t row = 0; row < call.rows; row++) {
        const int64_t first = call.in_at + row * call.in_pitch;
        uint8_t *out = call.out + call.out_at + row * call.out_pitch;
#pragma GCC unroll 2
        for (ptrdiff_t at = 0; at < last; at += VECTOR) {
            MO_PREFETCH_NEAR(call.in + ((first + at) >> 1), call.ahead.src);
            MO_PREFETCH_NEAR(out + at, call.ahead.dst);
            store(out + at, pick(codes, load_nibbles(call.in, first + at)));
        }
        MO_PREFETCH_NEAR(call.in + ((first + last) >> 1), call.ahead.src);
        store(out + last, pick(codes, load_nibbles(call.in, first + last)));
    }
}

MO_VECTOR_INLINE ints_t join_nibbles(const uint8_t *in) {
    const shorts_t pairs = (shorts_t)load(in) & 0x0F0F;
    return (ints_t)(pairs | pairs >> 4);
}

MO_VECTOR_INLINE void pack_batch(uint8_t *out, const uint8_t *in, ptrdiff_t ahead) {
    MO_PREFETCH_NEAR(out, ahead);
    store_narrowing(out, join_nibbles(in), join_nibbles(in + VECTOR), 2, 1);
}

/* A nibble at either end of a run that shares its byte with a neighbour is stored separately. */
static MO_VECTOR void pack(const mo_codec_call_t *given) {
    const mo_codec_call_t call = *given;
    for (ptrdiff_t row = 0; row < call.rows; row++) {
        const int64_t first = call.out_at + row * call.out_pitch;
        const uint8_t *in = call.in + call.in_at + row * call.in_pitch;
        uint8_t *out = call.out + (first >> 1);
        const ptrdiff_t count = call.count - (ptrdiff_t)(first & 1),
                        last = (count & ~1) - VECTOR_PAIR;
        MO_ASSERT(last >= 0);
        if (first & 1) {
            *out = (uint8_t)((*out & 0x0F) | *in++ << 4);
            out++;
        }
        if (count & 1)
            out[count / 2] = (uint8_t)((out[count / 2] & 0xF0) | (in[count - 1] & 0x0F));
        for (ptrdiff_t at = 0; at < last; at += VECTOR_PAIR)
            pack_batch(out + (at >> 1), in + at, call.ahead.dst);
        pack_batch(out + (last >> 1), in + last, call.ahead.dst);
    }
}

#endif
