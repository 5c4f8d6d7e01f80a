#include "outline.h"

#include "gguf_values.h"
#include "lookup.h"
#include "notes.h"
#include "scaled.h"

#include <stdlib.h>
#include <string.h>

enum { GGML_NAME_BYTES = 63, FIRST_SIZE_OF_METADATA = SIZE_UP_TO(mo_metadata_t, lengths) };

static mo_status_t check_metadata(const mo_outline_t *outline, const mo_metadata_t *value) {
    const size_t length = strlen(value->key);
    if (outline->format == MO_FORMAT_NPY)
        return FAIL(MO_UNSUPPORTED, "a .npy file has no metadata");
    if (!mo_is_utf8_without_nul(value->key, length) ||
        (outline->format == MO_FORMAT_GGUF && (length == 0 || length > MO_GGUF_KEY_BYTES)))
        return INVALID("a key must be UTF-8 text, and in GGUF of 1 to %d bytes", MO_GGUF_KEY_BYTES);
    if (strncmp(value->key, MO_NOTE_PREFIX, strlen(MO_NOTE_PREFIX)) == 0)
        return INVALID("keys that start with " MO_NOTE_PREFIX " are the library's own");
    if (!mo_gguf_has_value_type(value->dtype) || (!value->is_array && value->count != 1) ||
        value->count > INT32_MAX / 8)
        return INVALID(
            "it must be one text or number of a type that GGUF has, or an array of those");
    if (value->count)
        REQUIRE(value->values);
    for (size_t i = 0; !value->dtype && i < value->count; i++)
        REQUIRE(mo_metadata_text(value, i));
    return MO_OK;
}

/* Writing a value and reading it again makes a deep copy. */
static mo_status_t copy_value(mo_metadata_t *copy, mo_store_t *store, const mo_metadata_t *value) {
    mo_bytes_t bytes = {0};
    mo_gguf_add_value(&bytes, value);
    *copy =
        (mo_metadata_t){sizeof *copy, .key = mo_store_text(store, value->key, strlen(value->key))};
    const mo_status_t status =
        bytes.failed || !copy->key
            ? NO_MEMORY()
            : mo_gguf_read_value(
                  &(mo_cursor_t){&(mo_source_t){.bytes = bytes.bytes, .size = bytes.size}, 0,
                                 store},
                  copy);
    free(bytes.bytes);
    return status;
}

mo_status_t mo_outline_add_metadata(mo_outline_t *outline, const mo_metadata_t *given) {
    mo_metadata_t value, *copy = mo_store_take(&outline->store, 1, sizeof *copy);
    REQUIRE(given);
    TRY(mo_weights_read_sized(&value, sizeof value, given, FIRST_SIZE_OF_METADATA));
    REQUIRE(value.key);
    TRY(mo_blame(value.key, check_metadata(outline, &value)));
    TRY(copy ? copy_value(copy, &outline->store, &value) : NO_MEMORY());
    return mo_table_add(&outline->metadata, copy->key, copy, "key");
}

static mo_status_t check_name(const mo_outline_t *outline, const char *name) {
    const size_t length = strlen(name);
    if (!mo_is_utf8_without_nul(name, length))
        return INVALID("a name must be UTF-8 text");
    if (outline->format == MO_FORMAT_GGUF && length > GGML_NAME_BYTES)
        return INVALID("the name has %zu bytes, and ggml opens no GGUF file with more than %d",
                       length, GGML_NAME_BYTES);
    if (outline->format == MO_FORMAT_SAFETENSORS && strcmp(name, "__metadata__") == 0)
        return INVALID("safetensors keeps that name for its metadata");
    if (outline->format == MO_FORMAT_NPY && outline->tensors.count)
        return INVALID("a .npy file holds only one tensor");
    return MO_OK;
}

/* Adds a tensor to the outline, and takes over `desc` even on failure. */
static mo_status_t add(mo_outline_t *outline, const mo_stored_t *stored, mo_desc_t *desc) {
    mo_store_t *store = &outline->store;
    const mo_weights_entry_t *given = &stored->entry;
    mo_declared_t *tensor = mo_store_take(store, 1, sizeof *tensor);
    mo_stored_t own = *stored;
    own.scaled_text = NULL;
    own.joined = NULL;
    own.entry.name = mo_store_text(store, given->name, strlen(given->name));
    own.entry.type = mo_store_text(store, given->type, strlen(given->type));
    own.entry.dims =
        (void *)mo_store_text(store, given->dims, (size_t)given->rank * sizeof *given->dims);
    if (stored->desc_text)
        own.desc_text = mo_store_text(store, stored->desc_text, strlen(stored->desc_text));
    mo_status_t status = check_name(outline, given->name);
    if (status == MO_OK && (!tensor || !own.entry.name || !own.entry.type || !own.entry.dims ||
                            !own.desc_text != !stored->desc_text))
        status = NO_MEMORY();
    if (status == MO_OK && given->size > INT64_MAX / 2 - outline->size)
        status = FAIL(MO_OVERFLOW, "the file would have more than 2^62 bytes");
    if (status == MO_OK)
        status = mo_table_add(&outline->tensors, own.entry.name, tensor, "tensor name");
    if (status != MO_OK) {
        mo_desc_release(desc);
        return status;
    }
    *tensor = (mo_declared_t){own, .desc = desc};
    outline->size += given->size;
    return MO_OK;
}

