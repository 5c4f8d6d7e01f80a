/* What conversions lose: known cases, and every pair of types against a naive oracle. */
#include "support/devices.h"
#include "support/numbers.h"
#include "support/random.h"

#include <float.h>
#include <math.h>

static mo_losses_t count_losses(const mo_memory_t *tensor, mo_dtype_t dtype) {
    mo_losses_t losses = {.struct_size = sizeof losses};
    OK(mo_memory_count_losses(tensor, dtype, &losses, NULL));
    return losses;
}

static void expect_losses(mo_losses_t got, mo_losses_t wanted, const mo_memory_t *tensor,
                          mo_dtype_t dtype) {
    EXPECT(got.out_of_range == wanted.out_of_range && got.infinities == wanted.infinities &&
               got.nans == wanted.nans && got.underflowed == wanted.underflowed,
           "%s to %s: got %d %d %d %d, wanted %d %d %d %d", text_of(mo_memory_desc(tensor)),
           mo_dtype_name(dtype), (int)got.out_of_range, (int)got.infinities, (int)got.nans,
           (int)got.underflowed, (int)wanted.out_of_range, (int)wanted.infinities, (int)wanted.nans,
           (int)wanted.underflowed);
}

static mo_memory_t *create_vector(mo_dtype_t dtype, int count) {
    char text[64];
    snprintf(text, sizeof text, "%s:%d", mo_dtype_name(dtype), count);
    return create(text);
}

/* Each tensor is its first value, and then 31 times its second. */
static const struct {
    mo_dtype_t from, to;
    double first, rest;
    mo_losses_t losses;
} cases[] = {
    {MO_S32, MO_U16, -1, 5, {.out_of_range = 1}},
    {MO_S32, MO_S8, 128, -128, {.out_of_range = 1}},
    {MO_F32, MO_S8, 127.49, -128.5, {0}},
    {MO_F32, MO_S8, 127.5, 1, {.out_of_range = 1}},
    {MO_F32, MO_BF16, 3.4e38, 1, {.out_of_range = 1}},
    {MO_F32, MO_F16, 65519, 1e-9, {0}},
    {MO_F16, MO_F8_E4M3, INFINITY, NAN, {.infinities = 1}},
    {MO_F32, MO_F4_E2M1, NAN, 7, {.nans = 1, .out_of_range = 31}},
    {MO_F32, MO_F16, 1e-9, 3e-9, {.underflowed = 32}},
    {MO_F32, MO_F16, INFINITY, 3e-9, {.underflowed = 31}},
    {MO_F64, MO_F32, 1e-300, 0, {.underflowed = 1}},
    {MO_F32, MO_S32, 0.25, -0.5, {.underflowed = 32}},
    {MO_U64, MO_S64, 0x1p63, 0x1p62, {.out_of_range = 1}},
    {MO_S8, MO_BOOL, 2, 1, {.out_of_range = 1}},
    {MO_F32, MO_E8M0, 0, 3, {.out_of_range = 1}},
    {MO_F32, MO_Q4_0, INFINITY, 1, {.out_of_range = 31}},
    {MO_F32, MO_Q8_0, NAN, 1, {.nans = 1}},
    {MO_F32, MO_Q8_0, 1e7, 1e7, {.out_of_range = 32}},
    {MO_F32, MO_Q8_0, 1e-9, 0, {.underflowed = 1}},
    {MO_F64, MO_MXFP4, 1e300, 1e300, {.out_of_range = 32}},
    {MO_F32, MO_MXFP4, 7.9, 1e-3, {0}},
    {MO_C128, MO_C64, 1e300, 1, {.out_of_range = 1}},
};

TEST_EACH(known_losses, COUNT(cases)) {
    mo_memory_t *tensor = create_vector(cases[_i].from, 32);
    for (int64_t i = 0; i < 32; i++)
        OK(mo_memory_set_element(tensor, &i, MO_F64, i ? &cases[_i].rest : &cases[_i].first));
    expect_losses(count_losses(tensor, cases[_i].to), cases[_i].losses, tensor, cases[_i].to);
    RELEASE(tensor);
}

