#include "base/strict_float.h"

#include "standin/kernel.h"

#include "launch/kernel.h"

#include <memobj/quant.h>

static unsigned group;

/* It is the general variant, whichever was asked for. A step's work items run one after another. */
#define MO_ITEMS 256
#define MO_WORDS MO_ARGUMENT_WORDS(MO_MOST_ARGUMENT_BYTES)
#define MO_EXACT_FLOATS 1
#define MO_TUNED 0
#define MO_MEASURES 0
#define MO_CELLS MO_TILE_CELLS
#define MO_CELL uint64_t
#define MO_USED_OPERANDS 3
#define MO_BATCH 2
#define MO_F32_TRAITS                                                                              \
    { 32, 0, 4, MO_CLASS_FLOAT, MO_F32, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000 }
#define MO_KERNEL static
#define MO_GLOBAL
#define MO_IN_PLACE
#define MO_LOCAL
#define MO_SHARED static
#define MO_UNROLL
#define MO_GROUP group
#define MO_BARRIER (void)0
#define MO_EACH_ITEM(step)                                                                         \
    for (uint32_t item = MO_ITEMS; item-- > 0;)                                                    \
    step
#define MO_ATOMIC_MAX(at, value) (*(at) = MO_MAX(*(at), value))
#define tune(header) (void)0

/* clang-format off */
#include "base/number_code.h"
#include "launch/floats_code.h"
#include "kernels/rules_code.h"
#include "launch/convert_code.h"
#include "launch/tile_code.h"
#include "launch/access_code.h"
#include "launch/move_code.h"
#include "launch/kernel_code.h"
/* clang-format on */

static long setting(const char *source, const char *definition) {
    const char *at = strstr(source, definition);
    INSIST(at);
    return strtol(at + strlen(definition), NULL, 10);
}

kernel_t read_kernel(const char *source) {
    INSIST(strstr(source, "void mo_kernel("));
    return (kernel_t){setting(source, "#define MO_ITEMS "), setting(source, "#define MO_WORDS "),
                      setting(source, "#define MO_CELLS "),
                      setting(source, "#define MO_USED_OPERANDS ")};
}

static void check_piece(const mo_launch_nest_t *nest, const kernel_t *kernel) {
    const long across = 1L << nest->shift[MO_X], down = 1L << nest->shift[MO_Y];
    INSIST(nest->groups ==
           ((nest->length[MO_X] - 1) / across + 1) * ((nest->length[MO_Y] - 1) / down + 1));
    INSIST(nest->operands <= kernel->operands);
    for (int axis = 0; axis < 2; axis++)
        INSIST(nest->linear[axis] == 7 || 1 << nest->shift[axis] <= MO_TABLE_LENGTH);
    if (nest->kind == MO_OP_MOVE || nest->kind == MO_OP_MEASURE)
        INSIST(across * (down + nest->transposes) <= kernel->cells + MO_TABLE_LENGTH);
}

void check_launch(launch_t *launch, const kernel_t *kernel, const void *arguments) {
    INSIST(launch->items == MO_ITEMS && kernel->items == MO_ITEMS &&
           kernel->words == (long)MO_WORDS);
    INSIST(launch->groups > 0 && launch->groups <= UINT32_MAX / MO_ITEMS);
    INSIST(sizeof(arguments_t) + sizeof launch->buffers <= 4096);
    arguments_t *copy = launch->arguments = malloc(sizeof *copy);
    INSIST(copy);
    memcpy(copy, arguments, sizeof *copy);
    size_t words = 0, groups = 0;
    while (groups < launch->groups) {
        mo_launch_nest_t nest;
        INSIST(words + sizeof nest / 4 <= MO_WORDS);
        memcpy(&nest, copy->words + words, sizeof nest);
        check_piece(&nest, kernel);
        groups += nest.groups;
        words += sizeof nest / 4 +
                 (size_t)(nest.loop_count[MO_X] + nest.loop_count[MO_Y]) * (1U + nest.operands);
    }
    INSIST(groups == launch->groups && words <= MO_WORDS);
}

/* Backwards, since no order is promised. */
void run_launch(const launch_t *launch) {
    for (group = launch->groups; group-- > 0;)
        mo_kernel(launch->buffers[0], launch->buffers[1], launch->buffers[2],
                  *(arguments_t *)launch->arguments);
}
