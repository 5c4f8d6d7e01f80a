/* What a conversion's options do to each object. A preset comes first, then the rules in their
 * order, and then a scheme takes the matrices to which no pattern has given a type. */
#include "convert.h"
#include "lookup.h"

#include <stdlib.h>
#include <string.h>

/* The type and layout that an object has been given so far. */
typedef struct {
    mo_dtype_t dtype; /* 0 for no change */
    const char *layout;
    bool is_named; /* A rule with a pattern gave the type. */
} choice_t;

static const mo_joined_t *joined_of(const mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    return mo_is_scaled_entry(entry) ? mo_table_find(&job->input->joined, entry->name) : NULL;
}

static bool holds_values(const mo_weights_entry_t *entry) {
    return mo_is_scaled_entry(entry) || mo_holds_floats(entry->dtype);
}

/* A rule with no pattern leaves integers alone, since they may be indices, and leaves norms as
 * llama.cpp needs them. */
static bool is_meant(const mo_convert_job_t *job, const mo_convert_rule_t *rule,
                     const mo_weights_entry_t *entry) {
    const bool needs_matrix =
        job->format == MO_FORMAT_GGUF || mo_dtype_class(rule->type) == MO_CLASS_BLOCK;
    if (rule->match)
        return (rule->type || rule->layout) && mo_name_matches(entry->name, rule->match);
    return !rule->type ||
           (holds_values(entry) && (entry->rank > 1 || !needs_matrix || rule->type == MO_F32));
}

/* Whether the rule must skip the tensors that llama.cpp needs in f32. A rule skips none if its
 * pattern is a full name, or if it has a pattern and a layout, which llama.cpp cannot use anyway.
 */
static bool is_for_llama(const mo_convert_job_t *job, const mo_convert_rule_t *rule) {
    return job->format == MO_FORMAT_GGUF && rule->type != MO_F32 &&
           (!rule->match || (strpbrk(rule->match, "*?[") && !rule->layout));
}

/* Whether the rule's type must be left out for this object. */
static bool spares(mo_convert_job_t *job, const mo_convert_rule_t *rule,
                   const mo_weights_entry_t *entry) {
    const char *name = entry->name, *type = mo_dtype_name(entry->dtype);
    if (!rule->type || rule->type == entry->dtype)
        return false;
    if (entry->problem)
        mo_note_first(job, MO_IS_UNREADABLE, "%.400s stays %s with the scales beside it: %s", name,
                      type, entry->problem);
    else if (!mo_is_scaled_entry(entry) && mo_belongs_with_scales(&job->survey, entry))
        mo_note_first(job, MO_SPARED_FOR_SCALES,
                      "%.400s stays %s: quantised codes and the scales beside them are left alone, "
                      "as their convention is unknown",
                      name, type);
    else if (is_for_llama(job, rule) && mo_llama_needs_in_f32(&job->survey, entry))
        mo_note_first(job, MO_SPARED_FOR_LLAMA,
                      "%.400s stays %s for llama.cpp, unless a %smatch names it in full", name,
                      type, job->dashes);
    else
        return false;
    return true;
}

/* A layout and a halo stay, unless the layout is named, the type is a block type, or the old layout
 * was only that of some codes. */
static mo_status_t describe(mo_desc_t **out, const mo_convert_job_t *job,
                            const mo_weights_entry_t *entry, choice_t choice) {
    const mo_dtype_t dtype = choice.dtype ? choice.dtype : entry->dtype;
    if (choice.layout || mo_dtype_class(dtype) == MO_CLASS_BLOCK || mo_is_scaled_entry(entry))
        return mo_desc_create(out, dtype, entry->rank, entry->dims, choice.layout);
    mo_desc_t *old = NULL;
    TRY(mo_describe_stored(&old, mo_table_find(&job->input->tensors, entry->name)));
    const mo_status_t status = mo_desc_create_like(out, old, dtype, NULL, NULL);
    mo_desc_release(old);
    return status;
}

/* A pattern that names only a component of a scaled object cannot change it alone. */
static void spare_components(mo_convert_job_t *job, mo_rule_state_t *rule,
                             const mo_joined_t *joined) {
    for (int role = 0; joined && rule->given.match && rule->given.type && role < MO_ROLES; role++)
        if (joined->members[role] &&
            mo_name_matches(joined->members[role]->entry.name, rule->given.match)) {
            rule->spared++;
            mo_note_first(
                job, MO_SPARED_FOR_SCALES,
                "%.400s stays %s, as it is a part of %.400s; name that to apply the scales",
                joined->members[role]->entry.name,
                mo_dtype_name(joined->members[role]->entry.dtype), joined->entry.name);
        }
}

