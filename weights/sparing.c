#include "sparing.h"

#include "os.h"

#include <stdlib.h>
#include <string.h>

typedef struct mo_survey_member member_t;

/* A tensor's name is its module, up to and with the last dot or slash, and then its leaf. */
struct mo_survey_member {
    const mo_weights_entry_t *entry;
    const char *name;
    size_t length, module_length;
    bool belongs_with_scales;
};

bool mo_holds_floats(mo_dtype_t dtype) {
    return mo_dtype_class(dtype) == MO_CLASS_FLOAT || mo_dtype_class(dtype) == MO_CLASS_BLOCK;
}

static member_t member_named(const char *name, size_t length) {
    member_t member = {NULL, name, length, length, false};
    while (member.module_length > 0 && !strchr("./", name[member.module_length - 1]))
        member.module_length--;
    return member;
}

static int compare_prefixes(const char *a, size_t a_length, const char *b, size_t b_length) {
    return a_length != b_length ? (a_length < b_length ? -1 : 1) : memcmp(a, b, a_length);
}

static int compare_modules(const member_t *a, const member_t *b) {
    return compare_prefixes(a->name, a->module_length, b->name, b->module_length);
}

static int compare_members(const void *first, const void *second) {
    const member_t *a = first, *b = second;
    const int order = compare_modules(a, b);
    return order ? order : compare_prefixes(a->name, a->length, b->name, b->length);
}

static member_t *find_member(const mo_survey_t *survey, const char *name, size_t length) {
    const member_t key = member_named(name, length);
    return bsearch(&key, survey->members, survey->count, sizeof key, compare_members);
}

/* Finds the first of `words` that is in the member's leaf. Returns where it starts there, or
 * NULL. */
static const char *find_word(const member_t *member, const char *const *words) {
    const char *found = NULL;
    for (; *words && !found; words++)
        found = strstr(member->name + member->module_length, *words);
    return found;
}

/* These words name scales, as in weight_scale_inv, GPTQ's scales, and bitsandbytes' SCB and
 * weight.absmax. */
static const char *const scale_words[] = {"scale", "Scale", "SCB", "absmax", NULL};

/* These words name what goes with scales: zero points, code books, and GPTQ's groups. */
static const char *const companion_words[] = {"zero",   "biases", "offset",       "shift",
                                              "quant_", "g_idx",  "weight_shape", NULL};

/* Codes have at most 8 bits, or are weights that are packed into a matrix of wider integers. */
static bool may_be_codes(const mo_weights_entry_t *entry) {
    const int bits = mo_dtype_bits(entry->dtype);
    if (!entry->dtype || entry->dtype == MO_BOOL || !bits)
        return !entry->dtype;
    return bits <= 8 || (!mo_holds_floats(entry->dtype) && bits <= 32 && entry->rank > 1 &&
                         strstr(entry->name, "weight"));
}

/* Finds the tensor that a scale is named after, as weight_scale and weight.absmax are after
 * weight. */
static member_t *find_namesake(const mo_survey_t *survey, const member_t *scale, const char *word) {
    const bool follows_separator = word > scale->name && strchr("_./", word[-1]);
    return follows_separator ? find_member(survey, scale->name, (size_t)(word - 1 - scale->name))
                             : NULL;
}

/* A name alone is not enough, as a norm's weights may be called "scale" too. There must be a
 * tensor for the scales to apply to: their namesake, or codes in the same module. */
static void survey_module(const mo_survey_t *survey, member_t *first, const member_t *end) {
    bool has_scales = false, has_codes = false;
    for (const member_t *member = first; member < end; member++) {
        const char *word = find_word(member, scale_words);
        member_t *namesake = word ? find_namesake(survey, member, word) : NULL;
        if (namesake)
            namesake->belongs_with_scales = true;
        has_scales |= word != NULL;
        has_codes |= namesake || (!word && may_be_codes(member->entry));
    }
    for (member_t *member = first; member < end && has_scales && has_codes; member++)
        member->belongs_with_scales |= may_be_codes(member->entry) ||
                                       find_word(member, scale_words) ||
                                       find_word(member, companion_words);
}

static bool is_in_a_layer(const char *name) {
    return strncmp(name, "blk.", 4) == 0;
}

bool mo_matches_any(const char *name, const char *const *patterns) {
    while (*patterns && !mo_name_matches(name, *patterns))
        patterns++;
    return *patterns != NULL;
}

