#include "kernels.h"

#include <math.h>

static int64_t count_of(const memory_t *memory) {
    return mo_desc_element_count(mo_memory_desc(memory));
}

/* The columns past the matrix's last are padding. Their codes are zeros, so the inner loop needs no
 * edge case. */
static void multiply_panel(float *out, const float *in, int64_t depth, const int8_t *codes,
                           const float *scales, int64_t columns) {
    for (int64_t group = 0; group < depth / GROUP; group++) {
        float sums[PANEL] = {0};
        for (int64_t k = group * GROUP; k < (group + 1) * GROUP; k++)
            for (int n = 0; n < PANEL; n++)
                sums[n] += in[k] * (float)codes[k * PANEL + n];
        for (int64_t n = 0; n < columns; n++)
            out[n] += sums[n] * scales[n * (depth / GROUP) + group];
    }
}

mo_status_t multiply(memory_t *out, const memory_t *in, affine_t matrix) {
    mo_quant_t quant = {.struct_size = sizeof quant};
    MO_RETURN_ON_ERROR(mo_memory_get_quant(matrix.weight, &quant));
    const int64_t rows = dim_of(in, 0), depth = dim_of(in, 1), width = dim_of(out, 1);
    const int8_t *codes = mo_memory_get_data_handle(matrix.weight);
    const float *scales = floats_of(quant.scales), *bias = floats_of(matrix.bias),
                *x = floats_of(in);
    float *y = floats_of(out);
    for (int64_t i = 0; i < rows * width; i++)
        y[i] = bias ? bias[i % width] : 0;
    for (int64_t first = 0; first < width; first += PANEL)
        for (int64_t row = 0; row < rows; row++)
            multiply_panel(y + row * width + first, x + row * depth, depth, codes + first * depth,
                           scales + first * (depth / GROUP),
                           width - first < PANEL ? width - first : PANEL);
    return mo_memory_check(out, NULL);
}

void normalize(memory_t *out, const memory_t *in, affine_t norm) {
    const int64_t width = dim_of(in, 1);
    const float *weight = floats_of(norm.weight), *bias = floats_of(norm.bias);
    for (int64_t row = 0; row < dim_of(in, 0); row++) {
        const float *x = floats_of(in) + row * width;
        float *y = floats_of(out) + row * width, mean = 0, variance = 0;
        for (int64_t i = 0; i < width; i++)
            mean += x[i] / (float)width;
        for (int64_t i = 0; i < width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / (float)width;
        for (int64_t i = 0; i < width; i++)
            y[i] = (x[i] - mean) / sqrtf(variance + 1e-5F) * weight[i] + bias[i];
    }
}

void add(memory_t *sum, const memory_t *more) {
    float *y = floats_of(sum);
    const float *x = floats_of(more);
    for (int64_t i = 0, count = count_of(sum); i < count; i++)
        y[i] += x[i];
}

void apply_gelu(memory_t *values) {
    float *x = floats_of(values);
    for (int64_t i = 0, count = count_of(values); i < count; i++)
        x[i] *= 0.5F * (1 + tanhf(0.7978845608F * (x[i] + 0.044715F * x[i] * x[i] * x[i])));
}

/* The softmax is taken in one pass: the sums so far are scaled down whenever the peak rises. */
void attend(float *out, const float *query, const memory_t *keys, const memory_t *values) {
    const int64_t length = dim_of(keys, 0), width = dim_of(keys, 1) * HEAD;
    for (int64_t first = 0; first < width; first += HEAD) {
        const float *key = floats_of(keys) + first, *value = floats_of(values) + first;
        float peak = -INFINITY, total = 0, sums[HEAD] = {0};
        for (int64_t token = 0; token < length; token++, key += width, value += width) {
            float score = 0;
            for (int c = 0; c < HEAD; c++)
                score += query[first + c] * key[c] / sqrtf(HEAD);
            const float new_peak = fmaxf(peak, score), kept = expf(peak - new_peak),
                        weight = expf(score - new_peak);
            for (int c = 0; c < HEAD; c++)
                sums[c] = sums[c] * kept + weight * value[c];
            total = total * kept + weight;
            peak = new_peak;
        }
        for (int c = 0; c < HEAD; c++)
            out[first + c] = sums[c] / total;
    }
}
