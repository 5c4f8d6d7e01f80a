/* A safetensors header. The format allows no gaps, so order is what keeps tensors aligned. */
#include "gguf_values.h"
#include "json.h"
#include "notes.h"
#include "outline.h"
#include "readable.h"

#include <stdlib.h>
#include <string.h>

#ifdef MO_HAVE_YAJL
/* Sizes that are multiples of 64 come first, then the prepacked, which are padded to that, and then
 * those of 32, 16 and so on. */
static uint64_t precedence(const mo_stored_t *tensor) {
    const uint64_t size = tensor->entry.size | MO_PACKED_ALIGNMENT, lowest_bit = size & -size;
    return lowest_bit < MO_PACKED_ALIGNMENT && tensor->desc_text ? MO_PACKED_ALIGNMENT - 1
                                                                 : lowest_bit;
}

static uint64_t place_tensors(const mo_outline_t *outline, const mo_stored_t **last) {
    static const uint64_t turns[] = {64, 63, 32, 16, 8, 4, 2, 1};
    uint64_t end = 0;
    for (size_t turn = 0; turn < COUNT(turns); turn++)
        for (size_t i = 0; i < outline->tensors.count; i++) {
            mo_stored_t *tensor = &mo_declared_at(outline, i)->stored;
            if (precedence(tensor) != turns[turn])
                continue;
            end += *last && (*last)->desc_text ? -end % MO_PACKED_ALIGNMENT : 0;
            tensor->entry.offset = end;
            end += tensor->entry.size;
            *last = tensor;
        }
    return end;
}

typedef struct {
    const mo_outline_t *outline;
    const mo_stored_t *last; /* The tensor that comes last in the file. */
} placed_t;

/* Writes what `text` holds as a string, and frees it. */
static mo_status_t add_built_text(yajl_gen json, mo_bytes_t *text) {
    if (!text->failed)
        yajl_gen_string(json, text->bytes, text->size);
    free(text->bytes);
    return text->failed ? NO_MEMORY() : MO_OK;
}

static mo_status_t add_note_key(yajl_gen json, const char *prefix, const char *name) {
    mo_bytes_t key = {0};
    mo_bytes_add_text(&key, prefix);
    mo_bytes_add_text(&key, name);
    return add_built_text(json, &key);
}

static mo_status_t add_in_hex(yajl_gen json, const mo_metadata_t *value) {
    mo_bytes_t bytes = {0}, hex = {0};
    mo_gguf_add_value(&bytes, value);
    hex.failed = bytes.failed;
    for (size_t i = 0; i < 2 * bytes.size; i++)
        mo_bytes_add(&hex, &"0123456789abcdef"[bytes.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15], 1);
    free(bytes.bytes);
    return add_built_text(json, &hex);
}

static mo_status_t add_readable(yajl_gen json, const mo_metadata_t *value) {
    mo_bytes_t text = {0};
    if (mo_make_readable(&text, value) != MO_OK) /* The call fails only for lack of memory. */
        text.failed = true;
    return add_built_text(json, &text);
}

static bool is_plain_text(const mo_metadata_t *value) {
    return !value->dtype && !value->is_array &&
           mo_is_utf8_without_nul(mo_metadata_text(value, 0), *value->lengths);
}

static mo_status_t add_value(yajl_gen json, const mo_metadata_t *value) {
    mo_json_add_text(json, value->key);
    if (is_plain_text(value)) {
        mo_json_add_text(json, mo_metadata_text(value, 0));
        return MO_OK;
    }
    TRY(add_readable(json, value));
    TRY(add_note_key(json, MO_VALUE_NOTE, value->key));
    return add_in_hex(json, value);
}

/* Adds nothing if `text` is NULL. */
static mo_status_t add_note(yajl_gen json, const char *prefix, const char *name, const char *text) {
    if (text) {
        TRY(add_note_key(json, prefix, name));
        mo_json_add_text(json, text);
    }
    return MO_OK;
}

