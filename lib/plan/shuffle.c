/* Fitting a shuffle to a nest: it serves interleaved channels, reversed dims and short runs.
 *
 * A patch is the smallest part of the nest that has runs of a lane or more in both tensors. Where
 * its bytes go is listed once, and the kernel repeats that for every patch, four at a time.
 *
 * A run of the source may have small gaps, whose bytes are loaded and dropped. They lie between two
 * elements that are near each other, and so on a page that can be read. */
#include "base/checked.h"
#include "base/sanitizer.h"
#include "plan/pass.h"

enum { MAX_PATCH = MO_MAX_LANES * MO_LANE, NO_BYTE = -1 };

typedef struct {
    const mo_nest_t *nest;
    int64_t width, zeros;       /* the bytes of an element, and of the block tail after it */
    int64_t widest_gap;         /* the bytes that a run of the source may skip at once */
    int64_t take[MO_MAX_LOOPS]; /* the turns of each loop */
    int64_t run[2];             /* by operand, as are the next two */
    uint64_t in_run[2];         /* the loops that make up a run */
    int64_t runs[2];
} patch_t;

static int64_t stored(const patch_t *patch, int index, int operand) {
    return patch->take[index] + (index == 0 && operand == MO_DST ? patch->nest->zeros : 0);
}

/* Measures one tensor's run, from its first byte to its last. Returns the loop that would make it
 * longer, or -1. */
static int measure_run(patch_t *patch, int operand) {
    const mo_nest_t *nest = patch->nest;
    const int64_t widest_gap = operand == MO_SRC ? patch->widest_gap : 0;
    int64_t *run = &patch->run[operand];
    *run = patch->width + (operand == MO_DST ? patch->zeros : 0);
    patch->in_run[operand] = 0;
    for (;;) {
        int next = -1;
        int64_t stride = *run + widest_gap + 1;
        for (int i = 0; i < nest->count; i++) {
            const int64_t own = mo_abs(nest->loops[i].stride[operand]);
            if (own >= *run && own < stride && !(patch->in_run[operand] >> i & 1)) {
                next = i;
                stride = own;
            }
        }
        if (next < 0)
            return -1;
        *run += (stored(patch, next, operand) - 1) * stride;
        patch->in_run[operand] |= UINT64_C(1) << next;
        if (patch->take[next] < nest->loops[next].count)
            return next;
    }
}

static int64_t lanes_of(const patch_t *patch, int operand) {
    return patch->runs[operand] * mo_ceil_div(patch->run[operand], MO_LANE);
}

/* With `whole`, runs are made whole lanes where they can be; otherwise only long enough. */
static bool find_patch(patch_t *patch, bool whole) {
    const mo_nest_t *nest = patch->nest;
    for (int i = 0; i < nest->count; i++)
        patch->take[i] = i == 0 && nest->zeros ? nest->loops[0].count : 1;
    for (int operand = 0; operand < 2; operand++)
        for (int next;
             (next = measure_run(patch, operand)) >= 0 && patch->run[operand] < MO_LANE;) {
            const int64_t step = mo_abs(nest->loops[next].stride[operand]);
            const int64_t enough =
                              patch->take[next] + mo_ceil_div(MO_LANE - patch->run[operand], step),
                          grain = whole ? MO_LANE / mo_gcd(step, MO_LANE) : 1;
            patch->take[next] = MO_MIN(mo_ceil_div(enough, grain) * grain, nest->loops[next].count);
        }
    measure_run(patch, MO_DST);
    for (int operand = 0; operand < 2; operand++) {
        patch->runs[operand] = 1;
        for (int i = 0; i < nest->count; i++)
            if (!(patch->in_run[operand] >> i & 1) && nest->loops[i].stride[operand])
                patch->runs[operand] *= stored(patch, i, operand);
        if (patch->run[operand] < MO_LANE || lanes_of(patch, operand) > MO_MAX_LANES)
            return false;
    }
    return true;
}

/* One byte of the patch. They are listed in the destination's order. */
typedef struct {
    ptrdiff_t at[2];
    int position; /* among the source's runs, end to end; NO_BYTE for a zero */
} byte_t;

