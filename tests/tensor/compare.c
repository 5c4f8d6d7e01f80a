/* Comparisons with known results, and against a naive model. */
#include "support/devices.h"
#include "support/numbers.h"
#include "support/oracle.h"

#include <float.h>
#include <math.h>

static mo_comparison_t compare(const mo_memory_t *actual, const mo_memory_t *expected,
                               double absolute, double relative) {
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_memory_compare(actual, expected, absolute, relative, &result, NULL));
    return result;
}

static int64_t count_differing(const char *text, void *actual, void *expected, double absolute,
                               double relative) {
    mo_memory_t *a = borrow(text, actual, MO_TRUST_PADDING),
                *b = borrow(text, expected, MO_TRUST_PADDING);
    const int64_t differing = compare(a, b, absolute, relative).differing;
    RELEASE(a, b);
    return differing;
}

TEST_EACH_DEVICE(the_worst_element_is_found_in_any_layout) {
    mo_memory_t *actual = create_on(test_device(_i), "bf16:3x40x30:aBc16b", 0),
                *expected = create("f32:3x40x30:cab:pad=1+0,0+0,0+1:fill=3");
    OK(mo_memory_fill(actual, 2, NULL));
    OK(mo_memory_fill(expected, 2, NULL));
    ck_assert_int_eq(compare(actual, expected, 0, 0).differing, 0);
    OK(mo_memory_set_element(actual, DIMS(0, 3, 4), MO_F32, &(float){2.5F}));
    OK(mo_memory_set_element(actual, DIMS(2, 39, 7), MO_F32, &(float){-1}));
    const mo_comparison_t result = compare(actual, expected, 0.25, 0.1);
    ck_assert(result.differing == 2 && result.worst_error == 3);
    SAME_BYTES(result.worst_index, DIMS(2, 39, 7), 24);
    ck_assert_int_eq(compare(actual, expected, 0.25, 0.125).differing, 1);
    RELEASE(actual, expected);
}

TEST(special_values_match_only_their_like) {
    mo_checker_set_enabled(false); /* it dirties padding on purpose */
    float actual[] = {NAN, INFINITY, -0.0F, NAN, 1, INFINITY},
          expected[] = {-NAN, INFINITY, 0, 1, INFINITY, -INFINITY};
    ck_assert_int_eq(count_differing("f32:6", actual, expected, 1e300, 1), 3);
    ck_assert_int_eq(count_differing("s64:2", (int64_t[]){INT64_MAX, INT64_MIN},
                                     (int64_t[]){INT64_MAX - 1, INT64_MAX}, 0, 0),
                     2);
    ck_assert_int_eq(count_differing("c64:2", (float[]){3, 4, 0, 6}, (float[4]){0}, 5, 0), 1);
    ck_assert_int_eq(
        count_differing("u8:3:A4a", (uint8_t[]){1, 2, 3, 4}, (uint8_t[]){1, 2, 3, 5}, 0, 0), 0);
    ck_assert_int_eq(
        count_differing("u4:3", (uint8_t[]){0x21, 0x13}, (uint8_t[]){0x21, 0x24}, 0, 0), 1);
    ck_assert_int_eq(count_differing("f32:0", NULL, NULL, 0, 0), 0);
}

TEST_EACH_ISA(the_quick_check_misses_nothing_at_the_tolerance) {
    use_isa(_i);
    random_t random = {5};
    float actual[1500], expected[1500];
    for (int trial = 0; trial < 400; trial++) {
        const double scale = ldexp(1, random_in(&random, -140, 100)),
                     absolute = scale * random_in(&random, 0, 2) / 300,
                     relative = random_in(&random, 0, 2) / 700.0;
        for (int i = 0; i < COUNT(actual); i++)
            actual[i] = expected[i] = (float)(scale * random_in(&random, -99, 99));
        const int at = random_in(&random, 0, COUNT(actual) - 1);
        const volatile double limit = absolute + relative * fabs((double)expected[at]);
        actual[at] = (float)(expected[at] + limit);
        ck_assert_int_eq(count_differing("f32:1500", actual, expected, absolute, relative),
                         (double)actual[at] - expected[at] > limit);
        double wide[1500];
        OK(try_reorder("f64:1500", wide, "f32:1500", actual, NULL));
        mo_memory_t *a = borrow("f64:1500", wide, 0), *b = borrow("f32:1500", expected, 0);
        ck_assert_int_eq(compare(a, b, absolute, relative).differing,
                         wide[at] - expected[at] > limit);
        RELEASE(a, b);
    }
}

static void expect_apart(const char *text, void *value, const char *other_text, void *other,
                         double relative, double error) {
    mo_memory_t *both[] = {borrow(text, value, 0), borrow(other_text, other, 0)};
    for (int first = 0; first < 2; first++) {
        const mo_comparison_t result = compare(both[first], both[!first], 0, relative);
        ck_assert(result.differing == (error != 0) && result.worst_error == error);
    }
    RELEASE(both[0], both[1]);
}

