/* Reading a safetensors file, and the index of several. */
#include "json.h"
#include "notes.h"
#include "readers.h"

#include <stdlib.h>
#include <string.h>

#ifdef MO_HAVE_YAJL
typedef struct {
    const mo_source_t *source;
    uint64_t data;    /* where the tensors' bytes start */
    mo_table_t stale; /* tensors that are checked with the rest of the file, and then left out */
} reading_t;

/* Whether the index sends this name to another shard. */
static bool is_stale(const mo_source_t *source, const char *name) {
    const char *shard = source->shard_of ? mo_table_find(source->shard_of, name) : NULL;
    return shard && strcmp(shard, source->shard) != 0;
}

static bool read_counts(const mo_json_t *list, int64_t *counts) {
    for (const mo_json_t *item = list->first_child; item; item = item->next_sibling)
        if (!mo_json_as_count(item, counts++))
            return false;
    return true;
}

/* A tensor of a type that we do not know is as large as its offsets say. */
static mo_status_t read_tensor(reading_t *reading, const mo_json_t *fields) {
    const mo_source_t *source = reading->source;
    const mo_json_t *type_name = mo_json_member(fields, "dtype", MO_JSON_STRING),
                    *shape = mo_json_member(fields, "shape", MO_JSON_ARRAY),
                    *offsets = mo_json_member(fields, "data_offsets", MO_JSON_ARRAY);
    mo_stored_t *tensor = NULL;
    int64_t *dims = NULL, range[2] = {0, 0};
    mo_table_t *tensors =
        is_stale(source, fields->key) ? &reading->stale : &source->weights->tensors;
    TRY(mo_add_tensor(&tensor, &dims, tensors, source, fields->key, strlen(fields->key),
                      shape ? shape->size : 0));
    if (!type_name || !shape || !offsets || offsets->size != 2 || !read_counts(shape, dims) ||
        !read_counts(offsets, range))
        return INVALID("it needs a dtype, a shape and two data_offsets, with whole numbers that "
                       "are not negative and fit 63 bits");
    if (range[1] < range[0])
        return INVALID("its data_offsets end before they begin");
    const mo_stored_type_t *type = mo_type_named(MO_FORMAT_SAFETENSORS, type_name->text);
    const uint64_t size = tensor->entry.size = (uint64_t)(range[1] - range[0]);
    tensor->entry.offset = reading->data + (uint64_t)range[0];
    if (type)
        TRY(mo_set_type(tensor, type));
    else if (!(tensor->entry.type =
                   mo_store_text(&source->weights->store, type_name->text, type_name->size)))
        return NO_MEMORY();
    if (tensor->entry.size != size)
        return INVALID("its shape takes %" PRIu64 " bytes, but its data_offsets span %" PRIu64,
                       tensor->entry.size, size);
    if (tensors == &reading->stale)
        source->file->entry.unread_size += size;
    return MO_OK;
}

static mo_status_t add_text(mo_weights_t *weights, const char *key, const void *text,
                            size_t length) {
    mo_metadata_t value;
    TRY(mo_make_text(&value, &weights->store, key, text, length));
    return mo_add_metadata(weights, &value, true);
}

static mo_status_t read_metadata(const reading_t *reading, const mo_json_t *pairs) {
    if (pairs->kind != MO_JSON_OBJECT && pairs->kind != MO_JSON_NULL)
        return INVALID("it must map texts to texts");
    for (const mo_json_t *pair = pairs->first_child; pair; pair = pair->next_sibling) {
        if (pair->kind != MO_JSON_STRING)
            return INVALID("the value of \"%.200s\" is not a text", pair->key);
        /* The notes of a stale copy must not be applied to the tensor in use. */
        if (!is_stale(reading->source, mo_after_prefix(pair->key, MO_DESC_NOTE)) &&
            !is_stale(reading->source, mo_after_prefix(pair->key, MO_SCALED_NOTE)))
            TRY(add_text(reading->source->weights, pair->key, pair->text, pair->size));
    }
    return MO_OK;
}

static mo_status_t check_coverage(const mo_source_t *source, mo_stored_t *const *sorted,
                                  uint64_t end) {
    for (; *sorted; end += (*sorted++)->entry.size)
        if ((*sorted)->entry.offset != end)
            return INVALID("the data of \"%.200s\" %s", (*sorted)->entry.name,
                           (*sorted)->entry.offset < end ? "overlaps that of another tensor"
                           : (*sorted)->entry.offset > source->size
                               ? "starts past the end of the file"
                               : "leaves a gap before it");
    if (end < source->size)
        return INVALID("it has %" PRIu64 " bytes, but its tensors end at %" PRIu64, source->size,
                       end);
    return end > source->size ? mo_refuse_truncated(source, end, true) : MO_OK;
}

