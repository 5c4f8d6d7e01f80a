#include "plan/transposition.h"

#include "base/checked.h"
#include "base/compiler.h"

enum { CACHE_WAY = 4096, CACHE_WAYS = 8 };

/* The rows or the columns: dense on one side, and at the strides in `side` on the other. */
typedef struct {
    mo_side_t *side;
    int dense_operand;
    int64_t length;
    int64_t at[2]; /* how far the start moves, where spans are taken from their ends */
} chain_t;

/* Adds the span that goes on from the chain's end, and notes it in `*taken`. */
static bool extend(chain_t *chain, const mo_nest_t *nest, uint64_t *taken, int64_t width,
                   int64_t max_side) {
    for (int i = 0; i < nest->count; i++) {
        const mo_span_t *span = &nest->spans[i];
        if (mo_abs(span->stride[chain->dense_operand]) != chain->length * width || *taken >> i & 1)
            continue;
        if (span->count > max_side || span->count * chain->length > max_side)
            return false;
        const bool backwards = span->stride[chain->dense_operand] < 0;
        const int64_t stride = span->stride[!chain->dense_operand] * (backwards ? -1 : 1);
        for (int k = 0; backwards && k < 2; k++)
            chain->at[k] += (span->count - 1) * span->stride[k];
        mo_side_add(chain->side, span->count, stride, (span->count - 1) * stride);
        chain->length *= span->count;
        *taken |= UINT64_C(1) << i;
        return true;
    }
    return false;
}

bool mo_side_is_crowded(const mo_side_t *side) {
    ptrdiff_t lines = 1, sets = 1, finest = CACHE_WAY;
    for (int i = 0; i < side->count; i++) {
        const ptrdiff_t stride = side->spans[i].stride | CACHE_WAY;
        const ptrdiff_t grain = MO_MAX(stride & -stride, MO_CACHE_LINE);
        finest = MO_MIN(finest, grain);
        lines *= side->spans[i].count;
        sets *= MO_MIN(side->spans[i].count, CACHE_WAY / grain);
    }
    return finest > MO_CACHE_LINE && lines > CACHE_WAYS * MO_MIN(sets, CACHE_WAY / finest);
}

bool mo_fit_transposition(mo_move_step_t *step, mo_nest_t *nest, int64_t least, int64_t max_side) {
    mo_move_t *move = &step->move;
    const int64_t width = move->width;
    uint64_t taken = 0;
    step->src_side.count = step->dst_side.count = 0;
    chain_t rows = {&step->src_side, MO_DST, 1, {0}}, columns = {&step->dst_side, MO_SRC, 1, {0}};
    if (!extend(&rows, nest, &taken, width, max_side) ||
        !extend(&columns, nest, &taken, width, max_side))
        return false;
    rows.length += nest->zeros;
    /* A span that would extend both goes to the shorter. */
    for (bool more = true; more;) {
        chain_t *shorter = rows.length <= columns.length ? &rows : &columns;
        more = extend(shorter, nest, &taken, width, max_side) ||
               extend(shorter == &rows ? &columns : &rows, nest, &taken, width, max_side);
    }
    if (MO_MIN(rows.length, columns.length) < 2 ||
        MO_MIN(rows.length, columns.length) * width < least)
        return false;
    for (int i = nest->count - 1; i >= 0; i--)
        if (taken >> i & 1)
            mo_nest_take(nest, i);
    for (int k = 0; k < 2; k++)
        nest->at[k] += columns.at[k]; /* no span goes backwards in the destination */
    step->kind = MO_MOVE_TRANSPOSE;
    step->zeros = (ptrdiff_t)nest->zeros;
    move->rows = (ptrdiff_t)rows.length;
    move->columns = (ptrdiff_t)columns.length;
    move->row_stride = rows.side->count == 1 && !nest->zeros ? rows.side->spans[0].stride : 0;
    move->column_stride = columns.side->count == 1 ? columns.side->spans[0].stride : 0;
    /* The side that is taken in order does not mind crowding. */
    move->reads_in_order = mo_side_is_crowded(rows.side);
    /* Rows of zeros do not move with the source, so a kernel cannot repeat them. */
    move->inner = mo_take_repeat(nest, nest->zeros ? nest->count : 0);
    return true;
}
