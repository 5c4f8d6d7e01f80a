/* How much room growth takes, how often it moves, and which buffers it keeps. */
#include "support/fixtures.h"
#include "support/oracle.h"

#include <unistd.h>

enum { RANK = 3, ALIGNMENT = 64 };

static bool set_dims_moves(mo_memory_t *memory, const int64_t *dims) {
    const void *handle = mo_memory_get_data_handle(memory);
    OK(mo_memory_set_dims(memory, dims, MO_ZERO_DATA, NULL));
    return mo_memory_get_data_handle(memory) != handle;
}

TEST(room_left_by_alignment_or_shrinking_does_not_multiply) {
    mo_memory_t *small[] = {create("s8:2x1"), create("s8:2x1")},
                *tall[] = {create("f32:3000x16"), create("f32:3000x16"), create("f32:2x16")};
    OK(mo_memory_set_dims(small[0], DIMS(2, 500000), 0, NULL));
    ck_assert_uint_lt(mo_memory_capacity(small[0]), 2 * 750000 + ALIGNMENT);
    OK(mo_memory_reserve(small[1], DIMS(2, 500000), NULL));
    ck_assert_uint_lt(mo_memory_capacity(small[1]), 2 * 500000 + ALIGNMENT);
    OK(mo_memory_set_dims(tall[0], DIMS(2, 20000), 0, NULL));
    ck_assert_uint_eq(mo_memory_capacity(tall[0]), sizeof(float[2][30000]));
    OK(mo_memory_set_dims(tall[1], DIMS(2, 16), 0, NULL));
    OK(mo_memory_reserve(tall[1], DIMS(2, 20000), NULL));
    ck_assert_uint_eq(mo_memory_capacity(tall[1]), sizeof(float[2][20000]));
    OK(mo_memory_reserve(tall[2], DIMS(3000, 16), NULL));
    OK(mo_memory_set_dims(tall[2], DIMS(2, 20000), 0, NULL));
    ck_assert_uint_eq(mo_memory_capacity(tall[2]), sizeof(float[2][30000]));
    RELEASE(small[0], small[1], tall[0], tall[1], tall[2]);
}

/* The label and the growth record share one pointer of the object. */
TEST_EACH(a_label_and_a_reservation_keep_each_other, 2) {
    mo_checker_set_enabled(_i);
    mo_memory_t *memory = create("f32:8x1");
    OK(mo_memory_set_label(memory, "keys"));
    const char *label = mo_memory_get_label(memory);
    OK(mo_memory_reserve(memory, DIMS(8, 4096), NULL));
    ck_assert_ptr_eq(mo_memory_get_label(memory), label);
    OK(mo_memory_set_label(memory, NULL));
    ck_assert_str_eq(mo_memory_get_label(memory), "");
    OK(mo_memory_set_label(memory, "values"));
    ck_assert(set_dims_moves(memory, DIMS(9, 1)) && !set_dims_moves(memory, DIMS(9, 4096)));
    OK(mo_memory_allocate(memory, 0));
    ck_assert_str_eq(mo_memory_get_label(memory), "values");
    RELEASE(memory);
}

TEST(a_reservation_outlasts_moves_but_not_a_new_descriptor) {
    mo_memory_t *cache = create("f32:8x1"), *view = NULL;
    OK(mo_memory_reserve(cache, DIMS(8, 4096), NULL));
    ck_assert(set_dims_moves(cache, DIMS(9, 1)));
    OK(mo_memory_permute(&view, cache, (int[]){0, 1}));
    OK(mo_memory_make_writable(cache, NULL));
    ck_assert(!set_dims_moves(cache, DIMS(9, 4096)));
    OK(mo_memory_resize(cache, mo_memory_desc(view), 0));
    RELEASE(view);
    mo_desc_t *small = parse("f32:2x2");
    OK(mo_memory_resize(cache, small, 0));
    ck_assert(set_dims_moves(cache, DIMS(2, 4)));
    ck_assert_uint_eq(mo_memory_capacity(cache), ALIGNMENT);
    mo_desc_release(small);
    RELEASE(cache);
}

/* What the header promises, worked out from the calls alone. */
typedef struct {
    mo_memory_t *memory;
    const char *type, *layout;
    int64_t dims[RANK], reserved[RANK];
    int64_t promised[RANK]; /* the dims up to which it must not move, or -1 */
    bool has_grown[RANK];
    int8_t *values; /* row-major */
} model_t;

