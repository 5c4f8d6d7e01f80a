/* Codecs: kernels that turn dense runs of one type into another. Any conversion is a chain of a few
 * (chain.c), and gives the bits of the scalar reference. */
#ifndef MO_KERNELS_CODEC_H
#define MO_KERNELS_CODEC_H

#include "base/number.h"
#include "kernels/prefetch.h"

/* The fewest elements in a codec's run, not counting a nibble at either end that shares a byte. */
enum { MO_CODEC_RUN = 64, MO_SCALED_RUN = 16 };

/* A family is followed by an entry for each type that it takes. */
typedef enum {
    MO_CODEC_DECODE = 0, /* to f32, to nearest */
    MO_CODEC_DECODE_TO_ODD =
        MO_CODEC_DECODE + MO_ELEMENT_TYPE_END, /* so that rounding again is exact */
    MO_CODEC_ENCODE =
        MO_CODEC_DECODE_TO_ODD + MO_ELEMENT_TYPE_END, /* from f32; a nibble gets a byte */
    MO_CODEC_TO_F64 = MO_CODEC_ENCODE + MO_ELEMENT_TYPE_END,
    MO_CODEC_FROM_F64 = MO_CODEC_TO_F64 + MO_ELEMENT_TYPE_END,
    MO_CODEC_TO_BF16 = MO_CODEC_FROM_F64 + MO_ELEMENT_TYPE_END,
    MO_CODEC_FROM_BF16 = MO_CODEC_TO_BF16 + MO_ELEMENT_TYPE_END,
    MO_CODEC_INTEGERS = MO_CODEC_FROM_BF16 + MO_ELEMENT_TYPE_END, /* see MO_INTEGER_CODEC */
    MO_CODEC_UNPACK = MO_CODEC_INTEGERS + 32, /* nibbles to bytes, through `table` */
    MO_CODEC_PACK,                            /* the low nibbles of bytes */
    MO_CODEC_LOOKUP,                          /* bytes to bytes, through the call's `lookup` */
    MO_CODEC_QUANTIZE,                        /* f32 to f32, in runs of MO_SCALED_RUN */
    MO_CODEC_DEQUANTIZE,
    MO_CODEC_F32_TO_C64,
    MO_CODEC_F64_TO_C128,
    MO_CODEC_C64_TO_C128,
    MO_CODEC_C128_TO_C64,
    MO_CODEC_COUNT
} mo_codec_id_t;

#define MO_LOG2_OF_SIZE(bytes) ((bytes) / 2 - (bytes) / 8)
#define MO_INTEGER_CODEC(is_signed, from, to)                                                      \
    (MO_CODEC_INTEGERS + 16 * (is_signed) + 4 * MO_LOG2_OF_SIZE(from) + MO_LOG2_OF_SIZE(to))

/* What a chain's codecs need to know of its destination. */
typedef struct {
    int64_t low; /* of an integer */
    uint64_t high;
    bool saturate, adds_zero;
    uint8_t table[16];
} mo_limits_t;

/* The scales, or the zero points, of rows of elements. */
typedef struct {
    const void *first; /* 32 bits each */
    ptrdiff_t pitch;
} mo_scale_rows_t;

/* `rows` runs of `count`. Offsets and pitches are in elements. Input and output never overlap. */
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    int64_t out_at, in_at, out_pitch, in_pitch;
    ptrdiff_t count, rows;
    mo_ahead_t ahead;
    const mo_limits_t *limits;
    const uint8_t *lookup;               /* 256 bytes */
    mo_scale_rows_t scales, zero_points; /* the second may have no `first` */
    bool scale_per_row;                  /* otherwise each element has its own */
} mo_codec_call_t;

typedef void (*mo_codec_t)(const mo_codec_call_t *call);

#endif
