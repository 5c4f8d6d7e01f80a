/* The fill kernels in use against the scalar ones, at every width and alignment. */
#include "kernels/fill.h"
#include "support/fixtures.h"
#include "support/random.h"

static mo_region_t random_region(random_t *random, size_t element, size_t width) {
    mo_region_t region = {.width = width, .mask = 0xFF, .loop_count = 2};
    random_bytes(random, region.pattern, element);
    for (size_t i = element; i < MO_PATTERN_SIZE; i++)
        region.pattern[i] = region.pattern[i - element];
    size_t reach = width;
    for (int i = 0; i < 2; i++) {
        region.loops[i] =
            (mo_loop_t){(size_t)random_in(random, 1, 6), reach + (size_t)random_in(random, 1, 9)};
        reach += (region.loops[i].count - 1) * region.loops[i].pitch;
    }
    region.offset = reach; /* the kernels ignore it, so it carries the size */
    return region;
}

TEST_VECTORS(fill_kernels_match_the_scalar_ones, 1) {
    use_vector_isa(_i);
    random_t random = {6};
    for (size_t element = 1; element <= 16; element *= 2)
        for (size_t width = element; width < 6000; width += width < 200 ? element : 97 * element) {
            mo_region_t region = random_region(&random, element, width);
            size_t size = region.offset;
            guarded_t got = guarded_create(size, one_in(&random, 2));
            uint8_t *expected = malloc(size);
            random_bytes(&random, expected, size);
            memcpy(got.bytes, expected, size);
            mo_fill_scalar(expected, &region);
            mo_fill_kernels()->fill(got.bytes, &region);
            EXPECT(memcmp(got.bytes, expected, size) == 0, "fill of width %zu", width);
            for (int flips = 0; flips < 20; flips++) {
                EXPECT(mo_fill_kernels()->is_filled(got.bytes, &region) ==
                           mo_is_filled_scalar(got.bytes, &region),
                       "check of width %zu", width);
                memcpy(got.bytes, expected, size);
                got.bytes[random_in(&random, 0, (int)size - 1)] ^= 0x10;
            }
            guarded_release(got);
            free(expected);
        }
}
