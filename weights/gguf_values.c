#include "gguf_values.h"

#include <string.h>

enum { STRING = 8, ARRAY = 9 };

/* The index is GGUF's number for the type. */
static const mo_dtype_t value_types[] = {
    MO_U8,  MO_S8, MO_U16, MO_S16, MO_U32, MO_S32, MO_F32, MO_BOOL, [ARRAY + 1] = MO_U64,
    MO_S64, MO_F64};

static mo_status_t take(mo_cursor_t *cursor, uint64_t size, const uint8_t **bytes) {
    if (size > cursor->source->size - cursor->at)
        return mo_refuse_truncated(cursor->source, cursor->at + size, false);
    *bytes = cursor->source->bytes + cursor->at;
    cursor->at += size;
    return MO_OK;
}

mo_status_t mo_gguf_read_number(mo_cursor_t *cursor, size_t size, uint64_t *number) {
    const uint8_t *bytes = cursor->source->bytes;
    *number = 0;
    TRY(take(cursor, size, &bytes));
    memcpy(number, bytes, size);
    return MO_OK;
}

mo_status_t mo_gguf_read_count(mo_cursor_t *cursor, size_t size, const char *what,
                               uint64_t *count) {
    TRY(mo_gguf_read_number(cursor, 8, count));
    if (*count > (cursor->source->size - cursor->at) / size)
        return INVALID("it claims %" PRIu64 " %s, more than its %" PRIu64
                       " bytes could hold; it is truncated or damaged",
                       *count, what, cursor->source->size);
    return MO_OK;
}

mo_status_t mo_gguf_read_string(mo_cursor_t *cursor, const char **text, size_t *length) {
    uint64_t size = 0;
    const uint8_t *bytes = NULL;
    TRY(mo_gguf_read_count(cursor, 1, "bytes in a text", &size));
    TRY(take(cursor, size, &bytes));
    *text = (const char *)bytes;
    *length = (size_t)size;
    return MO_OK;
}

static mo_status_t read_texts(mo_cursor_t *cursor, mo_metadata_t *value) {
    mo_store_t *store = cursor->store;
    const char **texts = mo_store_take(store, value->count, sizeof *texts);
    size_t *lengths = mo_store_take(store, value->count, sizeof *lengths);
    if (!texts || !lengths)
        return NO_MEMORY();
    for (size_t i = 0; i < value->count; i++) {
        TRY(mo_gguf_read_string(cursor, &texts[i], &lengths[i]));
        if (!(texts[i] = mo_store_text(store, texts[i], lengths[i])))
            return NO_MEMORY();
    }
    value->values = texts;
    value->lengths = lengths;
    return MO_OK;
}

mo_status_t mo_gguf_read_value(mo_cursor_t *cursor, mo_metadata_t *value) {
    uint64_t type = 0, count = 1;
    TRY(mo_gguf_read_number(cursor, 4, &type));
    if ((value->is_array = type == ARRAY))
        TRY(mo_gguf_read_number(cursor, 4, &type));
    if (type == ARRAY)
        return FAIL(MO_UNSUPPORTED, "it is a nested array, which ggml refuses too");
    if (type >= COUNT(value_types))
        return INVALID("%" PRIu64 " is not a type of value", type);
    value->dtype = value_types[type];
    const size_t size = type == STRING ? 8 : (size_t)mo_dtype_block_bytes(value->dtype);
    if (value->is_array)
        TRY(mo_gguf_read_count(cursor, size, "values in an array", &count));
    if (cursor->at + count * size > MO_GGUF_METADATA_BYTES)
        return FAIL(MO_UNSUPPORTED, "the metadata is past the limit of %d bytes",
                    MO_GGUF_METADATA_BYTES);
    value->count = (size_t)count;
    value->lengths = NULL;
    if (type == STRING)
        return read_texts(cursor, value);
    const uint8_t *bytes = NULL;
    TRY(take(cursor, count * size, &bytes));
    uint8_t *copy = (uint8_t *)mo_store_text(cursor->store, bytes, value->count * size);
    for (size_t i = 0; copy && value->dtype == MO_BOOL && i < value->count; i++)
        copy[i] = copy[i] != 0;
    return (value->values = copy) ? MO_OK : NO_MEMORY();
}

/* Text, whose dtype is 0, is the first gap in the table. */
static size_t number_of(mo_dtype_t dtype) {
    size_t number = 0;
    while (number < COUNT(value_types) && value_types[number] != dtype)
        number++;
    return number;
}

bool mo_gguf_has_value_type(mo_dtype_t dtype) {
    return number_of(dtype) < COUNT(value_types);
}

void mo_gguf_add_string(mo_bytes_t *out, const char *text, size_t length) {
    mo_bytes_add_number(out, length, 8);
    mo_bytes_add(out, text, length);
}

void mo_gguf_add_value(mo_bytes_t *out, const mo_metadata_t *value) {
    if (value->is_array)
        mo_bytes_add_number(out, ARRAY, 4);
    mo_bytes_add_number(out, number_of(value->dtype), 4);
    if (value->is_array)
        mo_bytes_add_number(out, value->count, 8);
    if (value->dtype)
        mo_bytes_add(out, value->values, value->count * (size_t)mo_dtype_block_bytes(value->dtype));
    for (size_t i = 0; !value->dtype && i < value->count; i++) {
        const char *text = mo_metadata_text(value, i);
        mo_gguf_add_string(out, text, value->lengths ? value->lengths[i] : strlen(text));
    }
}
