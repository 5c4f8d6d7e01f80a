/* The tensors that --type leaves as they are, because changing them would ruin the model. */
#ifndef TOOLS_SPARING_H
#define TOOLS_SPARING_H

#include <memobj/weights.h>

typedef struct member member_t;

typedef struct {
    member_t *members; /* one for each tensor of the input, sorted by module */
    size_t count;
    bool has_architecture;  /* the input says which of llama.cpp's models it is */
    bool has_narrow_layers; /* The input has a matrix of a llama.cpp layer that is not f32. */
} survey_t;

/* The weights must outlast the survey. Returns false if memory runs out. */
bool survey_model(survey_t *survey, const mo_weights_t *weights);
void release_survey(survey_t *survey);

/* Whether a tensor is quantised codes whose scales are another tensor, or is those scales or their
 * zero points. Such tensors mean nothing apart, and --type cannot apply the scales. */
bool belongs_with_scales(const survey_t *survey, const mo_weights_entry_t *entry);

/* Whether llama.cpp aborts if the tensor is narrowed. */
bool llama_needs_in_f32(const survey_t *survey, const mo_weights_entry_t *entry);

/* Whether a type holds real floats. Block types count, and complex types do not. */
bool is_float(mo_dtype_t dtype);

#endif
