/* Reading one GGUF file. */
#include "gguf_values.h"
#include "notes.h"
#include "readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_PAIR_BYTES = 13, LEAST_RECORD_BYTES = 24 };

/* Forks of ggml number their own types from the end of the list, so the latest numbers have other
 * meanings there. */
enum { FIRST_CONTESTED_TYPE = 40 };

typedef struct {
    mo_cursor_t cursor;
    uint64_t alignment;
    mo_split_t *split;
    bool is_first; /* a later part may repeat keys */
} reading_t;

static mo_status_t read_version(mo_cursor_t *cursor) {
    uint64_t version = 0;
    TRY(mo_gguf_read_number(cursor, 4, &version));
    if (version && version % 0x10000 == 0)
        return FAIL(MO_UNSUPPORTED,
                    "it is a big-endian GGUF file; convert it with gguf-convert-endian");
    if (version != 2 && version != 3)
        return FAIL(MO_UNSUPPORTED, "it is GGUF version %" PRIu64 ", and only 2 and 3 are read",
                    version);
    return MO_OK;
}

static mo_status_t take_own_key(reading_t *reading, const mo_metadata_t *value) {
    const struct {
        const char *key;
        uint64_t *number;
    } own[] = {{"general.alignment", &reading->alignment},
               {"split.no", &reading->split->number},
               {"split.count", &reading->split->count},
               {"split.tensors.count", &reading->split->tensors}};
    for (size_t i = 0; i < COUNT(own); i++)
        if (strcmp(value->key, own[i].key) == 0 && !mo_metadata_as_count(value, own[i].number))
            return INVALID("it must be one whole number");
    if (reading->alignment == 0 || reading->alignment > UINT32_MAX)
        return INVALID("%" PRIu64 " is no alignment", reading->alignment);
    return MO_OK;
}

static mo_status_t read_pair(reading_t *reading) {
    mo_weights_t *weights = reading->cursor.source->weights;
    mo_metadata_t value = {.struct_size = sizeof value};
    size_t length = 0;
    TRY(mo_gguf_read_string(&reading->cursor, &value.key, &length));
    if (length == 0 || length > MO_GGUF_KEY_BYTES || !mo_is_utf8_without_nul(value.key, length))
        return INVALID("the key before byte %" PRIu64 " is not UTF-8 text of 1 to %d bytes",
                       reading->cursor.at, MO_GGUF_KEY_BYTES);
    if (!(value.key = mo_store_text(&weights->store, value.key, length)))
        return NO_MEMORY();
    TRY(mo_blame(value.key, mo_gguf_read_value(&reading->cursor, &value)));
    TRY(mo_blame(value.key, take_own_key(reading, &value)));
    return mo_add_metadata(weights, &value, !reading->is_first);
}

static bool is_empty(const mo_weights_entry_t *entry) {
    for (int d = 0; d < entry->rank; d++)
        if (entry->dims[d] == 0)
            return true;
    return false;
}

/* Until the tensor is placed, its size is the least that it could be. */
static mo_status_t set_unknown_type(mo_store_t *store, mo_stored_t *tensor) {
    mo_weights_entry_t *entry = &tensor->entry;
    char name[24];
    const int length = snprintf(name, sizeof name, "type %" PRIu32, tensor->gguf_number);
    entry->dtype = (mo_dtype_t)0;
    entry->size = !is_empty(entry);
    entry->size_is_unchecked = true;
    entry->type = mo_store_text(store, name, (size_t)length);
    return entry->type ? MO_OK : NO_MEMORY();
}

static mo_status_t read_fields(reading_t *reading, mo_stored_t *tensor, int64_t *dims) {
    mo_cursor_t *cursor = &reading->cursor;
    uint64_t number = 0;
    for (int d = tensor->entry.rank - 1; d >= 0; d--) {
        TRY(mo_gguf_read_number(cursor, 8, &number));
        if (number > INT64_MAX)
            return FAIL(MO_OVERFLOW, "its dims overflow 63 bits");
        dims[d] = (int64_t)number;
    }
    TRY(mo_gguf_read_number(cursor, 4, &number));
    TRY(mo_gguf_read_number(cursor, 8, &tensor->entry.offset));
    if (tensor->entry.offset % reading->alignment || tensor->entry.offset > INT64_MAX / 2)
        return INVALID("its offset of %" PRIu64
                       " is past the end, or no multiple of the alignment, %" PRIu64,
                       tensor->entry.offset, reading->alignment);
    const mo_stored_type_t *type = mo_gguf_type_numbered(tensor->gguf_number = (uint32_t)number);
    return type ? mo_set_type(tensor, type) : set_unknown_type(cursor->store, tensor);
}

static mo_status_t read_record(reading_t *reading) {
    const char *name = NULL;
    size_t length = 0;
    uint64_t rank = 0;
    mo_stored_t *tensor = NULL;
    int64_t *dims = NULL;
    TRY(mo_gguf_read_string(&reading->cursor, &name, &length));
    TRY(mo_gguf_read_number(&reading->cursor, 4, &rank));
    if (rank > MO_MAX_RANK || length > MO_GGUF_KEY_BYTES)
        return INVALID("the tensor before byte %" PRIu64 " has rank %" PRIu64
                       " and a name of %zu bytes; the limits are %d and %d",
                       reading->cursor.at, rank, length, MO_MAX_RANK, MO_GGUF_KEY_BYTES);
    TRY(mo_add_tensor(&tensor, &dims, &reading->cursor.source->weights->tensors,
                      reading->cursor.source, name, length, (size_t)rank));
    return mo_blame(tensor->entry.name, read_fields(reading, tensor, dims));
}

