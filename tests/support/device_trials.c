#include "support/numbers.h"
#include "support/device_trials.h"

#include "support/quant_trial.h"

const long *launch_count;

static long launches(void) {
    return launch_count ? *launch_count : 0;
}

void check_reorders_within(mo_device_t *device, uint64_t seed, int count) {
    random_t random = {seed};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    for (int i = 0; i < scaled_down(count); i++) {
        trial_t trial;
        draw_trial(&random, &trial, i % 16 ? 600 : 20000, one_in(&random, 2));
        trial.dst_device = trial.src_device = device;
        check_trial(&random, &trial, i % 2 ? stream : NULL);
    }
    mo_stream_release(stream);
}

void check_quantisations_within(mo_device_t *device, uint64_t seed, int count) {
    random_t random = {seed};
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    for (int i = 0; i < scaled_down(count); i++) {
        quant_trial_t trial;
        int64_t dims[ORACLE_RANK];
        const int rank = oracle_random_dims(&random, dims, i % 16 ? 400 : 10000);
        draw_quant_trial(&random, &trial, rank, dims, NULL);
        for (int k = 0; k < QUANT_PARTS; k++)
            trial.devices[k] = device;
        const long before = launches();
        check_quant_trial(&random, &trial, i % 2 ? stream : NULL);
        EXPECT(!launch_count || launches() > before || !trial.layouts[REAL].size,
               "%s and %s were staged", trial.layouts[REAL].text, trial.layouts[QUANTIZED].text);
    }
    mo_stream_release(stream);
}

static int code_count(void) {
    return 2 * scaled_down(2048);
}

/* A random top, and then few bits set or few clear, which makes ties and their neighbours. */
static void draw_codes(random_t *random, mo_memory_t *memory) {
    uint8_t *bytes = mo_memory_get_data_handle(memory);
    const size_t size = mo_desc_size(mo_memory_desc(memory)), width = size / (size_t)code_count();
    random_bytes(random, bytes, size);
    for (size_t at = 0; width >= 4 && at < size; at += width) {
        uint64_t code = 0;
        const int kept = random_in(random, 0, 8 * (int)(width < 8 ? width : 8) - 1);
        memcpy(&code, bytes + at, width < 8 ? width : 8);
        code = (code >> kept << kept) + (uint64_t)random_in(random, -1, 1);
        code = one_in(random, 4) ? code >> random_in(random, 0, 63) : code;
        memcpy(bytes + at, &code, width < 8 ? width : 8);
    }
}

static void check_conversion(random_t *random, const mo_memory_t *here, const mo_memory_t *there,
                             mo_dtype_t to) {
    static const float scales[] = {1, 3, -0.1F, 0, 1e-42F, 3e38F, 0x1p-126F, 1e-3F};
    char text[32];
    snprintf(text, sizeof text, "%s:%d", mo_dtype_name(to), code_count());
    mo_memory_t *expected = create(text), *made = create_on(mo_memory_device(there), text, 0),
                *got = create(text);
    for (int turn = 0; turn < 4; turn++) {
        mo_reorder_options_t options = {sizeof options,
                                        .flags = turn == 1 || one_in(random, 4) ? MO_SATURATE : 0};
        const int32_t zero_point = random_in(random, 0, 7);
        if (turn >= 2) {
            options.flags |= turn == 2 ? MO_QUANTIZE : MO_DEQUANTIZE;
            options.scale_count = 1;
            options.scales = &scales[random_in(random, 0, COUNT(scales) - 1)];
            options.zero_points =
                model_is_integer(turn == 2 ? to : mo_desc_dtype(mo_memory_desc(here))) ? &zero_point
                                                                                       : NULL;
        }
        if (mo_reorder(expected, here, &options, NULL) == MO_UNSUPPORTED)
            continue;
        const long before = launches();
        OK(mo_reorder(made, there, &options, NULL));
        const bool is_a_copy = turn < 2 && to == mo_desc_dtype(mo_memory_desc(here));
        EXPECT(!launch_count || launches() > before || is_a_copy, "%s to %s was staged",
               text_of(mo_memory_desc(here)), text);
        OK(mo_reorder(got, made, NULL, NULL));
        const uint8_t *ours = mo_memory_get_data_handle(got),
                      *right = mo_memory_get_data_handle(expected);
        for (size_t i = 0; i < mo_desc_size(mo_memory_desc(got)); i++)
            EXPECT(ours[i] == right[i], "%s to %s, flags 0x%x, scale %g: byte %zu is %x, not %x",
                   text_of(mo_memory_desc(here)), text, options.flags,
                   options.scales ? (double)*options.scales : 1, i, ours[i], right[i]);
    }
    RELEASE(expected, made, got);
}

