#include "base/strict_float.h"

#include "standin/kernel.h"

#include "launch/kernel.h"

#include <memobj/quant.h>

static unsigned group;

/* It is the general variant, whichever was asked for. A step's work items run one after another. */
#define MO_ITEMS 256
#define MO_WORDS MO_PIECE_WORDS(MO_MOST_ARGUMENT_BYTES)
#define MO_EXACT_FLOATS 1
#define MO_TUNED 0
#define MO_MEASURES 0
#define MO_CELLS MO_TILE_CELLS
#define MO_CELL uint64_t
#define MO_SIDES 3
#define MO_BATCH 2
#define MO_F32_TRAITS                                                                              \
    { 32, 0, 4, MO_CLASS_FLOAT, MO_F32, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000 }
#define MO_KERNEL static
#define MO_GLOBAL
#define MO_IN_PLACE
#define MO_LOCAL
#define MO_SHARED static
#define MO_UNROLL
#define MO_VECTOR_LOOP
#define MO_WIDE_LOOP
#define MO_PREFETCH(at) (void)(at)
#define MO_SCALAR_LOOP
#define MO_GROUP group
#define MO_BARRIER (void)0
#define MO_EACH_ITEM(step)                                                                         \
    for (uint32_t item = MO_ITEMS; item-- > 0;)                                                    \
    step
#define MO_ATOMIC_MAX(at, value) (*(at) = MO_MAX(*(at), value))
#define tune(task) (void)0

/* clang-format off */
#include "base/number_code.h"
#include "launch/floats_code.h"
#include "kernels/rules_code.h"
#include "launch/convert_code.h"
#include "launch/tile_code.h"
#include "launch/access_code.h"
#include "launch/move_code.h"
#include "launch/lone_code.h"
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
                      setting(source, "#define MO_CELLS "), setting(source, "#define MO_SIDES ")};
}

static void check_piece(const mo_piece_t *piece, const kernel_t *kernel) {
    const long across = 1L << piece->shift[MO_X], down = 1L << piece->shift[MO_Y];
    INSIST(piece->groups ==
           ((piece->length[MO_X] - 1) / across + 1) * ((piece->length[MO_Y] - 1) / down + 1));
    INSIST(piece->sides <= kernel->sides);
    for (int axis = 0; axis < 2; axis++)
        INSIST(piece->linear[axis] == 7 || 1 << piece->shift[axis] <= MO_TABLE_LENGTH);
    if (piece->kind == MO_PIECE_MOVE || piece->kind == MO_PIECE_MEASURE)
        INSIST(across * (down + piece->transposes) <= kernel->cells + MO_TABLE_LENGTH);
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
        mo_piece_t piece;
        INSIST(words + sizeof piece / 4 <= MO_WORDS);
        memcpy(&piece, copy->words + words, sizeof piece);
        check_piece(&piece, kernel);
        groups += piece.groups;
        words += sizeof piece / 4 +
                 (size_t)(piece.loop_count[MO_X] + piece.loop_count[MO_Y]) * (1U + piece.sides);
    }
    INSIST(groups == launch->groups && words <= MO_WORDS);
}

/* Backwards, since no order is promised. */
void run_launch(const launch_t *launch) {
    for (group = launch->groups; group-- > 0;)
        mo_kernel(launch->buffers[0], launch->buffers[1], launch->buffers[2],
                  *(arguments_t *)launch->arguments);
}