TEST(losses_are_refused_where_the_conversion_is) {
    mo_memory_t *pairs = create("c64:32"), *odd = create("f32:33");
    mo_losses_t losses = {.struct_size = sizeof losses};
    FAILS(MO_UNSUPPORTED, "imaginary", mo_memory_count_losses(pairs, MO_F32, &losses, NULL));
    FAILS(MO_INVALID_ARGUMENT, "32", mo_memory_count_losses(odd, MO_Q4_0, &losses, NULL));
    RELEASE(pairs, odd);
}

/* A halo's fill value is not data, and the one value that is kept lies in the last slab. */
TEST_EACH_DEVICE(losses_are_counted_across_slabs_in_any_layout) {
    mo_memory_t *tensor =
        create_on(test_device(_i), "f32:3x40x992:cBa16b:pad=1+0,0+0,0+1:fill=1e30", 0);
    OK(mo_memory_fill(tensor, 1e-9, NULL));
    const int64_t all = INT64_C(3) * 40 * 992;
    expect_losses(count_losses(tensor, MO_F16), (mo_losses_t){.underflowed = all}, tensor, MO_F16);
    OK(mo_memory_set_element(tensor, DIMS(2, 39, 991), MO_F32, &(float){1}));
    OK(mo_memory_set_element(tensor, DIMS(0, 7, 40), MO_F32, &(float){1e5F}));
    expect_losses(count_losses(tensor, MO_F16), (mo_losses_t){.out_of_range = 1}, tensor, MO_F16);
    expect_losses(count_losses(tensor, MO_Q8_0), (mo_losses_t){.underflowed = all - 64}, tensor,
                  MO_Q8_0);
    RELEASE(tensor);
}

/* The oracle. It converts with mo_reorder, which has tests of its own, and looks at the result. */

enum { LENGTH = 256 };

static mo_dtype_t real_part_of(mo_dtype_t dtype) {
    return dtype == MO_C64 ? MO_F32 : dtype == MO_C128 ? MO_F64 : dtype;
}

static mo_memory_t *convert(const mo_memory_t *tensor, mo_dtype_t dtype) {
    mo_memory_t *result = create_vector(dtype, LENGTH);
    OK(mo_reorder(result, tensor, NULL, NULL));
    return result;
}

/* Returns how many values there are: two for each element of a complex type. */
static int read_values(long double values[2 * LENGTH], const mo_memory_t *tensor) {
    mo_dtype_t dtype = mo_desc_dtype(mo_memory_desc(tensor));
    mo_memory_t *copy = convert(tensor, dtype = mo_dtype_bits(dtype) ? dtype : MO_F32);
    const uint8_t *bytes = mo_memory_get_data_handle(copy);
    const int bits = mo_dtype_bits(real_part_of(dtype)),
              count = LENGTH * mo_dtype_bits(dtype) / bits;
    for (int i = 0; i < count; i++) {
        uint64_t code = 0;
        memcpy(&code, bytes + i * bits / 8, (size_t)(bits + 7) / 8);
        values[i] = model_value(real_part_of(dtype), bits == 4 ? code >> i % 2 * 4 & 15 : code);
    }
    RELEASE(copy);
    return count;
}

/* A float type that overflows shows it by a result that is not finite. The others clamp. */
static bool is_clamped(mo_dtype_t dtype, long double value, long double result) {
    if (dtype == MO_BOOL)
        return value != result;
    if (model_is_integer(dtype))
        return nearbyintl(value) != result;
    if (dtype == MO_F4_E2M1)
        return fabsl(value) >= 7;
    if (dtype == MO_E8M0)
        return value < ldexpl(0.75L, -127);
    return !mo_dtype_bits(dtype) && fabsl(value) >= (long double)FLT_MAX + ldexpl(1, 103);
}