/* A dim of 0 that is not the innermost crashes ggml 0.12. */
static bool suits_ggml(const mo_desc_t *desc) {
    for (int d = 0; d < mo_desc_rank(desc) - 1; d++)
        if (mo_desc_dims(desc)[d] == 0)
            return false;
    return mo_desc_rank(desc) <= MO_GGUF_RANK;
}

/* Whether the descriptor has blocks or a halo. */
static bool is_prepacked(const mo_desc_t *desc) {
    for (int d = 0; d < mo_desc_rank(desc); d++)
        if (mo_desc_halo_before(desc)[d] || mo_desc_halo_after(desc)[d])
            return true;
    return mo_desc_block_count(desc) > 0;
}

/* Whether the descriptor is a plain array in row-major order or, if `reversed`, column-major. */
static bool is_in_order(const mo_desc_t *desc, bool reversed) {
    int64_t stride = 1;
    for (int i = 0, rank = mo_desc_rank(desc); i < rank && mo_desc_size(desc); i++) {
        const int d = reversed ? i : rank - 1 - i;
        if (mo_desc_dims(desc)[d] > 1 && mo_desc_strides(desc)[d] != stride)
            return false;
        stride *= mo_desc_dims(desc)[d];
    }
    return !is_prepacked(desc);
}

/* Chooses the dense descriptor that a tensor is saved in. */
static mo_status_t choose_desc(mo_desc_t **out, const mo_desc_t *desc, mo_weights_format_t format,
                               bool keeps_order) {
    const bool as_it_lies = format == MO_FORMAT_NPY ? keeps_order && is_in_order(desc, true)
                                                    : keeps_order || is_prepacked(desc);
    return as_it_lies
               ? mo_desc_create_like(out, desc, mo_desc_dtype(desc), mo_desc_dims(desc), NULL)
               : mo_desc_create(out, mo_desc_dtype(desc), mo_desc_rank(desc), mo_desc_dims(desc),
                                NULL);
}

mo_status_t mo_outline_declare(mo_outline_t *outline, const char *name, const mo_desc_t *desc,
                               bool keeps_order) {
    const mo_weights_format_t format = outline->format;
    const mo_stored_type_t *type = mo_type_for(format, mo_desc_dtype(desc));
    if (!type && format == MO_FORMAT_NPY)
        return FAIL(MO_UNSUPPORTED,
                    "NumPy has no %s; convert it to a wider type, or save safetensors",
                    mo_dtype_name(mo_desc_dtype(desc)));
    mo_desc_t *dense = NULL;
    TRY(choose_desc(&dense, desc, format, keeps_order));
    const int64_t size = (int64_t)mo_desc_size(dense);
    mo_stored_t stored = {
        .entry = {.name = name, .rank = mo_desc_rank(dense), mo_desc_dims(dense), (uint64_t)size}};
    char text[MO_DESC_TEXT_SIZE];
    if (format == MO_FORMAT_NPY) {
        stored.entry.is_fortran = !is_in_order(dense, false);
    } else if (!type || !is_in_order(dense, false) || mo_desc_padding_size(dense) ||
               (format == MO_FORMAT_GGUF && !suits_ggml(dense))) {
        type = mo_type_for(format, format == MO_FORMAT_GGUF ? MO_S8 : MO_U8);
        mo_desc_format(dense, text, sizeof text);
        stored.desc_text = text;
        stored.entry.rank = 1;
        stored.entry.dims = &size;
    }
    /* A descriptor with a dim of 0 may have other dims whose product a reader refuses. */
    const mo_status_t status =
        mo_measure_stored(type, stored.entry.rank, stored.entry.dims, &(uint64_t){0});
    if (status != MO_OK) {
        mo_desc_release(dense);
        return status;
    }
    stored.entry.type = type->name;
    stored.entry.dtype = type->dtype;
    stored.gguf_number = type->number;
    return add(outline, &stored, dense);
}

/* Release 1.1 lacked the fnuz types, so its programs put such a tensor as its bytes. */
static mo_status_t add_as_stored(mo_outline_t *outline, const mo_stored_t *tensor,
                                 mo_desc_t *desc) {
    const mo_weights_entry_t *entry = &tensor->entry;
    mo_desc_t *bytes = NULL;
    mo_status_t status = MO_OK;
    if (entry->dtype == MO_F8_E4M3FNUZ || entry->dtype == MO_F8_E5M2FNUZ)
        status = mo_desc_create(&bytes, MO_U8, 1, (int64_t[]){(int64_t)entry->size}, NULL);
    if (status != MO_OK)
        mo_desc_release(desc);
    else if ((status = add(outline, tensor, desc)) != MO_OK)
        mo_desc_release(bytes);
    else
        mo_declared_at(outline, outline->tensors.count - 1)->bytes = bytes;
    return status;
}

