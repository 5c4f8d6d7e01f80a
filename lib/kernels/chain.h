/* The codecs that make up a conversion. */
#ifndef MO_KERNELS_CHAIN_H
#define MO_KERNELS_CHAIN_H

#include "base/units.h"
#include "kernels/codec.h"
#include "kernels/convert.h"

enum { MO_MAX_CODECS = 5 };

typedef struct {
    int count; /* This is 0 for a block type, and where only the scalar reference can convert. */
    mo_codec_id_t codecs[MO_MAX_CODECS];
    uint8_t widest; /* This is the size of the largest element along the way. */
    mo_limits_t limits;
    uint8_t table[256];
} mo_chain_t;

/* Returns a type of one byte that holds every value of a 4-bit type. */
static inline mo_dtype_t mo_holder_of_nibbles(mo_dtype_t dtype) {
    return mo_traits[dtype].class_of == MO_CLASS_FLOAT ? MO_F8_E5M2 : MO_S8;
}

/* Whether the table that unpacks the source's nibbles can give the destination's codes. */
static inline bool mo_unpacking_converts(const mo_conversion_t *conversion) {
    return mo_dtype_is_packed(conversion->src) && !conversion->scaling &&
           mo_dtype_size(conversion->dst) == 1;
}

static inline bool mo_chain_only_moves_nibbles(const mo_chain_t *chain) {
    return chain->count == 1 &&
           (chain->codecs[0].kind == MO_CODEC_UNPACK || chain->codecs[0].kind == MO_CODEC_PACK);
}

/* The chain is the same for every instruction set. */
void mo_chain_choose(mo_chain_t *chain, const mo_conversion_t *conversion);

#endif
