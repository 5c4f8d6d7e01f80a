/* Choosing a nest's form: its tiles, the vectors that work items take, and the order of the cells.
 */
#include "launch/batch.h"

#include "base/checked.h"

enum {
    BANKS = 32,
    GENERAL_TILE =
        1024, /* A nest that is not fitted is small, so smaller tiles keep more cores busy. */
    LARGEST_TILE = 1 << 15,
    DIRECT_TILE_BITS = 8 * (16 << 10), /* of the wider tensor */
    LEAST_DIRECT_RUN_BITS = 8 * 64
};

typedef struct {
    mo_launch_nest_t *nest;
    mo_launch_loop_t *loops;
    const mo_form_limits_t *limits;
} form_t;

static int loop_in_order(const form_t *form, int operand, int place) {
    return operand == MO_SRC ? form->loops[place].by_source : place;
}

static bool is_indexed(const form_t *form, int loop) {
    return loop == form->nest->indexed_loop;
}

static bool changes_scale(const form_t *form, int loop) {
    return form->loops[loop].stride[MO_SCALE] ||
           (is_indexed(form, loop) && form->limits->rows->have_own_scales);
}

static int64_t turns_in_tile(const form_t *form, int operand, int loop) {
    return form->loops[loop].take + (operand == MO_DST && loop == 0 ? form->nest->zeros : 0);
}

/* For MO_SCALE, this counts the groups. */
static int64_t elements_in_tile(const form_t *form, int operand) {
    int64_t count = 1;
    for (int i = 0; i < form->nest->loop_count; i++)
        count *=
            operand != MO_SCALE || changes_scale(form, i) ? turns_in_tile(form, operand, i) : 1;
    return count;
}

/* Subtracting 1 turns a stride of 0 into the largest, so that a broadcast loop is stepped last. */
static uint64_t source_stride(const form_t *form, int place) {
    return mo_magnitude(form->loops[loop_in_order(form, MO_SRC, place)].stride[MO_SRC]) - 1;
}

static void order_source(const form_t *form, bool as_destination) {
    mo_launch_loop_t *loops = form->loops;
    for (int i = 0; i < form->nest->loop_count; i++) {
        loops[i].by_source = (uint8_t)i;
        for (int at = i;
             at > 0 && !as_destination && source_stride(form, at) < source_stride(form, at - 1);
             at--) {
            loops[at].by_source = loops[at - 1].by_source;
            loops[at - 1].by_source = (uint8_t)i;
        }
    }
}

/* Finds the operand's innermost loop that a tile does not have whole, or -1, and the bits of the
 * tile up to there. */
static int find_open_loop(const form_t *form, int operand, int64_t *run_bits) {
    *run_bits = form->limits->bits[operand];
    for (int place = 0; place < form->nest->loop_count; place++) {
        const int i = loop_in_order(form, operand, place);
        *run_bits *= turns_in_tile(form, operand, i);
        if (form->loops[i].take < form->loops[i].count)
            return i;
    }
    return -1;
}

static bool tile_fits(const form_t *form, int64_t room) {
    const mo_launch_nest_t *nest = form->nest;
    return elements_in_tile(form, MO_DST) <= room &&
           elements_in_tile(form, MO_SCALE) <= MO_TILE_GROUPS &&
           (nest->indexed_loop == nest->loop_count ||
            form->loops[nest->indexed_loop].take <= MO_TILE_ROWS);
}

/* Doubles the tile along the operand whose run is shorter, for as long as it fits. So each operand
 * has at most one loop that is neither whole nor of one turn. */
static void grow_tile(const form_t *form, int64_t room) {
    for (bool is_done[2] = {false, false}; !is_done[MO_DST] || !is_done[MO_SRC];) {
        int64_t runs[2];
        const int open[] = {find_open_loop(form, MO_DST, &runs[MO_DST]),
                            find_open_loop(form, MO_SRC, &runs[MO_SRC])},
                  operand = is_done[MO_DST] || (!is_done[MO_SRC] && runs[MO_SRC] < runs[MO_DST]);
        if (open[operand] < 0 || elements_in_tile(form, MO_DST) >= room)
            return;
        mo_launch_loop_t *loop = &form->loops[open[operand]];
        const uint16_t before = loop->take;
        /* A loop that is little more than a tile would leave most of its last tile empty. */
        loop->take = (uint16_t)(loop->count < 3U * before ? loop->count : 2U * before);
        if (loop->take > 2 * before && !tile_fits(form, room))
            loop->take = 2 * before;
        is_done[operand] = !tile_fits(form, room);
        loop->take = is_done[operand] ? before : loop->take;
    }
}

/* The least tile has the loop with zeros or skipped turns, whole units of the destination, and
 * whole groups if it computes their scales. */