static const char *text_for(const char *type, const int64_t *dims, const char *layout) {
    static char text[128];
    snprintf(text, sizeof text, "%s:%dx%dx%d:%s", type, (int)dims[0], (int)dims[1], (int)dims[2],
             layout);
    return text;
}

static size_t count_of(const int64_t *dims) {
    return (size_t)(dims[0] * dims[1] * dims[2]);
}

static void expect_bounded(const model_t *model) {
    int64_t most[RANK];
    for (int d = 0; d < RANK; d++) {
        most[d] = model->dims[d] + (model->has_grown[d] ? (model->dims[d] + 1) / 2 : 0);
        most[d] = model->reserved[d] > most[d] ? model->reserved[d] : most[d];
    }
    mo_desc_t *bound = parse(text_for(model->type, most, model->layout));
    EXPECT(mo_memory_capacity(model->memory) < mo_desc_size(bound) + ALIGNMENT,
           "%zu bytes are more than %s", mo_memory_capacity(model->memory), text_of(bound));
    mo_desc_release(bound);
}

/* It compares the values with the model's, and then gives both new ones. */
static void check_and_rewrite(random_t *random, model_t *model) {
    const size_t count = count_of(model->dims);
    mo_memory_t *plain = create(text_for("s8", model->dims, "abc"));
    int8_t *values = mo_memory_get_data_handle(plain);
    OK(mo_reorder(plain, model->memory, NULL, NULL));
    OK(mo_memory_verify_padding(model->memory, NULL));
    for (size_t i = 0; i < count; i++) {
        EXPECT(values[i] == model->values[i], "element %zu of %s differs", i,
               text_of(mo_memory_desc(model->memory)));
        values[i] = model->values[i] = (int8_t)(1 + random_bits(random) % 7);
    }
    OK(mo_reorder(model->memory, plain, NULL, NULL));
    RELEASE(plain);
}

static void set_model_dims(model_t *model, const int64_t *dims) {
    const int64_t *old = model->dims;
    int8_t *values = calloc(count_of(dims) + 1, 1);
    for (int64_t a = 0; a < dims[0] && a < old[0]; a++)
        for (int64_t b = 0; b < dims[1] && b < old[1]; b++)
            for (int64_t c = 0; c < dims[2] && c < old[2]; c++)
                values[(a * dims[1] + b) * dims[2] + c] =
                    model->values[(a * old[1] + b) * old[2] + c];
    free(model->values);
    model->values = values;
    for (int d = 0; d < RANK; d++) {
        model->has_grown[d] |= dims[d] > old[d];
        model->dims[d] = dims[d];
    }
}

/* One dim may be long, so that shapes differ widely while tensors stay small. */
static void draw_dims(random_t *random, const model_t *model, int64_t *dims) {
    const int long_dim = random_in(random, 0, RANK);
    const bool is_near = one_in(random, 2);
    for (int d = 0; d < RANK; d++)
        dims[d] = is_near ? model->dims[d] + random_in(random, model->dims[d] ? -1 : 0, 1)
                          : random_in(random, !one_in(random, 8), d == long_dim ? 60 : 4);
}

static void take_a_step(random_t *random, model_t *model) {
    int64_t dims[RANK];
    draw_dims(random, model, dims);
    const void *handle = mo_memory_get_data_handle(model->memory);
    const bool reserves = one_in(random, 5);
    bool is_promised = true;
    for (int d = 0; d < RANK; d++)
        is_promised &= dims[d] <= model->promised[d];
    OK(reserves ? mo_memory_reserve(model->memory, dims, NULL)
                : mo_memory_set_dims(model->memory, dims, MO_ZERO_DATA, NULL));
    const bool moved = mo_memory_get_data_handle(model->memory) != handle;
    EXPECT(!is_promised || !moved, "%s moved within its reservation",
           text_of(mo_memory_desc(model->memory)));
    for (int d = 0; d < RANK; d++) {
        if (reserves && dims[d] > model->reserved[d])
            model->reserved[d] = dims[d];
        if (reserves && dims[d] > model->promised[d])
            model->promised[d] = dims[d];
        if (!reserves && !is_promised)
            model->promised[d] = -1;
    }
    if (!reserves)
        set_model_dims(model, dims);
    if (moved)
        expect_bounded(model);
}

