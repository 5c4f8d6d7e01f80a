/* Looking at tensors of any layout, type and device. Each call waits for `stream` first. */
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
    size_t struct_size;
    int64_t differing;  /**< how many elements are outside the tolerance */
    double worst_error; /**< the greatest |actual - expected| among them; infinite for a NaN */
    int64_t worst_index[MO_MAX_RANK];
} mo_comparison_t;

/** Counts the elements where |actual - expected| > absolute + relative * |expected|.
 *
 * The dims must be the same. A NaN matches only a NaN, and an infinity only itself. Tensors that
 * differ are no failure: see `result->differing`. Unless both are dense in host memory, in one
 * layout, it works on temporary copies. */
MO_API mo_status_t mo_memory_compare(const mo_memory_t *actual, const mo_memory_t *expected,
                                     double absolute, double relative, mo_comparison_t *result,
                                     mo_stream_t *stream);

#ifdef __cplusplus
}
#endif
#endif
