/* The table of kernels that reorder: a scalar one, overridden entry by entry by each rising set. */
#ifndef MO_KERNELS_KERNELS_H
#define MO_KERNELS_KERNELS_H

#include "kernels/blocks.h"
#include "kernels/codec.h"
#include "kernels/extremes.h"
#include "kernels/move.h"

/* Two runs of f32 or f64. An element differs where |a - b| > absolute + relative * |b|. */
typedef struct {
    const uint8_t *a, *b;
    ptrdiff_t count; /* a multiple of MO_CODEC_RUN */
    bool of_f64;
    double absolute, relative;
} mo_float_runs_t;

typedef struct {
    mo_move_kernel_t move[MO_MOVE_KINDS];
    void (*fence)(void);                             /* NULL if none is needed */
    mo_codec_t codecs[MO_DTYPE_END][MO_CODEC_KINDS]; /* all NULL for the scalar reference */
    /* These two are NULL for the scalar reference. The first is quick, and may say no wrongly. The
     * second counts the elements that differ, and gives their greatest error. It returns -1 if an
     * error is not finite. */
    bool (*all_close)(const mo_float_runs_t *runs);
    int64_t (*count_differing)(const mo_float_runs_t *runs, double *worst);
    mo_block_kernel_t decode_blocks, encode_blocks;
    void (*find_extremes)(const mo_extremes_t *call);
    /* The bytes of a tile, which these kernels keep in the first-level cache. */
    int tile_bytes;
    /* If this is not 0, a transposition to columns of over half a cache line writes whole lines,
     * and so does not mind how the columns crowd the cache. For elements of this width or more it
     * reads whole lines too. */
    int whole_line_width;
} mo_kernels_t;

/* Each of these has its own translation unit, which is empty on other architectures. */
void mo_override_moves_avx2(mo_kernels_t *kernels);
void mo_override_codecs_avx2(mo_kernels_t *kernels);
void mo_override_quant_avx2(mo_kernels_t *kernels);
void mo_override_moves_avx512(mo_kernels_t *kernels);
void mo_override_codecs_avx512(mo_kernels_t *kernels);
void mo_override_quant_avx512(mo_kernels_t *kernels);
void mo_override_moves_neon(mo_kernels_t *kernels);
void mo_override_codecs_neon(mo_kernels_t *kernels);
void mo_override_quant_neon(mo_kernels_t *kernels);

/* AVX-512 uses this for columns that would fill no more than half of its vectors. */
void mo_transpose_avx2(uint8_t *dst, const uint8_t *src, const mo_move_t *move);

#endif
