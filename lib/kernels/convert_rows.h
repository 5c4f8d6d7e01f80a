/* Running a chain of codecs over rows of elements with any strides. */
#ifndef MO_KERNELS_CONVERT_ROWS_H
#define MO_KERNELS_CONVERT_ROWS_H

#include "kernels/chain.h"
#include "kernels/kernels.h"

/* Two buffers hold elements between codecs. The other two hold scales and zero points, or a lookup
 * table. */
enum { MO_CHUNK_BUFFERS = 4 };

typedef struct {
    const mo_kernels_t *kernels;
    mo_conversion_t conversion;
    const mo_chain_t *chain;
    mo_nest_loop_t run, rows;
    mo_ahead_t ahead;
    uint8_t *buffers; /* MO_CHUNK_BUFFERS of `chunk_bytes` */
    ptrdiff_t chunk_bytes;
} mo_convert_work_t;

/* Converts the rows that start at element `at` of each operand. The default floating-point mode
 * must be in force. */
void mo_convert_rows(const mo_convert_work_t *work, uint8_t *dst, const uint8_t *src,
                     const int64_t at[MO_OPERANDS]);

#endif
