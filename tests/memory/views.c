/* Slices, permutations and reshapes. */
#include "support/fixtures.h"
#include "support/oracle.h"

TEST(a_slice_starts_inside_its_parent) {
    mo_memory_t *parent = create("f32:4x4"), *view = NULL;
    OK(mo_memory_slice(&view, parent, DIMS(1, 1), DIMS(2, 2)));
    ck_assert_ptr_eq(mo_memory_get_data_handle(view),
                     (char *)mo_memory_get_data_handle(parent) + 20);
    ck_assert_uint_eq(mo_desc_size(mo_memory_desc(view)), 24);
    ck_assert_uint_eq(mo_memory_alignment(view), 4);
    mo_memory_release(view);
    FAILS(MO_INVALID_ARGUMENT, "do not fit dim 1",
          mo_memory_slice(&view, parent, DIMS(0, 3), DIMS(1, 2)));
    FAILS(MO_INVALID_ARGUMENT, "do not fit dim 0",
          mo_memory_slice(&view, parent, DIMS(-1, 0), DIMS(1, 2)));
    FAILS(MO_INVALID_ARGUMENT, "entry 1 is 0", mo_memory_permute(&view, parent, (int[]){0, 0}));
    mo_memory_release(parent);
}

TEST(a_slice_may_not_cut_a_block_or_a_byte) {
    mo_memory_t *blocked = create("f32:1x48x1x1:nChw16c"), *nibbles = create("u4:8"), *view = NULL;
    FAILS(MO_INVALID_ARGUMENT, "indices 0 to 23 of dim 1 cut a block",
          mo_memory_slice(&view, blocked, DIMS(0, 0, 0, 0), DIMS(1, 24, 1, 1)));
    FAILS(MO_INVALID_ARGUMENT, "odd nibble", mo_memory_slice(&view, nibbles, DIMS(1), DIMS(2)));
    OK(mo_memory_slice(&view, nibbles, DIMS(2), DIMS(3)));
    ck_assert_str_eq(text_of(mo_memory_desc(view)), "u4:3:spare=keep");
    mo_memory_release(view);
    mo_memory_release(nibbles);
    mo_memory_release(blocked);
}

static const struct {
    const char *from, *dims;
    bool view;
    const char *result;
} reshapes[] = {
    {"f32:1x3x2x2:nChw8c", "u8:1x3x4", true, "f32:1x3x4:aBc8b"},
    {"f32:1x3x2x2:nChw8c", "u8:1x12", false, "dim 1 is blocked or padded"},
    {"f32:2x3x4", "u8:1x4x1x6x1", true, "f32:1x4x1x6x1"},
    {"f32:2x3x4:acb", "u8:2x12", false, "dim 2 does not follow on"},
    {"f32:2x32x5:aBc8b", "u8:4x16x5", true, "f32:4x16x5:aBc8b"},
    {"f32:2x32x5:aBc8b", "u8:16x4x5", false, "inside a block"},
    {"f32:6:pad=1+1", "u8:2x3", false, "is padded"},
    {"f32:1x1x4:aBc8b", "u8:1x4", true, "f32:1x4:Ab8a"},
    {"f32:1x4:Ab8a", "u8:4", false, "cannot be dropped"},
    {"f32:4x6:strides=0,0", "u8:24", true, "f32:24:strides=0"},
    {"f32:1x1", "u8:scalar", true, "f32:scalar"},
    {"f32:0x3:aB8b", "u8:5x0", true, "f32:5x0"},
    {"f32:2x3", "u8:7", false, "hold 7 elements"},
};

TEST_EACH(reshape_gives_a_view_or_the_reason, COUNT(reshapes)) {
    mo_memory_t *parent = create(reshapes[_i].from), *view = NULL;
    mo_desc_t *shape = parse(reshapes[_i].dims);
    mo_status_t status = mo_memory_reshape(&view, parent, mo_desc_rank(shape), mo_desc_dims(shape));
    if (reshapes[_i].view) {
        OK(status);
        mo_desc_t *wanted = parse(reshapes[_i].result);
        ck_assert_msg(mo_desc_equal(mo_memory_desc(view), wanted), "%s",
                      text_of(mo_memory_desc(view)));
        mo_desc_release(wanted);
    } else {
        FAILS(MO_INVALID_ARGUMENT, reshapes[_i].result, status);
    }
    mo_desc_release(shape);
    mo_memory_release(view);
    mo_memory_release(parent);
}

typedef enum { SLICE, PERMUTE, RESHAPE, KIND_COUNT } kind_t;

typedef struct {
    kind_t kind;
    int rank, axes[ORACLE_RANK];
    int64_t start[ORACLE_RANK], dims[ORACLE_RANK];
} recipe_t;

/* Moves prime factors between neighbours, and adds or drops dims of 1. */
static void draw_reshape(random_t *random, const oracle_t *parent, recipe_t *recipe) {
    recipe->rank = 0;
    for (int d = 0; d < parent->rank; d++) {
        int64_t dim = parent->dims[d], factor = random_in(random, 1, 4);
        if (recipe->rank + parent->rank - d < ORACLE_RANK && dim % factor == 0 &&
            one_in(random, 3)) {
            recipe->dims[recipe->rank++] = factor;
            dim /= factor;
        }
        if (recipe->rank && one_in(random, 4))
            recipe->dims[recipe->rank - 1] *= dim;
        else
            recipe->dims[recipe->rank++] = dim;
    }
}

