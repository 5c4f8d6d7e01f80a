#include "range.h"

#include <memobj/reorder.h>

#include <math.h>
#include <stdio.h>

typedef struct {
    mo_dtype_t own;
    /* The values are read as this type. It is f64, except for 64-bit integers, which f64 would
     * round. */
    mo_dtype_t holder;
    double least, greatest;
    /* The extremes of 64-bit integers are kept as ranks. See rank_offset. */
    uint64_t least_rank, greatest_rank;
    range_t range;
} walk_t;

/* Adding this to a 64-bit integer of either sign gives an unsigned rank in the same order. */
static uint64_t rank_offset(const walk_t *walk) {
    return walk->holder == MO_S64 ? UINT64_C(1) << 63 : 0;
}

static void take_integers(walk_t *walk, const uint64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t rank = values[i] + rank_offset(walk);
        walk->least_rank = rank < walk->least_rank ? rank : walk->least_rank;
        walk->greatest_rank = rank > walk->greatest_rank ? rank : walk->greatest_rank;
    }
}

static void take_floats(walk_t *walk, const double *values, size_t count) {
    double least = walk->least, greatest = walk->greatest;
    for (const double *value = values; value < values + count; value++) {
        if (*value >= least && *value <= greatest)
            continue;
        walk->range.nans += isnan(*value) != 0;
        walk->range.infinities += isinf(*value) != 0;
        least = *value < least && isfinite(*value) ? *value : least;
        greatest = *value > greatest && isfinite(*value) ? *value : greatest;
    }
    walk->least = least;
    walk->greatest = greatest;
}

static void write_extreme(char text[NUMBER_TEXT_SIZE], const walk_t *walk, double value,
                          uint64_t rank) {
    const uint64_t integer = rank - rank_offset(walk);
    const float single = (float)value;
    mo_metadata_t number = {.dtype = walk->holder, .values = &integer};
    if (walk->holder == MO_F64 && mo_dtype_class(walk->own) != MO_CLASS_FLOAT) {
        snprintf(text, NUMBER_TEXT_SIZE, "%.0f", value);
        return;
    }
    if (walk->holder == MO_F64)
        number = walk->own == MO_F64 ? (mo_metadata_t){.dtype = MO_F64, .values = &value}
                                     : (mo_metadata_t){.dtype = MO_F32, .values = &single};
    number_text(&number, 0, text);
}

static mo_status_t take_slab(const void *values, size_t size, void *context) {
    walk_t *walk = context;
    if (walk->holder == MO_F64)
        take_floats(walk, values, size / sizeof(double));
    else
        take_integers(walk, values, size / sizeof(uint64_t));
    return MO_OK;
}

static mo_status_t take_values(walk_t *walk, const mo_memory_t *tensor) {
    const mo_desc_t *own = mo_memory_desc(tensor);
    if (mo_dtype_class(walk->own) == MO_CLASS_COMPLEX || mo_desc_size(own) == 0)
        return MO_OK;
    mo_desc_t *plain = NULL; /* A plain layout has no padding, which would pass for values. */
    MO_RETURN_ON_ERROR(
        mo_desc_create(&plain, walk->holder, mo_desc_rank(own), mo_desc_dims(own), NULL));
    const mo_status_t status = mo_reorder_in_slabs(plain, tensor, take_slab, walk, NULL);
    mo_desc_release(plain);
    return status;
}

mo_status_t measure_range(range_t *range, const mo_memory_t *tensor) {
    const mo_dtype_t stored = mo_desc_dtype(mo_memory_desc(tensor)),
                     dtype = mo_memory_is_scaled(tensor) || mo_dtype_class(stored) == MO_CLASS_BLOCK
                                 ? MO_F32
                                 : stored;
    walk_t walk = {dtype, .holder = dtype == MO_S64 || dtype == MO_U64 ? dtype : MO_F64,
                   .least = INFINITY, .greatest = -INFINITY, .least_rank = UINT64_MAX};
    const mo_status_t status = take_values(&walk, tensor);
    *range = walk.range;
    if (walk.least <= walk.greatest || walk.least_rank <= walk.greatest_rank) {
        write_extreme(range->least, &walk, walk.least, walk.least_rank);
        write_extreme(range->greatest, &walk, walk.greatest, walk.greatest_rank);
    }
    return status;
}
