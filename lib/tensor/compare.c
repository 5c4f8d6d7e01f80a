/* Comparing two tensors. Once both are dense in one layout they are two flat runs, taken a chunk at
 * a time: passed if their bytes are the same or their floats clearly close, and else judged
 * exactly. */
#include "base/strict_float.h"

#include "base/fpmode.h"
#include "base/sized.h"
#include "kernels/convert_rows.h"
#include "kernels/dispatch.h"
#include "memory/owned.h"
#include "plan/job.h"

#include <memobj/inspect.h>

#include <math.h>

enum { CHUNK = 1024, CODEC_BYTES = 4 * CHUNK };

typedef struct {
    _Alignas(MO_CACHE_LINE) uint8_t buffers[MO_CHUNK_BUFFERS * CODEC_BYTES];
    uint8_t converted[2][CHUNK * MO_MAX_ELEMENT_SIZE];
    const mo_desc_t *layout;
    const uint8_t *bytes[2]; /* this and the next two: the actual, and the expected */
    mo_dtype_t dtypes[2];
    mo_chain_t to_holder[2];
    mo_dtype_t holder; /* the narrower of f32 and f64 that holds both types exactly, or 0 */
    double absolute, relative;
    int64_t worst_at;
    mo_comparison_t result;
} comparer_t;

/* `chain` may be NULL. */
static const uint8_t *convert(comparer_t *comparer, int side, mo_dtype_t dtype,
                              const mo_chain_t *chain, int64_t at, int64_t count) {
    const mo_conversion_t conversion = {.dst = dtype, .src = comparer->dtypes[side]};
    if (conversion.src == dtype)
        return comparer->bytes[side] + mo_byte_of(dtype, at);
    mo_chain_t own;
    if (!chain)
        mo_chain_choose(&own, &conversion);
    mo_convert_rows(&(mo_convert_work_t){mo_kernels(),
                                         conversion,
                                         chain ? chain : &own,
                                         {count, {1, 1, 0}},
                                         {1, {0}},
                                         {0, 2048},
                                         comparer->buffers,
                                         CODEC_BYTES},
                    comparer->converted[side], comparer->bytes[side],
                    (int64_t[MO_OPERANDS]){[MO_SRC] = at});
    return comparer->converted[side];
}

static bool holds(mo_dtype_t holder, mo_dtype_t dtype) {
    return dtype == holder || mo_dtype_size(dtype) < mo_dtype_size(holder);
}

static bool is_clearly_close(comparer_t *comparer, int64_t at, int64_t count) {
    const mo_dtype_t dtype = comparer->dtypes[0];
    const int64_t first = mo_byte_of(dtype, at);
    if (dtype == comparer->dtypes[1] && !mo_index_in_unit(dtype, count) &&
        memcmp(comparer->bytes[0] + first, comparer->bytes[1] + first,
               (size_t)mo_byte_of(dtype, count)) == 0)
        return true;
    if (!mo_kernels()->all_close || count < MO_CODEC_RUN || !comparer->holder)
        return false;
    const double margin = 1 - 0x1p-20, most = 0x1p100; /* for the rounding, and the range, of f32 */
    const mo_dtype_t holder = comparer->holder;
    return mo_kernels()->all_close(
        convert(comparer, 0, holder, &comparer->to_holder[0], at, count),
        convert(comparer, 1, holder, &comparer->to_holder[1], at, count),
        (ptrdiff_t)mo_byte_of(holder, count), holder == MO_F64,
        fmin(comparer->absolute * margin, most),
        comparer->relative < 1 / most ? 0 : fmin(comparer->relative * margin, most));
}

/* What was lost when element `at` of one side became `rounded`. Only 64-bit integers lose anything,
 * and then less than 2^11. */
static inline double residue(const comparer_t *comparer, int side, int64_t at, double rounded) {
    const mo_dtype_t dtype = comparer->dtypes[side];
    if (fabs(rounded) < 0x1p53 || (dtype != MO_S64 && dtype != MO_U64))
        return 0;
    const uint64_t exact =
        mo_number_decode(dtype, mo_code_load(dtype, comparer->bytes[side], at)).magnitude;
    const uint64_t wrapped = fabs(rounded) < 0x1p64 ? (uint64_t)fabs(rounded) : 0;
    const double lost = (double)(int64_t)(exact - wrapped);
    return rounded < 0 ? -lost : lost;
}

