/* Gather and scatter without scales, against the oracle. tensor/scaled.c has those with scales. */
#include "support/devices.h"
#include "support/numbers.h"
#include "support/oracle.h"

enum { MOST_ROWS = 200 };

typedef struct {
    oracle_t layouts[2]; /* the destination's and the source's */
    bool gathers;
    int axis, count;
    unsigned flags;
    int64_t indices[MOST_ROWS];
} index_trial_t;

static void draw(random_t *random, index_trial_t *trial, int elements) {
    int64_t dims[2][ORACLE_RANK] = {{1}};
    int rank = 0;
    while (!rank)
        rank = oracle_random_dims(random, dims[0], elements);
    trial->gathers = one_in(random, 2);
    trial->axis = random_in(random, 0, rank - 1);
    trial->count = one_in(random, 4) ? random_in(random, 60, MOST_ROWS) : random_in(random, 0, 5);
    trial->flags =
        (one_in(random, 3) ? MO_SATURATE : 0U) | (one_in(random, 3) ? MO_SKIP_NEGATIVE : 0U);
    const int rows = random_in(random, 1, 100);
    memcpy(dims[1], dims[0], sizeof dims[0]);
    dims[trial->gathers][trial->axis] = rows;
    dims[!trial->gathers][trial->axis] = trial->count;
    const oracle_type_t *type = &oracle_types[random_in(random, 0, ORACLE_REAL_COUNT - 1)];
    trial->layouts[1] = oracle_random(random, type, rank, dims[1]);
    trial->layouts[0] = oracle_random(random, one_in(random, 2) ? type : NULL, rank, dims[0]);
    for (int i = 0; i < trial->count; i++)
        trial->indices[i] = trial->flags & MO_SKIP_NEGATIVE && one_in(random, 4)
                                ? -random_in(random, 1, 8)
                            : i && one_in(random, 2) ? (llabs(trial->indices[i - 1]) + 1) % rows
                                                     : random_in(random, 0, rows - 1);
}

static void model(const index_trial_t *trial, uint8_t *dst, const uint8_t *src) {
    const oracle_t *to = &trial->layouts[0], *from = &trial->layouts[1],
                   *dense = &trial->layouts[!trial->gathers];
    int64_t index[ORACLE_RANK] = {0}, picked[ORACLE_RANK];
    bool is_empty = false;
    for (int d = 0; d < dense->rank; d++)
        is_empty |= dense->dims[d] == 0;
    for (bool more = !is_empty; more; more = oracle_next(dense->rank, dense->dims, index)) {
        memcpy(picked, index, sizeof picked);
        if ((picked[trial->axis] = trial->indices[index[trial->axis]]) < 0)
            continue;
        uint8_t in[16] = {0}, out[16] = {0};
        oracle_get(from->type, src, oracle_offset(from, trial->gathers ? picked : index), in);
        model_convert(to->type->dtype, out, from->type->dtype, in,
                      OPTIONS(trial->flags & MO_SATURATE), 0);
        oracle_put(to->type, dst, oracle_offset(to, trial->gathers ? index : picked), out);
    }
    if (trial->gathers)
        oracle_pad(to, dst);
}

static mo_memory_t *create_indices(random_t *random, const index_trial_t *trial,
                                   mo_device_t *device) {
    static const char *const forms[] = {"s64", "s32", "s8:strides=-3", "s16:A4a", "s32:pad=1+0",
                                        "u8",  "u64"};
    const int64_t count = trial->count;
    mo_memory_t *given = NULL, *indices = NULL;
    OK(mo_memory_wrap_from_text(&given, "s64", 1, &count, NULL,
                                BORROWED((void *)trial->indices, sizeof trial->indices),
                                MO_READ_ONLY));
    OK(mo_memory_create_from_text(
        &indices, forms[random_in(random, 0, trial->flags & MO_SKIP_NEGATIVE ? 4 : 6)], 1, &count,
        device, 0));
    OK(mo_reorder(indices, given, NULL, NULL));
    RELEASE(given);
    return indices;
}

