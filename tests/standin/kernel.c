#include "base/strict_float.h"

#include "standin/kernel.h"

#include "launch/kernel.h"
#include "standin/traffic.h"

#include <memobj/quant.h>

#include <math.h>

static const kernel_t *running;
static unsigned running_group, running_copy, running_first_word;

/* The variant's constants are variables here. A step's work items run one after another. */
#define MO_ITEMS 256U
#define MO_WORDS MO_ARGUMENT_WORDS(MO_MOST_ARGUMENT_BYTES)
#define MO_EXACT_FLOATS 1
#define MO_COPIES_WORDS 0
#define MO_FITTED_NESTS running->fitted_nests
#define MO_HAS_OTHER_NESTS running->has_other_nests
#define MO_IS_FITTED (running_copy < running->fitted_nests)
#define MO_FIRST_WORD running_first_word
#define MO_FORM(work) (work)->nest
#define MO_LOOP_FORMS running->loop_forms[running_copy]
#define MO_TYPES(work) (work)->arguments->header.types
#define MO_TRY_EACH_COPY try_each_copy
#define MO_F32_TRAITS                                                                              \
    { 32, 0, 4, MO_CLASS_FLOAT, MO_F32, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000 }
#define MO_F16_TRAITS                                                                              \
    { 16, 0, 2, MO_CLASS_FLOAT, MO_F16, 10, 15, 0x7BFF, 0x7C00, 0x7E00 }
#define MO_KERNEL static
#define MO_GLOBAL
#define MO_IN_PLACE
#define MO_LOCAL
#define MO_SHARED static
#define MO_UNROLL
#define MO_UNROLL_FORM
#define MO_DO_NOT_UNROLL
#define MO_WORK_GROUP running_group
#define MO_BARRIER (void)0
#define MO_EACH_ITEM(step)                                                                         \
    for (uint32_t item = MO_ITEMS; item-- > 0; end_item(item))                                     \
    step
#define MO_ATOMIC_MAX(at, value) (*(at) = MO_MAX(*(at), value))
#define MO_ABS fabsf
#define MO_CLAMP(value, low, high) fminf(fmaxf(value, low), high)
#define MO_IS_NAN(bits) (((bits)&0x7FFFFFFF) > 0x7F800000)
#define MO_NOTE_GLOBAL(pointer)                                                                    \
    ((__typeof__(pointer))note_access(pointer, sizeof *(pointer), false))
#define MO_NOTE_LOCAL(pointer) ((__typeof__(pointer))note_access(pointer, sizeof *(pointer), true))

#include "base/number_code.h"
#include "launch/floats_code.h"

/* A fitted kernel has NVIDIA's conversions, as the manual of PTX describes them: a NaN loses its
 * sign, and the 8-bit types saturate. */
static bool hardware_converts(const mo_traits_t *type) {
    return running->fitted_nests && type->mantissa_bits && type->bits >= 8 && type->bits <= 16 &&
           (type->bias == 7 || type->bias == 15 || type->bias == 127);
}

static uint32_t widen_by_hardware(const mo_traits_t *type, uint32_t code) {
    const mo_number_t number = decode_number(type, code);
    return number.kind == MO_NAN ? INT32_MAX : encode_f32(number);
}

static uint32_t narrow_by_hardware(const mo_traits_t *type, uint32_t bits) {
    return is_nan(bits) ? (1U << (type->bits - 1)) - 1
                        : (uint32_t)encode_number(type, decode_f32(bits), type->bits == 8);
}

/* clang-format off */
#include "kernels/rules_code.h"
#include "launch/convert_code.h"
#include "launch/access_code.h"
#include "launch/work_code.h"
#include "launch/tile_code.h"
#include "launch/blocks_code.h"
#include "launch/move_code.h"
#include "launch/scales_code.h"
#include "launch/steps_code.h"
/* clang-format on */

static void try_each_copy(work_t *work, uint32_t *tile) {
    for (running_copy = running_first_word = 0; !try_tile(work, tile); running_copy++)
        running_first_word += MO_NEST_WORDS + work->nest.loop_count * MO_LOOP_WORDS;
}

#include "launch/kernel_code.h"

static char *after(const char *source, const char *definition) {
    char *at = strstr(source, definition);
    INSIST(at);
    return at + strlen(definition);
}

static long setting(const char *source, const char *definition) {
    return strtol(after(source, definition), NULL, 10);
}

void read_kernel(kernel_t *kernel, const char *source) {
    INSIST(strstr(source, "void mo_kernel("));
    *kernel = (kernel_t){setting(source, "#define MO_ITEMS "),
                         setting(source, "#define MO_WORDS "),
                         setting(source, "#define MO_FITTED_NESTS "),
                         setting(source, "#define MO_HAS_OTHER_NESTS "),
                         {{0}}};
    for (long copy = 0; copy < kernel->fitted_nests; copy++) {
        char *text = after(source, "[] = ");
        for (int i = 0; *text != '}'; i++)
            kernel->loop_forms[copy][i] = (uint32_t)strtoul(text + 1, &text, 0);
        source = text;
    }
}

static void check_nest(const mo_launch_nest_t *nest) {
    const bool has_cells = nest->op <= MO_OP_QUANTIZE && !nest->is_direct;
    INSIST(nest->groups <= MO_TILE_GROUPS);
    INSIST(!has_cells || nest->elements[SRC] * (nest->dst_bits == 64 ? 2 : 1) <= MO_TILE_CELLS);
}

void check_launch(launch_t *launch, const void *arguments) {
    const kernel_t *kernel = launch->kernel;
    INSIST(launch->items == MO_ITEMS && kernel->items == MO_ITEMS &&
           kernel->words == (long)MO_WORDS);
    INSIST(launch->groups > 0 && launch->groups <= UINT32_MAX / MO_ITEMS);
    INSIST(sizeof(arguments_t) + sizeof launch->buffers <= 4096);
    arguments_t *copy = launch->arguments = malloc(sizeof *copy);
    INSIST(copy);
    memcpy(copy, arguments, sizeof *copy);
    size_t words = 0, tiles = 0;
    for (long count = 0; tiles < launch->groups; count++) {
        mo_launch_nest_t nest;
        INSIST(words + MO_NEST_WORDS <= MO_WORDS &&
               (count < kernel->fitted_nests || kernel->has_other_nests));
        memcpy(&nest, copy->words + words, sizeof nest);
        check_nest(&nest);
        tiles += nest.tiles;
        words += MO_NEST_WORDS + (size_t)nest.loop_count * MO_LOOP_WORDS;
    }
    INSIST(tiles == launch->groups && words <= MO_WORDS);
}

/* Backwards, since no order is promised. */
void run_launch(const launch_t *launch, traffic_t *traffic) {
    void *const *buffers = launch->buffers;
    running = launch->kernel;
    record_traffic(running->fitted_nests ? traffic : NULL);
    for (running_group = launch->groups; running_group-- > 0;)
        mo_kernel(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4], buffers[5],
                  *(arguments_t *)launch->arguments);
}