TEST(neither_rounding_nor_an_infinite_part_hides_a_difference) {
    uint64_t odd = (UINT64_C(1) << 60) + 1;
    expect_apart("u64:1", &odd, "f64:1", &(double){0x1p60}, 0, 1);
    expect_apart("u64:1", &odd, "c64:1", (float[]){0x1p60F, 0}, 0, 1);
    expect_apart("u64:1", &(uint64_t){UINT64_MAX}, "f32:1", &(float){0x1p64F}, 0, 1);
    expect_apart("s64:1", &(int64_t){(INT64_C(1) << 53) + 1}, "u64:1",
                 &(uint64_t){(UINT64_C(1) << 53) - 1}, 0, 2);
    expect_apart("c64:1", (float[]){2, INFINITY}, "c64:1", (float[]){900, INFINITY}, 1e-6, 898);
    expect_apart("c64:1", (float[]){2, INFINITY}, "c128:1", (double[]){2, INFINITY}, 1e-6, 0);
    expect_apart("c128:1", (double[]){DBL_MAX, DBL_MAX}, "c128:1", (double[]){DBL_MAX, 0}, 1e-6,
                 DBL_MAX);
    expect_apart("f64:1", &(double){DBL_MAX}, "f64:1", &(double){-DBL_MAX}, 3, 0);
}

enum { SAMPLES = 96 };

/* Both sides get one number in their own types. Then some codes take a step to a neighbour. */
static void draw_pair(random_t *random, const mo_dtype_t dtypes[2], uint8_t elements[2][16]) {
    static const double odd_ones[] = {NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, 0.5, 0, 0};
    const int power = one_in(random, 2) ? random_in(random, 52, 64) : random_in(random, -3, 17);
    double parts[] = {ldexp(one_in(random, 2) ? 1 : random_in(random, -8, 8) / 8.0, power), 0};
    for (int part = 0; part < 2; part++)
        if (one_in(random, 5))
            parts[part] = odd_ones[random_in(random, 0, COUNT(odd_ones) - 1)];
    for (int side = 0; side < 2; side++) {
        model_convert(dtypes[side], elements[side],
                      model_is_complex(dtypes[side]) ? MO_C128 : MO_F64, (const uint8_t *)parts,
                      NULL, 0);
        uint64_t code = 0;
        memcpy(&code, elements[side], sizeof code);
        code += one_in(random, 2) ? (uint64_t)random_in(random, -2, 2) : 0;
        code &= oracle_type(dtypes[side])->bits == 4 ? 15 : UINT64_MAX;
        memcpy(elements[side], &code, sizeof code);
    }
}

/* It gives the error if the two differ, and otherwise 0. */
static double model_error(const mo_dtype_t dtypes[2], uint8_t elements[2][16], double absolute,
                          double relative) {
    long double apart[2], expected[2];
    bool is_finite = true;
    for (int part = 0; part < 2; part++) {
        const long double a = model_part(dtypes[0], elements[0], part),
                          b = expected[part] = model_part(dtypes[1], elements[1], part);
        apart[part] = a == b || (isnan(a) && isnan(b)) ? 0 : isnan(a - b) ? INFINITY : a - b;
        is_finite &= isfinite(a) && isfinite(b);
    }
    const long double error = hypotl(apart[0], apart[1]);
    return is_finite && error <= absolute + relative * hypotl(expected[0], expected[1])
               ? 0
               : (double)error;
}

/* No tolerance is a round number, so no error lies so near one that its rounding would decide. */
TEST_EACH_ISA(every_pair_of_types_compares_as_the_model_does) {
    static const double tolerances[][2] = {{0, 0}, {1.3, 0}, {0, 1.1e-6}, {0.3, 1.3e-19}};
    use_isa(_i);
    random_t random = {720 + (uint64_t)_i};
    for (int pair = 0; pair < ORACLE_TYPE_COUNT * ORACLE_TYPE_COUNT; pair++) {
        const mo_dtype_t dtypes[] = {oracle_types[pair / ORACLE_TYPE_COUNT].dtype,
                                     oracle_types[pair % ORACLE_TYPE_COUNT].dtype};
        uint8_t elements[SAMPLES][2][16] = {{{0}}};
        mo_memory_t *sides[2];
        for (int i = 0; i < scaled_down(SAMPLES - 1); i++)
            draw_pair(&random, dtypes, elements[i]);
        for (int side = 0; side < 2; side++) {
            char text[32];
            snprintf(text, sizeof text, "%s:%d", mo_dtype_name(dtypes[side]), SAMPLES);
            sides[side] = create_on(NULL, text, MO_ZERO_DATA);
            for (int i = 0; i < SAMPLES; i++)
                oracle_put(oracle_type(dtypes[side]), mo_memory_get_data_handle(sides[side]), i,
                           elements[i][side]);
        }
        for (int t = 0; t < COUNT(tolerances); t++) {
            const double absolute = tolerances[t][0], relative = tolerances[t][1];
            int64_t differing = 0;
            double worst = 0;
            for (int i = 0; i < SAMPLES; i++) {
                const double error = model_error(dtypes, elements[i], absolute, relative);
                differing += error != 0;
                worst = fmax(worst, error);
            }
            const mo_comparison_t result = compare(sides[0], sides[1], absolute, relative);
            EXPECT(result.differing == differing &&
                       (result.worst_error == worst ||
                        fabs(result.worst_error - worst) <= worst * DBL_EPSILON),
                   "%s and %s, tolerance %d: %d differ, by up to %a; the model has %d and %a",
                   mo_dtype_name(dtypes[0]), mo_dtype_name(dtypes[1]), t, (int)result.differing,
                   result.worst_error, (int)differing, worst);
        }
        RELEASE(sides[0], sides[1]);
    }
}

