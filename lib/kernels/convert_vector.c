/* Converting a span in vectors, a chunk at a time: gather, decode, scale, encode, scatter. Steps
 * that a span does not need are left out. */
#include "kernels/vector.h"

#if MO_HAS_VECTORS
enum { CHUNK = 256 };

/* Whether going by way of f32 gives the bits of the scalar reference. */
static bool fits_f32(const mo_conversion_t *conversion) {
    const mo_dtype_t dst = conversion->dst, src = conversion->src;
    if (!mo_decoders[src] || !mo_encoders[dst] || (dst == MO_F64 && conversion->saturate))
        return false;
    if (conversion->scaling)
        return !conversion->zero_points ||
               (conversion->scaling == MO_SCALING_QUANTIZE ? dst : src) != MO_S32;
    if (dst == MO_F32 || (src != MO_S32 && src != MO_F64))
        return true;
    /* f32 rounds only integers past 2^24, which these types cannot tell apart. */
    return src == MO_S32 && mo_traits[dst].bits <= 16 && dst != MO_BF16;
}

MO_VECTOR_INLINE ints_t load_factors(const void *factors, int64_t stride, size_t count) {
    const int32_t *words = factors;
    ints_t vector = splat(0);
    if (stride == 0)
        memcpy(&vector, words, sizeof *words);
    if (stride == 0)
        return splat(vector[0]);
    if (stride == 1 && count >= WORDS)
        return load(words);
    for (size_t i = 0; i < MO_MIN(count, WORDS); i++)
        memcpy((int32_t *)&vector + i, words + (int64_t)i * stride, sizeof *words);
    return vector;
}

/* In place, in whole vectors: `values` has room for that. */
static MO_VECTOR void scale(const mo_conversion_t *conversion, float *values, size_t count,
                            int64_t index, int64_t stride) {
    const float *scales = conversion->scales;
    const int32_t *zero_points = conversion->zero_points;
    const bool quantizes = conversion->scaling == MO_SCALING_QUANTIZE;
    store(values + count, splat(0));
    for (size_t at = 0; at < count; at += WORDS, index += stride * WORDS) {
        floats_t value = (floats_t)load(values + at), zero = {0};
        floats_t factor = (floats_t)load_factors(scales + index, stride, count - at);
        if (zero_points)
            zero = __builtin_convertvector(load_factors(zero_points + index, stride, count - at),
                                           floats_t);
        value = quantizes ? value / factor : (value - zero) * factor;
        store(values + at,
              (ints_t)(quantizes && zero_points ? round_to_even(value) + zero : value));
    }
}

static bool is_dense(mo_dtype_t dtype, int64_t at, int64_t stride, int64_t count) {
    return stride == 1 && !mo_index_in_unit(dtype, at | count);
}

static ptrdiff_t byte_of(mo_dtype_t dtype, int64_t at) {
    return (ptrdiff_t)mo_byte_of(dtype, at);
}

static void copy_codes(mo_dtype_t dtype, uint8_t *dst, int64_t dst_at, int64_t dst_stride,
                       const uint8_t *src, int64_t src_at, int64_t src_stride, int64_t count) {
    if (mo_dtype_is_packed(dtype)) {
        for (int64_t i = 0; i < count; i++)
            mo_code_store(dtype, dst, dst_at + i * dst_stride,
                          mo_code_load(dtype, src, src_at + i * src_stride));
        return;
    }
    mo_move_t move;
    move.width = byte_of(dtype, 1);
    move.inner =
        (mo_repeat_t){(ptrdiff_t)count, byte_of(dtype, dst_stride), byte_of(dtype, src_stride)};
    move.outer = (mo_repeat_t){1, 0, 0};
    mo_copy_vector(dst + byte_of(dtype, dst_at), src + byte_of(dtype, src_at), &move);
}

static MO_NOINLINE void convert_in_chunks(const mo_conversion_t *conversion, uint8_t *dst,
                                          const uint8_t *src, const int64_t at[MO_OPERANDS],
                                          const mo_span_t *span) {
    const mo_dtype_t to = conversion->dst, from = conversion->src;
    const int64_t *stride = span->stride;
    _Alignas(MO_CACHE_LINE) float values[CHUNK + WORDS];
    _Alignas(MO_CACHE_LINE) uint8_t codes[CHUNK * sizeof(double)];
    for (int64_t done = 0; done < span->count; done += CHUNK) {
        const int64_t count = MO_MIN(span->count - done, CHUNK);
        const int64_t dst_at = at[MO_DST] + done * stride[MO_DST];
        const int64_t src_at = at[MO_SRC] + done * stride[MO_SRC];
        const size_t even = (size_t)(count + count % 2);
        if (is_dense(from, src_at, stride[MO_SRC], count)) {
            mo_decoders[from](values, src + byte_of(from, src_at), (size_t)count);
        } else {
            memset(codes, 0, (size_t)byte_of(from, (int64_t)even));
            copy_codes(from, codes, 0, 1, src, src_at, stride[MO_SRC], count);
            mo_decoders[from](values, codes, even);
        }
        values[count] = 0;
        if (conversion->scaling)
            scale(conversion, values, (size_t)count, at[MO_SCALE] + done * stride[MO_SCALE],
                  stride[MO_SCALE]);
        if (is_dense(to, dst_at, stride[MO_DST], count)) {
            mo_encoders[to](dst + byte_of(to, dst_at), values, (size_t)count, conversion->saturate);
        } else {
            mo_encoders[to](codes, values, even, conversion->saturate);
            copy_codes(to, dst, dst_at, stride[MO_DST], codes, 0, 1, count);
        }
    }
}

void mo_convert_vector(const mo_conversion_t *conversion, uint8_t *dst, const uint8_t *src,
                       const int64_t at[MO_OPERANDS], const mo_span_t *span) {
    const mo_dtype_t to = conversion->dst, from = conversion->src;
    const bool plain = !conversion->scaling &&
                       is_dense(to, at[MO_DST], span->stride[MO_DST], span->count) &&
                       is_dense(from, at[MO_SRC], span->stride[MO_SRC], span->count);
    if (!fits_f32(conversion) || (to == from && !conversion->scaling))
        mo_convert_scalar(conversion, dst, src, at, span);
    else if (plain && from == MO_F32)
        mo_encoders[to](dst + byte_of(to, at[MO_DST]),
                        (const float *)(const void *)src + at[MO_SRC], (size_t)span->count,
                        conversion->saturate);
    else if (plain && to == MO_F32 && !conversion->saturate)
        mo_decoders[from]((float *)(void *)dst + at[MO_DST], src + byte_of(from, at[MO_SRC]),
                          (size_t)span->count);
    else
        convert_in_chunks(conversion, dst, src, at, span);
}
#endif