static bool is_data(const mo_desc_t *desc, int64_t at) {
    int64_t index[MO_MAX_RANK];
    if (!desc->padding_size)
        return true;
    bool inside = mo_desc_find_index(desc, at, index);
    for (int d = 0; d < desc->shape.rank; d++)
        inside &= index[d] >= 0 && index[d] < desc->shape.dims[d];
    return inside;
}

static void count_difference(comparer_t *comparer, int64_t at, double error) {
    if (!is_data(comparer->layout, at))
        return;
    comparer->result.differing++;
    error = isnan(error) ? HUGE_VAL : error;
    if (error > comparer->result.worst_error) {
        comparer->result.worst_error = error;
        comparer->worst_at = at;
    }
}

/* |a + lost - b|, where `lost` is a small whole number. It is 0 for two NaNs or equal infinities.
 */
static double distance(double a, double b, double lost) {
    if (lost == 0 || !isfinite(a - b))
        return a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b);
    /* Knuth's two-sum gives what the subtraction rounded away. */
    const double difference = a - b, b_part = a - difference;
    return fabs(difference + (((a - (difference + b_part)) + (b_part - b)) + lost));
}

/* A real number has an imaginary part of 0. */
typedef struct {
    double real, imaginary;
} value_t;

static double size_of(double real, double imaginary) {
    return imaginary == 0 ? fabs(real) : hypot(real, imaginary);
}

/* No tolerance applies to a value with a part that is not finite. */
static bool is_tolerated(const comparer_t *comparer, value_t a, value_t b, double error) {
    const double size = size_of(b.real, b.imaginary);
    if (isfinite(error) && isfinite(size))
        return error <= comparer->absolute + comparer->relative * size;
    if (!isfinite(a.real) || !isfinite(a.imaginary) || !isfinite(b.real) || !isfinite(b.imaginary))
        return false;
    /* The error or the size has overflowed, which a quarter of either cannot. */
    const double quarter =
        isfinite(error) ? error / 4
                        : size_of(a.real / 4 - b.real / 4, a.imaginary / 4 - b.imaginary / 4);
    return quarter <=
           comparer->absolute / 4 + comparer->relative * size_of(b.real / 4, b.imaginary / 4);
}

static value_t load_value(const uint8_t *values, int64_t index, bool has_parts) {
    value_t value = {0, 0};
    if (has_parts)
        memcpy(&value, values + 16 * index, sizeof value);
    else
        memcpy(&value.real, values + 8 * index, sizeof value.real);
    return value;
}

static void judge_each(comparer_t *comparer, int64_t at, int64_t count) {
    const mo_dtype_t *dtypes = comparer->dtypes;
    const bool has_parts = mo_dtype_is_complex(dtypes[0]) || mo_dtype_is_complex(dtypes[1]);
    const uint8_t *actual = convert(comparer, 0, has_parts ? MO_C128 : MO_F64, NULL, at, count);
    const uint8_t *expected = convert(comparer, 1, has_parts ? MO_C128 : MO_F64, NULL, at, count);
    for (int64_t i = 0; i < count; i++) {
        const value_t a = load_value(actual, i, has_parts), b = load_value(expected, i, has_parts);
        const double lost =
            residue(comparer, 0, at + i, a.real) - residue(comparer, 1, at + i, b.real);
        if (a.real == b.real && a.imaginary == b.imaginary && lost == 0)
            continue;
        const double error =
            size_of(distance(a.real, b.real, lost), distance(a.imaginary, b.imaginary, 0));
        if (error != 0 && !is_tolerated(comparer, a, b, error))
            count_difference(comparer, at + i, error);
    }
}