/* Most elements differ, many by the same amount, and the tensors take several slabs. */
TEST_EACH_ISA(many_differences_are_counted_as_one_by_one) {
    enum { ROWS = 150, COLUMNS = 416 };
    static const char *const pairs[][2] = {{"f32:150x416", "f16:150x416"},
                                           {"f32:150x416:aB48b", "bf16:150x416"},
                                           {"f64:150x416:ba", "s32:150x416:pad=1+1,0+3:fill=9"},
                                           {"q8_0:150x416", "f32:150x416"}};
    static double values[2][ROWS * COLUMNS];
    use_isa(_i);
    random_t random = {44};
    for (int trial = 0; trial < 2 * COUNT(pairs); trial++) {
        mo_memory_t *tensors[2];
        for (int k = 0; k < 2; k++) {
            for (int i = 0; i < ROWS * COLUMNS; i++)
                values[k][i] = one_in(&random, 9000) ? 40 : random_in(&random, -3, 3);
            values[k][7000] = trial % 2 && k ? NAN : 1;
            mo_memory_t *plain = borrow("f64:150x416", values[k], 0);
            OK(mo_reorder(tensors[k] = create(pairs[trial / 2][k]), plain, NULL, NULL));
            OK(mo_reorder(plain, tensors[k], NULL, NULL));
            RELEASE(plain);
        }
        mo_comparison_t wanted = {0};
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            const double error = isnan(values[1][i]) ? INFINITY : fabs(values[0][i] - values[1][i]);
            if (error <= 0.5 + 0.5 * fabs(values[1][i]))
                continue;
            wanted.differing++;
            if (error > wanted.worst_error)
                wanted = (mo_comparison_t){0, wanted.differing, error, {i / COLUMNS, i % COLUMNS}};
        }
        const mo_comparison_t got = compare(tensors[0], tensors[1], 0.5, 0.5);
        EXPECT(got.differing == wanted.differing && got.worst_error == wanted.worst_error,
               "trial %d", trial);
        SAME_BYTES(got.worst_index, wanted.worst_index, sizeof got.worst_index);
        RELEASE(tensors[0], tensors[1]);
    }
}

/* The errors are set through a plain array, and a tensor's own offsets say which comes first. */
TEST_EACH_ISA(of_equal_errors_the_first_in_the_expected_layout_is_the_worst) {
    enum { ROWS = 200, COLUMNS = 416 };
    static const char *const pairs[][2] = {{"f32:200x416", "f32:200x416:BA16a8b"},
                                           {"q8_0:200x416", "f32:200x416:ba"},
                                           {"s8:200x416:ba", "f16:200x416:Ab48a:pad=5+0,0+1"},
                                           {"f32:200x416:Ab8a", "f32:200x416:Ab8a"}};
    static float values[ROWS * COLUMNS];
    use_isa(_i);
    random_t random = {45};
    for (int trial = 0; trial < 3 * COUNT(pairs); trial++) {
        mo_memory_t *actual = create(pairs[trial / 3][0]), *expected = create(pairs[trial / 3][1]);
        int64_t wanted[2] = {0, 0}, lowest = INT64_MAX;
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            const int64_t index[] = {i / COLUMNS, i % COLUMNS};
            int64_t offset = 0;
            values[i] = one_in(&random, (int[]){30, 700, 9000}[trial % 3]) ? 127 : 0;
            if (values[i] == 0)
                continue;
            OK(mo_desc_offset(mo_memory_desc(expected), index, &offset));
            if (offset < lowest) {
                lowest = offset;
                memcpy(wanted, index, sizeof index);
            }
        }
        mo_memory_t *plain = borrow("f32:200x416", values, 0);
        OK(mo_reorder(actual, plain, NULL, NULL));
        OK(mo_memory_fill(expected, 0, NULL));
        const mo_comparison_t got = compare(actual, expected, 0, 0);
        SAME_BYTES(got.worst_index, wanted, sizeof wanted);
        RELEASE(actual, expected, plain);
    }
}
