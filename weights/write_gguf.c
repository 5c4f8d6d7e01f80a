/* A GGUF 3 header, as ggml needs it: tensors in order, each padded to the alignment. */
#include "gguf_values.h"
#include "notes.h"
#include "outline.h"

#include <string.h>

typedef struct {
    mo_bytes_t *out;
    uint64_t count;
} pairs_t;

static void add_pair(pairs_t *pairs, const char *prefix, const char *key,
                     const mo_metadata_t *value) {
    mo_bytes_add_number(pairs->out, strlen(prefix) + strlen(key), 8);
    mo_bytes_add(pairs->out, prefix, strlen(prefix));
    mo_bytes_add(pairs->out, key, strlen(key));
    mo_gguf_add_value(pairs->out, value);
    pairs->count++;
}

static void add_text(pairs_t *pairs, const char *prefix, const char *key, const char *text) {
    add_pair(pairs, prefix, key, &(mo_metadata_t){.count = 1, &text, NULL});
}

static void add_u32(pairs_t *pairs, const char *prefix, const char *key, uint32_t number) {
    add_pair(pairs, prefix, key, &(mo_metadata_t){.dtype = MO_U32, .count = 1, &number, NULL});
}

/* The alignment is the caller's own, unless a prepacked tensor needs more. If the caller gives none
 * it is GGUF's default, since llama-quantize and llama-gguf-split copy the key but pad as if there
 * were none. */
static mo_status_t choose_alignment(const mo_outline_t *outline, uint64_t *alignment) {
    const mo_metadata_t *given = mo_table_find(&outline->metadata, "general.alignment");
    *alignment = MO_GGUF_ALIGNMENT;
    if (given && (!mo_metadata_as_count(given, alignment) || *alignment == 0 ||
                  *alignment > MO_GGUF_MOST_ALIGNMENT))
        return INVALID("general.alignment must be one whole number from 1 to %d",
                       MO_GGUF_MOST_ALIGNMENT);
    if (*alignment < 8 ||
        (*alignment & (*alignment - 1))) /* the specification or ggml would object */
        *alignment = MO_PACKED_ALIGNMENT;
    for (size_t i = 0; i < outline->tensors.count && *alignment < MO_PACKED_ALIGNMENT; i++)
        if (mo_declared_at(outline, i)->stored.desc_text)
            *alignment = MO_PACKED_ALIGNMENT;
    return MO_OK;
}

/* The writer sets these keys itself. Whether its file is split does not depend on where the
 * metadata came from. */
static bool is_ours_to_set(const char *key) {
    return strcmp(key, "general.alignment") == 0 || strcmp(key, "split.no") == 0 ||
           strcmp(key, "split.count") == 0 || strcmp(key, "split.tensors.count") == 0;
}

static void add_split(pairs_t *pairs, const mo_outline_t *shard) {
    add_pair(
        pairs, "", "split.no",
        &(mo_metadata_t){.dtype = MO_U16, .count = 1, &(uint16_t){(uint16_t)shard->shard}, NULL});
    add_pair(pairs, "", "split.count",
             &(mo_metadata_t){
                 .dtype = MO_U16, .count = 1, &(uint16_t){(uint16_t)shard->shard_count}, NULL});
    add_pair(
        pairs, "", "split.tensors.count",
        &(mo_metadata_t){
            .dtype = MO_S32, .count = 1, &(int32_t){(int32_t)shard->whole->tensors.count}, NULL});
}

static bool has_blocks(const mo_outline_t *outline) {
    for (size_t i = 0; i < outline->tensors.count; i++) {
        const mo_dtype_t dtype = mo_declared_at(outline, i)->stored.entry.dtype;
        if (!dtype || mo_dtype_class(dtype) == MO_CLASS_BLOCK)
            return true;
    }
    return false;
}

/* Of a split model, only the first part has the metadata. */
static void add_pairs(pairs_t *pairs, const mo_outline_t *outline, uint32_t alignment) {
    for (size_t i = 0; i < outline->metadata.count && outline->shard == 0; i++)
        if (!is_ours_to_set(outline->metadata.items[i].name))
            add_pair(pairs, "", outline->metadata.items[i].name, outline->metadata.items[i].item);
    if (alignment != MO_GGUF_ALIGNMENT || mo_table_find(&outline->metadata, "general.alignment"))
        add_u32(pairs, "", "general.alignment", alignment);
    if (outline->whole)
        add_split(pairs, outline);
    bool has_notes = false;
    for (size_t i = 0; i < outline->tensors.count; i++) {
        const mo_stored_t *tensor = &mo_declared_at(outline, i)->stored;
        const bool is_doubted =
            tensor->entry.size_is_unchecked && mo_gguf_type_numbered(tensor->gguf_number);
        has_notes |= tensor->desc_text || tensor->scaled_text || is_doubted;
        if (is_doubted)
            add_u32(pairs, MO_UNKNOWN_NOTE, tensor->entry.name, tensor->gguf_number);
        if (tensor->desc_text)
            add_text(pairs, MO_DESC_NOTE, tensor->entry.name, tensor->desc_text);
        if (tensor->scaled_text)
            add_text(pairs, MO_SCALED_NOTE, tensor->entry.name, tensor->scaled_text);
    }
    if (has_notes)
        add_text(pairs, "", MO_VERSION_NOTE, mo_outline_version(outline));
    if (outline->shard == 0 && has_blocks(outline->whole ? outline->whole : outline) &&
        !mo_table_find(&outline->metadata, "general.quantization_version"))
        add_u32(pairs, "", "general.quantization_version", 2);
}

mo_status_t mo_lay_out_gguf(const mo_outline_t *outline, mo_bytes_t *header, uint64_t *data_size) {
    enum { PAIR_COUNT_AT = 16 };
    uint64_t alignment = 0;
    TRY(choose_alignment(outline, &alignment));
    pairs_t pairs = {header, 0};
    mo_bytes_add(header, "GGUF\3\0\0\0", 8);
    mo_bytes_add_number(header, outline->tensors.count, 8);
    mo_bytes_add_number(header, 0, 8);
    add_pairs(&pairs, outline, (uint32_t)alignment);
    if (header->failed)
        return NO_MEMORY();
    TRY(mo_check_key_count(pairs.count));
    if (header->size > MO_GGUF_METADATA_BYTES)
        return FAIL(
            MO_UNSUPPORTED,
            "its metadata would have %zu bytes, past the limit of %d; save large arrays as tensors",
            header->size, MO_GGUF_METADATA_BYTES);
    memcpy(header->bytes + PAIR_COUNT_AT, &pairs.count, sizeof pairs.count);
    *data_size = 0;
    for (size_t i = 0; i < outline->tensors.count; i++) {
        mo_stored_t *tensor = &mo_declared_at(outline, i)->stored;
        const mo_weights_entry_t *entry = &tensor->entry;
        mo_gguf_add_string(header, entry->name, strlen(entry->name));
        mo_bytes_add_number(header, (uint64_t)entry->rank, 4);
        for (int d = entry->rank - 1; d >= 0; d--)
            mo_bytes_add_number(header, (uint64_t)entry->dims[d], 8);
        mo_bytes_add_number(header, tensor->gguf_number, 4);
        mo_bytes_add_number(header, tensor->entry.offset = *data_size, 8);
        *data_size += (entry->size + alignment - 1) / alignment * alignment;
    }
    mo_bytes_pad(header, (size_t)alignment, 0);
    return MO_OK;
}
