/* The sums from which a relative error and a cosine follow. */
#ifndef MO_TENSOR_ERROR_SUMS_H
#define MO_TENSOR_ERROR_SUMS_H

#include <memobj/inspect.h>

/* It starts as all zeros. Every sum is of values that were divided by `unit` first. */
typedef struct {
    double error_squares, actual_squares, expected_squares, products;
    double unit; /* A power of two that keeps the squares within f64's range, or 0 before any. */
    bool has_mismatch; /* A NaN or an infinity has met something else. */
} mo_error_sums_t;

/* Adds `count` pairs of f64, which may lie at any address. */
void mo_add_to_error_sums(mo_error_sums_t *sums, const uint8_t *actual, const uint8_t *expected,
                          int64_t count);

/* Sets the relative error and the cosine. */
void mo_finish_error_sums(mo_error_measures_t *measures, const mo_error_sums_t *sums);

#endif