/* A rule that the object does not suit is passed over. */
static mo_status_t apply_rule(choice_t *choice, mo_convert_job_t *job, mo_rule_state_t *rule,
                              const mo_weights_entry_t *entry) {
    const mo_convert_rule_t *given = &rule->given;
    if (!is_meant(job, given, entry)) {
        spare_components(job, rule, joined_of(job, entry));
        return MO_OK;
    }
    const bool is_spared = spares(job, given, entry), sets_type = given->type && !is_spared;
    /* A checkpoint with some of its matrices unpacked would not load. */
    if (is_spared && entry->problem && (job->is_folder || job->input->is_folder))
        return FAIL(MO_UNSUPPORTED, "the types cannot be changed: %s", entry->problem);
    rule->spared += is_spared;
    if (is_spared && !(given->match && given->layout))
        return MO_OK;
    const choice_t next = {sets_type ? given->type : choice->dtype,
                           given->layout ? given->layout : choice->layout,
                           choice->is_named || (sets_type && given->match)};
    mo_desc_t *desc = NULL;
    const mo_status_t status = describe(&desc, job, entry, next);
    mo_desc_release(desc);
    rule->matched++;
    rule->suited += status == MO_OK;
    if (status == MO_OK)
        *choice = next;
    else if (status != MO_OUT_OF_MEMORY && rule->matched == rule->suited + 1)
        mo_note(job, "%.400s is passed over: %s", entry->name, mo_last_error());
    return status == MO_OUT_OF_MEMORY ? status : MO_OK;
}

static bool only_chooses(const mo_convert_rule_t *rule) {
    return !rule->type && !rule->layout;
}

static bool is_chosen_for_scheme(mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    static const char *const routers[] = {"*.gate.weight", "*router*",
                                          "*.shared_expert_gate.weight", NULL};
    bool has_patterns = false, matches = false;
    if (entry->rank != 2 || !holds_values(entry) ||
        (!mo_is_scaled_entry(entry) && mo_belongs_with_scales(&job->survey, entry)))
        return false;
    for (mo_rule_state_t *rule = job->rules; rule < job->rules + job->options.rule_count; rule++) {
        has_patterns |= only_chooses(&rule->given);
        if (only_chooses(&rule->given) && mo_name_matches(entry->name, rule->given.match)) {
            rule->matched = ++rule->suited;
            matches = true;
        }
    }
    if (has_patterns)
        return matches;
    return mo_ends_in(entry->name, ".weight") && !mo_is_embedding(entry->name) &&
           !mo_is_output_head(entry->name) &&
           !(job->survey.has_experts && mo_matches_any(entry->name, routers));
}

static mo_status_t plan_task(mo_convert_job_t *job, mo_object_task_t *task) {
    const mo_weights_entry_t *entry = task->entry;
    const bool is_scaled = mo_is_scaled_entry(entry);
    if (job->scheme && entry->problem)
        return FAIL(MO_UNSUPPORTED, "%s", entry->problem);
    if (!entry->dtype) {
        mo_note_first(job, MO_LACKS_TYPE, "%.400s stays as it is, in a type that we lack (%.100s)",
                      entry->name, entry->type);
        return MO_OK;
    }
    choice_t choice = {job->preset ? mo_type_by_preset(job, entry) : (mo_dtype_t)0, NULL, false};
    for (size_t i = 0; i < job->options.rule_count; i++)
        TRY(apply_rule(&choice, job, &job->rules[i], entry));
    const mo_dtype_t codes = job->scheme && is_chosen_for_scheme(job, entry) && !choice.is_named
                                 ? mo_type_by_scheme(job, entry)
                                 : (mo_dtype_t)0;
    if (codes) {
        choice.dtype = codes;
    } else if (is_scaled && job->scheme && !choice.dtype) {
        choice.dtype = job->survey.model_type;
        mo_note_first(job, MO_LEAVES_SCHEME,
                      "%.400s is widened to %s, as a model has only one scheme", entry->name,
                      mo_dtype_name(choice.dtype));
    } else if (choice.dtype == entry->dtype && (is_scaled ? !job->scheme : job->preset != NULL)) {
        choice.dtype = (mo_dtype_t)0;
    }
    if (!choice.dtype && !choice.layout)
        return MO_OK;
    task->action = codes ? MO_QUANTISE : is_scaled && !choice.dtype ? MO_REPACK : MO_CONVERT;
    task->has_layout = choice.layout != NULL;
    TRY(mo_blame(entry->name, describe(&task->desc, job, entry, choice)));
    job->changes_types |= mo_desc_dtype(task->desc) != entry->dtype;
    if (task->has_layout && mo_desc_block_count(task->desc) && job->format == MO_FORMAT_NPY)
        return FAIL(MO_UNSUPPORTED,
                    "a .npy file holds no blocked layout; write .safetensors or .gguf");
    return MO_OK;
}

static bool is_kept(const mo_convert_job_t *job, const char *name, bool *used_patterns) {
    bool matches = job->options.only_count == 0;
    for (size_t i = 0; i < job->options.only_count; i++)
        if (mo_name_matches(name, job->options.only[i]))
            matches = used_patterns[i] = true;
    return matches;
}

/* A scaled object is kept whole under its own name. Otherwise its components are judged one by
 * one. */