static const char *const kinds[][2] = {{"s8", "abc"},       {"f32", "cab"},
                                       {"s4", "bca"},       {"bf16", "aBc4b"},
                                       {"u8", "BAc2a4b2a"}, {"f16", "acb:pad=0+1,1+2,2+0:fill=5"}};

TEST_EACH(room_is_bounded_for_any_sequence, COUNT(kinds)) {
    random_t random = {700 + (uint64_t)_i};
    for (int chain = 0; chain < scaled_down(60); chain++) {
        model_t model = {NULL,
                         kinds[_i][0],
                         kinds[_i][1],
                         {2, 1, 3},
                         .promised = {-1, -1, -1},
                         .values = calloc(6, 1)};
        model.memory =
            create_on(NULL, text_for(model.type, model.dims, model.layout), MO_ZERO_DATA);
        for (int step = 0; step < 20; step++) {
            take_a_step(&random, &model);
            check_and_rewrite(&random, &model);
        }
        free(model.values);
        RELEASE(model.memory);
    }
}

/* Each bit of the turn is a dim that grows. They grow in turn, which is the hard case. */
TEST_EACH(appending_copies_a_constant_times_the_final_size, 15) {
    const int growing = _i + 1, steps[] = {0, 3000, 200, 40, 20};
    mo_memory_t *memory = create("u8:1x1x1x1:aBcd2b");
    int64_t dims[] = {1, 1, 1, 1}, copied = 0;
    for (int i = 0; i < 4 * steps[__builtin_popcount((unsigned)growing)]; i++) {
        const int64_t before = mo_desc_element_count(mo_memory_desc(memory));
        dims[i % 4] += growing >> i % 4 & 1;
        copied += set_dims_moves(memory, dims) ? before : 0;
    }
    ck_assert_int_le(copied, 6 * mo_desc_element_count(mo_memory_desc(memory)));
    RELEASE(memory);
}

TEST(dims_that_trade_places_stop_moving) {
    mo_memory_t *memory = create("u8:100x100");
    int moves = 0;
    for (int i = 1; i <= 50; i++)
        moves += set_dims_moves(memory, DIMS(100 + i % 2, 100 - i % 2));
    ck_assert_int_le(moves, 2);
    RELEASE(memory);
}

/* Between every two shapes whose dims are 0, 1 or 2 units, by each of the two calls. */
TEST(empty_and_small_shapes_change_into_each_other) {
    static const char *const types[] = {"q4_0", "q8_0", "mxfp4", "iq4_xs", "q6_k", "u4", "f32"};
    for (int i = 0; i < COUNT(types) * 27 * 27; i++) {
        const int type = i / (27 * 27), from = i / 27 % 27, to = i % 27;
        const int64_t unit = type < 3 ? 32 : type < 5 ? 256 : 1;
        const int64_t dims[] = {to / 9, to / 3 % 3, to % 3 * unit};
        mo_memory_t *memory = create_on(
            NULL, text_for(types[type], DIMS(from / 9, from / 3 % 3, from % 3 * unit), "abc"),
            MO_ZERO_DATA);
        if ((from + to + type) % 2)
            OK(mo_memory_reserve(memory, dims, NULL));
        OK(mo_memory_set_dims(memory, dims, MO_ZERO_DATA, NULL));
        SAME_BYTES(mo_desc_dims(mo_memory_desc(memory)), dims, sizeof dims);
        OK(mo_memory_set_dims(memory, DIMS(3, 2, 2 * unit), MO_ZERO_DATA, NULL));
        EXPECT(element_at(memory, DIMS(2, 1, 2 * unit - 1)) == 0, "turn %d", i);
        RELEASE(memory);
    }
}

TEST(a_row_of_blocks_grows_whatever_its_stride) {
    static const char *const texts[] = {"q4_0:0x0", "q4_0:1x32:ba", "q4_0:1x32:strides=40,1"};
    for (int i = 0; i < COUNT(texts); i++) {
        mo_memory_t *memory = create(texts[i]);
        OK(mo_memory_set_dims(memory, DIMS(2, i ? 32 : 0), 0, NULL));
        FAILS(MO_INVALID_ARGUMENT, "whole blocks", mo_memory_reserve(memory, DIMS(9, 99), NULL));
        FAILS(MO_INVALID_ARGUMENT, "whole blocks",
              mo_memory_set_dims(memory, DIMS(9, 99), 0, NULL));
        RELEASE(memory);
    }
}

