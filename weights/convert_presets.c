/* llama.cpp's mixtures of block types. Each gives most matrices one type, and those that matter
 * most a wider one. */
#include "convert.h"

#include <string.h>

typedef struct mo_preset {
    const char *name;
    uint32_t file_type;
    mo_dtype_t usual;
    bool widens_some_layers;
} preset_t;

static const preset_t presets[] = {{"q4_k_m", 15, MO_Q4_K, true},
                                   {"q5_k_m", 17, MO_Q5_K, true},
                                   {"q6_k", 18, MO_Q6_K, false},
                                   {"q4_0", 2, MO_Q4_0, false},
                                   {"q8_0", 7, MO_Q8_0, false}};

const char *mo_weights_preset_name(size_t index) {
    return index < COUNT(presets) ? presets[index].name : NULL;
}

uint32_t mo_file_type_of(const preset_t *preset) {
    return preset->file_type;
}

mo_status_t mo_find_preset(mo_convert_job_t *job) {
    size_t index = 0;
    TRY(mo_find_choice(&index, job, "preset", job->options.preset, mo_weights_preset_name));
    job->preset = &presets[index];
    return job->format == MO_FORMAT_GGUF
               ? MO_OK
               : INVALID("%spreset has ggml's types, so the output must be a .gguf file; for "
                         "safetensors there is %sscheme",
                         job->dashes, job->dashes);
}

/* The first and the last eighth of the layers get more bits, and every third one between. */
static bool gets_more_bits(const mo_survey_t *survey, const char *name) {
    const uint64_t layer = mo_layer_of(name), eighth = survey->layer_count / 8;
    return layer != UINT64_MAX &&
           (layer < eighth || layer >= 7 * survey->layer_count / 8 || (layer - eighth) % 3 == 2);
}

/* Attention is a small share of a model with 8 experts, and its V matrices are a small share of one
 * with 80 layers. There, more bits cost little. */
static mo_dtype_t choose_type(const preset_t *preset, const mo_survey_t *survey, const char *name) {
    const bool is_attention_v =
                   mo_matches_any(name, (const char *const[]){"*attn_v.weight", "*attn_qkv.weight",
                                                              "*attn_kv_b.weight", NULL}),
               has_eight_experts = survey->expert_count == 8;
    if (mo_is_output_head(name) || (!survey->has_output && mo_is_embedding(name)))
        return preset->usual == MO_Q8_0 ? MO_Q8_0 : MO_Q6_K;
    if (has_eight_experts && (is_attention_v || mo_ends_in(name, "attn_k.weight")))
        return MO_Q8_0;
    if (preset->widens_some_layers && (is_attention_v || strstr(name, "ffn_down")) &&
        gets_more_bits(survey, name))
        return MO_Q6_K;
    if (preset->usual == MO_Q4_K &&
        (is_attention_v ? survey->layer_count == 80
                        : has_eight_experts && mo_ends_in(name, "attn_output.weight")))
        return MO_Q5_K;
    return preset->usual;
}

mo_dtype_t mo_type_by_preset(mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    /* These are small and sensitive, or are not multiplied by. */
    static const char *const left_alone[] = {
        "*_norm.weight",    "*altup*",       "*laurel*", "per_layer_model_proj*",
        "*.position_embd*", "*.patch_embd*", NULL};
    bool has_rows = false;
    for (int d = 0; d < entry->rank - 1; d++)
        has_rows |= entry->dims[d] > 1;
    const bool holds_floats =
        mo_is_scaled_entry(entry) ||
        (mo_holds_floats(entry->dtype) && !mo_belongs_with_scales(&job->survey, entry));
    if (!has_rows || !holds_floats || !mo_ends_in(entry->name, "weight") ||
        mo_llama_needs_in_f32(&job->survey, entry) || mo_matches_any(entry->name, left_alone))
        return (mo_dtype_t)0;
    const int64_t length = entry->dims[entry->rank - 1];
    const mo_dtype_t chosen = choose_type(job->preset, &job->survey, entry->name);
    if (length % mo_dtype_block_elements(chosen) == 0)
        return chosen;
    const mo_dtype_t wider = length % mo_dtype_block_elements(MO_Q8_0) ? MO_F16
                             : chosen == MO_Q4_K                       ? MO_Q5_0
                             : chosen == MO_Q5_K                       ? MO_Q5_1
                                                                       : MO_Q8_0;
    mo_note_first(job, MO_FALLS_BACK,
                  "%.400s falls back to %s, as its rows of %" PRId64 " are not whole blocks of %s",
                  entry->name, mo_dtype_name(wider), length, mo_dtype_name(chosen));
    return wider;
}
