/* What only large reorders do, and only on some makers' CPUs: prefetching, bands, tiles that skip
 * scratch, and writing past the cache. Here the linker lets small ones do it. */
#include "base/isa.h"
#include "support/test.h"
#include "support/trial.h"

static mo_cache_thresholds_t thresholds = {SIZE_MAX, SIZE_MAX, SIZE_MAX};

mo_cache_thresholds_t __wrap_mo_cache_thresholds(void);
mo_cache_thresholds_t __wrap_mo_cache_thresholds(void) {
    return thresholds;
}

TEST_VECTORS(every_threshold_gives_the_same_bytes, 4) {
    static const mo_cache_thresholds_t each[] = {
        {0, SIZE_MAX, 0}, {SIZE_MAX, 0, 0}, {0, 0, 0}, {0, SIZE_MAX, SIZE_MAX}};
    static const char *const layouts[] = {"abcd", "acdb", "cdba", "dcba", "aBcd16b", "ABcd8b16a2b"};
    static const mo_dtype_t types[] = {MO_F32, MO_F32, MO_F64, MO_BF16, MO_U8};
    thresholds = each[use_vector_isa(_i)];
    random_t random = {(uint64_t)_i + 90};
    for (int i = 0; i < scaled_down(100); i++) {
        trial_t trial;
        draw_trial(&random, &trial, i % 8 ? 3000 : 60000, i % 3);
        check_trial(&random, &trial, NULL);
    }
    for (int i = 0; i < scaled_down_over(COUNT(types), 8); i++) {
        const int64_t dims[] = {random_in(&random, 130, 400), random_in(&random, 130, 400),
                                random_in(&random, 1, 2), 1};
        const mo_dtype_t type = types[i % COUNT(types)];
        const trial_t trial = {
            named(i % 4 ? type : MO_F16, dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
            named(type, dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
            .options.struct_size = sizeof trial.options};
        check_trial(&random, &trial, NULL);
    }
}

static mo_memory_t *create_rows(mo_dtype_t dtype, int64_t pitch) {
    char text[64];
    snprintf(text, sizeof text, "%s:17x512:strides=%d,1", mo_dtype_name(dtype), (int)pitch);
    return create_on(NULL, text, MO_ZERO_DATA);
}

/* Only whole cache lines are written past the cache, and these rows start anywhere in one. */
TEST_VECTORS(blocks_decode_past_the_cache_to_the_same_bytes, 1) {
    use_vector_isa(_i);
    random_t random = {95};
    for (mo_dtype_t dtype = MO_Q4_0; dtype <= MO_Q6_K; dtype++) {
        mo_memory_t *blocks = create_rows(dtype, 512), *values[2];
        random_bytes(&random, mo_memory_get_data_handle(blocks),
                     mo_desc_size(mo_memory_desc(blocks)));
        for (int past = 0; past < 2; past++) {
            thresholds = (mo_cache_thresholds_t){SIZE_MAX, past ? 0 : SIZE_MAX, 0};
            values[past] = create_rows(MO_F32, 516);
            OK(mo_reorder(values[past], blocks, NULL, NULL));
        }
        EXPECT(same_bytes(mo_memory_get_data_handle(values[0]),
                          mo_memory_get_data_handle(values[1]),
                          mo_desc_size(mo_memory_desc(values[0]))),
               "%s differs", mo_dtype_name(dtype));
        RELEASE(blocks, values[0], values[1]);
    }
}
