/* Descriptors made from other descriptors, and from text with dims beside it. */
#include "support/fixtures.h"
#include "support/oracle.h"

/* Gives the model the strides of its own order and blocks, for its present dims. */
static void make_dense(oracle_t *model) {
    int64_t stride = 1;
    for (int b = 0; b < model->block_count; b++)
        stride *= model->block_size[b];
    for (int i = model->rank - 1; i >= 0; i--) {
        const int d = model->order[i];
        int64_t block = 1;
        for (int b = 0; b < model->block_count; b++)
            block *= model->block_dim[b] == d ? model->block_size[b] : 1;
        const int64_t steps =
            (model->before[d] + model->dims[d] + model->after[d] + block - 1) / block;
        model->padded[d] = steps * block;
        model->strides[d] = stride;
        stride *= steps ? steps : 1;
    }
    model->strided = false;
    oracle_finish(model);
}

static void expect_like(const oracle_t *base, mo_dtype_t dtype, const int64_t *dims,
                        const char *layout, const oracle_t *expected) {
    mo_desc_t *old = parse(base->text), *wanted = parse(expected->text), *made = NULL;
    OK(mo_desc_create_like(&made, old, dtype, dims, layout));
    EXPECT(mo_desc_equal(made, wanted) && mo_desc_size(made) == expected->size,
           "%s gave %s, not %s", base->text, text_of(made), expected->text);
    EXPECT(mo_desc_is_dense(made) || (!dims && !layout), "%s is not dense", text_of(made));
    mo_desc_release(old);
    mo_desc_release(wanted);
    mo_desc_release(made);
}

static void try_another_type(random_t *random, oracle_t base) {
    const int type = random_in(random, 0, ORACLE_TYPE_COUNT - 1);
    expect_like(&base, 0, NULL, NULL, &base);
    base.filled = false;
    oracle_finish(&base);
    oracle_t expected = base;
    expected.type = &oracle_types[type];
    oracle_finish(&expected);
    expect_like(&base, mo_dtype_from_name(expected.type->name), NULL, NULL, &expected);
}

static void try_other_dims(random_t *random, const oracle_t *base) {
    oracle_t expected = *base;
    /* Strides do not say where a dim of one step lies, so there the dims stay. */
    for (int d = 0; d < base->rank && !base->strided; d++)
        expected.dims[d] = random_in(random, 0, 5);
    make_dense(&expected);
    expect_like(base, 0, expected.dims, NULL, &expected);
}

static void try_another_layout(random_t *random, const oracle_t *base) {
    oracle_t expected = oracle_random(random, base->type, base->rank, base->dims);
    memcpy(expected.before, base->before, sizeof base->before);
    memcpy(expected.after, base->after, sizeof base->after);
    expected.filled = base->filled;
    make_dense(&expected);
    char layout[64] = "";
    sscanf(expected.text, "%*[^:]:%*[^:]:%63[^:=]", layout);
    expect_like(base, 0, NULL, base->rank ? layout : "", &expected);
}

/* Dense strides are positive, and leave no offset unused. */
static bool is_dense(const oracle_t *model) {
    int64_t positions = 1;
    for (int d = 0; d < model->rank; d++)
        positions *= model->padded[d];
    return model->size == 0 || (model->origin == 0 && model->span == positions);
}

static void try_dims_beside_the_text(const oracle_t *model) {
    char text[sizeof model->text];
    const char *rest = strchr(strchr(model->text, ':') + 1, ':');
    snprintf(text, sizeof text, "%s%s", model->type->name, rest ? rest : "");
    mo_desc_t *wanted = parse(model->text), *beside = NULL, *within = NULL;
    OK(mo_desc_parse_with_dims(&beside, text, model->rank, model->dims));
    OK(mo_desc_parse_with_dims(&within, model->text, 0, NULL));
    EXPECT(mo_desc_equal(beside, wanted) && mo_desc_equal(within, wanted), "%s", model->text);
    EXPECT(mo_desc_is_dense(beside) == is_dense(model), "the density of %s", model->text);
    mo_desc_release(wanted);
    mo_desc_release(beside);
    mo_desc_release(within);
}

