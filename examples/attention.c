/* Attention, a token at a time, over keys and values that grow in a blocked bf16 cache. It prints
 * each step's output. */
#include <memobj/memobj.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADS = 2, WIDTH = 4, STEPS = 20, BLOCK = 16 };

static void must(mo_status_t status) {
    if (status != MO_OK) {
        fprintf(stderr, "%s\n", mo_last_error());
        exit(EXIT_FAILURE);
    }
}

static memory_t *create(mo_dtype_t dtype, int64_t tokens, const char *layout) {
    mo_desc_t *desc = NULL;
    memory_t *memory = NULL;
    must(mo_desc_create(&desc, dtype, 3, (int64_t[]){HEADS, tokens, WIDTH}, layout));
    must(mo_memory_create(&memory, desc, NULL, 0));
    mo_desc_release(desc);
    return memory;
}

/* Stands for a model's projection: 0 gives the query, 1 the key and 2 the value. */
static float *project(memory_t *token, int step, int which) {
    float *numbers = mo_memory_get_data_handle(token);
    for (int i = 0; i < HEADS * WIDTH; i++)
        numbers[i] = (float)sin(step * 7 + which * 3 + i);
    return numbers;
}

static void append(memory_t *cache, const memory_t *token, int64_t at) {
    must(mo_memory_set_dims(cache, (int64_t[]){HEADS, at + 1, WIDTH}, 0, NULL));
    must(mo_reorder_region(cache, (int64_t[]){0, at, 0}, token, NULL, (int64_t[]){HEADS, 1, WIDTH},
                           NULL));
}

/* Growth may move the cache, so its handle and strides are asked for afresh. */
static float element_of(const memory_t *cache, int head, int token, int i) {
    const int64_t *strides = mo_desc_strides(mo_memory_desc(cache));
    const uint16_t *halves = mo_memory_get_data_handle(cache);
    const uint32_t bits =
        (uint32_t)
            halves[head * strides[0] + token / BLOCK * strides[1] + i * strides[2] + token % BLOCK]
        << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void attend(float *out, const float *query, const memory_t *keys, const memory_t *values,
                   int head, int tokens) {
    float total = 0;
    memset(out, 0, WIDTH * sizeof *out);
    for (int token = 0; token < tokens; token++) {
        float score = 0;
        for (int i = 0; i < WIDTH; i++)
            score += query[i] * element_of(keys, head, token, i);
        const float weight = expf(score / sqrtf(WIDTH));
        for (int i = 0; i < WIDTH; i++)
            out[i] += weight * element_of(values, head, token, i);
        total += weight;
    }
    for (int i = 0; i < WIDTH; i++)
        out[i] /= total;
}

int main(void) {
    memory_t *keys = create(MO_BF16, 0, "aBc16b"), *values = create(MO_BF16, 0, "aBc16b");
    memory_t *token = create(MO_F32, 1, NULL), *output = create(MO_F32, 1, NULL);
    float *out = mo_memory_get_data_handle(output);
    for (int step = 0; step < STEPS; step++) {
        project(token, step, 1);
        append(keys, token, step);
        project(token, step, 2);
        append(values, token, step);
        const float *query = project(token, step, 0);
        for (ptrdiff_t head = 0; head < HEADS; head++)
            attend(out + head * WIDTH, query + head * WIDTH, keys, values, (int)head, step + 1);
        must(mo_memory_print(output, stdout, NULL));
    }
    mo_memory_release(keys);
    mo_memory_release(values);
    mo_memory_release(token);
    mo_memory_release(output);
}
