/* The scalar kernels that fill and check runs. */
#include "base/compiler.h"
#include "kernels/fill.h"

#include <string.h>

void mo_fill_scalar(uint8_t *start, const mo_region_t *region) {
    size_t width = region->width, whole = width - width % MO_PATTERN_SIZE;
    for (size_t j = 0; j < region->loops[1].count; j++)
        for (size_t i = 0; i < region->loops[0].count; i++) {
            uint8_t *run = start + j * region->loops[1].pitch + i * region->loops[0].pitch;
            for (size_t at = 0; at < whole; at += MO_PATTERN_SIZE)
                memcpy(run + at, region->pattern, MO_PATTERN_SIZE);
            memcpy(run + whole, region->pattern, width - whole);
        }
}

bool mo_is_filled_scalar(const uint8_t *start, const mo_region_t *region) {
    size_t head = MO_MIN(region->width, MO_PATTERN_SIZE);
    for (size_t j = 0; j < region->loops[1].count; j++)
        for (size_t i = 0; i < region->loops[0].count; i++) {
            const uint8_t *run = start + j * region->loops[1].pitch + i * region->loops[0].pitch;
            /* It starts with the pattern, and goes on as it started. */
            if (memcmp(run, region->pattern, head) != 0 ||
                memcmp(run + head, run, region->width - head) != 0)
                return false;
        }
    return true;
}
