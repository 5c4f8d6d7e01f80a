#include "nest/nest.h"

#include "base/checked.h"
#include "base/compiler.h"

#include <string.h>

void mo_nest_copy(mo_nest_t *to, const mo_nest_t *from) {
    memcpy(to, from, offsetof(mo_nest_t, loops) + (size_t)from->count * sizeof from->loops[0]);
}

static bool follows_on(const mo_nest_loop_t *inner, const mo_nest_loop_t *outer) {
    for (int k = 0; k < MO_OPERANDS; k++)
        if ((uint64_t)outer->stride[k] != (uint64_t)inner->stride[k] * (uint64_t)inner->count)
            return false;
    return true;
}

void mo_nest_simplify(mo_nest_t *nest) {
    mo_nest_loop_t *loops = nest->loops;
    const int fixed = nest->zeros != 0;
    int sorted = fixed;
    for (int i = fixed; i < nest->count; i++) {
        mo_nest_loop_t loop = loops[i];
        if (loop.count == 1)
            continue;
        for (int k = 0, backwards = loop.stride[MO_DST] < 0; backwards && k < MO_OPERANDS; k++) {
            nest->at[k] += (loop.count - 1) * loop.stride[k];
            loop.stride[k] = -loop.stride[k];
        }
        int at = sorted++;
        for (; at > fixed && loops[at - 1].stride[MO_DST] > loop.stride[MO_DST]; at--)
            loops[at] = loops[at - 1];
        loops[at] = loop;
    }
    nest->count = fixed;
    for (int i = fixed; i < sorted; i++)
        if (nest->count > fixed && follows_on(&loops[nest->count - 1], &loops[i]))
            loops[nest->count - 1].count *= loops[i].count;
        else
            loops[nest->count++] = loops[i];
}

mo_nest_loop_t mo_nest_take(mo_nest_t *nest, int index) {
    if (index >= nest->count)
        return (mo_nest_loop_t){1, {1, 1, 0}};
    mo_nest_loop_t taken = nest->loops[index];
    nest->count--;
    for (int i = index; i < nest->count; i++)
        nest->loops[i] = nest->loops[i + 1];
    return taken;
}

void mo_nest_narrow(mo_nest_t *nest, int index, int64_t first, int64_t count) {
    for (int k = 0; k < MO_OPERANDS; k++)
        nest->at[k] += first * nest->loops[index].stride[k];
    nest->loops[index].count = count;
}

/* Along a dense loop, tasks get whole cache lines, which also keeps nibbles in their pairs. */
static int64_t grain_of(const mo_nest_loop_t *loop) {
    return loop->stride[MO_DST] == 1 || loop->stride[MO_SRC] == 1 ? MO_CACHE_LINE : 1;
}

bool mo_nest_share(mo_nest_t *nest, int task, int tasks) {
    int split = -1;
    int64_t grains = 2; /* the outermost loop that shares out evenly enough, or else the longest */
    for (int i = nest->zeros != 0; i < nest->count; i++) {
        int64_t own = mo_ceil_div(nest->loops[i].count, grain_of(&nest->loops[i]));
        if (own >= MO_MIN(grains, 8 * (int64_t)tasks) || own % tasks == 0) {
            split = i;
            grains = own;
        }
    }
    if (split < 0)
        return task == 0;
    const int64_t count = nest->loops[split].count, grain = grain_of(&nest->loops[split]);
    int64_t begin = mo_share_start(grains, task, tasks) * grain;
    int64_t end = MO_MIN(mo_share_start(grains, task + 1, tasks) * grain, count);
    if (end <= begin)
        return false;
    mo_nest_narrow(nest, split, begin, end - begin);
    mo_nest_simplify(nest);
    return true;
}

void mo_nest_scale(mo_nest_t *nest, int64_t element_size) {
    for (int k = 0; k < MO_OPERANDS; k++) {
        const int64_t factor = k == MO_SCALE ? 0 : element_size;
        nest->at[k] *= factor;
        for (int i = 0; i < nest->count; i++)
            nest->loops[i].stride[k] *= factor;
    }
}

static void swap_sides(int64_t values[MO_OPERANDS]) {
    const int64_t dst = values[MO_DST];
    values[MO_DST] = values[MO_SRC];
    values[MO_SRC] = dst;
}

void mo_nest_swap_sides(mo_nest_t *nest) {
    swap_sides(nest->at);
    for (int i = 0; i < nest->count; i++)
        swap_sides(nest->loops[i].stride);
}

bool mo_nest_has_whole_bytes(const mo_nest_t *nest, int operand) {
    if (nest->count == 0 || nest->loops[0].stride[operand] != 1)
        return false;
    int64_t all =
        nest->at[operand] | (nest->loops[0].count + (operand == MO_DST ? nest->zeros : 0));
    for (int i = 1; i < nest->count; i++)
        all |= nest->loops[i].stride[operand];
    return all % 2 == 0;
}

bool mo_nest_pair_nibbles(mo_nest_t *nest) {
    if (!mo_nest_has_whole_bytes(nest, MO_DST) || !mo_nest_has_whole_bytes(nest, MO_SRC))
        return false;
    for (int k = 0; k < 2; k++) {
        nest->at[k] /= 2;
        for (int i = 1; i < nest->count; i++)
            nest->loops[i].stride[k] /= 2;
    }
    nest->loops[0].count /= 2;
    nest->zeros /= 2;
    mo_nest_simplify(nest);
    return true;
}

int mo_tile_find_odd_loop(const mo_tile_t *tile, int operand) {
    const mo_nest_t *box = tile->box;
    int64_t reach = box->at[operand] % 2 + 1;
    for (int i = 0; i < box->count; i++) {
        const mo_nest_loop_t *loop = &box->loops[tile->order[operand][i]];
        const int64_t stride = mo_abs(loop->stride[operand]);
        if ((i > 0 || stride != 1) && (stride % 2 || (operand == MO_DST && stride < reach)))
            return tile->order[operand][i];
        reach += (loop->count - 1) * stride;
    }
    return -1;
}
