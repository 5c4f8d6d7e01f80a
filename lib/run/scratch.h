/* Memory for a pass to work in. It is never allocated, and too large for a small thread's stack. */
#ifndef MO_RUN_SCRATCH_H
#define MO_RUN_SCRATCH_H

#include <stddef.h>
#include <stdint.h>

/* What a pass may count on. */
typedef struct {
    int64_t tile_bytes;
    int64_t max_side; /* the most rows, and the most columns, or units, in one move */
} mo_room_t;

enum { MO_TILE_BYTES = 16 << 10, MO_MAX_OFFSETS = 640 };

#define MO_FULL_ROOM ((mo_room_t){MO_TILE_BYTES, MO_MAX_OFFSETS})

/* On each of two loops a tile may stretch by one part in MO_STRETCH, to save a sliver's pass. */
enum { MO_STRETCH = 4 };

#define MO_STRETCHED(size) ((size) + (size) / MO_STRETCH)

typedef struct {
    mo_room_t room;
    uint8_t *tiles[2];          /* each holds a tile that is stretched twice, and a line more */
    ptrdiff_t *src_at, *dst_at; /* each has `max_side` entries */
    uint8_t *chunks;            /* MO_CHUNK_BUFFERS of `chunk_bytes`, for a conversion */
    ptrdiff_t chunk_bytes;
} mo_scratch_t;

/* Calls `work` with one of the process's areas or, if all are in use, a small one on the stack. */
void mo_with_scratch(void (*work)(const mo_scratch_t *scratch, void *context), void *context);

#endif
