/* A unit is the smallest part of the nest that has runs of a lane or more on both sides. Where its
 * bytes go is listed once, and the kernel repeats that for every unit. */
#include "plan/pass.h"

#include "base/checked.h"
#include "base/compiler.h"

enum { MAX_UNIT = MO_MAX_LANES * MO_LANE, NO_BYTE = -1 };

typedef struct {
    const mo_nest_t *nest;
    int64_t width, zeros;       /* the bytes of an element, and of the block tail after it */
    int64_t take[MO_MAX_LOOPS]; /* the turns of each loop */
    int64_t run[2];             /* by operand, as are the next two */
    uint64_t in_run[2];         /* the loops that make up a run */
    int64_t runs[2];
} unit_t;

static int64_t stored(const unit_t *unit, int index, int side) {
    return unit->take[index] + (index == 0 && side == MO_DST ? unit->nest->zeros : 0);
}

/* Measures a side's run. Returns the loop that would make it longer, or -1. */
static int measure_run(unit_t *unit, int side) {
    const mo_nest_t *nest = unit->nest;
    unit->run[side] = unit->width + (side == MO_DST ? unit->zeros : 0);
    unit->in_run[side] = 0;
    for (int i = 0; i < nest->count; i++) {
        if (mo_abs(nest->loops[i].stride[side]) != unit->run[side] || unit->in_run[side] >> i & 1)
            continue;
        unit->run[side] *= stored(unit, i, side);
        unit->in_run[side] |= UINT64_C(1) << i;
        if (unit->take[i] < nest->loops[i].count)
            return i;
        i = -1;
    }
    return -1;
}

static int64_t lanes_of(const unit_t *unit, int side) {
    return unit->runs[side] * mo_ceil_div(unit->run[side], MO_LANE);
}

/* With `whole`, runs are made whole lanes where they can be; otherwise only long enough. */
static bool find_unit(unit_t *unit, bool whole) {
    const mo_nest_t *nest = unit->nest;
    for (int i = 0; i < nest->count; i++)
        unit->take[i] = i == 0 && nest->zeros ? nest->loops[0].count : 1;
    for (int side = 0; side < 2; side++)
        for (int next; (next = measure_run(unit, side)) >= 0 && unit->run[side] < MO_LANE;) {
            const int64_t step = unit->run[side] / unit->take[next];
            const int64_t wanted =
                whole ? MO_LANE / mo_gcd(step, MO_LANE) : mo_ceil_div(MO_LANE, step);
            unit->take[next] = MO_MIN(wanted, nest->loops[next].count);
        }
    measure_run(unit, MO_DST);
    for (int side = 0; side < 2; side++) {
        unit->runs[side] = 1;
        for (int i = 0; i < nest->count; i++)
            if (!(unit->in_run[side] >> i & 1) && nest->loops[i].stride[side])
                unit->runs[side] *= stored(unit, i, side);
        if (unit->run[side] < MO_LANE || lanes_of(unit, side) > MO_MAX_LANES)
            return false;
    }
    return true;
}

/* Each byte of the unit, in the destination's order. */
typedef struct {
    ptrdiff_t at[2];
    int position; /* among the source's runs, end to end; NO_BYTE for a zero */
} byte_t;