static mo_status_t draw_view(random_t *random, const oracle_t *oracle, const mo_memory_t *parent,
                             recipe_t *recipe, mo_memory_t **view) {
    recipe->rank = oracle->rank;
    random_order(random, recipe->axes, oracle->rank);
    for (int d = 0; d < oracle->rank; d++) {
        int dim = (int)oracle->dims[d];
        recipe->start[d] = one_in(random, 2) ? 0 : random_in(random, 0, dim - 1);
        int room = dim - (int)recipe->start[d];
        recipe->dims[d] = one_in(random, 2) ? room : random_in(random, 1, room);
        if (recipe->kind == PERMUTE)
            recipe->dims[d] = oracle->dims[recipe->axes[d]];
    }
    if (recipe->kind == SLICE)
        return mo_memory_slice(view, parent, recipe->start, recipe->dims);
    if (recipe->kind == PERMUTE)
        return mo_memory_permute(view, parent, recipe->axes);
    draw_reshape(random, oracle, recipe);
    return mo_memory_reshape(view, parent, recipe->rank, recipe->dims);
}

static void check_elements(const oracle_t *oracle, const recipe_t *recipe, const mo_memory_t *view,
                           int64_t view_start) {
    int64_t index[ORACLE_RANK] = {0}, source[ORACLE_RANK] = {0}, offset = 0;
    do {
        for (int d = 0; d < recipe->rank && recipe->kind != RESHAPE; d++)
            source[recipe->kind == SLICE ? d : recipe->axes[d]] =
                index[d] + (recipe->kind == SLICE ? recipe->start[d] : 0);
        OK(mo_desc_offset(mo_memory_desc(view), index, &offset));
        EXPECT(view_start + offset == oracle_offset(oracle, source), "%s as %s", oracle->text,
               text_of(mo_memory_desc(view)));
        oracle_next(oracle->rank, oracle->dims, source);
    } while (oracle_next(recipe->rank, recipe->dims, index));
}

TEST_EACH(random_views_agree_with_the_oracle, KIND_COUNT) {
    random_t random = {5};
    int views = 0;
    for (int round = 0; round < 3000; round++) {
        int64_t dims[ORACLE_RANK];
        int rank = oracle_random_dims(&random, dims, 300);
        oracle_t oracle = oracle_random(&random, NULL, rank, dims);
        if (oracle.size == 0)
            continue;
        uint8_t *bytes = malloc(oracle.size), *expected = malloc(oracle.size);
        random_bytes(&random, bytes, oracle.size);
        oracle_pad(&oracle, bytes);
        memcpy(expected, bytes, oracle.size);
        mo_memory_t *parent = borrow(oracle.text, bytes, MO_TRUST_PADDING), *view = NULL;
        recipe_t recipe = {.kind = (kind_t)_i};
        if (draw_view(&random, &oracle, parent, &recipe, &view) == MO_OK) {
            views++;
            int64_t skipped = (uint8_t *)mo_memory_get_data_handle(view) - bytes;
            check_elements(&oracle, &recipe, view, skipped * 8 / oracle.type->bits);
            /* Its padding is the parent's, so writing it changes nothing. */
            OK(mo_memory_zero_pad(view, NULL));
            EXPECT(memcmp(bytes, expected, oracle.size) == 0, "%s as %s", oracle.text,
                   text_of(mo_memory_desc(view)));
            mo_desc_t *again = parse(text_of(mo_memory_desc(view)));
            EXPECT(mo_desc_equal(again, mo_memory_desc(view)), "text of a view of %s", oracle.text);
            mo_desc_release(again);
        } else {
            EXPECT(_i != PERMUTE && (oracle.block_count || oracle.type->bits == 4 || _i == RESHAPE),
                   "%s", mo_last_error());
        }
        mo_memory_release(view);
        mo_memory_release(parent);
        free(bytes);
        free(expected);
    }
    ck_assert_int_gt(views, 1000);
}

TEST(resizing_never_takes_bytes_that_are_someone_elses) {
    float values[] = {1, 2, 3, 4, 5, 6, 7, 8};
    mo_memory_t *parent = borrow("f32:2x4", values, 0), *row = NULL;
    mo_memory_t *column = borrow("f32:2:strides=7", values, 0);
    mo_desc_t *padded = parse("f32:1:A8a");
    OK(mo_memory_slice(&row, parent, DIMS(0, 0), DIMS(1, 4)));
    RELEASE(parent);
    OK(mo_memory_resize(row, padded, 0));
    OK(mo_memory_resize(column, padded, 0));
    SAME_BYTES(values, ((float[]){1, 2, 3, 4, 5, 6, 7, 8}), sizeof values);
    mo_desc_release(padded);
    RELEASE(row, column);
}
