#include "support/kernel_cases.h"

#include "support/oracle.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
const kernel_case_t kernel_cases[KERNEL_CASES] = {
    {REORDER, "bf16:256x256", "f32:256x256"},
    {REORDER, "f8_e4m3:256x256", "bf16:256x256"},
    {REORDER, "f32:256x256:ba", "f32:256x256"},
    {REORDER, "f16:256x256:ba", "f16:256x256"},
    {REORDER, "u8:256x256:ba", "u8:256x256"},
    {REORDER, "f32:2x3x128x128:nhwc", "f32:2x3x128x128"},
    {REORDER, "bf16:256x256:BA16a64b2a", "bf16:256x256"},
    {REORDER, "s8:256x256:BA16a64b4a", "s8:256x256"},
    {REORDER, "f16:2x32x32x32:nChw16c", "f32:2x32x32x32"},
    {REORDER, "s4:64x1024", "f16:64x1024", "f16:64x32", NULL, {1, 32}, MO_SCALES_ABSMAX},
    {REORDER, "f16:64x1024", "s4:64x1024", "f16:64x32", NULL, {1, 32}},
    {REORDER, "f8_e4m3:256x256", "bf16:256x256", "f32:2x2", NULL, {128, 128}, MO_SCALES_ABSMAX},
    {GATHER, "f32:128x512", "bf16:300x512"},
    {SCATTER, "f16:512x4x128:AbC16a128c", "f32:128x4x128"},
    {REORDER, "f32:2x3x128x128", "u8:2x3x128x128:nhwc"},
    {REORDER, "u4:256x256:BA16a64b2a", "bf16:256x256", "bf16:256x8", "u8:256x8", {1, 32}, MO_SCALES_MINMAX},
    {PAD, "f32:2x3x64x64:nChw16c", "f32:1"},
    {PAD, "u8:2x35x60x60:nChw32c:fill=7", "f32:1"},
    {REORDER, "u8:301x303:ba", "u8:301x303"},
    {REORDER, "f16:2x35x40x40:nChw16c", "f32:2x35x40x40"},
    {REORDER, "f32:70001", "f8_e5m2:70001"},
    {REORDER, "f64:260x270:ba", "s32:260x270"},
    {REORDER, "s8:8x11008", "f32:8x11008", "f32:8x1", NULL, {1, 11008}, MO_SCALES_FULL_RANGE},
    {REORDER, "f4_e2m1:64x1024", "bf16:64x1024", "e8m0:64x32", NULL, {1, 32}, MO_SCALES_MX},
    {REORDER, "q4_0:64x1024", "f32:64x1024"},
    {REORDER, "mxfp4:64x1024", "bf16:64x1024"},
    {REORDER, "q8_0:64x1024", "q5_1:64x1024"},
    {REORDER, "f16:64x1024:ba", "iq4_nl:64x1024"},
    {GATHER, "f16:128x512", "q5_0:300x512", .has_host_indices = true},
    {SCATTER, "q4_1:200x4x128", "bf16:128x4x128"},
    {SCATTER, "s8:512x4x128:AbC16a8c", "f16:128x4x128", "f16:512x4x1", NULL, {1, 1, 128}, MO_SCALES_ABSMAX}};
/* clang-format on */

void (*around_kernel_call)(mo_stream_t *stream, bool is_done);

enum { DST, SRC, SCALES, ZERO_POINTS, INDICES, OBJECTS };

/* Most are ordinary numbers, and a few are any bytes at all. */
static mo_memory_t *create_random(random_t *random, const char *text, bool is_tame) {
    mo_memory_t *memory = create(text), *values = NULL;
    const mo_desc_t *desc = mo_memory_desc(memory);
    const size_t size = mo_desc_size(desc);
    uint8_t *bytes = mo_memory_get_data_handle(memory);
    OK(mo_memory_create_from_text(&values, "f32", mo_desc_rank(desc), mo_desc_dims(desc), NULL, 0));
    float *numbers = mo_memory_get_data_handle(values);
    for (int64_t i = 0; i < mo_desc_element_count(desc); i++)
        numbers[i] =
            (float)random_in(random, is_tame ? 1 : -3000, 3000) / (is_tame ? 512.0F : 97.0F);
    if (mo_reorder(memory, values, NULL, NULL) != MO_OK) /* The type is only a source. */
        random_bytes(random, bytes, size);
    for (size_t i = 0; i < size / 128 && !is_tame; i++)
        bytes[random_in(random, 0, (int)size - 1)] =
            (uint8_t)(i % 2 ? random_in(random, 0, 255) : 0xFF);
    OK(mo_memory_zero_pad(memory, NULL));
    RELEASE(values);
    return memory;
}

