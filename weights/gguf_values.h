/* Reading and writing GGUF's numbers, strings and typed values. */
#ifndef MO_WEIGHTS_GGUF_VALUES_H
#define MO_WEIGHTS_GGUF_VALUES_H

#include "contents.h"

enum {
    MO_GGUF_RANK = 4,
    MO_GGUF_ALIGNMENT = 32,
    MO_GGUF_MOST_ALIGNMENT = 1 << 20,
    MO_GGUF_KEY_BYTES = 65535,
    MO_GGUF_METADATA_BYTES = 1 << 30 /* the largest tokenizers take 20 MB */
};

typedef struct {
    const mo_source_t *source;
    uint64_t at;
    mo_store_t *store; /* The values that are read are kept here. */
} mo_cursor_t;

/* Each of these calls refuses to read past the end of the file. */
mo_status_t mo_gguf_read_number(mo_cursor_t *cursor, size_t size, uint64_t *number);
mo_status_t mo_gguf_read_string(mo_cursor_t *cursor, const char **text, size_t *length);

/* Reads a count of items that take at least `size` bytes each. It refuses a count that the rest of
 * the file could not hold. */
mo_status_t mo_gguf_read_count(mo_cursor_t *cursor, size_t size, const char *what, uint64_t *count);

/* Reads a type and a value into the store. The key of `value` is left alone. */
mo_status_t mo_gguf_read_value(mo_cursor_t *cursor, mo_metadata_t *value);

bool mo_gguf_has_value_type(mo_dtype_t dtype);

void mo_gguf_add_string(mo_bytes_t *out, const char *text, size_t length);
void mo_gguf_add_value(mo_bytes_t *out, const mo_metadata_t *value);

#endif