static void check_trial(random_t *random, const index_trial_t *trial, mo_device_t *device,
                        mo_stream_t *stream) {
    mo_memory_t *raw[2], *tensors[2];
    uint8_t *bytes[2];
    for (int k = 0; k < 2; k++) {
        const oracle_t *layout = &trial->layouts[k];
        random_bytes(random, bytes[k] = scratch(k, layout->size + 1), layout->size + 1);
        for (size_t i = 0; layout->type->dtype == MO_BOOL && i < layout->size; i++)
            bytes[k][i] &= 1;
        oracle_pad(layout, bytes[k]);
        raw[k] = upload(one_in(random, 4) ? NULL : device, bytes[k], layout->size + 1);
        tensors[k] = borrow_from(raw[k], layout->text, MO_TRUST_PADDING);
    }
    mo_memory_t *indices = create_indices(random, trial, one_in(random, 2) ? NULL : device);
    const int axis = trial->axis - (one_in(random, 2) ? trial->layouts[0].rank : 0);
    mo_index_plan_t *plan = NULL;
    if (one_in(random, 2))
        OK((trial->gathers ? mo_gather_plan_create : mo_scatter_plan_create)(
            &plan, tensors[0], tensors[1], axis, trial->flags));
    OK(plan ? mo_index_plan_run(plan, tensors[0], tensors[1], indices, stream)
            : (trial->gathers ? mo_gather : mo_scatter)(tensors[0], tensors[1], axis, indices,
                                                        trial->flags, stream));
    OK(mo_stream_wait(stream));
    uint8_t *actual = scratch(2, trial->layouts[0].size + 1);
    download(actual, raw[0]);
    model(trial, bytes[0], bytes[1]);
    EXPECT(same_bytes(actual, bytes[0], trial->layouts[0].size + 1),
           "%s of %d on %d, from %s to %s", trial->gathers ? "gather" : "scatter", trial->count,
           axis, trial->layouts[1].text, trial->layouts[0].text);
    mo_index_plan_release(plan);
    RELEASE(indices, tensors[0], tensors[1], raw[0], raw[1]);
}

static void check_trials(uint64_t seed, int trials, int elements, mo_device_t *device,
                         mo_stream_t *stream) {
    random_t random = {seed};
    for (int i = 0; i < scaled_down(trials); i++) {
        index_trial_t trial;
        do
            draw(&random, &trial, elements);
        while (trial.layouts[0].size + trial.layouts[1].size > 1 << 20);
        check_trial(&random, &trial, device, stream);
    }
}

TEST_EACH_ISA(rows_match_the_oracle) {
    use_isa(_i);
    check_trials(240 + (uint64_t)_i, 800, 150, NULL, NULL);
}

TEST_EACH_DEVICE(rows_match_the_oracle_on_devices) {
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, test_device(_i)));
    check_trials(250 + (uint64_t)_i, _i == FIRST_VENDOR - 1 ? 3 : 24, 20, test_device(_i),
                 _i % 2 ? stream : NULL);
    mo_stream_release(stream);
}

/* Each row of the source holds its own number, and the last of the duplicates must be what stays.
 */
TEST_EACH(threads_keep_duplicates_in_order, 2) {
    enum { ROWS = 3000, SLOTS = 101, WIDTH = 256 };
    mo_memory_t *src = create("f32:3000x256"), *indices = create("s32:3000"),
                *back = create("f32:3000x256"),
                *dst = _i ? create_scaled("s8:101x256",
                                          SCHEME(MO_SCALES_ABSMAX, DIMS(1, 256), MO_F32, 0))
                          : create("s16:101x256");
    float *values = mo_memory_get_data_handle(src);
    int32_t *slots = mo_memory_get_data_handle(indices), last[SLOTS];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = (float)(i / WIDTH % 256 * 127);
    for (int i = 0; i < ROWS; i++)
        last[slots[i] = i * 37 % SLOTS] = i;
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    OK(mo_scatter(dst, src, 0, indices, 0, stream));
    OK(mo_gather(back, dst, 0, indices, 0, stream));
    ck_assert_int_eq(jobs, 2);
    const float *gathered = mo_memory_get_data_handle(back);
    for (int i = 0; i < ROWS * WIDTH; i++)
        EXPECT(gathered[i] == (float)(last[slots[i / WIDTH]] % 256 * 127), "at %d", i);
    mo_stream_release(stream);
    RELEASE(src, indices, dst, back);
}

TEST(beams_are_reordered_in_place) {
    int32_t values[2][3] = {{0, 2, 1}, {3, 4, 5}}, order[] = {2, 0, 0};
    mo_memory_t *beams = borrow("s32:2x3", values, 0), *indices = borrow("s32:3", order, 0),
                *first = borrow("s32:3", values, 0);
    OK(mo_gather(beams, beams, 1, indices, 0, NULL));
    SAME_BYTES(values, ((int32_t[]){1, 0, 0, 5, 3, 3}), sizeof values);
    /* Here the indices are overwritten too. */
    OK(mo_scatter(beams, beams, -1, first, 0, NULL));
    SAME_BYTES(values, ((int32_t[]){0, 1, 0, 3, 5, 3}), sizeof values);
    RELEASE(beams, indices, first);
}