/* Some are duplicates, and some are passed over. */
static mo_memory_t *create_indices(random_t *random, const kernel_case_t *job,
                                   mo_memory_t *const objects[]) {
    const int64_t count = mo_desc_dims(mo_memory_desc(objects[job->call == SCATTER]))[job->axis],
                  limit = mo_desc_dims(mo_memory_desc(objects[job->call == GATHER]))[job->axis];
    mo_memory_t *indices = NULL;
    OK(mo_memory_create_from_text(&indices, one_in(random, 2) ? "s64" : "s32:strides=-2", 1, &count,
                                  NULL, 0));
    for (int64_t i = 0; i < count; i++)
        OK(mo_memory_set_element(indices, &i, MO_S32,
                                 &(int32_t){random_in(random, -1, (int)limit - 1)}));
    return indices;
}

static mo_status_t call(const kernel_case_t *job, mo_memory_t *const objects[],
                        mo_stream_t *stream) {
    mo_memory_t *operands[] = {objects[DST], objects[SRC]}, *scaled = NULL;
    const int narrower = mo_dtype_bits(mo_desc_dtype(mo_memory_desc(objects[SRC]))) <
                         mo_dtype_bits(mo_desc_dtype(mo_memory_desc(objects[DST])));
    if (job->scales) {
        OK(mo_memory_with_scales(&scaled, operands[narrower],
                                 &(mo_quant_t){sizeof(mo_quant_t), 0, job->rule, job->group,
                                               objects[SCALES], objects[ZERO_POINTS], NULL}));
        operands[narrower] = scaled;
    }
    if (stream && around_kernel_call)
        around_kernel_call(stream, false);
    const mo_status_t status = job->call == PAD ? mo_memory_zero_pad(operands[DST], stream)
                               : job->call == REORDER
                                   ? mo_reorder(operands[DST], operands[SRC], NULL, stream)
                                   : (job->call == GATHER ? mo_gather : mo_scatter)(
                                         operands[DST], operands[SRC], job->axis, objects[INDICES],
                                         MO_SKIP_NEGATIVE, stream);
    if (stream && around_kernel_call)
        around_kernel_call(stream, true);
    mo_memory_release(scaled);
    return status;
}

static void check_case(random_t *random, mo_device_t *device, const kernel_case_t *job) {
    const char *const texts[] = {job->dst, job->src, job->scales, job->zero_points};
    mo_memory_t *here[OBJECTS] = {NULL}, *raw[OBJECTS] = {NULL}, *there[OBJECTS] = {NULL};
    mo_stream_t *stream = NULL;
    for (int k = 0; k < INDICES; k++)
        here[k] = texts[k] ? create_random(random, texts[k], k >= SCALES) : NULL;
    if (job->call >= GATHER)
        here[INDICES] = create_indices(random, job, here);
    for (int k = 0; k < OBJECTS; k++) {
        const size_t size = here[k] ? mo_desc_size(mo_memory_desc(here[k])) : 0;
        if (k == DST && job->call <= PAD)
            memset(mo_memory_get_data_handle(here[k]), 0x5A, size);
        if (k == INDICES && job->has_host_indices)
            there[k] = mo_memory_retain(here[k]);
        else if (here[k])
            there[k] =
                borrow_from(raw[k] = upload(device, mo_memory_get_data_handle(here[k]), size),
                            text_of(mo_memory_desc(here[k])), MO_TRUST_PADDING);
    }
    OK(mo_stream_create(&stream, device));
    const mo_status_t expected = call(job, here, NULL);
    EXPECT(call(job, there, stream) == expected, "%s from %s: %s", job->dst, job->src,
           mo_last_error());
    mo_stream_release(stream);
    for (int k = 0; k < OBJECTS; k++) {
        const size_t size = raw[k] ? mo_desc_size(mo_memory_desc(raw[k])) : 0;
        uint8_t *got = scratch(0, size + 1);
        const uint8_t *right = raw[k] ? mo_memory_get_data_handle(here[k]) : NULL;
        if (raw[k])
            download(got, raw[k]);
        for (size_t i = 0; i < size; i++)
            if (got[i] != right[i])
                ck_abort_msg("call %d, %s from %s, scales %s, rule %d, axis %d: byte %zu of object "
                             "%d is %x, not %x",
                             job->call, job->dst, job->src, job->scales ? job->scales : "none",
                             job->rule, job->axis, i, k, got[i], right[i]);
        RELEASE(there[k], raw[k], here[k]);
    }
}

void check_kernel_case(mo_device_t *device, const kernel_case_t *job) {
    check_case(&(random_t){7}, device, job);
}

