/* The hunter, which looks for slow reorders among random pairs of layouts and types. */
#include "bench/reorder_race.h"
#include "support/random.h"

#include <inttypes.h>

enum { WORST_SHOWN = 25, MAX_RANK = 5, LEAST_ELEMENTS = 100 };

#define APPEND(text, ...) snprintf((text) + strlen(text), TEXT_SIZE - strlen(text), __VA_ARGS__)

typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
} shape_t;

/* Up to 2^22 elements. Dims are tiny, powers of two, odd, or anything between those. */
static shape_t random_shape(random_t *random) {
    shape_t shape = {.rank = random_in(random, 2, MAX_RANK)};
    int order[MAX_RANK];
    random_order(random, order, shape.rank);
    int64_t left = INT64_C(1) << random_in(random, 7, 22);
    for (int i = 0; i < shape.rank; i++) {
        const int bits = 63 - __builtin_clzll((uint64_t)left), share = bits / (shape.rank - i);
        const bool last = i == shape.rank - 1;
        int64_t dim = INT64_C(1) << (last ? bits : random_in(random, share / 2, share * 3 / 2));
        if (!last && one_in(random, 4))
            dim = random_in(random, 1, 7);
        else if (one_in(random, 2))
            dim -= random_in(random, 0, (int)dim / 3);
        dim |= one_in(random, 3);
        shape.dims[order[i]] = dim;
        left = left / dim > 1 ? left / dim : 1;
    }
    return shape;
}

static int64_t count_elements(const shape_t *shape) {
    int64_t count = 1;
    for (int d = 0; d < shape->rank; d++)
        count *= shape->dims[d];
    return count;
}

/* With gaps between rows, a step or a flip. */
static void append_strides(char *text, random_t *random, const shape_t *shape, const int *order) {
    int64_t strides[MAX_RANK] = {0}, dense = one_in(random, 4) ? 2 : 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[order[i]] = one_in(random, 4) ? -dense : dense;
        dense *= shape->dims[order[i]] + (one_in(random, 3) ? random_in(random, 1, 3) : 0);
    }
    for (int d = 0; d < shape->rank; d++)
        APPEND(text, "%s%" PRId64, d ? "," : "strides=", strides[d]);
}

/* Only dims that fill their blocks are blocked, so that padding is not most of the work. */
static void append_tag(char *text, random_t *random, const shape_t *shape, const int *order) {
    char blocks[TEXT_SIZE] = "";
    int64_t block_of[MAX_RANK] = {1, 1, 1, 1, 1};
    for (int count = one_in(random, 2) ? 0 : random_in(random, 1, 3); count > 0; count--) {
        const int d = random_in(random, 0, shape->rank - 1), size = 1 << random_in(random, 1, 5);
        if (block_of[d] * size > shape->dims[d])
            continue;
        block_of[d] *= size;
        APPEND(blocks, "%d%c", size, 'a' + d);
    }
    for (int i = 0; i < shape->rank; i++)
        APPEND(text, "%c", (block_of[order[i]] > 1 ? 'A' : 'a') + order[i]);
    APPEND(text, "%s", blocks);
}

static void draw_descriptor(char *text, random_t *random, mo_dtype_t dtype, const shape_t *shape) {
    int order[MAX_RANK] = {0, 1, 2, 3, 4};
    const bool has_blocks = mo_dtype_class(dtype) == MO_CLASS_BLOCK;
    if (!one_in(random, 3))
        random_order(random, order, shape->rank);
    snprintf(text, TEXT_SIZE, "%s", mo_dtype_name(dtype));
    for (int d = 0; d < shape->rank; d++)
        APPEND(text, "%c%" PRId64, d ? 'x' : ':', shape->dims[d]);
    if (has_blocks)
        return;
    APPEND(text, ":");
    if (one_in(random, 6) && mo_dtype_bits(dtype) >= 8)
        append_strides(text, random, shape, order);
    else
        append_tag(text, random, shape, order);
}

static mo_dtype_t random_dtype(random_t *random) {
    static const mo_dtype_t usual[] = {MO_F32, MO_F32, MO_BF16, MO_F16, MO_S8, MO_U8, MO_S4};
    return one_in(random, 3) ? (mo_dtype_t)random_in(random, MO_BOOL, MO_F64)
                             : usual[random_in(random, 0, COUNT(usual) - 1)];
}

static void draw_scaling(case_t *one, mo_dtype_t *dst, mo_dtype_t *src, random_t *random,
                         int rank) {
    const mo_dtype_t real = one_in(random, 2) ? MO_F32 : MO_BF16;
    const mo_dtype_t quantized = one_in(random, 3) ? MO_S4 : MO_S8;
    one->scaling = one_in(random, 2) ? MO_QUANTIZE : MO_DEQUANTIZE;
    one->axis = random_in(random, 0, rank - 1);
    one->group = one_in(random, 2) ? 0 : 16 << random_in(random, 0, 3);
    *src = one->scaling == MO_QUANTIZE ? real : quantized;
    *dst = one->scaling == MO_QUANTIZE ? quantized : real;
}

static void draw_case(case_t *one, random_t *random) {
    static const mo_dtype_t block_types[] = {MO_Q4_0, MO_Q8_0, MO_Q5_1, MO_MXFP4};
    shape_t shape;
    do
        shape = random_shape(random);
    while (count_elements(&shape) < LEAST_ELEMENTS);
    mo_dtype_t src = random_dtype(random), dst = one_in(random, 2) ? src : random_dtype(random);
    int64_t *row = &shape.dims[shape.rank - 1];
    if (one_in(random, 6)) {
        draw_scaling(one, &dst, &src, random, shape.rank);
    } else if (*row >= 16 && one_in(random, 4)) {
        *(one_in(random, 2) ? &dst : &src) =
            block_types[random_in(random, 0, COUNT(block_types) - 1)];
        *row = (*row + 16) / 32 * 32;
    }
    draw_descriptor(one->src, random, src, &shape);
    draw_descriptor(one->dst, random, dst, &shape);
}

/* Its arguments are a seed, how many cases to draw, and how many to show. A memcpy of a hundred
 * bytes takes less time than checking any call, so memcpy is allowed the time of the least call. */
void bench_hunt(int argc, char **argv) {
    static case_t cases[MAX_CASES];
    random_t random = {(uint64_t)number_or(argc, argv, 0, 1)};
    const int wanted = number_or(argc, argv, 1, 300),
              count = wanted < MAX_CASES ? wanted : MAX_CASES;
    for (int i = 0; i < count; i++)
        draw_case(&cases[i], &random);
    const double least_call =
        race_reorder(&(case_t){"f32:1", .dst = "bf16:1"}, (race_rules_t){0}).nanoseconds;
    printf("\nmemcpy's time has %.0f ns added, which a plan takes to convert one element\n",
           least_call);
    race_and_show_worst("the slowest of random reorders", cases, count,
                        number_or(argc, argv, 2, WORST_SHOWN),
                        (race_rules_t){.allowance = least_call});
}