static mo_losses_t oracle_losses(const mo_memory_t *tensor, mo_dtype_t dtype) {
    static long double values[2 * LENGTH], results[2 * LENGTH];
    mo_memory_t *result = convert(tensor, dtype);
    const int count = read_values(values, tensor), step = read_values(results, result) / count;
    const int group = mo_dtype_bits(dtype) ? count : mo_dtype_block_elements(dtype);
    RELEASE(result);
    mo_losses_t losses = {0};
    for (int first = 0; first < count; first += group) {
        int zeroed = 0, kept = 0;
        for (ptrdiff_t i = first; i < first + group; i++) {
            const long double value = values[i], became = results[i * step];
            if (isnan(value))
                losses.nans += !isnan(became);
            else if (isinf(value))
                losses.infinities += became != value;
            else if (!isfinite(became) || is_clamped(dtype, value, became))
                losses.out_of_range++;
            else
                *(became == 0 ? &zeroed : &kept) += became != 0 || value != 0;
        }
        losses.underflowed += kept ? 0 : zeroed;
    }
    return losses;
}

/* Values of one size, near where some type's range ends, among which a few have random bits. */
static mo_memory_t *random_tensor(random_t *random, mo_dtype_t dtype) {
    static const double edges[] = {0,       0x1p-150,   0x1p-134,  0x1.8p-128,     0x1p-25,
                                   0x1p-22, 0x1p-17,    0x1p-10,   0.25,           0.5,
                                   1,       7,          7.5,       15.5,           127.5,
                                   255.5,   464,        32767.5,   61440,          65520,
                                   65535.5, 0x1p19,     0x1p31,    0x1p32,         0x1p63,
                                   0x1p64,  0x1.ffp127, 0x1.8p127, 0x1.ffffffp127, 248,
                                   0x1p-11, 0x1p-18};
    mo_memory_t *tensor = create_vector(dtype, LENGTH), *doubles = create_vector(MO_F64, LENGTH);
    double *values = mo_memory_get_data_handle(doubles);
    const double edge = edges[random_in(random, 0, COUNT(edges) - 1)];
    const int most = random_in(random, -2, 1), signs = random_in(random, 0, 2);
    for (int i = 0; i < LENGTH; i++)
        values[i] = edge * (1 + ldexp(random_in(random, -3, most), -random_in(random, 2, 52))) *
                    (signs == 2 ? random_in(random, -1, 1) : 1 - 2 * signs);
    uint8_t *bytes = mo_memory_get_data_handle(tensor);
    const int size = (int)mo_desc_size(mo_memory_desc(tensor));
    if (mo_reorder(tensor, doubles, NULL, NULL) != MO_OK) /* the type is only a source */
        random_bytes(random, bytes, (size_t)size);
    for (int changes = random_in(random, -6, 3); changes > 0 && dtype != MO_BOOL; changes--)
        bytes[random_in(random, 0, size - 1)] =
            one_in(random, 2) ? 0x7F : (uint8_t)random_bits(random);
    RELEASE(doubles);
    return tensor;
}

static const char *skip_without_long_double(int turn) {
    (void)turn;
    return LDBL_MANT_DIG < 64 ? "long double cannot hold 64-bit integers here" : NULL;
}

TEST_UNLESS(losses_match_the_oracle_for_every_pair_of_types, 1, skip_without_long_double) {
    random_t random = {21};
    for (mo_dtype_t from = MO_BOOL; mo_dtype_name(from); from++)
        for (int trial = 0; trial < scaled_down(40); trial++) {
            mo_memory_t *tensor = random_tensor(&random, from);
            for (mo_dtype_t to = MO_BOOL; mo_dtype_name(to); to++) {
                mo_memory_t *result = create_vector(to, LENGTH);
                mo_losses_t losses = {.struct_size = sizeof losses};
                const mo_status_t status = mo_memory_count_losses(tensor, to, &losses, NULL);
                EXPECT(status == mo_reorder(result, tensor, NULL, NULL), "%s", mo_last_error());
                if (status == MO_OK)
                    expect_losses(losses, oracle_losses(tensor, to), tensor, to);
                RELEASE(result);
            }
            RELEASE(tensor);
        }
}

static mo_error_measures_t measure(const mo_memory_t *actual, const mo_memory_t *expected) {
    mo_error_measures_t measures = {.struct_size = sizeof measures};
    OK(mo_memory_measure_error(actual, expected, &measures, NULL));
    return measures;
}

