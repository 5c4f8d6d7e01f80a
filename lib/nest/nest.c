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

void mo_nest_push_inner(mo_nest_t *nest, mo_nest_loop_t loop) {
    MO_ASSERT(nest->count < MO_MAX_LOOPS);
    memmove(nest->loops + 1, nest->loops, (size_t)nest->count++ * sizeof loop);
    nest->loops[0] = loop;
}

void mo_nest_narrow(mo_nest_t *nest, int index, int64_t first, int64_t count) {
    for (int k = 0; k < MO_OPERANDS; k++)
        nest->at[k] += first * nest->loops[index].stride[k];
    nest->loops[index].count = count;
}

void mo_nest_seek(const mo_nest_t *nest, int64_t index, int64_t at[MO_OPERANDS], int64_t *turns) {
    memcpy(at, nest->at, sizeof nest->at);
    for (int i = 0; i < nest->count; i++) {
        turns[i] = index ? index % nest->loops[i].count : 0;
        index = index ? index / nest->loops[i].count : 0;
        for (int k = 0; k < MO_OPERANDS; k++)
            at[k] += turns[i] * nest->loops[i].stride[k];
    }
}

void mo_nest_to_bytes(mo_nest_t *nest, int64_t element_size) {
    for (int k = 0; k < MO_OPERANDS; k++) {
        const int64_t factor = k == MO_SCALE ? 0 : element_size;
        nest->at[k] *= factor;
        for (int i = 0; i < nest->count; i++)
            nest->loops[i].stride[k] *= factor;
    }
}

void mo_nest_join_elements(mo_nest_t *nest, int64_t count) {
    nest->loops[0].count /= count;
    nest->zeros /= count;
    for (int k = MO_DST; k <= MO_SRC; k++) {
        nest->at[k] /= count;
        for (int i = 1; i < nest->count; i++)
            nest->loops[i].stride[k] /= count;
    }
    mo_nest_simplify(nest);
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
    mo_nest_join_elements(nest, 2);
    return true;
}

/* The first loop that moves an operand's run by an odd step, or that starts a run of the
 * destination in a byte which an inner loop has reached. Returns -1 if there is none. */
static int find_odd_loop(const mo_nest_t *nest, unsigned operands) {
    for (int k = MO_DST; k <= MO_SRC; k++) {
        int64_t reach = nest->at[k] % 2 + 1;
        bool has_run = false;
        for (int i = 0; i < nest->count && operands >> k & 1; i++) {
            const int64_t stride = mo_abs(nest->loops[i].stride[k]);
            if (stride == 1 && !has_run)
                has_run = true;
            else if (stride % 2 || (k == MO_DST && stride && stride < reach))
                return i;
            reach += (nest->loops[i].count - 1) * stride;
        }
    }
    return -1;
}

/* Bit i of `*progress` says whether the i-th split keeps the even turns or the odd ones. Starting
 * from the whole nest each time needs no stack of nests. */
bool mo_nest_next_even_part(mo_nest_t *part, const mo_nest_t *whole, unsigned operands,
                            uint64_t *progress) {
    const uint64_t done = UINT64_MAX;
    if (*progress == done)
        return false;
    int splits = 0;
    mo_nest_copy(part, whole);
    mo_nest_simplify(part);
    for (int odd; (odd = find_odd_loop(part, operands)) >= 0; splits++) {
        const int64_t turn = (int64_t)(*progress >> splits & 1), count = part->loops[odd].count;
        mo_nest_narrow(part, odd, turn, count / 2 + (turn ? 0 : count % 2));
        for (int k = 0; k < MO_OPERANDS && part->loops[odd].count > 1; k++)
            part->loops[odd].stride[k] *= 2;
        mo_nest_simplify(part);
    }
    while (splits > 0 && *progress >> (splits - 1) & 1)
        *progress ^= UINT64_C(1) << --splits;
    *progress = splits ? *progress | UINT64_C(1) << (splits - 1) : done;
    return true;
}