static bool start_tile(const form_t *form) {
    int64_t size = 1;
    for (int i = 0; i < form->nest->loop_count; i++) {
        mo_launch_loop_t *loop = &form->loops[i];
        const bool is_whole = (i == 0 && (form->nest->zeros || form->nest->skipped)) ||
                              (form->nest->op == MO_OP_QUANTIZE && !changes_scale(form, i));
        const int64_t take =
            is_whole ? loop->count : MO_MIN(loop->count, mo_ceil_div(form->limits->unit, size));
        size *= take + (i == 0 ? form->nest->zeros : 0);
        if (size > LARGEST_TILE)
            return false;
        loop->take = (uint16_t)take;
    }
    return true;
}

/* The longest vector that starts aligned and lies whole within the tile and the tensor, wherever in
 * the operand's order a work item takes it. */
static int64_t find_vector(const form_t *form, int operand) {
    const mo_row_loop_t *rows = form->limits->rows;
    int64_t run = 1, alignment_bits = form->limits->longest_vector[operand];
    bool is_dense = true;
    alignment_bits |= form->nest->skipped ? form->loops[0].count : 0;
    for (int place = 0; place < form->nest->loop_count; place++) {
        const int i = loop_in_order(form, operand, place);
        const mo_launch_loop_t *loop = &form->loops[i];
        const int64_t turns = turns_in_tile(form, operand, i);
        if (loop->count == 1 && turns == 1)
            continue;
        is_dense &= loop->stride[operand] == run && !is_indexed(form, i);
        alignment_bits |= !is_dense                  ? loop->stride[operand]
                          : loop->take < loop->count ? run * loop->count
                                                     : 0;
        run *= is_dense ? turns : 1;
        is_dense &= loop->take == loop->count;
    }
    alignment_bits |= run | (rows && rows->indexed == operand ? rows->alignment_bits : 0);
    return alignment_bits & -alignment_bits;
}

/* Whether the tile's two orders agree, or at least start with a long enough run. */
static bool has_one_order(const form_t *form) {
    int64_t run_bits = MO_MIN(form->limits->bits[MO_DST], form->limits->bits[MO_SRC]);
    for (int i = 0, place = 0; i < form->nest->loop_count && run_bits < LEAST_DIRECT_RUN_BITS;
         i++) {
        if (form->loops[i].take == 1)
            continue;
        while (form->loops[loop_in_order(form, MO_SRC, place)].take == 1)
            place++;
        if (loop_in_order(form, MO_SRC, place++) != i)
            return false;
        run_bits *= form->loops[i].take;
    }
    return true;
}

/* The cell of a tile's element, counting in the operand's order. */
static uint32_t number_in_tile(const form_t *form, int operand, uint32_t index) {
    uint32_t cell = 0;
    for (int place = 0; place < form->nest->loop_count; place++) {
        const int i = loop_in_order(form, operand, place);
        const uint32_t turns = (uint32_t)turns_in_tile(form, operand, i);
        cell += MO_MIN(index % turns, form->loops[i].take - 1U) * form->loops[i].cell_pitch;
        index /= turns;
    }
    return cell;
}

enum { SAMPLES = 6 };

/* Counts the cells of a warp that must wait for another in their bank. This follows the kernel's
 * number_in_tile. */
static int count_conflicts(const uint32_t cells[BANKS], int first_shift, int second_shift) {
    uint32_t taken = 0;
    int conflicts = 0;
    for (int lane = 0; lane < BANKS; lane++) {
        const uint32_t cell = cells[lane], bank = (cell ^ (first_shift ? cell >> first_shift : 0) ^
                                                   (second_shift ? cell >> second_shift : 0)) %
                                                  BANKS;
        conflicts += (taken >> bank & 1) && cell != cells[lane - 1];
        taken |= 1U << bank;
    }
    return conflicts;
}

/* Tries the pairs of shifts on a few accesses in each order. A shift of 0 is left out. Unless
 * the form is binary, each other shift costs instructions for every element. */
static MO_NOINLINE void choose_swizzle(const form_t *form) {
    enum { SHIFTS = 12, COST_OF_A_SHIFT = 12 };
    uint32_t cells[SAMPLES][BANKS];
    for (uint32_t k = 0; k < SAMPLES; k++)
        for (uint32_t lane = 0, vector = form->nest->vector[k % 2]; lane < BANKS; lane++)
            cells[k][lane] = number_in_tile(form, (int)(k % 2),
                                            (k / 2 * BANKS + lane) * vector + k / 2 % vector);
    int least = INT32_MAX;
    for (int second = 0; second < SHIFTS && least; second++)
        for (int first = 0; first < (second ? second : SHIFTS) && least; first++) {
            int conflicts = form->nest->is_binary ? 0 : (!!first + !!second) * COST_OF_A_SHIFT;
            for (int k = 0; k < SAMPLES && conflicts < least; k++)
                conflicts += count_conflicts(cells[k], first, second);
            if (conflicts < least)
                memcpy(form->nest->swizzle, (uint8_t[]){(uint8_t)first, (uint8_t)second}, 2);
            least = MO_MIN(least, conflicts);
        }
}