TEST(errors_are_measured_as_by_a_plain_loop) {
    static const char *const texts[] = {"q4_0:90x160", "bf16:90x160:BA8a16b", "c64:90x160:ba"};
    random_t random = {77};
    mo_memory_t *expected = create("f32:90x160");
    float *values = mo_memory_get_data_handle(expected);
    for (int i = 0; i < 90 * 160; i++)
        values[i] = (float)(random_in(&random, -9999, 9999) * i) / 7e4F;
    for (int t = 0; t < COUNT(texts); t++) {
        mo_memory_t *actual = create(texts[t]);
        OK(mo_reorder(actual, expected, NULL, NULL));
        double errors = 0, squares[2] = {0, 0}, products = 0, worst = 0;
        for (int i = 0; i < 90 * 160; i++) {
            const double b = values[i], a = t == 2 ? b : element_at(actual, DIMS(i / 160, i % 160));
            errors += (a - b) * (a - b);
            squares[0] += a * a;
            squares[1] += b * b;
            products += a * b;
            worst = fmax(worst, fabs(a - b));
        }
        const mo_error_measures_t found = measure(actual, expected);
        ck_assert_double_eq_tol(found.relative_rms, sqrt(errors / squares[1]), 1e-12);
        ck_assert_double_eq_tol(found.cosine, products / sqrt(squares[0] * squares[1]), 1e-12);
        ck_assert(found.worst_error == worst &&
                  (t == 2 || fabs(element_at(actual, found.worst_index) -
                                  element_at(expected, found.worst_index)) == worst));
        RELEASE(actual);
    }
    RELEASE(expected);
}

TEST(errors_are_measured_at_the_edges) {
    static const struct {
        double actual[2], expected[2], relative_rms, cosine;
    } edges[] = {{{0, 0}, {0, 0}, 0, 1},
                 {{0, 0}, {3, 4}, 1, 0},
                 {{3, 4}, {0, 0}, INFINITY, 0},
                 {{1, -1e308}, {1, 1e308}, 2, -1},
                 {{2e-300, 0}, {1e-300, 0}, 1, 1},
                 {{NAN, 3}, {NAN, 2}, 0.5, 1},
                 {{INFINITY, 2}, {1, 2}, INFINITY, NAN}};
    for (int i = 0; i < COUNT(edges); i++) {
        mo_memory_t *actual = borrow("f64:2", (void *)edges[i].actual, MO_READ_ONLY),
                    *expected = borrow("f64:2", (void *)edges[i].expected, MO_READ_ONLY);
        const mo_error_measures_t found = measure(actual, expected);
        EXPECT((found.relative_rms == edges[i].relative_rms ||
                fabs(found.relative_rms - edges[i].relative_rms) < 1e-12) &&
                   (isnan(edges[i].cosine) ? isnan(found.cosine)
                                           : fabs(found.cosine - edges[i].cosine) < 1e-12),
               "case %d gave %g and %g", i, found.relative_rms, found.cosine);
        RELEASE(actual, expected);
    }
}

TEST(losses_are_counted_on_several_threads) {
    enum { COUNT = 1 << 20 };
    int jobs = 0;
    mo_stream_t *stream = threaded_stream(3, &jobs);
    mo_memory_t *tensor = create("f32:1048576");
    float *values = mo_memory_get_data_handle(tensor);
    mo_losses_t losses = {.struct_size = sizeof losses};
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 65536 == 7 ? 1e9F : i % 65536 == 8 ? NAN : 1e-9F;
    OK(mo_memory_count_losses(tensor, MO_S16, &losses, stream));
    ck_assert(jobs > 0 && losses.out_of_range == 16 && losses.nans == 16 &&
              losses.underflowed == COUNT - 32);
    values[COUNT - 1] = 1;
    OK(mo_memory_count_losses(tensor, MO_S16, &losses, stream));
    ck_assert_int_eq(losses.underflowed, 0);
    RELEASE(tensor);
    mo_stream_release(stream);
}