static size_t count_notes(const mo_outline_t *outline) {
    size_t count = 0;
    for (size_t i = 0; i < outline->metadata.count; i++)
        count += !is_plain_text(outline->metadata.items[i].item);
    for (size_t i = 0; i < outline->tensors.count; i++)
        count += (size_t)(mo_declared_at(outline, i)->stored.desc_text != NULL) +
                 (mo_declared_at(outline, i)->stored.scaled_text != NULL);
    return count;
}

static mo_status_t add_metadata(yajl_gen json, const mo_outline_t *outline) {
    const size_t notes = count_notes(outline);
    if (!notes && !outline->metadata.count)
        return MO_OK;
    /* A reader counts notes, among them the version, apart from the other keys. */
    TRY(mo_check_key_count(notes + 1));
    mo_json_add_text(json, "__metadata__");
    yajl_gen_map_open(json);
    for (size_t i = 0; i < outline->metadata.count; i++)
        TRY(add_value(json, outline->metadata.items[i].item));
    for (size_t i = 0; i < outline->tensors.count; i++) {
        const mo_stored_t *tensor = &mo_declared_at(outline, i)->stored;
        TRY(add_note(json, MO_DESC_NOTE, tensor->entry.name, tensor->desc_text));
        TRY(add_note(json, MO_SCALED_NOTE, tensor->entry.name, tensor->scaled_text));
    }
    if (notes) {
        mo_json_add_text(json, MO_VERSION_NOTE);
        mo_json_add_text(json, mo_outline_version(outline));
    }
    yajl_gen_map_close(json);
    return MO_OK;
}

static void add_numbers(yajl_gen json, const char *key, int count, const int64_t *numbers) {
    mo_json_add_text(json, key);
    yajl_gen_array_open(json);
    for (int i = 0; i < count; i++)
        yajl_gen_integer(json, numbers[i]);
    yajl_gen_array_close(json);
}

static void add_tensor(yajl_gen json, const mo_stored_t *tensor, bool is_last) {
    const mo_weights_entry_t *entry = &tensor->entry;
    const uint64_t spare = tensor->desc_text && !is_last ? -entry->size % MO_PACKED_ALIGNMENT : 0;
    const int64_t start = (int64_t)entry->offset, size = (int64_t)(entry->size + spare);
    mo_json_add_text(json, entry->name);
    yajl_gen_map_open(json);
    mo_json_add_text(json, "dtype");
    mo_json_add_text(json, entry->type);
    add_numbers(json, "shape", entry->rank, tensor->desc_text ? &size : entry->dims);
    add_numbers(json, "data_offsets", 2, (int64_t[]){start, start + size});
    yajl_gen_map_close(json);
}

static mo_status_t write_header(yajl_gen json, const void *context) {
    const placed_t *placed = context;
    yajl_gen_map_open(json);
    TRY(add_metadata(json, placed->outline));
    for (size_t i = 0; i < placed->outline->tensors.count; i++) {
        const mo_stored_t *tensor = &mo_declared_at(placed->outline, i)->stored;
        add_tensor(json, tensor, tensor == placed->last);
    }
    yajl_gen_map_close(json);
    return MO_OK;
}

mo_status_t mo_lay_out_safetensors(const mo_outline_t *outline, mo_bytes_t *header,
                                   uint64_t *data_size) {
    placed_t placed = {outline, NULL};
    *data_size = place_tensors(outline, &placed.last);
    mo_bytes_add_number(header, 0, 8);
    TRY(mo_json_write(header, write_header, &placed));
    mo_bytes_pad(header, MO_PACKED_ALIGNMENT, ' ');
    if (header->failed)
        return NO_MEMORY();
    const uint64_t length = header->size - sizeof length;
    memcpy(header->bytes, &length, sizeof length);
    if (length > MO_MOST_JSON_BYTES)
        return INVALID("the header would have %" PRIu64 " bytes, past safetensors' limit of %d; "
                       "save fewer tensors or less metadata in each file",
                       length, MO_MOST_JSON_BYTES);
    return MO_OK;
}
#else
mo_status_t mo_lay_out_safetensors(const mo_outline_t *outline, mo_bytes_t *header,
                                   uint64_t *data_size) {
    (void)outline, (void)header;
    *data_size = 0;
    return NO_JSON();
}
#endif
