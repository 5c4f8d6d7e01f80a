#include "range.h"

#include <memobj/reorder.h>

#include <math.h>
#include <stdio.h>

enum { PIECE = 1 << 15 };

typedef struct {
    const mo_memory_t *tensor;
    mo_memory_t *piece;
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK];
    mo_dtype_t holder; /* f64, or for 64-bit integers, which f64 would round, their own type */
    double least, greatest;
    uint64_t least_rank, greatest_rank; /* for those integers: see rank_offset */
    range_t range;
} walk_t;

/* Adding this to a 64-bit integer of either sign gives an unsigned rank in the same order. */
static uint64_t rank_offset(const walk_t *walk) {
    return walk->holder == MO_S64 ? UINT64_C(1) << 63 : 0;
}

static void take_integers(walk_t *walk, const uint64_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const uint64_t rank = values[i] + rank_offset(walk);
        walk->least_rank = rank < walk->least_rank ? rank : walk->least_rank;
        walk->greatest_rank = rank > walk->greatest_rank ? rank : walk->greatest_rank;
    }
}

static void take_floats(walk_t *walk, const double *values, int64_t count) {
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
    const mo_dtype_t own = mo_desc_dtype(mo_memory_desc(walk->tensor));
    mo_metadata_t number = {.dtype = walk->holder, .values = &integer};
    if (walk->holder == MO_F64 && own <= MO_U64) {
        snprintf(text, NUMBER_TEXT_SIZE, "%.0f", value);
        return;
    }
    if (walk->holder == MO_F64)
        number = own == MO_F64 ? (mo_metadata_t){.dtype = MO_F64, .values = &value}
                               : (mo_metadata_t){.dtype = MO_F32, .values = &single};
    number_text(&number, 0, text);
}

static mo_status_t measure_piece(walk_t *walk) {
    mo_desc_t *desc = NULL;
    mo_status_t status = mo_desc_create(
        &desc, walk->holder, mo_desc_rank(mo_memory_desc(walk->tensor)), walk->dims, NULL);
    if (status == MO_OK)
        status = walk->piece ? mo_memory_resize(walk->piece, desc, 0)
                             : mo_memory_create(&walk->piece, desc, NULL, 0);
    if (status == MO_OK)
        status = mo_reorder_region(walk->piece, NULL, walk->tensor, walk->start, walk->dims, NULL);
    const void *values = mo_memory_get_data_handle(walk->piece);
    if (status == MO_OK && walk->holder == MO_F64)
        take_floats(walk, values, mo_desc_element_count(desc));
    else if (status == MO_OK)
        take_integers(walk, values, mo_desc_element_count(desc));
    mo_desc_release(desc);
    return status;
}

/* `volume` is that of the dims from `dim` on. A piece of the last dim is whole blocks. */
static mo_status_t measure_from(walk_t *walk, int dim, int64_t volume) {
    if (volume <= PIECE)
        return measure_piece(walk);
    /* NOLINTNEXTLINE(*DivideZero): no dim is 0 where there are elements */
    const int64_t whole = walk->dims[dim], inner = volume / whole,
                  step = inner < PIECE ? PIECE / inner : 1;
    mo_status_t status = MO_OK;
    for (int64_t *at = &walk->start[dim]; *at < whole && status == MO_OK; *at += step) {
        walk->dims[dim] = whole - *at < step ? whole - *at : step;
        status = measure_from(walk, dim + 1, inner * walk->dims[dim]);
    }
    walk->start[dim] = 0;
    walk->dims[dim] = whole;
    return status;
}

mo_status_t measure_range(range_t *range, const mo_memory_t *tensor) {
    const mo_desc_t *desc = mo_memory_desc(tensor);
    const mo_dtype_t dtype = mo_desc_dtype(desc);
    const bool is_real = dtype != MO_C64 && dtype != MO_C128;
    walk_t walk = {tensor, .holder = dtype == MO_S64 || dtype == MO_U64 ? dtype : MO_F64,
                   .least = INFINITY, .greatest = -INFINITY, .least_rank = UINT64_MAX};
    for (int d = 0; d < mo_desc_rank(desc); d++)
        walk.dims[d] = mo_desc_dims(desc)[d];
    const mo_status_t status =
        is_real && mo_desc_size(desc) ? measure_from(&walk, 0, mo_desc_element_count(desc)) : MO_OK;
    mo_memory_release(walk.piece);
    *range = walk.range;
    if (walk.least <= walk.greatest || walk.least_rank <= walk.greatest_rank) {
        write_extreme(range->least, &walk, walk.least, walk.least_rank);
        write_extreme(range->greatest, &walk, walk.greatest, walk.greatest_rank);
    }
    return status;
}