static mo_status_t declare_like(mo_outline_t *outline, const mo_stored_t *tensor,
                                mo_weights_format_t its_format) {
    const mo_weights_entry_t *entry = &tensor->entry;
    if (!entry->dtype && its_format != outline->format)
        return FAIL(MO_UNSUPPORTED, "%.100s of rank %d can only be kept in %s", entry->type,
                    entry->rank, mo_format_name(its_format));
    mo_desc_t *desc = NULL;
    TRY(entry->dtype ? mo_describe_stored(&desc, tensor)
                     : mo_desc_create(&desc, MO_U8, 1, (int64_t[]){(int64_t)entry->size}, NULL));
    if (its_format == outline->format && !tensor->desc_text)
        return add_as_stored(outline, tensor, desc);
    const mo_status_t status = mo_outline_declare(outline, entry->name, desc, tensor->desc_text);
    mo_desc_release(desc);
    return status;
}

/* Takes back the tensors from `first` on unless `status` is MO_OK, and otherwise gives the first of
 * them its note. */
static mo_status_t finish_scaled(mo_outline_t *outline, size_t first, const char *note,
                                 mo_status_t status) {
    if (status == MO_OK && !(mo_declared_at(outline, first)->stored.scaled_text =
                                 mo_store_text(&outline->store, note, strlen(note))))
        status = NO_MEMORY();
    for (size_t i = first + 1; i < outline->tensors.count; i++)
        mo_declared_at(outline, i)->continues_object = true;
    while (status != MO_OK && outline->tensors.count > first) {
        const mo_declared_t *last = mo_declared_at(outline, outline->tensors.count - 1);
        outline->size -= last->stored.entry.size;
        mo_desc_release(last->desc);
        mo_desc_release(last->bytes);
        mo_table_remove_last(&outline->tensors);
    }
    return status;
}

mo_status_t mo_outline_declare_like(mo_outline_t *outline, const mo_stored_t *tensor,
                                    mo_weights_format_t its_format) {
    const size_t first = outline->tensors.count;
    const mo_status_t status = declare_like(outline, tensor, its_format);
    return tensor->scaled_text ? finish_scaled(outline, first, tensor->scaled_text, status)
                               : status;
}

mo_status_t mo_outline_declare_scaled(mo_outline_t *outline, const char *name,
                                      const mo_desc_t *desc, const mo_quant_t *quant,
                                      bool keeps_order) {
    if (outline->format == MO_FORMAT_NPY)
        return FAIL(MO_UNSUPPORTED,
                    "a .npy file has no room for scales; declare f32 to save the values");
    const size_t first = outline->tensors.count;
    mo_status_t status = mo_outline_declare(outline, name, desc, keeps_order);
    for (int k = MO_SCALES; k < MO_COMPONENTS && status == MO_OK; k++) {
        const mo_memory_t *component = mo_component_of(quant, k);
        if (!component)
            continue;
        char *own_name = mo_name_component(name, k);
        status = own_name
                     ? mo_outline_declare(outline, own_name, mo_memory_desc(component), keeps_order)
                     : NO_MEMORY();
        free(own_name);
    }
    char note[MO_SCALED_NOTE_SIZE];
    mo_format_scaled_note(note, quant, mo_desc_rank(desc));
    return finish_scaled(outline, first, note, status);
}

const char *mo_outline_version(const mo_outline_t *outline) {
    outline = outline->whole ? outline->whole : outline; /* A reader keeps the first shard's. */
    for (size_t i = 0; i < outline->tensors.count; i++)
        if (mo_declared_at(outline, i)->stored.scaled_text)
            return MO_SCALED_VERSION;
    return MO_PLAIN_VERSION;
}

mo_status_t mo_check_key_count(uint64_t count) {
    if (count <= MO_MOST_NAMES)
        return MO_OK;
    return FAIL(MO_UNSUPPORTED,
                "it would have %" PRIu64 " keys, counting the library's own, and the limit is %d; "
                "save less metadata, or fewer prepacked tensors, in each file",
                count, MO_MOST_NAMES);
}

void mo_outline_free(mo_outline_t *outline) {
    for (size_t i = 0; i < outline->tensors.count; i++) {
        mo_desc_release(mo_declared_at(outline, i)->desc);
        mo_desc_release(mo_declared_at(outline, i)->bytes);
    }
    mo_table_free(&outline->tensors);
    mo_table_free(&outline->metadata);
    mo_store_free(&outline->store);
}