#define PICK(random, list) (list)[random_in(random, 0, COUNT(list) - 1)]

enum { TEXT_SIZE = 96, FIRST_BLOCK_TYPE = 10 };

static const char *describe(char *text, const char *type, const int64_t *dims, const char *layout) {
    snprintf(text, TEXT_SIZE, "%s:%dx%dx%d:%s", type, (int)dims[0], (int)dims[1], (int)dims[2],
             layout);
    return text;
}

static void draw_scales(random_t *random, kernel_case_t *job, char texts[][TEXT_SIZE],
                        const int64_t *dims, bool is_integer) {
    static const char *const types[] = {"f32", "f16", "bf16"}, *const layouts[] = {
                                                                   "abc", "abc", "cab",
                                                                   "abc:pad=0+0,1+0,0+1"};
    static const int64_t sizes[] = {1, 1, 1, 16, 32, 128, 100000};
    int64_t counts[3];
    for (int d = 0; d < 3; d++) {
        job->group[d] =
            job->call != REORDER && d == job->axis && !one_in(random, 8) ? 1 : PICK(random, sizes);
        counts[d] = (dims[d] + job->group[d] - 1) / job->group[d];
    }
    const char *layout = PICK(random, layouts);
    job->rule = one_in(random, 3) ? MO_SCALES_GIVEN : MO_SCALES_ABSMAX;
    job->scales = describe(texts[SCALES], PICK(random, types), counts, layout);
    if (is_integer && one_in(random, 3)) {
        job->zero_points = describe(texts[ZERO_POINTS], "s16", counts, layout);
        job->rule = one_in(random, 2) ? MO_SCALES_MINMAX : job->rule;
    }
}

void check_random_kernel_cases(mo_device_t *device, uint64_t seed, int count, int64_t elements) {
    static const char *const types[] = {"s4",   "u4",   "s8",   "u8",   "f8_e4m3", "f8_e5m2",
                                        "f16",  "bf16", "f32",  "f64",  "q4_0",    "q4_1",
                                        "q5_0", "q5_1", "q8_0", "mxfp4"},
                             *const layouts[] = {"abc",      "bac",        "abc",
                                                 "acb",      "cba",        "aBc16b",
                                                 "AbC16a8c", "CaB4b16c2b", "abc:pad=0+0,1+1,0+8"};
    static const int64_t sizes[] = {1, 3, 8, 16, 33, 48, 64, 96, 128};
    random_t random = {seed};
    for (int i = 0; i < count; i++) {
        char texts[INDICES][TEXT_SIZE];
        const bool is_scaled = one_in(&random, 3), quantises = one_in(&random, 2);
        kernel_case_t job = {one_in(&random, 2) ? REORDER : random_in(&random, GATHER, SCATTER),
                             .axis = random_in(&random, 0, 2),
                             .has_host_indices = one_in(&random, 3)};
        int kinds[2];
        for (int k = DST; k <= SRC; k++)
            kinds[k] = !is_scaled                ? random_in(&random, 0, COUNT(types) - 1)
                       : (k == DST) == quantises ? random_in(&random, 0, 5)
                                                 : random_in(&random, 6, 8);
        kinds[SRC] = !is_scaled && one_in(&random, 4) ? kinds[DST] : kinds[SRC];
        const bool has_blocks = kinds[DST] >= FIRST_BLOCK_TYPE || kinds[SRC] >= FIRST_BLOCK_TYPE;
        int64_t dims[2][3] = {
            {0, PICK(&random, sizes),
             PICK(&random, sizes) * (has_blocks ? 32 : random_in(&random, 1, 2))}};
        dims[DST][0] = elements / dims[DST][1] / dims[DST][2] + random_in(&random, 1, 2);
        memcpy(dims[SRC], dims[DST], sizeof dims[SRC]);
        job.axis %= has_blocks ? 2 : 3;
        if (job.call != REORDER)
            dims[job.call == GATHER][job.axis] += random_in(&random, 0, 20);
        for (int k = DST; k <= SRC; k++)
            describe(texts[k], types[kinds[k]], dims[k],
                     layouts[random_in(&random, 0,
                                       kinds[k] >= FIRST_BLOCK_TYPE ? 1 : COUNT(layouts) - 1)]);
        job.call = job.call == REORDER && !is_scaled && one_in(&random, 4) ? PAD : job.call;
        job.dst = texts[DST];
        job.src = texts[SRC];
        if (is_scaled)
            draw_scales(&random, &job, texts, dims[!quantises], kinds[!quantises] < 4);
        check_case(&random, device, &job);
    }
}
