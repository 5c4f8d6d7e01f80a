/* The table of conventions, and finding the tensors that follow one by their names and types. */
#include "conventions.h"

#include "lookup.h"
#include "objects.h"

#include <string.h>

#define CT "compressed-tensors"

/* Of the rows that a matrix has all the tensors for, the first one counts. */
/* clang-format off */
const mo_convention_t mo_conventions[] = {
    /* name, methods, ending, {codes, scales, zero points, tensor scale, shape, group index} */
    [MO_CT_NVFP4] =
    {CT " NVFP4", " " CT " ", "weight",
     {"weight_packed", "weight_scale", NULL, "weight_global_scale", NULL, "weight_g_idx"},
     MO_IN_BYTES, .columns = 16, .tensor_scale_divides = true},
    [MO_CT_MXFP4] =
    {CT " MXFP4", " " CT " ", "weight",
     {"weight_packed", "weight_scale", NULL, NULL, NULL, "weight_g_idx"},
     MO_IN_BYTES, .columns = 32},
    [MO_CT_PACKED] =
    {CT " packed", " " CT " ", "weight",
     {"weight_packed", "weight_scale", "weight_zero_point", NULL, "weight_shape", "weight_g_idx"},
     .packing = MO_WORDS_OF_ROWS},
    [MO_CT_PLAIN] =
    {CT, " " CT " fp8 fbgemm_fp8 modelopt ", "weight",
     {"weight", "weight_scale", "weight_zero_point", NULL, NULL, "weight_g_idx"},
     .packing = MO_NOT_PACKED},
    /* Despite its name, this scale multiplies. */
    {"DeepSeek fp8", " fp8 ", "weight", {"weight", "weight_scale_inv"}, .packing = MO_NOT_PACKED},
    {"NVIDIA NVFP4", " modelopt ", "weight", {"weight", "weight_scale", NULL, "weight_scale_2"},
     MO_IN_BYTES, .columns = 16},
    {"gpt-oss MXFP4", " mxfp4 ", "", {"_blocks", "_scales"}, MO_IN_BLOCKS, .columns = 32},
    {"gpt-oss MXFP4", " mxfp4 ", "", {".blocks", ".scales"}, MO_IN_BLOCKS, .columns = 32},
    {"GPTQ", " gptq ", "weight", {"qweight", "scales", "qzeros", NULL, NULL, "g_idx"},
     .packing = MO_WORDS_OF_GPTQ},
    {"AWQ", " awq ", "weight", {"qweight", "scales", "qzeros"}, .packing = MO_WORDS_OF_AWQ}};
/* clang-format on */

/* A tensor with one of these endings changes the values in a way that no convention here has. */
static const char *const complications[] = {"pre_quant_scale", "weight_offset", "weight_zero",
                                            "weight_min"};

static bool may_be_codes(const mo_convention_t *convention, const mo_stored_t *tensor) {
    const mo_weights_entry_t *entry = &tensor->entry;
    const mo_dtype_t dtype = entry->dtype;
    const bool has_type =
        convention->packing == MO_NOT_PACKED
            ? dtype == MO_S8 || (mo_dtype_bits(dtype) == 8 &&
                                 mo_dtype_class(dtype) == MO_CLASS_FLOAT && dtype != MO_E8M0)
            : dtype == (convention->packing == MO_IN_BYTES || convention->packing == MO_IN_BLOCKS
                            ? MO_U8
                            : MO_S32);
    return has_type && entry->rank >= 2 && !tensor->joined &&
           mo_ends_in(entry->name, convention->member_endings[MO_CODES]);
}

/* Most models have only wide floats, and are passed over quickly. */
static bool is_candidate(const mo_stored_t *tensor) {
    if (tensor->entry.dtype != MO_S32 && mo_dtype_bits(tensor->entry.dtype) != 8)
        return false;
    for (size_t row = 0; row < COUNT(mo_conventions); row++)
        if (may_be_codes(&mo_conventions[row], tensor))
            return true;
    return false;
}

bool mo_may_have_conventions(const mo_weights_t *weights) {
    for (size_t i = 0; i < weights->tensors.count; i++)
        if (is_candidate(weights->tensors.items[i].item))
            return true;
    return false;
}

/* One way to read some codes. */
typedef struct {
    mo_joined_t joined;
    const char *missing;      /* The name of a member that is needed and absent, or NULL. */
    const char *complication; /* The name of a tensor that we cannot apply, or NULL. */
    bool suits_method;
} match_t;