static void list_bytes(const unit_t *unit, byte_t bytes[MAX_UNIT]) {
    const mo_nest_t *nest = unit->nest;
    int64_t length = unit->width + unit->zeros, next_run = unit->run[MO_SRC], first = 0;
    for (int i = 0; i < nest->count; i++)
        if (unit->in_run[MO_SRC] >> i & 1 && nest->loops[i].stride[MO_SRC] < 0)
            first -= (unit->take[i] - 1) * nest->loops[i].stride[MO_SRC];
    for (ptrdiff_t at = 0; at < length; at++)
        bytes[at] = (byte_t){{at, at}, at < unit->width ? (int)(first + at) : NO_BYTE};
    for (int i = 0; i < nest->count; i++) {
        const int64_t *stride = nest->loops[i].stride;
        const bool starts_runs = stride[MO_SRC] && !(unit->in_run[MO_SRC] >> i & 1);
        const int64_t step = starts_runs ? next_run : stride[MO_SRC];
        next_run *= starts_runs ? unit->take[i] : 1;
        for (int64_t turn = 1; turn < stored(unit, i, MO_DST); turn++)
            for (int64_t at = 0; at < length; at++) {
                byte_t *byte = &bytes[turn * length + at];
                *byte = bytes[at]; /* NOLINT(*uninitialized.Assign): the first `length` are set */
                byte->at[MO_DST] += (ptrdiff_t)(turn * stride[MO_DST]);
                byte->at[MO_SRC] += (ptrdiff_t)(turn * stride[MO_SRC]);
                byte->position = byte->position == NO_BYTE || turn >= unit->take[i]
                                     ? NO_BYTE
                                     : byte->position + (int)(turn * step);
            }
        length *= stored(unit, i, MO_DST);
    }
}

/* A run's last lane ends where the run does. */
static int lane_start(int lane, int run) {
    return MO_MIN(lane * MO_LANE, run - MO_LANE);
}

static MO_NOINLINE void list_picks(mo_shuffle_t *shuffle, const unit_t *unit) {
    byte_t bytes[MAX_UNIT];
    list_bytes(unit, bytes);
    const int out_run = (int)unit->run[MO_DST], in_run = (int)unit->run[MO_SRC];
    const int out_lanes = (out_run + MO_LANE - 1) / MO_LANE,
              in_lanes = (in_run + MO_LANE - 1) / MO_LANE;
    for (int output = 0; output < shuffle->outputs; output++) {
        const byte_t *byte =
            &bytes[output / out_lanes * out_run + lane_start(output % out_lanes, out_run)];
        shuffle->output_at[output] =
            byte->at[MO_DST]; /* NOLINT(*uninitialized.Assign): all are listed */
        for (int i = 0; i < MO_LANE; i++, byte++) {
            uint8_t *pick = &shuffle->picks[output * MO_LANE + i];
            *pick = MO_PICK_ZERO;
            if (byte->position == NO_BYTE)
                continue;
            const int within = byte->position % in_run,
                      input = byte->position / in_run * in_lanes + within / MO_LANE;
            const int in_lane = within - lane_start(within / MO_LANE, in_run);
            shuffle->input_at[input] = byte->at[MO_SRC] - in_lane;
            *pick = (uint8_t)(input * MO_LANE + in_lane);
        }
    }
}

/* Makes the unit a group of them, along the loop where the last group repeats the fewest. If no
 * loop has enough, a group is the same unit over again. */
static void form_groups(mo_shuffle_t *shuffle, unit_t *unit) {
    const mo_nest_loop_t *loops = unit->nest->loops;
    int best = -1;
    int64_t least_work = INT64_MAX; /* in sixteenths of what is needed */
    for (int i = 0; i < unit->nest->count; i++) {
        /* NOLINTNEXTLINE(*UndefinedBinary*): each loop has its take */
        const int64_t group = MO_QUAD * unit->take[i], count = MO_MIN(loops[i].count, 1 << 20);
        const int64_t work = 16 * mo_ceil_div(count, group) * group / count;
        if (count >= group && work < least_work) {
            best = i;
            least_work = work;
        }
    }
    shuffle->dst_apart = shuffle->src_apart = 0;
    if (best < 0)
        return;
    shuffle->dst_apart = (ptrdiff_t)(loops[best].stride[MO_DST] * unit->take[best]);
    shuffle->src_apart = (ptrdiff_t)(loops[best].stride[MO_SRC] * unit->take[best]);
    unit->take[best] *= MO_QUAD;
}

