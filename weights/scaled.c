#include "scaled.h"

#include "notes.h"
#include "objects.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *mo_name_component(const char *name, int which) {
    static const char *const endings[MO_COMPONENTS] = {"", "_scale", "_zero_point",
                                                       "_tensor_scale"};
    const size_t size = strlen(name) + strlen(endings[which]) + 1;
    char *whole = malloc(size);
    if (whole)
        snprintf(whole, size, "%s%s", name, endings[which]);
    return whole;
}

void mo_format_scaled_note(char text[MO_SCALED_NOTE_SIZE], const mo_quant_t *quant, int rank) {
    int length =
        snprintf(text, MO_SCALED_NOTE_SIZE,
                 "rule=%d flags=%u zero_points=%d tensor_scale=%d group=", (int)quant->rule,
                 quant->flags & (MO_SATURATE | MO_GIVEN_TENSOR_SCALE), quant->zero_points != NULL,
                 quant->tensor_scale != NULL);
    for (int d = 0; d < rank; d++)
        length += snprintf(text + length, (size_t)(MO_SCALED_NOTE_SIZE - length), "%s%" PRId64,
                           d ? "x" : "", quant->group[d]);
}

/* Reads a label and a whole number, and moves past both. `*text` becomes NULL if they are not
 * there. */
static int64_t read_number(const char **text, const char *label, int64_t most) {
    const char *digits = *text ? mo_after_prefix(*text, label) : NULL;
    char *end = NULL;
    errno = 0;
    const long long number =
        digits && *digits >= '0' && *digits <= '9' ? strtoll(digits, &end, 10) : 0;
    *text = errno || number > most ? NULL : end;
    return *text ? number : 0;
}

mo_status_t mo_parse_scaled_note(mo_scaled_note_t *note, const char *text) {
    const char *rest = text;
    *note = (mo_scaled_note_t){.has = {true, true}};
    note->rule = (mo_scale_rule_t)read_number(&rest, "rule=", INT8_MAX);
    note->flags = (unsigned)read_number(&rest, " flags=", UINT16_MAX);
    note->has[MO_ZERO_POINTS] = read_number(&rest, " zero_points=", 1);
    note->has[MO_TENSOR_SCALE] = read_number(&rest, " tensor_scale=", 1);
    rest = rest ? mo_after_prefix(rest, " group=") : NULL;
    for (; rest && *rest && note->rank < MO_MAX_RANK; note->rank++)
        note->group[note->rank] = read_number(&rest, note->rank ? "x" : "", INT64_MAX);
    return rest && !*rest ? MO_OK : INVALID("\"%.200s\" does not say how a tensor is scaled", text);
}

/* Another program may have removed the codes or the scales. That is no reason to refuse the other
 * tensors. */
mo_status_t mo_apply_scaled_note(mo_weights_t *weights, const char *name, const char *text) {
    mo_stored_t *codes = mo_table_find(&weights->tensors, name);
    mo_scaled_note_t note;
    if (!codes)
        return MO_OK;
    TRY(mo_parse_scaled_note(&note, text));
    codes->scaled_text = text;
    mo_joined_t joined = {codes->entry, .members = {codes}};
    mo_status_t status =
        note.rank == codes->entry.rank
            ? MO_OK
            : INVALID("it has %d dims, but a group for %d", codes->entry.rank, note.rank);
    for (int k = MO_SCALES; k < MO_COMPONENTS; k++) {
        if (!note.has[k])
            continue;
        char *own_name = mo_name_component(name, k);
        if (!own_name)
            return NO_MEMORY();
        if (!(joined.members[k] = mo_table_find(&weights->tensors, own_name)))
            status = INVALID("the file has no tensor \"%.400s\"", own_name);
        free(own_name);
    }
    joined.entry.convention = "memobj";
    joined.entry.group = note.group;
    return mo_add_joined(weights, &joined, mo_blame(name, status));
}

mo_status_t mo_get_own_components(mo_memory_t *components[MO_COMPONENTS], mo_scaled_note_t *note,
                                  const mo_weights_t *weights, const mo_joined_t *joined) {
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (joined->members[k])
            TRY(mo_weights_get(&components[k], weights, joined->members[k]->entry.name));
    return mo_parse_scaled_note(note, joined->members[MO_CODES]->scaled_text);
}
