/* Comparing two tensors. A slab of each is copied into the same dense layout, unless the tensors
 * lie so already. The two runs are then taken a chunk at a time. Most chunks are settled by their
 * bytes or in vectors, and the rest are judged value by value. */
#include "base/strict_float.h"

#include "base/fpmode.h"
#include "base/sized.h"
#include "kernels/convert_rows.h"
#include "kernels/dispatch.h"
#include "tensor/error_sums.h"
#include "tensor/values.h"

#include <memobj/inspect.h>

#include <math.h>

enum { CHUNK = 1024, ACTUAL = 0, EXPECTED = 1 };

/* A conversion prefetches its source this many bytes ahead. */
enum { SOURCE_AHEAD = 2048 };

_Static_assert(2 * CHUNK * MO_MAX_ELEMENT_SIZE <= MO_SLAB_ELEMENTS,
               "a worker's codes hold two chunks");

/* Arrays of two are for the actual tensor and the expected one. */
typedef struct {
    const mo_memory_t *tensors[2];
    mo_dtype_t dtypes[2]; /* the types of the tensors' values */
    mo_dtype_t holder;    /* the narrower of f32 and f64 that holds both types exactly, or 0 */
    mo_row_work_t to_holder[2];
    double absolute, relative;
    const mo_workers_t *workers;
    const mo_desc_t *order; /* the buffers hold a slab in this descriptor's order of dims */
    mo_comparison_t result;
    mo_error_sums_t *sums; /* NULL unless the error is measured too */
    bool last_differed;    /* so the next chunk is not likely to be all close */
    /* These are for the runs in hand. */
    const mo_worker_t *worker;
    const uint8_t *bytes[2];
    const mo_desc_t *layout; /* how both runs lie */
    const int64_t *start;    /* the tensors' index at which they start */
    double worst_error;
    int64_t worst_at;
    bool seeks_worst; /* this is the second look, which finds the worst element's index */
} comparer_t;

/* Gives a chunk of one tensor as `dtype`. `work` is NULL, or has the chain for that. */
static const uint8_t *convert(comparer_t *comparer, int which, mo_dtype_t dtype,
                              mo_row_work_t *work, int64_t at, int64_t count) {
    const mo_conversion_t conversion = {.dst = dtype, .src = comparer->dtypes[which]};
    if (conversion.src == dtype)
        return comparer->bytes[which] + mo_byte_of(dtype, at);
    uint8_t *converted = comparer->worker->codes + (ptrdiff_t)which * CHUNK * MO_MAX_ELEMENT_SIZE;
    mo_row_work_t own;
    if (!work)
        mo_row_work_init(work = &own, &conversion, count);
    work->run = (mo_nest_loop_t){count, {1, 1, 0}};
    work->rows = (mo_nest_loop_t){1, {0}};
    mo_convert_rows(
        work, &(mo_converter_t){mo_kernels(), comparer->worker->spare, .ahead.src = SOURCE_AHEAD},
        converted, comparer->bytes[which], (int64_t[MO_OPERANDS]){[MO_SRC] = at});
    return converted;
}

static bool holds(mo_dtype_t holder, mo_dtype_t dtype) {
    return dtype == holder || mo_dtype_size(dtype) < mo_dtype_size(holder);
}

static bool has_same_bytes(const comparer_t *comparer, int64_t at, int64_t count) {
    const mo_dtype_t dtype = comparer->dtypes[ACTUAL];
    const int64_t first = mo_byte_of(dtype, at);
    return dtype == comparer->dtypes[EXPECTED] && !mo_index_in_unit(dtype, count) &&
           memcmp(comparer->bytes[ACTUAL] + first, comparer->bytes[EXPECTED] + first,
                  (size_t)mo_byte_of(dtype, count)) == 0;
}

/* Returns false if the chunk must be judged value by value. Its worst element is not looked for, so
 * `worst_at` is only somewhere in the right chunk. */
static bool count_in_vectors(comparer_t *comparer, int64_t at, int64_t count) {
    const mo_kernels_t *kernels = mo_kernels();
    const mo_dtype_t holder = comparer->holder;
    if (!kernels->all_close || count % MO_CODEC_RUN || !holder)
        return false;
    const mo_float_runs_t runs = {
        convert(comparer, ACTUAL, holder, &comparer->to_holder[ACTUAL], at, count),
        convert(comparer, EXPECTED, holder, &comparer->to_holder[EXPECTED], at, count),
        (ptrdiff_t)count,
        holder == MO_F64,
        comparer->absolute,
        comparer->relative};
    if (!comparer->last_differed && kernels->all_close(&runs))
        return true;
    double worst = 0;
    const int64_t differing = kernels->count_differing(&runs, &worst);
    if (differing < 0)
        return false;
    comparer->last_differed = differing > 0;
    comparer->result.differing += differing;
    if (worst > comparer->worst_error) {
        comparer->worst_error = worst;
        comparer->worst_at = at;
    }
    return true;
}