static mo_status_t read_header_member(void *reading, const mo_json_t *member) {
    return mo_blame(member->key, strcmp(member->key, "__metadata__") == 0
                                     ? read_metadata(reading, member)
                                     : read_tensor(reading, member));
}

static mo_status_t read_header(reading_t *reading, const char *text, size_t size) {
    const mo_source_t *source = reading->source;
    const size_t first = source->weights->tensors.count;
    TRY(mo_json_read_members(text, size, read_header_member, reading));
    mo_stored_t **sorted = mo_sort_by_offset(source->weights, first, &reading->stale);
    const mo_status_t status = sorted ? check_coverage(source, sorted, reading->data) : NO_MEMORY();
    free(sorted);
    return status;
}

mo_status_t mo_read_safetensors(const mo_source_t *source) {
    uint64_t length = 0;
    memcpy(&length, source->bytes, sizeof length);
    if (length > MO_MOST_JSON_BYTES)
        return INVALID("its header claims %" PRIu64 " bytes, past the limit of %d", length,
                       MO_MOST_JSON_BYTES);
    if (length > source->size - sizeof length)
        return mo_refuse_truncated(source, sizeof length + length, false);
    reading_t reading = {source, .data = sizeof length + length};
    const mo_status_t status =
        read_header(&reading, (const char *)source->bytes + sizeof length, (size_t)length);
    mo_table_free(&reading.stale);
    return status;
}

typedef struct {
    mo_weights_t *weights;
    mo_table_t *shard_of;
    bool has_map;
} index_t;

static mo_status_t read_map(index_t *index, const mo_json_t *map) {
    mo_store_t *store = &index->weights->store;
    index->has_map = true;
    for (const mo_json_t *pair = map->first_child; pair; pair = pair->next_sibling) {
        if (pair->kind != MO_JSON_STRING || strlen(pair->text) != pair->size)
            return INVALID("the shard of \"%.200s\" is not a file's name", pair->key);
        const char *name = mo_store_text(store, pair->key, strlen(pair->key));
        const char *given = pair->text;
        while (strncmp(given, "./", 2) == 0)
            given += 2;
        char *shard = mo_store_text(store, given, strlen(given));
        TRY(name && shard ? mo_table_add(index->shard_of, name, shard, "tensor name")
                          : NO_MEMORY());
    }
    return MO_OK;
}

/* An index's metadata may be any JSON, which becomes text. */
static mo_status_t read_index_value(mo_weights_t *weights, const mo_json_t *pair) {
    if (pair->text)
        return add_text(weights, pair->key, pair->text, pair->size);
    mo_bytes_t text = {0};
    mo_status_t status = mo_json_format(&text, pair);
    if (status == MO_OK)
        status = add_text(weights, pair->key, text.bytes, text.size);
    free(text.bytes);
    return status;
}

static mo_status_t read_index_member(void *context, const mo_json_t *member) {
    index_t *index = context;
    if (member->kind != MO_JSON_OBJECT)
        return MO_OK;
    if (strcmp(member->key, "weight_map") == 0)
        return read_map(index, member);
    if (strcmp(member->key, "metadata") == 0)
        for (const mo_json_t *pair = member->first_child; pair; pair = pair->next_sibling)
            TRY(read_index_value(index->weights, pair));
    return MO_OK;
}

mo_status_t mo_read_index(const mo_source_t *source, mo_table_t *shard_of) {
    const size_t mark = *source->bytes == 0xEF ? 3 : 0;
    if (source->size > MO_MOST_JSON_BYTES)
        return INVALID("it is past the limit of %d bytes for an index", MO_MOST_JSON_BYTES);
    index_t index = {source->weights, shard_of, false};
    TRY(mo_json_read_members((const char *)source->bytes + mark, (size_t)source->size - mark,
                             read_index_member, &index));
    if (!index.has_map)
        return FAIL(MO_UNSUPPORTED,
                    "it is JSON, but no safetensors index, as it has no weight_map");
    return MO_OK;
}
#else
mo_status_t mo_read_safetensors(const mo_source_t *source) {
    (void)source;
    return NO_JSON();
}

mo_status_t mo_read_index(const mo_source_t *source, mo_table_t *shard_of) {
    (void)shard_of;
    return mo_read_safetensors(source);
}
#endif