static bool interleaves(const mo_shuffle_t *shuffle, int width) {
    const int rows = shuffle->inputs;
    bool does = (rows == 2 || rows == 4) && shuffle->outputs == rows &&
                shuffle->dst_apart == (ptrdiff_t)rows * MO_LANE;
    for (int at = 0; does && at < rows * MO_LANE; at++)
        does = shuffle->output_at[at / MO_LANE] == at - at % MO_LANE &&
               shuffle->picks[at] ==
                   at / width % rows * MO_LANE + at / width / rows * width + at % width;
    return does;
}

/* Moves loops of units to the step's tables: all that end in a part of one, and others that fit. */
static bool list_units(mo_move_step_t *step, mo_nest_t *nest, const unit_t *unit,
                       int64_t max_side) {
    int64_t units = 1;
    for (int i = 0; i < nest->count && units <= max_side; i++)
        if (nest->loops[i].count % unit->take[i])
            units *= MO_MIN(mo_ceil_div(nest->loops[i].count, unit->take[i]), max_side + 1);
    if (units > max_side)
        return false;
    int kept = step->src_side.count = step->dst_side.count = 0;
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t loop = nest->loops[i];
        const int64_t take = unit->take[i], turns = mo_ceil_div(loop.count, take);
        const int64_t dst = loop.stride[MO_DST], src = loop.stride[MO_SRC];
        const bool divides = loop.count % take == 0;
        if (turns > 1 && divides && turns > max_side / units) {
            nest->loops[kept++] = (mo_nest_loop_t){turns, {dst * take, src * take}};
        } else if (turns > 1) {
            units *= divides ? turns : 1;
            mo_side_add(&step->dst_side, turns, dst * take, dst * (loop.count - take));
            mo_side_add(&step->src_side, turns, src * take, src * (loop.count - take));
        }
    }
    nest->count = kept;
    nest->zeros = 0;
    step->move.rows = (ptrdiff_t)units;
    return true;
}

/* In quarters of a cycle. A copy takes an element at a time, and a shuffle two units or more. */
static bool beats_copying(const unit_t *unit) {
    enum { ELEMENT = 5, LANE = 3, PICK = 2, PLANNING = 2000 };
    const int64_t inputs = lanes_of(unit, MO_SRC), outputs = lanes_of(unit, MO_DST);
    int64_t each =
                (int64_t)ELEMENT *
                (unit->zeros || unit->nest->zeros || !mo_is_power_of_two((size_t)unit->width) ? 2
                                                                                              : 1),
            units = 1;
    for (int i = 0; i < unit->nest->count; i++) {
        each *= unit->take[i];
        units =
            MO_MIN(units * MO_MIN(unit->nest->loops[i].count / unit->take[i], PLANNING), PLANNING);
    }
    return units * (each - LANE * (inputs + outputs) - PICK * inputs * outputs) > PLANNING;
}

bool mo_fit_shuffle(mo_move_step_t *step, mo_nest_t *nest, int most_picks, int64_t max_side) {
    if (max_side <
        MO_MAX_OFFSETS) /* the scratch is on the stack, which has no room for picks too */
        return false;
    unit_t unit;
    unit.nest = nest;
    unit.width = step->move.width;
    unit.zeros = step->zeros;
    bool found = false;
    for (int whole = 1; whole >= 0 && !found; whole--)
        found = find_unit(&unit, whole) &&
                lanes_of(&unit, MO_DST) * lanes_of(&unit, MO_SRC) <= most_picks &&
                beats_copying(&unit);
    if (!found)
        return false;
    step->shuffle.outputs = (int)lanes_of(&unit, MO_DST);
    step->shuffle.inputs = (int)lanes_of(&unit, MO_SRC);
    list_picks(&step->shuffle, &unit);
    form_groups(&step->shuffle, &unit);
    const int width = (int)unit.width;
    step->shuffle.interleaved_width =
        width * step->shuffle.inputs <= 8 && interleaves(&step->shuffle, width) ? width : 0;
    if (!list_units(step, nest, &unit, max_side))
        return false;
    step->kind = MO_MOVE_SHUFFLE;
    step->zeros = 0;
    step->move.inner = mo_nest_take(nest, 0);
    return true;
}