static void list_bytes(const patch_t *patch, byte_t bytes[MAX_PATCH]) {
    const mo_nest_t *nest = patch->nest;
    int64_t length = patch->width + patch->zeros, next_run = patch->run[MO_SRC], first = 0;
    for (int i = 0; i < nest->count; i++)
        if (patch->in_run[MO_SRC] >> i & 1 && nest->loops[i].stride[MO_SRC] < 0)
            first -= (patch->take[i] - 1) * nest->loops[i].stride[MO_SRC];
    for (ptrdiff_t at = 0; at < length; at++)
        bytes[at] = (byte_t){{at, at}, at < patch->width ? (int)(first + at) : NO_BYTE};
    for (int i = 0; i < nest->count; i++) {
        const int64_t *stride = nest->loops[i].stride;
        const bool starts_runs = stride[MO_SRC] && !(patch->in_run[MO_SRC] >> i & 1);
        const int64_t step = starts_runs ? next_run : stride[MO_SRC];
        next_run *= starts_runs ? patch->take[i] : 1;
        for (int64_t turn = 1; turn < stored(patch, i, MO_DST); turn++)
            for (int64_t at = 0; at < length; at++) {
                byte_t *byte = &bytes[turn * length + at];
                *byte = bytes[at]; /* NOLINT(*uninitialized.Assign): the first `length` are set */
                byte->at[MO_DST] += (ptrdiff_t)(turn * stride[MO_DST]);
                byte->at[MO_SRC] += (ptrdiff_t)(turn * stride[MO_SRC]);
                byte->position = byte->position == NO_BYTE || turn >= patch->take[i]
                                     ? NO_BYTE
                                     : byte->position + (int)(turn * step);
            }
        length *= stored(patch, i, MO_DST);
    }
}

/* A run's last lane ends where the run does. */
static int lane_start(int lane, int run) {
    return MO_MIN(lane * MO_LANE, run - MO_LANE);
}