bool mo_is_embedding(const char *name) {
    return mo_matches_any(name, (const char *const[]){"*embed*", "*_embd.*", "*_emb.*", "wte.*",
                                                      "*.wte.*", "wpe.*", "*.wpe.*",
                                                      "shared.weight", "*.shared.weight",
                                                      "*relative_attention_bias.*", NULL});
}

bool mo_is_output_head(const char *name) {
    return mo_matches_any(
        name, (const char *const[]){"*lm_head.weight", "output.weight", "*embed_out.weight", NULL});
}

uint64_t mo_layer_of(const char *name) {
    enum { MOST_LAYERS = 1 << 20 };
    const uint64_t layer =
        is_in_a_layer(name) ? strtoull(name + strlen("blk."), NULL, 10) : UINT64_MAX;
    return layer < MOST_LAYERS ? layer : UINT64_MAX;
}

static void survey_tensor(mo_survey_t *survey, const mo_weights_entry_t *entry) {
    const mo_dtype_t dtype = entry->dtype;
    const uint64_t layer = mo_layer_of(entry->name);
    survey->has_narrow_layers |= is_in_a_layer(entry->name) && entry->rank > 1 &&
                                 (!dtype || mo_holds_floats(dtype)) && dtype != MO_F32;
    survey->has_output |= mo_is_output_head(entry->name);
    survey->has_experts |= strstr(entry->name, "experts.") != NULL;
    if (layer != UINT64_MAX && layer >= survey->layer_count)
        survey->layer_count = layer + 1;
    if (layer != UINT64_MAX && entry->rank == 3 && strstr(entry->name, "_exps."))
        survey->expert_count = (uint64_t)entry->dims[0];
    if (!survey->model_type && !entry->scaled_name &&
        (dtype == MO_F16 || dtype == MO_BF16 || dtype == MO_F32))
        survey->model_type = dtype;
}

bool mo_survey_model(mo_survey_t *survey, const mo_weights_t *weights) {
    const size_t count = mo_weights_count(weights);
    *survey = (mo_survey_t){calloc(count + 1, sizeof(member_t)), count,
                            .has_architecture =
                                mo_weights_find_metadata(weights, "general.architecture") != NULL};
    member_t *const members = survey->members;
    if (!members)
        return false;
    for (size_t i = 0; i < count; i++) {
        const mo_weights_entry_t *entry = mo_weights_find(weights, mo_weights_name(weights, i));
        members[i] = member_named(entry->name, strlen(entry->name));
        members[i].entry = entry;
        survey_tensor(survey, entry);
    }
    survey->model_type = survey->model_type ? survey->model_type : MO_BF16;
    qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_modules(&members[first], &members[end]) == 0)
            end++;
        survey_module(survey, members + first, members + end);
    }
    return true;
}

void mo_release_survey(mo_survey_t *survey) {
    free(survey->members);
}

bool mo_belongs_with_scales(const mo_survey_t *survey, const mo_weights_entry_t *entry) {
    const member_t *member = find_member(survey, entry->name, strlen(entry->name));
    /* bitsandbytes keeps a description of the codes as bytes, in a module of its own. */
    return (member && member->belongs_with_scales) || strstr(entry->name, ".quant_state.");
}

/* llama.cpp takes narrow types only in the matrices that it multiplies by, and not in vectors or
 * in matrices that it adds or convolves. The patterns name those of the common models. In any other
 * model they are the layers that its converter left in f32 beside narrower ones. */
bool mo_llama_needs_in_f32(const mo_survey_t *survey, const mo_weights_entry_t *entry) {
    static const char *const patterns[] = {
        "position_embd.weight",   "token_types.weight",   "output_norm.*",        "blk.*norm*",
        "blk.*ffn_gate_inp*",     "blk.*conv1d*",         "blk.*.conv.weight",    "blk.*_mix_lerp*",
        "blk.*time_mix_?[0-9].*", "blk.*time_mix_first*", "blk.*time_mix_decay*", NULL};
    const char *name = entry->name;
    if (mo_matches_any(name, patterns))
        return true;
    if (entry->rank < 2)
        return survey->has_architecture || is_in_a_layer(name);
    return is_in_a_layer(name) && (!mo_name_matches(name, "*weight") ||
                                   (survey->has_narrow_layers && entry->dtype == MO_F32));
}