/* What was lost when element `at` of one tensor became `rounded`. Only 64-bit integers lose
 * anything, and then less than 2^11. */
static inline double residue(const comparer_t *comparer, int which, int64_t at, double rounded) {
    const mo_dtype_t dtype = comparer->dtypes[which];
    if (fabs(rounded) < 0x1p53 || (dtype != MO_S64 && dtype != MO_U64))
        return 0;
    const uint64_t exact =
        mo_number_decode(dtype, mo_code_load(dtype, comparer->bytes[which], at)).magnitude;
    const uint64_t wrapped = fabs(rounded) < 0x1p64 ? (uint64_t)fabs(rounded) : 0;
    const double lost = (double)(int64_t)(exact - wrapped);
    return rounded < 0 ? -lost : lost;
}

/* Whether index `a` is stored before `b`, in a dense tensor with this order of dims and blocks. */
static bool comes_before(const mo_desc_t *desc, const int64_t *a, const int64_t *b) {
    int64_t apart = 0;
    for (int i = 0; i < desc->shape.rank; i++) {
        const int d = desc->shape.order[i];
        const int64_t x = desc->shape.before[d] + a[d], y = desc->shape.before[d] + b[d];
        if (x / desc->block[d] != y / desc->block[d])
            return x < y;
        apart += mo_desc_dim_offset(desc, d, x) - mo_desc_dim_offset(desc, d, y);
    }
    return apart < 0;
}

/* Of equally bad elements, the result has the first in the expected tensor's layout. */
static void offer_as_worst(comparer_t *comparer, int64_t at, double error) {
    mo_comparison_t *result = &comparer->result;
    int64_t index[MO_MAX_RANK] = {0};
    mo_desc_find_index(comparer->layout, at, index);
    for (int d = 0; d < comparer->layout->shape.rank; d++)
        index[d] += comparer->start[d];
    if (error > result->worst_error ||
        comes_before(comparer->tensors[EXPECTED]->desc, index, result->worst_index)) {
        result->worst_error = error;
        memcpy(result->worst_index, index, sizeof index);
    }
}

