/* Counting the values that a conversion would lose.
 *
 * The tensor is read a slab at a time as f32, whose extremes show in vectors that most slabs lose
 * nothing. Only a slab that is in doubt is read again in its own type, and judged value by value in
 * exact arithmetic. A block type's scale depends on the whole block, so a block that is in doubt is
 * really encoded and decoded. */
#include "base/fpmode.h"
#include "base/sized.h"
#include "kernels/dispatch.h"
#include "memory/memory.h"
#include "tensor/values.h"

#include <memobj/inspect.h>

#include <stdatomic.h>

/* These are the bits of f32. Every block type has a scale for a block whose greatest magnitude is
 * from 2^-10 to 2^14. */
enum {
    F32_INFINITY = 0x7F800000,
    LEAST_SAFE_PEAK = (127 - 10) << 23,
    GREATEST_SAFE_PEAK = (127 + 14) << 23
};

/* Values that underflow only if all of them do: those of the tensor, or of one block. */
typedef struct {
    int64_t zeroed; /* values that become zero, and were not */
    bool keeps_one; /* some finite value does not become zero */
} group_t;

/* What all the slabs so far have lost. */
typedef struct {
    _Atomic int64_t out_of_range, infinities, nans, underflowed;
    _Atomic int64_t zeroed; /* These two are a group_t for the whole tensor. */
    atomic_bool keeps_one;
} totals_t;

/* Each slab is counted with its own copy of this. */
typedef struct {
    const mo_memory_t *tensor;
    totals_t *totals;
    size_t capacity, exact_size; /* the most elements in a slab, and the room for each exact one */
    const mo_worker_t *worker;
    unsigned far;
    const mo_desc_t *target; /* row-major, in the type that is converted to */
    const mo_desc_t *order;  /* the buffers hold a slab in this descriptor's order of dims */
    mo_dtype_t exact_type;   /* the tensor's own type, or f32 if it is quantised */
    uint8_t *as_f32, *exact; /* a slab, in f32 and in `exact_type` */
    uint8_t *decoded;
    int32_t *peaks; /* of each block in a slab */
    group_t whole_tensor;
    mo_losses_t losses;
} counter_t;

static mo_status_t read_slab(const counter_t *counter, uint8_t *buffer, mo_dtype_t dtype,
                             const mo_slab_t *slab) {
    mo_desc_t desc;
    const mo_part_t values = mo_part_in_buffer(&desc, buffer, dtype, counter->order, slab->dims);
    return counter->tensor->is_scaled
               ? mo_read_values(values, counter->tensor, slab->start, slab->dims)
               : mo_copy_part(counter->worker, values, mo_part_of(counter->tensor, slab->start),
                              slab->dims, counter->far);
}

static mo_number_t number_at(mo_dtype_t dtype, const uint8_t *values, int64_t index) {
    const mo_dtype_t real = mo_traits[dtype].scalar;
    return mo_number_decode(real, mo_code_load(real, values, index));
}

static mo_number_t converted(mo_dtype_t dtype, mo_number_t value) {
    return mo_number_decode(dtype, mo_number_encode(dtype, value, false));
}

/* Counts one value, given what it becomes and whether the type's range holds it. */
static void count_value(mo_losses_t *losses, group_t *group, mo_number_t value, mo_number_t result,
                        bool fits) {
    if (value.kind == MO_NAN)
        losses->nans += result.kind != MO_NAN;
    else if (value.kind == MO_INFINITE)
        losses->infinities += result.kind != MO_INFINITE || result.negative != value.negative;
    else if (!fits || result.kind != MO_FINITE)
        losses->out_of_range++;
    else if (result.magnitude)
        group->keeps_one = true;
    else
        group->zeroed += value.magnitude != 0;
}

/* The bits of the greatest magnitudes in `count` f32, which are in the same order as the numbers.
 * NaN is above infinity. Without `negative`, `positive` covers both signs. */
static void find_peaks(int32_t *positive, int32_t *negative, const uint8_t *values, int64_t count,
                       int64_t rows) {
    memset(positive, 0, (size_t)rows * sizeof *positive);
    if (negative)
        memset(negative, 0, (size_t)rows * sizeof *negative);
    mo_kernels()->find_extremes(&(mo_extremes_t){positive,
                                                 negative,
                                                 values,
                                                 {count, {[MO_SRC] = 1}},
                                                 {rows, {[MO_SRC] = count, [MO_SCALE] = 1}},
                                                 INT32_MAX});
}

