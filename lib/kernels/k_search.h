/* Encoding f32 as q4_k, q5_k and q6_k, by a search for the least weighted squared error.
 *
 * A block has parts of 16 or 32 elements. A value is step * code - minimum, where a part's step and
 * minimum are small integers times the block's two f16 scales. The search has three stages:
 *
 * 1. Each part tries several ways to round its values to codes, fits a step and a minimum to each
 *    by least squares, and keeps the best fit.
 * 2. The block's scales follow from its parts' largest step and minimum.
 * 3. Each part tries the small integers around its fit, and measures their true error.
 *
 * A lane of a vector is one part, and lanes never meet. So this one text serves every instruction
 * set and the scalar reference, and gives the same bits in each. A cast to lanes_t rounds a result,
 * because the x87 would keep more bits. The includer defines lanes_t, LANE_COUNT, K_INLINE and the
 * functions that start with lanes_. */
#ifndef MO_KERNELS_K_SEARCH_H
#define MO_KERNELS_K_SEARCH_H

#include "kernels/blocks.h"

#include <string.h>

/* Two blocks are encoded at once, so that their parts fill the widest vector. */
enum { K_BATCH = 2 * MO_LARGE_BLOCK, MOST_PARTS = K_BATCH / 16 };

/* Inputs are clamped to this size, so that no sum of squares overflows. No f16 scale reaches it. */
#define LARGEST_INPUT 0x1p40F

/* A smaller divisor counts as 0. */

#define LEAST_DIVISOR 0x1p-60F

typedef struct {
    int length; /* the elements of a part */
    float least_code, greatest_code;
    float least_multiple, greatest_multiple; /* of a block's scale, in a step or a minimum */
    bool has_minimums;
    float base_importance;
} k_type_t;

/* The parts in a vector's lanes. An error's square is multiplied by its element's importance, which
 * is the base importance plus the value's square over the part's mean square. Large values tend to
 * meet large activations, so their errors cost a model more. */
typedef struct {
    const lanes_t *values, *importances;
    lanes_t total_importance, mean; /* The mean is weighted too. */
} parts_t;

/* The best step and minimum so far of each part. A lower cost is better. They are real values in
 * stage 1, and whole multiples of the block's scales in stage 3. */
typedef struct {
    lanes_t step, minimum, cost;
} fit_t;

K_INLINE void keep_better(fit_t *best, fit_t other) {
    best->step = lanes_if_less(other.cost, best->cost, other.step, best->step);
    best->minimum = lanes_if_less(other.cost, best->cost, other.minimum, best->minimum);
    best->cost = lanes_if_less(other.cost, best->cost, other.cost, best->cost);
}

K_INLINE lanes_t size_of(lanes_t value) {
    return lanes_if_less(value, lanes_of(0), -value, value);
}

/* Gives 0 where the divisor is too small. */
K_INLINE lanes_t quotient(lanes_t dividend, lanes_t divisor) {
    return lanes_if_less(size_of(divisor), lanes_of(LEAST_DIVISOR), lanes_of(0),
                         dividend / divisor);
}

K_INLINE lanes_t code_of(k_type_t type, lanes_t value, lanes_t minimum, lanes_t inverse) {
    const lanes_t raised = type.has_minimums ? (lanes_t)(value + minimum) : value;
    return lanes_round(raised * inverse, type.least_code, type.greatest_code);
}

K_INLINE parts_t weigh(k_type_t type, const lanes_t *values, lanes_t *importances) {
    lanes_t squares = lanes_of(0), total = squares, sum = squares;
    for (int i = 0; i < type.length; i++)
        squares += (lanes_t)(values[i] * values[i]);
    const lanes_t inverse = quotient(lanes_of((float)type.length), squares);
    for (int i = 0; i < type.length; i++) {
        const lanes_t square = values[i] * values[i];
        importances[i] = (lanes_t)(square * inverse) + type.base_importance;
        total += importances[i];
        sum += (lanes_t)(importances[i] * values[i]);
    }
    return (parts_t){values, importances, total, sum / total};
}

/* Rounds a part with this minimum and the inverse of a step, and fits a better pair to those codes.
 * The cost is the squared error, less a term that is the same for every fit. */
K_INLINE fit_t fit_codes(k_type_t type, const parts_t *parts, lanes_t minimum, lanes_t inverse) {
    const lanes_t *values = parts->values, mean = parts->mean;
    lanes_t codes = lanes_of(0), squares = codes, products = codes;
#pragma GCC unroll 4
    for (int i = 0; i < type.length; i++) {
        const lanes_t code = code_of(type, values[i], minimum, inverse),
                      weighted = code * parts->importances[i];
        codes += weighted;
        squares += (lanes_t)(weighted * code);
        products += (lanes_t)(weighted * values[i]);
    }
    const lanes_t plain_step = quotient(products, squares);
    const fit_t without_minimum = {plain_step, lanes_of(0), -(lanes_t)(plain_step * products)};
    if (!type.has_minimums)
        return without_minimum;
    const lanes_t mean_code = codes / parts->total_importance,
                  covariance = products - (lanes_t)(mean * codes),
                  step = quotient(covariance, squares - (lanes_t)(mean_code * codes)),
                  fitted = (lanes_t)(step * mean_code) - mean,
                  of_mean = (lanes_t)(mean * mean) * parts->total_importance;
    /* A minimum is stored without a sign. */
    const lanes_t zero = lanes_of(0);
    return (fit_t){
        lanes_if_less(fitted, zero, plain_step, step), lanes_if_less(fitted, zero, zero, fitted),
        lanes_if_less(fitted, zero, without_minimum.cost, -(lanes_t)(step * covariance) - of_mean)};
}