static MO_NOINLINE void list_picks(mo_shuffle_t *shuffle, const patch_t *patch) {
    byte_t bytes[MAX_PATCH];
    list_bytes(patch, bytes);
    const int out_run = (int)patch->run[MO_DST], in_run = (int)patch->run[MO_SRC];
    const int out_lanes = (out_run + MO_LANE - 1) / MO_LANE,
              in_lanes = (in_run + MO_LANE - 1) / MO_LANE;
    for (int output = 0; output < shuffle->outputs; output++) {
        const byte_t *byte =
            &bytes[output / out_lanes * out_run + lane_start(output % out_lanes, out_run)];
        /* NOLINTNEXTLINE(*uninitialized.Assign): all are listed */
        shuffle->output_at[output] = byte->at[MO_DST];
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

/* Widens the patch to a quad, which is four of them. It takes the loop on which the last quad
 * overlaps the one before by the least. If no loop has enough turns, a quad is one patch four
 * times. */
static void form_quads(mo_shuffle_t *shuffle, patch_t *patch) {
    const mo_nest_loop_t *loops = patch->nest->loops;
    int best = -1;
    int64_t least_work = INT64_MAX; /* in sixteenths of what is needed */
    for (int i = 0; i < patch->nest->count; i++) {
        /* NOLINTNEXTLINE(*UndefinedBinary*): each loop has its take */
        const int64_t quad = MO_QUAD * patch->take[i], count = MO_MIN(loops[i].count, 1 << 20);
        const int64_t work = 16 * mo_ceil_div(count, quad) * quad / count;
        if (count >= quad && work < least_work) {
            best = i;
            least_work = work;
        }
    }
    shuffle->dst_apart = shuffle->src_apart = 0;
    if (best < 0)
        return;
    shuffle->dst_apart = (ptrdiff_t)(loops[best].stride[MO_DST] * patch->take[best]);
    shuffle->src_apart = (ptrdiff_t)(loops[best].stride[MO_SRC] * patch->take[best]);
    patch->take[best] *= MO_QUAD;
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

/* Moves loops over quads to the step's tables. A loop whose last quad overlaps the one before must
 * go there, and the others do if they fit. */
static bool list_patches(mo_move_step_t *step, mo_nest_t *nest, const patch_t *patch) {
    int64_t patches = 1;
    for (int i = 0; i < nest->count && patches <= MO_MAX_OFFSETS; i++)
        if (nest->loops[i].count % patch->take[i])
            patches *=
                MO_MIN(mo_ceil_div(nest->loops[i].count, patch->take[i]), MO_MAX_OFFSETS + 1);
    if (patches > MO_MAX_OFFSETS)
        return false;
    int kept = step->tables[MO_SRC].count = step->tables[MO_DST].count = 0;
    for (int i = 0; i < nest->count; i++) {
        const mo_nest_loop_t loop = nest->loops[i];
        const int64_t take = patch->take[i], turns = mo_ceil_div(loop.count, take);
        const int64_t dst = loop.stride[MO_DST], src = loop.stride[MO_SRC];
        const bool divides = loop.count % take == 0;
        if (turns > 1 && divides && turns > MO_MAX_OFFSETS / patches) {
            nest->loops[kept++] = (mo_nest_loop_t){turns, {dst * take, src * take}};
        } else if (turns > 1) {
            patches *= divides ? turns : 1;
            mo_add_table_loop(step, MO_DST, turns, dst * take, dst * (loop.count - take));
            mo_add_table_loop(step, MO_SRC, turns, src * take, src * (loop.count - take));
        }
    }
    nest->count = kept;
    nest->zeros = 0;
    step->move.rows = (ptrdiff_t)patches;
    return true;
}

/* The costs are in quarters of a cycle. A copy takes an element at a time, and a shuffle two
 * patches or more. */
static bool beats_copying(const patch_t *patch) {
    enum { ELEMENT = 5, LANE = 3, PICK = 2, PLANNING = 2000 };
    const int64_t inputs = lanes_of(patch, MO_SRC), outputs = lanes_of(patch, MO_DST);
    int64_t each = (int64_t)ELEMENT *
                   (patch->zeros || patch->nest->zeros || !mo_is_power_of_two((size_t)patch->width)
                        ? 2
                        : 1),
            patches = 1;
    for (int i = 0; i < patch->nest->count; i++) {
        each *= patch->take[i];
        patches = MO_MIN(patches * MO_MIN(patch->nest->loops[i].count / patch->take[i], PLANNING),
                         PLANNING);
    }
    return patches * (each - LANE * (inputs + outputs) - PICK * inputs * outputs) > PLANNING;
}

bool mo_fit_shuffle(mo_move_step_t *step, mo_nest_t *nest, int most_picks) {
    patch_t patch;
    patch.nest = nest;
    patch.width = step->move.width;
    patch.zeros = step->zeros;
    bool found = false;
    /* A sanitizer would blame a load from a gap that its owner has poisoned. */
    for (int attempt = 0; attempt < (mo_sanitizer_present() ? 2 : 4) && !found; attempt++) {
        patch.widest_gap = attempt < 2 ? 0 : MO_LANE / 2;
        found = find_patch(&patch, attempt % 2 == 0) &&
                lanes_of(&patch, MO_DST) * lanes_of(&patch, MO_SRC) <= most_picks &&
                beats_copying(&patch);
    }
    if (!found)
        return false;
    step->shuffle.outputs = (int)lanes_of(&patch, MO_DST);
    step->shuffle.inputs = (int)lanes_of(&patch, MO_SRC);
    list_picks(&step->shuffle, &patch);
    form_quads(&step->shuffle, &patch);
    const int width = (int)patch.width;
    step->shuffle.interleaved_width =
        width * step->shuffle.inputs <= 8 && interleaves(&step->shuffle, width) ? width : 0;
    if (!list_patches(step, nest, &patch))
        return false;
    step->kind = MO_MOVE_SHUFFLE;
    step->zeros = 0;
    step->move.inner = mo_nest_take(nest, 0);
    return true;
}
