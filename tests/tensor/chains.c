/* Random regions, and chains of views, regions and growth, against naive models. */
#include "support/devices.h"
#include "support/oracle.h"

static void draw_region(random_t *random, int rank, const int64_t *a, const int64_t *b,
                        int64_t starts[2][ORACLE_RANK], int64_t *dims) {
    for (int d = 0; d < rank; d++) {
        const int most = (int)(a[d] < b[d] ? a[d] : b[d]);
        dims[d] = one_in(random, 2) ? most : random_in(random, most > 0, most);
        starts[0][d] = random_in(random, 0, (int)(a[d] - dims[d]));
        starts[1][d] = random_in(random, 0, (int)(b[d] - dims[d]));
    }
}

static bool is_empty(int rank, const int64_t *dims) {
    for (int d = 0; d < rank; d++)
        if (dims[d] == 0)
            return true;
    return false;
}

/* Every byte of the buffer is compared, so a store outside the region shows. */
static void check_region(random_t *random, mo_device_t *device, int elements) {
    int64_t sizes[2][ORACLE_RANK] = {{0}}, starts[2][ORACLE_RANK] = {{0}}, dims[ORACLE_RANK] = {0},
            index[ORACLE_RANK] = {0};
    const int rank = oracle_random_dims(random, sizes[0], elements);
    for (int d = 0; d < rank; d++)
        sizes[1][d] = sizes[0][d] + (rank < 5 ? random_in(random, 0, 2) : 0);
    const bool same = one_in(random, 3);
    const oracle_t to = oracle_random(random, NULL, rank, sizes[0]),
                   from = same ? to : oracle_random(random, to.type, rank, sizes[1]);
    uint8_t *expected = scratch(0, to.size + 1), *source = scratch(1, from.size + 1),
            *got = scratch(2, to.size + 1);
    random_bytes(random, source, from.size);
    if (mo_checker_get_enabled())
        oracle_pad(&from, source);
    if (same)
        memcpy(expected, source, to.size);
    else
        random_bytes(random, expected, to.size);
    mo_memory_t *raw_dst = upload(device, expected, to.size),
                *raw_src = upload(one_in(random, 2) ? device : NULL, source, from.size);
    mo_memory_t *dst = borrow_from(raw_dst, to.text, MO_TRUST_PADDING),
                *src = borrow_from(same ? raw_dst : raw_src, from.text, MO_TRUST_PADDING);
    draw_region(random, rank, to.dims, from.dims, starts, dims);
    for (bool more = !is_empty(rank, dims); more; more = oracle_next(rank, dims, index)) {
        int64_t at[2][ORACLE_RANK];
        uint8_t element[16];
        for (int i = 0; i < 2 * rank; i++)
            at[i % 2][i / 2] = starts[i % 2][i / 2] + index[i / 2];
        oracle_get(from.type, source, oracle_offset(&from, at[1]), element);
        oracle_put(to.type, expected, oracle_offset(&to, at[0]), element);
    }
    mo_reorder_plan_t *plan = NULL;
    OK(mo_reorder_plan_create_region(&plan, mo_memory_desc(dst), mo_memory_desc(src), dims));
    OK(one_in(random, 2) ? mo_reorder_region(dst, starts[0], src, starts[1], dims, NULL)
                         : mo_reorder_plan_run_region(plan, dst, starts[0], src, starts[1], NULL));
    download(got, raw_dst);
    EXPECT(same_bytes(got, expected, to.size), "a region from %s to %s", from.text, to.text);
    mo_reorder_plan_release(plan);
    RELEASE(dst, src, raw_dst, raw_src);
}

TEST_EACH_DEVICE(regions_match_the_oracle) {
    random_t random = {(uint64_t)_i + 40};
    for (int trial = 0; trial < scaled_down(_i ? 60 : 1500); trial++)
        check_region(&random, test_device(_i), trial % 10 ? 300 : 8000);
}

enum { RANK = 3, MOST = 12 };

typedef struct {
    mo_memory_t *memory;
    int64_t dims[RANK];
    int8_t values[MOST][MOST][MOST];
} model_t;

