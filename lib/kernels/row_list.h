/* Places at which the same work is done again, as for the rows of a gather. */
#ifndef MO_KERNELS_ROW_LIST_H
#define MO_KERNELS_ROW_LIST_H

#include "kernels/prefetch.h"
#include "nest/nest.h"

typedef struct {
    int count;
    ptrdiff_t (*offsets)[2]; /* for each row, the bytes past the work's own place, by operand */
    int ahead;               /* While a row is done, the one this many later is prefetched. */
    /* All rows are done at each turn of these loops, whose strides are in bytes. */
    int outer_count;
    const mo_nest_loop_t *outer;
    /* The loop over the rows goes inside the work's own loops, and so needs no kernel. It is for
     * copies of whole bytes whose runs are short. */
    bool are_innermost;
} mo_row_list_t;

/* Rows lie anywhere, so the hardware cannot foresee the next. */
static inline mo_ahead_t mo_ahead_of_row(const mo_row_list_t *rows, int index) {
    const ptrdiff_t *at = rows->offsets[index],
                    *later = rows->offsets[MO_MIN(index + rows->ahead, rows->count - 1)];
    return (mo_ahead_t){later[MO_DST] - at[MO_DST], later[MO_SRC] - at[MO_SRC]};
}

#endif
