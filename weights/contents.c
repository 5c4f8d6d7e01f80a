#include "contents.h"

#include <stdlib.h>
#include <string.h>

mo_status_t mo_add_file(mo_source_t *source, mo_weights_t *weights, const char *path,
                        mo_memory_t *memory) {
    mo_mapped_file_t *file = mo_store_take(&weights->store, 1, sizeof *file);
    mo_status_t status = file ? mo_memory_set_label(memory, path) : NO_MEMORY();
    if (status == MO_OK)
        status = mo_table_add(&weights->files, path, file, "file");
    if (status != MO_OK) {
        mo_memory_release(memory);
        return status;
    }
    *file = (mo_mapped_file_t){{sizeof file->entry, path, 0}, memory};
    *source = (mo_source_t){weights, path, file, mo_memory_get_data_handle(memory),
                            .size = mo_desc_size(mo_memory_desc(memory))};
    return MO_OK;
}

mo_status_t mo_add_tensor(mo_stored_t **out, int64_t **dims, mo_table_t *tensors,
                          const mo_source_t *source, const char *name, size_t length, size_t rank) {
    mo_store_t *store = &source->weights->store;
    if (!mo_is_utf8_without_nul(name, length))
        return INVALID("the name of tensor %zu is not UTF-8 text", tensors->count);
    mo_stored_t *tensor = *out = mo_store_take(store, 1, sizeof *tensor);
    *dims = mo_store_take(store, rank, sizeof **dims);
    name = mo_store_text(store, name, length);
    if (!tensor || !*dims || !name)
        return NO_MEMORY();
    *tensor =
        (mo_stored_t){{sizeof tensor->entry, name, .rank = (int)rank, *dims, .path = source->path},
                      .file = source->file};
    return mo_table_add(tensors, name, tensor, "tensor name");
}

mo_status_t mo_set_type(mo_stored_t *tensor, const mo_stored_type_t *type) {
    mo_weights_entry_t *entry = &tensor->entry;
    entry->type = type->name;
    entry->dtype = entry->rank <= MO_MAX_RANK ? type->dtype : (mo_dtype_t)0;
    return mo_measure_stored(type, entry->rank, entry->dims, &entry->size);
}

static int by_offset(const void *left, const void *right) {
    const mo_stored_t *a = *(mo_stored_t *const *)left, *b = *(mo_stored_t *const *)right;
    if (a->entry.offset != b->entry.offset)
        return a->entry.offset < b->entry.offset ? -1 : 1;
    return (a->entry.size > b->entry.size) - (a->entry.size < b->entry.size);
}

mo_stored_t **mo_sort_by_offset(const mo_weights_t *weights, size_t first,
                                const mo_table_t *others) {
    const size_t listed = weights->tensors.count - first,
                 count = listed + (others ? others->count : 0);
    mo_stored_t **sorted = calloc(count + 1, sizeof(mo_stored_t *));
    for (size_t i = 0; sorted && i < count; i++)
        sorted[i] =
            i < listed ? weights->tensors.items[first + i].item : others->items[i - listed].item;
    if (sorted)
        qsort(sorted, count, sizeof(mo_stored_t *), by_offset);
    return sorted;
}

mo_status_t mo_refuse_truncated(const mo_source_t *source, uint64_t needed, bool is_exact) {
    return INVALID("it is truncated: it has %" PRIu64 " bytes, and should have %s%" PRIu64,
                   source->size, is_exact ? "" : "at least ", needed);
}

mo_status_t mo_add_metadata(mo_weights_t *weights, const mo_metadata_t *value, bool may_repeat) {
    const bool is_note = strncmp(value->key, MO_NOTE_PREFIX, strlen(MO_NOTE_PREFIX)) == 0;
    mo_table_t *table = is_note ? &weights->notes : &weights->metadata;
    if (may_repeat && mo_table_find(table, value->key))
        return MO_OK;
    mo_metadata_t *kept = mo_store_take(&weights->store, 1, sizeof *kept);
    if (!kept)
        return NO_MEMORY();
    *kept = *value;
    return mo_table_add(table, kept->key, kept, "key");
}

mo_status_t mo_make_text(mo_metadata_t *value, mo_store_t *store, const char *key, const char *text,
                         size_t length) {
    const char **texts = mo_store_take(store, 1, sizeof *texts);
    size_t *lengths = mo_store_take(store, 1, sizeof *lengths);
    *value = (mo_metadata_t){sizeof *value, mo_store_text(store, key, strlen(key)), .count = 1,
                             texts, lengths};
    if (!texts || !lengths || !value->key || !(*texts = mo_store_text(store, text, length)))
        return NO_MEMORY();
    *lengths = length;
    return MO_OK;
}

bool mo_metadata_as_count(const mo_metadata_t *value, uint64_t *count) {
    if (!value || value->is_array)
        return false;
    const mo_dtype_class_t kind = mo_dtype_class(value->dtype);
    if (kind != MO_CLASS_SIGNED && kind != MO_CLASS_UNSIGNED)
        return false;
    const int bits = mo_dtype_bits(value->dtype);
    *count = 0;
    memcpy(count, value->values, (size_t)bits / 8);
    return kind == MO_CLASS_UNSIGNED || !(*count >> (bits - 1));
}
