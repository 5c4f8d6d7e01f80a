/* A model of the GPT-2 family, quantised, prepacked and mapped. */
#ifndef DECODER_MODEL_H
#define DECODER_MODEL_H

#include <memobj/memobj.h>

enum {
    HEAD = 64,  /* The channels of an attention head, in every GPT-2. */
    PANEL = 16, /* A matrix lies in panels of so many columns, row by row. */
    GROUP = 32, /* So many neighbours in a column share a scale. */
    MOST_LAYERS = 48
};

/* A matrix, or the factors of a normalisation, with the bias that is added afterwards. */
typedef struct {
    memory_t *weight, *bias;
} affine_t;

enum { NORM_1, QKV, ATTENTION_OUT, NORM_2, EXPAND, CONTRACT, LAYER_AFFINES };

typedef struct {
    int64_t width, vocabulary;
    int layer_count;
    memory_t *tokens;    /* width x vocabulary. It is the embedding table and the output matrix. */
    memory_t *positions; /* positions x width */
    affine_t layers[MOST_LAYERS][LAYER_AFFINES], last_norm;
} model_t;

/* Maps `packed_path`, after making it from the checkpoint if it cannot be read. */
mo_status_t model_open(model_t *model, const char *checkpoint_path, const char *packed_path);
void model_close(model_t *model);

static inline int64_t dim_of(const memory_t *memory, int dim) {
    return mo_desc_dims(mo_memory_desc(memory))[dim];
}

#endif