#define EACH_INDEX(i, dims)                                                                        \
    for (int64_t i[RANK] = {0}, more = !is_empty(RANK, dims); more;                                \
         more = oracle_next(RANK, dims, i))
#define VALUE(model, i) (model)->values[(i)[0]][(i)[1]][(i)[2]]

static void check_model(const model_t *model) {
    int8_t got[MOST][MOST][MOST];
    char text[64];
    snprintf(text, sizeof text, "s8:%dx%dx%d:strides=144,12,1", (int)model->dims[0],
             (int)model->dims[1], (int)model->dims[2]);
    mo_memory_t *plain = borrow(text, got, 0);
    OK(mo_reorder(plain, model->memory, NULL, NULL));
    EACH_INDEX(i, model->dims)
    EXPECT(got[i[0]][i[1]][i[2]] == VALUE(model, i), "%s differs",
           text_of(mo_memory_desc(model->memory)));
    OK(mo_memory_verify_padding(model->memory, NULL));
    RELEASE(plain);
}

static void write_a_region(random_t *random, model_t *model) {
    int8_t fresh[MOST][MOST][MOST];
    int64_t starts[2][ORACLE_RANK], dims[RANK];
    for (int i = 0; i < (int)sizeof fresh; i++)
        ((int8_t *)fresh)[i] = (int8_t)random_in(random, 1, 7);
    mo_memory_t *src = borrow("s8:12x12x12", fresh, 0);
    draw_region(random, RANK, model->dims, DIMS(MOST, MOST, MOST), starts, dims);
    OK(mo_memory_make_writable(model->memory, NULL));
    OK(mo_reorder_region(model->memory, starts[0], src, NULL, dims, NULL));
    EACH_INDEX(i, dims)
    VALUE(model, DIMS(i[0] + starts[0][0], i[1] + starts[0][1], i[2] + starts[0][2])) =
        fresh[i[0]][i[1]][i[2]];
    RELEASE(src);
}

static void change_dims(random_t *random, model_t *model) {
    const model_t old = *model;
    for (int d = 0; d < RANK; d++)
        if (one_in(random, 2))
            model->dims[d] = random_in(random, !one_in(random, 3), MOST);
    OK(mo_memory_set_dims(model->memory, model->dims, MO_ZERO_DATA, NULL));
    memset(model->values, 0, sizeof model->values);
    EACH_INDEX(i, old.dims)
    VALUE(model, i) = VALUE(&old, i);
}

/* False if it is refused, as one that cuts a block is. */
static bool take_a_view(random_t *random, const model_t *parent, model_t *view) {
    int64_t start[RANK], steps[RANK];
    if (is_empty(RANK, parent->dims))
        return false;
    for (int d = 0; d < RANK; d++) {
        const bool whole = one_in(random, 2);
        steps[d] = whole ? 1 : (int64_t)random_in(random, 1, 3) * (one_in(random, 2) ? 1 : -1);
        start[d] = whole ? 0 : random_in(random, 0, (int)parent->dims[d] - 1);
        view->dims[d] = 1 + (steps[d] > 0 ? parent->dims[d] - 1 - start[d] : -start[d]) / steps[d];
    }
    EACH_INDEX(i, view->dims)
    VALUE(view, i) = VALUE(parent, DIMS(start[0] + i[0] * steps[0], start[1] + i[1] * steps[1],
                                        start[2] + i[2] * steps[2]));
    const mo_status_t status =
        mo_memory_slice_step(&view->memory, parent->memory, start, view->dims, steps);
    EXPECT(status == MO_OK || strstr(mo_last_error(), "block") || strstr(mo_last_error(), "nibble"),
           "%s", mo_last_error());
    return status == MO_OK;
}

