/* One step of the model: a token of each sequence goes in, and the logits of the next come out. */
#ifndef DECODER_STEP_H
#define DECODER_STEP_H

#include "cache.h"

enum { MOST_SEQUENCES = 16 };

typedef struct {
    model_t model;
    cache_t cache;
    mo_arena_t *arena; /* All activations lie in this one buffer. */
} decoder_t;

/* Makes the arena, for so many sequences of at most `length` tokens. */
mo_status_t plan_activations(decoder_t *decoder, int64_t count, int64_t length);

/* Appends `tokens[i]` to `sequences[i]`. Release `*logits` before the next step. */
mo_status_t run_step(memory_t **logits, decoder_t *decoder, sequence_t *sequences,
                     const int32_t *tokens, int64_t count);

#endif