static const char *skip_on_windows(int turn) {
    (void)turn;
#ifdef _WIN32
    return "shared memory has no file descriptor on Windows";
#else
    return NULL;
#endif
}

TEST_UNLESS(shared_memory_keeps_its_buffer_while_it_shrinks_and_grows_back, 1, skip_on_windows) {
    mo_desc_t *desc = parse("f32:4x5:aB8b");
    mo_memory_t *memory = NULL, *other = NULL, *view = NULL;
    int fd = -1;
    OK(mo_memory_create_shared(&memory, &fd, desc, 0));
    OK(mo_memory_from_fd(&other, desc, fd, 0, MO_FILE_SHARED, 0));
    ck_assert(!set_dims_moves(memory, DIMS(2, 3)));
    OK(mo_memory_fill(memory, 7, NULL));
    ck_assert(element_at(other, DIMS(1, 2)) == 7);
    OK(mo_memory_reserve(memory, DIMS(4, 5), NULL));
    OK(mo_memory_slice(&view, memory, DIMS(0, 0), DIMS(1, 3)));
    ck_assert(!set_dims_moves(memory, DIMS(0, 3)) && !set_dims_moves(memory, DIMS(4, 5)));
    ck_assert(mo_desc_equal(mo_memory_desc(memory), desc));
    ck_assert(set_dims_moves(view, DIMS(1, 2)));
    OK(mo_memory_fill(memory, 8, NULL));
    ck_assert(set_dims_moves(memory, DIMS(5, 5)));
    OK(mo_memory_fill(memory, 9, NULL));
    ck_assert(element_at(other, DIMS(3, 4)) == 8);
    RELEASE(memory, other, view);
    mo_desc_release(desc);
    close(fd);
}

/* The file's bytes outside the positions that were mapped are someone else's. */
TEST(a_shared_file_changes_dims_within_its_own_positions) {
    enum { SIZE = 1 << 14 };
    random_t random = {710};
    FILE *file = tmpfile();
    for (int trial = 0; trial < scaled_down(600); trial++) {
        int64_t most[ORACLE_RANK], dims[ORACLE_RANK], position[ORACLE_RANK] = {0};
        const int rank = oracle_random_dims(&random, most, 60);
        const oracle_t layout =
            oracle_random(&random, trial % 2 ? oracle_type(MO_U4) : NULL, rank, most);
        if (!layout.size || layout.size > SIZE || layout.origin)
            continue;
        uint8_t *before = memset(scratch(0, SIZE), 0xEE, SIZE), *after = scratch(1, SIZE);
        oracle_pad(&layout, before);
        ck_assert(lseek(fileno(file), 0, SEEK_SET) == 0 &&
                  write(fileno(file), before, layout.size) == (ssize_t)layout.size);
        mo_desc_t *desc = parse(layout.text);
        mo_memory_t *memory = NULL;
        OK(mo_memory_from_fd(&memory, desc, fileno(file), 0, MO_FILE_SHARED, 0));
        for (int step = 0; step < 4; step++) {
            for (int d = 0; d < rank; d++)
                dims[d] = random_in(&random, 1, (int)most[d]);
            EXPECT(!set_dims_moves(memory, dims), "%s moved", layout.text);
            OK(mo_memory_fill(memory, 1, NULL));
            OK(mo_memory_verify_padding(memory, NULL));
        }
        ck_assert(lseek(fileno(file), 0, SEEK_SET) == 0 &&
                  read(fileno(file), after, layout.size) == (ssize_t)layout.size);
        do {
            uint8_t element[16] = {0};
            oracle_get(layout.type, before, oracle_position_offset(&layout, position), element);
            oracle_put(layout.type, after, oracle_position_offset(&layout, position), element);
        } while (oracle_next(rank, layout.padded, position));
        EXPECT(same_bytes(before, after, layout.size), "%s wrote in a gap", layout.text);
        RELEASE(memory);
        mo_desc_release(desc);
    }
    fclose(file);
}