TEST(derived_descriptors_match_the_oracle) {
    random_t random = {2207};
    for (int trial = scaled_down(3000); trial > 0; trial--) {
        int64_t dims[ORACLE_RANK];
        const int rank = oracle_random_dims(&random, dims, 500);
        const oracle_t base = oracle_random(&random, NULL, rank, dims);
        try_another_type(&random, base);
        try_other_dims(&random, &base);
        try_another_layout(&random, &base);
        try_dims_beside_the_text(&base);
    }
}

static const struct {
    const char *base;
    mo_dtype_t dtype;
    bool gives_dims;
    const char *expected; /* the result's text, or a part of the refusal */
} cases[] = {
    {"f32:2:pad=1+0:fill=0.1", MO_F64, false, "f64:2:pad=1+0:fill=0.1"},
    {"f8_e4m3:2:pad=1+0:fill=448", MO_S16, false, "s16:2:pad=1+0:fill=448"},
    {"f32:2:pad=1+0:fill=-inf", MO_BF16, false, "bf16:2:pad=1+0:fill=-inf"},
    {"u64:2:pad=1+0:fill=9007199254740993", MO_S64, false, "s64:2:pad=1+0:fill=9007199254740993"},
    {"c64:2:pad=1+0:fill=1-2i", MO_C128, false, "c128:2:pad=1+0:fill=1-2i"},
    {"e8m0:2:pad=1+0", MO_S8, false, "s8:2:pad=1+0"},
    {"c64:2:pad=1+0:fill=1-2i", MO_F32, false, "f32 cannot hold the value 1-2i"},
    {"u8:2:pad=1+0:fill=128", MO_S8, false, "s8 cannot hold the value 128"},
    {"u4:3:spare=keep", MO_S4, false, "s4:3:spare=keep"},
    {"u4:3:spare=keep", MO_U8, false, "u8:3"},
    {"u4:3:spare=keep", 0, true, "u4:3"},
    {"f32:2x3:strides=0,1", 0, true, "f32:2x3"},
    {"f32:2x3:strides=1,4", 0, true, "f32:2x3:ba"},
    {"f32:2:pad=1+0:fill=-2147483648", MO_S32, false, "s32:2:pad=1+0:fill=-2147483648"},
    {"f32:2:pad=1+0:fill=0.5", MO_S32, false, "s32 cannot hold the value 0.5"},
    {"q4_0:2x32:strides=0,1", 0, true, "q4_0:2x32"},
    {"f32:2x32:strides=64,1", MO_Q8_0, false, "q8_0:2x32:strides=64,1"},
    {"f32:2x32:aB8b", MO_Q8_0, false, "takes no blocked layout"}};

TEST_EACH(fills_spare_nibbles_and_block_types_carry_over, COUNT(cases)) {
    mo_desc_t *base = parse(cases[_i].base), *made = NULL;
    if (mo_desc_create_like(&made, base, cases[_i].dtype,
                            cases[_i].gives_dims ? mo_desc_dims(base) : NULL, NULL) == MO_OK)
        ck_assert_str_eq(text_of(made), cases[_i].expected);
    else
        EXPECT(strstr(mo_last_error(), cases[_i].expected), "%s", mo_last_error());
    ck_assert(mo_desc_keeps_spare_nibble(made) == (strstr(cases[_i].expected, "spare") != NULL));
    mo_desc_release(base);
    mo_desc_release(made);
}

TEST(dims_come_from_one_place) {
    mo_desc_t *desc = NULL;
    FAILS(MO_INVALID_ARGUMENT, "has the dims 2x3, and a rank of 2 is given",
          mo_desc_parse_with_dims(&desc, "f32:2x3", 2, DIMS(2, 3)));
    FAILS(MO_INVALID_ARGUMENT, "names 4 dims, and the tensor has 0",
          mo_desc_parse_with_dims(&desc, "f32:nchw", 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "the text leaves DIMS out",
          mo_desc_parse_with_dims(&desc, "f32:NxK", 2, DIMS(2, 3)));
    FAILS(MO_INVALID_ARGUMENT, "it is not dims such as 2x3",
          mo_desc_parse_with_dims(&desc, "f32:[2,3]", 0, NULL));
    FAILS(MO_INVALID_ARGUMENT, "expected a whole number", mo_desc_parse(&desc, "f32:nchw"));
}