static void compare_runs(comparer_t *comparer) {
    const int64_t span = comparer->layout->span;
    comparer->holder = 0;
    for (mo_dtype_t holder = MO_F64; holder >= MO_F32; holder--)
        if (holds(holder, comparer->dtypes[0]) && holds(holder, comparer->dtypes[1]))
            comparer->holder = holder;
    for (int side = 0; side < 2 && comparer->holder; side++)
        mo_chain_choose(&comparer->to_holder[side],
                        &(mo_conversion_t){.dst = comparer->holder, .src = comparer->dtypes[side]});
    for (int64_t at = 0; at < span; at += CHUNK)
        if (!is_clearly_close(comparer, at, MO_MIN(CHUNK, span - at)))
            judge_each(comparer, at, MO_MIN(CHUNK, span - at));
    if (comparer->result.differing)
        mo_desc_find_index(comparer->layout, comparer->worst_at, comparer->result.worst_index);
}

/* The tensor in host memory, dense in the layout of `like`, and in its own type or for a block type
 * in f32: a view if it is so. */
static mo_status_t lay_out_like(mo_memory_t **out, const mo_memory_t *memory, const mo_desc_t *like,
                                mo_stream_t *stream) {
    mo_shape_t shape = like->shape;
    shape.dtype = mo_dtype_is_block(memory->desc->shape.dtype) ? MO_F32 : memory->desc->shape.dtype;
    shape.has_strides = shape.keeps_spare = false;
    memcpy(shape.fill, memory->desc->shape.fill, sizeof shape.fill);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_from_shape(&desc, &shape));
    mo_status_t status = MO_OK;
    if (mo_device_is_host(memory->binding.place.device) && mo_desc_equal(desc, memory->desc))
        status = mo_memory_new_view(out, memory, desc, 0, NULL);
    else if ((status = mo_memory_create_for(out, desc, NULL, MO_TRUST_PADDING, NULL)) == MO_OK)
        status = mo_reorder(*out, memory, NULL, stream);
    mo_desc_release(desc);
    return status;
}

static mo_status_t compare_flat(mo_memory_t *const flat[2], double absolute, double relative,
                                mo_comparison_t *result) {
    void *room = malloc(sizeof(comparer_t) + MO_CACHE_LINE);
    if (!room)
        return MO_NO_MEMORY_FOR("a comparison");
    comparer_t *comparer = (void *)((char *)room + -(uintptr_t)room % MO_CACHE_LINE);
    comparer->layout = flat[1]->desc;
    for (int side = 0; side < 2; side++) {
        comparer->bytes[side] = flat[side]->binding.place.handle;
        comparer->dtypes[side] = flat[side]->desc->shape.dtype;
    }
    comparer->absolute = absolute;
    comparer->relative = relative;
    comparer->result = (mo_comparison_t){0};
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    compare_runs(comparer);
    mo_fpmode_leave(&mode);
    const mo_status_t status =
        mo_fill_sized_struct(result, &comparer->result, sizeof *result, "result");
    free(room);
    return status;
}

static bool is_tolerance(double value) {
    const mo_number_t number = mo_number_from_double(value);
    return number.kind == MO_FINITE && (!number.negative || number.magnitude == 0);
}

mo_status_t mo_memory_compare(const mo_memory_t *actual, const mo_memory_t *expected,
                              double absolute, double relative, mo_comparison_t *result,
                              mo_stream_t *stream) {
    MO_USE(actual, MO_READS, stream);
    MO_USE(expected, MO_READS, stream);
    MO_REQUIRE(result);
    if (!is_tolerance(absolute) || !is_tolerance(relative))
        return MO_INVALID("a tolerance must be finite and not negative");
    MO_TRY(mo_check_same_dims(expected->desc, actual->desc));
    MO_TRY(mo_stream_wait(stream));
    if (stream && !mo_device_is_host(mo_stream_device(stream)))
        stream = NULL; /* nothing may stay queued */
    mo_memory_t *flat[2] = {NULL, NULL};
    mo_status_t status = lay_out_like(&flat[0], actual, expected->desc, stream);
    if (status == MO_OK)
        status = lay_out_like(&flat[1], expected, expected->desc, stream);
    if (status == MO_OK)
        status = compare_flat(flat, absolute, relative, result);
    mo_memory_release(flat[0]);
    mo_memory_release(flat[1]);
    return status;
}