/* Rounding to f32 has moved each value by less than one step, so the peaks are moved one step out
 * to test the range, and one step in to test for underflow. bool and e8m0 lose values between
 * their extremes too, so nothing is clear for them. */
static bool clearly_loses_nothing(counter_t *counter, mo_dtype_t dtype, int64_t count) {
    if (dtype == MO_BOOL || dtype == MO_E8M0)
        return false;
    int32_t peaks[2];
    find_peaks(&peaks[0], &peaks[1], counter->as_f32, count, 1);
    for (int negative = 0; negative < 2; negative++) {
        if (peaks[negative] >= F32_INFINITY - 1)
            return false;
        const uint64_t sign = (uint64_t)negative << 31;
        if (!mo_number_fits(dtype,
                            mo_number_decode(MO_F32, sign | (uint64_t)(peaks[negative] + 1))))
            return false;
    }
    const int32_t peak = MO_MAX(peaks[0], peaks[1]);
    if (peak > 0 && converted(dtype, mo_number_decode(MO_F32, (uint64_t)(peak - 1))).magnitude)
        counter->whole_tensor.keeps_one = true;
    /* Only f64 has values that f32 rounds to zero. */
    return counter->whole_tensor.keeps_one ||
           (peak == 0 && mo_traits[counter->exact_type].scalar != MO_F64);
}

static mo_status_t count_in_elements(counter_t *counter, const mo_slab_t *slab, int64_t count) {
    const mo_dtype_t dtype = mo_traits[counter->target->shape.dtype].scalar;
    if (clearly_loses_nothing(counter, dtype, count))
        return MO_OK;
    MO_TRY(read_slab(counter, counter->exact, counter->exact_type, slab));
    for (int64_t i = 0; i < count; i++) {
        const mo_number_t value = number_at(counter->exact_type, counter->exact, i);
        count_value(&counter->losses, &counter->whole_tensor, value, converted(dtype, value),
                    value.kind == MO_FINITE && mo_number_fits(dtype, value));
    }
    return MO_OK;
}

static void count_in_block(counter_t *counter, int64_t first, int64_t end) {
    group_t block = {0};
    for (int64_t i = first; i < end; i++) {
        const mo_number_t value = number_at(counter->exact_type, counter->exact, i);
        count_value(&counter->losses, &block, value, number_at(MO_F32, counter->decoded, i),
                    value.kind == MO_FINITE && mo_number_fits(MO_F32, value));
    }
    counter->losses.underflowed += block.keeps_one ? 0 : block.zeroed;
}

/* Encodes and decodes the block that starts at element `first`, and gives the result's peak. */
static int32_t try_block(counter_t *counter, mo_dtype_t dtype, int64_t first) {
    uint8_t block[MO_LARGE_BLOCK], *decoded = counter->decoded + first * (int64_t)sizeof(float);
    int32_t peak = 0;
    mo_fpmode_t mode;
    mo_fpmode_enter(&mode);
    mo_kernels()->encode_blocks(dtype, block, counter->as_f32 + first * (int64_t)sizeof(float), 1);
    mo_kernels()->decode_blocks(dtype, decoded, block, 1);
    mo_fpmode_leave(&mode);
    find_peaks(&peak, NULL, decoded, mo_unit_elements(dtype), 1);
    return peak;
}

static mo_status_t count_in_blocks(counter_t *counter, const mo_slab_t *slab, int64_t count) {
    const mo_dtype_t dtype = counter->target->shape.dtype;
    const int64_t length = mo_unit_elements(dtype), blocks = count / length;
    find_peaks(counter->peaks, NULL, counter->as_f32, length, blocks);
    bool has_exact = false;
    for (int64_t b = 0; b < blocks; b++) {
        const int32_t before = counter->peaks[b];
        if ((before >= LEAST_SAFE_PEAK && before <= GREATEST_SAFE_PEAK) ||
            (before == 0 && counter->exact_type != MO_F64))
            continue;
        const int32_t after = try_block(counter, dtype, b * length);
        if (before < F32_INFINITY && after < F32_INFINITY && after)
            continue;
        if (!has_exact)
            MO_TRY(read_slab(counter, counter->exact, counter->exact_type, slab));
        has_exact = true;
        count_in_block(counter, b * length, (b + 1) * length);
    }
    return MO_OK;
}