TEST(bad_indices_are_refused_with_nothing_written) {
    float rows[4][2] = {{1, 2}, {3, 4}, {5, 6}, {7, 8}}, two[2][2] = {{0}};
    mo_memory_t *table = borrow("f32:4x2", rows, 0), *out = borrow("f32:2x2", two, 0),
                *past = borrow("s32:2", (int32_t[]){0, 4}, 0),
                *negative = borrow("s8:2", (int8_t[]){1, -1}, 0),
                *huge = borrow("u64:2", (uint64_t[]){0, UINT64_MAX}, 0),
                *real = borrow("f32:2", (float[]){0, 1}, 0),
                *three = borrow("s32:3", (int32_t[]){0, 1, 2}, 0);
    FAILS(MO_INVALID_ARGUMENT, "index 1 is 4, which is outside dim 0 of the source, f32:4x2",
          mo_gather(out, table, 0, past, MO_SKIP_NEGATIVE, NULL));
    FAILS(MO_INVALID_ARGUMENT, "of the destination", mo_scatter(table, out, 0, past, 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "MO_SKIP_NEGATIVE", mo_gather(out, table, 0, negative, 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "18446744073709551615",
          mo_gather(out, table, 0, huge, MO_SKIP_NEGATIVE, NULL));
    FAILS(MO_INVALID_ARGUMENT, "a vector of 2 integers", mo_gather(out, table, 0, real, 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "a vector of 2 integers", mo_scatter(table, out, 0, three, 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "the same dims, but for dim 1",
          mo_gather(out, table, 1, past, 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "no axis -3", mo_gather(out, table, -3, past, 0, NULL));
    ck_assert(count_bytes(two, sizeof two, 0) == sizeof two && rows[0][0] == 1);
    RELEASE(table, out, past, negative, huge, real, three);
}

TEST(an_index_on_a_stream_is_passed_over_if_it_is_out_of_range) {
    mo_device_t *device = standin_device(0);
    mo_stream_t *stream = NULL;
    OK(mo_stream_create(&stream, device));
    mo_memory_t *cache = create_on(device, "bf16:4x2", MO_ZERO_DATA),
                *tokens = create_on(device, "f32:2x2", 0),
                *raw = upload(device, (int32_t[]){4, 3}, 8), *slots = borrow_from(raw, "s32:2", 0);
    OK(mo_memory_fill(tokens, 5, NULL));
    FAILS(MO_INVALID_ARGUMENT, "index 0 is 4", mo_scatter(cache, tokens, 0, slots, 0, NULL));
    ck_assert(element_at(cache, DIMS(3, 1)) == 0);
    OK(mo_scatter(cache, tokens, 0, slots, 0, stream));
    mo_stream_release(stream);
    ck_assert(element_at(cache, DIMS(3, 1)) == 5 && element_at(cache, DIMS(0, 0)) == 0);
    RELEASE(cache, tokens, slots, raw);
}

/* The plan is made while the cache is empty, and the cache then moves several times. */
TEST_EACH(a_plan_follows_a_cache_that_grows, 3) {
    mo_memory_t *cache =
        _i == 0   ? create("bf16:2x0x64:aBC4b8c")
        : _i == 1 ? create("q8_0:2x0x64")
                  : create_scaled("s8:2x0x64", SCHEME(MO_SCALES_ABSMAX, DIMS(1, 1, 32), MO_F16, 0));
    int64_t position = 0;
    mo_memory_t *token = create("f32:2x1x64"), *slot = borrow("s64:1", &position, 0);
    mo_index_plan_t *plan = NULL;
    OK(mo_scatter_plan_create(&plan, cache, token, 1, 0));
    FAILS(MO_INVALID_ARGUMENT, "index 0 is 0", mo_index_plan_run(plan, cache, token, slot, NULL));
    for (; position < 40; position++) {
        OK(mo_memory_set_dims(cache, DIMS(2, position + 1, 64), 0, NULL));
        OK(mo_memory_fill(token, 127 << position % 3, NULL));
        OK(mo_index_plan_run(plan, cache, token, slot, NULL));
    }
    for (int i = 0; i < 40; i++)
        ck_assert(element_at(cache, DIMS(i % 2, i, 63)) == 127 << i % 3);
    OK(mo_memory_verify_padding(cache, NULL));
    mo_index_plan_release(plan);
    RELEASE(cache, token, slot);
}
