#include "run/scratch.h"

#include "base/compiler.h"
#include "base/number.h"
#include "base/os.h"
#include "kernels/convert_rows.h"
#include "nest/nest.h"

#include <stdatomic.h>

/* An area that is never used costs no memory. */
enum { AREAS = 64, CHUNK_BYTES = 4096, SMALL_TILE_BYTES = 1024, SMALL_SIDE = 80 };

#define AREA(tile_bytes, max_side, chunk_bytes)                                                    \
    struct {                                                                                       \
        _Alignas(MO_CACHE_LINE)                                                                    \
            uint8_t tiles[2][MO_STRETCHED(MO_STRETCHED(tile_bytes)) + MO_CACHE_LINE];              \
        uint8_t chunks[MO_CHUNK_BUFFERS][chunk_bytes];                                             \
        ptrdiff_t src_at[max_side], dst_at[max_side];                                              \
    }

#define SCRATCH(area, room)                                                                        \
    (&(mo_scratch_t){room,                                                                         \
                     {(area).tiles[0], (area).tiles[1]},                                           \
                     (area).src_at,                                                                \
                     (area).dst_at,                                                                \
                     (uint8_t *)(area).chunks,                                                     \
                     sizeof(area).chunks[0]})

_Static_assert(MO_MIN(MO_TILE_BYTES, (int)SMALL_TILE_BYTES) >= MO_MAX_ZEROS * MO_MAX_ELEMENT_SIZE,
               "a tile holds a block with its tail");
_Static_assert(MO_MIN(MO_MAX_OFFSETS, (int)SMALL_SIDE) >= MO_STRETCHED(MO_MAX_ZEROS),
               "so does a operand of a transposition");

static AREA(MO_TILE_BYTES, MO_MAX_OFFSETS, CHUNK_BYTES) areas[AREAS];

static struct { _Alignas(MO_CACHE_LINE) atomic_bool taken; } states[AREAS];

static MO_NOINLINE void work_on_the_stack(void (*work)(const mo_scratch_t *, void *),
                                          void *context) {
    AREA(SMALL_TILE_BYTES, SMALL_SIDE, MO_LEAST_CHUNK_BYTES) area;
    work(SCRATCH(area, ((mo_room_t){SMALL_TILE_BYTES, SMALL_SIDE})), context);
}

void mo_with_scratch(void (*work)(const mo_scratch_t *scratch, void *context), void *context) {
    static MO_THREAD_LOCAL unsigned last; /* that one is still in this core's cache */
    for (unsigned tries = 0, at = last; tries < AREAS; tries++, at = (at + 1) % AREAS) {
        if (atomic_exchange_explicit(&states[at].taken, true, memory_order_acquire))
            continue;
        last = at;
        work(SCRATCH(areas[at], MO_FULL_ROOM), context);
        atomic_store_explicit(&states[at].taken, false, memory_order_release);
        return;
    }
    work_on_the_stack(work, context);
}