void check_conversions_within(mo_device_t *device) {
    random_t random = {61};
    for (int from = 0; from < ORACLE_TYPE_COUNT; from++) {
        char text[32];
        snprintf(text, sizeof text, "%s:%d", oracle_types[from].name, code_count());
        mo_memory_t *here = create(text), *there = create_on(device, text, 0);
        draw_codes(&random, here);
        OK(mo_reorder(there, here, NULL, NULL));
        for (int to = 0; to < ORACLE_TYPE_COUNT; to++)
            check_conversion(&random, here, there, oracle_types[to].dtype);
        RELEASE(here, there);
    }
}

static const struct {
    int64_t dims[4];
    const char *src_layout, *dst_layout;
    mo_dtype_t src, dst;
    int64_t group[4]; /* with one, it is quantised */
} large[LARGE_CASES] = {
    {{2, 35, 31, 33}, "abcd", "aBcd16b", MO_F32, MO_BF16, {0}},
    {{1, 1, 130, 576}, "abcd", "abDC16c64d2c", MO_BF16, MO_S4, {1, 1, 1, 128}},
    {{1, 1, 301, 303}, "abcd", "abdc", MO_U4, MO_U4, {0}},
    {{1, 3, 150, 151}, "abcd", "aBcd16b", MO_F32, MO_F32, {0}},
    {{90, 90, 3, 3}, "abcd", "ABcd4b16a4b", MO_S8, MO_S8, {0}},
    {{2, 48, 30, 30}, "acdb", "aBcd16b", MO_F16, MO_F16, {0}},
    {{1, 3, 150, 151}, "acdb", "abcd", MO_U8, MO_F32, {0}},
    {{1, 1, 1, 70001}, "abcd", "abcd", MO_F16, MO_F8_E4M3, {0}},
    {{1, 1, 260, 270}, "abcd", "abdc", MO_F64, MO_S32, {0}},
    {{1, 1, 260, 270}, "abcd", "abcd", MO_F32, MO_C64, {0}},
    {{1, 1, 260, 270}, "abcd", "abcd", MO_F32, MO_F8_E4M3, {1, 1, 128, 128}},
    {{1, 1, 300, 230}, "abcd", "abcd", MO_F32, MO_U8, {1, 1, 300, 1}},
};

void check_large_case_within(mo_device_t *device, int which) {
    random_t random = {62 + (uint64_t)which};
    const oracle_t src = named(large[which].src, large[which].dims, large[which].src_layout),
                   dst = named(large[which].dst, large[which].dims, large[which].dst_layout);
    if (!large[which].group[0]) {
        check_trial(&random,
                    &(trial_t){dst,
                               src,
                               {.struct_size = sizeof(mo_reorder_options_t)},
                               .dst_device = device,
                               .src_device = device},
                    NULL);
        return;
    }
    quant_trial_t trial;
    do
        draw_quant_trial(&random, &trial, 4, large[which].dims, large[which].group);
    while (trial.rule != (large[which].dst == MO_F8_E4M3 ? MO_SCALES_ABSMAX : MO_SCALES_MINMAX) ||
           trial.layouts[QUANTIZED].type != dst.type);
    trial.layouts[REAL] = src;
    trial.layouts[QUANTIZED] = dst;
    for (int k = 0; k < QUANT_PARTS; k++)
        trial.devices[k] = device;
    check_quant_trial(&random, &trial, NULL);
    trial.flags = MO_DEQUANTIZE;
    trial.rule = MO_SCALES_GIVEN;
    check_quant_trial(&random, &trial, NULL);
}
