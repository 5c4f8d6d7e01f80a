/* The tensors that a conversion leaves as they are, because changing them would ruin the model.
 * They are known only by their names. */
#ifndef MO_WEIGHTS_SPARING_H
#define MO_WEIGHTS_SPARING_H

#include <memobj/weights.h>

typedef struct {
    struct mo_survey_member *members; /* one for each tensor of the input, sorted by module */
    size_t count;
    bool has_architecture;  /* the input says which of llama.cpp's models it is */
    bool has_narrow_layers; /* The input has a matrix of a llama.cpp layer that is not f32. */
    bool has_output; /* The output head is a tensor of its own, and not the embedding again. */
    bool has_experts;
    uint64_t layer_count, expert_count; /* of a llama.cpp model, or 0 */
    mo_dtype_t model_type; /* that of the first tensor of f16, bf16 or f32, or else bf16 */
} mo_survey_t;

/* The weights must outlast the survey. Returns false if memory runs out. */
bool mo_survey_model(mo_survey_t *survey, const mo_weights_t *weights);
void mo_release_survey(mo_survey_t *survey);

/* Whether a tensor is quantised codes whose scales are another tensor, or is those scales or their
 * zero points. This is for conventions that we do not read, whose scales we cannot apply. */
bool mo_belongs_with_scales(const mo_survey_t *survey, const mo_weights_entry_t *entry);

/* Whether llama.cpp aborts if the tensor is narrowed. */
bool mo_llama_needs_in_f32(const mo_survey_t *survey, const mo_weights_entry_t *entry);

/* The embedding of tokens or of positions, and the output head, suffer most from few bits. */
bool mo_is_embedding(const char *name);
bool mo_is_output_head(const char *name);

/* The number of a llama.cpp layer that the tensor is in, or UINT64_MAX. */
uint64_t mo_layer_of(const char *name);

/* `patterns` ends in NULL. */
bool mo_matches_any(const char *name, const char *const *patterns);

/* Whether a type holds real floats. Block types count, and complex types do not. */
bool mo_holds_floats(mo_dtype_t dtype);

#endif