/* Stage 1. A trial says how many codes past the least and the greatest code a part's lowest and
 * highest values land. Without minimums, it says how far past the least code the value of greatest
 * magnitude lands. */
K_INLINE fit_t fit_part(k_type_t type, const parts_t *parts) {
    static const float with_minimums[][2] = {{0, 0},    {0, .3F},     {0, -.3F},   {0, .7F},
                                             {0, -.7F}, {0, -1.2F},   {.5F, 0},    {.5F, .5F},
                                             {-.4F, 0}, {-.4F, -.4F}, {.4F, -.4F}, {-.4F, .4F}};
    static const float without_minimums[] = {.2F, -.4F, -1, -1.7F, -2.5F};
    const lanes_t *values = parts->values;
    lanes_t low = lanes_of(0), high = values[0];
    for (int i = 0; i < type.length; i++) {
        low = lanes_if_less(values[i], low, values[i], low);
        high = lanes_if_less(high, values[i], values[i], high);
    }
    const lanes_t width = high - low, peak = lanes_if_less(-low, high, high, low);
    const size_t count = type.has_minimums ? MO_COUNT(with_minimums) : MO_COUNT(without_minimums);
    fit_t best = {lanes_of(0), lanes_of(0), lanes_of(0)};
    for (size_t t = 0; t < count; t++) {
        const float *past = type.has_minimums ? with_minimums[t] : &without_minimums[t];
        const float span = type.has_minimums ? (float)(type.greatest_code + past[0]) + past[1]
                                             : type.least_code - past[0];
        const lanes_t step = (type.has_minimums ? width : peak) / span;
        keep_better(&best, fit_codes(type, parts, -low - (lanes_t)(step * past[0]),
                                     quotient(lanes_of(1), step)));
    }
    return best;
}

K_INLINE lanes_t squared_error(k_type_t type, const parts_t *parts, lanes_t step, lanes_t minimum) {
    const lanes_t *values = parts->values, inverse = quotient(lanes_of(1), step);
    lanes_t sum = lanes_of(0);
#pragma GCC unroll 4
    for (int i = 0; i < type.length; i++) {
        const lanes_t raised = type.has_minimums ? (lanes_t)(values[i] + minimum) : values[i],
                      error = raised - (lanes_t)(code_of(type, values[i], minimum, inverse) * step);
        sum += (lanes_t)((lanes_t)(error * error) * parts->importances[i]);
    }
    return sum;
}

/* Stage 3, whose result counts in multiples of the block's scales. A trial adds to the step's
 * multiple and to the minimum's. A change of step moves the minimum with it, so that the middle
 * code keeps its value. */
K_INLINE fit_t choose_multiples(k_type_t type, const parts_t *parts, fit_t fit, lanes_t scale,
                                lanes_t minimum_scale) {
    static const float with_minimums[][2] = {{0, -.5F}, {0, .5F}, {-1, 0}, {1, 0}};
    static const float without_minimums[] = {0, -1, 1};
    const size_t count = type.has_minimums ? MO_COUNT(with_minimums) : MO_COUNT(without_minimums);
    const lanes_t steps = quotient(fit.step, scale);
    fit_t best = {lanes_of(0), lanes_of(0), lanes_of(0x1p120F)};
    for (size_t t = 0; t < count; t++) {
        const float *more = type.has_minimums ? with_minimums[t] : &without_minimums[t];
        fit_t trial = {lanes_round(steps + more[0], type.least_multiple, type.greatest_multiple),
                       lanes_of(0), lanes_of(0)};
        const lanes_t step = trial.step * scale;
        if (type.has_minimums) {
            const lanes_t moved = (lanes_t)(step - fit.step) * (type.greatest_code / 2);
            trial.minimum = lanes_round(quotient(fit.minimum + moved, minimum_scale) + more[1], 0,
                                        type.greatest_multiple);
        }
        trial.cost = squared_error(type, parts, step, trial.minimum * minimum_scale);
        keep_better(&best, trial);
    }
    return best;
}

/* A number for each part of a batch. */
typedef union {
    lanes_t lanes[MOST_PARTS / LANE_COUNT];
    float parts[MOST_PARTS];
} per_part_t;

/* Stage 2, for the steps or the minimums of one block. It gives the f16, and repeats its value in
 * `scales`. */
