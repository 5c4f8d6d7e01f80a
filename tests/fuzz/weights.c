/* Any bytes are refused with a cause, or give tensors that lie within them, and that are the same
 * once they are saved and opened again. The readers run on the heap, where a read past the end
 * shows. */
#include "config.h"
#include "readers.h"

#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

#define HOLDS(condition) ((condition) ? (void)0 : abort())

static mo_status_t open_bytes(mo_weights_t **out, const uint8_t *bytes, size_t size) {
    mo_memory_t *file = NULL;
    HOLDS(mo_memory_wrap_from_text(&file, "u8", 1, (int64_t[]){(int64_t)size}, NULL,
                                   &(mo_buffer_t){(void *)bytes, size, NULL, NULL},
                                   MO_READ_ONLY) == MO_OK);
    const mo_status_t status = mo_weights_open_memory(out, file, 0);
    mo_memory_release(file);
    return status;
}

/* JSON may be an index or a config. A config that is read can be rewritten, and read again. */
static void read_as_json(const uint8_t *bytes, size_t size) {
    mo_weights_t weights = {0};
    mo_table_t shards = {0};
    mo_bytes_t text = {0};
    (void)mo_read_index(&(mo_source_t){&weights, .bytes = bytes, .size = size}, &shards);
    if (mo_read_config(&weights.config, &weights.store, (const char *)bytes, size) == MO_OK &&
        mo_rewrite_config(&text, (const char *)bytes, size, weights.config.text, "float16") ==
            MO_OK)
        HOLDS(mo_read_config(&weights.config, &weights.store, (const char *)text.bytes,
                             text.size) == MO_OK);
    free(text.bytes);
    mo_table_free(&shards);
    mo_table_free(&weights.metadata);
    mo_table_free(&weights.notes);
    mo_store_free(&weights.store);
}

/* Every value of a scaled object is read. Only a global scale that cannot divide may refuse that.
 */
static void read_values(const mo_weights_t *weights, const mo_weights_entry_t *entry) {
    mo_memory_t *object = NULL;
    mo_losses_t losses = {.struct_size = sizeof losses};
    if (mo_weights_get_scaled(&object, weights, entry->name) == MO_OK)
        HOLDS(mo_memory_count_losses(object, MO_F16, &losses, NULL) == MO_OK);
    else
        HOLDS(strcmp(entry->convention, "memobj") == 0 || strstr(mo_last_error(), "cannot divide"));
    mo_memory_release(object);
}

static mo_status_t copy_tensors(mo_weights_writer_t *writer, const mo_weights_t *weights) {
    for (size_t i = 0; i < mo_weights_count(weights); i++)
        TRY(mo_weights_writer_declare_like(writer, weights, mo_weights_name(weights, i)));
    for (size_t i = 0; i < mo_weights_count(weights); i++) {
        const char *name = mo_weights_name(weights, i);
        mo_memory_t *tensor = NULL;
        TRY((mo_weights_find(weights, name)->dtype ? mo_weights_get
                                                   : mo_weights_get_bytes)(&tensor, weights, name));
        const mo_status_t status = mo_weights_writer_put(writer, name, tensor);
        mo_memory_release(tensor);
        TRY(status);
    }
    return mo_weights_writer_commit(writer);
}

static void save_and_open(const mo_weights_t *weights, mo_weights_format_t format) {
    const mo_metadata_t *first = mo_weights_metadata(weights, 0);
    const mo_weights_options_t options = {sizeof options, MO_SAVE_NO_SYNC, format, first != NULL,
                                          .metadata = &first};
    mo_weights_writer_t *writer = NULL;
    mo_weights_t *again = NULL;
    if (mo_weights_writer_create(&writer, "saved", &options) == MO_OK &&
        copy_tensors(writer, weights) == MO_OK) {
        HOLDS(mo_weights_open(&again, "saved", 0) == MO_OK &&
              mo_weights_count(again) == mo_weights_count(weights));
        for (size_t i = 0; i < mo_weights_count(weights); i++) {
            const mo_weights_entry_t *a = mo_weights_find(weights, mo_weights_name(weights, i)),
                                     *b = mo_weights_find(again, mo_weights_name(again, i));
            HOLDS(a->dtype == b->dtype && a->rank == b->rank &&
                  !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims));
        }
    }
    mo_weights_release(again);
    mo_weights_writer_release(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mo_weights_t *weights = NULL;
    if (size > 3 && *data == '{')
        read_as_json(data, size);
    const bool opens = open_bytes(&weights, data, size) == MO_OK;
    for (size_t i = 0; i < mo_weights_object_count(weights); i++)
        if (mo_weights_object(weights, i)->group)
            read_values(weights, mo_weights_object(weights, i));
    HOLDS(opens || *mo_last_error());
    for (size_t i = 0; opens && i < mo_weights_count(weights); i++) {
        mo_memory_t *bytes = NULL;
        HOLDS(mo_weights_get_bytes(&bytes, weights, mo_weights_name(weights, i)) == MO_OK);
        mo_memory_release(bytes);
    }
    if (opens)
        save_and_open(weights, (mo_weights_format_t)(MO_FORMAT_SAFETENSORS + size % 3));
    mo_weights_release(weights);
    return 0;
}