static uint64_t padded(const reading_t *reading, uint64_t size) {
    return (size + reading->alignment - 1) / reading->alignment * reading->alignment;
}

/* A file that we wrote names the tensors whose type was in doubt, since the gap that showed the
 * doubt may not survive another order or alignment. */
static mo_status_t apply_unknown_notes(const mo_source_t *source) {
    mo_weights_t *weights = source->weights;
    for (size_t i = 0; i < weights->notes.count; i++) {
        const mo_metadata_t *note = weights->notes.items[i].item;
        mo_stored_t *tensor =
            mo_table_find(&weights->tensors, mo_after_prefix(note->key, MO_UNKNOWN_NOTE));
        uint64_t number = 0;
        if (tensor && tensor->file == source->file && mo_metadata_as_count(note, &number) &&
            number == tensor->gguf_number)
            TRY(set_unknown_type(&weights->store, tensor));
    }
    return MO_OK;
}

/* Makes offsets count from the start of the file, and takes empty tensors off the list. Those may
 * lie anywhere, even in the padding that a file with no data leaves out. */
static void keep_tensors_with_data(mo_stored_t **sorted, uint64_t data) {
    mo_stored_t **kept = sorted;
    for (; *sorted; sorted++) {
        mo_weights_entry_t *entry = &(*sorted)->entry;
        entry->offset = entry->size ? data + entry->offset : 0;
        if (entry->size)
            *kept++ = *sorted;
    }
    *kept = NULL;
}

/* The bytes from the first tensor of the list to the second, or to the end of the file. */
static uint64_t room_of(const mo_source_t *source, mo_stored_t *const *sorted) {
    const uint64_t start = sorted[0]->entry.offset,
                   end = sorted[1] ? sorted[1]->entry.offset : source->size;
    return end > start ? end - start : 0;
}

/* Gives a different bit for each contested type number that we know, and 0 for any other type. */
static uint64_t contested_bit(const mo_stored_t *tensor) {
    const uint32_t number = tensor->gguf_number;
    return number >= FIRST_CONTESTED_TYPE && number < 64 && !tensor->entry.size_is_unchecked
               ? UINT64_C(1) << number
               : 0;
}

/* ggml leaves no gaps, so a tensor with a gap after it is not of the type that we take it for.
 * Bytes after the last tensor are more likely to have been appended, unless its number is
 * contested. One misfit shows that a contested number has another meaning throughout the file. */
static mo_status_t doubt_types(const reading_t *reading, mo_stored_t *const *sorted) {
    const mo_source_t *source = reading->cursor.source;
    uint64_t foreign = 0;
    for (mo_stored_t *const *at = sorted; *at; at++) {
        const uint64_t room = room_of(source, at), size = (*at)->entry.size;
        if (room > padded(reading, size) || (at[1] && room < size))
            foreign |= contested_bit(*at);
    }
    for (mo_stored_t *const *at = sorted; *at; at++) {
        const mo_weights_entry_t *entry = &(*at)->entry;
        const bool has_gap = at[1] && room_of(source, at) > padded(reading, entry->size);
        if (!entry->size_is_unchecked && (has_gap || (foreign & contested_bit(*at))))
            TRY(set_unknown_type(reading->cursor.store, *at));
    }
    return MO_OK;
}

static mo_status_t place_tensors(const reading_t *reading, mo_stored_t **sorted) {
    const mo_source_t *source = reading->cursor.source;
    const uint64_t data = padded(reading, reading->cursor.at);
    keep_tensors_with_data(sorted, data);
    TRY(doubt_types(reading, sorted));
    uint64_t end = reading->cursor.at, unread = *sorted ? (*sorted)->entry.offset - data : 0;
    for (; *sorted; sorted++) {
        mo_weights_entry_t *entry = &(*sorted)->entry;
        if (entry->size_is_unchecked && room_of(source, sorted))
            entry->size = room_of(source, sorted);
        if (entry->offset < end)
            return INVALID("the data of \"%.200s\" overlaps that of another tensor", entry->name);
        end = entry->offset + entry->size;
    }
    if (end > source->size)
        return mo_refuse_truncated(source, end, false);
    if (source->size > padded(reading, end))
        unread += source->size - padded(reading, end);
    source->file->entry.unread_size = unread;
    return MO_OK;
}

mo_status_t mo_read_gguf(const mo_source_t *source, mo_split_t *split) {
    const size_t first = source->weights->tensors.count;
    reading_t reading = {{source, 4, &source->weights->store},
                         MO_GGUF_ALIGNMENT,
                         split,
                         source->weights->files.count == 1};
    uint64_t tensors = 0, pairs = 0;
    *split = (mo_split_t){0};
    TRY(read_version(&reading.cursor));
    TRY(mo_gguf_read_count(&reading.cursor, LEAST_RECORD_BYTES, "tensors", &tensors));
    TRY(mo_gguf_read_count(&reading.cursor, LEAST_PAIR_BYTES, "keys", &pairs));
    if (tensors > MO_MOST_NAMES || pairs > MO_MOST_NAMES)
        return FAIL(MO_UNSUPPORTED, "it has more than the limit of %d tensors or keys",
                    MO_MOST_NAMES);
    for (uint64_t i = 0; i < pairs; i++)
        TRY(read_pair(&reading));
    for (uint64_t i = 0; i < tensors; i++)
        TRY(read_record(&reading));
    TRY(apply_unknown_notes(source));
    mo_stored_t **sorted = mo_sort_by_offset(source->weights, first, NULL);
    const mo_status_t status = sorted ? place_tensors(&reading, sorted) : NO_MEMORY();
    free(sorted);
    return status;
}
