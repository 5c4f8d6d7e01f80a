/* Random reorders against the naive models, between pages that fault. */
#include "support/fixtures.h"
#include "support/trial.h"

static void run_trials(uint64_t seed, int count, int elements, bool same_type) {
    random_t random = {seed};
    for (int i = 0; i < scaled_down(count); i++) {
        trial_t trial;
        draw_trial(&random, &trial, elements, same_type);
        check_trial(&random, &trial, NULL);
    }
}

TEST_EACH_ISA(layouts_match_the_oracle) {
    use_isa(_i);
    run_trials(110 + _i, 2000, 2000, true);
    run_trials(120 + _i, 150, 60000, true);
}

TEST_EACH_ISA(conversions_match_the_oracle) {
    use_isa(_i);
    run_trials(130 + _i, 1500, 600, false);
    run_trials(140 + _i, 50, 30000, false);
}

/* Random layouts seldom line up as real ones do, which is when the fast kernels are chosen. */
TEST_EACH_ISA(usual_layouts_match_the_oracle) {
    use_isa(_i);
    static const char *const layouts[] = {"abcd",       "abcd",       "acdb",        "acdb",
                                          "cdba",       "aBcd16b",    "aBcd8b",      "aBcd4b",
                                          "aBcd2b",     "Abcd16a",    "ABcd8a4b",    "ABcd16b16a",
                                          "ABcd32a16b", "ABcd8b8a2b", "ABcd4b16a4b", "AcdB16a2b"};
    static const int sizes[] = {1, 1, 2, 3, 3, 3, 4, 5, 7, 8, 9, 16, 17, 24, 32, 33, 64, 70};
    static const mo_dtype_t types[] = {MO_U8, MO_F16, MO_F32, MO_F64, MO_S4};
    random_t random = {150 + _i};
    for (int done = 0; done < scaled_down(900);) {
        int64_t dims[4];
        for (int d = 0; d < 4; d++)
            dims[d] = sizes[random_in(&random, 0, COUNT(sizes) - 1)];
        if ((dims[0] + 8) * (dims[1] + 8) * dims[2] * dims[3] > 40000)
            continue;
        mo_dtype_t from = types[random_in(&random, 0, 4)];
        mo_dtype_t to = one_in(&random, 6) ? types[random_in(&random, 0, 4)] : from;
        trial_t trial = {named(to, dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
                         named(from, dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
                         .options.struct_size = sizeof trial.options};
        check_trial(&random, &trial, NULL);
        done++;
    }
}

TEST_EACH_ISA(interleaved_rows_match_the_oracle) {
    use_isa(_i);
    static const char *const layouts[] = {"abDC16c64d2c", "abDC16c64d4c", "abDC16c16d4c", "abCd2c",
                                          "abCd4c"};
    static const mo_dtype_t types[] = {MO_U8, MO_F16, MO_F32};
    random_t random = {160};
    for (int i = 0; i < COUNT(layouts) * COUNT(types); i++) {
        const int64_t dims[] = {1, 1, random_in(&random, 64, 70), random_in(&random, 128, 200)};
        const mo_dtype_t type = types[i % COUNT(types)];
        trial_t trial = {named(type, dims, layouts[i / COUNT(types)]), named(type, dims, "abcd"),
                         .options.struct_size = sizeof trial.options};
        check_trial(&random, &trial, NULL);
    }
}

/* Pixels with spare channels, and steps, make gaps. Guard pages lie against both ends of the
 * source. */
TEST_EACH_ISA(sources_with_small_gaps_match_the_oracle) {
    use_isa(_i);
    static const mo_dtype_t types[] = {MO_U8, MO_U8, MO_BF16, MO_F32};
    random_t random = {161};
    for (int i = 0; i < scaled_down_over(COUNT(types), 120); i++) {
        const int64_t dims[] = {1, random_in(&random, 1, 4), random_in(&random, 8, 20),
                                random_in(&random, 50, 140)};
        const mo_dtype_t type = types[i % COUNT(types)];
        trial_t trial = {named(one_in(&random, 4) ? MO_F16 : type, dims, i % 3 ? "acdb" : "abcd"),
                         named(type, dims, "acdb"), .options.struct_size = sizeof trial.options};
        int64_t *strides = trial.src.strides;
        strides[1] = one_in(&random, 4) ? -1 : random_in(&random, 1, 2);
        strides[3] = (llabs(strides[1]) * dims[1] + random_in(&random, 1, 3)) *
                     (one_in(&random, 4) ? -1 : 1);
        strides[0] = strides[2] = llabs(strides[3]) * dims[3] + random_in(&random, 0, 9);
        trial.src.strided = true;
        oracle_finish(&trial.src);
        check_trial(&random, &trial, NULL);
    }
}

/* These sizes lie on both sides of the largest tensor that is unpacked whole. */
TEST_VECTORS(odd_tensors_of_nibbles_match_the_oracle, 1) {
    use_vector_isa(_i);
    static const char *const layouts[] = {"abcd",   "abdc",   "dcba",
                                          "abcD8d", "abCd4c", "abDC16c8d2c"};
    static const mo_dtype_t types[] = {MO_S4, MO_U4, MO_F4_E2M1, MO_S8, MO_BF16};
    random_t random = {162};
    for (int i = 0; i < scaled_down_over(COUNT(types), 30); i++) {
        const int64_t row = random_in(&random, 3, 70) | 1,
                      dims[] = {1, 3, random_in(&random, 20000, 40000) / row | 1, row};
        const mo_dtype_t pair[] = {types[i % COUNT(types)], types[random_in(&random, 0, 2)]};
        const trial_t trial = {
            named(pair[i % 2], dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
            named(pair[!(i % 2)], dims, layouts[random_in(&random, 0, COUNT(layouts) - 1)]),
            .options.struct_size = sizeof trial.options};
        check_trial(&random, &trial, NULL);
    }
}

static const struct {
    int64_t dims[4];
    const char *src_layout, *dst_layout;
    mo_dtype_t src, dst;
} large[] = {
    {{3, 67, 41, 43}, "abcd", "aBcd16b", MO_F32, MO_F32},
    {{1, 3, 500, 333}, "acdb", "abcd", MO_U8, MO_F32},
    {{1, 1, 1101, 1003}, "abcd", "abdc", MO_U4, MO_U4},
    {{1, 1, 1100, 1002}, "abcd", "abdc", MO_U4, MO_U4},
    {{1, 1, 1, 200003}, "abcd", "abcd", MO_F32, MO_S4},
    {{2, 1, 1, 1000001}, "abcd", "abcd", MO_U8, MO_U8},
    /* Both sides crowd the cache, so it goes by way of scratch. */
    {{1, 1, 512, 512}, "abcd", "abdc", MO_F64, MO_F64},
    /* Large enough to be written past the cache. */
    {{1, 1, 1501, 1403}, "abcd", "abdc", MO_F64, MO_F64},
    {{1, 3, 500, 601}, "abcd", "aBcd16b", MO_U8, MO_F32},
};

TEST_EACH(large_reorders_are_split_over_threads, COUNT(large)) {
    random_t random = {16};
    trial_t trial = {named(large[_i].dst, large[_i].dims, large[_i].dst_layout),
                     named(large[_i].src, large[_i].dims, large[_i].src_layout),
                     .options.struct_size = sizeof trial.options};
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    check_trial(&random, &trial, stream);
    ck_assert_int_gt(jobs, 0);
    mo_stream_release(stream);
}
