/* Running a conversion's codecs over rows of elements. */
#ifndef MO_KERNELS_CONVERT_ROWS_H
#define MO_KERNELS_CONVERT_ROWS_H

#include "kernels/chain.h"
#include "kernels/kernels.h"
#include "kernels/row_list.h"

/* A chunk of so many bytes goes through all of the codecs before the next chunk starts. */
enum { MO_CHUNK_BYTES = 4096 };

/* What is known of a conversion beforehand. Strides are in elements.
 *
 * `run` is dense in both tensors, and its scales are dense or all the same. It has MO_CODEC_RUN
 * elements, or else the rows follow on from each other and have that many together. A single
 * run may be shorter, if that many of its scales can be read. A chain that
 * only unpacks or packs nibbles takes any loops, and a block type takes any run of whole blocks. */
typedef struct {
    mo_conversion_t conversion; /* its scales are not used */
    mo_chain_t chain;
    mo_nest_loop_t run, rows;
} mo_row_work_t;

/* What is known only when the conversion runs. */
typedef struct {
    const mo_kernels_t *kernels;
    uint8_t *chunks; /* room for two */
    const float *scales;
    const int32_t *zero_points; /* NULL if all are 0 */
    mo_ahead_t ahead;
} mo_converter_t;

/* Converts the rows that start at element `at` of each operand. The default floating-point mode
 * must be in force. */
void mo_convert_rows(const mo_row_work_t *work, const mo_converter_t *converter, uint8_t *dst,
                     const uint8_t *src, const int64_t at[MO_OPERANDS]);

/* Does the same at each offset of a list, for a chain of at most one codec. The list's outer loops
 * are the caller's. */
void mo_convert_at_offsets(const mo_row_work_t *work, mo_converter_t *converter, uint8_t *dst,
                           const uint8_t *src, const int64_t at[MO_OPERANDS],
                           const mo_row_list_t *list);

/* Sets the conversion and its chain. Between types of one byte, that works out a table for all of
 * the codes, if `elements` are enough to pay for it. */
void mo_row_work_init(mo_row_work_t *work, const mo_conversion_t *conversion, int64_t elements);

/* Lists, densely, the words that some loops visit by their MO_SCALE strides. It may write a few
 * words more. */
void mo_spread_scales(uint32_t *out, const void *scales, const mo_nest_loop_t *loops, int count);

#endif