static mo_status_t try_convention(match_t *match, const mo_weights_t *weights, mo_store_t *names,
                                  mo_stored_t *codes, const mo_convention_t *convention) {
    const char *name = codes->entry.name, *method = weights->config.method;
    const int stem = (int)(strlen(name) - strlen(convention->member_endings[MO_CODES]));
    *match = (match_t){.joined = {codes->entry, convention, .members = {codes}}};
    match->joined.entry.convention = convention->name;
    match->joined.entry.name = mo_store_format(names, "%.*s%s", stem, name, convention->ending);
    const char *spaced = mo_store_format(names, " %s ", method ? method : "");
    if (!match->joined.entry.name || !spaced)
        return NO_MEMORY();
    match->suits_method = !method || strstr(convention->methods, spaced);
    for (size_t role = MO_SCALES; role < MO_ROLES + COUNT(complications); role++) {
        const char *ending =
            role < MO_ROLES ? convention->member_endings[role] : complications[role - MO_ROLES];
        const char *own = ending ? mo_store_format(names, "%.*s%s", stem, name, ending) : NULL;
        if (ending && !own)
            return NO_MEMORY();
        mo_stored_t *member = mo_table_find(&weights->tensors, own);
        if (role >= MO_ROLES)
            match->complication = member ? own : match->complication;
        else if (member && !member->joined)
            match->joined.members[role] = member;
        else if (own && !match->missing && role != MO_GROUP_INDEX &&
                 (role != MO_ZERO_POINTS || mo_is_transposed(convention)))
            match->missing = own;
    }
    return MO_OK;
}

static mo_status_t judge(match_t *match, const mo_weights_t *weights, int64_t *dims,
                         int64_t *group) {
    const mo_quant_config_t *config = &weights->config;
    const mo_joined_t *joined = &match->joined;
    const char *name = joined->entry.name, *codes = joined->members[MO_CODES]->entry.name;
    const bool has_own_name = strcmp(name, codes) != 0;
    if (config->problem)
        return FAIL(MO_UNSUPPORTED, "%.400s: %s", config->origin, config->problem);
    if (match->missing)
        return FAIL(has_own_name ? MO_INVALID_ARGUMENT : MO_UNSUPPORTED,
                    "there is no \"%.300s\" beside its codes", match->missing);
    if (!match->suits_method)
        return INVALID("its tensors are those of %s, but the quant_method in %.400s is \"%s\"",
                       joined->convention->name, config->origin, config->method);
    if (mo_is_transposed(joined->convention) && !config->method)
        return FAIL(MO_UNSUPPORTED, "it is GPTQ or AWQ, whose formats only a quantization_config "
                                    "tells apart; put the model's " MO_CONFIG_NAME " beside it");
    if (match->complication)
        return FAIL(MO_UNSUPPORTED, "its values also depend on \"%.300s\", which is not read",
                    match->complication);
    if (has_own_name &&
        (mo_table_find(&weights->tensors, name) || mo_table_find(&weights->joined, name)))
        return INVALID("\"%.300s\" stands for it, but another tensor has its name", codes);
    for (int role = 0; role < MO_ROLES; role++) {
        const mo_stored_t *member = joined->members[role];
        if (member && (!member->entry.dtype || !mo_lies_row_major(member)))
            return FAIL(MO_UNSUPPORTED, "\"%.300s\" is not a plain array of a type that we have",
                        member->entry.name);
    }
    return mo_fit_shapes(&match->joined, config, dims, group);
}

static int merit_of(const match_t *match) {
    return 2 * !match->missing + match->suits_method;
}

static mo_status_t join_matrix(mo_weights_t *weights, mo_store_t *names, mo_stored_t *codes) {
    match_t best = {0}, match;
    for (const mo_convention_t *row = mo_conventions; row < mo_conventions + COUNT(mo_conventions);
         row++) {
        if (!may_be_codes(row, codes))
            continue;
        TRY(try_convention(&match, weights, names, codes, row));
        /* Scales of e4m3 mean NVFP4, even if its tensor scale is missing. */
        const mo_stored_t *scales = match.joined.members[MO_SCALES];
        if (row == &mo_conventions[MO_CT_MXFP4] && scales && scales->entry.dtype == MO_F8_E4M3)
            continue;
        if (!best.joined.convention || merit_of(&match) > merit_of(&best))
            best = match;
    }
    /* Without scales or a config, there is no sign that the tensor is quantised at all. */
    if (!best.joined.convention ||
        (best.missing && !best.joined.members[MO_SCALES] && !weights->config.origin))
        return MO_OK;
    int64_t dims[MO_MAX_RANK], group[MO_MAX_RANK];
    best.joined.entry.group = group;
    const mo_status_t problem = judge(&best, weights, dims, group);
    return mo_add_joined(weights, &best.joined,
                         mo_blame(codes->entry.path, mo_blame(best.joined.entry.name, problem)));
}

mo_status_t mo_apply_conventions(mo_weights_t *weights) {
    mo_store_t names = {0};
    mo_status_t status = MO_OK;
    for (size_t i = 0; i < weights->tensors.count && status == MO_OK; i++)
        if (is_candidate(weights->tensors.items[i].item)) {
            status = join_matrix(weights, &names, weights->tensors.items[i].item);
            mo_store_clear(&names);
        }
    mo_store_free(&names);
    return status;
}