/* Every write is copy-on-write, so each object has values of its own. */
static void take_a_step(random_t *random, model_t *model, model_t *other, mo_device_t *device) {
    model_t made = *model;
    switch (random_in(random, 0, 9)) {
    case 0:
        OK(mo_memory_reserve(model->memory,
                             DIMS(random_in(random, 0, MOST), MOST, random_in(random, 0, MOST)),
                             NULL));
        return;
    case 1:
        OK(mo_memory_clone(&made.memory, model->memory, one_in(random, 2) ? device : NULL, NULL));
        break;
    case 2:
        if (!take_a_view(random, model, &made))
            return;
        break;
    case 3:
    case 4:
    case 5: write_a_region(random, model); return;
    default: change_dims(random, model); return;
    }
    RELEASE(other->memory);
    *other = made;
}

TEST_EACH_DEVICE(chains_of_views_regions_and_growth_match_the_model) {
    static const char *const texts[] = {"f32:2x3x4",
                                        "bf16:2x3x4:aBc4b",
                                        "s4:2x3x4:cab",
                                        "u4:2x3x4:aBC2b2c",
                                        "s4:2x3x4:abC3c",
                                        "u8:2x3x4:BAc2a4b2a",
                                        "f16:2x3x4:acB4b:pad=0+1,1+2,2+0:fill=5",
                                        "u4:2x3x4:pad=1+1,0+0,1+1:fill=9"};
    random_t random = {(uint64_t)_i + 60};
    for (int chain = 0; chain < scaled_down_over(COUNT(texts), _i ? 8 : 160); chain++) {
        static model_t models[2];
        for (int m = 0; m < 2; m++)
            models[m] =
                (model_t){create_on(test_device(_i), texts[chain % COUNT(texts)], MO_ZERO_DATA),
                          .dims = {2, 3, 4}};
        for (int step = 0; step < (_i ? scaled_down(30) : 30); step++) {
            const int m = random_in(&random, 0, 1);
            take_a_step(&random, &models[m], &models[!m], test_device(_i));
            check_model(&models[0]);
            check_model(&models[1]);
        }
        RELEASE(models[0].memory, models[1].memory);
    }
}

/* Marks the nibbles of each position, and a spare last one. True if one was marked already. */
static bool mark_nibbles(const oracle_t *oracle, uint8_t *marks, uint8_t mark) {
    const size_t width = (size_t)oracle->type->bits / 4;
    int64_t position[ORACLE_RANK] = {0};
    bool met = (marks[2 * oracle->size - 1] |= mark) != mark;
    do
        for (size_t i = 0; i < width; i++)
            met |= (marks[(size_t)oracle_position_offset(oracle, position) * width + i] |= mark) !=
                   mark;
    while (oracle_next(oracle->rank, oracle->padded, position));
    return met;
}

/* Spreading the strides out lets two tensors interleave. */
static oracle_t draw_spread(random_t *random, mo_dtype_t dtype, int rank, const int64_t *dims) {
    oracle_t oracle = oracle_random(random, oracle_type(dtype), rank, dims);
    const int factor = random_in(random, 1, 5);
    for (int d = 0; d < rank; d++)
        oracle.strides[d] *= factor;
    oracle.strided = true;
    oracle_finish(&oracle);
    return oracle;
}

static const mo_dtype_t sharing_pairs[][2] = {
    {MO_S16, MO_U8}, {MO_U4, MO_U4}, {MO_U4, MO_U8}, {MO_U8, MO_U4}};

