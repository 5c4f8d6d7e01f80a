/* The readers. Each checks a whole header, adds what it holds, and does no I/O. */
#ifndef MO_WEIGHTS_READERS_H
#define MO_WEIGHTS_READERS_H

#include "contents.h"

/* Tells the format by content, or names what the file is instead. */
mo_status_t mo_recognize(const mo_source_t *source, mo_weights_format_t *format, bool *is_index);

mo_status_t mo_read_safetensors(const mo_source_t *source);
mo_status_t mo_read_npy(const mo_source_t *source);

/* Where a GGUF file stands among the parts of a model. All fields are 0 if the model is one
 * file. */
typedef struct {
    uint64_t number, count, tensors;
} mo_split_t;

mo_status_t mo_read_gguf(const mo_source_t *source, mo_split_t *split);

/* Gives each tensor's shard, as a text in the store with no leading "./". */
mo_status_t mo_read_index(const mo_source_t *source, mo_table_t *shard_of);

#endif
