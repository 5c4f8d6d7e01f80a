#include "kernels/extremes.h"

#include "base/compiler.h"

#include <string.h>

/* Signs and maxima cannot be predicted, so nothing branches on them. */
void mo_find_extremes_scalar(const mo_extremes_t *call) {
    const mo_nest_loop_t run = call->run, rows = call->rows;
    const int32_t limit = call->limit;
    const uint8_t *const values = call->values;
    int32_t *const by_sign[] = {call->high, call->low ? call->low : call->high};
    for (int64_t row = 0; row < rows.count; row++)
        for (int64_t i = 0; i < run.count; i++) {
            uint32_t bits;
            memcpy(&bits, values + 4 * (row * rows.stride[MO_SRC] + i * run.stride[MO_SRC]),
                   sizeof bits);
            const int32_t size = (int32_t)(bits & INT32_MAX), counted = size <= limit ? size : 0;
            int32_t *extreme =
                by_sign[bits >> 31] + row * rows.stride[MO_SCALE] + i * run.stride[MO_SCALE];
            *extreme = MO_MAX(*extreme, counted);
        }
}
