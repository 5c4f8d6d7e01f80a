#include "changes.h"

#include "common/commands.h"
#include "common/system.h"

#include <stdlib.h>
#include <string.h>

bool take_change(int option, const char *value, void *context) {
    changes_t *changes = context;
    if (option == 'm' && changes->count == MOST_RULES)
        return !complain(EXIT_USAGE, "there are more than %d patterns", MOST_RULES);
    changes->count += option == 'm' || changes->count == 0;
    rule_t *rule = &changes->rules[changes->count - 1];
    if (option != 't') {
        *(option == 'm' ? &rule->pattern : &rule->layout) = value;
        return true;
    }
    if (strchr(value, ':'))
        return !complain(EXIT_USAGE, "--type: give the type alone");
    /* Unlike mo_dtype_from_name, the parser lists the types when it refuses a name. */
    mo_desc_t *empty = NULL;
    if (mo_desc_parse_with_dims(&empty, value, 1, (int64_t[]){0}) != MO_OK)
        return !complain(EXIT_USAGE, "--type: %s", mo_last_error());
    rule->dtype = mo_desc_dtype(empty);
    mo_desc_release(empty);
    return true;
}

/* Whether a rule should leave what llama.cpp needs in f32. It need not if it sets a layout of ours,
 * which llama.cpp cannot use anyway, or if its pattern names a tensor in full. */
static bool is_for_llama(const changes_t *changes, const rule_t *rule) {
    return changes->writes_gguf && rule->dtype != MO_F32 &&
           (!rule->pattern || (strpbrk(rule->pattern, "*?[") && !rule->layout));
}

/* Whether the rule's type must be left out for this tensor. The first of each kind gets a note. */
static bool spares(changes_t *changes, const rule_t *rule, const mo_weights_entry_t *entry) {
    const char *name = entry->name, *type = mo_dtype_name(entry->dtype);
    if (!rule->dtype || rule->dtype == entry->dtype)
        return false;
    if (belongs_with_scales(&changes->survey, entry)) {
        if (changes->spared_for_scales++ == 0)
            complain(EXIT_SUCCESS,
                     "%s stays %s: quantised codes and the scales beside them are left alone, as "
                     "--type cannot apply the scales",
                     name, type);
        return true;
    }
    if (!is_for_llama(changes, rule) || !llama_needs_in_f32(&changes->survey, entry))
        return false;
    if (changes->spared_for_llama++ == 0)
        complain(EXIT_SUCCESS, "%s stays %s for llama.cpp, unless a --match names it in full", name,
                 type);
    return true;
}

/* Whether a rule applies to a tensor. A rule with no pattern leaves integers alone, since they may
 * be indices, and leaves norms as llama.cpp needs them. */
static bool is_meant(const changes_t *changes, const rule_t *rule, const mo_desc_t *old) {
    const bool needs_matrix = changes->writes_gguf || mo_dtype_class(rule->dtype) == MO_CLASS_BLOCK;
    return !rule->dtype || rule->pattern ||
           (is_float(mo_desc_dtype(old)) &&
            (mo_desc_rank(old) > 1 || !needs_matrix || rule->dtype == MO_F32));
}

/* A layout and a halo stay, unless the layout is named or the type is a block type. */
static mo_status_t describe(mo_desc_t **out, const mo_desc_t *old, mo_dtype_t dtype,
                            const char *layout) {
    if (layout || mo_dtype_class(dtype) == MO_CLASS_BLOCK)
        return mo_desc_create(out, dtype, mo_desc_rank(old), mo_desc_dims(old), layout);
    return mo_desc_create_like(out, old, dtype, NULL, NULL);
}

/* Later rules override earlier ones. A rule that the tensor does not suit is passed over. */
mo_status_t change_tensor(mo_desc_t **out, changes_t *changes, const mo_weights_entry_t *entry,
                          const mo_desc_t *old) {
    const char *name = entry->name;
    mo_dtype_t dtype = mo_desc_dtype(old);
    const char *layout = NULL;
    *out = NULL;
    for (rule_t *rule = changes->rules; rule < changes->rules + changes->count; rule++) {
        if ((rule->pattern && !name_matches(name, rule->pattern)) || !is_meant(changes, rule, old))
            continue;
        const bool is_spared = spares(changes, rule, entry);
        rule->spared += is_spared;
        if (is_spared && !(rule->pattern && rule->layout))
            continue;
        mo_desc_t *desc = NULL;
        const mo_status_t status =
            describe(&desc, old, rule->dtype && !is_spared ? rule->dtype : dtype,
                     rule->layout ? rule->layout : layout);
        rule->matched++;
        if (status == MO_OUT_OF_MEMORY)
            return status;
        if (status != MO_OK) {
            if (rule->matched == rule->suited + 1)
                complain(EXIT_SUCCESS, "%s is passed over: %s", name, mo_last_error());
            continue;
        }
        rule->suited++;
        dtype = mo_desc_dtype(desc);
        layout = rule->layout ? rule->layout : layout;
        mo_desc_release(*out);
        *out = desc;
    }
    changes->changes_types |= dtype != mo_desc_dtype(old);
    changes->has_layout = layout != NULL;
    return MO_OK;
}

bool report_changes(const changes_t *changes) {
    if (changes->spared_for_scales > 1)
        complain(EXIT_SUCCESS, "%zu more codes and scales stay likewise",
                 changes->spared_for_scales - 1);
    if (changes->spared_for_llama > 1)
        complain(EXIT_SUCCESS, "%zu more stay for llama.cpp likewise",
                 changes->spared_for_llama - 1);
    for (const rule_t *rule = changes->rules; rule < changes->rules + changes->count; rule++) {
        if (!rule->dtype && !rule->layout)
            return !complain(EXIT_FAILURE, "--match %s needs a --type or a --layout after it",
                             rule->pattern);
        if (!rule->pattern && rule->matched + rule->spared == 0)
            return !complain(EXIT_FAILURE,
                             "no tensor suits %s; without a pattern, --type leaves integers and "
                             "some vectors, and --match '*' takes them all",
                             rule->layout ? rule->layout : mo_dtype_name(rule->dtype));
        if (rule->suited + rule->spared == 0)
            return !complain(EXIT_FAILURE, "no tensor %s %s", rule->matched ? "suits" : "matches",
                             rule->matched
                                 ? (rule->layout ? rule->layout : mo_dtype_name(rule->dtype))
                                 : rule->pattern);
        if (rule->matched > rule->suited + 1)
            complain(EXIT_SUCCESS, "%zu more were passed over likewise",
                     rule->matched - rule->suited - 1);
    }
    return true;
}
