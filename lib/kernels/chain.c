/* Choosing the codecs of a conversion. Integers and f64 go straight to integers. Other pairs go by
 * way of f32, which a wider source reaches by rounding to odd, so that the result is still rounded
 * only once. */
#include "kernels/chain.h"

#include "base/compiler.h"
#include "base/units.h"

static int size_of(mo_dtype_t dtype) {
    return (int)mo_dtype_size(dtype);
}

static bool is_float(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_FLOAT;
}

static int64_t least_of(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_SIGNED ? -(int64_t)mo_traits[dtype].largest - 1
                                                        : 0;
}

static void add(mo_chain_t *chain, mo_dtype_t owner, mo_codec_kind_t kind, mo_dtype_t result) {
    MO_ASSERT(chain->count < MO_MAX_CODECS);
    chain->codecs[chain->count++] = (mo_codec_id_t){(uint8_t)owner, (uint8_t)kind};
    chain->widest = (uint8_t)MO_MAX(chain->widest, size_of(result));
}

static void add_integers(mo_chain_t *chain, mo_dtype_t dst, mo_dtype_t src) {
    /* The tables are indexed by size. */
    static const uint8_t signed_types[] = {[1] = MO_S8, [2] = MO_S16, [4] = MO_S32, [8] = MO_S64},
                         unsigned_types[] = {[1] = MO_U8, [2] = MO_U16, [4] = MO_U32, [8] = MO_U64},
                         kinds[] = {[1] = MO_CODEC_TO_8_BITS,
                                    [2] = MO_CODEC_TO_16_BITS,
                                    [4] = MO_CODEC_TO_32_BITS,
                                    [8] = MO_CODEC_TO_64_BITS};
    /* To bool, whatever is not zero is above the limit. */
    const bool is_signed = mo_traits[src].class_of == MO_CLASS_SIGNED && dst != MO_BOOL;
    chain->limits.low = MO_MAX(least_of(dst), least_of(src));
    chain->limits.high = MO_MIN(mo_traits[dst].largest, mo_traits[src].largest);
    add(chain, (is_signed ? signed_types : unsigned_types)[size_of(src)], kinds[size_of(dst)], dst);
}

/* Whether going through f32 may round `src` in a way that shows in `dst`. f32 rounds only integers
 * past 2^24, and a type whose range ends below that cannot tell those apart. */
static bool would_round_twice(mo_dtype_t dst, mo_dtype_t src) {
    return dst != MO_F32 && (src == MO_F64 || (!is_float(src) && size_of(src) >= 4 &&
                                               (dst == MO_BF16 || dst == MO_E8M0)));
}

static void add_by_way_of_f32(mo_chain_t *chain, mo_dtype_t dst, mo_dtype_t src,
                              mo_scaling_t scaling) {
    const bool to_odd = !scaling && would_round_twice(dst, src);
    const bool scales_bytes = scaling == MO_SCALING_DEQUANTIZE && (src == MO_S8 || src == MO_U8);
    if (src != MO_F32 && !scales_bytes)
        add(chain, src, to_odd ? MO_CODEC_DECODE_TO_ODD : MO_CODEC_DECODE, MO_F32);
    if (scaling == MO_SCALING_QUANTIZE && !is_float(dst) && dst != MO_BOOL && size_of(dst) == 1) {
        add(chain, MO_S8, MO_CODEC_QUANTIZE, dst);
        return;
    }
    if (scaling)
        add(chain, scales_bytes ? src : MO_F32,
            scaling == MO_SCALING_QUANTIZE ? MO_CODEC_QUANTIZE : MO_CODEC_DEQUANTIZE, MO_F32);
    /* A decoder leaves an f32 as it should be, unless that must saturate. */
    if (dst != MO_F32 || src == MO_F32 || scaling == MO_SCALING_QUANTIZE || chain->limits.saturate)
        add(chain, dst, MO_CODEC_ENCODE, dst);
}

static bool fuses_with_bf16(mo_dtype_t dtype) {
    return dtype == MO_F16 || dtype == MO_F8_E4M3 || (!is_float(dtype) && size_of(dtype) <= 2) ||
           dtype == MO_S32;
}

/* Adds the codecs between two real types. An element of `src` has whole bytes. */
static void add_real(mo_chain_t *chain, mo_dtype_t dst, mo_dtype_t src, mo_scaling_t scaling) {
    if (!scaling && !is_float(src) && !is_float(dst))
        add_integers(chain, dst, src);
    else if (!scaling && dst == MO_F64 && size_of(src) >= 4 && src != MO_F32)
        add(chain, src, MO_CODEC_TO_F64, dst);
    else if (!scaling && src == MO_F64 && (dst == MO_F32 || (!is_float(dst) && dst != MO_BOOL)))
        add(chain, dst, MO_CODEC_FROM_F64, dst);
    else if (!scaling && src == MO_BF16 && fuses_with_bf16(dst))
        add(chain, dst, MO_CODEC_FROM_BF16, dst);
    else if (!scaling && dst == MO_BF16 && (fuses_with_bf16(src) || src == MO_U32))
        add(chain, src, MO_CODEC_TO_BF16, dst);
    else
        add_by_way_of_f32(chain, dst, src, scaling);
}

/* Adds the codec that gives each 4-bit element a byte, and returns the type of those bytes. If the
 * destination is no wider, that is its own type, and the table does all of the work. Otherwise it
 * is a type that holds every value. */
static mo_dtype_t add_unpacking(mo_chain_t *chain, const mo_conversion_t *conversion) {
    const mo_dtype_t src = conversion->src, holder = mo_holder_of_nibbles(src);
    const mo_dtype_t bytes = mo_unpacking_converts(conversion) ? conversion->dst : holder;
    for (size_t code = 0; code < 16; code++)
        chain->table[code] = bytes == src
                                 ? (uint8_t)code
                                 : (uint8_t)mo_number_encode(bytes, mo_number_decode(src, code),
                                                             conversion->saturate);
    add(chain, MO_U8, MO_CODEC_UNPACK, bytes);
    return bytes;
}

void mo_chain_choose(mo_chain_t *chain, const mo_conversion_t *conversion) {
    const mo_dtype_t dst = conversion->dst, part = mo_traits[dst].scalar;
    const mo_scaling_t scaling = conversion->scaling;
    mo_dtype_t src = conversion->src;
    chain->count = 0;
    chain->widest = (uint8_t)size_of(src);
    chain->limits.low = least_of(dst);
    chain->limits.high = mo_traits[dst].largest;
    chain->limits.saturate = conversion->saturate;
    chain->limits.adds_zero = conversion->adds_zero;
    if (mo_dtype_is_block(dst) || mo_dtype_is_block(src))
        return;
    /* f32 cannot add a zero point to 32 bits exactly. */
    if (conversion->zero_points && size_of(scaling == MO_SCALING_QUANTIZE ? dst : src) == 4)
        return;
    if (mo_dtype_is_complex(src)) {
        add(chain, dst == MO_C128 ? MO_C64 : MO_C128, MO_CODEC_TO_COMPLEX, dst);
        return;
    }
    if (mo_dtype_is_packed(src))
        src = add_unpacking(chain, conversion);
    if (!conversion->only_packs && (src != dst || scaling))
        add_real(chain, part, src, scaling);
    if (part != dst)
        add(chain, part, MO_CODEC_TO_COMPLEX, dst);
    if (mo_dtype_is_packed(dst) && !conversion->unpacked)
        add(chain, MO_U8, MO_CODEC_PACK, dst);
}
