/* A region: equal runs of bytes at regular steps, all holding one pattern. */
#ifndef MO_BASE_REGION_H
#define MO_BASE_REGION_H

#include <memobj/backend.h>

enum { MO_MAX_FILL_LOOPS = 24, MO_PATTERN_SIZE = 16 };

/* As a mo_fill_t, but its loops are in memory order, and the first two are set even if unused. */
typedef struct {
    size_t offset, width;
    uint8_t pattern[MO_PATTERN_SIZE];
    uint8_t mask;
    int loop_count;
    mo_loop_t loops[MO_MAX_FILL_LOOPS];
} mo_region_t;

#endif
