/* Attention, a token at a time, over keys and values that grow in a blocked bf16 cache. It prints
 * each step's output. */
#include <memobj/memobj.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADS = 2, WIDTH = 4, STEPS = 20, BLOCK = 16 };

/* Stands for a model's projection: 0 gives the query, 1 the key and 2 the value. */
static float *project(memory_t *token, int step, int which) {
    float *numbers = mo_memory_get_data_handle(token);
    for (int i = 0; i < HEADS * WIDTH; i++)
        numbers[i] = (float)sin(step * 7 + which * 3 + i);
    return numbers;
}

static mo_status_t append(memory_t *cache, const memory_t *token, int64_t at) {
    MO_RETURN_ON_ERROR(mo_memory_set_dims(cache, (int64_t[]){HEADS, at + 1, WIDTH}, 0, NULL));
    return mo_reorder_region(cache, (int64_t[]){0, at, 0}, token, NULL,
                             (int64_t[]){HEADS, 1, WIDTH}, NULL);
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

static mo_status_t run(void) {
    const int64_t no_tokens[] = {HEADS, 0, WIDTH}, one_token[] = {HEADS, 1, WIDTH};
    memory_t *keys = NULL, *values = NULL, *token = NULL, *output = NULL;
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&keys, "bf16:aBc16b", 3, no_tokens, NULL, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&values, "bf16:aBc16b", 3, no_tokens, NULL, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&token, "f32", 3, one_token, NULL, 0));
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&output, "f32", 3, one_token, NULL, 0));
    float *out = mo_memory_get_data_handle(output);
    for (int step = 0; step < STEPS; step++) {
        project(token, step, 1);
        MO_RETURN_ON_ERROR(append(keys, token, step));
        project(token, step, 2);
        MO_RETURN_ON_ERROR(append(values, token, step));
        const float *query = project(token, step, 0);
        for (ptrdiff_t head = 0; head < HEADS; head++)
            attend(out + head * WIDTH, query + head * WIDTH, keys, values, (int)head, step + 1);
        MO_RETURN_ON_ERROR(mo_memory_print(output, stdout, NULL));
    }
    mo_memory_release(keys);
    mo_memory_release(values);
    mo_memory_release(token);
    mo_memory_release(output);
    return MO_OK;
}

int main(void) {
    if (run() == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", mo_last_error());
    return EXIT_FAILURE;
}
