#include "lookup.h"

mo_weights_format_t mo_weights_format(const mo_weights_t *weights) {
    return weights ? weights->format : (mo_weights_format_t)0;
}

size_t mo_weights_count(const mo_weights_t *weights) {
    return weights ? weights->tensors.count : 0;
}

size_t mo_weights_file_count(const mo_weights_t *weights) {
    return weights ? weights->files.count : 0;
}

const mo_weights_file_t *mo_weights_file(const mo_weights_t *weights, size_t index) {
    if (index >= mo_weights_file_count(weights))
        return NULL;
    return &((const mo_mapped_file_t *)weights->files.items[index].item)->entry;
}

const char *mo_weights_name(const mo_weights_t *weights, size_t index) {
    return index < mo_weights_count(weights) ? weights->tensors.items[index].name : NULL;
}

const mo_weights_entry_t *mo_weights_find(const mo_weights_t *weights, const char *name) {
    const mo_stored_t *tensor = weights ? mo_table_find(&weights->tensors, name) : NULL;
    return tensor ? &tensor->entry : NULL;
}

size_t mo_weights_metadata_count(const mo_weights_t *weights) {
    return weights ? weights->metadata.count : 0;
}

const mo_metadata_t *mo_weights_metadata(const mo_weights_t *weights, size_t index) {
    return index < mo_weights_metadata_count(weights) ? weights->metadata.items[index].item : NULL;
}

const mo_metadata_t *mo_weights_find_metadata(const mo_weights_t *weights, const char *key) {
    return weights ? mo_table_find(&weights->metadata, key) : NULL;
}

mo_status_t mo_find_stored(const mo_stored_t **out, const mo_weights_t *weights, const char *name) {
    REQUIRE(weights);
    REQUIRE(name);
    if (!(*out = mo_table_find(&weights->tensors, name)))
        return INVALID("%.400s has no tensor \"%.400s\"", weights->files.items[0].name, name);
    return MO_OK;
}

mo_status_t mo_describe_stored(mo_desc_t **out, const mo_stored_t *tensor) {
    static const char fortran[] = "lkjihgfedcba";
    const mo_weights_entry_t *entry = &tensor->entry;
    if (!entry->dtype)
        return FAIL(
            MO_UNSUPPORTED,
            "there is no descriptor for %.100s of rank %d; mo_weights_get_bytes gives its bytes",
            entry->type, entry->rank);
    if (tensor->desc_text)
        return mo_desc_parse(out, tensor->desc_text);
    return mo_desc_create(
        out, entry->dtype, entry->rank, entry->dims,
        tensor->entry.is_fortran && entry->rank ? fortran + MO_MAX_RANK - entry->rank : NULL);
}

bool mo_lies_row_major(const mo_stored_t *tensor) {
    if (!tensor->desc_text)
        return !tensor->entry.is_fortran;
    const mo_weights_entry_t *entry = &tensor->entry;
    mo_desc_t *own = NULL, *plain = NULL;
    const bool is_plain =
        mo_describe_stored(&own, tensor) == MO_OK &&
        mo_desc_create(&plain, entry->dtype, entry->rank, entry->dims, NULL) == MO_OK &&
        mo_desc_equal(own, plain);
    mo_desc_release(own);
    mo_desc_release(plain);
    return is_plain;
}

const uint8_t *mo_stored_bytes(const mo_stored_t *tensor) {
    return (const uint8_t *)mo_memory_get_data_handle(tensor->file->memory) + tensor->entry.offset;
}

mo_status_t mo_view_stored(mo_memory_t **out, const mo_stored_t *tensor, const mo_desc_t *desc,
                           unsigned flags) {
    const bool is_aligned =
        (uintptr_t)mo_stored_bytes(tensor) % (unsigned)mo_dtype_block_bytes(mo_desc_dtype(desc)) ==
        0;
    return mo_memory_view(out, tensor->file->memory, desc, (size_t)tensor->entry.offset,
                          flags | (is_aligned ? 0U : MO_UNALIGNED));
}

static mo_status_t view(mo_memory_t **out, const mo_weights_t *weights, const mo_stored_t *tensor,
                        bool as_bytes) {
    mo_desc_t *desc = NULL;
    TRY(as_bytes ? mo_desc_create(&desc, MO_U8, 1, (int64_t[]){(int64_t)tensor->entry.size}, NULL)
                 : mo_describe_stored(&desc, tensor));
    mo_status_t status = mo_view_stored(out, tensor, desc, weights->flags & MO_TRUST_PADDING);
    mo_desc_release(desc);
    if (status == MO_OK && (status = mo_memory_set_label(*out, tensor->entry.name)) != MO_OK) {
        mo_memory_release(*out);
        *out = NULL;
    }
    return status;
}

static mo_status_t get(mo_memory_t **out, const mo_weights_t *weights, const char *name,
                       bool as_bytes) {
    const mo_stored_t *tensor = NULL;
    REQUIRE(out);
    *out = NULL;
    TRY(mo_find_stored(&tensor, weights, name));
    return mo_blame(name, view(out, weights, tensor, as_bytes));
}

mo_status_t mo_weights_get(mo_memory_t **out, const mo_weights_t *weights, const char *name) {
    return get(out, weights, name, false);
}

mo_status_t mo_weights_get_bytes(mo_memory_t **out, const mo_weights_t *weights, const char *name) {
    return get(out, weights, name, true);
}
