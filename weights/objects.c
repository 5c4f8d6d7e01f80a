#include "objects.h"

#include "conventions.h"
#include "scaled.h"

static const int64_t *keep_numbers(mo_store_t *store, const int64_t *numbers, int count) {
    return (const void *)mo_store_text(store, numbers, (size_t)count * sizeof *numbers);
}

mo_status_t mo_add_joined(mo_weights_t *weights, const mo_joined_t *joined, mo_status_t problem) {
    mo_store_t *store = &weights->store;
    const char *message = problem == MO_OK ? "" : mo_store_format(store, "%s", mo_last_error());
    mo_joined_t *kept = mo_store_take(store, 1, sizeof *kept);
    if (!kept || !message || problem == MO_OUT_OF_MEMORY)
        return NO_MEMORY();
    *kept = *joined;
    mo_weights_entry_t *entry = &kept->entry;
    kept->problem_status = problem;
    entry->name = mo_store_format(store, "%s", entry->name);
    entry->problem = problem == MO_OK ? NULL : message;
    entry->rank = entry->problem ? 0 : entry->rank;
    entry->dims = keep_numbers(store, entry->dims, entry->rank);
    entry->group = keep_numbers(store, entry->group, entry->rank);
    entry->size = 0;
    if (!entry->name || !entry->dims || !entry->group)
        return NO_MEMORY();
    for (int role = 0; role < MO_ROLES; role++) {
        mo_stored_t *member = kept->members[role];
        if (!member)
            continue;
        /* Only a crafted file gives a tensor to two objects. */
        if (member->joined)
            return INVALID("\"%.200s\" belongs to two quantised tensors", member->entry.name);
        member->joined = kept;
        member->entry.scaled_name = entry->name;
        member->entry.convention = entry->convention;
        member->entry.problem = entry->problem;
        entry->size += member->entry.size;
    }
    /* Two objects have the same name only if one of them has that as its problem. */
    return mo_table_find(&weights->joined, entry->name)
               ? MO_OK
               : mo_table_add(&weights->joined, entry->name, kept, "scaled object");
}

mo_status_t mo_list_objects(mo_weights_t *weights) {
    for (size_t i = 0; i < weights->tensors.count && weights->joined.count; i++) {
        mo_stored_t *tensor = weights->tensors.items[i].item;
        const mo_joined_t *joined = tensor->entry.problem ? NULL : tensor->joined;
        const mo_weights_entry_t *entry = joined ? &joined->entry : &tensor->entry;
        if (!joined || joined->members[MO_CODES] == tensor)
            TRY(mo_table_add(&weights->objects, entry->name, (void *)entry, "tensor name"));
    }
    return MO_OK;
}

/* A stored tensor starts with its entry, so the items of either table are entries. */
static const mo_table_t *objects_of(const mo_weights_t *weights) {
    return weights->joined.count ? &weights->objects : &weights->tensors;
}

size_t mo_weights_object_count(const mo_weights_t *weights) {
    return weights ? objects_of(weights)->count : 0;
}

const mo_weights_entry_t *mo_weights_object(const mo_weights_t *weights, size_t index) {
    return index < mo_weights_object_count(weights) ? objects_of(weights)->items[index].item : NULL;
}

const mo_weights_entry_t *mo_weights_find_object(const mo_weights_t *weights, const char *name) {
    return weights ? mo_table_find(objects_of(weights), name) : NULL;
}

/* The caller releases the components, even on failure. */
static mo_status_t join(mo_memory_t **out, mo_memory_t *components[MO_COMPONENTS],
                        const mo_weights_t *weights, const mo_joined_t *joined) {
    mo_scaled_note_t note = {.rule = MO_SCALES_GIVEN};
    TRY(joined->convention ? mo_unpack_components(components, weights, joined)
                           : mo_get_own_components(components, &note, weights, joined));
    TRY(mo_memory_with_scales(out, components[MO_CODES],
                              &(mo_quant_t){sizeof(mo_quant_t), note.flags, note.rule,
                                            joined->entry.group, components[MO_SCALES],
                                            components[MO_ZERO_POINTS],
                                            components[MO_TENSOR_SCALE]}));
    return mo_memory_set_label(*out, joined->entry.name);
}

mo_status_t mo_weights_get_scaled(mo_memory_t **out, const mo_weights_t *weights,
                                  const char *name) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(weights);
    const mo_stored_t *stored = mo_table_find(&weights->tensors, name);
    const mo_joined_t *joined =
        stored && stored->entry.problem ? stored->joined : mo_table_find(&weights->joined, name);
    if (!joined)
        return mo_weights_get(out, weights, name);
    if (joined->entry.problem)
        return FAIL(joined->problem_status, "%s", joined->entry.problem);
    mo_memory_t *components[MO_COMPONENTS] = {NULL};
    const mo_status_t status = join(out, components, weights, joined);
    for (int k = 0; k < MO_COMPONENTS; k++)
        mo_memory_release(components[k]);
    if (status != MO_OK) {
        mo_memory_release(*out);
        *out = NULL;
    }
    return mo_blame(name, status);
}
