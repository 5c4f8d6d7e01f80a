/* The fill kernels in use against the scalar ones, at every width and alignment. */
#include "kernels/fill.h"
#include "support/fixtures.h"
#include "support/random.h"

static mo_fill_nest_t random_fill(random_t *random, size_t element, size_t width, size_t *size) {
    mo_fill_nest_t fill = {.mask = 0xFF, .bytes = {.count = 3, .loops = {{(int64_t)width, {1}}}}};
    random_bytes(random, fill.pattern, element);
    for (size_t i = element; i < MO_PATTERN_SIZE; i++)
        fill.pattern[i] = fill.pattern[i - element];
    *size = width;
    for (mo_nest_loop_t *loop = fill.bytes.loops + 1; loop < fill.bytes.loops + 3; loop++) {
        loop->count = random_in(random, 1, 6);
        loop->stride[MO_DST] = (int64_t)*size + random_in(random, 1, 9);
        *size += (size_t)((loop->count - 1) * loop->stride[MO_DST]);
    }
    return fill;
}

TEST_VECTORS(fill_kernels_match_the_scalar_ones, 1) {
    use_vector_isa(_i);
    random_t random = {6};
    for (size_t element = 1; element <= 16; element *= 2)
        for (size_t width = element; width < 6000; width += width < 200 ? element : 97 * element) {
            size_t size = 0;
            const mo_fill_nest_t fill = random_fill(&random, element, width, &size);
            guarded_t got = guarded_create(size, one_in(&random, 2));
            uint8_t *expected = malloc(size);
            random_bytes(&random, expected, size);
            memcpy(got.bytes, expected, size);
            mo_fill_scalar(expected, &fill);
            mo_fill_kernels()->fill(got.bytes, &fill);
            EXPECT(memcmp(got.bytes, expected, size) == 0, "fill of width %zu", width);
            for (int flips = 0; flips < 20; flips++) {
                EXPECT(mo_fill_kernels()->is_filled(got.bytes, &fill) ==
                           mo_is_filled_scalar(got.bytes, &fill),
                       "check of width %zu", width);
                memcpy(got.bytes, expected, size);
                got.bytes[random_in(&random, 0, (int)size - 1)] ^= 0x10;
            }
            guarded_release(got);
            free(expected);
        }
}