static void count_difference(comparer_t *comparer, int64_t at, double error) {
    comparer->result.differing++;
    error = error < HUGE_VAL ? error : HUGE_VAL;
    if (comparer->seeks_worst && error >= comparer->result.worst_error)
        offer_as_worst(comparer, at, error);
    if (error > comparer->worst_error) {
        comparer->worst_error = error;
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

static value_t load_value(const uint8_t *values, int64_t index, bool is_complex) {
    value_t value = {0, 0};
    if (is_complex)
        memcpy(&value, values + 16 * index, sizeof value);
    else
        memcpy(&value.real, values + 8 * index, sizeof value.real);
    return value;
}

static void judge_each(comparer_t *comparer, int64_t at, int64_t count) {
    const mo_dtype_t *dtypes = comparer->dtypes;
    const bool is_complex = mo_dtype_is_complex(dtypes[0]) || mo_dtype_is_complex(dtypes[1]);
    const uint8_t *actual = convert(comparer, 0, is_complex ? MO_C128 : MO_F64, NULL, at, count);
    const uint8_t *expected = convert(comparer, 1, is_complex ? MO_C128 : MO_F64, NULL, at, count);
    for (int64_t i = 0; i < count; i++) {
        const value_t a = load_value(actual, i, is_complex),
                      b = load_value(expected, i, is_complex);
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

/* Each part of a complex number counts as a value. */
static void add_to_sums(comparer_t *comparer, int64_t at, int64_t count) {
    const bool is_complex = mo_dtype_is_complex(comparer->dtypes[ACTUAL]) ||
                            mo_dtype_is_complex(comparer->dtypes[EXPECTED]);
    const mo_dtype_t wide = is_complex ? MO_C128 : MO_F64;
    mo_add_to_error_sums(comparer->sums, convert(comparer, ACTUAL, wide, NULL, at, count),
                         convert(comparer, EXPECTED, wide, NULL, at, count),
                         is_complex ? 2 * count : count);
}

/* Whole vectors come first, so that only a few elements at a run's end are judged one by one. */
static int64_t chunk_length(int64_t left) {
    return left < MO_CODEC_RUN ? left : MO_MIN(left - left % MO_CODEC_RUN, CHUNK);
}

/* Goes over the runs again from their worst chunk, to give the result its index. If the runs are in
 * the expected tensor's order, no later chunk can win a tie. */
static void seek_worst(comparer_t *comparer) {
    const mo_desc_t *expected = comparer->tensors[EXPECTED]->desc, *layout = comparer->layout;
    mo_comparison_t *result = &comparer->result;
    const bool is_in_order =
        layout == expected || (comparer->order == expected && !expected->shape.block_count);
    const double worst = comparer->worst_error;
    const int64_t differing = result->differing;
    comparer->seeks_worst = true;
    for (int64_t at = comparer->worst_at - comparer->worst_at % MO_CODEC_RUN, count = 0;
         at < layout->element_count; at += count) {
        if (result->worst_error >= worst &&
            ((count && is_in_order) ||
             !comes_before(expected, comparer->start, result->worst_index)))
            break;
        count = chunk_length(layout->element_count - at);
        comparer->worst_error = 0;
        if (!count_in_vectors(comparer, at, count) || comparer->worst_error >= worst)
            judge_each(comparer, at, count);
    }
    comparer->seeks_worst = false;
    result->differing = differing;
}

static void compare_runs(comparer_t *comparer, const mo_desc_t *layout, const int64_t *start) {
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    comparer->layout = layout;
    comparer->start = start;
    comparer->worst_error = 0;
    for (int64_t at = 0, count = 0; at < layout->element_count; at += count) {
        count = chunk_length(layout->element_count - at);
        if (!has_same_bytes(comparer, at, count) && !count_in_vectors(comparer, at, count))
            judge_each(comparer, at, count);
        if (comparer->sums)
            add_to_sums(comparer, at, count);
    }
    if (comparer->worst_error > 0 && comparer->worst_error >= comparer->result.worst_error)
        seek_worst(comparer);
    comparer->layout = NULL;
    comparer->start = NULL;
    mo_fpmode_leave(&mode);
}

/* Each tensor's slab takes half of the worker's values. */
static mo_status_t compare_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    comparer_t *comparer = context;
    mo_desc_t layout;
    for (int k = ACTUAL; k <= EXPECTED; k++) {
        void *buffer = worker->values + k * comparer->workers->capacity / 2;
        const mo_memory_t *tensor = comparer->tensors[k];
        const mo_part_t values =
            mo_part_in_buffer(&layout, buffer, comparer->dtypes[k], comparer->order, slab->dims);
        MO_TRY(tensor->is_scaled ? mo_read_values(values, tensor, slab->start, slab->dims)
                                 : mo_copy_part(worker, values, mo_part_of(tensor, slab->start),
                                                slab->dims, comparer->workers->far));
        comparer->bytes[k] = buffer;
    }
    compare_runs(comparer, &layout, slab->start);
    return MO_OK;
}

/* Whether both are dense runs of elements, with no padding, in the same order. */
static bool lie_alike(const mo_desc_t *a, const mo_desc_t *b) {
    const mo_shape_t *x = &a->shape, *y = &b->shape;
    bool alike = a->dense && b->dense && a->span == a->element_count &&
                 b->span == b->element_count && !mo_dtype_is_block(x->dtype) &&
                 !mo_dtype_is_block(y->dtype) && x->block_count == y->block_count;
    for (int d = 0; d < x->rank; d++)
        alike &= x->dims[d] == 1 || x->strides[d] == y->strides[d];
    for (int i = 0; alike && i < x->block_count; i++)
        alike = x->blocks[i].dim == y->blocks[i].dim && x->blocks[i].size == y->blocks[i].size;
    return alike;
}

static void choose_types(comparer_t *comparer) {
    for (int k = ACTUAL; k <= EXPECTED; k++)
        comparer->dtypes[k] = mo_type_of_values(comparer->tensors[k]);
    if (holds(MO_F32, comparer->dtypes[ACTUAL]) && holds(MO_F32, comparer->dtypes[EXPECTED]))
        comparer->holder = MO_F32;
    else if (holds(MO_F64, comparer->dtypes[ACTUAL]) && holds(MO_F64, comparer->dtypes[EXPECTED]))
        comparer->holder = MO_F64;
    for (int k = ACTUAL; k <= EXPECTED && comparer->holder; k++)
        mo_row_work_init(&comparer->to_holder[k],
                         &(mo_conversion_t){.dst = comparer->holder, .src = comparer->dtypes[k]},
                         CHUNK);
}

static mo_status_t compare_tensors(comparer_t *comparer) {
    const mo_memory_t *actual = comparer->tensors[ACTUAL], *expected = comparer->tensors[EXPECTED];
    /* Dequantising takes scratch of its own, so with scales the buffers come from malloc, as they
     * do for a device. */
    const bool on_host = mo_device_is_host(actual->binding.place.device) &&
                         mo_device_is_host(expected->binding.place.device) &&
                         !mo_either_is_scaled(actual, expected);
    mo_workers_t workers;
    MO_TRY(mo_workers_take(&workers, actual->desc->size / 2 + expected->desc->size / 2, on_host,
                           NULL));
    const mo_worker_t worker = mo_worker(&workers, 0);
    choose_types(comparer);
    comparer->workers = &workers;
    comparer->worker = &worker;
    /* Blocks are decoded into rows, so a block type decides the order. */
    comparer->order = mo_dtype_is_block(actual->desc->shape.dtype) ? actual->desc : expected->desc;
    mo_status_t status = MO_OK;
    if (on_host && lie_alike(actual->desc, expected->desc)) {
        comparer->bytes[ACTUAL] = actual->binding.place.handle;
        comparer->bytes[EXPECTED] = expected->binding.place.handle;
        compare_runs(comparer, expected->desc, (const int64_t[MO_MAX_RANK]){0});
    } else {
        const size_t widest = MO_MAX(mo_dtype_size(comparer->dtypes[ACTUAL]),
                                     mo_dtype_size(comparer->dtypes[EXPECTED]));
        mo_grid_t grid;
        mo_grid_init(&grid, NULL,
                     &(mo_grid_limits_t){{expected->desc, actual->desc},
                                         .most_elements = 2 * workers.capacity / (int64_t)widest});
        status = mo_work_alone(&grid, worker, compare_slab, comparer);
    }
    mo_workers_return(&workers);
    comparer->workers = NULL;
    comparer->worker = NULL;
    return status;
}

static bool is_tolerance(double value) {
    const mo_number_t number = mo_number_from_double(value);
    return number.kind == MO_FINITE && (!number.negative || number.magnitude == 0);
}

static MO_COLD mo_status_t refuse_dims(const mo_desc_t *actual, const mo_desc_t *expected) {
    return MO_INVALID("the dims differ: actual %s, expected %s", MO_TEXT_OF(actual),
                      MO_TEXT_OF(expected));
}

static mo_status_t check_and_compare(comparer_t *comparer, mo_stream_t *stream) {
    const mo_memory_t *actual = comparer->tensors[ACTUAL], *expected = comparer->tensors[EXPECTED];
    if (mo_check_same_dims(expected->desc, actual->desc) != MO_OK)
        return refuse_dims(actual->desc, expected->desc);
    MO_TRY(mo_stream_wait(stream));
    MO_TRY(mo_memory_require_buffer(actual));
    MO_TRY(mo_memory_require_buffer(expected));
    return expected->desc->element_count ? compare_tensors(comparer) : MO_OK;
}

mo_status_t mo_memory_compare(const mo_memory_t *actual, const mo_memory_t *expected,
                              double absolute, double relative, mo_comparison_t *result,
                              mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(actual, MO_READS, stream);
    MO_USE_MAYBE_SCALED(expected, MO_READS, stream);
    MO_REQUIRE(result);
    if (!is_tolerance(absolute) || !is_tolerance(relative))
        return MO_INVALID("a tolerance must be finite and not negative");
    comparer_t comparer = {{actual, expected}, .absolute = absolute, .relative = relative};
    MO_TRY(check_and_compare(&comparer, stream));
    return mo_fill_sized_struct(result, &comparer.result, sizeof *result, "result");
}

mo_status_t mo_memory_measure_error(const mo_memory_t *actual, const mo_memory_t *expected,
                                    mo_error_measures_t *measures, mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(actual, MO_READS, stream);
    MO_USE_MAYBE_SCALED(expected, MO_READS, stream);
    MO_REQUIRE(measures);
    mo_error_sums_t sums = {0};
    comparer_t comparer = {{actual, expected}, .sums = &sums};
    MO_TRY(check_and_compare(&comparer, stream));
    mo_error_measures_t found = {.worst_error = comparer.result.worst_error};
    memcpy(found.worst_index, comparer.result.worst_index, sizeof found.worst_index);
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    mo_finish_error_sums(&found, &sums);
    mo_fpmode_leave(&mode);
    return mo_fill_sized_struct(measures, &found, sizeof *measures, "measures");
}
