/** @file
 * Looking at tensors of any layout, type and device. Each call waits for `stream` first. */
#ifndef MO_INSPECT_H
#define MO_INSPECT_H

#include <memobj/memory.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Writes the values as NumPy prints an array. Past 1,000 elements it shows three at each end of a
 * dim, and past 100,000 even so it refuses.
 *
 * Like snprintf, it cuts the text to fit `size`. `*length` gets the full length, unless NULL. */
MO_API mo_status_t mo_memory_format(const mo_memory_t *memory, char *text, size_t size,
                                    size_t *length, mo_stream_t *stream);

/** Writes that text and a line end to `file`. */
MO_API mo_status_t mo_memory_print(const mo_memory_t *memory, FILE *file, mo_stream_t *stream);

/** Set `struct_size` to its sizeof. If nothing differs, the rest is set to zeros. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    int64_t differing;  /**< how many elements are outside the tolerance */
    double worst_error; /**< the greatest |actual - expected| among them; infinite for a NaN */
    int64_t worst_index[MO_MAX_RANK]; /**< in a tie, the first in the layout of `expected` */
} mo_comparison_t;

/** Counts the elements where |actual - expected| > absolute + relative * |expected|.
 *
 * The dims must be the same. A NaN matches only a NaN, and an infinity only itself. Tensors that
 * differ are no failure: see `result->differing`. The difference is that of the exact values,
 * rounded to f64. A complex number with a part that is not finite must match in both parts. */
MO_API mo_status_t mo_memory_compare(const mo_memory_t *actual, const mo_memory_t *expected,
                                     double absolute, double relative, mo_comparison_t *result,
                                     mo_stream_t *stream);

/** How far a tensor is from the expected one. Set `struct_size` to its sizeof. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    /** The norm of actual - expected, over the norm of expected. It is 0 for equal tensors, and
     * about 0.09 for typical weights in q4_0. It is infinite if only `expected` is all zeros. */
    double relative_rms;
    /** The cosine of the angle between the two, as vectors. It is 1 if both are all zeros, and 0 if
     * one is. */
    double cosine;
    double worst_error;               /**< the greatest |actual - expected| */
    int64_t worst_index[MO_MAX_RANK]; /**< where that error is */
} mo_error_measures_t;

/** Measures the error between two tensors of the same dims, which may have any layouts and types.
 *
 * NaNs and infinities that match are left out. One that does not match makes both errors infinite
 * and the cosine NaN. The sums are in f64, so their last digits depend on the layouts. */
MO_API mo_status_t mo_memory_measure_error(const mo_memory_t *actual, const mo_memory_t *expected,
                                           mo_error_measures_t *measures, mo_stream_t *stream);

/** How many values a conversion would lose, beyond rounding them. No value is counted twice, and
 * each part of a complex number is a value. Set `struct_size` to its sizeof. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    /** Finite values that round to outside the type's range, and so would be clamped or become
     * infinite or NaN. bool holds only 0 and 1. In a block type, these are also the finite values
     * of a block whose scale overflows. */
    int64_t out_of_range;
    int64_t infinities; /**< infinities that would not stay infinite */
    int64_t nans;       /**< NaNs that would not stay NaN */
    /** Values that would become zero in a tensor, or a block of a block type, that keeps no finite
     * value other than zero. A small value beside larger ones is only rounded. */
    int64_t underflowed;
} mo_losses_t;

/** Counts what mo_reorder to `dtype`, or saving as `dtype`, would lose. All counts are 0 if it
 * would only round. The answer is exact for every pair of types.
 *
 * It fails where that conversion would, as from a complex type to a real one. */
MO_API mo_status_t mo_memory_count_losses(const mo_memory_t *memory, mo_dtype_t dtype,
                                          mo_losses_t *losses, mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
