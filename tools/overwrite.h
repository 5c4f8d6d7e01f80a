/* Whether an output may take the place of the file that is there. */
#ifndef TOOLS_OVERWRITE_H
#define TOOLS_OVERWRITE_H

#include <memobj/weights.h>

typedef enum {
    OUTPUT_IS_APART,  /* it is a new file, or an old one that nothing else depends on */
    OUTPUT_IS_INPUT,  /* it is the input's only file */
    OUTPUT_IS_REFUSED /* it is one file of several that make a model; the user has been told */
} output_kind_t;

/* Opens the model whose index, in the same folder, lists this file. NULL if there is none. */
mo_weights_t *open_model_of_shard(const char *path);

output_kind_t judge_output(const char *path, const mo_weights_t *input);

#endif
