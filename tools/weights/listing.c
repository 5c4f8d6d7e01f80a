#include "listing.h"

#include "common/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void describe_tensor(const mo_weights_t *weights, const mo_weights_entry_t *entry,
                     char text[MO_DESC_TEXT_SIZE]) {
    /* Another program's codes may have to be copied to be seen, so only their dims are given. */
    const bool is_as_stored = !entry->group || strcmp(entry->convention, "memobj") == 0;
    mo_memory_t *tensor = NULL;
    if (entry->dtype && is_as_stored && mo_weights_get(&tensor, weights, entry->name) == MO_OK) {
        mo_desc_format(mo_memory_desc(tensor), text, MO_DESC_TEXT_SIZE);
        mo_memory_release(tensor);
        return;
    }
    int length = sprintf(text, "%.64s:%s", entry->group ? mo_dtype_name(entry->dtype) : entry->type,
                         entry->rank ? "" : "scalar");
    for (int d = 0; d < entry->rank && length < MO_DESC_TEXT_SIZE - NUMBER_TEXT_SIZE; d++)
        length += sprintf(text + length, "%s%" PRId64, d ? "x" : "", entry->dims[d]);
}

void print_scaling(const mo_weights_entry_t *entry) {
    if (!entry->group)
        return;
    fputs("  scaled in groups of ", stdout);
    for (int d = 0; d < entry->rank; d++)
        printf("%s%" PRId64, d ? "x" : "",
               entry->group[d] < entry->dims[d] ? entry->group[d] : entry->dims[d]);
    printf("%s, %s", entry->rank ? "" : "1", entry->convention);
}

const char *size_text(uint64_t bytes, char text[NUMBER_TEXT_SIZE]) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1000;
    snprintf(text, NUMBER_TEXT_SIZE, "%.3g %s", size, units[unit]);
    return text;
}

static void write_shortest(char text[NUMBER_TEXT_SIZE], double number, bool is_single) {
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, NUMBER_TEXT_SIZE, "%.*g", digits, number);
        if (is_single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
            return;
    }
}

const char *number_text(const mo_metadata_t *value, size_t index, char text[NUMBER_TEXT_SIZE]) {
    const int bits = mo_dtype_bits(value->dtype);
    uint64_t code = 0;
    memcpy(&code, (const char *)value->values + index * (size_t)bits / 8, (size_t)bits / 8);
    const uint64_t sign = mo_dtype_class(value->dtype) == MO_CLASS_SIGNED ? code >> (bits - 1) : 0;
    if (value->dtype == MO_BOOL)
        return code ? "true" : "false";
    if (value->dtype == MO_F32)
        write_shortest(text, ((const float *)value->values)[index], true);
    else if (value->dtype == MO_F64)
        write_shortest(text, ((const double *)value->values)[index], false);
    else
        sprintf(text, "%s%" PRIu64, sign ? "-" : "",
                sign ? -code & UINT64_MAX >> (64 - bits) : code);
    return text;
}

static void note_unread_bytes(const mo_weights_t *weights) {
    for (size_t i = 0; i < mo_weights_file_count(weights); i++) {
        const mo_weights_file_t *file = mo_weights_file(weights, i);
        if (file->unread_size) {
            complain(EXIT_SUCCESS,
                     "%s has %" PRIu64
                     " bytes that are left out, as they are in none of its tensors%s",
                     file->path, file->unread_size,
                     mo_weights_format(weights) == MO_FORMAT_NPY
                         ? " (only a .npy file's first array is read)"
                         : "");
            return;
        }
    }
}

static void note_problems(const mo_weights_t *weights) {
    size_t count = 0;
    const char *problem = NULL;
    for (size_t i = 0; i < mo_weights_object_count(weights); i++)
        if (mo_weights_object(weights, i)->problem && count++ == 0)
            problem = mo_weights_object(weights, i)->problem;
    if (count)
        complain(EXIT_SUCCESS, "%s; so %zu tensor%s taken as stored, and not as values", problem,
                 count, count == 1 ? " is" : "s are");
}

static void note_unchecked_sizes(const mo_weights_t *weights) {
    for (size_t i = 0; i < mo_weights_count(weights); i++) {
        const mo_weights_entry_t *entry = mo_weights_find(weights, mo_weights_name(weights, i));
        if (entry->size_is_unchecked) {
            complain(EXIT_SUCCESS,
                     "the size of %s cannot be checked, as its type (%s) is unknown; if %s was cut "
                     "short, such tensors are incomplete",
                     entry->name, entry->type, entry->path);
            return;
        }
    }
}

void note_doubts(const mo_weights_t *weights) {
    note_unchecked_sizes(weights);
    note_unread_bytes(weights);
    note_problems(weights);
}

const char *format_text(const mo_weights_t *weights) {
    static const char *const names[] = {[MO_FORMAT_SAFETENSORS] = "safetensors", "gguf", "npy"};
    return names[mo_weights_format(weights)];
}
