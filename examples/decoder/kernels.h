/* The arithmetic, which is the example's own. An activation is f32, with a row for each token. */
#ifndef DECODER_KERNELS_H
#define DECODER_KERNELS_H

#include "model.h"

static inline float *floats_of(const memory_t *memory) {
    return mo_memory_get_data_handle(memory);
}

/* out = in * matrix + bias, straight from the matrix's codes and scales. The bias may be NULL. */
mo_status_t multiply(memory_t *out, const memory_t *in, affine_t matrix);

void normalize(memory_t *out, const memory_t *in, affine_t norm);
void add(memory_t *sum, const memory_t *more);
void apply_gelu(memory_t *values);

/* One token attends to its sequence's keys and values, which are tokens x heads x HEAD. */
void attend(float *out, const float *query, const memory_t *keys, const memory_t *values);

#endif
