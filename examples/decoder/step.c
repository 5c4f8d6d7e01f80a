#include "step.h"

#include "kernels.h"

/* The activations, as items of the arena. UPDATE holds what goes into a product or comes out of
 * one. */
enum { STATE, UPDATE, PROJECTED, SEEN_KEYS, SEEN_VALUES, HIDDEN, LOGITS, ACTIVATIONS };

/* When they are alive. Those of different phases share bytes. */
enum { ATTENDING, EXPANDING, PREDICTING, PHASES };

mo_status_t plan_activations(decoder_t *decoder, int64_t count, int64_t length) {
    const uint64_t token = (uint64_t)decoder->model.width * sizeof(float),
                   all = (uint64_t)count * token;
    const mo_arena_item_t items[ACTIVATIONS] = {
        [STATE] = {ATTENDING, PHASES, .size = all},
        [UPDATE] = {ATTENDING, PHASES, .size = all},
        [PROJECTED] = {ATTENDING, EXPANDING, .size = 3 * all},
        [SEEN_KEYS] = {ATTENDING, EXPANDING, .size = (uint64_t)length * token},
        [SEEN_VALUES] = {ATTENDING, EXPANDING, .size = (uint64_t)length * token},
        [HIDDEN] = {EXPANDING, PREDICTING, .size = 4 * all},
        [LOGITS] = {PREDICTING, PHASES,
                    .size = (uint64_t)(count * decoder->model.vocabulary) * sizeof(float)}};
    mo_arena_plan_t *plan = NULL;
    MO_RETURN_ON_ERROR(mo_arena_plan_create(&plan, items, ACTIVATIONS, NULL));
    const mo_status_t status = mo_arena_create(&decoder->arena, plan, NULL);
    mo_arena_plan_release(plan);
    return status;
}

typedef struct {
    decoder_t *decoder;
    const sequence_t *sequences;
    int64_t count;
    memory_t *slots; /* where each new token's key and value go */
    memory_t *state, *update;
} step_t;

static mo_status_t acquire(memory_t **out, const step_t *step, size_t item, int rank,
                           const int64_t *dims) {
    mo_desc_t *desc = NULL;
    MO_RETURN_ON_ERROR(mo_desc_create(&desc, MO_F32, rank, dims, NULL));
    const mo_status_t status = mo_arena_acquire(out, step->decoder->arena, item, desc, 0);
    mo_desc_release(desc);
    return status;
}

static mo_status_t wrap_indices(memory_t **out, const int32_t *indices, int64_t count) {
    const mo_buffer_t buffer = {(void *)indices, .capacity = (size_t)count * sizeof *indices};
    return mo_memory_wrap_from_text(out, "s32", 1, &count, NULL, &buffer, MO_READ_ONLY);
}

/* A token is a column of the packed table, so it is gathered into a transposed view. */
static mo_status_t embed(const step_t *step, const int32_t *tokens, const int32_t *positions) {
    const model_t *model = &step->decoder->model;
    memory_t *columns = NULL, *by_token = NULL, *by_position = NULL;
    MO_RETURN_ON_ERROR(wrap_indices(&by_token, tokens, step->count));
    MO_RETURN_ON_ERROR(wrap_indices(&by_position, positions, step->count));
    MO_RETURN_ON_ERROR(mo_memory_permute(&columns, step->state, (int[]){1, 0}));
    MO_RETURN_ON_ERROR(mo_gather(columns, model->tokens, 1, by_token, 0, NULL));
    MO_RETURN_ON_ERROR(mo_gather(step->update, model->positions, 0, by_position, 0, NULL));
    add(step->state, step->update);
    mo_memory_release(columns);
    mo_memory_release(by_token);
    mo_memory_release(by_position);
    return MO_OK;
}

/* Each row of `projected` is a query, a key and a value. The last two are quantised into their
 * slots. */
static mo_status_t remember(const step_t *step, memory_t *const pools[2],
                            const memory_t *projected) {
    const int64_t heads = dim_of(pools[KEYS], 1);
    memory_t *by_head = NULL, *part = NULL;
    MO_RETURN_ON_ERROR(
        mo_memory_reshape(&by_head, projected, 3, (int64_t[]){step->count, 3 * heads, HEAD}));
    for (int which = KEYS; which <= VALUES; which++) {
        MO_RETURN_ON_ERROR(mo_memory_slice(&part, by_head, (int64_t[]){0, (1 + which) * heads, 0},
                                           (int64_t[]){step->count, heads, HEAD}));
        MO_RETURN_ON_ERROR(
            mo_index_plan_run(step->decoder->cache.store, pools[which], part, step->slots, NULL));
        mo_memory_release(part);
    }
    mo_memory_release(by_head);
    return MO_OK;
}

