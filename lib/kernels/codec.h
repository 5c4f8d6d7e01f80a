/* Codecs: kernels that turn dense runs of one type into another. Any conversion is a chain of a few
 * (chain.c), and gives the bits of the scalar reference. */
#ifndef MO_KERNELS_CODEC_H
#define MO_KERNELS_CODEC_H

#include "base/number.h"
#include "kernels/row_list.h"

/* A codec's run has at least MO_CODEC_RUN elements. Those that scale, and those that unpack and
 * pack nibbles, take shorter runs. */
enum { MO_CODEC_RUN = 64, MO_SCALED_RUN = 16, MO_NIBBLE_RUN = 4 };

/* What a codec does with the type that it belongs to. */
typedef enum {
    MO_CODEC_DECODE,        /* to f32, rounding to nearest */
    MO_CODEC_DECODE_TO_ODD, /* to f32, rounding to odd, so that a second rounding is still right */
    MO_CODEC_ENCODE,        /* from f32; a 4-bit element gets a whole byte */
    MO_CODEC_TO_F64,
    MO_CODEC_FROM_F64,
    MO_CODEC_TO_BF16,
    MO_CODEC_FROM_BF16,
    MO_CODEC_TO_COMPLEX, /* f32 and c128 go to c64, and f64 and c64 go to c128 */
    /* These clamp an integer to the limits, and store it in an integer of that width. */
    MO_CODEC_TO_8_BITS,
    MO_CODEC_TO_16_BITS,
    MO_CODEC_TO_32_BITS,
    MO_CODEC_TO_64_BITS,
    /* These belong to u8, and serve all types of one byte. */
    MO_CODEC_UNPACK, /* nibbles to bytes, through the call's `table` */
    MO_CODEC_PACK,   /* the low nibbles of bytes */
    MO_CODEC_LOOKUP, /* bytes to bytes, through that table too */
    /* Those of f32 only scale. Those of s8 and u8 also decode, or encode any integer of up to 8
       bits. */
    MO_CODEC_QUANTIZE,
    MO_CODEC_DEQUANTIZE,
    MO_CODEC_KINDS
} mo_codec_kind_t;

/* Names a codec whatever the instruction set: its row and its column in the table of codecs. */
typedef struct {
    uint8_t dtype, kind;
} mo_codec_id_t;

/* What a chain's codecs need to know of its destination. */
typedef struct {
    int64_t low; /* `low` and `high` are the range of an integer destination. */
    uint64_t high;
    bool saturate, adds_zero;
} mo_limits_t;

/* A codec converts `rows` runs of `count` elements. Offsets and pitches are in elements. Input and
 * output never overlap. */
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    int64_t out_at, in_at, out_pitch, in_pitch;
    ptrdiff_t count, rows;
    mo_ahead_t ahead;
    const mo_limits_t *limits;
    const uint8_t
        *table; /* what each code becomes: 16 of them for unpacking, and 256 for a lookup */
    const mo_row_list_t *list; /* NULL, or further offsets of the rows. The kinds from
                                  MO_CODEC_UNPACK on take none. */
    /* The rest is only for the codecs that scale. */
    const float *scales;
    const int32_t *zero_points; /* NULL if all are 0 */
    ptrdiff_t scale_pitch;
    bool scale_per_row; /* If false, each element has its own scale. */
} mo_codec_call_t;

typedef void (*mo_codec_t)(const mo_codec_call_t *call);

#endif