static mo_status_t list_tasks(mo_convert_job_t *job) {
    bool *used = mo_store_take(&job->store, job->options.only_count + 1, sizeof *used),
         keeps_any = false;
    if (!used || !(job->tasks = calloc(job->input->tensors.count + 1, sizeof *job->tasks)))
        return NO_MEMORY();
    memset(used, 0, job->options.only_count);
    for (size_t i = 0; i < mo_weights_object_count(job->input); i++) {
        const mo_weights_entry_t *object = mo_weights_object(job->input, i);
        const mo_joined_t *split = is_kept(job, object->name, used) ? NULL : joined_of(job, object);
        for (int role = 0; role < (split ? MO_ROLES : 1); role++) {
            if (split && !split->members[role])
                continue;
            const mo_weights_entry_t *entry = split ? &split->members[role]->entry : object;
            const bool keeps = is_kept(job, entry->name, used);
            job->tasks[job->task_count++] =
                (mo_object_task_t){entry, .action = keeps ? MO_COPY : MO_OMIT};
            keeps_any |= keeps;
        }
    }
    if (job->options.only_count && !keeps_any)
        return INVALID("no tensor matches %sonly", job->dashes);
    for (size_t i = 0; i < job->options.only_count; i++)
        if (!used[i])
            mo_note(job, "no tensor matches %sonly %.200s", job->dashes, job->options.only[i]);
    return MO_OK;
}

/* A rule that did nothing is a mistake. */
static mo_status_t check_rules(const mo_convert_job_t *job) {
    for (const mo_rule_state_t *rule = job->rules; rule < job->rules + job->options.rule_count;
         rule++) {
        const mo_convert_rule_t *given = &rule->given;
        const char *change = given->layout ? given->layout : mo_dtype_name(given->type);
        if (!given->match && rule->matched + rule->spared == 0)
            return INVALID("no tensor suits %.100s; without a pattern, %stype leaves integers and "
                           "some vectors, and %smatch '*' takes them all",
                           change, job->dashes, job->dashes);
        if (rule->suited + rule->spared == 0)
            return INVALID("no %s %s %.200s", only_chooses(given) ? "matrix" : "tensor",
                           rule->matched ? "suits" : "matches",
                           rule->matched ? change : given->match);
        if (rule->matched > rule->suited + 1)
            mo_note(job, "%zu more were passed over likewise", rule->matched - rule->suited - 1);
    }
    return MO_OK;
}

/* Whether the tensor scales a module's activations. It is dropped with the old config. */
static bool scales_an_input(const mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    static const char *const endings[] = {"*.input_scale", "*.input_zero_point",
                                          "*.input_global_scale", NULL};
    return job->input->joined.count && !entry->scaled_name && mo_matches_any(entry->name, endings);
}

/* Decides whether the input's quantization_config still holds. */
static mo_status_t settle_config(mo_convert_job_t *job) {
    size_t kept = 0, changed = 0, quantised = 0;
    for (const mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++) {
        const mo_joined_t *joined = joined_of(job, task->entry);
        quantised += task->action == MO_QUANTISE;
        kept += task->action == MO_COPY && (task->entry->problem || (joined && joined->convention));
        changed += task->action != MO_COPY && joined && joined->convention;
    }
    if (job->scheme && !quantised)
        return INVALID(
            "no tensor suits %s; it takes matrices named *.weight, unless %smatch names others",
            job->options.scheme, job->dashes);
    job->quant_config = job->input->config.text;
    job->changes_quant_config = job->scheme || (changed && !kept);
    if (changed && kept && job->quant_config)
        mo_note(job,
                "%zu matrices are no longer quantised as " MO_CONFIG_KEY
                " says, and %zu still are, so only memobj can load the model",
                changed, kept);
    if (!job->changes_quant_config)
        return MO_OK;
    job->quant_config = NULL;
    return job->scheme ? mo_describe_scheme(job) : MO_OK;
}

static mo_status_t plan_input_scales(mo_convert_job_t *job) {
    const char *first = NULL;
    for (mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++)
        if (job->changes_quant_config && task->action == MO_COPY &&
            scales_an_input(job, task->entry)) {
            task->action = MO_OMIT;
            first = first ? first : task->entry->name;
        }
    return first
               ? mo_note_or_refuse(
                     job,
                     INVALID(
                         "%.400s is left out, like all that quantised the inputs of the old scheme",
                         first))
               : MO_OK;
}

mo_status_t mo_plan_tasks(mo_convert_job_t *job) {
    const mo_quant_config_t *config = &job->input->config;
    const bool changes = job->options.rule_count || job->scheme || job->preset;
    TRY(list_tasks(job));
    for (size_t i = 0; i < job->options.rule_count && config->problem && job->input->is_folder; i++)
        if (job->rules[i].given.type && !job->rules[i].given.match)
            return FAIL(MO_UNSUPPORTED, "%.400s: %s", config->origin, config->problem);
    if (job->scheme && config->problem)
        return FAIL(MO_UNSUPPORTED, "%.400s: %s", config->origin, config->problem);
    for (mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count && changes;
         task++) {
        const bool is_component = task->entry->scaled_name && !task->entry->problem;
        if (task->action != MO_OMIT && !is_component && !scales_an_input(job, task->entry))
            TRY(plan_task(job, task));
        mo_review_task(job, task);
    }
    mo_note_the_rest(job);
    TRY(check_rules(job));
    TRY(settle_config(job));
    return plan_input_scales(job);
}