K_INLINE uint16_t choose_scale(k_type_t type, float *scales, const float *fitted) {
    const int count = MO_LARGE_BLOCK / type.length;
    float peak = 0, scale = 0;
    for (int k = 0; k < count; k++)
        peak = __builtin_fabsf(fitted[k]) > __builtin_fabsf(peak) ? fitted[k] : peak;
    const uint16_t half = mo_round_k_scale(
        &scale, peak / (type.has_minimums ? type.greatest_multiple : type.least_multiple));
    for (int k = 0; k < count; k++)
        scales[k] = scale;
    return half;
}

/* Loads `count` elements of a batch from `first` on. A last block that has no partner is loaded
 * twice. */
K_INLINE void load_batch(lanes_t *out, const uint8_t *in, ptrdiff_t blocks, ptrdiff_t first,
                         ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANE_COUNT)
        out[i / LANE_COUNT] =
            lanes_load(in + 4 * ((first + i) & (blocks * MO_LARGE_BLOCK - 1)), LARGEST_INPUT);
}

/* The results of the search for a batch. */
typedef struct {
    per_part_t steps, minimums;            /* These end as multiples of the next two. */
    per_part_t scales, minimum_scales;     /* Each part has its block's. */
    uint16_t halves[2], minimum_halves[2]; /* The same for each block, as f16. */
} found_t;

/* `scratch` has room for two batches. */
K_INLINE void search(k_type_t type, found_t *found, lanes_t *scratch, const uint8_t *in,
                     ptrdiff_t blocks) {
    const ptrdiff_t length = type.length, count = MO_LARGE_BLOCK / length,
                    vectors = 2 * count / LANE_COUNT;
    for (ptrdiff_t v = 0; v < vectors; v++) {
        /* The elements pass through the room of their importances. */
        lanes_t *values = scratch + 2 * v * length, *importances = values + length;
        load_batch(importances, in, blocks, v * length * LANE_COUNT, length * LANE_COUNT);
        lanes_transpose(values, importances, type.length);
        const parts_t parts = weigh(type, values, importances);
        const fit_t fit = fit_part(type, &parts);
        found->steps.lanes[v] = fit.step;
        found->minimums.lanes[v] = fit.minimum;
    }
    for (ptrdiff_t b = 0; b < 2; b++) {
        found->halves[b] =
            choose_scale(type, &found->scales.parts[b * count], &found->steps.parts[b * count]);
        if (type.has_minimums)
            found->minimum_halves[b] = choose_scale(type, &found->minimum_scales.parts[b * count],
                                                    &found->minimums.parts[b * count]);
    }
    for (ptrdiff_t v = 0; v < vectors; v++) {
        const parts_t parts = {scratch + 2 * v * length,
                               .importances = scratch + (2 * v + 1) * length};
        const fit_t fit = choose_multiples(
            type, &parts, (fit_t){found->steps.lanes[v], found->minimums.lanes[v], lanes_of(0)},
            found->scales.lanes[v], found->minimum_scales.lanes[v]);
        found->steps.lanes[v] = fit.step;
        found->minimums.lanes[v] = fit.minimum;
    }
}

K_INLINE void encode_k_batch(mo_dtype_t dtype, k_type_t type, uint8_t *out, const uint8_t *in,
                             ptrdiff_t blocks) {
    const ptrdiff_t count = MO_LARGE_BLOCK / type.length;
    lanes_t scratch[2 * K_BATCH / LANE_COUNT];
    found_t found = {.halves = {0}};
    search(type, &found, scratch, in, blocks);
    for (ptrdiff_t b = 0; b < blocks; b++) {
        mo_k_block_t fields = {found.halves[b], .minimum_scale = found.minimum_halves[b]};
        lanes_t *codes = scratch;
        load_batch(codes, in, blocks, b * MO_LARGE_BLOCK, MO_LARGE_BLOCK);
        for (ptrdiff_t k = 0, part = b * count; k < count; k++, part++) {
            const float step = found.steps.parts[part], minimum = found.minimums.parts[part];
            const lanes_t inverse =
                              quotient(lanes_of(1), lanes_of(step * found.scales.parts[part])),
                          raise = lanes_of(minimum * found.minimum_scales.parts[part]);
            fields.steps[k] = (int8_t)step;
            fields.minimums[k] = (uint8_t)minimum;
            for (int v = 0; v < type.length / LANE_COUNT; v++, codes++)
                *codes = code_of(type, *codes, raise, inverse) - type.least_code;
        }
        lanes_store_bytes(fields.codes, scratch, MO_LARGE_BLOCK);
        mo_pack_k_block(dtype, out + (size_t)b * mo_dtype_size(dtype), &fields);
    }
}

K_INLINE void encode_k_blocks(mo_dtype_t dtype, uint8_t *out, const uint8_t *in, ptrdiff_t count) {
    for (; count > 0; count -= 2, in += sizeof(float) * K_BATCH, out += 2 * mo_dtype_size(dtype))
        if (dtype == MO_Q6_K)
            encode_k_batch(dtype, (k_type_t){16, -32, 31, -128, 127, false, 0.25F}, out, in,
                           MO_MIN(count, 2));
        else
            encode_k_batch(dtype, (k_type_t){32, 0, dtype == MO_Q4_K ? 15 : 31, 0, 63, true, 16},
                           out, in, MO_MIN(count, 2));
}

#endif
