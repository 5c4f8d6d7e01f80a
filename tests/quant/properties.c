/* Random quantisations against the naive model. */
#include "support/devices.h"
#include "support/quant_trial.h"

static void run_trials(uint64_t seed, int count, int elements, mo_device_t *device) {
    random_t random = {seed};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    for (int i = 0; i < scaled_down(count); i++) {
        quant_trial_t trial;
        int64_t dims[ORACLE_RANK];
        const int rank = oracle_random_dims(&random, dims, elements);
        draw_quant_trial(&random, &trial, rank, dims, NULL);
        for (int k = 0, mixed = one_in(&random, 3); k < QUANT_PARTS; k++)
            trial.devices[k] = mixed && one_in(&random, 2) ? NULL : device;
        check_quant_trial(&random, &trial, i % 2 ? stream : NULL);
    }
    mo_stream_release(stream);
}

TEST_EACH_ISA(groups_match_the_oracle) {
    use_isa(_i);
    run_trials(300 + _i, 500, 500, NULL);
    run_trials(310 + _i, 24, 20000, NULL);
}

TEST_EACH_DEVICE(groups_match_the_oracle_on_devices) {
    run_trials(320 + _i, _i <= FIRST_VENDOR ? 48 : 12, 300, test_device(_i));
}

/* Each takes several slabs, which the layouts cut in their own ways. */
static const struct {
    int64_t dims[4], group[4];
    const char *real, *quantized;
} large[] = {
    {{1, 1, 130, 576}, {1, 1, 1, 128}, "abcd", "abDC16c64d2c"},
    {{1, 1, 201, 333}, {1, 1, 1, 32}, "abcd", "abcd"},
    {{1, 1, 260, 270}, {1, 1, 128, 128}, "abcd", "abcd"},
    {{1, 1, 300, 230}, {1, 1, 300, 1}, "abcd", "abDc8d"},
    {{1, 2, 150, 240}, {1, 1, 1, 240}, "abcd", "abdc"},
    {{1, 1, 251, 281}, {1, 1, 251, 281}, "abdc", "abcd"},
    {{1, 1, 2, 35001}, {1, 1, 1, 35001}, "abcd", "abcd"},
    {{1, 1, 300, 224}, {1, 1, 1, 4}, "abcd", "abcd"},
};

TEST_EACH(large_groups_match_the_oracle, 2 * COUNT(large)) {
    random_t random = {330 + _i};
    const int which = _i % COUNT(large);
    quant_trial_t trial;
    draw_quant_trial(&random, &trial, 4, large[which].dims, large[which].group);
    trial.layouts[REAL] =
        named(_i < COUNT(large) ? MO_F32 : MO_BF16, large[which].dims, large[which].real);
    trial.layouts[QUANTIZED] =
        named(dtype_of(trial.layouts[QUANTIZED].type), large[which].dims, large[which].quantized);
    check_quant_trial(&random, &trial, NULL);
}

TEST_EACH_ISA(short_rows_match_the_oracle) {
    use_isa(_i);
    random_t random = {340 + _i};
    for (int i = 0; i < scaled_down(200); i++) {
        const int64_t dims[] = {1, 2, random_in(&random, 1, 40), random_in(&random, 1, 17)};
        const int64_t down[] = {1, 1, random_in(&random, 2, 40), 1}, along[] = {1, 2, 1, dims[3]};
        quant_trial_t trial;
        draw_quant_trial(&random, &trial, 4, dims, i % 3 ? down : along);
        for (int k = REAL; k <= QUANTIZED; k++)
            trial.layouts[k] = named(dtype_of(trial.layouts[k].type), dims, "abcd");
        check_quant_trial(&random, &trial, NULL);
    }
}

/* Too large for the model, so threads are held to the bytes that one thread gives. */
TEST_EACH(threads_give_the_same_bits, COUNT(large)) {
    char text[64];
    const int64_t *dims = large[_i].dims, *group = large[_i].group, rows = 8 * dims[2];
    const int64_t own_group[] = {1, 1, group[2] == dims[2] ? rows : group[2], group[3]};
    snprintf(text, sizeof text, "f32:1x%dx%dx%d:%s", (int)dims[1], (int)rows, (int)dims[3],
             large[_i].real);
    mo_memory_t *real = create(text), *made[2][4];
    random_t random = {340};
    float *values = mo_memory_get_data_handle(real);
    for (int64_t i = 0; i < mo_desc_element_count(mo_memory_desc(real)); i++)
        values[i] = (float)random_in(&random, -999, 9999);
    int jobs = 0;
    mo_stream_t *streams[] = {NULL, threaded_stream(3, &jobs)};
    for (int s = 0; s < 2; s++) {
        made[s][REAL] = create(text_of(mo_memory_desc(real)));
        snprintf(text, sizeof text, "u4:1x%dx%dx%d:%s", (int)dims[1], (int)rows, (int)dims[3],
                 large[_i].quantized);
        made[s][QUANTIZED] = create(text);
        for (int k = SCALES; k <= ZERO_POINTS; k++) {
            snprintf(text, sizeof text, "%s:1x%dx%dx%d", k == SCALES ? "f16" : "u4", (int)dims[1],
                     (int)((rows - 1) / own_group[2] + 1), (int)((dims[3] - 1) / group[3] + 1));
            made[s][k] = create(text);
        }
        const mo_quant_t quant = {
            sizeof quant,         0,   MO_SCALES_MINMAX, own_group, made[s][SCALES],
            made[s][ZERO_POINTS], NULL};
        OK(mo_quantize(made[s][QUANTIZED], real, &quant, streams[s]));
        OK(mo_dequantize(made[s][REAL], made[s][QUANTIZED], &quant, streams[s]));
    }
    ck_assert_int_gt(jobs, 0);
    for (int k = 0; k < QUANT_PARTS; k++) {
        SAME_BYTES(mo_memory_get_data_handle(made[0][k]), mo_memory_get_data_handle(made[1][k]),
                   mo_desc_size(mo_memory_desc(made[0][k])));
        RELEASE(made[0][k], made[1][k]);
    }
    mo_stream_release(streams[1]);
    mo_memory_release(real);
}