static void number_tile(const form_t *form) {
    mo_launch_nest_t *nest = form->nest;
    int cells = 1, groups = 1, ragged = 0;
    nest->tiles = 1;
    nest->is_binary = mo_is_power_of_two((size_t)elements_in_tile(form, MO_DST)) &&
                      mo_is_power_of_two((size_t)elements_in_tile(form, MO_SRC));
    for (int i = 0; i < nest->loop_count; i++) {
        mo_launch_loop_t *loop = &form->loops[i];
        loop->cell_pitch = (uint16_t)cells;
        loop->group_pitch = (uint16_t)(changes_scale(form, i) ? groups : 0);
        /* Rows past the last index are passed over, so their loop is never ragged. */
        loop->cover = (uint8_t)(loop->take == loop->count ? MO_WHOLE_LOOP
                                : loop->count % loop->take == 0 || is_indexed(form, i)
                                    ? MO_EVEN_LOOP
                                    : MO_FIRST_RAGGED_LOOP + ragged++);
        cells *= loop->take;
        groups *= changes_scale(form, i) ? loop->take : 1;
        nest->tiles *= (uint32_t)mo_ceil_div(loop->count, loop->take);
    }
    MO_ASSERT(ragged <= 2);
    nest->groups = (uint16_t)groups;
    for (int k = MO_DST; k <= MO_SRC; k++)
        nest->elements[k] = (uint16_t)elements_in_tile(form, k);
    int64_t sharing = 1;
    for (int place = 0; place < nest->loop_count; place++) {
        const int i = loop_in_order(form, MO_SRC, place);
        if (changes_scale(form, i) && form->loops[i].take > 1)
            break;
        sharing *= form->loops[i].take;
    }
    nest->shares_scale = sharing % nest->vector[MO_SRC] == 0;
}

/* Whether a work item can load the elements of one of the destination's units at once. */
static bool can_be_direct(const form_t *form) {
    const int unit = form->limits->unit;
    return !form->nest->zeros && (unit == 1 || (unit == 2 && form->loops[0].stride[MO_SRC] == 1 &&
                                                find_vector(form, MO_SRC) >= 2));
}

bool mo_choose_form(mo_drawn_t *drawn, const mo_form_limits_t *limits) {
    mo_launch_nest_t *nest = &drawn->nest;
    const form_t form = {nest, drawn->loops, limits};
    const bool loads = nest->op < MO_OP_FILL, stores = nest->op != MO_OP_MEASURE;
    const int64_t cells = MO_TILE_CELLS / (nest->dst_bits == 64 ? 2 : 1);
    order_source(&form, !loads);
    if (!start_tile(&form))
        return false;
    grow_tile(&form, drawn->is_fitted ? cells : GENERAL_TILE);
    const bool fits_cells = elements_in_tile(&form, MO_DST) <= cells;
    nest->is_direct =
        loads && stores && (has_one_order(&form) || !fits_cells) && can_be_direct(&form);
    if (loads && stores && !nest->is_direct && !fits_cells)
        return false;
    if (nest->is_direct)
        order_source(&form, true);
    if (drawn->is_fitted && (nest->is_direct || !loads || !stores))
        grow_tile(&form,
                  DIRECT_TILE_BITS / MO_MAX(MO_MAX(limits->bits[MO_DST], limits->bits[MO_SRC]), 8));
    int64_t to = find_vector(&form, MO_DST), from = find_vector(&form, MO_SRC);
    if (to < limits->unit)
        return false;
    if (!drawn->is_fitted) {
        to = limits->unit;
        from = nest->is_direct ? to : 1;
    }
    /* Only a direct nest keeps a source vector of two loads, as only there does that widen the
     * store. */
    if (nest->is_direct)
        to = from = MO_MIN(to, from);
    else if (from * limits->bits[MO_SRC] > 8 * (int64_t)MO_VECTOR_BYTES)
        from /= 2;
    nest->vector[MO_DST] = (uint8_t)to;
    nest->vector[MO_SRC] = (uint8_t)from;
    number_tile(&form);
    /* These shifts spread any walk with a stride of 32 or 1,024 cells over the banks. */
    memcpy(nest->swizzle, (uint8_t[]){5, 10}, sizeof nest->swizzle);
    if (drawn->is_fitted && loads && stores && !nest->is_direct)
        choose_swizzle(&form);
    return true;
}
