/* The scalar kernels for fills, and the loops around any kernel. */
#include "kernels/fill.h"

#include <memobj/cpu.h>

#include <string.h>

/* The offset of a run, by its turns of the two loops around it. */
static int64_t run_at(const mo_fill_nest_t *fill, int64_t inner, int64_t outer) {
    return inner * fill->bytes.loops[1].stride[MO_DST] +
           outer * fill->bytes.loops[2].stride[MO_DST];
}

void mo_fill_scalar(uint8_t *start, const mo_fill_nest_t *fill) {
    const size_t width = (size_t)fill->bytes.loops[0].count,
                 whole = width - width % MO_PATTERN_SIZE;
    for (int64_t j = 0; j < fill->bytes.loops[2].count; j++)
        for (int64_t i = 0; i < fill->bytes.loops[1].count; i++) {
            uint8_t *run = start + run_at(fill, i, j);
            for (size_t at = 0; at < whole; at += MO_PATTERN_SIZE)
                memcpy(run + at, fill->pattern, MO_PATTERN_SIZE);
            memcpy(run + whole, fill->pattern, width - whole);
        }
}

bool mo_is_filled_scalar(const uint8_t *start, const mo_fill_nest_t *fill) {
    const size_t width = (size_t)fill->bytes.loops[0].count, head = MO_MIN(width, MO_PATTERN_SIZE);
    for (int64_t j = 0; j < fill->bytes.loops[2].count; j++)
        for (int64_t i = 0; i < fill->bytes.loops[1].count; i++) {
            const uint8_t *run = start + run_at(fill, i, j);
            /* The run starts with the pattern, and goes on as it started. */
            if (memcmp(run, fill->pattern, head) != 0 || memcmp(run + head, run, width - head) != 0)
                return false;
        }
    return true;
}

static void fill_nibbles(uint8_t *start, const mo_fill_nest_t *fill) {
    const uint8_t keep = (uint8_t)~fill->mask, set = fill->pattern[0] & fill->mask;
    for (int64_t j = 0; j < fill->bytes.loops[2].count; j++)
        for (int64_t i = 0; i < fill->bytes.loops[1].count; i++) {
            uint8_t *byte = start + run_at(fill, i, j);
            *byte = (*byte & keep) | set;
        }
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

static void fill_from(int level, uint8_t *start, const mo_fill_nest_t *fill,
                      void (*kernel)(uint8_t *, const mo_fill_nest_t *)) {
    const mo_nest_loop_t *loop = &fill->bytes.loops[level];
    if (level < MO_FILL_KERNEL_LOOPS)
        kernel(start, fill);
    else
        for (int64_t i = 0; i < loop->count; i++)
            fill_from(level - 1, start + i * loop->stride[MO_DST], fill, kernel);
}

void mo_fill_on_host(uint8_t *base, const mo_fill_nest_t *fill) {
    void (*kernel)(uint8_t *, const mo_fill_nest_t *) =
        fill->mask == 0xFF ? mo_fill_kernels()->fill : fill_nibbles;
    if (fill->bytes.count == MO_FILL_KERNEL_LOOPS)
        kernel(base + fill->bytes.at[MO_DST], fill);
    else
        fill_from(fill->bytes.count - 1, base + fill->bytes.at[MO_DST], fill, kernel);
}

/* Lowers `*lowest` to any dirty byte before it. Loops may interleave, so the first dirty byte that
 * is found need not be the lowest. */
static void find_from(int level, const uint8_t *base, int64_t start, const mo_fill_nest_t *fill,
                      int64_t *lowest) {
    if (level == MO_FILL_KERNEL_LOOPS - 1 && fill->mask == 0xFF &&
        mo_fill_kernels()->is_filled(base + start, fill))
        return;
    const mo_nest_loop_t *loop = &fill->bytes.loops[level];
    for (int64_t i = 0; i < loop->count && start + i * loop->stride[MO_DST] < *lowest; i++)
        if (level > 0)
            find_from(level - 1, base, start + i * loop->stride[MO_DST], fill, lowest);
        else if ((base[start + i] ^ fill->pattern[i % MO_PATTERN_SIZE]) & fill->mask)
            *lowest = start + i;
}

int64_t mo_find_dirty_on_host(const uint8_t *base, const mo_fill_nest_t *fill) {
    int64_t lowest = INT64_MAX;
    find_from(fill->bytes.count - 1, base, fill->bytes.at[MO_DST], fill, &lowest);
    return lowest;
}