static mo_status_t count_values(counter_t *counter, const mo_slab_t *slab) {
    const bool is_complex = mo_dtype_is_complex(counter->exact_type);
    int64_t count = is_complex ? 2 : 1;
    for (int d = 0; d < counter->target->shape.rank; d++)
        count *= slab->dims[d];
    MO_TRY(read_slab(counter, counter->as_f32, is_complex ? MO_C64 : MO_F32, slab));
    return mo_dtype_is_block(counter->target->shape.dtype)
               ? count_in_blocks(counter, slab, count)
               : count_in_elements(counter, slab, count);
}

static mo_status_t count_in_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    counter_t counter = *(const counter_t *)context;
    totals_t *totals = counter.totals;
    counter.worker = worker;
    counter.exact = (uint8_t *)worker->values;
    counter.as_f32 = counter.exact + counter.capacity * counter.exact_size;
    counter.decoded = counter.as_f32 + counter.capacity * sizeof(float);
    counter.peaks = (void *)worker->codes;
    counter.whole_tensor.keeps_one = totals->keeps_one;
    MO_TRY(count_values(&counter, slab));
    totals->out_of_range += counter.losses.out_of_range;
    totals->infinities += counter.losses.infinities;
    totals->nans += counter.losses.nans;
    totals->underflowed += counter.losses.underflowed;
    totals->zeroed += counter.whole_tensor.zeroed;
    if (counter.whole_tensor.keeps_one)
        totals->keeps_one = true;
    return MO_OK;
}

static mo_status_t count_in_tensor(counter_t *counter, mo_stream_t *stream) {
    const mo_desc_t *own = counter->tensor->desc, *target = counter->target;
    counter->order = mo_dtype_is_block(target->shape.dtype) ? target : own;
    counter->exact_type = mo_type_of_values(counter->tensor);
    mo_workers_t workers;
    /* Dequantising takes scratch of its own, so then the buffers come from malloc. */
    const bool uses_scratch =
        mo_device_is_host(counter->tensor->binding.place.device) && !counter->tensor->is_scaled;
    MO_TRY(mo_workers_take(&workers, own->size, uses_scratch, uses_scratch ? stream : NULL));
    /* The worker's values hold a slab in its own type, as f32, and as it is decoded. */
    counter->exact_size = MO_MAX(mo_dtype_size(counter->exact_type), sizeof(float));
    counter->capacity = (size_t)workers.capacity / (counter->exact_size > 8 ? 8 : 4);
    counter->far = workers.far;
    mo_grid_t grid;
    mo_grid_init(
        &grid, NULL,
        &(mo_grid_limits_t){{counter->order, own}, .most_elements = (int64_t)counter->capacity});
    const mo_status_t status = mo_work_on_slabs(&grid, &workers, true, count_in_slab, counter);
    mo_workers_return(&workers);
    return status;
}

mo_status_t mo_memory_count_losses(const mo_memory_t *memory, mo_dtype_t dtype, mo_losses_t *losses,
                                   mo_stream_t *stream) {
    MO_USE_MAYBE_SCALED(memory, MO_READS, stream);
    MO_REQUIRE(losses);
    const mo_shape_t *shape = &memory->desc->shape;
    MO_TRY(mo_check_conversion(dtype, shape->dtype));
    MO_TRY(mo_memory_require_buffer(memory));
    MO_TRY(mo_stream_wait(stream));
    mo_desc_t *target = NULL;
    MO_TRY(mo_desc_create(&target, dtype, shape->rank, shape->dims, NULL));
    totals_t totals = {0};
    counter_t counter = {memory, &totals, .target = target};
    const mo_status_t status =
        (dtype == shape->dtype && !memory->is_scaled) || target->element_count == 0
            ? MO_OK
            : count_in_tensor(&counter, stream);
    mo_desc_release(target);
    MO_TRY(status);
    const mo_losses_t found = {sizeof found, totals.out_of_range, totals.infinities, totals.nans,
                               totals.underflowed + (totals.keeps_one ? 0 : totals.zeroed)};
    return mo_fill_sized_struct(losses, &found, sizeof *losses, "losses");
}
