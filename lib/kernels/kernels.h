/* The table of kernels that reorder: a scalar one, overridden entry by entry by each rising set. */
#ifndef MO_KERNELS_KERNELS_H
#define MO_KERNELS_KERNELS_H

#include "kernels/blocks.h"
#include "kernels/codec.h"
#include "kernels/extremes.h"
#include "kernels/move.h"

typedef struct {
    mo_move_kernel_t move[MO_MOVE_KINDS];
    void (*fence)(void);                             /* NULL if none is needed */
    mo_codec_t codecs[MO_DTYPE_END][MO_CODEC_KINDS]; /* all NULL for the scalar reference */
    /* Whether two runs of MO_CODEC_RUN or more f32, or f64, are all equal or closer than
     * absolute + relative * |b|. It may be NULL. */
    bool (*all_close)(const uint8_t *a, const uint8_t *b, ptrdiff_t bytes, bool of_f64,
                      double absolute, double relative);
    mo_block_kernel_t decode_blocks, encode_blocks;
    mo_block_kernel_t decode_blocks_nontemporal; /* `fence` must follow the last */
    void (*find_extremes)(const mo_extremes_t *call);
    /* The bytes of a tile, which these kernels keep in the first-level cache. */
    int tile_bytes;
    /* Not 0 if a transposition to columns of over half a line writes whole lines, and so does not
     * mind how they crowd the cache. From elements of this width on it reads whole lines too. */
    int whole_line_width;
} mo_kernels_t;

/* Each is its own translation unit, and is empty on other architectures. */
void mo_override_moves_avx2(mo_kernels_t *kernels);
void mo_override_codecs_avx2(mo_kernels_t *kernels);
void mo_override_quant_avx2(mo_kernels_t *kernels);
void mo_override_moves_avx512(mo_kernels_t *kernels);
void mo_override_codecs_avx512(mo_kernels_t *kernels);
void mo_override_quant_avx512(mo_kernels_t *kernels);
void mo_override_moves_neon(mo_kernels_t *kernels);
void mo_override_codecs_neon(mo_kernels_t *kernels);
void mo_override_quant_neon(mo_kernels_t *kernels);

/* For columns that would fill no more than half of a wider vector. */
void mo_transpose_avx2(uint8_t *dst, const uint8_t *src, const mo_move_t *move);

#endif