TEST_EACH(a_reorder_is_refused_exactly_when_bits_are_shared, COUNT(sharing_pairs)) {
    enum { SIZE = 2000 };
    mo_checker_set_enabled(false); /* it dirties padding on purpose */
    random_t random = {80 + (uint64_t)_i};
    for (int trial = 0, accepted = 0; trial < scaled_down(2000) || !accepted; trial++) {
        int64_t dims[ORACLE_RANK], index[ORACLE_RANK] = {0};
        const int rank = oracle_random_dims(&random, dims, 12);
        const oracle_t to = draw_spread(&random, sharing_pairs[_i][0], rank, dims),
                       from = draw_spread(&random, sharing_pairs[_i][1], rank, dims);
        if (to.size < 2 || from.size < 2 || to.size + from.size > SIZE)
            continue;
        const bool to_first = _i == 0 || one_in(&random, 2); /* s16 must stay aligned */
        const size_t apart = (size_t)random_in(&random, 1, (int)(to_first ? to : from).size - 1),
                     to_at = to_first ? 0 : apart, from_at = apart - to_at;
        uint8_t *marks = memset(scratch(0, sizeof(uint8_t[SIZE][2])), 0, sizeof(uint8_t[SIZE][2])),
                *bytes = scratch(1, SIZE), *expected = scratch(2, SIZE);
        mark_nibbles(&to, marks + 2 * to_at, 1);
        const bool shared = mark_nibbles(&from, marks + 2 * from_at, 2);
        random_bytes(&random, bytes, SIZE);
        memcpy(expected, bytes, SIZE);
        for (bool more = !shared; more; more = oracle_next(rank, dims, index)) {
            uint8_t element[16] = {0};
            oracle_get(from.type, bytes + from_at, oracle_offset(&from, index), element);
            element[0] = to.type->bits == 4 && element[0] > 15 ? 15 : element[0];
            oracle_put(to.type, expected + to_at, oracle_offset(&to, index), element);
        }
        if (!shared)
            oracle_pad(&to, expected + to_at);
        const mo_status_t status =
            try_reorder(to.text, bytes + to_at, from.text, bytes + from_at, NULL);
        EXPECT((status != MO_OK) == shared && same_bytes(bytes, expected, SIZE),
               "%s at %zu from %s at %zu", to.text, to_at, from.text, from_at);
        accepted += !shared;
    }
}

/* The third nibble of one row and the first of the next lie in one byte. */
TEST_EACH_DEVICE(slices_that_share_bytes_but_no_nibble_are_copied) {
    static const int64_t rows[] = {6, 250000};
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    for (int turn = 0; turn < (_i ? 1 : 2); turn++) {
        const size_t size = (size_t)rows[turn] * 9;
        uint8_t *expected = scratch(0, size), *got = scratch(1, size);
        random_bytes(&(random_t){81}, expected, size);
        char text[32];
        snprintf(text, sizeof text, "u4:%dx2x3x3", (int)rows[turn]);
        mo_memory_t *raw = upload(test_device(_i), expected, size),
                    *parent = borrow_from(raw, text, 0), *to = NULL, *from = NULL;
        OK(mo_memory_slice(&to, parent, DIMS(0, 0, 0, 0), DIMS(rows[turn], 2, 3, 1)));
        OK(mo_memory_slice(&from, parent, DIMS(0, 0, 0, 2), DIMS(rows[turn], 2, 3, 1)));
        OK(mo_reorder(to, from, NULL, stream));
        OK(mo_reorder_region(parent, DIMS(0, 0, 0, 1), parent, NULL, DIMS(rows[turn], 2, 3, 1),
                             stream));
        for (int64_t at = 0; at < 18 * rows[turn]; at += 3) {
            uint8_t element[16];
            oracle_get(oracle_type(MO_U4), expected, at + 2, element);
            oracle_put(oracle_type(MO_U4), expected, at, element);
            oracle_put(oracle_type(MO_U4), expected, at + 1, element);
        }
        download(got, raw);
        SAME_BYTES(got, expected, size);
        RELEASE(raw, parent, to, from);
    }
    ck_assert_int_eq(jobs, 0); /* threads would race on the bytes that the two share */
    mo_stream_release(stream);
}

TEST(a_reorder_between_blocks_is_refused_exactly_when_they_meet) {
    static uint8_t bytes[400];
    for (int apart = 1; apart < 200; apart++) {
        bool shared = false;
        for (int i = 0; i < 3 * 3; i++)
            shared |= abs(i / 3 * 4 * 18 - (apart + i % 3 * 5 * 18)) < 18;
        EXPECT((try_reorder("q4_0:3x32:strides=128,1", bytes, "q4_0:3x32:strides=160,1",
                            bytes + apart, NULL) != MO_OK) == shared,
               "%d apart", apart);
    }
}
