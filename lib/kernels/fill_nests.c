/* The scalar kernels that fill and check runs. */
#include "base/compiler.h"
#include "kernels/fill.h"

#include <memobj/cpu.h>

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

const mo_fill_kernels_t *mo_fill_kernels(void) {
    static const mo_fill_kernels_t scalar = {mo_fill_scalar, mo_is_filled_scalar};
#if defined(__x86_64__)
    const mo_fill_kernels_t *vector = &mo_fill_kernels_avx2;
#elif defined(__aarch64__)
    const mo_fill_kernels_t *vector = &mo_fill_kernels_neon;
#else
    const mo_fill_kernels_t *vector = &scalar;
#endif
    return mo_cpu_get_isa() == MO_ISA_SCALAR ? &scalar : vector;
}

static void fill_nibbles(uint8_t *start, const mo_region_t *region) {
    uint8_t keep = (uint8_t)~region->mask, set = region->pattern[0] & region->mask;
    for (size_t j = 0; j < region->loops[1].count; j++)
        for (size_t i = 0; i < region->loops[0].count; i++) {
            uint8_t *byte = start + j * region->loops[1].pitch + i * region->loops[0].pitch;
            *byte = (*byte & keep) | set;
        }
}

static void fill_from(int level, uint8_t *start, const mo_region_t *region,
                      void (*kernel)(uint8_t *, const mo_region_t *)) {
    if (level < 2) {
        kernel(start, region);
        return;
    }
    for (size_t i = 0; i < region->loops[level].count; i++)
        fill_from(level - 1, start + i * region->loops[level].pitch, region, kernel);
}

void mo_region_fill(uint8_t *base, const mo_region_t *region) {
    void (*kernel)(uint8_t *, const mo_region_t *) =
        region->mask == 0xFF ? mo_fill_kernels()->fill : fill_nibbles;
    if (region->loop_count <= 2)
        kernel(base + region->offset, region);
    else
        fill_from(region->loop_count - 1, base + region->offset, region, kernel);
}

/* Lowers `*lowest` to any dirty byte before it. Loops may interleave, so the first one found need
 * not be the lowest. */
static void find_from(int level, const uint8_t *base, size_t start, const mo_region_t *region,
                      size_t *lowest) {
    if (level == 1 && region->mask == 0xFF && mo_fill_kernels()->is_filled(base + start, region))
        return;
    if (level < 0) {
        for (size_t i = 0; i < region->width && start + i < *lowest; i++)
            if ((base[start + i] ^ region->pattern[i % MO_PATTERN_SIZE]) & region->mask)
                *lowest = start + i;
        return;
    }
    mo_loop_t loop = region->loops[level];
    for (size_t i = 0; i < loop.count && start + i * loop.pitch < *lowest; i++)
        find_from(level - 1, base, start + i * loop.pitch, region, lowest);
}

size_t mo_region_find_dirty(const uint8_t *base, const mo_region_t *region) {
    size_t lowest = SIZE_MAX;
    find_from(MO_MAX(region->loop_count - 1, 1), base, region->offset, region, &lowest);
    return lowest;
}