static mo_status_t attend_for(const step_t *step, int64_t row, memory_t *const pools[2],
                              const memory_t *projected) {
    const sequence_t *sequence = &step->sequences[row];
    const int64_t width = step->decoder->model.width,
                  dims[] = {sequence->length, width / HEAD, HEAD};
    memory_t *seen[2], *slots = NULL;
    MO_RETURN_ON_ERROR(wrap_indices(&slots, sequence->slots, sequence->length));
    for (size_t which = KEYS; which <= VALUES; which++) {
        MO_RETURN_ON_ERROR(acquire(&seen[which], step, SEEN_KEYS + which, 3, dims));
        MO_RETURN_ON_ERROR(
            mo_index_plan_run(step->decoder->cache.load, seen[which], pools[which], slots, NULL));
    }
    attend(floats_of(step->update) + row * width, floats_of(projected) + row * 3 * width,
           seen[KEYS], seen[VALUES]);
    mo_memory_release(seen[KEYS]);
    mo_memory_release(seen[VALUES]);
    mo_memory_release(slots);
    return MO_OK;
}

static mo_status_t run_attention(const step_t *step, int layer) {
    const affine_t *affines = step->decoder->model.layers[layer];
    memory_t *const *pools = step->decoder->cache.pools[layer], *projected = NULL;
    const int64_t width = step->decoder->model.width;
    MO_RETURN_ON_ERROR(
        acquire(&projected, step, PROJECTED, 2, (int64_t[]){step->count, 3 * width}));
    normalize(step->update, step->state, affines[NORM_1]);
    MO_RETURN_ON_ERROR(multiply(projected, step->update, affines[QKV]));
    MO_RETURN_ON_ERROR(remember(step, pools, projected));
    for (int64_t row = 0; row < step->count; row++)
        MO_RETURN_ON_ERROR(attend_for(step, row, pools, projected));
    /* The queries are used up, so their item can take the last product. */
    mo_memory_release(projected);
    MO_RETURN_ON_ERROR(acquire(&projected, step, PROJECTED, 2, (int64_t[]){step->count, width}));
    MO_RETURN_ON_ERROR(multiply(projected, step->update, affines[ATTENTION_OUT]));
    add(step->state, projected);
    mo_memory_release(projected);
    return MO_OK;
}

static mo_status_t run_perceptron(const step_t *step, int layer) {
    const affine_t *affines = step->decoder->model.layers[layer];
    memory_t *hidden = NULL;
    MO_RETURN_ON_ERROR(acquire(&hidden, step, HIDDEN, 2,
                               (int64_t[]){step->count, 4 * step->decoder->model.width}));
    normalize(step->update, step->state, affines[NORM_2]);
    MO_RETURN_ON_ERROR(multiply(hidden, step->update, affines[EXPAND]));
    apply_gelu(hidden);
    MO_RETURN_ON_ERROR(multiply(step->update, hidden, affines[CONTRACT]));
    add(step->state, step->update);
    mo_memory_release(hidden);
    return MO_OK;
}

mo_status_t run_step(memory_t **logits, decoder_t *decoder, sequence_t *sequences,
                     const int32_t *tokens, int64_t count) {
    const model_t *model = &decoder->model;
    step_t step = {decoder, sequences, .count = count};
    int32_t positions[MOST_SEQUENCES], slots[MOST_SEQUENCES];
    for (int64_t i = 0; i < count; i++) {
        positions[i] = (int32_t)sequences[i].length;
        MO_RETURN_ON_ERROR(cache_extend(&decoder->cache, &sequences[i]));
        slots[i] = sequences[i].slots[positions[i]];
    }
    MO_RETURN_ON_ERROR(wrap_indices(&step.slots, slots, count));
    MO_RETURN_ON_ERROR(acquire(&step.state, &step, STATE, 2, (int64_t[]){count, model->width}));
    MO_RETURN_ON_ERROR(acquire(&step.update, &step, UPDATE, 2, (int64_t[]){count, model->width}));
    MO_RETURN_ON_ERROR(embed(&step, tokens, positions));
    for (int layer = 0; layer < model->layer_count; layer++) {
        MO_RETURN_ON_ERROR(run_attention(&step, layer));
        MO_RETURN_ON_ERROR(run_perceptron(&step, layer));
    }
    MO_RETURN_ON_ERROR(acquire(logits, &step, LOGITS, 2, (int64_t[]){count, model->vocabulary}));
    normalize(step.update, step.state, model->last_norm);
    MO_RETURN_ON_ERROR(multiply(*logits, step.update, (affine_t){model->tokens, NULL}));
    mo_memory_release(step.state);
    mo_memory_release(step.update);
    mo_memory_release(step.slots);
    return MO_OK;
}
