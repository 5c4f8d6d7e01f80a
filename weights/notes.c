#include "notes.h"

#include "gguf_values.h"
#include "scaled.h"

#include <stdlib.h>
#include <string.h>

static mo_status_t adopt_desc(mo_weights_t *weights, mo_stored_t *tensor, const mo_desc_t *desc,
                              const char *text) {
    mo_weights_entry_t *entry = &tensor->entry;
    const size_t size = mo_desc_size(desc), rank = (size_t)mo_desc_rank(desc);
    if ((entry->dtype != MO_U8 && entry->dtype != MO_S8) || entry->rank != 1 ||
        size > entry->size || entry->size - size >= MO_PACKED_ALIGNMENT)
        return INVALID("%s takes %zu bytes, which is not what is stored; was the tensor changed by "
                       "another program?",
                       text, size);
    /* Strides could make a few bytes pass for any number of elements. */
    if (!mo_desc_is_dense(desc))
        return INVALID("%s is not dense", text);
    int64_t *dims = mo_store_take(&weights->store, rank, sizeof *dims);
    if (!dims)
        return NO_MEMORY();
    entry->dims = memcpy(dims, mo_desc_dims(desc), rank * sizeof *dims);
    entry->rank = (int)rank;
    entry->dtype = mo_desc_dtype(desc);
    entry->size = size;
    entry->is_prepacked = true;
    tensor->desc_text = text;
    return MO_OK;
}

/* A note outlives its tensor if another program removes the tensor. */
static mo_status_t apply_desc(mo_weights_t *weights, const char *name, const char *text) {
    mo_stored_t *tensor = mo_table_find(&weights->tensors, name);
    mo_desc_t *desc = NULL;
    if (!tensor)
        return MO_OK;
    TRY(mo_desc_parse(&desc, text));
    const mo_status_t status = adopt_desc(weights, tensor, desc, text);
    mo_desc_release(desc);
    return status;
}

static mo_status_t decode_value(mo_weights_t *weights, mo_metadata_t *value, const char *hex,
                                uint8_t *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    if (strspn(hex, digits) != 2 * size)
        return INVALID("it is not hexadecimal");
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((strchr(digits, hex[2 * i]) - digits) << 4 |
                             (strchr(digits, hex[2 * i + 1]) - digits));
    return mo_gguf_read_value(
        &(mo_cursor_t){&(mo_source_t){.bytes = bytes, .size = size}, 0, &weights->store}, value);
}

/* The decoded value takes the place of the text that other readers see. */
static mo_status_t apply_value(mo_weights_t *weights, const char *key, const char *hex) {
    mo_metadata_t *value = mo_table_find(&weights->metadata, key);
    const size_t size = strlen(hex) / 2;
    if (!value)
        return MO_OK;
    uint8_t *bytes = malloc(size + 1);
    const mo_status_t status = bytes ? decode_value(weights, value, hex, bytes, size) : NO_MEMORY();
    free(bytes);
    return status;
}

static const char *text_of(const mo_metadata_t *note) {
    return note && !note->dtype && !note->is_array ? mo_metadata_text(note, 0) : "";
}

const char *mo_after_prefix(const char *key, const char *prefix) {
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

mo_status_t mo_apply_notes(mo_weights_t *weights) {
    const char *version = text_of(mo_table_find(&weights->notes, MO_VERSION_NOTE));
    if (weights->notes.count && strcmp(version, MO_PLAIN_VERSION) != 0 &&
        strcmp(version, MO_SCALED_VERSION) != 0)
        return FAIL(MO_UNSUPPORTED,
                    "its " MO_VERSION_NOTE " is \"%.20s\", and this release reads " MO_PLAIN_VERSION
                    " and " MO_SCALED_VERSION,
                    version);
    for (size_t i = 0; i < weights->notes.count; i++) {
        const mo_metadata_t *note = weights->notes.items[i].item;
        const char *name = mo_after_prefix(note->key, MO_DESC_NOTE),
                   *key = mo_after_prefix(note->key, MO_VALUE_NOTE);
        if (name || key)
            TRY(mo_blame(note->key, name ? apply_desc(weights, name, text_of(note))
                                         : apply_value(weights, key, text_of(note))));
    }
    for (size_t i = 0; i < weights->notes.count; i++) {
        const mo_metadata_t *note = weights->notes.items[i].item;
        const char *name = mo_after_prefix(note->key, MO_SCALED_NOTE);
        if (name)
            TRY(mo_blame(note->key, mo_apply_scaled_note(weights, name, text_of(note))));
    }
    return MO_OK;
}
