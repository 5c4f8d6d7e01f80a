/* Scratch: the memory that a thread works in, which is too large for a small stack. All of it comes
 * from one pool, which has more areas than the machine has cores. */
#ifndef MO_RUN_SCRATCH_H
#define MO_RUN_SCRATCH_H

#include "base/lock.h"
#include "kernels/convert_rows.h"
#include "plan/pass.h"

enum {
    MO_MOST_TILE_BYTES = MO_STRETCHED(MO_STRETCHED(MO_TILE_BYTES)),
    /* So many f32 stay in the second-level cache. */
    MO_SLAB_ELEMENTS = 32 << 10,
    /* A slab's buffers have this many bytes for each element. See mo_worker_t. */
    MO_SLAB_BYTES_EACH = 7
};

/* The bytes of all that mo_worker_t points to, for slabs of up to so many elements. It is
 * whole cache lines. */
#define MO_WORKER_BYTES(elements)                                                                  \
    ((size_t)(elements)*MO_SLAB_BYTES_EACH + MO_CACHE_LINE +                                       \
     (2 * sizeof(mo_desc_t) / MO_CACHE_LINE + 1) * MO_CACHE_LINE)

typedef struct mo_scratch {
    _Alignas(MO_CACHE_LINE) mo_latch_t latch;
    struct mo_scratch *next; /* the next of the areas that were lent together */
    /* A tile lies here between the steps of a pass. A kernel may read a line past its end. */
    _Alignas(MO_CACHE_LINE) uint8_t tiles[2][MO_MOST_TILE_BYTES + MO_CACHE_LINE];
    uint8_t chunks[2 * MO_CHUNK_BYTES];   /* for a conversion's codecs */
    ptrdiff_t offsets[2][MO_MAX_OFFSETS]; /* a move's tables, by operand */
    /* A tile's scales and its zero points, if they have to be spread. */
    uint32_t spread[2][MO_MOST_TILE_BYTES + MO_CODEC_RUN];
    _Alignas(MO_CACHE_LINE) uint8_t images[2][MO_IMAGE_BYTES]; /* by operand */
    uint8_t slab[MO_WORKER_BYTES(MO_SLAB_ELEMENTS)];
} mo_scratch_t;

/* Brings the pool to its full size. On a machine with many cores, the first call allocates. Making
 * a plan calls this, so that running the plan never has to. */
mo_status_t mo_scratch_reserve(void);

/* Takes an area, and waits for one if all are held. Until it gives the area back, the caller must
 * not call a user's or a driver's code, nor take another area. */
mo_scratch_t *mo_scratch_take(void);

/* Lends up to `wanted` areas as a list, which may be empty, and never waits. These may be held
 * across a user's parallel_for, since some areas are always left for mo_scratch_take. */
mo_scratch_t *mo_scratch_lend(int wanted);

/* Gives back an area, or a list of them. */
void mo_scratch_return(mo_scratch_t *areas);

#endif
