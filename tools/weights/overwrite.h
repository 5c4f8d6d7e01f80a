/* Whether an output may take the place of the file that is there. */
#ifndef TOOLS_OVERWRITE_H
#define TOOLS_OVERWRITE_H

#include <memobj/weights.h>

typedef enum {
    OUTPUT_IS_APART, /* The output is a new file, or an old file that nothing else depends on. */
    OUTPUT_IS_INPUT, /* The output is the input's only file. */
    /* The output is one of several files that make a model. The user has been told. */
    OUTPUT_IS_REFUSED
} output_kind_t;

/* Opens the model whose index, in the same folder, lists this file. NULL if there is none. */
mo_weights_t *open_model_of_shard(const char *path);

output_kind_t judge_output(const char *path, const mo_weights_t *input);

#endif
